"""One camera's boxes of people on the move, each with its velocity in the image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from camnet.scenarios.io.scans import SAME_FRAME
from camnet.scenarios.io.tables import rows_by
from camnet.sim.arrays import Bools, Floats, Ints, assign
from camnet.sim.cameras.box_model import BORDER, BORDER_NOISE
from camnet.sim.cameras.boxes import measurements_of

NOISE = np.array([0.03, 0.02, 0.03])
"""The deviations of a box's centre column, top and bottom, as shares of its size."""
UNSEEN_NOISE, COVERED_NOISE = 0.5, 0.1
"""That of a bottom at the image's border, and of one behind a nearer person."""
SURE_SCORE, FASTEST = 0.7, 8.0
"""Boxes that score less than this, and less than most, are left out; and frames per second kept."""
MEMORY = 0.6
"""Seconds for which a missed person is still sought, and to each side of a velocity's fit."""
LEAST_TRAVEL, LONG = 0.3, 3.0
"""A box that moves by less of its size, or by less in so many seconds, may be a poster."""
WINDOW, MOST_WINDOWS = 40.0, 8
"""Of a long recording, so many stretches of so many seconds are used."""
CELLS = 24
"""The cells along each side of the image, in the map of where people were seen."""


class TimedBoxes(NamedTuple):
    """Boxes in order of time. A box is its centre column, top and bottom, in pixels."""

    times: Floats
    """(frames,): by the camera's own clock."""
    offsets: Ints
    """(frames + 1,): each frame's first row."""
    boxes: Floats
    velocities: Floats
    deviations: Floats
    sizes: Floats
    """The longer side of each box."""
    visited: Bools
    """(CELLS, CELLS): where boxes end. The rest of the image may be wall, or out of reach."""

    @property
    def period(self) -> float:
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else 1.0

    def sample(self, most: int) -> Ints:
        """The rows of evenly spread frames, which have about this many boxes."""
        share = min(most / max(len(self.boxes), 1), 1)
        frames = np.arange(len(self.times)).repeat(np.diff(self.offsets))
        return np.flatnonzero(frames * share % 1 < share)

    def times_of(self, rows: Ints) -> Floats:
        return self.times[self.offsets.searchsorted(rows, "right") - 1]

    def middles_of(self, rows: Ints) -> Floats:
        return np.column_stack([self.boxes[rows, 0], self.boxes[rows, 1:].mean(axis=1)])


