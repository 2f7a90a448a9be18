"""How visitors walk: towards their next zone, as fast as the room ahead allows, touching nothing.

Speed follows the gap to the person ahead, and direction is bent by those nearby, as in the
collision-free speed model of Tordeux, Chraibi and Seyfried. A step that would touch someone or a
wall is not taken. Whoever is stuck makes those who came later give way, and they pass that on.
Places and directions are complex numbers, so multiplying by i turns one to the left.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.jit import borrowed, inline, kernel
from camnet.sim.world import navigation
from camnet.sim.world.navigation import CELL, RADIUS, ROOM, Ground, Ways, cross, dot, nearest_wall

Record = Any
Records = Any
"""A record of one of the two dtypes below, and an array of them."""

VISITOR = np.dtype(
    [
        ("place", complex),
        ("facing", complex),
        ("speed", float),
        ("free_speed", float),
        ("arrives", float),  # the time from which it may enter
        ("first", np.int64),  # its first row of the stops,
        ("stop", np.int64),  # the one that it is going to,
        ("last", np.int64),  # and its last
        ("state", np.int64),
        ("until", float),  # the end of its dwelling
        ("ticket", np.int64),  # its turn in a queue, or −1
        ("stuck", float),  # the seconds for which it has got no nearer
        ("nearest", float),  # the least distance so far to its stop
        ("rank", np.int64),  # the lower goes first; one who gives way has that of the one before
        ("yields", float),  # the seconds for which it still gives way, to someone
        ("their_place", complex),  # who is here,
        ("their_wish", complex),  # and wants to go this way
    ],
    align=True,
)
STOP = np.dtype([("zone", int), ("place", complex), ("dwell", float), ("queue", bool)], align=True)
"""A zone that a visitor goes to, and their own place in it."""
OUTSIDE, WALKING, INSIDE, DWELLING, GONE = range(5)
"""INSIDE is in the stop's zone, on the way to the place."""

LONGEST_TICK, BODY, NOTICED = 0.05, 2 * RADIUS, 2.0
TIME_GAP, ACCELERATION, TURNING = 0.6, 1.2, 0.25
"""The seconds kept to the person ahead; metres per second²; and the seconds that a turn takes."""
REPULSION, REPULSION_RANGE, KEEP_RIGHT = 3.0, 0.12, 0.5
LOOK_AHEAD, QUEUE_SPACING, PATIENCE = 5, 0.8, 1.5
"""Cells along the way; metres; and seconds."""


class Venue(NamedTuple):
    """Where the visitors walk, and what they are to do there."""

    ground: Ground
    ways: Ways
    stops: Records
    loops: bool
    """Whether a visitor begins their route again, instead of leaving."""


@kernel
def walk_visitors(people: Records, venue: Venue, step: float, steps: int) -> Floats:
    """Simulate the visitors, and return rows of step, visitor, x, y, vx and vy."""
    ticks, (columns, rows) = math.ceil(step / LONGEST_TICK - 1e-9), venue.ground.cells.shape
    heads = np.full((int(columns * CELL / NOTICED) + 3, int(rows * CELL / NOTICED) + 3), -1)
    queues = np.full((len(venue.ways.distance), 2), 0)
    present, chain, near = np.full((3, len(people)), 0)
    states, count, waiting, here = np.empty((1024, 6)), 0, 0, 0
    for number in range(steps):
        for tick in range(ticks if number else 0):
            time = step * (number - 1 + tick / ticks)
            _tick(people, present[:here], venue, queues, (heads, chain, near), time, step / ticks)
        here, waiting = _come_and_go(people, venue.stops, present, here, waiting, number * step)
        while count + here > len(states):
            states = np.concatenate((states, states))
        for index in present[:here]:
            place, velocity = people[index].place, people[index].speed * people[index].facing
            row = 1.0 * number, 1.0 * index, place.real, place.imag, velocity.real, velocity.imag
            for column, value in enumerate(row):
                states[count, column] = value
            count += 1
    return states[:count]


