"""Runs in which agents steer the cameras, with every agent's action and observation as an array."""

import copy
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from camnet.experiments.loop import Loop
from camnet.experiments.piloting import Mechanics
from camnet.experiments.sources import Simulation
from camnet.experiments.together import Together, can_go_together
from camnet.scenarios.build import assemble
from camnet.scenarios.load import ScenarioLike, load
from camnet.scenarios.posing import posing_of
from camnet.scenarios.tracking import TrackingConfig
from camnet.scenarios.world import World
from camnet.sim.arrays import Floats, Ints, offsets_of
from camnet.sim.cameras.motors import ANGLE, AWAKE, HEADING, TILT, X, Y
from camnet.sim.cameras.points import rows_in_view
from camnet.sim.errors import InputError, suggest
from camnet.sim.jit import kernel
from camnet.sim.random import seed_of_run
from camnet.sim.searching import count_below
from camnet.trackers.own_code import PluginError, called, defined_at

OWN, PER_TRACK = 8, 6
"""An observation has so many numbers about the camera, and then about each track."""
MOST = 1000
"""The most tracks in an observation, and the most environments."""
REWARDS = ("error", "coverage", "energy")


class Moment(NamedTuple):
    """What a reward is computed from. Agents never observe it."""

    time: float
    truth: Floats
    """(targets, 4): x, y, vx and vy."""
    nodes: Ints
    tracks: Floats
    """(rows, 7): x, y, vx, vy, var_x, cov_xy and var_y, each of the node in `nodes`."""
    poses: Floats
    joules: Floats
    """What each camera used in this step."""


Reward: TypeAlias = str | Mapping[str, float] | Callable[[Moment], Any]


def episodes_of(
    scenario: ScenarioLike, reward: Reward, tracks: int, count: int = 1
) -> list["Episodes"]:
    """The episodes of `count` environments, in groups that step together. Their seeds count up."""
    for name, number in {"tracks": tracks, "count": count}.items():
        if isinstance(number, bool) or number not in range(1, MOST + 1):
            raise InputError(f"`{name}` must be from 1 to {MOST:,}, not {number!r}")
    reward = reward if callable(reward) else _weights(reward)
    # The agents take the place of a policy. With one, the network allows for cameras that move.
    _, world, config = assemble(load(scenario, {"control.policy": "scan"}))
    if world.clock.steps < 2:
        raise InputError(f"{config.scenario.source}: time.steps: an episode needs at least 2")
    seeds = [config.scenario.seed + n for n in range(int(count))]
    groups = [seeds] if can_go_together(world, config) else [[seed] for seed in seeds]
    return [Episodes(world, config, reward, int(tracks), own) for own in groups]


