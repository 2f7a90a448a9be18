"""A box as a measurement of a person's position and height.

Its centre column, top and bottom are three measurements, which an extended Kalman filter takes in
turn. Each has Student's t for its likelihood, since detectors make gross errors. The bottom is
either that of the feet, or cut: anywhere above them, as when the legs are covered.

Someone who sits, bends, jumps or lies is *posed*. Their box's top says nothing of their height, and
the wider the box is, the more loosely its other two measurements place them.
"""

import math

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.cameras.detectors import NUDGE, DetectorRecord, DetectorRecords
from camnet.sim.cameras.optics import CameraRecord
from camnet.sim.cameras.person import HEIGHT, HEIGHT_DEVIATION, person_box, size_of
from camnet.sim.jit import inline, kernel
from camnet.sim.world.geometry import norm

Triple = tuple[float, float, float]
"""A person's x, y and height; or a box's centre column, top and bottom."""
Covariance = tuple[float, float, float, float, float, float]
"""The covariance of x, y and height h: xx, xy, xh, yy, yh, hh."""
Linearised = tuple[Triple, Triple, Triple, Triple, Triple, float, float]
"""A person, their box, the gradient of each of its three measurements, its size and its width."""

FREEDOM = 4.0
"""The degrees of freedom of Student's t, which a box's errors follow."""
T_PEAK = math.gamma((FREEDOM + 1) / 2) / math.gamma(FREEDOM / 2) / math.sqrt(FREEDOM * math.pi)
GATE = 6.0
"""The gate on a box's centre column and on its top, in standard deviations."""
MOST_CUT, CUT_STEPS = 0.85, 8
"""A cut box lacks up to this share of its height, which `locate` tries in so many steps."""
SETTLED, SLIGHT = 0.05, 1e-3
"""`locate` stops iterating at a move of this share of the distance from the camera, and tries no
deeper cut after one with this share of the weight."""
LEAST_CUT_CHANCE, USUALLY_COVERED = 0.02, 0.25
"""The chance of a cut with nothing in front; and how far legs are covered, if that is unknown."""
BORDER, BORDER_NOISE, BORDER_CUT_CHANCE = 0.01, 0.15, 0.8
"""An edge within BORDER of the box's size from the image's border may be the image's own."""
USUALLY_POSED = 0.02
"""The chance that someone of whom nothing is known is posed."""
WIDE, LEAST_UPRIGHT = 2.0, 0.02
"""A box that is WIDE times as wide as an upright person's is half as likely to be one. It may be
that of two people, so its likelihood never falls by more than LEAST_UPRIGHT."""
POSED_SIZES, AIRBORNE = (0.4, 1.4), 0.05
"""The bounds on a posed box's size, over an upright one's; and the chance that the feet are off
the ground, which is like a cut."""


@inline
def _dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _plus(a: Triple, factor: float, b: Triple) -> Triple:
    """The vector a + factor b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@inline
def _blend(P: Covariance, factor: float, Q: Covariance) -> Covariance:
    """The covariance P + factor Q."""
    return _plus(P[:3], factor, Q[:3]) + _plus(P[3:], factor, Q[3:])


@inline
def _plus_outer(P: Covariance, factor: float, g: Triple) -> Covariance:
    """The covariance P + factor g gᵀ."""
    x, y, h = g
    return _blend(P, factor, (x * x, x * y, x * h, y * y, y * h, h * h))


@inline
def measured(lens: CameraRecord, x: float, y: float, height: float) -> tuple[Triple, float, float]:
    """A person's three measurements, and their box's size and width."""
    left, top, right, bottom = box = person_box(lens, x, y, height)
    return ((left + right) / 2, top, bottom), size_of(box), right - left


@kernel
def linearised(lens: CameraRecord, person: Triple) -> Linearised:
    """A person's box, and its Jacobian by finite differences."""
    x, y, h = person
    z, size, width = measured(lens, x, y, h)
    a, b = measured(lens, x + NUDGE, y, h)[0], measured(lens, x, y + NUDGE, h)[0]
    c = measured(lens, x, y, h + NUDGE)[0]
    centre = (a[0] - z[0]) / NUDGE, (b[0] - z[0]) / NUDGE, (c[0] - z[0]) / NUDGE
    top = (a[1] - z[1]) / NUDGE, (b[1] - z[1]) / NUDGE, (c[1] - z[1]) / NUDGE
    bottom = (a[2] - z[2]) / NUDGE, (b[2] - z[2]) / NUDGE, (c[2] - z[2]) / NUDGE
    return person, z, centre, top, bottom, size, width


