"""Runs that are stepped together give exactly what each gives by itself."""

import numpy as np
import pandas as pd
import pytest
from helpers import ring8

import camnet
from camnet.experiments.runner import Runner
from camnet.experiments.sources import Simulation
from camnet.experiments.sweep import batch
from camnet.experiments.together import Together, can_go_together
from camnet.scenarios.build import assemble

OUTAGES = [{"camera": "c1", "start": 2, "end": 5}, {"cut": ["c2", "c3"], "start": 3, "end": 9}]
LOSSY = {"topology": "ring", "loss": 0.3, "burst": 0.5, "latency": 0.02, "jitter": 0.01}
CASES = {
    "perfect": {},
    "too sparse to fold": {"network__topology": "line", "tracker__rounds": 1},
    "no rounds": {"tracker__rounds": 0},
    "lossy, with outages": {"network": LOSSY | {"outages": OUTAGES, "bandwidth": 3e4}},
    "roll calls that give up": {"network": {"topology": "line", "loss": 0.995}},
    "a slow camera": {"cameras__c1__frame_rate": 0.4, "cameras__c1__phase": 0.5},
    "people who sit": {"targets__postures": ["sit"], "targets__posture_every": 3},
    "people who hide each other": {"sensing__occlusion": 30, "sensing__feature_quality": 0.5},
}
SEEDS = [5, 6, 7]


def together(scenario):
    _, world, config = assemble(scenario)
    assert can_go_together(world, config)
    worlds = [Simulation(world, seed) for seed in SEEDS]
    return config, worlds, Together(config, len(SEEDS)).run(worlds, SEEDS)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("kind", ["mtic", "kcf", "icf", "ci"])
def test_each_run_equals_that_run_alone(kind, case):
    config, worlds, runs = together(ring8(tracker__kind=kind, time__steps=12, **CASES[case]))
    for (step, meter), world, seed in zip(runs, worlds, SEEDS, strict=True):
        alone = Runner(config).run(world, seed)
        np.testing.assert_equal(step.held, alone.tracks)
        np.testing.assert_equal(step.recording.scans, alone.recording.scans)
        np.testing.assert_equal(Runner(config).scored([step], meter, ()).metrics, alone.metrics)


def test_runs_whose_targets_come_and_go_are_left_to_go_alone():
    for keys in {"targets__boundary": "leave"}, {"targets__arrivals": 0.1}:
        assert not can_go_together(*assemble(ring8(**keys))[1:])


def test_a_sweep_takes_runs_together_and_does_not_depend_on_how_many(monkeypatch):
    sizes, run = [], Together.run
    monkeypatch.setattr(Together, "run", lambda *each: sizes.append(len(each[1])) or run(*each))
    scenario, vary = ring8(time__steps=8), {"network.loss": [0, 0.2]}
    table = camnet.sweep(scenario, vary, runs=12, over_time=True)
    assert max(sizes) > 1
    monkeypatch.setattr(batch, "MOST_HELD", 1)
    pd.testing.assert_frame_equal(table, camnet.sweep(scenario, vary, runs=12, over_time=True))
