"""A recording's detections as measurements of paths, and what they show of each camera's errors."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Floats, Ints, offsets_of, spread
from camnet.sim.cameras.box_model import FREEDOM, MOST_CUT, T_PEAK
from camnet.sim.cameras.person import HEIGHT
from camnet.sim.cameras.points import each_in_view
from camnet.sim.protocols import TrackerContext
from camnet.sim.types import Clock, Scans
from camnet.trackers.offline import pairing
from camnet.trackers.offline.motion import Measurements
from camnet.trackers.offline.paths import Paths, assigned, sums_by

BLOCK = 50_000
"""Rows of paths that are matched at a time, which bounds the memory."""
LEAST_BOX_DENSITY = 0.1
"""A box that is less likely than this, with lengths in box sizes, is not given to a path."""
TRUST, LEAK = 20.0, 0.03
"""The stated noise counts as TRUST detections, and no bias as those plus a share LEAK of all."""
LEAST_NOISE = 0.7
"""The bound on a learnt deviation, over the stated one."""
MEMORY_SHARE = 0.7
"""A box's errors last, so the boxes within this share of `noise_memory` count as one."""


class Matched(NamedTuple):
    """The detections that were given to the rows of some paths, in order of row."""

    row: Ints
    detection: Ints
    expected: Floats
    """For each row of the paths, how many detections a real target there would have."""

    def surplus(self, share: float) -> Floats:
        """How many more detections each row of the paths has than a share of those expected."""
        return np.bincount(self.row, minlength=len(self.expected)) - share * self.expected


class Residuals(NamedTuple):
    """Matched detections, each as a few independent measurements, linearised about its path."""

    value: Floats
    """(matches, measurements)"""
    jacobian: Floats
    """(matches, measurements, 3): by x, y and height."""
    variance: Floats
    weight: Floats
    """Each measurement's weight: from 1, down to 0 for an outlier."""


class Observations(ABC):
    """All the scans of a recording. Each belongs to the step that is nearest in time."""

    def __init__(self, context: TrackerContext, clock: Clock, scans: Scans) -> None:
        self._context, self._scans = context, scans
        steps = clock.nearest(clock.start + scans.time).clip(0, clock.steps - 1)
        self._by_step = offsets_of(np.bincount(steps, minlength=clock.steps))
        self._lags = scans.time - steps * clock.step
        self.camera, self._lag = scans.per_detection(scans.camera), scans.per_detection(self._lags)
        self._repeats = np.ones(len(self.camera))
        """For each detection, how many in a row have the same error."""

    @abstractmethod
    def _gains(self, scans: Ints, people: Floats, cov: Floats) -> tuple[Ints, Ints, Floats]:
        """The pairs of a person and a detection in their scan, and the log-odds of each."""

    @abstractmethod
    def _residuals(self, detections: Ints, people: Floats, cov: Floats) -> Residuals:
        """The residuals of detections, each from the person in the same row."""

    @abstractmethod
    def learn(self, paths: Paths, matches: Matched) -> None:
        """Estimate each camera's bias and noise again, from smoothed paths."""

    def shapes(self, paths: Paths, matches: Matched) -> tuple[Floats, Floats]:
        """What each detection says of its person's build, in columns, and the weight of each."""
        return np.empty((len(matches.row), 0)), np.empty((len(matches.row), 0))

    def matched(self, paths: Paths, bonus: Floats | None = None) -> Matched:
        """The likeliest assignment in each scan. A row's `bonus` counts against its rivals."""
        order = paths.step.argsort(kind="stable")
        edges = np.unique(paths.step[order].searchsorted(paths.step[order[BLOCK::BLOCK]]))
        bonus = np.zeros(len(order)) if bonus is None else bonus
        blocks = [self._matched(paths, rows, bonus) for rows in np.split(order, edges)]
        rows, cameras, detections = map(np.concatenate, zip(*blocks, strict=True))
        is_found, count = detections >= 0, len(self._context.cameras)
        hits = np.bincount(cameras, is_found, count) + TRUST * self._context.sensor.detection_rate
        rates = hits / (np.bincount(cameras, minlength=count) + TRUST)
        found = np.flatnonzero(is_found)[rows[is_found].argsort(kind="stable")]
        expected = np.bincount(rows, rates[cameras], len(order)).astype(float)
        return Matched(rows[found], detections[found], expected)

    def _matched(self, paths: Paths, rows: Ints, bonus: Floats) -> tuple[Ints, Ints, Ints]:
        """The row, the camera and the detection or −1, for each time that a row was in view."""
        steps = paths.step[rows]
        which, scans = spread(self._by_step[steps], self._by_step[steps + 1])
        rows = rows[which]
        people, cameras = _people(paths.mean[rows], self._lags[scans]), self._scans.camera[scans]
        person, detection, gain = self._gains(scans, people, paths.cov[rows])
        gain = np.where(gain > 0, gain + bonus[rows[person]], 0)
        chosen = assigned(person, detection, gain, len(rows))
        counts = (chosen >= 0) | each_in_view(self._context.sensor.views, cameras, people)
        return rows[counts], cameras[counts], chosen[counts]

    def _about(self, paths: Paths, matches: Matched) -> tuple[Ints, Floats, Floats]:
        people = _people(paths.mean[matches.row], self._lag[matches.detection])
        return matches.detection, people, paths.cov[matches.row]

    def measurements(self, paths: Paths, matches: Matched) -> Measurements:
        """The matches as measurements of the state at their steps, linearised about the paths."""
        residual, jacobian, variance, weight = self._residuals(*self._about(paths, matches))
        ground, lag = jacobian[..., :2], self._lag[matches.detection]
        gradient = np.concatenate([ground, lag[:, None, None] * ground, jacobian[..., 2:]], axis=2)
        value = residual + np.einsum("nki,ni->nk", gradient, paths.mean[matches.row])
        drift = np.diag(self._context.motion.transition(1.0)[1])[:2]
        variance = self._repeats[matches.detection, None] * variance
        variance += abs(lag)[:, None] * (ground**2 @ drift)
        usable = (weight > 1e-3) & np.isfinite(value)
        counts = np.bincount(matches.row[usable.nonzero()[0]], minlength=len(paths.step))
        parts = gradient[usable], value[usable], variance[usable] / weight[usable]
        return Measurements(offsets_of(counts), *parts)

    def _by_camera(self, detections: Ints, values: Floats) -> Floats:
        """The sum of each camera's rows of `values`."""
        return sums_by(self.camera[detections], values, len(self._context.cameras))


