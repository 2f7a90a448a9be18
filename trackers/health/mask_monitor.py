"""The health of cameras that give masks, for QM, which finds nobody if one of its views is wrong.

Each camera in turn is left out, and QM finds people with the others. That camera's mask confirms a
person if it gives them the likelihood that QM asks of a view.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from camnet.sim.arrays import Bools, Floats
from camnet.sim.cameras.rig import Mask, Masks, Rig, Shot
from camnet.trackers.detectors.base import MAX_FOREGROUND, MaskDetector
from camnet.trackers.detectors.qm.detector import QmDetector
from camnet.trackers.health.agreement import LOOSE, TIGHT, Agreement, Sightings
from camnet.trackers.health.diagnosis import (
    HISTORY,
    NO_FRAME,
    Frame,
    Record,
    Series,
    Trial,
    diagnosis_of,
    supposed,
)
from camnet.trackers.health.faults import Diagnosis
from camnet.trackers.health.judge import BRIEFEST, MOMENT, Judge, Overlaps
from camnet.trackers.health.witnesses import LEAST_RADIUS, POINT

LIKELIHOODS = np.array([0.3, 0.45])
"""The least with which a mask confirms a person, LOOSE and TIGHT."""
GRID, RATE = 0.2, 0.95
"""Metres between the places at which witnesses look; and the share that a sound mask confirms."""
WATCHED, FEWER = 1.0, 0.7
"""A camera of so much suspicion is left out at every moment, and not only in its turn. So is each,
when the witnesses see under this share of the people that they did."""
OVERLAP, LEVELS = 0.9, 1.0
"""A shot repeats another if their masks overlap so much, and their pictures differ by so little."""
REPEATS = "its picture does not change"


class MaskMonitor:
    """Watches every camera's masks, and says which of them QM should use."""

    def __init__(self, names: Sequence[str], rig: Rig, detector: MaskDetector, drops: bool) -> None:
        """Its witnesses look through the detector's lenses, and so share the shifts it learns."""
        settings = detector.settings
        self._rig, overlaps = rig, Overlaps(rig.ground)
        self._qm = QmDetector(rig, replace(settings, grid=max(settings.grid, GRID), tolerant=False))
        self._qm.grid = self._qm.grid._replace(lenses=detector.grid.lenses)
        self.judge = Judge(names, overlaps, Agreement(overlaps.bounds, lambda *_: RATE), drops)
        self._time, self._turn, self._history = -np.inf, 0, tuple[Record, ...]()
        self._frames, self._firsts = [NO_FRAME] * len(names), [Shot(None)] * len(names)
        """Each camera's latest frame, and the shot that this repeats or else is."""
        self._shown: dict[int, Diagnosis] = {}
        """The faults that the latest pictures show."""
        self._witnesses: Masks = []
        self._people: dict[int, Floats] = {}
        self._count = 0.0
        """The people whom the witnesses now see without each camera, and their usual number."""

    def screen(self, time: float, shots: Sequence[Shot], are_up: Bools) -> Masks:
        """The masks of one moment, less those that are not to be used."""
        if time >= self._time + 0.79 * MOMENT:
            self._time = time
            self._compare(shots, are_up)
        return [shot.mask if ok else None for shot, ok in zip(shots, self.judge.used, strict=True)]

    def _compare(self, shots: Sequence[Shot], are_up: Bools) -> None:
        judge, time, self._people = self.judge, self._time, {}
        masks = [self._take(camera, shot) for camera, shot in enumerate(shots)]
        self._witnesses = [
            mask if ok else None for mask, ok in zip(masks, judge.trusted, strict=True)
        ]
        is_checked = ~judge.trusted | (judge.agreement.suspicion() > WATCHED)
        self._turn = (self._turn + 1) % len(masks)
        count = len(self._people_without(self._turn)) if are_up[self._turn] else self._count
        is_checked[self._turn] = True
        is_checked |= count < FEWER * self._count  # a faulty witness may be hiding them
        self._count += (count - self._count) / len(masks)
        cameras, people, likelihoods, frames = [], [np.empty((0, POINT))], [], {}
        for camera in np.flatnonzero(is_checked & are_up).tolist():
            mask, last = masks[camera], self._frames[camera].time
            if mask is None and not -np.inf < last < time - BRIEFEST / 2:
                continue
            places = self._people_without(camera)
            found = self._qm.likelihoods_in(
                camera, self._blank(camera) if mask is None else mask, places
            )
            in_view = ~np.isnan(found)
            frames[camera] = (
                self._frames[camera]
                if mask is not None
                else NO_FRAME._replace(time=time, since=time)
            )
            cameras += [camera] * int(in_view.sum())
            likelihoods += found[in_view].tolist()
            people.append(
                np.pad(places[in_view], ((0, 0), (0, POINT - 2)), constant_values=LEAST_RADIUS)
            )
        record = Record(time, frames, np.array(cameras, np.int64), np.concatenate(people))
        self._history = (*self._history[1 - HISTORY :], record)
        confirmed = np.array(likelihoods)[:, None] > LIKELIHOODS[[LOOSE, TIGHT]]
        judge.hear(time, Sightings(record.cameras, record.people[:, :3].copy(), confirmed), self)

    def _people_without(self, camera: int) -> Floats:
        if camera not in self._people:
            others = [None if view == camera else each for view, each in enumerate(self._witnesses)]
            self._people[camera] = self._qm.detect(others).people[:, :2].copy()
        return self._people[camera]

    def _take(self, camera: int, shot: Shot) -> Mask | None:
        """Note a camera's shot. Returns its mask, unless that is all foreground."""
        if shot.fault:
            since = self._shown[camera].since if camera in self._shown else self._time
            self._shown[camera] = Diagnosis(*shot.fault, since, needs=0)
        elif shot.mask is not None:
            self._shown.pop(camera, None)
        if (
            shot.mask is None
            or (count := np.count_nonzero(shot.mask)) > MAX_FOREGROUND * shot.mask.size
        ):
            return None
        since = self._frames[camera].since
        if not _repeats(shot, self._firsts[camera]):
            self._firsts[camera], since = shot, self._time
        report = np.packbits(shot.mask, axis=1) if count else NO_FRAME.report
        self._frames[camera] = Frame(self._time, 0.0, NO_FRAME.points, report, since, 0)
        return shot.mask

    def _blank(self, camera: int) -> Mask:
        return np.zeros(self._rig.lenses[camera].size[::-1], np.uint8)

    def signs(self) -> Mapping[int, Diagnosis]:
        """What pictures show, and masks that stay while others change and agree on nobody."""
        lasting = self._time - BRIEFEST
        signs = {c: each for c, each in self._shown.items() if (each.since or 0) <= lasting}
        present = {
            c: f for c, f in enumerate(self._frames) if f.time == self._time and len(f.report)
        }
        for camera, frame in present.items():
            others = [present[c] for c in self.judge.overlaps.of(camera).tolist() if c in present]
            if frame.since <= lasting and any(each.since == self._time for each in others):
                masks = list(self._witnesses)
                masks[camera] = mask = self._firsts[camera].mask
                places = self._qm.detect(masks).people[:, :2].copy()
                if (
                    mask is not None
                    and np.isnan(self._qm.likelihoods_in(camera, mask, places)).all()
                ):
                    signs[camera] = Diagnosis("frozen", REPEATS, frame.since)
        return signs

    def diagnose(self, camera: int, since: float) -> Diagnosis | None:
        width, eye = self._rig.lenses[camera].size[0], self._rig.eyes[camera]

        def confirmed(frames: Sequence[Frame], seen: Series, gap: float, causes: Floats) -> Floats:
            counts = np.zeros((len(causes), 2))
            for frame in frames:
                cause, people, _ = supposed(frame.time, seen, gap, eye, causes)
                mask = np.unpackbits(frame.report, axis=1, count=width)
                found = self._qm.likelihoods_in(camera, mask, people[:, :2].copy())
                np.add.at(counts, cause, np.c_[found > LIKELIHOODS[TIGHT], ~np.isnan(found)])
            return counts

        history = [record for record in self._history if camera in record.frames]
        return diagnosis_of(camera, since, history, Trial(eye, confirmed, REPEATS))


def _repeats(shot: Shot, first: Shot) -> bool:
    """Whether a shot repeats an earlier one. Empty masks do so only if their pictures do."""
    if shot.mask is None or first.mask is None:
        return False
    if shot.picture is None or first.picture is None:
        return bool(shot.mask.any()) and np.array_equal(shot.mask, first.mask)
    if np.count_nonzero(shot.mask & first.mask) < OVERLAP * np.count_nonzero(
        shot.mask | first.mask
    ):
        return False
    return bool(abs(shot.picture[::4, ::4].astype(int) - first.picture[::4, ::4]).mean() < LEVELS)
