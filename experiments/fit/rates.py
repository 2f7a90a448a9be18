"""A detector's rate against people's size and visibility, and the parts of an image it misses."""

import math

import numpy as np

from camnet.experiments.fit.evidence import MOST_BLOCKS, Resample
from camnet.experiments.fit.parameters import Values
from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.cameras.visibility import share_factor, size_factor

RATES = 1 / (1 + np.exp(-np.linspace(-4.5, 7.5, 61)))
HALF_SIZES, HALF_SHARES = np.geomspace(4, 400, 21), np.geomspace(0.02, 3, 21)
GRID = np.reshape(np.meshgrid(RATES, *np.log([HALF_SIZES, HALF_SHARES]), indexing="ij"), (3, -1))
"""The points at which the posterior is found: a rate, and the logarithms of both half rates."""
USUAL_SIZE, USUAL_SHARE = 20.0, 0.12
"""The medians of log-normal priors, whose logarithms have a deviation of 1."""
PRIOR = (
    np.log(RATES * (1 - RATES))[:, None, None] / 2
    - np.log(HALF_SIZES / USUAL_SIZE)[:, None] ** 2 / 2
    - np.log(HALF_SHARES / USUAL_SHARE) ** 2 / 2
)
SIZE_QUANTILES, SHARE_EDGES = (0.04, 0.16, 0.36, 0.64), (0.05, 0.15, 0.3, 0.5, 0.75, 0.95)
TEMPER = 0.5
"""A sighting counts for this much, since misses come in runs."""

CELLS, MOST_SPOTS = 32, 6
"""Blind spots are made of cells, of which an image has so many along each side."""
RATE_IN_SPOT, SPOT_EVIDENCE, SPOT_VISITS = 0.1, 15.0, 3
"""A blind spot needs this log likelihood ratio, from misses on so many separate visits."""


class RateCurve:
    """Hits and misses, counted by block of time in bins of size and of visible share."""

    def __init__(self, sizes: Floats, shares: Floats, hits: Bools, blocks: Ints) -> None:
        by_size = np.digitize(sizes, np.quantile(sizes, SIZE_QUANTILES))
        bins = by_size * (len(SHARE_EDGES) + 1) + np.digitize(shares, SHARE_EDGES)
        bins = np.unique(bins, return_inverse=True)[1]
        size, share = (np.bincount(bins, each) / np.bincount(bins) for each in (sizes, shares))
        counts = np.zeros((2, MOST_BLOCKS, len(size)))
        np.add.at(counts, (hits.astype(np.int64), blocks, bins), TEMPER)
        has_misses = counts[0].any(axis=0)
        self._misses, self._hits = counts[0][:, has_misses], counts[1]

        of_size = size_factor(size, HALF_SIZES[:, None])
        of_share = share_factor(share.clip(1e-3), HALF_SHARES[:, None])
        self._of_hit = np.log(RATES), np.log(of_size), np.log(of_share)
        """The terms of a hit's log likelihood, along each axis of the grid."""
        factors = (of_size[:, None] * of_share)[..., has_misses]
        self._of_miss = np.log(1 - RATES[:, None, None, None] * factors, dtype=np.float32)

    def estimate(self, resample: Resample) -> Values:
        """Return the posterior's mean; or for a random resample, a draw from it."""
        hits, (rate, size, share) = resample.weights @ self._hits, self._of_hit
        logs = PRIOR + (hits.sum() * rate)[:, None, None] + ((size @ hits)[:, None] + share @ hits)
        misses = (resample.weights @ self._misses).astype(np.float32)
        logs += np.einsum("...i,i", self._of_miss, misses)
        chances = np.exp((logs - logs.max()).clip(-40))
        if resample.random:
            totals = chances.cumsum()
            drawn = totals.searchsorted(resample.random.random() * (1 - 1e-9) * totals[-1])
            rate, size, share = GRID[:, drawn]
        else:
            rate, size, share = GRID @ chances.ravel() / chances.sum()
        return {
            "detection_rate": rate,
            "half_rate_size": np.exp(size),
            "half_rate_visibility": np.exp(share),
        }


def blind_spots(
    middles: Floats, hits: Bools, visits: Ints, worth: float, image: tuple[int, int]
) -> list[list[float]]:
    """Return rectangles of the image in which people in plain view are nearly always missed.

    `middles` are of their boxes, and `worth` is what a sighting counts for. Each rectangle is the
    one with the largest likelihood ratio, among the sightings that are not yet in any.
    """
    cells = (middles / image * CELLS).astype(np.int64).clip(0, CELLS - 1)
    spots, left = [], np.ones(len(hits), bool)
    for _ in range(MOST_SPOTS):
        usual = min(hits[left].sum() / (left.sum() + 1), 0.95)
        if usual < 3 * RATE_IN_SPOT:
            break
        of_hit, of_miss = math.log(RATE_IN_SPOT / usual), math.log((1 - RATE_IN_SPOT) / (1 - usual))
        gains = np.full((CELLS + 1, CELLS + 1), -1e-6)  # of equals, the smallest is taken
        np.add.at(gains, tuple(cells[left].T + 1), worth * np.where(hits[left], of_hit, of_miss))
        sums = gains.cumsum(axis=0).cumsum(axis=1)
        strips = np.where(np.tri(CELLS + 1, dtype=bool).T[..., None], sums - sums[:, None], 0)
        best = strips - np.minimum.accumulate(strips, axis=2)
        x0, x1, y1 = np.unravel_index(best.argmax(), best.shape)
        y0 = strips[x0, x1, : y1 + 1].argmin()
        if best.max() < SPOT_EVIDENCE:
            break
        inside = left & ((cells >= (x0, y0)) & (cells < (x1, y1))).all(axis=1)
        if len(np.unique(visits[inside & ~hits])) >= SPOT_VISITS:
            spots.append((np.array([x0, y0, x1, y1]) * np.tile(image, 2) / CELLS).round().tolist())
        left &= ~inside
    return spots
