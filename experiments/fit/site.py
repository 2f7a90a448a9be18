"""A recording of a site, and the tracker and the simulator applied to it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from camnet.experiments.fit.boxes import BoxEvidence, pair_boxes
from camnet.experiments.fit.evidence import Evidence, block_count, frames_by_camera
from camnet.experiments.fit.parameters import as_keys, scaled, unscaled
from camnet.experiments.fit.paths import tracked_paths, true_paths
from camnet.experiments.fit.points import PointEvidence
from camnet.experiments.loop import captured
from camnet.experiments.runner import Outcome, Runner
from camnet.experiments.sources import Playback
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io.labels import NOTHING_IGNORED
from camnet.scenarios.io.recordings import Recording
from camnet.scenarios.load import load
from camnet.scenarios.schema.scenario import Scenario
from camnet.scenarios.sensors import sensors_of
from camnet.scenarios.tracking import tracking_config
from camnet.scenarios.world import simulated_cameras
from camnet.sim.cameras.capture import Draws
from camnet.sim.random import Streams, seed_of_run
from camnet.sim.types import Scans
from camnet.sim.world.targets import GroundTruth
from camnet.trackers.health.faults import Fault, without_faulty
from camnet.trackers.health.judge import SETTLING

REFITS = 2
"""Without truth, points are tracked again so many times, each with what the last tracks showed."""


def with_camera_keys(scenario: Scenario, keys: Sequence[Mapping[str, Any]]) -> Scenario:
    """Return the scenario with these keys given to each of its cameras in turn."""
    pairs = zip(scenario.cameras, keys, strict=True)
    return load(scenario, {f"cameras.{c.name}.{k}": v for c, own in pairs for k, v in own.items()})


def tracked(scenario: Scenario, recording: Recording, cameras: Collection[str] = ()) -> Outcome:
    """Track a recording of all a scenario's cameras, or with `cameras` that of those alone."""
    if cameras:
        used = np.array([camera.name in cameras for camera in scenario.cameras])
        scans = recording.scans.only(used[recording.scans.camera])
        scans = scans._replace(camera=(used.cumsum() - 1)[scans.camera])
        recording = replace(recording, scans=scans)
        scenario = with_camera_keys(scenario, [{"enabled": each} for each in used.tolist()])
    return _runner_of(scenario).run(Playback(recording), scenario.seed)


def _runner_of(scenario: Scenario) -> Runner:
    return Runner(tracking_config(scenario, Deployment(scenario)))


class Site:
    """A recording, with the scenario that it was read with. `find_people` completes it."""

    paths: GroundTruth
    """The people's paths: the truth, or else the tracker's own tracks."""
    real: Sequence[Evidence]
    """Each camera's recorded detections, paired with the people on those paths."""

    def __init__(self, scenario: Scenario, deployment: Deployment, recording: Recording) -> None:
        self.scenario, self.deployment, self.recording = scenario, deployment, recording
        self.clock, self.has_truth = recording.clock, recording.truth is not None
        self.has_boxes = scenario.sensing.source == "boxes"
        known = recording.labelled
        self.labelled = np.ones(self.clock.steps, bool) if known is None else known
        self.blocks = block_count(self.labelled, self.clock)
        self._config = tracking_config(scenario, deployment)
        self._finder = Runner(self._config)
        views = deployment.box_views if self.has_boxes else deployment.shapes
        self.views = shapely.intersection(views, shapely.box(*scenario.area.bounds))
        """The part of the area that each camera sees."""
        self.faults: Sequence[Fault] = ()

    def leave_out_faults(self) -> None:
        """Set `faults`, and cut from the recording those that are no steady error."""
        kept = load(self.scenario, {"tracker.kind": "nearest"})
        self.faults = tracked(kept, replace(self.recording, truth=None)).faults or ()
        passing = (
            f for f in self.faults if f.start > SETTLING or f.fault in ("frozen", "image_size")
        )
        self.recording = replace(
            self.recording, scans=without_faulty(self.recording.scans, passing)
        )

    def find_people(self) -> None:
        """Set `paths` and `real`. Points track better with plain estimates than with a guess."""
        recording, truth = self.recording, self.recording.truth
        for refit in range(1 if self.has_truth or self.has_boxes else 1 + REFITS):
            if refit:
                plain = scaled(each.estimate() for each in self.real).assign(clock_error=np.nan)
                keys = [*map(as_keys, unscaled(plain))]
                self._finder = _runner_of(with_camera_keys(self.scenario, keys))
            if truth is None:
                self.paths = self.paths_found_in(recording)
            else:
                self.paths = true_paths(truth, self.labelled, self.clock)
            self.real = self.evidence(recording.scans, self.paths)

    def paths_found_in(self, recording: Recording) -> GroundTruth:
        """Return the paths that the tracker finds in the recording, or in a simulation of it."""
        tracks = self._finder.run(
            Playback(replace(recording, truth=None)), self.scenario.seed
        ).tracks
        return tracked_paths(tracks, self.clock)

    def simulated(self, scenario: Scenario, number: int) -> Recording:
        """Return what the cameras would record of the paths, with another scenario's sensors."""
        cameras = simulated_cameras(scenario, sensors_of(scenario, self.deployment), self.clock)
        paths, draws = self.paths, Draws(Streams(seed_of_run(scenario.seed, number)))
        scans = cameras.observe(paths, range(self.clock.steps), draws)
        everybody = replace(self.recording, truth=paths, ignored=NOTHING_IGNORED)
        return replace(everybody, scans=scans, targets=[*map(str, range(len(paths.first)))])

    def evidence(self, scans: Scans, paths: GroundTruth) -> Sequence[Evidence]:
        """Return each camera's detections, paired with the people on these paths."""
        scans, sensors = captured(scans, self._config, self.clock), self._config.sensors
        scans = scans.keeping(~np.isnan(scans.detections.position[:, 0]))
        recorded = frames_by_camera(sensors, paths, scans, self.labelled, self.clock)
        area, ground = self.scenario.area.bounds, shapely.area(self.views).tolist()
        if not self.has_boxes:
            noise = sensors.model.noise
            return [PointEvidence(f, noise[c], area, ground[c]) for c, f in enumerate(recorded)]
        boxes = [BoxEvidence(f, sensors, c, area, ground[c]) for c, f in enumerate(recorded)]
        pair_boxes(boxes, len(paths.first))
        return boxes
