"""The register of who is in sight and who has gone, which gives people back their names.

It reads the reported tracks, step by step. A track that appears takes the name of someone who has
vanished, if that is likelier than that it is a stranger (passages.py) and its looks agree.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from camnet.sim.arrays import Floats, Ints
from camnet.sim.jit import borrowed, inline, kernel
from camnet.sim.world.geometry import norm
from camnet.trackers.mixture.passages import ARRIVAL, DEPARTURE, KEPT, OVERLAP, passage_odds

VISIT = 40
"""A name is a track's id. If that is taken, the bits from this one on make it new."""
YOUNG, FLICKER = 5.0, 2.0
"""Seconds for which a track can still take a name, and for which one can vanish to no effect."""
SAME_TRACK = 1.2
"""The least odds that a track which is back after longer has not caught someone else."""
ANYWHERE, LONGEST_LOST = 0.05, 3600.0
"""The odds that a newcomer is one of those who left within so many seconds, by whatever way."""
HEADING_SECONDS, PACE_SECONDS = 0.5, 2.0
"""The times over which someone's velocity and speed are averaged."""

PRESENT = np.dtype(
    [
        ("id", np.int64),
        ("name", np.int64),
        ("arrival", np.int64),  # its number among the arrivals, or −1 once it has a name for good
        ("is_away", bool),  # whether it is well outside the area
        ("place", float, 2),
        ("velocity", float, 2),
        ("pace", float),
    ],
    align=True,
)
Records = NDArray[Any]


class Register(NamedTuple):
    """Its arrays never change, so states can share them."""

    time: float
    present: Records
    """The tracks that were last reported, in order of id."""
    departures: Records
    arrivals: Records
    """The latest KEPT of each, oldest first."""

    @property
    def numbers(self) -> int:
        """How many numbers it takes to send."""
        return sum(each.nbytes for each in self[1:]) // 8


class Site(NamedTuple):
    """The area's bounds, and the metres beyond them at which a visit ends."""

    bounds: Floats
    margin: float


EMPTY = Register(0.0, np.zeros(0, PRESENT), np.zeros(0, DEPARTURE), np.zeros(0, ARRIVAL))
NO_LOOKS = np.empty((0, 0))


@kernel
def registered(
    register: Register,
    site: Site,
    time: float,
    ids: Ints,
    estimates: Floats,
    looks: Floats,
    given: Ints,
) -> Register:
    """The register after a step in which these tracks are reported.

    `looks` is empty, or has the log-likelihood ratio of each track's appearance for each of the
    register's departures. `given` is empty, or has the name that another node has given it, or −1.
    """
    (before, departures, arrivals), estimates = register[1:], borrowed(estimates)
    present: Records = np.zeros(len(ids), PRESENT)
    row = gone = 0
    for index, track in enumerate(ids):
        while row < len(before) and before[row].id < track:
            departures = _with_departure(departures, before[row], register.time, site)
            row, gone = row + 1, gone + 1
        is_known = row < len(before) and before[row].id == track
        if is_known:
            present[index] = before[row]
        else:
            present[index].id, present[index].name = track, -1
        _follow(present[index], estimates[index], time - register.time if is_known else math.inf)
        row += is_known
    for person in before[row:]:
        departures, gone = _with_departure(departures, person, register.time, site), gone + 1

    for index, person in enumerate(present):
        if person.name < 0:
            departures, arrivals = _enter(person, present, departures, arrivals, time)
        is_away = _outside(site.bounds, person.place[0], person.place[1]) > site.margin
        if person.is_away and not is_away and not len(looks):
            person.name = _fresh_name(person, time)
        person.is_away, old = is_away, -1
        at = person.arrival - arrivals[0].number if len(arrivals) else -1
        if len(given) and given[index] >= 0:
            for row in range(len(departures) if given[index] != person.name else 0):
                old = row if departures[row].name == given[index] else old
            person.name = given[index]
        elif at >= 0 and time <= arrivals[at].time + YOUNG:
            forgotten = len(register.departures) + gone - len(departures)
            own = looks[index, forgotten:] if len(looks) else np.empty(0)
            old = _likeliest(person, at, departures, arrivals, own)
        if old >= 0:
            departures, arrivals = departures.copy(), arrivals.copy()
            person.name, person.arrival, departures[old].is_open = departures[old].name, -1, False
            if at >= 0:
                arrivals[at].is_stranger = False
    if len(given):
        departures = _with_unique_names(present, departures, time)
    return Register(time, present, departures, arrivals)


@inline
def _with_unique_names(present: Records, departures: Records, time: float) -> Records:
    """Two nodes can give out one name at once. The older track keeps it, and no other gets it."""
    departures, names = departures.copy(), np.empty(len(present), np.int64)
    for index, person in enumerate(present):
        if _is_among(person.name, names, index):
            person.name = _fresh_name(person, time)
        names[index] = person.name
    for row in range(len(departures)):
        departures[row].is_open &= not _is_among(departures[row].name, names, len(names))
    return departures


