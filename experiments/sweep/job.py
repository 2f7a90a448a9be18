"""Computing a sweep's runs, in memory or in a folder from which it can resume."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from camnet.experiments.results.folder import Folder
from camnet.experiments.results.run import write_summary
from camnet.experiments.results.sweep import SweepResult
from camnet.experiments.sweep.dispatch import Dispatcher
from camnet.experiments.sweep.journal import Journal, open_journal
from camnet.experiments.sweep.latex import tabular
from camnet.experiments.sweep.spec import SweepSpec
from camnet.experiments.sweep.statistics import choose_baseline, differences, summarise
from camnet.experiments.sweep.workers import executor_for
from camnet.sim.engine import Progress
from camnet.sim.errors import InputError

MAX_WORKERS = 1024


def check_workers(count: int) -> None:
    if not (isinstance(count, int) and 1 <= count <= MAX_WORKERS):
        raise InputError(f"`workers` must be a whole number from 1 to {MAX_WORKERS}, not {count}")


@dataclass
class SweepJob:
    """One execution of a sweep, on `workers` local processes or on a Dask `scheduler`."""

    spec: SweepSpec
    workers: int = 1
    scheduler: str | None = None
    progress: Progress | None = None
    keeps_curves: bool = False
    """If so, a finished job has `over_time`, a table with a row for each run and time."""
    keeps_workers: bool = False
    """If so, a finished job leaves its local workers waiting for a while, for the next job."""
    is_resumable: bool = False
    """Whether the folder has a journal yet."""
    reused: int = 0
    """The number of runs that were already in the journal."""

    def __post_init__(self) -> None:
        check_workers(self.workers)

    def run(self) -> pd.DataFrame:
        """Compute every run without saving it, and return the table of runs.csv."""
        with open_journal(self.spec, None) as journal:
            return self._complete(journal, self.keeps_curves)

    def run_in(self, folder: Folder, baseline: Mapping[str, Any] | None = None) -> SweepResult:
        """Compute the runs that the folder's journal lacks, then write the sweep's tables."""
        spec = self.spec
        choose_baseline(spec.table, baseline)  # so that a wrong one is refused before any work
        if not folder.resumes:
            with folder.writing(replace=True, keep=spec.files) as staging:
                self._write_summary(staging)
        with open_journal(spec, folder) as journal:
            self.is_resumable, self.reused = True, int(journal.done.sum())
            runs, errors = self._complete(journal, with_curves=True), journal.errors()
        tables = runs, summarise(runs), differences(runs, baseline), errors
        result = SweepResult(spec.name, spec.axes, spec.show, *tables, labels=spec.labels)
        with folder.writing(replace=False) as staging:
            self._write_summary(staging)
            result.write_into(staging)
            for name in ("summary", "differences"):
                if len(table := getattr(result, name)):
                    latex = tabular(table, result.headline, result.labels)
                    (staging / f"{name}.tex").write_text(latex, "utf-8")
        return result

    def losses(self, setting: int) -> list[pd.DataFrame]:
        """Return each run's table of losses at a setting, if the sweep's measures list them."""
        return [self._losses[setting, run] for run in range(self.spec.runs)]

    def _complete(self, journal: Journal, with_curves: bool) -> pd.DataFrame:
        """Compute the runs that the journal lacks, and return the table of all runs."""
        done, tell = journal.done, self.progress or (lambda done, total: None)
        if not done.all():
            tell(int(np.count_nonzero(done)), done.size)
            executor = executor_for(self.workers, self.scheduler, self.spec.plugins)
            with ExitStack() as stack:
                stack.callback(executor.close)
                for rows, seconds in Dispatcher(self.spec, done, with_curves).rows(executor):
                    journal.add(rows, seconds)
                    tell(int(np.count_nonzero(done)), done.size)
                if self.keeps_workers:
                    stack.pop_all()
        self._losses = journal.losses
        self.over_time = journal.over_time() if self.keeps_curves else None
        return journal.runs()

    def _write_summary(self, directory: Path) -> None:
        keys = "name", "seed", "runs", "axes", "show", "labels"
        about = {key: getattr(self.spec, key) for key in keys}
        write_summary(about, self.spec.scenarios[0], directory, self.spec.scenarios[1:])
