"""Targets that move at random by a motion model, and steer clear of walls and the area's edge.

`sigma` is the standard deviation of the process noise on velocity over one step. Accelerations
are kept to about that size, so that a constant-velocity tracker can follow the turns.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import shapely

from camnet.sim.arrays import Floats, Ints, offsets_of
from camnet.sim.errors import InputError
from camnet.sim.jit import inline, kernel
from camnet.sim.models.motion import MotionModel
from camnet.sim.random import Purpose, Streams
from camnet.sim.world.geometry import Bounds
from camnet.sim.world.sightlines import meeting
from camnet.sim.world.targets import GroundTruth
from camnet.sim.world.walls import Walls

MAX_REDRAWS, MAX_START_DRAWS = 2000, 20_000
MAX_REDRAWN_STEPS = 5_000_000
"""Redrawing gives up after this many steps in total, unless a path lasted a quarter of the run."""
CLEARANCE = 0.3
"""Metres that a target tries to keep from a wall ahead."""

Rules = tuple[Floats, Floats, Bounds, float, float, float, bool]
"""What `_walk` takes besides a walker and its path."""


@dataclass(frozen=True)
class RandomWalkers:
    """Targets that start in the area or enter it, and move by a motion model."""

    count: int
    arrivals: float
    """The mean number of targets that enter per second."""
    speed: float
    motion: MotionModel
    boundary: Literal["turn", "redraw", "leave"]
    bounds: Bounds
    walls: Walls
    step: float
    steps: int

    def expected_states(self) -> int:
        """An estimate of the number of states that `draw` returns."""
        stay = self.steps / 2
        if self.boundary == "leave" and self.speed:
            stay = min(stay, math.dist(self.bounds[:2], self.bounds[2:]) / self.speed / self.step)
        return int((self.count + self.arrivals * self.step * max(stay, 1)) * self.steps)

    def draw(self, streams: Streams) -> GroundTruth:
        """Simulate every target's trajectory, each from its own random stream."""
        first = first_steps(streams, self.count, self.arrivals * self.step, self.steps)
        paths = [self._path(streams.open(Purpose.PATH, n), k) for n, k in enumerate(first.tolist())]
        lengths = [len(path) for path in paths]
        return GroundTruth(np.concatenate([np.empty((0, 4)), *paths]), offsets_of(lengths), first)

    def stepwise(self, streams: Streams) -> Callable[[range], GroundTruth]:
        """A function that gives the trajectories of `draw`, for one range of steps after another.

        Its answer also has the step before the range. The boundary must not be `redraw`.
        """
        first, begun = first_steps(streams, self.count, self.arrivals * self.step, self.steps), 0
        present: dict[int, tuple[np.random.Generator, Floats]] = {}

        def walk_through(steps: range) -> GroundTruth:
            nonlocal begun
            before, begun = begun, int(first.searchsorted(steps.stop))
            for target in range(before, begun):
                random = streams.keep_open(Purpose.PATH, target)
                present[target] = random, self._start(random, first[target])
                random.standard_normal(4)  # the draws of a first step are not used
            begins, lengths = np.maximum(first[:begun], steps.start - 1), np.zeros(begun, np.int64)
            paths = [np.empty((0, 4))]
            for target, (random, walker) in list(present.items()):
                path = np.empty((steps.stop - begins[target], 4))
                random.standard_normal(out=path[1:])
                lengths[target] = inside = _walk(path, walker, *self._rules)
                paths.append(path[:inside])
                if inside < len(path):
                    del present[target]
            return GroundTruth(np.concatenate(paths), offsets_of(lengths), begins)

        return walk_through

    def _path(self, random: np.random.Generator, first: int) -> Floats:
        """The states of one target, from its first step until it leaves or the run ends."""
        steps, longest = self.steps - first, 0
        if self.boundary == "leave":  # most targets leave early, so draw the noise in batches
            start, draws = self._start(random, first), np.empty((0, 4))
            while longest == len(draws) < steps:
                more = random.standard_normal((min(64 + longest, steps - longest), 4))
                draws = np.concatenate([draws, more])
                longest = _walk(path := draws.copy(), start.copy(), *self._rules)
            return path[:longest]
        for tries in range(1, MAX_REDRAWS + 1):
            start, path = self._start(random, first), random.standard_normal((steps, 4))
            longest = max(longest, _walk(path, start, *self._rules))
            if longest == steps:
                return path
            if tries >= 20 and tries * steps > MAX_REDRAWN_STEPS and 4 * longest < steps:
                break
        raise InputError(
            f"targets.boundary: none of {tries} paths stayed in the area for {steps} "
            'steps, so "redraw" cannot work here; use boundary = "turn"'
        )

    @cached_property
    def _rules(self) -> Rules:
        F, Q = self.motion.transition(self.step)
        variances, axes = np.linalg.eigh(Q)
        root, floor = axes * np.sqrt(variances.clip(0)) @ axes.T, self.walls.floor
        sigma = float(np.linalg.norm(root[2:], axis=1).max())
        # The top speed is lower where there is little room to turn. A room's typical width is
        # 4 × area / perimeter, which for a square is its side.
        inner = shapely.difference(shapely.intersection(self.walls.lines, floor), floor.boundary)
        room = 4 * floor.area / (floor.length + 2 * shapely.length(inner).sum())
        gentle = math.sqrt(sigma / self.step * room / 6)
        top_speed = min(max(1.5 * self.speed, 3 * sigma), max(gentle, self.speed / 2))
        change, turn = np.hstack([F - np.eye(4), root]), self.boundary == "turn"
        return change, self.walls.barriers, self.bounds, self.step, sigma, top_speed, turn

    def _start(self, random: np.random.Generator, first: int) -> Floats:
        """A new walker, on the floor at step 0 or later at the edge: x, y, vx, vy and speed."""
        (x0, y0, x1, y1), speed = self.bounds, self.speed
        for _ in range(MAX_START_DRAWS):
            across, up, turns = self._entrance(random) if first else random.random(3).tolist()
            x, y, angle = x0 + across * (x1 - x0), y0 + up * (y1 - y0), 2 * math.pi * turns
            if self.walls.is_open(x, y):
                return np.array([x, y, speed * math.cos(angle), speed * math.sin(angle), speed])
        has_obstacles = len(self.walls.obstacles.heights)
        cause = "area.obstacles: they and the walls" if has_obstacles else "area.walls: the walls"
        place = "way in at the edge" if first else "ground to start on"
        raise InputError(f"{cause} leave targets almost no {place}; make a gap")

    def _entrance(self, random: np.random.Generator) -> tuple[float, float, float]:
        """A place that is uniform on the area's edge, as shares of the area's width and height;
        and a direction, in turns, that follows the cosine law."""
        x0, y0, x1, y1 = self.bounds
        axis, side, along, slant = random.random(4).tolist()
        across, inwards = (1e-9, 0.0) if side < 0.5 else (1 - 1e-9, 0.5)
        turns = inwards + math.asin(2 * slant - 1) / (2 * math.pi)
        is_upright = axis * (x1 - x0 + y1 - y0) < y1 - y0
        return (across, along, turns) if is_upright else (along, across, turns + 0.25)


