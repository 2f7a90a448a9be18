"""The learning environments, by PettingZoo's and Gymnasium's own checks and against a run."""

import runpy

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import SyncVectorEnv
from helpers import ROOT, assert_close
from pettingzoo.test import parallel_api_test, parallel_seed_test

import camnet
from camnet.sim.random import seed_of_run

MTIC = {"tracker.kind": "mtic", "time.steps": 12}
BATTERIES = {"time.steps": 30, "cameras.*.battery": 5, "cameras.c0.pan_speed": 9}
SCENARIOS = [("pan-tilt", MTIC), ("arrivals", BATTERIES), ("ring8", {"tracker.kind": "central"})]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("name", "keys"), SCENARIOS)
def test_the_libraries_own_checks_pass(name, keys):
    scenario = camnet.load(name, keys)
    parallel_api_test(camnet.parallel_env(scenario), 100)
    parallel_seed_test(lambda: camnet.parallel_env(scenario))
    check_env(camnet.gym_env(scenario), skip_render_check=True)


def test_an_episode_is_the_run_that_the_same_commands_give():
    @camnet.register_policy("left")
    class Left(camnet.Policy):
        def act(self, now):
            return camnet.Command(now.pose.heading + 6)

    scenario = camnet.load("pan-tilt", MTIC)
    result = camnet.run(camnet.load(scenario, {"control.policy": "left"}), seed_of_run(5, 0))
    env = camnet.parallel_env(scenario, tracks=9)
    env.reset(5)
    while env.agents:
        seen, rewards, _, truncated, _ = env.step(dict.fromkeys(env.agents, 0.2))
    assert all(truncated.values())
    own = result.tracks.query("time == 11 and node == 'c3'")[["x", "y"]].to_numpy()
    east, north = (own - [500, 250]).T
    bearings = (np.degrees(np.arctan2(north, east)) - 180 - 66 + 180) % 360 - 180
    tracks = seen["c3"][8:].reshape(9, 6)
    assert_close(180 * tracks[:8, 1], sorted(bearings, key=abs), 1e-3)
    assert not tracks[8].any()
    truth = result.truth.query("time == 11")[["x", "y"]].to_numpy()
    nearest = np.linalg.norm(truth[:, None] - own, axis=2).min(axis=1)
    assert rewards["c3"] == pytest.approx(-np.minimum(nearest / 25, 1).mean())


def test_rewards_can_be_weighed_or_written():
    def first(reward, action):
        (env := camnet.gym_env(camnet.load("arrivals", {"time.steps": 3}), reward)).reset(seed=0)
        return env.step(np.full(8, action))[1]

    assert first("coverage", 1) == 1 and first("coverage", -1) == 0
    assert first({"coverage": 2, "energy": 1}, 1) == pytest.approx(2 - 0.25 - 0.028, abs=0.02)
    assert first(lambda now: now.time + now.poses[:, 5], 1) == pytest.approx(1.2)
    with pytest.raises(camnet.InputError, match=r"test_learning.py: line \d+: a reward must be"):
        first(lambda now: [1, 2], 1)
    with pytest.raises(camnet.InputError, match="did you mean 'coverage'"):
        first("covrage", 1)


def test_bad_actions_name_the_callers_line_and_large_ones_are_counted():
    env = camnet.parallel_env(camnet.load("pan-tilt", MTIC))
    with pytest.raises(camnet.InputError, match="call reset"):
        env.step({})
    before = env.reset()[0]["c1"]
    for actions in ({"c0": [np.nan]}, {"c0": [1, 1]}, {"c0": "left"}, {"c9": 0}, [0] * 8):
        with pytest.raises(camnet.InputError, match=r"test_learning.py: line \d+: "):
            env.step(actions)
    seen, *_, infos = env.step({"c0": [4.0]})
    assert [infos[name]["clipped_commands"] for name in ("c0", "c1")] == [1, 0]
    assert_close(seen["c0"][2:4], [np.cos(np.radians(75)), np.sin(np.radians(75))], 1e-6)
    assert_close(seen["c1"][:8], before[:8], 1e-6)


@pytest.mark.parametrize(
    ("name", "keys", "loops"),
    [
        ("pan-tilt", MTIC, 1),
        ("pan-tilt", MTIC | {"network.loss": 0.3, "cameras.c1.frame_rate": 0.4}, 1),
        ("pan-tilt", MTIC | {"cameras.c2.pan_range": 20, "tracker.kind": "kcf"}, 1),
        ("ring8", MTIC | {"network.outages": [{"camera": "c1", "start": 2, "end": 5}]}, 1),
        ("pan-tilt", MTIC | {"cameras.c2.move_speed": 20}, 3),
        ("pan-tilt", MTIC | {"cameras.c2.zoom_speed": 2}, 3),
        ("pan-tilt", MTIC | {"network.topology": "overlap"}, 3),
        ("arrivals", {"time.steps": 12, "cameras.*.battery": 1}, 3),
    ],
)
@pytest.mark.parametrize(
    "reward", [{"error": 1, "coverage": 2, "energy": 0.1}, lambda now: now.nodes @ now.tracks[:, 0]]
)
def test_a_vector_of_environments_equals_each_alone(name, keys, loops, reward):
    scenario, random = camnet.load(name, keys), np.random.default_rng(0)
    ours = camnet.vector_env(scenario, 3, reward)
    alone = SyncVectorEnv([lambda: camnet.gym_env(scenario, reward)] * 3)
    assert len(ours._groups) == loops and ours.observation_space == alone.observation_space
    np.testing.assert_equal(ours.reset(seed=4), alone.reset(seed=4))
    for _ in range(26):  # into a third episode
        actions = random.uniform(-1.2, 1.2, alone.action_space.shape)
        (*own, info), (*right, theirs) = ours.step(actions), alone.step(actions)
        np.testing.assert_equal(own, right)
        np.testing.assert_equal(info["clipped_commands"], theirs.get("clipped_commands", 0))
    np.testing.assert_equal(ours.reset(seed=[0, None, 9]), alone.reset(seed=[0, None, 9]))


def test_a_vector_has_a_world_for_each_environment_and_refuses_bad_input():
    env = camnet.vector_env(camnet.load("pan-tilt", MTIC), 2)
    with pytest.raises(camnet.InputError, match="call reset"):
        env.step(np.zeros((2, 8)))
    first, second = env.reset()[0]
    assert (first != second).any()
    for actions in np.zeros(16), np.full((2, 8), np.nan), [[0] * 8, [0]]:
        with pytest.raises(camnet.InputError, match=r"line \d+: .* of shape \(2, 8\)"):
            env.step(actions)
    with pytest.raises(camnet.InputError, match="all 2 environments"):
        env.reset(seed=[1])
    with pytest.raises(camnet.InputError, match="`count` must be from 1"):
        camnet.vector_env("pan-tilt", 0)


def test_the_example_learns_to_beat_random_actions():
    example = runpy.run_path(str(ROOT / "examples" / "learn_to_follow.py"))
    env = camnet.parallel_env(example["SCENARIO"])
    weights = example["learn"](env, generations=2, population=12)
    learnt = example["mean_reward"](env, example["policy"](weights), 99, 4)
    assert learnt > example["mean_reward"](env, example["at_random"], 99, 4)
