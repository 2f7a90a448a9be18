"""QM with cameras that are slightly off: outvoting a view, and learning the views' shifts."""

import numpy as np
import pytest
from helpers import assert_close, write
from rendering import CLEAN, first_masks

import camnet
from camnet.experiments.detect import SimulatedMasks, read_detection
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.imaging import detector_of
from camnet.sim.random import Purpose
from camnet.trackers.detectors.qm import shifts

OFF = {"silhouettes.calibration_error": 0.5, "time.steps": 8}
STANDING = "time,target,x,y\n0,a,1,2\n0,b,4,1.5\n0,c,2.5,4\n"


def test_half_a_degree_ruins_the_papers_method_but_not_the_default():
    runs = camnet.sweep(camnet.load("plaza", OFF), {"detector.refine": [True, False]}, runs=3)
    paper, default = runs.groupby("detector.refine").moda.mean()
    assert default > 0.9 and paper < 0.6


def test_each_run_learns_afresh_so_a_sweep_equals_its_single_runs():
    runs = camnet.sweep(scenario := camnet.load("plaza", OFF), runs=2)
    assert runs.modp.tolist() == [camnet.run(scenario, seed).summary["modp"] for seed in runs.seed]


def test_an_explanation_shows_what_the_run_found():
    found = camnet.run(scenario := camnet.load("plaza", OFF)).pedestrians.query("frame == 5")
    (explained,) = SimulatedMasks(scenario).explanations([5])
    assert_close(np.sort(explained.findings.people[:, 0]), np.sort(found.x), 1e-9)


def test_the_shifts_are_the_cameras_errors_and_are_saved(tmp_path):
    scenario = camnet.load("plaza", OFF | {"silhouettes.speckle": 0})
    SimulatedMasks(scenario).save(tmp_path / "masks")
    (found := camnet.detect(scenario, "masks")).save("o")
    streams = SimulatedMasks(scenario)._world.streams(scenario.seed)
    true = [streams.open(Purpose.MOUNT, camera).normal(0, 0.5, 2) for camera in range(8)]
    learnt = np.array([*read_detection(tmp_path / "o").summary["shifts"].values()])
    assert np.linalg.norm(learnt - true) < 0.3 * np.linalg.norm(true)
    assert found.health.empty


def test_cameras_that_are_right_are_left_as_they_are():
    scenario = camnet.load("ring8", {"sensing.source": "silhouettes"})
    detector = detector_of(scenario, Deployment(scenario))
    for _, masks in SimulatedMasks(scenario).masks(range(5)):
        detector.detect(masks)
    assert abs(detector.shifts).max() < 0.03


@pytest.mark.parametrize(("tolerant", "found"), [(True, 3), (False, 0)])
def test_one_view_that_misses_everyone_is_outvoted(tolerant, found):
    cameras = [
        {"position": at, "heading": 45 + 90 * n, "angle": 65, "height": 3, "tilt": 10}
        for n, at in enumerate([(-8, -8), (13, -8), (13, 13), (-8, 13)])
    ]
    keys = {"area.bounds": [0, 0, 5, 5], "cameras": cameras, "cameras.*.image_size": [640, 360]}
    scenario = camnet.load("plaza", CLEAN | keys | {"targets.paths": write("p.csv", STANDING)})
    masks, scenario = first_masks(scenario), camnet.load(scenario, {"detector.tolerant": tolerant})
    masks[2][:] = 0
    assert len(detector_of(scenario, Deployment(scenario)).detect(masks).people) == found


def test_the_fit_equals_dense_least_squares_and_shrugs_off_wrong_boxes(monkeypatch):
    random = np.random.default_rng(0)
    A, B = 5 * random.normal(size=(2, 30, 4, 2, 2))
    turns, places = random.normal(0, 0.3, (4, 2)), random.normal(0, 0.2, (30, 2))
    z = np.einsum("pvai,pi->pva", A, places) + np.einsum("pvai,vi->pva", B, turns)
    z += random.normal(0, 0.3, z.shape)
    spoiled = z + 40 * (random.random((30, 4, 1)) < 0.1)
    fit = shifts.fitted(np.concatenate([spoiled[..., None], A, B], axis=3), 0 * turns)
    assert_close(fit, turns, 0.05)

    monkeypatch.setattr(shifts, "SCALES", [1e9])
    monkeypatch.setattr(shifts, "PRIORS", np.array([0.5]))
    by_person = np.einsum("pvai,pq->pvaqi", A, np.eye(30)).reshape(240, 60)
    by_view = np.einsum("pvai,vw->pvawi", B, np.eye(4)).reshape(240, 8)
    rows = np.vstack([np.c_[by_person, by_view], np.diag([1 / shifts.PLACE] * 60 + [2] * 8)])
    dense = np.linalg.lstsq(rows, np.append(z, np.zeros(68)))[0][60:].reshape(4, 2)
    assert_close(shifts.fitted(np.concatenate([z[..., None], A, B], axis=3), turns), dense, 1e-9)
