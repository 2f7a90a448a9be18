"""Background subtraction for a fixed camera, through changes of exposure and shadows.

The background is the median of pictures from all over a recording, less the people who stood still
for so long that they are in that. Each picture is first levelled to it, by a robust line in each
colour channel.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from camnet.sim.arrays import Floats
from camnet.sim.cameras.rig import Mask
from camnet.sim.jit import inline, kernel

Picture = NDArray[Any]
"""An array (height, width, 3) of blue, green and red, of 8 bits."""

PROBES, FITS = 2500, 6
"""Exposure is fitted on about so many pixels, in so many rounds of reweighting."""
BRIGHTEST = 250
"""Above this level, a pixel is taken to be saturated."""
LEVEL, CHROMA, SHADOWS_CHROMA = 3.5, 6.0, 1.5
"""In deviations of the noise: foreground differs by more in a channel or in chroma, and a shadow's
chroma by no more."""
LEAST_NOISE = 3.0, 2.0
"""The least deviations assumed, in a channel and in chroma, since compression adds some."""
SQUARE = np.ones((3, 3), np.uint8)
DARKEST_SHADOW = 0.6
"""A shadow keeps this share of the brightness or more, and the colour."""
SMALLEST, LARGEST, SHARPER, VOTES = 3e-4, 0.15, 2.0, 2
"""A patch of the median is a person who stood there if it covers between these shares of it, and
its outline is SHARPER there than in so many of the samples."""


class Background:
    """What a camera sees with nobody there, and its noise."""

    def __init__(self, samples: Sequence[Picture], before: "Background | None" = None) -> None:
        """The background `before` shows what is behind someone who stands through all samples."""
        stride = max(int((samples[0].size / 3 / PROBES) ** 0.5), 1)
        self._probes = np.s_[stride // 2 :: stride, stride // 2 :: stride]
        self._usual = np.median([self._probed(each) for each in samples], axis=0)
        levelled = np.array([cv2.LUT(each, self._levels(each)) for each in samples])
        probed = levelled[:, *self._probes].copy()
        self.picture = _median(levelled)
        self._usual = self._probed(self.picture)
        changes = np.moveaxis(probed - self.picture[self._probes].astype(float), -1, 0)
        level, chroma = abs(changes).max(axis=0), _chroma(*changes)
        self._noise = np.maximum([_deviation(level), _deviation(chroma)], LEAST_NOISE)
        del levelled
        self._remove_people([*samples, *[before.picture] * VOTES] if before else samples)

    def _remove_people(self, samples: Sequence[Picture]) -> None:
        """Where a sample differs from the median, whichever has the outline has the person."""
        votes = np.zeros(self.picture.shape[:2], np.uint8)
        total = np.zeros(self.picture.shape, np.uint16)
        for sample in samples:
            mask, picture = self.separated(sample)
            (_, labels, boxes, _), size = cv2.connectedComponentsWithStats(mask), mask.size
            for label, (left, top, width, height, area) in enumerate(boxes.tolist()):
                if not (label and SMALLEST * size < area < LARGEST * size and width < 1.5 * height):
                    continue
                around = np.s_[
                    max(top - 4, 0) : top + height + 4, max(left - 4, 0) : left + width + 4
                ]
                patch = (labels[around] == label).view(np.uint8)
                outline = cv2.morphologyEx(patch, cv2.MORPH_GRADIENT, SQUARE) > 0
                old, new = (
                    cv2.morphologyEx(each[around], cv2.MORPH_GRADIENT, SQUARE)[outline].mean()
                    for each in (self.picture, picture)
                )
                if old > SHARPER * new:
                    wider = cv2.dilate(patch, SQUARE, iterations=2) > 0
                    votes[around] += wider
                    total[around] += picture[around] * wider[..., None]
        agreed = votes >= VOTES
        self.picture[agreed] = total[agreed] // votes[agreed, None]

    def separated(self, picture: Picture) -> tuple[Mask, Picture]:
        """A picture's mask, and the picture at the background's exposure and white balance.

        The mask is 1 where it differs from the background, but not by a shadow.
        """
        levelled = cv2.LUT(picture, levels := self._levels(picture))
        cleaned = cv2.medianBlur(_foreground(levelled, self.picture, levels[-1, 0], self._noise), 3)
        return np.asarray(cv2.morphologyEx(cleaned, cv2.MORPH_CLOSE, SQUARE)), levelled

    def _probed(self, picture: Picture) -> Floats:
        """The levels (3, n) of the pixels on which exposure is fitted, a row for each channel."""
        return np.ascontiguousarray(picture[self._probes].reshape(-1, 3).T, float)

    def _levels(self, picture: Picture) -> Picture:
        """A table (256, 1, 3) from the picture's levels to the background's."""
        x, y = self._usual, self._probed(picture)
        is_usable = (np.maximum(x, y) < BRIGHTEST) + 1e-6
        gain, offset = np.median((y + 1) / (x + 1), axis=1), np.zeros(3)
        for _ in range(FITS):
            errors = y - gain[:, None] * x - offset[:, None]
            scale = 3 * np.median(abs(errors[:, ::8]), axis=1, keepdims=True) + 1
            weights = is_usable / (1 + (errors / scale) ** 2) ** 2
            weights /= weights.sum(axis=1, keepdims=True)
            mean_x, mean_y = np.vecdot(weights, x), np.vecdot(weights, y)
            spread = weights * (x - mean_x[:, None])
            # A background of one tone cannot tell gain from offset; then it is the gain.
            prior = 25 * (mean_y + 1) / (mean_x + 1)
            gain = ((np.vecdot(spread, y) + prior) / (np.vecdot(spread, x) + 25)).clip(0.1, 10)
            offset = mean_y - gain * mean_x
        shown = np.arange(256).clip(max=BRIGHTEST)[:, None, None]
        return np.asarray(((shown - offset) / gain).round().clip(0, BRIGHTEST), np.uint8)


def _median(pictures: Picture) -> Picture:
    """Each pixel's upper median, found bit by bit, which is ten times as quick as sorting."""
    median = np.zeros_like(pictures[0])
    for bit in np.uint8(128) >> np.arange(8, dtype=np.uint8):
        trial, below = median | bit, np.zeros_like(median)
        for picture in pictures:
            below += picture < trial
        median |= (below <= len(pictures) // 2) * bit
    return median


@kernel
def _foreground(picture: Picture, background: Picture, brightest: Picture, noise: Floats) -> Mask:
    """Where a levelled picture differs from as much of the background as its exposure can show."""
    mask: Mask = np.zeros(picture.shape[:2], np.uint8)
    for v in range(mask.shape[0]):
        for u in range(mask.shape[1]):
            b, g, r = (
                np.int32(picture[v, u, 0]),
                np.int32(picture[v, u, 1]),
                np.int32(picture[v, u, 2]),
            )
            b0, g0 = min(background[v, u, 0], brightest[0]), min(background[v, u, 1], brightest[1])
            r0 = min(background[v, u, 2], brightest[2])
            level = max(abs(b - b0), abs(g - g0), abs(r - r0))
            if level > LEVEL * noise[0] or (
                level > CHROMA * noise[1] and _chroma(b - b0, g - g0, r - r0) > CHROMA * noise[1]
            ):
                gain = _luma(b, g, r) / (_luma(b0, g0, r0) + 0.1)
                tint = _chroma(b - gain * b0, g - gain * g0, r - gain * r0)
                mask[v, u] = not (DARKEST_SHADOW < gain < 1 and tint <= SHADOWS_CHROMA * noise[1])
    return mask


@inline
def _luma(blue: Any, green: Any, red: Any) -> Any:
    return 0.114 * blue + 0.587 * green + 0.299 * red


@inline
def _chroma(blue: Any, green: Any, red: Any) -> Any:
    """The larger in size of Cr and Cb, as in ITU-R BT.601. It is at most the largest channel's."""
    luma = _luma(blue, green, red)
    return np.maximum(0.713 * abs(red - luma), 0.564 * abs(blue - luma))


def _deviation(differences: Picture) -> float:
    """The noise's standard deviation, from the smaller half of the differences: not people's."""
    kept = np.sort(differences, axis=None)[: differences.size // 2]
    return float(np.sqrt(np.mean(kept**2)) / 0.378)
