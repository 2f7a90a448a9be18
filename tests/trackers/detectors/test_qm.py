import json

import numpy as np
import pytest
import shapely
from calibration_forms import as_json, pose_of
from helpers import assert_close, ring8, write
from rendering import SMALL, first_masks

import camnet
from camnet.experiments.benchmarks.qm import wildtrack
from camnet.experiments.benchmarks.qm_plain import PlainDetector
from camnet.experiments.footage import FrameSearch
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.imaging import detector_of


def assert_equals_the_plain_version(scenario, frames):
    deployment = Deployment(scenario := camnet.load(scenario, {"detector.refine": False}))
    detector = detector_of(scenario, deployment)
    plain = PlainDetector(deployment.rig, detector.settings)
    for masks in frames:
        assert_close((findings := detector.detect(masks)).people, plain.detect(masks), 1e-9)
    return findings


def test_a_crowd_of_over_64_candidates_equals_the_plain_version():
    scenario = camnet.load("plaza", SMALL | {"targets.count": 60, "detector.grid": 0.15})
    findings = assert_equals_the_plain_version(scenario, [first_masks(scenario)])
    assert len(findings.candidates) > 64


def through_fisheyes(scenario, tilt):
    """The scenario with fisheyes of about 200° across in the places of its cameras."""
    cameras = []
    for camera in scenario.cameras:
        pose = pose_of((*camera.position, 4), camera.heading, tilt)
        matrix, bend = [[280, 0, 480], [0, 280, 270], [0, 0, 1]], [-0.03, 0.005, 0, 0]
        text = as_json(K=matrix, D=bend, Rt=pose, size=[960, 540], fisheye=True)
        cameras.append({"name": camera.name, "calibration": write(f"{camera.name}.json", text)})
    return camnet.load(scenario, {"cameras": cameras})


@pytest.mark.parametrize("tilt", [20, 60])
def test_fisheyes_equal_the_plain_version(tilt):
    scenario = through_fisheyes(camnet.load("plaza", SMALL | {"detector.grid": 0.15}), tilt)
    assert len(assert_equals_the_plain_version(scenario, [first_masks(scenario)]).people) > 5


def test_terrace_equals_the_plain_version(data):
    source = FrameSearch(
        camnet.load(data / "terrace/scenario.toml"), data / "terrace/masks", None
    ).source
    source.frames = source.frames[::6]
    assert_equals_the_plain_version(data / "terrace" / "scenario.toml", (m for _, m in source))


def test_terrace(cli, data):
    folder = data / "terrace"
    camnet.detect(folder / "scenario.toml", folder / "masks").save("o")
    files = ["--truth", folder / "truth.csv", "--estimates", "o/pedestrians.csv"]
    assert json.loads(cli("score", *files, "--region", "1.05,1.2,6,6.3", "--json"))["ter"] <= 0.05


def test_wildtracks_cameras_see_a_rendered_crowd(data):
    scenario = camnet.load(wildtrack(data / "wildtrack"), {"time.steps": 3})
    assert camnet.run(scenario).summary["moda"] > 0.7


def test_plaza_end_to_end():
    summary = camnet.summarise(camnet.sweep(camnet.load("plaza", {"time.steps": 25}), runs=4)).loc[
        0
    ]
    assert summary.moda >= 0.95
    assert summary.median_error <= 0.1


def test_ring8_end_to_end():
    scenario = ring8(sensing__source="silhouettes", time__steps=10)
    runs = camnet.sweep(scenario, {"tracker.kind": ["mtic", "central", "oracle"]}, runs=4)
    assert runs.moda.mean() >= 0.9
    assert (runs.mask_bytes == 10 * 8 * 1920 * 1080 / 8).all()


def test_the_chart_removes_phantoms():
    scenario = camnet.load("plaza", SMALL | {"targets.count": 40, "time.steps": 2})
    with_it, without = camnet.sweep(scenario, {"detector.chart": [True, False]}, runs=1).fdr
    assert with_it < without / 2


def test_each_detection_is_reported_once_by_the_camera_whose_region_it_is_in():
    scenario = camnet.load("plaza", {"time.steps": 5})
    result, deployment = camnet.run(scenario), Deployment(scenario)
    reporting = deployment.reporting(2)
    assert shapely.area(reporting.regions).sum() == pytest.approx(reporting.watched.area)
    assert not result.detections.duplicated(["time", "x", "y"]).any()
    for _, (camera, x, y) in result.detections[["camera", "x", "y"]].iterrows():
        assert (
            reporting.regions[deployment.names.index(camera)].distance(shapely.Point(x, y)) < 1e-6
        )


def test_empty_white_and_noisy_masks():
    scenario = ring8()
    detector, black = detector_of(scenario, Deployment(scenario)), np.zeros((1080, 1920), np.uint8)
    assert len(detector.detect([black] * 8).people) == 0
    assert detector.detect([black + 1] * 8).left_out == list(range(8))
    noise = (np.random.default_rng(0).random(black.shape) < 0.6).view(np.uint8)
    assert detector.detect([noise] * 2 + [None] * 6).left_out != []


def test_the_nearest_working_camera_that_sees_a_point_reports_it():
    deployment = Deployment(camnet.load("plaza", SMALL))
    rig, working = deployment.rig, np.array([True, False, True, True])
    points = np.random.default_rng(0).uniform(rig.bounds[:2], rig.bounds[2:], (500, 2))
    distances = np.linalg.norm(points[:, None] - deployment.positions, axis=2)
    sees = shapely.intersects_xy(rig.ground, points[:, :1], points[:, 1:]) & working
    reporting = deployment.reporting(2)
    expected = np.where(sees, distances, np.inf).argmin(axis=1)
    assert reporting.reporters(points, working).tolist() == expected.tolist()
    assert len(reporting.reporters(points[:0], working)) == 0
