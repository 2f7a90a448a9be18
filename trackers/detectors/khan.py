"""Khan and Shah's detector, which intersects the views' foreground on horizontal planes.

From "Tracking multiple occluding people by localizing on multiple scene planes", 2009. A point on
a plane is occupied if it is foreground in every view: its *synergy* is the geometric mean of their
foreground likelihoods. As in the QM paper's comparison, five planes span a person's height, and a
person is a place that is occupied on four.
"""

import math

import numpy as np

from camnet.sim.arrays import Bools, Floats
from camnet.sim.cameras.optics import project
from camnet.sim.jit import kernel
from camnet.trackers.detectors.base import FrameResult, MaskDetector
from camnet.trackers.detectors.boxes import box_at, pixels_of
from camnet.trackers.detectors.grid import Grid, boxes_at, cells_of, peaks_of, places_of
from camnet.trackers.detectors.integrals import count_in

PLANES = np.linspace(0.1, 0.95, 5)
"""The planes' heights, as shares of a person's."""
WINDOW = 0.5
"""A point's foreground likelihood is the mask's mean in a square of this share of a box's width."""
SPACING = 0.7
"""The least metres between two people."""


class KhanDetector(MaskDetector):
    """Khan and Shah's detector. It has no memory of earlier frames."""

    max_cells = 1_000_000

    def _find(self) -> FrameResult:
        grid, settings = self.grid, self.settings
        keys = cells_of(grid, self._promising_tiles(math.inf))
        places = places_of(grid, keys)
        layers = np.sort(synergy(grid, places, boxes_at(grid, places).whole))
        likelihoods = layers[:, -settings.layers]
        occupied = np.flatnonzero(likelihoods > settings.threshold)
        cells = np.column_stack([places, likelihoods])[occupied]
        people = cells[peaks_of(grid, keys[occupied], layers[occupied].sum(axis=1), SPACING)]
        boxes = boxes_at(grid, people[:, :2].copy())
        return FrameResult(people, boxes, list(range(len(people))), cells)


@kernel
def synergy(grid: Grid, places: Floats, whole: Bools) -> Floats:
    """(places, planes): the synergy on each plane, of the views that show a place `whole`."""
    synergies = np.zeros((len(places), len(PLANES)))
    for index, (x, y) in enumerate(places):
        views = np.nonzero(whole[:, index])[0]
        if len(views) < grid.min_views:
            continue
        for plane, share in enumerate(PLANES):
            product, shown = 1.0, 0
            for view in views:
                lens = grid.lenses[view]
                side = max(WINDOW * box_at(lens, x, y, grid.height, grid.aspect)[1], 1.0)
                u, v = project(lens, x, y, share * grid.height)
                left, top, right, bottom = pixels_of(lens, (u, side, v - side / 2, v + side / 2))
                if left < right and top < bottom:
                    filled = count_in(grid.integrals, int(view), left, top, right, bottom)
                    product, shown = product * filled / ((right - left) * (bottom - top)), shown + 1
                    if not filled:
                        break
            synergies[index, plane] = product ** (1 / shown) if shown else 0.0
    return synergies
