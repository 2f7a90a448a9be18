"""The discrete-event engine. Captures, steps, rounds and outages are events on simpy's clock."""

import math
from collections.abc import Callable, Generator
from typing import Any

import numpy as np
import simpy

from camnet.sim.agenda import Agenda
from camnet.sim.arrays import Bools, Ints
from camnet.sim.jit import kernel
from camnet.sim.network.channel import (
    FLOATS,
    MESSAGES,
    SIZE,
    Channel,
    StatisticalChannel,
    no_traffic,
)
from camnet.sim.network.membership import Membership
from camnet.sim.network.outages import TICK, NetworkStatus
from camnet.sim.network.radio import RadioChannel
from camnet.sim.network.topology import Network
from camnet.sim.protocols import DistributedTracker, Tracker
from camnet.sim.track_log import TrackLog
from camnet.sim.types import Clock, Scans, Tracks
from camnet.sim.world.targets import InitialTracks

Process = Generator[simpy.Event, None, None]
Progress = Callable[[int, int], None]
"""Told how much of some work is done, and how much there is."""
QUIET_SECONDS, QUIET_STEPS = 30.0, 40
"""After both with no detections, a tracker that `may_rest` and has no tracks is left alone until
the next detection. Its nodes send nothing meanwhile, and so forget nothing."""


def channel_of(network: Network, *seeds: int) -> Channel:
    """The channel that the keys of `[network]` describe, with a seed for each of its copies."""
    if network.margins is not None:
        return RadioChannel(network, *seeds)
    return Channel(network) if network.is_perfect else StatisticalChannel(network, *seeds)


