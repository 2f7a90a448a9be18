"""QM on one frame: from masks to likely cells, candidates, their chart, and the people."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.cameras.rig import Mask, Rig
from camnet.sim.jit import inline, kernel
from camnet.sim.world.geometry import contains
from camnet.trackers.detectors.base import FrameResult, MaskDetector, Parameters
from camnet.trackers.detectors.boxes import box_at
from camnet.trackers.detectors.grid import (
    ALL,
    LEAF,
    SOME,
    Grid,
    boxes_at,
    keys_of,
    peaks_of,
    places_of,
)
from camnet.trackers.detectors.integrals import integrate
from camnet.trackers.detectors.qm.chart import Stage, solve
from camnet.trackers.detectors.qm.likelihoods import end_likelihoods, template_response
from camnet.trackers.detectors.qm.refinement import costs_of, refine
from camnet.trackers.detectors.qm.regions import SubRegions, sub_regions
from camnet.trackers.detectors.qm.shifts import Shifts

MIN_RESPONSE = 0.4
"""A view votes against a cell where its template response is under this. A response is at most
0.2 + 2.4 × the box's share of foreground, so that includes every box under `LEAST_SHARE`."""


class Vote(NamedTuple):
    """How the views decide on a place."""

    majority: float
    """So many views outvote one."""
    floor: float
    """The least that an outvoted view's likelihood counts as."""
    spreads: tuple[float, float]
    """β for the head and for the foot."""


MAJORITY, FLOOR = 3.0, 2 / 3
"""The tolerant vote, whose floor is this share of the threshold."""
LENIENT = Vote(1.0, MIN_RESPONSE, (10.0, 10.0))
"""Shifts are learnt from people on whom half of the views agree, wherever their heads and feet."""


@dataclass(frozen=True)
class QmResult(FrameResult):
    """What QM found in one frame, with its likelihoods and its chart."""

    evidence: Floats
    """(candidates, views, 3): the template, head and foot likelihoods. NaN where out of view."""
    stages: list[Stage]
    columns: list[int]
    """How many of the chart's columns each view has."""


class QmDetector(MaskDetector):
    """The QM detector. If it is `tolerant`, it learns the views' shifts as the frames go by."""

    def __init__(self, rig: Rig, settings: Parameters) -> None:
        super().__init__(rig, settings)
        spreads = settings.head_spread, settings.foot_spread
        majority = MAJORITY if settings.tolerant else math.inf
        self._vote = Vote(majority, min(FLOOR * settings.threshold, MIN_RESPONSE), spreads)
        self._shifts = Shifts(self.grid, spreads)

    @property
    def shifts(self) -> Floats | None:
        return self._shifts.turns if self.settings.tolerant else None

    def likelihoods_in(self, view: int, mask: Mask, places: Floats) -> Floats:
        """The likelihood of someone at each place by one mask alone, or NaN if it has no say."""
        integrate(self.grid.integrals, view, mask)
        self.grid.used[:] = np.arange(len(self._sizes)) == view
        whole = boxes_at(self.grid, places).whole
        return _evidence(self.grid, places, whole, self._vote.spreads)[:, view].prod(axis=1)

    def _find(self) -> QmResult:
        if self.settings.tolerant:
            self._shifts.learn(lambda: self._search(LENIENT).places)
        return self._search(self._vote)

    def _search(self, vote: Vote) -> QmResult:
        grid, settings = self.grid, self.settings
        keys, scores = _scores(grid, self._promising_tiles(vote.majority), vote)
        likely = np.flatnonzero(scores > settings.threshold)
        likely = likely[keys[likely].argsort()]
        keys, scores, places = keys[likely], scores[likely], places_of(grid, keys[likely])
        cells = np.column_stack([places, scores])

        places = places[peaks_of(grid, keys, scores, settings.spacing)]
        boxes = boxes_at(grid, places)
        evidence = _evidence(grid, places, boxes.whole, vote.spreads)
        joint = _joint_likelihoods(evidence, vote)
        kept = np.flatnonzero(joint > settings.threshold)
        candidates, boxes = np.column_stack([places, joint])[kept], boxes.only(kept)

        chosen, stages, columns = list(range(len(kept))), list[Stage](), list[int]()
        if settings.chart and chosen:
            regions = sub_regions(grid.integrals, boxes.pixels, boxes.heights)
            columns = np.bincount(regions.views[regions.charted], minlength=len(grid.used)).tolist()
            chosen, stages = self._choose(joint[kept], regions)
        return QmResult(candidates, boxes, chosen, cells, evidence[kept], stages, columns)

    def _choose(self, likelihoods: Floats, regions: SubRegions) -> tuple[list[int], list[Stage]]:
        """The people among the candidates, and the chart's stages."""
        region, owners = regions.covers[:, regions.charted[regions.covers[0]]]
        rows, columns = [0] * len(likelihoods), regions.charted.cumsum()[region] - 1
        for owner, column in zip(owners.tolist(), columns.tolist(), strict=True):
            rows[owner] |= 1 << column
        stages, chosen = solve(rows, likelihoods.tolist()), np.zeros(len(rows), bool)
        chosen[stages[-1].people] = True
        if self.settings.refine:
            in_box_areas = regions.weights / self.settings.aspect
            refine(chosen, costs_of(likelihoods), regions.covers, in_box_areas)
        return np.flatnonzero(chosen).tolist(), stages


