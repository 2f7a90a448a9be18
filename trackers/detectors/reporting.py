"""Which camera reports each QM detection. A detection fuses several views, so only one may."""

from functools import cached_property

import numpy as np
import shapely

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.cameras.rig import Rig
from camnet.sim.world.geometry import cut_by_line, ground_only, seen_by


class Reporting:
    """The rule that the nearest camera that sees a point reports it. Ties go to the first."""

    def __init__(self, rig: Rig, min_views: int) -> None:
        self._ground = np.array(rig.ground, object)
        self._tree = shapely.STRtree(self._ground)
        self._places = np.array([lens.centre[:2] for lens in rig.lenses])
        self.watched = seen_by(rig.ground, min(min_views, len(rig.ground) + 1))[-1]
        """The ground that at least `min_views` cameras see."""

    def reporters(self, points: Floats, working: Bools) -> Ints:
        """The camera that reports each point, of those that are working."""
        pairs = self._tree.query(shapely.points(points), "intersects")
        point, camera = pairs[:, working[pairs[1]]]
        order = np.lexsort((camera, np.linalg.norm(points[point] - self._places[camera], axis=1)))
        seen, nearest = np.unique(point[order], return_index=True)
        reporters = np.zeros(len(points), np.int64)
        reporters[seen] = camera[order[nearest]]
        return reporters

    @cached_property
    def regions(self) -> list[shapely.Geometry]:
        """The ground on which each camera is the reporter. A region may be in pieces, or empty."""
        regions = []
        for camera, ground in enumerate(self._ground):
            region = ground_only(ground & self.watched)
            for other in sorted(self._tree.query(region)):
                if other != camera and not region.is_empty:
                    region = ground_only(region - self._lost_to(other, camera))
            regions.append(region)
        return regions

    def _lost_to(self, other: int, camera: int) -> shapely.Geometry:
        """The part of the ground seen by `other` that is nearer to it than to `camera`."""
        ground, (mine, theirs) = self._ground[other], self._places[[camera, other]]
        if np.allclose(mine, theirs, rtol=0, atol=1e-9):
            return ground if other < camera else shapely.Polygon()
        away = theirs - mine
        line = np.append(away, -away @ (mine + theirs) / 2)
        return ground_only(ground & cut_by_line(ground.envelope.buffer(1).envelope, line, 0))
