"""How the mixture filter takes each kind of detection: scan by scan, with P_D and appearance."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.cameras.person import HEIGHT, HEIGHT_DEVIATION
from camnet.sim.cameras.visibility import FACTOR
from camnet.sim.detection_kinds import Boxes
from camnet.sim.jit import kernel
from camnet.sim.protocols import TrackerContext
from camnet.sim.types import Scans
from camnet.sim.world.geometry import view_areas
from camnet.trackers.core.gating import Pairs
from camnet.trackers.core.gaussians import new_rows
from camnet.trackers.mixture.appearance import Gallery
from camnet.trackers.mixture.box_calibration import box_columns, detected_factors
from camnet.trackers.mixture.boxes import BoxScan, updated_by_boxes
from camnet.trackers.mixture.calibration import uncalibrated
from camnet.trackers.mixture.hypotheses import (
    BOX_WIDTH,
    ID,
    STATURE,
    WIDTH,
    as_people,
    track_offsets,
)
from camnet.trackers.mixture.model import Factors, MixtureModel, Sensors, sensor_at
from camnet.trackers.mixture.points import (
    PointScans,
    point_scans,
    scan_of,
    updated_by_points,
    updated_in_turn,
)
from camnet.trackers.mixture.step import SURVIVAL
from camnet.trackers.mixture.update import room_for_pairs
from camnet.trackers.pd.factors import PdFactors, Sight, factors_in

OPENING = 1.0
"""Seconds from the start, in which people are found anywhere as readily as at the edges."""
NO_BOXES, NO_SCORES = np.empty((0, 4)), np.empty(0)


class Assumptions(NamedTuple):
    """What one step's scans share. Each scan updates `calibration` and `gallery`."""

    time: float
    model: MixtureModel
    sensors: Sensors
    calibration: Floats
    gallery: Gallery | None


class Hints(NamedTuple):
    """What Python has worked out for one scan. An empty array stands for nothing."""

    visibility: Floats
    """With a user's model of P_D, each hypothesis's row of `visibility`."""
    appearance: Floats


NO_HINTS = Hints(np.empty((0, 3)), np.empty((0, 0)))


@kernel
def _seen(hypotheses: Floats, sight: Sight, camera: int, hints: Hints) -> Floats:
    """Each hypothesis's row of `visibility`, in a camera."""
    if len(hints.visibility):
        return hints.visibility
    return factors_in(sight, camera, as_people(hypotheses), len(hypotheses))


@kernel
def _by_points(
    hypotheses: Floats,
    model: MixtureModel,
    sensors: Sensors,
    calibration: Floats,
    sight: Sight,
    hints: Hints,
    scans: PointScans,
) -> tuple[Floats, Pairs]:
    """The hypotheses after each scan in turn, and the last one's gated pairs."""
    pairs = room_for_pairs(0, 0)
    for index, camera in enumerate(scans.camera):
        sensor = sensor_at(sensors, calibration, camera, scans.interval[index], model.step)
        factors = Factors(_seen(hypotheses, sight, camera, hints)[:, FACTOR].copy(), hints[1])
        scan = scan_of(scans, index)
        hypotheses, pairs = updated_by_points(hypotheses, model, sensor, factors, scan)
    return hypotheses, pairs


@kernel
def _by_boxes(
    hypotheses: Floats,
    model: MixtureModel,
    sensors: Sensors,
    calibration: Floats,
    sight: Sight,
    hints: Hints,
    scans: PointScans,
    boxes: tuple[Floats, Floats, Floats, Ints],
) -> tuple[Floats, Pairs]:
    """The same, given the `boxes`' pixels and scores, and the interiors' edges and offsets."""
    pairs, (pixels, scores, edges, offsets) = room_for_pairs(0, 0), boxes
    for index, camera in enumerate(scans.camera):
        sensor = sensor_at(sensors, calibration, camera, scans.interval[index], model.step)
        seen, (ids, places, _) = _seen(hypotheses, sight, camera, hints), scan_of(scans, index)
        factors = Factors(detected_factors(sensor.calibration, seen[:, FACTOR].copy()), hints[1])
        rows = slice(scans.offsets[index], scans.offsets[index + 1])
        own, interior = sight.cameras[camera:], edges[offsets[camera, 0] : offsets[camera + 1, 0]]
        scan = BoxScan(ids, places, pixels[rows], scores[rows], own, interior, seen)
        hypotheses, pairs = updated_by_boxes(hypotheses, model, sensor, factors, scan)
    return hypotheses, pairs


