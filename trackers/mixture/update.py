"""What one scan does to the hypotheses, whether its detections are points or boxes.

A track is a mixture Σᵢ wᵢ N(xᵢ, Pᵢ), whose weights add up to r, the probability that it exists.
The update is that of joint integrated PDA, except that a track keeps its alternatives apart:

1. Gating gives each pair of a track and a detection zₘ the likelihood Lₘ = Σᵢ wᵢ fᵢ g(zₘ | xᵢ, Pᵢ),
   where fᵢ is the factor on P_D. This is in points.py and boxes.py.
2. A miss multiplies each hypothesis by 1 − P_D fᵢ P_G inside the view, and by 1 outside it. That
   leaves weights w⁰ᵢ, and the track is unseen with weight u = 1 − r + Σᵢ w⁰ᵢ.
3. The odds that it made zₘ are ψₘ = P_D Lₘ / (u (λ + λ_B)). They have no term for the mass in view,
   since what was seen is in view. JPDA lets the tracks compete, and gives βₘ, and
   β₀ = 1 − Σₘ βₘ.
4. The track branches into its missed hypotheses, with weights β₀ w⁰ᵢ / u, and one hypothesis of
   weight βₘ for each detection.
5. That hypothesis is the moment-matched Kalman update by zₘ, again in points.py and boxes.py.
6. A detection that no track made begins a track, with r = λ_B / (λ + λ_B) times the chance of that.
"""

from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.errors import InputError
from camnet.sim.jit import borrowed, inline, kernel
from camnet.trackers.core.gating import MAX_GATED_PAIRS, TOO_MANY_PAIRS, Pairs
from camnet.trackers.core.gaussians import WEIGHT, copy_row, load, store, with_position
from camnet.trackers.core.jpda import LEAST_MISS, joint_odds
from camnet.trackers.core.linalg import (
    ZERO,
    ZERO_VEC,
    Mat,
    State,
    Vec,
    diagonal,
    symmetric,
)
from camnet.trackers.core.params import REFERENCE_INTERVAL
from camnet.trackers.mixture.hypotheses import (
    CONFIRMED,
    ESTABLISHED,
    ID,
    PRUNE_SHARE,
    existence,
    is_established,
)
from camnet.trackers.mixture.model import Factors, MixtureModel, Sensor
from camnet.trackers.pd.exact import reweighed
from camnet.trackers.pd.model import is_integrated, rule_of_thumb

PRUNED = -1
"""In place of a slot, for a pair that is too unlikely to get a hypothesis."""


class Branches(NamedTuple):
    """The tracks after step 4 of the update."""

    hypotheses: Floats
    """The first `used` rows are taken, and there is room after them for each detection's track."""
    used: int
    pairs: Pairs
    """Each gated pair's probability β."""
    slots: Ints
    """For each pair, the row that is left for its hypothesis, or PRUNED."""
    free: Floats
    """Each detection's probability that no track made it."""
    counts: Floats
    """(tracks, 2): the detections that were made of each, and the number that was expected. Both
    are 0 for a track that is not learnt from."""


@kernel
def room_for_pairs(tracks: int, detections: int) -> Pairs:
    """An empty table for `list_pairs`. Memory that it never writes to costs nothing."""
    room = min(tracks * detections, MAX_GATED_PAIRS) + detections
    return np.zeros(tracks + 1, np.int64), np.empty(room, np.int64), np.empty(room)


@inline
def list_pairs(pairs: Pairs, track: int, L: Floats, first: int, stop: int) -> None:
    """Move a track's positive likelihoods from L[first:stop] to the table, and leave zeros."""
    offsets, detections, likelihoods = pairs
    count = offsets[track]
    for m in range(first, stop):
        if L[m] > 0:
            detections[count], likelihoods[count] = m, L[m]
            count += 1
        L[m] = 0.0
    if count > MAX_GATED_PAIRS:
        raise InputError(TOO_MANY_PAIRS)
    offsets[track + 1] = count


@kernel
def branched(
    hypotheses: Floats,
    rows: Ints,
    model: MixtureModel,
    sensor: Sensor,
    factors: Factors,
    gated: Pairs,
    unexplained: float,
    detections: int,
) -> Branches:
    """Steps 2 to 4, for the tracks that begin at `rows` and a scan of so many `detections`.

    `gated` has the likelihoods L, and `unexplained` is λ + λ_B.
    """
    pairs, missed = gated[0][-1], np.empty(hypotheses.shape)
    _weigh_misses(hypotheses, rows, model, sensor, factors, gated, missed)
    odds, free = joint_odds(gated, unexplained, detections)
    after = np.empty((len(hypotheses) + pairs + detections, hypotheses.shape[1]))
    slots, counts = np.empty(pairs, np.int64), np.zeros((len(rows) - 1, 2))
    used = _branch_all(hypotheses, missed, rows, model, sensor, odds, slots, counts, after)
    return Branches(after, used, odds, slots, free, counts)


