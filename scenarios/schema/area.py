"""The `[area]` and `[backdrop]` tables of a scenario."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from camnet.scenarios.io.plans import MAX_SEGMENTS, read_plan
from camnet.scenarios.schema.values import (
    AnyCase,
    Box,
    Names,
    Pair,
    Point,
    Section,
    Size,
    key,
    list_of,
    must_be,
    own_names,
    words_for,
)
from camnet.scenarios.schema.zones import MAX_ZONES, CountingLine, Zone
from camnet.sim.errors import blame
from camnet.sim.world.geometry import simple_polygon
from camnet.sim.world.plan import Plan
from camnet.sim.world.walls import Walls, is_closed, walls_of

NO_BOUNDS = (0.0, 0.0, 1.0, 1.0)
"""What stands for bounds until a plan or a calibration gives them."""
UNITS = {"mm": 0.001, "cm": 0.01, "m": 1.0, "in": 0.0254, "ft": 0.3048}


def _is_a_line(line: Any) -> Any:
    if not (isinstance(line, list | tuple) and all(isinstance(p, list | tuple) for p in line)):
        raise ValueError("must be a list of lines, each a list of points, as in [[[0, 0], [4, 0]]]")
    return line


Lines = tuple[Annotated[tuple[Point, ...], BeforeValidator(_is_a_line), Field(min_length=1)], ...]


def _with_simple_outlines(lines: Lines | str) -> Lines | str:
    for number, line in enumerate(() if isinstance(lines, str) else lines, start=1):
        if is_closed(line):
            with blame(f"line {number}, which is closed"):
                simple_polygon(line)
    return lines


Mounts = Annotated[
    Lines | Literal["floor", "edge", "walls"],
    AnyCase,
    must_be("floor, edge or walls, or a list of lines, as in [[[0, 0], [4, 0]]]"),
    AfterValidator(_with_simple_outlines),
]


class Obstacle(Section):
    """Something on the floor that blocks walking, and blocks sight below its height."""

    polygon: tuple[Point, ...] = key(..., "its corners on the ground")
    height: Size = key(..., "in metres")


class Area(Section):
    """The ground: its bounds, its walls and obstacles, and where cameras may be mounted."""

    bounds: Box = key(..., "x0, y0, x1, y1, in metres", title="bounds (m)")
    plan: str | None = key(None, "a floor plan in DXF or GeoJSON; with it, bounds are optional")
    plan_layers: Names | None = key(None, "its layers that are walls; by default all with lines")
    plan_unit: Annotated[Size, words_for(UNITS, "unit or length")] | None = key(
        None, "mm, cm, m, in, ft or a length in metres; by default what the plan states"
    )
    walls: Lines = key((), "lines of points that block the view; a closed one is a building")
    obstacles: tuple[Obstacle, ...] = key(
        (), "each a polygon and a height: it blocks walking, and sight below that height"
    )
    zones: Annotated[tuple[Zone, ...], own_names("zones")] = key(
        (),
        "each a name and a polygon: for visits, routes, weights and ratings",
        max_length=MAX_ZONES,
    )
    lines: Annotated[tuple[CountingLine, ...], own_names("lines")] = key(
        (), "each a name and points: people are counted over it", max_length=MAX_ZONES
    )
    covered: Annotated[Literal["floor", "person", "head"], AnyCase] = key(
        "floor", "what a camera must see for a rating to count a place: floor, person or head"
    )
    mounts: Mounts = key(
        "floor", "where optimize may put cameras: floor, edge, walls, or points, lines and regions"
    )
    heights: Annotated[Pair[Size], list_of(2, repeat=True)] | None = key(
        None,
        "the lowest and the highest that optimize may put a camera",
        title="mounting heights (m)",
    )
    locked: tuple[str, ...] | None = key(None, "names of cameras that optimize leaves as they are")

    @field_validator("walls")
    @classmethod
    def _have_length(cls, walls: Lines) -> Lines:
        if (segments := sum(len(line) - 1 for line in walls)) > MAX_SEGMENTS:
            raise ValueError(f"has {segments:,} segments; the limit is {MAX_SEGMENTS:,}")
        for number, line in enumerate(walls, start=1):
            if len(set(line)) < 2:
                raise ValueError(f"line {number} has no length; it needs two different points")
        _with_simple_outlines(walls)
        return walls

    @field_validator("obstacles")
    @classmethod
    def _are_simple(cls, obstacles: tuple[Obstacle, ...]) -> tuple[Obstacle, ...]:
        if (corners := sum(len(each.polygon) for each in obstacles)) > MAX_SEGMENTS:
            raise ValueError(f"has {corners:,} corners; the limit is {MAX_SEGMENTS:,}")
        for number, obstacle in enumerate(obstacles, start=1):
            with blame(f"the polygon of obstacle {number}"):
                simple_polygon(obstacle.polygon)
        return obstacles

    def read_plan(self) -> Plan | None:
        return read_plan(self.plan, self.plan_layers, self.plan_unit) if self.plan else None

    def built(self) -> Walls:
        """Its walls, obstacles and floor, as geometry."""
        obstacles = tuple((each.polygon, each.height) for each in self.obstacles)
        return walls_of(self.walls, self.bounds, obstacles, self.read_plan())


class Backdrop(Section):
    """A floor plan image, and where it lies on the ground."""

    image: str | None = key(None, "a floor plan, which the editor shows under the layout")
    origin: Point = key((0.0, 0.0), "x, y of the image's lower left corner")
    width: Size = key(..., "of the image, in metres")
