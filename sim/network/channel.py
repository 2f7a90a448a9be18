"""The channel of one run: who hears whom in each round, and how long the round takes."""

import math
from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.jit import kernel
from camnet.sim.network.outages import TICK
from camnet.sim.network.topology import Network
from camnet.sim.random import Purpose, Streams

SILENT = -1
"""In place of a message's size, for a node that sends none."""
MESSAGES, SIZE, LOST, LATE = range(4)
"""The columns of a traffic table: what a camera sent, and the messages to it that failed.

A channel's sizes are bytes. A tracker's are in the units of its `WireFormat`."""
HEADER = 28
"""The bytes before every message: IPv4's usual 20 (RFC 791) and UDP's 8 (RFC 768)."""
JITTERS_WAITED = 3
"""By default a round waits for this many times the mean jitter, which 95% of messages beat."""


class WireFormat(NamedTuple):
    """How the size of a tracker's message becomes bytes: so many for each unit, and some more."""

    unit: int
    overhead: int

    def bytes_of(self, sizes: Ints) -> Ints:
        return np.where(sizes == SILENT, SILENT, self.overhead + self.unit * sizes)

    def size_within(self, room: float) -> float:
        """The size of a message that takes `room` bytes."""
        return max(room - self.overhead, 0) / self.unit

    def in_bytes(self, traffic: Ints) -> Ints:
        """A tracker's table of traffic as a channel's."""
        table = traffic.copy()
        table[:, SIZE] = self.overhead * traffic[:, MESSAGES] + self.unit * traffic[:, SIZE]
        return table


PACKED = WireFormat(1, HEADER)
"""For a message whose size is the length of what `messages.encode` makes of it."""
FLOATS = WireFormat(8, HEADER + 14)
"""For a message whose size is a count of numbers. It costs as much as one array of float64, to
which `messages.encode` adds 14 bytes, give or take 2 below 64 kB."""


def no_traffic(cameras: int) -> Ints:
    return np.zeros((cameras, 4), np.int64)


class Channel:
    """Links that carry every broadcast at once. A subclass can model any other medium."""

    is_perfect = True
    """If so, a tracker may compute all of a step's rounds in one operation."""
    is_reliable = True
    """Whether every link surely carries a message in each step, so that nobody need be counted."""

    def __init__(self, network: Network) -> None:
        self.network, self.traffic = network, no_traffic(len(network.group_sizes))
        self._uploaded = self.traffic.copy()

    def use_network(self, network: Network) -> None:
        """Take the same links, between cameras that have moved."""
        self.network = network

    def upload(self, traffic: Ints) -> None:
        """Count messages that go to a centre, which no camera hears."""
        self.traffic += traffic
        self._uploaded += traffic

    def heard(self) -> Ints:
        """(cameras, 2): the messages and the bytes that each has listened to, even in vain."""
        return _heard_by(*self.network.links, self.traffic - self._uploaded)

    def begin_afresh(self) -> None:
        """Forget the rounds so far, so that the next do not depend on how many there were."""
        self.traffic[:] = 0

    def room(self, time_left: float) -> float:
        """How many bytes a message may take, if it is to arrive in time."""
        return math.inf

    def carry(
        self, sizes: Ints, up: Bools, cut: Ints, now: float, time_left: float
    ) -> tuple[Bools, float]:
        """Broadcast messages of so many bytes, and count them in `traffic`.

        Returns which links deliver, and the seconds that the round takes. Only the nodes that are
        `up` take part, and the links in `cut` are down.
        """
        sizes = np.where(up & (self.network.group_sizes > 1), sizes, SILENT)
        count_round(sizes, self.traffic)
        delivered = (sizes != SILENT)[self.network.links.sender] & up[self.network.links.receiver]
        delivered[cut] = False
        return delivered, 0.0

    def end_bursts(self) -> None:
        """Let so much time pass that earlier rounds say nothing of the next."""


