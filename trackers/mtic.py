"""Multi-target information consensus.

From Kamal, Bappy, Farrell and Roy-Chowdhury, IEEE TPAMI 38(7), 2016. In the kernels, a node reads
only its own row of each array and its own scan; rows meet only in `consensus`.
"""

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.compiled import lean_kernel
from camnet.sim.protocols import Estimates, Setup
from camnet.trackers.algebra import (
    add,
    apply,
    diagonal,
    inverse,
    invert,
    load_blocks,
    load_state,
    minus,
    plus,
    solve,
    store_blocks,
    store_state,
    subtract,
    times,
)
from camnet.trackers.association import BareSensorModel, associate, named, sensor_model
from camnet.trackers.beliefs import COVARIANCE, GaussianTracks, report_and_predict
from camnet.trackers.consensus import Consensus

MESSAGE = 24
"""A message about one track is v, then V from index V_AT, then W from index W_AT."""
V_AT, W_AT = 4, 14


class Mtic(GaussianTracks):
    """Multi-target information consensus: every camera tracks, and neighbours agree."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, setup.cameras)
        self.rounds = setup.rounds
        self._sensor = sensor_model(setup)
        self._consensus = Consensus(setup.links, len(self.nodes), setup.rounds)
        self._speakers = len(np.unique(setup.links.sender))
        # Messages measure positions from a nearby point, or map coordinates would cost precision.
        self._x0, self._y0 = setup.views.edges[0, :2].tolist()

    def begin(self, members: Ints, seed: int) -> None:
        super().begin(members, seed)
        self._members = members

    def _make_room(self) -> None:
        super()._make_room()
        self._messages = np.empty((len(self.nodes), len(self._targets), MESSAGE))
        self._numbers_a_round = self._speakers * len(self._targets) * MESSAGE

    def observe(self, points: Floats, offsets: Ints) -> int:
        propose(
            self._beliefs,
            self._members,
            self._x0,
            self._y0,
            self._sensor,
            points,
            offsets,
            self._messages,
        )
        return 0

    def exchange(self, heard: Bools) -> int:
        self._consensus.one_round(self._messages, heard)
        return self._numbers_a_round

    def exchange_perfectly(self) -> int:
        self._consensus.perfect_rounds(self._messages)
        return self.rounds * self._numbers_a_round

    def estimate(self) -> Estimates:
        conclude(
            self._beliefs,
            self._members,
            self._x0,
            self._y0,
            self._motion,
            self._messages,
            self._estimates.values,
        )
        return self._estimates


@lean_kernel
def propose(
    beliefs: Floats,
    members: Ints,
    x0: float,
    y0: float,
    model: BareSensorModel,
    points: Floats,
    offsets: Ints,
    messages: Floats,
) -> None:
    """Each node's opening message: V = J/N + U, v = V x⁻ + Hᵀ R⁻¹ y and W = J/N + G.

    J = (P⁻)⁻¹, U = Hᵀ R⁻¹ H, and G = (P after PDA)⁻¹ − J, which is zero outside the position block.
    A scan that says nothing has U = G = 0, or blind cameras would pull towards the prediction.
    """
    sensor = named(model)
    U = diagonal(1 / sensor.noise_x, 1 / sensor.noise_y)
    for node in range(beliefs.shape[0]):
        for track in range(beliefs.shape[1]):
            belief, message = beliefs[node, track], messages[node, track]
            (position, velocity), P = load_state(belief), load_blocks(belief, COVARIANCE)
            informed, y, after = associate(
                sensor, node, points, offsets[node], offsets[node + 1], position, P[0]
            )
            V = W = invert(P, 1 / members[node])[0]
            if informed:
                V = add(V[0], U), V[1], V[2]
                W = add(W[0], subtract(inverse(after), inverse(P[0]))), W[1], W[2]
            v = times(V, (minus(position, (x0, y0)), velocity))
            store_state(message, (plus(v[0], apply(U, y)), v[1]))
            store_blocks(message, V_AT, V)
            store_blocks(message, W_AT, W)


@lean_kernel
def conclude(
    beliefs: Floats,
    members: Ints,
    x0: float,
    y0: float,
    motion: Floats,
    messages: Floats,
    estimates: Floats,
) -> None:
    """x = V⁻¹ v and P = (N W)⁻¹, then the prediction. Where W is indefinite, P⁻ is kept."""
    tracks = beliefs.shape[1]
    for node in range(beliefs.shape[0]):
        for track in range(tracks):
            belief, message = beliefs[node, track], messages[node, track]
            position, velocity = solve(load_blocks(message, V_AT), load_state(message))
            P, positive = invert(load_blocks(message, W_AT), 1 / members[node])
            if not positive:
                P = load_blocks(belief, COVARIANCE)
            x = plus(position, (x0, y0)), velocity
            report_and_predict(x, P, motion, estimates[node * tracks + track], belief)
