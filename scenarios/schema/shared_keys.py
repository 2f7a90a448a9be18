"""The keys that a camera can take from a `[layout]` or from a model: its lens, mount and clock."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from camnet.scenarios.schema.control import MotorKeys
from camnet.scenarios.schema.values import AnyCase, Number, Section, Size, Whole, key, list_of
from camnet.sim.cameras.mounting import FULL_HD
from camnet.sim.cameras.optics import opening
from camnet.sim.cameras.timing import Timing

MAX_PINHOLE_ANGLE, MAX_FISHEYE_ANGLE = 180, 220
SAME_ANGLE = 0.5
"""Degrees by which two openings may differ, through rounding, and be those of one lens."""

ImageSize = Annotated[
    tuple[Annotated[Whole, Field(ge=8, le=7680)], Annotated[Whole, Field(ge=8, le=4320)]],
    list_of(2),
]
Lens = Annotated[Literal["pinhole", "fisheye"], AnyCase]


class LensKeys(Section):
    """A camera's lens, mounting and clock."""

    lens: Lens | None = key(
        None, "pinhole or fisheye; by default pinhole, or what a calibration says"
    )
    angle: Number | None = key(
        None, "the full opening across the image, in degrees", gt=0, title="opening angle (°)"
    )
    focal_length: Size | None = key(
        None, "in mm, with sensor_width, instead of angle", title="focal length (mm)"
    )
    sensor_width: Size | None = key(None, "in mm", title="sensor width (mm)")
    depth: Size | None = key(
        None,
        "how far it sees: along the heading, or for a fisheye all round",
        title="depth of view (m)",
    )
    height: Size | None = key(
        None,
        "above the ground; with it, the view is the image's footprint",
        title="mounting height (m)",
    )
    tilt: Number | None = key(
        None, "degrees down; 90 is straight down", gt=-90, le=90, title="tilt (°)"
    )
    image_size: ImageSize | None = key(
        None, "width and height of its frames, in pixels", title="image size (pixels)"
    )
    model: str | None = key(None, "what it is, for a rating's schedule", max_length=200)
    price: Number | None = key(None, "what it costs, installed", ge=0, le=1e12)
    frame_rate: Number | None = key(
        None,
        "frames per second; by default one per time.step, or what a recording shows",
        ge=1e-6,
        le=1e4,
        title="frame rate (Hz)",
    )
    phase: Number | None = key(
        None, "seconds to its first frame; by default 0", ge=0, le=1e9, title="phase (s)"
    )
    clock_error: Number | None = key(
        None,
        "seconds by which its timestamps are ahead, unknown to the tracker",
        ge=-1e9,
        le=1e9,
        title="clock error (s)",
    )

    @field_validator("angle")
    @classmethod
    def _suits_the_lens(cls, angle: float | None, info: ValidationInfo) -> float | None:
        if angle and info.data.get("lens") == "fisheye":
            if angle > MAX_FISHEYE_ANGLE:
                raise ValueError(f"must be at most {MAX_FISHEYE_ANGLE}, not {angle:g}")
        elif angle and angle >= MAX_PINHOLE_ANGLE:
            raise ValueError(
                f'must be less than {MAX_PINHOLE_ANGLE}, not {angle:g}, unless lens = "fisheye"'
            )
        return angle

    @model_validator(mode="after")
    def _has_one_opening(self) -> Self:
        if self.focal_length and self.angle:
            raise ValueError("has both angle and focal_length; give one or the other")
        if self.focal_length and not self.sensor_width:
            raise ValueError("has a focal_length, but no sensor_width; give both, in mm")
        narrowest, widest = self.possible_angles
        if self.focal_length and not narrowest <= (angle := self.opening or 0) <= widest:
            raise ValueError(
                f"its focal_length and sensor_width give an angle of {angle:.4g}°, and the lens "
                f"can have {narrowest}° to {widest}°; give both in mm"
            )
        return self

    @property
    def possible_angles(self) -> tuple[float, float]:
        """The least and the greatest opening of its kind of lens."""
        return 0.01, MAX_FISHEYE_ANGLE if self.lens == "fisheye" else MAX_PINHOLE_ANGLE - 1

    @property
    def opening(self) -> float | None:
        """Its `angle`, or the one that its focal length gives."""
        if self.focal_length and self.sensor_width:
            return opening(self.focal_length, self.sensor_width, self.lens == "fisheye")
        return self.angle

    def has_lens_of(self, other: "LensKeys") -> bool:
        """Whether the two have the same kind of lens, the same opening and the same image size."""
        return (
            (self.lens or "pinhole") == (other.lens or "pinhole")
            and abs((self.opening or 0) - (other.opening or 0)) <= SAME_ANGLE
            and (self.image_size or FULL_HD) == (other.image_size or FULL_HD)
        )

    @property
    def timing(self) -> Timing:
        return Timing(self.frame_rate, self.phase or 0.0, self.clock_error or 0.0)


class SharedKeys(MotorKeys, LensKeys):
    """The keys that a `[layout]` can give to all its cameras."""

    @property
    def has_motors(self) -> bool:
        return bool(self.pan_speed or self.tilt_speed or self.zoom_speed or self.move_speed)


class Model(Section):
    """A camera that can be bought."""

    name: str = key(..., "any text", min_length=1, max_length=200)
    price: Size = key(..., "what it costs, installed")
    lens: Lens = key("pinhole", "or fisheye")
    angle: Number | None = key(None, "as for a camera", gt=0)
    focal_length: Size | None = key(None, "in mm, with sensor_width, instead of angle")
    sensor_width: Size | None = key(None, "in mm")
    image_size: ImageSize | None = key(None, "by default 1920 × 1080")

    @property
    def keys(self) -> dict[str, Any]:
        """The keys that this model gives a camera."""
        return self.model_dump(exclude={"name"}) | {"model": self.name}

    @property
    def camera(self) -> SharedKeys:
        """Its name, price and lens, as a camera states them."""
        return SharedKeys(**self.keys)

    @model_validator(mode="after")
    def _has_an_opening(self) -> Self:
        try:
            if self.camera.opening is None:
                raise ValueError(f"{self.name!r} needs an angle, or a focal_length")
        except ValidationError as report:
            problem = report.errors()[0]["msg"].removeprefix("Value error, ")
            raise ValueError(f"{self.name!r}: {problem}") from None
        return self
