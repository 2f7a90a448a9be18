"""Editing a layout on the editor's page, in Chromium."""

import io
from pathlib import Path

import numpy as np
import pytest
from browsing import (
    PATTERN,
    SMALL,
    at,
    choose,
    click_corners,
    drag,
    save,
    settle,
    type_in,
)
from helpers import write
from PIL import Image
from playwright.sync_api import expect

import camnet


def choose_plan(page, file):
    page.locator("#image").set_input_files(file)
    expect(page.locator("#image")).to_have_value("")
    settle(page)


def plan_shown(page):
    """The pixels of the floor plan on the map."""
    image = page.locator("#map image")
    expect(image).to_be_visible()
    png = page.request.get(page.url + image.get_attribute("href")).body()
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))


def test_drag_a_camera_see_the_coverage_change_save_and_run(page):
    coverage = page.locator("#coverage")
    before = coverage.inner_text()
    drag(page, '[data-camera-id="0"] circle', 60, -120)
    expect(coverage).not_to_have_text(before)  # while the button is still down
    page.mouse.up()
    drag(page, '[data-grip="heading"]', -20, 40)
    page.mouse.up()
    camera = save(page).cameras[0]
    assert camera.position[1] > 1 and camera.heading > 270
    assert "# the first" in Path("room.toml").read_text()

    assert camnet.run("room.toml").summary["mean_error"] > 0
    rated = camnet.rate("room.toml", 0).summary["coverage"]
    assert float(coverage.get_attribute("data-value")) == rated

    expect(page.locator("#cameras span").first).to_have_text("<img src=x>")
    expect(page.locator('[data-camera-id="0"] text')).to_have_text("<img src=x>")
    assert page.locator("img").count() == 2  # the logo, and the camera's view
    for _ in range(2):
        page.keyboard.press("Control+z")
    expect(coverage).to_have_text(before)


def test_the_keyboard_edits_and_an_invalid_edit_survives_a_reload(page):
    for key in [".", "Shift+ArrowRight", "Shift+Q", "]", "+", "n", ",", "Delete"]:
        page.keyboard.press(key)
    first, new = save(page).cameras
    assert (first.position, first.heading, first.angle, first.depth) == ((0.5, 0), 30, 51, 9.2)
    assert new.position == (6, 4)

    page.locator("#cameras button").last.click()
    page.get_by_label("Opening").fill("200")
    for _ in range(2):
        expect(page.locator('[data-for="angle"]')).to_contain_text("less than 180")
        expect(page.get_by_label("Opening")).to_have_value("200")
        expect(page.locator("#save")).to_be_disabled()
        page.reload()


def test_walls_are_drawn_over_a_scaled_floor_plan(page):
    Image.new("RGB", (300, 200), "white").save("plan.png")
    page.get_by_text("Area and floor plan").click()
    page.locator("#image").set_input_files("plan.png")
    expect(page.locator("#map image")).to_be_visible()
    quarter = page.locator("#map image").bounding_box()["width"] / 4
    page.get_by_text("Measure scale").click()
    click_corners(page, (0, 0), (quarter, 0))
    page.locator("#question input").fill("1,200")
    page.keyboard.press("Enter")
    expect(page.locator("#question .problem")).to_contain_text("no commas")
    page.locator("#question input").fill("5")
    page.keyboard.press("Enter")
    page.locator("[data-tool=wall]").click()
    click_corners(page, (0, 0), (60, 0), (60, 60), (0, 0))

    Path("room.toml").write_text("seed = 3\n" + SMALL)
    page.locator("#save").click()
    page.get_by_text("Save anyway").click()
    expect(page.locator("#status")).to_have_text("Saved")
    scenario = camnet.load("room.toml")
    (wall,) = scenario.area.walls
    assert (wall[0], wall[-1], scenario.seed) == ((6, 4), (6, 4), 3)
    assert scenario.backdrop.width == pytest.approx(20, rel=0.01)


def test_a_wall_is_kept_from_its_second_corner_and_backspace_takes_only_corners(page):
    choose(page, 0)
    page.locator("[data-tool=wall]").click()
    click_corners(page, (0, 0))
    for _ in range(2):
        page.keyboard.press("Backspace")
    expect(page.locator("#cameras button")).to_have_count(2)
    click_corners(page, (0, 0), (60, 0), (60, 60), (0, 90))
    page.keyboard.press("Backspace")
    assert [len(wall) for wall in save(page).area.walls] == [3]
    click_corners(page, (-90, 0), (-90, 60))
    page.keyboard.press("Escape")
    expect(page.locator("#status")).to_have_text("Saved")
    click_corners(page, (-90, 0), (-90, 60))
    settle(page)
    page.reload()
    assert [len(wall) for wall in save(page).area.walls] == [3, 2]


def test_a_camera_can_be_switched_off(page):
    choose(page, 1)
    page.get_by_label("Enabled").uncheck()
    expect(page.locator("svg .view")).to_have_count(1)
    assert save(page).disabled_names == ("c1",)


