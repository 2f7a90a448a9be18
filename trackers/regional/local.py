"""What one node's filter works on: its neighbours' cameras and scans, cut to its region."""

from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from camnet.sim.arrays import Bools, Floats, Ints, offsets_of, ranges_from, spread
from camnet.sim.protocols import TrackerContext
from camnet.sim.types import Scans
from camnet.sim.world.geometry import FieldsOfView, pack, shapes_of, view_areas
from camnet.trackers.mixture.filter import Filter, MixtureParams
from camnet.trackers.regional.cells import Cells


class LocalFilters:
    """Each node's `mixture` filter, for its usual region and for its wide one."""

    def __init__(self, context: TrackerContext, params: MixtureParams, cells: Cells) -> None:
        self._context, self._params, self._cells = context, params, cells
        is_known = (cells.route >= 0) | (cells.camera == cells.node)
        firsts = offsets_of(is_known)[cells.offsets]
        self.cameras = np.split(cells.camera[is_known], firsts[1:-1])
        """For each node, those that it can hear, and its own. Its filter numbers them from 0."""
        self._numbers = is_known.cumsum() - 1 - firsts[cells.node]
        """That number, for each pair's camera."""
        self._areas = view_areas(context.sensor.views)
        self._shapes = [shapes_of(v) for v in (context.sensor.views, context.pd_views) if v]
        self._filters: dict[int, Filter] = {}

    def __deepcopy__(self, memo: dict[int, object]) -> "LocalFilters":
        return self

    def of(self, region: int) -> Filter:
        """The filter for a row of `Cells.regions`."""
        if region not in self._filters:
            cameras, box = self.cameras[region % len(self.cameras)], self._cells.regions[region]
            views, *pd_views = (_cut(shapes[cameras], box) for shapes in self._shapes)
            own = self._context.only(cameras)
            sensor = own.sensor._replace(views=views)
            own = replace(own, sensor=sensor, pd_views=pd_views[0] if pd_views else None)
            self._filters[region] = Filter(own, self._params, self._areas[cameras])
        return self._filters[region]

    def scans(self, scans: Scans, heard: Bools, regions: Ints) -> tuple[Scans, Ints, Ints]:
        """One node's scans after another's: those of the pairs `heard`, cut to the node's region.

        Also each node's first scan, and each detection's row among the step's own.
        """
        cells, by_camera = self._cells, scans.camera.argsort(kind="stable")
        firsts = offsets_of(np.bincount(scans.camera, minlength=len(regions)))
        which, place = spread(firsts[cells.camera[heard]], firsts[cells.camera[heard] + 1])
        pair, scan = np.flatnonzero(heard)[which], by_camera[place]
        order = (cells.node[pair] * len(by_camera) + scan).argsort(kind="stable")
        pair, scan, node = pair[order], scan[order], cells.node[pair]

        counts = scans.offsets[scan + 1] - scans.offsets[scan]
        rows = ranges_from(scans.offsets[scan], counts)
        x0, y0, x1, y1 = (bound.repeat(counts) for bound in cells.regions[regions[node]].T)
        x, y = (axis[rows] for axis in scans.detections.position.T)
        inside = np.flatnonzero((x0 <= x) & (x <= x1) & (y0 <= y) & (y <= y1))
        rows, offsets = rows[inside], inside.searchsorted(offsets_of(counts))
        frames = scans.time[scan], self._numbers[pair], scans.interval[scan]
        divisions = node.searchsorted(np.arange(len(regions) + 1))
        local = Scans(*frames, offsets, scans.detections.only(rows))
        return local, divisions, rows - scans.offsets[0]


def _cut(shapes: NDArray[Any], box: Floats) -> FieldsOfView:
    inside = shapely.box(*box) if np.isfinite(box).all() else shapely.Polygon()
    return pack(shapely.intersection(shapes, inside))
