"""First guesses: a camera's height and tilt from its own boxes, and its place beside another."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from camnet.experiments.calibrate.adjustment import Bundle
from camnet.experiments.calibrate.pairing import Pairs, People, nearest_frames, people_in
from camnet.experiments.calibrate.parameters import (
    CLOCK,
    COUNT,
    HEADING,
    PLACE,
    ROLL,
    TILT,
    ZOOM,
    Unknown,
    Z,
    moved,
)
from camnet.sim.arrays import Floats, Ints, offsets_of
from camnet.sim.cameras.person import HEIGHT, boxes_of
from camnet.sim.jit import kernel

ZOOMS = (-0.65, 0.0, 0.65, 1.3)
"""The focal lengths that are tried for an unknown lens, as values of ZOOM."""
MOST_LAG, LAG_STEP = 10.5, 0.25
"""Seconds by which two clocks may differ, beyond their stated offsets; and the search's step."""
WALKING, ALIKE = 0.3, 1.7
"""The least speed that has a direction, in m/s; and the most ratio of one person's speeds."""
TURNS, SQUARES = 24, 32
"""The cells of the vote: headings, and squares along each side of the ground."""
VOTERS, PEAKS = 400, 3


class Outlook(NamedTuple):
    """A camera's values, and the walking people whom they place."""

    values: Floats
    people: People


class Guess(NamedTuple):
    """A camera's values, from a vote against a neighbour's outlook."""

    votes: float
    values: Floats
    neighbour: Floats


def outlook(camera: Unknown, values: Floats, most: int) -> Outlook:
    people = people_in(camera, values, camera.seen.sample(most))
    walks = np.hypot(*people.states[:, 3:].T) > WALKING
    return Outlook(values, People(*(each[walks] for each in people)))


def levelled(camera: Unknown, zoom: float) -> Floats:
    """A camera's values with the height, tilt and roll at which its people are of usual height."""
    camera = replace(camera, points=camera.points[:0])  # those need its place
    rows, values, trials = camera.seen.sample(200), camera.mean.copy(), []
    values[ZOOM] = zoom
    rays = camera.lens(values).rays_through(camera.seen.middles_of(rows))
    for values[TILT] in np.append(np.arange(-6, 30, 1.5), np.arange(30, 91, 5)):
        values[[*PLACE, Z]] = 0, 0, 4
        for _ in range(2):  # a person's size is nearly inverse to the camera's height above them
            lens = camera.lens(values)
            east, north, up = (rays @ lens.pose[:, :3]).T
            reach = (values[Z] - HEIGHT / 2) / (1e-9 - up)
            places = np.column_stack([east, north]) * reach[:, None]
            excess = np.log(boxes_of(lens, places)[:, 2:].max(axis=1) / camera.seen.sizes[rows])
            excess = excess[(up < 0) & np.isfinite(excess)]
            usual = float(np.median(excess)) if len(excess) else 0.0
            values[Z] = HEIGHT / 2 + (values[Z] - HEIGHT / 2) * math.exp(usual)
        trials.append(((1 / (1 + ((excess - usual) / 0.08) ** 2)).sum(), values.copy()))
    values = max(trials, key=lambda trial: trial[0])[1]
    values[PLACE] = camera.mean[PLACE]
    free = np.isin(np.arange(COUNT), [Z, TILT, ROLL])[None]
    return Bundle([camera], [alone(camera, 0, values, 200)], free).adjusted(values[None], 6)[0]


def alone(camera: Unknown, index: int, values: Floats, most: int) -> Pairs:
    """About `most` of a camera's boxes, with no other camera's. Few people have given them."""
    people = people_in(camera, values, camera.seen.sample(most))
    seconds = len(camera.seen.boxes) * camera.seen.period
    weight = min(seconds / 5 / max(len(people.rows), 1), 1)
    return Pairs((index,), (people.rows,), people.states[:, :3].copy(), weight)


def outlooks(camera: Unknown) -> list[Outlook]:
    """All that a camera sees, for each focal length that it may have."""
    zooms = [0.0] if camera.states(ZOOM) else [z / (1 + camera.base.fisheye) for z in ZOOMS]
    return [outlook(camera, levelled(camera, zoom), len(camera.seen.boxes)) for zoom in zooms]


