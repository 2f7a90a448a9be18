"""Cameras and clocks are found from people's boxes, and every interface then uses them."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from helpers import write
from hypothesis import given
from hypothesis import strategies as st

import camnet
from camnet.experiments.benchmarks import calibration as sites
from camnet.experiments.calibrate.result import QUANTITIES
from camnet.experiments.calibrate.sightings import MOST_WINDOWS, WINDOW, in_busy_windows
from camnet.scenarios.writing import to_toml
from camnet.sim.cameras.optics import posed

BOX = ["left", "top", "width", "height", "score"]
SCORED = {"metrics.radius": 1, "tracker": {"kind": "mixture", "births": True}}


@pytest.fixture(scope="module")
def room():
    """Three cameras, of which the last is a fisheye: the site, its boxes and its truth."""
    keys = sites.room(1, 3) | {"time.steps": 160, "targets.count": 4}
    keys["cameras"][2] |= {"lens": "fisheye", "angle": 140}
    result = camnet.run(site := camnet.load(keys, SCORED))
    return site, result.detections[["time", "camera", *BOX]], result.truth


@pytest.fixture(scope="module")
def solved(room):
    stated, late, offsets = sites.disguised(*room[:2], "positions", 0, most_lag=5)
    return camnet.calibrate(stated | {"metrics.radius": 1}, late), late, offsets


def share_within(found, site, offsets, is_own_frame=False):
    true = sites.true_values(site, offsets, is_own_frame)
    true[:, 3] += np.round((found.cameras["heading"] - true[:, 3]) / 360) * 360
    low, high = (
        found.cameras[[f"{q}_{end}" for q in QUANTITIES]].to_numpy() for end in ("low", "high")
    )
    return ((low - 1e-9 <= true) & (true <= high + 1e-9)).mean()


def test_positions_and_sizes_give_the_rest(room, solved):
    (site, boxes, truth), (found, late, offsets) = room, solved
    assert found.cameras["status"].tolist() == ["settled"] * 3 and not found.summary["remarks"]
    assert found.cameras["clock_offset"].to_numpy() == pytest.approx(offsets, abs=0.03)
    errors = sites.errors_of(found, site, offsets, np.array([1, 0]))
    assert errors["focal %"] < 4 and errors["aim °"] < 2
    assert share_within(found, site, offsets) >= 0.9
    tracked = camnet.track(found.scenario, late, truth=truth).summary
    assert tracked["mota"] > camnet.track(site, boxes, truth=truth).summary["mota"] - 0.03


def test_with_nothing_stated_it_makes_its_own_frame_and_says_so(room, cli):
    stated, late, offsets = sites.disguised(*room[:2], "nothing", 1)
    stated["cameras"][1]["name"] = "<b>$x"
    late.assign(camera=late["camera"].astype(str).replace("c1", "<b>$x")).to_csv(
        "b.csv", index=False
    )
    del stated["area.bounds"]
    tables = "".join(
        '[[cameras]]\nname = "{name}"\nimage_size = [1920, 1080]\n'.format(**camera)
        for camera in stated["cameras"]
    )
    write("s.toml", tables + 'lens = "fisheye"\n')
    assert "camnet's own" in cli("calibrate", "s.toml", "--detections", "b.csv", "--out", "o")
    report = Path("o/report.html").read_text("utf-8")
    assert report.count("<img") == 2 and "<b>" not in report

    shutil.move("o", "moved")
    found = sites.Calibration(
        camnet.load("moved/scenario.toml"), {}, pd.read_csv("moved/cameras.csv"), None
    )
    assert share_within(found, room[0], offsets, is_own_frame=True) >= 0.9
    assert "paths.svg" in cli("plot", "moved", "--format", "svg")
    result = camnet.track(found.scenario, "b.csv")
    assert result.trajectories.groupby("time").size().median() == 4
    camnet.save_overlay(result, "v.mp4")
    assert cv2.VideoCapture("v.mp4").get(cv2.CAP_PROP_FRAME_COUNT) >= 160


def test_opencv_reads_the_files_and_projects_alike(solved):
    (found := solved[0]).save("o")
    points = np.array([[0.0, 0, 0], [2, -1, 1.5], [-3, 2, 0.5]])
    saved = sites.lenses_of(camnet.load("o/scenario.toml"))
    for name, lens, held in zip(
        ("c0", "c1", "c2"), saved, sites.lenses_of(found.scenario), strict=True
    ):
        file = cv2.FileStorage(f"o/calibrations/{name}.yml", cv2.FILE_STORAGE_READ)
        parts = [
            file.getNode(n).mat()
            for n in ("rvec", "tvec", "camera_matrix", "distortion_coefficients")
        ]
        model = cv2.fisheye if file.getNode("fisheye_model").real() else cv2
        pixels = model.projectPoints(points[None], *parts)[0].reshape(-1, 2)
        assert lens.project(points) == pytest.approx(pixels, abs=1e-6)
        assert held.project(points) == pytest.approx(pixels, abs=1e-6)


def test_an_old_calibration_is_refined_even_if_its_camera_was_turned(room):
    stated, late, offsets = sites.disguised(*room[:2], "old calibrations", 2)
    turned = room[0].cameras[1].heading + 25
    found = camnet.calibrate(camnet.load(stated, {"cameras.c1.heading": turned}), late)
    assert (found.cameras["heading"][1] - turned + 25 + 180) % 360 == pytest.approx(180, abs=2.5)
    assert "aim of c1" in found.summary["remarks"][0]
    assert sites.errors_of(found, room[0], offsets, np.array([1, 0]))["focal %"] < 3


def clicks(lens, noise=0.0):
    pixels = np.multiply([[0.2, 0.5], [0.8, 0.45], [0.75, 0.9], [0.25, 0.85]], lens.size)
    return np.hstack(
        [pixels + np.random.default_rng(0).normal(0, noise, (4, 2)), lens.to_ground(pixels)]
    )


def test_clicked_points_fix_the_frame(room):
    stated, late, offsets = sites.disguised(*room[:2], "nothing", 3)
    stated["cameras"][1]["points"] = clicks(sites.lenses_of(room[0])[1], 4)
    found = camnet.calibrate(stated, late)
    assert not found.summary["own_frame"]
    assert sites.errors_of(found, room[0], offsets, np.array([1, 0]))["position m"] < 0.4


def test_four_clicks_give_the_tracker_of_whole_boxes(room):
    site, boxes, truth = room
    cameras = [
        {"name": f"c{n}", "image_size": lens.size, "points": clicks(lens, 2)}
        for n, lens in enumerate(sites.lenses_of(site)[:2])
    ]
    result = camnet.track(
        camnet.load(site, {"cameras": cameras}), boxes[boxes["camera"] != "c2"], truth=truth
    )
    assert result.scenario.sensing.source == "boxes" and result.summary["matched_error"] < 0.2


def test_a_camera_that_overlaps_no_other_is_placed_as_stated_or_named(room, cli):
    site, boxes, _ = room
    other, strangers = sites.simulated(sites.room(5, 1) | {"time.steps": 160})
    stated, late, _ = sites.disguised(site, boxes, "positions", 0)
    stated["cameras"] = [*stated["cameras"][:2], {"name": "far", "image_size": [1920, 1080]}]
    both = pd.concat([late[late["camera"] != "c2"], strangers.assign(camera="far")])
    both.to_csv("b.csv", index=False)
    write("s.toml", to_toml(camnet.load(stated), as_run=False))
    said = cli("calibrate", "s.toml", "--detections", "b.csv", "--out", "o", status=2)
    assert "nothing joins these to the other cameras: far" in said
    assert camnet.load("o/scenario.toml").disabled_names == ("far",)

    true = other.cameras[0]
    stated["cameras"][2] |= {"position": [40, 0], "heading": 90, "angle": true.angle}
    stated["area.bounds"] = [-6, -6, 50, 20]
    far = camnet.calibrate(stated, both).cameras.iloc[2]
    assert far[["x", "y", "heading"]].tolist() == pytest.approx([40, 0, 90], abs=0.01)
    assert far["height"] == pytest.approx(true.height, rel=0.1)
    assert far["tilt"] == pytest.approx(true.tilt, abs=2.5)


@pytest.mark.parametrize("walks", ["circle", "line"])
def test_one_path_settles_nothing(walks):
    sites.walks_of(walks, 0).query("time < 40").to_csv("p.csv", index=False)
    site, boxes = sites.simulated(
        sites.room(0, 2) | {"targets.paths": "p.csv", "targets.count": None}
    )
    found = camnet.calibrate(*sites.disguised(site, boxes, "nothing", 0)[:2])
    assert set(found.cameras["status"]) == {"unsettled"}
    assert "Record" in found.summary["remarks"][-1]


def test_a_mirrored_plan_is_not_trusted(room):
    stated, late, _ = sites.disguised(*room[:2], "positions", 0)
    for camera in stated["cameras"]:
        camera["position"] = camera["position"] * (1, -1)
    found = camnet.calibrate(stated, late)
    assert "settled" not in set(found.cameras["status"])


def standing(boxes):
    first = boxes[boxes["time"] == 0]
    still = pd.concat(first.assign(time=time) for time in np.arange(0, 40, 0.25))
    return still.assign(**(still[BOX[:2]] + np.random.default_rng(0).normal(0, 2, (len(still), 2))))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda boxes: boxes.query("time < 1"), "too few people walk past c0, c1, c2"),
        (standing, "stand still"),
        (
            lambda boxes: boxes[["time", "camera"]].assign(x=1.0, y=2.0),
            "points on the ground for c0, c1",
        ),
        (lambda boxes: boxes[:0], "no boxes"),
        (lambda boxes: boxes.assign(**(3 * boxes[BOX[:4]])), "image_size"),
    ],
)
def test_boxes_that_say_nothing_are_refused(room, change, words):
    with pytest.raises(camnet.InputError, match=words):
        camnet.calibrate(sites.disguised(*room[:2], "nothing", 0)[0], change(room[1]))


def test_a_camera_that_is_yet_to_be_calibrated_cannot_track():
    with pytest.raises(camnet.InputError, match=r"cameras\.a: has no position.*camnet calibrate"):
        camnet.run({"cameras": [{"name": "a", "image_size": [640, 480]}]})


@pytest.mark.parametrize("ahead", [0.75, -3.1])
def test_a_clock_offset_is_subtracted_by_track_live_and_a_saved_result(room, ahead):
    site, boxes, _ = room
    boxes = boxes.query("time < 15")
    late = boxes.assign(time=boxes["time"] + ahead * (boxes["camera"] == "c1"))
    known = camnet.load(site, {"cameras.c1.clock_offset": ahead})
    expected, result = camnet.track(site, boxes).trajectories, camnet.track(known, late)
    pd.testing.assert_frame_equal(result.trajectories, expected, atol=1e-6)

    result.save("o")
    again = camnet.track("o/scenario.toml", "o/used-detections.csv").trajectories
    pd.testing.assert_frame_equal(again, expected, atol=1e-6)

    live = camnet.LiveTracker(known)
    for (time, camera), frame in boxes.groupby(["time", "camera"], observed=True):
        live.update(time + ahead * (camera == "c1"), camera, frame[BOX])
    last = expected[expected["time"] == expected["time"].max()]
    assert np.sort(live.tracks()["x"]) == pytest.approx(np.sort(last["x"]), abs=0.02)


def test_a_calibrated_camera_moves_with_its_optics(solved):
    scenario = solved[0].scenario
    keys = {"position": [0, -9], "heading": 90, "height": 5, "tilt": 35}
    moved = camnet.load(scenario, {"cameras.c0": keys, "sensing.source": "boxes", "time.steps": 8})
    old, new = sites.lenses_of(scenario)[0], sites.lenses_of(moved)[0]
    assert new.mount == pytest.approx([0, -9, 5, 90, 35, old.mount[5]])
    assert (new.matrix == old.matrix).all() and (new.distortion == old.distortion).all()
    assert "c0" in set(camnet.run(moved).detections["camera"])


@given(st.floats(-179, 179), st.floats(-30, 120), st.floats(-80, 80), st.booleans())
def test_a_mount_is_read_back_from_its_pose(heading, tilt, roll, is_mirrored):
    lens = posed((0, 0, 3), 0, 0, 500, (640, 480))
    lens.pose[0] *= -1 if is_mirrored else 1
    lens = lens.mounted_at(mount := np.array([1, 2, 3, heading, tilt, roll]))
    assert lens.mount == pytest.approx(mount, abs=1e-6) and lens.is_mirrored == is_mirrored


def test_of_a_long_recording_a_seldom_visited_camera_keeps_its_stretch():
    times = np.append(np.arange(0, 3600, 0.1), np.arange(2000, 2020, 0.25))
    cameras = (np.arange(len(times)) >= 36_000).astype(int)
    kept = in_busy_windows(times, cameras)
    assert kept[cameras == 1].all() and kept[cameras == 0].sum() <= 10 * WINDOW * MOST_WINDOWS + 8


def test_an_area_that_no_camera_sees_gives_way_to_where_people_walked(room):
    stated, late, _ = sites.disguised(*room[:2], "positions", 0)
    found = camnet.calibrate(
        stated | {"area.bounds": [900, 900, 910, 910]}, late.query("time < 20")
    )
    assert "where people walked" in found.summary["remarks"][-1]
    assert max(map(abs, found.scenario.area.bounds)) < 10


def test_a_camera_that_moves_is_not_calibrated():
    site = camnet.load("plaza", {"cameras.c0.path": [[0, 0, 0], [9, 5, 0]]})
    with pytest.raises(camnet.InputError, match="needs fixed cameras"):
        camnet.calibrate(site, "boxes.csv")
