"""Events from tracks: people who appear and go, cross lines, and enter and leave zones.

Tracks jitter, so a crossing counts once its track is MARGIN clear of the line, net of any
crossings back, and a visit lasts until its track is MARGIN outside the zone.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from camnet.scenarios.schema.area import Area
from camnet.sim.arrays import Floats, Ints, offsets_of
from camnet.sim.jit import borrowed, inline, kernel
from camnet.sim.world.geometry import encloses, norm

MARGIN = 0.25
"""Metres."""
BRIEFEST, LONGEST_GAP = 0.5, 2.0
"""Seconds. A track has no events until it has lasted BRIEFEST, and ends after a longer gap."""

KINDS = "start", "end", "forward", "backward", "enter", "leave"
START, END, FORWARD, BACKWARD, ENTER, LEAVE = range(len(KINDS))
EVENT = np.dtype([("time", float), ("kind", np.int64), ("place", np.int64), ("target", np.int64)])
"""`place` is the number of a line or a zone."""
Events = NDArray[np.void]

TRACK = np.dtype(
    [
        ("id", np.int64),
        *((name, float) for name in ("first", "last", "x", "y")),
        ("state", np.int64),
    ]
)
ABSENT, YOUNG, STARTED = range(3)
CROSSING = np.dtype([("net", np.int64), ("time", float), ("was_clear", np.int64)])
"""A track's crossings of a line that are not yet counted, and the time of the last."""
VISIT = np.dtype([("start", float), ("end", float), ("state", np.int64)])


class Outlines(NamedTuple):
    """Lines, or the edges of zones."""

    edges: Floats
    """(edges, 4): x0, y0, x1, y1."""
    offsets: Ints


class Memory(NamedTuple):
    """The tracks that have not ended, in order of id."""

    tracks: NDArray[Any]
    crossings: NDArray[Any]
    """(tracks, lines)"""
    visits: NDArray[Any]
    """(tracks, zones)"""


class EventFinder:
    """Finds the events of tracks that it is given in order of time, in parts of any length."""

    def __init__(self, area: Area, period: float) -> None:
        """`period` is the time between a track's positions."""
        rings = [shapely.LinearRing(zone.polygon).coords for zone in area.zones]
        self._outlines = _outlines([line.points for line in area.lines]), _outlines(rings)
        self._gap = max(LONGEST_GAP, 2.5 * period)
        self._memory = Memory(
            np.zeros(0, TRACK),
            np.zeros((0, len(area.lines)), CROSSING),
            np.zeros((0, len(area.zones)), VISIT),
        )

    @property
    def ids(self) -> Ints:
        """The tracks that have not ended."""
        return self._memory.tracks["id"]

    def add(self, times: Floats, ids: Ints, places: Floats, now: float) -> Events:
        """The events that are sure by `now`, given these rows. At infinity, all tracks end."""
        known = self._memory.tracks["id"]
        every = np.union1d(known, ids)
        memory = Memory(*(np.zeros((len(every), *a.shape[1:]), a.dtype) for a in self._memory))
        for new, old in zip(memory, self._memory, strict=True):
            new[every.searchsorted(known)] = old
        memory.tracks["id"] = every
        rows = np.column_stack([times, places]), every.searchsorted(ids)
        events = _events(memory, *self._outlines, *rows, float(now), self._gap)
        self._memory = Memory(*(each[memory.tracks["state"] != ABSENT] for each in memory))
        return np.array(events[1:], EVENT)


def _outlines(lines: list[Any]) -> Outlines:
    edges = [np.hstack([np.array(line)[:-1], np.array(line)[1:]]) for line in lines]
    return Outlines(np.vstack([np.empty((0, 4)), *edges]), offsets_of([len(e) for e in edges]))


Found = list[tuple[float, int, int, int]]


