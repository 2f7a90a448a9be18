"""Scoring one file of positions against another."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from camnet.experiments.metrics.identity import Trails, identity_metrics
from camnet.experiments.metrics.matching import Sightings, detection_metrics
from camnet.experiments.results.run import with_nulls
from camnet.scenarios.loading import ScenarioLike, load
from camnet.scenarios.readers.recordings import number_targets
from camnet.scenarios.readers.sources import Sources
from camnet.scenarios.readers.tables import Table, rows_by
from camnet.scenarios.site import Site
from camnet.sim.arrays import Floats, Ints
from camnet.sim.errors import InputError

SAME_MOMENT = 1e-3
"""Seconds within which two times are one frame, when the step is not known."""


def score(
    truth: str | Path,
    estimates: str | Path,
    radius: float | None = None,
    region: tuple[float, ...] | None = None,
    *,
    scenario: ScenarioLike | None = None,
    camera: str | None = None,
    step: float | None = None,
) -> dict[str, Any]:
    """Detection metrics, and identity metrics if both files name their targets.

    Each is None where undefined. Several nodes' estimates are averaged over.
    `scenario` gives calibrations for image boxes, and defaults for `radius`, `region` and `step`.
    """
    site = None
    if scenario is not None:
        scenario = load(scenario)
        site, step = Site(scenario), scenario.time.step if step is None else step
        radius = scenario.metrics.radius if radius is None else radius
        region = region or scenario.metrics.region
    radius = 0.5 if radius is None else radius
    for name, value in (("radius", radius), ("step", step)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"--{name} must be a number above 0, not {value}")
    if region is not None and not (len(region) == 4 and np.less(region[:2], region[2:]).all()):
        raise InputError("--region must be x0,y0,x1,y1, with x0 < x1 and y0 < y1")

    sources = Sources(site, step, camera)
    tables = read_positions(sources, truth), read_positions(sources, estimates)
    real, found = map(sightings, tables, _frames(*tables, step))
    nodes = list(rows_by(tables[1].texts["node"][0])) if "node" in tables[1].texts else []
    nodes = nodes or [np.arange(len(found.frames))]
    scores = [
        detection_metrics(real, Sightings(found.frames[rows], found.points[rows]), radius, region)
        for rows in nodes
    ]
    if all(map(_has_identities, tables)):
        (paths,) = _trails(tables[0], real, [np.arange(len(real.frames))])
        for figures, tracks in zip(scores, _trails(tables[1], found, nodes), strict=True):
            figures |= identity_metrics(paths, tracks, radius, region)[0]
    return with_nulls(pd.DataFrame(scores).mean().to_dict())


def read_positions(sources: Sources, path: str | Path) -> Table:
    table = sources.read(path, ("x", "y"), ("frame", "time", "target", "node"))
    clocks = [name for name in ("frame", "time") if name in table.numbers]
    if not clocks:
        raise InputError(f"{path}: has no column frame or time; it needs one of them")
    for name in clocks:
        if (empty := np.isnan(table.numbers[name])).any():
            raise table.error(empty.argmax(), f"{name} is empty; every row needs one")
    return table


def sightings(table: Table, frames: Ints) -> Sightings:
    return Sightings(frames, np.column_stack([table.numbers["x"], table.numbers["y"]]))


def _has_identities(table: Table) -> bool:
    """MOTChallenge detections have the identity −1."""
    return "target" in table.texts and not {"-1", "-1.0", ""}.issuperset(table.texts["target"][1])


def _trails(table: Table, seen: Sightings, nodes: list[Ints]) -> Iterator[Trails]:
    """Each node's rows, with their targets."""
    everything = Trails(*seen, number_targets(table)[0])
    for rows in nodes:
        frames, _, names = own = everything.only(rows)
        order = np.lexsort((names, frames))
        if (twice := (np.diff(names[order]) == 0) & (np.diff(frames[order]) == 0)).any():
            raise table.error(
                rows[order[twice.argmax() + 1]],
                "a target has two rows in one frame; keep one, or remove the column target",
            )
        yield own


def _frames(truth: Table, estimates: Table, step: float | None) -> list[Ints]:
    """Each row's frame, numbered alike in both tables."""
    tables = truth, estimates
    if all("frame" in table.numbers for table in tables):
        moments, apart = [table.numbers["frame"] for table in tables], 0.0
    else:
        moments, apart = [_times(table, step) for table in tables], SAME_MOMENT
    both = np.unique(np.concatenate(moments))
    if step and apart and len(both):
        return [np.floor((times - both[0]) / step + 0.5).astype(np.int64) for times in moments]
    numbers = np.cumsum(np.diff(both, prepend=-np.inf) > apart, dtype=np.int64)
    return [numbers[both.searchsorted(times)] for times in moments]


def _times(table: Table, step: float | None) -> Floats:
    if "time" in table.numbers:
        return table.numbers["time"]
    if step is None:
        raise InputError(
            f"{table.path}: counts frames, but the other file has times; "
            "give --step, the seconds between frames"
        )
    return table.numbers["frame"] * step
