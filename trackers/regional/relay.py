"""How each step's messages reach the nodes that need them.

A node broadcasts its message once. Where two cameras need each other's and are not linked, the
nodes between pass them on. A node that has missed one asks for it, and the last hop repeats it.

Unlike `core.flooding`, a message goes only along fixed routes to nodes that are near, and only
within its own step. So the cost per node does not grow with the network.
"""

from typing import NamedTuple

import networkx as nx
import numpy as np

from camnet.sim.arrays import Bools, Ints
from camnet.sim.network.channel import SILENT
from camnet.sim.network.topology import Links, graph_of

MOST_HOPS = 3
PATIENCE = 3
"""Steps of silence, after which a camera is taken to be down."""


class Routes(NamedTuple):
    """Each way by which one camera's messages reach one node."""

    origin: Ints
    node: Ints
    hops: Ints
    link: Ints
    """The route's last link. `back` is the link in the other direction."""
    back: Ints
    source: Ints
    """The copy that is sent on that link: the origin's own, or nodes + the route before."""


def routes_for(origins: Ints, nodes: Ints, links: Links, count: int) -> tuple[Routes, Ints]:
    """The shortest routes for some pairs, and each pair's route, or −1 if it has none."""
    keys = links.receiver * count + links.sender
    is_linked = np.isin(nodes * count + origins, keys)
    found: dict[tuple[int, int], tuple[int, int, int]] = {}  # a route, its hops, its last sender
    graph = None if is_linked.all() else graph_of(count, np.transpose(links).tolist())
    paths: dict[int, dict[int, list[int]]] = {}
    pairs = list(zip(origins.tolist(), nodes.tolist(), strict=True))
    for (origin, node), is_direct in zip(pairs, is_linked.tolist(), strict=True):
        if not (is_direct or origin in paths):
            paths[origin] = nx.single_source_shortest_path(graph, origin, MOST_HOPS)
        path = [origin, node] if is_direct else paths[origin].get(node, [])
        for hops in range(1, len(path)):
            found.setdefault((origin, path[hops]), (len(found), hops, path[hops - 1]))
    table = [
        (origin, node, hops, last, origin if hops == 1 else count + found[origin, last][0])
        for (origin, node), (_, hops, last) in found.items()
    ]
    first, end, lengths, before, source = np.array(table, np.int64).reshape(-1, 5).T
    link, back = keys.searchsorted(end * count + before), keys.searchsorted(before * count + end)
    own = np.array([found.get(pair, (-1,))[0] for pair in pairs], np.int64)
    return Routes(first, end, lengths, link, back, source), own


class Relay:
    """The messages of one run. A message is a camera's scans, and if there is room, its tracks."""

    def __init__(self, routes: Routes, nodes: int) -> None:
        self._routes, self._nodes = routes, nodes
        self._holder = np.append(range(nodes), routes.node)
        self._origin = np.append(range(nodes), routes.origin)
        self._is_sent = np.isin(range(len(self._holder)), routes.source)
        self._silences = np.zeros(len(routes.node), np.int64)
        self._has_worked = routes.hops == 1

    def over(self, routes: Routes) -> "Relay":
        """A relay over other routes, whose nodes remember how long each origin has been silent."""
        relay = Relay(routes, self._nodes)
        before, after = (each.origin * self._nodes + each.node for each in (self._routes, routes))
        _, old, new = np.intersect1d(before, after, return_indices=True)
        relay._silences[new] = self._silences[old]
        relay._has_worked[new] |= self._has_worked[old]
        return relay

    @property
    def is_down(self) -> Bools:
        """For each route, whether its node takes its origin to be down.

        A node that hears none of several others takes itself to be cut off instead.
        """
        node, is_silent = self._routes.node, self._silences >= PATIENCE
        is_cut_off = (np.bincount(node, ~is_silent) == 0) & (np.bincount(node) > 1)
        return is_silent & self._has_worked & ~is_cut_off[node]

    @property
    def scans_heard(self) -> Bools:
        return self._scans[self._nodes :]

    @property
    def tracks_heard(self) -> Bools:
        return self._tracks[self._nodes :]

    @property
    def sending_tracks(self) -> Bools:
        """Which nodes are sending their own tracks in this round."""
        return self._due[: self._nodes] & self._has_room

    def begin_step(self, up: Bools, scan_sizes: Ints, track_sizes: Ints, to_all: Bools) -> None:
        """Each node that is up has a new message, whose two parts have so many numbers.

        It is sent if a route needs it, or if it is one that is `to_all` who hear it.
        """
        self._up, self._round = up[self._routes.node], 0
        self._sizes = scan_sizes[self._origin], track_sizes[self._origin]
        self._asking = np.zeros(len(self._up), bool)
        self._scans = np.append(up, self._asking)
        self._tracks, self._due = self._scans.copy(), self._scans & self._is_sent
        self._due[: self._nodes] |= up & to_all

    def send(self, room: float) -> Ints | None:
        """The copies that are due, and one number for each request."""
        scans, tracks = (
            np.bincount(self._holder, self._due * has * sizes).astype(np.int64)
            for has, sizes in zip((self._scans, self._tracks), self._sizes, strict=True)
        )
        scans += np.bincount(self._routes.node[self._asking], minlength=self._nodes)
        self._has_room = scans + tracks <= room
        sizes = scans + self._has_room * tracks
        return np.where(sizes > 0, sizes, SILENT) if sizes.any() else None

    def due_from(self, node: int) -> list[int]:
        """The origins whose messages a node sends in this round."""
        return list(self._origin[self._due & (self._holder == node)].tolist())

    def note(self, sender: int, origins: list[int]) -> None:
        """Note whose messages a node in another process has sent in this round."""
        copies = (self._holder == sender) & np.isin(self._origin, origins)
        self._due[copies] = self._tracks[copies] = self._has_room[sender] = True

    def receive(self, delivered: Bools) -> None:
        routes, source, self._round = self._routes, self._routes.source, self._round + 1
        came = delivered[routes.link] & self._due[source]
        self.tracks_heard[came & (self._tracks & self._has_room[self._holder])[source]] = True
        self._due = np.append(np.zeros(self._nodes, bool), came & ~self.scans_heard) & self._is_sent
        self._due[source[delivered[routes.back] & self._asking & ~came]] = True
        self.scans_heard[came] = True
        self._due &= self._scans
        is_overdue = (routes.hops <= self._round) & (self._silences < PATIENCE)
        self._asking = is_overdue & self._up & ~self.scans_heard

    def end_step(self) -> None:
        self._silences = np.where(self.scans_heard, 0, self._silences + self._up)
        self._has_worked = self._has_worked | self.scans_heard
