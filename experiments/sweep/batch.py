"""A batch of a sweep's runs: the unit of work that is sent to a worker and saved."""

import math
import pickle
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import repeat, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from camnet.experiments.metrics.scoring import Detail, Score, curve_steps
from camnet.experiments.results.tabulating import losses_of, result_of, with_own_metrics
from camnet.experiments.runner import Outcome, Runner
from camnet.experiments.sources import Simulation
from camnet.experiments.sweep.spec import Measures, SharedWorld
from camnet.experiments.together import Together, can_go_together
from camnet.scenarios.build import can_stream
from camnet.scenarios.deployment import Deployment
from camnet.sim.errors import InputError
from camnet.sim.random import seed_of_run
from camnet.trackers.own_code import describe_failure, raised_at
from camnet.trackers.provenance import first_mismatch

CURVE_RUNS = 2000
"""Only the first so many runs of a setting keep their curves over time."""
HELD_ROWS, MOST_HELD = 30_000, 16
"""Worlds are held together until they have so many true states, scans and detections, or are so
many."""


class Row(NamedTuple):
    """One run at one setting."""

    setting: int
    run: int
    metrics: list[float]
    """In the order of `Measures.figures`."""
    curve: bytes
    """Each of `Measures.curves` at `curve_steps`, as little-endian float32; or nothing."""
    failure: str | None = None
    losses: pd.DataFrame | None = None


@dataclass(frozen=True)
class Batch:
    group: SharedWorld
    seed: int
    runs: list[int]
    measures: Measures
    has_curves: bool

    def compute(self) -> tuple[list[Row], float]:
        """The rows, and the seconds that they took. A run that raises gives a row that says so."""
        begun = time.perf_counter()
        return list(self._rows()), time.perf_counter() - begun

    def _rows(self) -> Iterator[Row]:
        plans, measures, world = self.group.plans, self.measures, self.group.world
        detail = Detail(measures.sets, self.has_curves or bool(measures.own))
        runner_of = cache(lambda setting: Runner(plans[setting], detail))
        together = cache(lambda setting, count: Together(plans[setting], count))
        deployment = cache(lambda setting: Deployment(plans[setting].scenario))
        for runs, seeds, worlds in self._worlds():
            for setting, config in plans.items():
                tracked = []
                with suppress(Exception):  # a run that failed meets the same error by itself
                    if len(runs) > 1 and not config.acts and can_go_together(world, config):
                        tracked = together(setting, len(runs)).run(worlds, seeds)
                for run, seed, shared, done in zip_longest(runs, seeds, worlds, tracked):
                    score, failure, losses = Score({}, {}), None, None
                    try:
                        runner = runner_of(setting)
                        if done:
                            outcome = runner.scored(done[:1], done[1], ())
                        elif measures.streams and can_stream(world, config):
                            source = Simulation(world, seed)
                            outcome = runner.run(source, seed, at_once=world.part_steps)
                        else:
                            source = Simulation(world, seed) if config.acts else shared
                            outcome = runner.run(source, seed)
                        score = outcome.score  # it is kept if a user's metric fails
                        losses = losses_of(runner, outcome) if measures.lists_losses else None
                        if measures.own:
                            self._add_own(outcome, runner, deployment(setting), seed)
                    except (Exception, SystemExit) as error:
                        is_worded = isinstance(error, InputError) and not raised_at(error)
                        failure = str(error) if is_worded else describe_failure(error)
                    values, curves = self._figures(score)
                    yield Row(setting, run, values, b"" if failure else curves, failure, losses)

    def _figures(self, score: Score) -> tuple[list[float], bytes]:
        """A row's metrics and its curves."""
        values = list(map(score.metrics.get, self.measures.figures, repeat(math.nan)))
        if not self.has_curves:
            return values, b""
        sampled = curve_steps(self.group.world.clock.steps)
        table = np.full((len(self.measures.curves), len(sampled)), np.nan, "<f4")
        for row, name in enumerate(self.measures.curves):
            if name in score.curves:
                table[row] = np.minimum(score.curves[name][sampled], 1e38)
        return values, table.tobytes()

    def _worlds(self) -> Iterator[tuple[list[int], list[int], list[Simulation]]]:
        """The runs, seeds and worlds that are held at once: several if they are small, or one."""
        world, config = self.group.world, next(iter(self.group.plans.values()))
        rows = world.true_states + world.detections_per_step * world.clock.steps
        count = 1 + int(HELD_ROWS / (rows + world.scans_per_step * world.clock.steps))
        for first in range(0, len(self.runs), count := min(count, MOST_HELD)):
            runs = self.runs[first : first + count]
            seeds = [seed_of_run(self.seed, run) for run in runs]
            worlds = [Simulation(world, seed) for seed in seeds]
            if count > 1 and not config.acts:  # drawn in a row, while that code is in the cache
                for each in worlds:
                    with suppress(Exception):  # its run meets the same error, and reports it
                        each.scans(range(world.clock.steps), config)
            yield runs, seeds, worlds

    def _add_own(self, outcome: Outcome, runner: Runner, deployment: Deployment, seed: int) -> None:
        """Add the user's metrics to the outcome's. They see the run as `run` would give it."""
        result, own = result_of(runner, outcome, deployment), self.measures.own
        result = replace(result, scenario=result.scenario.model_copy(update={"seed": seed}))
        result.summary["seed"] = seed
        with_own_metrics(result, own)
        assert result.over_time is not None
        for name in own:
            outcome.metrics[name] = (
                math.nan if result.summary[name] is None else result.summary[name]
            )
            if name in result.over_time:
                outcome.score.curves[name] = result.over_time[name].to_numpy()


def compute_sent(packed: bytes, stamps: dict[str, str]) -> tuple[list[Row], float] | str:
    """Compute a batch that this sweep's own process packed, or say why this worker cannot.

    `stamps` are hashes of the modules that the batch's trackers import.
    """
    try:
        batch: Batch = pickle.loads(packed)
    except (Exception, SystemExit) as error:
        return f"cannot load the tracker ({describe_failure(error)}); install what it imports there"
    result = batch.compute()
    if name := first_mismatch(stamps):  # checked last, since a tracker may import as it runs
        return f"has another version of {name}; install the same one there, and restart the worker"
    return result
