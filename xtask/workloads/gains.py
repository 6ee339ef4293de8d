"""Prints the speed-ups that remedies promised and reached, as Markdown."""

from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

Json = dict[str, Any]
WORTHWHILE = 1.1


@dataclass
class Followed:
    rank: int
    remedy: Json
    how: str
    trial: Json

    def is_as_expected(self) -> bool:
        expected: float = self.remedy["gain_percent"] / 100
        return expected / 2 <= 1 - 1 / speedup(self.trial) <= expected * 2


@dataclass
class Result:
    name: str
    # What `try` printed by itself, and its remedies in order.
    report: Json
    ranked: list[Json]
    followed: Followed | None
    warning: str | None

    def alone(self) -> Json | None:
        best: Json | None = self.report["combined"] or max(self.report["trials"], key=speedup, default=None)
        return best

    def cells(self) -> list[str]:
        first = expected(self.ranked[0]) if self.ranked else ""
        cells = [self.name + (" (!)" if self.warning else ""), first]
        if alone := self.alone():
            parts = [it["kind"] for it in self.report["trials"] if it["action"] in alone["action"]]
            cells.append(f"{measured(alone)}: {' + '.join(parts)}")
        else:
            cells.append("nothing to try")
        if not (it := self.followed):
            return [*cells, "none", "", "", ""]
        return [*cells, f"{it.rank}. {it.remedy['kind']}", it.how, expected(it.remedy), measured(it.trial)]


def speedup(trial: Json) -> float:
    """A change that breaks the program is not kept, so it gains nothing."""
    return float(trial["speedup"] or 1)


def pays(trial: Json) -> bool:
    return trial["verdict"] == "faster" and speedup(trial) >= WORTHWHILE


def expected(remedy: Json) -> str:
    return f"{100 / (100 - remedy['gain_percent']):.2f}"


def measured(trial: Json) -> str:
    verdict: str = trial["verdict"].replace("_", " ")
    if trial["speedup"] is None:
        return verdict
    figures = f"{trial['speedup']:.2f} ({trial['low']:.2f} to {trial['high']:.2f})"
    return figures if verdict == "faster" else f"{figures}, {verdict}"


def print_results(results: list[Result]) -> None:
    titles = ["workload", "first remedy expects", "`try` alone", "followed", "by", "expected", "measured"]
    for row in [titles, ["---"] * len(titles), *(it.cells() for it in results)]:
        print(f"| {' | '.join(row)} |")
    alone = [trial for it in results if (trial := it.alone()) and pays(trial)]
    followed = [it.followed for it in results if it.followed]
    mean = geometric_mean(speedup(it.followed.trial) if it.followed else 1 for it in results)
    count = len(results)
    faster = f"of {count} at least {WORTHWHILE} times faster"
    print(
        f"\n- `try` alone makes {len(alone)} {faster},",
        f"{sum(bool(it['patch']) for it in alone)} of them with a source patch.",
    )
    print(
        f"- The followed remedy makes {sum(pays(it.trial) for it in followed)} {faster};",
        f"the geometric mean over all is {mean:.2f}.",
    )
    print(
        "- The expected gain is within a factor of two of the measured gain",
        f"in {sum(it.is_as_expected() for it in followed)} of {count}.",
    )
    for it in results:
        if it.warning:
            print(f"\n(!) {it.name}: {it.warning}")
