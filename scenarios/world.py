"""A scenario's targets and sensors, ready to draw any number of worlds."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import shapely

from camnet.scenarios.deployment import Deployment
from camnet.scenarios.imaging import SilhouetteSensors
from camnet.scenarios.io.recordings import read_paths
from camnet.scenarios.limits import MAX_CLUTTER_PER_SCAN, MAX_PIXELS_IN_RUN, MAX_ROWS, refuse_over
from camnet.scenarios.schema.scenario import MAX_TARGETS, Scenario
from camnet.scenarios.sensors import TrueSensors, sensors_of
from camnet.scenarios.visiting import visitors_of
from camnet.sim.arrays import Floats, Ints
from camnet.sim.cameras.boxes import BoxDetector, Habits
from camnet.sim.cameras.capture import Appearance, Detector, SimulatedCameras
from camnet.sim.cameras.faults import USUAL_SIZES, SimulatedFault
from camnet.sim.cameras.points import PointDetector
from camnet.sim.cameras.timing import IN_STEP_TIMING
from camnet.sim.errors import InputError, blame
from camnet.sim.models.motion import MotionModel
from camnet.sim.models.sensor import SensorModel
from camnet.sim.random import Streams
from camnet.sim.types import Clock
from camnet.sim.world.geometry import view_areas
from camnet.sim.world.postures import Postures
from camnet.sim.world.random_walk import RandomWalkers
from camnet.sim.world.targets import GroundTruth
from camnet.sim.world.visitors import Visitors
from camnet.trackers.motion_models import motion_model

LARGE_WORLD = 30_000_000
"""A world whose true states times its scans per step come to more is drawn in parts."""
PART_ROWS, LEAST_PART_STEPS = 400_000, 8
"""A part has about so many scans, true states and detections together."""


def world_key(scenario: Scenario) -> str:
    """A key that is equal for scenarios that give the same world under the same seed."""
    tables = {"area", "time", "cameras", "targets", "sensing", "faults"}
    if scenario.sensing.source == "silhouettes":
        tables |= {"silhouettes", "detector"}
        down = [outage for outage in scenario.network.outages if outage.camera is not None]
        return scenario.model_dump_json(include=tables) + repr(down)
    return scenario.model_dump_json(include=tables)


def targets_motion(scenario: Scenario) -> MotionModel:
    """How a scenario's random targets move."""
    keys = scenario.targets
    with blame(f"{scenario.source}: targets.motion"):
        return motion_model(keys.motion, keys.process_noise, keys.turn_rate)


