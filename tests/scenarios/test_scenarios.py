from pathlib import Path

import pytest
from helpers import ring8, write

import camnet
from camnet.scenarios.load import PRESETS
from camnet.scenarios.writing import to_toml

BASE = 'base = "ring8"\n'
CAMERA = "[[cameras]]\nname = 'a'\n"
TRIANGLE = CAMERA + "position = [0, 0]\nheading = 0\ndepth = 9\n"


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("[tracker]\nround = 3", ["tracker.round", "did you mean 'rounds'"]),
        ("[tracker]\nloss = 0.1", ["did you mean 'network.loss'"]),
        ("[sensing]\nmeasurement_noise = [-1, 1]", ["sensing.measurement_noise", "equal to 0"]),
        (TRIANGLE + "angle = 180", ["cameras.a.angle", "less than 180"]),
        (TRIANGLE, ["cameras.a", "has no angle"]),
        (CAMERA + "polygon = [[0, 0], [1, 1], [1, 0], [0, 1]]", ["cameras.a.polygon", "crosses"]),
        ((TRIANGLE + "angle = 9\n") * 2, ["2 cameras are named 'a'"]),
        ("[targets]\nspeed = nan", ["targets.speed", "finite"]),
        ("[area]\nmounts = 5", ["area.mounts", "floor, edge or walls", "not 5"]),
        ("[targets]\npaths = 'gone.csv'", ["gone.csv", "no such file"]),
        ("[targets]\npaths = 'p.csv'\ncount = 2", ["both set"]),
        ("[network]\nlinks = [['c0', 'c9']]", ["network.links", "no camera 'c9'"]),
        ("[sensing]\nclutter_density = 0.5", ["33,137 false detections in a scan"]),
        ("[time]\nsteps = 1000000\n[targets]\ncount = 9999", ["too large to run", "limit"]),
        ("[tracker]\npd = 1.5", ["tracker.pd", "from 0 to 1"]),
        ("[tracker\n", ["not valid TOML", "line 2"]),
        ("format = 99", ["newer camnet"]),
    ],
)
def test_a_bad_scenario_gets_one_message(refusal, text, parts):
    message = refusal("run", write("mine.toml", BASE + text))
    assert [part for part in ["mine.toml", *parts] if part not in message] == []
    assert not list(Path().glob("results/*"))


def test_a_missing_scenario_is_named(refusal):
    assert "gone.toml: no such file" in refusal("run", "gone.toml")
    assert "did you mean 'ring8'" in refusal("run", "rign8")
    assert "its own base" in refusal("run", write("a.toml", "base = 'a.toml'"))


def test_tables_merge_lists_replace_and_rivals_displace():
    write("a.toml", BASE + "[network]\nlinks = [['c0', 'c1']]\n[tracker]\nrounds = 2")
    scenario = camnet.load(
        "a.toml", {"tracker.rounds": 4, "cameras.*.angle": 9, "cameras.c1.depth": 1}
    )
    assert (scenario.tracker.rounds, scenario.tracker.pd) == (4, "quadrature")
    assert scenario.network.topology is None
    assert [(c.angle, c.depth) for c in scenario.cameras[:2]] == [(9, 400), (9, 1)]


def test_a_path_is_relative_to_the_file_that_names_it():
    Path("in").mkdir()
    write("in/p.csv", "time,target,x,y\n0,a,1,1\n")
    scenario = camnet.load(write("in/s.toml", BASE + "[targets]\npaths = 'p.csv'"))
    assert len(camnet.run(scenario).truth) == 1


def test_setting_a_swept_key_removes_its_axis():
    assert list(camnet.load("demo", {"tracker.pd": 1}).sweep.vary) == ["sensing.clutter_density"]


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_is_written_whole(preset):
    scenario = camnet.load(preset)
    assert camnet.load(write("s.toml", to_toml(scenario))).model_dump() == scenario.model_dump()


def test_init_and_list(cli, refusal):
    cli("init", "ring8", "mine.toml")
    assert camnet.load("mine.toml").cameras == ring8().cameras
    assert "already exists" in refusal("init", "demo", "mine.toml")
    assert {*PRESETS, "mtic", "central", "oracle"} <= set(cli("list").split())
