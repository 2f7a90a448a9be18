"""Every key of a scenario: its type, its default, and the comment that `camnet init` writes."""

from typing import Annotated, Any, Literal, Self

import shapely
from pydantic import Field, JsonValue, PrivateAttr, field_validator, model_validator

from camnet.scenarios.values import (
    Amount,
    AnyCase,
    Box,
    Chance,
    FourPositive,
    FourVariances,
    NamePair,
    Number,
    Pd,
    Point,
    Section,
    Size,
    TwoVariances,
    Whole,
)
from camnet.sim.errors import suggest
from camnet.sim.geometry import simple_polygon, triangle
from camnet.sim.network import Topology
from camnet.sim.protocols import CENTRE

FORMAT = 1
"""The version of scenario files and of saved results."""

DEFAULT_STEPS = 200
MAX_STEPS = 1_000_000
MAX_RUNS = 10_000_000


def key(default: Any, description: str, **limits: Any) -> Any:
    """A key of a table. A default of `...` makes it required."""
    return Field(default, description=description, **limits)


class Area(Section):
    bounds: Box = key(..., "x0, y0, x1, y1, in metres")


class Time(Section):
    step: Number = key(0.25, "seconds between captures", ge=1e-6, le=1e6)
    steps: Whole | None = key(
        None, "number of captures; by default 200, or all of targets.paths", ge=1, le=MAX_STEPS
    )


class Camera(Section):
    name: str = key(..., "any text but 'centre'", min_length=1)
    position: Point | None = key(None, "x, y")
    heading: Number | None = key(None, "degrees anticlockwise from +x")
    angle: Number | None = key(None, "the full opening, in degrees", gt=0, lt=180)
    depth: Size | None = key(None, "the triangle's height along the heading")
    polygon: tuple[Point, ...] | None = key(
        None, "corners of any simple polygon, instead of a triangle", max_length=10_000
    )

    @field_validator("name")
    @classmethod
    def _is_not_reserved(cls, name: str) -> str:
        if name == CENTRE:
            raise ValueError(f"{CENTRE!r} names a centralised tracker's node; choose another name")
        return name

    @field_validator("polygon")
    @classmethod
    def _is_simple(cls, corners: Any) -> Any:
        if corners is not None:
            simple_polygon(corners)
        return corners

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        parts = ("heading", "angle", "depth")
        if self.polygon is not None:
            if extra := [part for part in parts if getattr(self, part) is not None]:
                raise ValueError(f"has both a polygon and {extra[0]}; give one shape or the other")
        elif missing := [part for part in ("position", *parts) if getattr(self, part) is None]:
            raise ValueError(
                f"has no {missing[0]}; give position, heading, angle and depth, or a polygon"
            )
        elif self.shape().area < 1e-12:
            raise ValueError("sees no ground; give it a larger angle or depth")
        return self

    def shape(self) -> shapely.Polygon:
        """Its field of view."""
        if self.polygon is not None:
            return shapely.Polygon(self.polygon)
        assert self.position and self.heading is not None and self.angle and self.depth
        return shapely.Polygon(triangle(self.position, self.heading, self.angle, self.depth))


class Targets(Section):
    count: Whole | None = key(None, "number of random targets; by default 5", ge=0, le=100_000)
    speed: Amount = key(1.2, "metres a second at the start, in a random direction")
    process_noise: FourVariances = key(
        (0.008, 0.008, 0.3, 0.3), "variances of x, y, vx, vy gained in a second"
    )
    boundary: Annotated[Literal["turn", "redraw", "leave"], AnyCase] = key(
        "turn", "what a path does at the edge of the area: turn, redraw or leave"
    )
    paths: str | None = key(None, "a time,target,x,y table of recorded paths, instead of count")


class Sensing(Section):
    source: Annotated[Literal["points"], AnyCase] = key("points", "what cameras report")
    measurement_noise: TwoVariances = key((0.04, 0.04), "variances of a detection's x and y")
    detection_rate: Chance = key(0.9, "chance that a target in view is detected")
    clutter_density: Amount | None = key(
        None, "false detections a square metre, a camera, a step; by default one a scan"
    )


