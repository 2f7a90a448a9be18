"""The keys that describe cameras: one by one, or as a pattern."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import shapely
from pydantic import BeforeValidator, Field, field_validator, model_validator

from camnet.scenarios.schema.sensing import OwnSensorKeys
from camnet.scenarios.schema.shared_keys import ImageSize, Model, SharedKeys
from camnet.scenarios.schema.values import (
    AnyCase,
    Coordinate,
    Four,
    Number,
    Point,
    Section,
    Three,
    Whole,
    key,
    list_of,
    must_be,
)
from camnet.sim.cameras.mounting import Mounting
from camnet.sim.protocols import CENTRE
from camnet.sim.world.geometry import simple_polygon, triangle

MAX_CAMERAS = 12_000
CALIBRATIONS = ("calibration", "homography", "points")
"""The keys that each tie a real camera's image to the world."""
OPTICS = ("height", "tilt", "focal_length", "lens")
"""Any of these makes a camera's view its image's footprint, instead of a triangle."""
GEOMETRY = ("position", "heading", "angle", "depth", *OPTICS, "sensor_width")
GOES_WITH = {
    "calibration": ("lens", "depth", "position", "heading", "height", "tilt"),
    "homography": ("position", "height", "depth"),
    "points": ("position", "height", "depth"),
    "polygon": ("position",),
}
"""The keys of GEOMETRY that each other way to describe a camera leaves open."""
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}


def _in_a_list(files: Any) -> Any:
    return [files] if isinstance(files, str) else files


def _in_rows(matrix: Any) -> Any:
    is_flat = isinstance(matrix, list | tuple) and len(matrix) == 9
    return [matrix[:3], matrix[3:6], matrix[6:]] if is_flat else matrix


def _unit(value: Any) -> str | float:
    if isinstance(value, str) and value.strip().lower() in METRES:
        return value.strip().lower()
    if type(value) in (int, float) and 0 < value < 1e9:
        return float(value)
    raise ValueError(f'must be "m", "cm", "mm" or a length in metres, not {value!r:.60}')


Files = Annotated[tuple[str, ...], Field(min_length=1, max_length=2), BeforeValidator(_in_a_list)]
Calibration = Annotated[
    Files | dict[str, tuple[Number, ...]],
    must_be("one file's name or two, or a table of lists of numbers"),
]
Matrix = Annotated[Three[Three[Number]], BeforeValidator(_in_rows)]
Homography = Annotated[str | Matrix, must_be("a file's name, or 3 rows of 3 finite numbers")]
Waypoint = Annotated[tuple[Number, Coordinate, Coordinate], list_of(3)]


class Placement(Section):
    name: str = key(..., "any text but 'centre'", min_length=1)
    enabled: bool = key(True, "false leaves the camera out, with its links and its files")
    position: Point | None = key(None, "x, y", title="position (m)")
    heading: Number | None = key(None, "degrees anticlockwise from +x", title="heading (°)")


