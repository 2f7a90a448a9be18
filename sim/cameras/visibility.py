"""How much of each person a camera sees, and what that and their size do to its detection rate.

These are the terms for visibility and range in equation 3 of SanMiguel and Cavallaro, "Efficient
estimation of target detection quality". The simulator computes them for the true people, and a
tracker averages them over where its tracks may be.

A person is a few upright strips that face the camera. Obstacles and other people hide each strip up
to some level, by the model in `sim.world.sightlines`.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from camnet.sim.arrays import Floats, Ints, offsets_of
from camnet.sim.cameras.detectors import DetectorRecord, DetectorRecords
from camnet.sim.cameras.person import SHOULDERS, person_box, size_of
from camnet.sim.jit import borrowed, inline, kernel
from camnet.sim.world.geometry import norm
from camnet.sim.world.sightlines import (
    crossing,
    hidden_level,
    index_by_bearing,
    span_of,
    span_of_edge,
)

X, Y, VAR_X, COV_XY, VAR_Y, STATURE, CHANCE_FROM, CHANCE_TO, OWNER, TRACK, PERSON = range(11)
"""The columns of a table of people, and its width. A row is a Gaussian position and a height. Rows
with one OWNER are alternatives: each holds for its own range of a uniform draw. TRACK is a
tracker's id for the row, or NO_TRACK."""
NO_TRACK, EVERYONE = -1, 2**62
FACTOR, SHARE, LEGS = range(3)
"""The columns of the result: the factor on the detection rate, the visible share of the body, and
how far the legs are covered, from 0 to 1."""
Scene = tuple[Floats, Floats, Floats, Ints]
"""The obstacles' edges, the people, their samples, and the things that are near one of them."""

STRIPS = 5
BLOCKED, LAST, WEIGHT = range(STRIPS, STRIPS + 3)
"""What is worked out for each sample of a person. First, for each strip, the share of its height
that people hide; then the share that obstacles hide; how far along the way the last obstacle's
edge is; and the sample's weight."""
HEAD_WIDTH = 0.4
"""The head's share of a person's width."""
COVERED_FEET = 0.15
"""The legs count as covered if no strip is seen below this share of the height."""
SAMPLES, PATTERNS = 16, 61
"""An uncertain position has so many samples, which follow one of so many patterns."""
LEAST_CHANCE = 0.02
"""A row that is less likely than this hides nobody."""
SPREAD = 2.0
"""The furthest that a sample lies from its mean along either axis, in standard deviations."""


@inline
def share_factor(share: Any, half_rate: Any) -> Any:
    """The factor on the detection rate of someone with this visible share. Both may be arrays.

    It is 1 − 2^(−share / half_rate), scaled to be 1 for someone in plain view.
    """
    return (1 - np.exp2(-share / half_rate)) / (1 - np.exp2(-1 / half_rate))


@inline
def size_factor(size: Any, half_rate: Any) -> Any:
    """The factor on the detection rate of someone of this size in pixels. Both may be arrays."""
    return 1 / (1 + (half_rate / size) ** 4)


def _draws() -> Floats:
    """(PATTERNS, 3, SAMPLES): Latin hypercubes of two normal draws and a uniform one."""
    levels = (np.arange(SAMPLES) + 0.5) / SAMPLES
    normal = [NormalDist().inv_cdf(level) for level in levels]
    columns = np.tile(np.column_stack([normal, normal, levels]), (PATTERNS, 1, 1))
    return np.random.default_rng(0).permuted(columns, axis=1).transpose(0, 2, 1).copy()


DRAWS = _draws()


def certain_people(positions: Floats, heights: Floats | float) -> Floats:
    """The table of people whose positions are known."""
    people = np.zeros((len(positions), PERSON))
    people[:, :2], people[:, STATURE], people[:, CHANCE_TO] = positions, heights, 1
    people[:, OWNER], people[:, TRACK] = np.arange(len(people)), NO_TRACK
    return people


@kernel
def visibility(
    cameras: DetectorRecords,
    camera: int,
    edges: Floats,
    people: Floats,
    apart: float,
    first: int = EVERYONE,
) -> Floats:
    """The expected FACTOR, SHARE and LEGS (n, 3) in one camera of each person, or of the `first`.

    Rows that are less than `apart` metres from each other may be of one person, and so do not hide
    each other.
    """
    seen = np.empty((min(len(people), first), 3))
    _look(cameras, camera, edges, people, apart, np.array([0, len(people)]), seen)
    return seen


