"""The policy `follow`, which aims a camera at the most expected gain in information."""

import numpy as np

from camnet.sim.arrays import Floats
from camnet.sim.cameras.motors import HEADING, TILT
from camnet.trackers.control.information import Outlook, Unknowns
from camnet.trackers.control.policy import Command, Policy, PolicySetup, Situation

TRIED = 12
"""So many tracks are tried as aims, and a third as many unseen places."""


class Follow(Policy):
    """Pan and tilt to the aim with the most Σ P_D log(1 + σ² / R), per step that it takes.

    Each node tells its neighbours its pose and its aim. It leaves to the cameras that are listed
    before it what they are aiming at.
    """

    def __init__(self, setup: PolicySetup) -> None:
        super().__init__(setup)
        self._outlook = Outlook(setup)

    def act(self, now: Situation) -> Command:
        setup, pose, heard = self.setup, np.array([now.pose], float), now.messages
        names = [name for name in setup.neighbours if name in heard]
        told = np.array([heard[name] for name in names], float).reshape(-1, 2, pose.size)
        looked = np.vstack([pose, told[:, 0]]), [setup.name, *names]
        unknowns = self._outlook.after_step(now, *looked)
        if first := [name for name in names if setup.rank(name) < setup.rank(setup.name)]:
            for pd in setup.pd(told[: len(first), 1], *unknowns[:2], first):
                unknowns = unknowns.after(pd)

        aims = self._aims(pose, unknowns, len(now.ids))
        steps = np.ceil(setup.motors.seconds(pose, aims) / setup.step - 1e-9).clip(1)
        best = aims[(unknowns.gains(setup.pd(aims, *unknowns[:2])) / steps).argmax()]
        tilt = None if np.isnan(best[TILT]) else best[TILT]
        heading = None if np.isnan(best[HEADING]) else best[HEADING]
        return Command(heading, tilt, message=np.array([pose[0], best], np.float32))

    def _aims(self, pose: Floats, unknowns: Unknowns, tracks: int) -> Floats:
        """The present pose, and those that centre the most promising tracks and places."""
        setup, aims = self.setup, pose.repeat(1 + len(unknowns.mean), axis=0)
        x, y = (unknowns.mean - pose[0, :2]).T
        aims[1:, HEADING] = np.degrees(np.arctan2(y, x))
        aims[1:, TILT] = np.degrees(np.arctan2(setup.height, np.hypot(x, y))).round()
        aims = setup.motors.reachable(pose, aims)[0]
        worth = unknowns.existence * unknowns.nats * (np.hypot(x, y) <= setup.depth)
        worth /= 1 + setup.motors.seconds(pose, aims[1:]) / setup.step
        of_tracks, of_places = np.argsort(-worth[:tracks]), tracks + np.argsort(-worth[tracks:])
        return aims[np.concatenate([[-1], of_tracks[:TRIED], of_places[: TRIED // 3]]) + 1]