class PointObservations(Observations):
    """Points on the ground, with Gaussian noise. Each camera has an offset."""

    def __init__(self, context: TrackerContext, clock: Clock, scans: Scans) -> None:
        super().__init__(context, clock, scans)
        seen, sensor = scans.detections, context.sensor
        self._stated = seen.cov if len(seen.cov) else sensor.noise_rows[self.camera]
        self._points, self._noise = seen.position, self._stated
        rate = sensor.detection_rate.clip(1e-9, 0.95)
        self._odds = np.log(rate / (1 - rate) / np.maximum(sensor.clutter_density, 1e-9))

    def _gains(self, scans: Ints, people: Floats, cov: Floats) -> tuple[Ints, Ints, Floats]:
        person, point, density = pairing.point_likelihoods(
            scans, self._scans.offsets, people, cov, self._points, self._noise
        )
        return person, point, density + self._odds[self.camera[point]]

    def _residuals(self, detections: Ints, people: Floats, cov: Floats) -> Residuals:
        """Two independent residuals: that of x, and that of y less what x's says of it."""
        xx, xy, yy = self._noise[detections].T
        jacobian = np.tile(np.eye(2, 3), (len(xx), 1, 1))
        jacobian[:, 1, 0] = -xy / xx
        errors = (jacobian[..., :2] @ (self._points[detections] - people[:, :2])[..., None])[..., 0]
        return Residuals(errors, jacobian, np.c_[xx, yy - xy * xy / xx], np.ones_like(errors))

    def learn(self, paths: Paths, matches: Matched) -> None:
        detections, people, cov = self._about(paths, matches)
        errors, jacobian, variance, _ = self._residuals(detections, people, cov)
        ones, given = np.ones(len(detections)), self._scans.detections.position
        counts = self._by_camera(detections, ones)
        stated = variance * (self._stated[detections, :1] / self._noise[detections, :1])
        squares = ((errors**2 + _spreads(jacobian, cov)) / stated).mean(axis=1)
        scale = (self._by_camera(detections, squares) + TRUST) / (counts + TRUST)
        self._noise = self._stated * np.maximum(scale, LEAST_NOISE**2)[self.camera, None]
        precision = 1 / (self._stated[detections, 0] + self._stated[detections, 2])
        sums = self._by_camera(detections, precision[:, None] * (given[detections] - people[:, :2]))
        shrunk = counts / (TRUST + (1 + LEAK) * counts)
        shrunk /= np.maximum(self._by_camera(detections, precision), 1e-300)
        self._points = given - (sums * shrunk[:, None])[self.camera]


