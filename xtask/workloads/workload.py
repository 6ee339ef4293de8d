"""Reads and runs the folders that `build` writes."""

import os
import subprocess
from pathlib import Path

WORKLOADS = Path(os.environ.get("WORKLOADS_DIR", Path.home() / ".cache/fieldprof-workloads"))


def command_of(folder: Path) -> list[str]:
    return ["./program", *(folder / "arguments").read_text().splitlines()]


def is_script(folder: Path) -> bool:
    with (folder / "program").open("rb") as program:
        return program.read(2) == b"#!"


def run(command: list[str], folder: Path) -> None:
    """Runs a command that passes on the exit status of the workload, and checks that status."""
    status = folder / "status"
    expected = int(status.read_text()) if status.exists() else 0
    found = subprocess.call(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    if found != expected:
        raise subprocess.CalledProcessError(found, command)
