"""`camnet.detect` and its result: the people in masks, videos or a simulated run."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from camnet.experiments.footage import FrameSearch
from camnet.experiments.metrics.matching import Positions
from camnet.experiments.results.csv_files import read_csv, write_csv
from camnet.experiments.results.folder import Folder
from camnet.experiments.results.health import read_health
from camnet.experiments.results.run import TABLES, as_ranges, read_summary, write_summary
from camnet.experiments.score import score_people, truth_of_images
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.imaging import SilhouetteSensors, detector_of
from camnet.scenarios.io.columns import Naming
from camnet.scenarios.io.forms import TableLike, UserTable
from camnet.scenarios.io.masks import write_masks
from camnet.scenarios.io.sources import read_positions
from camnet.scenarios.load import ScenarioLike, load
from camnet.scenarios.schema.scenario import Scenario
from camnet.scenarios.world import World
from camnet.sim.cameras.rig import Masks
from camnet.sim.engine import Progress
from camnet.sim.errors import InputError
from camnet.trackers.detectors.base import FrameResult

MAX_EXPLAINED = 50


class Explanation(NamedTuple):
    """One frame's masks and the detector's intermediate results, for plotting."""

    frame: int
    masks: Masks
    findings: FrameResult


@dataclass(frozen=True)
class DetectionResult:
    """The result of `detect`: a summary, and one row of `pedestrians` per person per frame."""

    scenario: Scenario = field(repr=False)
    summary: dict[str, Any]
    pedestrians: pd.DataFrame = field(repr=False)
    explanations: list[Explanation] = field(default_factory=list, repr=False)
    health: pd.DataFrame | None = field(default=None, repr=False)
    """Each camera's faults, if the cameras were watched."""

    def save(self, out: str | Path, force: bool = False) -> None:
        """Write the table, summary and scenario into a folder, which `camnet plot` can draw."""
        with Folder(Path(out), "detect", force) as folder, folder.writing(replace=True) as staging:
            self.write_into(staging)

    def write_into(self, directory: Path) -> None:
        """Write the result's files into an existing directory."""
        write_csv(self.pedestrians, directory / "pedestrians.csv")
        if self.health is not None:
            write_csv(self.health, directory / "health.csv")
        write_summary(self.summary, self.scenario, directory)


def read_detection(folder: Path) -> DetectionResult:
    """Open a folder that `camnet detect` wrote."""
    pedestrians = read_csv(folder / "pedestrians.csv", (), TABLES["pedestrians"])
    scenario, summary = load(folder / "scenario.toml"), read_summary(folder)
    return DetectionResult(scenario, summary, pedestrians, health=read_health(folder))


def detect(
    scenario: ScenarioLike,
    masks: str | Path | None = None,
    truth: TableLike | None = None,
    *,
    videos: str | Path | None = None,
    segment: str | Path | None = None,
    views: Collection[str] | None = None,
    truth_columns: Naming | None = None,
    frame_rate: float | None = None,
    explain: Collection[int] = (),
    save_masks: Path | None = None,
    progress: Progress | None = None,
) -> DetectionResult:
    """Find the people in a folder of masks, or of videos. With `truth`, score them too.

    `views` names the cameras to use. `explain` lists the frames to explain in a plot; by
    default, the one with most candidates. `frame_rate` is that of images and masks, which matters
    where cameras differ in rate or phase. `segment` is a semantic segmentation model, by its name
    on the Hugging Face Hub or its folder, which then makes the videos' masks.
    """
    scenario = load(scenario)
    search = FrameSearch(scenario, masks, videos, views, False, progress, frame_rate, segment)
    deployment = search.deployment
    check_frames(explain, search.source.frames)
    labelled = None
    if truth is not None:
        real = read_positions(UserTable(truth, "truth", truth_columns), lambda: deployment)
        if "frame" not in real.numbers:
            raise InputError(f"{real.path}: has no column frame; the header must name frame, x, y")
        labelled = truth_of_images(real, np.array(search.source.frames))

    frames, found, kept = [], [], []
    for frame, shots, findings in search:
        frame_masks = [shot.mask for shot in shots]
        frames.append(frame)
        found.append(findings.people)
        if frame in explain or not explain:
            kept.append(Explanation(frame, frame_masks, findings))
        if not explain:
            kept = [max(kept, key=lambda each: len(each.findings.candidates))]
        if save_masks:
            write_masks(save_masks, deployment.names, deployment.rig, frame, frame_masks)

    table = pd.DataFrame(np.concatenate(found), columns=["x", "y", "likelihood"])
    table.insert(0, "frame", np.repeat(frames, [len(people) for people in found]))
    summary = {"name": scenario.name, "frames": len(found), "pedestrians": len(table)}
    summary["first_frame"] = min(frames[0], 1)
    summary["image_frames"] = as_ranges(frames)
    if labelled is not None:
        people = Positions(table["frame"].to_numpy(), table[["x", "y"]].to_numpy())
        summary |= score_people(*labelled, people, scenario.metrics)
    summary["masks_left_out"] = search.left_out.total()
    summary["left_out_by_camera"] = dict(search.left_out)
    return DetectionResult(scenario, summary | search.summary(), table, kept, search.health)


def check_frames(wanted: Collection[int], frames: Collection[int]) -> None:
    """Raise an InputError unless the frames to explain exist and are few enough."""
    if len(wanted) > MAX_EXPLAINED:
        raise InputError(f"`explain`: at most {MAX_EXPLAINED} frames at a time")
    for frame in wanted:
        if frame not in frames:
            nearest = min(frames, key=lambda known: abs(known - frame))
            raise InputError(f"`explain`: there is no frame {frame}; the nearest is {nearest}")


class SimulatedMasks:
    """The masks of a simulated run, rendered again from its seed."""

    def __init__(self, scenario: Scenario) -> None:
        if scenario.sensing.source != "silhouettes":
            raise InputError(
                f"{scenario.source}: there are no masks to save or explain; "
                "set sensing.source=silhouettes"
            )
        self._scenario, self._deployment = scenario, Deployment(scenario)
        self._world = World(scenario, self._deployment)
        self.frames = range(self._world.clock.steps)

    def masks(self, frames: Iterable[int]) -> Iterator[tuple[int, Masks]]:
        """Yield each of these frames with its masks, one per camera."""
        streams = self._world.streams(self._scenario.seed)
        sensors = SilhouetteSensors(self._scenario, self._deployment, self._world.clock)
        return sensors.frames(self._world.draw_paths(streams), frames, streams)

    def explanations(self, frames: Collection[int]) -> Iterator[Explanation]:
        """Yield each frame's explanation. Its masks are overwritten when the next is made."""
        detector = detector_of(self._scenario, self._deployment)
        learns = detector.shifts is not None  # from all the frames before
        for frame, masks in self.masks(range(max(frames) + 1) if learns else frames):
            findings = detector.detect(masks)
            if frame in frames:
                yield Explanation(frame, masks, findings)

    def save(self, folder: Path) -> None:
        """Write every mask. A camera that is down gets an all-foreground mask, which is ignored."""
        blanks = [np.ones(lens.size[::-1], np.uint8) for lens in self._deployment.rig.lenses]
        for frame, masks in self.masks(self.frames):
            filled = [blank if m is None else m for m, blank in zip(masks, blanks, strict=True)]
            write_masks(folder, self._deployment.names, self._deployment.rig, frame, filled)
