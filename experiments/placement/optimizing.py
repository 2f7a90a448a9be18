"""`camnet.optimize`: improve a layout, and rate it before and after."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from camnet.experiments.formatting import number
from camnet.experiments.placement.candidate import CandidateLayout
from camnet.experiments.placement.cheapest import ROUNDING
from camnet.experiments.placement.coverage import floor_and_places
from camnet.experiments.placement.demand import floor_demand
from camnet.experiments.placement.estimator import ViewEstimator
from camnet.experiments.placement.objectives import best_in_runs, most_covered
from camnet.experiments.placement.rating import Rating, rate
from camnet.experiments.placement.search import Monitor, Search
from camnet.experiments.placement.summary_tables import percent
from camnet.experiments.sweep.job import check_workers
from camnet.scenarios.load import ScenarioLike, load
from camnet.scenarios.schema.scenario import MAX_RUNS, Scenario
from camnet.scenarios.tracking import tracking_config
from camnet.scenarios.world import World
from camnet.sim.engine import Progress
from camnet.sim.errors import InputError, blame, suggest

OBJECTIVES = {
    "coverage": ("coverage", "the floor seen by 1 camera or more"),
    "double": ("double_coverage", "the floor seen by 2 cameras or more"),
    "error": ("mean_error", "the mean error"),
    "identity": ("identity_kept", "the identities kept"),
    "count_error": ("count_error", "the error of line counts"),
}
"""Each objective's figure in a rating's summary, and what that is in words."""
BUDGET, BUDGET_EACH = 400, 6
"""At an effort of 1, a search places a camera so many times, and so many more for each camera."""
MAX_EFFORT = 1000


@dataclass(frozen=True)
class Improvement:
    """The result of `optimize`: the ratings of the original layout and of the new one."""

    before: Rating
    after: Rating
    objective: str
    interrupted: bool = False
    """Whether Ctrl-C ended the search, so that `after` is the best so far."""
    goal: float | None = None
    """The share that the objective was to reach."""

    @property
    def figure(self) -> str:
        """The key of what was optimised, in the ratings' summaries."""
        return _figure(self.objective, self.scenario)

    @property
    def goal_met(self) -> bool | None:
        """Whether the new layout's rating reaches the goal; None with no goal, or no such runs."""
        reached = self.after.summary.get(self.figure)
        return None if self.goal is None or reached is None else reached >= self.goal - ROUNDING

    @property
    def verdict(self) -> str:
        """Sentences that say what was optimised, how it changed, and whether a goal was met."""
        values = [rating.summary.get(self.figure) for rating in (self.before, self.after)]
        before, after = (
            f"{number(value)} m" if self.objective == "error" else percent(value)
            for value in values
        )
        what = "GOSPA" if self.figure == "gospa" else OBJECTIVES[self.objective][1]
        text = f"Optimised for {what}: {before} before, {after} after."
        if values[1] is None:
            text = f"Optimised for {what}, which no run has measured."
        if self.goal is not None:
            met = {True: "is met", False: "is MISSED", None: "is not checked"}[self.goal_met]
            text += f" The goal of {100 * self.goal:g}% {met}."
        if self.interrupted:
            text += " The search was interrupted, so this is its best layout so far."
        return text

    @property
    def scenario(self) -> Scenario:
        """The scenario with the new layout."""
        return self.after.scenario

    @property
    def summary(self) -> dict[str, Any]:
        """The new layout's figures, with the old one's under "before"."""
        search: dict[str, Any] = {"objective": self.objective, "interrupted": self.interrupted}
        search |= {"goal": self.goal, "goal_met": self.goal_met}
        return self.after.summary | search | {"before": self.before.summary}