def frame_by_frame(
    cameras: DetectorRecords, camera: int, edges: Floats, people: Floats, frames: Ints
) -> Floats:
    """The `visibility` of people at known positions, each among those of their own frame."""
    order, seen = frames.argsort(kind="stable"), np.empty((len(people), 3))
    crowds = offsets_of(np.unique_counts(frames).counts)
    _look(cameras, camera, edges, people[order], 0.0, crowds, seen)
    seen[order] = seen.copy()
    return seen


@kernel
def _look(
    cameras: DetectorRecords,
    camera: int,
    edges: Floats,
    people: Floats,
    apart: float,
    crowds: Ints,
    seen: Floats,
) -> None:
    """Fill in `seen`, by finding what is in line with each person and how much of them it hides.

    `crowds` has the offsets of the groups of people who are there at one time. A *thing* is one of
    a crowd's people, or an edge, which is numbered after them.
    """
    detector, scratch = cameras[camera], np.empty((WEIGHT + 1, SAMPLES))
    edges, people, seen = borrowed(edges), borrowed(people), borrowed(seen)
    edges = edges[detector.obstacles[0] : detector.obstacles[1]]
    for group in range(len(crowds) - 1):
        crowd, own = people[crowds[group] : crowds[group + 1]], seen[crowds[group] :]
        bins, spans, hiding = _spans(detector, edges, crowd)
        index, samples = _indexed(hiding, bins), _samples(detector, crowd, spans)
        nearby = np.empty(2 * len(hiding), np.int64)
        for row in range(min(len(crowd), len(own))):
            person, found = crowd[row], 0
            for thing in nearby[: _in_line(index, spans[row, 0], spans[row, 1], nearby)]:
                nearby[found] = thing
                if thing < len(crowd):
                    found += _may_hide(detector, crowd[thing], person, apart)
                else:
                    found += _may_block(detector, edges[thing - len(crowd)], person)
            factor, share, legs = 1.0, 1.0, 0.0
            if found:
                scene = edges, crowd, samples, nearby[:found]
                factor, share, legs = _averaged(detector, scene, row, scratch)
            own[row, FACTOR] = factor * _factor_for_size(detector, person)
            own[row, SHARE], own[row, LEGS] = share, legs


@inline
def within_reach(detector: DetectorRecord, x: float, y: float, radius: float) -> bool:
    """Whether someone within `radius` of a point could matter to a camera."""
    x0, y0, x1, y1 = detector.reach
    return bool(x0 - radius <= x <= x1 + radius and y0 - radius <= y <= y1 + radius)


@inline
def _radius(person: Floats) -> float:
    """How far a sample of a position can lie from its mean."""
    return SPREAD * math.sqrt(2 * (person[VAR_X] + person[VAR_Y]))


@kernel
def _spans(detector: DetectorRecord, edges: Floats, people: Floats) -> tuple[int, Ints, Ints]:
    """A number of bins of bearing; each person's span of them; and that of each thing that hides.

    A bin is about as wide as a person in the middle of the view.
    """
    (x0, y0, x1, y1), (ex, ey, _) = detector.reach, detector.eye
    spans = np.zeros((len(people), 2), np.int64)
    hiding = np.zeros((len(people) + len(edges), 2), np.int64)
    if not (detector.occlusion or len(edges)):
        return 1, spans, hiding
    across = math.pi * math.hypot(x1 - x0, y1 - y0) / max(detector.occlusion, 0.1)
    bins = int(min(across, 4 * len(hiding))) + 1
    for row, person in enumerate(people):
        x, y, radius = person[X], person[Y], _radius(person) + detector.occlusion / 2
        if within_reach(detector, x, y, radius):
            distance = norm(x - ex, y - ey)
            half = math.asin(radius / distance) if radius < distance else math.pi
            span = span_of(math.atan2(y - ey, x - ex) - half, 2 * half, bins)
            spans[row, 0], spans[row, 1] = span
            if detector.occlusion and person[CHANCE_TO] - person[CHANCE_FROM] >= LEAST_CHANCE:
                hiding[row, 0], hiding[row, 1] = span
    for row in range(len(people), len(hiding)):
        hiding[row, 0], hiding[row, 1] = span_of_edge(edges[row - len(people)], detector.eye, bins)
    return bins, spans, hiding