@inline
def _come_and_go(
    people: Records, stops: Records, present: Ints, here: int, waiting: int, time: float
) -> tuple[int, int]:
    """Drop those who have left, and let in those who are due, if their place is free.

    Returns how many are present, and the first who has yet to enter.
    """
    kept = 0
    for index in present[:here]:
        present[kept] = index
        kept += people[index].state != GONE
    while waiting < len(people) and people[waiting].state != OUTSIDE:
        waiting += 1
    for index in range(waiting, len(people)):
        new, room = people[index], (2 if time else 1.05) * BODY
        if new.arrives > time:
            break
        if new.state == OUTSIDE and _gap(people, present[:kept], new.place) > room:
            new.state, new.until, present[kept] = DWELLING, time + stops[new.stop].dwell, index
            kept += 1
    return kept, waiting


@inline
def _gap(people: Records, others: Ints, place: complex) -> float:
    """The distance from a place to the nearest of some people."""
    least = math.inf
    for other in others:
        least = min(least, abs(people[other].place - place))
    return least


@inline
def _unit(vector: complex) -> complex:
    return navigation.over(vector, abs(vector) + 1e-12)


@kernel
def _tick(
    people: Records,
    present: Ints,
    venue: Venue,
    queues: Ints,
    lists: tuple[Ints, Ints, Ints],
    time: float,
    dt: float,
) -> None:
    """Move everyone who is present, in turn.

    They are listed by squares that are NOTICED metres wide, with a spare one all round. `heads` has
    the first visitor in each square, or −1, and `chain` each visitor's next in the same square.
    """
    people, venue, queues = borrowed(people), borrowed(venue), borrowed(queues)
    ground, (heads, chain, near) = venue.ground, borrowed(lists)
    for index in present:
        column, row = navigation.square_at(ground, people[index].place, NOTICED)
        chain[index], heads[column + 1, row + 1] = heads[column + 1, row + 1], index
    for index in present:
        me, found = people[index], 0
        column, row = navigation.square_at(ground, me.place, NOTICED)
        for around in range(9):
            other = heads[column + around // 3, row + around % 3]
            while other >= 0:
                near[found] = other
                found += other != index and people[other].state != GONE
                other = chain[other]
        if me.state != GONE:
            wish, speed = _wish(me, venue, queues, time, dt)
            _move(people, index, near[:found], ground, wish, speed, dt)
    for index in present:
        column, row = navigation.square_at(ground, people[index].place, NOTICED)
        for around in range(9):  # they may have moved into the next square
            heads[column + around // 3, row + around % 3] = -1


@inline
def _wish(me: Record, venue: Venue, queues: Ints, time: float, dt: float) -> tuple[complex, float]:
    """The direction and speed that someone would like. It moves them on through their stops.

    `queues` (zones, 2) has the next ticket to give out, and the one whose turn it is.
    """
    ground, ways, stops, loops = venue
    if me.state == DWELLING and time >= me.until:
        if me.ticket >= 0:
            queues[stops[me.stop].zone, 1] += 1
        me.state = GONE if me.stop == me.last and not loops else WALKING
        me.stop, me.ticket = me.first if me.stop == me.last else me.stop + 1, -1
        me.stuck, me.nearest = 0.0, math.inf
    stop = stops[me.stop]
    goal, distance = stop.place, abs(stop.place - me.place)
    if me.state == INSIDE and (distance < 0.15 or me.stuck > PATIENCE / 2):
        me.state, me.until, me.stuck = DWELLING, time + stop.dwell, 0.0
    if me.state == DWELLING or me.state == GONE:
        return me.facing, 0.0

    left = distance if me.state == INSIDE and stop.dwell > 0 else math.inf
    if me.state == WALKING:
        cell = navigation.cell_at(ground, me.place)
        if cell < 0:  # in a nook that is too tight for the grid
            return -me.facing, me.free_speed
        distance, queue = ways.distance[stop.zone, cell], queues[stop.zone]
        if stop.queue and me.ticket < 0 and distance < 1 + QUEUE_SPACING * (queue[0] - queue[1]):
            me.ticket = queue[0]
            queue[0] += 1
        if me.ticket > queue[1]:
            left = max(distance - QUEUE_SPACING * (me.ticket - queue[1]), 0.0)
            me.nearest = math.inf if left < 0.5 else me.nearest
        elif distance == 0:
            me.state, me.nearest, distance = INSIDE, math.inf, math.inf
        for _ in range(LOOK_AHEAD):
            cell = ways.following[stop.zone, cell]
        goal = navigation.centre_of(ground, cell) if me.state == WALKING else goal
    me.stuck += dt
    if distance < me.nearest - 0.2:
        me.stuck, me.nearest = 0.0, distance
    return _unit(goal - me.place), min(me.free_speed, math.sqrt(left))


@inline
def _move(
    people: Records, index: int, near: Ints, ground: Ground, wish: complex, speed: float, dt: float
) -> None:
    """One step, for someone who would like to go at this speed in the direction `wish`."""
    me = people[index]
    me.yields -= dt
    if me.yields <= 0:
        me.rank = index
    else:  # back, and to the side that they are on
        back = me.place - me.their_place
        side = math.copysign(0.7, cross(me.their_wish, back))
        wish, speed = _unit(_unit(back) + 1j * side * me.their_wish), me.free_speed
    if me.stuck > 3 * PATIENCE and me.speed < 0.05:  # wedged, so try every direction
        wish = complex(math.cos(index + 5 * me.stuck), math.sin(index + 5 * me.stuck))
    insists, way = me.yields > 0 or me.stuck > PATIENCE, wish
    for other in near:
        them, back = people[other], me.place - people[other].place
        distance, ahead, aside = abs(back), -dot(back, wish), cross(back, wish)
        if insists and (them.rank >= me.rank or (them.state == DWELLING and me.yields <= 0)):
            is_in_the_way = distance < BODY + (0.15 if me.yields > 0 else 0.35)
            if is_in_the_way and ahead > 0.2 * distance and other != me.rank:
                them.yields, them.rank = 0.5, min(me.rank, them.rank)
                them.their_place, them.their_wish = me.place, wish
        elif distance < NOTICED:
            way += REPULSION * math.exp((BODY - distance) / REPULSION_RANGE) / distance * back
            is_slower = them.speed * dot(them.facing, wish) < 0.95 * speed  # or oncoming
            if ahead > 0 and abs(aside) < 1.5 * BODY and is_slower:
                way -= 1j * math.copysign(KEEP_RIGHT * (1 - distance / NOTICED), aside + 0.1) * wish
    room, away = nearest_wall(ground, me.place)
    way -= min(dot(way, away), 0.0) * min((ROOM - room) / (ROOM - RADIUS - 0.05), 1.0) ** 4 * away
    if speed > 0:
        turn = 1.0 if me.speed < 0.2 else min(dt / TURNING, 1.0)
        me.facing = _unit(me.facing + turn * (_unit(way) - me.facing))

    speed = min(max(speed, me.speed - 2 * ACCELERATION * dt), me.speed + ACCELERATION * dt)
    for other in near:
        towards = people[other].place - me.place
        ahead, aside = dot(towards, me.facing), cross(towards, me.facing)
        if ahead > 0 and abs(aside) < BODY:
            gap = ahead - math.sqrt(BODY**2 - aside**2)
            speed = min(speed, max(gap / (TIME_GAP / 4 if insists else TIME_GAP), 0.0))
    place, me.speed = me.place + dt * speed * me.facing, 0.0
    room, away = nearest_wall(ground, place)
    if room < RADIUS:  # in a corner, slide along the other wall
        place += (RADIUS + 1e-3 - room) * away
        room = nearest_wall(ground, place)[0]
    if room >= RADIUS and _gap(people, near, place) >= BODY:
        me.place, me.speed = place, max(dot(place - me.place, me.facing), 0.0) / dt
