"""Tracking scan by scan as a camera network runs, through the same loop as `track`."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from camnet.experiments.arrivals import JUMP, Arrivals
from camnet.experiments.live_run import FinalStep, Frame, LiveRun, Sender, rehearse
from camnet.experiments.results.health import health_table
from camnet.experiments.results.run import TABLES
from camnet.experiments.runner import TrackNumbers
from camnet.scenarios.build import with_births, with_source_of
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io.classes import Classes, classes_among
from camnet.scenarios.io.live_input import LiveReader
from camnet.scenarios.io.names import find_names
from camnet.scenarios.io.poses import pose_of
from camnet.scenarios.load import ScenarioLike, load
from camnet.scenarios.schema.scenario import Scenario
from camnet.scenarios.tracking import tracking_config
from camnet.sim.cameras.timing import IN_STEP_TIMING
from camnet.sim.errors import InputError, suggest
from camnet.sim.types import Clock, Detections
from camnet.trackers.health.faults import Fault

COLUMNS = [name for name in TABLES["tracks"] if name != "node"]
NUMBERS = int, float, np.integer, np.floating
LONGEST_WINDOW = 10_000
"""Steps. A copy of the tracker is kept for each."""
LONGEST_SILENCE = 30 * 86_400
"""Seconds. A scan that is further ahead has a wrong timestamp, and would make all others late."""
NUMBERS_KEPT, RECENT_FRAMES = 100_000, 32


def checked_window(window: Any, scenario: Scenario) -> float:
    longest = LONGEST_WINDOW * scenario.time.step
    if not (isinstance(window, NUMBERS) and 0 <= window <= longest):
        raise InputError(f"`window` must be from 0 to {longest:g} s, not {window!r}")
    return float(window)


class LiveTracker:
    """Tracks a live feed. Give it each camera's frames as they come, and ask for the tracks.

    Scans may arrive out of order, by up to `window` seconds. Steps older than that
    are final. A scan for them is not used, and is counted in `late_scans`. `classes` says which
    of a detector's classes to track, in place of people.
    """

    def __init__(
        self, scenario: ScenarioLike, window: float = 1.0, classes: Classes | None = None
    ) -> None:
        self.scenario = with_births(load(scenario))
        self.window, self.late_scans = checked_window(window, self.scenario), 0
        deployment = self._deployment = Deployment(self.scenario)
        self._has_detections, self._moves = False, self.scenario.cameras_move
        self._config = tracking_config(self.scenario, deployment)
        self._reader = LiveReader(deployment, classes)
        self._cameras = {name: index for index, name in enumerate(deployment.names)}
        self._senders = [
            Sender(c.timing, c.timing == IN_STEP_TIMING) for c in self.scenario.cameras
        ]
        self._arrivals, self._numbers = Arrivals(len(self._senders), self.window), TrackNumbers()
        self._run: LiveRun | None = None
        self.on_final_step: Callable[[FinalStep], None] | None = None
        self._flushed = -math.inf
        self._doubted: list[Frame] = []
        """Frames from after a jump in time, until it is clear whether all cameras jumped."""
        if self.scenario.sensing.source != "boxes":
            middle = deployment.shapes[0].point_on_surface()
            self._rehearse(Detections(np.array([[middle.x, middle.y]])), 0)

    @property
    def scenario_in_use(self) -> Scenario:
        """The scenario as it suits the detections that have come."""
        return self._config.scenario

    @property
    def other_classes(self) -> dict[str, int]:
        """The number of boxes of each class that was left out so far."""
        return classes_among(self._reader.dropped)

    @property
    def dropped(self) -> dict[str, int]:
        """What was left out of the frames, and how many of each kind."""
        return dict(self._reader.dropped)

    def update(self, time: float, camera: str, points: Any, pose: Any = None) -> None:
        """Take one frame: its time in seconds, its camera's name, and its detections.

        `points` is an (n, 2) array, or a DataFrame with the columns of a table of detections or of
        boxes. Give an empty one for a frame with nobody in it. A frame that is refused changes
        nothing, and nor does one from a camera that is not enabled.

        `pose` is a dict with any of x, y, heading, tilt, angle and awake, if the camera has
        changed. It holds from this frame's step on.
        """
        if self._is_disabled(str(camera)):
            self._reader.dropped["frames of disabled cameras"] += 1
            return
        time, index = self._checked(time, camera)
        if pose is not None:
            pose = pose_of(pose, index, self.scenario, self._deployment)
        moves = self._moves or pose is not None
        frame = Frame(time, index, *self._reader.read(points, index, moves), pose)
        self._suit(frame.detections, index)
        if moves:
            self._config.check_may_move(frame.detections)
        self._moves = moves
        if self._run:
            self._run.use_scores(self._reader.has_scores)
        if not self._is_jump(frame.time, frame.camera):
            for each in self._doubted:
                self._arrivals.doubt(each.camera, each.time, is_dropped=True)
            self.late_scans += len(self._doubted)
            self._doubted = []
            self._accept(frame)
            return
        self._doubted.append(frame)
        first = self._doubted[0]
        if frame.camera != first.camera or frame.time - first.time > max(self.window, 1):
            frames, self._doubted = self._doubted, []
            for each in frames:
                self._accept(each)

    def tracks(self) -> pd.DataFrame:
        """The tracks at the latest time that a camera has reported, as in trajectories.csv."""
        ids, values, latest = np.empty(0, np.int64), np.empty((0, 7)), self._arrivals.latest
        if self._run:
            ids, values = self._run.answer(self._arrivals.horizon, latest)
            ids = self._numbers.of(ids)
        columns = [np.full(len(ids), latest), ids, *values.T]
        return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)), copy=False)

    def health(self) -> pd.DataFrame:
        """Each camera's faults so far, as in health.csv. One that lasts has no `end`."""
        faults, arrivals = [], self._arrivals
        if self._run and self.scenario.health.watch is not False:
            self._expect_frames()
            faults = arrivals.faults_with(self._run.faults(arrivals.horizon, arrivals.latest))
        return health_table(faults, self._deployment.names, Clock(0.0, 1.0, 1))

    def final_faults(self) -> list[Fault]:
        """The faults of `health` that the final steps show, which is quicker."""
        if not self._run or self.scenario.health.watch is False:
            return []
        self._expect_frames()
        return self._arrivals.faults_with(self._run.final_faults)

    def flush(self) -> None:
        """Make every step so far final, for `on_final_step`. Frames for them are then late."""
        if self._run:
            self._run.finalise(self._run.end, self.on_final_step and self._tell)
            self._flushed = self._run.final_time + self._run.clock.rounding

    def _expect_frames(self) -> None:
        """Note the silence of cameras that are up, and that have sent their empty frames too."""
        cameras = np.arange(len(self._senders))
        now = np.full(len(cameras), self._arrivals.present)
        for camera in cameras[self._config.network.outages.are_up(now, cameras)].tolist():
            if (sender := self._senders[camera]).sends_blanks and len(sender.recent) > 1:
                self._arrivals.expect(camera, float(np.diff(sender.recent).max()))

    def _is_disabled(self, name: str) -> bool:
        names = [*self.scenario.disabled_names, *self._cameras] if name not in self._cameras else []
        return bool(names) and 0 <= find_names([name], names)[0] < len(names) - len(self._cameras)

    def _suit(self, detections: Detections, camera: int) -> None:
        """Let the first frame with detections decide whether it tracks boxes or points."""
        if not len(detections.position):
            return
        scenario = self._config.scenario
        if not self._has_detections:
            cameras, self._has_detections = np.full(len(detections.position), camera), True
            suited = with_source_of(scenario, self._deployment, detections, cameras)
            if suited is not scenario:
                self._config = tracking_config(suited, self._deployment)
                if self._run:
                    self._begin(self._run.final_time, self._run.frames)
            self._rehearse(detections, camera)
        elif scenario.sensing.source == "boxes" and (
            detections.box is None or np.isnan(detections.box).any()
        ):
            name = self._config.context.cameras[camera]
            raise InputError(f"camera {name!r}: gave points, but the feed so far is of boxes")

    def _rehearse(self, detections: Detections, camera: int) -> None:
        if not self._config.context.own_pd:  # a user's model is never given made-up frames
            rehearse(self._config, camera, detections, self._reader.has_scores)

    def _is_jump(self, time: float, camera: int) -> bool:
        """Whether a frame is far ahead, and could make another camera's frames late."""
        is_ahead = time > self._arrivals.latest + max(JUMP, 10 * self.scenario.time.step)
        return is_ahead and any(each.recent for n, each in enumerate(self._senders) if n != camera)

    def _accept(self, frame: Frame) -> None:
        sender = self._senders[frame.camera]
        sender.recent = sorted([*sender.recent, frame.time])[-RECENT_FRAMES:]
        sender.verdicts.clear()
        sender.may_skip &= not frame.is_blank
        sender.sends_blanks |= frame.is_blank
        arrivals = self._arrivals
        is_put_back = arrivals.add(frame.camera, frame.time)
        if frame.pose is not None:  # which outlasts a frame that is late, or a run that restarts
            known = np.nan if sender.pose is None else sender.pose
            sender.pose = np.where(np.isnan(frame.pose), known, frame.pose)
        self._flushed = -math.inf if is_put_back else self._flushed
        if frame.time < arrivals.horizon or frame.time <= self._flushed:
            self.late_scans += 1
            return
        frame = frame._replace(pose=sender.pose)
        if (run := self._run) is None or is_put_back:
            if run and self.on_final_step:
                run.finalise(run.end, self._tell)
            run = self._begin(frame.time, [])
        elif frame.time < run.clock.start:  # steps count from the first time in the input
            run = self._begin(frame.time, run.frames)
        run.file(frame)
        run.finalise(arrivals.horizon, self.on_final_step and self._tell)

    def _tell(self, step: FinalStep) -> None:
        assert self.on_final_step
        order = (ids := self._numbers.of(step.ids)).argsort()
        self.on_final_step(step._replace(ids=ids[order], values=step.values[order]))

    def _checked(self, time: Any, camera: Any) -> tuple[float, int]:
        if isinstance(time, datetime | np.datetime64) and not pd.isna(time):
            time = pd.Timestamp(time).timestamp()
        if isinstance(time, bool) or not (isinstance(time, NUMBERS) and -1e11 < time < 1e11):
            raise InputError(f"`time` must be a finite number of seconds, not {time!r:.60}")
        index, time = self._cameras.get(name := str(camera), -1), float(time)
        if index < 0 and (index := int(find_names([name], list(self._cameras))[0])) < 0:
            raise InputError(f"the scenario has no camera {name!r}; {suggest(name, self._cameras)}")
        offset = self.scenario.cameras[index].clock_offset or 0.0
        stamp, time = time, time - offset
        recent: Sequence[float] = self._senders[index].recent
        if self._is_jump(time, index):
            recent = [frame.time for frame in self._doubted[-1:] if frame.camera == index]
        is_forgotten = len(recent) == RECENT_FRAMES and time < recent[0]
        if time in recent or is_forgotten or (recent and time < recent[-1] - self.window):
            raise InputError(
                f"camera {name!r}: time {stamp} is not after its last frame, at "
                f"{recent[-1] + offset}; "
                "each frame is given once, and times go backwards by at most the window"
            )
        if self._run and time > (latest := self._arrivals.latest) + LONGEST_SILENCE:
            raise InputError(f"camera {name!r}: time {stamp} is over 30 days after {latest}")
        return time, index

    def _begin(self, start: float, frames: list[Frame]) -> LiveRun:
        """Start a new run, whose first step is at this time."""
        self._run = LiveRun(self._config, start, self._senders, self._reader.has_scores)
        self._numbers = TrackNumbers(self._numbers.count, NUMBERS_KEPT)
        for frame in frames:
            self._run.file(frame)
        return self._run
