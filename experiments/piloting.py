"""What poses the cameras from step to step: policies, motors and paths, or a recording's log."""

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely

from camnet.experiments.loop import Loop, Pilot
from camnet.scenarios.io.poses import PoseLog
from camnet.scenarios.motors import Paths, reaches
from camnet.scenarios.posing import Posing, posing_of
from camnet.scenarios.tracking import TrackingConfig
from camnet.sim.arrays import Floats
from camnet.sim.cameras.motors import AWAKE, HEADING, Pose
from camnet.sim.energy import PROCESSING, SENSING, SLEEPING
from camnet.sim.engine import Engine
from camnet.sim.errors import InputError
from camnet.sim.network.channel import PACKED, SILENT
from camnet.sim.network.messages import decode, encode
from camnet.sim.network.topology import first_links
from camnet.sim.random import Purpose, Streams
from camnet.sim.types import Tracks
from camnet.sim.world.geometry import ground_only, spread_points
from camnet.trackers.control.policies import BUILT_IN
from camnet.trackers.control.policy import Command, PolicySetup, Situation
from camnet.trackers.own_code import called
from camnet.trackers.plugins.guard import Guarded

GROUND_POINTS = 100
"""A policy is given about so many points of the ground."""


class Mechanics:
    """Takes the cameras towards the poses that are wanted, as far as their motors and paths let."""

    def __init__(self, posing: Posing) -> None:
        config = posing.installed
        self._motors, self._step = config.motors, config.context.step
        self._walls, self._movers = posing.deployment.walls, config.motors.speeds[:, 0].nonzero()[0]
        self._paths = Paths(config.scenario)
        self.clipped = np.zeros(len(config.poses), np.int64)
        """How many of each camera's commands were beyond its range, or through a wall."""

    def next_poses(self, poses: Floats, wanted: Floats, time: float) -> Floats:
        """The poses for the step at this time. A NaN in `wanted` leaves a value as it is."""
        goals, clipped = self._motors.reachable(poses, wanted)
        after = self._motors.towards(poses, goals, self._step)
        if len(movers := self._movers) and len(self._walls.segments):
            ends = poses[movers, :HEADING], after[movers, :HEADING]
            blocked = movers[self._walls.stop(*ends)]
            after[blocked, :HEADING], clipped[blocked] = poses[blocked, :HEADING], True
        self._paths.move(after, time)
        self.clipped += clipped
        return after


class Policies(Guarded):
    """Runs a policy at each camera. Their messages have a round of their own on the channel."""

    def __init__(self, posing: Posing, seed: int) -> None:
        config = posing.installed
        self._class, self._names = config.policy, config.context.cameras
        self._links, keys = config.network.links, config.scenario.control
        self._firsts, self._sent = first_links(self._links, len(self._names)), dict[int, Any]()
        options, setups = {} if keys.policy in BUILT_IN else keys.options, _setups(posing, seed)
        self._nodes = [called(self._class, each, **copy.deepcopy(options)) for each in setups]

    def wanted(
        self, time: float, poses: Floats, tracks: Tracks, charges: Floats, engine: Engine
    ) -> Floats:
        """What each camera that is up commands, after a step with these tracks."""
        wanted, sizes = np.full(poses.shape, np.nan), np.full(len(poses), SILENT)
        sent, self._sent, nodes = self._sent, {}, tracks.awake.shape[1]
        rows = tracks.keys[:, 0].searchsorted(np.arange(nodes + 1))
        for camera in engine.up.nonzero()[0].tolist():
            own, links = slice(*rows[camera % nodes :][:2]), slice(*self._firsts[camera:][:2])
            senders = self._links.sender[links][engine.delivered[links]].tolist()
            *place, awake = poses[camera].tolist()
            now = Situation(
                time,
                Pose(*place, awake > 0),  # type: ignore[call-arg]
                float(charges[camera]),
                tracks.keys[own, 1].copy(),
                tracks.values[own, :4].copy(),
                tracks.values[own][:, [[4, 5], [5, 6]]],
                {self._names[other]: sent[other] for other in senders if other in sent},
            )
            answer = self._call(self._nodes[camera], "act", now)
            wanted[camera], message = self._checked("act", _understood, answer)
            if message:
                sizes[camera], self._sent[camera] = len(message), decode(message)
        engine.posted = PACKED.bytes_of(sizes) if self._sent else None
        return wanted


