"""Steps that a tracker takes together give exactly what single steps give."""

import numpy as np
import pytest
from helpers import ring8

from camnet.experiments.loop import Loop
from camnet.experiments.sources import Simulation
from camnet.scenarios.build import assemble
from camnet.sim import agenda
from camnet.trackers.mixture.filter import Filter

COMING_AND_GOING = {"targets__boundary": "leave", "targets__arrivals": 0.1, "targets__speed": 9}
WORLDS = {
    "plain": {},
    "tracks start and end": COMING_AND_GOING,
    "a ring": {"network__topology": "ring", "tracker__rounds": 5},
    "a slow camera": {"cameras__c1__frame_rate": 0.2, "cameras__c1__phase": 0.5},
}


def tracks_of(scenario, progress=None):
    """A run's tracks, and how many of its steps were taken together."""
    _, world, config = assemble(scenario)
    loop, together = Loop(config, Simulation(world, 3), 3), []
    method = loop.tracker.perfect_steps

    def counted(scans, stops):
        together.append(len(stops) if (stretch := method(scans, stops)) else 0)
        return stretch

    loop.tracker.perfect_steps = counted
    return loop.step(count=world.clock.steps, progress=progress).held, sum(together)


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("births", [False, True])
def test_steps_taken_together_equal_single_steps(births, world, monkeypatch):
    monkeypatch.setattr(agenda, "STRETCH_ROWS", 5000)  # so that a run has several stretches
    scenario = ring8(tracker__kind="mixture", tracker__births=births, **WORLDS[world])
    tracks, together = tracks_of(scenario)
    singly, none = tracks_of(scenario, progress=lambda done, total: None)
    assert none == 0 and (together > 10 or world == "a slow camera")
    for actual, expected in zip(tracks, singly, strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("births", [False, True])
def test_regionals_nodes_get_the_same_from_the_compiled_step(births, monkeypatch):
    scenario = ring8(tracker__kind="regional", tracker__births=births, time__steps=15)
    with monkeypatch.context() as patch:
        patch.setattr(Filter, "is_plain", lambda *_: False)
        without, _ = tracks_of(scenario)
    if births:  # no track starts, so every step is plain
        monkeypatch.delattr(Filter, "after")
    for actual, expected in zip(tracks_of(scenario)[0], without, strict=True):
        np.testing.assert_array_equal(actual, expected)
