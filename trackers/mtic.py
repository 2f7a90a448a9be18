"""Multi-target information consensus (MTIC).

From Kamal, Bappy, Farrell and Roy-Chowdhury, "Distributed multi-target tracking and data
association in vision networks", IEEE TPAMI 38(7), 2016. Each of N nodes keeps a mean x and a
covariance P for every target. With J = (P⁻)⁻¹, a step is:

1. Associate the node's scan by PDA. That gives a mean measurement z = Σ βₙ zₙ + β₀ H x⁻, and
       u = Hᵀ R⁻¹ z,   U = Hᵀ R⁻¹ H,   G = (P after PDA)⁻¹ − J.
2. Propose   v = J x⁻/N + u,   V = J/N + U,   W = J/N + G.
3. Agree on v, V and W, by average consensus.
4. Estimate   x = V⁻¹ v,   P = (N W)⁻¹.

V weighs the mean and W gives the covariance. They differ only where association is in doubt. In the
kernels a node reads only its own row of each array, and its own scans: rows meet only in consensus.

With negative information (core/pda.py), a camera with nothing in its gate speaks too. It has no
measurement, so U = 0, and u = J (x⁺ − x⁻) is the push that its miss gives.
"""

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.jit import borrowed, inline, kernel
from camnet.sim.types import Scans, TrackTable
from camnet.trackers.core.bases import ConsensusFilter, PdaTracker
from camnet.trackers.core.gaussians import GAUSSIAN, load, store, with_position
from camnet.trackers.core.linalg import (
    ZERO,
    Blocks,
    State,
    inv,
    load_blocks,
    load_state,
    solve,
    store_blocks,
)
from camnet.trackers.core.params import NegativeInformationParams, PdaConsensusParams
from camnet.trackers.core.pda import PdaModel, after_miss, association_odds, pda_update
from camnet.trackers.core.scans import (
    CameraScan,
    StepScans,
    scan_at,
    step_scans,
    to_scan_time,
    to_step_time,
)

W_AT, MESSAGE = GAUSSIAN, GAUSSIAN + 10
"""A message about one track is v and V, laid out as a Gaussian is, and then W."""


class MticParams(NegativeInformationParams, PdaConsensusParams):
    pass


class Mtic(ConsensusFilter, PdaTracker):
    """Multi-target information consensus: every camera tracks, and neighbours agree."""

    kind = "mtic"
    Params = MticParams
    counts_members = True
    message_size = MESSAGE

    def update(self, scans: Scans, time: float) -> None:
        scans, self._counted = self._usable(scans), self.members
        self._messages = measurement_terms(
            self.gaussians,
            self._origin,
            self._pda.model,
            step_scans(scans, time, self.context.motion),
            self._factors(scans, time),
        )
        propose(self.gaussians, self._origin, self._counted, self._messages)

    def estimates(self) -> TrackTable:
        estimate(self.gaussians, self._origin, self._counted, self.members, self._messages)
        return super().estimates()


@kernel
def measurement_terms(
    gaussians: Floats, origin: Floats, model: PdaModel, scans: StepScans, factors: Floats
) -> Floats:
    """Stage 1: u, U and G for each node and track, summed over the node's scans.

    They are laid out as messages are. `factors` (scans, tracks) are those on P_D.
    """
    model, scans, factors = borrowed(model), borrowed(scans), borrowed(factors)
    terms = np.zeros((gaussians.shape[0], gaussians.shape[1], MESSAGE))
    sharpened, last_scan = gaussians.copy(), np.empty(len(gaussians), np.int64)
    for index, node in enumerate(scans.camera):
        last_scan[node] = index
    for index, node in enumerate(scans.camera):
        scan, tracks = scan_at(scans, index, model.sensors), sharpened[node]
        if len(scan.points) or model.negative_information:
            to_scan_time(tracks, scans, index)
            is_last = index == last_scan[node]
            _add_terms(
                tracks, load_state(origin), model, scan, factors[index], is_last, terms[node]
            )
            to_step_time(tracks, scans, index)
    return terms


@inline
def _add_terms(
    tracks: Floats,
    origin: State,
    model: PdaModel,
    scan: CameraScan,
    factors: Floats,
    is_last: bool,
    terms: Floats,
) -> None:
    """Add one scan's u, U and G to a node's `terms`.

    A scan that says nothing of a track adds nothing, or blind cameras would pull it towards the
    prediction.

    The paper has one scan per step, and the node's last is taken so. An earlier one updates the
    `tracks`, so that the next is associated with sharper ones. It weighs only what PDA gained from
    it, G in place of U, or clutter in many scans would outweigh the other nodes.
    """
    tracks, terms = borrowed(tracks), borrowed(terms)
    H, odds = scan.H, association_odds(tracks, model, scan, factors)
    for track in range(len(tracks)):
        x, P = load(tracks[track])
        miss = after_miss(x.position, P.position, model, scan.camera, factors, track)
        informs, detects, y, R, K, after = pda_update(
            x.position, P.position, miss, scan, odds, track
        )
        if not informs:
            continue
        predicted, gained = x.position - H @ origin, inv(after) - inv(P.position)
        G = H.T @ gained @ H
        if is_last and detects:
            z = predicted + y
            u, U = H.T @ inv(R) @ z, H.T @ inv(R) @ H
        else:
            weight = gained if detects and gained.is_positive else ZERO
            u = H.T @ (weight @ (predicted + K @ y) + inv(P.position) @ K @ y)
            U = H.T @ weight @ H
            store(tracks[track], *with_position(x, P, K @ y, after))
        u_sum, U_sum, G_sum = load_message(terms[track])
        store_message(terms[track], u_sum + u, U_sum + U, G_sum + G)


@kernel
def propose(gaussians: Floats, origin: Floats, members: Ints, messages: Floats) -> None:
    """Stage 2: turn the measurement terms in `messages` into v, V and W."""
    for node, N in enumerate(members):
        for track in range(gaussians.shape[1]):
            (x, P), (u, U, G) = load(gaussians[node, track]), load_message(messages[node, track])
            J = inv(P)
            v = J / N @ (x - load_state(origin)) + u
            V = J / N + U
            W = J / N + G
            store_message(messages[node, track], v, V, W)


@kernel
def estimate(
    gaussians: Floats, origin: Floats, counted: Ints, members: Ints, messages: Floats
) -> None:
    """Stage 4: the posterior, from the `messages` after consensus. Where W is indefinite, P⁻ stays.

    A node that now knows of fewer `members` than it `counted` for its proposal adds the share of
    the prior that the absent ones held. One that knows of more is merely cautious for this step.
    """
    for node in range(len(gaussians)):
        N = min(counted[node], members[node])
        for track in range(gaussians.shape[1]):
            (x, P), (v, V, W) = load(gaussians[node, track]), load_message(messages[node, track])
            if counted[node] > N:
                absent = (1 / N - 1 / counted[node]) * inv(P)
                v, V, W = v + absent @ (x - load_state(origin)), V + absent, W + absent
            x = solve(V, v) + load_state(origin)
            store(gaussians[node, track], x, inv(W) / N if W.is_positive else P)


@inline
def load_message(message: Floats) -> tuple[State, Blocks, Blocks]:
    v, V = load(message)
    return v, V, load_blocks(message, W_AT)


@inline
def store_message(message: Floats, v: State, V: Blocks, W: Blocks) -> None:
    store(message, v, V)
    store_blocks(message, W_AT, W)
