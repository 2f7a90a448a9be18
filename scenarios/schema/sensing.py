"""The keys of `[sensing]`, most of which a camera can override."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    TypeAdapter,
    create_model,
    model_serializer,
    model_validator,
)

from camnet.scenarios.schema.values import (
    Amount,
    AnyCase,
    Box,
    Chance,
    Number,
    OneOrThree,
    Pair,
    Point,
    Section,
    Three,
    Whole,
    key,
    list_of,
)
from camnet.sim.arrays import Floats

BOX_DEFAULTS = {"detection_rate": 0.99, "occlusion": 0.5, "box_noise": (0.03, 0.016, 0.03)}
"""With boxes, in place of the defaults for points."""
IMPLIED = ("measurement_noise", *BOX_DEFAULTS)
"""The keys whose defaults depend on the source and on the cameras."""


def _variances_or_matrix(value: Any) -> Any:
    if not any(isinstance(row, list | tuple) for row in value):
        return _VARIANCES.validate_python(value)
    (xx, xy), (yx, yy) = matrix = _MATRIX.validate_python(value)
    if abs(xy - yx) > 1e-9 * abs(xx + yy) or not (xx > 0 and xx * yy > xy * xy):
        raise ValueError(f"must be symmetric and positive definite, not {[*map(list, matrix)]}")
    return matrix


_FINITE = ConfigDict(allow_inf_nan=False)
_VARIANCES = TypeAdapter(tuple[Amount, Amount], config=_FINITE)
_MATRIX = TypeAdapter(tuple[Point, Point], config=_FINITE)

Noise = Annotated[
    tuple[float, float] | tuple[tuple[float, float], tuple[float, float]],
    BeforeValidator(_variances_or_matrix),
    list_of(2, repeat=True),
]
Share = Annotated[Number, Field(ge=-1, le=1)]
Logit = Annotated[Number, Field(ge=-20, le=20)]


def covariance(noise: Noise) -> Floats:
    """The 2 × 2 matrix that two variances, or a full matrix, stand for."""
    return np.array(noise) if isinstance(noise[0], tuple) else np.diag(noise)


def largest_variance(noise: Noise) -> float:
    """The variance along the direction in which it is largest."""
    (xx, xy), (_, yy) = covariance(noise).tolist()
    return float((xx + yy) / 2 + np.hypot((xx - yy) / 2, xy)) if xy else float(max(xx, yy))


class SensorKeys(Section):
    """One camera's detector."""

    measurement_noise: Noise = key(
        (0.04, 0.04),
        "variances of a point's x and y, or a 2 x 2 matrix; by default 0.04, or from pixels",
        title="measurement noise (m²)",
    )
    detection_rate: Chance = key(
        0.9, "chance that a target in plain view is detected; by default 0.9, or 0.99 for boxes"
    )
    clutter_density: Amount | None = key(
        None,
        "false detections per square metre, per scan; by default one per scan, or 0.8 box",
        title="clutter density (per m²)",
    )
    offset: Point = key(
        (0.0, 0.0),
        "x, y by which its detections are off, unknown to the tracker",
        title="detections' offset (m)",
    )
    half_rate_size: Amount = key(
        20.0,
        "a person's size in pixels at which the rate is halved",
        title="half-rate size (pixels)",
    )
    half_rate_visibility: Number = key(
        0.12, "a person's visible share at which the rate is halved", ge=1e-3, le=10
    )
    box_noise: OneOrThree[Chance] = key(
        (0.045, 0.03, 0.035),
        "deviations of centre, top and bottom, over size; the default suits the source",
    )
    pixel_noise: Number = key(
        1.0,
        "a further deviation of each, in pixels",
        ge=0.01,
        le=1000,
        title="pixel noise (pixels)",
    )
    noise_memory: Amount = key(
        0.25,
        "seconds over which a box's errors and misses are correlated",
        title="noise memory (s)",
    )
    box_bias: Three[Pair[Share]] = key(
        ((0.0, 0.0),) * 3, "for centre, top and bottom: error over size, and its rise across"
    )
    cut_legs: Chance = key(
        0.55, "chance that a box leaves out legs that are covered", title="chance of cut legs"
    )
    doubled: Chance = key(
        0.025, "chance that a person gets a second box", title="chance of a doubled box"
    )
    merged: Chance = key(
        0.05, "chance that two people who overlap get one box", title="chance of a merged box"
    )
    ghosts: Amount = key(
        0.0,
        "false boxes in a frame that last, and score like people",
        le=20,
        title="ghosts per frame",
    )
    blind_spots: tuple[Box, ...] = key(
        (), "x0, y0, x1, y1 of parts of the image where nobody is detected", max_length=100
    )
    score_logits: OneOrThree[Logit] = key(
        (5.6, -0.8, -0.1), "mean logits of scores: in plain view, hidden, and of false boxes"
    )
    score_noise: Amount = key(1.1, "deviation of a score's logit", le=20)


class Source(Section):
    source: Annotated[Literal["points", "boxes", "silhouettes"], AnyCase] = key(
        "points",
        "points; boxes, from a person detector; or silhouettes, through the QM detector",
        title="kind of detections",
    )


class Sensing(SensorKeys, Source):
    occlusion: Amount = key(
        0.0,
        "width of a target, which hides those behind it; by default 0, or 0.5 m for boxes",
        title="occluding width (m)",
    )
    feature_quality: Chance | None = key(
        None, "similarity of one person's features, 0 being random; by default there are none"
    )
    feature_length: Whole = key(64, "numbers in a detection's features", ge=2, le=4096)

    @model_validator(mode="after")
    def _defaults_suit_the_source(self) -> Self:
        for name in BOX_DEFAULTS.keys() - self.model_fields_set if self.source == "boxes" else ():
            object.__setattr__(self, name, BOX_DEFAULTS[name])
        return self

    @model_serializer(mode="wrap")
    def _as_given(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A default that depends on other keys is left out, so that it goes on following them."""
        left_out = set(IMPLIED) - self.model_fields_set
        return {name: value for name, value in serialize(self).items() if name not in left_out}

    def of(self, camera: "OwnSensorKeys") -> Self:
        """These settings, with those that a camera has of its own."""
        own = {name: getattr(camera, name) for name in camera.model_fields_set & OVERRIDABLE}
        own = {name: value for name, value in own.items() if value is not None}
        return self.model_copy(update=own) if own else self


OVERRIDABLE = frozenset(SensorKeys.model_fields)

if TYPE_CHECKING:

    class OwnSensorKeys(Section): ...

else:
    OwnSensorKeys = create_model(
        "OwnSensorKeys",
        __base__=Section,
        __module__=__name__,
        **{
            name: (field.rebuild_annotation() | None, key(None, "its own; by default sensing's"))
            for name, field in SensorKeys.model_fields.items()
        },
    )