@kernel
def _events(
    memory: Memory,
    lines: Outlines,
    zones: Outlines,
    rows: Floats,
    slots: Ints,
    now: float,
    gap: float,
) -> Found:
    """The events of rows (time, x, y), after a first entry that only gives the list its type."""
    found, (memory, lines, zones) = [(0.0, 0, 0, 0)], borrowed((memory, lines, zones))
    for row, slot in enumerate(slots):
        time, x, y, track = rows[row, 0], rows[row, 1], rows[row, 2], memory.tracks[slot]
        if time > track.last + gap:
            _end(memory, slot, found)
        if track.state == ABSENT:
            track.first, track.x, track.y, track.state = time, x, y, YOUNG
        if track.state == YOUNG and time >= track.first + BRIEFEST - 1e-6:
            track.state = STARTED
            found.append((track.first, START, 0, track.id))
        for line, crossing in enumerate(memory.crossings[slot]):
            edges = lines.edges[lines.offsets[line] : lines.offsets[line + 1]]
            crossed = _crossings(edges, track.x, track.y, x, y)
            if crossed:
                crossing.net, crossing.time = crossing.net + crossed, time
            if (crossing.net or not crossing.was_clear) and _distance(edges, x, y) >= MARGIN:
                crossing.was_clear = 1
                _count(track, line, crossing, found)
        for zone, visit in enumerate(memory.visits[slot]):
            edges = zones.edges[zones.offsets[zone] : zones.offsets[zone + 1]]
            if encloses(edges, x, y):
                if visit.state == ABSENT:
                    visit.start, visit.state = time, YOUNG
                visit.end = time
            if visit.state == YOUNG and visit.end > visit.start and track.state == STARTED:
                visit.state = STARTED
                found.append((visit.start, ENTER, zone, track.id))
            if visit.state and visit.end < time and _distance(edges, x, y) >= MARGIN:
                _leave(track, zone, visit, found)
        track.last, track.x, track.y = time, x, y
    for slot, track in enumerate(memory.tracks):
        if now > track.last + gap:
            _end(memory, slot, found)
    return found


@inline
def _count(track: Any, line: int, crossing: Any, found: Found) -> None:
    if track.state == STARTED:
        for _ in range(abs(crossing.net)):
            found.append((crossing.time, FORWARD if crossing.net > 0 else BACKWARD, line, track.id))
        crossing.net = 0


@inline
def _leave(track: Any, zone: int, visit: Any, found: Found) -> None:
    if visit.state == STARTED:
        found.append((visit.end, LEAVE, zone, track.id))
    visit.state = ABSENT


@kernel
def _end(memory: Memory, slot: int, found: Found) -> None:
    """End a track. One that came up to a line and ends just past it has crossed."""
    track = memory.tracks[slot]
    for line, crossing in enumerate(memory.crossings[slot]):
        if crossing.was_clear:
            _count(track, line, crossing, found)
        crossing.net, crossing.was_clear = 0, 0
    for zone, visit in enumerate(memory.visits[slot]):
        _leave(track, zone, visit, found)
    if track.state == STARTED:
        found.append((track.last, END, 0, track.id))
    track.state = ABSENT


@inline
def _crossings(edges: Floats, x0: float, y0: float, x1: float, y1: float) -> int:
    """How many more times a step crosses a line from its left to its right than the other way."""
    net = 0
    for edge in range(len(edges)):
        ax, ay, bx, by = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
        if _is_left(x0, y0, x1, y1, ax, ay) != _is_left(x0, y0, x1, y1, bx, by):
            net += _is_left(ax, ay, bx, by, x0, y0) - _is_left(ax, ay, bx, by, x1, y1)
    return net


@inline
def _is_left(ax: float, ay: float, bx: float, by: float, x: float, y: float) -> int:
    return int((bx - ax) * (y - ay) > (by - ay) * (x - ax))


@inline
def _distance(edges: Floats, x: float, y: float) -> float:
    least = math.inf
    for edge in range(len(edges)):
        px, py = x - edges[edge, 0], y - edges[edge, 1]
        dx, dy = edges[edge, 2] - edges[edge, 0], edges[edge, 3] - edges[edge, 1]
        along = min(max((px * dx + py * dy) / (dx * dx + dy * dy + 1e-300), 0.0), 1.0)
        least = min(least, norm(px - along * dx, py - along * dy))
    return least
