"""The benchmarks of cameras that act: following, sleeping, and the learning environment's speed."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from camnet.experiments.benchmarks.harness import Bench, Row, seconds, table
from camnet.experiments.formatting import TextTable, number
from camnet.experiments.placement.optimizing import optimize
from camnet.experiments.run import run
from camnet.experiments.run_sweep import sweep
from camnet.scenarios.load import load
from camnet.scenarios.schema.scenario import Scenario
from camnet.trackers.control.policies import register_policy
from camnet.trackers.control.policy import Command, Policy, PolicySetup, Situation

SEED = 2027
"""No constant of a policy was chosen with it."""
BOARD = 0.75
"""The watts of a computer that stays on while its camera sleeps."""


class AtRandom(Policy):
    """Is awake in a `share` of the steps, whatever there is to see."""

    def __init__(self, setup: PolicySetup, share: float) -> None:
        super().__init__(setup)
        self._share = share

    def act(self, now: Situation) -> Command:
        return Command(awake=self.setup.random.random() < self._share)


def following(bench: Bench) -> Iterator[TextTable]:
    """Compare `follow` with fixed and scanning cameras on `pan-tilt`, with starts and births."""
    for births, objective in (False, "error"), (True, "identity"):
        follow = load("pan-tilt", {"sweep": None, "tracker.births": births})
        fixed = load(follow, {"control.policy": "none"})
        scenarios = {
            "fixed": fixed,
            "fixed, optimised": optimize(fixed, "heading", objective).scenario,
            "scan": load(follow, {"control.policy": "scan"}),
            "follow": follow,
            "follow, P_D 0.9": load(follow, {"tracker.pd": 0.9}),
            "follow, P_D 0.1": load(follow, {"tracker.pd": 0.1}),
            "follow, 30% loss": load(follow, {"network.loss": 0.3}),
        }
        metrics = ("gospa mota idf1" if births else "mean_error median_error lost_rate").split()
        runs = {name: _runs(each, 200) for name, each in scenarios.items()}
        yield table("pan-tilt" + ", with births" * births, _paired(runs, metrics, "follow"))


def sleeping(bench: Bench) -> Iterator[TextTable]:
    """Compare `sleep` on `arrivals` with staying awake, and with sleeping at random."""
    register_policy("at-random")(AtRandom)

    def at_random(share: float) -> Scenario:
        return load("arrivals", {"control": {"policy": "at-random", "options.share": share}})

    runs = {"awake": _runs(load("arrivals"), 100)}
    runs["sleep"] = _runs(load("arrivals", {"control.policy": "sleep"}), 100)
    shares = 0.3, 0.7
    joules = [run(at_random(share), SEED).summary["energy"] for share in shares]
    share = float(np.interp(runs["sleep"]["energy"].mean(), joules, shares))
    runs[f"awake at random, {share:.0%}"] = _runs(at_random(share), 100)
    board = BOARD * 8 * 60
    for own in runs.values():
        own["share of energy"] = own["energy"] / runs["awake"]["energy"]
        own["with a board on"] = (own["energy"] + board) / (runs["awake"]["energy"] + board)
    metrics = ["mota", "idf1", "energy", "share of energy", "with a board on"]
    yield table("arrivals", _paired(runs, metrics, "sleep"))


def learning(bench: Bench) -> Iterator[TextTable]:
    """Time the environment with random actions, resets included, on one core."""
    from camnet.experiments.learning.environment import vector_env

    def rate(env: Any) -> float:
        actions, _ = [env.action_space.sample() for _ in range(40)], env.reset()
        return float(40 * env.num_envs / seconds(list, map(env.step, actions)))

    rows = []
    for name, keys in (
        ("mtic", {"tracker.kind": "mtic"}),
        ("mixture", {}),
        ("mtic, with optics", {"tracker.kind": "mtic", "cameras.*.height": 30}),
    ):
        envs = {f"{n} at once": vector_env(load("pan-tilt", keys), n) for n in (1, 16, 64)}
        turns = [{heading: rate(env) for heading, env in envs.items()} for _ in range(7)]
        rows.append({"pan-tilt with": name} | pd.DataFrame(turns).median().to_dict())
    yield table("The learning environment's steps a second, over all its copies", rows)


def _runs(scenario: Scenario, runs: int) -> pd.DataFrame:
    return sweep(scenario, runs=runs, seed=SEED, workers=os.cpu_count() or 1)


def _paired(runs: Mapping[str, pd.DataFrame], metrics: Sequence[str], own: str) -> Iterator[Row]:
    """Each one's means over runs, and its first metric less that of `own`, with a 95% interval."""
    for name, each in runs.items():
        gaps = each[metrics[0]] - runs[own][metrics[0]]
        gap = f"{number(gaps.mean())} ± {number(1.96 * gaps.sem())}" * (name != own)
        means = each[list(metrics)].mean().to_dict()
        yield {"": name} | means | {f"{metrics[0]} less {own}'s": gap}
