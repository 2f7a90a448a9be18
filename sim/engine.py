"""The simpy engine: it times captures and rounds, and records what the nodes estimate."""

from collections import defaultdict
from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np
import simpy

from camnet.sim.arrays import Floats, Ints, offsets_of
from camnet.sim.network import Network
from camnet.sim.protocols import Keys, Tracker
from camnet.sim.sensing import Scans
from camnet.sim.streams import Purpose, Streams
from camnet.sim.targets import Starts

BYTES_A_NUMBER = 8

Process = Generator[simpy.Event, None, None]
Progress = Callable[[int, int], None]
"""Told how much of some work is done, and how much there is."""


class Tracks(NamedTuple):
    """Every estimate of a run, step after step, and what the run cost the network."""

    keys: Keys
    """(rows, 2): node, target."""
    values: Floats
    """(rows, 7): x, y, vx, vy, var_x, cov_xy, var_y."""
    offsets: Ints
    """(steps + 1,): each step's first row."""
    bytes_sent: int
    late_messages: int


class Engine:
    """One run of a tracker over scans that are captured every `step` seconds."""

    def __init__(self, tracker: Tracker, network: Network, step: float, seed: int) -> None:
        self._tracker, self._network, self._step, self._seed = tracker, network, step, seed
        self._clock = simpy.Environment()
        self._random = Streams(seed).open(Purpose.NETWORK) if network.loss else None
        self._numbers_sent = self._late_messages = 0
        self._keys: list[Keys] = []

    def run(self, scans: Scans, starts: Starts, progress: Progress | None = None) -> Tracks:
        """Play every step."""
        members = self._network.roll_call(self._random)
        if self._is_late(self._network.latency, self._step):
            members = np.ones_like(members)
        self._tracker.begin(members, self._seed)

        rows = len(self._tracker.nodes) * int((starts.last - starts.first + 1).sum())
        values = np.empty((rows, 7))
        self._clock.run(self._clock.process(self._captures(scans, starts, values, progress)))

        offsets = offsets_of([len(keys) for keys in self._keys])
        sent = BYTES_A_NUMBER * self._numbers_sent
        keys = np.concatenate(self._keys)
        return Tracks(keys, values[: len(keys)], offsets, sent, self._late_messages)

    def _captures(
        self, scans: Scans, starts: Starts, record: Floats, progress: Progress | None
    ) -> Process:
        tracker, clock = self._tracker, self._clock
        starting, ending = _targets_by_step(starts.first), _targets_by_step(starts.last)
        perfect = self._network.loss == 0 and self._network.latency == 0
        row = 0
        for step, offsets in enumerate(scans.offsets):
            next_capture = clock.timeout(self._step)
            if step in starting:
                tracker.start(starting[step], starts.states[starting[step]])
            self._numbers_sent += tracker.observe(scans.points, offsets)
            if perfect:
                self._numbers_sent += tracker.exchange_perfectly()
            else:
                yield from self._rounds()
            keys, values = tracker.estimate()
            self._keys.append(keys)
            record[row : row + len(keys)] = values
            row += len(keys)
            if step in ending:
                tracker.end(ending[step])
            if progress:
                progress(step + 1, len(scans.offsets))
            yield next_capture

    def _rounds(self) -> Process:
        """Rounds back to back, until one would end after the next capture. That one is late."""
        latency = self._network.latency
        for done in range(self._tracker.rounds):
            heard = self._network.heard(self._random)
            if self._is_late((done + 1) * latency, self._step):
                self._late_messages += int(heard.sum())
                self._numbers_sent += self._tracker.exchange(np.zeros_like(heard))
                return
            yield self._clock.timeout(latency)
            self._numbers_sent += self._tracker.exchange(heard)

    @staticmethod
    def _is_late(arrival: float, deadline: float) -> bool:
        """Arriving at the deadline is in time, even where rounding says a hair after it."""
        return arrival > deadline * (1 + 1e-9)


def _targets_by_step(steps: Ints) -> dict[int, Ints]:
    targets = defaultdict(list)
    for target, step in enumerate(steps.tolist()):
        targets[step].append(target)
    return {step: np.array(group) for step, group in targets.items()}
