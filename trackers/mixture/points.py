"""Scans of points on the ground, as the mixture's hypotheses weigh them and are updated by them.

The steps and the letters are those of update.py. Here g(z | x, P) = N(z; H x + b, H P Hᵀ + R).
"""

from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.jit import borrowed, inline, kernel
from camnet.sim.types import Scans
from camnet.trackers.core.gating import Pairs, density, gate, noise_of, point_of
from camnet.trackers.core.gaussians import WEIGHT, kalman_update, load, moment_match
from camnet.trackers.core.linalg import dot, inv
from camnet.trackers.mixture.calibration import MADE, count_detections, learn
from camnet.trackers.mixture.hypotheses import (
    CONFIRMED,
    CROWDED,
    ID,
    existence,
    prune_and_merge,
    stacked,
    track_end,
    track_offsets,
)
from camnet.trackers.mixture.model import Factors, MixtureModel, Sensor, Sensors, sensor_at
from camnet.trackers.mixture.reach import list_reached, set_reach
from camnet.trackers.mixture.update import (
    PRUNED,
    Branches,
    begin,
    branched,
    list_pairs,
    pd_factor,
    room_for_pairs,
)


class PointScan(NamedTuple):
    """The detections of one scan."""

    ids: Ints
    """Their numbers in the run. A new track is named after its detection."""
    z: Floats
    cov: Floats
    """Each one's own noise. With no rows, all have the sensor's R."""


class PointScans(NamedTuple):
    """Simultaneous scans: the fields of `Scans`, and of a `PointScan` for all their detections."""

    camera: Ints
    interval: Floats
    offsets: Ints
    ids: Ints
    """These begin at the first scan's first detection, and the other two at row 0 of `offsets`."""
    z: Floats
    cov: Floats


def point_scans(scans: Scans, ids: Ints) -> PointScans:
    seen = scans.detections
    return PointScans(scans.camera, scans.interval, scans.offsets, ids, seen.position, seen.cov)


@inline
def scan_of(scans: PointScans, index: int) -> PointScan:
    first, stop, base = scans.offsets[index], scans.offsets[index + 1], scans.offsets[0]
    ids = scans.ids[first - base : stop - base]
    return PointScan(ids, scans.z[first:stop], scans.cov[first:stop])


@kernel
def updated_by_points(
    hypotheses: Floats, model: MixtureModel, sensor: Sensor, factors: Factors, scan: PointScan
) -> tuple[Floats, Pairs]:
    """The hypotheses after one scan, and each gated pair's probability. It teaches the sensor."""
    hypotheses, sensor, factors = borrowed(hypotheses), borrowed(sensor), borrowed(factors)
    scan = borrowed(scan)
    rows, count = track_offsets(hypotheses), len(scan.z)
    unexplained = sensor.clutter + sensor.births
    gated = room_for_pairs(len(rows) - 1, count)
    _gate(hypotheses, rows, model, sensor, factors, scan, gated, np.zeros((2, count)))
    branches = branched(hypotheses, rows, model, sensor, factors, gated, unexplained, count)
    _fill_slots(hypotheses, rows, model, sensor, factors, scan, branches)
    for track in range(len(rows) - 1):
        made, expected = branches.counts[track, 0], branches.counts[track, 1]
        count_detections(sensor.calibration[MADE:], made, expected / sensor.pd_scale)
    after = branches.hypotheses[: _begin_tracks(model, sensor, scan, branches)]
    return after[: prune_and_merge(after, CROWDED, model.min_existence)], branches.pairs


@kernel
def _gate(
    hypotheses: Floats,
    rows: Ints,
    model: MixtureModel,
    sensor: Sensor,
    factors: Factors,
    scan: PointScan,
    gated: Pairs,
    zeros: Floats,
) -> None:
    """Step 1: list each track's gated detections and their likelihoods L."""
    hypotheses, factors, scan = borrowed(hypotheses), borrowed(factors), borrowed(scan)
    gated, zeros = borrowed(gated), borrowed(zeros)
    L, distances, R = zeros[0], zeros[1], sensor.R
    for track in range(len(rows) - 1):
        first, stop = len(scan.z), 0
        found = gated[1][gated[0][track] :]  # the table's spare rows
        for i in range(rows[track], rows[track + 1]):
            x, P = load(hypotheses[i])
            A, weight = P.position, hypotheses[i, WEIGHT] * pd_factor(factors, i)
            expected = x.position + sensor.b
            for n in range(gate(expected, A, R, scan.z, scan.cov, model.gate, found, distances, 0)):
                L[found[n]] += weight * density(A + R, distances[n])
                first, stop = min(first, found[n]), max(stop, found[n] + 1)
        list_pairs(gated, track, L, first, stop)


