"""The grid's nearest point against that of a search through every point."""

import numpy as np
import pytest

from camnet.experiments.metrics.nearby import ANY_LABEL, grid_of, nearest

STEPS, AREA = 3, (10.0, -20.0, 50.0, 0.0)


@pytest.mark.parametrize("count", [0, 5, 3000])
def test_the_nearest_is_that_of_a_full_search(count):
    random = np.random.default_rng(count)
    points = random.normal((30, -10), 15, (count, 2))  # many are outside the area
    points[::50] = np.nan
    when, labels = random.integers(-1, STEPS + 1, count), random.integers(0, 4, count)
    grid = grid_of(points, when, labels, STEPS, AREA)
    for _ in range(300):
        step, label = random.integers(STEPS), random.choice([ANY_LABEL, 2])
        place, reach = random.normal((30, -10), 25), random.choice([0.5, 3, 30, np.inf])
        distances = np.hypot(*(points - place).T)
        fits = (when == step) & (distances <= reach) & ((labels == label) | (label == ANY_LABEL))
        right = np.where(fits, distances, np.inf).argmin() if fits.any() else -1
        assert nearest(grid, step, label, *place, reach) == right
