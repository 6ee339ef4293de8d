#!/usr/bin/env python3
"""Scores fieldprof on generated programs, whose line table is the answer key. See README.md."""

import argparse
import collections
import json
from pathlib import Path
from typing import NamedTuple, get_args

from builds import BUILDS, built, run
from evidence import gather
from generate import generate
from key import Keyed, make_key
from verdict import Verdict, judge


class Answer(NamedTuple):
    type: str = ""
    path: str = ""
    reason: str = "not listed"

    def __str__(self) -> str:
        return f"{self.type} {self.path}".strip() or f"({self.reason})"


def ask_fieldprof(tool: str, binary: Path) -> dict[int, Answer]:
    answers: dict[int, Answer] = {}
    for row in json.loads(run([tool, "scan", "--list", "--format", "json", str(binary)]))["rows"]:
        answer = Answer(row["type"] or "", row["field"] or "", row.get("reason") or "")
        answers.setdefault(int(row["address"], 16), answer)
    return answers


def print_instruction(verdict: Verdict, binary: Path, keyed: Keyed, source: str, answer: Answer) -> None:
    _, access, instruction = keyed
    where = [str(binary), f"{instruction.address:#x}", instruction.function, instruction.text]
    print(verdict, *where, access.feature, source, access.member, answer, sep="\t")


def percent(part: int, whole: int) -> float | None:
    return round(100 * part / whole, 2) if whole else None


def score(name: str, tool: str, seeds: range, listed: list[str]) -> dict[str, object]:
    features: dict[str, collections.Counter[Verdict]] = collections.defaultdict(collections.Counter)
    lines = found_lines = 0
    for seed in seeds:
        program = generate(BUILDS[name].language, seed)
        binary = built(name, seed, program)
        accesses, evidence = program.accesses(), gather(binary, program)
        key = make_key(accesses, evidence)
        lines += len(accesses)
        found_lines += len({keyed.position for keyed in key})
        answers = ask_fieldprof(tool, binary)
        for keyed in key:
            answer = answers.get(keyed.instruction.address, Answer())
            verdict = judge(answer.path, keyed, evidence.layouts)
            features[keyed.access.feature][verdict] += 1
            if verdict in listed:
                print_instruction(verdict, binary, keyed, program.text_at(keyed.position), answer)
    total = sum(features.values(), collections.Counter[Verdict]())
    return {
        "build": name,
        "accesses": total.total(),
        "recall": percent(total["right"], total.total()),
        "precision": percent(total["right"], total["right"] + total["wrong"]),
        "ambiguous": percent(total["ambiguous"], total.total()),
        "lines_keyed": percent(found_lines, lines),
        "features": {feature: percent(it["right"], it.total()) for feature, it in sorted(features.items())},
    }


def main() -> None:
    languages = list(dict.fromkeys(build.language for build in BUILDS.values()))
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Builds: {', '.join(BUILDS)}.")
    parser.add_argument("builds", nargs="*", metavar="BUILD", help="a build, or a language for all its builds")
    parser.add_argument("--fieldprof", default="target/release/fieldprof", help="the binary to score")
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="how many programs to score for each build")
    parser.add_argument("--first-seed", type=int, default=1, metavar="K")
    parser.add_argument(
        "--list",
        action="append",
        default=[],
        choices=get_args(Verdict),
        help="also print each instruction with this verdict",
    )
    args = parser.parse_args()
    for word in args.builds:
        if word not in BUILDS and word not in languages:
            parser.error(f"no build or language is called {word}")
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    for name, build in BUILDS.items():
        if not args.builds or name in args.builds or build.language in args.builds:
            print(json.dumps(score(name, args.fieldprof, seeds, args.list)), flush=True)


if __name__ == "__main__":
    main()
