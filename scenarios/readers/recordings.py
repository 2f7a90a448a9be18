"""Recorded detections, starts and paths, placed on a scenario's steps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from camnet.scenarios.limits import MAX_ROWS, refuse_over
from camnet.scenarios.readers.plausibility import check_pace, check_places
from camnet.scenarios.readers.sources import Sources
from camnet.scenarios.readers.tables import Table, rows_by
from camnet.scenarios.schema import MAX_STEPS
from camnet.sim.arrays import Floats, Ints, offsets_of
from camnet.sim.errors import InputError, blame, suggest
from camnet.sim.sensing import Imagery, Scans, group_by_scan
from camnet.sim.targets import NO_STARTS, Paths, Starts

STATE = ("x", "y", "vx", "vy")


@dataclass(frozen=True)
class Clock:
    """The times of a run's steps."""

    start: float
    step: float
    steps: int

    def nearest(self, times: Floats) -> Ints:
        return np.floor((times - self.start) / self.step + 0.5).astype(np.int64)

    def times(self, steps: Ints) -> Floats:
        return np.asarray(self.start + steps * self.step, np.float64).round(9)


@dataclass(frozen=True)
class Recording:
    """What a tracker runs on, simulated or real, and the truth where it is known."""

    clock: Clock
    scans: Scans
    starts: Starts
    targets: Sequence[str]
    """Each target's name: those of the starts, or with no starts those of the truth."""
    truth: Paths | None = None
    origins: Ints | None = None
    """Each detection's true target, where it was simulated."""
    imagery: Imagery | None = None


def read_recording(
    sources: Sources, detections: str | Path, starts: str | Path | None, truth: str | Path | None
) -> Recording:
    """Read the input of `track`. Its steps span the detections and starts, never the truth."""
    assert sources.site is not None and sources.step is not None
    seen, cameras = sources.detections(detections), sources.site.names
    times = seen.numbers["time"]
    if starts is not None:
        begun = _read_targets(sources, starts, "end")
        if "frame" in begun.numbers:
            begun = _first_rows(begun)
        times = np.concatenate([times, begun.numbers["time"], _column(begun, "end")])
    elif not len(times):
        raise InputError(f"{detections}: has no detections, so there is nothing to track")
    with blame(detections if starts is None else f"{detections} and {starts}"):
        clock = _clock_over(times[~np.isnan(times)], sources.step)
        refuse_over(clock.steps * len(cameras), MAX_ROWS, "scans", "split the recording")

    check_places(seen, sources.site)
    if starts is None:
        check_pace(seen, clock.nearest(times), clock.step)

    real = None if truth is None else _read_targets(sources, truth)
    if starts is None:
        begins, names = NO_STARTS, [] if real is None else number_targets(real)[1]
    else:
        target, names = number_targets(begun)
        begins = _starts(begun, target, names, clock)
    paths = None if real is None else _truth(real, names, clock)
    return Recording(clock, _scans(seen, cameras, clock), begins, names, paths)


def read_paths(
    sources: Sources, path: str | Path, steps: int | None
) -> tuple[Paths, list[str], Clock]:
    """Read paths to simulate cameras on, interpolated linearly to the steps."""
    table, step = _read_targets(sources, path), sources.step
    assert step is not None
    times = table.numbers["time"]
    with blame(path):
        clock = Clock(float(times.min()), step, steps) if steps else _clock_over(times, step)
    target, names = number_targets(table)
    states = np.column_stack([_column(table, name) for name in STATE])
    spans = []
    for rows in rows_by(target, times):
        _refuse_two_places(table, rows, names[target[rows[0]]])
        first, last = clock.nearest(times[rows[[0, -1]]])
        if first < clock.steps:
            spans.append((rows, int(first), int(min(last, clock.steps - 1))))
    with blame(path):
        lengths = [last - first + 1 for _, first, last in spans]
        refuse_over(sum(lengths), MAX_ROWS, "true states", "use a longer time.step")

    paths = []
    for rows, first, last in spans:
        wanted = clock.times(np.arange(first, last + 1))
        walked = np.column_stack([np.interp(wanted, times[rows], part) for part in states[rows].T])
        if np.isnan(walked[:, 2:]).any():
            walked[:, 2:] = np.gradient(walked[:, :2], step, axis=0) if last > first else 0
        paths.append(walked)
    firsts = np.array([first for _, first, _ in spans], np.int64)
    kept = [names[target[rows[0]]] for rows, _, _ in spans]
    return Paths(np.concatenate(paths), offsets_of(lengths), firsts), kept, clock


def _first_rows(table: Table) -> Table:
    """Whole paths as starts: each target's first row, which ends at its last."""
    paths = list(rows_by(table.texts["target"][0], table.numbers["time"]))
    starts = table.only(np.array([rows[0] for rows in paths]))
    starts.numbers["end"] = table.numbers["time"][[rows[-1] for rows in paths]]
    return starts


def _read_targets(sources: Sources, path: str | Path, *more: str) -> Table:
    table = sources.read(path, ("time", "target", "x", "y"), ("vx", "vy", *more))
    if not len(table.lines):
        raise InputError(f"{path}: has no rows below its header; it needs at least one target")
    return table


def _column(table: Table, name: str) -> Floats:
    return table.numbers.get(name, np.full(len(table.lines), np.nan))


