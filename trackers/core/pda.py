"""Probabilistic data association (PDA) of one track with one camera's scan.

From Bar-Shalom, Daum and Huang, "The probabilistic data association filter", IEEE Control Systems
Magazine 29(6), 2009.

That filter takes P_D as one number, though it depends on where the target is. With *negative
information*, Bayes' rule is applied to P_D(x), which is the detection rate in the view and 0
outside. Two things change. A detection weighs the detection rate, since what was seen is in view.
And the hypothesis "no detection" is the prior times 1 − P_D(x) P_G, which moves out of the view.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.jit import borrowed, inline, kernel
from camnet.sim.models.sensor import SensorModel
from camnet.sim.protocols import TrackerContext
from camnet.sim.world.geometry import FieldsOfView, outline_of
from camnet.trackers.core.gating import Pairs, density, gate_size, gated_pairs, noise_of, point_of
from camnet.trackers.core.gaussians import load
from camnet.trackers.core.jpda import LEAST_MISS, joint_odds
from camnet.trackers.core.linalg import ZERO, ZERO_VEC, Mat, Vec, inv, outer, padded
from camnet.trackers.core.scans import CameraScan
from camnet.trackers.pd.exact import reweighed
from camnet.trackers.pd.factors import PdFactors
from camnet.trackers.pd.model import METHODS, PdModel, integrates, pd_at, pd_model

NOISE, RATE, CLUTTER_DENSITY = 0, 3, 4
"""A camera's row in a sensor table: R's xx, xy and yy, its detection rate or fixed P_D, and λ."""
BLURS = CLUTTER_DENSITY + 1
"""PDA's extra column: whether the mass in view is taken under S = A + R, or under A alone."""
LEAST_NONE, MOST_NONE = 1e-30, 1e150
"""Bounds on the weight of "no detection" against the nearest one's, which keep the odds finite."""


class PdaModel(NamedTuple):
    """What PDA assumes of the cameras. It is flat, as nested records are slow to pass to numba."""

    sensors: Floats
    """The sensor table, with the column BLURS."""
    edges: Floats
    triangles: Floats
    offsets: Ints
    """These three are the `FieldsOfView` that P_D is integrated over."""
    pd_method: int
    rules: Floats
    gate_probability: float
    """P_G, the share of true detections in the gate."""
    gate: float
    """The gate's size, as a squared Mahalanobis distance."""
    is_joint: bool
    negative_information: bool


class Pda:
    """All that a tracker works out from its cameras for PDA: the model, and the factors on P_D."""

    def __init__(self, context: TrackerContext, params: Any, sensor: SensorModel) -> None:
        is_joint = getattr(params, "association", None) == "joint"
        self.factors = PdFactors(context, params.pd, sensor, compete=is_joint)
        pd = pd_model(self.factors.sensor.views, params.pd, 1)
        negative = getattr(params, "negative_information", False) and integrates(params.pd)
        if negative:  # the moments of a miss are those of the position, so its mass must be too
            self.factors.blurs[:] = False
        self.model = PdaModel(
            np.column_stack([sensor_table(sensor, params.pd), self.factors.blurs]),
            *pd.views,
            pd.method,
            pd.rules,
            float(params.gate),
            gate_size(params.gate),
            is_joint,
            negative,
        )


def sensor_table(sensor: SensorModel, pd: float | str) -> Floats:
    """The sensor model as a table with a row per camera."""
    rates = sensor.detection_rate
    rates = rates if pd in METHODS else np.full(len(rates), pd_model(sensor.views, pd, 1).rate)
    return np.column_stack([sensor.noise_rows, rates, sensor.clutter_density])


@inline
def track_pd(model: PdaModel, camera: int, position: Vec, A: Mat, R: Mat) -> float:
    """A camera's P_D for a predicted position with covariance A, before the track's factor."""
    views = FieldsOfView(model.edges, model.triangles, model.offsets)
    pd = PdModel(model.pd_method, model.sensors[camera, RATE], views, model.rules)
    return pd_at(pd, camera, position, A + R if model.sensors[camera, BLURS] else A)


@kernel
def association_odds(tracks: Floats, model: PdaModel, scan: CameraScan, factors: Floats) -> Pairs:
    """Each track's odds βₙ / β₀ for each detection in its gate, by PDA or by JPDA.

    With innovation dₙ, a detection weighs P_D N(dₙ; 0, S), and "none of them" weighs
    λ (1 − P_D P_G). `factors` are on each track's P_D, and are empty if all are 1.
    """
    pairs = gated_pairs(tracks, scan.R, scan.points, scan.covs, model.gate)
    _weigh(tracks, model, scan, factors, pairs)
    if model.is_joint:
        return joint_odds(pairs, model.sensors[scan.camera, CLUTTER_DENSITY], len(scan.points))[0]
    return pairs


