#!/usr/bin/env python3
"""Scores the causes and owners of real workloads against a simulation of the cache."""

import argparse
import json
import subprocess
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from callgrind import simulate
from workload import WORKLOADS, command_of, is_script, run

# An access misses if it does so this often. A miss takes 10 to 300 times as long as a hit.
MISS_RATE = 0.02


@dataclass
class Times:
    """Percentages of a workload's time."""

    memory: float = 0
    owned: float = 0
    # The rest leave out instructions that the simulation did not run.
    claimed: float = 0
    missing: float = 0
    agreed: float = 0

    def cells(self, workloads: int) -> list[str]:
        def share(part: float, whole: float) -> str:
            return f"{100 * part / whole:.1f}" if whole >= 3 * workloads else ""

        return [
            f"{self.memory / workloads:.1f}",
            f"{self.missing / workloads:.1f}",
            share(self.agreed, self.claimed),
            share(self.agreed, self.missing),
            share(self.owned, self.memory),
        ]


def score(name: str, arguments: argparse.Namespace) -> Times:
    folder, fieldprof = WORKLOADS / name, arguments.fieldprof
    if not (arguments.keep and (folder / "perf.data").exists()):
        run([fieldprof, "record", "--", *command_of(folder)], folder)
    accesses, calls = simulate(command_of(folder), folder)
    report = [fieldprof, "report", "--by", "instruction,owner,cause", "--format", "json"]
    rows: list[dict[str, Any]] = json.loads(subprocess.check_output(report, cwd=folder))["rows"]
    times = Times()
    for row in rows:
        percent, is_memory = row["percent"], row["cause"] == "memory"
        times.memory += percent * is_memory
        times.owned += percent * (is_memory and row["owner"] is not None)
        use = (calls if "via" in row else accesses).get((row["binary"], int(row["address"], 16)))
        if use is None or not use.times or row["loads"] + row["stores"] == 0:
            continue
        misses = use.misses >= MISS_RATE * use.times
        times.claimed += percent * is_memory
        times.missing += percent * misses
        times.agreed += percent * (is_memory and misses)
        kinds = {"wrong": is_memory and not misses, "missed": misses and not is_memory}
        kinds["unowned"] = is_memory and row["owner"] is None
        if kinds.get(arguments.list) and percent >= 0.3:
            facts = [row[key] for key in ("cause", "footprint_bytes", "pattern", "address", "instruction", "field")]
            print(f"{name} {percent:.1f}% misses {use.misses / use.times:.1%}", *facts, str(row["function"])[:60])
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the workloads [default: all that are built]")
    parser.add_argument("--fieldprof", required=True, type=lambda path: Path(path).resolve())
    parser.add_argument("--keep", action="store_true", help="use the recordings of the last run")
    parser.add_argument("--list", choices=["wrong", "missed", "unowned"], help="show the instructions behind a figure")
    arguments = parser.parse_args()
    names = arguments.names or sorted(path.parent.name for path in WORKLOADS.glob("*/arguments"))
    # The simulation would see only the shell of a script.
    scores = {name: score(name, arguments) for name in names if not is_script(WORKLOADS / name)}
    if not scores:
        parser.error("there is no workload to score: those whose program is a script are skipped")
    print("| Workload | Called `memory` | On accesses that miss | Precision | Recall | Has an owner |")
    print("|---|---|---|---|---|---|")
    for name, times in scores.items():
        print("|", " | ".join([name, *times.cells(1)]), "|")
    total = Times(*map(sum, zip(*map(astuple, scores.values()), strict=True)))
    print("|", " | ".join(["All", *total.cells(len(scores))]), "|")


if __name__ == "__main__":
    main()