class Episodes:
    """One episode after another. Each is a run of the scenario, from its second step on.

    There is an environment for each of the `seeds`. Arrays have one's cameras after another's.
    """

    def __init__(
        self, world: World, config: TrackingConfig, reward: Any, tracks: int, seeds: list[int]
    ) -> None:
        self._world, self._single, self._reward, self._slots = world, config, reward, tracks
        self.names, self.size = config.context.cameras, OWN + PER_TRACK * tracks
        self.count, self._together = len(seeds), Together(config, len(seeds))
        config, self._seeds, self._begun = self._together.config, seeds, [0] * len(seeds)
        has_motor = config.motors.speeds > 0
        may_sleep = (config.power.batteries < math.inf) | ~has_motor.any(axis=1)
        self.axes = np.column_stack([has_motor, may_sleep])
        """(cameras, 6): which columns of its pose each camera's action sets."""
        self._strides = np.column_stack([config.motors.speeds * config.context.step, may_sleep])
        self._noise = config.context.sensor.noise.trace(axis1=1, axis2=2)
        self._frame = np.array([*config.scenario.area.bounds, config.scenario.targets.speed or 1])
        self._loop: Loop | None = None

    def begin(self, *seeds: int | None) -> NDArray[np.float32]:
        """Start the next episode. After a seed, episode n has the world of a sweep's run n."""
        for index, seed in enumerate(seeds):
            if seed is not None:
                self._seeds[index], self._begun[index] = seed, 0
        runs = list(map(seed_of_run, self._seeds, self._begun))
        self._begun, steps = [begun + 1 for begun in self._begun], self._world.clock.steps
        worlds, config = [Simulation(self._world, seed) for seed in runs], self._together.config
        self._loop, self.mechanics = self._together.loop(worlds, runs), Mechanics(posing_of(config))
        observations = self._advance(self._loop, np.full(config.poses.shape, np.nan))
        truths: Any = [world.scene(range(steps), self._single).truth for world in worlds]
        when = truths[0].labels()[0]
        self._truth = np.stack([each.states for each in truths])[:, when.argsort(kind="stable")]
        self._firsts = offsets_of(np.bincount(when, minlength=steps)).tolist()
        return observations

    def step(self, numbers: Floats) -> tuple[NDArray[np.float32], Floats]:
        """Take a number for each of the `axes`: a share of a motor's speed. Above 0 is awake."""
        if not (loop := self._loop) or self.is_over:
            raise InputError("no episode is under way; call reset first")
        assert loop.meter
        actions = np.zeros(self.axes.shape)
        actions[self.axes] = numbers
        wanted = loop.config.poses + self._strides * actions.clip(-1, 1)
        wanted[:, AWAKE] = (actions[:, AWAKE] > 0) | ~self.axes[:, AWAKE]
        used, step, clipped = loop.meter.used.sum(axis=1), loop.steps_done, self.mechanics.clipped
        counted = clipped + (abs(actions).max(axis=1) > 1)
        time, observations = loop.next_time, self._advance(loop, wanted)
        np.maximum(clipped, counted, out=clipped)
        truths = np.ascontiguousarray(self._truth[:, slice(*self._firsts[step : step + 2])])
        joules, rewards = loop.meter.used.sum(axis=1) - used, np.empty(len(used))
        (nodes, tracks), cameras = self._tracks, len(self.names)
        firsts = nodes.searchsorted(cameras * np.arange(self.count + 1)).tolist()
        for index, truth in enumerate(truths):
            own, rows = slice(index * cameras, (index + 1) * cameras), slice(*firsts[index:][:2])
            held = nodes[rows] - own.start, tracks[rows]
            now = Moment(time, truth, *held, loop.config.poses[own], joules[own])
            rewards[own] = self._rewards(loop, now, own)
        return observations, rewards

    @property
    def is_over(self) -> bool:
        return not self._loop or self._loop.steps_done == self._world.clock.steps

    def _advance(self, loop: Loop, wanted: Floats) -> NDArray[np.float32]:
        assert loop.meter
        held = loop.advance(self.mechanics.next_poses(loop.config.poses, wanted, loop.next_time))[1]
        tracks, self._nodes = loop.config.reported(held), held.awake.shape[1]
        self._tracks, self.charges = (tracks.keys[:, 0].copy(), tracks.values), loop.meter.charges
        cameras = loop.config.poses, self.charges, self._noise
        return _observed(*cameras, *self._tracks, self._nodes, self._frame, self._slots)

    def _rewards(self, loop: Loop, now: Moment, own: slice) -> Floats:
        """The rewards of one environment, whose cameras are `own`."""
        rewards = np.zeros(len(self.names))
        if callable(reward := self._reward):
            answer = called(reward, copy.deepcopy(now))
            try:
                return rewards + np.asarray_chkfinite(answer, float).reshape(-1)
            except (TypeError, ValueError):
                raise PluginError(
                    f"{defined_at(reward)}a reward must be one finite number, or one for each of "
                    f"the {len(rewards)} cameras, not {' '.join(repr(answer).split()):.60}"
                ) from None
        if weight := reward.get("error"):
            nodes, most = self._nodes // self.count, loop.config.scenario.metrics.lost_distance
            rewards -= weight * _errors(now.truth, now.nodes, now.tracks, nodes, most)
        if (weight := reward.get("coverage")) and len(now.truth):
            looking = own.start + np.flatnonzero((loop.config.is_awake & loop.engine.up)[own])
            seen = rows_in_view(loop.config.context.sensor.views.only(looking), now.truth)[0]
            rewards += weight * len(set(seen.tolist())) / len(now.truth)
        return rewards - reward.get("energy", 0) * now.joules


