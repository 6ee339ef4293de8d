"""Reads and applies the scripts in edits/, each of which follows a remedy that comes only as a sketch."""

import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

EDITS = Path(__file__).resolve().parent / "edits"


@dataclass
class Edit:
    script: Path
    kind: str
    word: str

    def follows(self, remedy: dict[str, Any]) -> bool:
        names = (remedy.get(key) or "" for key in ("owner", "function", "action"))
        return remedy["kind"] == self.kind and any(self.word in name for name in names)

    def diff(self, folder: Path) -> bytes:
        """What the script changes in a copy of the folder, for `patch -p1`."""
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "a").symlink_to(folder.resolve())
            copy = shutil.copytree(folder, Path(scratch, "b"), symlinks=True)
            subprocess.run([self.script], cwd=copy, check=True)
            command = ["diff", "-ruN", "--no-dereference", "a/", "b/"]
            found = subprocess.run(command, cwd=scratch, stdout=subprocess.PIPE, check=False)
        if found.returncode != 1:
            raise SystemExit(f"{self.script} gives no diff")
        return found.stdout


def edit_of(name: str) -> Edit | None:
    script = EDITS / name
    if not script.exists():
        return None
    header = re.search(r"^# Follows: (\S+) (\S+)$", script.read_text(), re.MULTILINE)
    if not header:
        raise SystemExit(f"{script} needs a line `# Follows: KIND WORD`")
    return Edit(script, header[1], header[2])
