"""Which boxes of two cameras show the same person, and how well two cameras agree."""

import math
from typing import NamedTuple

import numpy as np

from camnet.experiments.calibrate.parameters import CLOCK, Unknown
from camnet.experiments.calibrate.sightings import CELLS, TimedBoxes
from camnet.sim.arrays import Floats, Ints
from camnet.sim.cameras.box_model import Covariance, Triple, box_update, innovation, linearised
from camnet.sim.cameras.optics import CameraRecords
from camnet.sim.cameras.person import HEIGHT, HEIGHT_DEVIATION
from camnet.sim.jit import inline, kernel

STEP = 0.2
"""Seconds over which a velocity in the image is turned into one on the ground."""
SPEED_SPAN, USUAL_SPEED = 0.6, 0.25
"""A velocity is off by about its position's error in so many seconds. Its density is relative to a
usual speed across the image, in sizes of a box per second."""
LEAST_LIKELIHOOD = 3.0
"""A pair needs this density, in which a box's size is the unit of length."""
WRONG_LAGS = (-5.3, -3.7, -2.3, 2.3, 3.7, 5.3)
"""Seconds. At these errors of a clock, boxes agree only by chance."""
USUAL_CHANCE, SHARED = 3.0, np.array([[0.15], [0.3], [0.6]])
"""The least density that chance is granted; and the shares of people that may be shared."""
MOST_RATIO = 10.0
"""The most that one box says. A camera's many values can be fitted to any one walk."""


class People(NamedTuple):
    """The people in some of a camera's boxes, as that camera alone places them."""

    rows: Ints
    times: Floats
    """By the common clock."""
    states: Floats
    """(n, 5): x, y, height, vx and vy."""
    covariances: Floats
    """(n, 6): of x, y and height."""


class Pairs(NamedTuple):
    """Boxes of two cameras that show one person. With no second camera, boxes of one."""

    cameras: tuple[int, ...]
    rows: tuple[Ints, ...]
    people: Floats
    """(n, 3): x, y and height, at the time of the first camera's box."""
    weight: float
    """What each counts for. Errors last for about a second, so closer boxes share their weight."""


def people_in(camera: Unknown, values: Floats, rows: Ints) -> People:
    """Place the people in these boxes. Those that no person could give are left out."""
    lens, seen = camera.lens(values), camera.seen
    rays = lens.rays_through(seen.middles_of(rows)) @ lens.pose[:, :3]
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    by_size = lens.matrix[1, 1] * HEIGHT / seen.sizes[rows]
    by_slope = (lens.centre[2] - HEIGHT / 2) / np.maximum(-rays[:, 2], 1e-3)
    ranges = np.where(rays[:, 2] < -0.5, by_slope, by_size)
    guesses = lens.centre[:2] + ranges[:, None] * rays[:, :2]
    states, covariances = _located(lens.record, seen, rows, guesses)
    kept = np.isfinite(states).all(axis=1)
    times = seen.times_of(rows[kept]) - values[CLOCK]
    return People(rows[kept], times, states[kept], covariances[kept])


def paired(
    people: People, other: Unknown, values: Floats, slack: float
) -> tuple[Ints, Ints, Floats]:
    """Some of `people`, their boxes in another camera, and where both views put them.

    `slack` is the metres by which the two cameras may still disagree.
    """
    found, likelihoods, places = _compared(people, other, values, slack, 0.0)
    best = np.argsort(-likelihoods)[: (likelihoods > LEAST_LIKELIHOOD / (1 + 5 * slack) ** 3).sum()]
    best = np.sort(best[np.unique(found[best], return_index=True)[1]])
    return best, found[best], places[best]


def agreement(people: People, other: Unknown, values: Floats, slack: float) -> float:
    """The log odds that another camera sees these people, against its seeing others like them."""
    own = _compared(people, other, values, slack, 0.0)[1]
    wrong = np.array([_compared(people, other, values, slack, lag)[1] for lag in WRONG_LAGS])
    if not (is_in_view := own >= 0).any():
        return 0.0
    chance = wrong[:, is_in_view].mean(axis=0)  # which is high for someone who hardly moves
    chance = (chance + chance.mean()) / 2 + USUAL_CHANCE
    ratios = (own[is_in_view] / chance).clip(max=MOST_RATIO)
    return float(np.log1p(SHARED * (ratios - 1)).sum(axis=1).max())


