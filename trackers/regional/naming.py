"""Names and appearance in the regional tracker, where each track is reported by its owner alone.

With each message, a node tells the names, places and templates of the tracks that it has reported.
Each node keeps a register of those and of its own. So it knows who has vanished from a neighbour's
cell, and can give them their name when they appear in its own.
"""

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints, offsets_of, spread
from camnet.sim.network.topology import Links
from camnet.sim.types import TrackTable
from camnet.trackers.mixture.appearance import Gallery
from camnet.trackers.mixture.filter import Filter
from camnet.trackers.mixture.state import MixtureState

NEAREST = 12
"""A node listens to so many of the cameras that it is linked to, besides those that it needs."""
NUMBERS = 6
"""Told of each track, besides its template: its id, its name, its place and its velocity."""


def listened_links(links: Links, positions: Floats) -> Bools:
    """Which links bring a node the messages of its NEAREST cameras."""
    lengths = np.linalg.norm(positions[links.sender] - positions[links.receiver], axis=1)
    ranks = np.lexsort((lengths, links.receiver)).argsort()
    return np.asarray(ranks - links.receiver.searchsorted(links.receiver) < NEAREST)


class Roll:
    """The tracks that the nodes reported in one step, in order of node, and their galleries."""

    def __init__(self, table: TrackTable, galleries: list[Gallery | None]) -> None:
        self.ids, self.values, self.galleries = table.keys[:, 1], table.values, galleries
        self._offsets = offsets_of(np.bincount(table.keys[:, 0], minlength=len(galleries)))
        self.names = self.ids.copy()

    def __deepcopy__(self, memo: dict[int, object]) -> "Roll":
        return self  # it never changes once it has been called

    @property
    def sizes(self) -> Ints:
        """How many numbers each node tells."""
        looks = [gallery.length + 1 if gallery else 0 for gallery in self.galleries]
        return np.diff(self._offsets) * (NUMBERS + np.array(looks))

    def call(
        self, node: int, own: Filter, state: MixtureState, before: "Roll", heard: Ints, time: float
    ) -> None:
        """Name one node's tracks. It has `heard` some nodes' parts of the roll `before`."""
        pair, rows = spread(before._offsets[heard], before._offsets[heard + 1])
        told, mine = before.ids[rows], slice(*self._offsets[node : node + 2])
        for index, sender in enumerate(heard.tolist()) if state.gallery else ():
            if state.gallery and (theirs := before.galleries[sender]):
                state.gallery.adopt(tracks := told[pair == index], theirs.looks_of(tracks))
        ids, chosen = np.unique(np.append(self.ids[mine], told), True)
        values, given = np.vstack([self.values[mine], before.values[rows]]), np.full(len(ids), -1)
        given[ids.searchsorted(told)] = before.names[rows]
        own.enrol(state, time, ids, values[chosen], given)
        assert state.register
        self.names[mine] = state.register.present["name"][ids.searchsorted(self.ids[mine])]
