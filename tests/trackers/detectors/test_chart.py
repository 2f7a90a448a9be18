import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from camnet.trackers.detectors.qm.chart import solve
from camnet.trackers.detectors.qm.refinement import refine

FIGURE_6 = [
    sum(1 << "ABCDEF".index(column) for column in row) for row in ["AB", "BCF", "EF", "DE", "CD"]
]


@pytest.mark.parametrize(
    ("likelihoods", "people"),
    [([0.5, 0.9, 0.6, 0.7, 0.8], [0, 1, 3]), ([0.5, 0.6, 0.9, 0.7, 0.8], [0, 2, 4])],
)
def test_figure_6_gives_both_its_outcomes(likelihoods, people):
    stages = solve(FIGURE_6, likelihoods)
    assert [sorted(stage.people) for stage in stages] == [[], [0], [0], people]


def test_equal_rows_do_not_remove_each_other():
    assert solve([3, 3, 3], [0.5, 0.7, 0.7])[-1].people == [1]


@given(
    st.lists(st.tuples(st.sets(st.integers(0, 90), max_size=9), st.floats(0.01, 1)), max_size=150)
)
def test_the_people_cover_every_column(rows):
    bits = [sum(1 << column for column in columns) for columns, _ in rows]
    people = solve(bits, [likelihood for _, likelihood in rows])[-1].people
    assert len(set(people)) == len(people)
    assert set().union(*(rows[p][0] for p in people)) == set().union(*(row[0] for row in rows))


def test_a_long_cycle_ends():
    rows = [1 << n | 1 << (n + 1) % 300 for n in range(300)]
    assert len(solve(rows, [0.5] * 300)[-1].people) == 150


@given(st.lists(st.tuples(st.sets(st.integers(0, 5), min_size=1), st.floats(0, 1)), min_size=1))
def test_refinement_leaves_no_better_single_move(regions):
    def worth(people):
        return sum(weight for owners, weight in regions if owners & people) - 0.4 * len(people)

    chosen, weights = np.arange(6) < 3, np.array([weight for _, weight in regions])
    covers = np.array([(n, owner) for n, (owners, _) in enumerate(regions) for owner in owners])
    refine(chosen, np.full(6, 0.4), covers.T, weights)
    people = set(np.flatnonzero(chosen).tolist())
    moves = [{n} for n in range(6)] + list(
        map(set, itertools.product(people, {*range(6)} - people))
    )
    assert all(worth(people ^ move) <= worth(people) + 1e-8 for move in moves)


def find_essential(chart):
    """Algorithm 1, lines 1 to 8. `chart` is a boolean matrix of X's, changed in place."""
    people = np.flatnonzero(chart[:, chart.sum(axis=0) == 1].any(axis=1))
    chart[:, chart[people].any(axis=0)] = False
    return people.tolist()


def merge(chart, likelihoods):
    """Algorithm 1, lines 9 to 18."""
    contained = ~(chart[:, None] & ~chart).any(axis=2)  # [i, j]: row i is within row j
    loses = contained & (~contained.T | (likelihoods[:, None] < likelihoods))
    redundant = loses.any(axis=1) & chart.any(axis=1)
    chart[redundant] = False
    return redundant.any()


def simplify(chart, likelihoods):
    """Algorithm 2, lines 1 to 7."""
    people = find_essential(chart)
    while merge(chart, likelihoods):
        people += find_essential(chart)
    return people


def algorithm_2(chart, likelihoods):
    people = simplify(chart, likelihoods)
    while chart.any():
        counts = chart.sum(axis=0)
        column, trials = np.where(counts, counts, np.inf).argmin(), []
        for row in np.flatnonzero(chart[:, column]):
            trial = chart.copy()
            trial[:, column] = np.arange(len(chart)) == row
            trials.append((trial, simplify(trial, likelihoods)))
        chart, more = max(trials, key=lambda trial: likelihoods[trial[1]].prod())
        people += more
    return people


def test_the_people_are_those_of_the_papers_algorithms_written_plainly():
    random, cyclic = np.random.default_rng(0), 0
    for _ in range(300):
        chart = random.random(random.integers(1, 20, 2)) < random.uniform(0.1, 0.5)
        likelihoods = random.uniform(0.3, 1, len(chart))
        stages = solve((chart @ 2 ** np.arange(chart.shape[1])).tolist(), likelihoods.tolist())
        assert sorted(stages[-1].people) == sorted(algorithm_2(chart, likelihoods))
        cyclic += bool(stages[2].chart)
    assert cyclic > 30
