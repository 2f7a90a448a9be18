"""Scoring one file of positions against another."""

import math
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from camnet.experiments.metrics.catalogue import as_nodes_means
from camnet.experiments.metrics.detection import (
    detection_counts,
    detection_metrics,
    without_distractors,
)
from camnet.experiments.metrics.fusion import best_estimates
from camnet.experiments.metrics.matcher import Matcher, node_means
from camnet.experiments.metrics.matching import Positions
from camnet.experiments.metrics.storage import Shelf
from camnet.experiments.results.folder import MANIFEST, read_manifest
from camnet.experiments.results.run import (
    TABLES,
    image_frames_in,
    read_summary,
    reading_in,
    with_nulls,
)
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io import plausibility
from camnet.scenarios.io.classes import Classes
from camnet.scenarios.io.columns import BOX, Naming
from camnet.scenarios.io.forms import TableLike, UserTable
from camnet.scenarios.io.frames import Reading, Span, first_frames, span_of, with_times
from camnet.scenarios.io.labels import (
    COARSER,
    FrameGrid,
    Labels,
    frame_gaps,
    grid_of_estimates,
    label_period,
    period_of_estimates,
)
from camnet.scenarios.io.mot import has_boxes
from camnet.scenarios.io.names import has_identities, number_targets, number_tracks
from camnet.scenarios.io.sources import read_positions
from camnet.scenarios.io.tables import Table, note, say_dropped
from camnet.scenarios.load import ScenarioLike, load
from camnet.scenarios.schema.metrics import MAX_ORDER, Metrics
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.arrays import Ints
from camnet.sim.errors import InputError
from camnet.trackers import registry

OTHER_CLOCK = 600
"""Files that are this many seconds apart were not written by one clock."""


def score(
    truth: TableLike,
    estimates: TableLike,
    radius: float | None = None,
    region: tuple[float, ...] | None = None,
    *,
    scenario: ScenarioLike | None = None,
    camera: str | None = None,
    classes: Classes | None = None,
    step: float | None = None,
    frame_rate: float | None = None,
    columns: Naming | None = None,
    truth_columns: Naming | None = None,
    ospa_cutoff: float | None = None,
    ospa_order: float | None = None,
) -> dict[str, Any]:
    """Detection metrics, OSPA and GOSPA, and identity metrics if both files name their targets.

    Each is None where undefined. Several nodes' estimates are scored as one answer if they have
    variances to choose it by, and otherwise the nodes' scores are averaged. If anything is
    left out of a file, such as boxes of other `classes` than people, `dropped` counts it.
    `step` is the time between the estimates' frames, and `frame_rate` is that of the files that
    count frames, by default 1 / `step`.
    `scenario` gives calibrations for image boxes, and defaults for `step` and `[metrics]`.
    For estimates in a folder of camnet's results, it is by default that folder's, and the truth's
    frames are read as the command that wrote the folder would read them.
    """
    folder = _results_holding(Path(estimates)) if isinstance(estimates, str | Path) else None
    if scenario is None and folder:
        scenario = folder / "scenario.toml"
    loaded = None if scenario is None else load(scenario)
    sizes = {"radius": radius, "step": step, "frame_rate": frame_rate, "ospa_cutoff": ospa_cutoff}
    for name, value in sizes.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"`{name}` must be a number above 0, not {value}")
    settings = _settings(
        loaded, radius=radius, region=region, ospa_cutoff=ospa_cutoff, ospa_order=ospa_order
    )
    deployment = cache(lambda: Deployment(loaded)) if loaded else None
    real = read_positions(UserTable(truth, "truth", truth_columns, camera, classes), deployment)
    found = read_positions(UserTable(estimates, "estimates", columns, camera, classes), deployment)
    if folder and "frame" in real.numbers and (images := image_frames_in(folder)) is not None:
        people = Positions(found.numbers["frame"].astype(np.int64), found.columns("xy"))
        metrics = score_people(*truth_of_images(real, images), people, settings)
        return metrics | _dropped(real, found)

    if folder and "time" not in found.numbers:
        found = replace(found, first_frame=read_summary(folder).get("first_frame"))
    reading = (reading_in(folder) if folder else None) or Reading(None, [])
    reading = reading._replace(frame_rate=frame_rate or reading.frame_rate)
    pace = _Pace(step, loaded.time.step if loaded else None, reading, is_own=bool(folder))
    files = _Comparison(real, found, pace)
    return with_nulls(files.metrics(settings, loaded)) | _dropped(files.truth, files.estimates)


