"""A scan of boxes, as the mixture's hypotheses weigh it and are updated by it.

The steps and the letters are those of update.py, and g is the likelihood of `box_model`. Each
hypothesis also holds the person's height. The density λ + λ_B differs from box to box, so each L is
divided by its own.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.cameras.box_model import (
    USUALLY_COVERED,
    Covariance,
    Linearised,
    Triple,
    as_measured,
    innovation,
    linearised,
    locate,
    update_in_any_posture,
    variances_of,
)
from camnet.sim.cameras.detectors import DetectorRecord, DetectorRecords
from camnet.sim.cameras.person import HEIGHT, person_box, size_of
from camnet.sim.cameras.visibility import FACTOR, LEGS, SHARE, within_reach
from camnet.sim.jit import borrowed, inline, kernel
from camnet.sim.world.geometry import encloses
from camnet.trackers.core import gating
from camnet.trackers.core.gating import Pairs
from camnet.trackers.core.gaussians import WEIGHT, load, store, with_position
from camnet.trackers.core.linalg import Mat, Vec, dot, inv, padded
from camnet.trackers.core.params import REFERENCE_INTERVAL
from camnet.trackers.mixture import box_calibration as learning
from camnet.trackers.mixture.box_calibration import FALSE, HIDDEN, PLAIN, Learnt, learnt_of
from camnet.trackers.mixture.duplicates import confirmed_in_view, end_duplicates
from camnet.trackers.mixture.fixtures import hold_back_fixtures
from camnet.trackers.mixture.hypotheses import (
    BOX_WIDTH,
    CONFIRMED,
    DOUBT,
    HOME,
    POSED,
    STATURE,
    UNSEEN,
    absorb,
    existence,
    prune_and_merge,
    track_offsets,
)
from camnet.trackers.mixture.model import Factors, MixtureModel, Sensor
from camnet.trackers.mixture.update import (
    PRUNED,
    Branches,
    begin,
    branched,
    list_pairs,
    room_for_pairs,
)
from camnet.trackers.pd.exact import FAR

BOX = np.dtype(
    [
        ("z", float, 3),  # its centre column, top and bottom, less the camera's bias
        ("noise", float, 3),  # their deviations, over its size
        ("place", float, 3),  # φ, on which the bias depends
        ("size", float),  # of the whole person, in pixels
        ("width", float),
        ("least_cut", float),
        ("bin", np.int64),  # of its score, or −1 if it has none
        ("of_score", float, 3),  # its score's likelihood in each histogram
        ("unexplained", float),  # the density of such boxes from clutter and new people
        ("new", float),  # the share of that from new people
        ("posed", float),  # if it is of a new person: the chance that they are not upright,
        ("mean", float, 3),  # and their x, y and height
        ("cov", float, 6),
    ],
    align=True,
)
BoxRecord = Any
BoxRecords = Any
"""A record of dtype BOX, and an array of them."""

LEAST_HEIGHT_DEVIATION = 0.02
"""Metres. People stoop, and a box's errors last, so a height is never known better."""
ON_PEOPLE, AROUND = 0.7, 0.4
"""This share of false boxes are second boxes on people, about AROUND metres from them. Were they
taken to be spread evenly, a crowd's would add up to tracks."""
INTERIOR_BIRTHS = 0.04
"""The factor on births away from the edges of the area and of the cameras' cover."""
COVERED_NOISE = 0.5
"""The bottom of a whole box is this much noisier when the legs are covered."""
VAGUE = 1.0
"""Metres of deviation, past which the box model is linearised at the box and not at the track."""
LEAST_RATIO = 1e-5
"""A box is outside a hypothesis's gate if it is this much less likely to be theirs than false."""
TAKES_POSE, RISES = 0.001, 0.1
"""The least chances, at each scan, that someone is posed and that they are upright."""


class BoxScan(NamedTuple):
    """The boxes of one scan, and what is known of their camera."""

    ids: Ints
    """Their numbers in the run. A new track is named after its box."""
    places: Floats
    """Where on the ground each one's person seems to stand."""
    pixels: Floats
    scores: Floats
    """Empty if the detector gives none."""
    detectors: DetectorRecords
    """This camera's is the first."""
    interior: Floats
    """The edges of the ground where people seldom first appear, which may be none."""
    visibility: Floats
    """How well the camera sees each hypothesis, with its stated factor on P_D."""


