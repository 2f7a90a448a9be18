import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, write
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import camnet
from camnet.experiments.benchmarks.video import courtyard, render_videos
from camnet.experiments.footage import FrameSearch
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io import background, videos
from camnet.scenarios.io.alignment import MISSING, Pacing, Timeline, align
from camnet.scenarios.io.background import Background
from camnet.scenarios.writing import to_toml

FRAMES, FEW_FRAMES, FAULTY_FRAME = 48, 20, 12
TWO_CAMERAS = {"cameras.c2.enabled": False, "cameras.c3.enabled": False}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A scenario, the folder of its videos, and its run on the true masks."""
    folder = tmp_path_factory.mktemp("videos")
    scenario = render_videos(courtyard((360, 288), {"time.steps": FRAMES}), folder)
    return scenario, folder, camnet.run(scenario)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A short scenario of two cameras, and the folder of its videos."""
    folder = tmp_path_factory.mktemp("pair")
    scenario = camnet.load(courtyard((360, 288), {"time.steps": FEW_FRAMES}), TWO_CAMERAS)
    return render_videos(scenario, folder), folder


@pytest.fixture(autouse=True)
def without_maps(monkeypatch):
    monkeypatch.setattr("camnet.experiments.plots.run.save_run_plots", lambda *_: [])


def pictures(file):
    video = cv2.VideoCapture(str(file))
    return [video.read()[1] for _ in range(int(video.get(cv2.CAP_PROP_FRAME_COUNT)))]


def rewrite(file, frames, rate):
    writer = cv2.VideoWriter(str(file), cv2.VideoWriter_fourcc(*"MJPG"), rate, (360, 288))
    for frame in frames:
        writer.write(frame)
    writer.release()


def test_videos_give_the_people_that_their_true_masks_do(site):
    scenario, folder, true = site
    truth = true.truth.assign(frame=(true.truth.time / scenario.time.step).round())
    found = camnet.detect(scenario, videos=folder, truth=truth.drop(columns="time"))
    assert found.summary["moda"] > true.summary["moda"] - 0.03 > 0.8


def test_someone_who_stands_still_stays_foreground_through_exposure_and_shadow():
    random = np.random.default_rng(0)
    ground = cv2.resize(random.uniform(60, 240, (9, 12, 3)), (120, 90))
    frames = []
    for number in range(20):
        scene = ground.copy()
        if number < 8:
            scene[20:60, 30:45], scene[60:80, 30:70] = (20, 20, 40), 0.7 * ground[60:80, 30:70]
        scene = scene * random.uniform(0.6, 1.3) + random.normal(0, 2, scene.shape)
        frames.append(scene.clip(0, 255).astype(np.uint8))
    empty = Background(frames)
    for number, frame in enumerate(frames):
        wanted = np.zeros((90, 120), bool)
        wanted[20:60, 30:45] = number < 8
        assert np.mean(empty.separated(frame)[0] != wanted) < 0.02


def test_images_slower_videos_and_late_ones_are_tracked_together(site, cli):
    scenario, folder, true = site
    rate = 1 / scenario.time.step
    Path("v/c0").mkdir(parents=True)
    for number, picture in enumerate(pictures(folder / "c0.mp4")):
        if number % 7:
            cv2.imwrite(f"v/c0/frame_{number:03}.png", picture)
    rewrite("v/c1.avi", pictures(folder / "c1.mp4")[::2], rate / 2)
    rewrite("v/C2.AVI", pictures(folder / "c2.mp4")[10:], rate)
    shutil.copy(folder / "c3.mp4", "v")
    write("s.toml", to_toml(camnet.load(scenario, {"cameras.c2.phase": 10 / rate})))
    true.truth.to_csv("t.csv", index=False)
    cli("track", "s.toml", "--videos", "v", "--truth", "t.csv", "--overlay", "--out", "o")
    assert json.loads(Path("o/summary.json").read_text())["mota"] > 0.7
    assert cv2.VideoCapture("o/overlay.mp4").get(cv2.CAP_PROP_FRAME_COUNT) >= FRAMES // 2
    assert camnet.load("o/scenario.toml").cameras[2].phase == 10 / rate


def test_the_slowest_camera_sets_the_moments_and_no_step_has_two():
    timelines = {0: Timeline(np.arange(30), 1 / 30, 0), 1: Timeline(np.arange(5), 0.1, 0.2)}
    found = align(timelines, Pacing([], 0.05, 2, on_steps=True))
    assert found.moments == [4, 6, 8, 10, 12] and found.wanted(0) == [6, 9, 12, 15, 18]
    found = align(timelines, Pacing([], 0.5, 1, on_steps=True))
    assert found.moments == [0, 1] and found.frames[1].tolist() == [MISSING, 3]