class BoxObservations(Observations):
    """Boxes, as `box_model` has them. Each camera has a bias that is linear over its image."""

    def __init__(self, context: TrackerContext, clock: Clock, scans: Scans) -> None:
        super().__init__(context, clock, scans)
        self._detectors, boxes = context.detectors.cameras, scans.detections.box
        self._boxes = np.empty((0, 4)) if boxes is None else boxes
        self._given, self._least_noise, self._cuts = pairing.measured_boxes(
            self._detectors, self.camera, self._boxes
        )
        usual = np.column_stack([scans.detections.position, np.full(len(self.camera), HEIGHT)])
        whole, _, self._sizes, _ = pairing.expected_boxes(self._detectors, self.camera, usual)
        lenses = self._detectors["lens"]
        across = self._given[:, 0] / lenses["width"][self.camera] - 0.5
        down = (whole[:, 2] / lenses["height"][self.camera]).clip(0, 1) - 0.5
        self._places = np.column_stack([np.ones(len(across)), across, down])
        memory = MEMORY_SHARE * self._detectors["noise_memory"][scans.camera]
        self._repeats = scans.per_detection(np.maximum(memory / scans.interval, 1))
        self._edges, self._deviations = self._given, self._detectors["box_noise"]

    def _noise(self, detections: Ints | slice) -> Floats:
        return np.maximum(self._deviations[self.camera[detections]], self._least_noise[detections])

    def _gains(self, scans: Ints, people: Floats, cov: Floats) -> tuple[Ints, Ints, Floats]:
        person, box, density = pairing.box_likelihoods(
            scans, self._scans.offsets, people, cov, self._detectors, self._scans.camera,
            np.c_[self._edges, self._boxes[:, 2]], self._noise(slice(None)), self._cuts,
        )  # fmt: skip
        return person, box, density - math.log(LEAST_BOX_DENSITY)

    def _residuals(self, detections: Ints, people: Floats, cov: Floats) -> Residuals:
        """The residuals in box sizes, weighted as by Student's t and by the chance of no cut."""
        from scipy.special import ndtr

        cameras = self.camera[detections]
        edges, jacobian, size, _ = pairing.expected_boxes(self._detectors, cameras, people)
        errors = (self._edges[detections] - edges) / size[:, None]
        jacobian /= size[:, None, None]
        pixels = self._detectors["pixel_noise"][cameras] / size
        variance = self._noise(detections) ** 2 + pixels[:, None] ** 2 + 1e-12
        total = variance + _spreads(jacobian, cov)
        tail = 1 + errors**2 / (FREEDOM * total)
        weight = np.minimum((FREEDOM + 1) / (FREEDOM * tail), 1)
        bottom, deviation, cut = errors[:, 2], np.sqrt(total[:, 2]), self._cuts[detections]
        whole = (1 - cut) * T_PEAK / deviation * tail[:, 2] ** (-(FREEDOM + 1) / 2)
        mass = ndtr((bottom + MOST_CUT) / deviation) - ndtr(bottom / deviation)
        weight[:, 2] *= whole / (whole + cut * mass / MOST_CUT)
        return Residuals(
            np.nan_to_num(errors), np.nan_to_num(jacobian), variance, np.nan_to_num(weight)
        )

    def learn(self, paths: Paths, matches: Matched) -> None:
        detections, people, cov = self._about(paths, matches)
        errors, jacobian, _, weight = self._residuals(detections, people, cov)
        weight = weight * (self._least_noise[detections] == 0)
        counts, stated = self._by_camera(detections, weight), self._detectors["box_noise"]
        squares = self._by_camera(detections, weight * (errors**2 + _spreads(jacobian, cov)))
        learnt = np.sqrt((squares + TRUST * stated**2) / (counts + TRUST))
        self._deviations = np.maximum(learnt, LEAST_NOISE * stated)

        errors += (self._given - self._edges)[detections] / self._sizes[detections, None]
        places, self._edges = self._places[detections], self._given.copy()
        for edge in range(3):
            own = weight[:, edge, None] * places
            gram = self._by_camera(detections, own[:, :, None] * places[:, None])
            gram += (TRUST + LEAK * counts[:, edge, None, None]) * np.diag([1, 0.1, 0.1])
            cross = self._by_camera(detections, own * errors[:, edge, None])
            bias = np.linalg.solve(gram, cross[..., None])[self.camera, :, 0]
            self._edges[:, edge] -= (bias * self._places).sum(axis=1) * self._sizes

    def shapes(self, paths: Paths, matches: Matched) -> tuple[Floats, Floats]:
        """The height that each box's top gives, and the logarithm of its width in metres."""
        detections, people, cov = self._about(paths, matches)
        errors, jacobian, variance, usual = self._residuals(detections, people, cov)
        slope = np.minimum(jacobian[:, 1, 2], -1e-6)
        heights = people[:, 2] + (errors[:, 1] / slope).clip(-0.25, 0.25)
        people[:, 2] = HEIGHT
        width = pairing.expected_boxes(self._detectors, self.camera[detections], people)[3]
        widths = np.log((self._boxes[detections, 2] / width).clip(0.5, 2))
        weights = np.c_[slope**2 / variance[:, 1], self._least_noise[detections, 0] == 0]
        weights *= usual[:, :1] * usual[:, 1:2]
        return np.nan_to_num(np.c_[heights, widths]), np.nan_to_num(weights)


def _people(means: Floats, lags: Floats) -> Floats:
    """People's x, y and height, so many seconds after these states."""
    return np.column_stack([means[:, :2] + lags[:, None] * means[:, 2:4], means[:, 4]])


def _spreads(jacobian: Floats, cov: Floats) -> Floats:
    """The variance that the uncertainty of a position adds to each measurement."""
    a, b, (xx, xy, yy) = jacobian[..., 0], jacobian[..., 1], cov.T[..., None]
    return a * a * xx + 2 * a * b * xy + b * b * yy
