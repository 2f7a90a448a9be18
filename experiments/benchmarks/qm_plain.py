"""QM written straightforwardly: the baseline for speed, and the tests' reference for the detector.

Every cell's boxes are worked out once, beforehand. A frame then scores every cell, column by column
from an integral image, and finds sub-regions by `numpy.unique` over an image of codes.
"""

import math

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage, special

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.cameras.rig import Mask, Rig
from camnet.sim.jit import kernel
from camnet.trackers.detectors.base import Parameters
from camnet.trackers.detectors.boxes import MAX_SLANT, MIN_WIDTH
from camnet.trackers.detectors.qm import chart


@kernel
def integral_image(mask: Mask, sums: NDArray[np.signedinteger]) -> None:
    """Fill `sums`, which is one row and column larger, with the mask's summed-area table."""
    for v in range(mask.shape[0]):
        running = 0
        for u in range(mask.shape[1]):
            running += mask[v, u]
            sums[v + 1, u + 1] = sums[v, u + 1] + running


@kernel
def responses(sums: NDArray[np.signedinteger], boxes: Floats, pixels: Ints, seen: Bools) -> Floats:
    """Return each cell's template response (equations 9 to 13), or 1 if it is not seen.

    A column that the box's edge or the ridge cuts counts by the parts that it is cut into.
    """
    fits = np.ones(len(boxes))
    for cell in np.nonzero(seen)[0]:
        centre, width = boxes[cell, 0], boxes[cell, 1]
        top, bottom = pixels[cell, 1], pixels[cell, 3]
        matched = most = total = 0.0
        for sixth in (-3, -2, 0, 2):  # the stretches on which T is linear, and of one sign
            start, sixths = max(centre + width * sixth / 6, 0.0), 2 if sixth in (-2, 0) else 1
            end = min(centre + width * (sixth + sixths) / 6, sums.shape[1] - 1)
            for u in range(int(start), math.ceil(end) if end > start else 0):
                left, right = max(start, u), min(end, u + 1)
                template = (right - left) * (1 - 3 * abs((left + right) / 2 - centre) / width)
                count = sums[bottom, u + 1] - sums[top, u + 1] - sums[bottom, u] + sums[top, u]
                matched += (count - (bottom - top) / 2) * template
                most, total = most + (bottom - top) / 2 * abs(template), total + count
        fits[cell] = (matched + most) / (2 * most) if total else 0.0
    return fits


