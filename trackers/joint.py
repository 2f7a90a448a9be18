"""Joint association: tracks compete for a scan's detections, by loopy belief propagation.

From Williams and Lau, "Approximate evaluation of marginal association probabilities with belief
propagation", IEEE Transactions on Aerospace and Electronic Systems 50(4), 2014.
"""

import math

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.compiled import kernel, lean_kernel
from camnet.trackers.algebra import add, apply, determinant, diagonal, dot, inverse, load_blocks
from camnet.trackers.association import BareSensorModel, named
from camnet.trackers.beliefs import COVARIANCE
from camnet.trackers.pd.model import pd_at

MAX_ITERATIONS, TOLERANCE = 100, 1e-4
MAX_ODDS = 1e12
"""Beyond this, a sum of odds would lose the 1 that stands for "none"."""
LEAST_MISS = 1e-6
"""No detection is taken to be certain, so that a track always has something to fall back on."""


@kernel
def propagate(
    offsets: Ints, point: Ints, densities: Floats, clutter: float, points: int
) -> tuple[Floats, Floats]:
    """Pass messages between tracks and detections until they settle.

    Track t may have made detection point[k], for k from offsets[t] to offsets[t + 1]. The odds of
    that, against its having made none and the detection being false, are ψ = densities[k] /
    `clutter`. The messages are

        μ_tm = ψ_tm / (1 + Σ_{n≠m} ψ_tn ν_nt)   and   ν_mt = 1 / (1 + Σ_{s≠t} μ_sm).

    Returns ψ ν, each pair's odds once the rivals are allowed for; and for each detection the
    probability that no track made it.
    """
    pairs, clutter = len(densities), max(clutter, 1e-300)
    for density in densities:
        clutter = max(clutter, density / MAX_ODDS)
    odds, claim, load = np.empty(pairs), np.empty(pairs), np.empty(points)
    for pair in range(pairs):
        odds[pair] = densities[pair] / clutter
    for _ in range(MAX_ITERATIONS):
        load[:] = 1.0
        for track in range(len(offsets) - 1):
            total = 1.0
            for pair in range(offsets[track], offsets[track + 1]):
                total += odds[pair]
            for pair in range(offsets[track], offsets[track + 1]):
                claim[pair] = densities[pair] / clutter / max(total - odds[pair], 1.0)
                load[point[pair]] += claim[pair]
        settled = True
        for pair in range(pairs):
            new = densities[pair] / clutter / max(load[point[pair]] - claim[pair], 1.0)
            settled &= abs(new - odds[pair]) <= TOLERANCE * new
            odds[pair] = new
        if settled:
            break
    for detection in range(points):
        load[detection] = 1 / load[detection]
    return odds, load


@kernel
def compete(beliefs: Floats, model: BareSensorModel, camera: int, scan: Floats) -> Floats:
    """(tracks, detections + 1): each track's weight for each detection, and last for none."""
    weights = np.zeros((len(beliefs), len(scan) + 1))
    clutter = _weigh(beliefs, model, camera, scan, weights)
    offsets, pairs = np.zeros(len(beliefs) + 1, np.int64), 0
    point, odds = np.empty(weights.size, np.int64), np.empty(weights.size)
    for track in range(len(beliefs)):
        for detection in range(len(scan)):
            if weights[track, detection] > 0:
                point[pairs], odds[pairs] = detection, weights[track, detection]
                pairs += 1
        offsets[track + 1] = pairs
        weights[track, len(scan)] = 1.0
    odds, _ = propagate(offsets, point, odds[:pairs], clutter, len(scan))
    for track in range(len(beliefs)):
        for pair in range(offsets[track], offsets[track + 1]):
            weights[track, point[pair]] = odds[pair]
    return weights


@lean_kernel
def _weigh(
    beliefs: Floats, model: BareSensorModel, camera: int, scan: Floats, out: Floats
) -> float:
    """P_D N(d; 0, S) / (1 − P_D P_G) for each gated pair. Returns the clutter density."""
    sensor = named(model)
    R = diagonal(sensor.noise_x, sensor.noise_y)
    for track in range(len(beliefs)):
        x, y = beliefs[track, 0], beliefs[track, 1]
        S = add(load_blocks(beliefs[track], COVARIANCE)[0], R)
        precision, peak = inverse(S), -1.0
        for point in range(len(scan)):
            d = scan[point, 0] - x, scan[point, 1] - y
            distance = dot(d, apply(precision, d))
            if distance <= sensor.gate:
                if peak < 0:
                    pd = pd_at(sensor.pd, camera, (x, y), S)
                    missed = max(1 - pd * sensor.gate_probability, LEAST_MISS)
                    peak = pd / missed / (2 * math.pi * math.sqrt(determinant(S)))
                out[track, point] = peak * math.exp(-distance / 2)
    return float(sensor.clutter_density[camera])
