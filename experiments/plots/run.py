"""The plots of one run: its map, its metrics against time, and its losses."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from camnet.experiments.metrics.catalogue import NEES_SAMPLES
from camnet.experiments.plots.arrangement import TIME, Arrangement
from camnet.experiments.plots.counts import save_count_plots
from camnet.experiments.plots.crowd import is_crowd
from camnet.experiments.plots.curves import draw_curves, timed
from camnet.experiments.plots.figure import Plot, legend_of, plotting
from camnet.experiments.plots.losses import draw_loss
from camnet.experiments.plots.map import Scene, draw_map, paths_in
from camnet.experiments.plots.site import map_size
from camnet.experiments.plots.style import COLOURS, DASHES, add_key, literal
from camnet.experiments.results.run import Result
from camnet.experiments.sweep.statistics import check_known
from camnet.scenarios.deployment import Deployment
from camnet.sim.errors import InputError

MAX_COLOURED = 12
"""With more targets than this, their errors are all drawn in grey."""
MAX_ERRORS = 100_000
"""With more rows of errors, only their mean is drawn."""


def save_run_plots(
    result: Result,
    directory: Path,
    suffix: str = "png",
    width: float | None = None,
    time: float | None = None,
) -> list[Path]:
    """Write the map, the errors if the truth is known, and any counts. `width` is for print."""
    files, scenario = [directory / f"map.{suffix}"], result.scenario
    with plotting(files[0], width) as figure:
        if is_crowd(result) and not figure.is_for_print:
            whole, close_up = figure.panels(2, 2, (6.2, 5.6))
            draw_map(whole, result, time, close_up)
        else:
            draw_map(figure.panel(*map_size(scenario)), result, time)
        _finish(figure, result)
    if result.errors is not None and len(result.errors) and time is None:
        files.append(directory / f"error_time.{suffix}")
        with plotting(files[1], width) as figure:
            if is_crowd(result) and scenario.tracker.births and not scenario.metrics.region:
                errors, shortfall = figure.panels(2, 1, (7.4, 2.8))
                shortfall.sharex(errors)
                draw_shortfall(shortfall, result)
            else:
                errors = figure.panel(7.4, 3.8)
            draw_errors(errors, result)
            _finish(figure, result)
    if result.heat is not None and len(result.heat) and time is None:
        files += save_count_plots(result, directory, suffix, width)
    return files


def _finish(figure: Plot, result: Result) -> None:
    """Add the legend, and on the screen put the run's name before the first panel's title."""
    if not figure.is_for_print:
        axes = figure.axes[0]
        axes.set_title(", ".join(filter(None, [title_of(result), axes.get_title()])))
    figure.add_legend()


def save_over_time(result: Result, path: Path, metrics: Sequence[str], width: float | None) -> None:
    """Write a panel for each metric; by default the main ones, the number of tracks and NEES."""
    known = curves_of(result)
    usual = [known[0], *(name for name in ("ospa", "tracks", "mean_nees") if name in known)]
    names = timed(metrics or usual)
    with plotting(path, width) as figure:
        panels = figure.panels(len(names), 2 if figure.is_for_print else 1, (6.4, 2.05))
        for axes, name in zip(panels, names, strict=True):
            draw_run_curves(axes, result, [name])
        figure.add_legend()


def curves_of(result: Result) -> list[str]:
    """The metrics that a run has over time, with its error first."""
    if (table := result.over_time) is None:
        raise InputError("this result was saved without its metrics over time; run it again")
    known = [name for name in table if name not in (TIME, NEES_SAMPLES) and table[name].count()]
    first = [name for name in ("mean_error", "matched_error", "tracks") if name in known]
    return list(dict.fromkeys(first[:1] + known))


def draw_run_curves(axes: Axes, result: Result, metrics: Sequence[str]) -> None:
    """Draw some of a run's metrics against time."""
    check_known("metric over time", names := timed(metrics), curves_of(result))
    draw_curves(axes, [("", result.over_time)], names, Arrangement(against=TIME))


def plot_loss(figure: Plot, result: Result, row: int, deployment: Deployment | None = None) -> Plot:
    """Fill an empty figure with a row of the run's losses, and return the figure."""
    if figure.is_for_print:
        draw_loss(figure.panel(), result, row, deployment)
        figure.add_legend()
        return figure
    # The axes are always square and a report has many of these, so they are placed by hand.
    figure.set(size_inches=(6.4, 4.4), layout_engine="none")
    draw_loss(axes := figure.add_axes((0.155, 0.115, 0.55, 0.8)), result, row, deployment)
    axes.legend(handles=legend_of(axes), loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return figure


def draw_errors(axes: Axes, result: Result) -> None:
    """Draw each target's error and their mean, on a log scale to show lost tracks too."""
    errors, limits = result.errors, result.scenario.metrics
    assert errors is not None
    mean = errors.groupby("time")["error"].mean()
    if len(errors) > MAX_ERRORS or result.is_part:  # too many for each to be seen
        errors = errors[:0]
    if result.is_part and result.over_time is not None:
        mean = result.over_time.set_index("time")["matched_error"]
    paths, known = paths_in(errors, "time", "error"), Scene(result).colours if len(errors) else {}
    colours = {t: known[t] if len(paths) <= MAX_COLOURED else "0.7" for t in paths}
    lines = LineCollection(list(paths.values()), colors=list(colours.values()), lw=0.7, alpha=0.8)
    axes.add_collection(lines)
    axes.plot(mean, "k", linewidth=1.8, marker="o" if len(mean) == 1 else "", label="mean")
    births = result.scenario.tracker.births
    limit, label = (limits.radius, "radius") if births else (limits.lost_distance, "lost distance")
    axes.axhline(limit, color="0.3", linestyle="--", label=label)
    for target, colour in colours.items() if len(colours) <= 6 else ():
        add_key(axes, f"target {literal(target)}", color=colour)
    axes.set(xlabel="time (s)", ylabel="position error (m)", yscale="log")
    if births and not len(errors):  # there are no lost tracks to make room for
        axes.set(yscale="linear", ylim=(0, 1.1 * limit))
    axes.grid(alpha=0.3)


def draw_shortfall(axes: Axes, result: Result) -> None:
    """Draw the people with no track, and the tracks with no person, as shares of the people."""
    if (table := result.over_time) is not None and NEES_SAMPLES in table:
        matched, people = table[NEES_SAMPLES], table["targets"].where(table["targets"] > 0)
        for index, (label, count) in enumerate([("missed", people), ("false", table["tracks"])]):
            share = 100 * (count - matched).clip(0) / people
            axes.plot(table["time"], share, color=COLOURS[1 - index], ls=DASHES[index], label=label)
    axes.set_yscale("symlog", linthresh=1)
    axes.set(xlabel="time (s)", ylabel="% of people", ylim=(0, None))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)


def title_of(result: Result) -> str:
    """Return the names of a run's scenario and tracker."""
    scenario = result.scenario
    pd = f", P_D {scenario.tracker.pd}" if scenario.tracker.kind in ("mtic", "central") else ""
    return f"{literal(scenario.name)}: {literal(scenario.tracker.kind)}{pd}"
