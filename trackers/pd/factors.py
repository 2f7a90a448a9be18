"""The factor on P_D for a track's range and visibility, which depends on the other tracks too.

P_D = detection rate × this factor × the mass in view: the P_D paper's equation 3. With a user's own
model, the factor is the whole of P_D.
"""

from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Floats
from camnet.sim.cameras.detectors import DetectorRecords
from camnet.sim.cameras.person import HEIGHT
from camnet.sim.cameras.visibility import (
    CHANCE_FROM,
    CHANCE_TO,
    FACTOR,
    NO_TRACK,
    OWNER,
    PERSON,
    STATURE,
    TRACK,
    VAR_X,
    visibility,
)
from camnet.sim.detection_kinds import Boxes
from camnet.sim.jit import kernel
from camnet.sim.models.sensor import SensorModel
from camnet.sim.protocols import TrackerContext
from camnet.trackers.own_code import PluginError, called, defined_at
from camnet.trackers.pd.model import pd_model, pd_of_many
from camnet.trackers.pd.own_models import PdQuery

ONE_PERSON = 0.6
"""Tracks closer than this share of a person's width may be of one person. Were they to hide each
other, each would excuse the other's misses, and both would live on."""
LEAST_FACTOR = 0.01
"""A track may be wrong about what hides it, so no detection is ruled out."""


class Sight(NamedTuple):
    """What the factors are worked out from, for kernels."""

    cameras: DetectorRecords
    edges: Floats
    apart: float
    """Metres within which two tracks do not hide each other."""
    least: float


@kernel
def factors_in(sight: Sight, camera: int, people: Floats, first: int) -> Floats:
    """The `visibility` of the `first` people, with no FACTOR below the least."""
    seen = visibility(sight.cameras, camera, sight.edges, people, sight.apart, first)
    for row in range(len(seen)):
        seen[row, FACTOR] = max(seen[row, FACTOR], sight.least)
    return seen


class PdFactors:
    """Works out the factors on P_D for a camera, from the people that a tracker believes in.

    Tracks that `compete` for detections are different people, and hide each other however close
    they are. Other tracks merge onto one person, and a second box on a person begins a twin.
    """

    def __init__(
        self, context: TrackerContext, pd: float | str, sensor: SensorModel, compete: bool = False
    ) -> None:
        self._context, (self._cameras, self._edges) = context, context.detectors
        has_twins = context.births and isinstance(context.detection_kind, Boxes)
        self._apart = ONE_PERSON * float(self._cameras["occlusion"].max())
        self._pd, self._is_fixed = pd, not isinstance(pd, str)
        least = 0.0 if context.own_pd else 1.0 if self._is_fixed else LEAST_FACTOR
        apart = 0.0 if compete and not has_twins else self._apart
        self.sight = Sight(self._cameras, self._edges, apart, least)
        self.sensor = sensor._replace(views=context.pd_views or sensor.views)
        """The sensor model, with the views that P_D is integrated over."""
        self._exact = pd_model(self.sensor.views, "exact", 1)
        self.matter = bool(context.own_pd) or (context.detectors.rate_varies and not self._is_fixed)
        """Whether any factor can differ from 1."""
        self.blurs = ~self._cameras["has_optics"][: len(sensor.detection_rate)]
        """For each camera, whether PDA takes the mass in view under S = A + R, as the paper does.

        Whether someone is in view depends only on where they are, so A alone is right. It is used
        with optics, where R can be metres long at the far edge of a view.
        """

    def __call__(self, camera: int, people: Floats, first: int | None = None) -> Floats:
        """The `visibility` of the people, or of the `first`, with this tracker's FACTOR.

        The `first` are places that are asked about, each of which may be one of the others.
        """
        sight = self.sight if first is None else self.sight._replace(apart=self._apart)
        rows = len(people) if first is None or self._context.own_pd else first
        seen = factors_in(sight, camera, people, rows)
        if self._context.own_pd and len(people):
            seen[:, FACTOR] = self._own(camera, people, seen[:, FACTOR].copy())
        return seen[:first]

    def whole_pd(self, camera: int, people: Floats, as_pda: bool = False) -> Floats:
        """P_D for a table of people: the detection rate × the factor × the mass in view."""
        return self.plain_pd(camera, people, as_pda) * self(camera, people)[:, FACTOR]

    def plain_pd(self, camera: int, people: Floats, as_pda: bool = False) -> Floats:
        """P_D without the factor."""
        sensor, gaussians = self.sensor, people[:, :STATURE].copy()
        if as_pda and self.blurs[camera]:
            gaussians[:, VAR_X:] += sensor.noise_rows[camera]
        model = pd_model(sensor.views, self._pd, sensor.detection_rate[camera])
        return pd_of_many(model, camera, gaussians)

    def _own(self, camera: int, people: Floats, factors: Floats) -> Floats:
        """P_D by the user's own model, which is told camnet's `factors`."""
        context, cov = self._context, people[:, VAR_X + np.array([[0, 1], [1, 2]])]
        assert context.own_pd
        query = PdQuery(
            context.cameras[camera],
            self._cameras["eye"][camera].copy(),
            float(context.sensor.detection_rate[camera]),
            people[:, :2].copy(),
            cov,
            people[:, CHANCE_TO] - people[:, CHANCE_FROM],
            factors,
            people[:, TRACK].astype(np.int64),
            self._exact,
            camera,
        )
        answer = called(context.own_pd, query)
        try:
            pd = np.broadcast_to(np.asarray(answer).astype(float, casting="safe"), len(people))
        except (TypeError, ValueError):
            pd = np.array([np.nan])
        if not ((pd >= 0) & (pd <= 1 + 1e-9)).all():
            raise PluginError(
                f"{defined_at(context.own_pd)}a model of P_D must return a number from 0 to 1, or "
                f"one for each of the {len(people)} positions, "
                f"not {' '.join(repr(answer).split()):.80}"
            )
        return pd.clip(0, 1)


@kernel
def people_of(rows: Floats, lag: float) -> Floats:
    """The table of people for rows that begin x, y, vx, vy, var_x, cov_xy, var_y, `lag` s earlier.

    Each is a person of the usual height who surely exists. The caller fills in TRACK.
    """
    people = np.empty((len(rows), PERSON))
    for index, row in enumerate(rows):
        person = people[index]
        person[0], person[1] = row[0] - lag * row[2], row[1] - lag * row[3]
        for column in range(3):
            person[VAR_X + column] = row[4 + column]
        person[STATURE], person[CHANCE_FROM], person[CHANCE_TO], person[OWNER] = HEIGHT, 0, 1, index
        person[TRACK] = NO_TRACK
    return people
