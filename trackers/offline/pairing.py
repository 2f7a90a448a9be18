"""Kernels that weigh each scan's detections against the paths at its time."""

import math

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.cameras.box_model import (
    USUALLY_COVERED,
    USUALLY_POSED,
    as_measured,
    linearised,
    update_in_any_posture,
    variances_of,
)
from camnet.sim.cameras.detectors import DetectorRecords
from camnet.sim.jit import kernel
from camnet.trackers.core.gating import density, point_of
from camnet.trackers.core.linalg import dot, inv, load_symmetric

POINT_GATE = 18.4
"""The squared Mahalanobis distance that holds 99.99% of a target's points."""
HEIGHT_VARIANCE = 0.05**2
"""What is assumed of a path's height, in weighing a box against it."""


@kernel
def point_likelihoods(
    scans: Ints, offsets: Ints, places: Floats, spreads: Floats, points: Floats, noise: Floats
) -> tuple[Ints, Ints, Floats]:
    """Each pair of a person and a point of their scan within the gate, and its log-density.

    `scans` has each person's scan, and `offsets` each scan's first point.
    """
    people, found, densities = [0][:0], [0][:0], [0.0][:0]  # empty, but of known types
    for person, scan in enumerate(scans):
        for index in range(offsets[scan], offsets[scan + 1]):
            d = point_of(points, index) - point_of(places, person)
            S = load_symmetric(spreads[person], 0) + load_symmetric(noise[index], 0)
            distance = dot(d, inv(S) @ d)
            if distance < POINT_GATE:
                people.append(person)
                found.append(index)
                densities.append(math.log(density(S, distance)))
    return np.array(people), np.array(found), np.array(densities)


@kernel
def box_likelihoods(
    scans: Ints,
    offsets: Ints,
    places: Floats,
    spreads: Floats,
    detectors: DetectorRecords,
    cameras: Ints,
    edges: Floats,
    noise: Floats,
    cuts: Floats,
) -> tuple[Ints, Ints, Floats]:
    """Each pair of a person and a box of their scan within the gate, and its log-density.

    `places` have heights too, and `edges` widths. Lengths in the image are in box sizes.
    """
    people, found, densities = [0][:0], [0][:0], [0.0][:0]  # empty, but of known types
    for person, scan in enumerate(scans):
        detector, (xx, xy, yy) = detectors[cameras[scan]], spreads[person]
        at = linearised(detector.lens, (places[person, 0], places[person, 1], places[person, 2]))
        P = xx, xy, 0.0, yy, 0.0, HEIGHT_VARIANCE
        for index in range(offsets[scan], offsets[scan + 1]):
            own = noise[index, 0], noise[index, 1], noise[index, 2]
            z = edges[index, 0], edges[index, 1], edges[index, 2]
            variances = variances_of(own, detector.pixel_noise, at[5])
            width, cut = edges[index, 3], cuts[index]
            fit = update_in_any_posture(at, at[0], P, z, width, variances, cut, USUALLY_POSED)[0]
            if fit > 0:
                people.append(person)
                found.append(index)
                densities.append(math.log(fit * at[5] ** 3))
    return np.array(people), np.array(found), np.array(densities)


@kernel
def measured_boxes(
    detectors: DetectorRecords, cameras: Ints, boxes: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each box's three measurements, the least noise that the image's border gives them, and the
    chance that it is cut."""
    edges, noise, cuts = np.empty((len(boxes), 3)), np.empty((len(boxes), 3)), np.empty(len(boxes))
    for index, camera in enumerate(cameras):
        z, least, cut = as_measured(detectors[camera].lens, boxes[index], (0.0, 0.0, 0.0))
        cuts[index] = max(cut, USUALLY_COVERED * detectors[camera].cut_legs)
        for edge in range(3):
            edges[index, edge], noise[index, edge] = z[edge], least[edge]
    return edges, noise, cuts


@kernel
def expected_boxes(
    detectors: DetectorRecords, cameras: Ints, people: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """For each x, y and height: the box's measurements, their Jacobian, its size and its width."""
    edges, jacobians = np.empty((len(people), 3)), np.empty((len(people), 3, 3))
    sizes, widths = np.empty(len(people)), np.empty(len(people))
    for index, camera in enumerate(cameras):
        lens, (x, y, height) = detectors[camera].lens, people[index]
        _, z, centre, top, bottom, sizes[index], widths[index] = linearised(lens, (x, y, height))
        for edge, gradient in enumerate((centre, top, bottom)):
            edges[index, edge] = z[edge]
            for column in range(3):
                jacobians[index, edge, column] = gradient[column]
    return edges, jacobians, sizes, widths
