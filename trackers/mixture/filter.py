"""The mixture filter, as a function from a state and one step's scans to the next state.

`Filter.after` is the whole step. Its parts are the prediction (step.py), the update by each scan
(update.py), the merging of hypotheses (hypotheses.py), the estimates (step.py), and their names
(register.py).
"""

import math
import zlib

import numpy as np
from pydantic import Field

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.detection_kinds import POINTS
from camnet.sim.models.sensor import SensorModel
from camnet.sim.protocols import TrackerContext
from camnet.sim.types import Scans
from camnet.sim.world.geometry import FieldsOfView, view_areas
from camnet.trackers.core.gating import gate_size
from camnet.trackers.core.gaussians import WEIGHT, Transitions
from camnet.trackers.core.params import (
    REFERENCE_INTERVAL,
    BirthParams,
    GateParams,
    PdParams,
    RoundsParams,
)
from camnet.trackers.mixture.appearance import Gallery
from camnet.trackers.mixture.calibration import pd_scale
from camnet.trackers.mixture.hypotheses import ID, as_people
from camnet.trackers.mixture.model import MixtureModel, Sensors
from camnet.trackers.mixture.plain import PlainModel, Tables, plain_steps
from camnet.trackers.mixture.points import point_scans
from camnet.trackers.mixture.register import (
    EMPTY,
    NO_LOOKS,
    Site,
    in_order_of_name,
    registered,
    registered_in_turn,
)
from camnet.trackers.mixture.scan import Assumptions, scan_update
from camnet.trackers.mixture.state import Immutable, MixtureState, StepInput
from camnet.trackers.mixture.step import confine, predict, reported, settled
from camnet.trackers.pd.factors import PdFactors
from camnet.trackers.pd.model import METHODS, pd_model

LEAST_GATE = 0.9999
"""A true detection that a gate shuts out would be taken as news that the target left the view."""
MIN_EXISTENCE = 1e-3
"""A track is dropped below this chance of existing, or a tenth of a new track's if that is less."""
COASTING_FRAMES = 2
"""A found track is reported while it is as sharp as a new one that has gone unseen for so long:
half a second, or longer if a camera is slow."""


class MixtureParams(BirthParams, RoundsParams, GateParams, PdParams):
    calibrate: bool = Field(
        True, description="whether it learns each camera's offset, noise and misses"
    )
    confined: bool = Field(
        False, description="whether it uses the knowledge that targets stay in the area"
    )


def max_variance(context: TrackerContext, sensor: SensorModel, frame: float) -> float:
    """var_x + var_y of a new track that has gone unseen for COASTING_FRAMES of this length."""
    frame = max(frame, REFERENCE_INTERVAL)
    Q = context.motion.transition(frame)[1].diagonal()
    speed = context.initial_covariance[2:].sum() + Q[2:].sum()
    drift = speed * (COASTING_FRAMES * frame) ** 2 + COASTING_FRAMES * Q[:2].sum()
    return float(sensor.noise.trace(axis1=1, axis2=2).max()) + float(drift)


