import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import shapely
from helpers import EVERYWHERE, assert_close, ring8

import camnet
from camnet.experiments.placement import cheapest
from camnet.experiments.placement.rating import graph_summary
from camnet.experiments.placement.saving import read_ratings, write_improvement
from camnet.scenarios.build import assemble
from camnet.scenarios.deployment import Deployment
from camnet.sim.cameras.detectors import ground_noise
from camnet.sim.network.outages import Outages
from camnet.sim.network.topology import LinkQuality, Network
from camnet.trackers.core.consensus import Consensus
from camnet.trackers.core.params import ConsensusParams


def summary_in(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def strips(*ends):
    return [{"polygon": [[a, 0], [b, 0], [b, 500], [a, 500]]} for a, b in ends]


def test_layouts_are_rated_side_by_side_and_opened_again(cli):
    said = cli("layout", "ring8", "office", "--runs", "3", "--out", "o")
    assert "64.6%" in said and "office" in said
    summary = summary_in("o")
    assert_close([summary["coverage"], summary["double_coverage"]], [0.646, 0.376], 5e-4)
    assert [each["name"] for each in summary["layouts"]] == ["ring8", "office"]
    again = {name: each.summary["coverage"] for name, each in read_ratings(Path("o")).items()}
    assert again == pytest.approx({each["name"]: each["coverage"] for each in summary["layouts"]})


def test_blind_spots_and_the_camera_that_matters_most():
    cameras = strips((0, 50), (50, 100), (90, 150), (140, 200), (250, 400))
    full, line = (
        camnet.rate(ring8(cameras=cameras, network__topology=t), 0) for t in ("full", "line")
    )
    assert_close(full.blind_spots[["x", "area"]], [[450, 50_000], [225, 25_000]], 1e-6)
    assert_close(full.cameras.coverage_lost, [0.1, 0.08, 0.08, 0.1, 0.3], 1e-9)
    assert (full.summary["critical_camera"], full.summary["dori_detect"]) == ("c4", None)
    assert line.cameras.cuts_off.tolist() == [0, 1, 2, 1, 0]
    assert line.cameras.coverage_lost[3] == pytest.approx(0.4)


@pytest.mark.parametrize("graph", [nx.path_graph(8), nx.cycle_graph(9), nx.star_graph(5)])
def test_the_rounds_stated_are_just_enough_for_consensus(graph):
    links = Network(graph, LinkQuality(), Outages([], len(graph)), 1).links

    def left(rounds):
        values = np.eye(len(graph))[:, :, None].copy()
        Consensus(links, len(graph), rounds, ConsensusParams()).perfect_rounds(values)
        return np.linalg.norm(values[:, :, 0] - 1 / len(graph), 2)

    rounds = graph_summary(graph)["consensus_rounds"]
    assert left(rounds) <= 0.01 < left(rounds - 1)


def test_the_least_error_is_what_a_kalman_filter_settles_to():
    scenario = ring8(
        cameras=[{"polygon": EVERYWHERE}] * 3, sensing__clutter_density=0, tracker__kind="oracle"
    )
    last = camnet.run(scenario).tracks.iloc[-1]
    least = camnet.rate(scenario, 0).summary["least_error"]
    assert least == pytest.approx(np.sqrt(last.var_x + last.var_y), rel=1e-6)


@pytest.fixture(scope="module")
def crowd():
    """A scenario whose rates and noise vary over the floor, and each camera's map of P_D."""
    changes = {"cameras.*.image_size": [320, 180], "cameras.c1.detection_rate": 0.3}
    scenario = camnet.load("crowd", changes)
    return scenario, [camnet.pd_map(scenario, camera.name) for camera in scenario.cameras]


@pytest.mark.parametrize("noise", [0.1, [0.01, 0.03, 0.05, 0.4]])
def test_the_least_error_follows_each_cameras_rate_and_noise(noise, crowd, full_samples):
    from scipy.linalg import solve_discrete_are

    scenario, maps = camnet.load(crowd[0], {"targets.process_noise": noise}), crowd[1]
    errors, context = camnet.rate(scenario, 0).fields.errors, assemble(scenario).config.context
    F, Q = context.motion.transition(0.2)
    for place in np.array([(10.0, 4.5), (5, 6), (18, 8), (14, 12.5)]):
        rates = np.array(
            [m.pd[abs(m.y - place[1]).argmin(), abs(m.x - place[0]).argmin()] for m in maps]
        )
        noise = ground_noise(
            context.detectors.cameras, np.arange(6), np.tile(place, (6, 1)), np.ones((6, 3))
        )
        rates[rates < 0.0095] = 0  # a tracker never rules a detection out
        J = np.tensordot(rates, np.linalg.inv(noise[:, [[0, 1], [1, 2]]]), 1)
        A = solve_discrete_are(F.T, np.eye(4, 2), Q, np.linalg.inv(J))[:2, :2]
        row, column = (place[::-1] / [14, 20] * errors.shape).astype(int)
        expected = np.sqrt(np.linalg.inv(np.linalg.inv(A) + J).trace())
        assert errors[row, column] == pytest.approx(expected, rel=0.04)


def test_pixels_a_metre_are_those_of_a_projected_metre(full_samples):
    camera = {"position": [0, 15], "heading": 0, "angle": 60, "depth": 45, "tilt": 10}
    rating = camnet.rate(camnet.load("arrivals", {"cameras": [camera]}), 0)
    (u0, _), (u1, _) = rating.deployment.lens(0).project([[22.5, 14.5, 0], [22.5, 15.5, 0]])
    rows, columns = rating.fields.pixels.shape
    assert rating.fields.pixels[rows // 2, 3 * columns // 4] == pytest.approx(
        abs(u1 - u0), rel=0.02
    )


def test_aiming_ring8_covers_it_and_cuts_its_error(full_samples):
    write_improvement(camnet.optimize("ring8", "heading", effort=0.3, runs=40), Path())
    summary, found = summary_in("."), camnet.load("scenario.toml")
    assert [c.position for c in found.cameras] == [c.position for c in ring8().cameras]
    covered = shapely.union_all([c.outline() for c in found.cameras]) & shapely.box(0, 0, 500, 500)
    assert 0.99 <= covered.area / 500**2 == pytest.approx(summary["coverage"])
    assert summary["mean_error"] <= 0.3 * summary["before"]["mean_error"]


def test_moved_cameras_keep_to_their_mounts_their_locks_and_their_links():
    rail = [[100, 100], [400, 100], [400, 400]]
    scenario = ring8(area__mounts=[rail, [[0, 250]]], network__range=260)
    found = camnet.optimize(scenario, "heading,position", "double", lock=["c0"], effort=0, runs=0)
    mounts = shapely.LineString(rail) | shapely.Point(0, 250)
    assert found.scenario.cameras[0] == scenario.cameras[0]
    assert (
        max(mounts.distance(shapely.Point(c.position)) for c in found.scenario.cameras[1:]) < 1e-3
    )
    assert nx.is_connected(Deployment(found.scenario).graph(found.scenario))
    assert found.summary["double_coverage"] > 0.7


def test_the_fewest_cameras_are_found_from_too_many_or_too_few():
    """One camera in a corner sees all of a square, but for what a pillar hides."""
    camera = {"position": [0, 0], "heading": 0, "angle": 100, "depth": 900}
    pillar = [[[200, 200], [300, 200], [300, 300], [200, 300], [200, 200]]]
    for count in (1, 4):
        scenario = ring8(cameras=[camera] * count, area={"walls": pillar, "mounts": "edge"})
        found = camnet.optimize(scenario, "heading,position", goal=0.95, effort=0.1, runs=0)
        assert found.summary["cameras"] == 2 and found.summary["coverage"] >= 0.95


def test_no_camera_is_added_beyond_the_limit(monkeypatch):
    monkeypatch.setattr(cheapest, "MAX_CAMERAS", 11)
    site = {"layout.count": 10, "area.bounds": [0, 0, 150, 150], "network.topology": "ring"}
    with pytest.raises(camnet.InputError, match=r"with 11 cameras.* up to 11$"):
        camnet.optimize(camnet.load("city", site), "position", goal=0.9, effort=0, runs=0)


def test_tracking_error_can_be_the_objective():
    found = camnet.optimize("ring8", objective="error", effort=0.02, runs=40)
    assert found.summary["mean_error"] < 0.5 * found.before.summary["mean_error"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", 'area.locked=["c9"]'], "area.locked: 'c9' is unknown"),
        (["--free", "position", "--set", "area.mounts=[]"], "mounting region is empty"),
        (["--free", "position", "--set", "area.mounts=[[[12,4]]]"], "inside buildings"),
        (["--goal", "0.99", "--set", "cameras.*.depth=3", "--effort", "0"], "cannot be reached"),
        (["--goal", "95"], "at most 1"),
        (["--free", "roll"], "heading, position"),
        (["--free", "height"], "set area.heights"),
        (["--free", "model"], "[[models]]"),
        (["--objective", "identity", "--set", "tracker.births=false"], "tracker.births = true"),
        (["--lock", "lfit"], "did you mean 'lift'"),
    ],
)
def test_what_cannot_be_done_is_refused(refusal, arguments, cause):
    assert cause in refusal("optimize", "office", *arguments)


