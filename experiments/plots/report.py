"""The reports of a sweep and of a run: their tables and pictures."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

import pandas as pd

from camnet.experiments.formatting import TextTable, number
from camnet.experiments.metrics.catalogue import CAUSES
from camnet.experiments.metrics.listing import metric_table
from camnet.experiments.plots import page
from camnet.experiments.plots.counts import count_summaries
from camnet.experiments.plots.figure import Plot
from camnet.experiments.plots.losses import describe_loss
from camnet.experiments.plots.run import plot_loss
from camnet.experiments.results.health import in_words
from camnet.experiments.results.run import Result
from camnet.experiments.results.sweep import SweepResult
from camnet.experiments.sweep.summary_tables import summary_tables
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.schema.scenario import Scenario

METHOD = """Run n has the same world under every tracker setting. Figures are means over runs,
except the median error, which is the median over runs. Brackets and bands are 95% intervals, with
the run as the unit of resampling; they are not adjusted for the number of comparisons."""
MAX_LISTED, MAX_DRAWN = 1000, 12
"""The most of a run's losses that its report lists, and that it draws."""


def write_report(
    result: SweepResult, scenarios: Sequence[Scenario], pictures: Sequence[Path], directory: Path
) -> None:
    """Write report.html, with the first picture above the tables and the others below."""
    parts: list[page.Part] = [f"<p>{METHOD}</p>", pictures[0], *summary_tables(result)]
    if len(failures := result.runs["error"].value_counts().head(20)):
        rows = [[str(count), str(error)] for error, count in failures.items()]
        parts.append(TextTable("Failed runs", ["runs", "error"], rows))
    page.write_page(directory, result.name, [*parts, *pictures[1:], *scenarios])


def write_run_report(
    result: Result, pictures: Sequence[Path], losses: str, directory: Path
) -> None:
    """Write report.html. `losses` is from `losses_html`, which takes longest."""
    title = f"{result.scenario.name}: {result.scenario.tracker.kind}"
    faults = "".join(f"<p><b>{escape(line)}</b></p>" for line in in_words(result.health))
    parts: list[page.Part] = [faults, *pictures, *count_summaries(result), losses]
    parts.append(metric_table("Metrics", result.summary))
    if (energy := result.energy) is not None and len(energy) <= MAX_LISTED:
        rows = [[str(name), *map(number, values)] for name, *values in energy.to_numpy()]
        header = [name.replace("_", " ") for name in energy]
        parts.append(TextTable("Energy (J)", header, rows))
    page.write_page(directory, title, parts)


def losses_html(result: Result) -> str:
    """Return the causes of a run's losses, their list, and pictures of a few of each cause."""
    if (losses := result.losses) is None or not len(losses):
        return ""
    counts = losses["cause"].value_counts()
    rows = [
        [CAUSES.get(cause, cause), f"{count:,}", f"{count / len(losses):.0%}"]
        for cause, count in counts[counts > 0].items()
    ]
    parts = [page.html_of(TextTable(page.CAPTIONS["losses"], ["cause", "losses", "share"], rows))]

    listed, rows = losses.head(MAX_LISTED), []
    places = listed.groupby("cause", observed=True).cumcount()
    drawn = sorted(places.sort_values(kind="stable").index[:MAX_DRAWN])
    for loss in listed.itertuples():
        words = escape(describe_loss(loss))
        link = f'<a href="#loss-{loss.Index}">{words}</a>' if loss.Index in drawn else words
        nodes = escape(str(loss.node)) + (f" and {loss.nodes - 1} more" if loss.nodes > 1 else "")
        regained = "never" if pd.isna(loss.regained) else f"at {loss.regained:.10g} s"
        rows.append([str(loss.Index), link, nodes, regained])
    header = ["number", "loss", "nodes", "regained"]
    parts += ['<h2 id="losses">Losses</h2>', page.html_table(header, rows)]
    if len(drawn) < len(losses):
        parts.append("<p>losses.csv has them all, and <code>camnet plot</code> draws any.</p>")
    deployment, back = Deployment(result.scenario), '<p><a href="#losses">To the list</a></p>'
    for row in drawn:
        png = plot_loss(Plot(), result, row, deployment).contents()
        parts.append(f'<div id="loss-{row}">{page.html_picture(png, f"Loss {row}")}{back}</div>')
    return "\n".join(parts)
