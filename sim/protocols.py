"""The tracker protocol: what a tracker is told, and what the engine asks of it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.cameras.detectors import Detectors
from camnet.sim.detection_kinds import DetectionKind
from camnet.sim.models.motion import MotionModel
from camnet.sim.models.sensor import SensorModel
from camnet.sim.network.channel import FLOATS, SILENT, WireFormat, count_round, no_traffic
from camnet.sim.network.topology import Links
from camnet.sim.types import Scans, Stretch, TrackTable
from camnet.sim.world.geometry import FieldsOfView

CENTRE = "centre"
"""The name of a centralised tracker's only node."""


@dataclass(frozen=True)
class TrackerContext:
    """The installation, and the models that a tracker assumes. It holds none of the truth."""

    cameras: tuple[str, ...]
    sensor: SensorModel
    """Each camera's view, noise, detection rate and clutter."""
    detection_kind: DetectionKind
    """Whether the cameras report points, boxes, or points that were fused from several views."""
    detectors: Detectors
    """What makes a camera's rate and noise differ over its view: optics, obstacles and people."""
    own_pd: Callable[[Any], Any] | None
    """The user's model of P_D, if `tracker.pd` names one."""
    motion: MotionModel
    area: FieldsOfView
    """The ground that targets can be on, as one view."""
    links: Links
    step: float
    initial_covariance: Floats
    """(4,): the diagonal of a new track's covariance."""
    births: bool
    """Whether the tracker is to find the targets, and so is given no starts."""
    pd_views: FieldsOfView | None = None
    """The views that P_D is integrated over, if they go on past the sensor's at the area's edge."""
    copies: int = 1
    """For a tracker that `takes_copies`: how many runs' cameras and links follow each other."""

    def only(self, cameras: Ints) -> "TrackerContext":
        """The context with just these cameras, in this order. Its links are not changed."""
        return replace(
            self,
            cameras=tuple(self.cameras[camera] for camera in cameras.tolist()),
            sensor=self.sensor.only(cameras),
            detection_kind=self.detection_kind.only(cameras),
            detectors=self.detectors._replace(cameras=self.detectors.cameras[cameras]),
            pd_views=self.pd_views and self.pd_views.only(cameras),
        )

    @property
    def independent_sensors(self) -> SensorModel:
        """The model of the sensors whose scans `detection_kind.pooled` gives."""
        return self.detection_kind.sensors(self.sensor)


