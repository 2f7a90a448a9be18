"""The editor's server and its saving, without a browser."""

import io
import threading
import time
from pathlib import Path

import httpx
import pytest
from helpers import write
from PIL import Image

import camnet
from camnet.experiments.editor.desk import Desk
from camnet.experiments.editor.server import listen, server_of
from camnet.scenarios.loading import PRESETS

ROOM = """\
# My room
seed = 7  # lucky

[area]
bounds = [0, 0, 10, 8]
walls = [
    [[5, 0], [5, 3]],  # the shelf
    [[1, 7], [2, 7]],  # the desk
]

# By the door
[[cameras]]
position = [0, 0]  # high up
Heading = 45
angle = 60
depth = 12

# By the window
[[cameras]]
position = [10, 8]
heading = 225
angle = 60
depth = 12

# Over the till
[[cameras]]
name = "till"
polygon = [[6, 0], [10, 0], [10, 3]]

# Cables
[network]
links = [["c0", "c1"], ["c1", "till"]]
loss = 0.1  # measured
"""


class Page:
    """Makes the requests that the page does."""

    def __init__(self, name):
        self.desk = Desk(name, camnet.load(name))
        listening = listen(0)
        self.server = server_of(self.desk, listening)
        threading.Thread(target=self.server.run, args=[[listening]], daemon=True).start()
        address = f"http://127.0.0.1:{listening.getsockname()[1]}"
        self.client = httpx.Client(
            base_url=address, headers={"X-Camnet": "1"}, trust_env=False, timeout=60
        )
        self.sketch = self.client.get("/api/state").json()["sketch"]

    def __del__(self):
        self.server.should_exit = True

    def post(self, action, status=200, **body):
        response = self.client.post(f"/api/{action}", json=body)
        assert response.status_code == status, response.text
        return response.json()

    def edit(self):
        return self.post("edit", sketch=self.sketch)

    def keys(self, index):
        return self.sketch["cameras"][index]["keys"]


@pytest.fixture
def room():
    return Page(write("room.toml", ROOM))


def saved(page, **body):
    assert page.edit()["problems"] == {}
    page.post("save", **body)
    return Path(body.get("name", "room.toml")).read_text("utf-8")


def test_saving_changes_only_what_was_edited(room):
    assert saved(room) == ROOM
    room.keys(0).update(position=[1.5, 0], heading=50)
    room.sketch["walls"][0][1] = [5, 4]
    expected = ROOM.replace("[0, 0]  #", "[1.5, 0]  #").replace("= 45", "= 50")
    assert saved(room) == expected.replace("[5, 3]", "[5, 4]")


@pytest.mark.parametrize("gone", [0, 1, 2])
def test_removing_renaming_and_adding_keep_links_and_comments(room, gone):
    room.sketch["cameras"].append({"id": 3, "keys": room.keys(1) | {"name": "new"}})
    room.keys(2)["name"] = "<img src=x>"
    del room.sketch["cameras"][gone]
    room.sketch["walls"].append([[7, 7], [8, 7]])
    text, scenario = saved(room), camnet.load("room.toml")
    names = [name for index, name in enumerate(["c0", "c1", "<img src=x>", "new"]) if index != gone]
    assert [camera.name for camera in scenario.cameras] == names
    assert len(scenario.network.links) == [2, 1, 2][gone] and len(scenario.area.walls) == 3
    for comment in ("My room", "lucky", "the shelf", "the desk", "Over the till", "measured"):
        assert f"# {comment}" in text
    assert "# Cables\n[network]" in text and "# By the window" in text
    room.post("undo")
    room.post("save")
    assert camnet.load("room.toml").cameras == camnet.load(write("old.toml", ROOM)).cameras


@pytest.mark.parametrize(
    "text",
    [
        'base = "ring8"\n',
        'base = "ring8"\n[cameras.c1]\nheading = 80\n[tracker]\npd = 0.5\n',
        "\ufeffarea.bounds = [0, 0, 9, 9]\r\n[layout]\r\ncount = 3\r\n",
        "cameras = [{position=[0,0], heading=9, angle=60, depth=9}]\n[area]\nbounds = [0, 0, 9, 9]",
    ],
)
def test_any_way_of_giving_cameras_can_be_saved(text):
    page = Page(write("room.toml", text))
    before = camnet.load("room.toml")
    page.keys(0)["heading"] = 33
    page.sketch["walls"] = [[[4, 4], [5, 4]]]
    saved(page)
    after = camnet.load(before, {"cameras.c0.heading": 33, "area.walls": page.sketch["walls"]})
    assert camnet.load("room.toml").model_dump() == after.model_dump()


def test_a_file_that_changed_on_disk_is_written_only_when_asked(room):
    write("room.toml", theirs := ROOM.replace(', ["c1", "till"]', ""))
    room.keys(0)["angle"] = 70
    room.edit()
    room.post("save", 409)
    assert Path("room.toml").read_text() == theirs
    assert saved(room, anyway=True) == theirs.replace("angle = 60", "angle = 70", 1)


