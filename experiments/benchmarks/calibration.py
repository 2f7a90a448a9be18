"""The benchmark of `calibrate`: real sites against their surveys, simulated sites, and time."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

from camnet.experiments.benchmarks.harness import DATA, Bench, Keys, Row, skipped, table
from camnet.experiments.benchmarks.real_boxes import BOX, COLUMNS, RECORDINGS
from camnet.experiments.calibrate.calibrating import calibrate
from camnet.experiments.calibrate.result import QUANTITIES, Calibration, numbers_of
from camnet.experiments.formatting import TextTable
from camnet.experiments.results.run import Result
from camnet.experiments.run import run, track
from camnet.experiments.score import score
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io.forms import UserTable
from camnet.scenarios.io.frames import with_times
from camnet.scenarios.io.sources import read_people
from camnet.scenarios.load import load
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.arrays import Floats
from camnet.sim.cameras.optics import CameraModel
from camnet.sim.errors import InputError

RADII = 1, 0.5, 0.25


def calibration(bench: Bench) -> Iterator[TextTable]:
    """Calibrate real sites from what users may know, and simulated ones against their truth."""
    logging.getLogger("camnet").setLevel(logging.ERROR)
    if DATA.is_dir():
        trials = pd.DataFrame([row for name in RECORDINGS for row in real_trials(name)])
        for by in (["given"], ["recording", "given"]):
            means = trials.groupby(by, sort=False).mean(numeric_only=True).reset_index()
            yield table(f"Real sites, by {' and '.join(by)}", means.to_dict("records"))
    else:
        yield skipped("the real sites")
    rows = []
    for walks, given in product(("random", "circle", "line"), ("positions", "nothing")):
        trials = pd.DataFrame(simulated_trial(walks, given, n, bench.scratch) for n in range(20))
        rows.append({"walks": walks, "given": given} | trials.mean().to_dict())
    yield table("Simulated rooms, 20 of each", rows)
    sizes = (7, 60), (7, 3600), (8, 60), (16, 60), (32, 60), (64, 60)
    yield table("Time", [timed(*size) for size in sizes])


def lenses_of(site: Scenario) -> list[CameraModel]:
    return list(filter(None, map(Deployment(site).lens, range(len(site.cameras)))))


def disguised(
    site: Scenario, boxes: pd.DataFrame, given: str, seed: int, most_lag: float = 1
) -> tuple[Keys, pd.DataFrame, Floats]:
    """A site as a user would state it, its boxes by clocks that are off, and those offsets."""
    random, cameras = np.random.default_rng(seed), []
    offsets = np.append(0, random.uniform(-most_lag, most_lag, len(site.cameras) - 1))
    for camera, lens in zip(site.cameras, lenses_of(site), strict=True):
        own: Keys = {"name": camera.name, "image_size": lens.size, "lens": camera.lens}
        if given == "positions":
            own["position"] = lens.centre[:2] + random.normal(0, 0.2, 2)
        elif given == "old calibrations":
            tsai = np.array([-lens.kappa, lens.kappa**2, 0, 0, 0, 0, 0, 0])  # nearly, for OpenCV
            old = replace(lens, distortion=lens.distortion + tsai)
            old = old.mounted_at(old.mount + random.normal(0, [0.3, 0.3, 0.3, 2, 2, 2]))
            own["calibration"] = numbers = numbers_of(old)
            zoom = random.normal(1, 0.05)
            numbers["camera_matrix"][0] *= zoom
            numbers["camera_matrix"][4] *= zoom
            own["calibrated_size"] = lens.size
        cameras.append(own)
    stated = {"area.bounds": site.area.bounds, "time.step": site.time.step, "cameras": cameras}
    ahead = boxes["camera"].map({c["name"]: o for c, o in zip(cameras, offsets, strict=True)})
    return stated, boxes.assign(time=boxes["time"] + ahead.astype(float)), offsets


def real_trials(name: str) -> Iterator[Row]:
    """Track a recording with its survey, and with what is found from each kind of knowledge."""
    file, folder, labels = RECORDINGS[name]
    site = load(file)
    boxes, truth = _boxes_in(site, folder), pd.read_csv(labels)
    truth = truth[truth["time"] <= boxes["time"].max() + 1e-6]
    yield {"recording": name, "given": "survey"} | _scores(track(site, boxes), truth, site)
    for given, seed in product(("positions", "nothing", "old calibrations"), range(5)):
        stated, late, offsets = disguised(site, boxes, given, seed)
        found = calibrate(stated, late)
        fit = _similarity(found, site) if given == "nothing" else np.array([1, 0])
        scores = _scores(track(_in_frame(found, site, fit), late), truth, site)
        yield {"recording": name, "given": given} | scores | errors_of(found, site, offsets, fit)


def _boxes_in(site: Scenario, folder: Path) -> pd.DataFrame:
    deployment = Deployment(site)
    read = read_people(UserTable(folder, "detections"), deployment)
    (read,) = with_times([read], site.time.step, None)
    boxes = pd.DataFrame(read.columns(["time", *BOX, "conf"]), columns=["time", *BOX, "score"])
    return boxes.assign(camera=np.array(deployment.names)[read.cameras])


def _scores(result: Result, truth: pd.DataFrame, site: Scenario) -> Row:
    tracks = result.trajectories
    tracks = tracks[tracks["time"].between(-1e-6, truth["time"].max() + 1e-6)]
    found = {
        r: score(truth, tracks, scenario=site, radius=r, region=site.area.bounds) for r in RADII
    }
    return {f"{m.upper()} {r:g} m": found[r][m] for r in RADII for m in ("mota", "idf1")}


def _similarity(found: Calibration, site: Scenario) -> Floats:
    """The complex a and b for which a z + b best takes the found places to the survey's."""
    pairs = []
    for camera, lens in zip(site.cameras, lenses_of(site), strict=True):
        own = found.boxes[found.boxes["camera"] == camera.name]
        surveyed = lens.to_ground(own[["centre", "bottom"]].to_numpy())
        pairs.append(np.column_stack([own[["x", "y"]].to_numpy() @ (1, 1j), surveyed @ (1, 1j)]))
    ours, theirs = (both := np.vstack(pairs))[np.isfinite(both).all(axis=1)].T
    weights = np.ones(len(ours))
    for _ in range(20):
        fit = np.linalg.lstsq(np.column_stack([ours * weights, weights]), theirs * weights)[0]
        weights = (1 + abs(fit[0] * ours + fit[1] - theirs) ** 2 / 0.1) ** -0.5
    return np.asarray(fit)


