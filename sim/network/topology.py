"""The camera network as designed: which links exist, and how well they carry messages."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, NamedTuple

import networkx as nx
import numpy as np
import shapely

from camnet.sim.arrays import Floats, Ints
from camnet.sim.errors import InputError
from camnet.sim.jit import kernel
from camnet.sim.network.outages import Outage, Outages

Topology = Literal["full", "range", "ring", "line", "overlap"]
MAX_LINKS = 2_000_000
"""That is enough to link each of 2,000 cameras to all the others."""


class Links(NamedTuple):
    """The designed graph, each edge once in each direction, in order of receiver."""

    sender: Ints
    receiver: Ints


def connect(
    topology: Topology, positions: Floats, shapes: Sequence[shapely.Geometry], reach: float
) -> nx.Graph:
    """The graph over cameras 0 to n − 1. `reach` is the longest link of the `range` topology.

    `positions` are points (n, 2), or for each camera a shape that it may be anywhere in.
    """
    count = len(positions)
    if topology == "full":
        _refuse_dense(count * (count - 1) // 2)
        return nx.complete_graph(count)
    if topology == "ring" and count > 2:
        return nx.cycle_graph(count)
    if topology in ("ring", "line"):
        return nx.path_graph(count)
    pairs = near_pairs(topology, positions, shapes, reach, np.arange(count))
    return graph_of(count, pairs[pairs[:, 0] < pairs[:, 1]].tolist())


def near_pairs(
    topology: Topology, positions: Floats, shapes: Sequence[Any], reach: float, cameras: Ints
) -> Ints:
    """(n, 2): each of these `cameras`, with each other that `range` or `overlap` links it to."""
    places, near = np.asarray(shapes, object), dict[str, Any](predicate="intersects")
    if topology == "range":
        places = positions if positions.ndim == 1 else shapely.points(positions)
        near = {"predicate": "dwithin", "distance": reach * (1 + 1e-9)}
    tree, count = shapely.STRtree(places), len(cameras)
    if count**2 > 2 * MAX_LINKS:  # a sample tells, before they are all listed
        _refuse_dense(50 * tree.query(places[cameras[::100]], **near).shape[1] - count // 2)
    own, other = tree.query(places[cameras], **near)
    pairs = np.column_stack([cameras[own], other])[cameras[own] != other]
    if topology == "range":
        return pairs[np.lexsort(pairs.T[::-1])]
    return pairs[~shapely.touches(*places[pairs.T])]


def _refuse_dense(links: int) -> None:
    if links > MAX_LINKS:
        raise InputError(
            f"too large to run: about {links:,} links, and the limit is {MAX_LINKS:,}; use fewer "
            "cameras, or a sparser network.topology, such as overlap"
        )


def graph_of(count: int, pairs: Sequence[Sequence[int]]) -> nx.Graph:
    """The graph over `count` cameras with just these links."""
    graph = nx.empty_graph(count)
    graph.add_edges_from(pairs)
    return graph


def hops_between(links: Links, nodes: int) -> Ints:
    """(nodes, nodes): the fewest links from one node to another, or −1 if there is no way."""
    return _breadth_first(links.sender, first_links(links, nodes))


def first_links(links: Links, nodes: int) -> Ints:
    """(nodes + 1,): the index of the first link that each node receives on."""
    return links.receiver.searchsorted(np.arange(nodes + 1))


@kernel
def _breadth_first(neighbours: Ints, offsets: Ints) -> Ints:
    """A search from each node. It stops once all are found, which is soon on a dense graph."""
    nodes = len(offsets) - 1
    hops, queue = np.full((nodes, nodes), -1), np.empty(nodes, np.int64)
    for source in range(nodes):
        hops[source, source], queue[0], done, found = 0, source, 0, 1
        while done < found < nodes:
            node = queue[done]
            done += 1
            for other in neighbours[offsets[node] : offsets[node + 1]]:
                if hops[source, other] < 0:
                    hops[source, other], queue[found] = hops[source, node] + 1, other
                    found += 1
    return hops


@dataclass(frozen=True)
class LinkQuality:
    """As the keys of `[network]`."""

    loss: float = 0.0
    burst: float = 0.0
    latency: float = 0.0
    jitter: float = 0.0
    bandwidth: float | None = None
    deadline: float | None = None
    overhead: float = 0.0
    shadowing: float = 0.0
    """These two are the radio's."""


class Network:
    """A graph of cameras, the quality of its links, and when parts of it are down."""

    def __init__(
        self,
        graph: nx.Graph,
        quality: LinkQuality,
        outages: Outages,
        step: float,
        may_change: bool = False,
    ) -> None:
        """It `may_change` if batteries can run out, or cameras can leave each other's reach."""
        self.quality, self.outages, self.step = quality, outages, step
        self.apart: Ints = np.empty(0, np.int64)
        """The links whose cameras are out of each other's reach, as they now stand."""
        self.margins: Floats | None = None
        """With a radio, each link's mean margin in dB, as the cameras now stand."""
        neighbours = [sorted(graph.neighbors(node)) for node in range(len(graph))]
        receiver = np.arange(len(graph)).repeat([len(each) for each in neighbours])
        self.links = Links(np.fromiter(chain.from_iterable(neighbours), np.int64), receiver)
        self.group_sizes = np.empty(len(graph), np.int64)
        """For each node, how many nodes the designed links join it to, itself included."""
        self.span = 0
        """The most links from a group's first node to another: at least half the diameter."""
        for group in nx.connected_components(graph):
            self.group_sizes[list(group)] = len(group)
            hops = nx.single_source_shortest_path_length(graph, min(group))
            self.span = max(self.span, *hops.values())

        in_time = quality.latency <= min(step, quality.deadline or step)
        unsure = quality.loss or quality.jitter or quality.bandwidth or outages.listed
        self.is_reliable = in_time and not (unsure or may_change)
        """Whether every link is sure to carry at least one message a step."""
        self.is_perfect = self.is_reliable and not (quality.latency or quality.deadline)
        """Whether every message arrives at once."""

    def copies(self, count: int) -> "Network":
        """So many copies of this network, with no links between them."""
        twin, shifts = copy.copy(self), len(self.group_sizes) * np.arange(count)[:, None]

        def tiled(cameras: Any) -> Any:
            return None if cameras is None else (shifts + np.array(cameras, np.int64)).ravel()

        listed = [Outage(*each[:2], *map(tiled, each[2:])) for each in self.outages.listed]
        twin.links, twin.group_sizes = (
            Links(*map(tiled, self.links)),
            np.tile(self.group_sizes, count),
        )
        twin.outages = Outages(listed, len(twin.group_sizes))
        return twin
