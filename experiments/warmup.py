"""Compiles every kernel at once, so that no later command, and no worker, has to."""

from functools import cache

import numpy as np

from camnet.experiments.trial import Simulation, Trial
from camnet.scenarios.loading import load
from camnet.scenarios.plan import Site, World, make_plan
from camnet.sim.compiled import notice
from camnet.trackers.consensus import mix
from camnet.trackers.pd.model import detection_probability

SAMPLES = [{"network.loss": 0.1}, {"tracker.kind": "central"}]
"""Changes to `ring8` which, between them, call every kernel."""


@cache
def compile_kernels() -> None:
    """Does next to nothing once the kernels are on disk."""
    mix(np.zeros((1, 1, 1)), np.ones((1, 1)))
    if not notice.given:
        return
    for sample in SAMPLES:
        scenario = load("ring8", {"time.steps": 2, "tracker.pd": "exact"} | sample)
        site = Site(scenario)
        plan = make_plan(scenario, site)
        Trial(plan).play(Simulation(World(scenario, site), 0).recording_for(plan), 0)
    detection_probability([[0, 0], [1, 0], [0, 1]], [0, 0], np.eye(2))
