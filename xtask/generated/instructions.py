"""Finds a binary's memory instructions with objdump, and their lines with llvm-symbolizer."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from builds import run
from model import Direction, Position

SIZES = {"BYTE": 1, "WORD": 2, "DWORD": 4, "QWORD": 8, "XMMWORD": 16, "YMMWORD": 32}
OPERAND = re.compile(rf"\b({'|'.join(SIZES)}) PTR (\w+:)?\[([^\]]+)\]")
ONLY_READS = re.compile(r"cmp$|test|bt$|i?mul|i?div")
ONLY_WRITES = re.compile(r"v?mov|set|v?pextr|v?extract")
NOT_DATA = re.compile(r"\b(nop|call|jmp|push|pop|prefetch\w*|rep\w*|stos|movs)\b")
REGISTER = re.compile(r"\br(\d+)[dwb]?\b|\b[re]?([abcd])[xl]\b|\b[re]?(si|di|bp)l?\b")
LOOKAHEAD = 16


class Instruction(NamedTuple):
    address: int
    function: str
    text: str
    width: int
    direction: Direction
    # A register, or "stack", or the name of a global, or nothing.
    base: str
    displacement: int
    # Whether what it loads soon serves as an address.
    is_followed: bool


def direction_of(mnemonic: str, is_first_operand: bool) -> Direction:
    if not is_first_operand or ONLY_READS.match(mnemonic):
        return "load"
    return "store" if ONLY_WRITES.match(mnemonic) else "update"


def address_of(expression: str, comment: str, has_frame_pointer: bool) -> tuple[str, int]:
    base = re.split(r"[+-]", expression)[0]
    if base == "rip":
        symbol = re.search(r"<(.*?)(?:\+(0x\w+))?>", comment)
        return (f"<{symbol[1]}>", int(symbol[2] or "0", 16)) if symbol else ("<>", 0)
    number = re.search(r"[+-]0x\w+$", expression)
    is_stack = base == "rsp" or (base == "rbp" and has_frame_pointer)
    return "stack" if is_stack else "" if "*" in base else base, int(number[0], 16) if number else 0


def registers(text: str) -> set[str]:
    """The registers in the text, each under one name for all its widths."""
    return {"".join(groups) for groups in REGISTER.findall(text)}


def is_followed(text: str, next_lines: list[str]) -> bool:
    holders = registers(text.partition(",")[0]) if re.match(r"(mov|add) r\w+,", text) else set()
    for line in next_lines:
        mnemonic, _, operands = line.partition(":\t")[2].partition("#")[0].partition(" ")
        if not holders or mnemonic in ("jmp", "ret", "call"):
            break
        operand = OPERAND.search(operands)
        if operand and holders & registers(operand[3]):
            return True
        target = registers(operands.partition(",")[0].partition("[")[0])
        if mnemonic in ("add", "lea") and holders & registers(operands):
            holders |= target
        elif not ONLY_READS.match(mnemonic) or mnemonic == "imul":
            holders -= target
    return False


def memory_instructions(binary: Path) -> Iterator[Instruction]:
    function, has_frame_pointer = "", False
    listing = run(["objdump", "-dw", "-Mintel", "--no-show-raw-insn", str(binary)]).splitlines()
    for following, line in enumerate(listing, 1):
        if line.endswith(">:"):
            function = line[line.index("<") + 1 : -2]
            has_frame_pointer = False
        address, _, rest = line.partition(":\t")
        if "rbp,rsp" in rest and "mov" in rest:
            has_frame_pointer = True
        if "PTR" not in rest:
            continue
        code, _, comment = rest.partition("#")
        text = " ".join(code.split())
        operand = OPERAND.search(text)
        if not operand or operand[2] or NOT_DATA.search(text):
            continue
        direction = direction_of(text.removeprefix("lock ").split()[0], "," not in text[: operand.start()])
        base, displacement = address_of(operand[3], comment, has_frame_pointer)
        followed = is_followed(text, listing[following : following + LOOKAHEAD])
        yield Instruction(int(address, 16), function, text, SIZES[operand[1]], direction, base, displacement, followed)


def with_positions(binary: Path) -> list[tuple[Position, Instruction]]:
    """The memory instructions whose innermost line is in a source file beside the binary."""
    instructions = list(memory_instructions(binary))
    command = ["llvm-symbolizer-19", "--no-inlines", "--functions=none", "--output-style=GNU", f"--obj={binary}"]
    addresses = "".join(f"{it.address:#x}\n" for it in instructions)
    answers = subprocess.run(command, input=addresses, capture_output=True, text=True, check=True).stdout
    files = {path.name for path in binary.parent.iterdir()}
    found = []
    for instruction, answer in zip(instructions, answers.splitlines(), strict=True):
        place = re.search(r"([^/]+):(\d+)( \(discriminator \d+\))?$", answer)
        if place and place[1] in files:
            found.append((Position(place[1], int(place[2])), instruction))
    return found
