"""Optimal assignment, which trackers and metrics both use."""

from camnet.sim.arrays import Floats, Ints


def assign(gains: Floats) -> tuple[Ints, Ints]:
    """The pairs of the assignment with the largest total gain. A gain of 0 is no pair."""
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(gains, maximize=True)
    real = gains[rows, columns] > 0
    return rows[real], columns[real]