@inline
def _weigh(
    tracks: Floats, model: PdaModel, scan: CameraScan, factors: Floats, pairs: Pairs
) -> None:
    """Turn the pairs' distances into PDA's odds, or for JPDA into those odds times λ."""
    pairs = borrowed(pairs)
    (offsets, _, values), clutter = pairs, model.sensors[scan.camera, CLUTTER_DENSITY]
    for track in range(len(tracks)):
        own = values[offsets[track] : offsets[track + 1]]
        if not len(own):
            continue  # whatever P_D is, so it is not computed
        x, P = load(tracks[track])
        factor = factors[track] if len(factors) else 1.0
        pd = factor * track_pd(model, scan.camera, x.position, P.position, scan.R)
        S, missed = P.position + scan.R, 1 - pd * model.gate_probability
        if model.negative_information:
            pd = factor * model.sensors[scan.camera, RATE]
        if model.is_joint:
            for pair in range(len(own)):
                own[pair] = pd / max(missed, LEAST_MISS) * density(S, own[pair])
        else:
            _lone_odds(own, S, pd, clutter * missed)


@inline
def _lone_odds(distances: Floats, S: Mat, pd: float, none: float) -> None:
    """Turn one track's distances into odds, by way of the nearest, so that not all underflow."""
    nearest = math.inf
    for pair in range(len(distances)):
        nearest = min(nearest, distances[pair])
    none = min(none / (pd * density(S, nearest)), MOST_NONE) if none > 0 else 0.0
    best = 1 / max(none, LEAST_NONE) if pd > 0 else 0.0
    for pair in range(len(distances)):
        further = distances[pair] - nearest
        distances[pair] = best * math.exp(-further / 2) if further else best


class Miss(NamedTuple):
    """A track's position, given that a scan holds no detection of it."""

    move: Vec
    A: Mat


@inline
def after_miss(
    position: Vec, A: Mat, model: PdaModel, camera: int, factors: Floats, track: int
) -> Miss:
    """What a miss makes of a predicted position. Without negative information it stays as it is."""
    if not model.negative_information:
        return Miss(ZERO_VEC, A)
    pd = model.sensors[camera, RATE] * (factors[track] if len(factors) else 1.0)
    view = outline_of(FieldsOfView(model.edges, model.triangles, model.offsets), camera)
    in_view = max(1 - pd * model.gate_probability, LEAST_MISS)
    _, move, after = reweighed(view, position, A, in_view, 1.0)
    return Miss(move, after)


class PdaUpdate(NamedTuple):
    """What one scan says of one track's position."""

    informs: bool
    """Whether the scan changes the track at all."""
    detects: bool
    """Whether any detection may be the track's."""
    y: Vec
    """The innovation, Σ βₙ dₙ + β₀ d₀. The position moves by K y."""
    R: Mat
    """The noise. Where detections have their own, it is their mean, weighted by βₙ."""
    K: Mat
    """The position's gain, A (A + R)⁻¹."""
    after: Mat
    """The position's covariance after the update."""


@inline
def pda_update(
    position: Vec, A: Mat, miss: Miss, scan: CameraScan, odds: Pairs, track: int
) -> PdaUpdate:
    """Combine a track's detections and its miss, for a predicted position with covariance A.

    The miss has covariance A₀, and counts as the innovation d₀ that would move the position as far.
    The covariance becomes

        β₀ A₀ + (1 − β₀) K R + K (Σ βₙ dₙ dₙᵀ + β₀ d₀ d₀ᵀ − y yᵀ) Kᵀ.

    With A₀ = A and d₀ = 0 that equals the usual form, but as a sum of positive terms it stays
    positive when A is many orders of magnitude above R.
    """
    offsets, detections, weights = odds
    own, some, noise = range(offsets[track], offsets[track + 1]), 0.0, ZERO
    for pair in own:
        noise += weights[pair] * noise_of(scan.R, scan.covs, detections[pair])
        some += weights[pair]
    if not (some > 0 or miss.A != A):
        return PdaUpdate(False, False, ZERO_VEC, scan.R, ZERO, A)
    R = noise / some if len(scan.covs) and some > 0 else scan.R
    K = A @ inv(A + R)
    # Welford's update of a weighted mean and scatter, begun with the miss, which has weight 1.
    total, y, scatter = 1.0, miss.move + R @ (inv(A) @ miss.move), ZERO
    for pair in own:
        deviation = point_of(scan.points, detections[pair]) - position - y
        share = weights[pair] / (total + weights[pair])
        y += share * deviation
        scatter += total * share * outer(deviation, deviation)
        total += weights[pair]
    after = (miss.A + some * (K @ R) + K @ scatter @ K.T) / total
    return PdaUpdate(True, some > 0, y, R, K, padded(after, after))
