"""The one scorer: a run's metrics, their curves over time, and its losses, a part at a time.

What belongs to a step is worked out when its part is added. What needs the whole run, such as HOTA,
medians and the causes of losses, is read at the end from what each part stored. No figure depends
on the parts.
"""

import logging
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from camnet.experiments.metrics.bound import Bound, true_model
from camnet.experiments.metrics.catalogue import (
    NEES_SAMPLES,
    NETWORK,
    TRACKING,
    as_nodes_means,
    metric_named,
)
from camnet.experiments.metrics.causes import diagnosed, loss_metrics
from camnet.experiments.metrics.coasting import Coasting
from camnet.experiments.metrics.comparison import DISTANCES, frame_metrics, ratio
from camnet.experiments.metrics.counting import Counts, RunCounter
from camnet.experiments.metrics.detection import (
    detection_counts,
    detection_metrics,
    without_distractors,
)
from camnet.experiments.metrics.errors import Errors, ErrorTally, add_scatter
from camnet.experiments.metrics.exposure import Exposure, exposure_of
from camnet.experiments.metrics.fusion import one_answer
from camnet.experiments.metrics.losses import Excerpt, LossFinder, LossTable
from camnet.experiments.metrics.matcher import Matcher, Matching
from camnet.experiments.metrics.matching import Positions
from camnet.experiments.metrics.storage import Shelf, Stored, grown
from camnet.scenarios.io.recordings import Recording
from camnet.scenarios.posing import Stage
from camnet.scenarios.schema.metrics import Metrics
from camnet.scenarios.tracking import TrackingConfig
from camnet.sim.arrays import Floats, Ints
from camnet.sim.errors import InputError
from camnet.sim.network.channel import LATE, MESSAGES, SIZE
from camnet.sim.types import Clock, Scans, Tracks
from camnet.sim.world.targets import GroundTruth, InitialTracks

Derived = TypeVar("Derived")

CURVE_POINTS, MARKS = 64, 16
"""The most steps at which a sweep keeps a curve; and at which a metric of a whole run is drawn."""
MAX_MATCHED = 500_000
"""With starts and more estimates than this, the nodes' means of SETS are of evenly spaced nodes."""
UNDEFINED = dict.fromkeys(TRACKING, math.nan)
MASKS = ("mask_bytes", "masks_left_out")


class Detail(NamedTuple):
    """What to work out beyond the cheap figures that every run has."""

    sets: bool = False
    """The metrics of SETS and NETWORK, for tracks with starts."""
    curves: bool = False


class Score(NamedTuple):
    """The figures of a run, or of one part of it. NaN stands for one that is undefined."""

    metrics: dict[str, float]
    """Empty for a part."""
    curves: dict[str, Floats]
    """A value at each step. A part lacks those of the metrics that are of a whole run."""
    errors: Floats | None = None
    """For each row of the truth, the mean position error over nodes. Several parts have no one
    truth, so their run has none."""
    losses: LossTable | None = None
    """Only a whole run that has the truth has them."""
    counts: Counts | None = None
    """Those of a whole run, if its area has lines or zones, or its tracks were found."""


def curve_steps(steps: int) -> Ints:
    """The steps at which a sweep keeps a run's curves."""
    return np.linspace(0, steps - 1, min(steps, CURVE_POINTS)).round().astype(np.int64)


