"""The commands `sweep` and `table`."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

import camnet
from camnet.experiments.apps.cli import options
from camnet.experiments.apps.cli.options import argument, flag, option
from camnet.experiments.apps.cli.terminal import progress_of, say, show_table
from camnet.experiments.formatting import printable
from camnet.scenarios.schema.work import Work
from camnet.sim.errors import InputError, blame

RESUME_NOTE = "Finished runs are saved, and the same command resumes the sweep."


@dataclass
class SweepKeys:
    """The options that add to a scenario's `[sweep]`."""

    vary: list[str] | None = option(
        "KEY=A,B,C",
        'An axis of the grid: values, or {from=1,to=100,count=5,scale="log"}. Repeatable.',
    )
    series: list[str] | None = option(
        "'NAME: KEY=A KEY=B,C'", "A series, with its own settings and axes. Repeatable."
    )
    show: list[str] | None = option("A,B", "The metrics to print and draw, such as ospa,hota.")
    labels: list[str] | None = options.LABELS

    def table(self) -> dict[str, Any]:
        """The same, as a file would give them."""
        from camnet.scenarios.grid import parse_axis, parse_series

        vary = {key: parse_axis(text) for key, text in options.pairs("--vary", self.vary).items()}
        series: dict[str, Any] = {}
        for text in self.series or ():
            with blame(f"--series {text}"):
                name, own = parse_series(text)
                if series.setdefault(name, own) != own:
                    raise InputError("another series has this name; give each its own")
        table = {"vary": vary, "series": series, "labels": options.pairs("--label", self.labels)}
        return table | ({"show": options.listed(self.show)} if self.show else {})


def sweep(
    changes: options.Changes,
    keys: SweepKeys,
    output: options.Output,
    scenarios: list[str] = argument(
        "SCENARIO...", "A preset or a TOML file. Several are compared."
    ),
    runs: int | None = option("N", "Runs per setting; by default the scenario's, or 100."),
    baseline: list[str] | None = option("KEY=VALUE", "The setting to compare the others with."),
    workers: int | None = options.WORKERS,
    scheduler: str | None = option("ADDRESS", "Run on this Dask scheduler's workers instead."),
) -> None:
    """Run every combination of some values. Repeat the command to resume it."""
    from loky import cpu_count

    from camnet.experiments.results.folder import default_path
    from camnet.experiments.run_sweep import run_and_report
    from camnet.experiments.sweep.job import SweepJob
    from camnet.experiments.sweep.spec import SweepSpec
    from camnet.experiments.sweep.summary_tables import summary_tables
    from camnet.scenarios.grid import load_swept
    from camnet.scenarios.load import parse_value

    options.load_plugins(changes.plugins)
    swept = keys.table()
    chosen = {key: parse_value(text) for key, text in options.pairs("--baseline", baseline).items()}
    loaded = load_swept(scenarios, changes.overrides, origin="--set", **swept)
    spec = SweepSpec(list(map(changes.seeded, loaded)), None, runs, "--runs")
    changes.check(scenarios, used := [each.scenario for each in spec.settings])
    changes.warn_of_unread(Work.RUN | Work.SWEEP, used, swept["vary"])
    out = output.out or default_path("sweep", spec.name, spec.identity()[:10])
    if workers is None:
        workers = min(cpu_count(), len(spec.groups) * spec.runs)

    with progress_of("runs") as progress:
        job = SweepJob(spec, workers, scheduler, progress)
        try:
            result = run_and_report(job, out, output.force, chosen)
        except (KeyboardInterrupt, OSError) as error:
            if job.is_resumable:
                error.add_note(RESUME_NOTE)
            raise

    from camnet.experiments.plots.gallery import shows_cost  # matplotlib is slow to import

    for table in summary_tables(result):
        show_table(*table)
    if job.reused:
        say(f"{job.reused:,} of the {len(result.runs):,} runs were already in the folder.")
    picture = out / ("cost.png" if shows_cost(result) else "curves.png")
    say(f"The curves are in {picture}, and everything is in {out / 'report.html'}.")
    if len(failures := result.runs["error"].dropna()):
        first = printable(failures.iloc[0])
        print(f"{len(failures):,} runs failed; see runs.csv. The first: {first}", file=sys.stderr)
        raise typer.Exit(1)


def table(
    folder: Path = argument("DIR", "A folder that a sweep wrote."),
    metrics: list[str] | None = options.METRICS,
    differences: bool = flag("--differences", "Show the paired differences from the baseline."),
    labels: list[str] | None = options.LABELS,
) -> None:
    """Print a sweep's summary as a LaTeX table, with its intervals."""
    names, words = options.listed(metrics), options.pairs("--label", labels)
    print(camnet.to_latex(folder, names, differences=differences, labels=words), end="")
