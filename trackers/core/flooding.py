"""Flooding: how every node's payload of each step spreads over the network, one link per round.

A node broadcasts its own payload, and repeats each of the others' once. In plain flooding that is
all, and what is left at the end of a step is dropped. Flooding that *repairs* keeps payloads for
WINDOW steps: a node asks for one that is overdue, and neighbours that hold it repeat it. A node can
then also skip a repeat that all its neighbours should have heard already.

A set of one origin's payloads is a bit mask, whose bit k stands for that of k steps ago.
"""

import copy
import math
from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.jit import inline, kernel
from camnet.sim.network.channel import SILENT, SIZE, count_round, no_traffic
from camnet.sim.network.topology import Links, hops_between
from camnet.sim.types import Scans

WINDOW = 32
"""Steps for which a payload is still passed on, and still used when it comes."""

HELD, DUE, SENT, ASKED = range(4)
"""A node's masks: what it has, what it should send, and what its message gives and asks for."""


class Routine(NamedTuple):
    """What lossless rounds do, where that is the same at every step."""

    traffic: Ints
    """A step's traffic, in which only the SIZE depends on the payloads."""
    sent: Ints
    """(nodes, origins): how often each node sends each payload."""
    held: Bools
    """(nodes, origins): which payloads each node then has."""


class Flooding:
    """Which payloads every node holds, and which it owes its neighbours."""

    def __init__(self, links: Links, nodes: int, rounds: int, repairs: bool) -> None:
        self._nodes, self._rounds, self._repairs = nodes, rounds, repairs
        self.reset()
        self.use_links(links)

    def use_links(self, links: Links) -> None:
        """Flood over these links from now on. Nodes keep what they hold."""
        self._links, self.hops = links, hops_between(links, self._nodes)
        self._passes_on = np.ones(len(links.sender), bool)
        """For each link, whether its receiver repeats what it first hears by it."""
        if self._repairs:  # only if it has a neighbour that the sender does not reach
            near = ((self.hops == 0) | (self.hops == 1)).astype(np.float32)
            shared = near @ near  # small whole numbers, so exact
            self._passes_on = (shared < shared.diagonal()[:, None])[links.receiver, links.sender]
        self._routine: Routine | None = None
        self._has_rehearsed = False

    def reset(self) -> None:
        self._masks = np.zeros((4, self._nodes, self._nodes), np.int64)
        self._sizes = np.zeros((WINDOW, self._nodes), np.int64)
        """The numbers in each origin's payload, by its age."""
        self._waited = np.full(WINDOW, -1)
        """Rounds since each step began; −1 before the first step."""
        self.news = np.zeros(self._nodes, np.int64)
        """For each node, a mask of the steps of which it has heard more since this one began."""
        self.is_routine = False
        """Whether this step and all before it have followed the routine of lossless rounds."""
        self._has_talked = False

    def held(self, age: int) -> Bools:
        """(nodes, origins): which payloads of so many steps ago each node has."""
        return np.asarray(self._masks[HELD] & 1 << age, bool)

    def begin_step(self, sizes: Ints, up: Bools) -> None:
        """Give each node that is up a new payload of its own, of so many numbers."""
        self._up, self.is_routine = up, False
        if not self._repairs:
            self._masks[:] = 0
        _age(self._masks, self._sizes, self._waited, self.news, sizes, up)

    def send(self, room: float) -> Ints:
        """How many numbers each node broadcasts in this round, or SILENT."""
        sizes, self._has_talked = np.empty(self._nodes, np.int64), True
        _compose(
            self._masks, self._sizes, self._waited, self.hops, self._up, room, self._repairs, sizes
        )
        return sizes

    def receive(self, delivered: Bools) -> None:
        _deliver(self._masks, self._waited, self.news, *self._links, self._passes_on, delivered)

    def perfect_rounds(self) -> Ints:
        """Run a step's rounds, in which every message arrives, and return their traffic."""
        if not self._has_rehearsed:
            self._routine, self._has_rehearsed = self._rehearsed(), True
        if self._routine is None or self._has_talked:
            return self._lossless_rounds()[0]
        traffic, self.is_routine = self._routine.traffic.copy(), True
        _repeat(self._routine.sent, self._routine.held, self._masks, self._sizes, traffic)
        return traffic

    def routine_traffic(self, steps: int, sizes: Ints) -> Ints:
        """The traffic of so many more routine steps, whose payloads add up to these sizes."""
        assert self._routine
        traffic = steps * self._routine.traffic
        traffic[:, SIZE] = self._routine.sent @ sizes
        return traffic

    def _lossless_rounds(self) -> tuple[Ints, Ints]:
        """Run the rounds one by one. Returns their traffic, and a `Routine`'s `sent`."""
        traffic, sent = no_traffic(self._nodes), np.zeros_like(self._masks[SENT])
        for _ in range(self._rounds):
            if not count_round(self.send(math.inf), traffic):
                break
            sent += self._masks[SENT] & 1
            self.receive(np.ones(len(self._passes_on), bool))
        return traffic, sent

    def _rehearsed(self) -> Routine | None:
        """The routine of lossless rounds, or None if a step leaves repairs for the next."""
        trial = copy.copy(self)
        trial.reset()
        trial.begin_step(np.ones(self._nodes, np.int64), np.ones(self._nodes, bool))
        traffic, sent = trial._lossless_rounds()
        has_asked = traffic[:, SIZE].sum() > sent.sum()
        is_done = trial.held(0).all() and (trial.send(math.inf) == SILENT).all()
        if self._repairs and (has_asked or not is_done):
            return None
        return Routine(traffic, sent, trial.held(0))


