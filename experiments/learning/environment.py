"""The environments: PettingZoo's, with an agent for each camera, and Gymnasium's, with one."""

import inspect
import traceback
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from camnet.experiments.learning.episodes import Episodes, Reward
from camnet.scenarios.load import ScenarioLike
from camnet.sim.arrays import Floats
from camnet.sim.errors import InputError, suggest

try:
    from gymnasium import Env
    from gymnasium.spaces import Box
    from pettingzoo import ParallelEnv
except ImportError:
    raise InputError("learning needs PettingZoo: pip install 'camnet[rl]'") from None

WRAPPERS = ("camnet", "gymnasium", "pettingzoo", "supersuit")


def parallel_env(scenario: ScenarioLike, reward: Reward = "error", tracks: int = 8) -> "Cameras":
    """A PettingZoo `ParallelEnv` with an agent for each camera. docs/control.md describes it.

    `reward` is "error", "coverage" or "energy", a dict of their weights, or a function. An agent
    observes so many of its own node's `tracks`.
    """
    return Cameras(Episodes(scenario, reward, tracks))


def gym_env(scenario: ScenarioLike, reward: Reward = "error", tracks: int = 8) -> "Operator":
    """`parallel_env` as a Gymnasium `Env`, with all the cameras' arrays joined end to end."""
    return Operator(Episodes(scenario, reward, tracks))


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
        parts = [actions.get(name) for name in self._index]
        seen, rewards = episodes.step(_table(parts, episodes, self._sizes))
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
        episodes = self._episodes
        seen, rewards = episodes.step(_table([action], episodes, {"the cameras": self._size}))
        info = {"clipped_commands": int(episodes.mechanics.clipped.sum())}
        is_empty = bool((episodes.charges <= 1e-9).all())
        return seen.ravel(), float(rewards.mean()), is_empty, episodes.is_over, info


def _table(parts: list[Any], episodes: Episodes, sizes: Mapping[str, int]) -> Floats:
    """The actions of all the cameras, as rows like those of their poses."""
    table, values = np.zeros(episodes.axes.shape), list[float]()
    for part, (name, size) in zip(parts, sizes.items(), strict=True):
        own = np.asarray(part if part is not None else np.full(size, 1e-300))
        is_right = own.dtype.kind in "biuf" and own.size == size and own.ndim <= 1
        if not (is_right and -np.inf < sum(numbers := own.ravel().tolist()) < np.inf):
            raise InputError(
                f"{_caller()}the action of {name} must be finite numbers of shape ({size},), "
                f"not {' '.join(repr(part).split()):.60}"
            )
        values += numbers
    table[episodes.axes] = values
    return table


def _caller() -> str:
    """The user's line that called the environment, as "FILE: line N: "."""
    for frame, line in traceback.walk_stack(inspect.currentframe()):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in WRAPPERS:
            return f"{frame.f_code.co_filename}: line {line}: "
    return ""
