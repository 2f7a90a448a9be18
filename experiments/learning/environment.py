"""The environments: PettingZoo's, with an agent for each camera, and Gymnasium's, with one."""

import inspect
import traceback
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np

from camnet.experiments.learning.episodes import Episodes, Reward, episodes_of
from camnet.scenarios.load import ScenarioLike
from camnet.sim.arrays import Floats
from camnet.sim.errors import InputError, suggest

try:
    from gymnasium import Env
    from gymnasium.spaces import Box
    from gymnasium.vector import AutoresetMode, VectorEnv
    from gymnasium.vector.utils import batch_space
    from pettingzoo import ParallelEnv
except ImportError:
    raise InputError("learning needs PettingZoo: pip install 'camnet[rl]'") from None

WRAPPERS = ("camnet", "gymnasium", "pettingzoo", "supersuit")


def parallel_env(scenario: ScenarioLike, reward: Reward = "error", tracks: int = 8) -> "Cameras":
    """A PettingZoo `ParallelEnv` with an agent for each camera. docs/control.md describes it.

    `reward` is "error", "coverage" or "energy", a dict of their weights, or a function. An agent
    observes so many of its own node's `tracks`.
    """
    return Cameras(*episodes_of(scenario, reward, tracks))


def gym_env(scenario: ScenarioLike, reward: Reward = "error", tracks: int = 8) -> "Operator":
    """`parallel_env` as a Gymnasium `Env`, with all the cameras' arrays joined end to end."""
    return Operator(*episodes_of(scenario, reward, tracks))


def vector_env(
    scenario: ScenarioLike, count: int, reward: Reward = "error", tracks: int = 8
) -> "Operators":
    """So many of `gym_env` as a Gymnasium `VectorEnv`. They step as one where they can."""
    return Operators(episodes_of(scenario, reward, tracks, count))


