"""Every metric's name, in the order that tables show them, and how runs are combined in it."""

import math
from collections.abc import Container, Mapping
from typing import Literal, NamedTuple


class Metric(NamedTuple):
    """How a metric is shown, and how a sweep pools it over runs."""

    label: str
    unit: str = ""
    average: Literal["mean", "rms", "median"] = "mean"
    weight: str | None = None
    """The count that a run's value is an average over. Runs are pooled in proportion to it."""
    bounds: tuple[float, float] = (0, math.inf)
    is_of_whole_run: bool = False
    """If so, its curve over time is of the run so far."""

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label


SHARE, SCORE, ANY = (0, 1), (-math.inf, 1), (-math.inf, math.inf)

TRACKING = {
    "mean_error": Metric("mean error", "m", weight="n_errors"),
    "median_error": Metric("median error", "m", "median"),
    "final_error": Metric("final error", "m", weight="n_tracks"),
    "rmse": Metric("RMS error", "m", "rms", "n_errors"),
    "in_view_error": Metric("error in view", "m", weight="n_in_view"),
    "error_bound": Metric("error bound", "m", "rms", "n_bounds"),
    "lost_rate": Metric("lost rate", weight="n_tracks", bounds=SHARE),
    "nees": Metric("median NEES", average="median"),
    "disagreement": Metric("disagreement", "m", "rms", "n_estimates"),
    "availability": Metric("availability", bounds=SHARE),
    "bytes_sent": Metric("bytes sent"),
    "messages_sent": Metric("messages sent"),
    "late_messages": Metric("late messages"),
}
IDENTITY = {
    "matched_error": Metric("matched error", "m", weight="n_matches"),
    "mota": Metric("MOTA", weight="n_truths", bounds=SCORE, is_of_whole_run=True),
    "idf1": Metric("IDF1", weight="n_positions", bounds=SHARE, is_of_whole_run=True),
    "id_switches": Metric("identity switches", is_of_whole_run=True),
}
SETS = {
    "ospa": Metric("OSPA", "m", weight="n_frames"),
    "gospa": Metric("GOSPA", "m", weight="n_frames"),
    "gospa_localisation": Metric("GOSPA's localisation", "m²", weight="n_frames"),
    "gospa_missed": Metric("GOSPA's missed targets", "m²", weight="n_frames"),
    "gospa_false": Metric("GOSPA's false tracks", "m²", weight="n_frames"),
    "ospa2": Metric("OSPA(2)", "m", is_of_whole_run=True),
    "hota": Metric("HOTA", weight="n_truths", bounds=SHARE, is_of_whole_run=True),
    "deta": Metric("DetA", weight="n_truths", bounds=SHARE, is_of_whole_run=True),
    "assa": Metric("AssA", weight="n_truths", bounds=SHARE, is_of_whole_run=True),
    "identity_kept": Metric(
        "identity kept", weight="n_targets", bounds=SHARE, is_of_whole_run=True
    ),
}
"""Those that match any tracks to the targets. With starts, a sweep has them only if it asks."""
CAUSES = {
    "out_of_view": "out of every view",
    "hidden": "hidden",
    "clutter": "taken by clutter",
    "swap": "swapped with another target",
    "network": "cut off by the network",
    "other": "other",
}
"""Why a track was lost: each cause's name in tables, and in words."""
SHARES = {
    f"lost_{cause}": Metric(f"share of losses: {words}", weight="losses", bounds=SHARE)
    for cause, words in CAUSES.items()
}
LOSSES = {"losses": Metric("losses")} | SHARES
DETECTION = {
    "mdr": Metric("missed detection rate", weight="n_people", bounds=SHARE),
    "fdr": Metric("false detection rate", weight="n_people"),
    "ter": Metric("total error rate", weight="n_people"),
    "precision": Metric("precision", weight="n_detections", bounds=SHARE),
    "recall": Metric("recall", weight="n_people", bounds=SHARE),
    "moda": Metric("MODA", weight="n_people", bounds=SCORE),
    "modp": Metric("MODP", weight="n_hits", bounds=SHARE),
    "mask_bytes": Metric("bytes of masks"),
    "masks_left_out": Metric("masks left out"),
}
COUNTING = {
    "count_error": Metric("error of line counts", weight="n_crossings"),
    "visitor_error": Metric("error of the number of people", weight="n_visitors"),
    "visit_error": Metric("error of zones' visits", weight="n_visits"),
    "dwell_error": Metric("error of mean dwell", weight="n_visits"),
    "occupancy_error": Metric("error of occupancy", weight="n_visits"),
    "flow_error": Metric("error of flows", weight="n_visits"),
    "heat_error": Metric("error of the heat map", weight="n_visitors"),
}
"""Those of an area with lines or zones. Each is a share of the true figure."""
ACTING = {
    "energy": Metric("energy", "J"),
    "lifetime": Metric("lifetime", "s"),
    "clipped_commands": Metric("clipped commands"),
}
NODES = {
    f"node_{name}": metric._replace(
        label=f"nodes' {metric.label}", weight=metric.weight and f"{metric.weight}_per_node"
    )
    for name, metric in (IDENTITY | SETS).items()
}
"""IDENTITY and SETS are of the network's one answer. These are their means over the nodes."""
NETWORK = {
    f"network_{name}": TRACKING[name]._replace(label=f"network's {TRACKING[name].label}")
    for name in ("mean_error", "median_error", "final_error", "rmse", "in_view_error", "lost_rate")
}
"""The errors of given tracks are over all nodes, as in the papers. These are of the one answer."""
METRICS = TRACKING | ACTING | IDENTITY | SETS | COUNTING | LOSSES | DETECTION | NODES | NETWORK

