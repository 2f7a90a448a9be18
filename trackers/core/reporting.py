"""The track table of nodes that all hold the same tracks."""

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.jit import kernel
from camnet.sim.types import TrackTable


def at_every_node(ids: Ints, estimates: Floats, nodes: int) -> TrackTable:
    """The table in which all nodes hold the same tracks.

    `estimates` is (nodes, tracks, 7 or more), or (1, tracks, 7 or more) if the nodes agree.
    """
    table = TrackTable(np.empty((nodes * len(ids), 2), np.int64), np.empty((nodes * len(ids), 7)))
    write_rows(ids, estimates, *table)
    return table


@kernel
def write_rows(ids: Ints, estimates: Floats, keys: Ints, values: Floats) -> None:
    """Fill in the `keys` and `values` of that table."""
    for node in range(len(keys) // max(len(ids), 1)):
        source = min(node, len(estimates) - 1)
        for track in range(len(ids)):
            row = node * len(ids) + track
            keys[row, 0], keys[row, 1] = node, ids[track]
            for column in range(7):
                values[row, column] = estimates[source, track, column]
