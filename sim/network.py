"""The camera network: which links exist, and who hears whom in a round."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import networkx as nx
import numpy as np
import shapely

from camnet.sim.arrays import Bools, Floats, Ints

Topology = Literal["full", "range", "ring", "line", "overlap"]

ROLL_CALL_PATIENCE = 100
"""A roll call ends after this many rounds in which no node learns a name."""


class Links(NamedTuple):
    """The designed graph, each edge once in each direction, in order of receiver."""

    sender: Ints
    receiver: Ints


def connect(
    topology: Topology, positions: Floats, shapes: Sequence[shapely.Geometry], reach: float
) -> nx.Graph:
    """The graph over cameras 0 to n − 1. `reach` is the longest link of the `range` topology."""
    count = len(positions)
    if topology == "full":
        return nx.complete_graph(count)
    if topology == "ring" and count > 2:
        return nx.cycle_graph(count)
    if topology in ("ring", "line"):
        return nx.path_graph(count)
    if topology == "range":
        distance = np.linalg.norm(positions[:, None] - positions, axis=2)
        pairs = np.argwhere(distance <= reach * (1 + 1e-9))
    else:
        tree = shapely.STRtree(shapes)
        pairs = tree.query(shapes, "intersects").T
        pairs = pairs[~shapely.touches(*tree.geometries[pairs.T])]
    return graph_of(count, pairs[pairs[:, 0] < pairs[:, 1]].tolist())


def graph_of(count: int, pairs: Sequence[Sequence[int]]) -> nx.Graph:
    """The graph over `count` cameras with just these links."""
    graph = nx.empty_graph(count)
    graph.add_edges_from(pairs)
    return graph


class Network:
    """Links that each lose a message with chance `loss`, and deliver after `latency` seconds."""

    def __init__(self, graph: nx.Graph, loss: float = 0.0, latency: float = 0.0) -> None:
        self.loss, self.latency = loss, latency
        receiver, sender = np.array(np.nonzero(nx.to_numpy_array(graph, range(len(graph)), bool)))
        self.links = Links(sender.copy(), receiver.copy())
        self._group_sizes = np.empty(len(graph), np.int64)
        for group in nx.connected_components(graph):
            self._group_sizes[list(group)] = len(group)

    def heard(self, random: np.random.Generator | None) -> Bools:
        """Which links deliver in one round. Only a network with loss needs `random`."""
        count = len(self.links.sender)
        return np.ones(count, bool) if random is None else random.random(count) >= self.loss

    def roll_call(self, random: np.random.Generator | None) -> Ints:
        """How many nodes each node knows to take part, itself included.

        Before the first step, nodes repeat every name that they have heard, over the real links.
        Without loss each name reaches exactly its connected group, so the flood is not played out.
        """
        if random is None:
            return self._group_sizes
        known = [1 << node for node in range(len(self._group_sizes))]
        sender, receiver = self.links
        quiet = 0
        while quiet < ROLL_CALL_PATIENCE and _counts(known) != self._group_sizes.tolist():
            heard, said = self.heard(random), known.copy()
            for source, sink in zip(sender[heard].tolist(), receiver[heard].tolist(), strict=True):
                known[sink] |= said[source]
            quiet = quiet + 1 if known == said else 0
        return np.array(_counts(known))


def _counts(name_sets: list[int]) -> list[int]:
    return [names.bit_count() for names in name_sets]
