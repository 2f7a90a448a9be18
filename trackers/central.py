"""The centralised baseline: one PDA filter that is sent every camera's scan."""

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.compiled import lean_kernel
from camnet.sim.protocols import CENTRE, Estimates, Setup
from camnet.trackers.algebra import (
    add,
    apply,
    diagonal,
    inverse,
    load_blocks,
    load_state,
    multiply,
    plus,
    sandwich,
    split,
    transpose,
)
from camnet.trackers.association import BareSensorModel, associate, named, sensor_model
from camnet.trackers.beliefs import COVARIANCE, GaussianTracks, report_and_predict


class Centralised:
    """The part of a tracker that has one node, and so no use for rounds."""

    rounds = 0

    def exchange(self, heard: Bools) -> int:
        return 0

    def exchange_perfectly(self) -> int:
        return 0


class Central(Centralised, GaussianTracks):
    """One PDA filter, updated with every camera's scan in turn."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, (CENTRE,))
        self._sensor = sensor_model(setup, pooled=True)
        self._pooled = setup.pool is not None

    def observe(self, points: Floats, offsets: Ints) -> int:
        offsets = offsets[[0, -1]] if self._pooled else offsets
        update(self._beliefs, self._sensor, points, offsets, self._motion, self._estimates.values)
        return 2 * int(offsets[-1] - offsets[0])

    def estimate(self) -> Estimates:
        return self._estimates


@lean_kernel
def update(
    beliefs: Floats,
    model: BareSensorModel,
    points: Floats,
    offsets: Ints,
    motion: Floats,
    estimates: Floats,
) -> None:
    """One PDA update a camera, and then one prediction.

    Scans measure only position, so they leave the velocity given the position as it was. The
    updates work on the position alone, and the velocity follows through its regression Γ.
    """
    sensor = named(model)
    R = diagonal(sensor.noise_x, sensor.noise_y)
    for track in range(beliefs.shape[1]):
        belief = beliefs[0, track]
        (position, velocity), P = load_state(belief), load_blocks(belief, COVARIANCE)
        gamma, residual = split(P)
        A = P[0]
        for camera in range(len(offsets) - 1):
            informed, y, after = associate(
                sensor, camera, points, offsets[camera], offsets[camera + 1], position, A
            )
            if informed:
                move = apply(multiply(A, inverse(add(A, R))), y)
                position, velocity = plus(position, move), plus(velocity, apply(gamma, move))
                A = after
        P = A, multiply(A, transpose(gamma)), add(residual, sandwich(gamma, A))
        report_and_predict((position, velocity), P, motion, estimates[track], belief)
