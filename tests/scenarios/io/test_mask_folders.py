import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, write
from PIL import Image
from rendering import SMALL

import camnet
from camnet.experiments.detect import SimulatedMasks
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io.masks import write_masks
from camnet.scenarios.writing import to_toml


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    folder, scenario = tmp_path_factory.mktemp("masks"), camnet.load("plaza", SMALL)
    write(folder / "s.toml", to_toml(scenario))
    for frame, masks in SimulatedMasks(scenario).masks([9, 10]):
        write_masks(folder / "m", (site := Deployment(scenario)).names, site.rig, frame, masks)
    return folder, camnet.detect(scenario, folder / "m").pedestrians


@pytest.fixture
def saved(rendered):
    """Writes s.toml, and frames 9 and 10 of its masks in m/. Returns the people in them."""
    shutil.copytree(rendered[0], ".", dirs_exist_ok=True)
    return rendered[1]


def test_saved_masks_give_what_the_run_found(cli, monkeypatch):
    monkeypatch.setattr("camnet.experiments.plots.run.save_run_plots", lambda *_: [])
    cameras = {"cameras.c0.name": "../a b", "time.steps": 2}
    write("s.toml", to_toml(camnet.load(camnet.load("plaza", SMALL), cameras)))
    cli("run", "s.toml", "--save-masks", "--explain", "0", "--out", "o")
    assert Path("o/frame-0.png").exists()
    assert Path("o/masks/%2E.%2Fa b/1.png").exists()
    found = camnet.detect("o/scenario.toml", "o/masks", "o/truth.csv")
    tables = found.pedestrians, camnet.read_result("o").pedestrians
    assert_close(*(table.sort_values(["frame", "x", "y"]) for table in tables), 1e-12)
    found.save("d")
    cli("plot", "d")
    cli("run", "ring8", "--out", "o", "--force")
    assert not Path("o/masks").exists()


@pytest.mark.parametrize("form", ["0/1", "0/255", "RGB", "RGBA", "P", "16-bit", "EXIF"])
def test_any_form_of_mask_gives_the_same_people(saved, form):
    for file in Path("m").glob("*/*.png"):
        mask = np.asarray(Image.open(file), np.uint8).clip(0, 1)
        if form == "EXIF":
            (exif := Image.Exif())[0x0112] = 6
            Image.fromarray(np.rot90(mask)).save(file, exif=exif)
            continue
        if form == "16-bit":  # with OpenCV's shadow everywhere else in the lower half
            levels = np.maximum(255 * mask, 127 * (np.indices(mask.shape)[0] > len(mask) / 2))
            image = Image.fromarray(257 * levels.astype(np.uint16))
        else:
            image = Image.fromarray(mask * (1 if form == "0/1" else 255))
        (image.convert(form) if form.isalpha() else image).save(file)
    assert camnet.detect("s.toml", "m").pedestrians.equals(saved)
    assert saved.frame.unique().tolist() == [9, 10]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: shutil.rmtree("m/c1"), "m/c1: camera 'c1' has no folder"),
        (lambda: Path("m/c1/9.png").unlink(), "m/c1/9.png: is missing"),
        (lambda: Image.new("L", (9, 7)).save("m/c1/9.png"), "m/c1/9.png: is 9 x 7 pixels"),
        (lambda: write("m/c1/9.png", "text"), "m/c1/9.png: cannot be read as an image"),
    ],
)
def test_bad_masks_are_explained(saved, refusal, spoil, cause):
    spoil()
    assert cause in refusal("detect", "s.toml", "--masks", "m", "--out", "o")
    assert not Path("o").exists()


def test_the_frame_rate_times_the_masks(saved):
    scenario = camnet.load("s.toml", {"time.step": 0.1, "tracker": {"kind": "mixture"}})
    found = camnet.track(scenario, masks="m", frame_rate=5)
    assert_close(found.detections["time"].unique(), [1.8, 2.0], 1e-9)
    late = camnet.load("s.toml", {"cameras.c0.phase": 0.2})
    found = camnet.detect(late, "m", views=["c0", "c1"], frame_rate=5)
    assert found.summary["frames"] == 1  # c0's frame 9 is at the time of c1's frame 10
