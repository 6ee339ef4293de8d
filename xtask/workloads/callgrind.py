"""Simulates a program's first-level data cache with callgrind, for each instruction."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from workload import run


@dataclass
class Use:
    """How often an instruction accessed memory or made a call, and how often that missed the cache."""

    times: int = 0
    misses: int = 0


# By the binary's file name and the link-time address.
Uses = dict[tuple[str, int], Use]


def simulate(command: list[str], folder: Path) -> tuple[Uses, Uses]:
    """Gives the accesses, and the calls with all that happens within them. The result is kept."""
    result = folder / "callgrind.out"
    if not result.exists():
        options = ["--cache-sim=yes", "--dump-instr=yes", "--dump-line=no", "--compress-pos=no"]
        options += ["--compress-strings=no", f"--callgrind-out-file={result}.part"]
        valgrind = ["valgrind", "--quiet", "--tool=callgrind", *options, *command]
        run(valgrind, folder)
        Path(f"{result}.part").rename(result)
    return read(result)


def read(result: Path) -> tuple[Uses, Uses]:
    accesses: Uses = defaultdict(Use)
    calls: Uses = defaultdict(Use)
    events: list[str] = []
    binary, called = "", None
    for line in result.read_text(errors="replace").splitlines():
        if line.startswith("events:"):
            events = line.split()[1:]
        elif line.startswith("ob="):
            binary = Path(line[3:]).name
        elif line.startswith("calls="):
            called = int(line[6:].split()[0])
        elif line.startswith("0x"):
            address, *figures = line.split()
            cost = defaultdict(int, zip(events, map(int, figures), strict=False))
            use = (accesses if called is None else calls)[binary, int(address, 16)]
            use.times += max(cost["Dr"], cost["Dw"]) if called is None else called
            use.misses += cost["D1mr"] + cost["D1mw"]
            called = None
    return accesses, calls
