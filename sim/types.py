"""The data that flows through a run: the clock, detections, scans and tracks.

All are immutable arrays, in metres and seconds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from camnet.sim.arrays import Bools, Floats, Ints, offsets_of, ranges_from
from camnet.sim.jit import kernel

CLUTTER = -1
"""The origin of a detection that came from no target."""
NO_COV = np.empty((0, 3))
IN_STEP = 0.05
"""A recorded frame within this share of a step of it is taken to be at that step."""
LONGEST_INTERVAL = 2.0
"""Seconds. A longer gap between a camera's frames is an interruption, and not its frame rate."""


@dataclass(frozen=True)
class Clock:
    """The steps of a run, at which tracks are reported."""

    start: float
    step: float
    steps: int

    @property
    def span(self) -> float:
        """Seconds from the first step to the last."""
        return (self.steps - 1) * self.step

    @property
    def rounding(self) -> float:
        """Seconds by which two times can differ through rounding alone."""
        return 1e-8 * min(self.step, 1) + 1e-15 * abs(self.start) + 1e-9

    def nearest(self, times: Floats) -> Ints:
        return np.floor((times - self.start) / self.step + 0.5).astype(np.int64)

    def times(self, steps: Ints) -> Floats:
        return self.absolute(np.asarray(steps, np.float64) * self.step)

    def absolute(self, elapsed: Floats) -> Floats:
        """Times since the first step, on the clock of the recording."""
        digits = 9 if abs(self.start) < 1e6 else 6  # an epoch time holds no more
        return np.asarray(self.start + elapsed, np.float64).round(digits)

    def snapped(self, elapsed: Floats, tolerance: float = 0.0) -> Floats:
        """Times since the first step. Those within `tolerance` seconds of a step are put on it."""
        nearest = np.round(elapsed / self.step) * self.step
        return np.where(abs(elapsed - nearest) <= tolerance + self.rounding, nearest, elapsed)


class Detections(NamedTuple):
    """Detections on the ground plane, one per row. All but the position are optional."""

    position: Floats
    """(n, 2). It is NaN for a recorded box that stands nowhere in view, which no tracker gets."""
    cov: Floats = NO_COV
    """(n, 3): var_x, cov_xy, var_y. With no rows, the sensor model gives the noise."""
    score: Floats | None = None
    """(n,): the detector's confidence."""
    box: Floats | None = None
    """(n, 4): left, top, width, height, in pixels."""
    features: Floats | None = None
    """(n, d): appearance."""
    origin: Ints | None = None
    """(n,): the true target, or CLUTTER. Only a simulation knows it, and only an oracle is told."""

    @property
    def size(self) -> int:
        """How many numbers it takes to send one detection. A box's position follows from it."""
        size = 4 + (self.score is not None) if self.box is not None else 5 if len(self.cov) else 2
        return size if self.features is None else size + self.features.shape[1]

    def only(self, rows: Ints | Bools | slice) -> "Detections":
        if isinstance(rows, slice) or rows.dtype == bool:
            rows = np.arange(len(self.position))[rows]
        return Detections(*(a if a is None or not len(a) else a.take(rows, 0) for a in self))  # type: ignore[arg-type]


class Scans(NamedTuple):
    """Camera frames with their detections, in order of time and then of camera.

    A frame in which nobody was detected is a scan with no detections. A camera that took no frame
    has no scan, and has missed nobody.
    """

    time: Floats
    """(scans,): since the first step. A scan at step k has exactly k × step."""
    camera: Ints
    interval: Floats
    """(scans,): since that camera's previous frame."""
    offsets: Ints
    """(scans + 1,): scan i has rows offsets[i] to offsets[i + 1] of the detections."""
    detections: Detections
    """Each scan's are sorted by x, which speeds up gating and hides where they came from."""

    def between(self, first: int, stop: int) -> "Scans":
        """Consecutive scans. They share the whole table of detections."""
        time, camera, interval, offsets, detections = self
        frames = time[first:stop], camera[first:stop], interval[first:stop]
        return Scans(*frames, offsets[first : stop + 1], detections)

    def only(self, kept: Bools | Ints) -> "Scans":
        """Some of the scans, with a table of just their detections."""
        counts = np.diff(self.offsets)[kept]
        parts = self.time[kept], self.camera[kept], self.interval[kept], offsets_of(counts)
        return Scans(*parts, self.detections.only(ranges_from(self.offsets[:-1][kept], counts)))

    def keeping(self, kept: Bools) -> "Scans":
        """The same scans, with only some of their detections."""
        offsets = np.append(0, kept.cumsum())[self.offsets]
        return self._replace(offsets=offsets, detections=self.detections.only(kept))

    def per_detection(self, values: NDArray[Any]) -> NDArray[Any]:
        """A value for each scan, repeated for each of its detections."""
        return values.repeat(np.diff(self.offsets))


