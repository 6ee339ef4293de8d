"""Decides which instructions are the accesses of the keyed lines. It never sees the profiler's answers."""

import collections
import re
from typing import NamedTuple

from evidence import Evidence
from instructions import Instruction
from model import WIDTHS, Access, Position
from offsets import Layout, Placement

WORDS = {"u64", "i64", "pointer", "header"}
# A Rust enum without a niche has its tag first.
TAG_LAYOUT = Layout([Placement(container=0, container_size=0, start=0, end=0)], [])
JUMP_TABLE = re.compile(r"movsxd \w+,DWORD PTR \[\w+\+\w+\*4(\+0x0)?\]")
WORD_LOAD = re.compile(r"mov (r\w+),QWORD")
NEARBY_BYTES = 100
GO_NIL_CHECK = re.compile(r"test BYTE PTR \[\w+(\+0x0)?\],al")
FLOAT_MNEMONIC = re.compile(r"(add|sub|mul|div|u?comi|min|max|cmp\w*)s[sd] |cvtt?s[sd]2")


class Keyed(NamedTuple):
    position: Position
    access: Access
    instruction: Instruction

    @property
    def is_wide(self) -> bool:
        return self.access.type in WIDTHS and self.instruction.width > WIDTHS[self.access.type]


def is_bookkeeping(access: Access, instruction: Instruction) -> bool:
    """Whether the instruction is for the compiler's own data: a spill, a constant, a flag or a table."""
    if instruction.base.startswith("<"):
        return access.place != "global" or "global_" not in instruction.base
    if instruction.base == "stack":
        return access.place != "stack"
    is_table = JUMP_TABLE.match(instruction.text) and access.type != "i32"
    return bool(is_table or GO_NIL_CHECK.match(instruction.text))


def has_direction(access: Access, instruction: Instruction) -> bool:
    # Storing a bitfield reads its neighbours too.
    is_update = access.direction == "update" or (access.type == "bits" and access.direction == "store")
    return is_update or access.direction == instruction.direction


def has_width(access: Access, instruction: Instruction) -> bool:
    # The programs always calculate with a float, so it never passes through a general register.
    if access.type.startswith("f") and "xmm" not in instruction.text:
        return False
    if FLOAT_MNEMONIC.match(instruction.text) and not access.type.startswith("f"):
        return False
    if access.type in ("bits", "tag"):
        return instruction.width <= (8 if access.type == "bits" else 4)
    return instruction.width == WIDTHS[access.type]


def has_offset(access: Access, instruction: Instruction, layout: Layout) -> bool:
    first, past = instruction.displacement, instruction.displacement + instruction.width
    if access.type == "bits":
        return any(first < it.end and it.start < past for it in layout.placements)
    if access.type == "header":
        return any(first in (it.start, it.start + 8) for it in layout.placements)
    if access.place == "movable":
        # An unrolled loop reaches later elements from the same pointer.
        return any((first - it.start) % (it.container_size or 1 << 64) == 0 for it in layout.placements)
    return any(first == it.start for it in layout.placements)


def is_merged(access: Access, instruction: Instruction, layout: Layout) -> bool:
    """Whether the instruction is a wide one that takes in the member together with its neighbours."""
    if access.type not in WIDTHS or instruction.width <= WIDTHS[access.type] or instruction.base == "stack":
        return False
    # A word that is loaded is more likely to be a pointer or a length from another line.
    if instruction.direction != "store" and instruction.width < 16:
        return False
    past = instruction.displacement + instruction.width
    return any(instruction.displacement <= it.start < past <= it.container_size for it in layout.placements)


def could_be(access: Access, instruction: Instruction, layout: Layout) -> bool:
    if is_bookkeeping(access, instruction) or not has_direction(access, instruction):
        return False
    if instruction.is_followed and access.type not in ("pointer", "header"):
        return False
    if not has_width(access, instruction):
        return access.place == "fixed" and is_merged(access, instruction, layout)
    if instruction.base != "stack" and has_offset(access, instruction, layout):
        return True
    # Without an offset to go by, only the width tells, and a word in a frame could be any saved variable.
    if access.type not in WIDTHS or (access.place == "frame" and access.type in WORDS):
        return False
    return access.place in ("movable", "frame") or instruction.base == "stack"


def leads_to(instruction: Instruction, line: list[Instruction]) -> bool:
    """Whether the instruction loads the pointer for a later access on its line."""
    load = WORD_LOAD.match(instruction.text)
    return load is not None and any(
        load[1] in other.text.partition("[")[2] and 0 < other.address - instruction.address < NEARBY_BYTES
        for other in line
    )


def single_out(access: Access, line: list[Instruction], layout: Layout) -> list[Instruction]:
    """Picks the access, and any copies of it, from the instructions of its line in one function."""
    line = [it for it in line if not is_bookkeeping(access, it)]
    line = [it for it in line if not leads_to(it, line)]
    found = [it for it in line if could_be(access, it, layout)]
    if access.type in ("bits", "tag", "header"):
        return found
    # Lengths and saved variables may be as wide as the member, so all that are must lie at one offset.
    offsets = {it.displacement for it in line if has_width(access, it) and has_direction(access, it)}
    strides = {it.container_size for it in layout.placements if it.container_size > 16 and access.place == "movable"}
    is_alone = len(offsets) <= 1 or any(len({offset % stride for offset in offsets}) == 1 for stride in strides)
    return found if is_alone else []


def make_key(accesses: dict[Position, Access], evidence: Evidence) -> list[Keyed]:
    def layout_of(access: Access) -> Layout:
        return TAG_LAYOUT if access.type == "tag" else evidence.layouts[access.member]

    lines: dict[tuple[Position, str], list[Instruction]] = collections.defaultdict(list)
    for position, instruction in evidence.instructions:
        lines[position, instruction.function].append(instruction)
    candidates = [
        Keyed(position, access, instruction)
        for (position, _), line in lines.items()
        if (access := accesses.get(position))
        for instruction in single_out(access, line, layout_of(access))
    ]
    # An instruction that reads and writes stands for a load and for a store.
    counts = collections.Counter(
        (it.position, direction)
        for it in candidates
        for direction in ("load", "store", "update")
        if it.instruction.direction in (direction, "update") or direction == "update"
    )
    by_instance = collections.defaultdict(list)
    for position, access in accesses.items():
        by_instance[access.instance].append((position, access))

    def has_rival(it: Keyed) -> bool:
        """Whether it could be the access of another line that is short of instructions, moved or merged here."""
        direction = it.instruction.direction
        return any(
            other.member != it.access.member
            and counts[position, direction] < counts[it.position, direction]
            and has_width(other, it.instruction)
            and could_be(other, it.instruction, layout_of(other))
            and has_offset(other, it.instruction, layout_of(other))
            >= has_offset(it.access, it.instruction, layout_of(it.access))
            for position, other in by_instance[it.access.instance]
        )

    def has_slipped(it: Keyed) -> bool:
        """Whether a pointer's load may be on the next line, which leaves only the way to it on its own."""
        below = Position(it.position.file, it.position.line + 1)
        if it.access.type != "pointer" or below not in accesses or accesses[below].type == "pointer":
            return False
        line = lines.get((below, it.instruction.function), [])
        return any(other.is_followed and not is_bookkeeping(accesses[below], other) for other in line)

    return [it for it in candidates if not has_rival(it) and not has_slipped(it)]