class Params(BaseModel):
    """A tracker's own parameters, as pydantic fields with defaults and descriptions."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Tracker(ABC):
    """A tracker with one node, which is sent every camera's scans as they are captured.

    At each step the engine calls `predict`, `start` for new tracks, `update`, `estimates`, and
    `end` for finished ones. Scans between steps get a `predict` and an `update` at their own time.
    One instance serves many runs, each begun by `reset`. It must survive `copy.deepcopy`.
    """

    kind: ClassVar[str]
    """Its name in `tracker.kind`."""
    Params: ClassVar[type[Params]] = Params
    finds_targets: ClassVar[bool] = False
    """Whether it can work with `tracker.births`."""
    reads_features: ClassVar[bool] = False
    """Whether it uses appearance. If not, features are not sent to it, and cost no bytes."""
    needs_origins: ClassVar[bool] = False
    """Whether it is an oracle, which is told whose each detection is."""
    divides_tracks: ClassVar[bool] = False
    """Whether each track is reported by just one node, so that the nodes' tables make one
    answer."""
    may_rest: ClassVar[bool] = False
    """Whether steps may be left out while there have long been no tracks and no detections."""

    def __init__(self, context: TrackerContext, params: Any) -> None:
        self.context, self.params = context, params
        self.nodes: tuple[str, ...] = (CENTRE,)

    @abstractmethod
    def reset(self, seed: int) -> None:
        """Begin a run at time 0, with no tracks."""

    @abstractmethod
    def start(self, ids: Ints, means: Floats) -> None:
        """Add tracks, with `means` (n, 4) as their priors at the present time."""

    @abstractmethod
    def predict(self, dt: float) -> None:
        """Move every track on by `dt` seconds."""

    @abstractmethod
    def update(self, scans: Scans, time: float) -> None:
        """Use scans. `time` is the present; only a distributed tracker gets older scans."""

    @abstractmethod
    def estimates(self) -> TrackTable:
        """The tracks at this step. `values` may be reused, but `keys` must never change later."""

    @abstractmethod
    def end(self, ids: Ints) -> None:
        """Drop tracks that were started."""

    def use_cameras(self, context: TrackerContext) -> None:
        """Take the context of cameras that have turned, moved or zoomed, and keep the tracks.

        It is called between steps, before the first scans that were taken in the new state. A
        tracker that works out tables from the views or the sensors must work them out again.
        """
        self.context = context

    def next_pd(self, camera: int) -> tuple[Ints, Floats] | None:
        """The ids of the tracks just reported, and the P_D of each in this camera at the next step.

        It is for checking P_D against what then happens. A tracker that uses no P_D gives None.
        """
        return None


class DistributedTracker(Tracker):
    """A tracker with a node at each camera. One instance computes for all the nodes.

    Each camera holds its scans until the next step. `update` then gets them all, and rounds of
    `send` and `receive` follow before `estimates`. A node may use only its own scans and state, and
    the messages that reach it.
    """

    counts_members: ClassVar[bool] = False
    """Whether its nodes need the network's size N. If so, the engine adds nodes' ids to each
    message, and keeps `members` up to date."""
    takes_copies: ClassVar[bool] = False
    """Whether it can take several runs at once, as `context.copies` of the network. The `means` of
    `start` are then (n, copies, 4)."""
    wire_format: ClassVar[WireFormat] = FLOATS
    """What the sizes from `send` and `perfect_rounds` count, and so what they cost."""

    up: Bools
    """Which nodes take part in this step. The engine keeps it up to date."""
    members: Ints
    """How many nodes each node knows to take part, itself included."""

    def __init__(self, context: TrackerContext, params: Any) -> None:
        super().__init__(context, params)
        self.nodes = context.cameras
        self.rounds: int = getattr(params, "rounds", 1)
        """The most rounds per step."""

    @abstractmethod
    def send(self, room: float) -> Ints | None:
        """How many numbers each node broadcasts in this round, or SILENT; None to end the rounds.

        A message of more than `room` numbers is likely to be late.
        """

    @abstractmethod
    def receive(self, delivered: Bools) -> None:
        """Let each node use the messages on those of `context.links` that delivered."""

    def perfect_rounds(self) -> Ints:
        """Run a step's rounds on lossless, instant links, and return a table of the traffic.

        Override it to compute all the rounds in one operation. The table must never change later.
        """
        links, traffic = self.context.links, no_traffic(len(self.nodes))
        everyone = np.ones(len(links.sender), bool)
        is_linked = np.bincount(links.sender, minlength=len(self.nodes)) > 0
        for _ in range(self.rounds):
            if (sizes := self.send(math.inf)) is None:
                break
            count_round(np.where(is_linked, sizes, SILENT), traffic)
            self.receive(everyone)
        return traffic

    def perfect_steps(self, scans: Scans, stops: Ints) -> Stretch | None:
        """Take this step and some more in one operation, as if singly; or decline with None.

        It comes in place of this step's `update`. The links are perfect, all scans are taken at
        their steps, and no track starts or ends in between. Step i's scans end before `stops[i]`.
        """
        return None


class LoneNode(DistributedTracker):
    """One camera's node in a process of its own, so that its messages must really be sent.

    It is the only node that is `up`. It sends in every round, even if it has nothing to say.
    """

    first_step = 0
    """The number of the run's first step on the clock that all the nodes share."""

    @abstractmethod
    def message(self) -> Any:
        """What it broadcasts in this round, after `send`, in a form that `encode` takes."""

    @abstractmethod
    def take(self, sender: int, message: Any) -> None:
        """Take a neighbour's message, before `receive`. An InputError must change nothing."""

    def told_tracks(self) -> TrackTable | None:
        """Where nodes divide the tracks, those of the step before that neighbours have told of."""
        return None
