"""One tracker meeting one world: the path that every run, alone or in a sweep, goes through."""

import math
from typing import NamedTuple

from camnet.experiments.metrics.catalogue import METRICS
from camnet.experiments.metrics.errors import Errors, disagreement, position_errors
from camnet.scenarios.plan import Plan, World
from camnet.scenarios.recordings import Recording
from camnet.sim.engine import Engine, Progress, Tracks
from camnet.sim.errors import InputError
from camnet.sim.streams import Streams
from camnet.sim.targets import draw_starts
from camnet.trackers import registry
from camnet.trackers.oracle import Oracle


class Outcome(NamedTuple):
    tracks: Tracks
    metrics: dict[str, float]
    """NaN where undefined."""
    errors: Errors | None


class Simulation:
    """One draw of a world, which any number of trackers can then meet."""

    def __init__(self, world: World, seed: int) -> None:
        self._world, self._streams = world, Streams(seed)
        self._truth, self._scans, self._origins = world.draw(self._streams)

    def recording_for(self, plan: Plan) -> Recording:
        """The scans, with starts that are as far off as this plan's tracker is told they are."""
        world = self._world
        starts = draw_starts(self._truth, plan.setup.initial_covariance, self._streams)
        return Recording(world.clock, self._scans, starts, world.names, self._truth, self._origins)


class Trial:
    """A plan's tracker, ready for one recording after another."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.tracker = registry.build(plan.tracker_class, plan.setup)

    def play(self, recording: Recording, seed: int, progress: Progress | None = None) -> Outcome:
        """Track and score. The tracker is handed the scans and the starts, and not the truth."""
        plan, tracker = self.plan, self.tracker
        if isinstance(tracker, Oracle):
            if recording.origins is None:
                raise InputError(
                    f"{plan.scenario.source}: tracker.kind: oracle needs to be told whose each "
                    "detection is, which only a simulation knows; use mtic or central"
                )
            tracker.origins = recording.origins
        engine = Engine(tracker, plan.network, plan.setup.step, seed)
        tracks = engine.run(recording.scans, recording.starts, progress)

        metrics = dict.fromkeys(METRICS, math.nan)
        metrics["bytes_sent"], metrics["late_messages"] = tracks.bytes_sent, tracks.late_messages
        nodes, errors = len(tracker.nodes), None
        if nodes > 1:
            metrics["disagreement"] = disagreement(
                tracks.keys, tracks.values, tracks.offsets, len(recording.targets)
            )
        if recording.truth is not None:
            lost_distance = plan.scenario.metrics.lost_distance
            errors = position_errors(tracks, recording.truth, nodes, lost_distance)
            metrics |= errors.metrics
        return Outcome(tracks, metrics, errors)
