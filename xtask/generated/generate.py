#!/usr/bin/env python3
"""Composes scenarios into a program. As a command, it writes that program's source into a folder."""

import argparse
import random
from pathlib import Path

from declarations import c_constructor, define_record
from instance import Instance
from model import Line, Program, plain
from records import Records
from scenario import read_prelude, read_scenarios
from syntax import SYNTAXES

# How often a program has each scenario, so that it has a few hundred keyed lines.
REPEATS = {"c": 3, "cpp": 2, "rust": 2, "go": 2}
SIZE_TYPES = {"c": "size_t", "cpp": "size_t", "rust": "usize", "go": "int"}
SUFFIXES = {"c": "c", "cpp": "cc", "rust": "rs", "go": "go"}


class Composer:
    def __init__(self, language: str, seed: int) -> None:
        self.language, self.syntax = language, SYNTAXES[language]
        self.draw = random.Random(f"{language} {seed}")
        self.records = Records(self.draw)
        self.has_header = language in ("c", "cpp")
        # C and C++ keep these in separate files, which gives link-time optimisation something to join.
        self.shared = [line for record in self.records.by_name.values() for line in define_record(language, record)]
        self.work: list[Line] = []
        self.setup: list[Line] = []
        self.calls: list[str] = []

    def compose(self) -> Program:
        scenarios = read_scenarios(self.language) * REPEATS[self.language]
        self.draw.shuffle(scenarios)
        while scenarios:
            count = self.draw.randint(1, 3)
            self.add_job([Instance(self.language, it, self.records, self.draw) for it in scenarios[:count]])
            del scenarios[:count]
        shared = plain(read_prelude(self.language)) + self.shared
        main = plain(read_prelude(self.language, "main").replace("@calls", "\n".join(self.calls)))
        suffix = SUFFIXES[self.language]
        if not self.has_header:
            return Program({f"program.{suffix}": shared + self.work + self.setup + main})
        include = plain('#include "shared.h"', "")
        constructors = [line for record in self.records.by_name.values() for line in plain(*c_constructor(record))]
        setup = include + constructors + self.setup + main
        return Program({"shared.h": shared, f"work.{suffix}": include + self.work, f"setup.{suffix}": setup})

    def heading(self, name: str, inputs: list[Instance]) -> str:
        pairs = [(it.text("takes"), it.input) for it in inputs] + [(SIZE_TYPES[self.language], "n"), ("u64", "acc")]
        parameters = ", ".join(self.syntax.parameter.format(type=type, name=name) for type, name in pairs)
        return self.syntax.function.format(result="u64", name=name, parameters=parameters)

    def inlining(self) -> str:
        return self.draw.choice([self.syntax.never_inline, self.syntax.may_inline])

    def add_job(self, instances: list[Instance]) -> None:
        """Adds a function that runs the scenarios, and one that makes their inputs and calls it."""
        number = instances[0].number
        counters = tuple(f"total{at}" for at in range(self.draw.choice([0, 0, 3, 8])))
        body = [Line(self.syntax.counter.format(name=name, value=f"acc >> {at}")) for at, name in enumerate(counters)]
        for instance in instances:
            self.shared += instance.lines("types") + plain("")
            self.add_maker(instance)
            body += self.use(instance, counters)
        heading = self.heading(f"work{number}", instances)
        result = " ^ ".join(("acc", *counters))
        self.work += [*plain(self.inlining(), heading), *body, *plain(f"return {result};", "}", "")]
        if self.has_header:
            self.shared += plain(heading.removesuffix(" {") + ";", "")
        self.add_driver(number, instances)

    def use(self, instance: Instance, counters: tuple[str, ...]) -> list[Line]:
        if self.draw.random() < 0.6:
            return [Line("{"), *instance.lines("use", counters), Line("}")]
        name = f"part{instance.number}"
        heading = plain(self.inlining(), self.syntax.private + self.heading(name, [instance]))
        self.work += heading + instance.lines("use") + plain("return acc;", "}", "")
        return plain(f"acc = {name}({instance.input}, n, acc);")

    def add_maker(self, instance: Instance) -> None:
        heading = self.syntax.function.format(
            result=made_type(instance),
            name=f"make{instance.number}",
            parameters=self.syntax.parameter.format(type=SIZE_TYPES[self.language], name="n"),
        )
        self.setup += instance.lines("library") + plain(self.syntax.never_inline, self.syntax.private + heading)
        self.setup += instance.lines("make") + plain("}", "")

    def add_driver(self, number: int, instances: list[Instance]) -> None:
        syntax = self.syntax
        inputs = [
            syntax.hold.format(type=made_type(it), name=it.input, value=f"make{it.number}(n)") for it in instances
        ]
        arguments = ", ".join(syntax.lend.format(name=it.input) for it in instances)
        self.setup += plain(self.inlining(), syntax.private + self.heading(f"run{number}", []), *inputs)
        self.setup += plain(
            syntax.rounds.format(), f"acc = work{number}({arguments}, n, acc);", "}", "return acc;\n}\n"
        )
        self.calls.append(f"acc = run{number}(n, acc);")


def made_type(instance: Instance) -> str:
    """The type that owns the input. Unless the scenario says otherwise, it is the one that is borrowed."""
    return instance.text("makes") or instance.text("takes").removeprefix("&mut ").removesuffix("&")


def generate(language: str, seed: int) -> Program:
    return Composer(language, seed).compose()


def write_sources(program: Program, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in program.sources().items():
        (folder / name).write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("language", choices=list(SYNTAXES))
    parser.add_argument("seed", type=int)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    write_sources(generate(args.language, args.seed), args.folder)


if __name__ == "__main__":
    main()
