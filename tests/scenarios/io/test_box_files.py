"""Every format of boxes gives the same detections, in `track` and live. Bad ones are refused."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, write

import camnet
from camnet.scenarios.writing import to_toml

SIZE = np.array([1280, 720])
OPTICS = {"angle": 70, "depth": 14, "height": 3, "tilt": 25, "image_size": SIZE.tolist()}
SITE = {
    "area.bounds": [0, 0, 10, 10],
    "cameras": [
        {"name": "door", "position": [0, 5], "heading": 0, **OPTICS},
        {"name": "View_002", "position": [5, 0], "heading": 90, **OPTICS},
    ],
}
CAMERAS = ["door", "View_002"]
BOX, FEATURES = ["left", "top", "width", "height"], ["feature_0", "feature_1", "feature_2"]


def recorded():
    """A person in each camera in frames 1 to 8 but 4, and a car; pixels count from 0."""
    rows = [
        [frame, camera, 500.5 + 9 * frame + 140 * n, 170.25, 80, 240, 0.95 - frame / 64, "person"]
        for frame in (1, 2, 3, 5, 6, 7, 8)
        for n, camera in enumerate(CAMERAS)
    ]
    rows.append([2, "door", 100, 300, 300, 150, 0.5, "car"])
    table = pd.DataFrame(rows, columns=["frame", "camera", *BOX, "score", "class"])
    table[FEATURES] = np.random.default_rng(0).integers(-8, 8, (len(table), 3)) / 8
    return table


BOXES = recorded()
PEOPLE = BOXES.query("`class` == 'person'")


def numbered(rows, first):
    return rows["class"].map({"person": first, "car": first + 2})


def mot_rows(rows):
    ten = [rows.frame, -1, rows.left + 1, rows.top + 1, rows.width, rows.height, rows.score]
    return np.column_stack(np.broadcast_arrays(*ten, numbered(rows, 0), -1, -1))


def write_mot(rows, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, mot_rows(rows), "%.10g", ",")


def write_npy(rows, path):
    np.save(path, np.column_stack([mot_rows(rows), rows[FEATURES]]).astype(np.float32))


def coco(rows, image=int, first=1):
    return [
        {"image_id": image(row.frame), "category_id": kind, "bbox": box, "score": row.score}
        for row, kind, box in zip(
            rows.itertuples(), numbered(rows, first), rows[BOX].to_numpy().tolist(), strict=True
        )
    ]


def coco_data_set(rows):
    return {
        "images": [{"id": 100 - n, "file_name": f"day2/{n:06}.jpg"} for n in range(1, 9)],
        "categories": [{"id": 5, "name": "Person"}, {"id": 7, "name": "car"}],
        "annotations": coco(rows, lambda frame: 100 - frame, 5),
    }


def write_yolo(rows, name, tail="{score}", shift=0):
    for row, kind in zip(rows.itertuples(), numbered(rows, 0), strict=True):
        sizes = np.array([row.width, row.height])
        cells = [kind, *((row.left, row.top) + sizes / 2) / SIZE, *sizes / SIZE]
        (path := Path(name.format(row.frame + shift))).parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            print(*cells, tail.format(score=row.score), file=file)


def corners(rows, names=("x1", "y1", "x2", "y2")):
    edges = rows.left, rows.top, rows.left + rows.width, rows.top + rows.height
    return rows.drop(columns=BOX).assign(**dict(zip(names, edges, strict=True)))


def dump(document, path):
    write(path, json.dumps(document))


WRITERS = {
    "mot": lambda rows, c: write_mot(rows, f"in/{c}.txt"),
    "mot sequences": lambda rows, c: write_mot(rows, f"in/{c}/det/det.txt"),
    "mot in folders": lambda rows, c: write_mot(rows, f"in/{c}/{c}.txt"),
    "npy": lambda rows, c: write_npy(rows, f"in/{c}.npy"),
    "coco": lambda rows, c: dump(coco(rows), f"in/{c}.json"),
    "coco from 0": lambda rows, c: dump(coco(rows, "cam2_{:05}".format, 0), f"in/{c}.json"),
    "coco data set": lambda rows, c: dump(coco_data_set(rows), f"in/{c}.json"),
    "yolo": lambda rows, c: write_yolo(rows, f"in/{c}/{{:06}}.txt"),
    "yolo from 0": lambda rows, c: write_yolo(rows, f"in/{c}/{{}}.txt", shift=-1),
    "yolo tracks": lambda rows, c: write_yolo(rows, f"in/{c}/labels/v2_{{}}.txt", "{score} 17"),
    "yolo videos": lambda rows, c: write_yolo(rows, f"in/labels/{c}_{{}}.txt"),
    "yolo poses": lambda rows, c: write_yolo(rows, f"in/{c}/{{}}.txt", "0.5 " * 51 + "{score}"),
}


def write_all(form, boxes=BOXES):
    Path("in").mkdir(exist_ok=True)
    for camera, rows in boxes.groupby("camera"):
        WRITERS[form](rows, camera)
    return "in"


def assert_people(result, *columns):
    seen, columns = result.detections, [*BOX, *columns]
    assert list(seen.columns) == ["time", "camera", "x", "y", *columns]
    assert seen["camera"].tolist() == PEOPLE["camera"].tolist()
    assert_close(seen[columns], PEOPLE[columns].to_numpy(), 1e-5)
    assert_close(seen["time"], (PEOPLE["frame"] - 1) / 4, 1e-9)


@pytest.mark.parametrize("form", WRITERS)
def test_each_tools_files_give_the_same_detections(form, caplog):
    result = camnet.track(SITE, write_all(form))
    assert_people(result, "score", *FEATURES * (form == "npy"))
    assert list(result.summary["other_classes"].values()) == [1]
    assert "Left out of in: boxes of class" in caplog.text


TIMED = BOXES.assign(frame=(BOXES.frame - 1) / 4).rename(columns={"frame": "time"})
TABLES = {
    "sizes": TIMED,
    "corners": corners(TIMED),
    "typed by hand": TIMED.replace({"person": " Ｐerson."}),
    "numbers from 0": TIMED.assign(**{"class": numbered(TIMED, 0)}),
    "numbers from 1": TIMED.assign(**{"class": numbered(TIMED, 1) * 1.0}, name="a.jpg"),
    "yolov5": corners(TIMED, ("xmin", "ymin", "xmax", "ymax")).assign(
        name=TIMED["class"], **{"class": numbered(TIMED, 4)}
    ),
    "supervision": corners(TIMED, ("x_min", "y_min", "x_max", "y_max"))
    .assign(class_id=numbered(TIMED, 0), tracker_id="")
    .rename(columns={"class": "class_name", "score": "confidence"}),
}


@pytest.mark.parametrize("form", TABLES)
def test_a_table_gives_the_same_detections_and_tracks_live(form):
    result, live = camnet.track(SITE, TABLES[form]), camnet.LiveTracker(SITE)
    assert_people(result, "score", *FEATURES)
    for (time, camera), rows in TABLES[form].groupby(["time", "camera"]):
        live.update(time, camera, rows)
    last = result.trajectories.query("time == 1.75")
    assert len(last) and live.other_classes == result.summary["other_classes"]
    assert_close(live.tracks().drop(columns="target"), last.drop(columns="target"), 1e-9)


def test_saved_detections_give_the_same_tracks():
    first = camnet.track(SITE, write_all("npy"))
    first.save("r")
    again = camnet.track("r/scenario.toml", "r/used-detections.csv")
    pd.testing.assert_frame_equal(again.detections, first.detections, check_exact=True)
    pd.testing.assert_frame_equal(again.tracks, first.tracks, check_exact=True)


@pytest.mark.parametrize("score", [-1, 1])
def test_placeholders_are_no_scores(score):
    assert_people(camnet.track(SITE, write_all("mot", BOXES.assign(score=score))))


@pytest.mark.parametrize("tail", ["", "3"])
def test_yolo_labels_with_no_confidence(tail):
    for camera, rows in BOXES.groupby("camera"):
        write_yolo(rows, f"in/{camera}/{{}}.txt", tail)
        write(f"in/{camera}/classes.txt", "pedestrian\nbus\ncar\n")
    result = camnet.track(SITE, "in")
    assert_people(result)
    assert result.summary["other_classes"] == {"car": 1}


def test_what_one_camera_lacks_is_used_of_none(caplog):
    write_all("npy", BOXES.query("camera == 'door'"))
    write_all("mot", BOXES.query("camera != 'door'").assign(score=-1))
    assert_people(camnet.track(SITE, "in"))
    assert "View_002.txt: line 1: has no score" in caplog.text
    assert "View_002.txt: line 1: has no features" in caplog.text


def test_each_format_numbers_its_own_classes():
    write_all("yolo", BOXES.query("camera == 'door'"))
    write_all("coco", BOXES.query("camera != 'door'"))
    assert_people(camnet.track(SITE, "in"), "score")


def test_a_file_is_named_after_a_camera_as_loosely_as_a_row_is():
    write_all("mot", BOXES.replace({"door": "01"}))
    cameras = [SITE["cameras"][0] | {"name": "1"}, SITE["cameras"][1]]
    assert set(camnet.track(SITE | {"cameras": cameras}, "in").detections.camera) == {
        "1",
        "View_002",
    }


def test_two_cameras_never_share_a_file():
    write_all("mot")
    cameras = [*SITE["cameras"], SITE["cameras"][1] | {"name": "Door"}]
    with pytest.raises(camnet.InputError, match="camera 'Door' has no file"):
        camnet.track(SITE | {"cameras": cameras}, "in")


def test_a_cameras_folder_with_no_boxes_in_it_is_refused():
    write_all("yolo", BOXES.query("camera == 'door'"))
    Path("in/View_002/img1").mkdir(parents=True)
    with pytest.raises(camnet.InputError, match="View_002: holds 'img1'; a camera's folder must"):
        camnet.track(SITE, "in")


def test_one_cameras_labels_and_an_empty_frame():
    write_yolo(BOXES.query("camera == 'door'"), "labels/clip_{}.txt")
    assert len(camnet.track(SITE, "labels", camera="door").detections) == 7
    blank = pd.DataFrame({"time": [2.5], "camera": "door"})
    result = camnet.track(SITE, pd.concat([TIMED, blank]))
    assert_people(result, "score", *FEATURES)
    assert result.over_time["time"].max() == 2.5


def test_other_classes_can_be_chosen(refusal):
    command = "track", write("site.toml", to_toml(camnet.load(SITE), False)), "--detections"
    assert "only boxes of class 2 (1); say which classes are people with --classes" in refusal(
        *command, write_all("yolo videos", BOXES.tail(1))
    )
    seen = camnet.track(SITE, TIMED, classes="CAR").detections
    assert seen[BOX].to_numpy().tolist() == [[100, 300, 300, 150]]


def ragged(path):
    np.save(path, np.array([np.zeros(12), np.zeros(13)], object), allow_pickle=True)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-8])


ENTRY = {"image_id": 1, "bbox": [500, 170, 80, 240]}
ROW = [1, -1, 500, 170, 80, 240, 0.9, -1, -1, -1]


@pytest.mark.parametrize(
    ("form", "file", "content", "cause"),
    [
        ("npy", "door.npy", ragged, "holds Python objects, which need pickle"),
        ("npy", "door.npy", "\x80\x04", "perhaps a pickle"),
        ("npy", "door.npy", cut_short, "cut short"),
        ("npy", "door.npy", lambda path: np.save(path, np.ones(7)), r"the shape \(7,\)"),
        ("npy", "door.npy", lambda path: np.save(path, [[*ROW, np.nan]]), "row 0: has 0 of the"),
        ("npy", "View_002.npy", lambda path: np.save(path, [[*ROW, 1]]), "1 features .* has 3"),
        ("mot", "door.txt", "1,-1,500,170,80,240,1\n2,-1,9000,1,80,240,1", "line 2: .*far outside"),
        ("coco", "door.json", "[{", "is not valid JSON"),
        ("coco", "door.json", {"boxes": []}, "holds no boxes"),
        ("coco", "door.json", [ENTRY, {"image_id": 2}], "entry 2: has no bbox"),
        ("coco", "door.json", [ENTRY | {"bbox": [1, 2, 3]}], "entry 1: bbox must be a list of 4"),
        ("coco", "door.json", [ENTRY | {"image_id": "first"}], "first: has no frame number"),
        ("coco", "door.json", [ENTRY | {"feature": [1] * n} for n in (2, 3)], "2: has 3 features"),
        ("yolo", "door/000001.txt", "0 500 170 80 240", "line 1: .*this is in pixels"),
        ("yolo", "door/000001.txt", "0" + " 0.5" * 12, "line 1: .*is not a YOLO box"),
        ("yolo", "door/1.txt", "", "is frame 1, and so is 000001.txt"),
    ],
)
def test_bad_files_are_refused_with_the_cause(form, file, content, cause):
    path = Path(write_all(form), file)
    if callable(content):
        content(path)
    else:
        write(path, content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(camnet.InputError, match=f"^in/{file}: .*{cause}"):
        camnet.track(SITE, "in")


@pytest.mark.parametrize("form", ["mot", "yolo"])
@pytest.mark.parametrize(
    "shape",
    [
        {"polygon": [[0, 0], [9, 0], [9, 9]]},
        {"position": [0, 5], "heading": 0, "angle": 70, "depth": 14},
    ],
)
def test_boxes_need_a_calibration(form, shape):
    with pytest.raises(camnet.InputError, match=r"^in/door.*camera 'door' has no calibration"):
        camnet.track(SITE | {"cameras": [{"name": "door", **shape}]}, write_all(form))


def test_a_table_with_features_of_unequal_length_is_refused():
    with pytest.raises(camnet.InputError, match="row 3: has 2 of the table's 3 features"):
        camnet.track(SITE, TIMED.assign(feature_2=TIMED.feature_2.where(TIMED.index != 3)))


def test_a_live_frame_of_bad_boxes_changes_nothing():
    live, rows = camnet.LiveTracker(SITE), TIMED.query("time == 0.25 and camera == 'door'")
    live.update(0, "door", rows.head(1))
    for bad, cause in [
        (rows.drop(columns="feature_2"), "has 2 features for each box, but earlier frames had 3"),
        (rows.assign(left=9000), "far outside"),
        (rows.assign(height=-5), "has no size"),
        (rows.assign(top=np.nan), "top is empty"),
    ]:
        with pytest.raises(camnet.InputError, match=cause):
            live.update(0.25, "door", bad)
    assert live.dropped == {}
    live.update(0.25, "door", rows.assign(width=0))
    assert live.dropped == {"boxes with no size": 2}


def test_real_features_come_with_the_same_boxes(data):
    rig = camnet.load(
        data / "cmc/rig.toml", {"cameras.*.enabled": False, "cameras.c1.enabled": True}
    )
    plain, rich = (
        camnet.track(rig, data / "cmc/cmc2" / folder).detections
        for folder in ("fairmot", "fairmot-features")
    )
    assert rich.shape[1] == plain.shape[1] + 128 and abs(len(rich) - len(plain)) <= 2
    assert_close(rich[[*BOX, "score"]].mean(), plain[[*BOX, "score"]].mean(), 0.5)
