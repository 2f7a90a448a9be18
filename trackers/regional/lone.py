"""One node of the regional tracker in a process of its own: what its messages really hold.

A neighbour's message is checked, and then put where the simulator would have had that neighbour's
scans, list and roll. The rest of the step is `Regional`'s.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from camnet.sim.arrays import Floats, Ints, ranges_from
from camnet.sim.detection_kinds import Boxes
from camnet.sim.errors import InputError
from camnet.sim.protocols import LoneNode, TrackerContext
from camnet.sim.types import NO_COV, NO_TRACKS, Detections, Scans, TimedFrame, TrackTable, scans_of
from camnet.trackers.core.gaussians import WEIGHT
from camnet.trackers.mixture.appearance import Gallery
from camnet.trackers.mixture.filter import MixtureParams
from camnet.trackers.mixture.hypotheses import ID, MAX_HYPOTHESES
from camnet.trackers.mixture.register import VISIT
from camnet.trackers.regional.handover import OWNED, Held, listed_by
from camnet.trackers.regional.naming import Roll
from camnet.trackers.regional.tracker import Regional

MOST_DETECTIONS = 1024
"""Of one camera in one step. Each has its own number, made of the step, the camera and its turn."""


class Told(NamedTuple):
    """One node's message of one step."""

    frames: list[TimedFrame]
    hypotheses: Floats
    standings: Ints
    """(listed tracks, 3): the owner, the next owner and the rank."""
    keys: Ints
    """(reported tracks, 2): the id and the name. `values` and `looks` have a row for each too."""
    values: Floats
    looks: Floats | None


