"""Integral images, which give the foreground in any box in constant time.

F is the foreground mask and u is the pixel's column. Both F and u·F are summed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Ints, offsets_of
from camnet.sim.cameras.rig import Mask
from camnet.sim.jit import inline, kernel

COUNT_BITS = 26
COUNT_MASK = (1 << COUNT_BITS) - 1


class Integrals(NamedTuple):
    """The integral images of every view. An empty row shares the entries of the row above it."""

    table: Ints
    """Σ F in the low COUNT_BITS of an entry, and Σ u·F in the rest."""
    rows: Ints
    """(views, tallest + 1): where in `table` the sums above each row begin."""


def allocate(sizes: Sequence[tuple[int, int]]) -> Integrals:
    """Zeroed integral images for views of these sizes (width, height)."""
    offsets = offsets_of([(width + 1) * (height + 1) for width, height in sizes])
    rows = offsets[:-1, None].repeat(max(height for _, height in sizes) + 1, axis=1)
    return Integrals(np.zeros(offsets[-1], np.int64), rows)


@kernel
def integrate(integrals: Integrals, view: int, mask: Mask) -> int:
    """Compute a view's integral image from its mask, and return its count of foreground pixels."""
    (height, width), (table, rows) = mask.shape, integrals
    at = rows[view, 0]
    for v in range(height):
        row, filled = mask[v], np.uint8(0)
        for u in range(width):
            filled = max(filled, row[u])
        if filled:
            above, here = table[at + 1 : at + width + 1], table[at + width + 2 : at + 2 * width + 2]
            running = np.int64(0)
            for u in range(width):
                running += -np.int64(row[u]) & ((u << COUNT_BITS) + 1)
                here[u] = above[u] + running
            at += width + 1
        rows[view, v + 1] = at
    return int(table[at + width] & COUNT_MASK)


@inline
def count_in(integrals: Integrals, view: int, left: int, top: int, right: int, bottom: int) -> int:
    """The number of foreground pixels with left ≤ u < right and top ≤ v < bottom."""
    table, upper, lower = integrals.table, integrals.rows[view, top], integrals.rows[view, bottom]
    both = table[lower + right] - table[upper + right] - table[lower + left] + table[upper + left]
    return both & COUNT_MASK


def sums_at(integrals: Integrals, view: int, us: Ints, vs: Ints) -> Ints:
    """(vs, us): the number of foreground pixels above each row and left of each column."""
    return integrals.table[integrals.rows[view, vs, None] + us] & COUNT_MASK


@inline
def sums_left_of(
    integrals: Integrals, view: int, width: int, u: float, top: int, bottom: int
) -> tuple[float, float]:
    """∫ F and ∫ u·F over rows top to bottom, from the image's left edge to any u within it."""
    table, column = integrals.table, min(int(u), width - 1)
    upper, lower = integrals.rows[view, top] + column, integrals.rows[view, bottom] + column
    before = table[lower] - table[upper]
    whole = before & COUNT_MASK
    part = (((table[lower + 1] - table[upper + 1]) & COUNT_MASK) - whole) * (u - column)
    return whole + part, (before >> COUNT_BITS) + whole / 2 + part * (u + column) / 2