class Camera(OwnSensorKeys, SharedKeys, Placement):
    polygon: tuple[Point, ...] | None = key(
        None, "corners of any simple polygon, instead of a triangle", max_length=10_000
    )
    calibration: Calibration | None = key(
        None, "a real camera's calibration: one file or two, or a table of its numbers"
    )
    homography: Homography | None = key(
        None, "between pixels and the ground, either way: a file, or 3 rows of 3"
    )
    points: tuple[Four[Coordinate], ...] | None = key(
        None,
        "four or more of [u, v, x, y]: a pixel, and its place on the ground",
        max_length=10_000,
    )
    unit: Annotated[str | float, BeforeValidator(_unit)] | None = key(
        None, "of the calibration's world: m, cm, mm, or its length in metres"
    )
    calibration_camera: str | None = key(
        None, "which camera of a file that has several; by default the one of this name"
    )
    calibrated_size: ImageSize | None = key(
        None, "width and height of the images that were calibrated, in pixels"
    )
    geo_origin: Point | None = key(
        None, "latitude and longitude of (0, 0), for a homography in degrees"
    )
    clock_offset: Number | None = key(
        None,
        "seconds by which its timestamps are known to be ahead; they are subtracted",
        ge=-1e9,
        le=1e9,
        title="clock offset (s)",
    )

    path: tuple[Waypoint, ...] | None = key(
        None, "each [time, x, y] that it moves through", min_length=1, max_length=100_000
    )

    @model_validator(mode="before")
    @classmethod
    def _begins_on_its_path(cls, keys: Any) -> Any:
        with suppress(TypeError, LookupError):
            if len(start := keys["path"][0]) == 3 and "polygon" not in keys:
                return {**keys, "position": start[1:]}
        return keys

    @model_validator(mode="after")
    def _can_take_its_path(self) -> Self:
        if self.path and (other := self._given("move_speed", "polygon", "homography", "points")):
            raise ValueError(f"has both a path and {other[0]}; give one or the other")
        if any(one[0] >= later[0] for one, later in pairwise(self.path or ())):
            raise ValueError("the times of its path must rise; each point is [time, x, y]")
        return self

    @field_validator("name")
    @classmethod
    def _is_not_reserved(cls, name: str) -> str:
        if not name.strip():
            raise ValueError("is blank; give the camera a name")
        if name == CENTRE:
            raise ValueError(f"{CENTRE!r} names a centralised tracker's node; choose another name")
        return name

    @field_validator("polygon")
    @classmethod
    def _is_simple(cls, corners: Any) -> Any:
        if corners is not None:
            simple_polygon(corners)
        return corners

    @field_validator("points")
    @classmethod
    def _are_enough(cls, points: Any) -> Any:
        if points is not None and len(points) < 4:
            raise ValueError(f"needs at least 4 points, each [u, v, x, y], not {len(points)}")
        return points

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if kinds := self._given(*GOES_WITH):
            others = [*self._given(*CALIBRATIONS)[1:], *self._given(*GEOMETRY)]
            if extra := [part for part in others if part not in GOES_WITH[kinds[0]]]:
                kind = kinds[0] if kinds[0] == "points" else f"a {kinds[0]}"
                raise ValueError(f"has both {kind} and {extra[0]}; give one or the other")
        else:
            self._check_mounting()
        for part in self._given("calibration_camera", "calibrated_size", "geo_origin"):
            if not self.is_calibrated:
                raise ValueError(f"has {part}, which describes a calibration, but no calibration")
        return self

    def _check_mounting(self) -> None:
        if self.lacking and not self.image_size:  # with that, it can be calibrated from people
            raise ValueError(self.lacking)
        if not (self.lacking or self.mounting) and self.outline().area < 1e-12:
            raise ValueError("sees no ground; give it a larger angle or depth")

    @property
    def lacking(self) -> str | None:
        """What is missing for its view to be known, and how to give it. None if nothing is."""
        mounting = self.mounting
        needed = {
            "position": self.position,
            "angle": self.opening,
            "heading": 0 if mounting and mounting.tilt == 90 else self.heading,
            "depth": mounting or self.depth,
        }
        if not (self.is_posed and (missing := [part for part in needed if needed[part] is None])):
            return None
        return (
            f"has no {missing[0]}; give position, heading, angle and depth, or a polygon, or a "
            "calibration, which camnet calibrate finds for a camera with an image_size"
        )

    def _given(self, *parts: str) -> list[str]:
        return [part for part in parts if getattr(self, part) is not None]

    @property
    def is_calibrated(self) -> bool:
        """Whether it has a calibration, a homography or points."""
        return bool(self._given(*CALIBRATIONS))

    @property
    def calibration_files(self) -> tuple[str, ...]:
        return self.calibration if isinstance(self.calibration, tuple) else ()

    @property
    def is_posed(self) -> bool:
        """Whether its view follows from its position and heading, so that it can be moved."""
        return self.polygon is None and not self.is_calibrated

    @property
    def has_optics(self) -> bool:
        """Whether its view is that of a real image, and not just a shape on the ground."""
        return bool(self._given(*CALIBRATIONS, *OPTICS))

    @property
    def mounting(self) -> Mounting | None:
        """Its lens, height and tilt with their defaults, if it is posed and has optics."""
        if not (self.is_posed and self.has_optics and (angle := self.opening)):
            return None
        return Mounting.with_defaults(
            angle, self.depth, self.height, self.tilt, self.image_size, self.lens == "fisheye"
        )

    def as_one_of(self, goods: Sequence[SharedKeys]) -> Self:
        """Return it with the model and price of the first of `goods` that has its lens, or none."""
        found = next(filter(self.has_lens_of, goods), SharedKeys())
        return self.model_copy(update={"model": found.model, "price": found.price})

    def as_bought(self, models: Sequence[Model] | None) -> Self:
        """Return it with a model and a price that are true to its lens.

        If it names one of `models` but has another lens, it is the cheapest that has its lens.
        """
        goods = sorted((model.camera for model in models or ()), key=lambda each: each.price or 0)
        named = [each for each in goods if each.model == self.model]
        if not (named and self.is_posed):
            return self
        if any(map(self.has_lens_of, named)):
            return self.as_one_of(named) if self.price is None else self
        return self.as_one_of(goods)

    def outline(self) -> shapely.Polygon:
        """Its polygon or its triangle, if it has no `mounting`."""
        if self.polygon is not None:
            return shapely.Polygon(self.polygon)
        assert self.position and self.heading is not None and self.angle and self.depth
        return shapely.Polygon(triangle(self.position, self.heading, self.angle, self.depth))

    def reach(self, bounds: Sequence[float]) -> shapely.Geometry:
        """The ground beyond which it sees nobody, if it is not calibrated."""
        if self.position and (mounting := self.mounting):
            return mounting.reach(self.position, self.heading or 0, bounds)
        return self.outline()


class Pattern(Section):
    kind: Annotated[Literal["ring", "grid", "random"], AnyCase] = key(
        "ring", "ring, grid or random", title="layout"
    )
    count: Whole = key(8, "number of cameras", ge=1, le=MAX_CAMERAS, title="number of cameras")
    seed: Whole = key(
        0, "decides a random layout, which all runs share", ge=0, title="layout's seed"
    )


class Layout(SharedKeys, Pattern):
    """The `[layout]` table: a pattern of cameras, which stands instead of a list of them."""