@inline
def _indexed(spans: Ints, bins: int) -> tuple[Ints, Ints, Ints, Ints]:
    """The things by the bins that they fill, and by those in which they begin. Spans are lost."""
    filling = index_by_bearing(spans, bins)
    for thing in range(len(spans)):
        spans[thing, 1] = min(spans[thing, 1], 1)
    return filling + index_by_bearing(spans, bins)


@inline
def _in_line(index: tuple[Ints, Ints, Ints, Ints], first: int, count: int, found: Ints) -> int:
    """List the things that fill a span's first bin or begin in another, and return their number."""
    (fills, filling, begins, beginning), found = borrowed(index), borrowed(found)
    bins, total = len(fills) - 1, 0
    if count:
        for things in (
            filling[fills[first] : fills[first + 1]],
            beginning[begins[first + 1] : begins[min(first + count, bins)]],
            beginning[: begins[max(first + count - bins, 0)]],
        ):
            for thing in things:
                found[total], total = thing, total + 1
    return total


@inline
def _may_hide(detector: DetectorRecord, near: Floats, far: Floats, apart: float) -> bool:
    """Whether the `near` person can be in front of the `far`, with a shadow that reaches them."""
    if near[OWNER] == far[OWNER] or (near[X] - far[X]) ** 2 + (near[Y] - far[Y]) ** 2 < apart**2:
        return False
    ex, ey, ez = detector.eye
    d, D = norm(near[X] - ex, near[Y] - ey), norm(far[X] - ex, far[Y] - ey)
    if d - _radius(near) > D + _radius(far):
        return False
    in_shadow = (D - _radius(far)) * (ez - near[STATURE]) < (d + _radius(near)) * ez
    return bool(in_shadow or not detector.has_optics)


@inline
def _may_block(detector: DetectorRecord, edge: Floats, person: Floats) -> bool:
    """Whether a person can be beyond the line of an obstacle's edge."""
    nx, ny = edge[3] - edge[1], edge[0] - edge[2]
    camera = nx * (detector.eye[0] - edge[0]) + ny * (detector.eye[1] - edge[1])
    off = nx * (person[X] - edge[0]) + ny * (person[Y] - edge[1])
    return bool(camera * off <= 0 or off * off <= (nx * nx + ny * ny) * _radius(person) ** 2)


@inline
def _averaged(
    detector: DetectorRecord, scene: Scene, row: int, scratch: Floats
) -> tuple[float, float, float]:
    """A person's factor for visibility, SHARE and LEGS, over samples of where everyone is."""
    (edges, people, samples, nearby), scratch = borrowed(scene), borrowed(scratch)
    count, height = SAMPLES if _radius(people[row]) > 0 else 1, people[row, STATURE]
    for sample in range(count):
        for line in range(WEIGHT + 1):
            scratch[line, sample] = line == WEIGHT
    for other in nearby:
        if other < len(people):
            heights = people[other, STATURE], height
            _hide_by_person(detector, samples[other], samples[row], heights, count, scratch)
        else:
            edge = edges[other - len(people)]
            _hide_by_edge(detector.eye, edge, samples[row], height, count, scratch)

    factor, share, legs, total = 0.0, 0.0, 0.0, 0.0
    for sample in range(count):
        hidden, lowest, weight = 0.0, 1.0, scratch[WEIGHT, sample]
        for strip in range(STRIPS):
            level = min(max(scratch[strip, sample], scratch[BLOCKED, sample]), 1.0)
            hidden, lowest = hidden + level, min(lowest, level)
        seen = 1 - hidden / STRIPS
        rate = share_factor(seen, detector.half_rate_visibility) if 0 < seen < 1 else seen
        legs += weight * (1.0 if lowest > COVERED_FEET else (1 - seen) ** 2)
        factor, share, total = factor + weight * rate, share + weight * seen, total + weight
    return factor / total, share / total, legs / total


