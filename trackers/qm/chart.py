"""The prime candidate chart, and the paper's Algorithms 1 and 2, which choose the people in it."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

Chart = dict[int, int]
"""For each candidate that has X's left, a bit set of the columns in which they are."""


class Stage(NamedTuple):
    title: str
    chart: Chart
    people: list[int]
    """The candidates chosen so far."""


def solve(rows: Sequence[int], likelihoods: Sequence[float]) -> list[Stage]:
    """The chart at first and after each of the three steps. The last people cover it all."""
    chart = {candidate: columns for candidate, columns in enumerate(rows) if columns}
    stages = [Stage("The chart", chart, [])]
    chart, people = _take_essentials(chart)
    stages.append(Stage("Step 1: essential candidates", chart, people))

    chart, more = _simplify(chart, likelihoods)
    stages.append(Stage("Step 2: merging", chart, people := people + more))

    cycles = list(_parts(chart))
    while cycles:
        rest, more = _best_trial(cycles.pop(), likelihoods)
        people = people + more
        cycles += _parts(rest)
    return [*stages, Stage("Step 3: trials", {}, people)]


def _without(chart: Chart, people: list[int]) -> Chart:
    covered = 0
    for candidate in people:
        covered |= chart[candidate]
    return {candidate: left for candidate, columns in chart.items() if (left := columns & ~covered)}


def _take_essentials(chart: Chart) -> tuple[Chart, list[int]]:
    """FINDESSENTIAL: take every candidate that is alone in some column."""
    once = twice = 0
    for columns in chart.values():
        once, twice = once | columns, twice | (once & columns)
    people = [candidate for candidate, columns in chart.items() if columns & ~twice]
    return _without(chart, people), people


def _merge(chart: Chart, likelihoods: Sequence[float]) -> Chart:
    """MERGE: drop every row that another contains. Of equal rows, the likeliest stays."""
    kept: Chart = {}
    for candidate in sorted(chart, key=lambda c: (-chart[c].bit_count(), -likelihoods[c], c)):
        if all(chart[candidate] & ~columns for columns in kept.values()):
            kept[candidate] = chart[candidate]
    return kept


def _simplify(chart: Chart, likelihoods: Sequence[float]) -> tuple[Chart, list[int]]:
    """Merge and take essentials in turn, until only a cyclic chart is left."""
    people: list[int] = []
    while True:
        chart, more = _take_essentials(_merge(chart, likelihoods))
        if not more:
            return chart, people
        people += more


def _best_trial(chart: Chart, likelihoods: Sequence[float]) -> tuple[Chart, list[int]]:
    """Try each candidate of the column with fewest X's, and keep the likeliest outcome."""
    rivals: dict[int, list[int]] = {}
    for candidate, columns in sorted(chart.items()):
        while columns:
            rivals.setdefault(lowest := columns & -columns, []).append(candidate)
            columns ^= lowest
    trials = []
    for candidate in rivals[min(rivals, key=lambda column: (len(rivals[column]), column))]:
        rest, more = _simplify(_without(chart, [candidate]), likelihoods)
        trials.append((rest, [candidate, *more]))
    return max(trials, key=lambda trial: sum(math.log(likelihoods[c]) for c in trial[1]))


def _parts(chart: Chart) -> Iterator[Chart]:
    """The groups of rows that share no column with any other row."""
    groups: list[tuple[int, Chart]] = []
    for candidate, columns in chart.items():
        joined, apart = {candidate: columns}, []
        for theirs, group in groups:
            if theirs & chart[candidate]:
                columns, joined = columns | theirs, joined | group
            else:
                apart.append((theirs, group))
        groups = [*apart, (columns, joined)]
    return (group for _, group in groups)
