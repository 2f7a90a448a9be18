"""Frame numbers in users' files: which frame is the first, and how long a frame lasts."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from camnet.scenarios.io.labels import FrameGrid
from camnet.scenarios.io.tables import Table, note, rows_by
from camnet.sim.cameras.timing import Timing
from camnet.sim.errors import InputError

_ADDED_TO_NAME = re.compile(
    r"^.*[/\\]|^(?=\d*[a-f])[0-9a-f]{8}(?:-|__)|(?:_[a-z]+)?\.rf\..*|\.[a-z]\w*$", re.I
)
"""A folder, the hashes that Label Studio and Roboflow add to an image's name, and its suffix."""


class Span(NamedTuple):
    """A table's first and last moments, and what it states of how frames are numbered and timed."""

    first: float
    last: float
    in_frames: bool
    """Whether `first` and `last` are frames, and not seconds."""
    first_frame: int | None = None
    frame_rate: float | None = None


class Reading(NamedTuple):
    """How `track` read frames: all that it takes to read a truth's frames in the same way."""

    frame_rate: float | None
    """The frame rate that the user gave, which overrides those that files state."""
    spans: list[Span]
    """The spans of the detections and of the starts."""


def bare_name(file: str) -> str:
    """An image's name as its owner gave it, without its suffix."""
    return _ADDED_TO_NAME.sub("", _ADDED_TO_NAME.sub("", file) + ".x")


def frames_in_names(names: Sequence[str], may_repeat: bool = False) -> list[int]:
    """The frame that each of one camera's files is named after.

    Of several numbers in the names, it is the one that tells the most files apart. Among equals it
    is the one that rises slowest, since the others are times, and then the last.
    """
    numbers = [list(map(int, re.findall(r"[0-9]{1,18}", bare_name(name)))) for name in names]
    if [] in numbers:
        raise InputError(f"{names[numbers.index([])]:.200}: has no frame number in its name")
    choices = zip(*map(reversed, numbers), strict=False)
    frames = max(choices, key=lambda each: (len(set(each)), min(each) - max(each)), default=())
    first: dict[int, int] = {}
    for index, frame in enumerate(frames):
        if first.setdefault(frame, index) != index and not may_repeat:
            raise InputError(
                f"{names[index]:.200}: is frame {frame}, and so is "
                f"{Path(names[first[frame]]).name:.200}; two images cannot be one frame"
            )
    return list(frames)


def files_by_frame(paths: Sequence[Path]) -> dict[int, Path]:
    """Files that hold one frame each, by the numbers in their names, in the order of those."""
    return dict(sorted(zip(frames_in_names(list(map(str, paths))), paths, strict=True)))


def with_finer_times(table: Table) -> Table:
    """The table with each frame at its own time, where frames share stamps of whole seconds."""
    if not table.has("frame", "time") or (table.numbers["time"] % 1).any():
        return table
    times, frames = table.numbers["time"].copy(), table.numbers["frame"].astype(np.int64)
    for rows in rows_by(table.texts.get("camera", [0 * times])[0], frames):
        stamps, first = np.unique(times[rows], return_index=True)
        begins = frames[rows[first]]
        is_shared = len(np.unique(frames[rows])) > 1.25 * len(stamps) > 3
        if is_shared and (np.diff(times[rows]) >= 0).all() and np.diff(begins).all():
            # A recording may begin at any moment of its first second.
            times[rows] = FrameGrid.between(stamps[1:], begins[1:]).time_of(frames[rows])
    return table.with_numbers(time=times)


def span_of(table: Table) -> Span:
    """A table's span. Its ends are NaN if it has no rows."""
    in_frames = "frame" in table.numbers
    values = table.numbers["frame" if in_frames else "time"]
    first, last = (float(values.min()), float(values.max())) if len(values) else (np.nan, np.nan)
    return Span(first, last, in_frames, table.first_frame, table.frame_rate)


def first_frames(spans: Sequence[Span], seconds: float | None = None) -> list[int]:
    """The number of the frame at time 0 in each of the tables that one command reads.

    MOTChallenge counts from 1. Other tables count from 0, unless they have no frame 0 and either
    come with MOTChallenge text, or then fit a table that has times: they end with it, and begin
    with it or at frame 1.
    """
    counted = [span for span in spans if span.in_frames and not np.isnan(span.first)]
    plain = [span for span in counted if span.first_frame is None]
    defined = [span for span in counted if span.first_frame]
    # Some tools write MOTChallenge text from frame 0. A file that ends no later is numbered alike.
    last_from_zero = max((span.last for span in defined if span.first == 0), default=-np.inf)

    def fits(span: Span, timed: Span) -> bool:
        shifted = (np.array(span[:2]) - 1) * (seconds or np.nan)
        begins, ends = np.isclose(shifted, (timed.first, timed.last), 0, 1e-3)
        return bool(ends and (begins or span.first == 1))

    first = 0
    if plain and min(span.first for span in plain) >= 1:
        fit = any(fits(span, timed) for span in plain for timed in spans if not timed.in_frames)
        first = int(fit or any(span.last > last_from_zero for span in defined))

    def of(span: Span) -> int:
        if span.first_frame is None:
            return first
        return 0 if span.last <= last_from_zero else span.first_frame

    return [of(span) for span in spans]


