"""What a node could learn from a frame, in nats: of its tracks, and of people not yet found.

Detecting a position of variance σ² along each axis, with noise R, gives L = log(1 + σ² / R). A
frame is expected to give Σ P_D L.
"""

from typing import NamedTuple

import numpy as np
import shapely

from camnet.sim.arrays import Floats
from camnet.trackers.control.policy import PolicySetup, Situation


class Unknowns(NamedTuple):
    """The tracks at the next step, and after them the places where someone may be unseen."""

    mean: Floats
    cov: Floats
    existence: Floats
    nats: Floats
    """L, for each."""

    def gains(self, pd: Floats) -> Floats:
        """The expected gain of a frame, for each row of P_D."""
        return pd @ (self.existence * self.nats)

    def after(self, pd: Floats) -> "Unknowns":
        """What is expected to be left after one frame. A detection leaves log(2 − e^−L)."""
        return self._replace(nats=(1 - pd) * self.nats + pd * np.log(2 - np.exp(-self.nats)))


class Outlook:
    """Keeps the expected number of people, round each point of the ground, who are yet to be found.

    A frame scales it by 1 − P_D. It grows at a rate that begins as the tracker's birth rate, and
    is learnt from the node's new tracks.
    """

    def __init__(self, setup: PolicySetup) -> None:
        self._setup, self._points = setup, setup.ground[: None if setup.birth_rate else 0]
        count = len(self._points)
        self._cov = np.tile(np.eye(2) * setup.spacing**2 / 12, (count, 1, 1))
        self._unseen, self._found, self._ids = np.ones(count) / max(count, 1), 1, set[int]()
        self._watched = 1 / ((setup.birth_rate or 1) * (1 + len(setup.neighbours)))
        """The seconds in which `_found` have appeared."""
        self._nats = np.log1p(count * setup.spacing**2 / 12 / setup.noise)
        """To find someone is to learn where they are, of all that ground."""

    def after_step(self, now: Situation, poses: Floats, cameras: list[str]) -> Unknowns:
        """Take note of a step in which these cameras took frames, and say what is unknown."""
        setup, count, ids = self._setup, len(self._points), set(now.ids.tolist())
        mean = now.mean[:, :2] + setup.step * now.mean[:, 2:]
        cov = now.cov + setup.drift * np.eye(2)
        nats = np.log1p(cov.trace(axis1=1, axis2=2) / 2 / setup.noise)
        if count:
            self._found, self._ids = self._found + len(ids - self._ids), ids
            self._watched += setup.step
            self._unseen *= (1 - setup.pd(poses, self._points, self._cov, cameras)).prod(axis=0)
            self._unseen += setup.step * self._found / self._watched / count
            # A track that leaves the floor lasts until it is missed, so it is worth as much a look.
            nats[~shapely.intersects_xy(setup.floor, mean)] = self._nats
        return Unknowns(
            np.vstack([mean, self._points]),
            np.vstack([cov, self._cov]),
            np.append(np.ones(len(cov)), self._unseen),
            np.append(nats, np.full(count, self._nats)),
        )