def _in_frame(found: Calibration, site: Scenario, fit: Floats) -> Scenario:
    """The calibrated cameras, moved into the survey's frame and given its area."""
    keys: Keys = {"area.bounds": site.area.bounds}
    for row in found.cameras.query("status != 'unsolved'").to_dict("records"):
        place, name = fit[0] * complex(row["x"], row["y"]) + fit[1], f"cameras.{row['camera']}"
        keys[f"{name}.position"] = place.real, place.imag
        keys[f"{name}.heading"] = row["heading"] + np.angle(fit[0], deg=True)
        keys[f"{name}.height"] = row["height"] * abs(fit[0])
    return load(found.scenario, keys)


def errors_of(found: Calibration, site: Scenario, offsets: Floats, fit: Floats) -> Row:
    """The median errors of the cameras. Aim is that of the ray through the middle of the image."""
    errors, scenario = [], _in_frame(found, site, fit)
    lenses = dict(zip([c.name for c in scenario.cameras], lenses_of(scenario), strict=True))
    for row, true, offset in zip(found.cameras.itertuples(), lenses_of(site), offsets, strict=True):
        if lens := lenses.get(str(row.camera)):
            a, b = (e.rays_through(np.divide(e.size, 2))[0] @ e.pose[:, :3] for e in (lens, true))
            aim = np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b)), a @ b))
            focal = 100 * abs(lens.matrix[1, 1] / true.matrix[1, 1] - 1)
            place, lag = np.linalg.norm(lens.centre - true.centre), abs(row.clock_offset - offset)
            errors.append({"focal %": focal, "position m": place, "aim °": aim, "clock s": lag})
    medians: Row = pd.DataFrame(errors).median().to_dict()
    return medians | {"settled": (found.cameras["status"] == "settled").mean()}


