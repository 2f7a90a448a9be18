"""What an objective asks of the cameras, at a sample of places on the floor."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely

from camnet.experiments.placement.candidate import CandidateLayout
from camnet.experiments.placement.coverage import floor_of
from camnet.scenarios.world import World
from camnet.sim.arrays import Floats, Ints
from camnet.sim.errors import InputError
from camnet.sim.world.geometry import spread_points

X, Y, ENOUGH, VIEWS, WEIGHT = range(5)
"""The columns of `Demand.places`. ENOUGH is the pixels per metre that each of the VIEWS needs.

On a path VIEWS is 0, and ENOUGH is the quality of a person's image that is as good as any."""
PLACES, PLACES_EACH, MOST_PLACES = 4000, 60, 40_000
"""The floor is sampled at so many places, and so many more for each camera, up to a limit."""
ZONE_PLACES, LEAST_ZONE = 40, 0.03
"""A zone's fewest places; and the least share that it counts as, if it requires anything."""
SAMPLED, MOST_WORLDS, CELLS = 600, 200, 4000
"""The paths of about so many people, from at most so many worlds, are put in so many cells."""
PARTIAL = 0.1
"""The worth of a view that is not yet the last of those required."""


@dataclass(frozen=True)
class Demand:
    """Places with weights. A camera gives each a quality from 0 to 1, and those add to a total.

    A place to be covered counts its views. A place on a path has the chance exp(−total) that every
    camera misses someone there.
    """

    places: Floats
    spare: float = 0.002
    """The worth of one view more than required, which breaks ties."""
    reliability: float = 0.8
    """On a path, the chance that a camera of quality 1 is enough."""

    def terms(self, rows: Ints, quality: Floats) -> Floats:
        """Return what one camera's qualities add to the totals of these rows."""
        return np.where(self.places[rows, VIEWS], quality, -np.log1p(-self.reliability * quality))

    def value(self, total: Floats) -> float:
        """Return the weighted share of the demand that these totals meet."""
        views, count = self.places[:, VIEWS], total.round()
        covered = PARTIAL * np.minimum(count, views - 1) + (count >= views)
        covered += self.spare * (count > views)
        return float(self.places[:, WEIGHT] @ np.where(views, covered, -np.expm1(-total)))

    def need(self, total: Floats) -> Floats:
        """Return how much `value` would grow at each place, per unit of a new camera's quality."""
        views, lacking = self.places[:, VIEWS], self.places[:, VIEWS] - total.round()
        covered = np.select([lacking > 1, lacking == 1, lacking == 0], [PARTIAL, 1, self.spare])
        on_path = self.reliability * np.exp(-total)
        return np.asarray(self.places[:, WEIGHT] * np.where(views, covered, on_path))

    def trusting(self, reliability: float, enough: float) -> Self:
        """Return the demand with this reliability of a good image, and this quality as good."""
        places = self.places.copy()
        places[places[:, VIEWS] == 0, ENOUGH] = enough
        return replace(self, places=places, reliability=reliability)

    def around(self, lines: shapely.Geometry, metres: float) -> Self:
        """Return the demand with nearly all its paths' weight within so many metres of lines."""
        places, is_path = self.places.copy(), self.places[:, VIEWS] == 0
        is_near = shapely.dwithin(lines, shapely.points(places[is_path, :2]), metres)
        weights = places[is_path, WEIGHT] * np.where(is_near, 1, 0.01)
        places[is_path, WEIGHT] = weights / weights.sum()
        return replace(self, places=places)

    def with_places(self, more: Floats) -> Self:
        return replace(self, places=np.vstack([self.places, more]))


def places_of(points: Floats, share: float | Floats, views: int, enough: float = 0) -> Floats:
    """Return rows for points that have this weight in all, or these weights each."""
    weights = share / max(len(points), 1) if isinstance(share, float) else share
    return np.column_stack([points, *np.broadcast_arrays(points[:, 0], enough, views, weights)[1:]])


def floor_demand(layout: CandidateLayout, views: int) -> Demand:
    """Return a demand for so many views all over the floor, weighted by its zones."""
    area, floor = layout.scenario.area, layout.floor
    count = min(PLACES + PLACES_EACH * len(layout.cameras), MOST_PLACES)
    places = places_of(spread_points(floor, count), 1.0, views)
    for zone in (zone for zone in area.zones if zone.weight != 1):
        inside = shapely.intersects_xy(shapely.Polygon(zone.polygon), *places[:, :2].T)
        places[inside, WEIGHT] = 0
        ground = floor_of(zone, floor)
        share = zone.weight * ground.area / floor.area
        points = spread_points(ground, max(ZONE_PLACES, int(inside.sum())))
        places = np.vstack([places, places_of(points, share, views)])
    return Demand(places[places[:, WEIGHT] > 0]).with_places(_required(layout))


def path_demand(layout: CandidateLayout, random: np.random.Generator) -> tuple[Demand, float]:
    """Return the demand of the cells that people go through, and the number of people in a run."""
    world = World(layout.scenario, layout.deployment)
    side = math.sqrt(layout.floor.area / max(CELLS, 100 * len(layout.cameras)))
    visits: list[Floats] = []
    people: list[int] = []
    while sum(people) < SAMPLED and len(people) < MOST_WORLDS:
        streams = world.streams(int(random.integers(2**62)))
        truth = world.paths(streams, stepwise=True)(range(world.part_steps))
        who = np.arange(len(truth.first)).repeat(np.diff(truth.offsets))
        cells = np.column_stack([truth.states[:, :2] // side, who])
        _, first, steps = np.unique(cells, axis=0, return_index=True, return_counts=True)
        visits.append(np.column_stack([truth.states[first, :2], np.sqrt(steps)]))
        people.append(len(truth.first))
    if not sum(people):
        raise InputError("there is nobody to follow; set targets.count or targets.arrivals")
    every: Floats = np.vstack(visits)
    _, first, cell = np.unique(every[:, :2] // side, axis=0, return_index=True, return_inverse=True)
    weights = np.bincount(cell, every[:, 2]) / every[:, 2].sum()
    demand = Demand(places_of(every[first, :2], weights, 0, 1))
    return demand.with_places(_required(layout, 1 / 3)), sum(people) / len(people)


def _required(layout: CandidateLayout, weight: float = 1) -> Floats:
    """Return places in the zones that require a pixel density, or more than one view."""
    places, floor = [np.empty((0, 5))], layout.floor
    for zone in (zone for zone in layout.scenario.area.zones if zone.has_requirement):
        ground = floor_of(zone, floor)
        share = zone.weight * max(ground.area / floor.area, LEAST_ZONE)
        points = spread_points(ground, max(ZONE_PLACES, int(2000 * ground.area / floor.area)))
        places.append(places_of(points, weight * share, zone.views, zone.pixels))
    return np.vstack(places)
