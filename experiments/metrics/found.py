"""Scores a run whose tracker found its own targets, node by node."""

import math

import numpy as np

from camnet.experiments.metrics.catalogue import IDENTITY
from camnet.experiments.metrics.errors import Errors, position_errors
from camnet.experiments.metrics.identity import Trails, identity_metrics
from camnet.scenarios.schema import Metrics
from camnet.sim.arrays import Ints, offsets_of
from camnet.sim.engine import Tracks
from camnet.sim.targets import Paths


def found_errors(tracks: Tracks, truth: Paths, settings: Metrics) -> Errors:
    """A node is scored on the steps when it is up. Errors are those of the matched pairs."""
    steps, targets = truth.labels()
    real = Trails(steps, truth.states[:, :2], targets).only(~np.isnan(truth.states[:, 0]))
    steps, nodes = tracks.steps(), tracks.keys[:, 0]
    found = Trails(steps, tracks.values[:, :2], tracks.keys[:, 1].astype(np.int64))
    order, ends = (
        nodes.argsort(kind="stable"),
        np.bincount(nodes, minlength=tracks.awake.shape[1]).cumsum(),
    )

    scores, keys = [], tracks.keys.copy()
    last: tuple[list[bytes], dict[str, float], Ints] | None = None
    for awake, rows in zip(tracks.awake.T, np.split(order, ends[:-1]), strict=True):
        own = found.only(rows)
        given = [part.tobytes() for part in (awake, *own)]
        if last is None or last[0] != given:  # nodes often agree exactly
            seen = real.only(awake[real.frames])
            last = given, *identity_metrics(seen, own, settings.radius, settings.region)
        keys[rows, 1] = last[2]
        scores += [last[1]] * bool(awake.any())

    kept = keys[:, 1] >= 0
    offsets = offsets_of(np.bincount(steps[kept], minlength=len(tracks.awake)))
    matched = tracks._replace(keys=keys[kept], values=tracks.values[kept], offsets=offsets)
    errors = position_errors(matched, truth, tracks.awake.shape[1], settings.lost_distance)
    errors.metrics.update(final_error=math.nan, lost_rate=math.nan)
    for name in IDENTITY:
        defined = [score[name] for score in scores if not math.isnan(score[name])]
        errors.metrics[name] = sum(defined) / (len(defined) or math.nan)
    return errors
