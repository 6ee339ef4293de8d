"""Draws the struct types of one program."""

import itertools
import random

from model import NUMBER_WIDTHS, Member, Record

WORDS = ["age", "cost", "depth", "flags", "hits", "level", "limit", "mass", "rank", "score", "stamp", "weight"]
SHARED_RECORDS = 8


class Records:
    def __init__(self, draw: random.Random) -> None:
        self.draw = draw
        self.serials = itertools.count(1)
        # A record comes after those that it needs.
        self.by_name: dict[str, Record] = {}
        self.shared: list[Record] = []
        for _ in range(SHARED_RECORDS):
            self.shared.append(self.new_shared())

    def member_name(self) -> str:
        return f"{self.draw.choice(WORDS)}_{next(self.serials)}"

    def numbers(self, least: int, most: int) -> list[Member]:
        types = self.draw.choices(list(NUMBER_WIDTHS), k=self.draw.randint(least, most))
        return [Member(self.member_name(), type) for type in types]

    def define(self, members: list[Member]) -> Record:
        self.draw.shuffle(members)
        record = Record(f"T{len(self.by_name)}", members)
        self.by_name[record.name] = record
        return record

    def new_shared(self) -> Record:
        draw = self.draw
        members = self.numbers(4, 8)
        for array in self.numbers(0, 2):
            members.append(Member(array.name, array.type, length=draw.randint(2, 6)))
        # A nested type is used only once, so that a member's name also tells the way to it.
        for _ in range(draw.randint(0, 2)):
            nested = self.define(self.numbers(2, 4))
            members.append(Member(self.member_name(), nested.name, length=draw.choice([None, None, 3, 4])))
        for target in draw.sample(self.shared, min(len(self.shared), draw.randint(0, 2))):
            members.append(Member(self.member_name(), target.name, is_pointer=True))
        return self.define(members)
