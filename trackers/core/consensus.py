"""Average consensus: mᵢ ← mᵢ + Σⱼ wᵢⱼ (mⱼ − mᵢ), over the neighbours j that node i hears."""

from functools import cached_property

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.errors import InputError
from camnet.sim.jit import borrowed, inline, kernel
from camnet.sim.network.topology import Links
from camnet.trackers.core.params import ConsensusParams

RATE = 0.65
"""ε × the largest degree. Below 1, every round is a weighted average."""
SLOW_TO_FOLD = 10**10
"""Multiplications past which a complete graph's rounds are folded by their closed form."""


def step_size(links: Links) -> float:
    """The default ε for a designed graph."""
    return RATE / int(np.bincount(links.receiver).max()) if len(links.receiver) else 0.0


def link_weights(links: Links, params: ConsensusParams) -> Floats:
    """wᵢⱼ for each link: ε, or by Metropolis's rule 1 / (1 + the larger of the two degrees)."""
    degrees = np.bincount(links.receiver, minlength=1)
    if params.weights == "metropolis":
        return 1 / (1 + np.maximum(degrees[links.sender], degrees[links.receiver]))
    if params.rounds and params.epsilon and params.epsilon * degrees.max() > 1 + 1e-9:
        raise InputError(
            f"tracker.epsilon: must be at most 1/{degrees.max()}, as a camera has that many "
            f"neighbours, not {params.epsilon:g}"
        )
    return np.full(len(links.sender), params.epsilon or step_size(links))


class Consensus:
    """Consensus rounds on a graph, or on `copies` of one. They change (nodes, ...) in place."""

    def __init__(
        self, links: Links, nodes: int, rounds: int, params: ConsensusParams, copies: int = 1
    ) -> None:
        self._links, self._rounds, self.weights = links, rounds, link_weights(links, params)
        self.everyone, self._copies = np.ones(len(links.sender), bool), copies
        self._size = nodes // copies, len(links.sender) // copies
        """The nodes and the links of one copy."""

    @cached_property
    def folds(self) -> bool:
        """Whether the matrix of all the rounds has fewer entries than they have messages."""
        return self._size[0] ** 2 <= self._rounds * sum(self._size)

    @cached_property
    def folded(self) -> Floats:
        """The matrix of all the perfect rounds. They are linear, so it is their result on I."""
        nodes, links = self._size
        if links == nodes * (nodes - 1) and self._rounds * (links + nodes) * nodes > SLOW_TO_FOLD:
            # On a complete graph, each round scales every distance from the mean by 1 − ε N.
            left = (1 - self.weights[0] * nodes) ** self._rounds
            return left * np.eye(nodes) + (1 - left) / nodes
        identities = np.tile(np.eye(nodes), (self._copies, 1))
        self._average(identities.reshape(-1, nodes, 1), self.everyone, self._rounds)
        return identities[:nodes]

    def one_round(self, values: Floats, delivered: Bools) -> None:
        self._average(values, delivered, 1)

    def perfect_rounds(self, values: Floats) -> None:
        if self.folds:
            mix(values, self.folded)
        else:
            self._average(values, self.everyone, self._rounds)

    def _average(self, values: Floats, delivered: Bools, rounds: int) -> None:
        average(values, *self._links, delivered, self.weights, rounds)


@kernel
def average(
    values: Floats, sender: Ints, receiver: Ints, delivered: Bools, weights: Floats, rounds: int
) -> None:
    """Rounds in which all nodes send at once, and the links in `delivered` deliver."""
    held = values.reshape(len(values), values.size // len(values))
    for _ in range(rounds):
        _round(held, held.copy(), sender, receiver, delivered, weights)


@inline
def _round(
    held: Floats, sent: Floats, sender: Ints, receiver: Ints, delivered: Bools, weights: Floats
) -> None:
    held, sent = borrowed(held), borrowed(sent)
    for link in range(len(sender)):
        if delivered[link]:
            mine, said, told = held[receiver[link]], sent[receiver[link]], sent[sender[link]]
            weight = weights[link]
            for number in range(len(mine)):
                mine[number] += weight * (told[number] - said[number])


@kernel
def mix(values: Floats, matrix: Floats) -> None:
    """values ← matrix × values, for each copy. BLAS's rounding could vary with its threads."""
    held = values.reshape(len(values), values.size // len(values))
    sent, nodes = np.empty((len(matrix), held.shape[1])), len(matrix)
    for first in range(0, len(held), nodes):
        for node in range(nodes):
            for number in range(held.shape[1]):
                sent[node, number], held[first + node, number] = held[first + node, number], 0.0
        for node in range(nodes):
            for other in range(nodes):
                weight = matrix[node, other]
                for number in range(held.shape[1]):
                    held[first + node, number] += weight * sent[other, number]