def _joint_likelihoods(evidence: Floats, vote: Vote) -> Floats:
    """(Π template · head · foot)^(1/n), over the n views that see a place (equations 7 and 18)."""
    by_view = np.sort(evidence.prod(axis=2))  # worst first, and NaN last
    views = np.isfinite(by_view).sum(axis=1)
    may_be_outvoted = np.arange(by_view.shape[1]) < views[:, None] // (vote.majority + 1)
    by_view = np.maximum(by_view, vote.floor * may_be_outvoted)
    return np.asarray(np.nanprod(by_view, axis=1) ** (1 / views))


@kernel
def _scores(grid: Grid, tiles: Ints, vote: Vote) -> tuple[Ints, Floats]:
    """The keys of the tiles' cells that are not voted down, and their mean template responses."""
    keys, scores = np.empty(len(tiles) * LEAF**2, np.int64), np.empty(len(tiles) * LEAF**2)
    found = 0
    for tile in tiles:
        coverage = tile[2:]
        views = np.nonzero(coverage)[0]
        for column in range(tile[0], min(tile[0] + LEAF, grid.columns)):
            for row in range(tile[1], min(tile[1] + LEAF, grid.rows)):
                x, y = grid.x0 + (column + 0.5) * grid.cell, grid.y0 + (row + 0.5) * grid.cell
                keys[found] = keys_of(grid, column, row)
                scores[found] = _score(grid, views, coverage, x, y, vote)
                found += scores[found] > 0
    return keys[:found], scores[:found]


@inline
def _score(grid: Grid, views: Ints, coverage: Ints, x: float, y: float, vote: Vote) -> float:
    """The geometric mean of a cell's template responses, or 0 if too many views vote against it.

    Those views tend to vote against the next cell too, so they are moved to the front of `views`.
    """
    product, supporting, against = 1.0, 0, 0
    for turn, view in enumerate(views):
        if coverage[view] == ALL or (coverage[view] == SOME and contains(grid.ground, view, x, y)):
            lens = grid.lenses[view]
            box = box_at(lens, x, y, grid.height, grid.aspect)
            if box[1] > 0:
                fit = template_response(grid.integrals, view, lens, box)
                product *= max(fit, vote.floor)
                if fit >= MIN_RESPONSE:
                    supporting += 1
                    continue
                views[turn], views[against] = views[against], view
                against += 1
                if against > (len(views) - against) / vote.majority:
                    return 0.0
    if supporting < grid.min_views or against > supporting / vote.majority:
        return 0.0
    return float(product ** (1 / (supporting + against)))


@kernel
def _evidence(grid: Grid, places: Floats, whole: Bools, spreads: tuple[float, float]) -> Floats:
    """The `evidence` of `QmResult`, for the views that show each place whole."""
    evidence = np.full((len(places), len(whole), 3), np.nan)
    for index, (x, y) in enumerate(places):
        for view, lens in enumerate(grid.lenses):
            if whole[view, index]:
                box, own = box_at(lens, x, y, grid.height, grid.aspect), evidence[index, view]
                own[0] = template_response(grid.integrals, view, lens, box)
                own[1], own[2] = end_likelihoods(grid.integrals, view, lens, box, spreads)
    return evidence
