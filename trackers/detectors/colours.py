"""Each detected person's colours, as the features by which a tracker tells people apart."""

import math
from collections.abc import Sequence

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.cameras.rig import Mask, Shot
from camnet.sim.jit import inline, kernel
from camnet.trackers.detectors.base import FrameResult

BANDS, TOP, BOTTOM, WIDTH = 4, 0.15, 0.95, 0.6
"""A box has so many bands between these shares of its height, over this share of its width."""
ROWS, COLUMNS = 8, 16
"""The pixels that are sampled in a band."""
BINS, TINT, DARK = 6, 0.15, 20.0
"""Each band has three histograms of BINS: of log brightness, and of red's and blue's excess over
grey, up to the share TINT. DARK is added to every level, since near black tints are noise."""
GREY = 140
"""Each picture's channels are scaled to this mean, since cameras differ in white balance."""


def colours_of(found: FrameResult, shots: Sequence[Shot], eyes: Floats) -> Floats:
    """(people, features): the square roots of each person's colour histograms, over all views.

    Only foreground counts, and none that is within the box of someone nearer to the camera.
    Whoever is hidden in every view has zeros.
    """
    boxes, places = found.boxes.only(np.array(found.chosen, int)).pixels, found.places
    counts = np.zeros((len(places), BANDS, 3, BINS))
    for (mask, picture, _), own, eye in zip(shots, boxes, eyes, strict=True):
        if mask is not None and picture is not None:
            stride = len(picture) // 32 + 1
            gains = GREY / (picture[::stride, ::stride].mean(axis=(0, 1)) + 1)
            _count(picture, mask, gains, own, np.hypot(*(places - eye[:2]).T), counts)
    shares = counts / counts.sum(axis=3, keepdims=True).clip(1)
    return np.sqrt(shares).reshape(len(places), BANDS * 3 * BINS)


def centre(colours: Floats) -> None:
    """Take the mean of a recording's colours from each, which leaves what sets a person apart."""
    if (known := np.nan_to_num(colours).any(axis=1)).any():
        colours[known] = (colours[known] - colours[known].mean(axis=0)).round(3)


@kernel
def _count(
    picture: Mask, mask: Mask, gains: Floats, boxes: Ints, distances: Floats, counts: Floats
) -> None:
    """Add each of one view's boxes to its person's histograms."""
    for person, (left, top, right, bottom) in enumerate(boxes):
        nearer = boxes[distances < distances[person]]
        for row in range(BANDS * ROWS if left < right and top < bottom else 0):
            v = int(top + (bottom - top) * (TOP + (BOTTOM - TOP) * (row + 0.5) / (BANDS * ROWS)))
            for column in range(COLUMNS):
                u = int(left + (right - left) * (0.5 + WIDTH * ((column + 0.5) / COLUMNS - 0.5)))
                is_shown = mask[v, u] > 0
                for other in nearer:
                    is_shown &= not (other[0] <= u < other[2] and other[1] <= v < other[3])
                if is_shown:
                    _add(picture[v, u], gains, counts[person, row // ROWS])


@inline
def _add(pixel: Mask, gains: Floats, histograms: Floats) -> None:
    """Share a pixel between the two nearest bins of each histogram."""
    blue, red = gains[0] * pixel[0] + DARK, gains[2] * pixel[2] + DARK
    grey = (blue + gains[1] * pixel[1] + DARK + red) / 3
    brightness = math.log(grey / DARK) / math.log(1 + 255 / DARK)
    redness, blueness = (red / grey - 1 + TINT) / (2 * TINT), (blue / grey - 1 + TINT) / (2 * TINT)
    for kind, value in enumerate((brightness, redness, blueness)):
        place = min(max(value, 0.0), 0.999) * (BINS - 1)
        histograms[kind, int(place)] += 1 - place % 1
        histograms[kind, int(place) + 1] += place % 1
