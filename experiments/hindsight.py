"""Offline tracking: a tracker's run forwards and backwards, decided again with hindsight."""

from dataclasses import replace

import networkx as nx
import numpy as np

from camnet.experiments.loop import Loop, Step
from camnet.experiments.metrics.fusion import one_answer
from camnet.experiments.sources import Playback
from camnet.scenarios.io.recordings import Recording
from camnet.scenarios.schema.faults import Health
from camnet.sim.arrays import offsets_of
from camnet.sim.engine import Progress
from camnet.sim.network.outages import Outages
from camnet.sim.network.topology import LinkQuality, Network
from camnet.sim.protocols import Tracker
from camnet.sim.types import Clock, Scans, Tracks, frame_intervals
from camnet.sim.world.targets import NO_STARTS
from camnet.trackers.health.faults import without_faulty
from camnet.trackers.offline.paths import Paths, paths_of
from camnet.trackers.offline.revision import Revision


def with_hindsight(online: Step, tracker: Tracker, seed: int, progress: Progress | None) -> Step:
    """A whole run's tracks decided again, as one node's. With births it is also run backwards."""
    sound = without_faulty(online.recording.scans, online.faults or ())
    online = online._replace(recording=replace(online.recording, scans=sound))
    config, clock, used = online.config, online.recording.clock, online.recording.scans
    context, forwards = config.context, answer_of(online.held, config.may_repeat_tracks)
    scans = config.prepared(used)[1]
    # The revision reads features even if the tracker does not, and is never told the origins.
    seen = scans.detections._replace(features=used.detections.features, origin=None)
    revision = Revision(context, clock, scans._replace(detections=seen))
    if context.births:
        backwards = _tracked_backwards(online, tracker, seed, progress)
        paths = revision.found(forwards, backwards, context.detection_kind.margin)
    else:
        paths = revision.followed(forwards, online.recording.starts)
    names, steps, means, covs = paths.only(paths.step.argsort(kind="stable"))
    tracks = Tracks(
        np.column_stack([np.zeros_like(names), names]),
        np.column_stack([means[:, :4], covs]),
        offsets_of(np.bincount(steps, minlength=clock.steps)),
        online.held.traffic,
        np.ones((clock.steps, 1), bool),
    )
    return online._replace(held=tracks)


def answer_of(tracks: Tracks, may_repeat: bool) -> Paths:
    """The network's one answer, as a path for each track."""
    answer = one_answer(tracks, may_repeat)
    return paths_of(answer.keys[:, 1], answer.steps(), answer.values)


def _tracked_backwards(
    online: Step, tracker: Tracker, seed: int, progress: Progress | None
) -> Paths:
    """The tracks found from the last scan to the first, over links that never fail."""
    config, clock = online.config, online.recording.clock
    graph = nx.empty_graph(len(config.context.cameras))
    graph.add_edges_from(np.transpose(config.network.links).tolist())
    network = Network(graph, LinkQuality(), Outages((), len(graph)), clock.step)
    scans = reversed_in_time(online.recording.scans, clock)
    source = Playback(Recording(clock, scans, NO_STARTS, ()))
    unwatched = config.scenario.model_copy(update={"health": Health(watch=False)})
    config = replace(config, scenario=unwatched, network=network)
    (step,) = Loop(config, source, seed, tracker).steps(None, progress)
    paths = answer_of(step.held, config.may_repeat_tracks)
    paths.mean[:, 2:4] *= -1
    return paths._replace(step=clock.steps - 1 - paths.step).in_order()


def reversed_in_time(scans: Scans, clock: Clock) -> Scans:
    """The scans up to the last step, as if the recording were played backwards from there."""
    time = clock.snapped(clock.span - scans.time)
    order = np.lexsort((scans.camera, time))
    order = order[time[order] >= 0]
    intervals = frame_intervals(time[order], scans.camera[order], clock.step)
    return scans.only(order)._replace(time=time[order], interval=intervals)
