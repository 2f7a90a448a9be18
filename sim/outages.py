"""Cameras and links that go down and come back."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints

TICK = 1e-9
"""Seconds by which a time may fall short of another through rounding alone."""


class Outage(NamedTuple):
    """From `start` until just before `end`, no message passes between `cameras` and `others`."""

    start: float
    end: float
    cameras: Sequence[int]
    others: Sequence[int] | None
    """None if the cameras themselves are down, so that they capture nothing either."""

    def holds(self, times: Floats | float) -> Bools:
        return np.asarray((self.start - TICK <= times) & (times < self.end - TICK))


class Outages(NamedTuple):
    listed: Sequence[Outage]
    cameras: int

    def cameras_up(self, times: Floats) -> Bools:
        """(times, cameras). A camera that is down at a capture is down for that whole step."""
        up = np.ones((len(times), self.cameras), bool)
        for outage in self.listed:
            if outage.others is None:
                up[:, outage.cameras] &= ~outage.holds(times)[:, None]
        return up

    def cuts(self, sender: Ints, receiver: Ints) -> list[tuple[Outage, Ints]]:
        """Each outage of links, with the links that it cuts."""
        cuts = []
        for outage in self.listed:
            if outage.others is not None:
                out = np.isin(sender, outage.cameras) & np.isin(receiver, outage.others)
                back = np.isin(receiver, outage.cameras) & np.isin(sender, outage.others)
                cuts.append((outage, np.flatnonzero(out | back)))
        return cuts
