"""Planning a site: zones, the other free variables, prices, identities, and the report."""

import json
from functools import cache
from pathlib import Path

import ezdxf
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import shapely
from helpers import write
from hypothesis import given, settings
from hypothesis import strategies as st

import camnet
from camnet.experiments.placement.candidate import CandidateLayout
from camnet.experiments.placement.demand import places_of
from camnet.experiments.placement.estimator import ViewEstimator
from camnet.experiments.placement.schedule import schedule, write_dxf
from camnet.experiments.placement.search import Monitor
from camnet.experiments.plots.figure import Plot
from camnet.experiments.plots.layout import draw_plan, sheets_of
from camnet.experiments.plots.site import SiteMap
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.writing import to_toml
from camnet.sim.world.geometry import spread_points

CAMERA = {"position": [0, 0], "heading": 45, "angle": 90, "height": 3, "tilt": 30, "depth": 8}
CORNER = {"name": "till", "polygon": [[17, 7], [19, 7], [19, 9], [17, 9]]}


def hall(count=1, **keys):
    base = camnet.load({"area.bounds": [0, 0, 20, 10], "cameras": [CAMERA] * count})
    return camnet.load(base, {key.replace("__", "."): value for key, value in keys.items()})


@cache
def shop_where(covered):
    layout = CandidateLayout(camnet.load("shop", {"area.covered": covered}), ["heading"], [])
    return layout, ViewEstimator(layout), spread_points(layout.floor, 4000)


@settings(max_examples=25)
@given(
    st.sampled_from(["floor", "person", "head"]),
    st.tuples(st.floats(0, 30), st.sampled_from([0, 5.5, 17, 20])),
    st.floats(0, 360),
    st.sampled_from([{}, {"tilt": 70}, {"depth": None}, {"lens": "fisheye", "angle": 170}]),
)
def test_the_estimate_agrees_with_exact_geometry(covered, position, heading, optics):
    layout, estimator, points = shop_where(covered)
    if position[1] in (0, 20):  # on the outer wall, facing in
        position = min(max(position[0], 5), 26), position[1]
        heading = heading % 170 + (5 if position[1] == 0 else 185)
    elif not 0.01 < position[0] < 29.99:
        heading = heading % 170 + (-85 if position[0] < 15 else 95)
    camera = layout.cameras[0].model_copy(
        update={"position": position, "heading": heading} | optics
    )
    exact = shapely.intersects_xy(layout.view_of(camera), *points.T)
    assert np.mean(estimator.quality(camera, places_of(points, 1.0, 1)) != exact) < 0.01


def test_a_zone_is_rated_by_its_views_and_pixels():
    """Straight down from 4 m, 1,920 pixels span 8 m: 240 in each metre."""
    camera = {"position": [10, 5], "angle": 90, "height": 4, "tilt": 90}
    half = {"polygon": [[9, 5], [11, 5], [11, 13], [9, 13]]}
    under = {"polygon": [[9.9, 4.9], [10.1, 4.9], [10.1, 5.1], [9.9, 5.1]]}
    zones = [half, under | {"pixels": "Recognize"}, under | {"pixels": 250}, under | {"views": 2}]
    zones += [under | {"pixels": "perceive"}, under | {"pixels": "Scrutinize"}]
    zones = [zone | {"name": str(number)} for number, zone in enumerate(zones)]
    rated = camnet.rate(hall(cameras=[camera], area__zones=zones), 0).zones
    assert rated.met.tolist() == pytest.approx([0.8, 1, 0, 0, 1, 0], abs=0.01)
    assert rated.pixels.tolist() == [0, 125, 250, 0, 125, 1500]
    assert rated.coverage[0] == pytest.approx(0.8) and rated.area[0] == pytest.approx(10)
    assert rated.least_pixels[1] == pytest.approx(240, rel=0.01)


@pytest.mark.parametrize(
    "asked", [{"weight": 100}, {"views": 2, "weight": 20}, {"pixels": 180, "weight": 9}]
)
def test_the_optimiser_gives_a_zone_what_it_asks(asked):
    scenario = hall(2, area__zones=[CORNER | asked])
    found = camnet.optimize(scenario, "heading,position", effort=0.1, runs=0)
    assert found.before.zones.met[0] == 0 and found.after.zones.met[0] > 0.9


@pytest.mark.parametrize(
    ("free", "start", "key", "best"),
    [
        ("lens", {"angle": 30}, "angle", 110),
        ("height", {"tilt": 80}, "height", 5),
        ("tilt", {"tilt": 90}, "tilt", pytest.approx(45, abs=6)),
    ],
)
def test_only_what_is_free_changes(free, start, key, best):
    scenario = hall(
        cameras=[CAMERA | {"position": [0, 5], "heading": 0} | start], area__heights=[2, 5]
    )
    (found,) = camnet.optimize(scenario, free, effort=0.05, runs=0).scenario.cameras
    assert getattr(found, key) == best
    assert found.model_copy(update={key: getattr(scenario.cameras[0], key)}) == scenario.cameras[0]


