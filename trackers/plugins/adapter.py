"""The tracker protocol for a user's `Node` class: one instance per camera, kept apart."""

import copy
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.errors import InputError
from camnet.sim.models.motion import retrodiction
from camnet.sim.network.channel import PACKED, SILENT
from camnet.sim.network.messages import decode, encode
from camnet.sim.network.topology import first_links
from camnet.sim.protocols import DistributedTracker, LoneNode, TrackerContext
from camnet.sim.random import Purpose, Streams
from camnet.sim.types import Scans, TrackTable
from camnet.trackers.own_code import called
from camnet.trackers.plugins.checks import MAX_ID, first_improper
from camnet.trackers.plugins.context import PluginContext, PluginParams
from camnet.trackers.plugins.guard import Guarded
from camnet.trackers.plugins.node import Node, NodeSetup


class NodeAdapter(Guarded, DistributedTracker):
    """Runs a user's `Node` at each camera."""

    wire_format = PACKED

    def __init__(self, context: TrackerContext, params: PluginParams, node: type[Node]) -> None:
        super().__init__(context, params)
        self._class, self._firsts = node, first_links(context.links, len(self.nodes))
        self._setups: list[NodeSetup] = []
        self._hosted = range(len(self.nodes))
        """The nodes that this process computes."""
        vars(self)["counts_members"] = node.counts_members
        self.use_cameras(context)

    def use_cameras(self, context: TrackerContext) -> None:
        self.context, self._shared = context, PluginContext.of(context, self.params)
        for camera, setup in enumerate(self._setups):
            self._adjust(camera)
            vars(setup).update(self._of_camera(camera))

    def _of_camera(self, camera: int) -> dict[str, Any]:
        """The fields of a node's setup that follow from its camera."""
        sensor = self.context.sensor
        return {
            "R": sensor.noise[camera].copy(),
            "clutter_density": float(sensor.clutter_density[camera]),
            "detection_rate": float(sensor.detection_rate[camera]),
            "_context": self._shared,
        }

    def reset(self, seed: int) -> None:
        self._setups = [self._node_setup(camera, seed) for camera in range(len(self.nodes))]
        self._steps = 0
        self._live: set[int] = set()
        self._remember(self._table({}))
        self._usual: dict[int, dict[str, Any]] = {}
        """For each node whose setup was changed to suit a scan, what it held before."""
        self._instances = {
            camera: called(self._class, self._setups[camera], **copy.deepcopy(self.params.own))
            for camera in self._hosted
        }

    def _node_setup(self, camera: int, seed: int) -> NodeSetup:
        context, weights = self.context, self._shared.weights
        F, Q = context.motion.transition(context.step)
        links = slice(*self._firsts[camera : camera + 2])
        neighbours = {self.nodes[other]: other for other in context.links.sender[links].tolist()}
        return NodeSetup(
            name=self.nodes[camera],
            neighbours=tuple(neighbours),
            members=self.members.item(camera),
            members_heard=self.members.item(camera),
            epsilon=float(weights.min()) if len(weights) else 0.0,
            weights=dict(zip(neighbours, weights[links].tolist(), strict=True)),
            rounds=self.rounds,
            step=context.step,
            time=0.0,
            scan_time=0.0,
            motion=context.motion,
            F=F,
            Q=Q,
            H=np.eye(2, 4),
            gate=self.params.gate,
            births=context.births,
            random=Streams(seed).open(Purpose.NODE, camera),
            _cameras={self.nodes[camera]: camera} | neighbours,
            **self._of_camera(camera),
        )

    def predict(self, dt: float) -> None:
        self._steps += 1
        for camera, node in self._instances.items():
            self._adjust(camera)
            setup = self._setups[camera]
            setup.time = setup.scan_time = self._steps * self.context.step
            self._call(node, "predict")

    def start(self, ids: Ints, means: Floats) -> None:
        for target, mean in zip(ids.tolist(), means, strict=True):
            self._live.add(target)
            for node in self._instances.values():
                cov = np.diag(self.context.initial_covariance)
                self._call(node, "start", target, mean.copy(), cov)

    def update(self, scans: Scans, time: float) -> None:
        self._awake = {camera: self._instances[camera] for camera in self.up.nonzero()[0].tolist()}
        points, covs = scans.detections.position, scans.detections.cov
        cameras, times, offsets = scans.camera.tolist(), scans.time.tolist(), scans.offsets.tolist()
        for index, camera in enumerate(cameras):
            if camera in self._awake:
                rows, setup = slice(*offsets[index : index + 2]), self._setups[camera]
                self._adjust(camera)
                if (lag := time - times[index]) or len(covs[rows]):
                    H, R = setup.H, setup.R
                    R = covs[rows].mean(axis=0)[[[0, 1], [1, 2]]] if len(covs[rows]) else R
                    back, Q = retrodiction(self.context.motion, lag)
                    self._adjust(camera, H=H @ back, R=R + H @ Q @ H.T, scan_time=times[index])
                self._call(self._awake[camera], "observe", points[rows].copy())
        for camera in sorted(self._awake.keys() - set(cameras)):  # no frame, so nobody was missed
            self._adjust(camera, detection_rate=0.0, _has_frame=False)
            self._call(self._awake[camera], "observe", np.empty((0, 2)))

    def _adjust(self, camera: int, **changes: Any) -> None:
        """Give a node's setup its usual values, but for these."""
        setup = vars(self._setups[camera])
        setup.update(self._usual.pop(camera, {}))
        if changes:
            self._usual[camera] = {name: setup[name] for name in changes}
            setup.update(changes)

    def send(self, room: float) -> Ints:
        """The length of each node's message as msgpack. Receivers get what is decoded from that."""
        sizes, self._sent = [SILENT] * len(self.nodes), {}
        for camera, node in self._awake.items():
            if (message := self._call(node, "send")) is not None:
                packed = self._checked("send", encode, message)
                self._sent[camera] = self._checked("send", decode, packed)
                sizes[camera] = len(packed)
        return np.array(sizes)

    def receive(self, delivered: Bools) -> None:
        heard: list[dict[str, Any]] = [{} for _ in self.nodes]
        senders, receivers = (ends[delivered].tolist() for ends in self.context.links)
        for sender, receiver in zip(senders, receivers, strict=True):
            if sender in self._sent:
                heard[receiver][self.nodes[sender]] = self._sent[sender]
        for camera, node in self._awake.items():
            self._call(node, "receive", heard[camera])

    def estimates(self) -> TrackTable:
        self._reported = {}
        for camera, node in self._awake.items():
            setup = self._setups[camera]
            setup.members_heard = self.members.item(camera)
            self._reported[camera] = self._call(node, "estimate")
            setup.members = self.members.item(camera)
        self._remember(table := self._checked("estimate", self._table, self._reported))
        return table

    def _table(self, reports: dict[int, Any]) -> TrackTable:
        """The table of what each node's `estimate` returned."""
        keys, live, births = [], sorted(self._live), self.context.births
        for camera, tracks in reports.items():
            if not isinstance(tracks, Mapping):
                raise InputError(f"it must be {{target: (mean, cov)}}, not {type(tracks).__name__}")
            if births and not all(map(_is_id, tracks)):
                raise InputError(f"it must name its tracks by whole numbers, from 0 to {MAX_ID:,}")
            keys += [(camera, target) for target in (sorted(tracks) if births else live)]
        gaussians = [reports[camera].get(target) for camera, target in keys]
        if (values := _rows(gaussians)) is None:  # they differ in shape, or one is at fault
            values = np.vstack([*map(self._row, keys, gaussians)])
        return TrackTable(np.array(keys, np.int64).reshape(-1, 2), values)

    def _row(self, key: tuple[int, int], gaussian: Any) -> Floats:
        if (row := _rows([gaussian])) is None:
            raise InputError(
                "it must map every live target to a finite mean (4,) and a positive definite "
                f"covariance (4, 4), but does not for target {key[1]} at node "
                f"{self.nodes[key[0]]!r}, {self._steps * self.context.step:g} s into the run"
            )
        return row

    def _remember(self, table: TrackTable) -> None:
        """Keep the reported tracks, and give each node's setup its own."""
        self._last, firsts = table, table.keys[:, 0].searchsorted(range(len(self.nodes) + 1))
        for setup, (first, stop) in zip(self._setups, pairwise(firsts.tolist()), strict=True):
            setup._people, setup._ids = table.values[first:stop], table.keys[first:stop, 1]

    def next_pd(self, camera: int) -> tuple[Ints, Floats]:
        """What `setup.pd` gives for the node's estimates, moved on by the motion model."""
        self._adjust(camera)
        ids = (setup := self._setups[camera])._ids
        P = np.reshape([self._reported[camera][target][1] for target in ids.tolist()], (-1, 4, 4))
        A = (setup.F @ P @ setup.F.T + setup.Q)[:, :2, :2]
        positions = setup._people[:, :4] @ setup.F[:2].T
        return ids, np.asarray(setup.pd(positions, (A + A.mT) / 2 + setup.R, ids))

    def end(self, ids: Ints) -> None:
        for target in ids.tolist():
            self._live.remove(target)
            for node in self._instances.values():
                self._call(node, "end", target)
        kept = ~np.isin(self._last.keys[:, 1], ids)
        self._remember(TrackTable(self._last.keys[kept], self._last.values[kept]))


class LoneAdapter(NodeAdapter, LoneNode):
    """Runs a user's `Node` at one camera."""

    def __init__(
        self, context: TrackerContext, params: PluginParams, node: type[Node], camera: int
    ) -> None:
        super().__init__(context, params, node)
        self._hosted = range(camera, camera + 1)

    def message(self) -> Any:
        return self._sent.get(self._hosted[0])

    def take(self, sender: int, message: Any) -> None:
        if message is not None:
            self._sent[sender] = message


def _is_id(name: Any) -> bool:
    return isinstance(name, int | np.integer) and 0 <= int(name) <= MAX_ID


def _rows(gaussians: list[Any]) -> Floats | None:
    """The values of a track table, or None unless all are Gaussians of like shapes."""
    count, rows = len(gaussians), np.empty((len(gaussians), 7))
    try:
        means, covs = np.array([x for x, _ in gaussians]), np.array([P for _, P in gaussians])
        np.copyto(rows[:, :4], means.reshape(count, 4))  # which refuses text and complex numbers
        np.copyto(rows[:, 4:], covs.reshape(count, 16)[:, [0, 1, 5]])
    except (TypeError, ValueError):
        return None
    return rows if first_improper(rows, 4, True) < 0 else None
