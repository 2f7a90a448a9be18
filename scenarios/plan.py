"""A scenario turned into the parts that a run is made of. One plan serves any number of runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np
import shapely

from camnet.scenarios.limits import MAX_CLUTTER_A_SCAN, MAX_PAIRINGS, MAX_ROWS, refuse_over
from camnet.scenarios.recordings import Clock, read_paths
from camnet.scenarios.schema import Scenario
from camnet.sim.arrays import Floats, Ints
from camnet.sim.errors import InputError, blame
from camnet.sim.geometry import pack
from camnet.sim.network import Network, connect, graph_of
from camnet.sim.protocols import Setup
from camnet.sim.sensing import PointSensors, Scans
from camnet.sim.streams import Streams
from camnet.sim.targets import Paths, RandomWalkers
from camnet.trackers import registry

WORLD_TABLES = {"area", "time", "cameras", "targets", "sensing"}
"""Scenarios that agree on these tables meet the same world under the same seed."""


class Site:
    """The cameras as installed: what each sees, where it stands, and the links between them."""

    def __init__(self, scenario: Scenario) -> None:
        self.names = tuple(camera.name for camera in scenario.cameras)
        self.shapes = [camera.shape() for camera in scenario.cameras]
        self.areas: Floats = shapely.area(self.shapes)
        self.views = pack(self.shapes)
        self.positions = np.array(
            [
                camera.position or shape.centroid.coords[0]
                for camera, shape in zip(scenario.cameras, self.shapes, strict=True)
            ]
        )

    def graph(self, scenario: Scenario) -> nx.Graph:
        network = scenario.network
        if network.topology:
            return connect(network.topology, self.positions, self.shapes, network.range or 0)
        index = {name: number for number, name in enumerate(self.names)}
        return graph_of(len(index), [(index[a], index[b]) for a, b in network.links or ()])

    def clutter_density(self, stated: float | None) -> Floats:
        """Each camera's. By default, the density that gives one false detection a scan."""
        return 1 / self.areas if stated is None else np.full(len(self.areas), stated)


class World:
    """Draws the targets and the scans of a scenario."""

    def __init__(self, scenario: Scenario, site: Site) -> None:
        targets, sensing, time = scenario.targets, scenario.sensing, scenario.time
        self._source = scenario.source
        self._targets: Paths | RandomWalkers
        self.names: Sequence[str]
        if targets.paths is not None:
            with blame(f"{scenario.source}: targets.paths"):
                self._targets, self.names, self.clock = read_paths(
                    targets.paths, time.step, time.steps
                )
            self.true_states = len(self._targets.states)
        else:
            assert targets.count is not None and time.steps is not None
            self._targets = RandomWalkers(
                targets.count,
                targets.speed,
                targets.process_noise,
                targets.boundary,
                scenario.area.bounds,
                time.step,
                time.steps,
            )
            self.names = [str(target) for target in range(targets.count)]
            self.clock = Clock(0.0, time.step, time.steps)
            self.true_states = targets.count * time.steps

        clutter = site.clutter_density(sensing.clutter_density) * site.areas
        self._sensors = PointSensors(
            site.views, sensing.measurement_noise, sensing.detection_rate, clutter
        )
        self.detections_a_step = float(
            clutter.sum() + len(site.names) * self.true_states / self.clock.steps
        )
        """On average, if every camera saw every target."""
        with blame(f"{scenario.source}: sensing.clutter_density"):
            advice = "the density is per square metre"
            refuse_over(clutter.max(), MAX_CLUTTER_A_SCAN, "false detections a scan", advice)
        with blame(scenario.source):
            rows = max(len(site.names), self.detections_a_step) * self.clock.steps
            advice = "lower time.steps, targets.count or sensing.clutter_density"
            refuse_over(rows, MAX_ROWS, "possible detections", advice)

    def draw(self, streams: Streams) -> tuple[Paths, Scans, Ints]:
        """The truth, the scans, and each detection's origin."""
        paths = self.draw_paths(streams)
        return paths, *self._sensors.observe(paths, self.clock.steps, streams)

    def draw_paths(self, streams: Streams) -> Paths:
        if not isinstance(self._targets, RandomWalkers):
            return self._targets
        with blame(self._source):
            return self._targets.draw(streams)


@dataclass(frozen=True)
class Plan:
    """Everything about a scenario's tracking that does not change from run to run."""

    scenario: Scenario
    network: Network
    setup: Setup
    tracker_class: type

    def check_size(self, track_steps: int, detections_a_step: float) -> None:
        """Refuse a job whose tracks, added up, live for too many steps."""
        nodes, links = len(self.setup.cameras), len(self.network.links.sender)
        merges = links * self.setup.rounds
        if self.network.loss == self.network.latency == 0:
            merges = min(merges, nodes**2)
        with blame(self.scenario.source):
            advice = "use fewer steps, targets or cameras"
            refuse_over(track_steps * nodes, MAX_ROWS, "estimates", advice)
            pairings = track_steps * (detections_a_step + merges)
            advice += ", less clutter, or fewer links or tracker.rounds"
            refuse_over(pairings, MAX_PAIRINGS, "pairings of tracks with data", advice)


def make_plan(scenario: Scenario, site: Site) -> Plan:
    tracker, sensing = scenario.tracker, scenario.sensing
    with blame(f"{scenario.source}: tracker.kind"):
        tracker_class = registry.find(tracker.kind)
    with blame(f"{scenario.source}: tracker.options"):
        registry.check_options(tracker_class, tracker.options)
    if tracker.births:
        raise InputError(
            f"{scenario.source}: tracker.births: {tracker.kind} follows the tracks that it is "
            "given and cannot find targets; set births = false"
        )
    noise = tracker.measurement_noise or sensing.measurement_noise
    if min(noise) < 1e-12:
        raise InputError(
            f"{scenario.source}: tracker.measurement_noise: a tracker must assume some noise, "
            f"not {list(noise)}; set it to at least 1e-12"
        )

    network = Network(site.graph(scenario), scenario.network.loss, scenario.network.latency)
    density = (
        sensing.clutter_density if tracker.clutter_density is None else tracker.clutter_density
    )
    rate = sensing.detection_rate if tracker.detection_rate is None else tracker.detection_rate
    process_noise = np.array(tracker.process_noise or scenario.targets.process_noise)
    setup = Setup(
        cameras=site.names,
        views=site.views,
        links=network.links,
        step=scenario.time.step,
        process_noise=process_noise * scenario.time.step,
        measurement_noise=np.array(noise),
        initial_covariance=np.array(tracker.initial_covariance),
        clutter_density=site.clutter_density(density),
        detection_rate=rate,
        pd=tracker.pd,
        gate=tracker.gate,
        rounds=tracker.rounds,
        options=tracker.options,
    )
    return Plan(scenario, network, setup, tracker_class)
