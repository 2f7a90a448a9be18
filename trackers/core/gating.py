"""Gating: the detections that a track may have made, and how likely each is."""

import math

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.errors import InputError
from camnet.sim.jit import borrowed, inline, kernel
from camnet.sim.searching import count_below
from camnet.trackers.core.gaussians import load
from camnet.trackers.core.linalg import Mat, Vec, determinant, dot, inv, load_symmetric

Pairs = tuple[Ints, Ints, Floats]
"""A sparse tracks × detections table: each track's first entry, the detections, and the values."""

MAX_GATED_PAIRS = 10_000_000
"""The most pairs of a track and a detection in its gate in a scan. All are held at once."""
TOO_MANY_PAIRS = (
    f"too large to run: over {MAX_GATED_PAIRS:,} pairs of a track and a detection in its gate, in "
    "one scan; use fewer targets or detections (targets.count, sensing.clutter_density), or "
    "narrower gates (tracker.gate, tracker.measurement_noise, tracker.initial_covariance)"
)
SHORT_SCAN = 12
"""In a longer scan, a binary search on x finds the detections that are worth testing."""


def gate_size(probability: float) -> float:
    """The squared Mahalanobis distance that holds this share of true detections."""
    return -2 * math.log1p(-probability) if probability < 1 else math.inf


@inline
def point_of(scan: Floats, detection: int) -> Vec:
    return Vec(scan[detection, 0], scan[detection, 1])


@inline
def noise_of(R: Mat, cov: Floats, detection: int) -> Mat:
    """A detection's own covariance where the scan has them, or else the camera's R."""
    return load_symmetric(cov[detection], 0) if len(cov) else R


@inline
def density(S: Mat, distance: float) -> float:
    """N(d; 0, S), from the squared Mahalanobis distance of d."""
    return math.exp(-distance / 2) / (2 * math.pi * math.sqrt(determinant(S)))


@inline
def gate(
    position: Vec,
    A: Mat,
    R: Mat,
    scan: Floats,
    cov: Floats,
    size: float,
    detections: Ints,
    distances: Floats,
    count: int,
) -> int:
    """List the detections in the gate of a position with covariance A. Returns the new `count`.

    `density(A + R, distance)` is then a listed detection's likelihood. For one with a covariance of
    its own, the listed distance allows for the other normalising constant. Both lists must have
    room for the whole scan.
    """
    S = A + R
    first, right = 0, math.inf
    if len(scan) > SHORT_SCAN and not len(cov):
        reach = math.sqrt(size * S.xx)
        first, right = count_below(scan[:, 0], position.x - reach), position.x + reach
    boxed = count  # most are outside the box around the gate, and are dropped without a branch
    for detection in range(first, len(scan)):
        if scan[detection, 0] > right:
            break
        d, own = point_of(scan, detection) - position, A + noise_of(R, cov, detection)
        detections[boxed] = detection
        boxed += (d.x * d.x <= size * own.xx) & (d.y * d.y <= size * own.yy)
    for place in range(count, boxed):
        detection = detections[place]
        d, own = point_of(scan, detection) - position, A + noise_of(R, cov, detection)
        distance = dot(d, inv(own) @ d)
        if distance <= size:
            distance += math.log(determinant(own) / determinant(S)) if len(cov) else 0.0
            detections[count], distances[count] = detection, distance
            count += 1
    return count


@kernel
def with_room(detections: Ints, values: Floats, pairs: int, more: int) -> tuple[Ints, Floats]:
    """Lists that hold `pairs` gated pairs, lengthened if need be to take `more`."""
    if pairs > MAX_GATED_PAIRS:
        raise InputError(TOO_MANY_PAIRS)
    while pairs + more > len(detections):
        detections, values = (
            np.concatenate((detections, detections)),
            np.concatenate((values, values)),
        )
    return detections, values


@kernel
def gated_pairs(gaussians: Floats, R: Mat, scan: Floats, cov: Floats, size: float) -> Pairs:
    """The table of the distances that `gate` lists, for every row of `gaussians`."""
    offsets = np.zeros(len(gaussians) + 1, np.int64)
    detections, distances = np.empty(4 * len(scan), np.int64), np.empty(4 * len(scan))
    done = _fill(gaussians, 0, R, scan, cov, size, (offsets, detections, distances))
    while done < len(gaussians):
        detections, distances = with_room(detections, distances, offsets[done], len(scan))
        done = _fill(gaussians, done, R, scan, cov, size, (offsets, detections, distances))
    return offsets, detections[: offsets[-1]], distances[: offsets[-1]]


@kernel
def _fill(
    gaussians: Floats, first: int, R: Mat, scan: Floats, cov: Floats, size: float, pairs: Pairs
) -> int:
    """Gate rows from `first` on, for as long as the lists have room. Returns the next row."""
    pairs = borrowed(pairs)
    offsets, detections, distances = pairs
    for row in range(first, len(gaussians)):
        if offsets[row] + len(scan) > len(detections) or offsets[row] > MAX_GATED_PAIRS:
            return row
        x, P = load(gaussians[row])
        offsets[row + 1] = gate(
            x.position, P.position, R, scan, cov, size, detections, distances, offsets[row]
        )
    return len(gaussians)
