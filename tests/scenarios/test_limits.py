import tracemalloc

import networkx as nx
import numpy as np
import pytest
from helpers import ROOT, assert_close, ring8
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment

import camnet
from camnet.experiments.benchmarks.limits import (
    FILMED,
    JOBS,
    SHARP,
    TRACKERS,
    Job,
    largest_accepted,
)
from camnet.experiments.benchmarks.scaling import ring_of
from camnet.experiments.plots.site import MAX_LINKS, SiteMap
from camnet.scenarios.build import assemble
from camnet.scenarios.limits import refuse_many_walls
from camnet.sim import track_log
from camnet.sim.arrays import offsets_of
from camnet.sim.errors import InputError
from camnet.sim.network.outages import NetworkStatus, Outage, Outages
from camnet.sim.network.topology import LinkQuality, Network, hops_between
from camnet.sim.types import NO_COV
from camnet.trackers.core import consensus
from camnet.trackers.core.assignment import assign_sparse
from camnet.trackers.core.gating import MAX_GATED_PAIRS, gated_pairs
from camnet.trackers.core.gaussians import new_rows
from camnet.trackers.core.linalg import Mat
from camnet.trackers.core.params import ConsensusParams
from camnet.trackers.registry import load_plugin

SEEDS = st.integers(0, 2**32)


def check(keys):
    """Everything that `run` does before it draws the world."""
    assemble(camnet.load("ring8", {"targets.boundary": "turn"} | keys))


def links_of(graph):
    return Network(graph, LinkQuality(), Outages([], len(graph)), 1).links


@pytest.fixture(autouse=True)
def plugin():
    load_plugin(ROOT / "examples" / "mtic_node.py")


@pytest.mark.parametrize("tracker", [name for name in TRACKERS if "node" not in name])
def test_what_users_bring_is_accepted(tracker):
    check(JOBS["steps of a day, 12 cameras"].keys(345_600) | TRACKERS[tracker])
    check({"time.steps": 10_000} | TRACKERS[tracker])
    for topology in ("full", "ring"):
        crowd = {"cameras": ring_of(100), "targets.count": 200, "network.topology": topology}
        check(crowd | TRACKERS[tracker])


RING = {"layout.count": 1000, "layout.kind": "grid", "network.topology": "ring"}
ONE_VIEW = {"cameras": [{"polygon": [[0, 0], [500, 0], [500, 500]], "position": [0, 0]}]}
FULL = {"layout.count": 100, "network.topology": "full"}
LONG = {"time.steps": 100_000, "sensing.detection_rate": 0.1}
REFUSED = [
    ({"targets.count": 100_000, "time.steps": 10}, "in a step.*targets.count"),
    (ONE_VIEW | {"targets.count": 20_000}, "in a scan.*targets.count"),
    ({"tracker.rounds": 100_000, "time.steps": 10_000}, "messages.*tracker.rounds"),
    (FULL | {"tracker.rounds": 10_000, "targets.count": 200}, "tracks sent.*tracker.rounds"),
    (RING | {"tracker.kind": "mixture", "targets.count": 200}, "in a step.*layout.count"),
    (TRACKERS["mixture, births, lossy"] | {"sensing.clutter_density": 0.15}, "clutter_density"),
    (LONG | {"tracker.kind": "oracle", "targets.count": 200}, "states of tracks.*time.steps"),
    (LONG | {"targets.count": 100}, "estimates.*time.steps"),
    ({"sensing.source": "silhouettes", "time.steps": 1_000_000}, "pixels.*image_size"),
]


@pytest.mark.parametrize(("keys", "key"), REFUSED, ids=[key for _, key in REFUSED])
def test_a_job_past_a_limit_is_refused_with_the_key_to_lower(keys, key):
    with pytest.raises(InputError, match=f"too large to run: .*{key}"):
        check(keys)


LINKED = FULL | {"layout.kind": "grid", "layout.depth": 5}
TALKATIVE = LINKED | {"tracker.rounds": 10_000}
EDGES = [
    (TALKATIVE, "time.steps", 101, "10,098,000,000 messages"),
    (TALKATIVE, "targets.count", 101, "10,098,000,000 tracks sent"),
    (LINKED, "targets.count", 10_000, "1,000,100 estimates in a step, and"),
    (LINKED | {"network.loss": 0.1}, "targets.count", 1500, "150,100 estimates .* can come late"),
]


