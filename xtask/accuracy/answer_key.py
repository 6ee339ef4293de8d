"""The compiler's answer key, and the judging of one answer against it."""

import collections
import re
import struct
from pathlib import Path
from typing import NamedTuple

# Plain buffers that programs cast other structs onto.
OVERLAID = {"cb", "icsk_ca_priv", "_M_storage", "_M_pod_data", "__data"}


class Member(NamedTuple):
    offset: int
    size: int
    nested: str
    name: str


# An aggregate's id with one of its members.
Step = tuple[str, Member]
# Aggregates with an offset in each, from the outermost inwards.
Chain = list[tuple[str, int]]
# A type's name, an offset, and a member path unless the tool's paths are not judged.
Answer = tuple[str, int, str | None]


def bare_name(type_name: str) -> str:
    """`const struct ns::foo<int>` becomes `foo`."""
    previous = None
    while previous != type_name:
        previous, type_name = type_name, re.sub(r"<[^<>]*>", "", type_name)
    return re.sub(r"\[\d*\]", "", type_name).split("::")[-1].split("<")[0].strip().split(" ")[-1]


class Layouts:
    def __init__(self, path: Path) -> None:
        self.ids: dict[str, list[str]] = collections.defaultdict(list)
        self.members: dict[str, list[Member]] = collections.defaultdict(list)
        self.names: dict[str, str] = {}
        self.sizes: dict[str, int] = {}
        self.unions: set[str] = set()
        self.expanded: dict[tuple[str, int, int], set[Step]] = {}
        for kind, id_, *rest in (line.split("\t") for line in path.read_text().splitlines()):
            if kind == "name":
                self.ids[rest[0]].append(id_)
                self.names.setdefault(id_, rest[0])
            elif kind == "member":
                self.members[id_].append(Member(int(rest[0]), int(rest[1]), rest[2], rest[3]))
            else:
                self.sizes[id_] = int(rest[1])
                if rest[0] == "union":
                    self.unions.add(id_)

    def named(self, type_name: str) -> list[str]:
        """A type without a name is answered by its first members, as in `struct {next, count, ...}`."""
        listed = re.fullmatch(r"(?:const )?(?:struct|union|class) \{(.*)\}", type_name)
        if not listed:
            return self.ids.get(bare_name(type_name), [])
        names = set(listed[1].split(", ")) - {"..."}
        # The key may know a typedef that the debug info leaves out, since nothing uses it.
        return [id_ for id_ in self.sizes if names <= {member.name for member in self.members[id_]}]

    def covering(self, id_: str, offset: int, size: int) -> list[Member]:
        """The direct members that an access overlaps. Size 0 is a flexible array."""
        members = self.members[id_]
        hit = [m for m in members if m.offset < offset + size and offset < m.offset + m.size]
        return hit or [m for m in members if m.size == 0 and m.offset <= offset]

    def expand(self, id_: str, offset: int, size: int) -> set[Step]:
        """All (aggregate, member) steps that an access goes through, at any depth."""
        if (id_, offset, size) in self.expanded:
            return self.expanded[id_, offset, size]
        steps: set[Step] = set()
        for member in self.covering(id_, offset, size):
            steps.add((id_, member))
            if member.nested in self.sizes:
                inside = max(offset - member.offset, 0) % self.sizes[member.nested]
                steps |= self.expand(member.nested, inside, size)
        self.expanded[id_, offset, size] = steps
        return steps

    def is_overlay(self, id_: str, offset: int, guest: str, guest_offset: int) -> bool:
        """Whether `guest` can be cast onto a plain buffer of `id_` here, as on `sk_buff.cb`."""
        for member in self.covering(id_, offset, 1):
            inside, room = offset - member.offset, member.size - self.sizes[guest]
            if member.nested in self.sizes:
                if self.is_overlay(member.nested, inside % self.sizes[member.nested], guest, guest_offset):
                    return True
            elif member.name in OVERLAID and 0 <= inside - guest_offset <= room and (inside - guest_offset) % 4 == 0:
                return True
        return False

    def repeats(self, longer: str, base: str) -> bool:
        """Whether a struct begins with all members of a smaller one, as a macro spells inheritance in C."""
        spelled = [{(m.offset, m.size, m.name) for m in self.members[id_]} for id_ in (longer, base)]
        return self.sizes[longer] > self.sizes[base] and len(spelled[1]) > 1 and spelled[1] <= spelled[0]

    def describe(self, id_: str, offset: int, size: int) -> str:
        names = "|".join(m.name or "(anonymous)" for m in self.covering(id_, offset, size))
        return f"{self.names.get(id_, '(anonymous)')}+{offset}:{names}"


def read_truth(path: Path, layouts: Layouts) -> dict[int, tuple[int, Chain]]:
    """End address -> (access size, [(aggregate, offset), ...] from the outermost inwards)."""
    data, at, truth = path.read_bytes(), 0, {}
    while at < len(data):
        stop = data.index(b"\0", at + 8)
        size, *pairs = data[at + 8 : stop].decode().split()
        chain = [(id_, int(offset)) for id_, offset in (pair.split(":") for pair in pairs)]
        # A union around a struct is how C spells a cast: the struct is the answer.
        chain = [link for link in chain if link[0] not in layouts.unions] or chain
        chain = [link for link in chain if layouts.covering(*link, int(size))]
        if chain or not pairs:
            truth[struct.unpack_from("<Q", data, at)[0]] = (int(size), chain)
        at = stop + 1
    return truth


def names_a_step(field: str | None, steps: set[Step]) -> bool:
    """Whether the member path ends in a name that lies at the answer's own offset."""
    if field is None:  # perf's paths are not judged
        return True
    names = {word for _, member in steps for word in re.findall(r"[A-Za-z_]\w*", member.name)}
    return not names or not names.isdisjoint(re.findall(r"[A-Za-z_]\w*", field)[-1:])


def judge(layouts: Layouts, size: int, chain: Chain, answer: Answer | None) -> str:
    """`right`, `inner` (true, but only a part of the object the compiler names), `wrong` or `none`."""
    candidates = layouts.named(answer[0]) if answer else None
    if not answer or not candidates:
        return "none"
    if not chain:
        return "wrong"
    links = [{(id_, m) for m in layouts.covering(id_, offset, size)} for id_, offset in chain]
    below = layouts.expand(*chain[-1], size)
    verdict = "wrong"
    for id_ in candidates:
        offset = answer[1] % layouts.sizes[id_] if "[" in answer[0] else answer[1]
        steps = layouts.expand(id_, offset, 1) or layouts.expand(id_, offset, size)
        if layouts.is_overlay(id_, offset, *chain[0]):
            return "right"
        if not names_a_step(answer[2], steps | layouts.expand(id_, offset, size)):
            # The right type, with a base class that the binary only declares, names no member at all.
            verdict = "none" if answer[2] == "" and links[-1] & steps else verdict
            continue
        if all(link & steps for link in links):
            return "right"
        if offset == chain[0][1] and layouts.repeats(id_, chain[0][0]):
            return "right"
        if offset == chain[0][1] and layouts.repeats(chain[0][0], id_):
            verdict = "inner"
        root = {step for step in steps if step[0] == id_}
        if root & below or (links[-1] & steps and any(root & link for link in links)):
            verdict = "inner"
    return verdict
