"""Finding the nearest of a step's points, in time that does not grow with their number."""

import math
from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.jit import borrowed, inline, kernel
from camnet.sim.world.geometry import Bounds, norm

PER_CELL, ANY_LABEL = 8, -1


class Grid(NamedTuple):
    """Labelled points, listed by step and by cell of an area. Outer cells go on without end."""

    points: Floats
    labels: Ints
    area: Bounds
    side: int
    """The cells along each side."""
    firsts: Ints
    nexts: Ints
    """As `chained` gives them."""


@kernel
def chained(slots: Ints, count: int) -> tuple[Ints, Ints]:
    """Linked lists of the rows in each of `count` slots: its first, and each row's next, or −1.

    A row whose slot is negative is left out.
    """
    firsts, nexts = np.full(count, -1), np.full(len(slots), -1)
    for row in range(len(slots) - 1, -1, -1):
        if slots[row] >= 0:
            nexts[row], firsts[slots[row]] = firsts[slots[row]], row
    return firsts, nexts


@kernel
def grid_of(points: Floats, when: Ints, labels: Ints, steps: int, area: Bounds) -> Grid:
    """The grid of those points whose step, `when`, is among the first `steps`."""
    side, slots = 1 + int(math.sqrt(len(points) / steps / PER_CELL)), np.full(len(points), -1)
    for row in range(len(points)):
        if 0 <= when[row] < steps:
            column, line = _cell(area, side, points[row, 0], points[row, 1])
            slots[row] = (when[row] * side + column) * side + line
    firsts, nexts = chained(slots, steps * side * side)
    return Grid(points, labels, area, side, firsts, nexts)


@inline
def nearest(grid: Grid, step: int, label: int, x: float, y: float, reach: float) -> int:
    """The row of a step's nearest point that has this label and is within `reach`, or −1."""
    (points, labels, area, side, firsts, nexts), found = borrowed(grid), -1
    low, high = _cell(area, side, x - reach, y - reach), _cell(area, side, x + reach, y + reach)
    for column in range(low[0], high[0] + 1):
        for line in range(low[1], high[1] + 1):
            row = firsts[(step * side + column) * side + line]
            while row >= 0:
                distance = norm(points[row, 0] - x, points[row, 1] - y)
                if distance <= reach and (label == ANY_LABEL or labels[row] == label):
                    found, reach = row, distance
                row = nexts[row]
    return found


@inline
def _cell(area: Bounds, side: int, x: float, y: float) -> tuple[int, int]:
    u, v = side * (x - area[0]) / (area[2] - area[0]), side * (y - area[1]) / (area[3] - area[1])
    return int(min(u, side - 1)) if u > 0 else 0, int(min(v, side - 1)) if v > 0 else 0
