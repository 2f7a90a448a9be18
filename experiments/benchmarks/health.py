"""The benchmark of camera health: faults put half way into real recordings, and false alarms."""

import logging
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np
import pandas as pd

from camnet.experiments.benchmarks.harness import DATA, Bench, Row, seconds, skipped, table
from camnet.experiments.benchmarks.real_boxes import BOX, COLUMNS, CROWDED
from camnet.experiments.benchmarks.terrace import REGION, TERRACE
from camnet.experiments.formatting import TextTable
from camnet.experiments.live import LiveTracker
from camnet.experiments.run import run, track
from camnet.experiments.score import score
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.load import load
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.cameras.optics import CameraModel

FAULTS = "frozen", "silent", "moved", "clock", "image_size", "misaligned"
DEGREES, PIXELS = {"moved": 8, "misaligned": 3}, {"moved": 40, "misaligned": 15}
AHEAD, SMALLER = 1.25, 0.5
"""How far boxes and Terrace's pictures are moved; a clock's seconds; and a stream's size."""


def health(bench: Bench) -> Iterator[TextTable]:
    """Give each camera each fault in turn, and count the alarms of ten sound hours."""
    logging.getLogger("camnet").setLevel(logging.ERROR)
    if not DATA.is_dir():
        yield skipped("the faults")
    for name, (site, boxes, truth) in CROWDED.items() if DATA.is_dir() else ():
        for is_live in (False, True):
            trials = box_trials(load(site), boxes, truth, is_live)
            yield table(name + ", live" * is_live, summed_up(trials))
    if TERRACE.is_dir():
        yield table("Terrace", summed_up(picture_trials(bench)))
    yield table("Ten simulated hours, of which five are night", [_sound_day()])


def summed_up(trials: Iterator[Row]) -> Iterator[Row]:
    """For each fault, over the cameras: how often and how soon it is named, and what it costs."""
    for fault, own in pd.DataFrame(trials).groupby("fault", sort=False):
        yield {
            "fault": fault,
            "named within 6 s": f"{(own['delay'] <= 6).sum()} of {len(own)}",
            "ever": int(own["delay"].notna().sum()),
            "median s": own["delay"].median(),
            "others blamed": int(own["others"].sum()),
            "MOTA": own["mota"].mean(),
            "camera removed": own["removed"].mean(),
            "worst loss": (own["removed"] - own["mota"]).max(),
        }


def _trial(faults: pd.DataFrame, camera: str, fault: str, half: float) -> Row:
    """A camera that is turned by a little may rightly be called moved."""
    is_own, names = faults["camera"] == camera, [fault, "moved" if fault == "misaligned" else fault]
    noticed = faults["noticed"][is_own & faults["fault"].isin(names) & (faults["noticed"] >= half)]
    others = (~is_own & (faults["fault"] != "misaligned")).any()
    return {"fault": fault, "delay": noticed.min() - half, "others": others}


