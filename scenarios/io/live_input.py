"""One frame's detections as a program hands them over, checked, copied and put on the ground."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io.boxes import in_view, placed_later
from camnet.scenarios.io.classes import Classes, counts_from_zero, wanted_classes
from camnet.scenarios.io.columns import features_among
from camnet.scenarios.io.forms import UserTable
from camnet.scenarios.io.interpretation import interpreted
from camnet.scenarios.io.scans import detections_of
from camnet.scenarios.io.sources import are_scores, people_in, without_score
from camnet.scenarios.io.tables import RawTable, Table
from camnet.sim.errors import InputError
from camnet.sim.types import Detections

MAX_DETECTIONS = 100_000
NAME = Path("`points`")


class LiveReader:
    """Reads frames as `track` reads a recording, and remembers what earlier frames have shown."""

    def __init__(self, deployment: Deployment, classes: Classes | None) -> None:
        self._deployment = deployment
        self._source = UserTable({}, "points", classes=wanted_classes(classes))
        self.dropped = Counter[str]()
        self.has_scores = False
        """Whether any frame had real scores. Until one has, a 1 is taken for a placeholder."""
        self._features, self._from_zero = 0, False

    def read(self, points: Any, camera: int, cameras_move: bool = False) -> tuple[Detections, bool]:
        """Detections, sorted by x, from an (n, 2) array or a table with the columns of a file's.

        It also returns whether `points` had no rows. A frame that is refused changes nothing.
        """
        site, table = self._deployment, points
        if not isinstance(points, Table):  # whose columns have camnet's own names and units
            table = interpreted(_raw_table(points), self._source)
        is_empty = np.isnan(table.column("x")) & np.isnan(table.column("left"))
        if len(is_empty) > 1:  # alone, an empty row is a frame with nobody in it
            table.refuse(is_empty, "is empty; it must be finite numbers")
        table, from_zero = table.only(~is_empty), self._from_zero or counts_from_zero(table)
        is_flat = table.columns(["width", "height"]).min(axis=1) == 0
        table = table.dropping(is_flat & np.isnan(table.column("x")), "boxes with no size")
        table = table.with_texts(camera=(np.full(len(table.lines), camera), []))
        table = people_in(table, self._source, site, from_zero)
        features = len(features_among(table.numbers)) if len(table.lines) else 0
        if features and self._features not in (0, features):
            raise InputError(
                f"{NAME}: has {features} features for each box, but earlier frames had "
                f"{self._features}; they must be of equal length"
            )
        table = placed_later(table, site) if cameras_move else in_view(table, site)
        if without_score(table).any():
            table = table.without("conf")
        found = detections_of(table).only(np.lexsort((table.numbers["y"], table.numbers["x"])))
        self._features, self._from_zero = features or self._features, from_zero
        self.dropped += table.dropped
        self.has_scores |= found.score is not None and are_scores(found.score)
        return found, bool(is_empty.all())


def _raw_table(points: Any) -> RawTable:
    try:
        is_table = isinstance(points, pd.DataFrame | Mapping)
        given = pd.DataFrame(points) if is_table else np.asarray(points, float)
        rows = Table(NAME, np.arange(len(given)), "row")
    except (TypeError, ValueError):
        forms = "an (n, 2) array, or a table with x and y or with a box"
        raise InputError(f"{NAME}: must be numbers: {forms}") from None
    if len(given) > MAX_DETECTIONS:
        raise InputError(f"{NAME}: has {len(given):,} rows; the limit is {MAX_DETECTIONS:,}")
    if not len(given):
        return RawTable.empty(NAME)
    if isinstance(given, pd.DataFrame):
        return RawTable.of(rows, given)
    if given.shape[1:] != (2,):
        raise InputError(f"{NAME}: must have the shape (n, 2), not {given.shape}")
    return RawTable(rows, ["x", "y"], list(given.T))
