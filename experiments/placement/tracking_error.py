"""A layout's tracking error, estimated from simulated runs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from camnet.experiments.metrics.catalogue import COUNTING, headline
from camnet.experiments.sweep.job import SweepJob
from camnet.experiments.sweep.spec import SweepSpec
from camnet.experiments.sweep.statistics import summarise
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.schema.scenario import Scenario
from camnet.scenarios.world import World
from camnet.sim.engine import Progress
from camnet.sim.errors import InputError

DEFAULT_WORK = 2_000_000
"""The cameras × true states, summed over runs, that take a few seconds to track."""
SILHOUETTE_COST = 25
"""Rendering masks and searching them takes so many times as long."""


def default_runs(scenario: Scenario, deployment: Deployment, limit: int = 100) -> int:
    """Return the number of runs that take a few seconds: from 8, or 2 if large, up to `limit`."""
    world = World(scenario, deployment)
    cost = max(world.true_states, 5 * world.clock.steps) * len(deployment.names)
    cost *= SILHOUETTE_COST if scenario.sensing.source == "silhouettes" else 1
    return int(np.clip(DEFAULT_WORK // cost, min(2 if world.is_in_parts else 8, limit), limit))


def simulate_runs(
    scenario: Scenario,
    runs: int,
    progress: Progress | None,
    workers: int,
    with_losses: bool = False,
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Return a row of metrics for each run, and if asked their losses. `[sweep]` is ignored."""
    spec = SweepSpec([scenario.model_copy(update={"sweep": None})], None, runs, "`runs`")
    spec.measures = replace(spec.measures, lists_losses=with_losses)
    table = (job := SweepJob(spec, workers, progress=progress, keeps_workers=True)).run()
    if failed := table["error"].dropna().tolist():
        raise InputError(f"{scenario.source}: a run failed with {failed[0]}")
    if not with_losses:
        return table, None
    losses = pd.concat(job.losses(0), keys=table["seed"].tolist(), names=["seed"])
    return table, losses.reset_index("seed").reset_index(drop=True)


def tracking_summary(table: pd.DataFrame) -> dict[str, float]:
    """Return the errors and the other headline metrics, each with its 95% interval."""
    (summary,) = summarise(table).to_dict("records")
    defined = table.columns[table.notna().any()]
    names = dict.fromkeys(["mean_error", "median_error", "lost_rate", *headline(defined)])
    names |= dict.fromkeys(defined.intersection(["identity_kept", "gospa", *COUNTING]))
    figures = {name + end: summary[name + end] for name in names for end in ("", "_low", "_high")}
    return {"runs": len(table)} | figures