class LoneRegional(Regional, LoneNode):
    """The node of one camera."""

    may_rest = _numbers_rise = False

    def __init__(self, context: TrackerContext, params: MixtureParams, camera: int) -> None:
        super().__init__(context, params)
        self._hosted, self._node = range(camera, camera + 1), camera
        self._has_boxes = isinstance(context.detection_kind, Boxes)

    def _divide(self) -> None:
        """The broker repeats what is lost, so rounds are needed only for passing messages on."""
        super()._divide()
        self.rounds = min(self.params.rounds, int(self._routes.hops.max(initial=1)))

    def reset(self, seed: int) -> None:
        super().reset(seed)
        self._frame_times, self._features = np.full(len(self.nodes), np.nan), 0
        self._reported: tuple[Ints, Floats] = NO_TRACKS
        self._others = NO_TRACKS

    def update(self, scans: Scans, time: float) -> None:
        features = scans.detections.features
        if features is not None and features.shape[1] != self._length(features.shape[1]):
            scans = scans._replace(detections=scans.detections._replace(features=None))
        super().update(scans, time)
        held, gallery = self._held, self._states[self._node].gallery
        listed, (keys, values) = held.only(held.is_listed.nonzero()[0]), self._reported
        frames = [
            TimedFrame(then, self._node, scans.detections.only(slice(*scans.offsets[n : n + 2])))
            for n, then in enumerate(scans.time.tolist())
        ]
        own = Told(
            frames,
            self._hypotheses[ranges_from(listed.first, listed.stop - listed.first)],
            np.column_stack([listed.owner, listed.next_owner, listed.rank]),
            keys,
            values,
            gallery.looks_of(keys[:, 0]) if gallery else None,
        )
        self._told, self._packed = {self._node: own}, {self._node: self._pack(own)}

    def send(self, room: float) -> Ints:
        super().send(math.inf)
        return np.zeros(len(self.nodes), np.int64)

    def message(self) -> dict[int, Any]:
        """Its own message in the first round, and those that it passes on, by their origins."""
        origins = self._relay.due_from(self._node)
        return {origin: self._packed[origin] for origin in origins if origin in self._packed}

    def take(self, sender: int, message: Any) -> None:
        try:
            new = {origin: each for origin, each in message.items() if origin not in self._told}
            told = {origin: self._unpack(origin, *each) for origin, each in new.items()}
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise InputError(f"it is not a message of this site's regional: {error}") from None
        self._told, self._packed = self._told | told, self._packed | new
        self._relay.note(sender, list(message))

    def told_tracks(self) -> TrackTable:
        return self._others

    def estimates(self) -> TrackTable:
        told = dict(sorted(self._told.items()))
        frames = [frame for each in told.values() for frame in each.frames]
        noise, step = self.context.sensor.noise_rows, self.context.step
        self._scans = scans_of(frames, noise, step, self._frame_times)
        self._begin_roll()
        self._add_lists(told)
        self._others = self._add_rolls(told) if self._roll else self._owned_in(told)
        table = super().estimates()
        if roll := self._roll:
            self._reported = np.column_stack([roll.ids, roll.names]), roll.values
        return table

    def _add_lists(self, told: dict[int, Told]) -> None:
        tables, lists, rows = [], [], 0
        for node, each in told.items():
            table, held = self._hypotheses, self._held
            if node != self._node:
                table, held = each.hypotheses, listed_by(node, each.hypotheses, each.standings)
            lists.append(held._replace(first=held.first + rows, stop=held.stop + rows))
            tables.append(table)
            rows += len(table)
        self._hypotheses = np.concatenate(tables)
        columns = zip(*(each for each in lists if len(each.node)), strict=True)
        self._held = Held._make(map(np.concatenate, columns)) if rows else self._held

    def _add_rolls(self, told: dict[int, Told]) -> TrackTable:
        """Make the roll of the step before. Returns the tracks of it that are others'."""
        nodes = np.repeat(list(told), [len(each.keys) for each in told.values()])
        ids, names = np.vstack([each.keys for each in told.values()]).T
        values, others = np.vstack([each.values for each in told.values()]), nodes != self._node
        table = TrackTable(np.column_stack([nodes, ids]), values)
        self._roll = Roll(table, [None] * len(self.nodes))
        self._roll.names = names.copy()
        for node, each in told.items():
            if each.looks is not None:
                gallery = self._roll.galleries[node] = Gallery(self._features, 0)
                gallery.adopt(each.keys[:, 0], each.looks)
        return TrackTable(np.column_stack([nodes, names])[others], values[others])

    def _owned_in(self, told: dict[int, Told]) -> TrackTable:
        """With no roll, the lists show what others reported in this node's region."""
        tables, own = [NO_TRACKS], self._filters.of(self._node)
        for node in told.keys() - {self._node}:
            ids, values = own.reported(told[node].hypotheses)
            nodes = np.full(len(ids), node)
            kept = self._held.owner[self._held.find(nodes, ids)] == node
            tables.append(TrackTable(np.column_stack([nodes, ids])[kept], values[kept]))
        return TrackTable(*map(np.vstack, zip(*tables, strict=True)))

    def _numbers(self) -> Ints:
        scans, step = self._scans, self.first_step + round(self._time / self.context.step)
        cameras = scans.per_detection(scans.camera)
        turns = cameras.argsort(kind="stable").argsort() - np.sort(cameras).searchsorted(cameras)
        slots = step % (1 << VISIT) * len(self.nodes) + cameras
        return (slots * MOST_DETECTIONS + turns) % (1 << VISIT)

    def _pack(self, told: Told) -> tuple[Any, ...]:
        frames = []
        for time, _, seen in told.frames:
            cov, box = (NO_COV, seen.box) if self._has_boxes else (seen.cov, None)
            small = (None if a is None else a.astype(np.float32) for a in (seen.score, box))
            parts = seen.position, cov, *small, seen.features
            frames.append((self._time - time, *map(_or_none, parts)))
        tracks = told.hypotheses, told.keys, told.values[:, :4], told.looks
        return frames, told.standings.tolist(), *map(_or_none, tracks)

    def _unpack(self, origin: int, frames: Any, standings: Any, *tracks: Any) -> Told:
        """Kernels trust their arrays, so nothing of the wrong shape may get past here."""
        hypotheses, keys, values, looks = tracks
        _need(type(origin) is int and 0 <= origin < len(self.nodes), "its origin")
        scans = [self._frame(origin, *frame) for frame in frames]
        _need(sum(len(s.detections.position) for s in scans) <= MOST_DETECTIONS, "its size")
        rows = _table(hypotheses, self._hypotheses.shape[1], limit=1 << VISIT)
        ids, counts = np.unique(rows[:, ID].astype(np.int64), return_counts=True)
        _need((ids >= 0).all() and (rows[:, ID] == ids.repeat(counts)).all(), "its tracks' ids")
        is_weight = (rows[:, WEIGHT] > 0) & (rows[:, WEIGHT] < 1.001)
        _need((counts <= MAX_HYPOTHESES).all() and is_weight.all(), "its weights")
        _need(_are_covariances(rows[:, 4:7]), "its tracks' covariances")
        standings = _table(standings or None, 3, len(ids)).astype(np.int64)
        bounds = len(self.nodes), len(self.nodes), OWNED + 1
        _need(((standings >= 0) & (standings < bounds)).all(), "its tracks' owners")
        keys = _table(keys, 2, limit=2.0**63, kind=np.int64)
        _need((keys >= 0).all() and (np.diff(keys[:, 0]) > 0).all(), "its tracks' names")
        values = np.pad(_table(values, 4, len(keys)), ((0, 0), (0, 3)))
        if looks is not None:
            looks = _table(looks, self._length(np.shape(looks)[-1] - 1) + 1, len(keys))
        return Told(scans, rows, standings, keys, values, looks)

    def _frame(self, camera: int, lag: float, *columns: Any) -> TimedFrame:
        position, cov, score, box, features = columns
        _need(0 <= lag <= self.context.step, "a frame's time")
        count = len(position := _table(position, 2))
        _need(not count or (box is not None) == self._has_boxes, "its kind of detection")
        cov = NO_COV if cov is None else _table(cov, 3, count)
        score = None if score is None else _table(np.c_[score], 1, count).ravel()
        box = None if box is None else _table(box, 4, count)
        _need(_are_covariances(cov) and (box is None or (box[:, 2:] > 0).all()), "a detection")
        if features is not None:
            features = _table(features, self._length(np.shape(features)[-1]), count)
        order, seen = position[:, 0].argsort(), Detections(position, cov, score, box, features)
        return TimedFrame(self._time - lag, camera, seen.only(order))

    def _length(self, features: int) -> int:
        """How many numbers a feature has. The first that it meets settles that."""
        _need(features > 0, "a feature")
        self._features = self._features or features
        return self._features


def _or_none(array: Any) -> Any:
    return array if np.size(array) else None


def _table(
    value: Any, width: int, rows: int | None = None, limit: float = 1e12, kind: type = float
) -> Any:
    """A copy of an array that is checked to be of this size. None stands for one with no rows."""
    table = np.empty((0, width)) if value is None else np.asarray(value)
    _need(table.shape[1:] == (width,) and rows in (None, len(table)), "an array's shape")
    _need(table.dtype.kind in "if" and (abs(table) < limit).all(), "an array's numbers")
    return table.astype(kind, order="C")


def _are_covariances(rows: Floats) -> bool:
    return bool(((rows[:, 0] > 0) & (rows[:, 0] * rows[:, 2] > rows[:, 1] ** 2)).all())


def _need(is_right: Any, what: str) -> None:
    if not is_right:
        raise ValueError(f"{what} cannot be right")
