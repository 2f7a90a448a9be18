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
from camnet.scenarios.posing import posing_of
from camnet.scenarios.tracking import TrackingConfig
from camnet.scenarios.world import World
from camnet.sim.cameras.motors import Motors
from camnet.sim.detection_kinds import POINTS
from camnet.sim.energy import Meter
from camnet.sim.engine import channel_of
from camnet.sim.types import Scans, Tracks, joined_scans
from camnet.sim.world.geometry import FieldsOfView
from camnet.trackers import registry

MOST_LINKS = 500
"""On a network with more, Python's cost is no longer worth sharing."""


def can_go_together(world: World, config: TrackingConfig) -> bool:
    """Whether runs differ only in their draws, and nothing that they do depends on those.

    A radio's rounds last as long as its draws have them last. A user's code sees one run at a time.
    """
    kind, context, network = config.tracker_class, config.context, config.network
    return (
        registry.is_built_in(kind)
        and getattr(kind, "takes_copies", False)
        and context.detection_kind is POINTS
        and world.has_fixed_lives
        and not (config.power.has_batteries or context.own_pd)
        and not config.new_monitor(is_simulated=True)
        and (not config.acts or posing_of(config).only_pans)
        and network.margins is None
        and len(network.links.sender) <= MOST_LINKS
    )


class Together:
    """A tracker and its `config` for a number of runs at once. One run needs no copies."""

    def __init__(self, single: TrackingConfig, runs: int) -> None:
        self._single = self.config = single
        if runs > 1:
            network, cameras = single.network.copies(runs), np.tile(range(len(single.poses)), runs)
            self.config = replace(
                single,
                network=network,
                context=replace(single.context.only(cameras), links=network.links, copies=runs),
                sensors=single.sensors._replace(model=single.sensors.model.only(cameras)),
                poses=single.poses[cameras],
                motors=Motors(*(each[cameras] for each in single.motors)),
                power=single.power._replace(batteries=single.power.batteries[cameras]),
            )
        self._tracker = self.config.new_tracker()

    def loop(self, worlds: Sequence[Simulation], seeds: Sequence[int]) -> Loop:
        source = _Copies(worlds, self._single) if len(worlds) > 1 else worlds[0]
        channel = channel_of(self.config.network, *seeds)
        return Loop(self.config, source, seeds[0], self._tracker, channel)

    def run(self, worlds: Sequence[Simulation], seeds: Sequence[int]) -> list[tuple[Step, Meter]]:
        """Each whole run of several with fixed cameras, and its energy."""
        single, loop, runs = self._single, self.loop(worlds, seeds), []
        held = _by_run(loop.advance(None, loop.source.clock.steps)[1], len(seeds))
        assert loop.meter and isinstance(loop.source, _Copies)
        meters = loop.meter.split(single.power)
        for own, tracks, meter in zip(loop.source.scenes, held, meters, strict=True):
            own = replace(own, scans=captured(own.scans, single, own.clock))
            runs.append((Step(single, own, tracks), meter))
        return runs


class _Copies:
    """The worlds of several runs as one source, with each run's own copy of the cameras."""

    is_simulated = True

    def __init__(self, worlds: Sequence[Simulation], single: TrackingConfig) -> None:
        self._worlds, self._single, self.clock = worlds, single, worlds[0].clock

    def scans(self, steps: range, config: TrackingConfig) -> Scans:
        parts = [each.scans(steps, self._own(config, n)) for n, each in enumerate(self._worlds)]
        scans, runs = joined_scans(parts), np.arange(len(parts))
        shifts = len(self._single.poses) * runs.repeat([len(each.time) for each in parts])
        return scans._replace(camera=scans.camera + shifts).only(scans.time.argsort(kind="stable"))

    def scene(self, steps: range, config: TrackingConfig) -> Recording:
        """The first run's, with the starts of all. It keeps each run's own in `scenes`."""
        first, *_ = self.scenes = [each.scene(steps, self._single) for each in self._worlds]
        means = np.stack([each.starts.states for each in self.scenes], axis=1)
        return replace(first, starts=first.starts._replace(states=means))

    def _own(self, config: TrackingConfig, run: int) -> TrackingConfig:
        """One run's cameras, as they have panned."""
        if not config.is_posed:
            return self._single
        sensors, views = self._single.sensors, config.sensors.model.views
        first, stop = views.offsets[:: len(self._single.poses)][run : run + 2].tolist()
        own = views.edges[first[0] : stop[0]], views.triangles[first[1] : stop[1]]
        model = sensors.model._replace(views=FieldsOfView(*own, sensors.model.views.offsets))
        return replace(self._single, is_posed=True, sensors=sensors._replace(model=model))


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
