"""Arrays that kernels borrow are the same arrays, and are released afterwards."""

import sys

import numba
import numpy as np

from camnet.sim.jit import borrowed
from camnet.sim.types import TrackTable


@numba.njit
def add_to_first(table, every_other, amount):
    table, every_other, amount = borrowed((table, every_other, amount))
    table.values[0, 0] += amount + table.keys[1, 1] + every_other[1]


def test_it_writes_to_the_same_memory_and_keeps_no_reference():
    keys, values = np.arange(4).reshape(2, 2), np.zeros((2, 7))
    counts = sys.getrefcount(keys), sys.getrefcount(values)
    add_to_first(TrackTable(keys, values), np.arange(4.0)[::2], 0.5)
    assert values[0, 0] == 0.5 + 3 + 2
    assert (sys.getrefcount(keys), sys.getrefcount(values)) == counts
