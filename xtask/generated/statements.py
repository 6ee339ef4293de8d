"""Draws statements that each access one member."""

import random
from dataclasses import dataclass, replace

from model import Access, Direction, Line, Member, Place, plain
from records import Records
from syntax import Syntax

DIRECTIONS: list[Direction] = ["load", "load", "load", "store", "update"]


@dataclass(frozen=True)
class Statements:
    draw: random.Random
    syntax: Syntax
    records: Records
    feature: str
    instance: int
    place: Place
    # Variables that stay alive through the function, so that registers run short.
    counters: tuple[str, ...] = ()
    may_write: bool = True

    def keyed(self, text: str, member: str, type: str, direction: Direction) -> Line:
        return Line(text, Access(self.feature, self.instance, member, type, direction, self.place))

    def cast(self, type: str, value: str) -> str:
        return self.syntax.cast.format(type=type, value=value)

    def constant(self) -> int:
        """Each statement has its own constants, which keeps compilers from merging code."""
        return self.draw.randrange(3, 120, 2)

    def touch(self, owner: str, members: list[Member]) -> list[Line]:
        """Accesses a few of the members, with branches and calls between them."""
        lines = []
        for member in self.draw.sample(members, min(len(members), self.draw.randint(2, 4))):
            reached = self.reach(owner, member)
            if self.draw.random() < 0.2:
                test = self.syntax.condition.format(test=f"(acc & {self.constant()}) != 0")
                reached = [Line(test), *reached, Line("}")]
            lines += reached + self.other_work()
        return lines

    def other_work(self) -> list[Line]:
        if self.counters and self.draw.random() < 0.6:
            return plain(f"{self.draw.choice(self.counters)} += acc ^ {self.constant()};")
        # A call beside an object on the stack would bring spills that look like its members.
        if self.place != "stack" and self.draw.random() < 0.2:
            return plain("acc = step(acc);")
        return []

    def reach(self, owner: str, member: Member) -> list[Line]:
        value = owner + member.name + (self.syntax.index.format(length=member.length) if member.length else "")
        if member.is_number:
            return self.number(value, member.name, member.type)
        inner = self.records.by_name[member.type].members
        if not member.is_pointer:
            return self.reach(value + ".", self.draw.choice(inner))
        name = f"link{next(self.records.serials)}"
        follow = self.syntax.follow if self.may_write else self.syntax.follow_to_read
        load = self.keyed(follow.format(type=member.type, name=name, value=value), member.name, "pointer", "load")
        return [load, *replace(self, place="fixed").reach(name + self.syntax.arrow, self.draw.choice(inner))]

    def number(self, value: str, member: str, type: str) -> list[Line]:
        direction = self.draw.choice(DIRECTIONS) if self.may_write else "load"
        is_float = type.startswith("f")
        after = []
        if direction == "store":
            text = f"{value} = {self.cast(type, f'(acc >> {self.draw.randint(1, 24)}) & {self.constant()}')};"
        elif direction == "update":
            text = f"{value} += {self.cast(type, f'acc & {self.constant()}')};"
        elif self.draw.random() < 0.25:
            text = self.syntax.condition.format(test=f"{value} > {self.constant()}{'.5' if is_float else ''}")
            after = plain(f"acc = (acc >> 3) ^ (acc * {self.constant()});", "}")
        else:
            widened = self.cast("u64", self.cast("i64", f"{value} * {self.constant()}.5") if is_float else value)
            forms = ["acc = acc * {k} + {x};", "acc = (acc + {k}) ^ {x};", "acc += (acc >> 5) * {k} - {x};"]
            text = self.draw.choice(forms).format(k=self.constant(), x=widened)
        return [self.keyed(text, member, type, direction), *after]
