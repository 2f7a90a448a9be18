"""Counts over lines, visits, occupancy, flows and heat maps, and their errors."""

import math

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import camnet
from camnet.experiments.metrics.counting import Tally, errors_of
from camnet.experiments.results.counts import COLUMNS, count_tables
from camnet.scenarios.schema.area import Area

WEST, EAST = [[0, 0], [4, 0], [4, 10], [0, 10]], [[6, 0], [10, 0], [10, 10], [6, 10]]
PLACES = {
    "lines": [{"name": "=door", "points": [[5, 2], [5, 8]]}],
    "zones": [{"name": "007", "polygon": WEST}, {"name": "east", "polygon": EAST}],
}
AREA = Area(bounds=(0, 0, 10, 10), **PLACES)


def counted(*paths, area=AREA, parts=1):
    """The counts of paths of x, or of x and y, at 4 positions a second. NaN is a gap."""
    rows = [
        (step / 4, who, *np.append(place, 5)[:2])
        for who, path in enumerate(paths)
        for step, place in enumerate(path)
    ]
    rows, tally = np.array(sorted(r for r in rows if not math.isnan(r[2]))), Tally(area, 0.25)
    for part in filter(len, np.array_split(rows, parts)):
        tally.add(part[:, 0], part[:, 1].astype(int), part[:, 2:], part[-1, 0])
    return tally.finish()


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ([3, 4, 6, 7], [1, 0]),
        ([7, 6, 5, 4, 6], [1, 1]),
        ([3, 4, *[4.9, 5.1] * 20, 6], [1, 0]),
        ([3, 4, *[4.9, 5.1] * 20, 4], [0, 0]),
        ([4.9, 5.1] * 20, [0, 0]),
        ([3, 4, 4.8, 5.05], [1, 0]),
        ([4, 6], [0, 0]),
        ([(4, 9), (4.5, 9), (6, 9), (6, 5)], [0, 0]),
        ([3, 3, 4, math.nan, math.nan, 6], [1, 0]),
        ([3, 3, 4, *[math.nan] * 20, 6, 7, 8], [0, 0]),
    ],
)
def test_a_crossing_counts_once(path, expected):
    assert counted(path).crossings.tolist() == [expected]


@given(st.lists(st.tuples(*[st.floats(0, 10)] * 2), min_size=3, max_size=40), st.integers(1, 9))
def test_a_closed_lines_net_count_is_who_came_in_whatever_the_parts(path, parts):
    ring = [[2.1, 2.2], [7.3, 2.4], [5.1, 5.2], [7.7, 7.6], [2.3, 7.9], [2.1, 2.2]]
    area, path = Area(bounds=(0, 0, 10, 10), lines=[{"name": "a", "points": ring}]), [(0, 0), *path]
    ((out, into),) = counted(path, area=area).crossings
    assert into - out == shapely.contains_xy(shapely.Polygon(ring), *path[-1])
    whole, split = counted(path, path[::-1]), counted(path, path[::-1], parts=parts)
    assert (whole.crossings == split.crossings).all() and (whole.visits == split.visits).all()


def test_visits_occupancy_flows_and_heat():
    lingers, one_frame = [3, 3.9, 4.1, 3.9, 4.1, 3.9, 5, 7, 8, 9], [2]
    tables = count_tables(counts := counted(lingers, [1, 1, 1], one_frame), AREA)
    visits = [["007", 0, 0, 1.25], ["007", 1, 0, 0.5], ["east", 0, 1.75, 2.25]]
    assert counts.visitors == 2 and tables["visits"].to_numpy().tolist() == visits
    assert tables["zones"].to_numpy().tolist() == [["007", 2, 0.875], ["east", 1, 0.5]]
    assert tables["occupancy"].query("zone == '007'").people.tolist() == [2, 1, 0]
    assert tables["flows"].to_numpy().tolist() == [["007", "east", 1]]
    assert tables["heat"].seconds.sum() == 14 / 4
    assert tables["heat"].query("x == 1.25 and y == 5.25").seconds.item() == 0.75


def test_the_errors_of_a_track_that_breaks_at_the_line():
    true = counted([1, 2, 3, 3.5, 4.5, 5.5, 7, 8, 9])
    found = counted([1, 2, 3], [*[math.nan] * 5, 5.5, 7, 8, 9])
    expected = {"count": 1, "visitor": 1, "visit": 0, "dwell": 0.2, "occupancy": 1 / 7, "flow": 1}
    errors = errors_of(found, true, 2)
    assert {name: errors[f"{name}_error"] for name in expected} == pytest.approx(expected)
    assert errors["heat_error"] == pytest.approx(2 / 9)


@pytest.mark.parametrize("births", [True, False])
def test_a_run_saves_its_counts_and_a_sweep_has_their_errors(births):
    lines = [{"name": "=door", "points": [[15, 0], [15, 30]]}]
    keys = {"area": PLACES | {"lines": lines}, "sensing.source": "points", "targets.count": 30}
    keys |= {"tracker": {"kind": "mixture", "births": births}}
    (result := camnet.run(scenario := camnet.load("plaza", keys))).save("o")
    assert result.counts.forward.item() > 0 and result.summary["count_error"] < 0.5
    again = camnet.read_result("o")
    for name in COLUMNS:
        pd.testing.assert_frame_equal(*(getattr(r, name).astype(object) for r in (again, result)))
    runs = camnet.sweep(scenario, runs=1)
    assert runs.count_error[0] == camnet.run(scenario, runs.seed[0]).summary["count_error"]


def test_a_rating_predicts_the_errors_with_intervals():
    summary = camnet.rate(camnet.load("shop", {"time.steps": 200}), runs=3).summary
    for name in "count", "visitor", "visit", "dwell", "occupancy", "flow", "heat":
        assert (
            summary[f"{name}_error_low"]
            <= summary[f"{name}_error"]
            <= summary[f"{name}_error_high"]
        )
    assert summary["visitor_error_low"] < summary["visitor_error_high"]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ([{"name": "a", "points": [[1, 1]]}], "points"),
        ([{"name": "a", "points": [[1, 1], [1, 1]]}], "same point twice"),
        ([{"name": "a", "points": [[1, 1], [2, 2]]}] * 2, "2 lines are named 'a'"),
    ],
)
def test_bad_lines_are_refused(lines, words):
    with pytest.raises(camnet.InputError, match=words):
        camnet.load("plaza", {"area.lines": lines})


def test_optimising_counts_needs_lines():
    with pytest.raises(camnet.InputError, match=r"needs area\.lines"):
        camnet.optimize("plaza", objective="count_error")
