"""Reads the scenario files. README.md describes their format."""

import re
from pathlib import Path
from typing import NamedTuple, get_args

from model import Place

FOLDER = Path(__file__).parent / "scenarios"
PLACES: dict[str, Place] = {place: place for place in get_args(Place)}


class Scenario(NamedTuple):
    feature: str
    place: Place
    sections: dict[str, str]


def read_prelude(language: str, name: str = "prelude") -> str:
    return (FOLDER / language / f"{name}.txt").read_text()


def read_scenarios(language: str) -> list[Scenario]:
    scenarios = []
    for path in sorted((FOLDER / language).glob("*.scenarios")):
        for text in re.split(r"^=== ", path.read_text(), flags=re.MULTILINE)[1:]:
            heading, *parts = re.split(r"^--- (\w+)", text, flags=re.MULTILINE)
            feature, place = heading.split()
            sections = {name: body.strip() for name, body in zip(parts[::2], parts[1::2], strict=True)}
            scenarios.append(Scenario(feature, PLACES[place], sections))
    return scenarios