@kernel
def updated_by_boxes(
    hypotheses: Floats, model: MixtureModel, sensor: Sensor, factors: Factors, scan: BoxScan
) -> tuple[Floats, Pairs]:
    """The hypotheses after one scan, and each gated pair's probability. It teaches the sensor."""
    hypotheses, sensor, factors = borrowed(hypotheses), borrowed(sensor), borrowed(factors)
    scan = borrowed(scan)
    rows, boxes = track_offsets(hypotheses), np.empty(len(scan.pixels), BOX)
    crowd = confirmed_in_view(hypotheses, rows, sensor.edges)
    _describe(learnt_of(sensor.calibration), scan, boxes)
    _explain(model, sensor, scan.interior, hypotheses, rows[crowd], boxes)
    gated = room_for_pairs(len(rows) - 1, len(boxes))
    _gate(hypotheses, rows, sensor, factors, scan, boxes, gated, np.zeros(len(boxes)))
    branches = branched(hypotheses, rows, model, sensor, factors, gated, 1.0, len(boxes))
    _fill_slots(hypotheses, rows, model, sensor, factors, scan, boxes, branches)
    _learn_misses(hypotheses, rows, sensor, factors, scan, branches.counts)
    if model.births:
        share = min(sensor.interval / REFERENCE_INTERVAL, 1.0)
        old = branches.hypotheses[: branches.used]
        end_duplicates(hypotheses, rows, crowd, factors.pd, branches.pairs, share, old)
        hold_back_fixtures(hypotheses, rows, sensor, factors.pd, branches.pairs, share, old)
    learns = model.calibrates and len(crowd) > 0  # a detector errs less in an empty scene
    after = branches.hypotheses[: _begin_tracks(model, sensor, scan.ids, boxes, branches, learns)]
    if learns:
        learning.end_scan(learnt_of(sensor.calibration))
    # A box is dear to weigh, so hypotheses are merged after every scan.
    return after[: prune_and_merge(after, 1, model.min_existence)], branches.pairs


@inline
def _triple(values: Floats) -> Triple:
    return values[0], values[1], values[2]


@kernel
def _describe(learnt: Learnt, scan: BoxScan, boxes: BoxRecords) -> None:
    """Fill in all that is known of each box before it meets the tracks."""
    detector, lens = scan.detectors[0], scan.detectors[0].lens
    for index, box in enumerate(boxes):
        x, y = scan.places[index, 0], scan.places[index, 1]
        z, least_noise, box.least_cut = as_measured(lens, scan.pixels[index], (0.0, 0.0, 0.0))
        whole = person_box(lens, x, y, HEIGHT)
        place = 1.0, z[0] / lens.width - 0.5, min(max(whole[3] / lens.height, 0), 1) - 0.5
        box.size = size_of(whole)
        for edge in range(3):
            box.z[edge] = z[edge] - learning.bias_at(learnt, edge, place) * box.size
            usual = learning.deviation(learnt, detector.box_noise, edge)
            box.noise[edge], box.place[edge] = max(usual, least_noise[edge]), place[edge]
        cut = max(box.least_cut, USUALLY_COVERED * learning.cut_rate(learnt))
        z, noise, box.width = _triple(box.z), _triple(box.noise), scan.pixels[index, 2]
        density, box.posed, mean, cov = locate(detector, z, box.width, noise, cut, x, y)
        for column in range(6):
            box.mean[column % 3], box.cov[column] = mean[column % 3], cov[column]
        box.bin = learning.score_bin(scan.scores[index]) if len(scan.scores) else -1
        for kind in (PLAIN, HIDDEN, FALSE):
            total = max(learnt.scores[kind].sum(), 1e-300)
            box.of_score[kind] = learnt.scores[kind, box.bin] / total if box.bin >= 0 else 1.0
        is_placed = density > 0 and cov[0] * cov[3] > cov[1] ** 2
        box.unexplained = density if is_placed else math.inf


@kernel
def _explain(
    model: MixtureModel,
    sensor: Sensor,
    interior: Floats,
    hypotheses: Floats,
    crowd: Ints,
    boxes: BoxRecords,
) -> None:
    """Weigh each box as a false one and as a new person: what it is if no track made it.

    `crowd` has the first row of each confirmed track in view.
    """
    on_people, learnt = ON_PEOPLE if len(crowd) else 0.0, learnt_of(sensor.calibration)
    false_per_scan = learnt.scores[FALSE].sum() / learnt.scans
    for box in boxes:
        if box.unexplained == math.inf:
            box.new = 0.0
            continue
        (x, y, _), cov, clutter = box.mean, box.cov, (1 - on_people) / sensor.area
        S = Mat(cov[0] + AROUND**2, cov[1], cov[1], cov[3] + AROUND**2)
        for row in crowd:
            d = Vec(x - hypotheses[row, 0], y - hypotheses[row, 1])
            distance = dot(d, inv(S) @ d)
            if distance < FAR**2:
                clutter += on_people / len(crowd) * gating.density(S, distance)
        real, false = _score_likelihood(box, 1 - USUALLY_COVERED), box.of_score[FALSE]
        new = sensor.births * real * (INTERIOR_BIRTHS if encloses(interior, x, y) else 1.0)
        either = max(false_per_scan * false * clutter + new, 1e-12)
        box.unexplained, box.new = box.unexplained * either, new / either
        if sensor.births > 0 and real >= false:  # or one who was lost could stay unfound
            box.new = max(box.new, 2 * model.min_existence)


