"""The tracks that each node holds, who owns them, and how neighbours pass them on.

A track's owner reports it, and lists it for the neighbours in whose regions it lies. They keep a
copy, which competes for detections, and which each new list replaces. So when a track crosses into
another cell, its new owner has it already, under the same name.
"""

import math
from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints, offsets_of, spread
from camnet.sim.jit import kernel
from camnet.trackers.core.gaussians import WEIGHT, load, squared_distances
from camnet.trackers.mixture.hypotheses import CONFIRMED, ID
from camnet.trackers.mixture.register import VISIT
from camnet.trackers.regional.cells import NOBODY, Cells, owners

COPY, GUESSED, CLAIMED, OWNED = range(4)
"""Ranks: another's track; the node's own, but unseen or stale; one that has just entered its cell;
and its own. Of two versions of a track, the higher rank wins, and then the lower node."""
LEAST_LISTED = 0.05
"""A track that is less likely to exist is not worth its bytes."""
SAME_TARGET = 9.2
"""The squared Mahalanobis distance within which a stranger is a known track under another name."""


class Held(NamedTuple):
    """The tracks that nodes hold, in order of node and then of name."""

    node: Ints
    name: Ints
    source: Ints
    """The node whose version of the track this is."""
    first: Ints
    stop: Ints
    """The version's first hypothesis, and the row after its last."""
    is_confirmed: Bools
    owner: Ints
    next_owner: Ints
    """Its owners in the latest step and in the next, as its source sees them."""
    rank: Ints
    is_listed: Bools
    """Whether the node sends it to its neighbours."""

    def only(self, tracks: Ints) -> "Held":
        return Held._make([column[tracks] for column in self])

    def find(self, nodes: Ints, names: Ints) -> Ints:
        """Where each of these nodes holds the track of each name, or −1."""
        return _find(_keys(self.node, self.name), _keys(nodes, names))


NOTHING_HELD = Held(*np.empty((len(Held._fields), 0), np.int64))


class NodeStatus(NamedTuple):
    """Which nodes take part in a step, and what they make of their neighbours."""

    up: Bools
    is_down: Bools
    """For each pair of `Cells`, whether its node takes its camera to be down."""
    region: Ints
    """Each node's row of `Cells.regions`, which is the wide one if it stands in for a neighbour."""


def claimed(
    hypotheses: Floats, nodes: Ints, before: Held, cells: Cells, status: NodeStatus, finds: bool
) -> Held:
    """The tracks that nodes hold after a step's scans. `nodes` has the node of each hypothesis.

    A node lets go of others' tracks that have left its region.
    """
    names = hypotheses[:, ID].astype(np.int64)
    edges = _runs(_keys(nodes, names))
    first, stop = edges[:-1], edges[1:]
    node, name, r = nodes[first], names[first], np.add.reduceat(hypotheses[:, WEIGHT], first)
    here, nearest = owners(cells, status.is_down, node, hypotheses.take(first, axis=0))
    earlier = before.find(node, name)
    owner = np.where(here == NOBODY, nearest, here)  # for a track that has just begun
    owner[earlier >= 0] = before.next_owner[earlier[earlier >= 0]]

    is_seen = status.up[node] & (here != NOBODY)
    rank = np.where(is_seen & (here == node), CLAIMED, COPY)
    rank = np.where(owner == node, np.where(is_seen, OWNED, GUESSED), rank)
    next_owner, is_listed = np.where(here == NOBODY, owner, here), rank > COPY
    if finds:  # only a track that is likely enough, and in some neighbour's region
        likely = (is_listed & (r >= LEAST_LISTED)).nonzero()[0]
        which, pair = spread(cells.offsets[node[likely]], cells.offsets[node[likely] + 1])
        track = likely[which]
        is_wanted = _reach(hypotheses, first, stop, track, cells.regions, cells.camera[pair])
        is_listed = np.bincount(track[is_wanted & (cells.route[pair] >= 0)], minlength=len(r)) > 0
    held = Held(node, name, node, first, stop, r > CONFIRMED, owner, next_owner, rank, is_listed)
    is_near = _reach(hypotheses, first, stop, np.arange(len(r)), cells.regions, status.region[node])
    return held.only(((rank > COPY) | is_near).nonzero()[0])


