"""One panel of curves: metrics against a varied key, against another metric, or against time."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from camnet.experiments.metrics.catalogue import NEES_SAMPLES, metric_named
from camnet.experiments.plots import style as styles
from camnet.experiments.plots.arrangement import COST, TIME, Arrangement, Parts
from camnet.experiments.plots.style import Style, key_title, literal, metric_title, value_title
from camnet.experiments.sweep.labels import Labels
from camnet.experiments.sweep.statistics import ENDS, TAIL, is_named

BAND: Style = {"alpha": 0.15, "linewidth": 0}
TRUTH: Style = {"color": "0.6", "linewidth": 3, "zorder": 1.5}
HONEST: Style = {"color": "k", "linewidth": 0.8, "linestyle": (0, (1, 1.5))}
WIDE = 30
"""Positive values whose largest is over this many times their least get a logarithmic axis."""


def timed(metrics: Sequence[str]) -> list[str]:
    """Return the curves that stand for metrics. Over time NEES is a mean, whose law is known."""
    return list(dict.fromkeys("mean_nees" if name == "nees" else name for name in metrics))


def draw_curves(axes: Axes, parts: Parts, metrics: Sequence[str], chosen: Arrangement) -> None:
    """Draw a curve, with its interval, for each metric in each part of a table."""
    count, against, labels = len(parts) * len(metrics), chosen.against, chosen.labels
    for index, ((label, rows), metric) in enumerate(product(parts, metrics)):
        if not len(rows):  # it is in another panel, and keeps its style from being used here
            continue
        part, order = divmod(index, len(metrics))
        style = styles.series_style(*((part, len(parts)) if parts[1:] else (index, count)))
        if metrics[1:] or chosen.levels:
            style["linestyle"] = styles.DASHES[order % len(styles.DASHES)]
        named = metric_title(metric, labels) if metrics[1:] else ""
        style["label"] = ", ".join(filter(None, [label, named]))
        axes.set_ylabel(metric_title(metric, labels))
        if against == TIME:
            style |= {"marker": ""} if count == 1 else {}
            _draw_over_time(axes, rows, metric, labels, style)
        elif against:
            _draw_trade_off(axes, rows, metric, chosen, style)
        else:
            _draw_along_key(axes, rows, metric, chosen, style, (index + 0.5) / count / 2 - 0.25)
    for (_, rows), metric in product(parts, metrics) if against == TIME else ():
        _draw_expected(axes, rows, metric)
    for name, dashes in ({"fixed": "-"} | chosen.levels).items() if chosen.levels else ():
        styles.add_key(axes, value_title(name, labels), linestyle=dashes)
    _choose_scales(axes, metrics, against)


def _draw_along_key(
    axes: Axes, summary: pd.DataFrame, metric: str, chosen: Arrangement, style: Style, offset: float
) -> None:
    """Draw a metric against a varied key.

    Numeric values give a line in a band, and names among them give horizontal lines. Names alone
    give points with error bars, shifted by `offset`. A series without the key is a horizontal line.
    """
    y, low, high = (summary[metric + end].to_numpy(float) for end in ENDS)
    key, values, colour = chosen.x, chosen.values, style["color"]
    given = summary[key].tolist() if key else list(values)
    numbers = sorted(value for value in values if not isinstance(value, str))
    axes.set_xlabel(key_title(key or "", chosen.labels))
    if key and summary[key].isna().all():
        return _draw_level(axes, y[0], low[0], high[0], style)
    if len(numbers) < 2:
        x = [values.index(value) + offset for value in given]
        axes.vlines(x, low, high, color=colour)
        axes.plot(x, y, **style)[0].set_linestyle("none")
        styles.name_ticks(axes, values, chosen.labels)
        axes.set_xlim(-0.5, len(values) - 0.5)
        return
    x = [value for value in numbers if value in given]
    rows = [given.index(value) for value in x]
    axes.plot(x, y[rows], **style)
    axes.fill_between(x, low[rows], high[rows], color=colour, **BAND)
    for row, dashes in enumerate(map(chosen.levels.get, given)):
        if dashes:
            level = {"linestyle": dashes, "fillstyle": "none", "label": ""}
            _draw_level(axes, y[row], low[row], high[row], style | level)
    _scale_to_keys(axes, numbers)


def _draw_level(axes: Axes, y: float, low: float, high: float, style: Style) -> None:
    """Draw a value that has no place on the x axis as a horizontal line in a band."""
    if not np.isnan(low):
        axes.axhspan(low, high, color=style["color"], alpha=0.07, linewidth=0)
    axes.axhline(y, 0.02, 0.98, **style)


def _draw_trade_off(
    axes: Axes, summary: pd.DataFrame, metric: str, chosen: Arrangement, style: Style
) -> None:
    """Draw a metric against another, joining the settings in the order of the key they vary."""
    x, along = str(chosen.against), chosen.along(summary)
    rows = summary.sort_values(along if along and not is_named(summary[along]) else x)
    style |= {"linestyle": ""} if len(rows) == 1 else {}
    axes.plot(rows[x], rows[metric], **style)
    bar: Style = {"colors": style["color"], "alpha": 0.5, "linewidth": 0.8}
    axes.vlines(rows[x], rows[f"{metric}_low"], rows[f"{metric}_high"], **bar)
    axes.hlines(rows[metric], rows[f"{x}_low"], rows[f"{x}_high"], **bar)
    axes.set_xlabel(metric_title(x, {COST: "bytes sent per run", **chosen.labels}))


def _draw_over_time(
    axes: Axes, table: pd.DataFrame, metric: str, labels: Labels, style: Style
) -> None:
    """Draw a metric against time, in its band if it has one."""
    name = "tracks" if metric == "targets" else metric
    rows = table[table[name].notna()]
    time, every = rows[TIME], max(1, len(rows) // 5)
    axes.plot(time, rows[name], markevery=(len(axes.lines) % every, every), **style)
    if f"{name}_low" in rows:
        ends = rows[f"{name}_low"], rows[f"{name}_high"]
        axes.fill_between(time, *ends, color=style["color"], **BAND)
    so_far = ", so far" if metric_named(name).is_of_whole_run else ""
    label = metric_title(name, {"tracks": "number of tracks", **labels}) + so_far
    axes.set(xlabel=literal(labels.get(TIME, "time (s)")), ylabel=label)


def _draw_expected(axes: Axes, table: pd.DataFrame, metric: str) -> None:
    """Draw what a curve over time is held to: the number of targets, or the χ² bounds of NEES."""
    from scipy import special

    if metric in ("targets", "tracks") and "targets" in table:
        rows = table[table["targets"].notna()]
        axes.plot(rows[TIME], rows["targets"], label="true targets", **TRUTH)
    elif metric == "mean_nees":
        rows = table[table[metric].notna()]
        samples = rows[NEES_SAMPLES].to_numpy(float)[:, None]
        bounds = special.chdtri(2 * samples, [1 - TAIL, TAIL]) / samples
        axes.plot(rows[TIME], bounds, label=["95% χ² bounds", ""], **HONEST)


def _choose_scales(axes: Axes, metrics: Sequence[str], against: str | None) -> None:
    """Widen the scales that need it, and end the y axis where values must, as a rate's do at 1."""
    is_trade_off, units = against not in (None, TIME), {metric_named(m).unit for m in metrics}
    if "mean_nees" in metrics or (is_trade_off and units == {"m"}):
        _widen_scale(axes, "y")
    if is_trade_off and metric_named(str(against)).bounds == (0, np.inf):
        _widen_scale(axes, "x")
    lows, highs = zip(*(metric_named(name).bounds for name in metrics), strict=True)
    low, high = axes.get_ylim()
    axes.set_ylim(max(low, min(lows)), min(high, max(highs)), auto=None)
    axes.spines[["bottom", "top"]].set_zorder(1)  # behind a curve that runs along the edge
    axes.grid(alpha=0.3)
    if metrics[1:]:
        axes.set_ylabel({"m": "metres", "m²": "square metres"}.get(" ".join(units), ""))