class Engine:
    """One run of a tracker on a network, in one simpy environment. Time 0 is the first step.

    It can be copied between calls of `advance`, so that the copy can try a step ahead.
    """

    def __init__(
        self,
        tracker: Tracker,
        network: Network,
        clock: Clock,
        seed: int,
        channel: Channel | None = None,
    ) -> None:
        self._tracker, self._clock, self._tracker_time, self.steps_done = tracker, clock, 0.0, 0
        self._nodes = tracker if isinstance(tracker, DistributedTracker) else None
        self._status = NetworkStatus(network.outages, network.links, clock.start, clock.rounding)
        self.channel = channel or channel_of(network, seed)
        self._is_calm = self.channel.is_perfect and not network.outages.listed
        self._membership: Membership | None = None
        self.posted: Ints | None = None
        """The bytes of policies' messages, for a round of their own in the next step."""
        self.delivered: Bools = np.zeros(len(network.links.sender), bool)
        """The links that delivered those of the last step."""
        self.quiet_steps = max(math.ceil(QUIET_SECONDS / clock.step), QUIET_STEPS)
        self._last_busy, self._has_tracks = 0, False
        if nodes := self._nodes:
            nodes.up = self._status.up
            nodes.members = network.group_sizes if nodes.rounds else np.ones(len(nodes.up), int)
            if nodes.counts_members and nodes.rounds and not self.channel.is_reliable:
                self._membership = Membership(network, nodes.context.copies)
                self._membership.call_roll(self.channel, self._status)
                nodes.members = self._membership.members
        tracker.reset(seed)
        self._begin_at(0.0)

    def _begin_at(self, time: float) -> None:
        self._env = simpy.Environment(time)
        if self._status.next_change < math.inf:
            self._env.process(self._outages())

    def __getstate__(self) -> dict[str, Any]:
        """simpy's processes cannot be copied, but between steps there is only `_outages`."""
        return vars(self) | {"_env": self._env.now}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._begin_at(state["_env"])

    @property
    def up(self) -> Bools:
        """Which cameras are up."""
        return self._status.up

    def take_down(self, cameras: Ints) -> None:
        """Take cameras down for good, from the next step."""
        self._status.take_down(cameras, self._env.now)

    def advance(
        self, steps: int, scans: Scans, starts: InitialTracks, progress: Progress | None = None
    ) -> Tracks:
        """Take the next `steps` steps, with the scans since the last one that was taken.

        `progress` is told after every step.
        """
        times = np.arange(self.steps_done, self.steps_done + steps) * self._clock.step
        stops = scans.time.searchsorted(times, "right")
        at_step = scans.time.searchsorted(times)
        if self._nodes:  # a camera holds its scans until the next step
            firsts = np.concatenate([[0], stops[:-1]])
        else:  # each scan is one message to the centre, which is sent as soon as it is captured
            firsts, traffic = at_step, no_traffic(len(self.channel.traffic))
            _count_scans(scans.camera, scans.offsets, scans.detections.size, traffic)
            self.channel.upload(FLOATS.in_bytes(traffic))
            if (stops - firsts).sum() < stops[-1]:
                between = np.flatnonzero(~np.isin(scans.time[: stops[-1]], times))
                self._env.process(self._captures(scans, between))
        agenda = Agenda(self.steps_done, scans, firsts, stops, starts)
        if self._tracker.may_rest and self._tracker.context.births:
            seen = np.diff(scans.offsets[np.append(0, stops)]) > 0
            self._last_busy = agenda.find_lulls(seen, self._last_busy, self.quiet_steps)
        if self._nodes and self._is_calm and not progress and steps > 1:
            agenda.find_stretches(at_step, len(self._tracker.nodes))
        log = TrackLog(len(self._tracker.nodes))
        self._env.run(self._env.process(self._steps(agenda, log, progress)))
        return log.tracks(self.channel.traffic.copy())

    def _steps(self, agenda: Agenda, log: TrackLog, tell: Progress | None) -> Process:
        """At each step: the scans that are due, the rounds of messages, and the estimates."""
        env, tracker, nodes, status = self._env, self._tracker, self._nodes, self._status
        calm_until = 0
        while (step := self.steps_done) < agenda.stop:
            time, up = step * self._clock.step, None
            yield env.timeout(max(time - env.now, 0))
            self._predict(time)
            time_left = self._post()
            if (ids := agenda.starting.get(step)) is not None:
                tracker.start(ids, agenda.means[ids])
            if step < (calm_until := agenda.lulls.get(step, calm_until)) and not self._has_tracks:
                changes = min(status.next_change / self._clock.step, calm_until)
                self.steps_done = max(math.floor(changes), step + 1)
                log.rest(self.steps_done - step, status.up if nodes else True)
            elif not (nodes and step in agenda.stretches and self._together(nodes, agenda, log)):
                if nodes:
                    nodes.up = status.up  # a node that is down now sits out the whole step
                    up = None if status.up is status.all_up else status.up
                tracker.update(agenda.scans_of(step, step + 1), time)
                if nodes and not self.channel.is_perfect:
                    yield from self._rounds(nodes, time_left)
                elif nodes and nodes.rounds:
                    self.channel.traffic += nodes.wire_format.in_bytes(nodes.perfect_rounds())
                log.add(table := tracker.estimates(), up)
                self._has_tracks = len(table.keys) > 0
                self.steps_done = step + 1
            ids = agenda.ending.get(self.steps_done - 1)
            if ids is not None and self.steps_done < self._clock.steps:
                tracker.end(ids)
            if tell:
                tell(self.steps_done, self._clock.steps)

    def _post(self) -> float:
        """Carry what was posted, in at most half of the step. Returns the time that is left."""
        step, status, sizes, self.posted = self._clock.step, self._status, self.posted, None
        if sizes is None:
            return step
        self.delivered, wait = self.channel.carry(
            sizes, status.up, status.cut, self._env.now, step / 2
        )
        return step - wait

    def _together(self, nodes: DistributedTracker, agenda: Agenda, log: TrackLog) -> bool:
        """Offer the tracker the stretch that begins at this step. Returns whether it took it."""
        steps = self.steps_done, (stop := agenda.stretches[self.steps_done])
        if taken := nodes.perfect_steps(agenda.scans_of(*steps), agenda.stops_of(*steps)):
            log.extend(taken)
            self._has_tracks = taken.offsets[-1] > taken.offsets[-2]
            self.channel.traffic += nodes.wire_format.in_bytes(taken.traffic)
            self.steps_done, self._tracker_time = stop, (stop - 1) * self._clock.step
        return bool(taken)

    def _outages(self) -> Process:
        """Takes cameras and links down, and brings them back."""
        while (time := self._status.next_change) < np.inf:
            yield self._env.timeout(max(time - self._env.now, 0))
            self._status.advance(time)

    def _captures(self, scans: Scans, between: Ints) -> Process:
        """Sends the scans that fall between steps to the centre. Simultaneous ones go together."""
        times, firsts, counts = np.unique(
            scans.time[between], return_index=True, return_counts=True
        )
        for time, first, count in zip(
            times.tolist(), between[firsts].tolist(), counts.tolist(), strict=True
        ):
            yield self._env.timeout(max(time - self._env.now, 0))
            self._predict(time)
            self._tracker.update(scans.between(first, first + count), time)

    def _rounds(self, nodes: DistributedTracker, time_left: float) -> Process:
        """Rounds back to back, until the tracker has had enough or the next step is due."""
        env, channel, membership = self._env, self.channel, self._membership
        wire = nodes.wire_format
        if time_left < self._clock.step:
            yield env.timeout(self._clock.step - time_left)
        for _ in range(nodes.rounds):
            room = wire.size_within(channel.room(time_left))
            if time_left < TICK or (sizes := nodes.send(room)) is None:
                break
            sizes = wire.bytes_of(sizes)
            if membership:
                sizes = membership.added_to(sizes)
            delivered, wait = channel.carry(sizes, nodes.up, self._status.cut, env.now, time_left)
            time_left -= wait
            yield env.timeout(wait)  # the round's deadline
            nodes.receive(delivered)
            if membership:
                membership.hear(delivered)
        if membership:
            nodes.members = membership.recount(nodes.up)

    def _predict(self, time: float) -> None:
        if (dt := time - self._tracker_time) > 0:
            # A whole step is passed exactly, so that trackers can keep its F and Q.
            step = self._clock.step
            self._tracker.predict(step if abs(dt - step) < 1e-15 * time else dt)
            self._tracker_time = time


@kernel
def _count_scans(cameras: Ints, offsets: Ints, size: int, traffic: Ints) -> None:
    """Each scan is one message to the centre, with `size` numbers per detection."""
    for scan in range(len(cameras)):
        traffic[cameras[scan], MESSAGES] += 1
        traffic[cameras[scan], SIZE] += size * (offsets[scan + 1] - offsets[scan])
