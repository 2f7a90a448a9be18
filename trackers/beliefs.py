"""One Gaussian a node a live track, and the constant-velocity prediction of it."""

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.compiled import inline
from camnet.sim.protocols import Estimates, Setup
from camnet.trackers.algebra import (
    Blocks,
    State,
    add,
    along,
    diagonal,
    scale,
    store_blocks,
    store_state,
    transpose,
)

COVARIANCE = 4
"""A belief is a row of 14 numbers: the mean, and from this index the covariance."""


class GaussianTracks:
    """The part of a tracker that keeps its live tracks, in order of target."""

    def __init__(self, setup: Setup, nodes: tuple[str, ...]) -> None:
        self.nodes = nodes
        self._motion = np.append(setup.process_noise, setup.step)
        self._new_belief = np.zeros(14)
        self._new_belief[[4, 6, 11, 13]] = setup.initial_covariance

    def begin(self, members: Ints, seed: int) -> None:
        self._targets = np.empty(0, np.int64)
        self._beliefs = np.empty((len(self.nodes), 0, 14))
        self._make_room()

    def start(self, targets: Ints, means: Floats) -> None:
        new = np.empty((len(self.nodes), len(targets), 14))
        new[:] = self._new_belief
        new[:, :, :COVARIANCE] = means
        self._targets = np.concatenate([self._targets, targets])
        self._beliefs = np.concatenate([self._beliefs, new], axis=1)
        self._keep(self._targets.argsort())

    def end(self, targets: Ints) -> None:
        live = np.ones(len(self._targets), bool)
        live[self._targets.searchsorted(targets)] = False
        self._keep(live.nonzero()[0])

    def _keep(self, tracks: Ints) -> None:
        self._targets, self._beliefs = self._targets[tracks], self._beliefs.take(tracks, axis=1)
        self._make_room()

    def _make_room(self) -> None:
        """Size the working arrays for the tracks now alive."""
        keys = np.empty((len(self.nodes), len(self._targets), 2), np.int32)
        keys[:, :, 0], keys[:, :, 1] = np.arange(len(self.nodes))[:, None], self._targets
        self._estimates = Estimates(keys.reshape(-1, 2), np.empty((keys.size // 2, 7)))


def motion_matrices(setup: Setup) -> tuple[Floats, Floats]:
    """F and Q as plain matrices, for trackers that are not compiled."""
    return np.eye(4) + setup.step * np.eye(4, k=2), np.diag(setup.process_noise)


@inline
def report_and_predict(
    x: State, P: Blocks, motion: Floats, estimate: Floats, belief: Floats
) -> None:
    """Write (x, P) into `estimate`, and x⁻ = F x, P⁻ = F P Fᵀ + Q into `belief`.

    `motion` is Q's diagonal and then the step.
    """
    A, B, D = P
    store_state(estimate, x)
    estimate[4], estimate[5], estimate[6] = A[0], A[1], A[3]

    dt = motion[4]
    moved = add(B, scale(dt, D))
    A = add(add(A, scale(dt, add(moved, transpose(B)))), diagonal(motion[0], motion[1]))
    store_state(belief, (along(x[0], dt, x[1]), x[1]))
    store_blocks(belief, COVARIANCE, (A, moved, add(D, diagonal(motion[2], motion[3]))))
