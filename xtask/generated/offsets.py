"""Reads where members lie from llvm-dwarfdump, since only the compiler knows some layouts."""

import collections
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from builds import run

AGGREGATES = {"structure_type", "class_type", "union_type"}
MEMBERS = {"member", "inheritance"}
ALIASES = {"typedef", "const_type", "volatile_type", "array_type"}
KEPT = AGGREGATES | MEMBERS | ALIASES
ENTRY = re.compile(r"^0x(\w+):( +)DW_TAG_(\w+)\n((?: .*\n)*)", re.MULTILINE)
ATTRIBUTE = re.compile(r'DW_AT_(\w+)\t\("?([^"\s)]*)')


class Placement(NamedTuple):
    """A member's bytes within one of the types that contain it."""

    container: int
    container_size: int
    start: int
    # Only a bitfield's extent is given here.
    end: int


class Layout(NamedTuple):
    placements: list[Placement]
    # The names of the members that the member is a part of.
    enclosing: list[str]


@dataclass
class Entry:
    id: int
    tag: str
    attributes: dict[str, str]
    parent: "Entry | None" = field(repr=False)

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")

    def number(self, attribute: str) -> int:
        text = self.attributes.get(attribute, "")
        return int(text, 0) if text[:1].isdigit() else 0

    def extent(self) -> tuple[int, int]:
        bits = self.number("bit_size")
        first = 8 * self.number("data_member_location") + self.number("data_bit_offset")
        if "bit_offset" in self.attributes:
            first += 8 * self.number("byte_size") - self.number("bit_offset") - bits
        return first // 8, (first + bits + 7) // 8


def type_entries(binary: Path) -> Iterator[Entry]:
    aggregates: list[tuple[int, Entry]] = []
    for id, indent, tag, body in ENTRY.findall(run(["llvm-dwarfdump-19", "--debug-info", str(binary)])):
        while aggregates and aggregates[-1][0] >= len(indent):
            aggregates.pop()
        if tag in KEPT:
            entry = Entry(int(id, 16), tag, dict(ATTRIBUTE.findall(body)), aggregates[-1][1] if aggregates else None)
            if tag in AGGREGATES:
                aggregates.append((len(indent), entry))
            yield entry


def read_layouts(binary: Path, names: set[str]) -> dict[str, Layout]:
    entries = {entry.id: entry for entry in type_entries(binary)}
    users: dict[int, list[Entry]] = collections.defaultdict(list)
    for entry in entries.values():
        users[entry.number("type")].append(entry)

    def climb(type: Entry, start: int, end: int, layout: Layout) -> None:
        if type.tag in AGGREGATES:
            layout.placements.append(Placement(type.id, type.number("byte_size"), start, end))
        for user in users[type.id]:
            if user.tag in ALIASES:
                climb(user, start, end, layout)
            elif user.parent and user.tag in MEMBERS and "declaration" not in user.attributes:
                shift = user.extent()[0]
                layout.enclosing.append(user.name)
                climb(user.parent, start + shift, end + shift, layout)

    layouts = {name: Layout([], []) for name in names}
    for entry in entries.values():
        if entry.tag != "member" or not entry.parent:
            continue
        # The payload of a Rust tuple variant goes by the variant's name.
        name = entry.parent.name if entry.name == "__0" else entry.name
        is_variant = entry.name[:1].isupper()
        if name in names and not is_variant:
            climb(entry.parent, *entry.extent(), layouts[name])
    return {name: Layout(sorted(set(it.placements)), sorted(set(it.enclosing))) for name, it in layouts.items()}