def scan_sizes(scans: Scans, time: float, cameras: int) -> Ints:
    """How many numbers it takes to send each camera's scans at this time.

    One labels them, and a scan from before `time` needs another for its own time.
    """
    sizes = np.empty(cameras, np.int64)
    _add_up(scans.time, scans.camera, scans.offsets, time, scans.detections.size, sizes)
    return sizes


@kernel
def _add_up(
    times: Floats, cameras: Ints, offsets: Ints, time: float, size: int, sizes: Ints
) -> None:
    sizes[:] = 1
    for scan, camera in enumerate(cameras):
        sizes[camera] += size * (offsets[scan + 1] - offsets[scan])
        if times[scan] < time:
            sizes[camera] += 1


@kernel
def _age(masks: Ints, costs: Ints, waited: Ints, news: Ints, newest: Ints, up: Bools) -> None:
    """Age everything by a step, and add payloads of the `newest` sizes."""
    for age in range(WINDOW - 1, 0, -1):
        waited[age] = waited[age - 1]
        for origin in range(len(up)):
            costs[age, origin] = costs[age - 1, origin]
    waited[0] = 0
    for node in range(len(up)):
        news[node], costs[0, node] = 1, newest[node]
        for kind in (HELD, DUE):
            for origin in range(len(up)):
                masks[kind, node, origin] = (masks[kind, node, origin] << 1) % (1 << WINDOW)
            if up[node]:
                masks[kind, node, node] |= 1


@kernel
def _repeat(sent: Ints, held: Bools, masks: Ints, costs: Ints, traffic: Ints) -> None:
    """Give each node the newest payloads that a routine brings it, and count the numbers sent."""
    for node in range(len(sent)):
        traffic[node, SIZE] = 0
        for origin in range(len(sent)):
            masks[HELD, node, origin] |= held[node, origin]
            masks[DUE, node, origin] = 0
            traffic[node, SIZE] += sent[node, origin] * costs[0, origin]


@kernel
def _compose(
    masks: Ints,
    costs: Ints,
    waited: Ints,
    hops: Ints,
    up: Bools,
    room: float,
    asks: bool,
    sizes: Ints,
) -> None:
    """Fill each message with the newest payloads that fit, then requests: one number per origin."""
    for node in range(len(up)):
        held, due = masks[HELD, node], masks[DUE, node]
        sent, asked = masks[SENT, node], masks[ASKED, node]
        size, ages, is_linked = 0, 0, False
        for origin in range(len(up)):
            sent[origin] = asked[origin] = 0
            ages |= due[origin]
            is_linked |= hops[node, origin] > 0
        if up[node] and is_linked:
            for age in range(WINDOW):
                if not ages >> age & 1:
                    continue
                for turn in range(len(up)):
                    origin = (node + turn) % len(up)
                    if due[origin] >> age & 1 and size + costs[age, origin] <= room:
                        due[origin] ^= 1 << age
                        sent[origin] |= 1 << age
                        size += costs[age, origin]
            for origin in range(len(up)):
                if asks and hops[node, origin] > 0 and size + 1 <= room:
                    asked[origin] = _overdue(held[origin], waited, hops[node, origin])
                    size += asked[origin] != 0
        sizes[node] = size if size else SILENT


@inline
def _overdue(held: int, waited: Ints, hops: int) -> int:
    """The mask of the payloads that a node lacks, though they have had time for so many hops."""
    lacking, overdue = ~held % (1 << WINDOW), 0
    for age in range(WINDOW):
        if waited[age] < 0 or not lacking >> age:
            break
        if lacking >> age & 1 and waited[age] >= hops:
            overdue |= 1 << age
    return overdue


@kernel
def _deliver(
    masks: Ints,
    waited: Ints,
    news: Ints,
    sender: Ints,
    receiver: Ints,
    passes_on: Bools,
    delivered: Bools,
) -> None:
    """Let each node take the payloads and requests that reach it."""
    nodes = len(news)
    named, counts = np.empty((nodes, nodes), np.int32), np.zeros(nodes, np.int64)
    for node in range(nodes):  # most messages name few origins, so those are listed first
        for origin in range(nodes):
            named[node, counts[node]] = origin
            counts[node] += (masks[SENT, node, origin] | masks[ASKED, node, origin]) != 0
    for link in range(len(sender)):
        if delivered[link]:
            node, other = receiver[link], sender[link]
            for index in range(counts[other]):
                origin = named[other, index]
                new = masks[SENT, other, origin] & ~masks[HELD, node, origin]
                masks[HELD, node, origin] |= new
                asked = masks[ASKED, other, origin] & masks[HELD, node, origin]
                masks[DUE, node, origin] |= (new if passes_on[link] else 0) | (
                    asked & ~masks[SENT, node, origin]
                )
                news[node] |= new
    for age in range(WINDOW):
        waited[age] += waited[age] >= 0