@inline
def innovation(
    at: Linearised, edge: int, z: Triple, mean: Triple, P: Covariance
) -> tuple[float, Triple, float]:
    """The residual of one measurement with gradient j, and P j and jᵀ P j."""
    j, origin = at[2] if edge == 0 else at[3] if edge == 1 else at[4], at[0]
    moved = _dot(j, _plus(mean, -1.0, origin))
    g = _dot((P[0], P[1], P[2]), j), _dot((P[1], P[3], P[4]), j), _dot((P[2], P[4], P[5]), j)
    return z[edge] - at[1][edge] - moved, g, _dot(g, j)


@inline
def _take(
    at: Linearised, edge: int, z: Triple, variance: float, cut: float, mean: Triple, P: Covariance
) -> tuple[float, float, Triple, Covariance]:
    """Update with one measurement, which says nothing with chance `cut`.

    Returns its likelihood, the chance now that it was not cut, and the new mean and covariance.
    """
    residual, g, spread = innovation(at, edge, z, mean, P)
    s = spread + variance
    tail = 1 + residual * residual / (s * FREEDOM)
    likelihood, kept = (1 - cut) * T_PEAK / (tail * tail * math.sqrt(s * tail)), 1.0
    if cut:
        span, scale = MOST_CUT * at[5], math.sqrt(2 * s)
        mass = (math.erf((residual + span) / scale) - math.erf(residual / scale)) / 2
        whole, likelihood = likelihood, likelihood + cut * mass / span
        kept = whole / likelihood
    # An outlier moves the mean less.
    gain = (FREEDOM + 1) / (FREEDOM * s + max(residual * residual, s))
    P = _plus_outer(P, kept * ((1 - kept) * (gain * residual) ** 2 - gain), g)
    return likelihood, kept, _plus(mean, kept * gain * residual, g), P


@inline
def variances_of(noise: Triple, pixels: float, size: float) -> Triple:
    """The variances of a box's centre, top and bottom: (`noise` × size)² + `pixels`²."""
    a, b, c = noise[0] * size, noise[1] * size, noise[2] * size
    return a * a + pixels**2, b * b + pixels**2, c * c + pixels**2


@kernel
def box_update(
    at: Linearised, mean: Triple, P: Covariance, z: Triple, variances: Triple, cut: float
) -> tuple[float, float, Triple, Covariance]:
    """Update a person N(mean, P) by a box that is cut with chance `cut`.

    Returns the box's likelihood, which is 0 outside the gate; the chance now that it is whole; and
    the new mean and covariance.
    """
    likelihood = 1.0
    for edge in range(2):
        residual, _, spread = innovation(at, edge, z, mean, P)
        if not residual * residual < GATE**2 * (spread + variances[edge]):
            return 0.0, 0.0, mean, P
        own, _, mean, P = _take(at, edge, z, variances[edge], 0.0, mean, P)
        likelihood *= own
    own, whole, mean, P = _take(at, 2, z, variances[2], cut, mean, P)
    return likelihood * own, whole, mean, P


@inline
def _slimness(at: Linearised, width: float) -> float:
    """The factor on the likelihood that a box of this width is of someone upright."""
    return max(1 / (1 + (width / (WIDE * at[6])) ** 8), LEAST_UPRIGHT)


