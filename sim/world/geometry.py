"""Shapes on the ground plane, and fields of view packed into arrays for the kernels."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from camnet.sim.arrays import Floats, Ints, offsets_of, ranges_from
from camnet.sim.errors import InputError
from camnet.sim.jit import inline, kernel

Bounds = tuple[float, float, float, float]
"""x0, y0, x1, y1."""


class FieldsOfView(NamedTuple):
    """Every camera's field of view, stored both as an outline and as a triangulation."""

    edges: Floats
    """(edges, 4): x0, y0, x1, y1. Outlines run anticlockwise and holes clockwise."""
    triangles: Floats
    """(triangles, 6): three corners. A triangular view keeps its first corner first."""
    offsets: Ints
    """(cameras + 1, 2): each camera's first edge and first triangle."""

    def only(self, cameras: Ints) -> "FieldsOfView":
        """The views of some of the cameras."""
        counts = self.offsets[cameras + 1] - (firsts := self.offsets[cameras])
        edges, triangles = map(ranges_from, firsts.T, counts.T)
        offsets = np.vstack([[0, 0], counts.cumsum(axis=0)])
        return FieldsOfView(self.edges[edges], self.triangles[triangles], offsets)


def triangle(position: Sequence[float], heading: float, angle: float, depth: float) -> Floats:
    """The corners (3, 2) of a triangular field of view, starting with the camera's position.

    `heading` and the opening `angle` are in degrees. `depth` is measured along `heading`.
    """
    cos, sin = math.cos(math.radians(heading)), math.sin(math.radians(heading))
    ahead = depth * np.array([cos, sin])
    left = depth * math.tan(math.radians(angle) / 2) * np.array([-sin, cos])
    return np.add(position, np.array([[0, 0], ahead - left, ahead + left]))


def disc(centre: Sequence[float], radius: float) -> shapely.Polygon:
    """A circle, as a polygon of 64 corners that has 99.8% of its area."""
    return shapely.Point(centre).buffer(radius, quad_segs=16)


def simple_polygon(corners: ArrayLike) -> shapely.Polygon:
    """The polygon with these corners, in either order. Raises InputError unless it is simple."""
    points = np.asarray(corners, float)
    if points.ndim != 2 or points.shape[1] != 2 or len(np.unique(points, axis=0)) < 3:
        raise InputError("needs at least 3 different corners, each [x, y]")
    if not np.isfinite(points).all():
        raise InputError("has a corner that is not a finite number")
    shape = shapely.Polygon(points)
    if shape.convex_hull.area == 0:
        raise InputError("has all its corners on one line; it must enclose some ground")
    if not shape.is_valid:
        raise InputError("crosses or touches itself; list the corners in order around the outline")
    return shape


def pack(shapes: Sequence[shapely.Geometry] | NDArray[Any]) -> FieldsOfView:
    """The `FieldsOfView` of one shape per camera.

    A shape may be concave, have holes, or be in pieces. Its points and lines are left out.
    """
    parts, owner = shapely.get_parts(np.asarray(shapes, object), return_index=True)
    kept = shapely.area(parts) > 0
    parts, owner = parts[kept], owner[kept]
    pieces, corner_counts = parts.copy(), shapely.get_num_coordinates(parts)
    is_complex = (corner_counts != 4) | (np.bincount(owner, minlength=1)[owner] > 1)
    pieces[is_complex] = shapely.constrained_delaunay_triangles(parts[is_complex])
    corners, piece = shapely.get_coordinates(pieces, return_index=True)
    edge_owner = owner.repeat(corner_counts - 1 - shapely.get_num_interior_rings(parts))
    counts = (np.bincount(each, minlength=len(shapes)) for each in (edge_owner, owner[piece[::4]]))
    offsets = np.column_stack([offsets_of(each) for each in counts])
    return FieldsOfView(edges_of(parts), corners.reshape(-1, 8)[:, :6].copy(), offsets)


@kernel
def carried(views: FieldsOfView, before: Floats, after: Floats) -> FieldsOfView:
    """Each view as it is carried from one x, y and heading in degrees to another."""
    moved = FieldsOfView(views.edges.copy(), views.triangles.copy(), views.offsets)
    for view in range(len(after)):
        turn = math.radians(after[view, 2] - before[view, 2])
        cos, sin = math.cos(turn), math.sin(turn)
        for part, table in enumerate((moved.edges, moved.triangles)):
            for row in table[views.offsets[view, part] : views.offsets[view + 1, part]]:
                for at in range(0, len(row), 2):
                    x, y = row[at] - before[view, 0], row[at + 1] - before[view, 1]
                    row[at] = after[view, 0] + cos * x - sin * y
                    row[at + 1] = after[view, 1] + sin * x + cos * y
    return moved


def shapes_of(views: FieldsOfView) -> NDArray[Any]:
    """The views as shapely's polygons again."""
    pieces = np.split(shapely.polygons(views.triangles.reshape(-1, 3, 2)), views.offsets[1:-1, 1])
    return np.array([shapely.union_all(each) for each in pieces])


def edges_of(shape: shapely.Geometry | ArrayLike) -> Floats:
    """The edges (n, 4) of one polygon or several, with the inside on their left."""
    return segments_of(shapely.get_rings(shapely.orient_polygons(shapely.get_parts(shape))))


def segments_of(lines: NDArray[Any]) -> Floats:
    """The straight pieces (n, 4) of some lines: x0, y0, x1, y1."""
    corners, line = shapely.get_coordinates(lines, return_index=True)
    return np.hstack([corners[:-1], corners[1:]])[line[:-1] == line[1:]]


