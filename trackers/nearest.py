"""A plain centralised baseline: Kalman filters, optimal assignment, and counts of hits."""

from itertools import pairwise

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.assignment import assign
from camnet.sim.geometry import in_view
from camnet.sim.protocols import Estimates, Setup
from camnet.trackers.association import gate_size
from camnet.trackers.beliefs import motion_matrices
from camnet.trackers.central import Centralised

HITS_TO_CONFIRM, MOST_HITS = 4, 8
"""A detection adds a hit; a miss by a camera that sees the spot takes one. At 0 a track ends."""
STEPS_TO_HIDE, STEPS_TO_END = 2, 8
"""In a row, with no detection."""

COUNTS = [(name, int) for name in ("name", "hits", "unseen")]
TRACK = np.dtype([*COUNTS, ("confirmed", bool), ("x", float, 4), ("P", float, (4, 4))], align=True)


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
        self._tracks["unseen"] += 1
        ends = offsets[[0, -1]] if self._setup.pool else offsets
        for camera, (first, stop) in enumerate(pairwise(ends.tolist())):
            rows, columns = self._update(points[first:stop])
            if self._setup.births and (self._setup.pool or up[camera]):
                self._count(camera, rows)
                new = np.delete(np.arange(first, stop), columns)
                variances = np.append(np.diag(self._R), self._setup.initial_covariance[2:])
                self._add(new, np.column_stack([points[new], np.zeros((len(new), 2))]), variances)

    def _count(self, camera: int, detected: Ints) -> None:
        tracks = self._tracks
        change = -1 * in_view(self._setup.pool or self._setup.views, camera, tracks["x"].copy())
        change[detected], tracks["unseen"][detected] = 1, 0
        tracks["hits"] = np.minimum(tracks["hits"] + change, MOST_HITS)
        tracks["confirmed"] |= tracks["hits"] >= HITS_TO_CONFIRM
        self._tracks = tracks[tracks["hits"] > 0]

    def _update(self, scan: Floats) -> tuple[Ints, Ints]:
        """Assign one scan within the gate, to confirmed tracks first. Returns the pairs."""
        x, P = self._tracks["x"], self._tracks["P"]
        precision, d = np.linalg.inv(P[:, :2, :2] + self._R), scan - x[:, None, :2]
        gains = np.maximum(self._gate - np.einsum("tmi,tmi->tm", d @ precision, d), 0)
        rows, columns = assign(gains * np.where(self._tracks["confirmed"], 1e3, 1)[:, None])
        K = P[rows, :, :2] @ precision[rows]
        x[rows] += np.einsum("tij,tj->ti", K, d[rows, columns])
        keep = np.eye(4) - K @ np.eye(2, 4)  # Joseph's form, which stays positive
        P[rows] = keep @ P[rows] @ keep.mT + K @ self._R @ K.mT
        return rows, columns

    def _add(self, names: Ints, means: Floats, variances: Floats) -> None:
        new = np.zeros(len(names), TRACK)
        new["name"], new["x"], new["P"], new["hits"] = names, means, np.diag(variances), 1
        self._tracks = np.concatenate([self._tracks, new])

    def estimate(self) -> Estimates:
        shown = tracks = self._tracks
        if self._setup.births:
            shown = tracks[tracks["confirmed"] & (tracks["unseen"] < STEPS_TO_HIDE)]
            tracks = self._tracks = tracks[tracks["unseen"] < STEPS_TO_END]
        keys = np.column_stack([np.zeros(len(shown)), shown["name"]]).astype(np.int32)
        values = np.column_stack([shown["x"], shown["P"][:, [0, 0, 1], [0, 1, 1]]])
        tracks["x"] = tracks["x"] @ self._F.T
        tracks["P"] = self._F @ tracks["P"] @ self._F.T + self._Q
        return Estimates(keys, values)