def _widen_scale(axes: Axes, name: str) -> None:
    """Make the axis "x" or "y" logarithmic, if the lines in its panels span a wide range."""
    panels = getattr(axes, f"get_shared_{name}_axes")().get_siblings(axes)
    points = np.concatenate([line.get_xydata() for each in panels for line in each.lines])
    values = points[:, "xy".index(name)]
    values, axis = values[np.isfinite(values)], getattr(axes, f"{name}axis")
    positive = values[values > 0]
    if not len(positive) or values.min() < 0 or values.max() <= WIDE * positive.min():
        return
    least, most, set_scale = positive.min(), positive.max(), getattr(axes, f"set_{name}scale")
    if len(positive) < len(values):  # zero, as of a tracker that sends nothing, stays in sight
        set_scale("symlog", linthresh=10 ** np.floor(np.log10(least)), linscale=0.5)
        return
    set_scale("log")
    if name == "y":  # a band may reach down to 0
        axes.set_ylim(bottom=max(axes.get_ylim()[0], least / 2), auto=None)
    if least > 1e-3 and most < 1e4:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if most < 300 * least else (1,)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(ticker.NullFormatter())


def _scale_to_keys(axes: Axes, numbers: list[float]) -> None:
    """Set the x axis's ticks, and make it logarithmic if that spaces the values more evenly."""
    if len(numbers) > 2 and numbers[0] > 0 and numbers[-1] >= 10 * numbers[0]:
        gaps, ratios = np.diff(numbers), np.diff(np.log(numbers))
        if ratios.max() / ratios.sum() < gaps.max() / gaps.sum():
            axes.set_xscale("log")
            axes.xaxis.set_minor_locator(ticker.NullLocator())
    if len(numbers) <= 5 or (axes.get_xscale() == "log" and len(numbers) <= 7):
        axes.xaxis.set_major_locator(ticker.FixedLocator(numbers))
    elif axes.get_xscale() == "linear":
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=not np.any(np.mod(numbers, 1))))
    is_brief = numbers[-1] < 1e3 and len({f"{n:.3g}" for n in numbers}) == len(numbers)
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:.{3 if is_brief else 6}g}")
    styles.keep_ticks_apart(axes)
