#!/usr/bin/env python3
"""Scores owners on programs whose owner is known by construction, with each compiler and library."""

import argparse
import json
import subprocess
from collections import Counter
from pathlib import Path

from workload import WORKLOADS

SOURCES = Path(__file__).resolve().parents[2] / "testdata/owners"
BUILDS = {
    "C, gcc": ["gcc", "-O2", "tables.c"],
    "C, clang": ["clang-19", "-O2", "tables.c"],
    "libstdc++, gcc": ["g++", "-O2", "-std=c++17", "containers.cc"],
    "libc++, clang": ["clang++-19", "-O2", "-std=c++17", "-stdlib=libc++", "containers.cc"],
    "Rust": ["rustc", "-O", "--edition=2024", "collections.rs"],
}


def memory_samples(folder: Path, owner: str, arguments: argparse.Namespace) -> Counter[str | None]:
    """The samples that wait for memory, by the owner that they are given."""
    recording = folder / f"{owner}.data"
    if not (arguments.keep and recording.exists()):
        record = [arguments.fieldprof, "record", "-F", "4000", "-o", recording, "--", folder / "program", owner]
        subprocess.run(record, stderr=subprocess.DEVNULL, check=True)
    # The first half of a run also fills the other containers.
    report = [arguments.fieldprof, "report", "-i", recording, "--time", "50%-100%", "--by", "owner,cause"]
    found: Counter[str | None] = Counter()
    for row in json.loads(subprocess.check_output([*report, "--format", "json"]))["rows"]:
        found[row["owner"]] += row["samples"] * (row["cause"] == "memory")
    return +found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fieldprof", required=True, type=lambda path: Path(path).resolve())
    parser.add_argument("--keep", action="store_true", help="use the programs and recordings of the last run")
    parser.add_argument("--list", action="store_true", help="show the owners that each run is given")
    arguments = parser.parse_args()
    print("| Build | Containers | Has an owner | Of that, the right one |\n|---|---|---|---|")
    for number, (build, (*compiler, source)) in enumerate(BUILDS.items()):
        folder = WORKLOADS / ".owners" / str(number)
        folder.mkdir(parents=True, exist_ok=True)
        if not (arguments.keep and (folder / "program").exists()):
            subprocess.run([*compiler, "-g", SOURCES / source, "-o", folder / "program"], check=True)
        owners = subprocess.check_output([folder / "program"], text=True).split()
        total = owned = right = 0
        for owner in owners:
            found = memory_samples(folder, owner, arguments)
            total, owned, right = total + found.total(), owned + found.total() - found[None], right + found[owner]
            if arguments.list:
                print(f"  {owner}: {dict(found.most_common())}")
        print(f"| {build} | {len(owners)} | {100 * owned / total:.1f} | {100 * right / owned:.1f} |")


if __name__ == "__main__":
    main()
