"""Sensing through images: targets become masks, and a detector turns the masks into scans."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io.recordings import Imagery
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.cameras.capture import group_by_scan
from camnet.sim.cameras.points import rows_in_view
from camnet.sim.cameras.rig import Masks, Rig
from camnet.sim.cameras.silhouettes import MaskErrors, Renderer
from camnet.sim.engine import Progress
from camnet.sim.random import Streams
from camnet.sim.types import Clock, Detections, Scans
from camnet.sim.world.geometry import pack
from camnet.sim.world.targets import GroundTruth
from camnet.trackers.detectors.base import MaskDetector, Parameters
from camnet.trackers.detectors.khan import KhanDetector
from camnet.trackers.detectors.pom import PomDetector
from camnet.trackers.detectors.qm.detector import QmDetector

KINDS: dict[str, type[MaskDetector]] = {"qm": QmDetector, "pom": PomDetector, "khan": KhanDetector}


def detector_of(scenario: Scenario, deployment: Deployment, rig: Rig | None = None) -> MaskDetector:
    """A new detector of the scenario's kind, for its cameras or for a reduced `rig` of them."""
    keys = scenario.detector
    deployment.reporting(keys.min_views)  # refuses views that do not overlap enough
    tolerant = keys.chart and keys.refine if keys.tolerant is None else keys.tolerant
    settings = replace(Parameters(**dict(keys)), tolerant=tolerant)
    return KINDS[keys.kind](rig or deployment.rig, settings)


class SilhouetteSensors:
    """Simulated cameras that give masks. Each frame's are drawn, searched, and dropped."""

    def __init__(self, scenario: Scenario, deployment: Deployment, clock: Clock) -> None:
        self._scenario, self._deployment, self._clock = scenario, deployment, clock
        self._outages = deployment.outages(scenario)

    def new_detector(self) -> MaskDetector:
        """A detector that has learnt nothing, for one run."""
        return detector_of(self._scenario, self._deployment)

    def frames(
        self, truth: GroundTruth, steps: Iterable[int], streams: Streams
    ) -> Iterator[tuple[int, Masks]]:
        """Each of these steps with its masks. A camera that is down has None."""
        errors = MaskErrors(**self._scenario.silhouettes.model_dump())
        for step, masks in Renderer(self._deployment.rig, errors).frames(truth, steps, streams):
            times = self._clock.times(np.full(len(masks), step))
            are_up = self._outages.are_up(times, np.arange(len(masks)))
            yield step, [mask if up else None for mask, up in zip(masks, are_up, strict=True)]

    def observe(
        self,
        detector: MaskDetector,
        paths: GroundTruth,
        steps: range,
        streams: Streams,
        progress: Progress | None,
    ) -> tuple[Scans, Imagery]:
        """The detections in some steps, each in the scan of the camera that reports it."""
        deployment, min_views = self._deployment, self._scenario.detector.min_views
        cameras, reporting = len(deployment.names), deployment.reporting(min_views)
        found, scans, left_out, working = [], [], 0, np.ones((len(steps), cameras), bool)
        for frame, (step, masks) in enumerate(self.frames(paths, steps, streams)):
            findings, working[frame] = detector.detect(masks), [mask is not None for mask in masks]
            found.append(findings.people)
            reporters = reporting.reporters(findings.people[:, :2], working[frame])
            scans.append(frame * cameras + reporters)
            left_out += len(findings.left_out)
            if progress:
                progress(step + 1, self._clock.steps)
        people, truth = np.concatenate(found), paths.during(steps).counted_from(steps.start)
        order, offsets = group_by_scan(np.concatenate(scans), people[:, 0].argsort(), working.size)

        rows, row_offsets = rows_in_view(pack(deployment.rig.ground), truth.states)
        is_up = working[truth.labels()[0][rows], np.arange(cameras).repeat(np.diff(row_offsets))]
        views = np.bincount(rows[is_up], minlength=len(truth.states))
        sizes = [-(-lens.size[0] * lens.size[1] // 8) for lens in deployment.rig.lenses]
        imagery = Imagery(views >= min_views, int(working.sum(axis=0) @ sizes), left_out)
        time, camera = np.divmod(np.arange(steps.start * cameras, steps.stop * cameras), cameras)
        frames = time * self._clock.step, camera, np.full(len(camera), self._clock.step)
        seen = Detections(people[order, :2].copy(), score=people[order, 2])
        return Scans(*frames, offsets, seen), imagery
