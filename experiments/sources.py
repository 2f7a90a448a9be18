"""Where a run's scans come from: a simulated world, a recording, or a live feed."""

import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from camnet.experiments.metrics.matching import match
from camnet.experiments.metrics.scoring import positions_of
from camnet.scenarios.imaging import SilhouetteSensors
from camnet.scenarios.io.recordings import Imagery, Recording
from camnet.scenarios.sensors import TrueSensors
from camnet.scenarios.sizing import refuse_large_recording
from camnet.scenarios.tracking import TrackingConfig
from camnet.scenarios.world import World, detector_of
from camnet.sim.cameras.capture import Draws
from camnet.sim.engine import Progress
from camnet.sim.errors import blame
from camnet.sim.types import CLUTTER, Clock, Scans, TimedFrame, scans_of
from camnet.sim.world.targets import NO_STARTS, GroundTruth, draw_starts
from camnet.trackers.detectors.base import MaskDetector


class Simulation:
    """One seed's draw of a world. Trackers that ask for the same steps in turn share its work."""

    is_simulated = True

    def __init__(self, world: World, seed: int, progress: Progress | None = None) -> None:
        self._world, self.clock, self._progress = world, world.clock, progress
        self._cameras, self._draws = world.cameras, Draws(world.streams(seed))
        self._sensors: TrueSensors | None = None
        """Those that its cameras were last given."""
        self._detector: MaskDetector | None = None
        self._paths: Callable[[range], GroundTruth] | None = None
        self._latest: tuple[range, GroundTruth, Scans, Imagery | None] | None = None

    def recording_for(self, config: TrackingConfig) -> Recording:
        """The whole run, with the cameras as they are installed."""
        scans = self.scans(steps := range(self.clock.steps), config)
        return replace(self.scene(steps, config), scans=scans)

    def scans(self, steps: range, config: TrackingConfig) -> Scans:
        """Asked again for the same steps, it gives the same scans."""
        if self._latest is None or self._latest[0] != steps:
            paths = self._paths_through(steps, config)
            self._latest = steps, paths, *self._observed(paths, steps, config)
        _, paths, scans, _ = self._latest
        if scans.detections.origin is None:  # a detection by QM is of the target that it matches
            truth, radius = paths.during(steps), config.scenario.metrics.radius
            rows = match(*positions_of(truth, scans, self.clock), radius)
            seen = scans.detections._replace(origin=np.append(truth.labels()[1], CLUTTER)[rows])
            scans = scans._replace(detections=seen)
        if config.scenario.targets.paths:  # a file may have most of its people in one step
            refuse_large_recording(config, replace(self.scene(steps, config), scans=scans))
        return scans

    def scene(self, steps: range, config: TrackingConfig) -> Recording:
        """Its starts are as far off as this tracker is told that they are."""
        assert self._latest
        (_, paths, scans, imagery), context, starts = self._latest, config.context, NO_STARTS
        if not context.births:
            starts = draw_starts(paths, context.initial_covariance, self._draws.streams)
        names = self._world.names_of(paths)
        return Recording(self.clock, scans, starts, names, paths.during(steps), imagery)

    def _paths_through(self, steps: range, config: TrackingConfig) -> GroundTruth:
        """Paths that cover some steps. With starts they are whole, since a start has an end."""
        if self._paths is None:
            is_stepwise = config.context.births and len(steps) < self.clock.steps
            self._paths = self._world.paths(self._draws.streams, is_stepwise and not config.acts)
        return self._paths(steps)

    def _observed(
        self, paths: GroundTruth, steps: range, config: TrackingConfig
    ) -> tuple[Scans, Imagery | None]:
        """What the cameras report, from where they now stand."""
        if isinstance(self._cameras, SilhouetteSensors):
            self._detector = self._detector or self._cameras.new_detector()
            with blame(config.scenario.source):
                streams = self._draws.streams
                return self._cameras.observe(self._detector, paths, steps, streams, self._progress)
        if config.is_posed and config.sensors is not self._sensors:
            detector = detector_of(config.scenario, config.sensors)
            self._cameras, self._sensors = self._cameras.with_detector(detector), config.sensors
        return self._cameras.observe(paths, steps, self._draws), None


class Playback:
    """A recording as a source. Its truth comes only with all its steps at once."""

    def __init__(self, recording: Recording) -> None:
        self._recording, self.clock = recording, recording.clock
        self.is_simulated = recording.is_simulated

    def scans(self, steps: range, config: TrackingConfig) -> Scans:
        if not steps.start:
            refuse_large_recording(config, self._recording)
        scans, ends = self._recording.scans, np.array([steps.start - 1, steps[-1]])
        if len(steps) == self.clock.steps:
            return scans
        first, stop = scans.time.searchsorted(ends * self.clock.step, "right").tolist()
        part = scans.between(first if steps.start else 0, stop)
        return part.only(np.ones(len(part.time), bool))

    def scene(self, steps: range, config: TrackingConfig) -> Recording:
        whole = self._recording
        is_whole = len(steps) == self.clock.steps
        return (
            whole if is_whole else Recording(self.clock, whole.scans, whole.starts, whole.targets)
        )


class Feed:
    """A live source with no end. Before each step, it is given that step's `frames`."""

    is_simulated = False

    def __init__(self, start: float, step: float, cameras: int) -> None:
        self.clock, self._last_times = Clock(start, step, sys.maxsize), np.full(cameras, np.nan)
        self.frames: list[TimedFrame] = []

    def scans(self, steps: range, config: TrackingConfig) -> Scans:
        frames, self.frames, noise = self.frames, [], config.context.sensor.noise_rows
        self._latest = scans_of(frames, noise, self.clock.step, self._last_times)
        return self._latest

    def scene(self, steps: range, config: TrackingConfig) -> Recording:
        return Recording(self.clock, self._latest, NO_STARTS, ())