def _weights(reward: Any) -> dict[str, float]:
    weights = {reward: 1.0} if isinstance(reward, str) else reward
    if not isinstance(weights, Mapping):
        raise InputError(f"`reward` must be a name, names with weights, or a function: {reward!r}")
    for name, weight in weights.items():
        if name not in REWARDS:
            raise InputError(f"`reward`: {name!r} is unknown; {suggest(str(name), REWARDS)}")
        if not (isinstance(weight, int | float) and math.isfinite(weight)):
            raise InputError(f"`reward`: the weight of {name} must be a number, not {weight!r}")
    return dict(weights)


@kernel
def _observed(
    poses: Floats,
    charges: Floats,
    noise: Floats,
    owners: Ints,
    tracks: Floats,
    nodes: int,
    frame: Floats,
    slots: int,
) -> NDArray[np.float32]:
    """Each camera's state, and its node's tracks nearest its heading; all from −1 to 1."""
    x0, y0, x1, y1, speed = frame
    seen = np.zeros((len(poses), OWN + PER_TRACK * slots), np.float32)
    for camera, pose in enumerate(poses):
        heading = 0.0 if np.isnan(pose[HEADING]) else math.radians(pose[HEADING])
        cos, sin, row = math.cos(heading), math.sin(heading), seen[camera]
        row[0], row[1] = 2 * (pose[X] - x0) / (x1 - x0) - 1, 2 * (pose[Y] - y0) / (y1 - y0) - 1
        row[2], row[3], row[4], row[5] = cos, sin, pose[TILT] / 90, pose[ANGLE] / 180
        row[6], row[7] = pose[AWAKE], charges[camera]
        own = tracks[
            count_below(owners, camera % nodes) : count_below(owners, camera % nodes, True)
        ]
        east, north = own[:, 0] - pose[X], own[:, 1] - pose[Y]
        bearings = np.arctan2(cos * north - sin * east, cos * east + sin * north)
        for slot, track in enumerate(np.argsort(np.abs(bearings))[:slots]):
            at, (_, _, vx, vy, var_x, _, var_y) = OWN + PER_TRACK * slot, own[track]
            row[at], row[at + 1] = 1, bearings[track] / math.pi
            row[at + 2] = math.hypot(east[track], north[track]) / math.hypot(x1 - x0, y1 - y0)
            row[at + 3] = math.log1p((var_x + var_y) / noise[camera]) / 10
            row[at + 4] = math.tanh((cos * vx + sin * vy) / speed / 4)
            row[at + 5] = math.tanh((cos * vy - sin * vx) / speed / 4)
        for at, value in enumerate(row):
            row[at] = 0 if np.isnan(value) else min(max(value, -1), 1)
    return seen


@kernel
def _errors(truth: Floats, owners: Ints, tracks: Floats, nodes: int, most: float) -> Floats:
    """For each node, the mean distance from a target to its nearest track, as a share of `most`."""
    nearest = np.full((nodes, len(truth)), most)
    for row, node in enumerate(owners):
        for target, state in enumerate(truth):
            distance = math.hypot(tracks[row, 0] - state[0], tracks[row, 1] - state[1])
            nearest[node, target] = min(nearest[node, target], distance)
    return nearest.sum(axis=1) / (most * max(len(truth), 1))
