"""The one driver: it takes scans from a source and hands them to a tracker, step by step.

`run`, `stream`, `track`, sweeps, `LiveTracker` and the learning environments all go through it.
docs/architecture.md follows one step.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from camnet.scenarios.io.recordings import Recording
from camnet.scenarios.posing import Posing, Stage, posing_of
from camnet.scenarios.tracking import TrackingConfig
from camnet.sim.arrays import Bools, Floats
from camnet.sim.cameras.motors import AWAKE
from camnet.sim.energy import Activity, Meter
from camnet.sim.engine import Engine, Progress
from camnet.sim.errors import InputError
from camnet.sim.network.channel import Channel
from camnet.sim.protocols import Tracker
from camnet.sim.types import Clock, Scans, Tracks, frame_intervals, joined_scans, joined_tracks
from camnet.trackers.health.faults import Fault


class ScanSource(Protocol):
    """A simulated world, a recording, or a live feed."""

    is_simulated: bool

    @property
    def clock(self) -> Clock:
        """All the steps that it has."""

    def scans(self, steps: range, config: TrackingConfig) -> Scans:
        """The next steps' scans, as the cameras of `config` take them."""

    def scene(self, steps: range, config: TrackingConfig) -> Recording:
        """The starts and the truth of the latest steps, on the clock of the whole run."""


class Step(NamedTuple):
    """What happened in one step, or in several that were taken together."""

    config: TrackingConfig
    """With the cameras as they were in the last of them."""
    recording: Recording
    """The scans that were captured, and the truth. Its clock and its steps begin with this step."""
    held: Tracks
    """Every track that the nodes hold."""
    faults: Sequence[Fault] | None = None
    """Those of the whole run so far, if the cameras are watched."""
    stages: Sequence[Stage] = ()
    """The cameras over these steps, if they changed."""

    @property
    def tracks(self) -> Tracks:
        """The tracks that they report."""
        return self.config.reported(self.held)


