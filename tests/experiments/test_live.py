import gc
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import VALUES, assert_close, example_with

import camnet

SCENARIO = camnet.load("arrivals", {"time.steps": 40, "sensing.clutter_density": 0.02})


def frames_of(detections):
    groups = detections.groupby(["time", "camera"], observed=True)
    return [(time, camera, rows[["x", "y"]].to_numpy()) for (time, camera), rows in groups]


def fed(frames, scenario=SCENARIO, ask=False, **options):
    live = camnet.LiveTracker(scenario, **options)
    for frame in frames:
        live.update(*frame)
        if ask:
            live.tracks()
    return live


def at_the_end(result):
    return result.trajectories[result.trajectories.time == result.tracks.time.max()]


def assert_same(first, second, within=1e-9):
    first, second = (table.sort_values("x")[["time", *VALUES]] for table in (first, second))
    assert len(first) > 0
    assert_close(first, second, within)


@pytest.fixture(scope="module")
def frames():
    return frames_of(camnet.run(SCENARIO).detections)


@pytest.fixture(scope="module")
def first_hundred(frames):
    """The tracks after the first 100 frames."""
    return fed(frames[:100]).tracks()


@pytest.mark.parametrize("kind", ["mixture", "nearest"])
def test_fed_cmc2_scan_by_scan_it_ends_where_track_does(data, kind):
    scenario = camnet.load(data / "cmc/scenario.toml", {"tracker.kind": kind})
    detections = pd.read_csv(data / "cmc/cmc2/detections.csv").query("time <= 64.5")
    assert_same(
        fed(frames_of(detections), scenario).tracks(),
        at_the_end(camnet.track(scenario, detections)),
    )


@pytest.mark.parametrize(
    "network", [{}, {"loss": 0.3, "outages": [{"camera": "c1", "start": 1, "end": 3}]}]
)
def test_it_equals_track_however_often_it_is_asked(frames, network):
    scenario = camnet.load(SCENARIO, {"network": network})
    table = pd.DataFrame(
        [(t, c, *z) for t, c, points in frames for z in points],
        columns=["time", "camera", "x", "y"],
    )
    expected = at_the_end(camnet.track(scenario, table))
    for ask in (False, True):
        assert_same(fed(frames, scenario, ask).tracks(), expected)


def test_free_running_cameras_give_tracks_at_the_latest_time():
    result = camnet.run(camnet.load("clocks", {"time.steps": 30}))
    frames = [frame for frame in frames_of(result.detections) if frame[0] < 7.12]
    tracks = fed(frames, "clocks", ask=True).tracks()
    paths = result.truth.groupby("target")
    truth = np.array([[np.interp(7.11, p.time, p[axis]) for axis in "xy"] for _, p in paths])
    assert set(tracks.time) == {7.11} and list(tracks) == list(result.trajectories)
    assert_close(np.sort(tracks.x), np.sort(truth[:, 0]), 0.25)


def test_late_scans_are_used_within_the_window_and_counted_beyond_it(frames):
    def delayed(seconds):
        return sorted(frames, key=lambda frame: frame[0] + seconds * (frame[1] == "c0"))

    live = fed(delayed(0.7), ask=True)
    assert_same(live.tracks(), fed(frames).tracks())
    assert live.late_scans == 0
    assert fed(delayed(1.5)).late_scans == sum(t < 6.7 and c == "c0" for t, c, _ in frames)
    assert fed(delayed(1.5), window=2).late_scans == 0


@pytest.mark.parametrize(
    ("time", "camera", "points", "cause"),
    [
        (0.1, "c0", [[1, 2]], "backwards"),
        (np.nan, "c0", [[1, 2]], "finite number of seconds"),
        ("noon", "c0", [[1, 2]], "finite number of seconds"),
        (pd.NaT, "c0", [[1, 2]], "finite number of seconds"),
        (10**400, "c0", [[1, 2]], "finite number of seconds"),
        (99, "c0", {"x": [1], "y": 2, "var_x": -1}, "both var_x and var_y"),
        (1.7e9, "c0", [[1, 2]], "30 days"),
        (99, "c9", [[1, 2]], "no camera 'c9'"),
        (99, "c0", [[1, 2], [np.nan, 2]], "row 1: x is empty"),
        (99, "c0", [1, 2], r"shape \(n, 2\)"),
        (99, "c0", [[1, 2, 3]], r"shape \(n, 2\)"),
        (99, "c0", [["a", 2]], "must be numbers"),
        (99, "c0", {"u": [1], "v": [2]}, "no column x, y"),
        (99, "c0", {"x": [1], "y": 2, "var_x": 1, "cov_xy": 2, "var_y": 1}, "positive definite"),
    ],
)
def test_a_refused_scan_does_no_harm(frames, first_hundred, time, camera, points, cause):
    live = fed(frames[:50])
    with pytest.raises(camnet.InputError, match=cause):
        live.update(time, camera, points)
    for frame in frames[50:100]:
        live.update(*frame)
    assert_same(live.tracks(), first_hundred, 0)