@kernel
def _weigh_misses(
    hypotheses: Floats,
    rows: Ints,
    model: MixtureModel,
    sensor: Sensor,
    factors: Factors,
    gated: Pairs,
    missed: Floats,
) -> None:
    """Write each hypothesis as a miss leaves it, and turn each pair's L into P_D L / u."""
    hypotheses, sensor, factors = borrowed(hypotheses), borrowed(sensor), borrowed(factors)
    missed = borrowed(missed)
    offsets, detection, values = borrowed(gated)
    for track in range(len(rows) - 1):
        first, stop = rows[track], rows[track + 1]
        for i in range(first, stop):
            copy_row(hypotheses[i], missed[i])
            _miss(missed[i], model, sensor.rate * pd_factor(factors, i), sensor.edges)
        u = _unseen(hypotheses[first:stop], missed[first:stop], model)
        for pair in range(offsets[track], offsets[track + 1]):
            values[pair] *= sensor.rate / u
            if len(factors.appearance):
                values[pair] *= factors.appearance[track, detection[pair]]


@inline
def pd_factor(factors: Factors, hypothesis: int) -> float:
    return factors.pd[hypothesis] if len(factors.pd) else 1.0


@inline
def _miss(hypothesis: Floats, model: MixtureModel, pd: float, view: Floats) -> None:
    if is_integrated(model.pd_method):
        reweigh(hypothesis, view, max(1 - pd * model.gate_probability, LEAST_MISS), 1.0)
    else:
        pd = rule_of_thumb(model.pd_method, pd, view, Vec(hypothesis[0], hypothesis[1]))
        hypothesis[WEIGHT] *= max(1 - pd * model.gate_probability, LEAST_MISS)


@kernel
def reweigh(hypothesis: Floats, edges: Floats, inside: float, outside: float) -> None:
    """Multiply a hypothesis by one factor within a polygon and another without.

    Its mean and covariance are matched to the product, which moves it towards the likelier side.
    """
    x, P = load(hypothesis)
    total, move, A = reweighed(edges, x.position, P.position, inside, outside)
    hypothesis[WEIGHT] *= total
    if P.position != A:
        store(hypothesis, *with_position(x, P, move, A))


@inline
def _unseen(track: Floats, missed: Floats, model: MixtureModel) -> float:
    """u: the weight of a track's being missed, with that of its not existing."""
    absent = max(1 - existence(track), 0.0) if model.births else 0.0
    return absent + existence(missed)


@kernel
def _branch_all(
    hypotheses: Floats,
    missed: Floats,
    rows: Ints,
    model: MixtureModel,
    sensor: Sensor,
    odds: Pairs,
    slots: Ints,
    counts: Floats,
    after: Floats,
) -> int:
    """Write each track's missed hypotheses to `after`, and leave a slot for each detection.

    The odds become the probabilities β. Returns how many rows are used.
    """
    (offsets, _, beta), used, (missed, after) = borrowed(odds), 0, borrowed((missed, after))
    for index in range(len(rows) - 1):
        track = hypotheses[rows[index] : rows[index + 1]]
        if_missed = missed[rows[index] : rows[index + 1]]
        own, total = range(offsets[index], offsets[index + 1]), 1.0
        for pair in own:
            total += beta[pair]
        r, w0, u = existence(track), existence(if_missed), _unseen(track, if_missed, model)
        r_after = (w0 / u + total - 1) / total
        if model.calibrates and r > CONFIRMED and w0 < r * (1 - PRUNE_SHARE):
            counts[index, 0], counts[index, 1] = 1 - 1 / total, r_after * (1 - w0 / r)

        first, established = used, is_established(track, r)
        factor = _miss_factor(r, w0, u, established, model, sensor.interval) / total
        least = PRUNE_SHARE * r_after / (len(track) + len(own))
        for i in range(len(track)):
            if factor * if_missed[i, WEIGHT] > least:
                copy_row(if_missed[i], after[used])
                after[used, WEIGHT] *= factor
                used += 1
        for pair in own:
            beta[pair], slots[pair] = beta[pair] / total, PRUNED
            if beta[pair] > least:
                copy_row(track[0], after[used])
                slots[pair] = used
                used += 1
        for i in range(first, used):
            after[i, ESTABLISHED] = established
    return used


@inline
def _miss_factor(
    r: float, w0: float, u: float, established: bool, model: MixtureModel, interval: float
) -> float:
    """The factor that turns the weights w⁰ into probabilities given no detection: mostly 1 / u.

    Someone who is hidden in one frame of a fast camera is hidden in the next, so each of its misses
    is only a part of the evidence that an established target is gone.
    """
    evidence = model.miss_evidence
    if interval < 0.999 * REFERENCE_INTERVAL:
        evidence *= interval / REFERENCE_INTERVAL
    if not (model.births and established and evidence < 1):
        return 1 / u
    kept = r * (w0 / r) ** evidence
    return float(kept / (u - w0 + kept) / w0)


@inline
def begin(row: Floats, model: MixtureModel, z: Vec, A: Mat, r: float, name: int) -> None:
    """Write a new track, at z with covariance A, which exists with probability r."""
    store(row, State(z, ZERO_VEC), symmetric(A, ZERO, diagonal(model.birth_vx, model.birth_vy)))
    row[WEIGHT], row[ID], row[ESTABLISHED] = r, name, 0.0
