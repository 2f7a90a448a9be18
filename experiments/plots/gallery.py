"""A sweep's figures: one varied key on the x axis, one as the curves, and the rest as panels."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import NullLocator

from camnet.experiments.formatting import number
from camnet.experiments.metrics.catalogue import metric_named
from camnet.experiments.plots import curves, style
from camnet.experiments.plots.arrangement import (
    COST,
    ENERGY,
    TIME,
    Arrangement,
    Parts,
    arrange,
    have_no_common_axis,
)
from camnet.experiments.plots.figure import Plot, plotting
from camnet.experiments.plots.losses import draw_causes
from camnet.experiments.plots.style import key_title, metric_title, value_title
from camnet.experiments.results.sweep import SweepResult, metrics_in
from camnet.experiments.sweep.labels import Labels, check_labels
from camnet.experiments.sweep.statistics import by_setting, check_known, own_keys
from camnet.scenarios.grid import SERIES
from camnet.sim.errors import InputError

KINDS = ("curves", "heatmap", "error_time", "over_time", "distribution", "cost", "losses")
MAX_PANELS, MAX_LEGEND, MAX_BARS = 36, 16, 30
MAX_CURVES = 32
"""With more values of the curves' key, only as many as fit the legend are drawn."""


@dataclass(frozen=True)
class PlotOptions:
    """Which plots to draw, and how. Whatever is left out is chosen to suit the sweep."""

    kinds: Sequence[str] = ()
    metrics: Sequence[str] = ()
    x: str | None = None
    curves: str | None = None
    facets: Sequence[str] = ()
    suffix: str = "png"
    width: float | None = None
    """Inches on paper. By default a PDF fills a column, or with over three panels a page."""
    labels: Labels = field(default_factory=dict)


def shows_cost(result: SweepResult) -> bool:
    """Whether a sweep's main figure is against a cost: energy, or the bytes sent."""
    own = own_keys(result.summary, list(result.axes))
    return bool({COST, ENERGY} & {*result.headline}) or have_no_common_axis(result.axes, own)


def save_sweep_plots(
    result: SweepResult, directory: Path, options: PlotOptions | None = None
) -> list[Path]:
    """Write the chosen pictures, by default every kind that suits the sweep."""
    options = options or PlotOptions()
    figures, files = SweepFigures(result, options), []
    for kind in figures.kinds():
        files.append(directory / f"{kind}.{options.suffix}")
        with plotting(files[-1], options.width) as figure:
            getattr(figures, kind)(figure)
            if not figure.is_for_print:
                figure.suptitle(style.literal(result.name))
    return files