@kernel
def _samples(detector: DetectorRecord, people: Floats, spans: Ints) -> Floats:
    """(people, 4, samples): x, y and the distance from the camera; and that again if the row holds
    there, or else infinity. Only people with a span have any."""
    is_unsure = False
    for row in range(len(people)):
        is_unsure |= people[row, VAR_X] + people[row, VAR_Y] > 0
    samples = np.empty((len(people), 4, SAMPLES if is_unsure else 1))
    for row in range(len(people)):
        xx, pattern = math.sqrt(people[row, VAR_X]), int(people[row, OWNER]) % PATTERNS
        yx = people[row, COV_XY] / xx if xx else 0.0
        yy = math.sqrt(max(people[row, VAR_Y] - yx * yx, 0.0))
        east, north = people[row, X] - detector.eye[0], people[row, Y] - detector.eye[1]
        low, high = people[row, CHANCE_FROM], people[row, CHANCE_TO]
        for sample in range(samples.shape[2] if spans[row, 1] else 0):
            u, v = DRAWS[pattern, 0, sample], DRAWS[pattern, 1, sample]
            x = samples[row, 0, sample] = east + xx * u
            y = samples[row, 1, sample] = north + yx * u + yy * v
            D = samples[row, 2, sample] = norm(x, y)
            samples[row, 3, sample] = D if low <= DRAWS[pattern, 2, sample] < high else math.inf
    return samples


@inline
def _hide_by_edge(
    eye: Floats, edge: Floats, own: Floats, height: float, count: int, scratch: Floats
) -> None:
    """Note what an obstacle's edge hides of the first `count` of someone's `own` samples.

    Nobody stands inside an obstacle, so a sample there weighs next to nothing.
    """
    line: Any = edge[0], edge[1], edge[2], edge[3]  # as copies, so that the loop is vectorised
    camera: Any = eye[0], eye[1]
    ez, top = eye[2] / height, edge[4] / height
    for sample in range(count):
        near, enters = crossing(line, camera, own[0, sample], own[1, sample])
        level, last = hidden_level(ez, top, near), scratch[LAST, sample]
        scratch[BLOCKED, sample] = max(scratch[BLOCKED, sample], level if near else 0.0)
        weight = 1e-6 if enters else 1.0
        scratch[WEIGHT, sample] = weight if near > last else scratch[WEIGHT, sample]
        scratch[LAST, sample] = max(near, last)


@inline
def _hide_by_person(
    detector: DetectorRecord,
    theirs: Floats,
    own: Floats,
    heights: tuple[float, float],
    count: int,
    scratch: Floats,
) -> None:
    """The same for another person, given both their `heights`.

    Without optics a person is one strip, which anyone in front hides wholly.
    """
    ez, tall, half = detector.eye[2] / heights[1], heights[0] / heights[1], detector.occlusion / 2
    for sample in range(count):
        x, y, D = own[0, sample], own[1, sample], own[2, sample]
        qx, qy, d = theirs[0, sample], theirs[1, sample], theirs[3, sample]
        if not ((d < D) & (x * qx + y * qy > 0) & (abs(x * qy - y * qx) < 2 * half * D)):
            continue
        aside, near = (x * qy - y * qx) / D, d / D
        head, shoulders = hidden_level(ez, tall, near), hidden_level(ez, SHOULDERS * tall, near)
        if not detector.has_optics:
            head, shoulders, near = 1.0, 1.0, 0.0
        for strip in range(STRIPS):
            off = abs(aside - (2 * strip + 1 - STRIPS) / STRIPS * half * near)
            level = head if off < HEAD_WIDTH * half else shoulders if off < half else 0.0
            scratch[strip, sample] = max(scratch[strip, sample], level)


@inline
def _factor_for_size(detector: DetectorRecord, person: Floats) -> float:
    """The `size_factor` of a person's box in a camera's image, or 1 if they have none."""
    matters = detector.has_optics and detector.half_rate_size
    if not (matters and within_reach(detector, person[X], person[Y], _radius(person))):
        return 1.0
    size = size_of(person_box(detector.lens, person[X], person[Y], person[STATURE]))
    return size_factor(size, detector.half_rate_size) if size > 0 else 1.0