def check_frame_rate(rate: float | None) -> None:
    if rate is not None and not 0 < rate < np.inf:
        raise InputError(f"`frame_rate` must be a number above 0, not {rate}")


def with_times(
    tables: Sequence[Table], step: float | None, rate: float | None, others: Sequence[Span] = ()
) -> list[Table]:
    """The tables, each with a column `time`. Where that is from frames, `frames_elapsed` is too.

    Frames come at the user's `rate`, or at the rate that a file states, or else one per `step`.
    `others` stand for files that were read earlier, and that these are to be read with.
    """
    check_frame_rate(rate)
    spans = [*others, *map(span_of, tables)]
    stated = next((span.frame_rate for span in spans if span.frame_rate), None)
    seconds = 1 / shared if (shared := rate or stated) else step
    timed = []
    for table, first in zip(tables, first_frames(spans, seconds)[len(others) :], strict=True):
        if "time" not in table.numbers:
            if seconds is None:
                raise InputError(
                    f"{table.path}: counts frames, but the other file has times; "
                    "give `frame_rate`, or `step`, the seconds between frames"
                )
            length = 1 / table.frame_rate if table.frame_rate and not rate else seconds
            columns = {"time": table.numbers["frame"], "end": table.column("end")}
            times = {name: (values - first) * length for name, values in columns.items()}
            table = table.with_numbers(frames_elapsed=table.numbers["frame"] - first, **times)
        timed.append(table)
    return timed


def at_own_rates(detections: Table, timings: Sequence[Timing]) -> Table:
    """Detections that `with_times` timed by their frames, each at its camera's rate and phase."""
    if not detections.has("frames_elapsed"):
        return detections
    stated = np.array([(timing.frame_rate or np.nan, timing.phase) for timing in timings])
    rate, phase = stated[detections.cameras].T
    frames, times = detections.numbers["frames_elapsed"], detections.numbers["time"]
    return detections.with_numbers(time=phase + np.where(rate > 0, frames / rate, times))


def frame_numbers(detections: Table) -> list[FrameGrid]:
    """Each camera's frames as a table numbers them, or none if it does not.

    If they count from 0, they are moved up to count from 1, as MOTChallenge's must.
    """
    given, names = detections.column("frame"), detections.texts["camera"][1]
    if not len(given) or np.isnan(given).any():
        return []
    frames = given.round().astype(np.int64)
    frames += 1 - frames.min(initial=0 if detections.first_frame == 0 else 1)
    grids = {}
    for camera, rows in detections.by_camera().items():
        numbers, first = np.unique(frames[rows], return_index=True)
        times = detections.numbers["time"][rows[first]]
        if len(times) > 1 and (np.diff(times) > 0).all():
            grids[camera] = FrameGrid.between(times, numbers)
    usual = next(iter(grids.values()), None)
    return [grids.get(camera, usual) for camera in range(len(names))] if usual else []


def rate_from_velocities(table: Table, step: float) -> float | None:
    """The frame rate at which a table's paths move at its velocities, if `step` would not do."""
    if "time" in table.numbers or table.frame_rate or not table.has("vx", "vy"):
        return None
    rows = table.only(np.lexsort((table.numbers["frame"], table.texts["target"][0])))
    frames, x, y = (np.diff(rows.numbers[name]) for name in ("frame", "x", "y"))
    speeds, moves = np.hypot(rows.numbers["vx"], rows.numbers["vy"])[:-1], np.hypot(x, y)
    usable = (np.diff(rows.texts["target"][0]) == 0) & (frames > 0) & (speeds > 0) & (moves > 0)
    if not usable.any():
        return None
    rate = float(f"{np.median((speeds * frames)[usable] / moves[usable]):.2g}")
    if 0.8 < rate * step < 1.25 or 0.8 < rate < 1.25:  # at 1, the velocities may be per frame
        return None
    found = f"{table.path.name} has {rate:g} frames per second, by its velocities"
    note(f"{found}. Set targets.frame_rate if not.")
    return rate
