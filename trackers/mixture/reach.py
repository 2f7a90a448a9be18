"""Which tracks a scan of points can change.

It leaves a track as it is if that track needs no pruning, and is far from the view and from every
detection. A track's *reach* is the rectangle outside which no edge or detection affects it.
"""

import math
from typing import NamedTuple

from camnet.sim.arrays import Floats, Ints
from camnet.sim.jit import borrowed, inline, kernel
from camnet.sim.world.geometry import encloses
from camnet.trackers.core.gaussians import WEIGHT, load
from camnet.trackers.core.linalg import Vec
from camnet.trackers.mixture.hypotheses import (
    CROWDED,
    ESTABLISHED,
    PRUNE_SHARE,
    existence,
    is_established,
)
from camnet.trackers.mixture.model import MixtureModel, Sensor
from camnet.trackers.pd.exact import NEAR
from camnet.trackers.pd.model import is_integrated

LONG_SCAN = 32
"""The detections of a longer scan are not tested one by one."""
SLACK = 1.002
"""A factor on the gate, for rounding."""


class Rectangle(NamedTuple):
    """An upright rectangle."""

    x0: float
    y0: float
    x1: float
    y1: float


NOWHERE = Rectangle(math.inf, math.inf, -math.inf, -math.inf)
EVERYWHERE = Rectangle(-math.inf, -math.inf, math.inf, math.inf)


@kernel
def set_reach(row: Floats, track: Floats, model: MixtureModel) -> None:
    """Write a track's reach to a row of four numbers."""
    track = borrowed(track)
    reach, gate = NOWHERE, SLACK * max(model.gate, NEAR**2)
    for i in range(len(track)):
        ((x, y), _), P = load(track[i])
        across, along = math.sqrt(gate * P.position.xx), math.sqrt(gate * P.position.yy)
        reach = _including(reach, x, y, across, along)
    is_restless = len(track) > 0 and not _is_at_rest(track, model)
    row[0], row[1], row[2], row[3] = EVERYWHERE if is_restless else reach


@inline
def _is_at_rest(track: Floats, model: MixtureModel) -> bool:
    """Whether a scan that cannot see a track would prune nothing, and leave it as it is.

    It would scale a given track's weights to add up to 1, but only their ratios are ever used.
    """
    r = existence(track)
    at_rest = is_integrated(model.pd_method) and len(track) <= CROWDED
    at_rest &= (model.min_existence if model.births else 0.999) <= r <= 1 + 1e-12
    least, established = PRUNE_SHARE * r / len(track), is_established(track, r)
    for i in range(len(track)):
        at_rest &= (track[i, WEIGHT] > least) & (track[i, ESTABLISHED] == established)
    return at_rest


@kernel
def list_reached(
    reaches: Floats, sensor: Sensor, z: Floats, cov: Floats, gate: float, reached: Ints
) -> int:
    """List the tracks whose reach meets the view, or a detection's gate. Returns their number."""
    whole, xx, yy, (bx, by), count = NOWHERE, sensor.R.xx, sensor.R.yy, sensor.b, 0
    for m in range(len(cov)):
        xx, yy = max(xx, cov[m, 0]), max(yy, cov[m, 2])
    across, along = math.sqrt(SLACK * gate * xx), math.sqrt(SLACK * gate * yy)
    for m in range(len(z)):
        whole = _including(whole, z[m, 0] - bx, z[m, 1] - by, across, along)
    for edge in range(len(sensor.edges)):
        whole = _including(whole, sensor.edges[edge, 0], sensor.edges[edge, 1], 0.0, 0.0)
    for track, row in enumerate(borrowed(reaches)):
        reach = Rectangle(row[0], row[1], row[2], row[3])
        if _overlap(reach, whole) and (
            _meets_view(reach, sensor.edges) or _meets_gates(reach, z, sensor.b, across, along)
        ):
            reached[count] = track
            count += 1
    return count


@inline
def _meets_view(reach: Rectangle, view: Floats) -> bool:
    """Whether a rectangle meets a view. It meets an edge if their projections overlap on both axes
    and on the edge's normal."""
    if reach.x0 == EVERYWHERE.x0:
        return True
    across, along = (reach.x1 - reach.x0) / 2, (reach.y1 - reach.y0) / 2
    for edge in range(len(view)):
        dx, dy = (view[edge, 2] - view[edge, 0]) / 2, (view[edge, 3] - view[edge, 1]) / 2
        x, y = reach.x0 + across - view[edge, 0] - dx, reach.y0 + along - view[edge, 1] - dy
        is_on_line = abs(dx * y - dy * x) <= abs(dx) * along + abs(dy) * across
        if is_on_line & (abs(x) <= across + abs(dx)) & (abs(y) <= along + abs(dy)):
            return True
    return encloses(view, reach.x0, reach.y0)


@inline
def _meets_gates(reach: Rectangle, z: Floats, b: Vec, across: float, along: float) -> bool:
    if len(z) > LONG_SCAN:
        return True
    for m in range(len(z)):
        if _overlap(reach, _including(NOWHERE, z[m, 0] - b.x, z[m, 1] - b.y, across, along)):
            return True
    return False


@inline
def _including(a: Rectangle, x: float, y: float, across: float, along: float) -> Rectangle:
    """A rectangle, grown to hold everything so far across and along from a point."""
    x0, y0, x1, y1 = x - across, y - along, x + across, y + along
    return Rectangle(min(a.x0, x0), min(a.y0, y0), max(a.x1, x1), max(a.y1, y1))


@inline
def _overlap(a: Rectangle, b: Rectangle) -> bool:
    return (a.x0 <= b.x1) & (b.x0 <= a.x1) & (a.y0 <= b.y1) & (b.y0 <= a.y1)
