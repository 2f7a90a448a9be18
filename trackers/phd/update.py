"""The update of a Gaussian-mixture PHD filter.

It is from Vo and Ma, "The Gaussian mixture probability hypothesis density filter", IEEE
Transactions on Signal Processing 54(11), 2006. Births are uniform over a view, so each detection
begins a component.
"""

from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.jit import inline, kernel
from camnet.trackers.core.gating import density, gated_pairs, noise_of, point_of
from camnet.trackers.core.gaussians import WEIGHT, copy_row, kalman_update, load, store
from camnet.trackers.core.linalg import ZERO, ZERO_VEC, Blocks, State, diagonal, symmetric
from camnet.trackers.core.pda import CLUTTER_DENSITY, PdaModel, track_pd
from camnet.trackers.core.scans import CameraScan, StepScans, scan_at, to_scan_time, to_step_time
from camnet.trackers.phd.model import LAST_DETECTION, NAME, WIDTH, PhdModel, joined
from camnet.trackers.phd.reduction import reduced


class Turn(NamedTuple):
    """Scans that are used together, of which each node has at most one."""

    scans: Ints
    """The indices of these scans among the step's."""
    factors: Floats
    """The factors on each component's P_D. Empty if all are 1."""
    births: Floats
    """For each of the step's scans, b: the density of the targets that are new in it."""
    numbering: int
    """Added to a detection's row, it gives the detection's number in the run."""


@kernel
def updated(
    rows: Floats, offsets: Ints, model: PhdModel, pda: PdaModel, scans: StepScans, turn: Turn
) -> tuple[Floats, Ints]:
    """Each node's mixture after its scan in the turn, if it has one there."""
    mixtures = [rows[offsets[node] : offsets[node + 1]] for node in range(len(offsets) - 1)]
    for index in turn.scans:
        scan = scan_at(scans, index, pda.sensors)
        before, factors = mixtures[scan.camera], turn.factors[offsets[scan.camera] :]
        first_number = turn.numbering + scans.offsets[index]
        to_scan_time(before, scans, index)
        after = _corrected(before, model, pda, scan, factors, turn.births[index], first_number)
        to_step_time(after, scans, index)
        mixtures[scan.camera] = reduced(after, model.pruned, model.finds)
    return joined(mixtures)


@kernel
def _corrected(
    before: Floats,
    model: PhdModel,
    pda: PdaModel,
    scan: CameraScan,
    factors: Floats,
    b: float,
    first_number: int,
) -> Floats:
    """The PHD update of one mixture, where λ and b are the densities of clutter and of births.

    A component of weight w was missed, with weight w (1 − P_D P_G); or it made a detection z, with
    weight w P_D N(z; H x, S) / (λ + b + that summed over components). A birth at z has b over that.
    """
    offsets, detections, distances = gated_pairs(before, scan.R, scan.points, scan.covs, pda.gate)
    births = len(scan.points) if model.finds else 0
    after = np.empty((len(before) + len(detections) + births, WIDTH))
    detected, born = after[len(before) :], after[len(before) + len(detections) :]
    totals = np.full(len(scan.points), pda.sensors[scan.camera, CLUTTER_DENSITY] + b + 1e-300)
    for row in range(len(before)):
        (x, P), w, name = load(before[row]), before[row, WEIGHT], before[row, NAME]
        pd = track_pd(pda, scan.camera, x.position, P.position, scan.R)
        pd *= factors[row] if len(factors) else 1.0
        copy_row(before[row], after[row])
        after[row, WEIGHT] = w * max(1 - pd * pda.gate_probability, 0.0)
        for pair in range(offsets[row], offsets[row + 1]):
            n = detections[pair]
            z, R = point_of(scan.points, n), noise_of(scan.R, scan.covs, n)
            weight = w * pd * density(P.position + scan.R, distances[pair])
            mean, covariance = kalman_update(x, P, z - x.position, R)
            _write(detected[pair], mean, covariance, weight, name, first_number + n)
            totals[n] += weight
    for pair in range(len(detections)):
        detected[pair, WEIGHT] /= totals[detections[pair]]
    for n in range(births):
        x, R = State(point_of(scan.points, n), ZERO_VEC), noise_of(scan.R, scan.covs, n)
        P = symmetric(R, ZERO, diagonal(model.birth_vx, model.birth_vy))
        _write(born[n], x, P, b / totals[n], first_number + n, first_number + n)
    return after


@inline
def _write(row: Floats, x: State, P: Blocks, weight: float, name: float, detection: int) -> None:
    store(row, x, P)
    row[WEIGHT], row[NAME], row[LAST_DETECTION] = weight, name, detection