class World:
    """Draws the targets and the scans of a scenario."""

    def __init__(
        self, scenario: Scenario, deployment: Deployment, sensors: TrueSensors | None = None
    ) -> None:
        sensors = sensors or sensors_of(scenario, deployment)
        targets, time = scenario.targets, scenario.time
        self._source, self._sensing = scenario.source, scenario.sensing
        self._enabled = [camera.enabled for camera in scenario.listed_cameras]
        self._targets: GroundTruth | RandomWalkers | Visitors
        self._names: Sequence[str] | None = None
        self._postures = _postures_of(scenario)
        if targets.paths is not None:
            with blame(f"{scenario.source}: targets.paths"):
                self._targets, self._names, self.clock = read_paths(
                    targets, deployment, time.step, time.steps
                )
            self.true_states = len(self._targets.states)
        else:
            assert time.steps is not None
            self._targets = _simulated_targets(scenario, deployment)
            self.clock = Clock(0.0, time.step, time.steps)
            self.true_states = self._targets.expected_states()
            with blame(f"{scenario.source}: targets.arrivals"):
                arrivals = targets.arrivals * time.step * time.steps
                refuse_over(arrivals, MAX_TARGETS, "targets", "the rate is per second")

        steps, present = self.clock.steps, self.true_states / self.clock.steps
        frames = time.step / np.array([each.timing.period(time.step) for each in scenario.cameras])
        ground = shapely.area(shapely.clip_by_rect(deployment.shapes, *scenario.area.bounds))
        seen = frames * present * np.minimum(ground / deployment.walls.floor.area, 1)
        self.scans_per_step, self.detections_per_step = float(frames.sum()), present
        """On average."""
        self.cameras = _cameras_of(scenario, deployment, sensors, self.clock)
        """As they are installed."""
        if masks := scenario.sensing.source == "silhouettes":
            pixels = sum(math.prod(lens.size) for lens in deployment.rig.lenses) * steps
            with blame(scenario.source):
                advice = "lower time.steps or cameras.*.image_size"
                refuse_over(pixels, MAX_PIXELS_IN_RUN, "pixels to draw", advice)
        else:
            false = float(frames @ _clutter_per_scan(scenario, sensors.model))
            self.detections_per_step = false + float(sensors.model.detection_rate @ seen)
        self.part_steps = steps
        """How many steps are drawn at a time."""
        is_plain = isinstance(self._targets, RandomWalkers) and targets.boundary != "redraw"
        is_plain &= not (masks or any(camera.clock_error for camera in scenario.cameras))
        is_plain &= not (targets.postures or any(each.kind == "clock" for each in scenario.faults))
        if is_plain and self.scans_per_step * self.true_states > LARGE_WORLD:
            rows = self.scans_per_step + present + self.detections_per_step
            self.part_steps = min(max(int(PART_ROWS / rows), LEAST_PART_STEPS), steps)
        self._is_fast = frames.max() > 1
        self.refuse_holding(self.part_steps)

    @property
    def is_in_parts(self) -> bool:
        return self.part_steps < self.clock.steps

    @property
    def has_fixed_lives(self) -> bool:
        """Whether each target begins and ends at the same steps, whatever the seed."""
        if isinstance(targets := self._targets, RandomWalkers):
            return not (targets.arrivals or targets.boundary == "leave")
        return isinstance(targets, GroundTruth)

    def refuse_holding(self, steps: int) -> None:
        """Refuse a world that is too large for so many of its steps to be in memory."""
        present = self.true_states / self.clock.steps
        with blame(self._source):
            rows = max(self.scans_per_step, self.detections_per_step, present) * steps
            advice = "lower time.steps, targets.count, layout.count or sensing.clutter_density"
            advice += ", or cameras.*.frame_rate" * bool(self._is_fast)
            refuse_over(rows, MAX_ROWS, "scans, detections or true states", advice)
            if self._sensing.feature_quality is not None:
                numbers = self.detections_per_step * steps * self._sensing.feature_length
                advice = "lower time.steps or sensing.feature_length"
                refuse_over(numbers, 5 * MAX_ROWS, "numbers in features", advice)

    @property
    def motion(self) -> MotionModel | None:
        """How its targets move; None if they follow recorded paths, or stop now and then."""
        is_known = isinstance(self._targets, RandomWalkers) and not self._postures.kinds
        return self._targets.motion if is_known else None  # type: ignore[union-attr]

    def streams(self, seed: int) -> Streams:
        """The random streams to draw one world from."""
        return Streams(seed, self._enabled)

    def names_of(self, paths: GroundTruth) -> Sequence[str]:
        return self._names or [str(target) for target in range(len(paths.first))]

    def draw_paths(self, streams: Streams) -> GroundTruth:
        """Every target's whole path."""
        if isinstance(self._targets, GroundTruth):
            return self._targets
        with blame(self._source):
            paths, clock = self._targets.draw(streams), self.clock
        if self._postures.kinds:
            return self._postures.paused(paths, streams, clock.step, clock.steps)
        return paths

    def paths(self, streams: Streams, stepwise: bool) -> Callable[[range], GroundTruth]:
        """A function that gives paths which cover one range of steps after another.

        If they may be `stepwise`, those of a large world are drawn only as they are asked for.
        """
        if stepwise and self.is_in_parts and isinstance(self._targets, RandomWalkers):
            return self._targets.stepwise(streams)
        paths = self.draw_paths(streams)
        return lambda steps: paths


def _postures_of(scenario: Scenario) -> Postures:
    keys = scenario.targets
    return Postures(keys.postures, keys.posture_every, keys.posture_seconds)


