"""A floor plan's meaning: which lines enclose the floor, what is solid, and where doors are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from camnet.sim.arrays import Floats
from camnet.sim.errors import InputError
from camnet.sim.world.geometry import edges_of, ground_only, segments_of

SNAP = 0.001
"""Metres to which corners are rounded, so that lines which nearly meet do."""
CRACK = 0.1
"""Floor that is narrower than this is a crack between two solids."""
NARROWEST_DOOR, WIDEST_DOOR, THICKEST_WALL = 0.6, 3.0, 0.8
OUTLINE, WING, INNER_FACE = 0.4, 0.25, 0.7
"""An outline has this share of the plan's convex hull, and each of its wings this share of that.
A ring with this share of the wing that it is in is the same wall's inner face."""
WALL_CORE = 0.25
"""A polygon with holes is walls, and not floor, if under this share of it is far from its edges."""
MAX_OPEN_SEGMENTS, STROKE = 100_000, 500
"""The most segments among which to look for outer walls, and the most that are buffered as one."""


@dataclass(frozen=True, eq=False)
class Plan:
    """The walls of a floor plan."""

    bounds: tuple[float, float, float, float]
    outline: shapely.Geometry | None
    """The ground within the outer walls; None for a site in the open."""
    solid: shapely.Geometry
    segments: Floats
    """(n, 4): the walls that border the floor or stand on it."""
    doors: tuple[shapely.Geometry, ...]
    """The gaps in the outer walls, as lines."""
    left_out: str = ""
    """What its file has besides walls, counted in words."""


def plan_of(shapes: Sequence[shapely.Geometry], open_floor: Sequence[shapely.Geometry]) -> Plan:
    """The `Plan` that some drawn shapes make.

    A closed line around most of the plan is its outline, and other closed lines are solid.
    With no such line, walls that enclose most of the plan but for their doors are the outline.
    `shapes` are lines and polygons. `open_floor` has no walls, and is within the outline.
    """
    # Corners that are closer than SNAP would be rounded into stairs, which are very slow to buffer.
    shapes, open_floor = ([*shapely.simplify(each, SNAP / 10)] for each in (shapes, open_floor))
    lines, holed = _lines_and_holed([*shapes, *_ground_around(open_floor, shapes)])
    drawn = shapely.set_precision(lines, SNAP)
    drawn = shapely.get_parts(drawn[~shapely.is_empty(drawn)])
    is_closed = shapely.is_closed(drawn)
    chains = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(drawn[~is_closed])))
    drawn = np.append(drawn[is_closed], chains)
    is_ring = shapely.is_closed(drawn) & (shapely.get_num_points(drawn) > 3)
    rings = np.array([_within(ring) for ring in drawn[is_ring]], object)
    everything = shapely.multilinestrings([*drawn, *shapely.get_exterior_ring(holed)])
    least = OUTLINE * everything.convex_hull.area

    filled = np.array([_within(each.exterior) for each in holed], object)
    outline, is_solid = _outline_and_solids(np.append(rings, filled), least)
    solids = list(rings[is_solid[: len(rings)]])
    for polygon, whole, stands in zip(holed, filled, is_solid[len(rings) :], strict=True):
        polygon = ground_only(shapely.make_valid(polygon))
        is_wall = polygon.buffer(-THICKEST_WALL / 2).area < WALL_CORE * polygon.area
        solids.append(polygon if stands or is_wall else whole - polygon)
    solid = shapely.union_all([*solids, *_between_faces(drawn[~is_ring], drawn[is_ring])])
    doors = np.empty(0, object)
    if outline is None:
        strokes = _strokes(everything)
        outline = _enclosed(strokes)
        if (outline - solid).area < least:
            outline = None
        else:
            outer = strokes[shapely.STRtree(strokes).query(outline.boundary, "dwithin", CRACK)]
            walled = shapely.union_all(shapely.buffer(outer, CRACK))
            gaps = shapely.get_parts(shapely.line_merge(outline.boundary - walled))
            doors = gaps[shapely.length(gaps) > NARROWEST_DOOR - 2 * CRACK]

    ground = shapely.box(*everything.bounds).buffer(1, join_style="mitre")
    ground = ground if outline is None else outline
    floor = (ground - solid).buffer(-CRACK / 2, join_style="mitre")
    floor = ground_only(floor.buffer(CRACK / 2, join_style="mitre").simplify(SNAP) & ground)
    if floor.is_empty:
        raise InputError("has no floor between its walls; choose others with area.plan_layers")
    solid = ground_only(ground - floor)
    shapely.prepare(inner := floor.buffer(-2 * SNAP))
    is_whole = shapely.contains(inner, drawn := drawn[~is_ring])
    cut = shapely.multilinestrings(drawn[~is_whole]) & inner if not is_whole.all() else None
    standing = np.append(drawn[is_whole], shapely.get_parts(cut))
    walls = _longer(segments_of(shapely.simplify(standing, SNAP)))
    x0, y0, x1, y1 = np.round((everything if outline is None else outline).bounds, 3).tolist()
    borders = edges_of(solid if outline is None else floor)
    return Plan((x0, y0, x1, y1), outline, solid, np.vstack([borders, walls]), tuple(doors))


