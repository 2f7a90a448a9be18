"""The odds that someone who appears is someone who vanished, from the places and the time between.

At first, people are expected to walk on as they did. Other ways are learnt with no labels: if
people go from one place to another, arrivals at the second follow departures from the first by
their walking time more often than by other times.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from camnet.sim.arrays import Floats
from camnet.sim.jit import inline, kernel
from camnet.sim.world.geometry import norm

DEPARTURE = np.dtype(
    [
        *((name, np.int64) for name in ("id", "name")),
        *((name, float) for name in ("time", "x", "y", "vx", "vy")),
        ("is_open", bool),  # whether nobody has taken its name
        ("counts", bool),  # whether it is learnt from
        ("has_left", bool),  # whether it was walking out of the area,
        ("is_away", bool),  # and whether it was well outside
    ],
    align=True,
)
ARRIVAL = np.dtype(
    [("number", np.int64), ("time", float), ("x", float), ("y", float), ("is_stranger", bool)],
    align=True,
)
KEPT = 256
"""How many departures and arrivals are remembered."""

OVERLAP, LONGEST = 1.0, 120.0
"""Seconds. A passage may seem to take down to −OVERLAP, since a lost track coasts."""
STRANGERS, WALKS_ON = 0.008, 0.8
"""Newcomers per square metre; and the chance that someone who vanishes in the area walks on."""
BLUR, DRIFT, ALONG, ACROSS = 0.4, 0.1, 0.1, 0.2
"""The deviations of their place: in metres, in metres per second, and as shares of the way."""
STEADY, ANY_VELOCITY, MOVING = 0.25, 0.9, 0.6
"""The variances of a velocity's change on the way, and of a stranger's velocity; and the speed from
which a new track's velocity is believed."""
NEAR, SLACK, PACES = 1.5, 0.8, 0.15
"""Passages are alike if their ends are within NEAR metres, and their times within SLACK seconds
plus a share PACES."""
AROUND, UNLIKELY = 4.0, 9.0
"""Chance is measured on times that are 2 to 2 + AROUND of those margins off. The log-odds against a
way between two places, with a given time, are UNLIKELY before any passage is seen."""


@kernel
def passage_odds(
    departures: NDArray[Any],
    arrivals: NDArray[Any],
    at: int,
    velocity: Floats,
    odds: Floats,
    least: float,
) -> None:
    """Multiply each departure's `odds` by those that it led to the arrival `at`, or the `least`."""
    new, times, strangers, count = arrivals[at], np.empty(at), 1.0, 0
    for earlier in arrivals[:at]:
        if norm(earlier.x - new.x, earlier.y - new.y) < NEAR:
            times[count], strangers, count = (
                earlier.time,
                strangers + earlier.is_stranger,
                count + 1,
            )
    for row, old in enumerate(departures):
        found = 0.0
        if odds[row] and new.time < old.time + LONGEST:
            found = _learnt(departures, row, times[:count], new.time) * (count + 1) / strangers
            found += 0.0 if old.has_left else _walked_on(old, new, velocity)
        odds[row] *= least + found


@inline
def _walked_on(old: Any, new: Any, velocity: Floats) -> float:
    seconds, speed = new.time - old.time, norm(old.vx, old.vy)
    dx, dy = new.x - old.x - seconds * old.vx, new.y - old.y - seconds * old.vy
    blur, way = norm(BLUR, DRIFT * seconds), speed * seconds
    along, across = norm(blur, ALONG * way), norm(blur, ACROSS * way)
    ahead = (dx * old.vx + dy * old.vy) / (speed + 1e-9)
    distance = (ahead / along) ** 2 + (dx * dx + dy * dy - ahead * ahead) / across**2
    density = math.exp(-distance / 2) / (2 * math.pi * along * across)

    vx, vy = velocity[0], velocity[1]
    change = ((vx - old.vx) ** 2 + (vy - old.vy) ** 2) / STEADY - (vx * vx + vy * vy) / ANY_VELOCITY
    believed = 0.98 * min(norm(vx, vy) / MOVING, 1.0)
    steadiness = 1 - believed + believed * ANY_VELOCITY / STEADY * math.exp(min(-change / 2, 2))
    still_due = 1 - WALKS_ON * math.erfc(ahead / along / math.sqrt(2)) / 2  # so first in, first out
    return float(WALKS_ON * density * steadiness / (still_due * STRANGERS))


@kernel
def _learnt(departures: NDArray[Any], row: int, arrived: Floats, time: float) -> float:
    """How many more passages have been like this one than by chance, over the number by chance."""
    own, alike, unlike = departures[row], 0.0, 1.0
    seconds = time - own.time
    width = SLACK + PACES * abs(seconds)
    for old in departures[: row if len(arrived) else 0]:
        if old.counts and norm(old.x - own.x, old.y - own.y) < NEAR:
            for then in arrived:
                off = abs(then - old.time - seconds) / width
                alike, unlike = alike + (off < 1), unlike + (2 < off < 2 + AROUND)
    chance = unlike / AROUND
    if alike <= chance:
        return 0.0
    evidence = alike * math.log(alike / chance) - alike + chance  # Poisson's log-likelihood ratio
    return (alike / chance - 1) / (1 + math.exp(UNLIKELY - evidence))
