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
from camnet.trackers.health.agreement import TIGHT
from camnet.trackers.health.diagnosis import NO_FRAME, Frame, Record, Trial, diagnosis_of
from camnet.trackers.health.faults import Diagnosis
from camnet.trackers.health.judge import BRIEFEST, MOMENT, Judge
from camnet.trackers.health.witnesses import LEAST_RADIUS, POINT, Witnessed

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
        self._rig, settings = rig, detector.settings
        self._qm = QmDetector(rig, replace(settings, grid=max(settings.grid, GRID), tolerant=False))
        self._qm.grid = self._qm.grid._replace(lenses=detector.grid.lenses)
        self.judge = Judge(names, rig.ground, lambda *_: RATE, drops)
        self._time, self._turn = -np.inf, 0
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
        return _only([shot.mask for shot in shots], self.judge.used)

    def _compare(self, shots: Sequence[Shot], are_up: Bools) -> None:
        judge, time, self._people = self.judge, self._time, {}
        masks = [self._take(camera, shot) for camera, shot in enumerate(shots)]
        self._witnesses = _only(masks, judge.trusted)
        is_checked = ~judge.trusted | (judge.agreement.suspicion() > WATCHED)
        self._turn = (self._turn + 1) % len(masks)
        count = len(self._people_without(self._turn)) if are_up[self._turn] else self._count
        is_checked[self._turn] = True
        is_checked |= count < FEWER * self._count  # a faulty witness may be hiding them
        self._count += (count - self._count) / len(masks)
        rows, frames = [np.empty((0, 4))], {}
        for camera in np.flatnonzero(is_checked & are_up).tolist():
            mask, frame = masks[camera], self._frames[camera]
            if mask is None:  # a camera that has long had none has missed everyone
                if not -np.inf < frame.time < time - BRIEFEST / 2:
                    continue
                mask = np.zeros(self._rig.lenses[camera].size[::-1], np.uint8)
                frame = NO_FRAME._replace(time=time, since=time)
            places, frames[camera] = self._people_without(camera), frame
            found = self._qm.likelihoods_in(camera, mask, places)
            rows.append(np.c_[np.full(len(found), camera), places, found][~np.isnan(found)])
        cameras, places, likelihoods = np.hsplit(np.vstack(rows), [1, 3])
        people = np.pad(places, ((0, 0), (0, POINT - 2)), constant_values=LEAST_RADIUS)
        sightings = Witnessed(cameras.ravel().astype(np.int64), people, likelihoods > LIKELIHOODS)
        judge.hear(Record(time, frames, sightings), self)

    def _people_without(self, camera: int) -> Floats:
        if camera not in self._people:
            others = [None if view == camera else each for view, each in enumerate(self._witnesses)]
            self._people[camera] = self._qm.detect(others).places
        return self._people[camera]

    def _take(self, camera: int, shot: Shot) -> Mask | None:
        """Note a camera's shot. Returns its mask, unless that is all foreground."""
        if shot.fault:
            since = self._shown[camera].since if camera in self._shown else self._time
            self._shown[camera] = Diagnosis(*shot.fault, since, needs=0)
        elif shot.mask is not None:
            self._shown.pop(camera, None)
        if shot.mask is None:
            return None
        if (count := np.count_nonzero(shot.mask)) > MAX_FOREGROUND * shot.mask.size:
            return None
        since = self._frames[camera].since
        if not _repeats(shot, self._firsts[camera]):
            self._firsts[camera], since = shot, self._time
        report = np.packbits(shot.mask, axis=1) if count else NO_FRAME.report
        self._frames[camera] = Frame(self._time, 0.0, NO_FRAME.points, report, since, 0)
        return shot.mask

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
                assert mask is not None
                places = self._qm.detect(masks).places
                if np.isnan(self._qm.likelihoods_in(camera, mask, places)).all():
                    signs[camera] = Diagnosis("frozen", REPEATS, frame.since)
        return signs

    def diagnose(self, camera: int, since: float) -> Diagnosis | None:
        def confirms(frame: Frame, people: Floats, apart: Floats) -> Floats:
            mask = np.unpackbits(frame.report, axis=1, count=self._rig.lenses[camera].size[0])
            found = self._qm.likelihoods_in(camera, mask, people[:, :2].copy())
            return np.heaviside(found - LIKELIHOODS[TIGHT], 0)

        history = [record for record in self.judge.history if camera in record.frames]
        trial = Trial(self._rig.eyes[camera], confirms, REPEATS)
        return diagnosis_of(camera, since, history, trial)


def _only(masks: Masks, kept: Bools) -> Masks:
    return [mask if is_kept else None for mask, is_kept in zip(masks, kept, strict=True)]


def _repeats(shot: Shot, first: Shot) -> bool:
    """Whether a shot repeats an earlier one. Empty masks do so only if their pictures do."""
    if shot.mask is None or first.mask is None:
        return False
    if shot.picture is None or first.picture is None:
        return bool(shot.mask.any()) and np.array_equal(shot.mask, first.mask)
    both, either = map(np.count_nonzero, (shot.mask & first.mask, shot.mask | first.mask))
    if both < OVERLAP * either:
        return False
    return bool(abs(shot.picture[::4, ::4].astype(int) - first.picture[::4, ::4]).mean() < LEVELS)
