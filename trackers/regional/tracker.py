"""The regional tracker on the network. In each step a node sends its neighbours one message.

It holds the node's new scans, and its list of tracks as they were after the step before. A
neighbour first takes in the lists, and then runs `mixture`'s filter on all the scans that it heard.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely

from camnet.sim.arrays import Bools, Floats, Ints, offsets_of, ranges_from
from camnet.sim.detection_kinds import Boxes
from camnet.sim.network.topology import Links
from camnet.sim.protocols import DistributedTracker, TrackerContext
from camnet.sim.types import NO_TRACKS, Scans, TrackTable
from camnet.sim.world.geometry import shapes_of
from camnet.trackers.core.flooding import scan_sizes
from camnet.trackers.mixture.calibration import changed_sensors
from camnet.trackers.mixture.filter import MixtureParams, max_variance
from camnet.trackers.mixture.state import MixtureState, StepInput
from camnet.trackers.regional import handover
from camnet.trackers.regional.cells import cells_of
from camnet.trackers.regional.handover import Held, NodeStatus
from camnet.trackers.regional.local import LocalFilters
from camnet.trackers.regional.naming import Roll, listened_links
from camnet.trackers.regional.relay import MOST_HOPS, Relay

MARGIN = 5.0
"""The margin round a cell, in deviations of a track that is nearly lost: 3 m for walkers."""
RELAYED = "Other nodes pass on their messages, which costs bytes and rounds."
UNHEARD = (
    "They do not hear each other, so neither uses the other's detections, and people who cross "
    "between them get new names. Link them, as network.topology = overlap does."
)


class Regional(DistributedTracker):
    """`mixture` for large networks: a camera hears its neighbours, and tracks what is near."""

    kind = "regional"
    Params = MixtureParams
    finds_targets = divides_tracks = reads_features = may_rest = True
    _numbers_rise = True
    """Whether a new track's id is always the highest, as plain steps need."""

    def __init__(self, context: TrackerContext, params: MixtureParams) -> None:
        super().__init__(context, params)
        self._hosted = range(len(self.nodes))
        """The nodes that this process computes."""
        self._divide()
        self._relay = Relay(self._routes, len(self.nodes))
        self._states: list[MixtureState] = []

    def _divide(self) -> None:
        """Divide the ground among the cameras as they now are."""
        context = self.context
        margin = MARGIN * math.sqrt(max_variance(context, context.sensor, context.step))
        self._cells, self._routes = cells_of(context, margin)
        self._filters = LocalFilters(context, self.params, self._cells)
        self._listened = listened_links(context.links, self._cells.positions)

    def use_cameras(self, context: TrackerContext) -> None:
        """Divide the ground anew. A track stays with its owner until it is in another's cell."""
        changed, before = changed_sensors(self.context.sensor, context.sensor), self._filters
        self.context = context
        self._divide()
        self._relay = self._relay.over(self._routes)
        for node in self._hosted if self._states else ():
            cameras, knew = self._filters.cameras[node], before.cameras[node]
            state = self._states[node]
            is_kept = np.isin(cameras, knew) & ~changed[cameras]
            calibration = self._filters.of(node).first.calibration.copy()
            calibration[is_kept] = state.calibration[knew.searchsorted(cameras[is_kept])]
            gallery = state.gallery if np.array_equal(cameras, knew) else None
            self._states[node] = replace(state, calibration=calibration, gallery=gallery)

    def remarks(self) -> list[str]:
        """What it costs that some views overlap with no link between their cameras."""
        names, (views, _, regions, node, camera, route, _) = self.nodes, self._cells
        shapes, hops = shapes_of(views), np.append(self._routes.hops, math.inf)[route]
        boxes = shapely.box(*np.nan_to_num(regions, posinf=1e150).T)
        pairs = shapely.intersects(boxes[node], shapes[camera])
        pairs |= shapely.intersects(boxes[camera], shapes[node])
        pairs &= shapely.relate_pattern(shapes[node], shapes[camera], "2********") & (node < camera)
        is_heard, said = hops <= min(MOST_HOPS, self.rounds), []
        for apart, cost in (is_heard & (hops > 1), RELAYED), (~is_heard, UNHEARD):
            if len(found := np.flatnonzero(pairs & apart)):
                one, other = names[node[found[0]]], names[camera[found[0]]]
                said.append(
                    f"Pairs of cameras whose views overlap with no link: {len(found):,}, such as "
                    f"{one} and {other}. {cost}"
                )
        return said if self.rounds else []

    def reset(self, seed: int) -> None:
        nodes = len(self.nodes)
        filtering = (node if node in self._hosted else self._hosted[0] for node in range(nodes))
        self._states = [self._filters.of(node).first for node in filtering]
        self._hypotheses, self._held = self._states[0].hypotheses, handover.NOTHING_HELD
        self._relay = Relay(self._routes, nodes)
        self._started: tuple[Ints, Floats] | None = None
        self._ended: Ints | None = None
        self._detections_seen = 0
        self._roll: Roll | None = None
        """The tracks that were last reported. There is none for bare points."""

    def start(self, ids: Ints, means: Floats) -> None:
        self._started = ids, means

    def end(self, ids: Ints) -> None:
        self._ended = ids

    def predict(self, dt: float) -> None:
        """The filter predicts from scan to scan, once it is known which scans a node has."""

    def update(self, scans: Scans, time: float) -> None:
        self._scans, self._time = scans, time
        held, sizes = self._held, scan_sizes(scans, time, len(self.nodes))
        listed = np.bincount(held.node, held.is_listed * (held.stop - held.first), len(sizes))
        self._begin_roll()
        told = self._roll.sizes if self._roll else 0 * sizes
        tracks = self._hypotheses.shape[1] * listed.astype(np.int64) + told
        self._relay.begin_step(self.up, sizes, tracks, told > 0)
        self._overheard = np.zeros(len(self._listened), bool)

    def _begin_roll(self) -> None:
        if self._roll is None and self.context.births:
            has_boxes = isinstance(self.context.detection_kind, Boxes)
            if has_boxes or self._scans.detections.features is not None:
                self._roll = Roll(NO_TRACKS, [None] * len(self.nodes))

    def send(self, room: float) -> Ints | None:
        return self._relay.send(room)

    def receive(self, delivered: Bools) -> None:
        if self._roll:
            self._overheard |= delivered & self._relay.sending_tracks[self.context.links.sender]
        self._relay.receive(delivered)

    def estimates(self) -> TrackTable:
        relay, cells, births = self._relay, self._cells, self.context.births
        nodes = np.arange(len(self.nodes))
        is_wide = np.bincount(self._routes.node[relay.is_down], minlength=len(nodes)) > 0
        relay.end_step()
        status = NodeStatus(self.up, cells.by_route(relay.is_down), nodes + len(nodes) * is_wide)
        heard = cells.by_route(relay.tracks_heard)
        before = handover.merged(self._hypotheses, self._held, cells, heard, status)
        if births:
            before = handover.distinct(self._hypotheses, before, self._held)
        hosted = slice(self._hosted.start, self._hosted.stop)
        states = self._states[hosted] = list(self._filtered(before, status.region))
        self._started = self._ended = None
        self._hypotheses = np.concatenate([state.hypotheses for state in states])
        node = nodes[hosted].repeat([len(state.hypotheses) for state in states])
        self._held = handover.claimed(self._hypotheses, node, before, cells, status, births)

        node = nodes[hosted].repeat([len(state.ids) for state in states])
        ids = np.concatenate([state.ids for state in states])
        is_own = np.append(self._held.owner, -1)[self._held.find(node, ids)] == node
        values = np.concatenate([state.estimates for state in states])
        table = TrackTable(np.column_stack([node, ids])[is_own], values[is_own])
        return self._named(table, self._roll, heard) if self._roll else table

    def _named(self, table: TrackTable, before: Roll, heard: Bools) -> TrackTable:
        """The tracks under their names, once each node has read the rolls that it has `heard`."""
        nodes, cells, links = len(self.nodes), self._cells, self.context.links
        overheard = (links.receiver * nodes + links.sender)[self._overheard & self._listened]
        pairs = np.union1d((cells.node * nodes + cells.camera)[heard], overheard)
        roll = self._roll = Roll(table, [state.gallery for state in self._states])
        hosted = ((node, self._filters.of(node), self._states[node]) for node in self._hosted)
        roll.call(before, Links(pairs % nodes, pairs // nodes), hosted, self._time)
        names = roll.names
        order = np.lexsort((names, table.keys[:, 0]))
        return TrackTable(np.column_stack([table.keys[:, 0], names])[order], table.values[order])

    def _filtered(self, held: Held, regions: Ints) -> Iterator[MixtureState]:
        """Each node's state after this step's scans."""
        cells, counts = self._cells, held.stop - held.first
        heard = cells.by_route(self._relay.scans_heard) | (cells.camera == cells.node)
        heard &= self.up[cells.node]
        scans, firsts, sources = self._filters.scans(self._scans, heard, regions)
        numbers, bounds = self._numbers()[sources], firsts.tolist()
        hypotheses = self._hypotheses.take(ranges_from(held.first, counts), axis=0)
        rows = offsets_of(counts)[held.node.searchsorted(np.arange(len(firsts)))].tolist()
        points, starting, times = scans.offsets.tolist(), self._starting(), np.array([self._time])
        is_quiet = not (starting or self._roll) and self._ended is None and self._numbers_rise
        only_scans = is_quiet and bool((scans.time == self._time).all())
        for node in self._hosted:
            first, stop = bounds[node], bounds[node + 1]
            own, state = self._filters.of(regions.item(node)), self._states[node]
            handed = hypotheses[rows[node] : rows[node + 1]]
            kept = state.calibration, state.ids, state.estimates, state.frame
            register = (state.register or own.first.register) if self._roll else None
            state = MixtureState(handed, *kept, gallery=state.gallery, register=register)
            heard_scans, ids = scans.between(first, stop), numbers[points[first] : points[stop]]
            if only_scans and own.is_plain(state, heard_scans):
                stops = np.array([stop - first])
                yield own.after_plain_steps(state, heard_scans, ids, stops, times, 1)[0]
            else:
                started = own.hypotheses_for(*starting[node]) if node in starting else None
                step = StepInput(heard_scans, self._time, ids, self._ended, started, None)
                yield (own.filtered if self._roll else own.after)(state, step)

    def _numbers(self) -> Ints:
        """A number for each of the step's detections, to name a track that it begins."""
        first = self._detections_seen
        self._detections_seen += self._scans.offsets.item(-1) - self._scans.offsets.item(0)
        return np.arange(first, self._detections_seen)

    def _starting(self) -> dict[int, tuple[Ints, Floats]]:
        """Each node's new tracks: those that begin in its region, or nearest to its camera."""
        if self._started is None:
            return {}
        from scipy.spatial import KDTree

        (ids, means), regions = self._started, self._cells.regions[: len(self.nodes)]
        nearest = KDTree(self._cells.positions).query(places := means[:, :2])[1]
        taken = (
            ((low <= places) & (places <= high)).all(axis=1) | (nearest == node)
            for node, (low, high) in enumerate(regions.reshape(-1, 2, 2))
        )
        return {node: (ids[own], means[own]) for node, own in enumerate(taken) if own.any()}