def box_trials(site: Scenario, folder: Path, labels: Path, is_live: bool) -> Iterator[Row]:
    """MOTA is that of the second half."""
    boxes = track(site, folder).detections[COLUMNS].astype({"camera": str})
    truth, deployment = pd.read_csv(labels), Deployment(site)
    times = np.unique(boxes["time"])
    half = times[len(times) // 2]

    def tracked(boxes: pd.DataFrame, scenario: Scenario) -> tuple[float, pd.DataFrame]:
        if is_live:
            tracks, faults = _fed(boxes, scenario)
        else:
            result = track(scenario, boxes.loc[boxes["time"] <= times[-1], COLUMNS])
            tracks, faults = result.trajectories, pd.DataFrame(result.health)
        late = (each[each["time"] > half - 1e-3] for each in (truth, tracks))
        return score(*late, scenario=site)["mota"], faults

    for index, camera in enumerate(deployment.names):
        lens, without = deployment.lens(index), load(site, {f"cameras.{camera}.enabled": False})
        assert lens
        removed = tracked(boxes[boxes["camera"] != camera], without)[0]
        for fault in FAULTS:
            is_hit = (boxes["camera"] == camera) & (boxes["time"] >= half)
            changed = _changed(boxes[is_hit], fault, lens, times[times >= half])
            mota, faults = tracked(pd.concat([boxes[~is_hit], changed]), site)
            yield _trial(faults, camera, fault, half) | {"mota": mota, "removed": removed}


def _changed(boxes: pd.DataFrame, fault: str, lens: CameraModel, times: np.ndarray) -> pd.DataFrame:
    """One camera's boxes with a fault. `sent` is the true time, where that is not the stamp."""
    if fault == "frozen":
        first = boxes[boxes["time"] == boxes["time"].min()]
        return pd.concat(first.assign(time=time) for time in times)
    if fault == "silent":
        return boxes[:0]
    if fault == "clock":
        return boxes.assign(sent=boxes["time"], time=boxes["time"] + AHEAD)
    if fault == "image_size":
        return boxes.assign(**(SMALLER * boxes[BOX]))
    middles = boxes[BOX[:2]].to_numpy() + boxes[BOX[2:]].to_numpy() / 2
    ahead = lens.centre + lens.rays_through(middles) @ lens.pose[:, :3]
    moved = lens.turned(DEGREES[fault], 0).project(ahead)
    boxes = boxes.assign(**(boxes[BOX[:2]] + moved - middles))
    return boxes[((moved > 0) & (moved < lens.size)).all(axis=1)]


def _fed(boxes: pd.DataFrame, site: Scenario) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tracks after each moment's frames, and the faults, with when they were first listed."""
    tracker, tracks, listed = LiveTracker(site), [], dict[tuple[str, str], float]()
    sent = boxes["sent"].fillna(boxes["time"]) if "sent" in boxes else boxes["time"]
    for now, frames in boxes.groupby(sent.to_numpy()):
        for (time, camera), frame in frames.groupby(["time", "camera"]):
            tracker.update(time, camera, frame[[*BOX, "score"]])
        tracks.append(tracker.tracks().assign(time=now))
        for camera, fault in tracker.health()[["camera", "fault"]].to_numpy().tolist():
            listed.setdefault((camera, fault), now)
    faults = [(camera, fault, when) for (camera, fault), when in listed.items()]
    return pd.concat(tracks), pd.DataFrame(faults, columns=["camera", "fault", "noticed"])


def picture_trials(bench: Bench) -> Iterator[Row]:
    """Terrace's images are numbered at 25 a second, and 2 to 5 of those are there."""
    keys = {"time.step": 0.04, "metrics": {"radius": 1, "region": REGION}}
    site = load(TERRACE / "scenario.toml", keys)
    numbers = np.sort([int(file.stem) for file in (TERRACE / "frames" / "c0").iterdir()])
    first = len(numbers) // 2
    half, truth = 0.04 * numbers[first], pd.read_csv(TERRACE / "identities.csv")
    truth = truth[truth["frame"] >= numbers[first]]
    truth = truth.assign(time=0.04 * truth["frame"]).drop(columns="frame")

    def mota(tracks: pd.DataFrame) -> float:
        labelled = np.isin((tracks["time"] / 0.04).round(), (truth["time"] / 0.04).round())
        return float(score(truth, tracks[labelled], scenario=site)["mota"])

    for camera in (each.name for each in site.cameras):
        without = load(site, {f"cameras.{camera}.enabled": False})
        removed = mota(track(without, videos=TERRACE / "frames").trajectories)
        for fault in FAULTS:
            folder = Path(bench.new_folder())
            (folder / camera).mkdir()
            for other in {each.name for each in site.cameras} - {camera}:
                (folder / other).symlink_to((TERRACE / "frames" / other).resolve())
            for index, number in enumerate(numbers):
                kind = fault if index >= first else ""
                behind = abs(numbers - (number - AHEAD / 0.04)).argmin()
                shown = numbers[{"frozen": first, "clock": behind}.get(kind, index)]
                picture = np.asarray(cv2.imread(f"{TERRACE}/frames/{camera}/{shown}.jpg"))
                picture = np.roll(picture, PIXELS.get(kind, 0), axis=1)
                if kind != "silent":
                    size = np.s_[::2, ::2] if kind == "image_size" else np.s_[:]
                    cv2.imwrite(f"{folder}/{camera}/{number}.bmp", picture[size])
            result = track(site, videos=folder)
            scores = {"mota": mota(result.trajectories), "removed": removed}
            yield _trial(pd.DataFrame(result.health), camera, fault, half) | scores


def _sound_day() -> Row:
    """Two and a half hours of boxes, before and after the night. People often stand or sit."""
    keys = {"sensing.source": "boxes", "targets.postures": ["stand", "sit"], "time.step": 0.25}
    site = load("arrivals", keys | {"time.steps": 36_000, "tracker.kind": "nearest"})
    days = [run(site, seed).detections[COLUMNS] for seed in (2, 3)]
    boxes = pd.concat([days[0], days[1].assign(time=days[1]["time"] + 7.5 * 3600)])
    site = load(site, {"tracker.kind": "mixture"})
    unwatched = seconds(track, load(site, {"health.watch": False}), boxes)
    begun, faults = perf_counter(), pd.DataFrame(track(site, boxes).health)
    watched, is_slight = perf_counter() - begun, faults["fault"] == "misaligned"
    counts = {"misaligned": int(is_slight.sum()), "other alarms": int((~is_slight).sum())}
    return {"boxes": len(boxes)} | counts | {"seconds": watched, "unwatched": unwatched}