class ScanUpdate(ABC):
    """The update of the hypotheses by scans, and the constants that suit their detections."""

    survival: ClassVar[float] = SURVIVAL
    miss_evidence: ClassVar[float] = 1.0

    def __init__(self, context: TrackerContext, pd_factors: PdFactors) -> None:
        self._context, self._pd_factors = context, pd_factors

    def uncalibrated(self) -> Floats:
        """Each sensor's row of the calibration, before anything is learnt."""
        return uncalibrated(self._context.independent_sensors.noise_rows)

    def new_hypotheses(self, means: Floats) -> Floats:
        """A row for each of these states, with a new track's covariance."""
        return new_rows(means, self._context.initial_covariance, WIDTH)

    def learnt_factors(self, calibration: Floats, visibility: Floats) -> Floats:
        """The factor on P_D for each row of `visibility`, given a camera's row of `calibration`."""
        return visibility[:, FACTOR].copy()

    def __call__(self, hypotheses: Floats, given: Assumptions, scans: Scans, ids: Ints) -> Floats:
        """The hypotheses after simultaneous scans, whose detections are named `ids`."""
        gallery, features = given.gallery, scans.detections.features
        has_model = self._context.own_pd is not None
        if not (has_model or (gallery and features is not None)):
            return self._updated(hypotheses, given, scans, ids, NO_HINTS)[0]
        offsets, base = scans.offsets.tolist(), scans.offsets[0]
        for index, camera in enumerate(scans.camera.tolist()):
            first, stop = offsets[index : index + 2]
            names, (seen, ratios) = ids[first - base : stop - base], NO_HINTS
            if has_model:
                seen = self._pd_factors(camera, as_people(hypotheses))
            if gallery and features is not None and len(names):
                tracks = hypotheses[track_offsets(hypotheses)[:-1], ID].astype(np.int64)
                ratios = gallery.ratios(tracks, camera, own := features[first:stop])
            scan, hints = scans.between(index, index + 1), Hints(seen, ratios)
            hypotheses, pairs = self._updated(hypotheses, given, scan, names, hints)
            if gallery and ratios is not NO_HINTS.appearance:
                gallery.learn(tracks, camera, own, pairs, names)
        return hypotheses

    @abstractmethod
    def _updated(
        self, hypotheses: Floats, given: Assumptions, scans: Scans, ids: Ints, hints: Hints
    ) -> tuple[Floats, Pairs]:
        """The hypotheses after some scans, and the probability of each gated pair of the last."""


class PointUpdate(ScanUpdate):
    """The update by points on the ground."""

    def __call__(self, hypotheses: Floats, given: Assumptions, scans: Scans, ids: Ints) -> Floats:
        if given.gallery or self._pd_factors.matter:
            return super().__call__(hypotheses, given, scans, ids)
        points = point_scans(scans, ids)
        return updated_in_turn(hypotheses, given.model, given.sensors, given.calibration, points)

    def _updated(
        self, hypotheses: Floats, given: Assumptions, scans: Scans, ids: Ints, hints: Hints
    ) -> tuple[Floats, Pairs]:
        sight, points = self._pd_factors.sight, point_scans(scans, ids)
        return _by_points(hypotheses, *given[1:4], sight, hints, points)


class BoxUpdate(ScanUpdate):
    """The update by boxes, with which each hypothesis also holds its person's height.

    People are followed until they are well outside the area, so they seldom just vanish. And a
    detector that misses someone in one frame tends to miss them in the next.
    """

    survival, miss_evidence = 0.999, 0.6

    def __init__(self, context: TrackerContext, pd_factors: PdFactors, kind: Boxes) -> None:
        super().__init__(context, pd_factors)
        self._interior = kind.interior

    def uncalibrated(self) -> Floats:
        sensor, detectors = self._context.sensor, self._context.detectors.cameras
        false_per_scan = sensor.clutter_density * view_areas(sensor.views)
        return np.hstack([super().uncalibrated(), box_columns(detectors, false_per_scan)])

    def new_hypotheses(self, means: Floats) -> Floats:
        rows = new_rows(means, self._context.initial_covariance, BOX_WIDTH)
        rows[:, STATURE : STATURE + 2] = HEIGHT, HEIGHT_DEVIATION**2
        return rows

    def learnt_factors(self, calibration: Floats, visibility: Floats) -> Floats:
        return detected_factors(calibration, super().learnt_factors(calibration, visibility))

    def _updated(
        self, hypotheses: Floats, given: Assumptions, scans: Scans, ids: Ints, hints: Hints
    ) -> tuple[Floats, Pairs]:
        seen, (edges, _, offsets) = scans.detections, self._interior
        pixels = NO_BOXES if seen.box is None else seen.box
        scores = NO_SCORES if seen.score is None else seen.score
        boxes = pixels, scores, edges if given.time > OPENING else edges[:0], offsets
        sight, points = self._pd_factors.sight, point_scans(scans, ids)
        return _by_boxes(hypotheses, *given[1:4], sight, hints, points, boxes)


def scan_update(context: TrackerContext, pd_factors: PdFactors) -> ScanUpdate:
    """The update whose likelihood suits the context's kind of detection."""
    if isinstance(context.detection_kind, Boxes):
        return BoxUpdate(context, pd_factors, context.detection_kind)
    return PointUpdate(context, pd_factors)
