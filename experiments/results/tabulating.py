"""From a run's arrays to the tables of its `Result`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from camnet.experiments.metrics.catalogue import CAUSES, METRICS
from camnet.experiments.metrics.own import OwnMetrics, evaluate
from camnet.experiments.results.acting import energy_table, poses_table
from camnet.experiments.results.counts import count_tables
from camnet.experiments.results.health import health_table
from camnet.experiments.results.mot_files import track_boxes
from camnet.experiments.results.run import TABLES, Result, are_numbers, shifted, with_nulls
from camnet.experiments.runner import Outcome, Runner
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io.columns import BOX, feature_names
from camnet.scenarios.io.recordings import Recording
from camnet.sim.arrays import Floats, Ints
from camnet.sim.protocols import CENTRE
from camnet.sim.types import CLUTTER


def result_of(
    runner: Runner, outcome: Outcome, deployment: Deployment, is_part: bool = False
) -> Result:
    """Put a run's arrays into tables, with names and times in place of indices.

    A part of a run has no losses, and no boxes for its tracks.
    """
    recording, tracks, names = outcome.recording, outcome.tracks, runner.config.context.cameras
    scenario, times = runner.config.scenario, recording.clock.times

    def table(name: str, steps: Ints, targets: Ints, values: Floats) -> pd.DataFrame:
        columns = [column for column in TABLES[name] if column not in ("time", "node", "target")]
        is_found = name == "tracks" and scenario.tracker.births
        labels = targets.astype(np.int64) if is_found else _labels(targets, recording.targets)
        frame = pd.DataFrame(values, columns=columns, copy=False)
        frame.insert(0, "time", times(steps))
        frame.insert(1, "target", labels)
        return frame

    estimates = table("tracks", tracks.steps(), tracks.keys[:, 1], tracks.values)
    nodes = (CENTRE,) if outcome.is_offline else runner.tracker.nodes
    estimates.insert(1, "node", pd.Categorical.from_codes(tracks.keys[:, 0], nodes))

    detections = _detections_of(recording, names)
    states, first, last = recording.starts
    last = last if recording.scored_until is None else recording.scored_until
    starts = table("starts", first, np.arange(len(first)), np.column_stack([states, times(last)]))

    traffic = pd.DataFrame(tracks.traffic, columns=TABLES["traffic"][1:])
    traffic.insert(0, "node", pd.Categorical(names, names))

    scored = {"over_time": over_time_of(outcome)} | counts_of(runner, outcome)
    scored["poses"] = poses_table(outcome.stages, deployment, recording.clock)
    if outcome.meter:
        scored["energy"] = energy_table(outcome.meter, outcome.clipped, names, recording.clock)
    if outcome.faults is not None:
        scored["health"] = health_table(outcome.faults, names, recording.clock)
    if recording.truth is not None and outcome.score.errors is not None:
        if not is_part:
            scored["losses"] = losses_of(runner, outcome)
        steps, targets = recording.truth.labels()
        order = steps.argsort(kind="stable")
        columns = {"truth": recording.truth.states, "errors": outcome.score.errors[:, None]}
        for name, values in columns.items():
            rows = order[~np.isnan(values[order, 0])]
            scored[name] = table(name, steps[rows], targets[rows], values[rows])
        if recording.imagery is not None:
            scored["truth"]["frame"] = steps[order]
            found = detections.assign(frame=recording.clock.nearest(detections["time"].to_numpy()))
            found = found.rename(columns={"score": "likelihood"})
            scored["pedestrians"] = found[list(TABLES["pedestrians"])]

    summary = _about(runner, outcome) | with_nulls(outcome.metrics)
    kind = "run" if recording.is_simulated else "track"
    stamped = shifted(detections, scenario, +1)
    result = Result(kind, scenario, summary, estimates, stamped, starts, traffic, **scored)
    has_masks = scenario.sensing.source == "silhouettes" and not recording.is_simulated
    if (has_masks or recording.scans.detections.box is not None) and not is_part:
        site = scenario, deployment, outcome.stages
        result.track_boxes.update(track_boxes(result.trajectories, recording, *site))
    return result


def _detections_of(recording: Recording, cameras: Sequence[str]) -> pd.DataFrame:
    scans, seen = recording.scans, recording.scans.detections
    columns = {"time": recording.clock.absolute(scans.per_detection(scans.time))}
    columns["camera"] = pd.Categorical.from_codes(scans.per_detection(scans.camera), cameras)
    table = pd.DataFrame(columns | dict(zip("xy", seen.position.T, strict=True)))
    if len(seen.cov):
        table[["var_x", "cov_xy", "var_y"]] = seen.cov
    if seen.box is not None:
        table[list(BOX)] = seen.box
    if seen.score is not None:
        table["score"] = seen.score
    if seen.origin is not None:
        table["clutter"] = (seen.origin == CLUTTER).astype(np.int64)
        table["target"] = _labels_or_blanks(seen.origin, recording.targets)
    if seen.features is None:
        return table
    return table.join(pd.DataFrame(seen.features, columns=feature_names(seen.features.shape[1])))


def _about(runner: Runner, outcome: Outcome) -> dict[str, Any]:
    """What a run's summary holds besides its metrics."""
    scenario, recording = runner.config.scenario, outcome.recording
    about: dict[str, Any] = {"name": scenario.name, "seed": scenario.seed}
    about["tracker"] = scenario.tracker.kind
    about |= {"visitors": counts.visitors} if (counts := outcome.score.counts) else {}
    about |= {"offline": True} if outcome.is_offline else {}
    about |= {"first_frame": 0} if recording.imagery else {}
    about |= {"frame_rates": recording.frame_rates} if recording.frame_rates else {}
    about |= {"other_classes": recording.other_classes} if recording.other_classes else {}
    about |= {"dropped": recording.dropped} if recording.dropped else {}
    about |= {"remarks": runner.remarks} if runner.remarks else {}
    if reading := recording.reading:
        spans = [span._asdict() for span in reading.spans]
        about["read_as"] = {"frame_rate": reading.frame_rate, "spans": spans}
    return about


