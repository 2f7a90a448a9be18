"""The `phd` tracker: each node updates its own mixture, floods it, and fuses those that it hears.

Components carry their tracks' names, so that tracks have identities.
"""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.cameras.visibility import CHANCE_TO, FACTOR, TRACK
from camnet.sim.jit import inline, kernel
from camnet.sim.network.channel import SILENT
from camnet.sim.protocols import DistributedTracker, TrackerContext
from camnet.sim.types import Scans, TrackTable
from camnet.sim.world.geometry import view_areas
from camnet.trackers.core.flooding import Flooding
from camnet.trackers.core.gaussians import WEIGHT, Transitions, new_rows, predict_all
from camnet.trackers.core.params import (
    REFERENCE_INTERVAL,
    BirthParams,
    GateParams,
    PdParams,
    RoundsParams,
)
from camnet.trackers.core.pda import Pda
from camnet.trackers.core.scans import step_scans
from camnet.trackers.pd.factors import people_of
from camnet.trackers.phd.fusion import fused
from camnet.trackers.phd.model import LAST_DETECTION, NAME, PRUNED, SURVIVAL, WIDTH, PhdModel, sees
from camnet.trackers.phd.update import Turn, updated

REPORTED = {"arithmetic": 0.5, "geometric": 0.1}
"""For each fusion, the weight over which a component is a target. A geometric mean's weights are
low, since every miss, and every difference between the nodes' Gaussians, takes a factor off."""


class PhdParams(BirthParams, RoundsParams, GateParams, PdParams):
    fusion: Literal["arithmetic", "geometric"] = Field(
        default="arithmetic", description="the mean of nodes' intensities: arithmetic or geometric"
    )


class Phd(DistributedTracker):
    """A Gaussian-mixture PHD filter at each camera, averaged. It can find targets by itself.

    `_rows` holds one node's components after another's, divided by `_offsets`.
    """

    kind = "phd"
    Params = PhdParams
    finds_targets = may_rest = True

    def __init__(self, context: TrackerContext, params: PhdParams) -> None:
        super().__init__(context, params)
        self._transitions = Transitions(context)
        self._survival = SURVIVAL ** min(context.step / REFERENCE_INTERVAL, 1)
        self._flooding = Flooding(context.links, len(self.nodes), self.rounds, repairs=False)
        self.use_cameras(context)

    def use_cameras(self, context: TrackerContext) -> None:
        if not np.array_equal(context.links, self.context.links):
            self._flooding.use_links(context.links)
        super().use_cameras(context)
        self._pda = Pda(context, self.params, context.sensor)
        views, areas = context.sensor.views, view_areas(context.sensor.views)
        rate = self.params.birth_rate if context.births else 0.0
        self._birth_rates = rate / np.where(areas > 0, areas, math.inf)
        born = self._birth_rates * context.step
        weights = (born / (born + context.sensor.clutter_density + 1e-300))[born > 0]
        pruned = min(PRUNED, weights.min(initial=1) / 10)  # so that a birth is not pruned at once
        vx, vy = context.initial_covariance[2:].tolist()
        first_edges = views.offsets[:, 0].copy()
        self._model = PhdModel(context.births, float(pruned), vx, vy, views.edges, first_edges)

    def reset(self, seed: int) -> None:
        self._rows, self._offsets = np.empty((0, WIDTH)), np.zeros(len(self.nodes) + 1, np.int64)
        self._detections_seen = 0
        self._flooding.reset()

    def start(self, ids: Ints, means: Floats) -> None:
        new = new_rows(means, self.context.initial_covariance, WIDTH)
        new[:, WEIGHT], new[:, NAME] = 1, ids
        places = self._offsets[1:].repeat(len(ids))
        self._rows = np.insert(self._rows, places, np.tile(new, (len(self.nodes), 1)), axis=0)
        self._offsets = self._offsets + len(ids) * np.arange(len(self._offsets))

    def end(self, ids: Ints) -> None:
        kept = ~np.isin(self._rows[:, NAME], ids)
        self._rows, self._offsets = self._rows[kept], np.append(0, kept.cumsum())[self._offsets]

    def predict(self, dt: float) -> None:
        predict_all(self._rows[None], self._transitions.over(dt))
        if self.context.births:
            self._rows[:, WEIGHT] *= self._survival

    def update(self, scans: Scans, time: float) -> None:
        arrays, offsets = step_scans(scans, time, self.context.motion), scans.offsets
        births = self._birth_rates[scans.camera] * np.maximum(scans.interval, self.context.step)
        for indices in _turns(scans.camera) if len(arrays.lags) else [np.arange(len(births))]:
            factors = self._factors(scans, indices, time)
            turn = Turn(indices, factors, births, self._detections_seen - offsets[0])
            self._rows, self._offsets = updated(
                self._rows, self._offsets, self._model, self._pda.model, arrays, turn
            )
        self._detections_seen += offsets[-1] - offsets[0]
        sizes = WIDTH * np.diff(self._offsets) + 1  # with one number for the node's name
        self._flooding.begin_step(sizes, np.ones(len(sizes), bool))

    def _factors(self, scans: Scans, turn: Ints, time: float) -> Floats:
        """The factors on each component's P_D in a turn's scans; empty if all are 1."""
        if not self._pda.factors.matter:
            return np.empty(0)
        factors = np.ones(len(self._rows))
        for camera, lag in zip(scans.camera[turn].tolist(), time - scans.time[turn], strict=True):
            own = slice(*self._offsets[camera : camera + 2])
            factors[own] = self._pda.factors(camera, _people(self._rows[own], lag))[:, FACTOR]
        return factors

    def send(self, room: float) -> Ints | None:
        sizes = self._flooding.send(math.inf)  # a mixture is sent even if it will be late
        return sizes if (sizes != SILENT).any() else None

    def receive(self, delivered: Bools) -> None:
        self._flooding.receive(delivered)

    def perfect_rounds(self) -> Ints:
        return self._flooding.perfect_rounds()

    def estimates(self) -> TrackTable:
        heard, geometric = self._flooding.held(0), self.params.fusion == "geometric"
        self._rows, self._offsets = fused(self._rows, self._offsets, heard, self._model, geometric)
        least = REPORTED[self.params.fusion]
        self._keys, self._shown = reported(self._rows, self._offsets, self._model, least)
        return TrackTable(self._keys, self._rows[self._shown, :7])

    def next_pd(self, camera: int) -> tuple[Ints, Floats]:
        first, stop = self._offsets[camera : camera + 2]
        rows, is_own = self._rows[first:stop].copy(), self._keys[:, 0] == camera
        predict_all(rows[None], self._transitions.over(self.context.step))
        pd = self._pda.factors.whole_pd(camera, _people(rows, 0.0), as_pda=True)
        return self._keys[is_own, 1], pd[self._shown[is_own] - first]


