"""The result of one run: its tables, and how they are saved and opened."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from camnet.experiments.metrics.catalogue import COUNTS
from camnet.experiments.metrics.fusion import best_estimates
from camnet.experiments.results.counts import COLUMNS as COUNT_TABLES
from camnet.experiments.results.counts import TEXT
from camnet.experiments.results.csv_files import Span, as_written, read_csv, write_csv
from camnet.experiments.results.folder import Folder, read_manifest
from camnet.experiments.results.health import read_health
from camnet.experiments.results.mot_files import read_mot_files, write_mot_files
from camnet.scenarios.io.forms import POSE
from camnet.scenarios.io.frames import Reading
from camnet.scenarios.io.recordings import STATE
from camnet.scenarios.limits import MAX_ROWS
from camnet.scenarios.load import load
from camnet.scenarios.schema.scenario import FORMAT, Scenario
from camnet.scenarios.writing import to_toml
from camnet.sim.arrays import Ints
from camnet.sim.energy import USES
from camnet.sim.errors import InputError
from camnet.trackers import registry

TABLES = {
    "tracks": ("time", "node", "target", *STATE, "var_x", "cov_xy", "var_y"),
    "detections": ("time", "camera", "x", "y"),
    "starts": ("time", "target", *STATE, "end"),
    "truth": ("time", "target", *STATE),
    "errors": ("time", "target", "error"),
    "traffic": ("node", "messages_sent", "bytes_sent", "lost", "late"),
    "pedestrians": ("frame", "x", "y", "likelihood"),
    "losses": ("time", "target", "cause", "x", "y", "held", "regained", "rival", "node", "nodes"),
    "over_time": ("time",),
    "health": ("camera", "fault", "start", "end", "detail"),
    "poses": ("time", "camera", *POSE),
    "energy": ("camera", *USES, "total"),
} | COUNT_TABLES
"""Each table's name, and the columns that it must have."""
ALWAYS = ("tracks", "detections", "starts", "traffic")
OVER_TIME = ("tracks", "detections", "truth", "errors")
"""The tables that have rows for each target at each time, in order of time."""
MOMENT_STEPS = 8
"""How far back the map of a large run looks."""