@inline
def _is_among(name: int, names: Ints, count: int) -> bool:
    found = False
    for index in range(count):
        found |= names[index] == name
    return found


@inline
def _fresh_name(person: Any, time: float) -> int:
    return int(person.id + ((round(100 * time) % (1 << 22) + 1) << VISIT))


@inline
def _outside(bounds: Floats, x: float, y: float) -> float:
    return float(max(bounds[0] - x, bounds[1] - y, x - bounds[2], y - bounds[3]))


@inline
def _follow(person: Any, estimate: Floats, seconds: float) -> None:
    for axis in range(2):
        change = estimate[2 + axis] - person.velocity[axis]
        person.place[axis] = estimate[axis]
        person.velocity[axis] -= math.expm1(-seconds / HEADING_SECONDS) * change
    speed = norm(estimate[2], estimate[3])
    person.pace -= math.expm1(-seconds / PACE_SECONDS) * (speed - person.pace)


@inline
def _with_room(records: Records) -> Records:
    """A copy of the latest records, with a blank one after them."""
    kept = records[1 - KEPT :] if len(records) >= KEPT else records
    longer = np.zeros(len(kept) + 1, records.dtype)
    for row in range(len(kept)):
        longer[row] = kept[row]
    return longer


@kernel
def _with_departure(departures: Records, person: Any, time: float, site: Site) -> Records:
    departures = _with_room(departures)
    new, (x, y), (vx, vy) = departures[-1], person.place, person.velocity
    new.id, new.name, new.time, new.x, new.y = person.id, person.name, time, x, y
    faster = min(person.pace / (norm(vx, vy) + 1e-9), 1.5)
    new.vx, new.vy, new.is_open, new.counts = faster * vx, faster * vy, True, True
    new.has_left = person.is_away or _outside(site.bounds, x + vx, y + vy) > 0
    new.is_away = person.is_away
    return departures


@kernel
def _enter(
    person: Any, present: Records, departures: Records, arrivals: Records, time: float
) -> tuple[Records, Records]:
    """Name a track that has appeared. One that was reported a moment ago has its name again."""
    name, person.arrival = person.id, -1
    for row in range(len(departures) - 1, -1, -1):
        old = departures[row]
        if old.id == person.id:
            if old.is_open and time <= old.time + FLICKER:
                departures = departures.copy()
                departures[row].is_open = departures[row].counts = False
                person.name, person.is_away = old.name, old.is_away
                return departures, arrivals
            name = _fresh_name(person, time)
            break
    for other in present:
        name = _fresh_name(person, time) if other.name == name else name
    number = arrivals[-1].number + 1 if len(arrivals) else 0
    arrivals = _with_room(arrivals)
    new, person.name, person.arrival = arrivals[-1], name, number
    new.number, new.time, new.is_stranger, (new.x, new.y) = number, time, True, person.place
    return departures, arrivals


@kernel
def _likeliest(person: Any, at: int, departures: Records, arrivals: Records, looks: Floats) -> int:
    """The departure that is likeliest to be a young track's, or −1 if a stranger is likelier."""
    began, odds, count = arrivals[at].time, np.zeros(len(departures)), 0
    for row, old in enumerate(departures):
        odds[row] = old.is_open and -OVERLAP <= began - old.time < LONGEST_LOST
        count += odds[row] > 0
    passage_odds(departures, arrivals, at, person.velocity, odds, ANYWHERE / max(count, 1))
    for row, old in enumerate(departures):
        if odds[row] and old.id == person.id and not old.is_away:
            odds[row] = max(odds[row], SAME_TRACK)
        odds[row] *= math.exp(looks[row]) if row < len(looks) else 1.0
    return int(odds.argmax()) if count and odds.max() > 1 else -1


@kernel
def registered_in_turn(
    register: Register, site: Site, times: Floats, keys: Ints, values: Floats, offsets: Ints
) -> Register:
    """The register after several steps. It renames the tracks in tables where nodes agree."""
    for step, time in enumerate(times):
        first = stop = offsets[step]
        while stop < offsets[step + 1] and keys[stop, 0] == 0:
            stop += 1
        ids, estimates = keys[first:stop, 1].copy(), values[first:stop]
        register = registered(register, site, time, ids, estimates, np.empty((0, 0)), ids[:0])
        names, estimates = in_order_of_name(register, estimates)
        for row in range(offsets[step + 1] - first):
            keys[first + row, 1] = names[row % len(names)]
            for column in range(values.shape[1]):
                values[first + row, column] = estimates[row % len(names), column]
    return register


@kernel
def in_order_of_name(register: Register, estimates: Floats) -> tuple[Ints, Floats]:
    """The present tracks' names in order, and their estimates."""
    names = np.array([person.name for person in register.present], np.int64)
    order = names.argsort()
    return names[order], estimates[order]
