"""P_D as a map of the floor, and the reliability plot of a tracker's predictions."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from camnet.experiments.pd.maps import pd_maps
from camnet.experiments.pd.reliability import FEW, largest_gap
from camnet.experiments.plots.figure import Plot
from camnet.experiments.plots.site import SiteMap, map_size
from camnet.experiments.plots.style import COLOURS, MARKERS, add_key, colour, literal
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.load import ScenarioLike, load
from camnet.sim.errors import InputError

MAX_PANELS, USUAL_PANELS = 24, 6
TOLERANCE = 0.05


def plot_pd(
    scenario: ScenarioLike, camera: str | Sequence[str] | None = None, step: int | None = None
) -> Plot:
    """Return a figure of `pd_map`, with a panel for each camera named; by default the first six."""
    deployment = Deployment(scenario := load(scenario))
    names = [camera] if isinstance(camera, str) else camera or deployment.names[:USUAL_PANELS]
    if len(names) > MAX_PANELS:
        raise InputError(f"`camera`: at most {MAX_PANELS} maps fit in one picture")
    figure, (width, height) = Plot(), map_size(scenario, 1 if len(names) == 1 else 0.6)
    panels = figure.panels(len(names), 2 if len(names) == 4 else 3, (width, height + 0.3))
    for axes, found in zip(panels, pd_maps(scenario, deployment, names, step), strict=True):
        image = SiteMap(axes, scenario, deployment).draw_field(found.pd, cmap="Blues", clim=(0, 1))
        if len(found.people):
            axes.plot(*found.people.T, "o", color=COLOURS[3], mec="k", markersize=5, label="person")
        axes.set_title(f"camera {literal(found.camera)}", size=11)
    where = "on an empty floor" if step is None else f"among the crowd at step {step}"
    figure.suptitle(f"{literal(scenario.name)}: P_D of a person {where}")
    figure.colorbar(image, ax=figure.axes, shrink=0.7, label="P_D")
    figure.add_legend()
    return figure


def plot_reliability(
    tables: pd.DataFrame | Mapping[str, pd.DataFrame], ax: Axes | None = None
) -> Axes:
    """Draw a table of `pd_reliability`, or several by their labels, and return the axes."""
    if isinstance(tables, pd.DataFrame):
        tables = {tables.attrs.get("tracker", "tracker"): tables}
    axes, ends = ax or Plot().panel(4, 5.2), np.array([0, 1])
    band = f"calibrated, within {TOLERANCE}"
    axes.fill_between(ends, ends - TOLERANCE, ends + TOLERANCE, color="#E4E4E4", label=band)
    for index, (label, table) in enumerate(tables.items()):
        used, gap = table[table["predictions"] > 0], largest_gap(table)
        shade, marker = colour(index, len(tables)), MARKERS[index % len(MARKERS)]
        label = literal(label) + (f": largest gap {gap:.3f}" if gap >= 0 else "")
        x, y, few = used["predicted"], used["detected"], used["predictions"] < FEW
        axes.plot(x[~few], y[~few], color=shade, marker=marker, label=label)
        axes.plot(x[few], y[few], marker, color=shade, markerfacecolor="none")
    if any(table["predictions"].between(1, FEW - 1).any() for table in tables.values()):
        add_key(axes, f"under {FEW} predictions", linestyle="", marker="o", markerfacecolor="none")
    axes.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    axes.set(xlabel="predicted P_D", ylabel="share detected")
    axes.legend(loc="upper left", frameon=False, fontsize=9)
    return axes
