#!/usr/bin/env python3
"""Measures `record --heap` beside heaptrack and DHAT. See docs/heap.md."""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from workload import WORKLOADS, command_of, run

CHURN = Path(__file__).parents[2] / "testdata/heap/churn.c"
# A site with this percentage of the heap is compared with DHAT.
LARGE = 5.0


def table(titles: str, rows: Iterable[Sequence[object]]) -> None:
    print(f"| {titles} |\n|" + "---|" * (titles.count("|") + 1))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print(flush=True)


def recorder(tool: str, scratch: Path, *options: str) -> list[str]:
    return [tool, "record", "-q", *options, "-o", str(scratch / "perf.data"), "--"]


def heap_of(tool: str, scratch: Path) -> Any:
    command = [tool, "heap", "-i", str(scratch / "perf.data"), "--format", "json"]
    return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))


def overheads(tool: str, folder: Path, scratch: Path, rounds: int, command: list[str]) -> list[str]:
    """The extra time of `record`, `record --heap` and heaptrack. They take turns with a plain run."""
    heaptrack = ["heaptrack", "-o", str(scratch / "heaptrack")]
    tools = [recorder(tool, scratch), recorder(tool, scratch, "--heap"), heaptrack]

    def seconds(prefix: list[str]) -> float:
        start = time.monotonic()
        run([*prefix, *command], folder)
        return time.monotonic() - start

    ratios: list[list[float]] = [[] for _ in tools]
    before = seconds([])
    for round_ in range(rounds):
        # heaptrack is slow enough for three runs to tell.
        for prefix, own in zip(tools[: 3 if round_ < 3 else 2], ratios, strict=False):
            took, after = seconds(prefix), seconds([])
            own.append(2 * took / (before + after))
            before = after
    return [f"{100 * (statistics.median(own) - 1):.0f}%" for own in ratios]


def speed(tool: str, names: list[str], scratch: Path, rounds: int) -> None:
    def rows() -> Iterator[list[str]]:
        for name in names:
            extra = overheads(tool, WORKLOADS / name, scratch, rounds, command_of(WORKLOADS / name))
            heap = heap_of(tool, scratch)
            typed = f"{100 * heap['typed_bytes'] / heap['live_bytes']:.1f}%"
            yield [name, f"{heap['allocations'] / 1e6:.1f} M", *extra, typed]

    table("Workload | Allocations | `record` | `record --heap` | heaptrack | Typed", rows())


def bounds(tool: str, scratch: Path, rounds: int) -> None:
    subprocess.run(["gcc", "-O2", "-g", CHURN, "-o", scratch / "churn"], check=True)
    rows = []
    for millions in (10, 100, 400):
        peak = scratch / "peak"
        run(
            ["time", "-f", "%M", "-o", str(peak), *recorder(tool, scratch, "--heap"), "./churn", str(millions)], scratch
        )
        heap, size = heap_of(tool, scratch), (scratch / "perf.data").stat().st_size
        per_second = size / heap["processes"][0]["duration_ns"] * 1e9
        rows.append([f"{millions} M", int(peak.read_text()) >> 10, f"{size / 2**20:.1f}", f"{per_second / 2**20:.1f}"])
    table("Allocations | Recorder's peak, MiB | File, MiB | File, MiB for each second", rows)
    table("`record` | `record --heap` | heaptrack", [overheads(tool, scratch, scratch, rounds, ["./churn", "30"])])


def by_dhat(folder: Path, scratch: Path, sites: set[str]) -> dict[str, int]:
    """The bytes at DHAT's peak, each for the innermost of the sites on its stack."""
    output = scratch / "dhat.json"
    options = ["--tool=dhat", "--read-inline-info=yes", "--num-callers=60", f"--dhat-out-file={output}"]
    run(["valgrind", *options, *command_of(folder)], folder)
    report, found = json.loads(output.read_text()), dict.fromkeys(sites, 0)
    places = [match[1] if (match := re.search(r"([^(/]+:\d+)\)$", frame)) else "" for frame in report["ftbl"]]
    for point in report["pps"]:
        site = next((places[frame] for frame in point["fs"] if places[frame] in sites), None)
        if site:
            found[site] += point["gb"]
    return found


def accuracy(tool: str, names: list[str], scratch: Path) -> None:
    rows = []
    for name in names:
        folder = WORKLOADS / name
        run([*recorder(tool, scratch, "--heap"), *command_of(folder)], folder)
        heap = heap_of(tool, scratch)
        ours: dict[str, int] = {}
        for site in (site for row in heap["rows"] for site in row["sites"] if site["file"]):
            place = f"{Path(site['file']).name}:{site['line']}"
            ours[place] = ours.get(place, 0) + site["live_bytes"]
        theirs = by_dhat(folder, scratch, set(ours))
        for place, live in sorted(ours.items(), key=lambda item: -item[1]):
            if 100 * max(live, theirs[place]) >= LARGE * heap["live_bytes"]:
                difference = f"{100 * (live / theirs[place] - 1):+.1f}%" if theirs[place] else "none in DHAT"
                rows.append([name, place, f"{live:,}", f"{theirs[place]:,}", difference])
    table("Workload | Site | fieldprof | DHAT | Difference", rows)


def savings(tool: str, names: list[str], scratch: Path) -> None:
    rows = []
    for name in names:
        folder = shutil.copytree(WORKLOADS / name, scratch / name, symlinks=True)
        shutil.rmtree(folder / "obj", ignore_errors=True)
        command = [tool, "try", "--memory", "--build", "./build", "--format", "json", "--", *command_of(folder)]
        trials = json.loads(subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL))["trials"]
        for trial in trials[:1]:
            before, after = trial["peak_bytes_before"], trial["peak_bytes_after"]
            peaks = [before >> 20, after >> 20, f"{100 * (after / before - 1):+.1f}%"] if before else ["", "", "broken"]
            rows.append([name, trial["action"], *peaks])
    table("Workload | First remedy | Peak before, MiB | After | Change", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fieldprof", required=True)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("part", choices=["speed", "bounds", "dhat", "savings"])
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        tool, scratch = str(Path(args.fieldprof).resolve()), Path(name)
        if args.part == "speed":
            speed(tool, args.names, scratch, args.rounds)
        elif args.part == "bounds":
            bounds(tool, scratch, args.rounds)
        elif args.part == "dhat":
            accuracy(tool, args.names, scratch)
        else:
            savings(tool, args.names, scratch)


if __name__ == "__main__":
    main()
