"""A plain centralised baseline: Kalman filters, optimal assignment, and counts of hits."""

from itertools import pairwise

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.assignment import assign
from camnet.sim.protocols import Estimates, Setup
from camnet.trackers.association import gate_size
from camnet.trackers.beliefs import motion_matrices
from camnet.trackers.central import Centralised

HITS_TO_CONFIRM = 4
MISSES_TO_HIDE, MISSES_TO_END = 2, 4
"""Steps in a row with no detection. A track that is not confirmed ends at the first."""

TRACK = np.dtype(
    [("name", int), ("x", float, 4), ("P", float, (4, 4)), ("hits", int), ("misses", int)]
)


class Nearest(Centralised):
    """One Kalman filter a track, given its nearest detection. It can find targets by itself."""

    finds_targets = True

    def __init__(self, setup: Setup) -> None:
        self._setup, self._gate = setup, min(gate_size(setup.gate), 1e9)
        self._F, self._Q = motion_matrices(setup)
        self._R = np.diag(setup.measurement_noise)

    def begin(self, members: Ints, seed: int) -> None:
        self._tracks = np.zeros(0, TRACK)

    def start(self, targets: Ints, means: Floats) -> None:
        self._add(targets, means, self._setup.initial_covariance)
        self._tracks.sort(order="name")

    def end(self, targets: Ints) -> None:
        self._tracks = self._tracks[~np.isin(self._tracks["name"], targets)]

    def observe(self, points: Floats, offsets: Ints, up: Bools) -> None:
        self._tracks["misses"] += 1
        ends = offsets[[0, -1]] if self._setup.pool else offsets
        for first, stop in pairwise(ends.tolist()):
            taken = self._update(points[first:stop])
            if self._setup.births:
                new = np.delete(np.arange(first, stop), taken)
                variances = np.append(np.diag(self._R), self._setup.initial_covariance[2:])
                self._add(new, np.column_stack([points[new], np.zeros((len(new), 2))]), variances)

    def _update(self, scan: Floats) -> Ints:
        """Assign one scan by Mahalanobis distance, within the gate. Returns the detections used."""
        x, P = self._tracks["x"], self._tracks["P"]
        precision, d = np.linalg.inv(P[:, :2, :2] + self._R), scan - x[:, None, :2]
        distances = np.einsum("tmi,tmi->tm", d @ precision, d)
        rows, columns = assign(np.maximum(self._gate - distances, 0))
        K = P[rows, :, :2] @ precision[rows]
        x[rows] += np.einsum("tij,tj->ti", K, d[rows, columns])
        keep = np.eye(4) - K @ np.eye(2, 4)  # Joseph's form, which stays positive
        P[rows] = keep @ P[rows] @ keep.mT + K @ self._R @ K.mT
        self._tracks["hits"][rows] += 1
        self._tracks["misses"][rows] = 0
        return columns

    def _add(self, names: Ints, means: Floats, variances: Floats) -> None:
        new = np.zeros(len(names), TRACK)
        new["name"], new["x"], new["P"], new["hits"] = names, means, np.diag(variances), 1
        self._tracks = np.concatenate([self._tracks, new])

    def estimate(self) -> Estimates:
        shown = tracks = self._tracks
        if self._setup.births:
            confirmed, misses = tracks["hits"] >= HITS_TO_CONFIRM, tracks["misses"]
            shown = tracks[confirmed & (misses < MISSES_TO_HIDE)]
            tracks = self._tracks = tracks[misses < np.where(confirmed, MISSES_TO_END, 1)]
        keys = np.column_stack([np.zeros(len(shown)), shown["name"]]).astype(np.int32)
        values = np.column_stack([shown["x"], shown["P"][:, [0, 0, 1], [0, 1, 1]]])
        tracks["x"] = tracks["x"] @ self._F.T
        tracks["P"] = self._F @ tracks["P"] @ self._F.T + self._Q
        return Estimates(keys, values)