def _clock_over(times: Floats, step: float) -> Clock:
    start, end = float(times.min()), float(times.max())
    steps = int((end - start) / step + 0.5) + 1
    advice = f"times run from {start:g} to {end:g}: they must be seconds, and time.step must suit"
    refuse_over(steps, MAX_STEPS, "steps", advice)
    return Clock(start, step, steps)


def _plain_name(text: str) -> str:
    """A name without the spaces, or the decimal zeros, that a spreadsheet may have given it."""
    return re.sub(r"^(-?\d+)[.,]0*$", r"\1", text.strip())


def number_targets(table: Table) -> tuple[Ints, list[str]]:
    """Each row's target as an index, and the names, in an order that the rows' does not affect."""
    codes, texts = table.texts["target"]
    plain = [_plain_name(text) for text in texts]
    names = sorted({plain[code] for code in np.unique(codes)}, key=lambda name: (len(name), name))
    return _find(plain, names)[codes], names


def _find(texts: Sequence[str], names: Sequence[str]) -> Ints:
    """Each text's index in `names`, or −1. Letter case counts only where it tells names apart."""
    exact = {name: index for index, name in enumerate(names)}
    loose: dict[str, int] = {}
    for name, index in exact.items():
        folded = _plain_name(name).casefold()
        loose[folded] = -1 if folded in loose else index
    found = [exact.get(text, loose.get(_plain_name(text).casefold(), -1)) for text in texts]
    return np.array(found, np.int64)


def _scans(table: Table, cameras: Sequence[str], clock: Clock) -> Scans:
    codes, texts = table.texts["camera"]
    camera = _find(texts, cameras)[codes]
    if (camera < 0).any():
        name = texts[codes[row := camera.argmin()]]
        raise table.error(row, f"the scenario has no camera {name!r}; {suggest(name, cameras)}")

    times, x, y = (table.numbers[name] for name in ("time", "x", "y"))
    scan = clock.nearest(times) * len(cameras) + camera
    order, offsets = group_by_scan(scan, np.lexsort((y, x)), clock.steps, len(cameras))
    merged = (np.diff(scan[order]) == 0) & (abs(np.diff(times[order])) > 1e-6 * clock.step)
    if merged.any():
        earlier, later = sorted(order[merged.argmax() :][:2], key=lambda row: times[row])
        raise table.error(
            later,
            f"camera {cameras[camera[later]]!r} has scans at {times[earlier]} s and "
            f"{times[later]} s, which time.step = {clock.step:g} would merge; "
            "set time.step to the time between its frames",
        )
    return Scans(np.column_stack([x, y])[order], offsets)


def _starts(table: Table, target: Ints, names: list[str], clock: Clock) -> Starts:
    order = target.argsort(kind="stable")
    if len(target) > len(names):
        row = order[np.diff(target[order]).argmin() + 1]
        raise table.error(row, f"target {names[target[row]]!r} starts twice; give it one row")
    ends = _column(table, "end")
    first = clock.nearest(table.numbers["time"])
    last = np.where(np.isnan(ends), clock.steps - 1, clock.nearest(np.nan_to_num(ends)))
    if (last < first).any():
        raise table.error((last < first).argmax(), "end is before time; it must be at or after it")
    states = np.nan_to_num(np.column_stack([_column(table, name) for name in STATE]))
    return Starts(states[order], first[order], last[order])


def _truth(table: Table, names: list[str], clock: Clock) -> Paths:
    """The truth of the tracked targets. Of several rows at one step, the nearest in time counts."""
    codes, texts = table.texts["target"]
    target, times = _find(texts, names)[codes], table.numbers["time"]
    step = clock.nearest(times)
    states = np.column_stack([_column(table, name) for name in STATE])
    target[(step < 0) | (step >= clock.steps)] = -1
    if (target < 0).all():
        raise InputError(
            f"{table.path}: no row is of a tracked target at a tracked time; the truth must use "
            "the same clock as the detections, and the same target names as any starts"
        )
    groups = [rows for rows in rows_by(target, times) if target[rows[0]] >= 0]
    first, lengths = np.zeros((2, len(names)), np.int64)
    for rows in groups:
        _refuse_two_places(table, rows, names[target[rows[0]]])
        first[target[rows[0]]] = step[rows[0]]
        lengths[target[rows[0]]] = step[rows[-1]] - step[rows[0]] + 1
    with blame(table.path):
        refuse_over(lengths.sum(), MAX_ROWS, "true states", "split the recording")

    paths = Paths(np.full((lengths.sum(), 4), np.nan), offsets_of(lengths), first.copy())
    rows = np.concatenate(groups)
    rows = rows[abs(times[rows] - clock.times(step[rows])).argsort(kind="stable")]
    place = (paths.offsets[:-1] - first)[target[rows]] + step[rows]
    places, nearest = np.unique(place, return_index=True)
    paths.states[places] = states[rows[nearest]]
    return paths


def _refuse_two_places(table: Table, rows: Ints, name: str) -> None:
    """`rows` are one target's, in order of time."""
    time, x, y = (np.diff(table.numbers[column][rows]) for column in ("time", "x", "y"))
    if (clash := (time == 0) & ((x != 0) | (y != 0))).any():
        row = rows[clash.argmax() + 1]
        raise table.error(row, f"target {name!r} is in two places at one time; keep one row")