def _compared(
    people: People, other: Unknown, values: Floats, slack: float, lag: float
) -> tuple[Ints, Floats, Floats]:
    times, lens = people.times + values[CLOCK] + lag, other.lens(values).record
    frames = nearest_frames(other.seen.times, times, 0.75 * other.seen.period)
    return _likeliest(lens, other.seen, people._replace(times=times), frames, slack)


def nearest_frames(stamps: Floats, times: Floats, reach: float) -> Ints:
    """The frame nearest to each time, or −1 if none is within `reach`."""
    frames = ((stamps[1:] + stamps[:-1]) / 2).searchsorted(times)
    return np.where(abs(stamps[frames] - times) <= reach, frames, -1)


@inline
def _box(seen: TimedBoxes, row: int, later: float) -> tuple[Triple, Triple]:
    """A box as it is some seconds later, and its variances."""
    z, v, s = seen.boxes[row], seen.velocities[row], seen.deviations[row]
    box = z[0] + later * v[0], z[1] + later * v[1], z[2] + later * v[2]
    return box, (s[0] ** 2, s[1] ** 2, s[2] ** 2)


@kernel
def _located(
    lenses: CameraRecords, seen: TimedBoxes, rows: Ints, guesses: Floats
) -> tuple[Floats, Floats]:
    states, covariances = np.full((len(rows), 5), np.nan), np.empty((len(rows), 6))
    for index, row in enumerate(rows):
        (z, variances), mean = _box(seen, row, 0.0), (guesses[index, 0], guesses[index, 1], HEIGHT)
        wide = (lenses[0].matrix[1, 1] * HEIGHT / seen.sizes[row] / 3) ** 2
        vague: Covariance = wide, 0.0, 0.0, wide, 0.0, HEIGHT_DEVIATION**2
        for _ in range(3):
            at, start = linearised(lenses[0], mean), (mean[0], mean[1], HEIGHT)
            likelihood, _, mean, P = box_update(at, start, vague, z, variances, 0.0)
        if likelihood > 0:
            later = box_update(at, start, vague, _box(seen, row, STEP)[0], variances, 0.0)[2]
            for column, value in enumerate(P):
                covariances[index, column] = value
            for column in range(3):
                states[index, column] = mean[column]
            for column in range(2):
                states[index, 3 + column] = (later[column] - mean[column]) / STEP
    return states, covariances


@kernel
def _likeliest(
    lenses: CameraRecords, seen: TimedBoxes, people: People, frames: Ints, slack: float
) -> tuple[Ints, Floats, Floats]:
    """Each person's likeliest box in their frame, its likelihood, and their place given both.

    The likelihood is −1 for someone who is not where this camera sees people.
    """
    found, likelihoods = np.full(len(frames), -1), np.full(len(frames), -1.0)
    places, lens = np.empty((len(frames), 3)), lenses[0]
    for index, (x, y, height, vx, vy) in enumerate(people.states):
        at, frame, p = linearised(lens, (x, y, height)), frames[index], people.covariances[index]
        across, down, size = at[1][0] / lens.width, min(at[1][2] / lens.height, 0.999), at[5]
        if not (0 <= across < 1 and down >= 0 and at[1][1] < lens.height - 0.4 * size):
            continue
        if not seen.visited[int(CELLS * across), int(CELLS * down)]:
            continue
        likelihoods[index] = 0
        P = p[0] + slack**2, p[1], p[2], p[3] + slack**2, p[4], p[5] + (slack / 5) ** 2
        for row in range(seen.offsets[frame], seen.offsets[frame + 1] if frame >= 0 else 0):
            z, variances = _box(seen, row, people.times[index] - seen.times[frame])
            density, _, mean, _ = box_update(at, at[0], P, z, variances, 0.0)
            spread = math.sqrt(innovation(at, 0, z, at[0], P)[2] + variances[0]) / SPEED_SPAN
            aside = (at[2][0] * vx + at[2][1] * vy - seen.velocities[row, 0]) / spread
            density *= size**3 * USUAL_SPEED * size / spread / (1 + aside**2 / 4) ** 2.5
            if density > likelihoods[index] and math.isfinite(density):
                found[index], likelihoods[index] = row, density
                places[index, 0], places[index, 1], places[index, 2] = mean
    return found, likelihoods, places