class Scorer:
    """Scores one run: `add` each of its parts in turn, and then `finish`."""

    def __init__(self, detail: Detail) -> None:
        self._detail, self._scatter, self._shelf = detail, 0.0, Shelf()
        self._steps = self._awake = self._node_steps = self._estimates = self._scored = 0
        self._curves: list[dict[str, Floats]] = []
        self._judges: list[_Judge] = []
        """That of all the nodes, and last that of the one answer. They may be the same."""
        self._bound, self._excerpts = Bound(), Stored(self._shelf, Excerpt.compact)
        self._partners, self._mask_counts = np.empty(0, np.int64), dict[str, float]()
        self._counter: RunCounter | None = None

    def add(
        self,
        config: TrackingConfig,
        recording: Recording,
        tracks: Tracks,
        stages: Sequence[Stage] = (),
    ) -> Score:
        """Add the next steps, and return their curves and their errors by row of the truth.

        The recording's times and steps count from the part's first step. Its truth lists every
        target so far, and its starts are the whole run's. Found tracks are numbered from 0 over
        the run, and `tracks.traffic` is the total so far. `config` is that in force for the part,
        unless its cameras change in `stages`.
        """
        self._stages = stages or [Stage(range(recording.clock.steps), config)]
        self._config, self._traffic, awake = config, tracks.traffic, tracks.awake
        self._awake += int(np.count_nonzero(awake))
        self._node_steps += awake.size
        tracks = one_answer(tracks) if config.divides_tracks else tracks
        self._nodes, self._errors, curves = tracks.awake.shape[1], None, {}
        if self._nodes > 1:
            self._scatter = add_scatter(self._scatter, *tracks[:3])
            self._estimates += len(tracks.keys)
        if self._detail.curves:
            held = ratio(tracks.offsets[1:] - tracks.offsets[:-1], tracks.awake.sum(axis=1))
            curves = {"availability": awake.sum(axis=1) / awake.shape[1], "tracks": held}
        area, births = config.scenario.area, config.context.births
        counts = bool(area.lines or area.zones or (births and self._detail.curves))
        answer = tracks
        if self._nodes > 1 and (counts or births or self._detail.sets):
            self._partners = grown(self._partners, int(tracks.keys[:, 1].max(initial=0)) + 1, -1)
            answer = one_answer(tracks, births, self._partners)
        if counts:
            self._counter = self._counter or RunCounter(config.scenario)
            self._counter.add(recording, answer)
        if recording.truth is not None:
            self._errors = self._add_truth(recording, recording.truth, tracks, answer, curves)
        self._steps += recording.clock.steps
        self._curves.append(curves)
        return Score({}, dict(curves), self._errors)

    def _add_truth(
        self,
        recording: Recording,
        truth: GroundTruth,
        tracks: Tracks,
        answer: Tracks,
        curves: dict[str, Floats],
    ) -> Floats:
        """Score a part against its truth, add to its curves, and return its errors by row."""
        config, scans, start = self._config, recording.scans, self._steps
        exposure, births = exposure_of(truth, recording, self._stages), config.context.births
        if not self._judges:
            self._begin(recording.starts)
        scored, errors, matched = self._judges[0].add(start, recording, truth, tracks, exposure)
        followed = truth, scored.keys, scored.values, scored.offsets, exposure.status
        filmed = scans.camera, scans.offsets, scans.detections.position
        excerpt = Excerpt(start, self._scored, *followed, exposure.first_scans, *filmed)
        self._excerpts, self._scored = self._excerpts.plus(excerpt), self._scored + len(scored.keys)
        if matched and births:
            self._losses.add_found(excerpt, matched.targets)
        else:
            self._losses.add_given(excerpt, errors)
        for judge in self._judges[1:]:
            *_, matched = judge.add(start, recording, truth, answer, exposure)
        if imagery := recording.imagery:
            real, found = positions_of(truth, scans, recording.clock)
            counts = detection_counts(real, found, config.scenario.metrics, imagery.findable)
            for name, count in (counts | {name: getattr(imagery, name) for name in MASKS}).items():
                self._mask_counts[name] = self._mask_counts.get(name, 0) + count
        model = _true_model(config) if recording.is_simulated else None
        bounds = self._bound.add(model, truth, exposure, self._stages)
        if self._detail.curves:
            curves |= self._curves_of(recording, truth, errors, matched)
            curves["error_bound"] = np.sqrt(ratio(*bounds))
        return errors.by_row

    def _begin(self, starts: InitialTracks) -> None:
        config, nodes, matched = self._config, self._nodes, range(0)
        if config.context.births:
            matched = range(nodes)
        elif self._detail.sets:
            estimates = nodes * int((starts.last + 1 - starts.first).sum())
            matched = range(0, nodes, 1 + estimates // MAX_MATCHED)
        self._judges = [_Judge(config, nodes, matched, self._shelf)]
        if matched and nodes > 1:
            self._judges.append(_Judge(config, 1, range(1), self._shelf))
        self._losses = LossFinder(config.scenario.metrics, nodes, config.context.step)

    def _curves_of(
        self, recording: Recording, truth: GroundTruth, errors: Errors, matched: Matching | None
    ) -> dict[str, Floats]:
        births, steps, curves = self._config.context.births, recording.clock.steps, {}
        if matched:
            by_frame = frame_metrics(matched.sums, births)
            for name in (*DISTANCES, "matched_error") if births else DISTANCES:
                curves[name] = _at_steps(matched.frames - self._steps, by_frame[name], steps)
        means, frames = errors.curves(), truth.labels()[0]
        curves |= {name: means[name][:steps] for name in (["mean_nees"] if births else means)}
        for name, known in (("targets", truth.states[:, 0]), (NEES_SAMPLES, errors.by_row)):
            kept = (frames >= 0) & (frames < steps) & ~np.isnan(known)
            curves[name] = np.bincount(frames[kept], minlength=steps).astype(np.float64)
        if recording.labelled is not None:
            curves["targets"][~recording.labelled] = np.nan
        return curves

    def finish(self) -> Score:
        """The whole run's metrics, curves and losses."""
        parts, sent = self._curves, self._traffic.T.tolist()
        metrics = UNDEFINED | {
            "availability": self._awake / self._node_steps,
            "bytes_sent": sum(sent[SIZE]),
            "messages_sent": sum(sent[MESSAGES]),
            "late_messages": sum(sent[LATE]),
        }
        if self._nodes > 1:
            metrics["disagreement"] = math.sqrt(self._scatter / (self._estimates or math.nan))
            metrics["n_estimates"] = self._estimates
        curves = {name: np.concatenate([each[name] for each in parts]) for name in parts[-1]}
        counted, count_errors = self._counter.finish() if self._counter else (None, {})
        if not self._judges:
            return Score(metrics, curves, counts=counted)
        of_nodes, of_answer = self._judges[0], self._judges[-1]
        if self._config.context.births:
            metrics["nees"] = of_nodes.errors.median_nees()
        else:
            metrics |= of_nodes.errors.metrics()
            if own := self._detail.sets and of_answer.errors.metrics():
                metrics |= {name: own[name.removeprefix("network_")] for name in NETWORK}
        if of_answer.matcher:
            metrics |= (sets := self._finish_sets(of_answer.matcher, curves))
            if of_nodes.matcher:
                metrics |= as_nodes_means(
                    sets if of_nodes is of_answer else of_nodes.matcher.finish()[0]
                )
        area = self._config.scenario.area.bounds
        losses = diagnosed(self._losses.losses(), self._excerpts, _gate(self._config), area)
        metrics |= self._bound.metrics() | count_errors | loss_metrics(losses)
        if counts := self._mask_counts:
            metrics |= detection_metrics(counts, self._config.scenario.metrics.radius)
            metrics |= {name: counts[name] for name in MASKS}
        return Score(metrics, curves, self._errors if len(parts) == 1 else None, losses, counted)

    def _finish_sets(self, matcher: Matcher, curves: dict[str, Floats]) -> dict[str, float]:
        """Return a matcher's metrics, and add the curves of those that are of the run so far."""
        marks = curve_steps(self._steps if self._detail.curves else 0)
        marks = marks[:: -1 - max(len(marks) - 1, 0) // MARKS][::-1]
        metrics, so_far = matcher.finish(marks.tolist())
        for name, values in so_far.items():
            if self._detail.curves and metric_named(name).is_of_whole_run:
                curves[name] = _at_steps(marks, values, self._steps)
        return metrics


class _Judge:
    """Compares the tracks of some nodes with the truth, and matches those of `matched`."""

    def __init__(self, config: TrackingConfig, nodes: int, matched: range, shelf: Shelf) -> None:
        settings, births = config.scenario.metrics, config.context.births
        self._radius, self._births, self._coasting = settings.radius, births, Coasting()
        self.errors = ErrorTally(nodes, settings.lost_distance, shelf)
        self.matcher = Matcher(settings, matched, shelf, True, mot=births) if matched else None

    def add(
        self, start: int, part: Recording, truth: GroundTruth, tracks: Tracks, exposure: Exposure
    ) -> tuple[Tracks, Errors, Matching | None]:
        """Return the tracks as they are scored, their errors, and their matches if any are made.

        The part begins at the run's step `start`. With starts, the tracks gain the coasting of
        nodes that were down. With births, the errors are those of CLEAR MOT's matches.
        """
        matched = None
        try:
            if self.matcher:
                matched = self.matcher.add(*self._sides(start, part, truth, tracks))
        except InputError as error:
            if self._births:
                raise
            # With starts, the other metrics are still worth having.
            logging.getLogger("camnet").warning("OSPA and HOTA are left out: %s.", error)
            self.matcher = None
        if matched and self._births:
            keys = np.column_stack([tracks.keys[:, 0], matched.targets])
            known = tracks._replace(keys=keys).only(matched.targets >= 0)
        else:
            known = tracks = self._coasting.completed(tracks, part, start)
        return tracks, self.errors.add(known, truth, exposure.status), matched

    def _sides(
        self, start: int, part: Recording, truth: GroundTruth, tracks: Tracks
    ) -> tuple[Positions, Positions, Ints]:
        """A part as a matcher takes it, with the run's steps as its frames."""
        (frames, targets), steps, (nodes, ids) = truth.labels(), tracks.steps(), tracks.keys.T
        real = Positions(start + frames, truth.states[:, :2], targets)
        real = real.only(~np.isnan(truth.states[:, 0]))
        found = Positions(start + steps, tracks.values[:, :2], ids.astype(np.int64))
        if part.labelled is not None:
            nodes = np.where(part.labelled[steps], nodes, -1)
        if not self._births:  # a start whose target has no truth is not scored
            nodes = np.where(truth.offsets[ids] < truth.offsets[ids + 1], nodes, -1)
        return real, found, without_distractors(real, part.ignored, found, nodes, self._radius)


def _at_steps(steps: Ints, values: Floats, count: int) -> Floats:
    """A curve of `count` steps that has these values at these steps, and is NaN elsewhere."""
    curve, kept = np.full(count, np.nan), (steps >= 0) & (steps < count)
    curve[steps[kept]] = values[kept]
    return curve


def _remembered(derive: Callable[[TrackingConfig], Derived]) -> Callable[[TrackingConfig], Derived]:
    """Keep what a function derives from a configuration, which is too slow for each small run."""
    known: WeakKeyDictionary[TrackingConfig, Derived] = WeakKeyDictionary()

    def remembered(config: TrackingConfig) -> Derived:
        try:
            return known[config]
        except KeyError:
            return known.setdefault(config, derive(config))

    return remembered


_true_model = _remembered(true_model)


@_remembered
def _gate(config: TrackingConfig) -> float:
    """The distance from a target within which a detection counts as its own."""
    scenario = config.scenario
    if scenario.sensing.source == "points":
        return Metrics().suited_to(scenario.stated_variance).radius
    return float(scenario.metrics.radius)


def positions_of(truth: GroundTruth, scans: Scans, clock: Clock) -> tuple[Positions, Positions]:
    """The truth and the detections, by step."""
    steps = scans.per_detection(clock.nearest(clock.start + scans.time))
    real = Positions(truth.labels()[0], truth.states[:, :2])
    return real, Positions(steps, scans.detections.position)
