"""A scenario assembled for simulation: its cameras, its world and its tracker's configuration."""

from typing import NamedTuple

import numpy as np

from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io.boxes import feet_of
from camnet.scenarios.io.tables import note
from camnet.scenarios.limits import MAX_POSES, refuse_over
from camnet.scenarios.load import load
from camnet.scenarios.schema.scenario import Scenario
from camnet.scenarios.sensors import sensors_of
from camnet.scenarios.sizing import Counts, refuse_large
from camnet.scenarios.tracking import TrackingConfig, tracking_config
from camnet.scenarios.world import World
from camnet.sim.arrays import Ints
from camnet.sim.errors import InputError, blame
from camnet.sim.types import Detections
from camnet.trackers import registry

SAME_PLACE = 0.01
"""Metres within which a detection's x and y are just the bottom of its box."""


class Assembly(NamedTuple):
    """All that the runs of one scenario share."""

    deployment: Deployment
    world: World
    config: TrackingConfig


def assemble(scenario: Scenario, like: Assembly | None = None, streams: bool = False) -> Assembly:
    """Build a scenario, and refuse it if it is too large. `like` has the same `world_key`.

    A caller that `streams` holds only a part of the run at a time, where it `can_stream`.
    """
    deployment = like.deployment if like else Deployment(scenario)
    sensors = sensors_of(scenario, deployment)
    world = like.world if like else World(scenario, deployment, sensors)
    config, steps = tracking_config(scenario, deployment, sensors), world.clock.steps
    if config.acts:
        refuse_acting(config, steps)
    kept = world.part_steps if streams and can_stream(world, config) else steps
    counts = Counts(
        steps=steps,
        scans=world.scans_per_step,
        targets=np.array([world.true_states / steps]),
        detections=np.array([world.detections_per_step]),
    )
    try:
        world.refuse_holding(kept)
        refuse_large(config, counts, kept)
    except InputError as error:
        raise InputError(f"{error}{_other_ways(world, config, kept)}") from None
    return Assembly(deployment, world, config)


def refuse_acting(config: TrackingConfig, steps: int) -> None:
    """Refuse a run whose cameras cannot change as it goes, or has too many poses to hold."""
    scenario = config.scenario
    with blame(scenario.source):
        if scenario.sensing.source == "silhouettes":
            raise InputError(
                "policies, paths, poses and batteries need sensing.source = points or boxes"
            )
        advice = "lower time.steps, or the number of cameras"
        refuse_over(steps * max(len(scenario.cameras), 8), MAX_POSES, "poses", advice)


def _other_ways(world: World, config: TrackingConfig, kept: int) -> str:
    """What else a user can do about a large world that is refused."""
    if not world.is_in_parts or config.acts:
        return ""
    if not can_stream(world, config):
        return "; or use tracker.kind = regional with tracker.births, which suits large networks"
    return "; or use camnet.stream, which keeps no tables" * (kept > world.part_steps)


def can_stream(world: World, config: TrackingConfig) -> bool:
    """Whether a run can be tracked and scored in parts: it is large, and has one answer."""
    has_one_answer = config.divides_tracks or not registry.is_distributed(config.tracker_class)
    return world.is_in_parts and config.context.births and has_one_answer and not config.acts


def with_births(scenario: Scenario) -> Scenario:
    """The scenario for tracking with no starts. Its tracker is `mixture` unless it names one."""
    kind = scenario.tracker.kind if "kind" in scenario.tracker.model_fields_set else "mixture"
    with blame(f"{scenario.source}: tracker.kind"):
        if not registry.find(kind).finds_targets:
            raise InputError(
                f"{kind} follows the tracks that it is given and cannot find targets; use mixture, "
                "or give `starts`, a table with the columns time,target,x,y"
            )
    return load(scenario, {"tracker.kind": kind, "tracker.births": True})


def with_source_of(
    scenario: Scenario, deployment: Deployment, detections: Detections, cameras: Ints
) -> Scenario:
    """The scenario for tracking recorded detections, each of its camera.

    They are tracked from their boxes, unless they have places of their own, or a camera knows only
    the ground plane. Points with no covariance have the usual noise, whatever the optics.
    """
    sensing, changes = scenario.sensing, dict[str, object]()
    has_boxes = _are_boxes(deployment, detections, cameras)
    if has_boxes != (sensing.source == "boxes"):
        changes["sensing.source"] = "boxes" if has_boxes else "points"
    is_known = has_boxes or len(detections.cov) or "measurement_noise" in sensing.model_fields_set
    if not is_known and any(camera.has_optics for camera in scenario.cameras):
        changes["sensing.measurement_noise"] = sensing.measurement_noise
    return load(scenario, changes)


def _are_boxes(deployment: Deployment, detections: Detections, cameras: Ints) -> bool:
    if (boxes := detections.box) is None or np.isnan(boxes).any():
        return False
    for camera in range(len(deployment.names)):
        if (lens := deployment.lens(camera)) is None:
            return False
        if not lens.has_heights:
            note(
                f"Boxes are tracked as points, which is worse, since the ground's image in camera "
                f"{deployment.names[camera]!r} implies no pose; give its position and height."
            )
            return False
        own = (cameras == camera) & ~np.isnan(detections.position[:, 0])
        feet = feet_of(boxes[own], lens)
        if not np.allclose(feet, detections.position[own], rtol=1e-9, atol=SAME_PLACE):
            return False
    return True