def with_own_metrics(result: Result, own: OwnMetrics) -> Result:
    """Add users' metrics to a result that has the truth. Each sees only the built-in ones."""
    if own and result.truth is not None and result.over_time is not None:
        values, curves = evaluate(own, result)
        result.summary.update(with_nulls(values))
        for name, curve in curves.items():
            result.over_time[name] = curve.reindex(result.over_time["time"]).to_numpy()
    return result


def over_time_of(outcome: Outcome) -> pd.DataFrame:
    """Return the table of the metrics at each step."""
    clock, curves = outcome.recording.clock, outcome.score.curves
    ordered = {name: curves[name] for name in METRICS if name in curves} | curves
    return pd.DataFrame({"time": clock.times(np.arange(clock.steps))} | ordered)


def counts_of(runner: Runner, outcome: Outcome) -> dict[str, pd.DataFrame]:
    """Return the tables of what a whole run counted, if anything."""
    scenario, counts = runner.config.scenario, outcome.score.counts
    named = partial(_labels, names=outcome.recording.targets)
    labels = np.asarray if scenario.tracker.births else named
    return {} if counts is None else count_tables(counts, scenario.area, labels)


def losses_of(runner: Runner, outcome: Outcome) -> pd.DataFrame:
    """Return the table of where and why a run's tracks lost their targets."""
    losses, recording = outcome.score.losses, outcome.recording
    is_central = outcome.is_offline or runner.config.divides_tracks
    nodes = (CENTRE,) if is_central else runner.tracker.nodes
    assert losses is not None
    times = recording.clock.times
    columns = (
        times(losses["step"]),
        _labels(losses["target"], recording.targets),
        pd.Categorical.from_codes(losses["cause"], list(CAUSES)),
        losses["x"],
        losses["y"],
        np.where(losses["was_held"], times(losses["onset"]), np.nan),
        np.where(losses["until"] < 0, np.nan, times(losses["until"])),
        _labels_or_blanks(losses["rival"], recording.targets),
        pd.Categorical.from_codes(losses["node"], nodes),
        losses["nodes"].astype(np.int64).clip(max=len(nodes)),
    )
    return pd.DataFrame(dict(zip(TABLES["losses"], columns, strict=True)))


def _labels(targets: Ints, names: Sequence[str]) -> Any:
    """The targets' names: as whole numbers if they all are, or else as categories."""
    if are_numbers(names):
        return np.array(list(map(int, names)), np.int64)[targets]
    return pd.Categorical.from_codes(targets, names)


def _labels_or_blanks(targets: Ints, names: Sequence[str]) -> Any:
    """Like `_labels`, with a missing value where the target is −1."""
    labels = pd.array(_labels(np.arange(len(names)), names))
    return labels.take(targets, allow_fill=True)