@pytest.mark.parametrize(("price", "cheapest"), [(150, {"wide"}), (5000, {"narrow"})])
def test_the_cheapest_model_depends_on_its_price(price, cheapest):
    wide = {"name": "wide", "price": price, "lens": "fisheye", "angle": 180}
    scenario = hall(models=[{"name": "narrow", "price": 100, "angle": 70}, wide])
    found = camnet.optimize(scenario, "heading,position,model", goal=0.8, effort=0.03, runs=0)
    assert {camera.model for camera in found.scenario.cameras} == cheapest
    assert found.summary["coverage"] >= 0.8 and found.goal_met
    assert found.summary["price"] == sum(camera.price for camera in found.scenario.cameras)


@pytest.mark.parametrize(
    ("edits", "model", "price"),
    [
        ({"angle": 40}, "", None),
        ({"image_size": [640, 480]}, "", None),
        ({"angle": 55}, "bullet, 6 mm", 180),
        ({"model": "fisheye"}, "dome, 2.8 mm", 250),
        ({"focal_length": 2.8, "sensor_width": 5.6, "price": 300}, "dome, 2.8 mm", 300),
    ],
)
def test_the_schedule_names_the_model_that_has_the_lens(edits, model, price, caplog):
    scenario = camnet.load("shop", {f"cameras.c0.{key}": value for key, value in edits.items()})
    first, second = schedule(scenario, Deployment(scenario)).to_dict("records")[:2]
    assert (first["model"], None if np.isnan(first["price"]) else first["price"]) == (model, price)
    assert (second["model"], second["price"]) == ("dome, 2.8 mm", 250)
    assert ("The lens of c0 " in caplog.text) == (price != 300)


@pytest.mark.parametrize(("count", "models"), [(3, ["", "dome", "dome"]), (2, ["", ""])])
def test_an_unlisted_model_has_the_lens_of_most_of_its_cameras(count, models):
    scenario = hall(count, **{"cameras.*.model": "dome", "cameras.c0.angle": 40})
    assert schedule(scenario, Deployment(scenario))["model"].tolist() == models


@pytest.mark.parametrize(
    ("angle", "models", "bought"),
    [
        (30, None, (None, None)),
        (30, [{"name": "wide", "price": 70, "angle": 110}], ("wide", 70)),
        (110, None, ("dome", 250)),
    ],
)
def test_an_optimised_lens_has_its_own_model_and_price(angle, models, bought):
    camera = CAMERA | {"position": [0, 5], "heading": 0, "model": "dome", "price": 250}
    scenario = hall(cameras=[camera | {"angle": angle}], models=models)
    (found,) = camnet.optimize(scenario, "lens", effort=0.05, runs=0).scenario.cameras
    assert (found.angle, found.model, found.price) == (110, *bought)


def test_a_missed_goal_and_what_was_optimised_are_said(cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Monitor, "advance", interrupt)
    file = write("s.toml", to_toml(hall(2)))
    said = cli(
        "optimize", file, "--objective", "double", "--goal", "0.9", "--runs", "0", "--out", "o"
    )
    for text in (" ".join(said.split()), Path("o/report.html").read_text("utf-8")):
        assert "Optimised for the floor seen by 2" in text and "goal of 90% is MISSED" in text
    assert json.loads(Path("o/summary.json").read_text("utf-8"))["goal_met"] is False


def test_a_calibrated_camera_is_scheduled_and_drawn_with_its_aim(tmp_path):
    lens = "image_width: 1920\nimage_height: 1080\nrvec: [2.0944, 0, 0]\ntvec: [0, 3.4641, 2]\n"
    file = write(tmp_path / "c.yml", lens + "camera_matrix: [1000, 0, 960, 0, 1000, 540, 0, 0, 1]")
    scenario = hall(cameras=[{"calibration": str(file)}])
    deployment = Deployment(scenario)
    assert schedule(scenario, deployment).loc[0, ["heading", "tilt"]].tolist() == [90, 30]
    write_dxf(scenario, deployment, tmp_path / "layout.dxf")
    (symbol,) = ezdxf.readfile(tmp_path / "layout.dxf").modelspace().query("INSERT")
    assert symbol.dxf.rotation == 90


def test_identity_follows_the_visitors_where_coverage_follows_the_floor():
    ends = [[[0, 0], [1, 0], [1, 1], [0, 1]], [[19, 0], [20, 0], [20, 1], [19, 1]]]
    scenario = hall(
        2,
        area__zones=[{"name": name, "polygon": end} for name, end in zip("ab", ends, strict=True)],
        targets={"count": 0, "arrivals": 0.3, "routes": [{"zones": ["a", "b"]}]},
        tracker={"kind": "mixture", "births": True},
        sensing__source="boxes",
        time__steps=120,
        **{"cameras.*.depth": 11},
    )
    kept = {
        objective: camnet.optimize(scenario, "heading,position", objective, effort=0.04, runs=runs)
        for objective, runs in (("coverage", 0), ("identity", 12))
    }
    assert kept["identity"].summary["identity_kept"] > 0.8
    assert kept["identity"].summary["coverage"] < kept["coverage"].summary["coverage"]
    assert len(kept["identity"].after.losses) < len(kept["identity"].before.losses)


