"""A whole run of the loop: its tracks numbered and scored, and handed to whatever keeps them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from camnet.experiments.hindsight import with_hindsight
from camnet.experiments.loop import Loop, Pilot, ScanSource, Step
from camnet.experiments.metrics.scoring import Detail, Score, Scorer
from camnet.experiments.piloting import Autopilot
from camnet.experiments.sources import Playback, Simulation
from camnet.scenarios.io.recordings import Recording
from camnet.scenarios.posing import Stage
from camnet.scenarios.tracking import TrackingConfig
from camnet.sim.arrays import Ints
from camnet.sim.energy import Meter
from camnet.sim.engine import Progress
from camnet.sim.types import Tracks
from camnet.trackers import registry
from camnet.trackers.health.faults import Fault

NUMBERS_KEPT = 1_000_000
"""Of the tracks that have ended, so many keep their numbers in case they come back."""


class Outcome(NamedTuple):
    """What came of some steps, or of a whole run."""

    recording: Recording
    """As it was captured: without the scans of cameras that were down."""
    tracks: Tracks
    score: Score
    faults: Sequence[Fault] | None = None
    """What was found wrong with the cameras, if they were watched."""
    is_offline: bool = False
    """If so, the tracks are those of one node that had the whole recording."""
    stages: Sequence[Stage] = ()
    """The cameras over the run, if they could change."""
    meter: Meter | None = None
    clipped: Ints | None = None
    """How many of each camera's commands were beyond its range, if it had a policy."""

    @property
    def metrics(self) -> dict[str, float]:
        """Those that apply to the run; NaN where undefined."""
        return self.score.metrics


class Sink(Protocol):
    """Something that keeps what it needs of a run, as the run goes."""

    def add(self, outcome: Outcome) -> None:
        """Take the next steps."""


class TrackNumbers:
    """Numbers the tracks that were found from 0, in the order in which they first appear."""

    def __init__(self, first: int = 0, kept: int = NUMBERS_KEPT) -> None:
        self.count, self._kept, self._numbers = first, kept, dict[int, int]()

    def of(self, ids: Ints) -> Ints:
        """The number of each of a tracker's ids. Those that were longest unseen are forgotten."""
        known, (tracks, firsts, rows) = self._numbers, np.unique(ids, True, True)
        for track in tracks[firsts.argsort()].tolist():
            number = known.pop(track, self.count)
            known[track], self.count = number, max(self.count, number + 1)
        while len(known) > self._kept + len(tracks):
            del known[next(iter(known))]
        return np.array([known[track] for track in tracks.tolist()], np.int64)[rows]


class Runner:
    """A configuration's tracker, ready for one run after another."""

    def __init__(self, config: TrackingConfig, detail: Detail | None = None) -> None:
        self.config, self.tracker = config, config.new_tracker()
        self.detail = detail or Detail()

    @cached_property
    def remarks(self) -> list[str]:
        """What a built-in tracker has to say of the network that it is given."""
        is_built_in = registry.is_built_in(self.config.tracker_class)
        return getattr(self.tracker, "remarks", list)() if is_built_in else []

    def run(
        self,
        source: ScanSource,
        seed: int,
        progress: Progress | None = None,
        *,
        at_once: int | None = None,
        sinks: Iterable[Sink] = (),
        pilot: Pilot | None = None,
    ) -> Outcome:
        """Track and score, so many steps `at_once`; by default all of them.

        The outcome has the clock and the score of the whole run, and the tables of its last part.
        A recording's cameras stay as they are, unless a `pilot` gives their poses.
        """
        loop, clipped = Loop(self.config, source, seed, self.tracker), None
        if self.config.acts and isinstance(source, Simulation):
            pilot = Autopilot(self.config, seed)
            clipped = pilot.mechanics.clipped if self.config.policy else None
        steps = [loop.steered(pilot, progress)] if pilot else loop.steps(at_once, progress)
        outcome = self.scored(steps, loop.meter, sinks)
        if clipped is not None:
            outcome.metrics["clipped_commands"] = int(clipped.sum())
        recording = replace(outcome.recording, clock=source.clock) if at_once else outcome.recording
        return outcome._replace(recording=recording, clipped=clipped)

    def scored(self, steps: Iterable[Step], meter: Meter | None, sinks: Iterable[Sink]) -> Outcome:
        """Number and score the tracks of a run's parts, and hand each to the sinks."""
        scorer, numbers = Scorer(self.detail), TrackNumbers()
        for step in steps:
            tracks = self._numbered(step.tracks, numbers)
            score = scorer.add(self.config, step.recording, tracks, step.stages)
            for sink in sinks:
                sink.add(Outcome(step.recording, tracks, score))
        (score := scorer.finish()).metrics.update(meter.metrics() if meter else {})
        return Outcome(step.recording, tracks, score, step.faults, False, step.stages, meter)

    def run_offline(self, recording: Recording, seed: int, progress: Progress | None) -> Outcome:
        """Track a recording, revise the tracks with hindsight, and score those."""
        passes = 2 if self.config.context.births else 1
        loop = Loop(self.config, Playback(recording), seed, self.tracker)
        (online,) = loop.steps(progress=_share_of(progress, 0, passes))
        revised = with_hindsight(online, self.tracker, seed, _share_of(progress, 1, passes))
        tracks, scorer = self._numbered(revised.tracks, TrackNumbers()), Scorer(self.detail)
        scorer.add(self.config, online.recording, tracks)
        score, awake = scorer.finish(), online.held.awake
        score.metrics["availability"] = float(awake.mean())
        score.curves.update({"availability": awake.mean(axis=1)} if score.curves else {})
        return Outcome(online.recording, tracks, score, online.faults, is_offline=True)

    def _numbered(self, tracks: Tracks, numbers: TrackNumbers) -> Tracks:
        if self.config.context.births:
            tracks.keys[:, 1] = numbers.of(tracks.keys[:, 1])
        return tracks


def _share_of(progress: Progress | None, piece: int, pieces: int) -> Progress | None:
    """Reports one of several equal pieces of work."""
    return progress and (lambda done, total: progress(piece * total + done, pieces * total))