@inline
def _score_likelihood(box: BoxRecord, share: float) -> float:
    """The likelihood of a box's score, for someone of whom this share is visible."""
    return share * box.of_score[PLAIN] + (1 - share) * box.of_score[HIDDEN]


@inline
def _load_person(row: Floats) -> tuple[Triple, Covariance]:
    """A hypothesis's position and height.

    Their covariance is not updated by a prediction or a miss, so it is held to what is possible.
    """
    A, (h, hh, xh, yh) = load(row)[1].position, row[STATURE:POSED]
    hh = max(hh, LEAST_HEIGHT_DEVIATION**2)
    scale = min(math.sqrt(0.98 * hh / dot(Vec(xh, yh), inv(A) @ Vec(xh, yh))), 1.0)
    return (row[0], row[1], h), (A[0], A[1], scale * xh, A[3], scale * yh, hh)


@inline
def _store_height(row: Floats, h: float, P: Covariance) -> None:
    row[STATURE], row[STATURE + 1], row[STATURE + 2], row[STATURE + 3] = h, P[5], P[2], P[4]


@inline
def _meet(
    row: Floats,
    at: Linearised,
    P: Covariance,
    seen: Floats,
    detector: DetectorRecord,
    cut_rate: float,
    box: BoxRecord,
) -> tuple[float, float, float, Triple, Covariance]:
    """Update a hypothesis by a box, with the factor for the score in its likelihood."""
    (a, b, c), mean, pixels = _triple(box.noise), at[0], detector.pixel_noise
    if P[0] + P[3] > max(VAGUE**2, box.cov[0] + box.cov[3]):
        at = linearised(detector.lens, (box.mean[0], box.mean[1], mean[2]))
    variances = variances_of((a, b, c * (1 + COVERED_NOISE * seen[LEGS])), pixels, at[5])
    cut = max(box.least_cut, cut_rate * seen[LEGS])
    z, posed = _triple(box.z), min(max(row[POSED], TAKES_POSE), 1 - RISES)
    g, whole, posed, mean, P = update_in_any_posture(
        at, mean, P, z, box.width, variances, cut, posed
    )
    return g * _score_likelihood(box, seen[SHARE]), whole, posed, mean, P


@kernel
def _gate(
    hypotheses: Floats,
    rows: Ints,
    sensor: Sensor,
    factors: Factors,
    scan: BoxScan,
    boxes: BoxRecords,
    gated: Pairs,
    L: Floats,
) -> None:
    """Step 1: list each track's gated boxes and their likelihood ratios. `L` begins as zeros."""
    hypotheses, factors, scan = borrowed(hypotheses), borrowed(factors), borrowed(scan)
    boxes, gated, L = borrowed(boxes), borrowed(gated), borrowed(L)
    detector, cut_rate = scan.detectors[0], learning.cut_rate(learnt_of(sensor.calibration))
    for track in range(len(rows) - 1):
        stop = 0
        for i in range(rows[track], rows[track + 1]):
            (person, P), seen = _load_person(hypotheses[i]), scan.visibility[i]
            radius = 3 * math.sqrt(P[0] + P[3])
            if len(boxes) and within_reach(detector, person[0], person[1], radius):
                at, stop = linearised(detector.lens, person), len(boxes)
                for m in range(len(boxes)):
                    g = _meet(hypotheses[i], at, P, seen, detector, cut_rate, boxes[m])[0]
                    if g > LEAST_RATIO * boxes[m].unexplained:
                        L[m] += hypotheses[i, WEIGHT] * factors.pd[i] * g / boxes[m].unexplained
        list_pairs(gated, track, L, 0, stop)


