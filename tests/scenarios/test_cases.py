"""Small files that are modelled on real tools' output, each with the right result."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, assert_close, write

import camnet

TRACK = "track", "site.toml", "--truth", "truth.csv", "--detections"
FIRST_PLACES = [[2.1, 3.3], [8.5, -1.2]]


def enter(case):
    shutil.copytree(ROOT / "tests" / "cases" / case, ".", dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("case", "truth", "estimates", "scenario", "right"),
    [
        ("class-in-column-8", "gt1.txt", "far.txt", "site.toml", {"recall": 0}),
        ("class-in-column-8", "gt1.txt", "boxes.txt", "site.toml", {"mota": 1}),
        ("mot-results", "truth.csv", "result-conf0.txt", "pinhole.toml", {"recall": 1}),
        ("mot-results", "truth.csv", "header-x-y-left.csv", "pinhole.toml", {"modp": 1}),
        ("mot17-distractor", "gt.txt", "tracker.txt", "site.toml", {"mota": 1, "fdr": 0}),
        ("id-column", "truth.csv", "tracks.csv", None, {"id_switches": 2, "idf1": 0.5}),
        ("truth-other-rate", "truth.csv", "tracks.csv", None, {"recall": 1, "mota": 1}),
        ("empty-tracker-file", "gt.txt", "tracker.txt", "site.toml", {"recall": 0, "mota": 0}),
    ],
)
def test_scores(case, truth, estimates, scenario, right):
    enter(case)
    found = camnet.score(truth, estimates, scenario=scenario)
    assert {name: found[name] for name in right} == right


@pytest.mark.parametrize(
    ("case", "arguments", "cause"),
    [
        ("aicity-columns", [*TRACK, "track1.txt"], "AI City"),
        ("normalised-boxes", [*TRACK, "boxes.txt"], "fractions of the image"),
        ("thousands-commas", ["track", "site.toml", "--detections", "detections.csv"], "thousands"),
        (
            "truth-name-mismatch",
            [*TRACK, "detections.csv", "--starts", "starts.csv"],
            "'ana' where",
        ),
        ("eth-obsmat", ["run", "site.toml"], "targets.columns frame,id,x,z,y"),
    ],
)
def test_refusals(refusal, case, arguments, cause):
    enter(case)
    assert cause in refusal(*arguments)


@pytest.mark.parametrize(
    ("case", "detections"), [("wall-clock-times", "detections.csv"), ("empty-camera-file", "boxes")]
)
def test_two_people_are_tracked(case, detections):
    enter(case)
    result = camnet.track("site.toml", detections)
    assert (result.tracks.target.nunique(), result.detections.time.nunique()) == (2, 12)


def test_ai_city_columns_are_read_once_they_are_named():
    enter("aicity-columns")
    scenario = camnet.load("site.toml", {"cameras.gate.name": "1"})
    columns = "camera,id,frame,left,top,width,height,x,y"
    summary = camnet.track(scenario, "track1.txt", truth="truth.csv", columns=columns).summary
    assert summary["mota"] > 0.8 and summary["matched_error"] < 0.15


def test_synonyms_give_the_same_error():
    enter("column-synonyms")
    summary = camnet.track("site.toml", "detections.csv", "starts.csv", "truth.csv").summary
    assert summary["mean_error"] == pytest.approx(0.0599, abs=1e-4)


@pytest.mark.parametrize(
    ("case", "changes"),
    [
        ("petrack-text", {"time.step": 0.125}),
        ("eth-obsmat", {"time.step": 0.125, "targets.columns": "frame,id,x,z,y,vx,vz,vy"}),
        (
            "eth-obsmat",
            {"targets.columns": ["frame", "id", "x", "z", "y"], "targets.frame_rate": 24},
        ),
    ],
)
def test_recorded_paths_keep_their_pace(case, changes):
    enter(case)
    paths = camnet.run(camnet.load("site.toml", changes)).truth.groupby("target")
    assert_close(paths[["x", "y"]].first(), FIRST_PLACES, 1e-9)
    assert_close(paths.time.max() - paths.time.min(), 2.75, 1e-9)


def test_motchallenges_frame_1_is_a_videos_first_frame(cli, monkeypatch):
    monkeypatch.setattr("camnet.experiments.plots.detector.save_detection_plots", lambda *_: [])
    enter("mot-frame-one")
    cli("detect", "two.toml", "--videos", "videos", "--truth", "videos-gt.txt", "--out", "o")
    assert pd.read_json("o/summary.json", typ="series").moda == 1
    again = cli("score", "--truth", "videos-gt.txt", "--estimates", "o/pedestrians.csv", "--json")
    assert json.loads(again)["moda"] == 1


def test_motchallenges_pixels_count_from_1(data):
    rows = np.loadtxt(data / "pets2009/gt.txt", delimiter=",")
    np.savetxt("boxes.txt", rows[:, :7], "%g", ",")
    scenario, world = data / "pets2009/scenario.toml", data / "pets2009/gt.txt"
    found = camnet.score(world, "boxes.txt", scenario=scenario, camera="View_001")
    assert found["recall"] == 1 and found["matched_error"] < 0.06


@pytest.mark.parametrize(
    "tail",
    [
        "",
        ",-1,-1,-1",
        ",0,0,0",
        ",0,-1,-1",
        ",1,0.7,-1",
        ",1,1,",
        ",-1,-1,-1,",
        ",0,2,-1",
        ",0.87,0,-1",
    ],
)
def test_placeholders_and_classes_are_not_positions(tail):
    enter("class-in-column-8")
    rows = np.loadtxt("gt1.txt", delimiter=",")[:, :7]
    np.savetxt("e.txt", rows, "%g", ",", newline=tail + "\n")
    assert camnet.score("truth.csv", "e.txt", scenario="site.toml")["mota"] == 1


@pytest.mark.parametrize(
    ("folder", "conf", "kind", "mota"),
    [
        ("MOT17", 0, 12, 1),  # a reflection is a distractor
        ("MOT17", 0, 3, 0.5),  # a car is not, and nor is a pedestrian who is marked "ignore"
        ("MOT17", 0, 1, 0.5),
        ("MOT17", 1, 3, 0.5),
        ("MOT17", 0, 6, 0.5),
        ("MOT20", 0, 6, 1),
    ],
)
def test_classes_count_as_in_trackeval(folder, conf, kind, mota):
    enter("mot17-distractor")
    rows = np.loadtxt("gt.txt", delimiter=",")
    rows[rows[:, 7] == 7, 6:8] = conf, kind
    np.savetxt(truth := f"{folder}-02.txt", rows, "%g", ",")
    assert camnet.score(truth, "tracker.txt", scenario="site.toml")["mota"] == mota


@pytest.mark.parametrize(
    ("labels", "results", "mota"),
    [
        (["1100,325,80,200,0,7", "903,125,480,400,0,9"], ["2,1103,325,80,200"], 1),  # an occluder
        (["1100,150,20,50,0,7"], ["2,1100,154,20,50"], 1),  # far away, where a pixel is metres
        (["1100,325,80,200,0,7"], ["2,1100,445,80,80"], 0),  # the same feet, but an IoU of 0.4
        ([], ["2,1920,400,0,50"], 0),
        ([], ["-1,100,459,80,200", "-1,1500,459,80,200"], -1),
    ],
)
def test_boxes_beside_a_matched_pedestrian(labels, results, mota):
    enter("mot17-distractor")
    labels, results = ["638,459,80,200,1,1", *labels], ["1,638,459,80,200", *results]
    write("gt.txt", "".join(f"1,{n},{row},1\n" for n, row in enumerate(labels)))
    write("e.txt", "".join(f"1,{row},1,-1,-1,-1\n" for row in results))
    assert camnet.score("gt.txt", "e.txt", scenario="site.toml")["mota"] == mota


def test_a_confidence_in_percent_is_not_an_ai_city_height():
    enter("mot17-distractor")
    write("gt.txt", "1,1,638,459,80,200,1,1,1\n2,1,639,459,80,200,1,1,1\n")
    write("e.txt", "1,1,638,459,80,200,87,-1,-1\n2,1,639,459,80,200,100,-1,-1\n")
    assert camnet.score("gt.txt", "e.txt", scenario="site.toml")["mota"] == 1
    write("e.txt", "1,1,1,638,459,40,87,-1,-1\n1,1,2,639,459,40,87,-1,-1\n")
    with pytest.raises(camnet.InputError, match="AI City"):
        camnet.score("gt.txt", "e.txt", scenario="site.toml")


def test_an_unconfirmed_estimate_makes_no_switch_and_earns_no_identity():
    truth = {"frame": range(4), "id": 1, "x": 0, "y": 0}
    found = camnet.score(truth, truth | {"id": [-1, -1, 5, 5]})
    assert (found["mota"], found["id_switches"], found["idf1"]) == (1, 0, 0.5)


def test_track_leaves_out_estimates_on_distractors():
    enter("mot17-distractor")
    result = camnet.track("site.toml", "tracker.txt", truth="gt.txt")
    assert result.tracks.target.nunique() == 3 and result.summary["mota"] > 0.8


def test_frames_that_count_from_0_meet_motchallenges():
    write("gt.txt", "".join(f"{n + 1},1,-1,-1,-1,-1,1,{n},5,0\n" for n in range(5)))
    write("e.csv", "frame,id,x,y\n" + "".join(f"{n},1,{n},5\n" for n in range(5)))
    write("e.txt", "".join(f"{n},1,-1,-1,-1,-1,1,{n},5,0\n" for n in range(5)))
    assert [camnet.score("gt.txt", file)["mota"] for file in ("e.csv", "e.txt")] == [1, 1]


def test_boxes_of_another_image_size_are_refused():
    enter("class-in-column-8")
    rows = np.loadtxt("boxes.txt", delimiter=",")
    rows[:, 2:6] *= 2
    np.savetxt("4k.txt", rows, "%g", ",")
    with pytest.raises(camnet.InputError, match="outside the camera's image of 1920 x 1080"):
        camnet.score("truth.csv", "4k.txt", scenario="site.toml")
