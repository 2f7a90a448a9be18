"""Tracks as boxes in each camera's image, and as the MOTChallenge files that TrackEval reads."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import shapely

from camnet.experiments.results.csv_files import as_written
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io.columns import BOX
from camnet.scenarios.io.labels import FrameGrid
from camnet.scenarios.io.names import safe_name
from camnet.scenarios.io.recordings import Recording
from camnet.scenarios.posing import Stage
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.arrays import Floats, Ints, spread
from camnet.sim.cameras.person import HEIGHT, boxes_of
from camnet.sim.cameras.timing import Timing

FOLDER = "mot"
COLUMNS = ["frame", "id", *BOX]
MARGIN = 1.0
"""Metres outside the area within which a track still gets a box."""
LATEST_START = 3600.0
"""Seconds. Frame 1 of a recording in seconds is at time 0, unless it starts later than this."""


def track_boxes(
    trajectories: pd.DataFrame,
    recording: Recording,
    scenario: Scenario,
    deployment: Deployment,
    stages: Sequence[Stage] = (),
) -> dict[str, pd.DataFrame]:
    """For each camera with optics, a box for each track that is in view in each of its frames."""
    from scipy.spatial import KDTree

    clock, ids = recording.clock, _ids(trajectories["target"])
    steps = clock.nearest(trajectories["time"].to_numpy())
    order = np.lexsort((ids, steps))
    states = trajectories[["x", "y", "vx", "vy"]].to_numpy()[order]
    steps, ids = steps[order], ids[order]
    bounds = np.add(scenario.area.bounds, [-MARGIN, -MARGIN, MARGIN, MARGIN]).tolist()
    tree, drift = KDTree(states[:, :2]), clock.step * abs(states[:, 2:]).max(initial=0)

    def boxes_in(site: Deployment, index: int, frames: Ints, times: Floats) -> list[Any]:
        """The columns of some frames of one camera, which it took as it stands at this site."""
        lens, nearest = site.lens(index), clock.nearest(times).clip(0, clock.steps - 1)
        feet, waist = (site.ground_seen(index, level, bounds) for level in (0, HEIGHT / 2))
        if not stages:
            low, high = np.nan_to_num(shapely.total_bounds([feet, waist])).reshape(2, 2)
            reach = (high - low).max() / 2 + drift
            near = np.sort(tree.query_ball_point((low + high) / 2, reach, np.inf)).astype(np.int64)
        else:
            near = np.arange(*steps.searchsorted([nearest[0], nearest[-1] + 1]))
        firsts, stops = (steps[near].searchsorted(nearest, side) for side in ("left", "right"))
        frame, among = spread(firsts, stops)
        rows, later = near[among], (times - clock.times(nearest))[frame]
        places = states[rows, :2] + later[:, None] * states[rows, 2:]
        seen = shapely.intersects_xy(feet, places) | shapely.intersects_xy(waist, places)
        assert lens
        boxes = boxes_of(lens, places[seen])
        kept = ((boxes[:, :2] < lens.size) & (boxes[:, :2] + boxes[:, 2:] > 0)).all(axis=1)
        return [frames[frame][seen][kept], ids[rows][seen][kept], *boxes[kept].round(2).T]

    tables, sites = {}, [each.config.deployment or deployment for each in stages] or [deployment]
    changes = clock.times(np.array([each.steps.start - 1 for each in stages[1:]])) + clock.rounding
    for index, camera in enumerate(scenario.cameras):
        if deployment.known_lens(index) is None:
            continue
        frames, times = _frames(recording, index, camera.timing)
        cuts = times.searchsorted(changes, "right")
        parts = zip(sites, np.split(frames, cuts), np.split(times, cuts), strict=True)
        found = [boxes_in(site, index, own, when) for site, own, when in parts if len(own)]
        columns = zip([frames[:0], frames[:0], *np.empty((4, 0))], *found, strict=True)
        tables[camera.name] = pd.DataFrame(
            dict(zip(COLUMNS, map(np.concatenate, columns), strict=True))
        )
    return tables


def _ids(targets: "pd.Series[int]") -> Ints:
    """The tracks' ids as MOTChallenge has them, which is as whole numbers from 1."""
    if isinstance(targets.dtype, pd.CategoricalDtype):
        return np.asarray(targets.cat.codes, np.int64) + 1
    numbers = targets.to_numpy(np.int64)
    return numbers + 1 - numbers.min(initial=1)


def _frames(recording: Recording, camera: int, timing: Timing) -> tuple[Ints, Floats]:
    """The numbers and times of a camera's frames. They are the recording's, if it has numbers."""
    clock, scans = recording.clock, recording.scans
    times = clock.absolute(scans.time[scans.camera == camera])
    if not len(times):
        return np.empty(0, np.int64), times
    if recording.frame_numbers:
        grid = recording.frame_numbers[camera]
        last = max(each.times[-1] for each in recording.frame_numbers)
        times = times[times <= last + grid.period / 2]  # the last step may be after the video's end
        frames = grid.nearest(times)
    else:
        period = timing.period(clock.step)
        if len(times) > 1 and not (timing.frame_rate or recording.is_simulated):
            period = float(np.median(np.diff(times)))
        origin = 0 if 0 <= clock.start <= LATEST_START else clock.start
        elapsed = times[0] - origin - timing.phase - timing.clock_error
        frames = FrameGrid.through(times, period).numbers + max(int(elapsed / period + 0.1), 0)
    frames, once = np.unique(frames, return_index=True)
    return frames[frames >= 1], times[once][frames >= 1]


def _file_name(camera: str) -> str:
    return f"{FOLDER}/{safe_name(camera)}.txt"


def write_mot_files(boxes: Mapping[str, pd.DataFrame], place: Path) -> None:
    """Write each camera's file. Its pixels count from 1."""
    for camera, table in boxes.items():
        (path := place / _file_name(camera)).parent.mkdir(exist_ok=True)
        rows = table.assign(left=table["left"] + 1, top=table["top"] + 1, conf=1, x=-1, y=-1, z=-1)
        rows.to_csv(path, header=False, index=False, float_format="%.2f", lineterminator="\n")


def read_mot_files(
    folder: Path, files: Collection[str], scenario: Scenario
) -> dict[str, pd.DataFrame]:
    """Read what `write_mot_files` wrote, given the names of the folder's files."""
    tables, types = {}, dict.fromkeys(COLUMNS[:2], "int64") | dict.fromkeys(BOX, "float64")
    saved = {unquote(name): name for name in files}  # however much of a name is percent-encoded
    for camera in scenario.cameras:
        if name := saved.get(unquote(_file_name(camera.name))):
            with as_written(folder / name):
                names = [*COLUMNS, "conf", "x", "y", "z"]
                table = pd.read_csv(folder / name, names=names, dtype=types)[COLUMNS]
            tables[camera.name] = table.assign(left=table["left"] - 1, top=table["top"] - 1)
    return tables