class PlainDetector:
    """The paper's method, without camnet's refinement."""

    def __init__(self, rig: Rig, settings: Parameters) -> None:
        x0, y0, x1, y1 = rig.bounds
        self._settings, grid = settings, settings.grid
        self._shape = math.ceil((x1 - x0) / grid - 1e-9), math.ceil((y1 - y0) / grid - 1e-9)
        self._places = (x0, y0) + (np.indices(self._shape).reshape(2, -1).T + 0.5) * grid
        self._sums = [np.zeros(np.add(lens.size, 1)[::-1], np.int64) for lens in rig.lenses]
        self._boxes, self._pixels, self._seen = [], [], []
        for lens, ground, reach in zip(rig.lenses, rig.ground, rig.reach, strict=True):
            foot, head = (
                lens.project(np.insert(self._places, 2, z, axis=1)) for z in (0, settings.height)
            )
            across, height = head[:, 0] - foot[:, 0], foot[:, 1] - head[:, 1]
            rays = np.insert(self._places, 2, settings.height / 2, axis=1) - lens.centre
            rays, up = rays @ lens.pose[:, :3].T, lens.pose[:, 2] / np.linalg.norm(lens.pose[:, 2])
            sine = np.linalg.norm(np.cross(rays, up), axis=1) / np.linalg.norm(rays, axis=1)
            level = settings.aspect * np.hypot(across, height) / np.maximum(sine, 1e-3)
            slant = across * np.clip(foot[:, 1] / np.maximum(height, 1), 0, 1)
            centre = foot[:, 0] + slant / 2
            width = np.maximum(settings.aspect * height, MIN_WIDTH * level)
            edges = np.c_[centre - width / 2, head[:, 1], centre + width / 2, foot[:, 1]]
            shows = (height >= 1) & (abs(slant) <= MAX_SLANT * level)
            shows &= shapely.intersects_xy(reach, self._places)
            edges = np.where(shows[:, None], edges, 0).clip(0, lens.size * 2)
            self._boxes.append(np.column_stack([centre, width, height]))
            self._pixels.append((edges + 0.5).astype(np.int64))
            self._seen.append(shows & shapely.intersects_xy(ground, self._places))

    def detect(self, masks: list[Mask]) -> Floats:
        """Return one row per person: x, y and the joint likelihood."""
        settings, views = self._settings, np.sum(self._seen, axis=0)
        fits = np.empty((len(masks), len(self._places)))
        for view, mask in enumerate(masks):
            integral_image(mask, self._sums[view])
            fits[view] = responses(
                self._sums[view], self._boxes[view], self._pixels[view], self._seen[view]
            )
        allowed = (views >= settings.min_views) & (fits.min(axis=0) >= 0.4)
        scores = np.where(allowed, fits.prod(axis=0).clip(0) ** (1 / views.clip(1)), 0)
        highest = ndimage.maximum_filter(scores.reshape(self._shape), 3).ravel()
        peaks = np.flatnonzero((scores + 1e-9 >= highest) & (scores > settings.threshold))
        cells: list[int] = []
        for cell in peaks[(-scores[peaks].round(9)).argsort(kind="stable")]:
            if (np.hypot(*(self._places[cells] - self._places[cell]).T) > settings.spacing).all():
                cells.append(cell)

        joint = np.array([scores[c] * self._ends(masks, c) ** (1 / views[c]) for c in cells])
        is_likely = joint > settings.threshold
        kept, joint = np.array(cells, int)[is_likely], joint[is_likely]
        people = np.column_stack([self._places[kept], joint])
        if not (settings.chart and len(kept)):
            return people
        return people[sorted(chart.solve(self._rows(masks, kept), joint.tolist())[-1].people)]

    def _ends(self, masks: list[Mask], cell: int) -> float:
        """The product of the head and foot likelihoods over the views."""
        product, spreads = 1.0, (self._settings.head_spread, self._settings.foot_spread)
        for view, mask in enumerate(masks):
            if self._seen[view][cell]:
                left, top, right, bottom = self._pixels[view][cell]
                height = self._boxes[view][cell, 2]
                filled = mask[top:bottom, left:right].sum(axis=1) > 0.1 * (right - left)
                run = b"\1" * max(1, int(5 * height / 150 + 0.5))
                for rows, spread in zip((filled, filled[::-1]), spreads, strict=True):
                    gap = rows.tobytes().find(run)
                    product *= 2 * special.ndtr(-gap / (spread * height)) if gap >= 0 else 0
        return product

    def _rows(self, masks: list[Mask], cells: Ints) -> list[int]:
        """The chart's rows. Codes are powers of two, and are renumbered before they overflow."""
        rows, column = [0] * len(cells), 0
        for view, mask in enumerate(masks):
            boxes, codes, bit = self._pixels[view][cells], np.zeros(mask.shape, np.int64), 0
            for left, top, right, bottom in boxes:
                if bit == 62:
                    codes, bit = np.unique(codes, return_inverse=True)[1], 32
                codes[top:bottom, left:right] |= 1 << bit
                bit += 1
            inside = np.flatnonzero(codes)
            _, first, region = np.unique(codes.flat[inside], return_index=True, return_inverse=True)
            v, u = np.divmod(inside[first, None], mask.shape[1])
            covers = (boxes[:, 0] <= u) & (u < boxes[:, 2]) & (boxes[:, 1] <= v) & (v < boxes[:, 3])
            filled, areas = np.bincount(region, mask.flat[inside]), np.bincount(region)
            smallest = np.where(covers, self._boxes[view][cells, 2], np.inf).min(axis=1)
            for owners in covers[(filled >= 0.2 * areas) & (filled >= 300 * (smallest / 150) ** 2)]:
                for owner in np.flatnonzero(owners):
                    rows[owner] |= 1 << column
                column += 1
        return rows
