"""The QM paper's tables: QM against its rivals on Terrace and PETS, and against a deep detector."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from camnet.experiments.benchmarks.harness import DATA, EXAMPLES, Bench, Row, python, skipped, table
from camnet.experiments.benchmarks.real_boxes import PETS
from camnet.experiments.benchmarks.terrace import METHODS, PAPERS, TERRACE, Terrace
from camnet.experiments.formatting import TextTable
from camnet.experiments.metrics.matching import Positions
from camnet.experiments.run_sweep import sweep
from camnet.scenarios.load import load
from camnet.scenarios.schema.scenario import Scenario

PETS_VIEWS = (1, 2), (1, 2, 5), (1, 5, 6, 8)
"""The cameras of the paper's table 1."""
THRESHOLDS, STRETCHES = (0.5, 0.7, 0.9, 0.95, 0.99), (1.0, 1.05, 1.1, 1.15, 1.2)
"""The deep detector gets the best of these least scores, and of these factors on its heights."""


def qm_paper(bench: Bench) -> Iterator[TextTable]:
    """Measure tables 1 and 2, and the paper's claims about its chart and its grid."""
    if not DATA.is_dir():
        yield skipped("Terrace and PETS")
        return
    terrace = Terrace()
    rows = (
        {"views": views, "method": name} | terrace.by_distance(terrace.people(keys, views))
        for views in (2, 3, 4)
        for name, keys in (METHODS | {"QM, with no chart": {"chart": False}}).items()
    )
    yield table("Terrace, at 0.5 m", rows)
    yield table("The chart's steps, with 4 views", _by_step(terrace))
    rows = (
        {"grid, cm": n} | terrace.by_distance(terrace.people({"refine": False, "grid": n / 100}, 2))
        for n in range(3, 19, 3)
    )
    yield table("The paper's method, with 2 views", rows)
    yield table("Synthetic: PETS's paths rendered through its cameras, over 5 runs", _on_pets())


def _by_step(terrace: Terrace) -> Iterator[Row]:
    """Yield the errors of the paper's method, were it to stop after each of its steps."""
    found = terrace.detected(terrace.detector(METHODS[PAPERS]).detect, 4)[0]
    for step in (1, 2, 3):
        people = [f.candidates[f.stages[step].people if f.stages else [], :2] for f in found]
        solved = np.mean([not (each.stages and each.stages[step].chart) for each in found])
        row = {"stopping after step": step, "frames solved": f"{solved:.1%}"}
        yield row | terrace.by_distance(terrace.joined(people))


def rendered_pets(folder: Path, views: tuple[int, ...]) -> Scenario:
    """PETS S2L1's true paths at a frame a second, in some of its views, with plaza's mask noise."""
    site = load(folder / "scenario.toml")
    cameras = [{"calibration": folder / f"calibration/View_{view:03}.xml"} for view in views]
    keys = {"area.bounds": site.area.bounds, "time": {"step": 1, "steps": 113}, "cameras": cameras}
    return load("plaza", keys | {"targets.paths": folder / "truth.csv", "metrics.radius": 0.5})


def _on_pets() -> Iterator[Row]:
    for views in PETS_VIEWS:
        for name, keys in METHODS.items():
            scenario = load(rendered_pets(PETS, views), {"detector": keys})
            runs = sweep(scenario, {"silhouettes.calibration_error": [0, 0.25, 0.5]}, runs=5)
            means = runs.groupby("silhouettes.calibration_error")["ter"].mean()
            row = {f"ter at {error:g}°": f"{rate:.3f}" for error, rate in means.items()}
            yield {"views": len(views), "method": name} | row


def qm_deep(bench: Bench) -> Iterator[TextTable]:
    """Measure table 3 on Terrace's whole seconds, with DETR in each view as the deep detector."""
    if not (TERRACE.is_dir() and EXAMPLES.is_dir()):
        yield skipped("Terrace")
        return
    if not all(map(find_spec, ("timm", "transformers"))):
        yield skipped("DETR", "it needs pip install timm transformers")
        return
    file, terrace = bench.scratch / "detr.csv", Terrace(every=25)
    python(f"{EXAMPLES}/detect_people.py", f"{TERRACE}/frames", str(file), "--every", "25")
    yield table("Terrace, by box overlap", _by_overlap(terrace, pd.read_csv(file).dropna()))


def _by_overlap(terrace: Terrace, boxes: pd.DataFrame) -> Iterator[Row]:
    def deep(threshold: float, stretch: float | None) -> Row:
        """The errors of its boxes as they are, or in the shape of those of the truth."""
        views, kept = [], boxes[(boxes["score"] >= threshold) & boxes["frame"].isin(terrace.masks)]
        for view, camera in enumerate(terrace.scenario.cameras):
            own = kept[kept["camera"] == camera.name]
            x1, y1, x2, y2 = own[["x1", "y1", "x2", "y2"]].to_numpy().T
            found = np.c_[x1, y1, x2 - x1, y2 - y1]
            if stretch:
                found = terrace.shaped(view, np.c_[(x1 + x2) / 2, y2], stretch * (y2 - y1))
            views.append(Positions(np.array(own["frame"]), found))
        return {"least score": f"{threshold:g}"} | terrace.by_overlap(views)

    def best(rows: list[Row]) -> Row:
        return min(rows, key=lambda row: float(row["ter"]))

    yield {"": "DETR"} | best([deep(each, None) for each in THRESHOLDS])
    yield {"": "DETR, reshaped"} | best([deep(t, s) for t in THRESHOLDS for s in STRETCHES])
    for name, keys in METHODS.items():
        people = terrace.people(keys)
        views = [people._replace(points=terrace.boxes(view, people.points)) for view in range(4)]
        yield {"": name} | terrace.by_overlap(views)