def frame_intervals(
    time: Floats, camera: Ints, step: float, previous: Floats | None = None
) -> Floats:
    """`Scans.interval`. `previous` has each camera's last time before these, or NaN."""
    last = np.full(camera.max(initial=-1) + 1, np.nan) if previous is None else previous.copy()
    return _intervals(time, camera, float(step), last)


@kernel
def _intervals(time: Floats, camera: Ints, step: float, last: Floats) -> Floats:
    intervals = np.empty(len(time))
    for scan, own in enumerate(camera):
        gap = step if np.isnan(last[own]) else time[scan] - last[own]
        intervals[scan] = min(max(gap, step / 1000), max(step, LONGEST_INTERVAL))
        last[own] = time[scan]
    return intervals


def joined(parts: Sequence[Detections]) -> Detections:
    """Several tables as one. It has the optional columns that they all have."""
    parts = [part for part in parts if len(part.position)] or [Detections(np.empty((0, 2)))]
    columns = [
        np.concatenate(column) if all(each is not None and len(each) for each in column) else absent
        for column, absent in zip(
            zip(*parts, strict=True), Detections(parts[0].position), strict=True
        )
    ]
    return Detections(*columns)  # type: ignore[arg-type]


class TimedFrame(NamedTuple):
    """One camera's frame, at a time since the run's first step."""

    time: float
    camera: int
    detections: Detections


def scans_of(frames: Sequence[TimedFrame], noise: Floats, step: float, last: Floats) -> Scans:
    """Frames as scans. `last` has each camera's latest time, or NaN, and is kept up to date."""
    frames = sorted(frames, key=lambda frame: frame[:2])
    times, parts = np.array([each.time for each in frames]), [f.detections for f in frames]
    cameras = np.array([each.camera for each in frames], np.int64)
    if any(len(part.cov) for part in parts):  # the others then take their camera's noise
        for index, own in enumerate(noise[cameras]):
            if not len((part := parts[index]).cov):
                parts[index] = part._replace(cov=np.tile(own, (len(part.position), 1)))
    intervals = frame_intervals(times, cameras, step, last)
    np.fmax.at(last, cameras, times)
    offsets = offsets_of([len(part.position) for part in parts])
    return Scans(times, cameras, intervals, offsets, joined(parts))


class TrackTable(NamedTuple):
    """The tracks that the nodes hold at one time, in order of node. A node lists only its own."""

    keys: Ints
    """(rows, 2): the node, and the track's id."""
    values: Floats
    """(rows, 7): x, y, vx, vy, var_x, cov_xy, var_y."""


NO_TRACKS = TrackTable(np.empty((0, 2), np.int64), np.empty((0, 7)))


class Stretch(NamedTuple):
    """The first four fields of `Tracks`, for some steps in which no node was down."""

    keys: Ints
    values: Floats
    offsets: Ints
    traffic: Ints


class Tracks(NamedTuple):
    """The track tables of consecutive steps, one after another, and the traffic that they cost."""

    keys: Ints
    values: Floats
    offsets: Ints
    """(steps + 1,): each step's first row."""
    traffic: Ints
    """(cameras, 4): see `channel.MESSAGES`."""
    awake: Bools
    """(steps, nodes). A node that is down gives no estimates."""

    def steps(self) -> Ints:
        """Each row's step."""
        return np.arange(len(self.awake)).repeat(np.diff(self.offsets))

    def only(self, kept: Bools) -> "Tracks":
        """With only some of the rows."""
        offsets = np.append(0, kept.cumsum())[self.offsets]
        return self._replace(keys=self.keys[kept], values=self.values[kept], offsets=offsets)


def joined_scans(parts: Sequence[Scans]) -> Scans:
    """Consecutive scans as one table. Each part has just its own detections."""
    time, camera, interval = (np.concatenate([part[n] for part in parts]) for n in range(3))
    offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
    seen = [part.detections for part in parts]
    return Scans(time, camera, interval, offsets, joined(seen) if offsets[-1] else seen[0])


def joined_tracks(parts: Sequence[Tracks]) -> Tracks:
    """The tracks of consecutive steps. A part's traffic is that of the run so far."""
    keys, values, _, traffic, awake = zip(*parts, strict=True)
    offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
    return Tracks(np.vstack(keys), np.vstack(values), offsets, traffic[-1], np.vstack(awake))
