"""Every metric's name, in the order that tables show them, and how to present it."""

import math
from collections.abc import Container
from typing import NamedTuple


class Metric(NamedTuple):
    label: str
    unit: str = ""
    is_median: bool = False
    """A median within a run is summarised by the median over runs; the others by the mean."""
    bounds: tuple[float, float] = (0, math.inf)

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label


TRACKING = {
    "mean_error": Metric("mean error", "m"),
    "median_error": Metric("median error", "m", is_median=True),
    "final_error": Metric("final error", "m"),
    "rmse": Metric("RMS error", "m"),
    "lost_rate": Metric("lost rate", bounds=(0, 1)),
    "nees": Metric("median NEES", is_median=True),
    "disagreement": Metric("disagreement", "m"),
    "bytes_sent": Metric("bytes sent"),
    "messages_sent": Metric("messages sent"),
    "late_messages": Metric("late messages"),
}
IDENTITY = {
    "gospa": Metric("GOSPA", "m"),
    "mota": Metric("MOTA", bounds=(-math.inf, 1)),
    "idf1": Metric("IDF1", bounds=(0, 1)),
    "id_switches": Metric("identity switches"),
}
DETECTION = {
    "mdr": Metric("missed detection rate", bounds=(0, 1)),
    "fdr": Metric("false detection rate"),
    "ter": Metric("total error rate"),
    "precision": Metric("precision", bounds=(0, 1)),
    "recall": Metric("recall", bounds=(0, 1)),
    "moda": Metric("MODA", bounds=(-math.inf, 1)),
    "modp": Metric("MODP", bounds=(0, 1)),
    "mask_bytes": Metric("bytes of masks"),
    "masks_left_out": Metric("masks left out"),
}
OCCASIONAL = [IDENTITY, DETECTION]
"""Groups that only some runs have."""
METRICS = TRACKING | IDENTITY | DETECTION


def headline(available: Container[str]) -> list[str]:
    """What to show first. Lost tracks dominate the mean error, so it never stands alone."""
    first = ["mean_error", "median_error", "lost_rate"]
    if "mota" in available:
        first = ["mota", "idf1", "mean_error"]
    return [name for name in [*first, "moda"] if name in available]
