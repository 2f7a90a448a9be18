"""Zones of the floor, the routes that visitors take between them, and lines that count."""

from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from camnet.scenarios.schema.values import (
    Amount,
    Names,
    Number,
    Point,
    Section,
    Size,
    Whole,
    key,
    words_for,
)
from camnet.sim.errors import blame
from camnet.sim.world.geometry import simple_polygon

DORI = {"detect": 25, "observe": 63, "recognise": 125, "identify": 250}
"""The levels of IEC 62676-4:2014, in pixels per metre."""
OODPCVS = {
    "overview": 20,
    "outline": 40,
    "discern": 80,
    "perceive": 125,
    "characterise": 250,
    "validate": 500,
    "scrutinise": 1500,
}
"""The levels of IEC 62676-4:2025, in pixels per metre."""
MAX_ZONES = 500

Pixels = Annotated[
    Amount, words_for(DORI | OODPCVS, "number or level of IEC 62676-4 (2014 or 2025)")
]


class Zone(Section):
    """A named part of the floor."""

    name: str = key(..., "any text", min_length=1, max_length=200)
    polygon: tuple[Point, ...] = key(..., "its corners on the ground", max_length=10_000)
    weight: Amount = key(1.0, "how much its floor counts in optimize, where other floor counts 1")
    views: Whole = key(1, "how many cameras must see it", ge=1, le=10)
    pixels: Pixels = key(
        0.0, "pixels per metre that they must have, or a level of IEC 62676-4 such as identify"
    )
    dwell: Number = key(0.0, "seconds that a visitor stays, on average", ge=0, le=1e6)
    queue: bool = key(False, "whether visitors are served one at a time, and wait in line")

    @property
    def has_requirement(self) -> bool:
        return self.views > 1 or self.pixels > 0

    @model_validator(mode="after")
    def _is_simple(self) -> Self:
        with blame(f"the polygon of zone {self.name!r}"):
            simple_polygon(self.polygon)
        return self


class CountingLine(Section):
    """A line on the floor over which people are counted."""

    name: str = key(..., "any text", min_length=1, max_length=200)
    points: tuple[Point, ...] = key(
        ...,
        "two or more; forward is from its left to its right, seen from the first",
        min_length=2,
        max_length=100,
    )

    @field_validator("points")
    @classmethod
    def _differ(cls, points: tuple[Point, ...]) -> tuple[Point, ...]:
        if any(a == b for a, b in pairwise(points)):
            raise ValueError("has the same point twice in a row")
        return points


class Route(Section):
    """Zones that visitors go to in turn. They enter in the first, and leave in the last."""

    zones: Annotated[Names, Field(min_length=2, max_length=100)] = key(
        ..., "names; one with * stands for any zone that it matches"
    )
    share: Size = key(1.0, "how many take this route, against the others")