def _within(ring: shapely.Geometry) -> shapely.Geometry:
    return ground_only(shapely.make_valid(shapely.Polygon(ring)))


def _ground_around(
    open_floor: Sequence[shapely.Geometry], shapes: Sequence[shapely.Geometry]
) -> list[shapely.Geometry]:
    """The polygons that open floor makes with the rooms that it touches."""
    if not open_floor:
        return []
    floor = [_within(each) if each.is_closed else shapely.make_valid(each) for each in open_floor]
    rooms = shapely.make_valid([each for each in shapes if each.area])
    ground = shapely.union_all(shapely.buffer([*floor, *rooms], CRACK / 2, join_style="mitre"))
    parts = shapely.get_parts(ground.buffer(-CRACK / 2, join_style="mitre"))
    return list(parts[shapely.intersects(parts, shapely.union_all(floor))])


def _lines_and_holed(shapes: Sequence[shapely.Geometry]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The lines, with polygons as closed ones; and apart from them, the polygons that have holes.

    A line that only traces the edge of one of those, as around a hatch, is left out.
    """
    drawn = np.array(shapes, object)
    has_holes = shapely.get_num_interior_rings(drawn) > 0
    lines, holed = drawn[~has_holes], drawn[has_holes]
    lines = np.where(shapely.get_dimensions(lines) == 2, shapely.boundary(lines), lines)
    edges = shapely.buffer(shapely.boundary(holed), 10 * SNAP)
    return np.delete(lines, shapely.STRtree(lines).query(edges, "covers")[1]), holed


def _outline_and_solids(
    rings: NDArray[Any], least: float
) -> tuple[shapely.Geometry | None, NDArray[Any]]:
    """The outline, and whether each ring is solid.

    The outline may be in several wings, each a large ring with others inside it.
    """
    order = np.argsort(-shapely.area(rings))
    rings = rings[order]
    wings: list[shapely.Geometry] = []
    inside, is_solid = shapely.point_on_surface(rings), np.ones(len(rings), bool)
    is_held = ~is_solid
    for number in np.flatnonzero(shapely.area(rings) >= WING * least):
        ring, holds = rings[number], shapely.intersects(rings[number], inside)
        holds[: number + 1] = False
        outer = [n for n, wing in enumerate(wings) if wing.intersects(inside[number])]
        if outer and ring.area >= INNER_FACE * wings[outer[0]].area:
            wings[outer[0]], is_solid[number] = ring, False
        elif not outer and (holds.any() or ring.area >= least):
            wings.append(ring)
            is_solid[number], is_held = False, is_held | holds
    outline = shapely.union_all(wings).buffer(10 * SNAP, join_style="mitre")
    outline = ground_only(outline.buffer(-10 * SNAP, join_style="mitre"))
    if outline.area < least or 2 * is_held[is_solid].sum() < is_solid.sum():
        return None, np.ones(len(rings), bool)  # buildings in the open
    return outline, is_solid[np.argsort(order)]


def _between_faces(lines: NDArray[Any], rings: NDArray[Any]) -> NDArray[Any]:
    """The insides of walls that are drawn as two faces: closed spaces too narrow to stand in."""
    if not len(lines):
        return lines
    noded = shapely.union_all([*lines, *rings], grid_size=SNAP)
    spaces = shapely.get_parts(shapely.polygonize([noded]))
    return np.asarray(spaces[shapely.is_empty(shapely.buffer(spaces, -THICKEST_WALL / 2))])


def _strokes(drawing: shapely.Geometry) -> NDArray[Any]:
    """The lines, with long ones cut up. To buffer a jagged line takes quadratic time."""
    lines = shapely.get_parts(drawing.simplify(SNAP))
    if (count := shapely.get_num_points(lines).sum() - len(lines)) > MAX_OPEN_SEGMENTS:
        raise InputError(
            f"has {count:,} segments and no closed outline, and the limit is "
            f"{MAX_OPEN_SEGMENTS:,}; choose only the walls with area.plan_layers"
        )
    strokes = [
        shapely.LineString(corners[first : first + STROKE + 1])
        for corners in map(shapely.get_coordinates, lines)
        for first in range(0, len(corners) - 1, STROKE)
    ]
    return np.array(strokes, object)


def _enclosed(lines: NDArray[Any]) -> shapely.Geometry:
    """The ground within walls, once gaps as wide as a door are closed."""
    reach, style = WIDEST_DOOR / 2, {"cap_style": "square", "join_style": "mitre"}
    grown = shapely.get_parts(shapely.union_all(shapely.buffer(lines, reach, **style)))
    filled = shapely.union_all(shapely.polygons(shapely.get_exterior_ring(grown)))
    return ground_only(
        filled.buffer(-reach, **style).buffer(-CRACK, **style).buffer(CRACK, **style)
    )


def _longer(segments: Floats) -> Floats:
    """The segments made a little longer, so that no ray slips between two walls that meet."""
    ways = segments[:, 2:] - segments[:, :2]
    more = 3 * SNAP * ways / np.maximum(np.linalg.norm(ways, axis=1, keepdims=True), 1e-12)
    return np.hstack([segments[:, :2] - more, segments[:, 2:] + more])
