"""POM, the probabilistic occupancy map, which fits a picture made of boxes to all the masks.

From Fleuret, Berclaz, Lengagne and Fua, "Multicamera people tracking with a probabilistic occupancy
map", 2008. Cell k is occupied with probability q_k. In each view, the average image A is 1 − Π
(1 − q_k) over the boxes that cover a pixel, and its distance from the mask B is

    Ψ(B, A) = |B (1 − A) + (1 − B) A| / (σ |A|).

The q are the fixed point of q_k = 1 / (1 + exp(λ + Σ_views Ψ(B, A | k occupied) − Ψ(B, A | k
empty))), where λ is the prior's log odds against. A person is a peak of q, with the q around it.
"""

import math
from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.cameras.rig import Rig
from camnet.sim.jit import inline, kernel
from camnet.trackers.detectors.base import FrameResult, MaskDetector, Parameters
from camnet.trackers.detectors.grid import LEAST_SHARE, boxes_at, cells_of, peaks_of, places_of
from camnet.trackers.detectors.integrals import count_in, sums_at

WIDTH = 0.75
"""POM's boxes are solid, so they are this share of the width of QM's, which have a margin."""
MAJORITY = 3.0
"""A cell is taken to be empty unless so many views have foreground there for each that has not."""
BLOCKS = 6
"""Boxes are rounded to blocks of pixels, of which the narrowest is at least so many across."""
SPARE = 0.3
"""This share of |B| is added to |A|. Without it, any box at all would lower Ψ in a noisy mask."""
INERTIA, ROUNDS, CONVERGED = 0.8, 60, 0.1
"""Each round keeps this share of the last q. They end when no q moves by CONVERGED priors."""
SURE = 1 - 1e-6
"""The largest q, since A without a cell is found by dividing by its 1 − q."""
RADIUS = 0.4
"""Metres from a peak within which the q are one person's."""


class Blocks(NamedTuple):
    """One view, cut into blocks along the edges of its boxes. A is the same all over a block."""

    cells: Ints
    """The cells that it has boxes for."""
    boxes: Ints
    """(cells, 4): left, top, right and bottom, counted in blocks."""
    areas: Floats
    filled: Floats
    """(rows, columns): each block's pixels, and how many of them are foreground."""


