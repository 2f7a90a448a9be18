"""The bookkeeping of the filters that keep one Gaussian per track. Their equations are not here."""

from typing import Any, ClassVar

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.cameras.visibility import FACTOR, TRACK
from camnet.sim.network.channel import MESSAGES, SIZE, no_traffic
from camnet.sim.protocols import DistributedTracker, Tracker, TrackerContext
from camnet.sim.types import Scans, TrackTable
from camnet.trackers.core.consensus import Consensus
from camnet.trackers.core.gaussians import GAUSSIAN, Transitions, new_rows, predict_all
from camnet.trackers.core.pda import Pda
from camnet.trackers.core.reporting import at_every_node
from camnet.trackers.pd.factors import people_of


class GaussianTracks(Tracker):
    """A tracker whose every node keeps one Gaussian for each track that was started."""

    def __init__(self, context: TrackerContext, params: Any) -> None:
        super().__init__(context, params)
        self._transitions = Transitions(context)
        self.use_cameras(context)

    def reset(self, seed: int) -> None:
        self._set(np.empty(0, np.int64), np.empty((len(self.nodes), 0, GAUSSIAN)))

    def start(self, ids: Ints, means: Floats) -> None:
        new = new_rows(means.reshape(-1, 4), self.context.initial_covariance)
        new = new.reshape(len(ids), copies := self.context.copies, GAUSSIAN).swapaxes(0, 1)
        gaussians = new.repeat(len(self.nodes) // copies, 0)
        if len(self.ids):
            ids, gaussians = np.append(self.ids, ids), np.hstack([self.gaussians, gaussians])
        order = ids.argsort()
        self._set(ids.take(order), gaussians.take(order, axis=1))

    def end(self, ids: Ints) -> None:
        live = np.ones(len(self.ids), bool)
        live[self.ids.searchsorted(ids)] = False
        self._set(self.ids[live], self.gaussians.compress(live, axis=1))

    def predict(self, dt: float) -> None:
        predict_all(self.gaussians, self._transitions.over(dt))

    def estimates(self) -> TrackTable:
        return at_every_node(self.ids, self.gaussians, len(self.nodes))

    def _set(self, ids: Ints, gaussians: Floats) -> None:
        """Replace the tracks: their ascending ids, and their rows (nodes, tracks, GAUSSIAN)."""
        self.ids, self.gaussians = ids, gaussians


class PdaTracker(GaussianTracks):
    """A tracker that associates by PDA or JPDA, and so needs each track's P_D."""

    def use_cameras(self, context: TrackerContext) -> None:
        super().use_cameras(context)
        is_distributed = isinstance(self, DistributedTracker)  # a node has only its own camera
        sensor = context.sensor if is_distributed else context.independent_sensors
        self._pda = Pda(context, self.params, sensor)

    def _factors(self, scans: Scans, time: float) -> Floats:
        """The factors on P_D (scans, tracks), with no columns if all are 1."""
        if not self._pda.factors.matter:
            return np.empty((len(scans.camera), 0))
        factors = np.ones((len(scans.camera), len(self.ids)))
        informs = np.diff(scans.offsets) | self._pda.model.negative_information
        for index in np.flatnonzero(informs).tolist():
            camera = int(scans.camera[index])
            people = people_of(self.gaussians[camera % len(self.nodes)], time - scans.time[index])
            people[:, TRACK] = self.ids
            factors[index] = self._pda.factors(camera, people)[:, FACTOR]
        return factors

    def next_pd(self, camera: int) -> tuple[Ints, Floats] | None:
        tracks = self.gaussians[camera % len(self.nodes)].copy()
        predict_all(tracks[None], self._transitions.over(self.context.step))
        people = people_of(tracks, 0.0)
        people[:, TRACK] = self.ids
        return self.ids, self._pda.factors.whole_pd(camera, people, as_pda=True)


class ConsensusFilter(GaussianTracks, DistributedTracker):
    """A tracker whose `update` proposes `_messages`, which nodes then average in each round."""

    takes_copies = True
    message_size: ClassVar[int]
    """The numbers that a node sends about each track, in each round."""

    _messages: Floats
    """(nodes, tracks, message_size)"""

    def __init__(self, context: TrackerContext, params: Any) -> None:
        super().__init__(context, params)
        self._consensus = Consensus(
            context.links, len(self.nodes), self.rounds, params, context.copies
        )
        self._rounds_sent = no_traffic(len(self.nodes))
        self._rounds_sent[np.unique(context.links.sender), MESSAGES] = self.rounds
        corners = np.vstack([context.sensor.views.edges, context.area.edges])
        self._origin = np.append(corners[0, :2], [0, 0])
        """A state at rest on the site. Messages measure from it, as map coordinates would cost
        precision."""

    def reset(self, seed: int) -> None:
        super().reset(seed)
        self._was_up = np.ones(len(self.nodes), bool)

    def _set(self, ids: Ints, gaussians: Floats) -> None:
        super()._set(ids, gaussians)
        self._traffic = self._rounds_sent.copy()
        """The traffic of one step on perfect links."""
        self._traffic[:, SIZE] = self._traffic[:, MESSAGES] * (len(ids) * self.message_size)

    def _usable(self, scans: Scans) -> Scans:
        """This step's scans, less those of nodes that were down in the last step.

        Such a node only listens for a step. With its stale prior it would take clutter for targets,
        and tell everyone.
        """
        was_up, self._was_up = self._was_up, self.up
        if np.count_nonzero(was_up) == len(was_up):
            return scans
        return scans.only((was_up | (self.members == 1))[scans.camera])

    def send(self, room: float) -> Ints:
        return np.full(len(self.nodes), len(self.ids) * self.message_size)

    def receive(self, delivered: Bools) -> None:
        self._consensus.one_round(self._messages, delivered)

    def perfect_rounds(self) -> Ints:
        self._consensus.perfect_rounds(self._messages)
        return self._traffic