def _faults_of(scenario: Scenario, sensors: TrueSensors, clock: Clock) -> Iterator[SimulatedFault]:
    """The faults of the cameras that are enabled."""
    names = {camera.name: index for index, camera in enumerate(scenario.cameras)}
    for keys in (each for each in scenario.faults if each.camera in names):
        camera, kind = names[keys.camera], keys.kind
        lens = sensors.lenses[camera] if sensors.lenses else None
        if kind == "image_size" and not lens:
            raise InputError(f"{scenario.source}: faults: image_size needs sensing.source = boxes")
        usual = 0.0 if kind == "clock" and keys.drift else USUAL_SIZES.get(kind, 0.0)
        end = math.inf if keys.end is None else keys.end
        times = keys.start - clock.start, end - clock.start
        size = usual if keys.size is None else keys.size
        x, y, _ = sensors.detectors.cameras["eye"][camera].tolist()
        yield SimulatedFault(camera, kind, *times, size, keys.drift or 0.0, (x, y), lens)


def _simulated_targets(scenario: Scenario, deployment: Deployment) -> RandomWalkers | Visitors:
    keys, time, walls = scenario.targets, scenario.time, deployment.walls
    if keys.are_visitors:
        with blame(f"{scenario.source}: targets.{'routes' if keys.routes else 'behaviour'}"):
            return visitors_of(scenario.area, walls, keys, time)
    assert keys.count is not None and time.steps is not None
    moving = keys.speed, targets_motion(scenario), keys.boundary
    place = scenario.area.bounds, walls
    return RandomWalkers(keys.count, keys.arrivals, *moving, *place, time.step, time.steps)


def _cameras_of(
    scenario: Scenario, deployment: Deployment, sensors: TrueSensors, clock: Clock
) -> SimulatedCameras | SilhouetteSensors:
    """A scenario's simulated cameras, of whichever source."""
    if scenario.sensing.source != "silhouettes":
        return simulated_cameras(scenario, sensors, clock)
    if scenario.faults:
        raise InputError(f"{scenario.source}: faults: need sensing.source = points or boxes")
    for camera in scenario.cameras:
        if camera.timing != IN_STEP_TIMING:
            raise InputError(
                f"{scenario.source}: cameras.{camera.name}: QM needs the cameras to be "
                "in step; remove frame_rate, phase and clock_error, or use sensing.source = points"
            )
    deployment.reporting(scenario.detector.min_views)  # refuses views with too little overlap
    return SilhouetteSensors(scenario, deployment, clock)


def _clutter_per_scan(scenario: Scenario, sensor: SensorModel) -> Floats:
    clutter = sensor.clutter_density * view_areas(sensor.views)
    camera = scenario.cameras[int(clutter.argmax())]
    is_own = getattr(camera, "clutter_density") is not None  # noqa: B009
    table = f"cameras.{camera.name}" if is_own else "sensing"
    with blame(f"{scenario.source}: {table}.clutter_density"):
        advice = "the density is per square metre"
        refuse_over(clutter.max(), MAX_CLUTTER_PER_SCAN, "false detections in a scan", advice)
    return clutter


def detector_of(scenario: Scenario, sensors: TrueSensors) -> Callable[[Ints], Detector]:
    """What makes the simulated detector of some cameras, of points or of boxes."""
    models, postures = (sensors.model, sensors.detectors), _postures_of(scenario)
    if scenario.sensing.source != "boxes":
        return partial(PointDetector, *models, postures)
    settings = map(scenario.sensing.of, scenario.cameras)
    habits = [Habits(*(getattr(each, name) for name in Habits._fields)) for each in settings]
    return partial(BoxDetector, *models, sensors.lenses, habits, postures)


def simulated_cameras(scenario: Scenario, sensors: TrueSensors, clock: Clock) -> SimulatedCameras:
    """The cameras of a scenario of points or boxes, ready to observe any paths on this clock."""
    sensing, appearance, detector = scenario.sensing, None, detector_of(scenario, sensors)
    if sensing.feature_quality is not None:
        appearance = Appearance(sensing.feature_quality, sensing.feature_length)
    timings = [camera.timing for camera in scenario.cameras]
    places = np.flatnonzero([camera.enabled for camera in scenario.listed_cameras])
    faults = list(_faults_of(scenario, sensors, clock))
    return SimulatedCameras(detector, timings, places, clock, appearance, faults)
