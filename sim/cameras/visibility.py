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
    return np.expm1(-math.log(2) * share / half_rate) / np.expm1(-math.log(2) / half_rate)


@inline
def size_factor(size: Any, half_rate: Any) -> Any:
    """The factor on the detection rate of someone of this size in pixels. Both may be arrays."""
    return 1 / (1 + (half_rate / size) ** 4)


def _draws() -> Floats:
    """(PATTERNS, SAMPLES, 3): Latin hypercubes of two normal draws and a uniform one."""
    levels = (np.arange(SAMPLES) + 0.5) / SAMPLES
    normal = [NormalDist().inv_cdf(level) for level in levels]
    columns = np.tile(np.column_stack([normal, normal, levels]), (PATTERNS, 1, 1))
    return np.random.default_rng(0).permuted(columns, axis=1)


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
    detector, levels = cameras[camera], np.empty(STRIPS)
    edges, people, seen = borrowed(edges), borrowed(people), borrowed(seen)
    edges = edges[detector.obstacles[0] : detector.obstacles[1]]
    for group in range(len(crowds) - 1):
        crowd, own = people[crowds[group] : crowds[group + 1]], seen[crowds[group] :]
        bins, spans, hiding = _spans(detector, edges, crowd)
        starts, things = index_by_bearing(hiding, bins)
        samples = _samples(detector, crowd, spans)
        met_after, nearby = np.zeros(len(hiding), np.int64), np.zeros(len(hiding), np.int64)
        for row in range(min(len(crowd), len(own))):
            person, found = crowd[row], 0
            for step in range(spans[row, 1]):
                number = (spans[row, 0] + step) % bins
                for thing in things[starts[number] : starts[number + 1]]:
                    if met_after[thing] <= row:  # a wide thing is in several bins
                        met_after[thing] = row + 1
                        nearby[found] = thing
                        if thing < len(crowd):
                            found += _may_hide(detector, crowd[thing], person, apart)
                        else:
                            found += _may_block(detector, edges[thing - len(crowd)], person)
            factor, share, legs = 1.0, 1.0, 0.0
            if found:
                scene = edges, crowd, samples, nearby[:found]
                factor, share, legs = _averaged(detector, scene, row, levels)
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
            distance = math.hypot(x - ex, y - ey)
            half = math.asin(radius / distance) if radius < distance else math.pi
            span = span_of(math.atan2(y - ey, x - ex) - half, 2 * half, bins)
            spans[row, 0], spans[row, 1] = span
            if detector.occlusion and person[CHANCE_TO] - person[CHANCE_FROM] >= LEAST_CHANCE:
                hiding[row, 0], hiding[row, 1] = span
    for row in range(len(people), len(hiding)):
        hiding[row, 0], hiding[row, 1] = span_of_edge(edges[row - len(people)], detector.eye, bins)
    return bins, spans, hiding


@inline
def _may_hide(detector: DetectorRecord, near: Floats, far: Floats, apart: float) -> bool:
    """Whether the `near` person can be in front of the `far`, with a shadow that reaches them."""
    if near[OWNER] == far[OWNER] or (near[X] - far[X]) ** 2 + (near[Y] - far[Y]) ** 2 < apart**2:
        return False
    ex, ey, ez = detector.eye
    d = math.sqrt((near[X] - ex) ** 2 + (near[Y] - ey) ** 2)
    D = math.sqrt((far[X] - ex) ** 2 + (far[Y] - ey) ** 2)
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
    detector: DetectorRecord, scene: Scene, row: int, levels: Floats
) -> tuple[float, float, float]:
    """A person's factor for visibility, SHARE and LEGS, over samples of where everyone is."""
    scene, levels = borrowed(scene), borrowed(levels)
    factor, share, legs, total = 0.0, 0.0, 0.0, 0.0
    for sample in range(SAMPLES if _radius(scene[1][row]) > 0 else 1):
        weight = _hidden_levels(detector, scene, row, sample, levels)
        seen, lowest = 0.0, 1.0
        for level in levels:
            seen, lowest = seen + (1 - level) / STRIPS, min(lowest, level)
        is_plain = seen > 1 - 1e-9
        factor += weight * (1.0 if is_plain else share_factor(seen, detector.half_rate_visibility))
        legs += weight * (1.0 if lowest > COVERED_FEET else (1 - seen) ** 2)
        share, total = share + weight * seen, total + weight
    return factor / total, share / total, legs / total