@kernel
def _fill_slots(
    hypotheses: Floats,
    rows: Ints,
    model: MixtureModel,
    sensor: Sensor,
    factors: Factors,
    scan: PointScan,
    branches: Branches,
) -> None:
    """Step 5: merge the Kalman updates of the hypotheses that gate each slot's detection."""
    hypotheses, sensor, scan = borrowed(hypotheses), borrowed(sensor), borrowed(scan)
    branches = borrowed(branches)
    offsets, detection, beta = branches.pairs
    for track in range(len(rows) - 1):
        is_confirmed = existence(hypotheses[rows[track] : rows[track + 1]]) > CONFIRMED
        for pair in range(offsets[track], offsets[track + 1]):
            if branches.slots[pair] == PRUNED:
                continue
            z = point_of(scan.z, detection[pair]) - sensor.b
            R = noise_of(sensor.R, scan.cov, detection[pair])
            slot = branches.hypotheses[branches.slots[pair]]
            slot[WEIGHT] = 0.0
            for i in range(rows[track], rows[track + 1]):
                x, P = load(hypotheses[i])
                S, d = P.position + R, z - x.position
                distance = dot(d, inv(S) @ d)
                if distance <= model.gate:
                    weight = hypotheses[i, WEIGHT] * pd_factor(factors, i) * density(S, distance)
                    if weight > 0:
                        x, P = kalman_update(x, P, d, R)
                        moment_match(slot, weight, x, P)
            slot[WEIGHT] = beta[pair]
            if model.calibrates and is_confirmed:
                x, P = load(slot)
                learn(sensor.calibration, beta[pair], z - x.position, P.position, model.least_noise)


@kernel
def _begin_tracks(model: MixtureModel, sensor: Sensor, scan: PointScan, branches: Branches) -> int:
    """Step 6: add the new tracks. Returns how many rows of the branches are then used."""
    used = branches.used
    if sensor.births > 0:
        for m in range(len(scan.z)):
            r = branches.free[m] * (sensor.births / (sensor.clutter + sensor.births))
            if r >= model.min_existence:
                z, R = point_of(scan.z, m) - sensor.b, noise_of(sensor.R, scan.cov, m)
                begin(branches.hypotheses[used], model, z, R, r, scan.ids[m])
                used += 1
    return used


@kernel
def updated_in_turn(
    hypotheses: Floats,
    model: MixtureModel,
    sensors: Sensors,
    calibration: Floats,
    scans: PointScans,
) -> Floats:
    """The hypotheses after `updated_by_points` with each scan, where all the factors are 1.

    A scan is given only the tracks that it can change, so its cost follows what its camera sees.
    """
    sensors, calibration, scans = borrowed(sensors), borrowed(calibration), borrowed(scans)
    rows, no_factors = track_offsets(hypotheses), Factors(np.empty(0), np.empty((0, 0)))
    tracks = [hypotheses[rows[track] : rows[track + 1]] for track in range(len(rows) - 1)]
    reaches = np.empty((len(tracks) + len(scans.ids), 4))
    reached = np.empty(len(reaches), np.int64)
    for track in range(len(tracks)):
        set_reach(reaches[track], tracks[track], model)

    for index, camera in enumerate(scans.camera):
        scan = scan_of(scans, index)
        sensor = sensor_at(sensors, calibration, camera, scans.interval[index], model.step)
        count = list_reached(reaches[: len(tracks)], sensor, scan.z, scan.cov, model.gate, reached)
        if not (count or (model.births and len(scan.ids))):
            continue
        before = stacked(tracks, reached[:count], hypotheses.shape[1])
        after, _ = updated_by_points(before, model, sensor, no_factors, scan)

        row = 0
        for track in reached[:count]:  # each is replaced, by no rows if it has ended
            lasts = row < len(after) and after[row, ID] == tracks[track][0, ID]
            tracks[track] = after[row : track_end(after, row) if lasts else row]
            set_reach(reaches[track], tracks[track], model)
            row += len(tracks[track])
        for new in range(row, len(after)):
            tracks.append(after[new : new + 1])
            set_reach(reaches[len(tracks) - 1], tracks[-1], model)
    return stacked(tracks, np.arange(len(tracks)), hypotheses.shape[1])
