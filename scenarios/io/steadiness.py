"""Whether a picture shows the same scene as a background, from their fine detail."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from camnet.scenarios.io.background import Picture

WIDTH, CONTRAST = 320, 2.0
"""Pictures are compared at this width, by detail of over so many levels."""
DETAILED, UNLIKE = 0.1, 0.4
"""A scene can be judged if this share of it has detail. A picture is of another scene if it
correlates less than UNLIKE times as well as is usual."""
FIRST, LEAST_SHIFT = 5, 2.0
"""So many samples show the scene at first; and a shift of fewer pixels of WIDTH is only sway."""


class Scene:
    """What a camera saw when it was as it was calibrated."""

    def __init__(self, samples: Sequence[Picture]) -> None:
        """It is made from the first of these."""
        details = np.array([_detail_of(each) for each in samples[: 2 * FIRST]])
        self._detail = np.median(details[:FIRST], axis=0).astype(np.float32)
        usual = np.quantile([_correlation(self._detail, each) for each in details], 0.5)
        is_judged = len(samples) > FIRST and abs(self._detail).mean() >= DETAILED
        self._least = UNLIKE * float(usual) if is_judged else -math.inf

    def is_in(self, picture: Picture) -> bool:
        """Whether a picture shows it, as far as can be told."""
        return _correlation(self._detail, _detail_of(picture)) >= self._least

    def shift_in(self, picture: Picture) -> float:
        """By how many pixels it has moved in a picture. 0 if it has not, or is not found there."""
        if _correlation(self._detail, detail := _detail_of(picture)) >= self._least:
            return 0.0
        (across, down), _ = cv2.phaseCorrelate(self._detail, detail)
        moved_back = np.roll(detail, (-round(down), -round(across)), (0, 1))
        shift = math.hypot(across, down)
        is_found = _correlation(self._detail, moved_back) > self._least
        return shift * picture.shape[1] / WIDTH if is_found and shift >= LEAST_SHIFT else 0.0


def _detail_of(picture: Picture) -> Picture:
    """A picture's fine detail, as −1, 0 or 1 at each pixel, which exposure does not change."""
    size = WIDTH, max(WIDTH * picture.shape[0] // picture.shape[1], 1)
    grey = cv2.resize(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), size, interpolation=cv2.INTER_AREA)
    fine, coarse = (cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma) for sigma in (1, 3))
    return np.asarray(np.sign(fine - coarse) * (abs(fine - coarse) > CONTRAST), np.float32)


def _correlation(one: Picture, other: Picture) -> float:
    return float((one * other).sum() / math.sqrt(abs(one).sum() * abs(other).sum() + 1))
