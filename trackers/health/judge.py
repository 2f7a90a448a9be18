"""The judge, which opens and closes faults, and says which cameras to trust.

It knows nothing of boxes or pictures. At each moment it is told whom each camera confirms, and it
asks the `Evidence` for a diagnosis only when a camera has stopped agreeing with the others.
"""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import shapely
from numpy.typing import ArrayLike

from camnet.sim.arrays import Bools, Ints, offsets_of
from camnet.trackers.health.agreement import ALARM, LOOSE, SUSPECT, TIGHT, Agreement, Rate
from camnet.trackers.health.diagnosis import Record
from camnet.trackers.health.faults import BESIDE, Diagnosis, Fault

MOMENT = 0.25
"""About so many seconds lie between the moments at which cameras are compared."""
HISTORY = 64
"""So many moments are kept for a diagnosis."""
BRIEFEST = 2.0
"""Seconds. A disagreement that is over sooner is no fault."""
REVIEW, SETTLING = 0.49, 8.0
"""Seconds between diagnoses, and for which a new fault's may change as more evidence comes."""
PAUSE = 6.0
"""The suspicion at which a camera goes unused for up to SETTLING seconds, if others are calm."""
CALM = 0.6
"""A witness is believed against a camera if its own suspicion is under this share of that one's."""
AGREED = 8
"""A camera that has placed so many people tightly was once aligned."""
ENOUGH, INEXACT, EXACT, LASTING = 40, 0.55, 0.7, 60.0
"""After ENOUGH sightings, a camera that places under INEXACT of them tightly is misaligned, until
it places EXACT of them so, and LASTING seconds have passed."""
PASSING, ITS_OWN = ("frozen", "silent"), ("frozen", "silent", "image_size")
"""The faults that end as soon as their sign does, and those that can only be the camera's own."""
MOST_KEPT = 10_000
"""So many faults that have ended are remembered."""


class Evidence(Protocol):
    """What the cameras' frames show, up to the present moment."""

    def signs(self) -> Mapping[int, Diagnosis]:
        """The cameras whose frames now show a fault with no need of a witness, as by repeating."""

    def diagnose(self, camera: int, since: float) -> Diagnosis | None:
        """What has been wrong with a camera since then, or None if nothing seems to be."""


class Overlaps:
    """Which cameras' views overlap: camera c's are `cameras[offsets[c] : offsets[c + 1]]`."""

    def __init__(self, views: ArrayLike) -> None:
        first, second = (tree := shapely.STRtree(views)).query(views, "intersects")
        order = np.lexsort((second, first))
        order = order[first[order] != second[order]]
        self.cameras: Ints = second[order]
        self.offsets = offsets_of(np.bincount(first[order], minlength=len(tree.geometries)))

    def of(self, camera: int) -> Ints:
        return self.cameras[self.offsets[camera] : self.offsets[camera + 1]]


