"""The search for the cheapest layout that reaches a goal, or without prices the smallest."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from camnet.experiments.placement.candidate import CandidateLayout
from camnet.experiments.placement.search import Search
from camnet.sim.errors import InputError

MAX_CAMERAS, PATIENCE = 500, 3
"""Cameras are added until there are so many, or so many additions in a row have gained nothing."""
THOROUGH, BRIEF = 1 / 2, 1 / 6
"""The shares of the budget for improving a layout after a change."""
ROUNDING = 1e-9


@dataclass
class Cheapest:
    """A search that adds cameras until a goal is met, then saves on them while it still is."""

    search: Search
    goal: float
    measure: Callable[[CandidateLayout], float]
    """Gives the share that a layout reaches. It should be cached."""
    improve: Callable[[CandidateLayout, float], CandidateLayout]
    """Gives a better layout, as `Search.improve` does."""

    def from_layout(self, layout: CandidateLayout) -> CandidateLayout:
        """Return the cheapest layout found. It tries each free model alone, and then mixes them."""
        self._components, best, nearest = layout.components(), None, layout
        free, models = layout.free_cameras(), layout.freedom.models
        for start in [layout.with_keys(free, model.keys) for model in models] or [layout]:
            found = self._enough(start, best.price() if best else math.inf)
            if self._meets_goal(found):
                found = self._fewer(found, holds=best is None)
                best = min(best or found, found, key=CandidateLayout.price)
                self.search.monitor.hold(best)
            nearest = max(nearest, found, key=self.measure)
        if best is None:
            self.search.monitor.hold(nearest)
            more = f"allow more mounts or deeper views. Cameras are added up to {MAX_CAMERAS}"
            advice = more if layout.freedom.can_move else "free the positions"
            raise InputError(
                f"`goal` {self.goal:g} cannot be reached: the best found is "
                f"{math.floor(self.measure(nearest) * 1e4) / 1e4:g}, with {len(nearest.cameras)} "
                f"cameras; lower it, or {advice}"
            )
        return self._mixed(best) if models else best

    def _meets_goal(self, layout: CandidateLayout) -> bool:
        is_connected = layout.components() <= self._components
        return is_connected and self.measure(layout) >= self.goal - ROUNDING

    def _enough(self, layout: CandidateLayout, most: float) -> CandidateLayout:
        """Add cameras until the layout meets the goal, costs `most`, or gains no more."""
        best = layout = self.improve(layout, THOROUGH)
        failures = 0
        while layout.freedom.can_move and not self._meets_goal(layout):
            count, short = len(layout.cameras), self.goal - self.measure(layout)
            if count >= MAX_CAMERAS or layout.price() >= most or failures == PATIENCE:
                return best
            for _ in range(min(max(int(count * min(short, 0.3)), 1), MAX_CAMERAS - count)):
                layout = layout.with_another()
                for _ in range(3):
                    self.search.place(layout, len(layout.cameras) - 1)
            layout, before = self.improve(layout, BRIEF), self.measure(best)
            has_gained = self.measure(layout) > before + 0.01 * (1 - before)
            best, failures = (layout, 0) if has_gained else (best, failures + 1)
        return layout

    def _fewer(self, layout: CandidateLayout, holds: bool) -> CandidateLayout:
        """Remove the cameras that the layout can spare: several at a time, and then singly."""
        step = max(len(layout.free_cameras()) // 6, 1)
        while layout.free_cameras() and len(layout.cameras) > 1:
            if holds:
                self.search.monitor.hold(layout)
            fewer = layout
            for _ in range(max(min(step, len(layout.free_cameras()) - 1), 1)):
                fewer = self._least_loss(fewer, [fewer.without(n) for n in fewer.free_cameras()])
            if fewer.free_cameras():
                fewer = self.improve(fewer, THOROUGH if step == 1 else BRIEF)
            if self._meets_goal(fewer):
                layout = fewer
            elif not (step := step // 2):
                break
        return layout

    def _mixed(self, layout: CandidateLayout) -> CandidateLayout:
        """Make one camera after another a cheaper model, while the goal is met."""
        while cheaper := [
            layout.with_keys([index], model.keys)
            for index in layout.free_cameras()
            for model in layout.freedom.models
            if model.price < (layout.cameras[index].price or 0)
        ]:
            changed = self.improve(self._least_loss(layout, cheaper), BRIEF)
            if not self._meets_goal(changed):
                break
            self.search.monitor.hold(layout := changed)
        return layout

    def _least_loss(
        self, layout: CandidateLayout, changes: list[CandidateLayout]
    ) -> CandidateLayout:
        """Return the change that loses least, by the estimate, for what it saves."""
        value = self.search.score(layout)[1]

        def loss(changed: CandidateLayout) -> tuple[int, float]:
            connectivity, left = self.search.score(changed)
            return -connectivity, (value - left) / max(layout.price() - changed.price(), ROUNDING)

        return min(changes, key=loss)
