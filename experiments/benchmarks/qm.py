"""The benchmark of the mask detectors' speed, and of QM's accuracy on difficult cameras."""

from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

import numpy as np

from camnet.experiments.benchmarks.harness import DATA, Bench, Keys, Row, race, skipped, table
from camnet.experiments.benchmarks.qm_plain import PlainDetector
from camnet.experiments.benchmarks.terrace import METHODS, PAPERS, Terrace
from camnet.experiments.formatting import TextTable
from camnet.experiments.run import run
from camnet.experiments.run_sweep import sweep
from camnet.scenarios.load import load
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.errors import InputError


def qm(bench: Bench) -> Iterator[TextTable]:
    """Measure QM's accuracy by calibration, lens and tilt, its speed, and a real rig."""
    yield table("MODA by calibration error, over 20 runs", _miscalibrated())
    yield table("MODA by tilt: 4 cameras and 6 people in a 10 m room, over 5 runs", _tilted())
    if not DATA.is_dir():
        yield skipped("Terrace and Wildtrack")
        return
    yield table("A Terrace frame, masks in memory: the mean", race(_turns(Terrace()), "ms"))
    title = "Wildtrack's cameras and 400 frames of its crowd, with plaza's mask noise"
    yield table(title, [_whole_run(wildtrack(DATA / "wildtrack"))])


def _whole_run(scenario: Scenario) -> Row:
    begun, summary = perf_counter(), run(scenario).summary
    taken = {"seconds, rendering included": perf_counter() - begun}
    return {"MODA": summary["moda"], "MODP": summary["modp"]} | taken


def _turns(terrace: Terrace) -> Iterator[Row]:
    """Yield the mean milliseconds of a frame, for `PlainDetector` and for camnet's detectors."""
    for _ in range(3):
        detectors: Row = {name: terrace.detector(keys) for name, keys in METHODS.items()}
        plain = PlainDetector(terrace.rig, detectors[PAPERS].settings)
        detectors = {"QM, written straightforwardly": plain} | detectors
        yield {name: terrace.detected(each.detect, 4)[1] for name, each in detectors.items()}


def _miscalibrated() -> Iterator[Row]:
    for name, errors in {"plaza": [0, 0.25, 0.5, 1, 2], "ring8": [0, 0.05]}.items():
        vary: Keys = {"detector.tolerant": [False, True], "silhouettes.calibration_error": errors}
        runs = sweep(load(name, {"sensing.source": "silhouettes"}), vary, runs=20)
        for error, own in runs.groupby("silhouettes.calibration_error"):
            strict, tolerant = (each["moda"] for _, each in own.groupby("detector.tolerant"))
            yield {"": name, "degrees": f"{error:g}", "not tolerant": f"{strict.mean():.3f}"} | {
                "tolerant": f"{tolerant.mean():.3f}",
                "its worst run": f"{tolerant.min():.3f}",
            }


def _tilted() -> list[Row]:
    def ring(radius: float, first: float, **optics: object) -> list[Keys]:
        """Four cameras that face the middle of the room."""
        return [
            {"position": 5 - radius * np.array([np.cos(turn), np.sin(turn)]), **optics}
            | {"heading": np.degrees(turn), "image_size": [960, 540]}
            for turn in np.radians(first + 90 * np.arange(4))
        ]

    room = {"area.bounds": [0, 0, 10, 10], "targets.count": 6, "time": {"step": 1, "steps": 40}}
    rows: dict[str, Row] = {}
    for tilt in (15, 30, 45, 60, 75, 90):
        out, up = 14 * np.cos(np.radians(tilt)), 14 * np.sin(np.radians(tilt))
        rigs = {
            "60° pinholes, 14 m from the middle": ring(out, 45, angle=60, height=up),
            "90° pinholes, 3.5 m up in the corners": ring(50**0.5, 45, angle=90, height=3.5),
            "180° fisheyes, 3 m up on the walls": ring(5, 0, angle=180, height=3, lens="fisheye"),
        }
        for name, cameras in rigs.items():
            scenario = load("plaza", room | {"cameras": cameras, "cameras.*.tilt": tilt})
            try:
                cell = f"{np.mean([run(scenario, seed).summary['moda'] for seed in range(5)]):.2f}"
            except InputError:
                cell = "refused"
            rows.setdefault(name, {"": name})[f"{tilt}°"] = cell
    return list(rows.values())


def wildtrack(folder: Path) -> Scenario:
    """Return a scenario in which Wildtrack's 7 cameras see rendered people on its real paths."""
    files = (sorted(folder.glob(f"calibration/{kind}_*.xml")) for kind in ("intr", "extr"))
    optics = {"unit": "cm", "image_size": [1920, 1080]}
    cameras = [{"calibration": list(pair)} | optics for pair in zip(*files, strict=True)]
    site = {"area.bounds": [-3, -9, 9, 27], "cameras": cameras, "time.step": 0.5}
    return load("plaza", site | {"targets.paths": folder / "truth.csv"})
