"""Detection metrics: estimates matched to the truth frame by frame, with no regard to identity."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from camnet.scenarios.limits import MAX_PAIRS_A_FRAME, refuse_over
from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.assignment import assign


class Sightings(NamedTuple):
    """Positions in numbered frames."""

    frames: Ints
    points: Floats


def by_frame(truth: Sightings, estimates: Sightings) -> Iterator[tuple[Ints, Ints, Floats]]:
    """For each frame that has both, in order: the rows of each, and the distances between them."""
    shared = np.intersect1d(truth.frames, estimates.frames)
    sides = []
    for frames in (truth.frames, estimates.frames):
        order = frames.argsort(kind="stable")
        first, stop = (frames[order].searchsorted(shared, side) for side in ("left", "right"))
        sides.append([order[a:b] for a, b in zip(first.tolist(), stop.tolist(), strict=True)])
    for real, found in zip(*sides, strict=True):
        advice = "check the frame or time column"
        refuse_over(len(real) * len(found), MAX_PAIRS_A_FRAME, "pairs in one frame", advice)
        gaps = truth.points[real, None] - estimates.points[found]
        yield real, found, np.hypot(gaps[..., 0], gaps[..., 1])


def match(truth: Sightings, estimates: Sightings, radius: float) -> Ints:
    """Each estimate's row of the truth, or −1: most matches first, then least distance."""
    matched = np.full(len(estimates.frames), -1)
    for real, found, distances in by_frame(truth, estimates):
        rows, columns = assign(np.where(distances <= radius, len(real) + 1 - distances / radius, 0))
        matched[found[columns]] = real[rows]
    return matched


def within(points: Floats, region: Sequence[float] | None) -> Bools:
    if region is None:
        return np.ones(len(points), bool)
    return np.asarray(((points >= region[:2]) & (points <= region[2:])).all(axis=1))


def detection_metrics(
    truth: Sightings,
    estimates: Sightings,
    radius: float,
    region: Sequence[float] | None = None,
    findable: Bools | None = None,
) -> dict[str, float]:
    """The QM paper's seven metrics, NaN where undefined.

    Everything is matched first. Then only truths in `region` that are `findable` count, and only
    unmatched estimates in `region`.
    """
    matched = match(truth, estimates, radius)
    counted = within(truth.points, region) & (True if findable is None else findable)
    hits = np.flatnonzero(np.append(counted, False)[matched])
    false = int(np.count_nonzero((matched < 0) & within(estimates.points, region)))
    real = int(counted.sum()) or math.nan
    distance = np.hypot(*(estimates.points[hits] - truth.points[matched[hits]]).T).sum()
    mdr, fdr = (real - len(hits)) / real, false / real
    return {
        "mdr": mdr,
        "fdr": fdr,
        "ter": mdr + fdr,
        "precision": len(hits) / (len(hits) + false or math.nan),
        "recall": len(hits) / real,
        "moda": 1 - mdr - fdr,
        "modp": 1 - float(distance) / radius / (len(hits) or math.nan),
    }
