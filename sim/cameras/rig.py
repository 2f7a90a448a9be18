"""The cameras as image sensors, for rendering foreground masks and detecting people in them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from camnet.sim.arrays import Floats
from camnet.sim.cameras.optics import CameraModel
from camnet.sim.cameras.person import HEIGHT, TALLEST
from camnet.sim.errors import InputError
from camnet.sim.world.obstacles import Obstacles

ANKLES = 0.1
"""Metres: a person who is seen down to this height is seen whole."""
BORDER = 0.15
"""Metres from the edge of a footprint within which too much of a person is out of the image."""
MAX_LEAN = 30
"""The most that a person may lean in the image, in degrees, for an upright box to fit them."""
MAX_STEEPNESS = 65
"""The steepest line of sight to a person, in degrees down, on which they look taller than wide."""
ENOUGH_HEIGHT = 40
"""The pixels that a far person needs, to be found as well as at any larger size."""

Mask = NDArray[np.uint8]
"""(height, width): 1 where there is foreground, else 0."""
Masks = Sequence[Mask | None]
"""One frame of every camera. A camera that is down gives None."""


class Shot(NamedTuple):
    """One frame of one camera."""

    mask: Mask | None
    picture: NDArray[np.uint8] | None = None
    fault: tuple[str, str] | None = None
    """Why it has no mask, if its picture shows that: a fault, and the words for it."""


@dataclass(frozen=True)
class Rig:
    """Every camera's model, and the ground that its image covers."""

    lenses: Sequence[CameraModel]
    reach: Sequence[shapely.Geometry]
    """For each camera, the ground on which a person may be at least partly in its image."""
    ground: Sequence[shapely.Geometry]
    """The part of `reach`, within the area, where a person's feet show in the image too."""
    bounds: tuple[float, float, float, float]
    eyes: Floats
    """(cameras, 3): where each looks from."""
    obstacles: Obstacles

    def reduced(self, fewest_rows: int) -> "Rig":
        """The rig with each image divided by a whole number, while people stay large enough."""
        lenses = []
        for lens, ground in zip(self.lenses, self.ground, strict=True):
            places = _spread_over(ground)
            feet, heads = (lens.project(np.insert(places, 2, z, axis=1)) for z in (0, HEIGHT))
            heights = np.nan_to_num(np.hypot(*(feet - heads).T))
            far = np.quantile(heights, 0.05) if len(heights) else np.inf
            factor = max(int(min(far / ENOUGH_HEIGHT, min(lens.size) / fewest_rows)), 1)
            lenses.append(lens.resized((lens.size[0] // factor, lens.size[1] // factor)))
        return replace(self, lenses=lenses)


def _spread_over(ground: shapely.Geometry) -> Floats:
    """Evenly spaced places (n, 2) on some ground, which may be empty."""
    xs, ys = np.linspace(ground.bounds[:2], ground.bounds[2:], 40).T
    places = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    return places[shapely.contains_xy(ground, places)]


def clear_of_the_border(lens: CameraModel, bounds: Sequence[float]) -> shapely.Geometry:
    """The footprint within `bounds`, less the places where the image's border halves a person."""
    wider = lens.footprint(np.add(bounds, [-1, -1, 1, 1]).tolist())
    return wider.buffer(-BORDER, join_style="mitre") & shapely.box(*bounds)


def check_upright(lens: CameraModel, ground: shapely.Geometry) -> None:
    """Refuse a camera unless people appear upright on at least 3/4 of the ground that it sees."""
    if not lens.has_heights:
        raise InputError(
            "its calibration is of the ground plane alone, which serves for boxes, but masks need "
            "people's heights; add its camera_matrix or a head-plane homography, give a 3 x 4 "
            "matrix, or beside homography or points give its position and height"
        )
    places = _spread_over(ground)
    feet, knees = (lens.project(np.insert(places, 2, z, axis=1)) for z in (0, 0.5))
    across, up = (feet - knees).T
    leaning = np.degrees(np.arctan2(np.abs(across), up)) > MAX_LEAN
    distances = np.hypot(*(places - lens.centre[:2]).T)
    steep = np.degrees(np.arctan2(lens.centre[2] - TALLEST / 2, distances)) > MAX_STEEPNESS
    for unfit, cause in (
        (leaning, f"people lean by over {MAX_LEAN}° in its image, as under a ceiling camera"),
        (steep, f"it looks down on people by over {MAX_STEEPNESS}°"),
    ):
        if unfit.sum() > len(places) / 4:
            raise InputError(
                f"on {unfit.mean():.0%} of the ground that it sees, {cause}, but detectors look "
                "for upright boxes; lower its tilt, or give a calibrated camera a polygon of the "
                "ground where they stand upright, or use boxes instead of masks"
            )