@kernel
def _posed_update(
    at: Linearised,
    mean: Triple,
    P: Covariance,
    z: Triple,
    width: float,
    variances: Triple,
    cut: float,
) -> tuple[float, Triple, Covariance]:
    """Like `box_update`, for someone who is posed. A body that spreads also reaches nearer."""
    size, spread = at[5], max(width - 1.2 * at[6], 0.0)
    across = variances[0] + (0.03 * size) ** 2 + (0.12 * spread) ** 2
    residual, _, doubt = innovation(at, 0, z, mean, P)
    fits = POSED_SIZES[0] * size < max(width, z[2] - z[1]) < POSED_SIZES[1] * size
    if not (fits and residual * residual < GATE**2 * (doubt + across)):
        return 0.0, mean, P
    rows_per_metre = norm(at[4][0], at[4][1])
    metres = spread / norm(at[2][0], at[2][1])
    z = z[0], z[1], z[2] - 0.4 * metres * rows_per_metre
    down = variances[2] + ((0.1 + 0.25 * metres) * rows_per_metre) ** 2
    first, _, mean, P = _take(at, 0, z, across, 0.0, mean, P)
    second, _, mean, P = _take(at, 2, z, down, cut, mean, P)
    return first * second / size, mean, P


@inline
def _either(
    share: float, a: Triple, A: Covariance, b: Triple, B: Covariance
) -> tuple[Triple, Covariance]:
    """The mean and covariance of a mixture of two Gaussians, with this share of the second."""
    d = _plus(b, -1.0, a)
    return _plus(a, share, d), _plus_outer(
        _blend(_blend(A, -share, A), share, B), share * (1 - share), d
    )


@kernel
def update_in_any_posture(
    at: Linearised,
    mean: Triple,
    P: Covariance,
    z: Triple,
    width: float,
    variances: Triple,
    cut: float,
    posed: float,
) -> tuple[float, float, float, Triple, Covariance]:
    """Like `box_update`, for someone who is `posed` with some chance. It also returns that anew."""
    other, place, B = _posed_update(at, mean, P, z, width, variances, max(cut, AIRBORNE))
    upright, whole, mean, A = box_update(at, mean, P, z, variances, cut)
    total = (1 - posed) * upright * _slimness(at, width) + posed * other
    if not total > 0:
        return 0.0, 0.0, posed, mean, P
    posed *= other / total
    mean, P = _either(posed, mean, A, place, B)
    return total, whole * (1 - posed), posed, mean, P


@inline
def as_measured(lens: CameraRecord, box: Floats, noise: Triple) -> tuple[Triple, Triple, float]:
    """A box's measurements, their `noise` with the image's border allowed for, and the least
    chance that it is cut."""
    left, top, width, height = box[0], box[1], box[2], box[3]
    near = BORDER * max(width, height)
    is_aside = left < near or left + width > lens.width - near
    across = max(noise[0], BORDER_NOISE if is_aside else 0.0)
    above = max(noise[1], BORDER_NOISE if top < near else 0.0)
    cut = BORDER_CUT_CHANCE if top + height > lens.height - near else LEAST_CUT_CHANCE
    return (left + width / 2, top, top + height), (across, above, noise[2]), cut


@kernel
def locate(
    detector: DetectorRecord, z: Triple, width: float, noise: Triple, cut: float, x: float, y: float
) -> tuple[float, float, Triple, Covariance]:
    """Where the person of a box stands, from a guess (x, y) and people's usual height.

    Returns the box's density if there is one person per square metre, the chance that they are
    posed, and the posterior's mean and covariance.
    """
    upright, mean, P = _locate_upright(detector, z, width, noise, cut, x, y)
    other, place, B = 0.0, (x, y, HEIGHT), P
    for _ in range(2):
        at, (vague, A) = linearised(detector.lens, place), _vague(detector, place)
        variances = variances_of(noise, detector.pixel_noise, at[5])
        other, place, B = _posed_update(at, place, A, z, width, variances, 0.0)
        other *= vague * USUALLY_POSED
        if not other > 0:
            return upright, 0.0, mean, P
        if _move(detector, at[0], place) < SETTLED:
            break
    if not upright > 0:
        return other, 1.0, place, B
    mean, P = _either(other / (upright + other), mean, P, place, B)
    return upright + other, other / (upright + other), mean, P


