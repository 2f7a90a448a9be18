"""Pictures of crowds, of trackers whose nodes divide the tracks, and of very many settings."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

import camnet
from camnet.experiments.benchmarks.regional import grid
from camnet.experiments.plots import crowd
from camnet.experiments.plots.animation import save_animation
from camnet.experiments.plots.map import Scene
from camnet.experiments.plots.run import draw_shortfall
from camnet.experiments.results.csv_files import read_csv, write_csv
from camnet.experiments.results.run import read_moment
from camnet.scenarios import world

SCENARIO = {"time.steps": 16, "targets.count": 60, "sensing.detection_rate": 0.7}


@pytest.fixture(scope="module")
def result():
    return camnet.run(grid(2, SCENARIO))


def test_a_map_of_regional_has_every_nodes_tracks(result):
    assert len(Scene(result).tracks) == len(result.trajectories)
    assert result.tracks["node"].nunique() == 4


def test_a_crowds_density_and_misses_agree_with_its_metrics(result, monkeypatch):
    monkeypatch.setattr(crowd, "CROWD", 10)
    axes = camnet.plot(result, time=0.25, ax=Figure().add_subplot())
    then, limits = result.over_time.iloc[1], result.scenario.metrics
    x0, y0, x1, y1 = result.scenario.area.bounds
    tracks = axes.images[0].get_array().mean() * (x1 - x0) * (y1 - y0) / 100
    assert tracks == pytest.approx(then["tracks"], abs=2)  # a track may be just outside
    (marks,) = (line for line in axes.lines if line.get_label().startswith("missed"))
    assert len(marks.get_xdata()) == pytest.approx(then["gospa_missed"] * 2 / limits.radius**2)
    draw_shortfall(axes := Figure().add_subplot(), result)
    missed, _ = axes.lines
    assert missed.get_ydata()[1] == pytest.approx(100 * len(marks.get_xdata()) / 60) != 0


def test_a_run_in_parts_is_drawn_from_a_few_steps(cli, monkeypatch):
    monkeypatch.setattr(world, "LARGE_WORLD", 0)
    monkeypatch.setattr(world, "PART_ROWS", 0)
    monkeypatch.setattr(crowd, "CROWD", 10)
    camnet.stream(grid(2, SCENARIO), out="r")
    assert read_moment(Path("r"), 0.5).truth["time"].max() == 0.75
    assert read_moment(Path("r"), None).tracks["time"].min() == 1.5
    assert "error_time.png, heat.png, map.png" in cli("plot", "r")
    assert "from 0 to 3.75" in cli("plot", "r", "--time", "9", status=2)


def test_a_span_of_a_file_is_the_rows_at_those_times():
    @given(st.lists(st.integers(0, 12)).map(sorted), st.integers(-1, 13), st.integers(-1, 13))
    def check(times, first, last):
        write_csv(pd.DataFrame({"time": np.array(times, float), "n": range(len(times))}), Path("t"))
        rows = read_csv(Path("t"), (), span=(first, last))["n"].tolist()
        assert rows == [n for n, time in enumerate(times) if first <= time <= last]

    check()


def test_an_animation_leaves_nothing_behind_from_earlier_frames(result):
    def frames(times):
        kept = {}
        kept["detections"] = result.detections[result.detections["time"].isin(times)]
        kept["tracks"] = result.tracks[result.tracks["time"] == times[-1]]
        save_animation(replace(result, **kept), Path("a.gif"))
        with Image.open("a.gif") as film:
            film.seek(film.n_frames - 1)
            return film.n_frames, np.asarray(film.convert("L"), float)

    (three, after_others), (one, alone) = frames([0, 1, 2]), frames([2])
    assert (three, one) == (3, 1) and np.abs(after_others - alone).max() < 60
