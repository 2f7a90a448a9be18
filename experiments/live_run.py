"""The run behind a live feed: its frames by step, of which the latest steps may be played again."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from camnet.experiments.loop import Loop
from camnet.experiments.metrics.fusion import best_estimates
from camnet.experiments.sources import Feed
from camnet.scenarios.io.scans import frame_period, on_steps
from camnet.scenarios.motors import Paths
from camnet.scenarios.tracking import TrackingConfig
from camnet.sim.arrays import Floats, Ints
from camnet.sim.cameras.timing import Timing
from camnet.sim.protocols import Tracker
from camnet.sim.types import Clock, Detections, TimedFrame, Tracks
from camnet.trackers import registry
from camnet.trackers.health.faults import Fault

NOBODY = Detections(np.empty((0, 2)))
AT_ONCE = 100_000
"""The most steps of a silence that are taken together."""


class Frame(NamedTuple):
    """One scan that was accepted."""

    time: float
    camera: int
    detections: Detections
    is_blank: bool = False
    """Whether it was sent empty, and did not merely lose all its boxes in reading."""
    pose: Floats | None = None


class FinalStep(NamedTuple):
    """A step that no frame can still change: its frames, and the network's one answer."""

    time: float
    frames: list[Frame]
    ids: Ints
    values: Floats


@dataclass
class Sender:
    """What a camera's frames have shown of it."""

    timing: Timing
    may_skip: bool
    """Whether it may be leaving out the frames in which it sees nobody."""
    sends_blanks: bool = False
    """Whether it has sent such a frame."""
    pose: Floats | None = None
    """The latest values that it has given, and NaN for the others."""
    recent: list[float] = field(default_factory=list)
    """The times of its latest frames."""
    verdicts: dict[Clock, bool] = field(default_factory=dict)
    """What `is_in_step` has found since the last of them."""

    def is_in_step(self, clock: Clock) -> bool:
        """Whether it seems to take a frame at every step."""
        if clock not in self.verdicts:
            elapsed = on_steps(np.array(self.recent) - clock.start, self.timing, clock)
            self.verdicts = {clock: frame_period(elapsed, clock.step) == clock.step}
        return self.verdicts[clock]


class Backlog:
    """Frames that wait for their steps, which are counted from the time `start`."""

    def __init__(self, config: TrackingConfig, start: float) -> None:
        self.clock, self._paths = Clock(start, config.context.step, 1), Paths(config.scenario)
        self._timings = [camera.timing for camera in config.scenario.cameras]
        self.waiting: dict[int, list[Frame]] = defaultdict(list)

    def place_of(self, frame: Frame) -> tuple[int, float]:
        """The first step at or after a frame, and the seconds by which the frame is before it."""
        clock, timing = self.clock, self._timings[frame.camera]
        elapsed = on_steps(np.array([frame.time - clock.start]), timing, clock).item()
        step = round(elapsed / clock.step)
        step += step * clock.step < elapsed
        return step, step * clock.step - elapsed

    def play(self, loop: Loop, frames: list[Frame], has_scores: bool) -> Tracks:
        """Take a loop's next step with its frames, and return the tracks that it then reports."""
        assert isinstance(loop.source, Feed)
        for frame in frames:
            seen = frame.detections if has_scores else frame.detections._replace(score=None)
            time = loop.steps_done * self.clock.step - self.place_of(frame)[1]
            loop.source.frames.append(TimedFrame(time, frame.camera, seen))
        posed = [(frame.camera, frame.pose) for frame in frames if frame.pose is not None]
        poses = None
        if posed or self._paths:
            poses = self._paths.as_logged(loop.config.poses, loop.next_time, posed)
        return loop.config.reported(loop.advance(poses)[1])