def _settings(scenario: Scenario | None, **given: Any) -> Metrics:
    """The scenario's `[metrics]`, or the defaults, with those keys that the user has given."""
    region, order = given["region"], given["ospa_order"]
    if region is not None and not (len(region) == 4 and np.less(region[:2], region[2:]).all()):
        raise InputError("`region` must be x0,y0,x1,y1, with x0 < x1 and y0 < y1")
    if order is not None and not 1 <= order <= MAX_ORDER:
        raise InputError(f"`ospa_order` must be from 1 to {MAX_ORDER}, not {order}")
    stated = {name: value for name, value in given.items() if value is not None}
    return (scenario.metrics if scenario else Metrics()).model_copy(update=stated)


class _Comparison:
    """The two files on the estimates' frames. Making one tells the user what does not overlap."""

    def __init__(self, truth: Table, estimates: Table, pace: "_Pace") -> None:
        count, names, tracks = len(estimates.lines), number_tracks(estimates), None
        has_nodes = "node" in estimates.texts
        self._nodes = estimates.texts["node"][0] if has_nodes else np.zeros(count, np.int64)
        if has_identities(estimates):  # an estimate with no identity is a track by itself
            of_node = names * (self._nodes.max(initial=0) + 1) + self._nodes
            tracks = np.where(names < 0, -1 - np.arange(count), of_node)
        truth, estimates, grid, frames = _on_one_clock(truth, estimates, tracks, pace)
        self._labels, self._paths = labels_of(truth, grid)
        self._have_names = has_identities(truth) and tracks is not None
        if self._have_names:
            _check_once_per_frame(estimates, tracks, frames)
        if len(times := truth.numbers["time"]) and count:
            span = grid.time_of(np.array([frames.min(), frames.max()]))
            for each in plausibility.coverage_notes(self._labels, times, span, "estimates"):
                note(each)
        self._is_scored = self._labels.covers(frames)
        unlabelled = int((~self._is_scored).sum())
        unscored = +Counter({"rows in frames that the truth does not label": unlabelled})
        say_dropped(estimates.path, unscored)
        self._found = Positions(frames, estimates.columns("xy"), names)
        self.truth, self.estimates = truth, estimates.counting(unscored)

    def metrics(self, settings: Metrics, scenario: Scenario | None) -> dict[str, float]:
        """The metrics of the nodes' one answer, if it can be chosen, and their means over nodes."""
        table, found, whose = self.estimates, self._found, self._nodes
        is_divided = bool(scenario and registry.divides_tracks(scenario.tracker.kind))
        nodes = np.unique(whose).tolist()
        silent = 0 if is_divided else _silent_nodes(table, scenario)
        nodes += [max(nodes, default=0) + 1 + each for each in range(silent)]
        can_choose = is_divided or (self._have_names and "var_x" in table.numbers)
        if not ("node" in table.texts and can_choose):
            return self._mean_over(nodes or [0], whose, settings)
        may_repeat = not is_divided and (scenario is None or scenario.tracker.births)
        values = np.nan_to_num(table.columns(TABLES["tracks"][3:]))
        answer = np.full(len(whose), -1)
        answer[best_estimates(found.frames, whose, found.names, values, may_repeat)] = 0
        metrics = self._mean_over([0], answer, settings)
        is_one = is_divided or not nodes  # each node has only its own part of the answer
        means = metrics if is_one else self._mean_over(nodes, whose, settings)
        return metrics | as_nodes_means(means)

    def _mean_over(self, nodes: list[int], whose: Ints, settings: Metrics) -> dict[str, float]:
        """The mean metrics of some nodes. `whose` has each estimate's node, or −1."""
        labels, truth, found = self._labels, self._paths, self._found
        ignored, whose = labels.ignored, np.where(self._is_scored, whose, -1)
        if _has_one_cameras_boxes(self.truth) and _has_one_cameras_boxes(self.estimates):
            # Distractors are then matched by overlap in the image, as in TrackEval.
            truth = truth._replace(points=labels.states[:, 2:])
            found = found._replace(points=self.estimates.columns(BOX))
            ignored = ignored._replace(points=labels.ignored_states[:, 2:])
        whose = without_distractors(truth, ignored, found, whose, settings.radius)
        return _means(self._paths, self._found, whose, nodes, settings, self._have_names)


