"""Metrics for tracks that were found, and so must be matched to targets: MOTA, IDF1 and GOSPA."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from camnet.experiments.metrics.matching import Sightings, by_frame, match, within
from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.assignment import assign

LOYALTY = 1000
"""CLEAR MOT keeps the last frame's pair if it can. This is TrackEval's weight for that."""


class Trails(NamedTuple):
    """Sightings, each of a numbered target or track."""

    frames: Ints
    points: Floats
    names: Ints

    @property
    def sightings(self) -> Sightings:
        return Sightings(self.frames, self.points)

    def only(self, rows: Ints | Bools) -> "Trails":
        return Trails(self.frames[rows], self.points[rows], self.names[rows])


def identity_metrics(
    truth: Trails, tracks: Trails, radius: float, region: Sequence[float] | None = None
) -> tuple[dict[str, float], Ints]:
    """The metrics, NaN where undefined; and the target that each estimate matches, or −1.

    With a region, truths outside it do not count, nor do the estimates that match those, nor
    unmatched estimates outside it.
    """
    targets, counted = np.full(len(tracks.frames), -1), np.arange(len(tracks.frames))
    if region is not None:
        rows, inside = (
            match(truth.sightings, tracks.sightings, radius),
            within(truth.points, region),
        )
        is_counted = np.where(
            rows < 0, within(tracks.points, region), np.append(inside, False)[rows]
        )
        truth, tracks, counted = truth.only(inside), tracks.only(is_counted), counted[is_counted]

    frames, sizes = np.unique(np.append(truth.frames, tracks.frames), return_counts=True)
    squares = sizes * radius**2 / 2  # each frame's GOSPA², were nothing assigned
    last_track = np.full(truth.names.max(initial=0) + 1, -1)
    last_turn = np.full(len(last_track), -2)
    matches, switches, close = 0, 0, [np.empty((2, 0), np.int64)]
    for turn, (real, found, distances) in enumerate(by_frame(truth.sightings, tracks.sightings)):
        whose, which, is_close = truth.names[real], tracks.names[found], distances <= radius
        gains = np.maximum(radius**2 - distances**2, 0)
        squares[frames.searchsorted(truth.frames[real[0]])] -= gains[assign(gains)].sum()

        loyal = (last_track[whose, None] == which) & (last_turn[whose, None] == turn - 1)
        rows, columns = assign(is_close * (LOYALTY * loyal + 1 - distances / (2 * radius)))
        before = last_track[whose[rows]]
        matches += len(rows)
        switches += int(np.count_nonzero((before >= 0) & (before != which[columns])))
        last_track[whose[rows]], last_turn[whose[rows]] = which[columns], turn
        targets[counted[found[columns]]] = whose[rows]

        rows, columns = is_close.nonzero()
        close.append(np.stack([whose[rows], which[columns]]))

    real_count, both = len(truth.frames), len(truth.frames) + len(tracks.frames)
    metrics = {
        "gospa": float(np.sqrt(np.maximum(squares, 0)).sum()) / (len(frames) or math.nan),
        "mota": 1 - (both - 2 * matches + switches) / (real_count or math.nan),
        "idf1": 2 * _most_agreement(*np.hstack(close)) / (both or math.nan),
        "id_switches": switches,
    }
    return metrics, targets


def _most_agreement(targets: Ints, tracks: Ints) -> int:
    """Of these close pairs, the most that remain if each target is given to one track for good."""
    from scipy import sparse
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    if not len(targets):
        return 0
    rows, columns = (np.unique(names, return_inverse=True)[1] for names in (targets, tracks))
    counts = sparse.csr_array((np.ones(len(rows)), (rows, columns)))
    # The solver must pair every target, so each has a stand-in track that is worth next to nothing.
    gains = sparse.hstack([counts, 1e-9 * sparse.eye_array(counts.shape[0])], format="csr")
    return round(gains[min_weight_full_bipartite_matching(gains, maximize=True)].sum())