@pytest.mark.parametrize("fault", ["moved", "image_size"])
def test_a_camera_whose_pictures_change_is_named_and_the_others_go_on(site, fault):
    scenario, folder, _ = site
    shutil.copytree(folder, "v", ignore=shutil.ignore_patterns("c1.*"))
    Path("v/c1").mkdir()
    for number, frame in enumerate(pictures(folder / "c1.mp4")):
        changed = np.roll(frame, 20, axis=1) if fault == "moved" else frame[::2, ::2]
        cv2.imwrite(f"v/c1/{number}.jpg", changed if number >= FRAMES // 2 else frame)
    result = camnet.track(scenario, videos="v")
    assert result.health[["camera", "fault"]].to_numpy().tolist() == [["c1", fault]]
    assert result.trajectories.time.max() == pytest.approx((FRAMES - 1) * scenario.time.step)


@pytest.mark.parametrize("fault", ["is cut short", "cannot be read"])
def test_what_was_tracked_before_a_fault_is_kept(pair, cli, fault):
    scenario, folder = pair
    shutil.copytree(folder, "v")
    frames = pictures("v/c1.mp4")
    Path("v/c1.mp4").unlink()
    if fault == "is cut short":
        rewrite(file := Path("v/c1.avi"), frames, 1 / scenario.time.step)
        file.write_bytes(file.read_bytes()[: file.stat().st_size * FAULTY_FRAME // FEW_FRAMES])
    else:
        Path("v/c1").mkdir()
        for number, frame in enumerate(frames):
            cv2.imwrite(f"v/c1/{number}.jpg", frame)
        file = Path(f"v/c1/{FAULTY_FRAME}.jpg")
        file.write_bytes(file.read_bytes()[:2000])
    write("s.toml", to_toml(scenario))
    said = cli("track", "s.toml", "--videos", "v", "--out", "o", status=2)
    assert fault in said.splitlines()[-1] and "c1" in said.splitlines()[-1]
    last = pd.read_csv("o/trajectories.csv").time.max() / scenario.time.step
    assert FAULTY_FRAME - 3 <= last <= FAULTY_FRAME


def test_a_long_video_gives_the_same_people_without_being_held(pair, monkeypatch):
    scenario, folder = pair
    held = camnet.detect(scenario, videos=folder).pedestrians
    monkeypatch.setattr(videos, "HELD_BYTES", 0)
    assert len(held) and camnet.detect(scenario, videos=folder).pedestrians.equals(held)


def test_a_video_that_lacks_two_seconds_keeps_its_time(caplog):
    case = ROOT / "tests/cases/video-dropped-frames"
    found = camnet.track(case / "site.toml", truth=case / "truth.csv", videos=case / "videos")
    assert found.summary["mota"] > 0.85
    assert "c2.mp4: lacks 10 frames" in caplog.text and "10 of c0's 91" in caplog.text


def test_damaged_frames_are_counted_and_the_rest_are_used(site, caplog):
    scenario, folder, _ = site
    Path("v").mkdir()
    for name in ("c0.mp4", "c0 part 2.mp4"):
        shutil.copy(folder / "c0.mp4", Path("v") / name)
    rewrite(file := Path("v/c1.avi"), pictures(folder / "c1.mp4"), 1 / scenario.time.step)
    with file.open("r+b") as opened:
        opened.seek(file.stat().st_size // 2)
        opened.write(bytes(file.stat().st_size // 10))
    summary = camnet.detect(scenario, videos="v", views=["c0", "c1"]).summary
    assert 5 <= summary["damaged_frames"]["c1"] == FRAMES - summary["frames"] <= 6
    assert "stopped" not in summary and "are damaged" in caplog.text
    assert "passed over, as no camera's pictures: 'c0 part 2.mp4'" in caplog.text


def test_a_file_that_is_no_video_is_refused(pair):
    shutil.copytree(pair[1], "v")
    write("v/c0.mp4", "text")
    with pytest.raises(camnet.InputError, match=r"c0\.mp4: cannot be read as a video"):
        camnet.detect(pair[0], videos="v")


@pytest.mark.parametrize(("kind", "folder"), [("videos", "frames"), ("masks", "masks")])
def test_terraces_pictures_give_its_tracks(data, kind, folder):
    keys = {"metrics": {"region": [1.05, 1.2, 6, 6.3], "radius": 1}, "time.step": 0.04}
    terrace = data / "terrace"
    scenario = camnet.load(terrace / "scenario.toml", keys)
    found = camnet.track(scenario, truth=terrace / "identities.csv", **{kind: terrace / folder})
    assert found.summary["mota"] >= 0.92 and found.summary["idf1"] >= 0.92
    named = {int(file.stem) for file in (terrace / folder / "c1").iterdir()}
    assert len(named) > 250 < len(boxed := set(found.track_boxes["c1"].frame)) and boxed <= named


def test_large_pictures_are_reduced_but_their_masks_and_boxes_are_of_full_size(tmp_path):
    scenario = camnet.load(courtyard((1440, 810), {"time.steps": 12}), TWO_CAMERAS)
    scenario = render_videos(scenario, tmp_path)
    _, shots, _ = next(iter(FrameSearch(scenario, None, tmp_path)))
    assert shots[0].mask.shape == (270, 480)
    found = camnet.detect(scenario, videos=tmp_path, save_masks=Path("m")).pedestrians
    again = camnet.detect(scenario, "m").pedestrians
    assert camnet.score(found, again, radius=0.3)["moda"] > 0.85

    camnet.track(scenario, videos=tmp_path).save("o")
    result = camnet.read_result("o")
    frame, _, *box = result.track_boxes["c0"].iloc[-1]
    left, top, width, height = np.int_(box)
    mask = cv2.imread(f"m/c0/{frame - 1:.0f}.png", cv2.IMREAD_GRAYSCALE)
    assert (mask[max(top, 0) : top + height, max(left, 0) : left + width] > 0).mean() > 0.2
    assert "feature_0" in result.detections


def test_far_people_keep_their_pixels():
    rig = Deployment(camnet.load("ring8")).rig
    assert [lens.size for lens in rig.reduced(270).lenses] == [(1920, 1080)] * 8


@given(arrays(np.uint8, st.tuples(st.integers(1, 48), st.just(3), st.just(2), st.just(3))))
def test_the_backgrounds_median_is_that_of_sorting(samples):
    assert (background._median(samples) == np.sort(samples, axis=0)[len(samples) // 2]).all()