def _means(
    truth: Positions,
    found: Positions,
    whose: Ints,
    nodes: list[int],
    settings: Metrics,
    identities: bool,
) -> dict[str, float]:
    """All the metrics, as means over `nodes`. `whose` has each estimate's node, or −1."""
    counts = (detection_counts(truth, found.only(whose == node), settings) for node in nodes)
    rows = [detection_metrics(each, settings.radius) for each in counts]
    means = node_means({name: [row[name] for row in rows] for name in rows[0]}, [1] * len(nodes))
    matcher = Matcher(settings, nodes, Shelf(), identities, mot=identities)
    matcher.add(truth, found, whose)
    return {name: float(mean) for name, mean in means.items()} | matcher.finish()[0]


def _dropped(truth: Table, estimates: Table) -> dict[str, Any]:
    """The entry of the scores that counts what was left out of each file, if anything was."""
    tables = {"truth": truth, "estimates": estimates}
    counts = {role: dict(table.dropped) for role, table in tables.items() if table.dropped}
    return {"dropped": counts} if counts else {}


def labels_of(truth: Table, grid: FrameGrid) -> tuple[Labels, Positions]:
    """A table of truth at a grid's frames. Its column `time` is in the grid's units."""
    targets = None
    if has_identities(truth):
        targets, names = number_targets(truth)
        plausibility.check_one_place(truth, targets, names)
    labels = Labels(truth, targets, truth.columns(["x", "y", *BOX]), grid)
    who = np.full(len(labels.rows), -1) if targets is None else targets[labels.rows]
    return labels, Positions(labels.frames, labels.states[:, :2], who)


def truth_of_images(truth: Table, frames: Ints) -> tuple[Labels, Positions]:
    """The truth to score a detector on, which had images of these ascending frames.

    Among the images, only their frames count. Before and after them the truth is missed, at the
    rate at which the images sample it.
    """
    images = Span(frames[0], frames[-1], in_frames=False)
    shift = first_frames([span_of(truth), images], 1)[0] if frames[0] == 0 else 0
    truth = truth.with_numbers(time=truth.numbers["frame"] - shift)
    labels, people = labels_of(truth, FrameGrid.regular(0, 1))
    if not len(labelled := np.unique(people.frames)):
        return labels, people
    if not len(seen := np.flatnonzero(np.isin(labelled, frames))):
        raise InputError(f"{truth.path}: none of its frames is among the masks; number them alike")
    stride = int(np.median(np.diff(seen))) if len(seen) > 1 else 1
    before, after = labelled[seen[0] :: -stride], labelled[seen[-1] :: stride]
    missed = np.append(before[before < frames[0]], after[after > frames[-1]])
    if len(missed):
        note(f"The truth runs on beyond the images: {len(missed)} frames count as missed.")
    if skipped := len(labelled) - len(seen) - len(missed):
        note(f"{skipped} labelled frames have no images, and are not scored.")
    return labels, people.only(np.isin(people.frames, np.append(labelled[seen], missed)))


def score_people(
    labels: Labels, truth: Positions, people: Positions, settings: Metrics
) -> dict[str, Any]:
    """The detection metrics of the people that a detector found."""
    found = people._replace(names=np.full(len(people.frames), -1))
    nodes = np.where(labels.covers(people.frames), 0, -1)
    nodes = without_distractors(truth, labels.ignored, found, nodes, settings.radius)
    return with_nulls(_means(truth, found, nodes, [0], settings, identities=False))


