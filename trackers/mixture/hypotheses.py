"""A node's hypotheses about all its tracks, and how they are kept few.

They are rows of one array, track after track. A row is a Gaussian and then the columns below.
"""

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.cameras import visibility
from camnet.sim.cameras.visibility import CHANCE_FROM, CHANCE_TO, OWNER, TRACK
from camnet.sim.jit import borrowed, inline, kernel
from camnet.trackers.core.gaussians import WEIGHT, copy_row, load, moment_match
from camnet.trackers.core.linalg import Blocks, State, determinant, dot, inv
from camnet.trackers.pd.factors import people_of

ID, ESTABLISHED, WIDTH = range(WEIGHT + 1, WEIGHT + 4)
"""A track's weights add up to the probability that it exists. ESTABLISHED is 1 once that
probability has been over ESTABLISHED_EXISTENCE, and is not sent."""
STATURE, POSED, DOUBT, UNSEEN, HOME, BOX_WIDTH = (WIDTH + each for each in (0, 4, 5, 6, 7, 9))
"""With boxes, a row goes on with the standing height, its variance, and its covariance with x and
y; the chance that its person is not upright; the evidence that its track duplicates another, and
that it is of a fixed object; and the x and y at which it began."""

STOOP = 0.4
"""The share of their height that someone who is not upright has lost, on average."""
ESTABLISHED_EXISTENCE = 0.95
CONFIRMED = 0.5
"""A track that is this likely to exist is reported, and learnt from."""
MAX_HYPOTHESES, CROWDED = 16, 32
"""Hypotheses per track: after merging, and between scans of one time."""
PRUNE_SHARE, PRUNE_SHARE_OF_BOXES = 1e-4, 0.01
"""A hypothesis with less than this share of its track's weight is dropped. Someone who may be posed
fits most boxes nearby a little, so boxes make many more slight ones."""
FAINT = 0.02
"""False boxes leave many tracks less likely than this to exist. Each gets one hypothesis."""
MERGE_DISTANCE, MERGE_AREA_RATIO = 1.0, 4.0
"""Hypotheses merge within this squared distance, if their ellipses' areas are within this ratio."""


@kernel
def track_offsets(hypotheses: Floats) -> Ints:
    """Each track's first row, and the number of rows."""
    offsets, count = np.zeros(len(hypotheses) + 1, np.int64), 0
    while offsets[count] < len(hypotheses):
        offsets[count + 1] = track_end(hypotheses, offsets[count])
        count += 1
    return offsets[: count + 1]


@kernel
def stacked(tracks: list[Floats], chosen: Ints, width: int) -> Floats:
    """The hypotheses of the chosen tracks, as one array."""
    rows = 0
    for track in chosen:
        rows += len(tracks[track])
    hypotheses, rows = np.empty((rows, width)), 0
    for track in chosen:
        own = tracks[track]
        for i in range(len(own)):
            for column in range(width):
                hypotheses[rows + i, column] = own[i, column]
        rows += len(own)
    return hypotheses


@kernel
def as_people(hypotheses: Floats) -> Floats:
    """The hypotheses as a table of people, in which a track's are alternatives."""
    people = people_of(hypotheses, 0.0)
    for row, person in enumerate(people):
        is_first = row == 0 or hypotheses[row, ID] != hypotheses[row - 1, ID]
        person[CHANCE_FROM] = 0.0 if is_first else people[row - 1, CHANCE_TO]
        person[CHANCE_TO] = person[CHANCE_FROM] + hypotheses[row, WEIGHT]
        person[OWNER] = 0 if row == 0 else people[row - 1, OWNER] + is_first
        person[TRACK] = hypotheses[row, ID]
        if hypotheses.shape[1] > WIDTH:
            person[visibility.STATURE] = hypotheses[row, STATURE] * (
                1 - hypotheses[row, POSED] * STOOP
            )
    return people