class SweepFigures:
    """Draws a sweep's figures, with one method for each of KINDS."""

    def __init__(self, result: SweepResult, options: PlotOptions) -> None:
        self._result, self._options, self._timed = result, options, metrics_in(result.errors)
        check_known("kind of plot", options.kinds, KINDS)
        keys = options.x, options.curves, options.facets
        own = own_keys(result.summary, list(result.axes))
        self._labels = result.labels | check_labels(options.labels, result.axes, result.metrics)
        chosen = arrange(result.axes, own, result.metrics, *keys)
        self._chosen = chosen._replace(labels=self._labels)
        check_known("metric", options.metrics, [*result.metrics, *self._timed])
        self._metrics = list(options.metrics or result.headline)
        self._errors = [name for name in self._timed if name in ("mean_error", "matched_error")]

    def kinds(self) -> Sequence[str]:
        """Return the kinds of plot that were asked for, or else those that suit the sweep."""
        kinds, summary, chosen = self._options.kinds, self._result.summary, self._chosen
        if not kinds and (chosen.against == TIME or not set(self._metrics) <= set(summary)):
            return ["over_time"]
        if set(kinds) - {"over_time"}:
            check_known("metric", self._metrics, self._result.metrics)
        lacks = {
            "heatmap": (chosen.own or not (chosen.x and chosen.curves))
            and "two varied keys that are not facets, and the same axes in every series",
            "losses": not ("losses" in summary and summary["losses"].any()) and "a lost track",
            "error_time": not self._errors and "a run that has an error",
        }
        for kind in filter(lacks.get, kinds):
            raise InputError(f"the plot {kind} needs {lacks[kind]}")
        if kinds or chosen.against:
            return kinds or ["cost"]
        has_axis = not have_no_common_axis(self._result.axes, chosen.own)
        suits = {"cost": shows_cost(self._result), "curves": self._options.x or has_axis}
        suits |= {"losses": len(summary) <= MAX_BARS, "over_time": False}
        return [kind for kind in KINDS if suits.get(kind, True) and not lacks.get(kind)]

    def curves(self, figure: Plot) -> None:
        """Draw each metric against the x key, or against whatever else was chosen."""
        if self._chosen.against:
            return (self.over_time if self._chosen.against == TIME else self.cost)(figure)
        self._draw(figure, self._result.summary, self._metrics, self._chosen)

    def cost(self, figure: Plot) -> None:
        """Draw each metric against a cost, or another metric, joined along the x key."""
        x = ENERGY if ENERGY in self._metrics else COST
        x = x if self._chosen.against in (None, TIME) else str(self._chosen.against)
        metrics = [name for name in self._metrics if name != x] or ["mean_error"]
        self._draw(figure, self._result.summary, metrics, self._chosen.versus(x))

    def error_time(self, figure: Plot) -> None:
        """Draw the mean error against time, and for settings with births the matched error."""
        self._draw(figure, self._result.errors, self._errors, self._each_setting())

    def over_time(self, figure: Plot) -> None:
        """Draw each metric against time; by default with the number of tracks and NEES too."""
        usual = [n for n in curves.timed([*self._metrics, "tracks", "nees"]) if n in self._timed]
        names = curves.timed(self._options.metrics) or usual or ["tracks"]
        check_known("metric over time", names, self._timed)
        self._draw(figure, self._result.errors, names, self._each_setting())

    def distribution(self, figure: Plot) -> None:
        """Draw the empirical cumulative distribution of the first metric over the runs."""
        metric, runs, chosen = self._metrics[0], self._result.runs, self._each_setting()
        parts, title = _each_curve(runs, chosen)
        for axes, table, _ in _panels(figure, runs, chosen, [metric], share="xy"):
            for index, (label, rows) in enumerate(_within(parts, table)):
                if len(values := np.sort(rows[metric].dropna().to_numpy(float))):
                    ranks = np.unique(np.linspace(0, len(values) - 1, 500).round().astype(int))
                    x, y = values[np.append(0, ranks)], np.append(0, (ranks + 1) / len(values))
                    line = style.series_style(index, len(parts))
                    axes.step(
                        x, y, where="post", label=label, markevery=max(1, len(x) // 5), **line
                    )
            axes.set_xlabel(f"{metric_title(metric, self._labels)}, per run")
            axes.set_ylabel("cumulative share of runs")
            axes.grid(alpha=0.3)
        if runs[metric].max() > curves.WIDE * runs[metric].min() > 0:
            axes.set_xscale("log")
            axes.xaxis.set(major_formatter="{x:g}", minor_locator=NullLocator())
        axes.set(xlim=np.clip(axes.get_xlim(), *metric_named(metric).bounds), ylim=(0, 1.02))
        figure.add_legend(title)

    def heatmap(self, figure: Plot) -> None:
        """Draw the first metric over the x key and the curves' key."""
        summary, metric, chosen = self._result.summary, self._metrics[0], self._chosen
        across, up = str(chosen.x), str(chosen.curves)
        xs, ys = chosen.values, self._result.axes[up]
        norm = Normalize(*summary[metric].agg(["min", "max"]).fillna(0))
        for axes, table, _ in _panels(figure, summary, chosen, [metric], share=""):
            cells = np.full((len(ys), len(xs)), np.nan)
            for x, y, value in zip(table[across], table[up], table[metric], strict=True):
                cells[ys.index(y), xs.index(x)] = value
            image = axes.imshow(cells, cmap="cividis", norm=norm, origin="lower", aspect="auto")
            for (y, x), value in np.ndenumerate(cells) if len(xs) <= 8 and len(ys) <= 12 else ():
                ink = "white" if norm(value) < 0.55 else "black"
                axes.text(x, y, number(value), ha="center", va="center", color=ink, size="small")
            style.name_ticks(axes, xs, self._labels)
            every = 1 + len(ys) // 16
            axes.set_yticks(
                range(0, len(ys), every), [value_title(y, self._labels) for y in ys[::every]]
            )
            axes.set(xlabel=key_title(across, self._labels), ylabel=key_title(up, self._labels))
            axes.yaxis.set_visible(axes.get_subplotspec().is_first_col())  # type: ignore[union-attr]
        figure.colorbar(image, ax=figure.axes, label=metric_title(metric, self._labels), aspect=30)

    def losses(self, figure: Plot) -> None:
        """Draw the shares of the causes of loss, with a bar for each setting."""
        summary, chosen = self._result.summary, self._chosen
        keys = filter(None, [chosen.curves, chosen.x, *chosen.others, *chosen.own])
        rows = summary.iloc[_some_panels(range(len(summary)), 4 * MAX_BARS)]
        draw_causes(figure.panel(8), rows, list(dict.fromkeys(keys)), self._labels)
        figure.add_legend()

    def _each_setting(self) -> Arrangement:
        """A curve for each setting; if that overfills the legend, with a panel for each series."""
        chosen = self._chosen.versus(TIME)
        parts = chosen.parts(self._result.summary, [SERIES] if chosen.own else [])
        if len(parts) > MAX_LEGEND and chosen.curves == SERIES:
            return chosen._replace(curves=None, others=[SERIES, *chosen.others])
        return chosen

    def _draw(
        self, figure: Plot, table: pd.DataFrame, metrics: list[str], chosen: Arrangement
    ) -> None:
        share = "y" if chosen.against in (None, TIME) else ""
        parts, title = _each_curve(table, chosen)
        for axes, rows, metric in _panels(figure, table, chosen, metrics, share):
            curves.draw_curves(axes, _within(parts, rows), [metric], chosen)
        figure.add_legend(title)


def _panels(
    figure: Plot, table: pd.DataFrame, chosen: Arrangement, metrics: list[str], share: str
) -> list[tuple[Axes, pd.DataFrame, str]]:
    """Add a panel for each metric at each facet. A metric's panels `share` the axes "x" or "y"."""
    facets, named = chosen.others, [key for key in chosen.others if key != SERIES]
    most = max(1, MAX_PANELS // len(metrics))
    parts = _some_panels(list(by_setting(table, facets).items()), most)
    count = len(parts) * len(metrics)
    columns = len(metrics) if metrics[1:] and (len(parts) > 1 or len(metrics) < 5) else 4
    grid = figure.panels(count, columns, (5.5, 4) if count == 1 else (3.7, 3.1))
    panels = []
    for index, ((values, rows), metric) in enumerate(product(parts, metrics)):
        settings = zip(facets, values, strict=True)
        lines = (style.setting_title({k: v}, chosen.labels, named) for k, v in settings)
        grid[index].set_title("\n".join(lines), size="medium")
        for name in share if index >= len(metrics) else ():
            getattr(grid[index], f"share{name}")(grid[index % len(metrics)])
        if count > 12:  # most of the time that such a figure takes goes on its ticks
            grid[index].locator_params(nbins=4)
        panels.append((grid[index], rows, metric))
    return panels


def _each_curve(table: pd.DataFrame, chosen: Arrangement) -> tuple[Parts, str | None]:
    """The rows of each curve that is drawn, and the legend's title. Some may go without a label."""
    keys = [chosen.curves] if chosen.curves else []
    parts = chosen.parts(table, keys)
    title = chosen.legend_title(keys or ([str(chosen.x)] if chosen.levels else []))
    if len(parts) > MAX_CURVES:
        parts, title = _evenly(parts, MAX_LEGEND), f"{title} ({MAX_LEGEND} of {len(parts):,})"
    every = 1 + len(parts) // (MAX_LEGEND + 1)
    parts = [("" if index % every else label, rows) for index, (label, rows) in enumerate(parts)]
    return parts, title.strip() or None


def _within(parts: Parts, panel: pd.DataFrame) -> Parts:
    """Each curve's rows in one panel. A curve keeps its place, and so its style, in all panels."""
    return [(label, rows[rows.index.isin(panel.index)]) for label, rows in parts]


def _some_panels(panels: Sequence[Any], most: int) -> list[Any]:
    if len(panels) > most:
        message = "A plot shows %d of its %d panels, evenly spaced; summary.csv has all."
        logging.getLogger("camnet").warning(message, most, len(panels))
    return _evenly(panels, min(most, len(panels)))


def _evenly(items: Sequence[Any], count: int) -> list[Any]:
    return [items[round(place)] for place in np.linspace(0, len(items) - 1, count)]
