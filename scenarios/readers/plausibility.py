"""Catches detections in the wrong units, which would otherwise give nonsense without a word."""

import numpy as np
import shapely

from camnet.scenarios.readers.tables import Table
from camnet.scenarios.site import Site
from camnet.sim.arrays import Ints
from camnet.sim.errors import InputError

ENOUGH = 20
"""Rows, or scans, from which to judge."""


def check_places(detections: Table, site: Site) -> None:
    x, y = detections.numbers["x"], detections.numbers["y"]
    ground = shapely.box(*shapely.total_bounds([site.walls.floor, *site.shapes]))
    if len(x) >= ENOUGH and shapely.intersects_xy(ground, x, y).mean() < 0.1:
        raise InputError(
            f"{detections.path}: nearly all its detections, around ({np.median(x):.6g}, "
            f"{np.median(y):.6g}), are outside the area and every view; x and y must be metres "
            "on the ground, in the scenario's coordinates"
        )


def check_pace(detections: Table, steps: Ints, step: float) -> None:
    """Steps with no scan count as misses, so if they part all the scans, no track would last."""
    gaps = np.diff(np.unique(steps))
    if len(gaps) >= ENOUGH and gaps.min() > 1:
        raise InputError(
            f"{detections.path}: its scans are about {np.median(gaps) * step:g} s apart, but "
            f"time.step is {step:g}; set that to the time between frames, in seconds"
        )
