"""Names and appearance in the regional tracker, where each track is reported by its owner alone.

With each message, a node tells the names, places and templates of the tracks that it has reported.
Each node keeps a register of those and of its own. So it knows who has vanished from a neighbour's
cell, and can give them their name when they appear in its own.
"""

from collections.abc import Iterable

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints, offsets_of, spread
from camnet.sim.network.topology import Links, first_links
from camnet.sim.types import TrackTable
from camnet.trackers.mixture.appearance import Gallery
from camnet.trackers.mixture.filter import Filter
from camnet.trackers.mixture.register import VISIT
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
        self,
        before: "Roll",
        heard: Links,
        nodes: Iterable[tuple[int, Filter, MixtureState]],
        time: float,
    ) -> None:
        """Name the tracks of some nodes, which have `heard` others' parts of the roll `before`."""
        count, ends = len(self.ids), np.arange(len(self._offsets))
        link, rows = spread(before._offsets[heard.sender], before._offsets[heard.sender + 1])
        readers = np.append(ends[:-1].repeat(np.diff(self._offsets)), heard.receiver[link])
        ids = np.append(self.ids, before.ids[rows])
        known, chosen, entry = np.unique(readers << VISIT | ids, True, True)
        ids, values = ids[chosen], np.vstack([self.values, before.values[rows]])[chosen]
        given, names = np.full((2, len(known)), -1)
        given[entry[count:]] = before.names[rows]
        firsts, links = (
            known.searchsorted(ends << VISIT).tolist(),
            first_links(heard, len(ends) - 1),
        )
        for node, own, state in nodes:
            for sender in heard.sender[links[node] : links[node + 1]] if state.gallery else ():
                if state.gallery and (theirs := before.galleries[sender]):
                    tracks = before.ids[slice(*before._offsets[sender : sender + 2])]
                    state.gallery.adopt(tracks, theirs.looks_of(tracks))
            mine = slice(firsts[node], firsts[node + 1])
            own.enrol(state, time, ids[mine], values[mine], given[mine])
            assert state.register
            names[mine] = state.register.present["name"]
        self.names = names[entry[:count]]
