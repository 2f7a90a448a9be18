"""The grid of places on the ground, and the search for those whose boxes hold foreground.

The detectors' papers score every cell. Here a quadtree skips tiles with too little foreground, so
the cost follows the foreground.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.cameras.optics import CameraRecords
from camnet.sim.jit import inline, kernel
from camnet.sim.world.geometry import FieldsOfView, contains
from camnet.trackers.detectors.boxes import box_at, pixels_of
from camnet.trackers.detectors.integrals import Integrals, count_in

LEAST_SHARE = 1 / 12
"""A view has no person in a box with less foreground than this."""
LEAF = 8
"""The side of the quadtree's smallest tile, in cells."""
NONE, SOME, ALL = range(3)
"""How much of a tile a camera sees."""
MAX_PEAKS = 20_000


class TooMuchForeground(Exception):
    """A frame is past a limit on the search's size, which the message names."""


class Grid(NamedTuple):
    """The ground grid, the size of a person, the cameras and their latest masks, for kernels.

    The centre of cell (i, j) is at x0 + (i + ½) cell, y0 + (j + ½) cell.
    """

    x0: float
    y0: float
    cell: float
    columns: int
    rows: int
    height: float
    aspect: float
    min_views: int
    lenses: CameraRecords
    ground: FieldsOfView
    reach: FieldsOfView
    integrals: Integrals
    used: Bools
    """Which views have a say in this frame."""


class Boxes(NamedTuple):
    """The boxes of people who stand at some places."""

    pixels: Ints
    """(views, places, 4): left, top, right, bottom. All 0 where out of view."""
    heights: Floats
    """(views, places): the box's height in pixels, before it is clipped to the image."""
    whole: Bools
    """(views, places): whether the view shows the person's feet, and so has a say."""

    def only(self, places: Ints) -> "Boxes":
        return Boxes._make(each.take(places, axis=1) for each in self)


def boxes_at(grid: Grid, places: Floats) -> Boxes:
    """The boxes at places (n, 2), in the views that are in use."""
    shape = len(grid.used), len(places)
    boxes = Boxes(np.zeros((*shape, 4), np.int64), np.zeros(shape), np.zeros(shape, bool))
    _fill_boxes(grid, places, boxes)
    return boxes


@kernel
def _fill_boxes(grid: Grid, places: Floats, boxes: Boxes) -> None:
    for view, lens in enumerate(grid.lenses):
        for index, (x, y) in enumerate(places):
            box = box_at(lens, x, y, grid.height, grid.aspect)
            if grid.used[view] and box[1] > 0 and contains(grid.reach, view, x, y):
                for side, edge in enumerate(pixels_of(lens, box)):
                    boxes.pixels[view, index, side] = edge
                boxes.heights[view, index] = box[3] - box[2]
                boxes.whole[view, index] = contains(grid.ground, view, x, y)


@inline
def keys_of(grid: Grid, columns: Ints | int, rows: Ints | int) -> Any:
    """The cells' keys. A spare row keeps the top of one column apart from the next one's foot."""
    return columns * (grid.rows + 1) + rows


def cells_of(grid: Grid, tiles: Ints) -> Ints:
    """The keys of the cells of some `promising_tiles`, in ascending order."""
    across, up = np.divmod(np.arange(LEAF * LEAF), LEAF)
    columns, rows = tiles[:, :1] + across, tiles[:, 1:2] + up
    return np.sort(keys_of(grid, columns, rows)[(columns < grid.columns) & (rows < grid.rows)])


def places_of(grid: Grid, keys: Ints) -> Floats:
    """The centres (n, 2) of cells."""
    return (grid.x0, grid.y0) + (np.column_stack(np.divmod(keys, grid.rows + 1)) + 0.5) * grid.cell


@inline
def _coverage(ground: FieldsOfView, view: int, x: float, y: float, half: float) -> int:
    """Whether a camera sees NONE, SOME or ALL of the square (x ± half, y ± half)."""
    edges = ground.edges
    for edge in range(ground.offsets[view, 0], ground.offsets[view + 1, 0]):
        x0, y0 = edges[edge, 0] - x, edges[edge, 1] - y
        x1, y1 = edges[edge, 2] - x, edges[edge, 3] - y
        apart = max(min(x0, x1), min(y0, y1), -max(x0, x1), -max(y0, y1)) > half
        if not apart and abs(x0 * y1 - x1 * y0) <= half * (abs(x1 - x0) + abs(y1 - y0)):
            return SOME
    return ALL if contains(ground, view, x, y) else NONE


