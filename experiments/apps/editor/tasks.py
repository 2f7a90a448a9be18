"""The editor's background tasks: a batch of runs, a replay, and optimising. Each returns a dict."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from camnet.experiments.apps.editor.picture import rings
from camnet.experiments.formatting import verdict, with_interval
from camnet.experiments.metrics.catalogue import CAUSES, METRICS
from camnet.experiments.placement.optimizing import optimize
from camnet.experiments.placement.rating import Rating, rate
from camnet.experiments.placement.summary_tables import (
    percent,
    requirement,
    side_by_side,
    tracking_cells,
)
from camnet.experiments.plots.map import MAX_DOTS, Scene, ellipses_of
from camnet.experiments.results.acting import Poses
from camnet.experiments.run import run
from camnet.experiments.sweep.statistics import differences
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.engine import Progress
from camnet.sim.errors import InputError

MAX_FRAMES, MAX_ROWS = 1000, 100_000
"""A longer replay is shown at evenly spaced steps."""
MAX_MARKS = 3000

Keep = Callable[[dict[str, Any]], None]
"""A callback that takes a result to be used if the task does not finish."""


def compare(
    scenario: Scenario, previous: Scenario | None, progress: Progress, keep: Keep
) -> dict[str, Any]:
    """Rate a layout as `camnet layout` does, and then the previous one on the same seeds."""
    parts = 2 if previous else 1
    rating = rate(scenario, progress=lambda done, total: progress(done, parts * total))
    keep(result := _shown({"This layout": rating}, "95% intervals."))
    if previous is None:
        return result
    try:
        before = rate(previous, progress=lambda done, total: progress(total + done, 2 * total))
    except InputError:  # it had a problem that this layout corrects
        return result
    name = "gospa" if scenario.tracker.births else "mean_error"
    runs: Any = {"Previous": before.runs, "This layout": rating.runs}
    both = pd.concat(runs, names=["layout"]).reset_index("layout")
    gap, low, high = differences(both).loc[0, [name, f"{name}_low", f"{name}_high"]]
    change = f"{with_interval(gap, low, high, '+')} m, {verdict(low, high)}"
    note = f"95% intervals. Change in {METRICS[name].label}: {change}."
    return _shown({"Previous": before, "This layout": rating}, note)


def improve(scenario: Scenario, progress: Progress, keep: Keep, **choices: Any) -> dict[str, Any]:
    """Return the optimised scenario, with its figures beside the original's."""
    try:
        found = optimize(
            scenario, **choices, progress=progress, on_best=lambda best: keep({"scenario": best})
        )
    except InputError as error:
        raise InputError(_in_percent(str(error))) from None
    ratings = {"Before": found.before, "Optimised": found.after}
    return _shown(ratings, "95% intervals, on seeds the search did not use.") | {
        "scenario": found.scenario,
        "verdict": found.verdict,
        "isMissed": found.goal_met is False,
    }


def _shown(ratings: dict[str, Rating], note: str) -> dict[str, Any]:
    """The ratings as the page shows them, with the losses and the zones of the last."""
    last = list(ratings.values())[-1]
    return {
        "columns": {label: _cells(rating) for label, rating in ratings.items()},
        "note": f"{last.summary['tracker']}, {note}",
        "losses": _marks(last.losses),
        "zones": [[z["zone"], requirement(z), percent(z["met"])] for z in last.summary["zones"]],
    }


def _in_percent(message: str) -> str:
    """A message about the goal, with its shares as the page takes them."""
    if "`goal`" not in message:
        return message
    return re.sub(
        r"(`goal`|found is) ([\d.]+)",
        lambda found: f"{found[1].replace('`goal`', 'The goal of')} {100 * float(found[2]):.4g}%",
        message,
    )


def _cells(rating: Rating) -> dict[str, str]:
    """A rating's column in the page's table of results, by each row's label."""
    summary = rating.summary
    rows = side_by_side({"": summary}).rows
    cells = {label: text for label, text in rows if label in ("cameras", "price")}
    cells["coverage"] = percent(summary["coverage"])
    cells["double coverage"] = percent(summary["double_coverage"])
    return cells | tracking_cells(summary) | {"runs": str(summary["runs"])}


def _marks(losses: pd.DataFrame | None) -> dict[str, Any] | None:
    """The places where tracks lost their targets, by cause."""
    if losses is None:
        return None
    every = 1 + len(losses) // MAX_MARKS
    causes = [
        {
            "cause": cause,
            "label": CAUSES.get(str(cause), cause),
            "count": len(rows),
            "places": rows[["x", "y"]].dropna().iloc[::every].round(2).to_numpy().tolist(),
        }
        for cause, rows in losses.groupby("cause", observed=True)
    ]
    return {"causes": causes}


def replay(scenario: Scenario, seed: int, progress: Progress, keep: Keep) -> dict[str, Any]:
    """Return one run, frame by frame. Rows of paths and tracks begin with a name and a colour."""
    result = run(scenario, seed, progress=progress)
    scene, truth, detections = Scene(result), result.truth, result.synchronised_detections
    assert truth is not None
    times = np.unique(np.concatenate([truth.time, scene.tracks.time, detections.time]))
    every = 1 + max(len(times) // MAX_FRAMES, len(truth) // MAX_ROWS)
    times = times[::every] if len(times) else np.zeros(1)

    def by_frame(table: pd.DataFrame, *columns: Any) -> list[list[Any]]:
        rows, frames = list(zip(*map(list, columns), strict=True)), table.groupby("time").indices
        return [[rows[row] for row in frames.get(time, [])] for time in times]

    def paths(table: pd.DataFrame, *more: Any) -> list[list[Any]]:
        colours = [scene.colours[target] for target in table.target]
        if scenario.tracker.births and table is truth:
            colours = ["#555555"] * len(table)
        return by_frame(table, table.target.astype(str), colours, table.x, table.y, *more)

    dots = detections.iloc[:: 1 + len(detections) // every // (5 * MAX_DOTS)]
    poses = Poses(result.poses, Deployment(scenario))

    def cameras(time: float) -> list[list[Any]]:
        """Each camera's place, whether it is awake, and the outlines of its view."""
        site, awake = poses.at(time)
        views = map(rings, site.shapes)
        return list(map(list, zip(site.positions.tolist(), awake.tolist(), views, strict=True)))

    return {
        "cameras": None if result.poses is None else list(map(cameras, times)),
        "caption": f"seed {seed}",
        "times": times.tolist(),
        "truth": paths(truth),
        "tracks": paths(scene.tracks, *ellipses_of(scene.tracks)),
        "detections": by_frame(dots, dots.x, dots.y),
    }