class LiveRun(Backlog):
    """A loop whose latest steps are provisional, and are played again if a late frame comes.

    A `horizon` is the time before which no more frames are accepted.
    """

    def __init__(
        self,
        config: TrackingConfig,
        start: float,
        senders: list[Sender],
        has_scores: bool,
        tracker: Tracker | None = None,
    ) -> None:
        super().__init__(config, start)
        self._senders, self._has_scores, self._last_heard = senders, has_scores, 0
        feed = Feed(start, self.clock.step, len(senders))
        self._final = Loop(config, feed, config.scenario.seed, tracker)
        self._ahead: list[tuple[Loop, Tracks]] = []
        """A fork of the loop after each of the provisional steps, with that step's tracks."""

    @property
    def frames(self) -> list[Frame]:
        """The frames that have not been used for good."""
        return [frame for frames in self.waiting.values() for frame in frames]

    @property
    def final_time(self) -> float:
        """The time of the last final step, or else of the first step."""
        return self.clock.start + max(self._final.steps_done - 1, 0) * self.clock.step

    def use_scores(self, has_scores: bool) -> None:
        """Say whether the detections' scores are real, and not placeholders."""
        if has_scores != self._has_scores:
            self._has_scores, self._ahead = has_scores, []

    def file(self, frame: Frame) -> None:
        """Put a frame with the first step at or after it, and forget what was tried from there."""
        clock, sender, (step, _) = self.clock, self._senders[frame.camera], self.place_of(frame)
        self.waiting[step].append(frame)
        if sender.may_skip and len(sender.recent) > 1:  # the steps that it passed over, too
            step = min(step, round((sender.recent[-2] - clock.start) / clock.step) + 1)
        del self._ahead[max(step - self._final.steps_done, 0) :]

    @property
    def end(self) -> float:
        """The `horizon` at which every step that has a frame is final."""
        steps = max(self._final.steps_done, *(step + 1 for step in self.waiting), 0)
        return self.clock.start + (steps - 0.25) * self.clock.step

    @property
    def final_faults(self) -> list[Fault]:
        """What the final steps show to be wrong with the cameras, in the feed's own times."""
        return [fault.later_by(self.clock.start) for fault in self._final.faults]

    def finalise(self, horizon: float, tell: Callable[[FinalStep], None] | None) -> None:
        """Play the steps that no frame can still arrive for, and `tell` of each but a silence's."""
        stop = (horizon - self.clock.start) / self.clock.step - 0.5
        while (step := self._final.steps_done) < stop:
            if self.waiting.get(step):
                self._last_heard = step
            elif step > self._last_heard + self._final.quiet_steps:
                count = min(math.ceil(stop), *self.waiting, step + AT_ONCE) - step
                self._final.advance(None, count)
                self._ahead = []
                continue
            frames = self.waiting.pop(step, [])
            if skipped := self._skipped(step, frames, math.inf):
                frames, self._ahead = frames + skipped, []
            if self._ahead:
                self._final, tracks = self._ahead.pop(0)
            else:
                tracks = self.play(self._final, frames, self._has_scores)
            if tell:
                time = self.clock.times(np.array([step])).item()
                tell(FinalStep(time, frames, *_one_answer(self._final, tracks)))

    def answer(self, horizon: float, latest: float) -> tuple[Ints, Floats]:
        """The ids and values of the network's one answer, at the time of the `latest` frame."""
        _, lag, (loop, tracks) = self._tried_until(horizon, latest)
        ids, values = _one_answer(loop, tracks)
        values[:, :2] -= lag * values[:, 2:4]
        return ids, values

    def faults(self, horizon: float, latest: float) -> list[Fault]:
        """What is wrong with the cameras, in the feed's own times.

        The step of the `latest` frame is left out, since other cameras' frames for it are to come.
        """
        tried = self._tried_until(horizon, latest)[0] - self._final.steps_done
        loop = self._ahead[tried - 1][0] if tried else self._final
        return [fault.later_by(self.clock.start) for fault in loop.faults]

    def _tried_until(self, horizon: float, latest: float) -> tuple[int, float, tuple[Loop, Tracks]]:
        """The step of the `latest` frame, how long after it that is, and the step's fork."""
        done = last = self._final.steps_done
        lag = done * self.clock.step - (latest - self.clock.start)
        for step in sorted(self.waiting, reverse=True):
            if frames := [each for each in self.waiting[step] if each.time <= latest]:
                last, lag = min(map(self.place_of, frames))
                break
        for step in range(done + len(self._ahead), last + 1):
            loop = (self._ahead[-1][0] if self._ahead else self._final).fork()
            frames = self.waiting.get(step, [])
            frames = frames + self._skipped(step, frames, horizon)
            self._ahead.append((loop, self.play(loop, frames, self._has_scores)))
        return last, lag, self._ahead[last - done]

    def _skipped(self, step: int, frames: list[Frame], horizon: float) -> list[Frame]:
        """An empty frame for each silent camera that is in step, as `track` would fill in.

        A camera's frame may still come if its latest is between the horizon and this step.
        """
        time, heard = self.clock.start + step * self.clock.step, {frame.camera for frame in frames}
        return [
            Frame(time, camera, NOBODY)
            for camera, sender in enumerate(self._senders)
            if sender.may_skip
            and camera not in heard
            and not (sender.recent and horizon <= sender.recent[-1] <= time)
            and sender.is_in_step(self.clock)
        ]


def rehearse(
    config: TrackingConfig,
    camera: int,
    seen: Detections,
    has_scores: bool,
    tracker: Tracker | None = None,
) -> None:
    """Feed a spare built-in tracker, so that its kernels do not compile in mid-feed."""
    if registry.is_built_in(config.tracker_class):
        senders = [Sender(each.timing, may_skip=False) for each in config.scenario.cameras]
        run = LiveRun(config, 0.0, senders, has_scores, tracker)
        for steps in (0, 1, 2, 3, 3.5, 5):  # in step, between steps, and after a step with no frame
            time = steps * run.clock.step
            run.file(Frame(time, camera, seen if steps < 5 else NOBODY))
            run.answer(-math.inf, time)


def _one_answer(loop: Loop, tracks: Tracks) -> tuple[Ints, Floats]:
    nodes, ids = np.ascontiguousarray(tracks.keys.T)
    rows = best_estimates(0 * ids, nodes, ids, tracks.values, loop.config.may_repeat_tracks)
    return ids[rows], tracks.values[rows]
