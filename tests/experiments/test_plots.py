"""Figures and tables for print, and a run's page."""

import re
from itertools import pairwise
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from helpers import EVERYWHERE, assert_close, example_with, ring8
from matplotlib import pyplot
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.text import Text

import camnet
from camnet.experiments.plots.map import Scene
from camnet.experiments.plots.style import series_style

GRID = {"tracker.rounds": [3, 1, 9], "tracker.kind": ["mtic", "mixture"]}


@pytest.fixture(scope="module")
def runs():
    return camnet.sweep(ring8(time__steps=12, network__topology="ring"), GRID, runs=4)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def lines(axes):
    return {line.get_label(): line.get_xydata() for line in axes.lines}


def check_pdf(path, inches):
    pdf = Path(path).read_bytes()
    assert b"/Type3" not in pdf and b"/FontFile2" in pdf
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) == pytest.approx(72 * inches)


def test_plot_draws_the_summary_on_the_given_axes(runs, ax):
    assert camnet.plot(runs, x="tracker.rounds", curves="tracker.kind", ax=ax) is ax
    summary = camnet.summarise(runs).sort_values("tracker.rounds")
    for kind, band in zip(GRID["tracker.kind"], ax.collections, strict=True):
        rows = summary[summary["tracker.kind"] == kind]
        assert_close(lines(ax)[kind], rows[["tracker.rounds", "mean_error"]], 1e-12)
        assert band.get_paths()[0].vertices[:, 1].max() == rows.mean_error_high.max()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == GRID["tracker.kind"]
    assert not pyplot.get_fignums()


def test_a_metric_on_the_x_axis_is_joined_along_the_swept_key(runs, ax):
    camnet.plot(runs, x="bytes_sent", metric="median_error", ax=ax)
    for kind, rows in camnet.summarise(runs).sort_values("tracker.rounds").groupby("tracker.kind"):
        assert_close(lines(ax)[kind], rows[["bytes_sent", "median_error"]], 1e-12)


def test_rows_may_be_selected_and_columns_added(runs, ax):
    some = runs.iloc[4:].assign(**{"$a_b$": -runs.rmse})
    camnet.plot(some, metric="$a_b$", ax=ax)
    assert [len(lines(ax)[kind]) for kind in GRID["tracker.kind"]] == [2, 3]
    assert ax.get_ylabel() == r"\$a_b\$"


def test_values_whose_labels_are_alike_each_have_a_curve(ax):
    runs = pd.DataFrame({"k": [0.1234561, 0.1234562], "run": 0, "rmse": [1.0, 2.0]})
    camnet.plot(runs, curves="k", metric="rmse", ax=ax)
    assert [line.get_ydata()[0] for line in ax.lines] == [1, 2]


def test_a_refused_choice_leaves_no_figure_open(runs):
    with pytest.raises(camnet.InputError):
        camnet.plot(runs, metric="none")
    assert not pyplot.get_fignums()


def test_the_manuals_figure_is_ready_for_print_and_changes_no_setting():
    pyplot.switch_backend("agg")
    before = dict(matplotlib.rcParams)
    exec(example_with("camnet.plot("), scope := {})
    pyplot.close(figure := scope["ax"].figure)
    check_pdf("clutter.pdf", 3.5)
    assert {t.get_fontsize() for t in figure.findobj(Text) if t.get_text()} == {8}
    assert dict(matplotlib.rcParams) == before


def test_curves_differ_in_grey():
    styles = [series_style(index, 14) for index in range(14)]
    assert len({(style["marker"], style["linestyle"]) for style in styles}) == 14


def test_an_honest_filters_nees_lies_between_its_bounds(ax):
    scenario = ring8(
        tracker__kind="oracle",
        time__steps=10,
        targets__count=2,
        sensing__clutter_density=0,
        cameras=[{"polygon": EVERYWHERE}],
    )
    table = camnet.sweep(scenario, runs=25, over_time=True)
    nees, low, high = (n.get_ydata() for n in camnet.plot(table, metric="nees", ax=ax).lines)
    assert_close([low, high], np.outer([74.222, 129.561], np.ones(10)) / 50, 1e-4)  # χ² of 100
    assert_close(nees, table.groupby("time").mean_nees.mean(), 1e-12)
    assert np.mean((low < nees) & (nees < high)) >= 0.8


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"x": "tracker.round"}, "did you mean 'tracker.rounds'"),
        ({"x": "time"}, "over_time=True"),
        ({"metric": "hota"}, "sweep.show"),
        ({"x": "tracker.kind", "curves": "tracker.kind"}, "different keys"),
        ({"loss": 0}, "for one run"),
    ],
)
def test_bad_choices_are_refused(runs, ax, choices, message):
    with pytest.raises(camnet.InputError, match=message):
        camnet.plot(runs, ax=ax, **choices)