class Loop:
    """One run of a tracker on a source. Between steps, its cameras can take other poses.

    By default it makes its own tracker, and the channel is the one that `[network]` describes.
    """

    def __init__(
        self,
        config: TrackingConfig,
        source: ScanSource,
        seed: int,
        tracker: Tracker | None = None,
        channel: Channel | None = None,
    ) -> None:
        self.config, self.source, self._installed = config, source, config
        self._posing: Posing | None = None
        self.tracker = tracker or config.new_tracker()
        if self.tracker.context is not config.context:  # its last run left the cameras elsewhere
            self.tracker.use_cameras(config.context)
        self.engine = Engine(self.tracker, config.network, source.clock, seed, channel)
        self._monitor = config.new_monitor(source.is_simulated)
        self.meter = Meter(config.power) if source.is_simulated else None
        self._filmed = np.full(len(config.poses), np.nan)
        """The time of each camera's latest frame."""

    @property
    def steps_done(self) -> int:
        return self.engine.steps_done

    @property
    def next_time(self) -> float:
        """The time of the step that it takes next, on the source's clock."""
        return self.source.clock.start + self.steps_done * self.source.clock.step

    @property
    def quiet_steps(self) -> int:
        """The steps with no detections after which a tracker may rest."""
        return self.engine.quiet_steps

    @property
    def faults(self) -> list[Fault]:
        """What has been found wrong with the cameras so far."""
        return self._monitor.judge.faults if self._monitor else []

    def step(
        self, poses: Floats | None = None, count: int = 1, progress: Progress | None = None
    ) -> Step:
        """Put the cameras at these poses, if any are given; then capture, exchange and estimate.

        Where nothing is to change in between, `count` steps can be taken in one call. That is
        quicker, and gives the same results.
        """
        first, (scans, held) = self.steps_done, self.advance(poses, count, progress)
        return self._report(range(first, self.steps_done), scans, held)

    def advance(
        self, poses: Floats | None, count: int = 1, progress: Progress | None = None
    ) -> tuple[Scans, Tracks]:
        """A `step`, with just its scans and its tracks. The tracker is never handed the truth."""
        clock, first, before = self.source.clock, self.steps_done, self.config
        if not (steps := range(first, min(first + count, clock.steps))):
            raise InputError(f"the run has ended, after its {clock.steps:,} steps")
        if poses is not None:
            self._pose(poses)
        reported = captured(self.source.scans(steps, self.config), self.config, clock)
        if poses is not None:  # a frame after a sleep has all that time's arrivals to show
            stamps = reported.time, reported.camera
            reported = reported._replace(
                interval=frame_intervals(*stamps, clock.step, self._filmed)
            )
        self._filmed[reported.camera] = reported.time
        if not first:
            self._opening = steps, self.source.scene(steps, self.config)
        kept, given = self.config.prepared(reported)
        if self._monitor:
            trusted = self._monitor.screen(reported, given, steps, self._are_filming)
            given = given if trusted.all() else given.only(trusted)
        held = self.engine.advance(len(steps), self._told(given), self._opening[1].starts, progress)
        if self.meter:
            self._charge(self.meter, steps, reported, before.poses)
        return kept, held

    def steps(self, at_once: int | None = None, progress: Progress | None = None) -> Iterator[Step]:
        """The rest of a run of fixed cameras, so many steps at a time; by default all at once."""
        while self.steps_done < (total := self.source.clock.steps):
            yield self.step(None, at_once or total, progress)

    def steered(self, pilot: "Pilot", progress: Progress | None = None) -> Step:
        """The whole run, with the poses that a pilot gives."""
        stages, scans, tracks = list[Stage](), list[Scans](), list[Tracks]()
        while (first := self.steps_done) < self.source.clock.steps:
            poses, count = pilot(self, tracks[-1] if tracks else None)
            kept, held = self.advance(poses, count, progress)
            stages.append(Stage(range(first, self.steps_done), self.config))
            scans.append(kept)
            tracks.append(held)
        whole = self._report(range(self.steps_done), joined_scans(scans), joined_tracks(tracks))
        return whole._replace(stages=stages)

    def _report(self, steps: range, scans: Scans, held: Tracks) -> Step:
        scene = (
            self._opening[1] if steps == self._opening[0] else self.source.scene(steps, self.config)
        )
        recording = _own_part(scene, scans, steps)
        return Step(self.config, recording, held, self.faults if self._monitor else None)

    def _pose(self, poses: Floats) -> None:
        before = self.config
        if self.meter and self.meter.has_batteries:
            poses = np.where(self.meter.empty_at[:, None] < np.inf, before.poses, poses)
            poses[self.meter.empty_at < np.inf, AWAKE] = 0
        self._posing = self._posing or posing_of(self._installed)
        self.config = config = self._posing.config_at(poses, before)
        if config.network is not before.network:
            self.engine.channel.use_network(config.network)
        if config.context is not before.context:
            self.tracker.use_cameras(config.context)
            if self._monitor:
                self._monitor.use_cameras(config.context, config.lenses)

    def _charge(self, meter: Meter, steps: range, scans: Scans, before: Floats) -> None:
        """Charge for some steps, and take down the cameras whose batteries ran out."""
        config, channel, clock = self.config, self.engine.channel, self.source.clock
        up = np.full(len(before), len(steps))
        if (outages := config.network.outages).listed:
            up = outages.table(clock.times(np.array(steps))).sum(axis=0)
        turning = (
            0.0 * up if before is config.poses else config.motors.seconds(before, config.poses)
        )
        activity = Activity(clock.step * up, config.is_awake, scans.camera, turning)
        empty = meter.charge(activity, channel.traffic, channel.heard(), len(steps) * clock.step)
        if len(empty):
            self.engine.take_down(empty)

    def fork(self) -> Self:
        """A copy that can go on from here, while this one stays as it is."""
        config = self.config
        shared = (
            config,
            self._installed,
            self._posing,
            config.context,
            config.params,
            config.network,
            *config.context.links,
        )
        return copy.deepcopy(self, {id(each): each for each in shared})

    def _are_filming(self, time: float) -> Bools:
        """Which cameras are meant to be taking frames."""
        times = self.source.clock.absolute(np.array([time]))
        return self.config.network.outages.table(times)[0] & self.config.is_awake

    def _told(self, scans: Scans) -> Scans:
        """The scans without their detections' origins, unless the tracker is an oracle."""
        seen, scenario = scans.detections, self.config.scenario
        if not self.tracker.needs_origins:
            return scans._replace(detections=seen._replace(origin=None))
        if seen.origin is None:
            raise InputError(
                f"{scenario.source}: tracker.kind: {scenario.tracker.kind} must be told whose each "
                "detection is, which only a simulation knows; choose another"
            )
        return scans


Pilot = Callable[[Loop, Tracks | None], tuple[Floats, int]]
"""From a loop and its latest tracks, the cameras' next poses and for how many steps they hold."""


def captured(scans: Scans, config: TrackingConfig, clock: Clock) -> Scans:
    """The scans of the cameras that were up and awake."""
    if (outages := config.network.outages).listed:
        scans = scans.only(outages.are_up(clock.absolute(scans.time), scans.camera))
    return scans if config.is_awake.all() else scans.only(config.is_awake[scans.camera])


def _own_part(recording: Recording, scans: Scans, steps: range) -> Recording:
    """A source's recording of some steps with these scans, on a clock of those steps alone."""
    first, step, starts = steps.start, recording.clock.step, recording.starts
    clock = Clock(recording.clock.start + first * step, step, len(steps))
    if not first:
        return replace(recording, clock=clock, scans=scans)
    return replace(
        recording,
        clock=clock,
        scans=scans._replace(time=recording.clock.snapped(scans.time - first * step)),
        starts=starts._replace(first=starts.first - first, last=starts.last - first),
        truth=recording.truth and recording.truth.counted_from(first),
    )
