"""Several small runs stepped together, so that they share Python's cost for each step and round.

The runs become one `Loop` on one network, which holds a copy of the cameras for each run and has no
links between the copies. A node uses only what it sees and hears, so no run affects another.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from camnet.experiments.loop import Loop, Step, captured
from camnet.experiments.sources import Simulation
from camnet.scenarios.io.recordings import Recording
from camnet.scenarios.tracking import TrackingConfig
from camnet.sim.detection_kinds import POINTS
from camnet.sim.energy import Meter
from camnet.sim.engine import channel_of
from camnet.sim.types import Scans, Tracks, joined_scans
from camnet.trackers import registry

MOST_LINKS = 500
"""On a network with more, Python's cost is no longer worth sharing."""


def can_go_together(config: TrackingConfig) -> bool:
    """Whether runs differ only in their draws, and nothing that they do depends on those.

    A radio's rounds last as long as its draws have them last. A user's code sees one run at a time.
    """
    kind, context, network = config.tracker_class, config.context, config.network
    return (
        registry.is_built_in(kind)
        and getattr(kind, "takes_copies", False)
        and context.detection_kind is POINTS
        and not (config.acts or context.own_pd or config.new_monitor(is_simulated=True))
        and network.margins is None
        and len(network.links.sender) <= MOST_LINKS
    )


class Together:
    """A configuration for a number of runs at once."""

    def __init__(self, config: TrackingConfig, runs: int) -> None:
        self._single, network = config, config.network.copies(runs)
        cameras = np.tile(np.arange(len(config.poses)), runs)
        context = replace(config.context.only(cameras), links=network.links, copies=runs)
        power = config.power._replace(batteries=config.power.batteries[cameras])
        tiled = {"context": context, "poses": config.poses[cameras], "power": power}
        self._config = replace(config, network=network, **tiled)  # type: ignore[arg-type]
        self._tracker = self._config.new_tracker()

    def run(self, worlds: Sequence[Simulation], seeds: Sequence[int]) -> list[tuple[Step, Meter]]:
        """Each whole run, and its energy. There are none if their targets' lives differ."""
        single, config = self._single, self._config
        recordings = [world.recording_for(single) for world in worlds]
        if (
            len({each.starts.first.tobytes() + each.starts.last.tobytes() for each in recordings})
            > 1
        ):
            return []
        source = _Copies(recordings, len(single.poses))
        loop = Loop(config, source, seeds[0], self._tracker, channel_of(config.network, *seeds))
        held, runs = loop.advance(None, source.clock.steps)[1], []
        assert loop.meter
        for own, tracks, meter in zip(
            recordings, _by_run(held, len(seeds)), loop.meter.split(single.power), strict=True
        ):
            own = replace(own, scans=captured(own.scans, single, own.clock))
            runs.append((Step(single, own, tracks), meter))
        return runs


class _Copies:
    """The recordings of several runs as one source, with each run's own copy of the cameras."""

    is_simulated = True

    def __init__(self, recordings: Sequence[Recording], cameras: int) -> None:
        first, scans = recordings[0], joined_scans([each.scans for each in recordings])
        runs = np.arange(len(recordings)).repeat([len(each.scans.time) for each in recordings])
        scans = scans._replace(camera=scans.camera + cameras * runs)
        scans = scans.only(scans.time.argsort(kind="stable"))
        means = np.stack([each.starts.states for each in recordings], axis=1)
        self.clock = first.clock
        self._whole = Recording(first.clock, scans, first.starts._replace(states=means), ())

    def scans(self, steps: range, config: TrackingConfig) -> Scans:
        return self._whole.scans

    def scene(self, steps: range, config: TrackingConfig) -> Recording:
        return self._whole


def _by_run(tracks: Tracks, runs: int) -> list[Tracks]:
    """Each run's tracks, with its nodes numbered from 0."""
    nodes, parts = tracks.awake.shape[1] // runs, []
    owners = (np.arange(runs * nodes) // nodes).astype(np.uint16).take(tracks.keys[:, 0])
    order, ends = owners.argsort(kind="stable"), np.bincount(owners, minlength=runs).cumsum()
    for run, rows in enumerate(np.split(order, ends[:-1])):
        keys, own = tracks.keys.take(rows, 0), slice(run * nodes, (run + 1) * nodes)
        keys[:, 0] -= own.start
        table = keys, tracks.values.take(rows, 0), rows.searchsorted(tracks.offsets)
        parts.append(Tracks(*table, tracks.traffic[own], tracks.awake[:, own].copy()))
    return parts