def _understood(command: Any) -> tuple[list[float], bytes | None]:
    """A command as a row of wanted poses, and its message's bytes."""
    if not isinstance(command := Command() if command is None else command, Command):
        raise InputError(f"it must be a camnet.Command or None, not {command!r:.60}")
    row = []
    for name in ("position", "heading", "tilt", "angle", "awake"):
        value, shape = getattr(command, name), (2,) if name == "position" else ()
        numbers = np.full(shape, math.nan) if value is None else np.asarray(value)
        is_right = numbers.shape == shape and numbers.dtype.kind in "biuf"
        if value is not None and not (is_right and np.isfinite(numbers).all()):
            what = "two finite numbers" if shape else "one finite number"
            what = "True or False" if name == "awake" else what
            raise InputError(f"{name} must be {what}, not {' '.join(repr(value).split()):.60}")
        row += numbers.ravel().tolist()
    row[AWAKE] = row[AWAKE] if command.awake is None else float(bool(row[AWAKE]))
    return row, None if command.message is None else encode(command.message)


def _setups(posing: Posing, seed: int) -> Iterator[PolicySetup]:
    """Each camera's setup."""
    config, deployment = posing.installed, posing.deployment
    scenario, context, (sender, _) = config.scenario, config.context, config.network.links
    names, sensor, step = context.cameras, context.sensor, context.step
    rates, firsts = sensor.detection_rate.copy(), first_links(context.links, len(names))
    reach, watts = np.array(reaches(scenario, deployment)), config.power.watts
    drift = float(context.motion.transition(step)[1].diagonal()[:2].mean())
    for camera, name in enumerate(names):
        linked = sender[firsts[camera] : firsts[camera + 1]]
        shares = shapely.area(shapely.intersection(reach[linked], reach[camera])) > 0
        known = sorted([camera, *linked[shares].tolist()])
        floor = ground_only(shapely.union_all(reach[known]) & deployment.walls.floor)
        ground, home = spread_points(floor, GROUND_POINTS), config.poses[camera]
        frames = step / scenario.cameras[camera].timing.period(step)
        processing = watts[PROCESSING] * config.power.frame_time * frames
        yield PolicySetup(
            name=name,
            neighbours=tuple(names[other] for other in known if other != camera),
            step=step,
            home=Pose(*home[:AWAKE].tolist()),
            motors=config.motors.only(camera),
            height=float(deployment.eyes[camera, 2]) - posing.level,
            depth=shapely.hausdorff_distance(shapely.Point(home[:HEADING]), reach[camera]),
            noise=float(sensor.noise[camera].trace() / 2),
            drift=drift,
            birth_rate=dict(scenario.tracker)["birth_rate"] * context.births,
            divides_tracks=config.divides_tracks,
            floor=deployment.walls.floor,
            ground=ground,
            spacing=math.sqrt(floor.area / max(len(ground), 1)),
            joules=float((watts[SENSING] - watts[SLEEPING]) * step + processing),
            price=scenario.control.price,
            random=Streams(seed).open(Purpose.POLICY, camera),
            _rates=rates,
            _views_at=posing.views_at,
            _cameras={names[each]: each for each in (camera, *linked.tolist())},
        )


class Autopilot:
    """The `Pilot` of a simulated run: each step's poses follow from the policies and the paths."""

    def __init__(self, config: TrackingConfig, seed: int) -> None:
        self.mechanics = Mechanics(posing := posing_of(config))
        self._policies = Policies(posing, seed) if config.policy else None

    def __call__(self, loop: Loop, tracks: Tracks | None) -> tuple[Floats, int]:
        poses, time = loop.config.poses, loop.next_time
        wanted = np.full(poses.shape, np.nan)
        if self._policies and tracks and loop.meter:
            known = poses, tracks, loop.meter.charges, loop.engine
            wanted = self._policies.wanted(time - loop.source.clock.step, *known)
        return self.mechanics.next_poses(poses, wanted, time), 1


def recorded(log: PoseLog, paths: Paths) -> Pilot:
    """The `Pilot` of a recording."""

    def pilot(loop: Loop, tracks: Tracks | None) -> tuple[Floats, int]:
        step = loop.steps_done
        first, stop = log.steps.searchsorted([step, step + 1]).tolist()
        logged = zip(log.cameras[first:stop].tolist(), log.values[first:stop], strict=True)
        poses = paths.as_logged(loop.config.poses, loop.next_time, logged)
        until = log.steps[stop] if stop < len(log.steps) else loop.source.clock.steps
        return poses, 1 if paths else int(until) - step

    return pilot