@inline
def norm(x: float, y: float) -> float:
    """A vector's length. In a kernel, `math.hypot` takes ten times as long."""
    return math.sqrt(x * x + y * y)


@inline
def outline_of(views: FieldsOfView, camera: int) -> Floats:
    """The edges of one camera's field of view."""
    return views.edges[views.offsets[camera, 0] : views.offsets[camera + 1, 0]]


@inline
def contains(views: FieldsOfView, camera: int, x: float, y: float) -> bool:
    """Whether a point is in a camera's field of view."""
    return encloses(outline_of(views, camera), x, y)


@inline
def encloses(edges: Floats, x: float, y: float) -> bool:
    """Whether a point is inside or on an outline, by the even-odd rule."""
    inside = False
    for edge in range(len(edges)):
        x0, y0, x1, y1 = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
        is_on, crosses = _meets(x0, y0, x1, y1, x, y)
        if is_on:
            return True
        inside ^= crosses
    return inside


@inline
def mark_enclosed(edges: Floats, x: Floats, y: Floats, marks: Ints) -> None:
    """Mark many points by whether an outline `encloses` them, edge by edge. 0 is outside."""
    for point in range(len(x)):
        marks[point] = 0
    for edge in range(len(edges)):
        x0, y0, x1, y1 = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
        for point in range(len(x)):
            is_on, crosses = _meets(x0, y0, x1, y1, x[point], y[point])
            marks[point] = (marks[point] ^ crosses) | (2 * is_on)


@inline
def _meets(x0: float, y0: float, x1: float, y1: float, x: float, y: float) -> tuple[bool, bool]:
    """Whether a point is on an edge, and whether a ray from it to the right crosses the edge."""
    side = (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)
    is_on = (side == 0) & ((x - x0) * (x - x1) + (y - y0) * (y - y1) <= 0)
    return is_on, ((y0 > y) != (y1 > y)) & ((side > 0) == (y1 > y0))


def cell_centres(bounds: Sequence[float], cells: int) -> tuple[Floats, Floats]:
    """The x of the columns and the y of the rows, for about so many square cells over a box."""
    x0, y0, x1, y1 = bounds
    columns = int(np.clip(math.sqrt(cells * (x1 - x0) / (y1 - y0)), 20, cells // 20))
    x, y = ((np.arange(count) + 0.5) / count for count in (columns, cells // columns))
    return x0 + x * (x1 - x0), y0 + y * (y1 - y0)


def spread_points(shape: shapely.Geometry, count: int) -> Floats:
    """About `count` points evenly spread over a shape, on a lattice that no wall runs along."""
    if shape.is_empty:
        return np.empty((0, 2))
    low, high = np.reshape(shape.bounds, (2, 2))
    k = np.arange(min(math.ceil(count * np.prod(high - low) / shape.area), 1000 * count)) + 0.5
    points = low + (high - low) * np.column_stack([k / len(k), k * (5**0.5 - 1) / 2 % 1])
    return points[shapely.intersects_xy(shape, *points.T)]


def random_points(shape: shapely.Geometry, count: int, random: np.random.Generator) -> Floats:
    """Points (count, 2) that are uniform over a shape."""
    triangles = pack([shape]).triangles
    areas, draws = area_before(triangles)[1:], random.random((count, 3))
    a, b, c = np.hsplit(triangles[areas.searchsorted(draws[:, 0] * areas[-1])], 3)
    low, high = np.sort(draws[:, 1:]).T[..., None]
    return a + low * (b - a) + (high - low) * (c - a)


@kernel
def area_before(triangles: Floats) -> Floats:
    """(triangles + 1,): the area of all the rows of `FieldsOfView.triangles` before each."""
    before = np.zeros(len(triangles) + 1)
    for row, (ax, ay, bx, by, cx, cy) in enumerate(triangles):
        before[row + 1] = before[row] + abs((bx - ax) * (cy - ay) - (by - ay) * (cx - ax)) / 2
    return before


def view_areas(views: FieldsOfView) -> Floats:
    """The area of each camera's field of view."""
    ends = area_before(views.triangles)[views.offsets[:, 1]]
    return ends[1:] - ends[:-1]


def ground_only(shape: shapely.Geometry) -> shapely.Geometry:
    """The polygons of a shape, without the points, lines and slivers that clipping leaves."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    parts = parts[shapely.area(parts) > 1e-7 * shapely.length(parts)]
    return parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts.tolist())


def cut_by_line(convex: shapely.Polygon, row: Floats, least: float) -> shapely.Polygon:
    """The part of a convex polygon where row · (x, y, 1) > least."""
    corners = shapely.get_coordinates(convex)
    sides, kept = np.insert(corners, 2, 1, axis=1) @ row - least, []
    for start, end, before, after in zip(corners, corners[1:], sides, sides[1:], strict=False):
        if (before > 0) != (after > 0):
            kept.append(start + before / (before - after) * (end - start))
        if after > 0:
            kept.append(end)
    return shapely.Polygon(kept)


def seen_by(shapes: Sequence[shapely.Geometry], most: int) -> list[shapely.Geometry]:
    """The regions covered by at least 1, 2, ... `most` of the shapes.

    It works by halves: a point covered k times is covered i times by one half of the shapes and
    k − i times by the other.
    """
    if len(shapes) <= 1:
        return [*shapes, *[shapely.Polygon()] * most][:most]
    half = len(shapes) // 2
    left, right = seen_by(shapes[:half], most), seen_by(shapes[half:], most)
    shared = ([ground_only(left[i] & right[k - 1 - i]) for i in range(k)] for k in range(most))
    return [
        ground_only(reduce(shapely.union, [*s, left[k], right[k]])) for k, s in enumerate(shared)
    ]