class Cameras(ParallelEnv):  # type: ignore[misc]
    """An agent for each camera. One whose battery is empty is terminated."""

    metadata: ClassVar[dict[str, Any]] = {"name": "camnet_v0", "render_modes": []}
    render_mode = None

    def __init__(self, episodes: Episodes) -> None:
        self._episodes, self.possible_agents, self.agents = episodes, [*episodes.names], list[str]()
        self._index = {name: index for index, name in enumerate(episodes.names)}
        self._sizes = dict(zip(episodes.names, episodes.axes.sum(axis=1).tolist(), strict=True))
        self.observation_spaces = {name: Box(-1, 1, (episodes.size,)) for name in episodes.names}
        self.action_spaces = {name: Box(-1, 1, (size,)) for name, size in self._sizes.items()}

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Box:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        self.agents = [*self.possible_agents]
        observations = dict(zip(self.agents, self._episodes.begin(seed), strict=True))
        return observations, {name: {} for name in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[Any, ...]:
        """An agent that is left out stays as it is, and awake."""
        episodes, live = self._episodes, [(name, self._index[name]) for name in self.agents]
        if not isinstance(actions, Mapping):
            raise InputError(f"{_caller()}the actions must be a dict by camera: {actions!r:.60}")
        for name in actions.keys() - self._index.keys():
            hint = suggest(str(name), self._index)
            raise InputError(f"{_caller()}there is no camera {name!r}; {hint}")
        parts = [_numbers(actions.get(name), name, size) for name, size in self._sizes.items()]
        seen, rewards = episodes.step(np.concatenate(parts))
        is_over, is_empty = episodes.is_over, (episodes.charges <= 1e-9).tolist()
        self.agents = [name for name, n in live if not (is_over or is_empty[n])]
        paid, clipped = rewards.tolist(), episodes.mechanics.clipped.tolist()
        return (
            {name: seen[n] for name, n in live},
            {name: paid[n] for name, n in live},
            {name: is_empty[n] for name, n in live},
            {name: is_over for name, _ in live},
            {name: {"clipped_commands": clipped[n]} for name, n in live},
        )


class Operator(Env[Any, Any]):
    """One agent that steers all the cameras. Its reward is the mean of theirs."""

    def __init__(self, episodes: Episodes) -> None:
        self._episodes, self._size = episodes, int(episodes.axes.sum())
        self.observation_space = Box(-1, 1, (len(episodes.names) * episodes.size,))
        self.action_space = Box(-1, 1, (self._size,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._episodes.begin(seed).ravel(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = _numbers(action, "the cameras", self._size)
        seen, *others = _stepped(self._episodes, actions)
        reward, is_empty, is_over, clipped = (each.item() for each in others)
        return seen[0], reward, is_empty, is_over, {"clipped_commands": clipped}


class Operators(VectorEnv[Any, Any, Any]):
    """Several of `Operator`. One whose episode has ended begins its next at the following step."""

    def __init__(self, groups: list[Episodes]) -> None:
        self._groups, (first, *_) = groups, groups
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs, self._size = len(groups) * first.count, int(first.axes.sum()) // first.count
        self.single_observation_space = Box(-1, 1, (len(first.names) * first.size,))
        self.single_action_space = Box(-1, 1, (self._size,))
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._have_ended = np.zeros(len(groups), bool)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """`seed` is a list, or the first of seeds that count up."""
        count = self.num_envs
        seeds: Any = [None] * count if seed is None else seed
        seeds = seeds if np.ndim(seeds) else range(seed, seed + count)
        if len(seeds) != count or "reset_mask" in (options or ()):
            raise InputError(f"{_caller()}all {count} environments are reset, each with a seed")
        parts = np.array(seeds, object).reshape(len(self._groups), -1)
        seen = [group.begin(*own) for group, own in zip(self._groups, parts, strict=True)]
        self._have_ended[:] = False
        return np.reshape(seen, (count, -1)), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        groups, shape = self._groups, (self.num_envs, self._size)
        parts = _numbers(actions, "the environments", *shape).reshape(len(groups), -1)
        results = map(_stepped, groups, parts, self._have_ended)
        seen, rewards, is_empty, is_over, clipped = map(np.concatenate, zip(*results, strict=True))
        info = {"clipped_commands": clipped, "_clipped_commands": np.ones(len(clipped), bool)}
        self._have_ended = (is_empty | is_over)[:: groups[0].count]
        return seen, rewards, is_empty, is_over, info


def _stepped(episodes: Episodes, actions: Floats, has_ended: bool = False) -> tuple[Any, ...]:
    """Each environment's observation, mean reward, termination, truncation and clipped commands."""
    shape, nothing = (episodes.count, -1), np.zeros(len(episodes.axes))
    seen, rewards = (episodes.begin(), nothing) if has_ended else episodes.step(actions)
    is_empty = (episodes.charges <= 1e-9).reshape(shape).all(axis=1) & (not has_ended)
    is_over, clipped = np.full(episodes.count, episodes.is_over), episodes.mechanics.clipped
    means = rewards.reshape(shape).mean(axis=1)
    return seen.reshape(shape), means, is_empty, is_over, clipped.reshape(shape).sum(axis=1)


def _numbers(action: Any, whose: str, *shape: int) -> Floats:
    """An action's numbers in a row. With None, cameras stay as they are, and awake."""
    with suppress(ValueError):  # rows of different lengths
        own = np.atleast_1d(np.full(shape, 1e-300) if action is None else action)
        if own.dtype.kind in "biuf" and own.shape == shape and np.isfinite(own).all():
            return own.ravel()
    raise InputError(
        f"{_caller()}the action of {whose} must be finite numbers of shape {shape}, "
        f"not {' '.join(repr(action).split()):.60}"
    )


def _caller() -> str:
    """The user's line that called the environment, as "FILE: line N: "."""
    for frame, line in traceback.walk_stack(inspect.currentframe()):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in WRAPPERS:
            return f"{frame.f_code.co_filename}: line {line}: "
    return ""