def first_steps(streams: Streams, count: int, per_step: float, steps: int) -> Ints:
    """Each target's first step: 0 for `count` of them, followed by Poisson arrivals."""
    first = np.zeros(count, np.int64)
    if not per_step:
        return first
    arrived = streams.open(Purpose.ARRIVAL).poisson(per_step, steps - 1)
    return np.append(first, np.arange(1, steps).repeat(arrived))


@kernel
def _walk(
    path: Floats,
    walker: Floats,
    change: Floats,
    walls: Floats,
    bounds: Bounds,
    dt: float,
    sigma: float,
    top_speed: float,
    turn: bool,
) -> int:
    """Turn standard normal draws (steps, 4) into a trajectory, in place: x ← F x + √Q · draw.

    `change` is [F − I, √Q]. The path begins at the `walker`, which is left as it is at the end.
    Returns the number of steps before the target leaves the area. With `turn` it never leaves, and
    its speed is limited. It steers away from walls, and bounces off any that it still reaches.
    """
    x0, y0, x1, y1 = bounds
    x, y, vx, vy, limit = walker[0], walker[1], walker[2], walker[3], max(walker[4], top_speed)
    for step in range(len(path)):
        if step > 0:
            state, draws = (x, y, vx, vy), path[step]
            to_x, to_y = x + _step(change[0], state, draws), y + _step(change[1], state, draws)
            if turn:
                to_x, to_y = min(max(to_x, x0), x1), min(max(to_y, y0), y1)
            reach, nx, ny = _first_wall(walls, x, y, to_x - x, to_y - y)
            if reach > 1.001:
                x, y = to_x, to_y
            else:
                closing = max(-(vx * nx + vy * ny), 0.0)
                vx, vy = vx + 1.5 * closing * nx, vy + 1.5 * closing * ny
            vx, vy = vx + _step(change[2], state, draws), vy + _step(change[3], state, draws)
            if turn and top_speed > 0:
                vx = _steer_inwards(x, vx, x0, x1, limit, sigma, dt)
                vy = _steer_inwards(y, vy, y0, y1, limit, sigma, dt)
            vx, vy = _steer_clear(walls, x, y, vx, vy, sigma, dt)
            if turn and top_speed > 0:
                limit = max(limit - sigma / 2, top_speed)
                excess = max(1.0, math.hypot(vx, vy) / limit)
                vx, vy = vx / excess, vy / excess
        if not (x0 <= x <= x1 and y0 <= y <= y1):
            return step
        path[step, 0], path[step, 1], path[step, 2], path[step, 3] = x, y, vx, vy
    walker[0], walker[1], walker[2], walker[3], walker[4] = x, y, vx, vy, limit
    return len(path)