class StatisticalChannel(Channel):
    """Links that lose and delay messages at random, each independently of the others.

    Where the network is made of `copies`, each has its own seed.
    """

    is_perfect = False

    def __init__(self, network: Network, *seeds: int) -> None:
        super().__init__(network)
        self.is_reliable = network.is_reliable
        self._links, self._quality = network.links, network.quality
        self._streams = list(map(Streams, seeds))
        self._randoms = [each.open(Purpose.NETWORK) for each in self._streams]
        self._linked = network.group_sizes > 1
        self._bad = np.zeros(len(network.links.sender), bool)
        self._last_round = -math.inf
        self._seconds_per_byte = 1 / (self._quality.bandwidth or math.inf)
        self._heard = self.traffic[:, :2].copy()
        StatisticalChannel.use_network(self, network)

    def use_network(self, network: Network) -> None:
        self.network, self._in_reach = network, np.ones(len(self._bad), bool)
        self._in_reach[network.apart] = False

    def heard(self) -> Ints:
        return self._heard.copy()

    def begin_afresh(self) -> None:
        self.traffic[:] = self._heard[:] = 0
        self._randoms = [each.open(Purpose.NETWORK, 1) for each in self._streams]
        self.end_bursts()

    def room(self, time_left: float) -> float:
        quality = self._quality
        spare = min(time_left, quality.deadline or time_left) - quality.latency
        if not quality.bandwidth:
            return math.inf if spare > -TICK else 0.0
        return max(spare - JITTERS_WAITED * quality.jitter, spare / 2) / self._seconds_per_byte

    def carry(
        self, sizes: Ints, up: Bools, cut: Ints, now: float, time_left: float
    ) -> tuple[Bools, float]:
        """A round ends at its deadline or at the next step. What arrives later is dropped."""
        quality, (sender, receiver), per_byte = self._quality, self._links, self._seconds_per_byte
        sizes, ends, listening = _speaking(
            sizes, up, self._linked, receiver, self._in_reach, cut, quality.overhead, per_byte
        )
        self._wait_for_the_air(sizes, ends, listening)
        longest = ends.max() if per_byte else 0.0
        wait = quality.deadline or quality.latency + longest + JITTERS_WAITED * quality.jitter
        wait, lost = float(min(wait, time_left)), self._losses(now)
        delays = (
            quality.jitter * self._draws("standard_exponential") if quality.jitter else ends[:0]
        )
        timing, counts = (
            (wait + TICK, float(quality.latency), per_byte),
            (self.traffic, self._heard),
        )
        _deliver(sender, receiver, sizes, ends, delays, lost, listening, timing, counts)
        return listening, wait

    def _wait_for_the_air(self, sizes: Ints, ends: Floats, listening: Bools) -> None:
        """Add to each message's airtime, in `ends`, the seconds before its node may begin."""

    def end_bursts(self) -> None:
        self._last_round = -math.inf

    def _draws(self, distribution: str) -> Floats:
        """A draw for each link."""
        draws = np.empty((len(self._randoms), len(self._bad) // len(self._randoms)))
        for random, own in zip(self._randoms, draws, strict=True):
            getattr(random, distribution)(out=own)
        return draws.ravel()

    def _losses(self, now: float) -> Bools:
        """Gilbert's two-state links, each bad for a share `loss` of the time, `burst` s at a time.

        Over t seconds such a link forgets its state with chance 1 − exp(−t / (burst (1 − loss))).
        """
        loss = self._quality.loss
        if memory := self._quality.burst * (1 - loss):
            kept = math.exp(-max(now - self._last_round, 0) / memory)
            self._bad = self._draws("random") < kept * self._bad + (1 - kept) * loss
        elif loss:
            self._bad = self._draws("random") < loss
        self._last_round = now
        return self._bad


@kernel
def count_round(sizes: Ints, traffic: Ints) -> bool:
    """Add a round's messages to `traffic`. Returns whether anyone spoke."""
    spoke = False
    for node in range(len(sizes)):
        if sizes[node] != SILENT:
            traffic[node, MESSAGES] += 1
            traffic[node, SIZE] += sizes[node]
            spoke = True
    return spoke


@kernel
def _speaking(
    sizes: Ints,
    up: Bools,
    linked: Bools,
    receiver: Ints,
    in_reach: Bools,
    cut: Ints,
    overhead: float,
    seconds_per_byte: float,
) -> tuple[Ints, Floats, Bools]:
    """The sizes of the messages that are sent, their airtimes, and which links are listening."""
    sizes, listening = np.where(up & linked, sizes, SILENT), up[receiver] & in_reach
    listening[cut] = False
    return sizes, (overhead + sizes * seconds_per_byte) * (sizes != SILENT), listening


@kernel
def _deliver(
    sender: Ints,
    receiver: Ints,
    sizes: Ints,
    ends: Floats,
    delays: Floats,
    lost: Bools,
    delivered: Bools,
    timing: tuple[float, float, float],
    counts: tuple[Ints, Ints],
) -> None:
    """Of the links that listen, leave in `delivered` those that deliver, and count the traffic.

    Of a message that the round's end cuts short, only the bytes that were sent count.
    """
    (until, latency, seconds_per_byte), (traffic, heard), sent = timing, counts, sizes.copy()
    for node, end in enumerate(ends):
        if end > until:
            sent[node] = max(math.floor(sizes[node] - (end - until) / seconds_per_byte), SILENT)
    count_round(sent, traffic)
    for link, node in enumerate(sender):
        if delivered[link] and sent[node] != SILENT:
            heard[receiver[link], MESSAGES] += 1
            heard[receiver[link], SIZE] += sent[node]
        if sizes[node] == SILENT:
            delivered[link] = False
        elif lost[link] or not delivered[link]:
            traffic[receiver[link], LOST] += 1
            delivered[link] = False
        elif ends[node] + (delays[link] if len(delays) else 0.0) > until - latency:
            traffic[receiver[link], LATE] += 1
            delivered[link] = False


@kernel
def _heard_by(sender: Ints, receiver: Ints, traffic: Ints) -> Ints:
    heard = np.zeros((len(traffic), 2), np.int64)
    for link in range(len(sender)):
        for column in (MESSAGES, SIZE):
            heard[receiver[link], column] += traffic[sender[link], column]
    return heard
