"""Gathers what the key needs from a binary, and keeps it beside the binary."""

import hashlib
import json
import re
from pathlib import Path
from typing import NamedTuple

from builds import need_debian
from instructions import Instruction, with_positions
from model import Position, Program
from offsets import Layout, Placement, read_layouts

READERS = ["evidence.py", "instructions.py", "offsets.py"]
GENERATED_NAME = re.compile(r"\b[A-Za-z]+_\d+\b")


class Evidence(NamedTuple):
    instructions: list[tuple[Position, Instruction]]
    layouts: dict[str, Layout]


def gather(binary: Path, program: Program) -> Evidence:
    digest = hashlib.sha256(b"".join((Path(__file__).parent / name).read_bytes() for name in READERS)).hexdigest()
    cache = binary.with_name(f"evidence-{digest[:10]}.json")
    if not cache.exists():
        need_debian("binutils", "llvm-19")
        names = set(GENERATED_NAME.findall("".join(program.sources().values())))
        unfinished = cache.with_suffix(".part")
        unfinished.write_text(json.dumps([with_positions(binary), read_layouts(binary, names)]))
        unfinished.rename(cache)
    instructions, layouts = json.loads(cache.read_text())
    return Evidence(
        [(Position(*position), Instruction(*instruction)) for position, instruction in instructions],
        {name: Layout([Placement(*it) for it in places], outer) for name, (places, outer) in layouts.items()},
    )
