"""The health of cameras that report boxes or points, from their detections alone."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from camnet.sim.arrays import Bools, Floats, offsets_of
from camnet.sim.cameras.box_model import located
from camnet.sim.cameras.detectors import DetectorRecords
from camnet.sim.cameras.optics import CameraModel
from camnet.sim.cameras.person import HEIGHT
from camnet.sim.cameras.visibility import FACTOR, certain_people, frame_by_frame
from camnet.sim.protocols import TrackerContext
from camnet.sim.types import Scans
from camnet.sim.world.geometry import shapes_of
from camnet.trackers.health.agreement import LOOSE, TIGHT
from camnet.trackers.health.diagnosis import NO_FRAME, Frame, Record, Trial, diagnosis_of
from camnet.trackers.health.faults import Diagnosis
from camnet.trackers.health.image_sizes import other_sizes
from camnet.trackers.health.judge import BRIEFEST, MOMENT, Judge
from camnet.trackers.health.witnesses import aged, compared, confirmed_by

AreUp = Callable[[float], Bools]
"""Which cameras are up and awake at a time."""

FROZEN = "its detections repeat exactly"


class Monitor:
    """Watches every camera's scans, and says which of them the tracker should use.

    Cameras are compared at every few steps, by their latest frames. What is decided then holds for
    later scans only, so it does not matter how many steps are screened at once.
    """

    def __init__(self, context: TrackerContext, lenses: Sequence[CameraModel], drops: bool) -> None:
        """`lenses` are those of cameras that report boxes, and otherwise there are none."""
        self._context, self._lenses = context, lenses
        self.judge = Judge(context.cameras, shapes_of(context.sensor.views), self._rate, drops)
        self._steps = max(round(MOMENT / context.step), 1)
        self._frames = [NO_FRAME] * len(context.cameras)
        """Each camera's frame at the last moment at which it had one."""
        self._waiting: dict[int, tuple[float, float, Floats, Floats]] = {}
        """Each camera's latest scan since the last moment: time, interval, places and report."""

    def __deepcopy__(self, memo: dict[int, object]) -> "Monitor":
        twin = copy.copy(self)  # frames never change
        twin.judge, twin._waiting = copy.deepcopy(self.judge, memo), dict(self._waiting)
        return twin

    def use_cameras(self, context: TrackerContext, lenses: Sequence[CameraModel]) -> None:
        """Take the context of cameras that were told to turn, move or zoom."""
        self._context, self._lenses = context, lenses
        self.judge.use_views(shapes_of(context.sensor.views), self._rate)

    def screen(self, reported: Scans, given: Scans, steps: range, are_up: AreUp) -> Bools:
        """Which scans of these steps to use, from them as `reported` and `given` to a tracker."""
        seen, noise, step = given.detections, self._context.sensor.noise_rows, self._context.step
        cov = seen.cov if len(seen.cov) else noise[given.per_detection(given.camera)]
        places = np.column_stack([seen.position, cov])
        raw = reported.detections
        reports = raw.position if raw.box is None else raw.box
        moments = np.ceil(given.time / (self._steps * step) - 1e-6).astype(np.int64) * self._steps
        # Nothing can be learnt at a moment when nobody reports anything.
        seeing = set(moments[np.diff(reported.offsets) > 0].tolist())
        first_moment = -(-steps.start // self._steps) * self._steps
        busy = sorted(seeing | {first_moment, -(-steps[-1] // self._steps) * self._steps})
        used, done = np.empty(len(moments), bool), 0
        ends = moments.searchsorted(busy), moments.searchsorted(busy, "right")
        for moment, first, stop in zip(busy, *(each.tolist() for each in ends), strict=True):
            used[done:stop], done = self.judge.used[given.camera[done:stop]], stop
            latest = dict(zip(given.camera[first:stop].tolist(), range(first, stop), strict=True))
            for camera, scan in latest.items():
                self._waiting[camera] = (
                    given.time.item(scan),
                    given.interval.item(scan),
                    places[given.offsets.item(scan) : given.offsets.item(scan + 1)],
                    reports[reported.offsets.item(scan) : reported.offsets.item(scan + 1)],
                )
            if moment < steps.stop:
                if any(len(report) for *_, report in self._waiting.values()):
                    self._compare(moment * step, are_up)
                self._waiting = {}
        return used

    def _compare(self, time: float, are_up: AreUp) -> None:
        """Compare the waiting frames. A camera that has long sent none has missed everyone."""
        frames, judge = list(self._frames), self.judge
        times, now = np.full(len(frames), np.nan), {}
        for camera, scan in self._waiting.items():
            frames[camera] = now[camera] = _next_frame(frames[camera], *scan)
            times[camera] = scan[0]
        if len(now) < len(frames):
            due = np.array([each.time + max(BRIEFEST / 2, 2.5 * each.interval) for each in frames])
            times[np.isnan(times) & (np.maximum(due, BRIEFEST) < time) & are_up(time)] = time
        points = [now.get(camera, NO_FRAME).points for camera in range(len(frames))]
        witnesses = judge.trusted.copy()
        for camera, frame in now.items():
            witnesses[camera] &= not (frame.stopped and frame.since < frame.time)
        sightings = compared(
            times,
            offsets_of(list(map(len, points))),
            np.concatenate(points),
            witnesses & (times == times),
            self._context.sensor.views,
            judge.overlaps.offsets,
            judge.overlaps.cameras,
        )
        self._frames = frames
        judge.hear(Record(time, now, sightings), self)

    def signs(self) -> Mapping[int, Diagnosis]:
        """The cameras whose frames repeat, though people in them were moving when that began.

        One person may truly stand still, so then other cameras must not see anyone there.
        """
        return {
            camera: Diagnosis("frozen", FROZEN, frame.since)
            for camera, frame in enumerate(self._frames)
            if frame.stopped
            and frame.time >= frame.since + max(BRIEFEST, 3 * frame.interval)
            and (frame.stopped > 1 or not self._is_vouched_for(camera))
        }

    def _is_vouched_for(self, camera: int) -> bool:
        """Whether another camera, frozen or not, sees someone at one of this camera's points."""
        own, others = self._frames[camera].points, self.judge.overlaps.of(camera).tolist()
        recent = [one.frames.get(c, NO_FRAME) for one in self.judge.history[-4:] for c in others]
        apart = np.zeros(len(own))
        return any(confirmed_by(frame.points, own, apart)[:, LOOSE].any() for frame in recent)

    def diagnose(self, camera: int, since: float) -> Diagnosis | None:
        detector = self._context.detectors.cameras[camera : camera + 1]
        trial = Trial(detector["eye"][0], _confirms, FROZEN)
        if self._lenses:
            trial = trial._replace(resized=partial(_resized, detector, self._lenses[camera]))
        return diagnosis_of(camera, since, self.judge.history, trial)

    def _rate(self, camera: int, places: Floats) -> Floats | float:
        """A camera's stated P_D of someone who is alone at each of these places."""
        detectors, rate = self._context.detectors, self._context.sensor.detection_rate[camera]
        own = detectors.cameras[camera]
        if not (own["has_optics"] or np.ptp(own["obstacles"])):
            return float(rate)
        people, frames = certain_people(places, HEIGHT), np.arange(len(places))
        seen = frame_by_frame(detectors.cameras, camera, detectors.edges, people, frames)
        return rate * seen[:, FACTOR]


def _confirms(frame: Frame, people: Floats, apart: Floats) -> Floats:
    return confirmed_by(frame.points, people, apart)[:, TIGHT].astype(float)


def _next_frame(last: Frame, time: float, interval: float, places: Floats, report: Floats) -> Frame:
    """A camera's frame, with what it has in common with its `last`."""
    gap = time - last.time
    follows = gap <= 2 * max(interval, MOMENT)
    points = aged(places, last.points if follows else NO_FRAME.points, min(gap, BRIEFEST))
    if follows and len(report) and report.tobytes() == last.report.tobytes():
        return last._replace(time=time, interval=interval, points=points)
    stopped = len(set(report[:, 0].tolist()).difference(last.report[:, 0].tolist()))
    return Frame(time, interval, points, report.copy(), time, stopped if follows else 0)


def _resized(
    detector: DetectorRecords, lens: CameraModel, frames: Sequence[Frame]
) -> Iterator[tuple[str, list[Frame]]]:
    """The frames as read for each size of image that their boxes could be for."""
    boxes = np.concatenate([frame.report for frame in frames])
    cuts, camera = np.cumsum([len(f.report) for f in frames])[:-1], np.zeros(len(boxes), np.int64)
    for size in other_sizes(lens.size, boxes[:, :2] + boxes[:, 2:] / 2):
        scaled = boxes * np.tile(np.divide(lens.size, size), 2)
        feet = lens.to_ground(scaled[:, :2] + scaled[:, 2:] * (0.5, 1))
        places = np.split(located(detector, camera, scaled, feet), cuts)
        points = (aged(own[~np.isnan(own[:, 0])], NO_FRAME.points, 0.0) for own in places)
        detail = "its boxes are of an image of about {} x {}, and not {} x {}"
        yield detail.format(*size, *lens.size), [f._replace(points=next(points)) for f in frames]
