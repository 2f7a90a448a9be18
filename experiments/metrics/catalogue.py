"""Every metric's name, in the order that tables show them, and how to present it."""

import math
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


METRICS = {
    "mean_error": Metric("mean error", "m"),
    "median_error": Metric("median error", "m", is_median=True),
    "final_error": Metric("final error", "m"),
    "rmse": Metric("RMS error", "m"),
    "lost_rate": Metric("lost rate", bounds=(0, 1)),
    "nees": Metric("median NEES", is_median=True),
    "disagreement": Metric("disagreement", "m"),
    "bytes_sent": Metric("bytes sent"),
    "late_messages": Metric("late messages"),
}

HEADLINE = ("mean_error", "median_error", "lost_rate")
"""Lost tracks dominate the mean error, so it is always shown beside the other two."""
