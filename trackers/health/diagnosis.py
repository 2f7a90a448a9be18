"""Why a camera's detections do not agree with the others': each cause is tried on recent frames.

A cause is a lag, a turn or a shift of the camera, or another size of image. Its score is the
log-likelihood ratio that, allowing for it, the camera confirms people as usual and not by chance.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from camnet.sim.arrays import Floats, Ints, offsets_of
from camnet.sim.jit import kernel
from camnet.sim.searching import count_below
from camnet.trackers.health.agreement import ALARM, SUSPECT
from camnet.trackers.health.faults import BESIDE, ELSEWHERE, Diagnosis
from camnet.trackers.health.witnesses import POINT, Witnessed

RARELY, FEW = 0.2, 0.3
"""A camera that reports anything in under a share RARELY of its frames is silent. One that confirms
under a share FEW of people, for no cause that is found, has moved."""
LATEST = 20
"""So many of a camera's latest frames are tried."""
LONGEST_LAG = 8.0
TURNS = np.radians(np.concatenate([np.arange(1, 8, 0.5), np.arange(8, 31)]))
SHIFTS = 0.3 * (np.indices((11, 11)).reshape(2, -1).T - 5)
"""The errors that are looked for: seconds, radians either way, and metres in x and y."""
USUAL, LEAST_CHANCE, MOST_CHANCE = 0.65, 0.1, 0.4
"""The share of people that a sound camera confirms tightly, and bounds on that by chance."""
LIKELY, SURE, CROWD = 8.0, 16.0, 2.0
"""A cause is named if it scores LIKELY more than chance and than any slight cause. It needs less
suspicion if it scores SURE more, with a CROWD in view on average: one person's boxes may be off."""
MOST = 0.5
"""A cause must also take the share confirmed from what chance may give to over this. Where people
stand still, any lag confirms many, and one of all that are tried will gain a few by chance."""
SLIGHT = 0.35
"""Metres, or seconds. Sound cameras are off by up to so much, in parts of their views."""


class Frame(NamedTuple):
    """One camera's frame at a moment."""

    time: float
    interval: float
    points: Floats
    """The detections in its view, as in `witnesses`."""
    report: NDArray[Any]
    """All that it reported: boxes, points, or a packed mask. It has no rows if that is nothing."""
    since: float
    """When it first reported just that."""
    stopped: int
    """How many of those detections were then new."""


NO_FRAME = Frame(-math.inf, 0.0, np.empty((0, POINT)), np.empty((0, 4)), math.inf, 0)


class Record(NamedTuple):
    """One moment: the cameras' frames, and the sightings in their views."""

    time: float
    frames: dict[int, Frame]
    sightings: Witnessed


class Series(NamedTuple):
    """Points at ascending times. Those of time i are `points[offsets[i] : offsets[i + 1]]`."""

    times: Floats
    offsets: Ints
    points: Floats


class Trial(NamedTuple):
    """How causes are tried on one camera's frames."""

    eye: Floats
    confirms: Callable[[Frame, Floats, Floats], Floats]
    """From a frame, some people, and how far apart in time those were seen: 1 for each that the
    frame confirms tightly, 0 for each that it does not, and NaN where it has no say."""
    frozen: str
    """The words for frames that repeat."""
    resized: Callable[[Sequence[Frame]], Iterable[tuple[str, list[Frame]]]] = lambda frames: ()
    """The frames as read for each other size of image, with the words for that."""


def diagnosis_of(
    camera: int, since: float, history: Sequence[Record], trial: Trial
) -> Diagnosis | None:
    """The cause that explains a camera's frames since then, if any does."""
    frames = [one.frames[camera] for one in history if one.time >= since and camera in one.frames]
    reporting = [frame for frame in frames if len(frame.report)]
    times = np.array([one.time for one in history])
    people = [seen.people[seen.cameras == camera] for *_, seen in history]
    counts = np.array([len(own) for own in people], np.int64)
    crowd = counts[times >= since].sum() / max((times >= since).sum(), 1)
    needs = ALARM / (2 if crowd >= CROWD else 1)
    if len(frames) > 2 and frames[-1].since <= frames[-3].time:
        return Diagnosis("frozen", trial.frozen, frames[-1].since, SUSPECT if reporting else needs)
    is_back = sum(len(frame.report) > 0 for frame in frames[-2:]) == 2
    if len(reporting) <= RARELY * len(frames) and not is_back:
        detail = "it reports nobody, where the other cameras see people"
        return Diagnosis("silent", detail, None, needs)
    if len(history) < 2 or not crowd:
        return None
    seen = Series(times, offsets_of(counts), np.concatenate(people))
    found, lead, share = _best_cause(reporting[-LATEST:], seen, trial)
    if lead >= SURE and crowd >= CROWD:
        return found._replace(needs=ALARM / 2 if found.fault == "misaligned" else SUSPECT)
    if lead >= LIKELY:
        return found
    return Diagnosis("moved", ELSEWHERE) if share < FEW else None