def test_outages_of_links_that_the_search_removes_go_with_them():
    outages = [{"link": [f"c{n}", f"c{(n + 1) % 8}"]} for n in range(8)]
    scenario = ring8(network={"range": 260, "outages": outages})
    found = camnet.optimize(scenario, "heading,position", effort=0, runs=0)
    assert len(found.scenario.network.outages) < 8 and found.summary["connected"]


def test_a_camera_that_faces_away_is_named():
    assert camnet.rate(ring8(cameras__c1__heading=270), 0).summary["idle_cameras"] == ["c1"]


def test_the_scenarios_locks_add_to_those_asked_for():
    scenario = ring8(area__locked=["c1"])
    found = camnet.optimize(scenario, lock=["c2"], effort=0.05, runs=0).scenario
    assert found.cameras[1:3] == scenario.cameras[1:3] and found.cameras != scenario.cameras
    assert found.area.locked == ("c1",)


def test_settings_that_name_a_removed_camera_go_with_it():
    camera = {"position": [0, 0], "heading": 45, "angle": 100, "depth": 900}
    names = ["c0", "c1", "c2"]
    scenario = ring8(
        cameras=[camera] * 3,
        network={"links": [names[:2], names[1:]], "outages": [{"camera": n} for n in names]},
        sweep={"vary": {f"cameras.{name}.angle": [95, 100] for name in [*names, "*"]}},
    )
    found = camnet.optimize(scenario, goal=0.9, effort=0, runs=0).scenario
    (kept,) = (camera.name for camera in found.cameras)
    assert not found.network.links and [o.camera for o in found.network.outages] == [kept]
    assert list(found.sweep.vary) == [f"cameras.{kept}.angle", "cameras.*.angle"]


def test_an_added_camera_is_linked_where_links_are_listed():
    camera = {"position": [0, 0], "heading": 45, "angle": 60, "depth": 900}
    scenario = ring8(cameras=[camera], network__links=[], area__mounts="edge")
    found = camnet.optimize(scenario, "heading,position", goal=0.99, effort=0, runs=0)
    assert found.summary["cameras"] > 1 and found.summary["connected"]


def test_a_search_reports_its_best_layouts_and_is_not_begun_if_it_could_not_be_rated():
    reported = []
    found = camnet.optimize("ring8", effort=0.02, runs=0, on_best=reported.append)
    assert len(reported) > 1 and reported[-1].cameras == found.scenario.cameras
    reported.clear()
    outside = {"area.zones": [{"name": "yard", "polygon": [[-9, 0], [-8, 0], [-8, 1]]}]}
    with pytest.raises(camnet.InputError, match="'yard' has no floor"):
        camnet.optimize(camnet.load("ring8", outside), runs=0, on_best=reported.append)
    assert reported == []
