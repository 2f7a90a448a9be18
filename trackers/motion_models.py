"""The motion models that `targets.motion` and `tracker.motion` can name, users' own included."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from camnet.sim.arrays import Floats
from camnet.sim.models.motion import ConstantVelocity, CoordinatedTurn, MotionModel, Variances
from camnet.trackers.own_code import Function, PluginError, Registry, called, defined_at

CONSTANT_VELOCITY, TURN = "constant-velocity", "coordinated-turn"
BUILT_IN = CONSTANT_VELOCITY, "white-noise-acceleration", TURN
models = Registry("motion model", "register_motion", BUILT_IN)


def register_motion(name: str) -> Callable[[Function], Function]:
    """A decorator that makes a function available as `targets.motion` and `tracker.motion`.

    The function takes the seconds that pass and the four numbers of `process_noise`. It returns F
    and Q (4, 4), over x, y, vx, vy.
    """
    return models.register(name)


def motion_model(name: str, process_noise: Variances, turn_rate: float) -> MotionModel:
    """The model of this name. `turn_rate` is in degrees per second."""
    if function := models.find(name):
        return OwnMotion(process_noise, function)
    if name == CONSTANT_VELOCITY:
        return ConstantVelocity(process_noise)
    return CoordinatedTurn(process_noise, math.radians(turn_rate) if name == TURN else 0.0)


@dataclass(frozen=True)
class OwnMotion(MotionModel):
    """A user's function, whose every answer is checked."""

    function: Callable[[float, Floats], tuple[ArrayLike, ArrayLike]]

    def transition(self, dt: ArrayLike) -> tuple[Floats, Floats]:
        spans, which = np.unique(dt, return_inverse=True)
        both = np.reshape([self._over(float(span)) for span in spans], (-1, 2, 4, 4))
        return both[which.reshape(np.shape(dt)), 0], both[which.reshape(np.shape(dt)), 1]

    def _over(self, dt: float) -> Floats:
        if dt == 0:
            return np.array([np.eye(4), np.zeros((4, 4))])
        answer = called(self.function, dt, np.array(self.process_noise))
        try:
            F, Q = both = np.array(answer, float)
        except (TypeError, ValueError):
            both = np.empty(0)
        if both.shape != (2, 4, 4) or not np.isfinite(both).all():
            fault = "must return F and Q, each of 4 × 4 finite numbers"
        elif np.linalg.slogdet(F)[0] == 0:
            fault = "must return an F that has an inverse"
        elif not np.allclose(Q, Q.T) or np.linalg.eigvalsh(Q)[0] < -1e-9 * abs(Q).max():
            fault = "must return a Q that is symmetric and positive semi-definite"
        else:
            return both
        raise PluginError(f"{defined_at(self.function)}a motion model {fault}; dt was {dt:g}")
