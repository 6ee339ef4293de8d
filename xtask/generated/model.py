"""What the generator knows about a program: its types, and the access on each keyed line."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Direction = Literal["load", "store", "update"]

# Where an object lies, which decides what its address may look like. A "fixed" object has a pointer
# to it or to a type that contains it. The pointer to a "movable" one may be biased by any amount.
# One in a coroutine's "frame" lies among the variables that the compiler saves there.
Place = Literal["fixed", "movable", "frame", "stack", "global"]

# Every language's prelude gives its numbers these names.
NUMBER_WIDTHS = {"u8": 1, "u16": 2, "i16": 2, "u32": 4, "i32": 4, "u64": 8, "i64": 8, "f32": 4, "f64": 8}
# A "header" is the pointer and length of a Go string, which are loaded one by one.
WIDTHS = NUMBER_WIDTHS | {"pointer": 8, "header": 8}


@dataclass
class Member:
    name: str
    # A number's name or a record's.
    type: str
    length: int | None = None
    is_pointer: bool = False

    @property
    def is_number(self) -> bool:
        return self.type in NUMBER_WIDTHS


@dataclass
class Record:
    name: str
    members: list[Member] = field(default_factory=list)


class Access(NamedTuple):
    feature: str
    # The number of the scenario's instance. Accesses of one instance may be mistaken for each other.
    instance: int
    member: str
    # A key of WIDTHS, or "bits" for a bitfield, or "tag" for a Rust enum's discriminant.
    type: str
    direction: Direction
    place: Place


class Line(NamedTuple):
    text: str
    access: Access | None = None


class Position(NamedTuple):
    file: str
    line: int


@dataclass
class Program:
    files: dict[str, list[Line]]

    def sources(self) -> dict[str, str]:
        return {name: indented(lines) for name, lines in self.files.items()}

    def accesses(self) -> dict[Position, Access]:
        return {
            Position(name, number): line.access
            for name, lines in self.files.items()
            for number, line in enumerate(lines, 1)
            if line.access
        }

    def text_at(self, position: Position) -> str:
        return self.files[position.file][position.line - 1].text


def plain(*texts: str) -> list[Line]:
    return [Line(line.strip()) for text in texts for line in text.split("\n")]


def indented(lines: list[Line]) -> str:
    depth, rows = 0, []
    for text, _ in lines:
        rows.append(("    " * (depth - text.startswith("}")) + text).rstrip() + "\n")
        depth += text.count("{") - text.count("}")
    return "".join(rows)