def _has_one_cameras_boxes(table: Table) -> bool:
    cameras = len(np.unique(table.texts["camera"][0])) if "camera" in table.texts else 1
    return cameras <= 1 and has_boxes(table) and not np.isnan(table.columns(BOX)).any()


def _results_holding(file: Path) -> Path | None:
    """The folder of camnet's results that wrote this file, if one did."""
    if not (file.parent / MANIFEST).is_file():
        return None
    manifest = read_manifest(file.parent)
    is_own = manifest.kind in ("run", "track", "detect") and file.name in manifest.files
    return file.parent if is_own and (file.parent / "scenario.toml").is_file() else None


class _Pace(NamedTuple):
    """What is known of the estimates' frames, beside what their file shows."""

    step: float | None
    """The time between frames, if the user gave it."""
    scenario_step: float | None
    reading: Reading
    is_own: bool
    """Whether camnet made the estimates, at the scenario's step."""


def _on_one_clock(
    truth: Table, estimates: Table, tracks: Ints | None, pace: _Pace
) -> tuple[Table, Table, FrameGrid, Ints]:
    """Both tables with a `time`, the estimates' grid, and each estimate's frame on it.

    Tables that both count frames need no step: their `time` is then in frames.
    """
    tables = [truth, estimates]
    has_times = all("time" in table.numbers for table in tables)
    rate, inputs = pace.reading
    rates = {rate or table.frame_rate for table in tables} - {None}
    if not has_times and all("frame" in table.numbers for table in tables) and len(rates) < 2:
        truth, estimates = (
            table.with_numbers(time=table.numbers["frame"] - first)
            for table, first in zip(tables, first_frames(list(map(span_of, tables))), strict=True)
        )
        grid = FrameGrid.regular(0, 1)
        return truth, estimates, grid, grid.nearest(estimates.numbers["time"])

    step, counts_frames = pace.step or pace.scenario_step, "time" not in estimates.numbers
    if inputs:  # as `track` reads the truth: beside its inputs, and not beside its tracks
        (truth,) = with_times([truth], step, rate, inputs)
    else:
        truth, estimates = with_times(tables, step if len(estimates.lines) else step or 1, rate)
    times, labelled = estimates.numbers["time"], truth.numbers["time"]
    plausibility.check_clocks(truth, times, "estimates", OTHER_CLOCK)
    if not len(times):  # every label is missed, so any grid that keeps the labels apart will do
        labelled = np.append(labelled, [0] * (not len(labelled)))
        period = period_of_estimates(frame_gaps(labelled, None), None, None)
        grid, _ = grid_of_estimates(labelled, None, period)
        return truth, estimates, grid, grid.nearest(times)

    own_rate = (rate or estimates.frame_rate or truth.frame_rate) if counts_frames else None
    if not pace.step and (pace.is_own or counts_frames):
        grid = FrameGrid.regular(times.min(), 1 / own_rate if own_rate else step or 1)
        return truth, estimates, grid, grid.nearest(times)

    gaps = frame_gaps(times, tracks)
    if stated := pace.step or (estimates.frame_rate and 1 / estimates.frame_rate):
        period = period_of_estimates(gaps, stated, None)
        period = stated if period > COARSER * stated else period
    else:
        targets = number_targets(truth)[0] if has_identities(truth) else None
        period = period_of_estimates(gaps, label_period(labelled, targets), pace.scenario_step)
    return truth, estimates, *grid_of_estimates(times, tracks, period)


def _silent_nodes(estimates: Table, scenario: Scenario | None) -> int:
    """How many of the scenario's cameras are nodes that gave no estimate at all."""
    cameras = {camera.name for camera in scenario.cameras} if scenario else set()
    nodes = set(estimates.texts["node"][1]) if "node" in estimates.texts else set()
    return len(cameras - nodes) if nodes and nodes <= cameras else 0


def _check_once_per_frame(table: Table, tracks: Ints | None, frames: Ints) -> None:
    assert tracks is not None
    order = np.lexsort((tracks, frames))
    if (twice := (np.diff(tracks[order]) == 0) & (np.diff(frames[order]) == 0)).any():
        raise table.error(
            order[twice.argmax() + 1],
            "a target has two rows in one frame; keep one, or remove the column target",
        )