class Filter(Immutable):
    """The models and constants that every node's filter uses, until a camera changes."""

    def __init__(
        self, context: TrackerContext, params: MixtureParams, whole_areas: Floats | None = None
    ) -> None:
        """Where the context has only parts of the views, `whole_areas` are those of the wholes."""
        self._context, self._kind = context, context.detection_kind
        self._transitions, self._is_confined = Transitions(context), params.confined
        self._frame = max(REFERENCE_INTERVAL, context.step)
        sensor = self._sensor = context.independent_sensors
        self._pd_factors = PdFactors(context, params.pd, sensor, compete=True)
        self._update = scan_update(context, self._pd_factors)

        areas, pd = view_areas(sensor.views), pd_model(sensor.views, params.pd, 1)
        whole = areas if whole_areas is None else whole_areas
        births = context.births * params.birth_rate / np.where(whole > 0, whole, math.inf)
        rates = sensor.detection_rate if params.pd in METHODS else np.full(len(areas), pd.rate)
        table = np.column_stack([rates, sensor.clutter_density, births, areas])
        views = self._pd_factors.sensor.views
        self._sensors = Sensors(table, views.edges, views.offsets)

        births, gate = births * context.step, max(float(params.gate), LEAST_GATE)
        newborn = (births / (births + sensor.clutter_density + 1e-300))[births > 0]
        self._model = MixtureModel(
            gate=gate_size(gate),
            gate_probability=gate,
            pd_method=pd.method,
            births=context.births,
            birth_vx=float(context.initial_covariance[2]),
            birth_vy=float(context.initial_covariance[3]),
            max_variance=max_variance(context, sensor, self._frame),
            min_existence=min(MIN_EXISTENCE, float(newborn.min(initial=1)) / 10),
            calibrates=params.calibrate,
            least_noise=float(sensor.noise.diagonal(axis1=1, axis2=2).min()) / 1000,
            step=context.step,
            survival=self._update.survival,
            miss_evidence=self._update.miss_evidence,
        )
        self._full_version = _version_of(np.ones(len(context.cameras), bool))
        self.first = MixtureState(
            hypotheses=self._update.new_hypotheses(np.empty((0, 4))),
            calibration=self._update.uncalibrated(),
            ids=np.empty(0, np.int64),
            estimates=np.empty((0, 7)),
            frame=self._frame,
            register=EMPTY if context.births else None,
        )
        corners = context.area.edges[:, :2]
        self._site = Site(np.append(corners.min(axis=0), corners.max(axis=0)), self._kind.margin)

    def hypotheses_for(self, ids: Ints, means: Floats) -> Floats:
        """The hypotheses of tracks that are started at these states."""
        rows = self._update.new_hypotheses(means)
        rows[:, WEIGHT], rows[:, ID] = 1, ids
        return rows

    def after(
        self, state: MixtureState, step: StepInput, received: Bools | None = None
    ) -> MixtureState:
        """The state after one more step, with the scans of all cameras or of those `received`."""
        after = self.filtered(state, step, received)
        self.enrol(after, step.time, after.ids, after.estimates, after.ids[:0])
        if after.register:
            after.ids, after.estimates = in_order_of_name(after.register, after.estimates)
        return after

    def filtered(
        self, state: MixtureState, step: StepInput, received: Bools | None = None
    ) -> MixtureState:
        """The next state, before its tracks are enrolled and named.

        Each scan is used at its own time: the filter predicts to it, and finally to the step.
        """
        scans, ids, sensors, views = self._heard(step, received)
        frame, model = self._paced(state.frame, scans)
        calibration, gallery = state.calibration.copy(), self._gallery(state, step.scans)
        if step.changed is not None:
            calibration[step.changed] = self.first.calibration[step.changed]
        given = Assumptions(step.time, model, sensors, calibration, gallery)

        hypotheses, behind = _without(state.hypotheses, step.ended).copy(), model.step
        for lag, simultaneous, names in _by_time(scans, ids, step.time):
            dt, behind = behind - lag, lag
            predict(hypotheses, self._transitions.over(dt), dt / self._frame, model)
            if lag == 0 and step.started is not None:
                hypotheses = _in_order(np.concatenate([hypotheses, step.started]))
            if lag == 0 and self._is_confined:
                confine(hypotheses, self._context.area.edges)
            hypotheses = self._update(hypotheses, given, simultaneous, names)
            hypotheses = _in_order(settled(hypotheses, calibration, model))

        version = state.version + (
            self._full_version if received is None else _version_of(received)
        )
        ids, estimates = reported(hypotheses, model, views)
        past = gallery, state.register
        return MixtureState(hypotheses, calibration, ids, estimates, frame, version, *past)

    def reported(self, hypotheses: Floats) -> tuple[Ints, Floats]:
        """The ids and estimates of those of some tracks that are fit to report."""
        return reported(hypotheses, self._model, self._sensor.views)

    def enrol(
        self, state: MixtureState, time: float, ids: Ints, estimates: Floats, given: Ints
    ) -> None:
        """Enter tracks in a new state's register, some under the names that they were `given`."""
        register, looks = state.register or EMPTY, NO_LOOKS
        if gallery := state.gallery:
            looks = gallery.likeness(ids, lost := register.departures["id"])
            live = state.hypotheses[:, ID].astype(np.int64)
            gallery.keep(np.concatenate([live, ids, lost, register.present["id"]]))
        if state.register:
            state.register = registered(register, self._site, time, ids, estimates, looks, given)

    def is_plain(self, state: MixtureState, scans: Scans) -> bool:
        """Whether these scans are bare points, from cameras that keep up with the steps."""
        is_bare = self._kind is POINTS and scans.detections.features is None and not state.gallery
        keep_up = self._paced(state.frame, scans)[1] is self._model
        return is_bare and keep_up and not (self._pd_factors.matter or self._is_confined)

    def after_plain_steps(
        self, state: MixtureState, scans: Scans, ids: Ints, stops: Ints, times: Floats, nodes: int
    ) -> tuple[MixtureState, Tables]:
        """What `after` gives for several plain steps in turn, with their tables at every node."""
        calibration, step = state.calibration.copy(), self._model.step
        moving, views = (self._transitions.over(step), step / self._frame), self._sensor.views
        model = PlainModel(self._model, self._sensors, views, *moving, calibration)
        points = point_scans(scans, ids)
        hypotheses, tables = plain_steps(state.hypotheses.copy(), model, points, stops, nodes)
        keys, values, offsets = tables
        register = state.register and registered_in_turn(state.register, self._site, times, *tables)
        first = offsets.item(-2)
        rows = slice(first, first + (len(keys) - first) // nodes)  # the last step's, at one node
        last = keys[rows, 1].copy(), values[rows].copy()
        version = state.version + len(stops) * self._full_version
        after = MixtureState(hypotheses, calibration, *last, self._frame, version, None, register)
        return after, tables

    def _heard(
        self, step: StepInput, received: Bools | None
    ) -> tuple[Scans, Ints, Sensors, FieldsOfView]:
        """The independent sensors' scans that were received, and the names of their detections.

        Also the sensors as they looked, and the views in which tracks are reported.
        """
        scans, ids, sensors, views = step.scans, step.ids, self._sensors, self._sensor.views
        shares = self._context.sensor.views
        if received is not None:
            kept = received[scans.camera]
            scans, ids = scans.only(kept), ids[scans.per_detection(kept)]
            views = self._kind.views_with(np.flatnonzero(received), shares) or views
        if looked := self._kind.views_with(scans.camera, shares):  # no frame is no miss
            sensors = sensors._replace(edges=looked.edges, offsets=looked.offsets)
        scans, order = self._kind.pooled(scans, step.time)
        return scans, ids[order], sensors, views

    def _paced(self, before: float, scans: Scans) -> tuple[float, MixtureModel]:
        """The slowest camera's time between frames, and a model that waits for that camera."""
        latest = max([self._frame, *scans.interval.tolist()])
        if max(latest, before) <= 1.001 * self._frame:
            return self._frame, self._model
        frame = max(latest, before - self._context.step / 10)
        widest = max_variance(self._context, self._sensor, frame)
        return frame, self._model._replace(max_variance=widest)

    def _gallery(self, state: MixtureState, scans: Scans) -> Gallery | None:
        """The gallery for a step to change. There is none until detections have features."""
        gallery, features = state.gallery, scans.detections.features
        if gallery is None and features is not None:
            return Gallery(features.shape[1], len(state.calibration))
        return gallery and gallery.copy()

    def next_pd(self, state: MixtureState, camera: int) -> tuple[Ints, Floats]:
        """The reported tracks' P_D at the next step, each given that it exists."""
        ahead = state.hypotheses.copy()
        predict(ahead, self._transitions.over(self._context.step), 0.0, self._model)
        people, weights, learnt = as_people(ahead), ahead[:, WEIGHT], state.calibration[camera]
        factors = self._update.learnt_factors(learnt, self._pd_factors(camera, people))
        pd = self._pd_factors.plain_pd(camera, people) * pd_scale(learnt) * factors
        ids, track = np.unique(ahead[:, ID].astype(np.int64), return_inverse=True)
        pd = np.bincount(track, weights * pd, len(ids)) / np.bincount(track, weights, len(ids))
        if not state.register:
            return ids[np.isin(ids, state.ids)], pd[np.isin(ids, state.ids)]
        present = state.register.present[np.isin(state.register.present["id"], ids)]
        return present["name"], pd[ids.searchsorted(present["id"])]


def _version_of(received: Bools) -> int:
    """What a step with these cameras' scans adds to a state's version."""
    return (int(np.count_nonzero(received)) << 32) + zlib.crc32(received.tobytes()) % (1 << 16)


def _in_order(hypotheses: Floats) -> Floats:
    return hypotheses.take(hypotheses[:, ID].argsort(kind="stable"), axis=0)


def _without(hypotheses: Floats, tracks: Ints | None) -> Floats:
    return hypotheses if tracks is None else hypotheses[~np.isin(hypotheses[:, ID], tracks)]


def _by_time(scans: Scans, ids: Ints, time: float) -> list[tuple[float, Scans, Ints]]:
    """Groups of simultaneous scans, each with its lag and its detections' ids.

    The last is at the step, even if it has no scans.
    """
    if not (len(scans.time) and scans.time.item(0) < time):
        return [(0.0, scans, ids)]
    times, rows = np.unique(np.append(scans.time, time)), scans.offsets - scans.offsets[0]
    firsts, stops = (scans.time.searchsorted(times, side).tolist() for side in ("left", "right"))
    return [
        (time - then, scans.between(first, stop), ids[rows[first] : rows[stop]])
        for then, first, stop in zip(times.tolist(), firsts, stops, strict=True)
    ]
