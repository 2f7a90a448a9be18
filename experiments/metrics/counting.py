"""Counting people: over lines, in zones and on the floor; and how far off the counts are."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from camnet.experiments.metrics.events import (
    BACKWARD,
    ENTER,
    FORWARD,
    LEAVE,
    START,
    EventFinder,
    Events,
)
from camnet.experiments.metrics.matching import Positions, within
from camnet.scenarios.io.recordings import Recording
from camnet.scenarios.schema.area import Area
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.arrays import Floats, Ints
from camnet.sim.types import Tracks

HEAT_CELL, HEAT_CELLS = 1.0, (20, 100)
"""A heat map's cells are so many metres wide, unless that gives too few or too many across."""


class Counts(NamedTuple):
    """All that was counted of some tracks."""

    crossings: Ints
    """(lines, 2): forward and backward."""
    visits: Events
    """(2, visits): the events that begin and end each, in order of start."""
    visitors: int
    heat: Floats
    """(columns, rows): the seconds that people spent in each cell."""
    period: float

    def stays(self) -> Events:
        """The `visits`, each lasting until the step after its last position in the zone."""
        stays = self.visits.copy()
        stays["time"][1] = (stays["time"][1] + self.period).round(6)
        return stays

    def flows(self) -> Counter[tuple[int, int]]:
        """For each pair of zones, how often someone's next visit after one was to the other."""
        entries = self.visits[0][self.visits[0]["target"].argsort(kind="stable")]
        zones, is_next = entries["place"], np.diff(entries["target"]) == 0
        is_next &= zones[:-1] != zones[1:]
        return Counter(zip(zones[:-1][is_next].tolist(), zones[1:][is_next].tolist(), strict=True))

    def by_zone(self, zones: int) -> tuple[Ints, Floats]:
        """Each zone's visits, and their mean seconds, which is 0 if it had none."""
        entries, exits = self.visits
        visits = np.bincount(entries["place"], minlength=zones)
        return visits, np.bincount(
            entries["place"], exits["time"] - entries["time"], zones
        ) / visits.clip(1)


def heat_cell(area: Area) -> float:
    x0, y0, x1, y1 = area.bounds
    side, (fewest, most) = max(x1 - x0, y1 - y0), HEAT_CELLS
    return min(max(HEAT_CELL, side / most), side / fewest)


def occupancy(plus: Events, minus: Events) -> tuple[Events, Ints]:
    """Events in order of zone and time, and after each, the first kind so far less the second."""
    events = np.concatenate([plus, minus])
    order = np.lexsort((events["time"], events["place"]))
    return events[order], np.where(order < len(plus), 1, -1).cumsum()


