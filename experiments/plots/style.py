"""The colours, labels and ticks that all plots share."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, Locator

from camnet.experiments.formatting import printable
from camnet.experiments.sweep.labels import Labels, key_label, metric_label
from camnet.experiments.sweep.statistics import is_named

# Okabe and Ito's palette, whose colours stay distinct under the common colour blindnesses.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000")
MARKERS = "osD^vPX"
GAPS = (4, 1.5), (1, 1), (5, 1.2, 1, 1.2), (8, 2), (3, 1, 1, 1, 1, 1)
DASHES = "-", *((0, lengths) for lengths in GAPS)
LETTER_WIDTH = 0.62
"""The width of a digit, as a share of the font's size."""

Style = dict[str, Any]
"""How to draw something: keyword arguments for matplotlib."""


def colour(index: int, count: int) -> Any:
    """Return the colour of one of `count` series: from the palette, or for many from a scale."""
    return COLOURS[index] if count <= len(COLOURS) else colormaps["viridis"](0.9 * index / count)


def series_style(index: int, count: int) -> Style:
    """Return the style of one of `count` curves. Markers and dashes tell them apart in grey."""
    is_few = count <= 2 * len(COLOURS)
    return {
        "color": COLOURS[index % len(COLOURS)] if is_few else colour(index, count),
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index % len(DASHES)],
        "markersize": 4,
        **({"markerfacecolor": "white"} if index // len(MARKERS) % 2 else {}),
    }


def add_key(axes: Axes, label: str, color: Any = "k", **style: Any) -> None:
    """Add a line or a marker to the legend alone."""
    axes.plot([], [], label=label, color=color, **style)


def literal(text: object) -> str:
    """Escape and shorten a user's text, so that matplotlib does not read it as mathematics."""
    shown = f"{text:g}" if isinstance(text, float) else printable(str(text))
    shown = "\u200b" * shown.startswith("_") + shown  # or a legend would leave it out
    return (shown if len(shown) <= 80 else shown[:79] + "…").replace("$", r"\$")


def key_title(key: str, labels: Labels) -> str:
    """Return an axis label for a scenario key, with its unit."""
    return literal(key_label(key, labels))


def metric_title(name: str, labels: Labels) -> str:
    """Return an axis label for a metric, with its unit."""
    return literal(metric_label(name, labels))


def value_title(value: Any, labels: Labels) -> str:
    """Return a key's value as a legend or a tick shows it."""
    return literal(labels.get(value, value))


def setting_title(setting: Mapping[str, Any], labels: Labels, own: Sequence[str] = ()) -> str:
    """Return some keys' values. Those of the series' `own` keys say which key they are of."""
    return ", ".join(
        (f"{key_title(key, labels)} = " if key in own else "") + value_title(value, labels)
        for key, value in setting.items()
        if value is not None
    )


def name_ticks(axes: Axes, values: Sequence[Any], given: Labels) -> None:
    """Label the places 0, 1, ... on the x axis with the values."""
    labels = [value_title(value, given) for value in values]
    places = range(0, len(values), 1 + len(values) // 16)
    axes.xaxis.set_major_locator(FixedLocator(places))
    axes.xaxis.set_major_formatter(lambda x, _: labels[min(max(round(x), 0), len(labels) - 1)])
    if not is_named(values):  # a name cannot be guessed from its neighbours, so is never left out
        keep_ticks_apart(axes)
    elif sum(len(labels[place]) for place in places) > 24:
        axes.tick_params("x", labelrotation=30, labelrotation_mode="xtick")


class _Spaced(Locator):
    """Another locator's ticks, without each that would run into the one before it."""

    def __init__(self, axes: Axes) -> None:
        self._axes, self._all = axes, axes.xaxis.get_major_locator()

    def __call__(self) -> Sequence[float]:
        axes, kept, end = self._axes, list[float](), -float("inf")
        points = float(axes.xaxis.majorTicks[0].label1.get_fontsize())
        letter, (low, high) = LETTER_WIDTH * points * axes.figure.dpi / 72, sorted(axes.get_xlim())
        for value in self._all():
            middle = axes.get_xaxis_transform().transform((value, 0))[0]
            half = letter * (len(axes.xaxis.get_major_formatter()(value)) + 0.5) / 2
            if low <= value <= high and middle - half >= end:
                kept.append(value)
                end = middle + half
        return kept


def keep_ticks_apart(axes: Axes) -> None:
    """Leave out those of the x axis's present ticks for whose labels there is no room."""
    if not isinstance(axes.xaxis.get_major_locator(), _Spaced):
        axes.xaxis.set_major_locator(_Spaced(axes))