@dataclass(frozen=True)
class Result:
    """One run. The tables have the columns of the files of the same names."""

    kind: str
    """"run" if the world was simulated, "track" if it was recorded."""
    scenario: Scenario = field(repr=False)
    summary: dict[str, Any]
    """The metrics, each None where undefined."""
    tracks: pd.DataFrame = field(repr=False)
    detections: pd.DataFrame = field(repr=False)
    starts: pd.DataFrame = field(repr=False)
    traffic: pd.DataFrame = field(repr=False)
    """What each camera sent, and how many of the messages to it were lost or late."""
    truth: pd.DataFrame | None = field(default=None, repr=False)
    errors: pd.DataFrame | None = field(default=None, repr=False)
    """Each target's position error at each time, averaged over the nodes."""
    pedestrians: pd.DataFrame | None = field(default=None, repr=False)
    """What QM found, if the cameras gave silhouettes. A frame is a step, counted from 0."""
    track_boxes: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)
    """From boxes, videos or masks: each camera's frame, id, left, top, width, height of tracks."""
    losses: pd.DataFrame | None = field(default=None, repr=False)
    """When and where each target was lost, and why."""
    over_time: pd.DataFrame | None = field(default=None, repr=False)
    """The metrics at each step."""
    health: pd.DataFrame | None = field(default=None, repr=False)
    """Each camera's faults, if the cameras were watched, as those of a recording are."""
    poses: pd.DataFrame | None = field(default=None, repr=False)
    """Each camera's pose at each step, if any turned, zoomed, moved or slept."""
    energy: pd.DataFrame | None = field(default=None, repr=False)
    """Each simulated camera's joules, by use."""
    counts: pd.DataFrame | None = field(default=None, repr=False)
    """The people who crossed each of the area's lines."""
    visits: pd.DataFrame | None = field(default=None, repr=False)
    zones: pd.DataFrame | None = field(default=None, repr=False)
    """Each zone's number of visits, and their mean length."""
    occupancy: pd.DataFrame | None = field(default=None, repr=False)
    """The people in a zone, after each change."""
    flows: pd.DataFrame | None = field(default=None, repr=False)
    heat: pd.DataFrame | None = field(default=None, repr=False)
    """The seconds that people spent in each cell of the floor."""

    @property
    def is_part(self) -> bool:
        """Whether the run was made in parts. Those of OVER_TIME may then have few steps."""
        return "parts" in self.summary

    @cached_property
    def trajectories(self) -> pd.DataFrame:
        """The network's one answer: a row per track per step, from the node surest of it."""
        tracks, keys = self.tracks, self.scenario.tracker
        steps, nodes = (pd.factorize(tracks[name], sort=True)[0] for name in ("time", "node"))
        ids = pd.factorize(tracks["target"], sort=keys.births)[0]
        values = tracks[list(TABLES["tracks"][3:])].to_numpy(float)
        may_repeat = keys.births and not registry.divides_tracks(keys.kind)
        rows = best_estimates(steps, nodes, ids, values, may_repeat)
        return tracks.iloc[rows].drop(columns="node").reset_index(drop=True)

    @cached_property
    def synchronised_detections(self) -> pd.DataFrame:
        """The detections on the tracks' clock. `detections` has each camera's own timestamps."""
        return shifted(self.detections, self.scenario, -1)

    def save(self, out: str | Path, force: bool = False) -> None:
        """Write the tables, summary and scenario into a folder, which `camnet plot` can draw."""
        with Folder(Path(out), self.kind, force) as folder, folder.writing(replace=True) as place:
            self.write_into(place)

    def write_into(self, place: Path) -> None:
        """Write the result's files into an existing directory."""
        for name in TABLES:
            if (table := getattr(self, name)) is not None:
                write_csv(table, place / _file_name(self.kind, name))
        write_csv(self.trajectories, place / "trajectories.csv")
        write_mot_files(self.track_boxes, place)
        write_summary(self.summary, self.scenario, place)


def shifted(detections: pd.DataFrame, scenario: Scenario, sign: int) -> pd.DataFrame:
    """Detections with each camera's `clock_offset` added to their times, or with −1 subtracted."""
    offsets = {camera.name: camera.clock_offset or 0.0 for camera in scenario.cameras}
    if not any(offsets.values()):
        return detections
    ahead = detections["camera"].map(offsets).astype(float)
    return detections.assign(time=(detections["time"] + sign * ahead).round(9))


def write_summary(
    summary: dict[str, Any],
    scenario: Scenario,
    place: Path,
    others: Sequence[Scenario] = (),
    as_run: bool = True,
) -> None:
    """Write summary.json, and beside it the scenario that gives it and any that are compared."""
    versions = {"format_version": FORMAT, "camnet_version": version("camnet")}
    (place / "summary.json").write_text(json.dumps(versions | summary, indent=2) + "\n")
    (place / "scenario.toml").write_text(to_toml(scenario, as_run), encoding="utf-8")
    for number, other in enumerate(others, start=2):
        (place / f"scenario-{number}.toml").write_text(to_toml(other), encoding="utf-8")


def with_nulls(metrics: Mapping[str, float]) -> dict[str, Any]:
    """Metrics as summary.json has them: None for NaN, and without the counts behind them."""
    return {k: None if math.isnan(v) else v for k, v in metrics.items() if k not in COUNTS}


def read_summary(folder: Path) -> dict[str, Any]:
    """A folder's summary.json, without its versions."""
    with as_written(folder / "summary.json"):
        summary = dict(json.loads((folder / "summary.json").read_bytes()))
    return {key: value for key, value in summary.items() if not key.endswith("_version")}