def test_locks_are_saved_and_optimize_honours_them(page):
    choose(page, 1)
    page.get_by_label("Locked").check()
    save(page)
    found = camnet.optimize("room.toml", effort=0.02, runs=0).scenario
    assert found.cameras[1].heading == 120 and found.cameras[0].heading != 20
    page.locator("#camera").get_by_label("Name").fill("door")
    assert save(page).area.locked == ("door",)


def test_undo_restores_a_floor_plan_and_one_from_elsewhere_is_kept(editors, visit):
    Path("site").mkdir()
    editor = editors(write("site/room.toml", SMALL))
    page = visit(editor.address)
    Image.new("RGB", (9, 6), "green").save("site/plan.png")
    for colour in ("red", "blue"):
        Image.new("RGB", (30, 20), colour).save("plan.png")
        choose_plan(page, "plan.png")
    page.locator("#undo").click()
    settle(page)
    assert plan_shown(page)[0, 0].tolist() == [255, 0, 0]
    page.locator("#save").click()
    expect(page.locator("#status")).to_have_text("Saved")
    editor.stop()
    Path("plan.png").unlink()
    assert plan_shown(visit(editors("site/room.toml").address))[0, 0].tolist() == [255, 0, 0]
    assert Image.open("site/plan.png").size == (9, 6)


def test_a_16_bit_plan_keeps_its_greys(page):
    Image.fromarray(np.array([[0, 16448, 32896, 65535]], np.uint16)).save("plan.png")
    choose_plan(page, "plan.png")
    assert plan_shown(page)[0, :, 0].tolist() == [0, 64, 128, 255]


def links_shown(page):
    settle(page)
    return page.evaluate("""import('./store.js').then(({ store }) => {
        const { cameras } = store.draft;
        const name = (id) => cameras.find((camera) => camera.id === id).keys.name;
        return store.state.picture.links.map((link) => link.map(name).sort()).sort();
    })""")


def test_the_links_that_are_saved_are_those_shown(edit):
    page = edit(SMALL.replace("<img src=x>", "a") + '[network]\nlinks = [["a", "c1"]]\n')
    page.locator("#add-camera").click()
    for x in ("2", "11"):
        type_in(page, 2, "x (m)", x)
        assert sorted(map(sorted, save(page).network.links)) == links_shown(page)
    choose(page, 1)
    page.keyboard.press("Delete")
    assert save(page).network.links == (("a", "c2"),)
    page.keyboard.press("Control+z")
    assert sorted(map(sorted, save(page).network.links)) == [["a", "c1"], ["a", "c2"]]


def test_a_number_that_could_mean_two_things_is_refused(page):
    for typed in ("1,200", "12,345,678", "0x10", "1_0"):
        type_in(page, 0, "Depth", typed)
        settle(page)
        expect(page.locator('[data-for="depth"]')).to_contain_text(typed)
        expect(page.locator("#save")).to_be_disabled()
    for typed, meant in {"1,25": 1.25, "0,125": 0.125, " 1200 ": 1200}.items():
        type_in(page, 0, "Depth", typed)
        assert save(page).cameras[0].depth == meant
    page.get_by_text("Walls", exact=True).click()
    page.locator("#add-wall").click()
    page.locator("#points").fill("1,200, 5\n3, 5")
    expect(page.locator("#wall-problem")).to_contain_text("no commas between thousands")
    page.locator("#points").fill("1,5; 2,5\n3,4\n5 6\n7.5 , 6")
    assert save(page).area.walls == (((1.5, 2.5), (3, 4), (5, 6), (7.5, 6)),)


def test_a_blank_name_is_refused(page):
    for blank in ("  ", "\u200b", ""):
        type_in(page, 1, "Name", blank)
        settle(page)
        expect(page.locator('[data-for="name"]')).to_contain_text("blank")
    type_in(page, 1, "Name", " door ")
    assert save(page).cameras[1].name == "door"


def test_in_a_narrow_window_with_many_cameras_everything_can_be_seen(edit):
    page = edit(PATTERN.replace("count = 4", "count = 60"))
    page.set_viewport_size({"width": 760, "height": 700})
    page.keyboard.press(",")
    expect(page.locator("#cameras button").last).to_be_in_viewport(ratio=0.9)
    page.get_by_label("Opening").fill("200")
    choose(page, 0)
    expect(page.locator("#notice")).to_contain_text("Camera c59")
    expect(page.locator("#notice")).to_be_in_viewport(ratio=1)
    page.get_by_text("Show it").click()
    expect(page.locator('[data-for="angle"]')).to_be_in_viewport(ratio=0.9)
    area, tools = (page.locator(part).bounding_box() for part in ("#map", "#tools"))
    assert area["width"] > 500 and area["x"] < tools["x"] and tools["width"] < area["width"]
    assert page.evaluate("document.documentElement.scrollWidth") == 760


