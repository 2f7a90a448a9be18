"""Finding the estimates that are near each true position, and matching them, frame by frame."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from camnet.experiments.metrics.nearby import chained
from camnet.scenarios.io.tables import rows_by
from camnet.scenarios.limits import MAX_PAIRS_PER_FRAME, MAX_ROWS, refuse_over
from camnet.sim.arrays import Bools, Floats, Ints, assign
from camnet.sim.jit import inline, kernel
from camnet.sim.world.geometry import norm
from camnet.trackers.core.assignment import assign_sparse

LEAST_IOU = 0.5
MAX_CLOSE_PAIRS = 2 * MAX_ROWS


class Positions(NamedTuple):
    """Points (n, 2) in numbered frames."""

    frames: Ints
    points: Floats
    names: Ints = np.empty(0, np.int64)
    """If they matter: each point's target or track, numbered from 0, or −1 for no identity."""

    def only(self, rows: Ints | Bools | slice) -> "Positions":
        names = self.names[rows] if len(self.names) else self.names
        return Positions(self.frames[rows], self.points[rows], names)


class ClosePairs:
    """The pairs of a true position and an estimate that share a frame and are within the radius."""

    def __init__(self, truth: Positions, estimates: Positions, radius: float) -> None:
        sides = [
            (side.frames.astype(np.int64), side.points.astype(np.float64, order="C"))
            for side in (truth, estimates)
        ]
        room, count = -1, 2 * len(estimates.frames)
        slots = max(4, 2 << len(estimates.frames).bit_length())
        while count > room:
            room, rows, distances = count, np.empty((2, count), np.int64), np.empty(count)
            count = _search(*sides[0], *sides[1], float(radius), slots, rows, distances)
            advice = "use a smaller matching radius, and check the frame or time column"
            refuse_over(count, MAX_CLOSE_PAIRS, "close pairs", advice)
        self.truths, self.estimates = rows[0, :count], rows[1, :count]
        """Each pair's row on either side, in order of the first."""
        self.distances = distances[:count]

    def best(self, gains: Floats) -> Bools:
        """Which pairs are in the assignment with the largest total gain."""
        return best_pairs(self.truths, self.estimates, gains)


@kernel
def _search(
    frames: Ints,
    points: Floats,
    other_frames: Ints,
    others: Floats,
    radius: float,
    slots: int,
    rows: Ints,
    distances: Floats,
) -> int:
    """Count the close pairs in linear time, and list as many as there is room for.

    The others are hashed by frame and by cells of twice the radius, so a point meets four cells.
    """
    reach, count = radius * (1 + 1e-6), 0
    hashed = np.empty(len(others), np.int64)
    for other in range(len(others)):
        column, row = _cell(others[other, 0], 2 * reach), _cell(others[other, 1], 2 * reach)
        hashed[other] = _slot(other_frames[other], column, row, slots)
    heads, chain = chained(hashed, slots)
    for point in range(len(points)):
        x, y = points[point, 0], points[point, 1]
        column, row = _cell(x - reach, 2 * reach), _cell(y - reach, 2 * reach)
        for corner in range(4):
            other = heads[_slot(frames[point], column + corner // 2, row + corner % 2, slots)]
            while other >= 0:
                dx, dy = others[other, 0] - x, others[other, 1] - y
                is_near = other_frames[other] == frames[point] and dx * dx + dy * dy <= reach**2
                if is_near and norm(dx, dy) <= radius:
                    if count < len(distances):
                        rows[0, count], rows[1, count] = point, other
                        distances[count] = norm(dx, dy)
                    count += 1
                other = chain[other]
        if count > MAX_CLOSE_PAIRS:
            break
    return count


@inline
def _cell(place: float, side: float) -> int:
    return math.floor(place / side) if abs(place / side) < 1e15 else 0


@inline
def _slot(frame: int, column: int, row: int, slots: int) -> int:
    """Hash a cell. The second factor is 2 modulo 4, so four cells that meet never share a slot."""
    return (frame * 2654435761 + column * 73856094 + row) & (slots - 1)


@kernel
def best_pairs(rows: Ints, columns: Ints, gains: Floats) -> Bools:
    """Which of these pairs, in order of row, are in the assignment with the largest total gain."""
    won, width = np.zeros(len(rows), np.bool_), 0
    for column in columns:
        width = max(width, column + 1)
    takers = np.zeros(width, np.int32)
    for column in columns:
        takers[column] += 1
    # Most pairs share neither end with another. Only the rest go to the solver.
    rivals, offsets = np.empty(len(rows), np.int64), np.zeros(len(rows) + 1, np.int64)
    count = height = 0
    for pair, row in enumerate(rows):
        is_first = pair == 0 or rows[pair - 1] != row
        is_last = pair + 1 == len(rows) or rows[pair + 1] != row
        if is_first and is_last and takers[columns[pair]] == 1:
            won[pair] = gains[pair] > 0
        elif gains[pair] > 0:
            if count == 0 or rows[rivals[count - 1]] != row:
                height += 1
            rivals[count], count = pair, count + 1
            offsets[height] = count
    if count:
        rivals = rivals[:count]
        chosen = assign_sparse(offsets[: height + 1], columns[rivals], gains[rivals], width)
        for row in range(height):
            for rival in rivals[offsets[row] : offsets[row + 1]]:
                won[rival] = chosen[row] == columns[rival]
    return won


def match(truth: Positions, estimates: Positions, radius: float) -> Ints:
    """Each estimate's row of the truth, or −1: most matches first, then least distance."""
    pairs, matched = ClosePairs(truth, estimates, radius), np.full(len(estimates.frames), -1)
    largest = np.unique(truth.frames, return_counts=True)[1].max(initial=0)
    best = pairs.best(largest + 2 - pairs.distances / radius)
    matched[pairs.estimates[best]] = pairs.truths[best]
    return matched


def overlaps(a: Floats, b: Floats) -> Floats:
    """The intersection over union of boxes (..., 4): left, top, width and height."""
    ends = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    shared = (ends - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(axis=-1)
    union = a[..., 2:].prod(axis=-1) + b[..., 2:].prod(axis=-1) - shared
    return shared / np.where(union > 0, union, np.inf)


def match_boxes(truth: Positions, estimates: Positions, least: float = LEAST_IOU) -> Ints:
    """Each estimate's row of the truth, or −1, for the most IoU over pairs that have `least`.

    Here the points (n, 4) are boxes: left, top, width and height.
    """
    matched = np.full(len(estimates.frames), -1)
    rows_in = {truth.frames[rows[0]]: rows for rows in rows_by(truth.frames)}
    for found in rows_by(estimates.frames):
        if (real := rows_in.get(estimates.frames[found[0]])) is None:
            continue
        advice = "check the frame or time column"
        refuse_over(
            len(real) * len(found), MAX_PAIRS_PER_FRAME, "pairs of boxes in a frame", advice
        )
        iou = overlaps(truth.points[real, None], estimates.points[None, found])
        rows, columns = assign(np.where(iou >= least - np.finfo(float).eps, iou, 0))
        matched[found[columns]] = real[rows]
    return matched


def within(points: Floats, region: Sequence[float] | None) -> Bools:
    """Which points are in the box x0, y0, x1, y1. With no box, all are."""
    if region is None:
        return np.ones(len(points), bool)
    return np.asarray(((points >= region[:2]) & (points <= region[2:])).all(axis=1))