@kernel
def _fill_slots(
    hypotheses: Floats,
    rows: Ints,
    model: MixtureModel,
    sensor: Sensor,
    factors: Factors,
    scan: BoxScan,
    boxes: BoxRecords,
    branches: Branches,
) -> None:
    """Step 5: merge the updates of a track's hypotheses by each slot's box, and learn from it."""
    hypotheses, factors, scan = borrowed(hypotheses), borrowed(factors), borrowed(scan)
    branches = borrowed(branches)
    (offsets, detection, beta), learnt = branches.pairs, learnt_of(sensor.calibration)
    detector, cut_rate, scratch = scan.detectors[0], learning.cut_rate(learnt), np.empty(BOX_WIDTH)
    for track in range(len(rows) - 1):
        is_confirmed = existence(hypotheses[rows[track] : rows[track + 1]]) > CONFIRMED
        for pair in range(offsets[track], offsets[track + 1]):
            if branches.slots[pair] == PRUNED:
                continue
            box, slot = boxes[detection[pair]], branches.hypotheses[branches.slots[pair]]
            slot[WEIGHT] = whole = share = legs = 0.0
            for i in range(rows[track], rows[track + 1]):
                (person, cov), seen = _load_person(hypotheses[i]), scan.visibility[i]
                at = linearised(detector.lens, person)
                met = _meet(hypotheses[i], at, cov, seen, detector, cut_rate, box)
                g, kept, scratch[POSED], mean, cov = met
                weight = scratch[WEIGHT] = hypotheses[i, WEIGHT] * factors.pd[i] * g
                if weight > 0:
                    (x, P), A = load(hypotheses[i]), Mat(cov[0], cov[1], cov[1], cov[3])
                    x, P = with_position(x, P, Vec(mean[0], mean[1]) - x.position, padded(A, A))
                    store(scratch, x, P)
                    _store_height(scratch, mean[2], cov)
                    absorb(slot, scratch)
                    whole += weight * kept
                    share += weight * seen[SHARE]
                    legs += weight * seen[LEGS]
            total, slot[WEIGHT] = slot[WEIGHT], beta[pair]
            if model.calibrates and is_confirmed and beta[pair] > 0.05 and total > 0:
                _learn(learnt, detector, box, slot, whole / total, share / total, legs / total)


@kernel
def _learn_misses(
    hypotheses: Floats, rows: Ints, sensor: Sensor, factors: Factors, scan: BoxScan, counts: Floats
) -> None:
    """Learn from the `counts` of the tracks in the interior.

    Outside the area, people are missed behind things of which the scenario knows nothing.
    """
    hypotheses, sensor, scan, counts = borrowed((hypotheses, sensor, scan, counts))
    for track in range(len(rows) - 1):
        made, expected, own = counts[track, 0], counts[track, 1], hypotheses[rows[track]]
        if expected > 0 and encloses(scan.interior, own[0], own[1]):
            r = stated = used = 0.0
            for i in range(rows[track], rows[track + 1]):
                r += hypotheses[i, WEIGHT]
                stated += hypotheses[i, WEIGHT] * scan.visibility[i, FACTOR]
                used += hypotheses[i, WEIGHT] * factors.pd[i]
            learnt = learnt_of(sensor.calibration)
            learning.learn_misses(learnt, stated / r, made, expected * stated / used)


@kernel
def _begin_tracks(
    model: MixtureModel,
    sensor: Sensor,
    ids: Ints,
    boxes: BoxRecords,
    branches: Branches,
    learns: bool,
) -> int:
    """Step 6: add the new tracks, and count false boxes. Returns how many rows are then used."""
    used, learnt = branches.used, learnt_of(sensor.calibration)
    for m in range(len(boxes)):
        (x, y, h), (xx, xy, xh, yy, yh, hh) = boxes[m].mean, boxes[m].cov
        r = branches.free[m] * boxes[m].new
        if r >= model.min_existence:
            row = branches.hypotheses[used]
            begin(row, model, Vec(x, y), Mat(xx, xy, xy, yy), r, ids[m])
            _store_height(row, h, (xx, xy, xh, yy, yh, hh))
            row[POSED], row[DOUBT], row[UNSEEN] = boxes[m].posed, 0.0, 0.0
            row[HOME], row[HOME + 1] = x, y
            used += 1
        if learns:
            learnt.scores[FALSE, max(boxes[m].bin, 0)] += branches.free[m] - r
    return used


@kernel
def _learn(
    learnt: Learnt,
    detector: DetectorRecord,
    box: BoxRecord,
    result: Floats,
    whole: float,
    share: float,
    legs: float,
) -> None:
    """Learn from a box, given the hypothesis `result` that one track made it.

    `whole` is the chance that the box is not cut, `share` how much of the person is visible, and
    `legs` how far their legs are covered.
    """
    chance, (person, P) = result[WEIGHT], _load_person(result)
    if box.bin >= 0:
        plain = share * box.of_score[PLAIN] / _score_likelihood(box, share)
        learnt.scores[PLAIN, box.bin] += chance * plain
        learnt.scores[HIDDEN, box.bin] += chance * (1 - plain)
    at, is_at_border = linearised(detector.lens, person), box.least_cut > 0.5
    for edge in range(2):
        is_at_border |= box.noise[edge] > 1.5 * learning.deviation(learnt, detector.box_noise, edge)
    if is_at_border or result[POSED] > 0.5 or not at[5] > 0:
        return
    learnt.cut += chance * (1 - whole)
    learnt.covered += chance * legs
    for edge in range(3):
        residual, _, spread = innovation(at, edge, _triple(box.z), person, P)
        residual, spread = residual / at[5], spread / at[5] ** 2
        learning.learn_error(learnt, chance * whole, edge, _triple(box.place), residual, spread)
