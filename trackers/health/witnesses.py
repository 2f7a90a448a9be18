"""Each camera's detections compared with those of the others, at one moment.

A detection is a witness to a person if it has lasted some frames, and a second camera confirms it.
Where no second camera could, it must have lasted longer. Each camera is checked against the mean of
the witnesses other than itself.
"""

import math
from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.jit import inline, kernel
from camnet.sim.searching import count_below
from camnet.sim.world.geometry import FieldsOfView, contains
from camnet.trackers.core.linalg import Mat, Vec, diagonal, dot, inv, load_symmetric

COV, AGE, POINT = 2, 5, 6
"""A point's row has x and y; var_x, cov_xy and var_y; and for how many frames it has lasted."""
LOOSE_GATE, TIGHT_GATE = 7.0, 5.0
"""Squared Mahalanobis distances."""
LOOSE_SLACK, TIGHT_SLACK = 0.25, 0.07
"""Metres: deviations that are added for the errors of calibration."""
SPEED = 1.0
"""Metres per second: the deviation that is added between frames of different times."""
LEAST_AGE, LEAST_AGE_ALONE = 2, 5
MOST_WITNESSES, MOST_OTHERS = 32, 8
"""Only so many of a frame's points are witnesses, each to so many of the cameras that view it."""
LEAST_RADIUS = 0.4
"""Metres within which someone counts as standing still."""


class Witnessed(NamedTuple):
    """The people whom other, trusted cameras see at one moment, in each camera's view."""

    cameras: Ints
    people: Floats
    """Points, whose AGE is instead the radius within which someone who stands still would stay."""
    confirmed: Bools
    """(n, 2): whether that camera confirms them, loosely and tightly."""


@inline
def _cov(point: Floats) -> Mat:
    return load_symmetric(point, COV)


@inline
def _nearest(points: Floats, widest: float, z: Vec, P: Mat, slack: float, gate: float) -> int:
    """The row of the point that is nearest to N(z, P), or −1 if none is within the gate."""
    P, found = P + diagonal(slack, slack), -1
    reach = math.sqrt(gate * (P.xx + widest))
    for row in range(count_below(points[:, 0], z.x - reach), len(points)):
        d = Vec(points[row, 0], points[row, 1]) - z
        if d.x > reach:
            break
        distance = dot(d, inv(P + _cov(points[row])) @ d)
        if distance < gate:
            gate, found = distance, row
    return found


@inline
def widest_of(points: Floats) -> float:
    """The largest var_x, which bounds a search among these points."""
    widest = 0.0
    for point in points:
        widest = max(widest, point[COV])
    return widest


@kernel
def aged(places: Floats, before: Floats, seconds: float) -> Floats:
    """A frame's points in order of x, from their places and those of a frame so long `before`."""
    points, widest = np.empty((len(places), POINT)), widest_of(before)
    for row, place in enumerate(places):
        z, at = Vec(place[0], place[1]), row
        while at and points[at - 1, 0] > z.x:  # an insertion sort, as they are nearly in order
            for column in range(POINT):
                points[at, column] = points[at - 1, column]
            at -= 1
        for column in range(AGE):
            points[at, column] = place[column]
        earlier = _nearest(before, widest, z, _cov(place), (SPEED * seconds) ** 2, TIGHT_GATE)
        points[at, AGE] = before[earlier, AGE] + 1 if earlier >= 0 else 1
    return points


@kernel
def confirmed_by(points: Floats, people: Floats, apart: Floats) -> Bools:
    """(people, 2): whether a frame `confirms` each of these people."""
    confirmed, widest = np.empty((len(people), 2), np.bool_), widest_of(points)
    for row, person in enumerate(people):
        confirmed[row, 0], confirmed[row, 1] = confirms(points, widest, person, apart[row])
    return confirmed


@inline
def confirms(points: Floats, widest: float, person: Floats, apart: float) -> tuple[bool, bool]:
    """Whether a frame that is `apart` in time confirms a person, loosely and tightly."""
    z, P, drift = Vec(person[0], person[1]), _cov(person), (SPEED * apart) ** 2
    loosely = _nearest(points, widest, z, P, LOOSE_SLACK**2 + drift, LOOSE_GATE) >= 0
    return loosely, _nearest(points, widest, z, P, TIGHT_SLACK**2 + drift, TIGHT_GATE) >= 0


@kernel
def compared(
    times: Floats,
    offsets: Ints,
    points: Floats,
    trusted: Bools,
    views: FieldsOfView,
    overlap_offsets: Ints,
    overlaps: Ints,
) -> Witnessed:
    """The sightings in one moment's frames.

    Camera c's frame is at `times[c]`, or NaN, and has `points[offsets[c] : offsets[c + 1]]`.
    """
    room, widest = 0, np.empty(len(times))
    for c in range(len(times)):
        widest[c] = widest_of(points[offsets[c] : offsets[c + 1]])
        others = overlap_offsets[c + 1] - overlap_offsets[c]
        room += min(offsets[c + 1] - offsets[c], MOST_WITNESSES) * min(others, MOST_OTHERS)
    cameras, people = np.empty(room, np.int64), np.empty((room, POINT))
    confirmed, count = np.empty((room, 2), np.bool_), 0
    viewers, matches = np.empty(MOST_OTHERS, np.int64), np.empty(MOST_OTHERS, np.int64)
    for witness in range(len(times)):
        stride = (offsets[witness + 1] - offsets[witness] - 1) // MOST_WITNESSES + 1
        for row in range(offsets[witness], offsets[witness + 1], max(stride, 1)):
            point, seen_by = points[row], 0
            if not trusted[witness] or point[AGE] < LEAST_AGE:
                continue
            z, P = Vec(point[0], point[1]), _cov(point)
            others = overlaps[overlap_offsets[witness] : overlap_offsets[witness + 1]]
            for step in range(len(others)):
                c = others[(step + row) % len(others)]
                if seen_by < MOST_OTHERS and times[c] == times[c] and contains(views, c, z.x, z.y):
                    slack = LOOSE_SLACK**2 + (SPEED * (times[c] - times[witness])) ** 2
                    own = points[offsets[c] : offsets[c + 1]]
                    match = _nearest(own, widest[c], z, P, slack, TIGHT_GATE)
                    viewers[seen_by], matches[seen_by] = c, offsets[c] + match if match >= 0 else -1
                    seen_by += 1
            for checked in range(seen_by):
                c, J, could, did = viewers[checked], inv(P), 0, 0
                h, apart, is_first = J @ z, abs(times[c] - times[witness]), True
                for other in range(seen_by):
                    if other != checked and trusted[viewers[other]]:
                        could += 1
                        if matches[other] >= 0:
                            second = points[matches[other]]
                            K = inv(_cov(second))
                            is_first &= matches[other] > row or second[AGE] < LEAST_AGE
                            J, h, did = J + K, h + K @ Vec(second[0], second[1]), did + 1
                            apart = max(apart, abs(times[c] - times[viewers[other]]))
                if not is_first or 2 * did < could or (not did and point[AGE] < LEAST_AGE_ALONE):
                    continue
                person, A = people[count], inv(J)
                person[0], person[1] = A @ h
                person[COV], person[COV + 1], person[COV + 2] = A.xx, A.xy, A.yy
                person[AGE] = max(LEAST_RADIUS, 2 * math.sqrt(A.xx + A.yy))
                own = points[offsets[c] : offsets[c + 1]]
                confirmed[count, 0], confirmed[count, 1] = confirms(own, widest[c], person, apart)
                cameras[count] = c
                count += 1
    return Witnessed(cameras[:count], people[:count], confirmed[:count])