class Judge:
    """Keeps the list of faults. A faulty camera is not `trusted`, if the fault is surely its own.

    Unless it `drops` them, faulty cameras are no witnesses, but are still `used` by the tracker.
    """

    def __init__(self, names: Sequence[str], views: ArrayLike, rate: Rate, drops: bool) -> None:
        self._names, self._drops, self.agreement = names, drops, Agreement(len(names))
        self.use_views(views, rate)
        self.history: tuple[Record, ...] = ()
        self.trusted, self._is_faulty = np.ones(len(names), bool), np.zeros(len(names), bool)
        self._is_paused = np.zeros(len(names), bool)
        """The suspects that go unused until it is clear whether they are faulty."""
        self._open: dict[int, Fault] = {}
        self._inexact: dict[int, Fault] = {}
        """The cameras that are slightly misaligned, and are used and watched as the others are."""
        self._signed: set[int] = set()
        """Those whose faults are certain, for as long as their signs last."""
        self._ended: tuple[Fault, ...] = ()
        self._agreed_at = np.full(len(names), math.inf)
        """When each camera had first been seen to agree with the others."""
        self._is_new = np.ones(len(names), bool)
        """Whether it has yet to be checked for a fault that it has had from the beginning."""
        self._began, self._reviewed = math.inf, -math.inf

    def use_views(self, views: ArrayLike, rate: Rate) -> None:
        """Take the ground that each camera now sees."""
        self.overlaps = Overlaps(views)
        self.agreement.use_views(np.nan_to_num(shapely.bounds(views)), rate)

    def __deepcopy__(self, memo: dict[int, object]) -> "Judge":
        memo |= {id(same): same for same in (self._names, self.overlaps, self.history, self._ended)}
        (twin := object.__new__(Judge)).__dict__ = copy.deepcopy(vars(self), memo)
        return twin

    @property
    def used(self) -> Bools:
        """Which cameras' frames are to be used from now on."""
        return (self.trusted & ~self._is_paused) | (not self._drops)

    @property
    def faults(self) -> list[Fault]:
        """All the faults so far, in order of their starts."""
        every = [*self._ended, *self._open.values(), *self._inexact.values()]
        return sorted(every, key=lambda fault: (fault.start, fault.camera))

    def hear(self, record: Record, evidence: Evidence) -> None:
        """Take one moment's sightings, which only `trusted` cameras may have been witnesses to."""
        time, _, sightings = record
        self.history = (*self.history[1 - HISTORY :], record)
        changed, signs = self.agreement.add(time, sightings, self._is_faulty), evidence.signs()
        self._began = min(self._began, time)
        if is_review := time >= self._reviewed + REVIEW:
            self._reviewed = time
            self._review_alignment(time, evidence)
        for camera in self._signed - {*signs}:
            self._close(camera, time, time)
        for camera, sign in signs.items():
            if camera in self._open and self._open[camera].fault != sign.fault:
                self._close(camera, time, time)
            if camera not in self._open:
                self._accuse(camera, sign, time, time)
            if not sign.needs:
                self._signed.add(camera)
        suspects = sorted({*changed, *self._open} - {*signs})
        for camera in sorted(suspects, key=lambda each: -float(self.agreement.suspicion(each))):
            if camera in self._open:
                self._follow(self._open[camera], camera in changed, is_review, time, evidence)
            elif is_review and time >= (since := self.agreement.changed_at(camera)) + BRIEFEST:
                self._weigh(camera, evidence.diagnose(camera, since), since, time)
        self._is_paused[:] = False
        for camera in np.flatnonzero(self.agreement.suspicion() >= PAUSE).tolist():
            is_new = time < self.agreement.changed_at(camera) + SETTLING
            self._is_paused[camera] = is_new and self._calm_witnesses(camera) >= 2

    def _weigh(self, camera: int, found: Diagnosis | None, since: float, time: float) -> None:
        """Open a fault if a camera is suspect enough. While others are too, it waits for more."""
        suspicion = self.agreement.suspicion(camera)
        if not found or suspicion < found.needs:
            return
        is_alone = len(self._witnesses(camera)) < 2
        if suspicion >= ALARM or is_alone or self._is_clear(camera, found):
            self._accuse(camera, found, since, time)

    def _follow(
        self, fault: Fault, agrees: bool, is_review: bool, time: float, evidence: Evidence
    ) -> None:
        """Close a fault that is over, or give a new one a better diagnosis."""
        camera = fault.camera
        if fault.fault in PASSING:
            found = evidence.diagnose(camera, max(fault.start, time - BRIEFEST))
            if not found or found.fault != fault.fault:
                self._close(camera, time, time)
                self.agreement.restart(camera, time, ALARM / 2)  # it may be back with another fault
        elif agrees:
            found = evidence.diagnose(camera, since := self.agreement.changed_at(camera))
            if found and (found.fault != "misaligned" or fault.fault == "misaligned"):
                self.agreement.restart(camera, time)  # it agreed by chance
            else:
                self._close(camera, since, time)
        elif is_review and time < fault.noticed + SETTLING:
            found = evidence.diagnose(camera, fault.start)
            if found and found.fault not in (*PASSING, "misaligned"):
                self._record(camera, found, fault.start, fault.noticed, not self.trusted[camera])

    def _accuse(self, camera: int, found: Diagnosis, since: float, time: float) -> None:
        """Open a fault. The camera is dropped only if it is clear that the fault is its own."""
        since, noticed = since if found.since is None else found.since, time
        last = next((each for each in self._ended[::-1] if each.camera == camera), None)
        if last and since <= last.end + BRIEFEST and last.end < last.start + SETTLING:
            # One fault can begin as another: a clock that jumps ahead leaves a gap, for instance.
            self._ended = tuple(each for each in self._ended if each is not last)
            since, noticed = last.start, last.noticed
        self._record(camera, found, since, noticed, self._is_clear(camera, found))
        self.agreement.restart(camera, time)
        if not self.trusted[camera]:  # it was a witness against these
            others = self._witnesses(camera)
            self.agreement.restart(others[~self._is_faulty[others]], time)

    def _is_clear(self, camera: int, found: Diagnosis) -> bool:
        """Whether a fault is surely this camera's own, and another is left to track with."""
        is_own = found.fault in ITS_OWN or not found.needs or self._calm_witnesses(camera) >= 2
        return bool(is_own and self.trusted.sum() > 1)

    def _calm_witnesses(self, camera: int) -> int:
        others, own = self._witnesses(camera), max(float(self.agreement.suspicion(camera)), SUSPECT)
        is_calm = self.agreement.suspicion(others) < CALM * own
        return int(np.sum(is_calm & ~self._is_faulty[others]))

    def _record(
        self, camera: int, found: Diagnosis, start: float, noticed: float, is_clear: bool
    ) -> None:
        self.trusted[camera], self._is_faulty[camera] = not is_clear, True
        detail = found.detail if is_clear else f"{found.detail}; {self._doubt(camera)}"
        drops, kind = is_clear and self._drops, found.fault
        if kind == "moved" and found.needs and self._agreed_at[camera] >= start:
            kind = "misaligned"
        self._open[camera] = Fault(camera, kind, start, noticed, math.inf, detail, drops)

    def _close(self, camera: int, end: float, time: float) -> None:
        fault = self._open.pop(camera)
        self._signed.discard(camera)
        self._ended = (*self._ended[1 - MOST_KEPT :], fault._replace(end=max(end, fault.noticed)))
        self.trusted[camera], self._is_faulty[camera] = True, False
        self.agreement.restart(camera, time)

    def _witnesses(self, camera: int) -> Ints:
        others = self.overlaps.of(camera)
        return others[self.trusted[others]]

    def _doubt(self, camera: int) -> str:
        if not len(others := self._witnesses(camera)):
            return "there is no other camera to check it against"
        names = " or ".join(self._names[other] for other in others[:4])
        return f"camnet cannot tell whether this camera is wrong, or {names}"

    def _review_alignment(self, time: float, evidence: Evidence) -> None:
        """Note the cameras that see the same people as the others, but never in quite the place."""
        totals = self.agreement.totals
        shares = totals[:, TIGHT] / np.maximum(totals[:, LOOSE], 1)
        agrees = (totals[:, TIGHT] >= AGREED) & (shares > INEXACT)
        self._agreed_at[agrees & (self._agreed_at > time)] = time
        for camera, fault in list(self._inexact.items()):
            if shares[camera] > EXACT and time > fault.noticed + LASTING:
                self._ended += (self._inexact.pop(camera)._replace(end=time),)
        for camera in np.flatnonzero((totals[:, 2] >= ENOUGH) & self._is_new).tolist():
            self._is_new[camera] = False
            if camera in self._open:
                continue
            found = evidence.diagnose(camera, self._began)
            if found and found.needs < ALARM and found.fault != "misaligned":
                self._accuse(camera, found, self._began, time)
            elif shares[camera] < INEXACT:
                detail = BESIDE + f"; {self._doubt(camera)}" * (len(self._witnesses(camera)) < 2)
                spell = self._began, time, math.inf
                self._inexact[camera] = Fault(camera, "misaligned", *spell, detail, False)