@pytest.mark.parametrize(("keys", "key", "most", "words"), EDGES, ids=[edge[3] for edge in EDGES])
def test_a_limit_is_where_the_manual_puts_it(keys, key, most, words):
    check(keys | {key: most})
    with pytest.raises(InputError, match=f"too large to run: {words}"):
        check(keys | {key: most + 1})


@pytest.mark.parametrize("kind", ["mixture", "nearest"])
def test_one_crowded_step_of_a_long_file_is_refused(kind):
    crowd = JOBS["a recorded scan, on one spot"].detections(10_000)
    crowd.loc[len(crowd)] = [50_000, "a", 250, 250]
    crowd.assign(time=crowd.time + 0.125).to_csv("d.csv", index=False)
    with pytest.raises(InputError, match=r"in a scan.*check the time column"):
        camnet.track(
            camnet.load("ring8", FILMED | {"tracker.kind": kind}), "d.csv", progress=pytest.fail
        )


@pytest.mark.parametrize("tracker", ["mixture", "nearest", "central, joint"])
def test_gates_that_hold_too_many_pairs_are_refused(tracker):
    vague = {"tracker.initial_covariance": [1e8, 1e8, 0.1, 0.1], "time.steps": 1}
    keys = SHARP | vague | {"targets.count": 12_000} | TRACKERS[tracker]
    with pytest.raises(InputError, match=f"over {MAX_GATED_PAIRS:,} pairs.*initial_covariance"):
        camnet.run(camnet.load("ring8", keys))


def test_nearest_takes_a_large_scan_in_little_memory():
    JOBS["a recorded scan"].detections(5000).to_csv("d.csv", index=False)
    scenario = camnet.load("ring8", FILMED | {"tracker.kind": "nearest"})
    camnet.track(scenario, JOBS["a recorded scan"].detections(50))  # compiling is slow if traced
    tracemalloc.start()
    try:
        result = camnet.track(scenario, "d.csv")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100e6  # a table of all the residuals would take 400 MB
    assert result.tracks["target"].nunique() > 4500


@given(SEEDS, st.integers(0, 40), st.booleans())
def test_gating_lists_the_pairs_that_a_full_table_would(seed, count, has_cov):
    random = np.random.default_rng(seed)
    scan, means = np.sort(random.uniform(0, 9, (count, 2)), axis=0), random.uniform(0, 9, (30, 4))
    own = random.uniform(0.3, 2, (count, 1)) * [1, 0.2, 0.5] if has_cov else NO_COV
    rows = new_rows(means, np.array([0.4, 0.1, 1, 1]))
    offsets, detections, distances = gated_pairs(rows, Mat(1.0, 0.2, 0.2, 0.5), scan, own, 6.0)
    S = (own if has_cov else np.tile([1, 0.2, 0.5], (count, 1)))[:, [[0, 1], [1, 2]]] + np.diag(
        [0.4, 0.1]
    )
    d = scan - means[:, None, :2]
    squares = np.einsum("tmi,mij,tmj->tm", d, np.linalg.inv(S), d)
    assert (np.diff(offsets).tolist(), detections.tolist()) == (
        (squares <= 6).sum(axis=1).tolist(),
        np.nonzero(squares <= 6)[1].tolist(),
    )
    assert_close(distances, (squares + np.log(np.linalg.det(S) / 0.8))[squares <= 6], 1e-9)


@given(SEEDS, st.integers(0, 25), st.integers(0, 25), st.floats(0, 1), st.booleans())
def test_sparse_assignment_gains_as_much_as_scipys(seed, height, width, share, has_ties):
    random = np.random.default_rng(seed)
    gains = 3 * random.random((height, width)) * (random.random((height, width)) < share)
    gains = np.ceil(gains) if has_ties else gains
    offsets, columns = offsets_of((gains > 0).sum(axis=1)), gains.nonzero()[1].copy()
    chosen = assign_sparse(offsets, columns, gains[gains > 0], width)
    pairs = np.flatnonzero(chosen >= 0), chosen[chosen >= 0]
    assert len(set(pairs[1])) == len(pairs[1]) and (gains[pairs] > 0).all()
    assert_close(gains[pairs].sum(), gains[linear_sum_assignment(gains, maximize=True)].sum(), 1e-9)