def test_the_losses_are_those_of_all_the_runs():
    scenario = camnet.load("shop", {"time.steps": 40})
    rating = camnet.rate(scenario, 6)
    assert len(rating.losses) == rating.runs["losses"].sum() > 0
    seed = int(rating.runs["seed"].iloc[-1])
    last, alone = rating.losses[rating.losses["seed"] == seed], camnet.run(scenario, seed).losses
    assert len(alone) and last["x"].tolist() == alone["x"].tolist()


def test_an_interrupted_search_keeps_its_best_layout():
    def progress(done, total):
        if done == 12:
            raise KeyboardInterrupt

    found = camnet.optimize("ring8", runs=0, progress=progress)
    assert found.summary["interrupted"] and found.summary["coverage"] > 0.8


def test_a_distant_camera_does_not_shrink_the_map():
    far = CAMERA | {"name": "mast", "position": [10, 90], "heading": 270, "depth": 100}
    SiteMap(axes := Plot().panel(), hall(cameras=[CAMERA, far]))
    assert axes.get_xlim() == (-1, 21) and axes.get_ylim() == (-1, 11)
    assert axes.get_legend_handles_labels()[1][-1] == "mast, 79 m further"


def test_each_of_many_cameras_is_named_on_a_sheet():
    rating = camnet.rate(
        {"area.bounds": [0, 0, 90, 60], "layout": {"kind": "grid", "count": 40}}, 0
    )
    names = []
    for sheet in sheets_of(rating.deployment.positions):
        draw_plan(SiteMap(axes := Plot().panel(), rating.scenario, window=sheet), rating)
        names.append({text.get_text() for text in axes.texts})
    assert set().union(*names) == set(rating.deployment.names) and max(map(len, names)) <= 30


def test_the_report_and_the_drawing_hold_the_layout_and_keep_names_as_text(cli):
    name = "<script>$x^$%%d=1"
    scenario = camnet.load(
        "shop",
        {
            "name": name,
            "area.zones": [CORNER | {"name": name, "polygon": [[5, 5], [9, 5], [9, 6]]}],
            "targets": {"routes": [], "arrivals": 0, "behaviour": "visitors"},
            "time.steps": 40,
            "layout.model": name,
        },
    )
    cli("layout", write("s.toml", to_toml(scenario)), "--runs", "1", "--out", "o")
    page = Path("o/report.html").read_text("utf-8")
    assert "<script>" not in page and page.count("&lt;script&gt;") >= 8
    assert all(words in page for words in ("identities are lost", "schedule", "assumed", "1,500"))
    assert page.count("<thead>") == page.count("<table>") > 2  # so each page repeats the header
    cameras = ezdxf.readfile("o/layout.dxf").modelspace().query("INSERT[layer=='cameras']")
    poses = [[*each.dxf.insert.vec2, each.dxf.rotation] for each in cameras]
    assert np.allclose(poses, pd.read_csv("o/cameras.csv")[["x", "y", "heading"]])
    again = {"area": {"plan": "o/layout.dxf", "plan_layers": ["walls"]}, "layout.count": 2}
    assert camnet.load(again).area.built().floor.area == pytest.approx(600, abs=0.5)
    drawn = cli("plot", "o", "--format", "svg")
    assert "coverage.svg" in drawn and "lost_identities.svg" in drawn


def test_a_rating_does_not_depend_on_its_workers():
    alone, shared = (camnet.rate("ring8", 12, workers=count).summary for count in (1, 2))
    assert alone == shared and alone["mean_error"] > 0


@pytest.mark.parametrize("network", [{"topology": "overlap"}, {"topology": "range", "range": 9}])
def test_a_graph_that_is_kept_up_to_date_equals_one_made_afresh(network):
    site = {"area.bounds": [0, 0, 30, 30], "layout": {"kind": "grid", "count": 9, "depth": 8}}
    first = CandidateLayout(camnet.load(site | {"network": network}), ["position"], [])
    layouts, random, counts = [first], np.random.default_rng(0), set()
    for turn in range(30):  # copies share the graph, so they take turns with it
        layout = layouts[random.integers(len(layouts))]
        layout = [layout, layout.with_another(), layout.without(0)][turn % 3]
        layout = layout.with_keys([-1], {"position": tuple(random.uniform(5, 25, 2).tolist())})
        afresh = Deployment(scenario := layout.to_scenario()).graph(scenario)
        names = [camera.name for camera in layout.cameras]
        assert nx.utils.edges_equal(
            layout._graph().edges, [(names[a], names[b]) for a, b in afresh.edges]
        )
        assert layout.components() == nx.number_connected_components(afresh)
        layouts.append(layout)
        counts.add(layout.components())
    assert len(counts) > 1
