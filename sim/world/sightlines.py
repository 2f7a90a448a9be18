"""What stands in a camera's way: the one model of what walls, obstacles and people hide.

Each is an upright thing with a top, and a wall's top is infinitely high. It hides whatever is
behind it, up to the ray from the camera that grazes its top: `hidden_level`. An *edge* is such a
thing on a line of the ground, as a row of x0, y0, x1, y1 and its top.

The model answers two kinds of question. Kernels ask it of one ray at a time, for people, pixels and
the optimiser's places. `shadows` solves it for all the ground at once, for exact areas.
"""

import math

import numpy as np
import shapely
from numpy.typing import NDArray

from camnet.sim.arrays import Floats, Ints
from camnet.sim.jit import inline, kernel

ON_A_WALL = 0.005
"""Metres within which a camera is taken to be mounted on a wall, or on an obstacle's side."""
ENDLESS = 1e6
"""A shadow that ends beyond this multiple of its segment's distance is taken to have no end."""


@inline
def hidden_level(eye_height: float, top: float, share: float) -> float:
    """The height up to which a place is hidden by a top that is this share of the way to it."""
    return eye_height + (top - eye_height) / share


@inline
def meeting(edge: Floats, x: float, y: float, dx: float, dy: float) -> tuple[float, float, float]:
    """Where the line (x, y) + t (dx, dy) meets an edge's line: t, and the share along the edge.

    Last comes the cross product of their directions. If it is 0, the others are not finite.
    """
    ax, ay, ex, ey = edge[0] - x, edge[1] - y, edge[2] - edge[0], edge[3] - edge[1]
    turn = dx * ey - dy * ex
    return (ax * ey - ay * ex) / turn, (ax * dy - ay * dx) / turn, turn


@inline
def crossing(edge: Floats, eye: Floats, dx: float, dy: float) -> tuple[float, bool]:
    """Where the line from `eye` along (dx, dy) crosses an edge, and whether it enters there.

    The place is a share of the line's length, or 0 if they do not cross.
    """
    share, along, turn = meeting(edge, eye[0], eye[1], dx, dy)
    return share if (share > 0) & (share < 1) & (along >= 0) & (along <= 1) else 0.0, turn < 0


@inline
def is_hidden(edges: Floats, eye: Floats, x: float, y: float, z: float) -> bool:
    """Whether the line from `eye` to a point passes below the top of any of the edges."""
    for edge in range(len(edges)):
        share, _ = crossing(edges[edge], eye, x - eye[0], y - eye[1])
        if share and z < hidden_level(eye[2], edges[edge, 4], share):
            return True
    return False


@inline
def edges_between(
    edges: Floats, eye: Floats, x: float, y: float, radius: float, found: Floats
) -> int:
    """Copy to `found` the edges that may hide something within `radius` of (x, y); count them."""
    distance, count = max(math.hypot(x - eye[0], y - eye[1]), 1e-9), 0
    dx, dy = (x - eye[0]) / distance, (y - eye[1]) / distance
    for edge in range(len(edges)):
        ax, ay = edges[edge, 0] - eye[0], edges[edge, 1] - eye[1]
        bx, by = edges[edge, 2] - eye[0], edges[edge, 3] - eye[1]
        aside = dx * ay - dy * ax, dx * by - dy * bx
        along = dx * ax + dy * ay, dx * bx + dy * by
        apart = max(min(aside), -max(aside), -max(along), min(along) - distance)
        if distance <= radius or apart <= radius:
            for column in range(5):
                found[count, column] = edges[edge, column]
            count += 1
    return count


@inline
def span_of(bearing: float, angle: float, bins: int) -> tuple[int, int]:
    """The first bin, and the number of bins, that an angle fills anticlockwise from a bearing."""
    first = math.floor(bearing / (2 * math.pi) * bins)
    last = math.floor((bearing + angle) / (2 * math.pi) * bins)
    return first % bins, min(last - first + 1, bins)


@inline
def span_of_edge(edge: Floats, eye: Floats, bins: int) -> tuple[int, int]:
    """The first bin, and the number of bins, that an edge fills as seen from `eye`."""
    ax, ay, bx, by = edge[0] - eye[0], edge[1] - eye[1], edge[2] - eye[0], edge[3] - eye[1]
    turn = math.atan2(ax * by - ay * bx, ax * bx + ay * by)
    return span_of(math.atan2(ay, ax) + min(turn, 0.0), abs(turn), bins)


@kernel
def index_by_bearing(spans: Ints, bins: int) -> tuple[Ints, Ints]:
    """File things around a camera in equal bins of bearing, so that a ray meets only a few.

    A span is a row of a first bin and a count. Returns the bins' offsets, and the things in them.
    """
    starts = np.zeros(bins + 2, np.int64)
    for thing in range(len(spans)):
        for number in range(spans[thing, 0], spans[thing, 0] + spans[thing, 1]):
            starts[number - bins * (number >= bins) + 2] += 1
    for index in range(2, bins + 2):
        starts[index] += starts[index - 1]
    things = np.empty(starts[-1], np.int64)
    for thing in range(len(spans)):  # as a bin fills, its start becomes that of the next
        for number in range(spans[thing, 0], spans[thing, 0] + spans[thing, 1]):
            following = number - bins * (number >= bins) + 1
            things[starts[following]] = thing
            starts[following] += 1
    return starts[:-1], things


def shadows(
    viewpoint: Floats,
    ends: Floats,
    reach: float,
    near: Floats | float = 1.0,
    far: Floats | float = np.inf,
) -> NDArray[np.object_]:
    """A polygon behind each segment (n, 2, 2) that is not seen edge on.

    It lies from `near` to `far` times the segment's distance. One with no end goes on to at least
    twice `reach` from the viewpoint.
    """
    a, b = ((ends - viewpoint) @ [1, 1j]).T  # the rays to both ends, as complex numbers
    near, far, spans = np.broadcast_arrays(near, far, np.angle(b / a))
    casts = (abs(spans) > 1e-12) & (near < ENDLESS)
    ends, a, b, near, far, spans = (each[casts] for each in (ends, a, b, near, far, spans))
    ends = ends + (near - 1)[:, None, None] * (ends - viewpoint)
    # An endless shadow's far side bends in the middle, so that it stays out of reach at any width.
    rays = np.column_stack([b, a * np.exp(0.5j * spans), a])
    rays *= 3 * abs(near[:, None] * rays).max(initial=reach) / abs(rays)
    stops = far < ENDLESS
    rays[stops] = far[stops, None] * np.column_stack([b, b, a])[stops]
    beyond = viewpoint + np.stack([rays.real, rays.imag], axis=-1)
    return shapely.make_valid(shapely.polygons(np.concatenate([ends, beyond], axis=1)))