def test_a_preset_is_saved_as_a_new_file_here_and_nowhere_else():
    page, preset = Page("office"), PRESETS["office"].read_text()
    write("taken.toml", "mine")
    for name in ("taken.toml", "../out.toml", str(Path("out.toml").absolute()), ""):
        page.post("save", 400, name=name)
    page.keys(0)["depth"] = 9
    assert saved(page, name="new.toml") == preset.replace("depth = 16", "depth = 9", 1)
    assert sorted(path.name for path in Path().iterdir()) == ["new.toml", "taken.toml"]
    assert (PRESETS["office"].read_text(), Path("taken.toml").read_text()) == (preset, "mine")


def test_an_invalid_edit_is_kept_named_and_never_saved(room):
    room.keys(0)["angle"], room.keys(1)["name"], room.sketch["walls"][1] = 200, "c0", "3, x"
    state = room.edit()
    assert set(state["problems"]) == {"camera.0.angle", "camera.0.name", "camera.1.name", "wall.1"}
    assert state["sketch"]["walls"][1] == "3, x"
    room.post("save", 400)
    assert room.post("undo")["problems"] == {} and Path("room.toml").read_text() == ROOM


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.test:8123"},
        {"Origin": "http://example.test"},
        {"Origin": "http://127.0.0.1:9"},
        {"Origin": "null"},
    ],
)
def test_other_origins_and_host_names_are_refused(room, headers):
    assert room.client.get("/api/state", headers=headers).status_code == 403
    assert room.client.post("/api/save", json={}, headers=headers).status_code == 403


def test_it_listens_on_loopback_alone():
    with listen(0) as listening:
        assert listening.getsockname()[0] == "127.0.0.1"


def test_a_floor_plan_beside_the_scenario_opens_with_it(room):
    Image.new("RGB", (40, 20), "red").save("plan.jpg")
    assert room.client.post("/api/image?name=x.png", content=b"<svg/>").status_code == 400
    room.client.post("/api/image?name=plan.jpg", content=Path("plan.jpg").read_bytes())
    room.post("save")
    assert 'image = "plan.jpg"' in Path("room.toml").read_text()
    assert Image.open(io.BytesIO(Page("room.toml").client.get("/api/plan.png").content)).size == (
        40,
        20,
    )


def test_work_can_be_cancelled_at_once_and_changes_nothing():
    page = Page("office")
    assert (
        page.post("optimize", tracker="mtic", free="heading,position", objective="error")["work"]
        == "Optimising"
    )
    while not page.desk.worker.progress and page.desk.worker.is_busy:
        time.sleep(0.05)
    state = page.post("cancel")
    assert (state["work"], state["sketch"], state["notice"]) == ("", page.sketch, "")


def test_a_patterns_cameras_stay_put_when_the_bounds_change():
    text = "[area]\nbounds = [0, 0, 9, 9]\n[layout]\ncount = 4\n\n# Mine\n[tracker]\npd = 0.5\n"
    page = Page(write("room.toml", text))
    cameras = camnet.load("room.toml").cameras
    page.sketch["bounds"][2] = 12
    assert "# Mine\n[tracker]" in saved(page)
    assert camnet.load("room.toml").cameras == cameras


def test_a_walls_comments_stay_with_it():
    rows = "[[1, 7],  # left\n [2, 7]],  # the desk"
    page = Page(write("room.toml", ROOM.replace("[[1, 7], [2, 7]],  # the desk", rows)))
    page.sketch["walls"] = [[[1, 6], [2, 6]]]
    text = saved(page)
    assert rows.replace("7", "6") in text and "shelf" not in text


@pytest.mark.parametrize(
    "outages",
    [
        'outages = [\n  { camera = "c0" },\n  { camera = "till", start = 3 },  # fuse\n]\n',
        '[[network.outages]]\ncamera = "c0"\n'
        '[[network.outages]]\ncamera = "till"  # fuse\nstart = 3\n',
    ],
)
def test_the_files_own_outages_are_renamed_in_place(room, outages):
    write("room.toml", ROOM + outages + "\n# Mine\n[tracker]\npd = 0.5\n")
    room.keys(2)["name"] = "shop"
    del room.sketch["cameras"][0]
    text = saved(room, anyway=True)
    assert "# fuse" in text and "# Mine\n[tracker]" in text
    assert [(o.camera, o.start) for o in camnet.load("room.toml").network.outages] == [("shop", 3)]


def test_the_last_outage_does_not_take_the_next_tables_comment_with_it():
    outage = '[[network.outages]]\ncamera = "c0"\n\n# Mine\n[tracker]\npd = 0.5\n'
    page = Page(write("room.toml", ROOM + outage))
    del page.sketch["cameras"][0]
    assert "# Mine\n[tracker]" in saved(page)
    assert camnet.load("room.toml").network.outages == ()