def room(seed: int, count: int = 4) -> Keys:
    """Cameras of several kinds around a floor of 12 m by 12, with six people."""
    random, cameras = np.random.default_rng(seed), []
    for index in range(count):
        bearing = 360 * index / count + random.uniform(-20, 20)
        place = random.uniform(7, 10) * np.exp(1j * np.radians(bearing))
        height = random.uniform(2.5, 6)
        tilt = np.degrees(np.arctan2(height, 0.8 * abs(place))) + random.uniform(-4, 4)
        aim = {"heading": bearing + random.uniform(165, 195), "tilt": tilt, "height": height}
        lens = {"name": f"c{index}", "angle": random.uniform(55, 100)}
        cameras.append(lens | aim | {"position": [place.real, place.imag]})
    keys = {"area.bounds": [-6, -6, 6, 6], "time.steps": 240, "sensing.source": "boxes"}
    return keys | {"cameras": cameras, "targets.count": 6, "seed": seed, "tracker.kind": "nearest"}


def simulated(keys: Keys) -> tuple[Scenario, pd.DataFrame]:
    site = load(keys)
    return site, run(site).detections[COLUMNS]


def walks_of(kind: str, seed: int) -> pd.DataFrame:
    """A minute of three people who go round one circle, or up and down one line, at one speed."""
    times, target = np.tile(np.arange(0, 60, 0.25), 3), np.arange(3).repeat(240)
    along = np.random.default_rng(seed).uniform(0, 20, 3)[target] + 1.2 * times
    place = 3 * np.exp(1j * along / 3) if kind == "circle" else abs(along % 20 - 10) - 5 + 0j
    return pd.DataFrame({"time": times, "target": target, "x": place.real, "y": place.imag})


def simulated_trial(walks: str, given: str, seed: int, scratch: Path) -> Row:
    """The share of true values within their intervals, and of cameras that are settled or wrong."""
    keys = room(seed)
    if walks != "random":
        walks_of(walks, seed).to_csv(file := f"{scratch}/{walks}-{seed}.csv", index=False)
        keys |= {"targets.paths": file, "targets.count": None}
    site, boxes = simulated(keys)
    stated, late, offsets = disguised(site, boxes, given, seed, 5)
    try:
        found = calibrate(stated, late).cameras
    except InputError:
        return {"settled": 0.0}
    true = true_values(site, offsets, is_own_frame=given == "nothing")
    low, high = (
        found[[f"{name}_{end}" for name in QUANTITIES]].to_numpy() for end in ("low", "high")
    )
    true[:, 3] += np.round((found["heading"] - true[:, 3]) / 360) * 360
    excess = abs(true - (low + high) / 2) / np.where(high > low, (high - low) / 2, np.nan)
    is_settled = (found["status"] == "settled").to_numpy()
    return {
        "within intervals": np.mean(excess[np.isfinite(excess)] <= 1),
        "settled": is_settled.mean(),
        "settled, and off by over 2.5 margins": (is_settled & (excess > 2.5).any(axis=1)).mean(),
    }


def true_values(site: Scenario, offsets: Floats, is_own_frame: bool) -> Floats:
    """Each camera's QUANTITIES. In a frame of its own, the first is at the origin and faces +x."""
    lenses = lenses_of(site)
    true = np.array([[*each.mount, each.matrix[1, 1], each.distortion[0]] for each in lenses])
    if is_own_frame:
        places = (true[:, :2] - true[0, :2]) @ (1, 1j) * np.exp(-1j * np.radians(true[0, 3]))
        true[:, 0], true[:, 1], true[:, 3] = places.real, places.imag, true[:, 3] - true[0, 3]
    return np.column_stack([true, offsets])


def hall(count: int) -> Keys:
    """A hall 12 m wide, with a camera every 3 m on alternate sides, and a person for each."""
    optics, headings = {"height": 4, "tilt": 30, "angle": 80, "depth": 16}, (70, 250, 110, 290)
    cameras = [
        {"name": f"c{n}", "position": [3 * n, 14 * (n % 2) - 1], "heading": headings[n % 4]}
        | optics
        for n in range(count)
    ]
    keys = {"area.bounds": [-2, 0, 3 * count - 1, 12], "sensing.source": "boxes"}
    return keys | {"cameras": cameras, "targets.count": count, "tracker.kind": "nearest"}


def timed(count: int, length: int) -> Row:
    site, boxes = simulated(hall(count) | {"time.steps": 4 * length})
    stated, late, offsets = disguised(site, boxes, "positions", 0)
    begun, found = perf_counter(), calibrate(stated, late)
    row = {"cameras": count, "recorded s": length, "takes s": perf_counter() - begun}
    return row | errors_of(found, site, offsets, np.array([1, 0]))