class PomDetector(MaskDetector):
    """POM. It has no memory of earlier frames."""

    max_cells = 500_000

    def __init__(self, rig: Rig, settings: Parameters) -> None:
        super().__init__(rig, settings)
        self.grid = self.grid._replace(aspect=WIDTH * settings.aspect)

    def _find(self) -> FrameResult:
        from scipy.spatial import KDTree

        grid, keys = self.grid, self._possible_cells()
        places = places_of(grid, keys)
        q = self.occupancy(places)
        likely = q > 1e-3
        keys, places, q = keys[likely], places[likely], q[likely]
        peaks = places[peaks_of(grid, keys, q, RADIUS)]
        nearest = KDTree(peaks).query(places, distance_upper_bound=RADIUS)[1]
        mass, x, y = (
            np.bincount(nearest, q * each, len(peaks) + 1)[:-1] for each in (1, *places.T)
        )
        people = np.column_stack([x / mass, y / mass, mass.clip(max=1)])
        people = people[mass > self.settings.threshold]
        boxes, cells = boxes_at(grid, people[:, :2].copy()), np.column_stack([places, q])
        return FrameResult(people, boxes, list(range(len(people))), cells)

    def _possible_cells(self) -> Ints:
        grid, keys = self.grid, cells_of(self.grid, self._promising_tiles(MAJORITY))
        pixels, _, whole = boxes_at(grid, places_of(grid, keys))
        areas = (pixels[..., 2:] - pixels[..., :2]).prod(axis=2)
        filled = [count_in(grid.integrals, view, *boxes.T) for view, boxes in enumerate(pixels)]
        supporting = (whole & (filled > LEAST_SHARE * areas)).sum(axis=0)
        against = whole.sum(axis=0) - supporting
        return keys[(supporting >= grid.min_views) & (against <= supporting / MAJORITY)]

    def occupancy(self, places: Floats) -> Floats:
        """The q of these places, if all others are empty."""
        pixels, heights, _ = boxes_at(self.grid, places)
        views = [self._in_blocks(view, each, heights[view]) for view, each in enumerate(pixels)]
        prior, sigma = self.settings.prior, self.settings.sigma
        q = np.full(len(places), prior)
        for _ in range(ROUNDS):
            distances = np.zeros(len(q))
            for view in views:
                _add_distances(view, q, distances)
            against = (math.log(1 / prior - 1) + distances / sigma).clip(-50, 50)
            change = (1 - INERTIA) * (SURE / (1 + np.exp(against)) - q)
            q += change
            if abs(change).max(initial=0) < CONVERGED * prior:
                break
        return q

    def _in_blocks(self, view: int, pixels: Ints, heights: Floats) -> Blocks:
        """A view's `Blocks`, for its boxes."""
        cells = np.flatnonzero((pixels[:, 2:] > pixels[:, :2]).all(axis=1))
        size, pixels = self._sizes[view], pixels[cells]
        narrowest = self.grid.aspect * heights[cells].min(initial=size[1])
        step = max(int(narrowest / BLOCKS), 1)
        rounded = ((pixels + step // 2) // step * step).clip(max=size * 2)
        us, vs = (np.union1d(rounded[:, axis::2], [0, size[axis]]) for axis in range(2))
        rounded[:, ::2] = us.searchsorted(rounded[:, ::2])
        rounded[:, 1::2] = vs.searchsorted(rounded[:, 1::2])
        filled = np.diff(np.diff(sums_at(self.grid.integrals, view, us, vs), axis=0), axis=1)
        areas = np.outer(np.diff(vs), np.diff(us)).astype(float)
        return Blocks(cells, rounded, areas, filled.astype(float))


@kernel
def _add_distances(view: Blocks, q: Floats, total: Floats) -> None:
    """Add one view's σ (Ψ if occupied − Ψ if empty) to each of its cells."""
    (cells, boxes, areas, filled), (rows, columns) = view, view.areas.shape
    # Running products of these corners, across and then down, give 1 − A.
    corners = np.ones((rows + 1, columns + 1))
    for index, cell in enumerate(cells):
        box, empty = boxes[index], 1 - q[cell]
        left, top, right, bottom = box[0], box[1], box[2], box[3]
        corners[top, left] *= empty
        corners[bottom, right] *= empty
        corners[top, right] /= empty
        corners[bottom, left] /= empty
    # The integral images of 1 − A, and of B (1 − A).
    bare, missed = np.zeros(corners.shape), np.zeros(corners.shape)
    uncovered = np.ones(columns)
    for v in range(rows):
        product, bare_row, missed_row = 1.0, 0.0, 0.0
        for u in range(columns):
            product *= corners[v, u]
            uncovered[u] *= product
            bare_row += uncovered[u] * areas[v, u]
            missed_row += uncovered[u] * filled[v, u]
            bare[v + 1, u + 1] = bare[v, u + 1] + bare_row
            missed[v + 1, u + 1] = missed[v, u + 1] + missed_row
    covered, foreground = areas.sum() - bare[-1, -1], filled.sum()
    size, difference = covered + SPARE * foreground + 1, covered + 2 * missed[-1, -1] - foreground
    for index, cell in enumerate(cells):
        more = _within(bare, boxes[index])
        worse, odds = more - 2 * _within(missed, boxes[index]), q[cell] / (1 - q[cell])
        occupied = (difference + worse) / (size + more)
        empty = (difference - odds * worse) / (size - odds * more)
        total[cell] += occupied - empty


@inline
def _within(sums: Floats, box: Ints) -> float:
    left, top, right, bottom = box[0], box[1], box[2], box[3]
    return float(sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left])
