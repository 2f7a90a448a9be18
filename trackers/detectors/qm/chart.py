"""The prime candidate chart (section 6.1), and Algorithms 1 and 2, which choose people from it.

A row is a candidate and a column is a sub-region. An X means that the candidate's box covers the
sub-region. The people are a small set of rows that covers every column.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

Chart = dict[int, int]
"""For each candidate that has X's left, a bit set of the columns in which they are."""


class Stage(NamedTuple):
    """The chart and the chosen people after one step of Algorithm 2."""

    title: str
    chart: Chart
    people: list[int]
    """The candidates chosen so far."""


def solve(rows: Sequence[int], likelihoods: Sequence[float]) -> list[Stage]:
    """Run Algorithm 2, and return the first chart and the stage after each of its three steps.

    `rows` holds each candidate's columns as a bit set. The last stage's people are the answer.
    """
    chart = {candidate: columns for candidate, columns in enumerate(rows) if columns}
    stages = [Stage("The chart", chart, [])]
    chart, people = _take_essentials(chart)
    stages.append(Stage("Step 1: essential candidates", chart, people))

    chart, more = _simplify(chart, likelihoods)
    stages.append(Stage("Step 2: merging", chart, people := people + more))

    cycles = list(_components(chart))
    while cycles:
        rest, more = _best_trial(cycles.pop(), likelihoods)
        people = people + more
        cycles += _components(rest)
    return [*stages, Stage("Step 3: trials", {}, people)]


def _without(chart: Chart, people: list[int]) -> Chart:
    """The chart without the rows of these people, and the columns that they cover."""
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
        row = chart[candidate]
        if row not in [row & other for other in kept.values()]:
            kept[candidate] = row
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
    covering: dict[int, list[int]] = {}
    for candidate, columns in sorted(chart.items()):
        while columns:
            covering.setdefault(lowest := columns & -columns, []).append(candidate)
            columns ^= lowest
    trials = []
    for candidate in covering[min(covering, key=lambda column: (len(covering[column]), column))]:
        rest, more = _simplify(_without(chart, [candidate]), likelihoods)
        trials.append((rest, [candidate, *more]))
    return max(trials, key=lambda trial: sum(math.log(likelihoods[c]) for c in trial[1]))


def _components(chart: Chart) -> Iterator[Chart]:
    """The connected components: groups of rows that share no column with any other group."""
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