def optimize(
    scenario: ScenarioLike,
    free: str | Collection[str] = "heading",
    objective: str = "coverage",
    *,
    lock: Collection[str] = (),
    goal: float | None = None,
    effort: float = 1,
    runs: int | None = None,
    workers: int = 1,
    progress: Progress | None = None,
    on_best: Callable[[Scenario], None] | None = None,
) -> Improvement:
    """Search for better values of what is `free`; with `goal`, for the cheapest layout.

    The ratings use the scenario's own seed, which the search does not use. Ctrl-C ends the search,
    and the best layout so far is rated. `on_best` is given that layout as the search goes on.
    An objective that is judged by runs shares them among `workers` processes.
    """
    scenario, objective = load(scenario), objective.lower()
    _check(objective, goal, effort, runs)
    check_workers(workers)
    words = [word.strip().lower() for word in (free.split(",") if isinstance(free, str) else free)]
    _refuse_unratable(layout := CandidateLayout(scenario, words, lock), runs)
    if objective == "identity" and not scenario.tracker.births:
        raise InputError(
            f"{scenario.source}: `objective` identity needs a tracker that finds people itself; "
            'set tracker.kind = "mixture" and tracker.births = true'
        )

    if objective == "count_error" and not scenario.area.lines:
        raise InputError(
            f"{scenario.source}: `objective` count_error needs area.lines to count over"
        )

    monitor, is_interrupted = Monitor(layout, progress, on_best), False
    budget = int(effort * (BUDGET + BUDGET_EACH * len(layout.cameras)))
    random = np.random.default_rng([scenario.seed, len(scenario.cameras)])
    views = 2 if objective == "double" else 1
    demand = floor_demand(layout, views)
    search = Search(ViewEstimator(layout), demand, random, monitor, budget, goal is None)
    try:
        if objective in ("coverage", "double"):
            best, workers = most_covered(search, layout, views, goal), 1
        else:
            best = best_in_runs(search, layout, _figure(objective, scenario), goal, effort, workers)
    except KeyboardInterrupt:
        logging.getLogger("camnet").warning("Interrupted. Rating the best layout so far.")
        best, is_interrupted, runs = monitor.usable(), True, 4 if runs is None else min(runs, 4)
    else:
        monitor.hold(best)
    finally:
        monitor.report()
    if blind := best.blind_cameras():
        raise InputError(
            f"{scenario.source}: area.mounts: no mount was found from which camera {blind[0]!r} "
            "sees any ground; allow more places, or free the headings too"
        )
    if best.components() > layout.components():
        raise InputError(
            f"{scenario.source}: area.mounts: no layout was found on these mounts that keeps the "
            "graph connected; allow more places, or longer links"
        )
    before, after = (
        rate(each, runs, workers=workers, progress=progress)
        for each in (scenario, best.to_scenario())
    )
    return Improvement(before, after, objective, is_interrupted, goal)


def _figure(objective: str, scenario: Scenario) -> str:
    """Return the key, in a rating's summary, of what an objective seeks."""
    return "gospa" if objective == "error" and scenario.tracker.births else OBJECTIVES[objective][0]


def _refuse_unratable(layout: CandidateLayout, runs: int | None) -> None:
    """Refuse before the search a tracker, zone or route that would stop the rating after it."""
    scenario, deployment = layout.scenario, layout.deployment
    tracking_config(scenario, deployment)
    with blame(scenario.source):
        for zone in scenario.area.zones:
            floor_and_places(zone, deployment.walls.floor)
    if runs != 0:
        World(scenario, deployment)


def _check(objective: str, goal: float | None, effort: float, runs: int | None) -> None:
    if objective not in OBJECTIVES:
        raise InputError(f"`objective` {objective}: {suggest(objective, OBJECTIVES)}")
    if goal is not None and objective in ("error", "count_error"):
        raise InputError(
            "`goal` is a share to reach, so `objective` must be coverage, double or identity"
        )
    if goal is not None and not 0 < goal <= 1:
        raise InputError(f"`goal` {goal:g} cannot be reached: it is a share, above 0 and at most 1")
    if not 0 <= effort <= MAX_EFFORT:
        raise InputError(f"`effort` must be from 0 to {MAX_EFFORT:,}, not {effort:g}")
    if runs is not None and not 0 <= runs <= MAX_RUNS:
        raise InputError(f"`runs` must be from 0 to {MAX_RUNS:,}, not {runs}")