RADIUS = "radius"
"""Beside the metrics of a run in which anything was matched: the matching radius, in metres."""
COUNTS = list(
    dict.fromkeys(m.weight for m in METRICS.values() if m.weight and m.weight not in METRICS)
)
FIGURES = [*METRICS, RADIUS, *COUNTS]
"""All the numbers that a sweep keeps of a run."""
OCCASIONAL = [*map(list, (IDENTITY, SETS, DETECTION))]
OCCASIONAL += [[name] for name in (*ACTING, *COUNTING, *NODES, *NETWORK, RADIUS, *COUNTS)]
"""Groups of figures that only some runs have."""

ONLY_OVER_TIME = {
    "mean_nees": Metric("mean NEES"),
    "targets": Metric("targets"),
    "tracks": Metric("tracks"),
}
NEES_SAMPLES = "n_nees"
"""Beside `mean_nees` over time: how many targets it is the mean of."""
CURVES = [
    *("mean_error", "rmse", "in_view_error", "error_bound", "lost_rate", "availability"),
    *ONLY_OVER_TIME,
    NEES_SAMPLES,
]
"""What every run has at each step. The metrics of IDENTITY and SETS have curves too."""


def metric_named(name: str) -> Metric:
    """A metric that camnet does not know is a user's, and is a plain mean over runs."""
    return METRICS.get(name) or ONLY_OVER_TIME.get(name) or Metric(name, bounds=ANY)


def as_nodes_means(metrics: Mapping[str, float]) -> dict[str, float]:
    """The metrics of IDENTITY and SETS among these, and their counts, under the names of NODES."""
    names = {name.removeprefix("node_"): name for name in NODES}
    names |= {name.removesuffix("_per_node"): name for name in COUNTS if name.endswith("_per_node")}
    return {new: metrics[old] for old, new in names.items() if old in metrics}


def headline(defined: Container[str]) -> list[str]:
    """What to show first. Lost tracks dominate the mean error, so it never stands alone."""
    first = ["mean_error", "median_error", "lost_rate"]
    if "mota" in defined:
        first = ["mota", "idf1", "matched_error", "mean_error"]
        if "mean_error" in defined:  # tracks with starts are compared with tracks that were found
            first = ["ospa", "hota", "mean_error", "mota"]
    return [name for name in [*first, "moda"] if name in defined] or first[:1]
