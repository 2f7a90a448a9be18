"""What a run counted, as a heat map with its lines and zones, their occupancy, and tables."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from camnet.experiments.formatting import TextTable, number
from camnet.experiments.metrics.counting import heat_cell
from camnet.experiments.plots.figure import plotting
from camnet.experiments.plots.site import NAME, SiteMap, map_size
from camnet.experiments.plots.style import COLOURS, literal
from camnet.experiments.results.run import Result

MAX_ZONES, MAX_FLOWS = len(COLOURS) - 1, 20
"""The busiest zones whose occupancy is drawn, and the largest flows that are listed."""


def save_count_plots(
    result: Result, directory: Path, suffix: str, width: float | None
) -> list[Path]:
    """Write the heat map, and the zones' occupancy if anyone visited them."""
    with plotting(heat := directory / f"heat.{suffix}", width) as figure:
        _draw_heat(figure.panel(*map_size(result.scenario)), result)
    if result.visits is None or not len(result.visits):
        return [heat]
    with plotting(occupancy := directory / f"occupancy.{suffix}", width) as figure:
        _draw_occupancy(figure.panel(7.4, 3.4), result)
        figure.add_legend()
    return [heat, occupancy]


def _draw_heat(axes: Axes, result: Result) -> None:
    assert result.heat is not None
    area, site = result.scenario.area, SiteMap(axes, result.scenario)
    corner, cell = np.array(area.bounds[:2]), heat_cell(area)
    columns, rows = ((result.heat[["x", "y"]].to_numpy() - corner) // cell).astype(int).T
    seconds = np.full((rows.max(initial=0) + 1, columns.max(initial=0) + 1), np.nan)
    seconds[rows, columns] = result.heat["seconds"]
    x1, y1 = corner + cell * np.array(seconds.shape[::-1])
    image = site.draw_field(seconds, (*area.bounds[:2], x1, y1), cmap="YlOrRd", norm="log")
    axes.figure.colorbar(image, label=f"seconds spent in a square of {cell:.3g} m", shrink=0.7)
    for zone in area.zones:
        axes.fill(*np.transpose(zone.polygon), fill=False, lw=0.6, ls="--", ec="0.3")
    totals = [] if result.counts is None else result.counts[["forward", "backward"]].to_numpy()
    for line, (forward, backward) in zip(area.lines, totals, strict=True):
        axes.plot(*np.transpose(line.points), color=COLOURS[0], lw=2, zorder=6)
        a, b = np.array(line.points[:2])
        right = 18 * (b - a)[::-1] * [1, -1] / np.hypot(*(b - a))
        arrow = {"arrowstyle": "<-", "color": COLOURS[0]}
        axes.annotate(
            "", (a + b) / 2, right, textcoords="offset points", arrowprops=arrow, zorder=6
        )
        words = f" {literal(line.name)}: {forward:,} forward, {backward:,} back"
        axes.text(*line.points[-1], words, **NAME)
    axes.set_title("Where people were")


def _draw_occupancy(axes: Axes, result: Result) -> None:
    assert result.zones is not None and result.occupancy is not None
    seconds = (zones := result.zones.dropna().set_index("zone"))["visits"] * zones["mean_dwell"]
    busiest, rows = seconds.nlargest(MAX_ZONES).index, result.occupancy
    people = rows.pivot_table("people", "time", "zone", "last")[busiest].ffill().fillna(0)
    labels = [literal(zone) for zone in busiest]
    axes.stackplot(people.index, people.to_numpy().T, labels=labels, colors=COLOURS, step="post")
    title = "People in each zone" if len(zones) <= MAX_ZONES else "People in the busiest zones"
    axes.set(title=title, xlabel="time (s)", ylabel="people, stacked")
    axes.locator_params(axis="y", integer=True)


def count_summaries(result: Result) -> Iterator[TextTable]:
    """The lines' counts, the zones' visits and the largest flows, as text."""
    flows = None if result.flows is None else result.flows.head(MAX_FLOWS)
    for title, header, table in (
        ("Lines", ["line", "forward", "backward"], result.counts),
        ("Zones", ["zone", "visits", "mean dwell (s)"], result.zones),
        ("Flows", ["from", "to", "people"], flows),
    ):
        if table is not None and len(table):
            rows = table.itertuples(index=False)
            cells = [[c if isinstance(c, str) else number(c) for c in row] for row in rows]
            yield TextTable(title, header, cells)