def test_optics_are_edited_among_obstacles_that_stay(edit):
    shelf = (
        "[[area.obstacles]]  # a shelf\npolygon = [[4, 0], [5, 0], [5, 4], [4, 4]]\nheight = 1\n"
    )
    page = edit(SMALL.replace("[time]", shelf + "[time]"))
    expect(page.locator("#map .obstacle")).to_have_count(1)
    for label, text in [("Height", "3,5"), ("Tilt", "40"), ("Focal length", "2.8")]:
        type_in(page, 0, label, text)
    expect(page.locator('[data-for="focal_length"]')).to_contain_text("no sensor_width")
    type_in(page, 0, "Sensor width", "5.6")
    expect(page.get_by_label("Opening")).to_have_attribute("placeholder", "90")
    type_in(page, 0, "Image size", "1280 x 960")
    type_in(page, 0, "Depth", "")
    page.locator("#camera").get_by_label("Lens").select_option("fisheye")
    page.get_by_label("What must be seen").select_option("person")
    page.locator("#map").press("]")
    settle(page)
    scenario = save(page)
    camera = scenario.cameras[0]
    assert camera.mounting[1:] == (np.inf, 3.5, 40, (1280, 960), True) and camera.angle is None
    assert camera.opening == pytest.approx(np.degrees(2) + 1, abs=0.1)
    assert shelf in Path("room.toml").read_text() and scenario.area.covered == "person"
    rated = camnet.rate(scenario, 0).summary["coverage"]
    assert float(page.locator("#coverage").get_attribute("data-value")) == rated


def test_links_are_edited_by_mouse_and_keys_and_a_split_network_is_always_told(edit):
    page = edit(PATTERN.replace("count = 4", "count = 5"))
    places = [at(page, *camera.position) for camera in camnet.load("room.toml").cameras]
    network, split = page.locator("#network"), page.locator("#split")
    page.get_by_text("Network", exact=True).first.click()
    page.get_by_label("Topology").select_option("line")
    assert save(page).network.topology == "line"
    expect(split).to_be_hidden()

    page.locator("#tools [data-tool=link]").click()
    page.mouse.click(*np.mean(places[3:], axis=0).tolist())  # on the link
    expect(split).to_contain_text("c4 cannot reach")
    expect(page.locator("#map .cut-off")).to_have_count(1)
    for place in (places[4], places[1]):
        page.mouse.click(*place)
    expect(network).to_have_text("4 links, connected")
    drag(page, '[data-camera-id="0"] circle', *np.subtract(places[2], places[0]).tolist())
    page.mouse.up()
    expect(network).to_have_text("5 links, connected")
    for key in ["Escape", ".", "l", ".", "Enter"]:  # from c0 to c1, which it removes
        page.keyboard.press(key)
    expect(network).to_have_text("4 links, connected")
    links = [["c0", "c2"], ["c1", "c2"], ["c1", "c4"], ["c2", "c3"]]
    assert sorted(map(sorted, save(page).network.links)) == links == links_shown(page)

    page.keyboard.press("Delete")
    expect(split).to_contain_text("c4 cannot reach")
    page.keyboard.press("Control+z")
    expect(split).to_be_hidden()
    page.get_by_label("Topology").select_option("range")
    page.get_by_label("Longest link").fill("1")
    expect(split).to_contain_text("c1, c2, c3, c4 cannot")
    page.get_by_label("Longest link").fill("20")
    expect(split).to_be_hidden()
    page.get_by_text("Remove all").click()
    expect(network).to_have_text("0 links, in 5 groups")


def test_a_model_and_its_price_follow_the_lens_however_that_is_changed(edit):
    models = '[[models]]\nname = "bullet"\nprice = 180\nangle = 30\n'
    page = edit(SMALL.replace("angle = 50", 'angle = 50\nmodel = "dome"\nprice = 250') + models)
    choose(page, 0)
    for key, model, price in (("]", "", ""), ("[", "dome", "250")):
        page.keyboard.press(key)
        expect(page.locator("#model")).to_have_value(model)
        expect(page.get_by_label("Price")).to_have_value(price)
    drag(page, '[data-grip="angle"]', 10, 30)
    page.mouse.up()
    type_in(page, 1, "Opening", "30")
    schedule = camnet.rate(save(page), 0).cameras.astype(object).fillna("")
    assert schedule[["model", "price"]].to_numpy().tolist() == [["", ""], ["bullet", 180]]


def test_a_counting_line_is_drawn_named_moved_and_saved(edit):
    page = edit(SMALL)
    page.locator('[data-tool="line"]').click()
    for point in (4, 2), (4, 6):
        page.mouse.click(*at(page, *point))
    page.keyboard.press("Enter")
    expect(page.locator('[data-item="line.name"]')).to_be_focused()
    page.keyboard.type("<b>door")
    expect(page.locator("#map text.of-line")).to_have_text("<b>door")
    page.locator('[data-tool="select"]').click()
    page.mouse.move(*at(page, 4, 3))
    page.mouse.down()
    page.mouse.move(*at(page, 6, 3), steps=3)
    page.mouse.up()
    settle(page)
    (line,) = save(page).area.lines
    assert (line.name, line.points) == ("<b>door", ((6, 2), (6, 6)))
    page.locator("#line textarea").fill("1, 1\n1, 1")
    expect(page.locator('[data-for="line.points"]')).to_contain_text("same point twice")