def _turns(cameras: Ints) -> list[Ints]:
    """Every camera's first scan, then every camera's second, and so on."""
    order = cameras.argsort(kind="stable")
    ranks = np.arange(len(order)) - cameras[order].searchsorted(cameras[order])
    return [order[ranks == rank] for rank in range(ranks.max() + 1)]


def _people(rows: Floats, lag: float) -> Floats:
    """The table of people for components, each of which exists with the chance of its weight."""
    people = people_of(rows, lag)
    people[:, CHANCE_TO], people[:, TRACK] = np.minimum(rows[:, WEIGHT], 1), rows[:, NAME]
    return people


@kernel
def reported(rows: Floats, offsets: Ints, model: PhdModel, least: float) -> tuple[Ints, Ints]:
    """The keys of a track table, and the row of each. Components come heaviest first.

    A track that was given is its heaviest component. With births, every one in some view that
    weighs over `least` is a track. One whose name is taken is named anew, after its last detection.
    """
    keys, shown, count = np.empty((len(rows), 2), np.int64), np.empty(len(rows), np.int64), 0
    for node in range(len(offsets) - 1):
        first = count
        for row in range(offsets[node], offsets[node + 1]):
            if model.finds and not (rows[row, WEIGHT] > least and _in_view(rows[row], model)):
                continue
            if model.finds and rows[row, NAME] in keys[first:count, 1]:
                rows[row, NAME] = rows[row, LAST_DETECTION]
            if rows[row, NAME] not in keys[first:count, 1]:
                keys[count, 0], keys[count, 1], shown[count] = node, rows[row, NAME], row
                count += 1
    return keys[:count], shown[:count]


@inline
def _in_view(row: Floats, model: PhdModel) -> bool:
    for node in range(len(model.first_edges) - 1):  # noqa: SIM110
        if sees(node, row, model):
            return True
    return False