class Tally:
    """Counts tracks that it is given in order of time, one position every `period` seconds."""

    def __init__(self, area: Area, period: float) -> None:
        self._finder, self._period, self._area = EventFinder(area, period), period, area
        self._events: list[Events] = []
        self._corner, size = (
            np.array(area.bounds[:2]),
            np.subtract(area.bounds[2:], area.bounds[:2]),
        )
        self._heat = np.zeros(np.ceil(size / heat_cell(area) - 1e-9).astype(int).clip(1))

    def add(self, times: Floats, ids: Ints, places: Floats, now: float) -> None:
        """Take the rows up to `now`."""
        inside = places[within(places, self._area.bounds)] - self._corner
        cells = (
            (inside // heat_cell(self._area)).astype(int).clip(0, np.subtract(self._heat.shape, 1))
        )
        np.add.at(self._heat, tuple(cells.T), self._period)
        self._events.append(self._finder.add(times, ids, places, now))

    def finish(self) -> Counts:
        self.add(np.empty(0), np.empty(0, np.int64), np.empty((0, 2)), math.inf)
        events, lines = np.concatenate(self._events), len(self._area.lines)
        of = {
            kind: events[events["kind"] == kind]
            for kind in (START, FORWARD, BACKWARD, ENTER, LEAVE)
        }
        crossings = [
            np.bincount(of[kind]["place"], minlength=lines) for kind in (FORWARD, BACKWARD)
        ]
        visits = np.array(
            [np.sort(of[k], order=["target", "place", "time"]) for k in (ENTER, LEAVE)]
        )
        visits = visits[:, visits[0]["time"].argsort(kind="stable")]
        visitors = len(np.unique(of[START]["target"]))
        return Counts(np.column_stack(crossings), visits, visitors, self._heat, self._period)


class RunCounter:
    """Counts a run's one answer, part by part, and compares that with its truth.

    They are compared only at the steps that have labels, and in any `metrics.region`.
    """

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._tracks = scenario, Tally(scenario.area, scenario.time.step)
        self._compared: tuple[Tally, Tally] | None = None
        """Of the tracks, and of the truth."""

    def add(self, recording: Recording, answer: Tracks) -> None:
        clock, labelled, region = recording.clock, recording.labelled, self._scenario.metrics.region

        def add(tally: Tally, rows: Positions) -> None:
            tally.add(clock.times(rows.frames), rows.names, rows.points, clock.start + clock.span)

        found = Positions(answer.steps(), answer.values[:, :2], answer.keys[:, 1])
        add(self._tracks, found)
        area, truth = self._scenario.area, recording.truth
        if truth is None or not (area.lines or area.zones):
            return
        if labelled is None:
            labelled = np.ones(clock.steps, bool)
        if not self._compared:
            gaps = np.diff(np.flatnonzero(labelled))
            period = clock.step * (float(np.median(gaps)) if len(gaps) else 1)
            self._compared = Tally(area, period), Tally(area, period)
        steps, targets = truth.labels()
        real = Positions(steps, truth.states[:, :2], targets).only(steps.argsort(kind="stable"))
        for tally, rows in zip(self._compared, (found, real), strict=True):
            kept = np.isin(rows.frames, np.flatnonzero(labelled)) & ~np.isnan(rows.points[:, 0])
            add(tally, rows.only(kept & within(rows.points, region)))

    def finish(self) -> tuple[Counts, dict[str, float]]:
        """The tracks' counts, and their errors if there is a truth, and something to count."""
        errors = {}
        if self._compared:
            found, true = (tally.finish() for tally in self._compared)
            errors = errors_of(found, true, len(self._scenario.area.zones))
        return self._tracks.finish(), errors


def errors_of(found: Counts, true: Counts, zones: int) -> dict[str, float]:
    """The metrics of COUNTING: each is a sum of absolute errors, over the true sum."""

    def share(errors: Floats | Ints | float, total: float) -> float:
        return float(np.sum(np.abs(errors)) / total) if total else math.nan

    crossings, visitors = int(true.crossings.sum()), true.visitors
    errors = {
        "visitor_error": share(found.visitors - visitors, visitors),
        "n_visitors": visitors,
        "heat_error": share(found.heat - true.heat, true.heat.sum()),
    }
    if len(true.crossings):
        errors["count_error"] = share(found.crossings - true.crossings, crossings)
        errors["n_crossings"] = crossings
    if zones:
        (visits, dwell), (true_visits, true_dwell) = found.by_zone(zones), true.by_zone(zones)
        events, surplus = occupancy(*np.hstack([found.stays(), true.stays()[::-1]]))
        flows, true_flows, seconds = found.flows(), true.flows(), float(true_visits @ true_dwell)
        flows.subtract(true_flows)
        errors |= {
            "visit_error": share(visits - true_visits, true_visits.sum()),
            "dwell_error": share(true_visits * (dwell - true_dwell), seconds),
            "occupancy_error": share(
                surplus[:-1] * np.diff(events["time"]), seconds + true.period * true_visits.sum()
            ),
            "flow_error": share(np.array([*flows.values()]), true_flows.total()),
            "n_visits": int(true_visits.sum()),
        }
    return errors
