"""How well each camera confirms the people whom the other cameras see in its view.

Each camera's usual share is learnt cell by cell of its view, so a part that is hidden counts for
nothing. Page's CUSUM then tests for a fall to half that share; or, while the camera is
faulty, for a return to it. Someone who stands still counts once, and not in every frame.
"""

import math
from collections.abc import Callable

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.jit import inline, kernel
from camnet.trackers.health.witnesses import AGE, Witnessed

LOOSE, TIGHT = range(2)
"""A camera confirms a person loosely if it sees someone there, and tightly if it also places them
as exactly as its noise allows."""
CELLS, SMALLEST_CELL = 16, 1.0
"""A view has up to so many cells each way, of at least so many metres."""
UNTRIED, TRUST, MEMORY = 0.65, 2.0, 30.0
"""A cell begins at UNTRIED of the stated detection rate, which counts as TRUST sightings. It
remembers about MEMORY of them."""
SUREST, FALLEN = 0.9, 0.5
"""The most that a camera is expected to confirm, and the share of that left when it is faulty."""
SPOTS, STANDING = 64, 1.0
"""A sighting does not count where one of the last SPOTS has been within STANDING seconds."""
SUSPECT, RECOVERED, ALARM = 4.0, 8.0, 22.0
"""The log-likelihood ratios at which a cause is looked for, a fault is over, and one is certain."""
FADING = 30.0
"""The seconds in which evidence that has decided nothing fades by a factor of e."""

CAMERA = np.dtype(
    [
        ("bounds", float, 4),
        ("cell", float, 2),
        ("cells", np.float32, (CELLS * CELLS, 4)),  # loose, tight, sightings, stated rate
        ("totals", float, 3),  # the first three of those, over the view
        ("spots", float, (SPOTS, 3)),  # x, y, and when someone was last there
        ("score", float, 2),  # the CUSUM, loose and tight
        ("since", float, 2),  # when each began to rise
        ("heard", float),  # when it last had a sighting that counted
    ]
)

Rate = Callable[[int, Floats], Floats | float]
"""A camera's stated P_D at some places."""


class Agreement:
    """Each camera's usual agreement with the others, and the evidence that it has changed."""

    def __init__(self, cameras: int) -> None:
        self._cameras = np.zeros(cameras, CAMERA)
        self._cameras["bounds"] = math.nan

    def use_views(self, bounds: Floats, rate: Rate) -> None:
        """Begin afresh with each camera whose view has other `bounds` (cameras, 4) than before."""
        for camera in np.flatnonzero((bounds != self._cameras["bounds"]).any(axis=1)).tolist():
            self._cameras[camera] = np.zeros((), CAMERA)
            own, (low, high) = self._cameras[camera], bounds[camera].reshape(2, 2)
            cell = np.fmax((high - low) / CELLS, SMALLEST_CELL)
            own["bounds"], own["cell"], own["spots"][:, 2] = bounds[camera], cell, -math.inf
            centres = low + cell * (np.indices((CELLS, CELLS)).reshape(2, -1).T + 0.5)
            own["cells"][:, 3] = rate(camera, centres)

    def __deepcopy__(self, memo: object) -> "Agreement":
        twin = object.__new__(Agreement)  # NumPy copies records field by field, which is slow
        twin._cameras = self._cameras.view(np.uint8).copy().view(CAMERA)
        return twin

    def add(self, time: float, sightings: Witnessed, is_faulty: Bools) -> list[int]:
        """Take one moment's sightings. Returns the cameras that are SUSPECT, or have RECOVERED."""
        return _add(self._cameras, time, sightings, is_faulty).tolist()

    def suspicion(self, cameras: Ints | int | slice = np.s_[:]) -> Floats:
        """The evidence that each of these cameras has changed."""
        return self._cameras["score"][cameras].max(axis=-1)

    def changed_at(self, camera: int) -> float:
        """When the evidence of a change began."""
        own = self._cameras[camera]
        return float(own["since"][own["score"].argmax()])

    def restart(self, cameras: Ints | int, time: float, score: float = 0.0) -> None:
        """Forget the evidence of a change, and begin from this `score`."""
        self._cameras["score"][cameras], self._cameras["since"][cameras] = score, time

    @property
    def totals(self) -> Floats:
        """(cameras, 3): the sightings lately confirmed LOOSE and TIGHT, and all of them."""
        return self._cameras["totals"]


@kernel
def _add(cameras: np.ndarray, time: float, sightings: Witnessed, is_faulty: Bools) -> Ints:
    for row, index in enumerate(sightings.cameras):
        camera, x, y = cameras[index], sightings.people[row, 0], sightings.people[row, 1]
        if not _is_new(camera.spots, x, y, sightings.people[row, AGE], time):
            continue
        i = min(max(int((x - camera.bounds[0]) / camera.cell[0]), 0), CELLS - 1)
        j = min(max(int((y - camera.bounds[1]) / camera.cell[1]), 0), CELLS - 1)
        cell, totals = camera.cells[i * CELLS + j], camera.totals
        for level in range(2):
            exactness = totals[TIGHT] / (totals[LOOSE] + 2 * TRUST) if level == TIGHT else 1.0
            usual = (cell[level] + TRUST * UNTRIED * cell[3] * exactness) / (cell[2] + TRUST)
            usual = min(usual, SUREST)
            ratio = (1 - FALLEN * usual) / (1 - usual)
            ratio = FALLEN if sightings.confirmed[row, level] else ratio
            score = camera.score[level] * math.exp((camera.heard - time) / FADING)
            if score < 1e-3 or (time > camera.heard + STANDING and score < SUSPECT):
                camera.since[level] = time
            camera.score[level] = max(score + (-1 if is_faulty[index] else 1) * math.log(ratio), 0)
            camera.score[level] = min(camera.score[level], 1.25 * ALARM)
        camera.heard = time
        if not is_faulty[index]:
            _count(cell, sightings.confirmed[row], MEMORY)
            _count(totals, sightings.confirmed[row], CELLS * MEMORY)
    decided, count = np.empty(len(cameras), np.int64), 0
    for index, camera in enumerate(cameras):
        decided[count] = index
        low, high = min(camera.score[0], camera.score[1]), max(camera.score[0], camera.score[1])
        count += camera.heard == time and (
            low >= RECOVERED if is_faulty[index] else high >= SUSPECT
        )
    return decided[:count]


@inline
def _is_new(spots: Floats, x: float, y: float, radius: float, time: float) -> bool:
    """Whether nobody has lately been at this place. Either way, someone is now."""
    oldest, is_new = 0, True
    for spot in range(len(spots)):
        distance = math.hypot(x - spots[spot, 0], y - spots[spot, 1])
        if distance < radius and time < spots[spot, 2] + STANDING:
            is_new = False
            if distance < radius / 2:
                spots[spot, 2] = time
        if spots[spot, 2] < spots[oldest, 2]:
            oldest = spot
    if not is_new or spots[oldest, 2] == time:  # a crowd may have filled them all
        return False
    spots[oldest, 0], spots[oldest, 1], spots[oldest, 2] = x, y, time
    return True


@inline
def _count(counts: Floats, confirmed: Bools, memory: float) -> None:
    kept = min(memory / (counts[2] + 1), 1.0)
    for column in range(3):
        counts[column] = kept * (counts[column] + (confirmed[column] if column < 2 else True))