@inline
def _step(row: Floats, state: tuple[float, float, float, float], draws: Floats) -> float:
    """One step's change of one coordinate, from its row of [F − I, √Q]."""
    drift = noise = 0.0
    for column in range(4):
        drift += row[column] * state[column]
        noise += row[4 + column] * draws[column]
    return drift + noise


@inline
def _steer_inwards(
    x: float, v: float, low: float, high: float, top_speed: float, sigma: float, dt: float
) -> float:
    """The velocity along one axis after one step of acceleration away from a nearby edge.

    The acceleration is `sigma` per step, and begins at the stopping distance from top speed. In a
    small area it begins a quarter of the way across instead, and is correspondingly harder.
    """
    margin = (high - low) / 4
    if sigma > 0:
        margin = min(margin, top_speed**2 * dt / (2 * sigma))
    push = top_speed**2 * dt / (2 * margin)
    if x + v * dt < low + margin:
        return v + push
    if x + v * dt > high - margin:
        return v - push
    return v


@inline
def _first_wall(
    walls: Floats, x: float, y: float, dx: float, dy: float
) -> tuple[float, float, float]:
    """The first wall that the ray (x, y) + t (dx, dy) hits: t, and the normal facing the ray.

    t is infinite if the ray hits none.
    """
    first, nx, ny = math.inf, 0.0, 0.0
    for wall in range(len(walls)):
        t, along, turn = meeting(walls[wall], x, y, dx, dy)
        if 0 <= t < first and -1e-9 <= along <= 1 + 1e-9:
            ex, ey = walls[wall, 2] - walls[wall, 0], walls[wall, 3] - walls[wall, 1]
            length = math.copysign(math.hypot(ex, ey), turn)
            first, nx, ny = t, -ey / length, ex / length
    return first, nx, ny


@inline
def _steer_clear(
    walls: Floats, x: float, y: float, vx: float, vy: float, sigma: float, dt: float
) -> tuple[float, float]:
    """The velocity after one step of braking for the wall ahead.

    Braking begins once stopping in time needs at least `sigma` / 2 per step. Only the component
    towards the wall is reduced, so the target curves away along it.
    """
    seconds, nx, ny = _first_wall(walls, x, y, vx, vy)
    if seconds == math.inf:
        return vx, vy
    closing = -(vx * nx + vy * ny)
    room = closing * (seconds - dt) - CLEARANCE
    push = closing**2 * dt / (2 * room) if room > closing * dt else closing + sigma / 2
    if 2 * push < sigma:
        return vx, vy
    return vx + push * nx, vy + push * ny