def guesses(placed: Outlook, stated_clock: float, camera: Unknown, own: Outlook) -> list[Guess]:
    """The likeliest few poses and clocks of a camera whose `own` outlook is at any pose.

    At each lag, two boxes that move at like speeds vote for the turn and the shift that would make
    them one person.
    """
    every = len(placed.people.times) // VOTERS + 1
    times, theirs = placed.people.times[::every], placed.people.states[::every][:, [0, 1, 3, 4]]
    if not (len(times) and len(own.people.times)):
        return []
    stamps, counts = np.unique(own.people.times, return_counts=True)
    ours = own.people.states[:, [0, 1, 3, 4]]
    middles = [np.median(each[:, :2], axis=0) for each in (theirs, ours)]
    theirs[:, :2], ours[:, :2] = theirs[:, :2] - middles[0], ours[:, :2] - middles[1]
    reach = sum(float(np.quantile(np.hypot(*each[:, :2].T), 0.8)) for each in (theirs, ours))
    square = max(0.5, 2.5 * reach / SQUARES)
    lags = placed.values[CLOCK] - stated_clock + np.arange(-MOST_LAG, MOST_LAG + 0.01, LAG_STEP)
    frames = nearest_frames(stamps, times + lags[:, None], 0.75 * camera.seen.period)
    votes, cells = _vote(theirs, ours, offsets_of(counts), frames, square)

    found = []
    for _ in range(PEAKS):
        turn, *cell = np.unravel_index(cells[best := votes.argmax()], (TURNS, SQUARES, SQUARES))
        shift = middles[0] + square * (np.array(cell) - SQUARES / 2)
        values = moved(moved(own.values, 0, -middles[1]), float(turn) * 360 / TURNS, shift)
        values[CLOCK] += lags[best]
        strength = float(votes[best]) / math.sqrt(len(times)) / square
        found.append(Guess(strength, values, placed.values))
        votes[abs(lags - lags[best]) < 1] = 0
    return found


def distinct(found: Sequence[Guess], most: int) -> list[Guess]:
    """The strongest guesses, without those that would end as a stronger one does."""
    kept: list[Guess] = []
    for guess in sorted(found, key=lambda each: -each.votes):
        if not any(are_alike(guess.values, each.values) for each in kept):
            kept.append(guess)
    return kept[:most]


def are_alike(a: Floats, b: Floats) -> bool:
    """Whether two sets of a camera's values have about the same clock and heading."""
    return bool(abs(a[CLOCK] - b[CLOCK]) < 0.6 and math.cos(math.radians((a - b)[HEADING])) > 0.9)


@kernel
def _vote(
    theirs: Floats, ours: Floats, offsets: Ints, frames: Ints, square: float
) -> tuple[Floats, Ints]:
    """For each row of `frames`, the most votes and their cell. States are x, y, vx, vy."""
    votes, cells = np.zeros(len(frames)), np.zeros(len(frames), np.int64)
    grid, angles = np.empty(TURNS * SQUARES**2), np.arange(TURNS) * 2 * np.pi / TURNS
    cos, sin = np.cos(angles), np.sin(angles)
    speeds, bearings = np.hypot(ours[:, 2], ours[:, 3]), np.arctan2(ours[:, 3], ours[:, 2])
    for lag, own in enumerate(frames):
        grid[:] = 0
        for voter, (x, y, vx, vy) in enumerate(theirs):
            speed, bearing, frame = math.hypot(vx, vy), math.atan2(vy, vx), own[voter]
            for row in range(offsets[frame], offsets[frame + 1] if frame >= 0 else 0):
                if not speed / ALIKE < speeds[row] < speed * ALIKE:
                    continue
                nearest = round((bearing - bearings[row]) / angles[1])
                for step in range(nearest - 1, nearest + 2):
                    turn, a, b = step % TURNS, ours[row, 0], ours[row, 1]
                    i = (x - cos[turn] * a + sin[turn] * b) / square + SQUARES / 2
                    j = (y - sin[turn] * a - cos[turn] * b) / square + SQUARES / 2
                    if 0 <= i < SQUARES - 1 and 0 <= j < SQUARES - 1:
                        first = (turn * SQUARES + int(i)) * SQUARES + int(j)
                        for cell in (first, first + 1, first + SQUARES, first + SQUARES + 1):
                            grid[cell] += 1
                            if grid[cell] > votes[lag]:
                                votes[lag], cells[lag] = grid[cell], cell
    return votes, cells
