"""On a network that is wider than a step's rounds, close nodes of `mixture` use the same scans."""

import networkx as nx
import numpy as np

import camnet
from camnet.experiments.benchmarks.scaling import ring_of
from camnet.sim.network.topology import Links, hops_between
from camnet.trackers.mixture import tracker


def test_a_scan_waits_at_most_one_step_longer_than_its_way_takes():
    receiver, sender = np.nonzero(nx.to_numpy_array(nx.cycle_graph(50)))
    ages = tracker.steps_until_used(hops_between(Links(sender, receiver), 50), 8)
    apart = abs(np.arange(50)[:, None] - np.arange(50))
    due = ((np.minimum(apart, 50 - apart) - 1) // 8).clip(0)
    assert set(np.unique(ages - due)) == {0, 1}
    assert not ages[np.minimum(apart, 50 - apart) < 7].any()
    assert len(np.unique(ages, axis=0)) <= 26


def test_the_error_is_that_of_nodes_which_use_every_scan_at_once(monkeypatch):
    keys = {"cameras": ring_of(30), "network.topology": "ring", "tracker.rounds": 8}
    scenario = camnet.load("ring8", keys | {"tracker.kind": "mixture", "time.steps": 15})
    grouped = camnet.run(scenario).summary["median_error"]
    monkeypatch.setattr(tracker, "ROUNDS_PER_NODE", 100)
    alone = camnet.run(scenario).summary["median_error"]
    assert grouped != alone and grouped < 1.15 * alone