@pytest.mark.parametrize("wrong", [1, 3])
def test_one_cameras_wrong_clock_does_not_silence_the_others(frames, first_hundred, wrong):
    strays = [(3600 + n / 10, "c1", [[1, 2]]) for n in range(wrong)]
    live = fed(frames[:50] + strays + frames[50:100], ask=True)
    assert_same(live.tracks(), first_hundred)
    assert live.late_scans == wrong


def test_ids_do_not_flicker_while_cameras_are_silent():
    cameras = [{"polygon": [[0, 0], [30, 0], [30, 30], [0, 30]]}] * 3
    live = camnet.LiveTracker(
        {"cameras": cameras, "time.step": 0.25, "area.bounds": [0, 0, 30, 30]}
    )
    ids = set()
    for time in np.arange(0, 10, 0.25):
        live.update(time, "c0", [[5 + time, 5]])
        ids |= set(live.tracks().target)
    assert len(ids) <= 1


def test_it_keeps_no_hold_on_the_callers_arrays(frames, first_hundred):
    live, reused = camnet.LiveTracker(SCENARIO), np.empty((100, 2))
    for time, camera, points in frames[:100]:
        reused[: len(points)] = points
        live.update(time, camera, reused[: len(points)])
    tracks = live.tracks()
    tracks.loc[:, "x"] = 0
    assert_same(live.tracks(), first_hundred, 0)


def test_it_begins_empty_and_agrees_with_track_after_a_long_silence(frames):
    assert camnet.LiveTracker(SCENARIO).tracks().empty
    live, later = fed(frames), [(time + 86_400, *rest) for time, *rest in frames]
    before = live.tracks()
    for frame in later:
        live.update(*frame)
    rows = [(time, camera, *point) for time, camera, points in frames + later for point in points]
    whole = camnet.track(SCENARIO, pd.DataFrame(rows, columns=["time", "camera", "x", "y"]))
    assert_same(live.tracks(), at_the_end(whole), 0.02)
    assert set(live.tracks().target).isdisjoint(before.target)


def test_its_memory_is_flat(frames):
    fed(frames[:100]).tracks()  # compiling is very slow while memory is traced
    live, sizes = camnet.LiveTracker(SCENARIO), []
    tracemalloc.start()
    for lap in range(5):
        for time, camera, points in frames:
            live.update(time + 8 * lap, camera, points)
        live.tracks()
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] < 1.1 * sizes[1]


def test_a_plugin_that_keeps_its_messages_works_live(frames):
    @camnet.register("last-word")
    class LastWord(camnet.Node):
        finds_targets = True

        def observe(self, scan):
            self.tracks = {0: (np.r_[scan[0], 0, 0], np.eye(4))} if len(scan) else {}

        def send(self):
            return self.tracks

        def receive(self, messages):
            self.inbox = messages

    scenario = camnet.load(SCENARIO, {"tracker": {"kind": "last-word", "rounds": 1}})
    assert_same(*(fed(frames[:80], scenario, ask).tracks() for ask in (True, False)))


def test_the_documented_example_runs():
    exec(example_with("LiveTracker"), found := {})
    assert len(found["live"].tracks()) == 1


def test_a_turning_cameras_boxes_are_refused_if_they_would_be_tracked_as_points():
    optics = {"name": "a", "position": [0, 5], "heading": 0, "angle": 60, "height": 3, "tilt": 25}
    flat = {"name": "b", "polygon": [[0, 0], [9, 0], [9, 9]]}
    live = camnet.LiveTracker({"area": {"bounds": [0, 0, 10, 10]}, "cameras": [optics, flat]})
    box = {"left": [900], "top": [300], "width": [100], "height": [300]}
    with pytest.raises(camnet.InputError, match="need full calibrations"):
        live.update(0, "a", box, pose={"heading": 20})
