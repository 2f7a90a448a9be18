"""A policy runs at one camera's node. This is what it is told, and what it may command."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike

from camnet.sim.arrays import Floats, Ints
from camnet.sim.cameras.motors import Motors, Pose
from camnet.sim.jit import kernel
from camnet.sim.world.geometry import FieldsOfView, outline_of
from camnet.trackers.core.linalg import Mat, Vec
from camnet.trackers.pd.exact import FAR, exact_mass


class Command(NamedTuple):
    """Where a camera is to go. It heads there at full speed. None leaves a value as it is."""

    heading: float | None = None
    tilt: float | None = None
    angle: float | None = None
    position: Sequence[float] | None = None
    awake: bool | None = None
    message: Any = None
    """What to tell the neighbours, as a `Node`'s message. They have it at their next turn."""


class Situation(NamedTuple):
    """All that a node knows after a step."""

    time: float
    pose: Pose
    charge: float
    """The share of its battery that is left; 1 on mains power."""
    ids: Ints
    mean: Floats
    """(n, 4): x, y, vx and vy of the node's own tracks."""
    cov: Floats
    """(n, 2, 2): of their positions."""
    messages: Mapping[str, Any]
    """By neighbour, what it sent after the step before, if that arrived."""


@dataclass(frozen=True)
class PolicySetup:
    """What a node knows before the run."""

    name: str
    neighbours: tuple[str, ...]
    """The linked cameras that can ever see the same ground as this one."""
    step: float
    home: Pose
    motors: Motors
    height: float
    """How far it is above what it has to see: the feet for points, or the trunk for boxes."""
    depth: float
    """The furthest that it can see."""
    noise: float
    """The variance of a detection along one axis, typically."""
    drift: float
    """The variance that a position gains in a step, along one axis."""
    birth_rate: float
    """The new targets that the tracker expects per second in a view; 0 if it finds none."""
    divides_tracks: bool
    """Whether each track is at just one node, as with `regional`."""
    floor: shapely.Geometry
    """The ground that targets can be on."""
    ground: Floats
    """(n, 2): points that are evenly spread over the floor which it or those neighbours can see."""
    spacing: float
    """The metres between them."""
    joules: float
    """What a step awake costs more than one asleep."""
    price: float
    random: np.random.Generator
    _rates: Floats = field(repr=False)
    _views_at: Callable[[Ints, Floats], FieldsOfView] = field(repr=False)
    _cameras: Mapping[str, int] = field(repr=False)

    def pd(
        self, poses: ArrayLike, mean: Floats, cov: Floats, cameras: Sequence[str] | None = None
    ) -> Floats:
        """(poses, n): the P_D of Gaussian positions, were this camera at each pose.

        `cameras` names a neighbour, or this camera, for each pose. Walls count; obstacles and
        people do not.
        """
        rows = np.array(poses, float).reshape(-1, len(Pose._fields))
        index = np.array([self._cameras[name] for name in cameras or [self.name] * len(rows)], int)
        if not (len(rows) and len(mean)):
            return np.zeros((len(rows), len(mean)))
        gaussians = np.array(mean, float, order="C"), np.array(cov, float, order="C")
        return self._rates[index, None] * _masses(self._views_at(index, rows), *gaussians)

    def rank(self, name: str) -> int:
        """A camera's place in the scenario, which can break ties."""
        return self._cameras[name]


class Policy(ABC):
    """One camera's policy. An instance is made for each camera in each run."""

    def __init__(self, setup: PolicySetup) -> None:
        self.setup = setup

    @abstractmethod
    def act(self, now: Situation) -> Command | None:
        """Decide on the camera's next step."""


@kernel
def _masses(views: FieldsOfView, mean: Floats, cov: Floats) -> Floats:
    masses = np.empty((len(views.offsets) - 1, len(mean)))
    for view in range(len(masses)):
        for row, P in enumerate(cov):
            place, S = Vec(mean[row, 0], mean[row, 1]), Mat(P[0, 0], P[0, 1], P[1, 0], P[1, 1])
            masses[view, row] = exact_mass(outline_of(views, view), place, S, FAR)
    return masses