@inline
def track_end(hypotheses: Floats, first: int) -> int:
    """The row after the track that begins at row `first`."""
    stop = first + 1
    while stop < len(hypotheses) and hypotheses[stop, ID] == hypotheses[first, ID]:
        stop += 1
    return stop


@inline
def is_established(track: Floats, exists: float) -> bool:
    return bool(track[0, ESTABLISHED] > 0 or exists > ESTABLISHED_EXISTENCE)


@inline
def existence(track: Floats) -> float:
    """The probability r that a track exists, which is the sum of its weights."""
    total = 0.0
    for row in range(len(track)):
        total += track[row, WEIGHT]
    return total


@inline
def absorb(hypothesis: Floats, other: Floats) -> None:
    """Merge another hypothesis into one by matching moments, with its height if it has one."""
    if len(other) > WIDTH:
        share = other[WEIGHT] / (hypothesis[WEIGHT] + other[WEIGHT])
        taller = other[STATURE] - hypothesis[STATURE]
        gaps = 0.0, taller, other[0] - hypothesis[0], other[1] - hypothesis[1]
        for index, gap in enumerate(gaps):
            change = other[STATURE + index] - hypothesis[STATURE + index]
            hypothesis[STATURE + index] += share * (change + (1 - share) * taller * gap)
        hypothesis[POSED] += share * (other[POSED] - hypothesis[POSED])
    x, P = load(other)
    moment_match(hypothesis, other[WEIGHT], x, P)


@kernel
def prune_and_merge(hypotheses: Floats, crowded: int, min_existence: float) -> int:
    """Merge and prune each track of more than `crowded` hypotheses, and drop unlikely tracks.

    The rest move to the top, and their number is returned.
    """
    hypotheses = borrowed(hypotheses)
    kept = stop = 0
    while stop < len(hypotheses):
        first, stop = stop, track_end(hypotheses, stop)
        track = hypotheses[first:stop]
        total = existence(track)
        if total >= min_existence:
            if len(track) > crowded:
                track = track[: _merge(track, total)]
            factor = total / existence(track)
            for row in range(len(track)):
                track[row, WEIGHT] *= factor
                if kept < first:
                    copy_row(track[row], hypotheses[kept + row])
            kept += len(track)
    return kept


@inline
def _merge(track: Floats, total: float) -> int:
    """Let the heaviest hypothesis left absorb those like it, in turn. Returns how many remain."""
    of_boxes = track.shape[1] > WIDTH
    least = total * (PRUNE_SHARE_OF_BOXES if of_boxes else PRUNE_SHARE)
    is_faint = of_boxes and total < FAINT
    for leader in range(min(len(track), MAX_HYPOTHESES)):
        heaviest = leader
        for row in range(leader + 1, len(track)):
            if track[row, WEIGHT] > track[heaviest, WEIGHT]:
                heaviest = row
        if track[heaviest, WEIGHT] < least:
            return leader
        for column in range(track.shape[1]):
            held = track[leader, column]
            track[leader, column], track[heaviest, column] = track[heaviest, column], held
        mine, M = load(track[leader])
        for row in range(leader + 1, len(track)):
            x, P = load(track[row])
            if track[row, WEIGHT] > 0 and (is_faint or _are_alike(mine, M, x, P)):
                absorb(track[leader], track[row])
                track[row, WEIGHT] = 0.0
    return min(len(track), MAX_HYPOTHESES)


@inline
def _are_alike(x: State, P: Blocks, y: State, Q: Blocks) -> bool:
    """Whether two hypotheses may merge. A wide one would swallow what a narrow one knows."""
    squared_ratio = determinant(P.position) / determinant(Q.position)
    if not MERGE_AREA_RATIO**-2 <= squared_ratio <= MERGE_AREA_RATIO**2:
        return False
    d, e = x.position - y.position, x.velocity - y.velocity
    distance = dot(d, inv(P.position + Q.position) @ d)
    return distance + dot(e, inv(P.velocity + Q.velocity) @ e) <= MERGE_DISTANCE
