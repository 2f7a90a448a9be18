"""Sub-regions: the pieces into which the candidates' boxes divide a view (section 6.1)."""

from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints, offsets_of
from camnet.sim.jit import kernel
from camnet.sim.searching import count_below
from camnet.trackers.detectors.integrals import Integrals, count_in
from camnet.trackers.detectors.qm.likelihoods import REFERENCE_HEIGHT

MIN_SHARE, MIN_PIXELS = 0.2, 300
"""The foreground that a sub-region needs to enter the chart. Pixels scale with its smallest box."""


class SubRegions(NamedTuple):
    """The sub-regions that hold any foreground. Each is the pixels that one set of boxes covers."""

    covers: Ints
    """(2, pairs): a sub-region, and a candidate whose box covers it."""
    views: Ints
    weights: Floats
    """Each sub-region's foreground, over the square of its smallest box's height."""
    charted: Bools
    """Whether it is large and full enough to be a column of the chart."""


def sub_regions(integrals: Integrals, pixels: Ints, heights: Floats) -> SubRegions:
    """The sub-regions of all the views, for the `pixels` and `heights` of `Boxes`."""
    tables = [
        _labels(integrals, view, boxes, _distinct(boxes[:, ::2]), _distinct(boxes[:, 1::2]))
        for view, boxes in enumerate(pixels)
    ]
    counts, (parent, box, area, filled) = [len(each) for each in tables], np.vstack(tables).T
    view = np.arange(len(tables)).repeat(counts)
    parent += offsets_of(counts)[view]
    kept = np.flatnonzero(filled)
    pairs, labels = [np.array([np.arange(len(kept)), box[kept]])], kept
    while len(labels):
        has_more = box[parent[labels]] >= 0
        labels = parent[labels[has_more]]
        pairs.append(np.array([pairs[-1][0, has_more], box[labels]]))
    covers, smallest = np.hstack(pairs), np.full(len(kept), np.inf)
    np.minimum.at(smallest, covers[0], heights[view[kept][covers[0]], covers[1]])
    weights, is_full = filled[kept] / smallest**2, filled[kept] >= MIN_SHARE * area[kept]
    is_large = weights >= MIN_PIXELS / REFERENCE_HEIGHT**2
    return SubRegions(covers, view[kept], weights, is_full & is_large)


def _distinct(edges: Ints) -> Ints:
    """The distinct values among pixel edges, in order. It is quicker than `np.unique`."""
    return np.bincount(edges.ravel()).nonzero()[0]


@kernel
def _labels(integrals: Integrals, view: int, boxes: Ints, us: Ints, vs: Ints) -> Ints:
    """A row for each label in one view: its parent, its box, its area and its foreground.

    The boxes' edges `us` and `vs` divide the image into cells, which begin with label 0. Each box
    in turn relabels its cells, making one child for each label that it finds there. So a label and
    its ancestors name the boxes that cover it, without the paper's N-bit codes.
    """
    labels = np.zeros((len(vs), len(us)), np.int64)
    parent, box_of, child = [0], [-1], [0]
    for box, (left, top, right, bottom) in enumerate(boxes):
        columns = range(count_below(us, left), count_below(us, right))
        for v in range(count_below(vs, top), count_below(vs, bottom)):
            for u in columns:
                old = labels[v, u]
                if box_of[child[old]] != box:
                    child[old] = len(parent)
                    parent.append(old)
                    box_of.append(box)
                    child.append(0)
                labels[v, u] = child[old]
    table = np.zeros((len(parent), 4), np.int64)
    for label in range(len(parent)):
        table[label, 0], table[label, 1] = parent[label], box_of[label]
    for v in range(len(vs) - 1):
        for u in range(len(us) - 1):
            label = labels[v, u]
            if label:
                table[label, 2] += (us[u + 1] - us[u]) * (vs[v + 1] - vs[v])
                table[label, 3] += count_in(integrals, view, us[u], vs[v], us[u + 1], vs[v + 1])
    return table
