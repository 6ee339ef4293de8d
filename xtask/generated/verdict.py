"""Compares the profiler's member path with the key."""

import re
from typing import Literal

from key import Keyed
from offsets import Layout

Verdict = Literal["right", "ambiguous", "none", "wrong"]

# The storage of libstdc++'s nodes and wrappers, and the nameless slots of clang's coroutine frames.
RAW_BUFFER = re.compile(r"_M_storage|_M_buffer|_M_pod_data|__data|__int_\d+.*|__(float|double)_.*|PointerType.*")
UNLISTED = "…"


def alternatives(path: str) -> list[str]:
    """`u.a` and `u.b` for `u.{a|b}`."""
    group = re.search(r"\{([^{}]*\|[^{}]*)\}", path)
    if not group:
        return [path]
    before, after = path[: group.start()], path[group.end() :]
    return [whole for arm in group[1].split("|") for whole in alternatives(before + arm + after)]


def names_in(path: str) -> list[str]:
    return re.findall(r"\(\w+\)|\w+", re.sub(r"\[-?\d*\]", "", path))


def covers(names: list[str], keyed: Keyed, layouts: dict[str, Layout]) -> bool:
    """Whether the path is the expected member, or starts a wide access that reaches it."""
    if keyed.access.member in names:
        return True
    return keyed.is_wide and any(
        named.container == expected.container and 0 < expected.start - named.start < keyed.instruction.width
        for name in names[-1:]
        if name in layouts
        for named in layouts[name].placements
        for expected in layouts[keyed.access.member].placements
    )


def stops_short(names: list[str], keyed: Keyed, layouts: dict[str, Layout]) -> bool:
    """Whether the path names nothing, or only something that the member may lie in."""
    layout = layouts.get(keyed.access.member)
    return not names or bool(RAW_BUFFER.fullmatch(names[-1])) or bool(layout and names[-1] in layout.enclosing)


def judge(path: str, keyed: Keyed, layouts: dict[str, Layout]) -> Verdict:
    arms = [names_in(arm) for arm in alternatives(path) if UNLISTED not in arm]
    matches = [covers(names, keyed, layouts) for names in arms]
    # A variable that lives through several states of an async function is the same member in each.
    if all(matches) and UNLISTED not in path:
        return "right"
    if any(matches) or UNLISTED in path:
        return "ambiguous"
    return "none" if any(stops_short(names, keyed, layouts) for names in arms) else "wrong"
