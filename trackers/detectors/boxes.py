"""The box that models a person in one view, as in section 4 of the QM paper."""

import math

from camnet.sim.cameras.optics import CameraRecord, project
from camnet.sim.jit import inline

Box = tuple[float, float, float, float]
"""A box's centre column, width, top and bottom, before any clipping to the image."""
Pixels = tuple[int, int, int, int]
"""Left, top, right and bottom, within the image."""

MIN_WIDTH, MAX_SLANT = 0.8, 1.1
"""In widths of a person seen level: a box's least width, and the most from foot to head across."""


@inline
def _foreshortening(lens: CameraRecord, x: float, y: float, z: float) -> float:
    """The sine of the angle between the vertical and the line of sight to a point."""
    ray2 = up2 = product = 0.0
    for axis in range(3):
        up = lens.pose[axis, 2]
        ray = lens.pose[axis, 0] * x + lens.pose[axis, 1] * y + up * z + lens.pose[axis, 3]
        ray2, up2, product = ray2 + ray * ray, up2 + up * up, product + ray * up
    return math.sqrt(max(1 - product * product / (ray2 * up2 + 1e-300), 1e-6))


@inline
def box_at(lens: CameraRecord, x: float, y: float, height: float, aspect: float) -> Box:
    """The box of a person who stands at (x, y). Its width is `aspect` × its height.

    People lean in a tilted view, so its centre is midway between the foot's column and the head's,
    or where they leave the top of the image. Seen steeply they are short but no thinner, hence
    MIN_WIDTH. The width is 0, so that the view has no say, for a box that is behind the camera or
    under a pixel tall, and for a person who slants too far to fit a box.
    """
    foot, bottom = project(lens, x, y, 0.0)
    head, top = project(lens, x, y, height)
    if not bottom - top >= 1:
        return 0.0, 0.0, 0.0, 0.0
    length = math.sqrt((head - foot) ** 2 + (bottom - top) ** 2)
    level = aspect * length / _foreshortening(lens, x, y, height / 2)
    slant = (head - foot) * min(max(bottom, 0.0) / (bottom - top), 1.0)
    if abs(slant) > MAX_SLANT * level:
        return 0.0, 0.0, 0.0, 0.0
    return foot + slant / 2, max(aspect * (bottom - top), MIN_WIDTH * level), top, bottom


@inline
def _nearest(place: float, limit: int) -> int:
    return int(min(max(place, 0.0), limit) + 0.5)


@inline
def pixels_of(lens: CameraRecord, box: Box) -> Pixels:
    """A box rounded to whole pixels, and clipped to the image."""
    centre, width, top, bottom = box
    return (
        _nearest(centre - width / 2, lens.width),
        _nearest(top, lens.height),
        _nearest(centre + width / 2, lens.width),
        _nearest(bottom, lens.height),
    )