def listed_by(node: int, hypotheses: Floats, standings: Ints) -> Held:
    """The tracks in one node's list. `standings` has each one's owner, next owner and rank."""
    edges = _runs(names := hypotheses[:, ID].astype(np.int64))
    first, stop = edges[:-1], edges[1:]
    nodes, r = np.full(len(first), node), np.add.reduceat(hypotheses[:, WEIGHT], first)
    owner, next_owner, rank = standings.T
    is_listed = np.ones(len(first), bool)
    return Held(
        nodes, names[first], nodes, first, stop, r > CONFIRMED, owner, next_owner, rank, is_listed
    )


def merged(hypotheses: Floats, held: Held, cells: Cells, heard: Bools, status: NodeStatus) -> Held:
    """The tracks that nodes hold once they have read the lists of the pairs that were `heard`.

    Each keeps the best version of a track, and drops a copy that its owner no longer lists.
    """
    readers, senders, listed = cells.node[heard], cells.camera[heard], held.is_listed.nonzero()[0]
    lists = offsets_of(np.bincount(held.node[listed], minlength=len(status.up)))
    pair, place = spread(lists[senders], lists[senders + 1])
    node, version, count = readers[pair], listed[place], len(held.node)
    # A listed track matters to a reader that is near it, that will own it, or that has it already.
    matters = _reach(hypotheses, held.first, held.stop, version, cells.regions, status.region[node])
    matters |= (held.next_owner[version] == node) | (held.find(node, held.name[version]) >= 0)

    node = np.concatenate([held.node, node[matters]])
    version = np.concatenate([np.arange(count), version[matters]])
    # Among a node's versions of one track, the best has the least standing, which also names it.
    order = (keys := _keys(node, held.name[version])).argsort(kind="stable")
    firsts, standing = _runs(keys[order])[:-1], version - count * held.rank[version]
    node, best = node[order[firsts]], np.minimum.reduceat(standing[order], firsts) % count
    heard_owner = _find(_keys(readers, senders), _keys(node, held.owner[best])) >= 0
    kept = (held.rank[best] > COPY) | ~heard_owner
    return held.only(best[kept])._replace(node=node[kept])


def distinct(hypotheses: Floats, held: Held, before: Held) -> Held:
    """Drop the younger name where a node and a neighbour each began a track of one target.

    A *stranger* is a confirmed track that the node has just heard of, and did not hold `before`.
    """
    is_own = held.source == held.node
    own, told = ((held.is_confirmed & which).nonzero()[0] for which in (is_own, ~is_own))
    if not len(strangers := told[before.find(held.node[told], held.name[told]) < 0]):
        return held
    nodes, at = held.node[own], held.node[strangers]
    which, place = spread(nodes.searchsorted(at), nodes.searchsorted(at, "right"))
    pairs = np.array([strangers[which], own[place]])
    one, other = hypotheses[held.first[pairs], :7]
    distance = squared_distances((one - other)[:, :2], (one + other)[:, 4:])
    pairs, distance = pairs[:, distance < SAME_TARGET], distance[distance < SAME_TARGET]
    kept, matched = np.ones(len(held.node), bool), set()
    for stranger, twin in pairs.T[np.lexsort((distance, pairs[0]))].tolist():
        if kept[twin] and stranger not in matched:
            matched.add(stranger)
            kept[stranger if twin < stranger and held.rank[twin] > COPY else twin] = False
    return held.only(kept.nonzero()[0]) if matched else held


def _keys(nodes: Ints, names: Ints) -> Ints:
    """One number for each node and name, in their order."""
    return nodes << VISIT | names


def _find(keys: Ints, wanted: Ints) -> Ints:
    """The place of each wanted key among ascending ones, or −1."""
    places = keys.searchsorted(wanted)
    return np.where(np.concatenate([keys, [-1]])[places] == wanted, places, -1)


def _runs(keys: Ints) -> Ints:
    """Where each run of equal keys begins, and where the last ends."""
    return (np.concatenate([[-1], keys]) != np.concatenate([keys, [-1]])).nonzero()[0]


@kernel
def _reach(
    hypotheses: Floats, first: Ints, stop: Ints, tracks: Ints, regions: Floats, region: Ints
) -> Bools:
    """Whether any hypothesis of each track is within its own deviation of a region."""
    reaches = np.zeros(len(tracks), np.bool_)
    for index, track in enumerate(tracks):
        box = regions[region[index]]
        for row in range(first[track], stop[track]):
            ((x, y), _), P = load(hypotheses[row])
            slack = math.sqrt(P.position.xx + P.position.yy)
            reaches[index] |= max(box[0] - x, box[1] - y, x - box[2], y - box[3]) <= slack
    return reaches
