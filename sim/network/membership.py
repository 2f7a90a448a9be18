"""How nodes learn how many of them take part, from names that ride on their messages."""

import numpy as np

from camnet.sim.arrays import Bools, Ints
from camnet.sim.jit import kernel
from camnet.sim.network.channel import FLOATS, SILENT, Channel
from camnet.sim.network.outages import NetworkStatus
from camnet.sim.network.topology import Network, hops_between

NEVER = -(2**62)
ROLL_CALL_PATIENCE = 100
"""The roll call ends after this many rounds in which no node learns a name."""


class Membership:
    """A heartbeat protocol: each node lists the last round in which it knows each to have sent.

    A message carries its sender's list, one number per node, and the receiver keeps the later
    entries. An entry expires once it is older than a few crossings of the designed graph.
    """

    def __init__(self, network: Network, copies: int) -> None:
        self._network, nodes, self._copies = network, len(network.group_sizes), copies
        self._expiry = 3 * int(hops_between(network.links, nodes).max()) + 8
        self._last_sent = np.full((nodes, nodes // copies), NEVER)
        self._round = 0
        self.members = np.ones(nodes, np.int64)
        """How many nodes each node knows to take part, itself included."""

    @property
    def sizes(self) -> Ints:
        """The numbers that it adds to each node's message."""
        return self._network.group_sizes

    def added_to(self, sizes: Ints) -> Ints:
        """The bytes of messages that take so many without the lists."""
        return np.where(sizes == SILENT, SILENT, sizes + FLOATS.unit * self.sizes)

    def call_roll(self, channel: Channel, status: NetworkStatus) -> None:
        """Before the first step, nodes repeat every name that they know, over the real links."""
        step, sizes, links = self._network.step, FLOATS.bytes_of(self.sizes), self._network.links
        quiet = np.zeros(self._copies, np.int64)
        while (
            calls := (quiet < ROLL_CALL_PATIENCE) & self._in_any(self.members < self.sizes)
        ).any():
            channel.end_bursts()
            delivered, _ = channel.carry(sizes, status.up, status.cut, 0, step)
            delivered &= calls.repeat(len(delivered) // len(calls))
            _merge_lists(self._last_sent, *links, delivered, 0)
            before, self.members = self.members, (self._last_sent > NEVER).sum(axis=1)
            quiet = np.where(self._in_any(before != self.members), 0, quiet + 1)
        channel.begin_afresh()

    def _in_any(self, of_nodes: Bools) -> Bools:
        """For each copy of the network, whether something holds at any of its nodes."""
        return np.asarray(of_nodes.reshape(self._copies, -1).any(axis=1))

    def hear(self, delivered: Bools) -> None:
        self._round += 1
        _merge_lists(self._last_sent, *self._network.links, delivered, self._round)

    def recount(self, up: Bools) -> Ints:
        """After a step's rounds. A node that is down keeps the count that it had."""
        counts = (self._last_sent > self._round - self._expiry).sum(axis=1)
        self.members = np.where(up, np.maximum(counts, 1), self.members)
        return self.members


@kernel
def _merge_lists(last_sent: Ints, sender: Ints, receiver: Ints, delivered: Bools, now: int) -> None:
    for node in range(len(last_sent)):
        last_sent[node, node % last_sent.shape[1]] = now
    said = last_sent.copy()
    for link in range(len(sender)):
        reader, teller = receiver[link], sender[link]
        for name in range(said.shape[1] if delivered[link] else 0):
            last_sent[reader, name] = max(last_sent[reader, name], said[teller, name])