@given(SEEDS, st.integers(1, 15), st.floats(0, 1))
def test_hops_equal_networkxs(seed, nodes, share):
    graph = nx.gnp_random_graph(nodes, share, seed)
    expected = np.nan_to_num(nx.floyd_warshall_numpy(graph), posinf=-1)
    assert (hops_between(links_of(graph), nodes) == expected).all()


def test_the_formula_for_a_complete_graph_equals_its_rounds(monkeypatch):
    links, values = links_of(nx.complete_graph(9)), np.random.default_rng(0).random((9, 2, 3))
    expected = values.copy()
    for _ in range(4):
        consensus.Consensus(links, 9, 4, ConsensusParams()).one_round(expected, np.ones(72, bool))
    monkeypatch.setattr(consensus, "SLOW_TO_FOLD", 0)
    monkeypatch.delattr(consensus, "average")  # so that only the formula can give the matrix
    folded = consensus.Consensus(links, 9, 4, ConsensusParams())
    folded.perfect_rounds(values)
    assert folded.folds
    assert_close(values, expected, 1e-14)


def test_cuts_follow_outages_that_overlap():
    sender, receiver = links_of(nx.complete_graph(3))
    outages, down = Outages([Outage(1, 3, [0], [1, 2]), Outage(2, 4, [1], [2])], 3), []
    status = NetworkStatus(outages, (sender, receiver), 0, 1e-9)
    for time in range(5):
        status.advance(time)
        down.append({f"{sender[link]}{receiver[link]}" for link in status.cut})
    first, second = {"01", "10", "02", "20"}, {"12", "21"}
    assert down == [set(), first, first | second, second, set()]


def test_found_estimates_are_watched_during_a_run(monkeypatch):
    scenario = ring8(tracker={"kind": "mixture", "births": True})
    rows = len(camnet.run(scenario).tracks)
    monkeypatch.setattr(track_log, "MAX_FOUND_ESTIMATES", rows)
    assert len(camnet.run(scenario).tracks) == rows
    monkeypatch.setattr(track_log, "MAX_FOUND_ESTIMATES", rows - 1)
    with pytest.raises(InputError, match=r"estimates after .* lower time.steps"):
        camnet.run(scenario)


def test_only_the_walls_in_a_cameras_reach_count():
    keys = JOBS["wall segments"].keys(20_000) | {"layout.count": 200}
    near = camnet.load("ring8", keys | {"layout.depth": 30})
    deeper = tuple(camera.model_copy(update={"depth": 700}) for camera in near.cameras)
    far = near.model_copy(update={"cameras": deeper})
    walls = far.area.built()
    refuse_many_walls(near, walls)
    with pytest.raises(InputError, match=r"4,000,000 pairs of a camera and a segment.*depth"):
        refuse_many_walls(far, walls)


def test_a_hopeless_redraw_is_given_up_early():
    with pytest.raises(InputError, match="none of 20 paths stayed"):
        camnet.run(ring8(time__steps=300_000))


def test_a_map_draws_a_sample_of_very_many_links():
    axes = Figure().add_subplot()
    SiteMap(axes, ring8(layout__count=150, network__topology="full")).draw_links()
    assert [len(drawn.get_segments()) for drawn in axes.collections] == [MAX_LINKS]


def test_the_benchmark_shrinks_a_job_until_it_runs():
    job = Job(9, lambda n: {"targets.count": 100_000 if n > 4 else n, "time.steps": 10})
    found = largest_accepted(job, {})
    assert (found["largest accepted"], found["outcome"]) == (4, "finished")
    assert found["at the limit"].startswith("refused")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"network.topology": "full"}, "2,203,950 links"),
        ({"network.topology": "range"}, "links"),
        ({"tracker.kind": "mixture"}, "2,100 nodes"),
    ],
)
def test_over_2000_cameras_need_regional_and_few_links(keys, words):
    flat = {"layout": {"kind": "grid", "count": 2100, "depth": 20}, "network.topology": "line"}
    site = flat | {"tracker.kind": "regional"} | keys
    with pytest.raises(InputError, match=f"too large to run: .*{words}"):
        camnet.run(camnet.load("ring8", site))
