"""What the benchmarks share: timing here, in a fresh process or in another checkout; and tables."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from camnet.experiments.formatting import TextTable, number
from camnet.experiments.sources import Simulation
from camnet.scenarios.build import assemble
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.engine import Engine
from camnet.sim.errors import InputError

DATA = Path("../shared/data")
"""The real recordings, from the root of a checkout. They are not part of camnet."""
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
"""The example plug-ins, which exist only in a checkout."""

Row = dict[str, Any]
"""A table's cells, by their headings."""
Keys = dict[str, Any]
"""Changes to a scenario."""


class Bench(NamedTuple):
    """A benchmark's folders for results and for scratch, and another checkout to time, if any."""

    results: Path
    scratch: Path
    against: Path | None = None

    def new_folder(self) -> str:
        return tempfile.mkdtemp(dir=self.scratch)

    @property
    def checkouts(self) -> dict[str, Path | None]:
        """The versions of camnet to time, by their labels. None stands for this one."""
        return ({"there": self.against} if self.against else {}) | {"here": None}


def table(title: str, rows: Iterable[Row]) -> TextTable:
    """Return the rows as text. A row need not have every heading."""
    rows = list(rows)
    header = list(dict.fromkeys(heading for row in rows for heading in row))
    cells = [[row.get(heading, "") for heading in header] for row in rows]
    text = [[cell if isinstance(cell, str) else number(cell) for cell in row] for row in cells]
    return TextTable(title, header, text)


def skipped(what: str, why: str = f"its recording is not in {DATA}") -> TextTable:
    return TextTable(f"Skipped {what}: {why}", [""], [])


def race(turns: Iterable[Mapping[str, float]], unit: str = "seconds") -> Iterator[Row]:
    """Yield each contender's median time, and how many times faster it is than the first.

    Each turn has every contender's time. Ratios are taken within turns, which cancels any drift.
    """
    times = pd.DataFrame(turns)
    for index, (name, own) in enumerate(times.items()):
        ratios = times.iloc[:, 0] / own
        spread = f"{number(ratios.min())} to {number(ratios.max())}"
        faster = {"times faster": ratios.median(), "range": spread} if index else {}
        yield {"": name, unit: own.median()} | faster


def seconds(work: Callable[..., object], /, *arguments: Any, **keywords: Any) -> float:
    """Return the wall-clock time that a call takes."""
    begun = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - begun


def tracking_alone(scenario: Scenario, runs: int) -> Callable[[], list[Any]]:
    """Simulate some runs, and return a function that only tracks them and gives their traffic."""
    _, world, config = assemble(scenario)
    tracker, clock = config.new_tracker(), world.clock
    recordings = [Simulation(world, seed).recording_for(config) for seed in range(runs)]
    return lambda: [
        Engine(tracker, config.network, clock, 0).advance(clock.steps, r.scans, r.starts).traffic
        for r in recordings
    ]


def in_fresh_process(work: Callable[..., Row], *arguments: Any) -> Row:
    """Return a call's row, with its peak memory. A fork of this process would inherit our peak."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_peak, work, *arguments).result()


def _with_peak(work: Callable[..., Row], *arguments: Any) -> Row:
    from resource import RUSAGE_SELF, getrusage  # which Windows lacks

    row, unit = work(*arguments), 1e6 if sys.platform == "darwin" else 1e3
    return row | {"peak MB": getrusage(RUSAGE_SELF).ru_maxrss / unit}


def source_of(checkout: Path) -> Path:
    """Return the folder from which a checkout's camnet is imported."""
    if not (checkout / "src" / "camnet" / "__init__.py").is_file():
        raise InputError(
            f"{checkout} is not a checkout of camnet: it has no src/camnet/__init__.py"
        )
    return (checkout / "src").resolve()


def python(*arguments: str, checkout: Path | None = None, kernels: str | None = None) -> str:
    """Run a fresh Python process, and return what it printed.

    It uses the camnet in `checkout` and the cache of kernels in `kernels`, if they are given. It
    keeps its bytecode, as an installed camnet does.
    """
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    env |= {"PYTHONPATH": str(source_of(checkout))} if checkout else {}
    env |= {"NUMBA_CACHE_DIR": kernels} if kernels else {}
    done = subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)
    if done.returncode:
        problem = done.stderr.strip().rpartition("\n")[2]
        raise InputError(f"a benchmark failed in {checkout or 'this camnet'}: {problem}")
    return done.stdout


def command_seconds(command: str, *more: str, **where: Any) -> float:
    """Return the time of a whole camnet command. `where` is as for `python`."""
    return seconds(python, "-m", "camnet", *command.split(), *more, **where)
