"""A scenario turned into what its tracker is told. One plan serves any number of runs."""

from dataclasses import dataclass, fields, replace

import numpy as np

from camnet.scenarios.limits import MAX_PAIRINGS, MAX_ROWS, refuse_over
from camnet.scenarios.readers.recordings import Recording
from camnet.scenarios.schema import Scenario
from camnet.scenarios.site import Site
from camnet.sim.errors import InputError, blame
from camnet.sim.geometry import pack
from camnet.sim.network import Network, Quality
from camnet.sim.protocols import Setup
from camnet.sim.sensing import Scans
from camnet.trackers import registry

# What a tracker assumes of QM, unless it is told otherwise.
QM_NOISE = (0.01, 0.01)
QM_DETECTION_RATE = 0.95
QM_FALSE_A_FRAME = 0.2


@dataclass(frozen=True)
class Plan:
    """Everything about a scenario's tracking that does not change from run to run."""

    scenario: Scenario
    network: Network
    setup: Setup
    tracker_class: type

    def check_size(self, track_steps: int, detections_a_step: float, steps: int) -> None:
        """Refuse a job whose tracks, added up, live for too many steps."""
        nodes, links = len(self.setup.cameras), len(self.network.links.sender)
        merges = links * self.setup.rounds
        if self.network.is_perfect:
            merges = min(merges, nodes**2)
        with blame(self.scenario.source):
            advice = "use fewer steps, targets or cameras"
            refuse_over(track_steps * nodes, MAX_ROWS, "estimates", advice)
            if self.setup.births:  # each detection begins a track, which meets the later scans
                track_steps += int(steps * detections_a_step / nodes)
            pairings = track_steps * (detections_a_step + merges)
            advice += ", less clutter, or fewer links or tracker.rounds"
            refuse_over(pairings, MAX_PAIRINGS, "pairings of tracks with data", advice)

    def as_captured(self, recording: Recording) -> Recording:
        """The recording without the scans of cameras that are down."""
        if not self.network.outages.listed:
            return recording
        clock, scans, origins = recording.clock, recording.scans, recording.origins
        up = self.network.outages.cameras_up(clock.times(np.arange(clock.steps)))
        kept = up[scans.labels()]
        scans = Scans(scans.points[kept], np.append(0, kept.cumsum())[scans.offsets])
        return replace(recording, scans=scans, origins=None if origins is None else origins[kept])


def make_plan(scenario: Scenario, site: Site) -> Plan:
    tracker, sensing = scenario.tracker, scenario.sensing
    with blame(f"{scenario.source}: tracker.kind"):
        tracker_class = registry.find(tracker.kind)
    with blame(f"{scenario.source}: tracker.options"):
        registry.check_options(tracker_class, tracker.options)
    if tracker.births and not registry.finds_targets(tracker_class):
        raise InputError(
            f"{scenario.source}: tracker.births: {tracker.kind} follows the tracks that it is "
            "given and cannot find targets; use mixture or nearest, or set births = false"
        )
    views, pool = site.views, None
    noise, rate, density = (
        sensing.measurement_noise,
        sensing.detection_rate,
        sensing.clutter_density,
    )
    if sensing.source == "silhouettes":
        reporting = site.reporting(scenario.detector.min_views)
        views, pool = pack(reporting.regions), pack([reporting.watched])
        noise, rate, density = (
            QM_NOISE,
            QM_DETECTION_RATE,
            QM_FALSE_A_FRAME / reporting.watched.area,
        )
    noise = tracker.measurement_noise or noise
    rate = rate if tracker.detection_rate is None else tracker.detection_rate
    density = density if tracker.clutter_density is None else tracker.clutter_density
    if min(noise) < 1e-12:
        raise InputError(
            f"{scenario.source}: tracker.measurement_noise: a tracker must assume some noise, "
            f"not {list(noise)}; set it to at least 1e-12"
        )

    quality = Quality(*(getattr(scenario.network, field.name) for field in fields(Quality)))
    network = Network(site.graph(scenario), quality, site.outages(scenario), scenario.time.step)
    process_noise = np.array(tracker.process_noise or scenario.targets.process_noise)
    setup = Setup(
        cameras=site.names,
        views=views,
        pool=pool,
        area=pack([site.walls.floor]),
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
        joint=tracker.association == "joint",
        births=tracker.births,
        birth_rate=tracker.birth_rate * scenario.time.step,
        confined=tracker.confined,
        calibrates=tracker.calibrate,
        options=tracker.options,
    )
    return Plan(scenario, network, setup, tracker_class)
