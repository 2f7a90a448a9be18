"""The searches for each objective. An estimate proposes layouts, and the objective judges them."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import shapely

from camnet.experiments.metrics.catalogue import METRICS
from camnet.experiments.placement.candidate import CandidateLayout
from camnet.experiments.placement.cheapest import Cheapest
from camnet.experiments.placement.demand import path_demand, places_of
from camnet.experiments.placement.search import Score, Search
from camnet.experiments.placement.tracking_error import default_runs, simulate_runs
from camnet.scenarios.build import assemble
from camnet.scenarios.load import load
from camnet.sim.errors import InputError
from camnet.sim.world.geometry import ground_only, random_points

IDENTITY = "identity_kept"
POOLED = IDENTITY, "count_error"
"""The metrics that are shares of people or crossings, of which a run may have none."""
ESTIMATES = (0.97, 0.2), (0.97, 0.15), (0.9, 0.2), (0.97, 0.3), (0.99, 0.3), (0.9, 0.15)
"""For each search on paths: the reliability of a good image, and the least quality that is good."""
JUDGED, MOST_RUNS = 130, 500
"""At an effort of 1, a layout first tracks so many people. No batch for identity has more runs."""
ERROR_RUNS = 250
"""At an effort of 1, a layout's error is first judged in at most so many runs."""
STEPS_PER_RUN = 40
"""For progress: a run takes about as long as placing so many cameras."""


def most_covered(
    search: Search, layout: CandidateLayout, views: int, goal: float | None
) -> CandidateLayout:
    """Return the layout that gives most floor so many views; with a `goal`, the cheapest."""
    search.monitor.total = search.budget * (4 if goal else 1)

    def exactly(each: CandidateLayout) -> Score:
        return -each.components(), round(each.seen(views).area / each.floor.area, 9)

    def improve(start: CandidateLayout, share: float) -> CandidateLayout:
        """Improve a layout. Just short of the goal, also sample the slivers that are left."""
        found, demand = search.improve(start, share), search.demand
        for _ in range(4):
            left = ground_only(found.floor - found.seen(views))
            if not (goal and 1e-9 < left.area / found.floor.area - (1 - goal) < 0.01):
                break
            slivers = random_points(left, 100, search.random)
            demand = demand.with_places(places_of(slivers, 0.01, views))
            found = max(found, replace(search, demand=demand).improve(found, 0), key=exactly)
        return found

    if goal:
        measure = cache(lambda each: exactly(each)[1])
        return Cheapest(search, goal, measure, improve).from_layout(layout)
    found = search.improve(layout)
    has_zones = any(zone.weight != 1 or zone.has_requirement for zone in layout.scenario.area.zones)
    return found if has_zones or not layout.is_allowed() else max(found, layout, key=exactly)


def best_in_runs(
    search: Search,
    layout: CandidateLayout,
    metric: str,
    goal: float | None,
    effort: float,
    workers: int,
) -> CandidateLayout:
    """Return the layout whose runs have the best metric; with a `goal`, the cheapest to reach it.

    Searches on people's paths and on the whole floor each propose a layout. All are tried on the
    same seeds, then the better half on more, and so on.
    """
    monitor, (on_paths, people) = search.monitor, path_demand(layout, search.random)
    seed = int(search.random.integers(2**62))
    demands = [on_paths.trusting(*estimate) for estimate in ESTIMATES]
    demands.append(search.demand)  # the floor's, which is best when cameras are plenty
    runs = max(JUDGED * effort, 1) / people
    if metric == "count_error":
        lines = shapely.MultiLineString([line.points for line in layout.scenario.area.lines])
        demands += [each.around(lines, metres) for each in demands[:2] for metres in (1.5, 3)]
    elif metric != IDENTITY:
        search = replace(search, budget=search.budget // 3)
        demands += [replace(search.demand, spare=spare) for spare in (0.1, 0.5)]
        runs = max(effort * default_runs(layout.scenario, layout.deployment, ERROR_RUNS), 1)
    monitor.total = len(demands) * search.budget + STEPS_PER_RUN * int(3 * len(demands) * runs)

    def tried(each: CandidateLayout, runs: float, batch: int = 0) -> tuple[float, float]:
        """Return the identities kept and the people, or minus the errors' sum and their count."""
        runs = min(math.ceil(runs), MOST_RUNS) if metric in POOLED else math.ceil(runs)
        try:
            assemble(scenario := load(each.to_scenario(), {"seed": seed + batch}))
        except InputError:  # such as a blind camera, or too little overlap for QM
            return 0 if metric == IDENTITY else -math.inf, 1
        table, _ = simulate_runs(scenario, runs, lambda done, total: monitor.advance(0), workers)
        monitor.advance(STEPS_PER_RUN * runs)
        if metric not in POOLED:
            return -table[metric].fillna(math.inf).sum(), runs
        counts, sign = table[METRICS[metric].weight], 1 if metric == IDENTITY else -1
        return sign * (table[metric] * counts).sum(), counts.sum() or 1

    @cache
    def assured(each: CandidateLayout) -> float:
        """Return the share kept less its standard error, as the first to pass may be lucky."""
        kept, count = tried(each, 2 * runs)
        return (kept - math.sqrt(kept * (1 - kept / count))) / count

    searches = [replace(search, demand=demand) for demand in demands]
    if goal:
        return Cheapest(searches[0], goal, assured, searches[0].improve).from_layout(layout)
    layouts = [searches[0].improve(layout)]
    monitor.hold(layouts[0])  # or an interruption would get the beginnings of a later search
    layouts += [each.improve(layout) for each in searches[1:]]
    layouts += [layout] if layout.is_allowed() else []
    sums, batch = {each: np.zeros(2) for each in layouts}, 0
    while len(layouts) > 1:
        for each in layouts:
            sums[each] += tried(each, runs * 1.5**batch, batch)
        layouts.sort(key=lambda each: (each.components(), -np.divide(*sums[each])))
        layouts, batch = layouts[: (len(layouts) + 1) // 2], batch + 1
        monitor.hold(layouts[0])
    return layouts[0]
