"""A scenario turned into its tracker's context, parameters and network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io.boxes import feet_of
from camnet.scenarios.limits import MAX_NODES, refuse_over
from camnet.scenarios.motors import motors_of, power_model
from camnet.scenarios.networks import network_of
from camnet.scenarios.schema.scenario import Scenario
from camnet.scenarios.schema.sensing import covariance
from camnet.scenarios.sensors import TrueSensors, sensors_of
from camnet.sim.arrays import Bools, Floats
from camnet.sim.cameras.motors import AWAKE, Motors
from camnet.sim.cameras.optics import CameraModel
from camnet.sim.cameras.points import each_in_view
from camnet.sim.detection_kinds import POINTS, Boxes, DetectionKind, Fused
from camnet.sim.energy import PowerModel
from camnet.sim.errors import InputError, blame
from camnet.sim.models.motion import MotionModel
from camnet.sim.models.sensor import SensorModel
from camnet.sim.network.topology import Network
from camnet.sim.protocols import Params, Tracker, TrackerContext
from camnet.sim.types import Detections, Scans, Tracks
from camnet.sim.world.geometry import FieldsOfView, ground_only, pack, view_areas
from camnet.trackers import registry
from camnet.trackers.control import policies
from camnet.trackers.control.policy import Policy
from camnet.trackers.health.monitor import Monitor
from camnet.trackers.motion_models import motion_model
from camnet.trackers.pd import own_models
from camnet.trackers.pd.model import as_square

# What a tracker assumes of QM, unless it is told otherwise.
QM_NOISE = (0.01, 0.01)
QM_DETECTION_RATE = 0.9
QM_FALSE_PER_FRAME = 0.2
LEAST_FALSE_BOXES = 0.1
"""Per frame: what a tracker expects unless more are stated. With none, it would take every stray
box for a person; with a real detector's, it would be slow to believe a good one."""

RIM = 0.3
"""Metres from the edge of the floor, or of all the views, within which people come into sight."""


@dataclass(frozen=True, eq=False)
class TrackingConfig:
    """Everything about a scenario's tracking that stays the same until a camera changes."""

    scenario: Scenario
    network: Network
    context: TrackerContext
    tracker_class: registry.TrackerClass
    params: Params
    sensors: TrueSensors
    poses: Floats
    """Each camera's `Pose`."""
    motors: Motors
    power: PowerModel
    policy: type[Policy] | None
    is_posed: bool = False
    """Whether a camera has turned, zoomed or moved since it was installed."""
    deployment: Deployment | None = None
    """The cameras as they stand, if they were posed and their views did not just go along."""

    @property
    def lenses(self) -> Sequence[CameraModel]:
        """Each camera's, if they report boxes."""
        return self.sensors.lenses

    @cached_property
    def is_awake(self) -> Bools:
        return self.poses[:, AWAKE] > 0

    @cached_property
    def acts(self) -> bool:
        """Whether simulated cameras may change in mid-run, so that steps are taken one by one."""
        return bool(self.policy or self.power.has_batteries or self.scenario.cameras_move)

    @cached_property
    def divides_tracks(self) -> bool:
        """Whether each track is reported by just one node."""
        return registry.divides_tracks(self.scenario.tracker.kind)

    @property
    def may_repeat_tracks(self) -> bool:
        """Whether different nodes may report one target under different names."""
        return self.context.births and not self.divides_tracks

    def new_tracker(self) -> Tracker:
        return registry.build(self.tracker_class, self.context, self.params)

    def new_monitor(self, is_simulated: bool) -> Monitor | None:
        """What watches the cameras' health, if anything does. QM watches its own views."""
        keys, is_fused = self.scenario.health, isinstance(self.context.detection_kind, Fused)
        may_fail = bool(self.scenario.faults) or not is_simulated
        if is_fused or not (may_fail if keys.watch is None else keys.watch):
            return None
        return Monitor(self.context, self.lenses, keys.drop)

    def check_may_move(self, detections: Detections) -> None:
        """Refuse a moving camera's boxes if they are tracked as points, by its installed pose."""
        if detections.box is not None and not self.lenses:
            raise InputError(
                f"{self.scenario.source}: boxes of cameras that move need full calibrations"
            )

    def prepared(self, scans: Scans) -> tuple[Scans, Scans]:
        """The scans without the boxes that are out of view, and those as the tracker gets them.

        For the tracker a box's position and covariance are those of the person that it shows. Such
        estimates, and a simulated camera's, give way to `tracker.measurement_noise`.
        """
        context, seen, given = self.context, scans.detections, scans
        measured = seen.cov
        if (boxes := seen.box) is not None and len(boxes):
            cameras = scans.per_detection(scans.camera)
            if self.deployment and self.lenses:  # a recording's were read at the installed poses
                feet = np.empty((len(boxes), 2))
                for camera in np.unique(cameras).tolist():
                    feet[cameras == camera] = feet_of(boxes[cameras == camera], self.lenses[camera])
                scans = scans._replace(detections=(seen := seen._replace(position=feet)))
            seen = context.detection_kind.placed(seen, cameras, context.detectors)
            kept = each_in_view(context.sensor.views, cameras, seen.position)
            kept |= np.isnan(boxes[:, 0])
            scans, given = scans.keeping(kept), scans._replace(detections=seen).keeping(kept)
        is_estimated = seen.cov is not measured or seen.origin is not None
        if is_estimated and len(seen.cov) and self.scenario.tracker.measurement_noise:
            noise = context.sensor.noise_rows[given.per_detection(given.camera)]
            given = given._replace(detections=given.detections._replace(cov=noise))
        if seen.features is not None and not registry.reads_features(self.tracker_class):
            given = given._replace(detections=given.detections._replace(features=None))
        return scans, given

    def reported(self, tracks: Tracks) -> Tracks:
        """The tracks less those that were found outside the area, where some kinds follow them."""
        if not self.context.births or self.context.detection_kind.margin == math.inf:
            return tracks
        low, high = np.reshape(self.scenario.area.bounds, (2, 2))
        return tracks.only(((low <= tracks.values[:, :2]) & (tracks.values[:, :2] <= high)).all(1))


