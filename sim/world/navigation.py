"""Finding the way on a floor: the walls near each place, and the shortest ways to some zones.

Kernels take a place or a direction on the floor as the complex number x + iy.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from camnet.sim.arrays import Floats, Ints, offsets_of
from camnet.sim.errors import InputError
from camnet.sim.jit import inline, kernel
from camnet.sim.world.geometry import edges_of, norm
from camnet.sim.world.walls import Walls

RADIUS = 0.2
"""The radius of a body, in metres."""
CELL, ROOM = 0.15, 0.6
"""The grid's spacing; and the distance from a wall within which a way counts as longer."""
TILE = 8
"""Cells along the side of a tile, for which the nearby walls are listed."""
MAX_CELLS, MAX_ENTRIES = 40_000_000, 150_000_000
"""The most cells in the grid; and the most free cells times zones."""


class Ground(NamedTuple):
    """The floor as a grid. A *free* cell has room for a body at its centre."""

    origin: complex
    cells: NDArray[np.int32]
    """(columns, rows): each free cell's number, or −1."""
    places: Floats
    """(free cells, 2)"""
    walls: Floats
    """(n, 4): for one tile after another, the segments that come near it."""
    tiles: Ints
    """Each tile's first row of `walls`."""


class Ways(NamedTuple):
    """For each zone and free cell: the next cell on the way there, and the way's length."""

    following: Ints
    distance: Floats


def ground_of(walls: Walls, bounds: Sequence[float]) -> Ground:
    """The grid over an area's floor."""
    x0, y0, x1, y1 = bounds
    tiles = [math.ceil(side / CELL / TILE) + 1 for side in (x1 - x0, y1 - y0)]
    if tiles[0] * tiles[1] * TILE**2 > MAX_CELLS:
        raise InputError(
            f"visitors can find their way in at most {MAX_CELLS * CELL**2:,.0f} m²; use smaller "
            'area.bounds, or targets.behaviour = "random"'
        )
    segments = np.vstack([walls.barriers, edges_of(shapely.box(*bounds))])
    low = np.argwhere(np.ones(tiles)) * CELL * TILE + (x0, y0)
    boxes = shapely.box(*(low - ROOM).T, *(low + CELL * TILE + ROOM).T)
    lines = shapely.linestrings(segments.reshape(-1, 2, 2))
    tile, near = shapely.STRtree(lines).query(boxes, "intersects")
    nearby = segments[near], offsets_of(np.bincount(tile, minlength=len(boxes)))

    x, y = (CELL * (np.arange(TILE * count) + 0.5) for count in tiles)
    shapely.prepare(walls.floor)
    i, j = np.nonzero(shapely.contains_xy(walls.floor, x0 + x[:, None], y0 + y))
    cells, places = np.full((len(x), len(y)), -1, np.int32), np.column_stack([x0 + x[i], y0 + y[j]])
    ground = Ground(complex(x0, y0), cells, places, *nearby)
    is_free = _clearances(ground) > RADIUS + 0.02
    cells[i[is_free], j[is_free]] = np.arange(is_free.sum())
    return ground._replace(places=places[is_free])


@kernel
def _clearances(ground: Ground) -> Floats:
    """Each free cell's distance from the nearest wall, up to ROOM."""
    found = np.empty(len(ground.places))
    for cell in range(len(found)):
        found[cell] = nearest_wall(ground, centre_of(ground, cell))[0]
    return found


@inline
def dot(a: complex, b: complex) -> float:
    return a.real * b.real + a.imag * b.imag


@inline
def cross(a: complex, b: complex) -> float:
    return a.real * b.imag - a.imag * b.real


@inline
def over(a: complex, length: float) -> complex:
    """The vector a / length, without the cost of dividing by a complex number."""
    return complex(a.real / length, a.imag / length)


@inline
def square_at(ground: Ground, place: complex, side: float) -> tuple[int, int]:
    """The column and the row that a place is in, among squares with this side."""
    return int((place - ground.origin).real / side), int((place - ground.origin).imag / side)


@inline
def centre_of(ground: Ground, cell: int) -> complex:
    return complex(ground.places[cell, 0], ground.places[cell, 1])


@inline
def nearest_wall(ground: Ground, place: complex) -> tuple[float, complex]:
    """The distance from the nearest wall, up to ROOM, and the unit vector away from it."""
    column, row = square_at(ground, place, CELL)
    tile, least, away = column // TILE * (ground.cells.shape[1] // TILE) + row // TILE, ROOM**2, 0j
    for wall in ground.walls[ground.tiles[tile] : ground.tiles[tile + 1]]:
        start, end = complex(wall[0], wall[1]), complex(wall[2], wall[3])
        along, gap = end - start, place - start
        gap -= min(max(dot(gap, along) / (dot(along, along) + 1e-300), 0.0), 1.0) * along
        if dot(gap, gap) < least:
            least, away = dot(gap, gap), gap
    return math.sqrt(least), over(away, math.sqrt(least) + 1e-300)


@inline
def cell_at(ground: Ground, place: complex) -> int:
    """The free cell that is nearest to a place, of the nine around it; or −1."""
    column, row = square_at(ground, place, CELL)
    found, least = -1, math.inf
    for i in range(max(column - 1, 0), column + 2):
        for j in range(max(row - 1, 0), row + 2):
            cell = ground.cells[i, j]
            gap = centre_of(ground, cell) - place if cell >= 0 else complex(math.inf)
            if dot(gap, gap) < least:
                found, least = cell, dot(gap, gap)
    return found


def graph_of(ground: Ground) -> Any:
    """A sparse matrix of the steps between free cells, which count as longer near a wall."""
    from scipy.sparse import csr_array

    cells, toll = np.pad(ground.cells, 1, constant_values=-1), 2 - _clearances(ground) / ROOM
    index, ends, lengths = np.argwhere(cells >= 0), [], []
    for way in ((1, 0), (0, 1), (1, 1), (1, -1)):
        there = cells[*(index + way).T]
        here, there = np.flatnonzero(there >= 0), there[there >= 0]
        ends.append([here, there])
        lengths.append(CELL * norm(*way) * toll[here] * toll[there])
    steps = np.hstack(ends, dtype=np.int32)  # older SciPy searches no graph with wider indices
    return csr_array((np.concatenate(lengths), tuple(steps)), (len(toll), len(toll)))


def ways_to(ground: Ground, graph: Any, zones: Sequence[Ints]) -> Ways:
    """The shortest ways from every free cell to each zone's cells, by Dijkstra's algorithm."""
    from scipy.sparse.csgraph import dijkstra

    if len(zones) * len(ground.places) > MAX_ENTRIES:
        raise InputError("too many zones for so large a floor; use fewer in targets.routes")
    shape = len(zones), len(ground.places)
    ways = Ways(np.empty(shape, np.int32), np.empty(shape, np.float32))
    for zone, cells in enumerate(zones):
        ways.distance[zone], following, _ = dijkstra(graph, False, cells, True, min_only=True)
        ways.following[zone] = np.where(following < 0, np.arange(shape[1]), following)
    return ways