def _best_cause(
    frames: Sequence[Frame], seen: Series, trial: Trial
) -> tuple[Diagnosis, float, float]:
    """The cause that scores best, by how much it leads, and the share confirmed without it."""
    causes = _causes(gap := float(np.median(np.diff(seen.times))))

    def counted(frames: Sequence[Frame], causes: Floats) -> Floats:
        """For each cause, how many of the people `supposed` are confirmed, and of how many."""
        counts = np.zeros((len(causes), 2))
        for frame in frames:
            cause, people, apart = supposed(frame.time, seen, gap, trial.eye, causes)
            votes = trial.confirms(frame, people, apart)
            counts[:, 0] += np.bincount(cause, votes == 1, len(causes))
            counts[:, 1] += np.bincount(cause, votes >= 0, len(causes))
        return counts

    counts = counted(frames, causes)
    shares = counts[:, 0] / counts[:, 1].clip(1)
    chance = np.clip(np.median(shares), LEAST_CHANCE, MOST_CHANCE)
    hit, miss = np.log([USUAL / chance, (1 - USUAL) / (1 - chance)])
    scores = counts @ (hit - miss, miss)
    reach = np.median(np.hypot(*(seen.points[:, :2] - trial.eye[:2]).T))
    sizes = abs(causes[:, 0]) + abs(causes[:, 1]) * reach + np.hypot(*causes[:, 2:].T)
    best, slight = int(scores.argmax()), max(scores[~(sizes > SLIGHT)].max(), 0)
    (lag, turn, *shift), lead = causes[best], scores[best] - slight
    if lead < LIKELY or shares[0] >= MOST_CHANCE or shares[best] < MOST:
        found, lead = Diagnosis("misaligned", BESIDE), scores[best] - max(scores[0], 0)
    elif lag:
        way = "ahead of" if lag > 0 else "behind"
        found = Diagnosis("clock", f"it is about {abs(lag):.3g} s {way} the others")
    else:
        off = f"{abs(math.degrees(turn)):.2g}°" if turn else f"{math.hypot(*shift):.1f} m"
        found = Diagnosis("moved", f"it sees people about {off} from where the others do")
    for detail, resized in trial.resized(frames) if slight < SURE else ():
        if (own := counted(resized, causes[:1])[0] @ (hit - miss, miss) - slight) > max(lead, 0):
            found, lead = Diagnosis("image_size", detail), own
    return found, float(lead), shares[0]


def _causes(gap: float) -> Floats:
    """Rows of a lag, an angle and a shift in x and y. Each has one of these, and the first none."""
    lags = gap * np.arange(1, LONGEST_LAG / gap + 1)
    return block_diag(np.r_[0, lags, -lags][:, None], np.r_[TURNS, -TURNS][:, None], SHIFTS)


@kernel
def supposed(
    time: float, seen: Series, gap: float, eye: Floats, causes: Floats
) -> tuple[Ints, Floats, Floats]:
    """The people that a frame would show with each cause: the cause, the person, and how far apart
    in time they were `seen`. A cause is a lag, an angle about the `eye`, and a shift in x and y."""
    room, count = len(causes) * np.diff(seen.offsets).max(), 0
    which, people, apart = np.empty(room, np.int64), np.empty((room, POINT)), np.empty(room)
    for cause, (lag, angle, east, north) in enumerate(causes):
        at = count_below(seen.times, time - lag - gap / 2)
        if at == len(seen.times) or seen.times[at] - time + lag > gap / 2:
            continue
        cos, sin = math.cos(angle), math.sin(angle)
        for row in range(seen.offsets[at], seen.offsets[at + 1]):
            person, which[count], apart[count] = people[count], cause, seen.times[at] - time + lag
            for column in range(POINT):
                person[column] = seen.points[row, column]
            if angle:
                x, y = person[0] - eye[0], person[1] - eye[1]
                person[0], person[1] = eye[0] + cos * x - sin * y, eye[1] + sin * x + cos * y
            person[0], person[1], count = person[0] + east, person[1] + north, count + 1
    return which[:count], people[:count], apart[:count]
