"""Counting a tracking job before it starts, to refuse one that is past a limit."""

from typing import NamedTuple

import numpy as np

from camnet.scenarios import limits
from camnet.scenarios.io.recordings import Recording
from camnet.scenarios.limits import refuse_over
from camnet.scenarios.tracking import TrackingConfig
from camnet.sim.arrays import Floats
from camnet.sim.errors import blame
from camnet.sim.world.geometry import view_areas
from camnet.trackers import registry


class Counts(NamedTuple):
    """The size of a job. An array has a value for each step, or one for the mean step."""

    steps: int
    scans: float
    """The mean number of scans in a step."""
    targets: Floats
    """The targets that are known to be present."""
    detections: Floats
    is_simulated: bool = True


def refuse_large_recording(config: TrackingConfig, recording: Recording) -> None:
    """Refuse a recording by its own rows, most of which may be in a single step."""
    clock, scans, starts = recording.clock, recording.scans, recording.starts
    ends = scans.time.searchsorted(np.arange(-1, clock.steps) * clock.step, "right")
    begun = np.bincount(starts.first, minlength=clock.steps + 1)
    ended = np.bincount(starts.last + 1, minlength=clock.steps + 1)
    counts = Counts(
        steps=clock.steps,
        scans=len(scans.time) / clock.steps,
        targets=(begun - ended).cumsum()[: clock.steps].astype(float),
        detections=np.diff(scans.offsets[ends]).astype(float),
        is_simulated=recording.is_simulated,
    )
    refuse_large(config, counts, clock.steps)


def refuse_large(config: TrackingConfig, counts: Counts, kept_steps: int) -> None:
    """Refuse a job that is past a limit, if the tables of `kept_steps` are held at a time."""
    context, network = config.context, config.network
    cameras, tracks = len(context.cameras), counts.targets
    if context.births:  # any detection may begin a track, which overlapping views then share
        overlap = view_areas(context.sensor.views).sum() / view_areas(context.area)[0]
        tracks = np.maximum(tracks, counts.detections / max(overlap * counts.scans / cameras, 1))
    is_distributed = registry.is_distributed(config.tracker_class)
    nodes = cameras if is_distributed else 1
    at_a_node = tracks / nodes if config.divides_tracks else tracks
    copies = 1 if config.divides_tracks else nodes
    rounds = getattr(config.params, "rounds", 1) if is_distributed else 0
    is_late = copies > 1 and (not network.is_perfect or rounds < network.span)

    states, pairs = counts.targets.mean() * kept_steps, (at_a_node * counts.detections).max()
    messages = len(network.links.sender) * rounds
    most_in_step = limits.MAX_ESTIMATES_IN_STEP_IF_LATE if is_late else limits.MAX_ESTIMATES_IN_STEP
    in_step = "estimates in a step" + " of a network whose news can come late" * is_late
    if counts.is_simulated:
        shorter = "lower time.steps or targets.count"
        thinner = "lower targets.count, targets.arrivals or sensing.clutter_density"
    else:
        shorter = "split the recording, or lengthen time.step"
        thinner = "check the time column and time.step, or track fewer targets at a time"
    spread_out = ", or use fewer cameras (layout.count) or tracker.kind = regional"
    fewer_nodes = spread_out if copies > 1 else ""
    quieter = "lower tracker.rounds, or use fewer links (network.topology)"
    scans, a_pair = max(counts.scans, cameras), "pairs of a track and a detection"
    sizes = [
        (pairs, limits.MAX_PAIRS_IN_STEP, f"{a_pair} in a step", thinner),
        (pairs / scans, limits.MAX_PAIRS_IN_SCAN, f"{a_pair} in a scan", thinner),
        (copies * tracks.max(), most_in_step, in_step, thinner + fewer_nodes),
        (states, limits.MAX_TRACK_STATES, "states of tracks", shorter),
        (copies * states, limits.MAX_ESTIMATES, "estimates", shorter + fewer_nodes),
        (messages * counts.steps, limits.MAX_MESSAGES, "messages", quieter),
        (messages * at_a_node.max(), limits.MAX_MESSAGES, "tracks sent in a step", quieter),
    ]
    with blame(f"{config.scenario.source}: {config.scenario.tracker.kind}"):
        for size, limit, what, advice in sizes:
            refuse_over(size, limit, what, advice)