class Network(Section):
    topology: Annotated[Topology, AnyCase] | None = key(
        None, "full (the default), range, ring, line or overlap"
    )
    range: Amount | None = key(None, "the longest link of the range topology, in metres")
    links: tuple[NamePair, ...] | None = key(None, "pairs of camera names, instead of a topology")
    loss: Chance = key(0.0, "chance that one receiver misses one message")
    latency: Amount = key(0.0, "seconds that a message takes to arrive")

    @model_validator(mode="after")
    def _has_its_range(self) -> Self:
        if self.topology == "range" and self.range is None:
            raise ValueError('topology = "range" needs range = the longest link in metres')
        return self


class Tracker(Section):
    kind: Annotated[str, AnyCase] = key("mtic", "a name from `camnet list`")
    pd: Pd = key("exact", "exact, quadrature, inside, or a fixed number")
    gate: Chance = key(0.99, "P_G, the share of true detections in the gate; 1 is no gating", gt=0)
    rounds: Whole = key(20, "consensus rounds a step", ge=0, le=100_000)
    initial_covariance: FourPositive = key((0.1, 0.1, 0.5, 0.5), "variances of a track's start")
    births: bool = key(False, "whether the tracker finds targets by itself")
    process_noise: FourVariances | None = key(None, "what it assumes; by default the world's")
    measurement_noise: TwoVariances | None = key(None, "what it assumes; by default the world's")
    clutter_density: Amount | None = key(None, "what it assumes; by default the world's")
    detection_rate: Chance | None = key(None, "what it assumes; by default the world's")
    options: dict[str, JsonValue] = key({}, "parameters of your own tracker")


class Metrics(Section):
    radius: Size = key(0.5, "metres within which an estimate matches a target")
    lost_distance: Size = key(1.0, "a track that ends further off than this is lost")


class Sweep(Section):
    runs: Whole = key(100, "paired runs at each setting", ge=1, le=MAX_RUNS)
    vary: dict[str, JsonValue] = key({}, "for each key, a list or { from, to, count, scale }")


class Scenario(Section):
    """A validated scenario. Its attributes are the file's tables and keys."""

    format: Whole = key(FORMAT, "the version of this file's layout", ge=1)
    name: str = key("scenario", "shown in pictures and reports; by default the file's name")
    seed: Whole = key(0, "decides every random draw", ge=0, lt=2**63)
    area: Area = key(..., "a table with bounds = [x0, y0, x1, y1]")
    time: Time = Time()
    cameras: tuple[Camera, ...] = key(..., "one [[cameras]] table a camera", max_length=2000)
    targets: Targets = Targets()
    sensing: Sensing = Sensing()
    network: Network = Network()
    tracker: Tracker = Tracker()
    metrics: Metrics = Metrics()
    sweep: Sweep | None = None

    _source: str = PrivateAttr("scenario")

    @property
    def source(self) -> str:
        """The file or preset that it came from, for messages."""
        return self._source

    @field_validator("format")
    @classmethod
    def _is_readable(cls, version: int) -> int:
        if version > FORMAT:
            raise ValueError(f"{version} is from a newer camnet, and this reads {FORMAT}; upgrade")
        return version

    @field_validator("cameras")
    @classmethod
    def _have_their_own_names(cls, cameras: tuple[Camera, ...]) -> tuple[Camera, ...]:
        if not cameras:
            raise ValueError("needs at least one camera")
        seen = set()
        for camera in cameras:
            if camera.name in seen:
                raise ValueError(f"two cameras are named {camera.name!r}; give each its own name")
            seen.add(camera.name)
        return cameras

    @model_validator(mode="after")
    def _links_join_cameras(self) -> Self:
        names = dict.fromkeys(camera.name for camera in self.cameras)
        for link in self.network.links or ():
            if link[0] == link[1]:
                raise ValueError(f"network.links: joins {link[0]!r} to itself; name two cameras")
            for end in link:
                if end not in names:
                    raise ValueError(f"network.links: no camera {end!r}; {suggest(end, names)}")
        return self
