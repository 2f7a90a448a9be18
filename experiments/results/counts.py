"""The tables of what was counted: lines, visits, zones, occupancy, flows and the heat map."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from camnet.experiments.metrics.counting import Counts, heat_cell, occupancy
from camnet.scenarios.schema.area import Area
from camnet.sim.arrays import Ints

COLUMNS = {
    "counts": ("line", "forward", "backward"),
    "visits": ("zone", "target", "start", "end"),
    "zones": ("zone", "visits", "mean_dwell"),
    "occupancy": ("time", "zone", "people"),
    "flows": ("origin", "destination", "people"),
    "heat": ("x", "y", "seconds"),
}
TEXT = "line", "zone", "origin", "destination"


def count_tables(
    counts: Counts, area: Area, labels: Callable[[Ints], Any] = np.asarray
) -> dict[str, pd.DataFrame]:
    """The tables that the area has lines or zones for. `labels` gives the targets' names."""
    cells = np.argwhere(counts.heat)
    places = area.bounds[:2] + (cells + 0.5) * heat_cell(area)
    tables: dict[str, Any] = {"heat": (*places.T, counts.heat[*cells.T].round(6))}
    if area.lines:
        tables["counts"] = pd.Categorical([line.name for line in area.lines]), *counts.crossings.T
    if area.zones:
        zones, (entries, exits) = pd.Categorical([zone.name for zone in area.zones]), counts.visits
        who, (visits, dwell) = labels(entries["target"]), counts.by_zone(len(zones))
        tables["visits"] = zones[entries["place"]], who, entries["time"], exits["time"]
        tables["zones"] = zones, visits, np.where(visits, dwell.round(6), np.nan)
        events, people = occupancy(*counts.stays())
        is_last = events[["time", "place"]] != np.roll(events[["time", "place"]], -1)
        order = np.flatnonzero(is_last)[events["time"][is_last].argsort(kind="stable")]
        tables["occupancy"] = events["time"][order], zones[events["place"][order]], people[order]
        flows = np.array([(*pair, n) for pair, n in counts.flows().most_common()], int)
        origins, destinations, people = flows.reshape(-1, 3).T
        tables["flows"] = zones[origins], zones[destinations], people
    return {
        name: pd.DataFrame(dict(zip(COLUMNS[name], columns, strict=True)))
        for name, columns in tables.items()
    }
