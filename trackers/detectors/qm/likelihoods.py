"""How well the foreground in a box resembles a person: template, head and foot (section 5)."""

import math

from camnet.sim.cameras.optics import CameraRecord
from camnet.sim.jit import inline
from camnet.trackers.detectors.boxes import Box, Pixels, pixels_of
from camnet.trackers.detectors.integrals import Integrals, count_in, sums_left_of

REFERENCE_HEIGHT = 150
"""Sizes in pixels are given for a box of this height, and scale with the box."""
MIN_ROWS, MIN_ROW_SHARE = 5, 0.1
"""A head or foot is this many consecutive rows, each with more than this share of foreground."""


@inline
def _template_area(s: float) -> float:
    """The integral ∫₀ˢ T of the template, where s is in box widths from the box's centre."""
    return s - 1.5 * s * abs(s)


@inline
def _negative_area(s: float) -> float:
    """The integral ∫₀ˢ max(−T, 0) of the template's negative part."""
    return math.copysign(1.5 * max(abs(s) - 1 / 3, 0.0) ** 2, s)


@inline
def template_response(integrals: Integrals, view: int, lens: CameraRecord, box: Box) -> float:
    """The likelihood of the template matching response (equations 8 to 13).

    With the ridge template T = 1 − 3 |u − centre| / width and the mask F, it equals
    (∫ F T + ∫ max(−T, 0)) / ∫ |T| over the part of the box that is in the image. T is linear on
    each side of the centre, so ∫ F and ∫ u·F over each half are enough. No foreground gives 0.
    """
    centre, width, _, _ = box
    _, top, _, bottom = pixels_of(lens, box)
    left, right = max(centre - width / 2, 0.0), min(centre + width / 2, lens.width)
    if right <= left or bottom <= top:
        return 0.0
    # a is ∫ F and b is ∫ u·F, up to the box's left edge (0), centre (1) and right edge (2).
    a0, b0 = sums_left_of(integrals, view, lens.width, left, top, bottom)
    a2, b2 = sums_left_of(integrals, view, lens.width, right, top, bottom)
    if a2 <= a0:
        return 0.0
    a1, b1 = sums_left_of(integrals, view, lens.width, min(max(centre, left), right), top, bottom)
    matched = a2 - a0 + 3 / width * (centre * (a2 + a0 - 2 * a1) - (b2 + b0 - 2 * b1))
    start, end = (left - centre) / width, (right - centre) / width
    negative = _negative_area(end) - _negative_area(start)
    absolute = _template_area(end) - _template_area(start) + 2 * negative
    return (matched / (width * (bottom - top)) + negative) / absolute


@inline
def _gap(integrals: Integrals, view: int, pixels: Pixels, run: int, upwards: bool) -> float:
    """The number of rows from the box's top, or bottom, to the first `run` rows of foreground."""
    left, top, right, bottom = pixels
    filled = 0
    for passed in range(bottom - top):
        row = bottom - 1 - passed if upwards else top + passed
        count = count_in(integrals, view, left, row, right, row + 1)
        filled = filled + 1 if count > MIN_ROW_SHARE * (right - left) else 0
        if filled == run:
            return passed + 1 - run
    return math.inf


@inline
def end_likelihoods(
    integrals: Integrals, view: int, lens: CameraRecord, box: Box, spreads: tuple[float, float]
) -> tuple[float, float]:
    """The likelihoods of the head's position (equation 17) and the foot's (equation 16).

    Each is 2 Q(gap / (β H)), where Q is the normal tail, H is the box's height, `spreads` holds β
    for the head and the foot, and the gap is from the box's top or bottom to the foreground.
    """
    pixels, height = pixels_of(lens, box), box[3] - box[2]
    run = max(1, int(MIN_ROWS * height / REFERENCE_HEIGHT + 0.5))
    scale = math.sqrt(2) * height
    return (
        math.erfc(_gap(integrals, view, pixels, run, False) / (spreads[0] * scale)),
        math.erfc(_gap(integrals, view, pixels, run, True) / (spreads[1] * scale)),
    )
