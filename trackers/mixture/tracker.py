"""The mixture tracker on the network. A node's estimate follows from the scans it has received."""

from collections import deque
from weakref import WeakValueDictionary

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.network.channel import SILENT
from camnet.sim.protocols import DistributedTracker, TrackerContext
from camnet.sim.types import Scans, Stretch, TrackTable
from camnet.trackers.core.flooding import WINDOW, Flooding, scan_sizes
from camnet.trackers.core.reporting import at_every_node
from camnet.trackers.mixture.calibration import changed_sensors
from camnet.trackers.mixture.filter import Filter, MixtureParams
from camnet.trackers.mixture.state import MixtureState, StepInput
from camnet.trackers.mixture.state_sync import StateSync

ROUNDS_PER_NODE = 4
"""A group has a node for each so many rounds in a step."""


def steps_until_used(hops: Ints, rounds: int) -> Ints:
    """(nodes, origins): the age at which a node uses a scan, unless it has all of that step's.

    On a network that is wider than a step's rounds, each node would filter its own set of scans.
    So a few that are close wait for the furthest scans until all of them are due to have those.
    They then have equal states, which are computed once.
    """
    nodes, ages = len(hops), np.zeros_like(hops)
    is_free, size = np.ones(nodes, bool), rounds // ROUNDS_PER_NODE
    for node in range(nodes if size > 1 and hops.max() > rounds else 0):
        if is_free[node]:
            near = np.flatnonzero(is_free & (hops[node] >= 0) & (hops[node] < size))
            near = near[hops[node, near].argsort(kind="stable")[:size]]
            is_free[near] = False
            ages[near] = ((hops[near].max(axis=0) - 1) // rounds).clip(0, WINDOW - 2)
    return ages


class Mixture(DistributedTracker):
    """Several hypotheses per target, from relayed detections. It can find targets by itself.

    A node keeps its state after each of the last WINDOW steps, and runs the filter over those steps
    again when a scan comes late. The state before them is settled.
    """

    kind = "mixture"
    Params = MixtureParams
    finds_targets = reads_features = may_rest = True

    def __init__(self, context: TrackerContext, params: MixtureParams) -> None:
        super().__init__(context, params)
        self._filter = Filter(context, params)
        self._flooding = Flooding(context.links, len(self.nodes), self.rounds, repairs=True)
        self._changed: Bools | None = None
        self._due_after = steps_until_used(self._flooding.hops, self.rounds)

    def use_cameras(self, context: TrackerContext) -> None:
        changed = changed_sensors(self.context.independent_sensors, context.independent_sensors)
        self._changed = changed if self._changed is None else changed | self._changed
        if not np.array_equal(context.links, self.context.links):
            self._flooding.use_links(context.links)
            self._due_after = steps_until_used(self._flooding.hops, self.rounds)
        self.context, self._filter = context, Filter(context, self.params)

    def reset(self, seed: int) -> None:
        self._flooding.reset()
        self._sync = StateSync(len(self.nodes))
        self._steps: deque[tuple[Filter, StepInput]] = deque(maxlen=WINDOW)
        """The latest steps, each with the filter for the cameras as they then were."""
        self._states: list[tuple[MixtureState, ...]] = [(self._filter.first,)] * len(self.nodes)
        """For each node its settled state, and then the later ones."""
        self._known: WeakValueDictionary[tuple[int, bytes], MixtureState] = WeakValueDictionary()
        """The state that follows a state and a set of scans, so that it is computed only once."""
        self._put_off = np.zeros(len(self.nodes), np.int64)
        """For each node, a mask of the steps of which it has scans that it has not yet used."""
        self._started: Floats | None = None
        self._ended: Ints | None = None
        self._detections_seen, self._time = 0, 0.0

    def start(self, ids: Ints, means: Floats) -> None:
        self._started = self._filter.hypotheses_for(ids, means)

    def end(self, ids: Ints) -> None:
        self._ended = ids

    def predict(self, dt: float) -> None:
        """The filter predicts from scan to scan, once it is known which scans a node has."""
        self._time += dt

    def update(self, scans: Scans, time: float) -> None:
        ids = self._names_for(scans)
        self._detections_seen += len(ids)
        step = StepInput(scans, time, ids, self._ended, self._started, self._changed)
        self._steps.append((self._filter, step))
        self._ended = self._started = self._changed = None
        self._flooding.begin_step(scan_sizes(scans, time, len(self.nodes)), self.up)
        self._sync.begin_step(self.up)

    def _names_for(self, scans: Scans) -> Ints:
        """The numbers in the run of the next scans' detections."""
        first = self._detections_seen
        return np.arange(first, first + scans.offsets.item(-1) - scans.offsets.item(0))

    def send(self, room: float) -> Ints | None:
        sizes = np.maximum(self._flooding.send(room - self._sync.announcing.any()), 0)
        sizes += self._sync.send([states[0] for states in self._states], sizes, room)
        return np.where(sizes > 0, sizes, SILENT) if sizes.any() else None

    def receive(self, delivered: Bools) -> None:
        self._flooding.receive(delivered)
        settled = [states[0] for states in self._states]
        for node, state in self._sync.receive(settled, self.context.links, delivered).items():
            self._states[node] = (state, *self._states[node][1:])
            self._flooding.news[node] |= 1 << (WINDOW - 1)  # so that it runs every step again

    def perfect_rounds(self) -> Ints:
        return self._flooding.perfect_rounds()

    def perfect_steps(self, scans: Scans, stops: Ints) -> Stretch | None:
        state, nodes = self._states[0][-1], len(self.nodes)
        is_quiet = self._started is None and self._ended is None and self._changed is None
        if not (is_quiet and self._flooding.is_routine and self._filter.is_plain(state, scans)):
            return None
        ids, step = self._names_for(scans), self.context.step
        times = (round(self._time / step) + np.arange(len(stops), dtype=float)) * step
        self._time = times[-1]
        state, tables = self._filter.after_plain_steps(state, scans, ids, stops, times, nodes)
        self._states, self._detections_seen = [(state,)] * nodes, self._detections_seen + len(ids)
        sizes = scan_sizes(scans, 0.0, nodes) + len(stops) - 1  # each step has its label
        return Stretch(*tables, self._flooding.routine_traffic(len(stops), sizes))

    def estimates(self) -> TrackTable:
        if self._flooding.is_routine:  # no scan is late or missing, so nodes need no past
            latest, step = self._steps[-1]
            state = latest.after(self._states[0][-1], step)
            self._states = [(state,)] * len(self.nodes)
            return at_every_node(state.ids, state.estimates[None], len(self.nodes))
        self._catch_up()
        states = [states[-1] for states in self._states]
        nodes = np.arange(len(states)).repeat([len(state.ids) for state in states])
        keys = np.column_stack([nodes, np.concatenate([state.ids for state in states])])
        return TrackTable(keys, np.concatenate([state.estimates for state in states]))

    def _catch_up(self) -> None:
        """Run each node's filter from the oldest step of which it has news."""
        depths = [news.bit_length() for news in (self._flooding.news | self._put_off).tolist()]
        held, self._put_off = [], np.zeros_like(self._put_off)
        for age in range(max(depths)):
            heard = self._flooding.held(age)
            held.append(heard & (self._due_after <= age) | heard.all(axis=1, keepdims=True))
            self._put_off |= (held[age] != heard).any(axis=1) << age + 1
        for node, depth in enumerate(depths):
            states = self._states[node][: len(self._states[node]) - depth + 1]
            for age in reversed(range(depth)):
                received = held[age][node]
                key = states[-1].serial, received.tobytes()
                if (state := self._known.get(key)) is None:
                    then, step = self._steps[-1 - age]
                    state = then.after(states[-1], step, None if received.all() else received)
                    self._known[key] = state
                states += (state,)
            self._states[node] = states[-WINDOW:]

    def next_pd(self, camera: int) -> tuple[Ints, Floats]:
        return self._filter.next_pd(self._states[camera][-1], camera)