@inline
def _lacks_foreground(grid: Grid, view: int, x: float, y: float, half: float) -> bool:
    """Whether no box on a square of ground has LEAST_SHARE of foreground in this view.

    The boxes at the square's corners bound all the others, apart from lens distortion, which the
    margins allow for.
    """
    lens = grid.lenses[view]
    left, top, right, bottom, least = math.inf, math.inf, -math.inf, -math.inf, math.inf
    for dx, dy in ((-half, -half), (half, -half), (half, half), (-half, half)):
        centre, width, high, low = box_at(lens, x + dx, y + dy, grid.height, grid.aspect)
        if width == 0:
            return False
        left, right = min(left, centre - width / 2), max(right, centre + width / 2)
        top, bottom, least = min(top, high), max(bottom, low), min(least, width * (low - high - 1))
    margin = 1 + (0.05 * (right - left) if lens.valid_radius else 0)
    if lens.fisheye:  # a straight edge becomes an arc, whose bulge grows with its length squared
        margin += max(right - left, bottom - top) ** 2 / (4 * lens.matrix[0, 0])
    left, top, right, bottom = left - margin, top - margin, right + margin, bottom + margin
    is_whole = left > 0 and top > 0 and right < lens.width and bottom < lens.height
    u0, u1 = int(min(max(left, 0), lens.width)), int(min(max(right + 1, 0), lens.width))
    v0, v1 = int(min(max(top, 0), lens.height)), int(min(max(bottom + 1, 0), lens.height))
    count = count_in(grid.integrals, view, u0, v0, u1, v1)
    return count == 0 or (is_whole and count < 0.9 * LEAST_SHARE * least)


@inline
def _may_hold_a_person(
    grid: Grid, i: int, j: int, size: int, majority: float, coverage: Ints
) -> bool:
    """Whether enough views have foreground for a tile. Fills in how much of it each view sees."""
    x, y = grid.x0 + (i + size / 2) * grid.cell, grid.y0 + (j + size / 2) * grid.cell
    half, supporting, against = (size - 1) / 2 * grid.cell, 0, 0
    for view in range(len(coverage)):
        if against > (supporting + len(coverage) - view) / majority:
            return False
        coverage[view] = _coverage(grid.ground, view, x, y, half) if grid.used[view] else NONE
        if coverage[view] != NONE:
            if not _lacks_foreground(grid, view, x, y, half):
                supporting += 1
            elif coverage[view] == ALL:
                against += 1
    return supporting >= grid.min_views and against <= supporting / majority


@kernel
def promising_tiles(grid: Grid, majority: float, found: Ints) -> int:
    """List the tiles of LEAF × LEAF cells where someone may stand, and return their number.

    A view that lacks foreground is outvoted by `majority` others that have it. A row of `found`
    gets a tile's first column and row, and then whether each view sees NONE, SOME or ALL of it.
    If they do not fit, the number is −1.
    """
    size, count = LEAF, 0
    while size < max(grid.columns, grid.rows):
        size *= 2
    tiles = [(0, 0, size)]
    while len(tiles):
        i, j, size = tiles.pop()
        if count == len(found):
            return -1
        if i >= grid.columns or j >= grid.rows:
            continue
        if not _may_hold_a_person(grid, i, j, size, majority, found[count, 2:]):
            continue
        if size > LEAF:
            for quarter in range(4):
                tiles.append((i + quarter // 2 * size // 2, j + quarter % 2 * size // 2, size // 2))
        else:
            found[count, 0], found[count, 1] = i, j
            count += 1
    return count


def peaks_of(grid: Grid, keys: Ints, scores: Floats, spacing: float) -> Ints:
    """The local maxima among cells in ascending order, best first, and over `spacing` apart."""
    peaks = _local_maxima(keys, scores, grid.rows)
    if len(peaks) > MAX_PEAKS:
        raise TooMuchForeground(f"over {MAX_PEAKS:,} peaks")
    peaks = peaks[(-scores[peaks].round(9)).argsort(kind="stable")]  # rounding keeps ties as ties
    return peaks[_rss(places_of(grid, keys[peaks]), spacing)]


def _local_maxima(cells: Ints, scores: Floats, rows: int) -> Ints:
    """The cells, of some in ascending order, that score no less than their eight neighbours."""
    peaks = np.arange(len(cells))
    for shift in (-1, 1, -rows - 2, -rows - 1, -rows, rows, rows + 1, rows + 2):
        other = cells.searchsorted(beside := cells[peaks] + shift) % len(cells)
        peaks = peaks[(cells[other] != beside) | (scores[other] <= scores[peaks] + 1e-9)]
    return peaks


@kernel
def _rss(places: Floats, spacing: float) -> Bools:
    """Which places survive the Repulsive Spatial Sparsity constraint (QM, section 5.3).

    It is greedy non-maximum suppression: places come best first, and each one that is kept
    suppresses the later ones within `spacing`, the paper's ε.
    """
    kept = np.ones(len(places), np.bool_)
    for index in range(len(places)):
        if kept[index]:
            for other in range(index + 1, len(places)):
                dx, dy = places[other, 0] - places[index, 0], places[other, 1] - places[index, 1]
                kept[other] &= dx * dx + dy * dy > spacing * spacing
    return kept
