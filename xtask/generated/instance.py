"""Turns one scenario into source lines, with types and members drawn for it."""

import random
import string
from dataclasses import replace

from declarations import declare_member, random_number
from model import NUMBER_WIDTHS, Direction, Line, Member, plain
from records import Records
from scenario import PLACES, Scenario
from statements import DIRECTIONS, Statements
from syntax import SYNTAXES

DIRECTIONS_BY_NAME: dict[str, Direction] = {direction: direction for direction in DIRECTIONS}


class Instance:
    def __init__(self, language: str, scenario: Scenario, records: Records, draw: random.Random) -> None:
        self.language, self.scenario, self.records, self.draw = language, scenario, records, draw
        self.syntax = SYNTAXES[language]
        self.number = next(records.serials)
        self.input = f"input{self.number}"
        self.variables = {"n": str(self.number), "in": self.input}
        self.variables |= zip("ABC", (record.name for record in draw.sample(records.shared, 3)), strict=True)
        self.variables |= zip("SU", draw.sample(list(NUMBER_WIDTHS), 2), strict=True)
        self.groups: dict[str, list[Member]] = {}

    def text(self, section: str) -> str:
        return string.Template(self.scenario.sections.get(section, "")).substitute(self.variables)

    def lines(self, section: str, counters: tuple[str, ...] = ()) -> list[Line]:
        feature, place, _ = self.scenario
        statements = Statements(self.draw, self.syntax, self.records, feature, self.number, place, counters)
        return [line for text in self.text(section).splitlines() for line in self.expand(text.strip(), statements)]

    def members_of(self, name: str) -> list[Member]:
        if name in self.records.by_name:
            return self.records.by_name[name].members
        if name not in self.groups:
            self.groups[name] = self.records.numbers(2, 4)
        return self.groups[name]

    def expand(self, text: str, statements: Statements) -> list[Line]:
        if "//@" in text:
            code, note = text.split("//@")
            direction, type, member = note.split()
            return [statements.keyed(code.strip(), member, type, DIRECTIONS_BY_NAME[direction])]
        if not text.startswith("@"):
            return [Line(text)]
        match text.split():
            case ["@touch" | "@read" as verb, *words]:
                place = PLACES[words.pop()] if words[-1] in PLACES else statements.place
                statements = replace(statements, may_write=verb == "@touch", place=place)
                return statements.touch(" ".join(words[:-1]), self.members_of(words[-1]))
            case ["@number", value, member, type]:
                return statements.number(value, member, type)
            case ["@members", group]:
                return plain(*(declare_member(self.language, member) for member in self.members_of(group)))
            case ["@bind", group]:
                return plain(" ".join(f"{member.name}," for member in self.members_of(group)))
            case ["@fill", group]:
                return [Line(self.initialiser("", member)) for member in self.members_of(group)]
            case ["@fill", owner, group]:
                construction = replace(statements, feature="construction", place="movable")
                return [
                    construction.keyed(self.initialiser(owner, member), member.name, member.type, "store")
                    for member in self.members_of(group)
                ]
            case ["@never_inline"]:
                return plain(self.syntax.never_inline)
            case ["@may_inline"]:
                return plain(self.draw.choice([self.syntax.never_inline, self.syntax.may_inline]))
        raise ValueError(f"{self.scenario.feature}: unknown directive {text}")

    def initialiser(self, owner: str, member: Member) -> str:
        value = random_number(self.language, member.type)
        return self.syntax.initialise.format(owner=owner, name=member.name, value=value)
