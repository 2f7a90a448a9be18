"""The P_D that a scenario's tracker would give a person at each place on the floor."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import shapely

from camnet.scenarios.deployment import Deployment
from camnet.scenarios.load import ScenarioLike, load
from camnet.scenarios.schema.scenario import Scenario
from camnet.scenarios.tracking import tracking_config
from camnet.scenarios.world import World
from camnet.sim.arrays import Floats
from camnet.sim.cameras.person import HEIGHT
from camnet.sim.cameras.visibility import CHANCE_TO, VAR_X, VAR_Y, certain_people
from camnet.sim.errors import InputError, suggest
from camnet.sim.world.geometry import cell_centres
from camnet.trackers.pd.factors import PdFactors

CELLS = 60_000
VARIANCE = 1e-8
"""The variance given to a known position, since the chance of being in view needs some."""


class PdMap(NamedTuple):
    """One camera's P_D over the area."""

    camera: str
    x: Floats
    """(columns,): the cells' centres."""
    y: Floats
    pd: Floats
    """(rows, columns), with y rising. NaN off the floor."""
    people: Floats
    """(n, 2): the crowd among which it was worked out."""


def pd_map(scenario: ScenarioLike, camera: str, step: int | None = None) -> PdMap:
    """Return a camera's P_D, by `tracker.pd`, for a person at each place on the floor.

    With `step`, the simulated targets at that step stand in the way too.
    """
    scenario = load(scenario)
    return next(pd_maps(scenario, Deployment(scenario), [camera], step))


def pd_maps(
    scenario: Scenario, deployment: Deployment, cameras: Iterable[str], step: int | None
) -> Iterator[PdMap]:
    """Yield the `pd_map` of each of these cameras."""
    context, names = tracking_config(scenario, deployment).context, deployment.names
    factors = PdFactors(context, scenario.tracker.pd, context.sensor)
    crowd = np.empty((0, 2)) if step is None else _crowd_at(scenario, deployment, step)
    x, y = cell_centres(scenario.area.bounds, CELLS)
    cells = np.dstack(np.meshgrid(x, y))
    is_floor = shapely.intersects_xy(deployment.walls.floor, cells[..., 0], cells[..., 1])
    people, count = certain_people(np.vstack([cells[is_floor], crowd]), HEIGHT), is_floor.sum()
    people[:, [VAR_X, VAR_Y]] = VARIANCE
    people[:count, CHANCE_TO] = 0  # the cells hide nobody
    for camera in cameras:
        if camera not in names:
            advice = suggest(str(camera), names)
            raise InputError(f"`camera`: no camera {camera!r} is in use; {advice}")
        pd = np.full(is_floor.shape, np.nan)
        pd[is_floor] = factors.whole_pd(names.index(camera), people)[:count]
        yield PdMap(camera, x, y, pd, crowd)


def _crowd_at(scenario: Scenario, deployment: Deployment, step: int) -> Floats:
    world = World(scenario, deployment)
    if step not in range(world.clock.steps):
        raise InputError(f"`step` must be from 0 to {world.clock.steps - 1}, not {step}")
    truth = world.paths(world.streams(scenario.seed), stepwise=True)(range(step + 1))
    places = truth.states[truth.labels()[0] == step, :2]
    return places[np.isfinite(places[:, 0])]
