"""Figures 4 to 6 of the detection-quality paper: the error and cost of each way to find P_D.

Means are uniform in ring8's square, each against one of its triangles, with Σ = 100 / 2ᵘ · I for
u = 1 to 6. Such Gaussians are rows of (x, y, variance). All the methods are compiled, so that their
timings compare, and their errors are from `exact`.
"""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas
import shapely

from camnet.experiments.benchmarks.harness import Bench, Row, table
from camnet.experiments.formatting import TextTable
from camnet.experiments.plots.pd_paper import save_pd_figures
from camnet.experiments.results.csv_files import write_csv
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.load import load
from camnet.sim.arrays import Floats
from camnet.sim.jit import kernel
from camnet.sim.world.geometry import FieldsOfView, contains, outline_of
from camnet.trackers.core.linalg import Vec, diagonal
from camnet.trackers.pd.exact import FAR, exact_mass
from camnet.trackers.pd.quadrature import GATE, legendre_rules, quadrature_mass

MEANS, VARIANCES = 100_000, 100 / 2.0 ** np.arange(1, 7)
MAX_EVALUATIONS = 5_000_000
"""The most samples of one method, variance and camera. Costly methods are given fewer means."""

Method = tuple[str, int, Callable[[Floats], Floats]]
"""A method's family, its samples for one P_D, and its function from Gaussians to their P_D."""


def pd(bench: Bench) -> Iterator[TextTable]:
    """Write pd.csv and the figures, and tabulate each method's means."""
    trials = pandas.DataFrame(_trials()).groupby(["family", "size", "variance"], sort=False).mean()
    write_csv(trials.reset_index(), bench.results / "pd.csv")
    save_pd_figures(trials.reset_index(), bench.results)
    means = trials.groupby(["family", "size"], sort=False).mean().droplevel("size").reset_index()
    title = "P_D on the paper's test; see figure4.png to figure6.png"
    yield table(title, means.to_dict("records"))


def _trials() -> Iterator[Row]:
    """Yield the mean error and cost for each camera, variance and method."""
    deployment, random = Deployment(load("ring8")), np.random.default_rng(0)
    for camera, shape in enumerate(deployment.shapes):
        methods = list(_methods(deployment.views, camera, shape, random))
        for variance in VARIANCES:
            places = random.uniform(0, 500, (MEANS // len(deployment.shapes), 2))
            gaussians = np.column_stack([places, np.full(len(places), variance)])
            truth = closed_form(deployment.views, camera, gaussians)
            in_view = shapely.contains_xy(shape, places)
            nodes = proposed(deployment.views, legendre_rules(), camera, gaussians)[1]
            for size, (family, samples, masses) in enumerate(methods):
                count = min(len(places), MAX_EVALUATIONS // max(samples, 1))
                masses(gaussians[:1])
                begun = time.perf_counter()
                errors = abs(masses(gaussians[:count]) - truth[:count])
                yield {
                    "family": family,
                    "size": size,
                    "variance": variance,
                    "samples": nodes / len(places) if family == "quadrature" else samples,
                    "microseconds": 1e6 * (time.perf_counter() - begun) / count,
                    "error": errors.mean(),
                    "error_in_view": errors[in_view[:count]].mean(),
                }


def _methods(
    views: FieldsOfView, camera: int, shape: shapely.Geometry, random: np.random.Generator
) -> Iterator[Method]:
    rules, sampled = legendre_rules(), partial(share_in_view, views, camera)
    yield "quadrature", 0, lambda rows: proposed(views, rules, camera, rows)[0]
    yield "exact", 0, partial(closed_form, views, camera)
    for order in (5, 15, 25, 35, 45, 60):
        yield "plain quadrature", order**2, partial(weighted_sum, plain_rule(views, camera, order))
    for grid in map(gate_grid, (3, 5, 9, 15, 25)):
        yield "uniform grid", len(grid), partial(sampled, grid[None])
    for count in (9, 21, 69, 177, 489):
        draws = np.insert(random.standard_normal((256, count, 2)), 2, 1 / count, axis=2)
        yield "Monte Carlo", count, partial(sampled, draws)
    cells = np.mgrid[0.5:500, 0.5:500].reshape(2, -1).T
    cells = np.insert(cells[shapely.contains_xy(shape, cells)], 2, 1, axis=1)
    yield "exhaustive, 1 m cells", len(cells), partial(weighted_sum, cells)


def plain_rule(views: FieldsOfView, camera: int, order: int) -> Floats:
    """Return rows (x, y, weight): an order × order Gauss-Legendre rule on the whole triangle."""
    first = order * (order - 1) // 2
    nodes, weights = legendre_rules()[:, first : first + order]
    a, b, c = views.triangles[camera].reshape(3, 2)
    u, v = (grid.reshape(-1, 1) for grid in np.meshgrid(nodes, nodes, indexing="ij"))
    jacobian = abs(np.linalg.det([b - a, c - a])) * u
    places = a + u * (b - a) + u * v * (c - b)
    return np.hstack([places, np.outer(weights, weights).reshape(-1, 1) * jacobian])


@kernel
def weighted_sum(nodes: Floats, gaussians: Floats) -> Floats:
    """Return Σ weight × density for each Gaussian, over nodes (x, y, weight)."""
    masses = np.zeros(len(gaussians))
    for index, (x, y, variance) in enumerate(gaussians):
        for node in range(len(nodes)):
            squared = (nodes[node, 0] - x) ** 2 + (nodes[node, 1] - y) ** 2
            masses[index] += nodes[node, 2] * math.exp(-0.5 * squared / variance)
        masses[index] = min(masses[index] / (2 * math.pi * variance), 1.0)
    return masses


def gate_grid(side: int) -> Floats:
    """Return rows (dx, dy, weight), in standard deviations, for a grid's cells in the gate."""
    centres = (2 * (np.arange(side) + 0.5) / side - 1) * math.sqrt(GATE)
    offsets = np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2)
    offsets = offsets[np.square(offsets).sum(axis=1) <= GATE]
    weights = np.exp(-0.5 * np.square(offsets).sum(axis=1))
    return np.column_stack([offsets, weights / weights.sum()])


@kernel
def share_in_view(views: FieldsOfView, camera: int, samples: Floats, gaussians: Floats) -> Floats:
    """Return each Gaussian's weight of samples in view. The (sets, n, 3) samples take turns."""
    masses = np.zeros(len(gaussians))
    for index, (x, y, variance) in enumerate(gaussians):
        spread = math.sqrt(variance)
        for dx, dy, weight in samples[index % len(samples)]:
            masses[index] += weight * contains(views, camera, x + spread * dx, y + spread * dy)
    return masses


@kernel
def proposed(
    views: FieldsOfView, rules: Floats, camera: int, gaussians: Floats
) -> tuple[Floats, int]:
    """Return P_D by the paper's quadrature, and the total number of nodes evaluated."""
    masses, evaluated = np.zeros(len(gaussians)), 0
    for index, (x, y, variance) in enumerate(gaussians):
        S = diagonal(variance, variance)
        masses[index], nodes = quadrature_mass(views, rules, camera, Vec(x, y), S)
        evaluated += nodes
    return masses, evaluated


@kernel
def closed_form(views: FieldsOfView, camera: int, gaussians: Floats) -> Floats:
    """Return the exact P_D of each Gaussian."""
    masses, edges = np.zeros(len(gaussians)), outline_of(views, camera)
    for index, (x, y, variance) in enumerate(gaussians):
        masses[index] = exact_mass(edges, Vec(x, y), diagonal(variance, variance), FAR)
    return masses