def test_a_saved_sweep_gives_pdfs_and_latex(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("camnet.experiments.plots.gallery.save_sweep_plots", lambda *_: [])
        patch.setattr("camnet.experiments.plots.report.write_report", lambda *_: None)
        axes = "--vary", "tracker.rounds=1,5", "--show", "ospa,bytes_sent"
        printed = cli("sweep", "ring8", *axes, "--runs", "3", "--workers", "1", "--out", "o")
    assert "out of every view" in printed
    assert "cost.pdf" in cli("plot", "o", "--x", "bytes_sent", "--format", "pdf")
    check_pdf("o/cost.pdf", 3.5)
    cli(
        "plot", "o", "--x", "time", "--metric", "hota,targets", "--format", "pdf", "--width", "page"
    )
    check_pdf("o/over_time.pdf", 7.16)
    assert cli("table", "o") == Path("o/summary.tex").read_text("utf-8")
    assert cli("table", "o", "--differences") == Path("o/differences.tex").read_text("utf-8")


def test_latex_has_the_intervals_and_keeps_text_as_text():
    names = [r"[a]_\input{x}&50%", "b"]
    runs = pd.DataFrame({"k#": np.repeat(names, 3), "run": [0, 1, 2] * 2})
    runs["mean_error"], runs["a^b"] = [1000, 2000, 3000, 1e-5, np.nan, np.nan], np.nan
    assert camnet.to_latex(runs, ["mean_error", "a^b"]).splitlines()[3:7] == [
        r"k\# & \multicolumn{2}{c}{mean error (m)} & \multicolumn{2}{c}{a\textasciicircum{}b} \\",
        r"\midrule",
        r"{[}a{]}\_\textbackslash{}input\{x\}\&50\% & $2{,}000$ & $[0, 4{,}484]$ & -- &  \\",
        r"b & $1.00{\times}10^{-5}$ &  & -- &  \\",
    ]
    paired = camnet.to_latex(camnet.differences(runs))
    assert paired == camnet.to_latex(runs, differences=True) and "$-1{,}000$" in paired


def test_a_runs_page_leads_from_each_loss_to_its_picture(cli, refusal):
    cli("run", "ring8", "--seed", "3", "--set", "time.steps=10", "--out", "o")
    page, losses = Path("o/report.html").read_text("utf-8"), pd.read_csv("o/losses.csv")
    links = re.findall(r'href="#(loss-\d+)">target (\d) at (\d+) s: out of every view', page)
    assert (
        [(int(n), int(t)) for _, n, t in links]
        == list(zip(losses.target, losses.time, strict=True))
        != []
    )
    assert all(re.search(f'id="{name}"><h2>[^<]*</h2><img', page) for name, *_ in links)
    cli("plot", "o", "--loss", "1", "--format", "pdf")
    check_pdf("o/loss-1.pdf", 3.5)
    assert f"from 0 to {len(losses) - 1}" in refusal("plot", "o", "--loss", "99")


def test_a_crowd_is_shown_at_one_moment_with_short_trails(ax):
    run = camnet.run(camnet.load("crowd", {"time.steps": 30, "tracker.kind": "nearest"}))
    until, trail = Scene(run).moment(None)
    assert until == 5.8 and 0.4 <= trail < 4
    assert Scene(camnet.run("ring8")).moment(None) == (None, np.inf)
    assert camnet.plot(run, time=2.01, ax=ax) is ax and ax.get_title().startswith("at 2 s")
    assert {str(n) for n in range(30)} <= {text.get_text() for text in ax.texts}
    errors = lines(camnet.plot(run, metric=["rmse", "error_bound"], ax=Figure().add_subplot()))
    assert_close(errors["error bound (m)"], run.over_time[["time", "error_bound"]], 0)


@pytest.mark.parametrize(
    "values", [[0, 0.001, 0.002, 0.9], [0.9999, 0.99999, 0.5], [1e-6, 2.5e-6, 1e-4]]
)
def test_ticks_stay_apart_and_a_rates_axis_ends_at_0(values):
    runs = camnet.sweep(ring8(time__steps=2), {"network.loss": values}, 2)
    axes = camnet.plot(runs, metric="lost_rate", ax=Figure((2.5, 2)).add_subplot())
    axes.figure.draw_without_rendering()
    labels = axes.get_xticklabels()
    assert len(labels) > 1 and {float(each.get_text()) for each in labels} <= set(values)
    boxes = [each.get_window_extent() for each in labels]
    assert not any(a.overlaps(b) for a, b in pairwise(boxes))
    assert runs.lost_rate.max() == 0 == axes.get_ylim()[0]


@pytest.mark.parametrize("outage", [{"start": 2}, {"end": 3}])
def test_a_map_shows_whole_tracks_while_a_node_is_down(ax, outage):
    result = camnet.run(ring8(time__steps=8, network__outages=[{"camera": "c0"} | outage]))
    camnet.plot(result, ax=ax)
    _, _, tracks = (each for each in ax.collections if isinstance(each, LineCollection))
    assert {len(path) for path in tracks.get_segments()} == {8}


def test_the_legend_names_both_fixed_and_estimated_pd():
    runs = camnet.sweep(
        camnet.load("ring8", {"time.steps": 3}), {"tracker.pd": ["exact", 0.5, 1]}, 2
    )
    legend = camnet.plot(runs, ax=Figure().add_subplot()).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["fixed", "exact"]
