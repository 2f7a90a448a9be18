"""A radio: loss that follows from distance, walls and shadowing, and air that neighbours share.

A link's mean margin over the receiver's sensitivity is, in dB,

    M = power − sensitivity − reference_loss − 10 exponent log₁₀ d − wall_loss × walls + shadowing.

Each message fades as Rayleigh's law has it, and so is lost with chance 1 − exp(−10^(−M/10)).
"""

from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.jit import kernel
from camnet.sim.network.channel import SILENT, StatisticalChannel
from camnet.sim.network.topology import Network, first_links
from camnet.sim.random import Purpose, Streams, normals

AUDIBLE = -10.0
"""The margin in dB below which a link carries 1 message in 20,000, and holds nobody up."""


class Radio(NamedTuple):
    """The keys of `[network.radio]` that decide a link's mean margin."""

    power: float
    sensitivity: float
    reference_loss: float
    exponent: float
    wall_loss: float

    def margins(self, distances: Floats, walls: Ints) -> Floats:
        """M without shadowing. Cameras that are closer than the reference of 1 m gain nothing."""
        path = self.reference_loss + 10 * self.exponent * np.log10(np.maximum(distances, 1))
        return self.power - self.sensitivity - path - self.wall_loss * walls


class RadioChannel(StatisticalChannel):
    """Links that fade, and nodes that take turns to speak, in a new random order in each round.

    A node waits until it and all that can hear it are free, so messages never collide.
    """

    def __init__(self, network: Network, seed: int) -> None:
        super().__init__(network, seed)
        nodes, pairs = len(network.group_sizes), np.sort(network.links, axis=0)
        self._firsts = first_links(network.links, nodes)
        draws = normals(Streams(seed).keys(Purpose.SHADOWING, *pairs), 1)[:, 0]
        self._shadowing = network.quality.shadowing * draws
        self.use_network(network)

    def use_network(self, network: Network) -> None:
        super().use_network(network)
        assert network.margins is not None
        margins = network.margins + self._shadowing
        self._faded = -np.expm1(-(10 ** (-margins.clip(-100, 300) / 10)))
        self._in_reach &= margins > AUDIBLE
        self._sharing = 1 + np.bincount(self._links.receiver[self._in_reach], minlength=1).max()

    def room(self, time_left: float) -> float:
        """A node's share of the air, where it is most crowded."""
        lost = self._quality.overhead / self._seconds_per_byte
        return float(max(super().room(time_left) / self._sharing - lost, 0))

    def _wait_for_the_air(self, sizes: Ints, ends: Floats, listening: Bools) -> None:
        speakers = self._randoms[0].permutation(np.flatnonzero(sizes != SILENT))
        ends += _take_turns(speakers, ends, self._links.sender, self._firsts, listening)

    def _losses(self, now: float) -> Bools:
        return super()._losses(now) | (self._draws("random") < self._faded)


@kernel
def _take_turns(
    speakers: Ints, airtimes: Floats, neighbours: Ints, firsts: Ints, listening: Bools
) -> Floats:
    """When each node begins to send. Links work both ways, so a node's own list is who hears it."""
    starts, busy_until = np.zeros(len(airtimes)), np.zeros(len(airtimes))
    for node in speakers:
        own = slice(firsts[node], firsts[node + 1])
        near = np.append(neighbours[own][listening[own]], node)
        starts[node] = busy_until[near].max()
        busy_until[near] = starts[node] + airtimes[node]
    return starts