@kernel
def _samples(detector: DetectorRecord, people: Floats, spans: Ints) -> Floats:
    """(people, samples, 3): x and y from the camera, and the distance if the row holds there.

    Only people with a span have any.
    """
    is_unsure = False
    for row in range(len(people)):
        is_unsure |= people[row, VAR_X] + people[row, VAR_Y] > 0
    samples = np.empty((len(people), SAMPLES if is_unsure else 1, 3))
    for row in range(len(people)):
        xx, pattern = math.sqrt(people[row, VAR_X]), int(people[row, OWNER]) % PATTERNS
        yx = people[row, COV_XY] / xx if xx else 0.0
        yy = math.sqrt(max(people[row, VAR_Y] - yx * yx, 0.0))
        for sample in range(samples.shape[1] if spans[row, 1] else 0):
            u, v, uniform = DRAWS[pattern, sample]
            x = samples[row, sample, 0] = people[row, X] - detector.eye[0] + xx * u
            y = samples[row, sample, 1] = people[row, Y] - detector.eye[1] + yx * u + yy * v
            holds = people[row, CHANCE_FROM] <= uniform < people[row, CHANCE_TO]
            samples[row, sample, 2] = math.sqrt(x * x + y * y) if holds else math.inf
    return samples


@inline
def _hidden_levels(
    detector: DetectorRecord, scene: Scene, row: int, sample: int, levels: Floats
) -> float:
    """Set the share of each strip's height that is hidden in one sample, and return its weight.

    Nobody stands inside an obstacle, so a sample there weighs next to nothing. Without optics a
    person is one strip, which anyone in front hides wholly.
    """
    edges, people, samples, nearby = scene
    x, y = samples[row, sample, 0], samples[row, sample, 1]
    ez, height, half = detector.eye[2], people[row, STATURE], detector.occlusion / 2
    D, last, weight = math.sqrt(x * x + y * y), 0.0, 1.0
    levels[:] = 0.0
    for other in nearby:
        if other >= len(people):
            edge = edges[other - len(people)]
            near, enters = crossing(edge, detector.eye, x, y)
            if near:
                level = min(hidden_level(ez, edge[4], near) / height, 1.0)
                for strip in range(STRIPS):
                    levels[strip] = max(levels[strip], level)
                if near > last:
                    last, weight = near, (1e-6 if enters else 1.0)
            continue
        qx, qy, d = samples[other, sample, 0], samples[other, sample, 1], samples[other, sample, 2]
        if not (d < D and x * qx + y * qy > 0 and abs(x * qy - y * qx) < 2 * half * D):
            continue
        aside = (x * qy - y * qx) / D
        for strip in range(STRIPS):
            across = (2 * strip + 1 - STRIPS) / STRIPS * half * d / D if detector.has_optics else 0
            if abs(aside - across) < half:
                top = 1.0 if abs(aside - across) < HEAD_WIDTH * half else SHOULDERS
                level = hidden_level(ez, top * people[other, STATURE], d / D) / height
                levels[strip] = max(levels[strip], min(level, 1.0) if detector.has_optics else 1.0)
    return weight


@inline
def _factor_for_size(detector: DetectorRecord, person: Floats) -> float:
    """The `size_factor` of a person's box in a camera's image, or 1 if they have none."""
    if not (detector.has_optics and within_reach(detector, person[X], person[Y], _radius(person))):
        return 1.0
    size = size_of(person_box(detector.lens, person[X], person[Y], person[STATURE]))
    return size_factor(size, detector.half_rate_size) if size > 0 else 1.0
