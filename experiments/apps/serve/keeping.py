"""A service's results folder. Its tables grow as it runs, and a restart carries them on."""

import hashlib
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from camnet.experiments.live import COLUMNS, LiveTracker
from camnet.experiments.live_run import FinalStep
from camnet.experiments.metrics.counting import Tally
from camnet.experiments.results.counts import count_tables
from camnet.experiments.results.csv_files import write_csv
from camnet.experiments.results.folder import Folder
from camnet.experiments.results.health import read_health
from camnet.experiments.results.run import TABLES, write_summary
from camnet.scenarios.io.columns import BOX
from camnet.scenarios.writing import to_toml
from camnet.sim.protocols import CENTRE

GROWING = {
    "tracks.csv": list(TABLES["tracks"]),
    "trajectories.csv": COLUMNS,
    "used-detections.csv": [*TABLES["detections"], *BOX, "score"],
}
WRITE_SECONDS, WRITE_STEPS, READ_ROWS = 1.0, 1000, 200_000
"""Steps are written after so long, or so many; and are read back in so many rows."""


@contextmanager
def keeping(
    out: Path, force: bool, tracker: LiveTracker, complaints: Mapping[str, int]
) -> Iterator["KeptTables"]:
    """Lock a folder for a tracker's tables. Those of the whole feed are written at the end."""
    identity = hashlib.sha256(to_toml(tracker.scenario).encode()).hexdigest()
    with Folder(out, "track", force, identity) as folder:
        kept = KeptTables(folder, tracker)
        try:
            yield kept
        finally:
            kept.finish(complaints)


class KeptTables:
    """Appends final steps to the tables of a folder that `read_result` can open at any time."""

    def __init__(self, folder: Folder, tracker: LiveTracker) -> None:
        self._folder, self._tracker, self._due = folder, tracker, 0.0
        self._steps: list[FinalStep] = []
        self._earlier_faults = read_health(folder.path) if folder.resumes else None
        if not folder.resumes:
            with folder.writing(replace=True) as place:
                empty = GROWING | {
                    "used-starts.csv": TABLES["starts"],
                    "traffic.csv": TABLES["traffic"],
                }
                for file, columns in empty.items():
                    write_csv(pd.DataFrame(columns=columns), place / file)
                self._summarise(place, {})
            folder.claim(*GROWING)
        for file in GROWING:
            _drop_a_cut_line(folder.path / file)

    def add(self, step: FinalStep) -> None:
        self._steps.append(step)
        if time.monotonic() >= self._due or len(self._steps) >= WRITE_STEPS:
            self.write()

    def write(self) -> None:
        steps, self._steps, self._due = self._steps, [], time.monotonic() + WRITE_SECONDS
        if not steps:
            return
        tracks = pd.DataFrame(np.vstack([s.values for s in steps]), columns=TABLES["tracks"][3:])
        tracks["time"] = np.repeat([s.time for s in steps], [len(s.ids) for s in steps])
        tracks["node"], tracks["target"] = CENTRE, np.concatenate([s.ids for s in steps])
        cameras, rows = self._tracker.scenario.cameras, [np.empty((0, 9))]
        for frame in (frame for step in steps for frame in step.frames):
            seen, stamp = frame.detections, frame.time + (cameras[frame.camera].clock_offset or 0)
            rows.append(own := np.full((len(seen.position), 9), np.nan))
            own[:, :2], own[:, 2:4] = (stamp, frame.camera), seen.position
            own[:, 4:8] = np.nan if seen.box is None else seen.box
            own[:, 8] = np.nan if seen.score is None else seen.score
        found = pd.DataFrame(np.vstack(rows), columns=GROWING["used-detections.csv"])
        found["camera"] = pd.Categorical.from_codes(
            found["camera"].astype(int), [c.name for c in cameras]
        )
        for (file, columns), table in zip(GROWING.items(), (tracks, tracks, found), strict=True):
            write_csv(table[columns], self._folder.path / file, append=True)

    def finish(self, complaints: Mapping[str, int]) -> None:
        """Write the last steps, and count all that the folder holds."""
        self.write()
        scenario, file = self._tracker.scenario, self._folder.path / "trajectories.csv"
        tally = Tally(scenario.area, scenario.time.step)
        for rows in pd.read_csv(file, usecols=["time", "target", "x", "y"], chunksize=READ_ROWS):
            times, places = rows["time"].to_numpy(float), rows[["x", "y"]].to_numpy(float)
            tally.add(times, rows["target"].to_numpy(np.int64), places, times.max(initial=-np.inf))
        tables = count_tables(counts := tally.finish(), scenario.area)
        tables["health"] = pd.concat([self._earlier_faults, self._tracker.health()])
        with self._folder.writing(replace=False) as place:
            for name, table in tables.items():
                write_csv(table, place / f"{name}.csv")
            self._summarise(place, {"visitors": counts.visitors, "complaints": dict(complaints)})

    def _summarise(self, place: Path, figures: dict[str, object]) -> None:
        scenario = self._tracker.scenario_in_use
        about = {"name": scenario.name, "seed": scenario.seed, "tracker": scenario.tracker.kind}
        write_summary(about | figures, scenario, place)


def _drop_a_cut_line(file: Path) -> None:
    """A process that was killed may have left half a row."""
    with file.open("rb+") as stream:
        start = stream.seek(max(stream.seek(0, os.SEEK_END) - 4096, 0))
        stream.truncate(start + stream.read().rfind(b"\n") + 1)