def tracking_config(
    scenario: Scenario, deployment: Deployment, sensors: TrueSensors | None = None
) -> TrackingConfig:
    """The configuration, or an InputError if the scenario's tracker cannot work with it."""
    sensors = sensors or sensors_of(scenario, deployment)
    keys, step = scenario.tracker, scenario.time.step
    with blame(f"{scenario.source}: tracker.kind"):
        tracker_class = registry.find(keys.kind)
    with blame(f"{scenario.source}: tracker.options"):
        params = registry.params_of(tracker_class, dict(keys))
    if keys.births and not tracker_class.finds_targets:
        finders = " or ".join(k for k, each in registry.built_in().items() if each.finds_targets)
        raise InputError(
            f"{scenario.source}: tracker.births: {keys.kind} follows the tracks that it is "
            f"given and cannot find targets; use {finders}, or set births = false"
        )
    if registry.is_distributed(tracker_class) and not registry.divides_tracks(keys.kind):
        with blame(f"{scenario.source}: {keys.kind}"):
            refuse_over(len(deployment.names), MAX_NODES, "nodes", "use tracker.kind = regional")
    with blame(f"{scenario.source}: tracker.pd"):
        own_pd = own_models.find(keys.pd)
    with blame(f"{scenario.source}: control.policy"):
        policy = policies.find(scenario.control.policy)
    motors, power = motors_of(scenario, deployment), power_model(scenario)
    network = network_of(scenario, deployment, power.has_batteries)
    context = TrackerContext(
        deployment.names,
        **seeing(scenario, deployment, sensors),
        own_pd=own_pd,
        motion=_assumed_motion(scenario),
        area=pack([deployment.walls.floor]),
        links=network.links,
        step=step,
        initial_covariance=np.array(keys.initial_covariance),
        births=keys.births,
    )
    cameras = sensors, deployment.poses, motors, power, policy
    return TrackingConfig(scenario, network, context, tracker_class, params, *cameras)


def seeing(scenario: Scenario, deployment: Deployment, sensors: TrueSensors) -> dict[str, Any]:
    """The fields of a tracker's context that follow from the cameras' poses."""
    keys, detectors = scenario.tracker, sensors.detectors
    are_open = scenario.sensing.source == "points" and detectors.cameras["has_optics"].any()
    pd_views: Any = deployment.open_views if are_open else None
    if keys.pd == "square":
        pd_views = [view and as_square(view) for view in deployment.shapes]
    sensor, kind = _assumed_sensors(scenario, deployment, sensors.model)
    return {
        "sensor": sensor,
        "detection_kind": kind,
        "detectors": detectors if keys.visibility else detectors.unobstructed(),
        "pd_views": None if pd_views is None else pack(pd_views),
    }


def _assumed_motion(scenario: Scenario) -> MotionModel:
    keys, world = scenario.tracker, scenario.targets
    rate = world.turn_rate if keys.turn_rate is None else keys.turn_rate
    with blame(f"{scenario.source}: {'tracker' if keys.motion else 'targets'}.motion"):
        name, noise = keys.motion or world.motion, keys.process_noise or world.process_noise
        return motion_model(name, noise, rate)


def _interior(deployment: Deployment) -> FieldsOfView:
    covered = shapely.union_all(deployment.box_views) & deployment.walls.floor
    shapely.prepare(covered := covered.buffer(-RIM).simplify(RIM / 10))
    inner = [view if covered.contains(view) else view & covered for view in deployment.box_views]
    return pack([ground_only(each) for each in inner])


def _assumed_sensors(
    scenario: Scenario, deployment: Deployment, sensor: SensorModel
) -> tuple[SensorModel, DetectionKind]:
    """The tracker's model of the cameras, and the kind of detection that they report."""
    keys, ones, kind = scenario.tracker, np.ones(len(deployment.names)), POINTS
    if scenario.sensing.source == "silhouettes":
        reporting = deployment.reporting(scenario.detector.min_views)
        kind = Fused(pack([reporting.watched]))
        density = QM_FALSE_PER_FRAME / reporting.watched.area
        noise = ones[:, None, None] * covariance(QM_NOISE)
        sensor = SensorModel(
            pack(reporting.regions), noise, ones * QM_DETECTION_RATE, ones * density
        )
    if scenario.sensing.source == "boxes":
        kind = Boxes(_interior(deployment))
        stated = [scenario.sensing.of(each).clutter_density or 0 for each in scenario.cameras]
        least = LEAST_FALSE_BOXES / view_areas(sensor.views).clip(1e-6)
        sensor = sensor._replace(clutter_density=np.maximum(stated, least))
    if keys.measurement_noise is not None:
        sensor = sensor._replace(noise=ones[:, None, None] * covariance(keys.measurement_noise))
    for name in ("detection_rate", "clutter_density"):
        if (assumed := getattr(keys, name)) is not None:
            sensor = sensor._replace(**{name: ones * assumed})
    variances = sensor.noise.diagonal(axis1=1, axis2=2)
    if (least := variances[variances.min(axis=1).argmin()]).min() < 1e-12:
        raise InputError(
            f"{scenario.source}: tracker.measurement_noise: a tracker must assume some noise, "
            f"not {least.tolist()}; set it to at least 1e-12"
        )
    return sensor, kind
