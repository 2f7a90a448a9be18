"""A simulated run whose tables go to disk as they are made, or are not kept at all."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from camnet.experiments.metrics import own
from camnet.experiments.metrics.catalogue import FIGURES
from camnet.experiments.results.acting import energy_table
from camnet.experiments.results.csv_files import write_csv
from camnet.experiments.results.folder import Folder
from camnet.experiments.results.health import health_table
from camnet.experiments.results.run import (
    MOMENT_STEPS,
    OVER_TIME,
    Result,
    with_nulls,
    write_summary,
)
from camnet.experiments.results.tabulating import counts_of, losses_of, over_time_of, result_of
from camnet.experiments.run import DETAIL, run_assembled
from camnet.experiments.runner import Outcome, Runner
from camnet.experiments.sources import Simulation
from camnet.scenarios.build import Assembly, assemble, can_stream
from camnet.scenarios.load import ScenarioLike, load
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.engine import Progress


class _Tables:
    """A sink that appends each part's tables to their files, and holds only the last few steps."""

    def __init__(self, runner: Runner, assembly: Assembly, place: Path | None) -> None:
        self._runner, self._deployment, self._place = runner, assembly.deployment, place
        clock = assembly.world.clock
        self._since, self.parts = (clock.steps - 1.5 - MOMENT_STEPS) * clock.step, 0
        self._recent: dict[str, list[pd.DataFrame]] = defaultdict(list)

    def add(self, outcome: Outcome) -> None:
        clock, self.parts = outcome.recording.clock, self.parts + 1
        if not (is_recent := clock.start + clock.span > self._since) and not self._place:
            return
        self._last = result_of(self._runner, outcome, self._deployment, is_part=True)
        for name in OVER_TIME if is_recent else ():
            table = getattr(self._last, name)
            self._recent[name].append(table[table["time"] > self._since])
        if self._place:
            for name in (*OVER_TIME, "trajectories"):
                write_csv(getattr(self._last, name), self._place / f"{name}.csv", self.parts > 1)

    def finish(self, outcome: Outcome) -> Result:
        """Write the rest, and return a result that has the last steps of the growing tables."""
        tables = {name: pd.concat(each, ignore_index=True) for name, each in self._recent.items()}
        tables |= {"over_time": over_time_of(outcome)} | counts_of(self._runner, outcome)
        if outcome.score.losses is not None:
            tables["losses"] = losses_of(self._runner, outcome)
        names, clock = self._deployment.names, outcome.recording.clock
        if outcome.faults is not None:
            tables["health"] = health_table(outcome.faults, names, clock)
        if outcome.meter:
            tables["energy"] = energy_table(outcome.meter, None, names, clock)
        about = {name: value for name, value in self._last.summary.items() if name not in FIGURES}
        about |= {"visitors": counts.visitors} if (counts := outcome.score.counts) else {}
        summary = about | {"parts": self.parts} | with_nulls(outcome.metrics)
        result = replace(self._last, summary=summary, **tables)
        if self._place:
            for name in ("starts", "traffic", *(tables.keys() - OVER_TIME)):
                write_csv(getattr(result, name), self._place / f"{name}.csv")
            write_summary(summary, result.scenario, self._place)
        return result


def stream(
    scenario: ScenarioLike,
    seed: int | None = None,
    *,
    out: str | Path | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Like `run`, but return only the summary. With `out`, the tables are saved in that folder.

    A large world with births is run a part at a time, so its memory does not grow with its length.
    """
    scenario = load(scenario, None if seed is None else {"seed": seed})
    if out is None:
        return stream_into(scenario, None, progress).summary
    with Folder(Path(out), "run", force) as folder, folder.writing(replace=True) as place:
        result = stream_into(scenario, place, progress)
        if not result.is_part:
            result.write_into(place)
        return result.summary


def stream_into(
    scenario: Scenario, place: Path | None, progress: Progress | None, whole: bool = False
) -> Result:
    """Run a scenario. A large run is written into `place` as it goes, and `is_part`.

    Any other is left for the caller to write, as is one that is needed `whole`.
    """
    whole |= bool(own.metrics.functions)
    assembly = assemble(scenario, streams=not whole)
    _, world, config = assembly
    if whole or not can_stream(world, config):
        return run_assembled(assembly, progress)

    runner, seed = Runner(config, DETAIL), config.scenario.seed
    tables, source = _Tables(runner, assembly, place), Simulation(world, seed)
    outcome = runner.run(source, seed, progress, at_once=world.part_steps, sinks=[tables])
    return tables.finish(outcome)
