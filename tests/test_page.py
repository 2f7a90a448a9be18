"""The editor's page, in real Chromium."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import camnet

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium: apt-get install chromium")

SMALL = """\
[area]
bounds = [0, 0, 12, 8]
[time]
steps = 20
[[cameras]]  # the first
name = "<img src=x>"
position = [0, 0]
heading = 20
angle = 50
depth = 9
[[cameras]]
position = [12, 8]
heading = 120
angle = 50
depth = 9
"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    """`camnet edit room.toml`. The page must raise no error, and ask for nothing from elsewhere."""
    Path("room.toml").write_text(SMALL)
    command = [sys.executable, "-m", "camnet", "edit", "room.toml", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address, faults = server.stdout.readline().split()[3], []
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            page.on("pageerror", lambda error: faults.append(error))
            page.on("request", lambda r: r.url.startswith(address) or faults.append(r.url))
            page.goto(address)
            expect(page.locator("#status")).to_have_text("Saved")
            yield page
            page.close()
            assert faults == []
        finally:
            server.terminate()


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, selector, dx, dy):
    x, y = page.evaluate(
        "s => { const b = document.querySelector(s).getBoundingClientRect(); "
        "return [b.x + b.width / 2, b.y + b.height / 2] }",
        selector,
    )
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + dx, y + dy, steps=4)


def save(page):
    expect(page.locator("#status")).to_have_text("Unsaved changes")
    page.keyboard.press("Control+s")
    expect(page.locator("#status")).to_have_text("Saved")
    return camnet.load("room.toml")


def test_drag_a_camera_see_the_coverage_change_save_and_run(page, cli):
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

    assert "mean error" in cli("run", "room.toml")
    cli("layout", "room.toml", "--runs", "0", "--out", "o")
    rated = json.loads(Path("o/summary.json").read_text())["coverage"]
    assert float(coverage.get_attribute("data-value")) == rated

    expect(page.locator("#cameras span").first).to_have_text("<img src=x>")
    expect(page.locator('[data-camera-id="0"] text')).to_have_text("<img src=x>")
    assert page.locator("img").count() == 1  # the logo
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
    x, y = middle(page.locator("#map"))
    page.get_by_text("Area and floor plan").click()
    page.locator("#image").set_input_files("plan.png")
    expect(page.locator("#map image")).to_be_visible()
    quarter = page.locator("#map image").bounding_box()["width"] / 4
    page.get_by_text("Measure scale").click()
    for dx in (0, quarter):
        page.mouse.click(x + dx, y)
    page.locator("dialog input").fill("5")
    page.keyboard.press("Enter")
    page.get_by_text("Draw wall").click()
    for dx, dy in [(0, 0), (60, 0), (60, 60), (0, 0)]:
        page.mouse.click(x + dx, y + dy)

    Path("room.toml").write_text("seed = 3\n" + SMALL)
    page.locator("#save").click()
    page.get_by_text("Save anyway").click()
    expect(page.locator("#status")).to_have_text("Saved")
    scenario = camnet.load("room.toml")
    (wall,) = scenario.area.walls
    assert (wall[0], wall[-1], scenario.seed) == ((6, 4), (6, 4), 3)
    assert scenario.backdrop.width == pytest.approx(20, rel=0.01)


def test_optimise_batch_and_replay(page):
    before = float(page.locator("#coverage").get_attribute("data-value"))
    page.locator("#optimize").click()
    expect(page.locator("#results")).to_contain_text("Optimised", timeout=90_000)
    assert float(page.locator("#coverage").get_attribute("data-value")) > before + 0.2
    page.locator("#batch").click()
    expect(page.locator("#results")).to_contain_text("Previous", timeout=90_000)
    expect(page.locator("#results")).to_contain_text("lower")
    page.locator("#replay").click()
    page.locator("#time").fill("12")
    expect(page.locator("#clock")).to_have_text("3 s")
    for drawn in ("ellipse", "path.truth", "path.track"):
        expect(page.locator(f"#map {drawn}")).to_have_count(5)
