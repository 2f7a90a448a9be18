"""A detector on recorded masks or videos, frame by frame, as `detect` and `track` both use it."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from camnet.experiments.results.health import health_table
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.imaging import detector_of
from camnet.scenarios.io.alignment import MISSING, Pacing
from camnet.scenarios.io.columns import feature_names
from camnet.scenarios.io.frames import check_frame_rate
from camnet.scenarios.io.labels import FrameGrid
from camnet.scenarios.io.masks import MaskFolder
from camnet.scenarios.io.segmentation import Segmenter, check_segment
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.cameras.rig import Masks, Shot
from camnet.sim.engine import Progress
from camnet.sim.errors import InputError, blame, suggest
from camnet.sim.types import Clock
from camnet.trackers.detectors.base import FrameResult
from camnet.trackers.detectors.colours import centre, colours_of
from camnet.trackers.health.mask_monitor import MaskMonitor

if TYPE_CHECKING:
    from camnet.scenarios.io.videos import VideoFolder

FEWEST_ROWS, FEWEST_ROWS_TO_SEGMENT = 270, 512
"""The least to which a video's pictures are reduced."""


class FrameSearch:
    """The search of a recording. Iterating gives each frame's number, shots and findings.

    A file that fails part of the way ends them, so that the frames before it are not lost.
    """

    def __init__(
        self,
        scenario: Scenario,
        masks: str | Path | None,
        videos: str | Path | None,
        views: Collection[str] | None = None,
        on_steps: bool = False,
        progress: Progress | None = None,
        frame_rate: float | None = None,
        segment: str | Path | None = None,
    ) -> None:
        """With `on_steps`, frames are numbered by the scenario's steps."""
        self._scenario, self._progress, self._folder = scenario, progress, masks or videos
        self.deployment = deployment = Deployment(scenario)
        rows = FEWEST_ROWS if segment is None else FEWEST_ROWS_TO_SEGMENT
        self._rig = deployment.rig.reduced(rows) if videos else deployment.rig
        self._detector = detector_of(scenario, deployment, self._rig)
        views = [name for name in views or deployment.names if name not in scenario.disabled_names]
        for name in views:
            if name not in deployment.names:
                raise InputError(f"`views`: no camera {name!r}; {suggest(name, deployment.names)}")
        if len(set(views)) < scenario.detector.min_views:
            raise InputError("`views`: names fewer cameras than detector.min_views; lower that")
        self.source = open_frames(scenario, deployment, masks, videos, views, on_steps, frame_rate)
        check_segment(segment, videos)
        self._segmenter = None if segment is None else Segmenter(segment)
        self.stopped: str | None = None
        """Why the frames ended early."""
        self.left_out, self.damaged = Counter[str](), Counter[str]()
        """By camera, the masks that had too much foreground, and the frames that were damaged."""
        slowest = max(each.period for each in self.source.timelines.values())
        self._clock = Clock(0.0, scenario.time.step if on_steps else slowest, 1)
        self._monitor = None
        if scenario.health.watch is not False:
            names, drops = deployment.names, scenario.health.drop
            self._monitor = MaskMonitor(names, self._rig, self._detector, drops)

    @property
    def health(self) -> pd.DataFrame | None:
        """The cameras' faults so far, if they are watched."""
        names = self.deployment.names
        return self._monitor and health_table(self._monitor.judge.faults, names, self._clock)

    def shots(self) -> Iterator[tuple[int, list[Shot]]]:
        """Each moment's number and shots. Those of videos are no larger than is needed."""
        if isinstance(self.source, MaskFolder):
            return ((moment, [Shot(mask) for mask in masks]) for moment, masks in self.source)
        return self.source.shots([lens.size for lens in self._rig.lenses], self._segmenter)

    def __iter__(self) -> Iterator[tuple[int, list[Shot], FrameResult]]:
        names, aligned, found = self.deployment.names, self.source.aligned, 0
        log, outages = logging.getLogger("camnet"), self.deployment.outages(self._scenario)
        for note in self.source.notes + self._unused():
            log.warning("%s", note)
        try:
            for index, (frame, shots) in enumerate(self.shots()):
                due = (view for view, own in aligned.frames.items() if own[index] != MISSING)
                lost = (view for view in due if shots[view].mask is None and not shots[view].fault)
                self.damaged.update(names[view] for view in lost)
                masks: Masks = [shot.mask for shot in shots]
                if self._monitor:
                    time = frame * self._clock.step
                    are_up = outages.are_up(np.full(len(names), time), np.arange(len(names)))
                    with blame(f"{self._folder}: frame {frame}"):
                        masks = self._monitor.screen(time, shots, are_up)
                if sum(mask is not None for mask in masks) >= self._scenario.detector.min_views:
                    with blame(f"{self._folder}: frame {frame}"):
                        findings = self._detector.detect(masks)
                    self.left_out.update(names[view] for view in findings.left_out)
                    found += 1
                    used = [shot._replace(mask=m) for shot, m in zip(shots, masks, strict=True)]
                    yield frame, used, findings
                if self._progress:
                    self._progress(index + 1, len(self.source.frames))
        except InputError as error:
            if found < 2:
                raise
            self.stopped = f"{error}. The results are of the frames before that"
            log.warning("Stopped after %s frames.", f"{found:,}")
        for name, count in self.damaged.items():
            log.warning("%s was left out of %s frames, which are damaged.", name, f"{count:,}")
        for name, count in self.left_out.items():
            log.warning(
                "%s was left out of %s frames, for too much foreground.", name, f"{count:,}"
            )
        if not found:
            raise InputError(f"{self._folder}: too few cameras have frames that can be decoded")

    def _unused(self) -> list[str]:
        """A note of how many frames of each camera belong to no moment, if any do."""
        counts = [
            f"{unused:,} of {self.deployment.names[view]}'s {len(own.numbers):,}"
            for view, own in self.source.timelines.items()
            if (unused := len(own.numbers) - len(set(self.source.aligned.wanted(view))))
        ]
        note = "Frames not used, being between steps or at times when too few cameras have one"
        return [f"{note}: {', '.join(counts):.400}."] if counts else []

    def summary(self) -> dict[str, Any]:
        """What went wrong with the frames, and the views' shifts, for a result's summary."""
        about = {"damaged_frames": dict(self.damaged), "stopped": self.stopped}
        if (shifts := self._detector.shifts) is not None:
            names, turns = self.deployment.names, shifts.round(3).tolist()
            about["shifts"] = {names[view]: turns[view] for view in self.source.timelines}
        return {name: value for name, value in about.items() if value}

    def frame_numbers(self) -> list[FrameGrid]:
        """Each camera's frames as MOTChallenge numbers them: as they are, or from 1 if from 0."""
        lines = self.source.timelines.values()
        more = min(each.numbers[0] for each in lines) < 1
        return [FrameGrid(t.times, (t.numbers + more).round().astype(int), t.period) for t in lines]

    def detections(self) -> pd.DataFrame:
        """The people who are found, each by the camera that reports it, with any colours.

        Every camera's scan has an empty row, since the others cover for one that is left out.
        """
        reporting = self.deployment.reporting(self._scenario.detector.min_views)
        rows, up = [], [*self.source.timelines]
        has_pictures = not isinstance(self.source, MaskFolder)
        for frame, shots, findings in self:
            people, working = findings.people, np.array([each.mask is not None for each in shots])
            cameras = np.append(reporting.reporters(people[:, :2], working), up)
            if has_pictures:
                people = np.hstack([people, colours_of(findings, shots, self._rig.eyes)])
            seen = np.vstack([people, np.full((len(up), people.shape[1]), np.nan)])
            rows.append(np.column_stack([np.full(len(seen), frame), cameras, seen]))
        columns = ["time", "camera", "x", "y", "score", *feature_names(rows[0].shape[1] - 5)]
        centre((values := np.concatenate(rows))[:, 5:])
        table = pd.DataFrame(values, columns=columns)
        names = np.array(self.deployment.names, object)[table["camera"].astype(int)]
        return table.assign(time=table["time"] * self._scenario.time.step, camera=names)