@inline
def _reach(detector: DetectorRecord, place: Triple) -> float:
    ex, ey, ez = detector.eye
    return math.sqrt((place[0] - ex) ** 2 + (place[1] - ey) ** 2 + ez**2)


@inline
def _move(detector: DetectorRecord, start: Triple, end: Triple) -> float:
    """The length of a move on the ground, over the distance from the camera."""
    return norm(end[0] - start[0], end[1] - start[1]) / _reach(detector, start)


@inline
def _vague(detector: DetectorRecord, place: Triple) -> tuple[float, Covariance]:
    """The ground that a prior covers which says nothing of a position, and its covariance."""
    variance = (10 * _reach(detector, place)) ** 2
    return variance / T_PEAK**2, (variance, 0.0, 0.0, variance, 0.0, HEIGHT_DEVIATION**2)


@kernel
def _locate_upright(
    detector: DetectorRecord, z: Triple, width: float, noise: Triple, cut: float, x: float, y: float
) -> tuple[float, Triple, Covariance]:
    """A mixture over how much of the box was cut, with each part found by Gauss-Newton steps."""
    total, first, second = 0.0, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    mean = last = guess = x, y, HEIGHT
    for part in range(CUT_STEPS + 1):
        left = 1 - MOST_CUT * max(part - 0.5, 0) / CUT_STEPS
        whole = z[0], z[1], z[1] + (z[2] - z[1]) / left
        step_noise = MOST_CUT / CUT_STEPS / 2 / left if part else 0
        own = noise[0], noise[1], norm(noise[2], step_noise)
        density, P = 0.0, second
        if part > 1:  # the parts' means lie along a line
            mean, last = _plus(mean, 1.0 + (part == 2), _plus(mean, -1.0, last)), mean
        else:
            last = mean
        for _ in range(12):
            at = linearised(detector.lens, mean)
            variances, found = (
                variances_of(own, detector.pixel_noise, at[5]),
                (mean[0], mean[1], HEIGHT),
            )
            density, P = _vague(detector, mean)
            density *= _slimness(at, width)
            for edge in (0, 2, 1):
                likelihood, _, found, P = _take(at, edge, whole, variances[edge], 0.0, found, P)
                density *= likelihood
            move = _move(detector, mean, found)
            if not move < math.inf:
                density = 0.0
                break
            x, y, _ = _plus(mean, min(0.3 / move, 1.0), _plus(found, -1.0, mean))
            mean = x, y, min(max(found[2], 1.0), 2.4)
            if move < SETTLED:
                break
        weight = density * (cut / CUT_STEPS / left if part else 1 - cut)
        if weight > 0:
            d = _plus(mean, -1.0, guess)
            total, first = total + weight, _plus(first, weight, d)
            second = _blend(second, weight, _plus_outer(P, 1.0, d))
        if weight < SLIGHT * total * (part > 1):
            break
    d = first[0] / total, first[1] / total, first[2] / total
    P = _plus_outer(_blend((0.0, 0.0, 0.0, 0.0, 0.0, 0.0), 1 / total, second), -1.0, d)
    return total, _plus(guess, 1.0, d), P


@kernel
def located(detectors: DetectorRecords, cameras: Ints, boxes: Floats, feet: Floats) -> Floats:
    """The place of the person in each box, whose bottom is at `feet` on the ground.

    A row is x, y, var_x, cov_xy and var_y, or NaN if no person could give that box.
    """
    places = np.empty((len(boxes), 5))
    for row, camera in enumerate(cameras):
        detector = detectors[camera]
        a, b, c = detector.box_noise
        z, noise, cut = as_measured(detector.lens, boxes[row], (a, b, c))
        cut = max(cut, USUALLY_COVERED * detector.cut_legs)
        _, _, mean, P = locate(detector, z, boxes[row, 2], noise, cut, feet[row, 0], feet[row, 1])
        for column, value in enumerate((mean[0], mean[1], P[0], P[1], P[3])):
            places[row, column] = value if P[0] * P[3] > P[1] * P[1] else math.nan
    return places
