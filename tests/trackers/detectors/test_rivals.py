"""POM and Khan and Shah's detector, against their equations on whole images."""

import numpy as np
import pytest
from helpers import assert_close
from rendering import CLEAN, SMALL, first_masks

import camnet
from camnet.experiments.benchmarks.qm_paper import rendered_pets
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.imaging import detector_of
from camnet.trackers.detectors import khan, pom
from camnet.trackers.detectors.grid import boxes_at

RIVALS = ["pom", "khan"]


def after_a_frame(kind, keys=SMALL):
    scenario = camnet.load("plaza", keys | {"detector.kind": kind})
    deployment, masks = Deployment(scenario), first_masks(scenario)
    detector = detector_of(scenario, deployment)
    people = detector.detect(masks).people[:, :2]
    near = people.repeat(4, axis=0) + np.random.default_rng(0).normal(0, 0.15, (4 * len(people), 2))
    return detector, deployment.rig, masks, near


def distance(mask, boxes, q):
    empty = np.ones(mask.shape)
    for (left, top, right, bottom), chance in zip(boxes, q, strict=True):
        empty[top:bottom, left:right] *= 1 - chance
    image = 1 - empty
    return (mask * empty + (1 - mask) * image).sum() / (image.sum() + pom.SPARE * mask.sum() + 1)


def test_pom_follows_its_fixed_point_equation(monkeypatch):
    monkeypatch.setattr(pom, "BLOCKS", 10**6)
    monkeypatch.setattr(pom, "ROUNDS", 3)
    keys = SMALL | {"targets.count": 4, "detector.prior": 0.1, "detector.sigma": 0.2}
    detector, _, masks, places = after_a_frame("pom", keys | {"detector.grid": 0.3})
    pixels, q = boxes_at(detector.grid, places := places[:12]).pixels, np.full(len(places), 0.1)
    for _ in range(3):
        against = np.full(len(q), np.log(9))
        for cell, (mask, boxes) in ((k, v) for k in range(len(q)) for v in zip(masks, pixels)):  # noqa: B905
            occupied, empty = (np.where(np.arange(len(q)) == cell, given, q) for given in (1, 0))
            against[cell] += (distance(mask, boxes, occupied) - distance(mask, boxes, empty)) / 0.2
        q = 0.8 * q + 0.2 / (1 + np.exp(against))
    assert np.ptp(q) > 0.05
    assert_close(detector.occupancy(places), q, 1e-5)


def test_khans_synergy_is_the_mean_of_the_views_through_each_planes_homography():
    detector, rig, masks, places = after_a_frame("khan")
    whole = boxes_at(detector.grid, places).whole
    expected = np.full((len(places), 5, len(masks)), np.nan)
    for view, index in np.argwhere(whole):
        lens, place = rig.lenses[view], np.append(places[index], 1)
        foot, head, *points = (lens.homography(1.8 * z) @ place for z in (0, 1, *khan.PLANES))
        half = 0.5 * 0.35 * (foot[1] / foot[2] - head[1] / head[2]) / 2
        for plane, point in enumerate(points):
            ends = point[:2] / point[2] + np.array([[-half], [half]])
            (left, top), (right, bottom) = (ends.clip(0, lens.size) + 0.5).astype(int)
            if left < right and top < bottom:
                expected[index, plane, view] = masks[view][top:bottom, left:right].mean()
    expected = np.nanprod(expected, axis=2) ** (1 / np.isfinite(expected).sum(axis=2))
    seen = whole.sum(axis=0) >= 2
    assert (expected[seen] > 0.3).sum() > 20
    assert_close(khan.synergy(detector.grid, places, whole)[seen], expected[seen], 1e-9)


def test_khan_wants_four_layers_so_it_finds_someone_with_no_head_but_not_half_a_person():
    keys = CLEAN | SMALL | {"targets.count": 1, "layout": {"count": 8, "height": 4}}
    detector, _, masks, _ = after_a_frame("khan", keys | {"cameras.*.image_size": [960, 540]})
    for share, people in (0.15, 1), (0.5, 0):
        for mask in masks:
            if len(rows := np.flatnonzero(mask.any(axis=1))):
                mask[: rows[0] + int(share * len(rows))] = 0
        assert len(detector.detect(masks).people) == people


@pytest.mark.parametrize("kind", RIVALS)
def test_empty_white_and_missing_masks_show_nobody(kind):
    detector, _, masks, _ = after_a_frame(kind)
    assert len(detector.detect([0 * mask for mask in masks]).people) == 0
    assert detector.detect([mask | 1 for mask in masks]).left_out == [0, 1, 2, 3]
    assert len(detector.detect([masks[0], None, None, None]).people) == 0


def test_a_sweep_compares_the_detectors():
    runs = camnet.sweep(camnet.load("plaza", {"time.steps": 3}), {"detector.kind": RIVALS}, runs=2)
    assert (runs.groupby("detector.kind").moda.mean() > 0.8).all()


@pytest.mark.parametrize(("kind", "most"), [("pom", 0.05), ("khan", 0.35)])
def test_on_terrace(data, kind, most):
    keys = {"detector.kind": kind, "metrics.region": [1.05, 1.2, 6, 6.3], "health.watch": False}
    site = camnet.load(data / "terrace/scenario.toml", keys)
    found = camnet.detect(site, data / "terrace/masks", data / "terrace/truth.csv")
    assert found.summary["ter"] < most and "shifts" not in found.summary


def test_a_rival_is_explained_and_the_keys_of_another_are_said_to_be_unread(cli, tmp_path):
    keys = "detector.kind=POM", "time.steps=2", "targets.count=2", "detector.layers=3"
    said = cli("run", "plaza", *(word for key in keys for word in ("--set", key)), "--out", "o")
    assert (tmp_path / "o/frame-1.png").is_file() and "detector.kind is pom" in said


def test_petss_cameras_see_its_paths_rendered(data):
    scenario = camnet.load(rendered_pets(data / "pets2009", (1, 2, 5)), {"time.steps": 10})
    assert camnet.run(scenario).summary["moda"] > 0.9
