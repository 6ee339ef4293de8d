#!/usr/bin/env python3
"""Measures what real workloads gain from `try` alone, and from following one of the first two remedies."""

import argparse
import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from edit import edit_of
from gains import Followed, Json, Result, measured, print_results, speedup
from workload import WORKLOADS, command_of, run

WAITING = ["bzip2", "diff", "leveldb", "lua_graph", "mawk", "minisat", "ninja", "petgraph", "redis"]
WAITING += ["serde_json", "sqlite"]
CACHED = ["lua_small", "re2", "regex"]


def run_try(name: str, options: list[str], kept: Path, arguments: argparse.Namespace) -> Json:
    if not kept.exists():
        folder = WORKLOADS / name
        command = [arguments.fieldprof, "try", "--build", "./build", "--format", "json", *options]
        command += ["--budget", arguments.budget, "--runs", arguments.runs]
        if arguments.test and (folder / "test").exists():
            command += ["--test", "./test"]
        command += ["--", *command_of(folder)]
        kept.write_bytes(subprocess.check_output(command, cwd=folder, stdin=subprocess.DEVNULL))
    report: Json = json.loads(kept.read_bytes())
    return report


def measure(name: str, keep: Path, arguments: argparse.Namespace) -> Result:
    print(f"== {name}", file=sys.stderr)
    report = run_try(name, ["-o", str(keep / f"{name}.patch")], keep / f"{name}.json", arguments)
    ranked = sorted(report["trials"] + report["untried"], key=lambda it: -it["gain_percent"])
    first_two = list(enumerate(ranked[:2], 1))
    choices = [
        Followed(rank, it, "patch" if it["patch"] else "setting", it) for rank, it in first_two if "verdict" in it
    ]
    warning = None
    if edit := edit_of(name):
        # A script that has changed is measured anew.
        stem = f"{name}-{hashlib.sha256(edit.script.read_bytes()).hexdigest()[:8]}"
        patch = keep / f"{stem}.diff"
        patch.write_bytes(edit.diff(WORKLOADS / name))
        trial = run_try(name, ["--patch", str(patch)], keep / f"{stem}.json", arguments)["trials"][0]
        edited = [Followed(rank, it, "edit", trial) for rank, it in first_two if edit.follows(it)]
        choices += edited[:1]
        if not edited:
            warning = f"`{edit.kind} {edit.word}` is not among the first two remedies, so its edit does not count."
            warning += f" It measured {measured(trial)}."
        elif trial["verdict"] == "broken":
            warning = f"its edit is broken: {trial['reason']}"
    return Result(name, report, ranked, max(choices, key=lambda it: speedup(it.trial), default=None), warning)


def first_remedy(name: str, fieldprof: str) -> str:
    folder = WORKLOADS / name
    with tempfile.TemporaryDirectory() as scratch:
        recording = f"{scratch}/perf.data"
        run([fieldprof, "record", "-o", recording, "--", *command_of(folder)], folder)
        advice = subprocess.check_output([fieldprof, "advise", "-i", recording, "--format", "json"], cwd=folder)
    remedies = json.loads(advice)["remedies"]
    return f"{remedies[0]['kind']} `{remedies[0]['owner'] or remedies[0]['type']}`" if remedies else "none"


def print_stability(names: list[str], times: int, fieldprof: str) -> None:
    print("| workload | first remedy | stable |\n| --- | --- | --- |")
    stable = set()
    for name in names:
        firsts = Counter(first_remedy(name, fieldprof) for _ in range(times))
        if len(firsts) == 1 and ("none" in firsts) == (name in CACHED):
            stable.add(name)
        seen = ", ".join(f"{remedy} ({count})" for remedy, count in firsts.most_common())
        print(f"| {name} | {seen} | {'yes' if name in stable else 'no'} |", flush=True)
    waiting, cached = set(names) - set(CACHED), set(names) & set(CACHED)
    print(f"\n- {len(waiting & stable)} of {len(waiting)} get the same first remedy in all {times} recordings.")
    print(f"- {len(cached & stable)} of {len(cached)} cached workloads never get a remedy.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the workloads; by default, all that wait for memory")
    parser.add_argument("--fieldprof", required=True, metavar="BIN")
    parser.add_argument("--budget", default="90", help="the most seconds for timing one change")
    parser.add_argument("--runs", default="30", help="the most runs of each build for one change")
    parser.add_argument("--test", action="store_true", help="require ./test to pass with each change")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save results here, and reuse those it holds")
    parser.add_argument("--stable", type=int, metavar="N", help="instead, compare the first remedy of N recordings")
    arguments = parser.parse_args()
    # It runs in each workload's folder.
    arguments.fieldprof = str(Path(shutil.which(arguments.fieldprof) or arguments.fieldprof).resolve())
    if arguments.stable:
        print_stability(arguments.names or WAITING + CACHED, arguments.stable, arguments.fieldprof)
        return
    with tempfile.TemporaryDirectory() as scratch:
        keep = (arguments.keep or Path(scratch)).resolve()
        keep.mkdir(parents=True, exist_ok=True)
        print_results([measure(name, keep, arguments) for name in arguments.names or WAITING])


if __name__ == "__main__":
    main()