def open_frames(
    scenario: Scenario,
    deployment: Deployment,
    masks: str | Path | None,
    videos: str | Path | None,
    views: Collection[str],
    on_steps: bool,
    frame_rate: float | None,
) -> "MaskFolder | VideoFolder":
    """The masks or the videos of some cameras, on their common clock."""
    check_frame_rate(frame_rate)
    if (folder := masks or videos) is None or None not in (masks, videos):
        raise InputError("give one folder, as either `masks` or `videos`")
    lenses = zip(deployment.names, map(deployment.lens, range(len(deployment.names))), strict=True)
    sizes = [lens.size if lens and name in views else None for name, lens in lenses]
    timings = [
        each.timing._replace(phase=each.timing.phase - (each.clock_offset or 0))
        for each in scenario.cameras
    ]
    least = min(scenario.detector.min_views, len(views))
    pacing = Pacing(timings, scenario.time.step, least, on_steps, frame_rate)
    if videos is None:
        return MaskFolder(Path(folder), deployment.names, sizes, pacing)
    try:
        from camnet.scenarios.io.videos import VideoFolder
    except ImportError:
        raise InputError("videos need PyAV and OpenCV: pip install 'camnet[video]'") from None
    return VideoFolder(Path(folder), deployment.names, sizes, pacing)
