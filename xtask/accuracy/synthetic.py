#!/usr/bin/env python3
"""Writes a perf.data whose exact samples lie on chosen instructions of one ELF file.

As a command: synthetic.py OUT PROGRAM COUNT draws COUNT samples, Zipf-distributed over the
addresses on standard input (hexadecimal, one a line).
"""

import random
import struct
import sys
from collections.abc import Iterable

PID, PIE_BASE, PAGE = 4242, 0x5555_5555_4000, 4096
MMAP, COMM, SAMPLE, FINISHED_ROUND = 1, 3, 9, 68
KERNEL, USER, EXACT_IP = 1, 2, 1 << 14
IP, TID, PERIOD, WEIGHT = 1 << 0, 1 << 1, 1 << 8, 1 << 14
ARCHITECTURE = 1 << 6


def code_segments(program: str) -> tuple[bool, list[tuple[int, int, int]]]:
    """(is position independent, [(file offset, address, size) of each executable segment])."""
    with open(program, "rb") as file:
        head = file.read(PAGE)
    (kind,), (table,), (count,) = (struct.unpack_from(f, head, at) for f, at in [("<H", 16), ("<Q", 32), ("<H", 56)])
    headers = [struct.unpack_from("<IIQQQQ", head, table + 56 * n) for n in range(count)]
    return kind == 3, [(h[2], h[3], h[5]) for h in headers if h[0] == 1 and h[1] & 1]


def is_arm64(program: str) -> bool:
    with open(program, "rb") as file:
        return file.read(20)[18:] == b"\xb7\0"


def is_kernel(program: str) -> bool:
    return code_segments(program)[1][0][1] >> 63 == 1


def record(kind: int, misc: int, body: bytes) -> bytes:
    body += b"\0" * (-len(body) % 8)
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def write(path: str, program: str, addresses: Iterable[int]) -> None:
    """One sample per address, in order. The weight of the Nth distinct address is N."""
    movable, segments = code_segments(program)
    bias, mode = (0, KERNEL) if is_kernel(program) else (PIE_BASE * movable, USER)
    records = [record(COMM, USER, struct.pack("<II", PID, PID) + b"program\0")]
    if mode == KERNEL:
        start, end = segments[0][1], segments[-1][1] + segments[-1][2]
        records.append(
            record(MMAP, mode, struct.pack("<iIQQQ", -1, 0, start, end - start, start) + b"[kernel.kallsyms]_text\0")
        )
    else:
        for offset, address, size in segments:
            slack = address % PAGE
            body = struct.pack("<IIQQQ", PID, PID, bias + address - slack, size + slack, offset - slack)
            records.append(record(MMAP, mode, body + program.encode() + b"\0"))
    samples: dict[int, bytes] = {}
    for address in addresses:
        if address not in samples:
            body = struct.pack("<QIIQQ", bias + address, PID, PID, 1, len(samples) + 1)
            samples[address] = record(SAMPLE, mode | EXACT_IP, body)
        records.append(samples[address])
    data = b"".join(records) + record(FINISHED_ROUND, 0, b"")

    precise_ip_2 = 2 << 15
    attr = struct.pack("<IIQQQQQ", 0, 128, 0, 1, IP | TID | PERIOD | WEIGHT, 0, precise_ip_2).ljust(128 + 16, b"\0")
    start = 104 + len(attr)
    header = struct.pack("<8s9Q24x", b"PERFILE2", 104, len(attr), 104, len(attr), start, len(data), 0, 0, ARCHITECTURE)
    data += struct.pack("<QQI64s", start + len(data) + 16, 68, 64, b"aarch64" if is_arm64(program) else b"x86_64")
    with open(path, "wb") as file:
        file.write(header + attr + data)


if __name__ == "__main__":
    out, elf, count = sys.argv[1:]
    pool = [int(line, 16) for line in sys.stdin]
    draw = random.Random(1)
    draw.shuffle(pool)
    write(out, elf, draw.choices(pool, [1 / rank for rank in range(1, len(pool) + 1)], k=int(count)))