def reading_in(folder: Path) -> Reading | None:
    """How the `track` that wrote this folder read frames. None if it does not say."""
    if (saved := read_summary(folder).get("read_as")) is None:
        return None
    with as_written(folder / "summary.json"):
        return TypeAdapter(Reading).validate_python(saved)


def as_ranges(frames: Iterable[int]) -> list[list[int]]:
    """Ascending frames in short, as a first, a last and a step for each evenly spaced run."""
    ranges: list[list[int]] = []
    for frame in frames:
        if ranges and (ranges[-1][0] == ranges[-1][1] or frame - ranges[-1][1] == ranges[-1][2]):
            ranges[-1][1:] = frame, frame - ranges[-1][1]
        else:
            ranges.append([frame, frame, 1])
    return ranges


def image_frames_in(folder: Path) -> Ints | None:
    """The frames that the `detect` that wrote this folder had images of, if it says."""
    if (saved := read_summary(folder).get("image_frames")) is None:
        return None
    with as_written(folder / "summary.json"):
        ranges = [range(first, last + 1, step) for first, last, step in saved]
        if not 0 < sum(map(len, ranges)) <= MAX_ROWS:
            raise ValueError("image_frames has no frames, or too many")
        return np.unique(np.concatenate([np.array(each, np.int64) for each in ranges]))


def read_result(path: str | Path) -> Result:
    """Open a folder that `camnet run`, `camnet track` or `Result.save` wrote."""
    return _read(Path(path), None)


def read_moment(folder: Path, time: float | None) -> Result:
    """Like `read_result`; but of a run in parts, only the steps up to `time`, or up to its end."""
    if read_manifest(folder).kind != "run" or "parts" not in read_summary(folder):
        return _read(folder, None)
    step = load(folder / "scenario.toml").time.step
    last = float(read_csv(folder / "over_time.csv", (), ["time"])["time"].max())
    if time is not None and not -step <= time <= last + step:
        raise InputError(f"`time` must be that of some tracks, from 0 to {last:.10g}, not {time}")
    until = last if time is None else time
    return _read(folder, (until - (MOMENT_STEPS + 1) * step, until + step))


def _read(folder: Path, span: Span | None) -> Result:
    manifest = read_manifest(folder)
    if manifest.kind not in ("run", "track"):
        raise InputError(f"{folder}: holds a {manifest.kind}, not one run")
    tables = {}
    for name, columns in TABLES.items():
        file = folder / _file_name(manifest.kind, name)
        if name != "health" and (name in ALWAYS or file.name in manifest.files):
            text = "node", "camera", "target", "cause", "rival", *TEXT
            tables[name] = read_csv(file, text, columns, span if name in OVER_TIME else None)
    if "health.csv" in manifest.files and (health := read_health(folder)) is not None:
        tables["health"] = health
    scenario = load(folder / "scenario.toml")
    named = tables.get("truth", tables["starts"]) if scenario.tracker.births else tables["starts"]
    numbered = are_numbers(named["target"].unique())
    for name, table in tables.items():
        for column in {"target", "rival"}.intersection(table):
            if numbered and (column == "rival" or name == "detections"):  # which may be blank
                table[column] = table[column].astype("string").astype("Int64")
            elif numbered or (name in ("tracks", "visits") and scenario.tracker.births):
                table[column] = table[column].astype(np.int64)
    boxes = read_mot_files(folder, manifest.files, scenario)
    return Result(manifest.kind, scenario, read_summary(folder), **tables, track_boxes=boxes)


def _file_name(kind: str, table: str) -> str:
    """`track` keeps its input as it understood it, under names unlike those of a user's files."""
    is_input = kind == "track" and table in ("detections", "starts", "truth", "poses")
    return f"used-{table}.csv" if is_input else f"{table}.csv"


def are_numbers(names: Iterable[str]) -> bool:
    """Whether all the names are whole numbers, written as Python would write them."""
    return all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names)