def in_busy_windows(times: Floats, cameras: Ints) -> Bools:
    """Which boxes to use. Each stretch of time is the one that adds most to the cameras' share."""
    _, windows = np.unique((times - times.min()) // WINDOW, return_inverse=True)
    counts = np.zeros((windows.max() + 1, cameras.max() + 1))
    np.add.at(counts, (windows, cameras), 1)
    chosen = np.zeros(len(counts), bool)
    for _ in range(MOST_WINDOWS):
        worth = np.sqrt(counts[chosen].sum(axis=0) + counts).sum(axis=1)
        chosen[np.where(chosen, -1, worth).argmax()] = True
    return np.asarray(chosen[windows])


def sightings_of(times: Floats, boxes: Floats, scores: Floats, size: Sequence[int]) -> TimedBoxes:
    """Link a camera's boxes (left, top, width, height), which are in order of time."""
    is_first = np.diff(times, prepend=-np.inf) > SAME_FRAME
    stamps, frames = times[is_first], is_first.cumsum() - 1
    every = max(int(1 / FASTEST / np.median(np.diff(stamps)) + 0.5), 1) if len(stamps) > 1 else 1
    is_unsure = scores < min(np.median(scores) - 0.1, SURE_SCORE) if len(scores) else scores > 0
    kept = (frames % every == 0) & ~is_unsure
    times, boxes, frames = stamps[frames[kept]], boxes[kept], frames[kept]
    edges, sizes = measurements_of(boxes), boxes[:, 2:].max(axis=1)
    by_frame = list(rows_by(frames))
    noise = _noise(boxes, by_frame, size)
    people = _linked(times, edges, sizes, by_frame)
    velocities = _velocities(times, edges, people)

    extents = pd.DataFrame(np.column_stack([times, edges[:, :2]])).groupby(people)
    lasts, across, down = (extents.transform("max") - extents.transform("min")).to_numpy().T
    kept = np.maximum(across, down) > LEAST_TRAVEL * sizes * (lasts / LONG).clip(0.2, 1)
    kept &= ~np.isnan(velocities[:, 0])
    first = np.flatnonzero(np.diff(frames[kept], prepend=-1))
    deviations = np.hypot(noise * sizes[:, None], 1)
    measured = edges[kept], velocities[kept], deviations[kept], sizes[kept]
    offsets = np.append(first, kept.sum())
    return TimedBoxes(times[kept][first], offsets, *measured, _visited(edges[kept], size))


def _noise(boxes: Floats, by_frame: list[Ints], size: Sequence[int]) -> Floats:
    """Each edge's deviation over its box's size, which is larger where it may not be the body's."""
    low, high = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    near = BORDER * boxes[:, 2:].max(axis=1, keepdims=True) + 1
    begins, ends = low < near, high > size - near
    noise = np.tile(NOISE, (len(boxes), 1))
    for rows in by_frame:
        middle, bottom = (low[rows, :1] + high[rows, :1]) / 2, high[rows, 1:]
        covers = (low[rows, 0] < middle) & (middle < high[rows, 0])
        covers &= (low[rows, 1] < bottom) & (bottom < high[rows, 1])
        noise[rows[covers.any(axis=1)], 2] = COVERED_NOISE
    noise[begins[:, 0] | ends[:, 0]] = BORDER_NOISE
    noise[begins[:, 1], 1], noise[ends[:, 1], 2] = BORDER_NOISE, UNSEEN_NOISE
    return noise


def _linked(times: Floats, edges: Floats, sizes: Floats, by_frame: list[Ints]) -> Ints:
    """Each box's person, as the row of their first box. They are followed at a steady speed."""
    people, speeds = np.arange(len(times)), np.zeros_like(edges)
    latest, before = np.empty(0, np.int64), -np.inf
    for rows in by_frame:
        now = times[rows[0]]
        latest = latest[now - times[latest] <= max(MEMORY, min(now - before, 2 * MEMORY) + 0.01)]
        gaps, is_new = (now - times[latest])[:, None], (people[latest] == latest)[:, None]
        moves = edges[rows] - (edges[latest] + gaps * speeds[latest])[:, None]
        reach = sizes[latest, None] * (0.12 + np.where(is_new, 1.0, 0.5) * gaps)
        old, new = assign((1 - np.linalg.norm(moves * (1, 2, 0.7), axis=2) / reach).clip(0))
        gain = np.where(is_new, 1.0, 0.6)[old] / np.maximum(gaps[old], MEMORY / 2)
        people[rows[new]] = people[latest[old]]
        speeds[rows[new]] = speeds[latest[old]] + gain * moves[old, new]
        latest, before = np.append(np.delete(latest, old), rows), now
    return people


def _velocities(times: Floats, edges: Floats, people: Ints) -> Floats:
    """The slope through the same person's earlier and later boxes, or NaN for a box alone.

    But for a walk's ends, a box's own noise is not in it, as that pulls clocks to whole frames.
    """
    order = np.lexsort((times, people))
    times, edges, people = times[order], edges[order], people[order]
    first, last = people.searchsorted(people), people.searchsorted(people, "right") - 1
    moves, spans, rows = np.zeros_like(edges), np.zeros((len(times), 1)), np.arange(len(times))
    for k in range(1, int(FASTEST * MEMORY) + 1):
        before, after = np.maximum(rows - k, first), np.minimum(rows + k, last)
        span = (times[after] - times[before])[:, None]
        span *= (span <= 2 * MEMORY) | (k == 1)
        moves, spans = moves + span * (edges[after] - edges[before]), spans + span**2
    return np.asarray(moves / np.where(spans > 0, spans, np.nan))[order.argsort()]


def _visited(edges: Floats, size: Sequence[int]) -> Bools:
    from scipy.ndimage import binary_dilation

    feet = (edges[:, [0, 2]] / size).clip(0, 1)
    return np.asarray(binary_dilation(np.histogramdd(feet, CELLS, [(0, 1)] * 2)[0] > 0))
