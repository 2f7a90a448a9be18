"""The benchmarks of layouts: how rating grows, and what each objective makes of the shop."""

from collections.abc import Iterator
from time import perf_counter

import numpy as np

from camnet.experiments.benchmarks.harness import Bench, Row, in_fresh_process, seconds, table
from camnet.experiments.formatting import TextTable
from camnet.experiments.placement.optimizing import optimize
from camnet.experiments.placement.rating import rate
from camnet.experiments.placement.summary_tables import percent, tracking_cells
from camnet.scenarios.load import load

SIZES = [(25, 125), (100, 125), (25, 500), (100, 500), (100, 2000), (400, 500)]
"""The numbers of cameras and of wall segments that are rated."""
SEARCHES = {
    "a grid": None,
    "a grid, aimed for coverage": ("heading", "coverage"),
    "optimised for coverage": ("heading,position", "coverage"),
    "optimised for identity": ("heading,position", "identity"),
}


def layout(bench: Bench) -> Iterator[TextTable]:
    """Time the rating of each size of layout, and `optimize` beside Stone Soup."""
    from camnet.experiments.benchmarks.stone_soup import beside_stone_soup

    rows = (in_fresh_process(_rated, *size) for size in SIZES)
    yield table("camnet.rate with 8 runs, on ring8's area with random walls", rows)
    yield beside_stone_soup(bench, "optimize ring8")


def _rated(cameras: int, segments: int) -> Row:
    """Time the rating of long-range cameras, among random walls that leave some ground open."""
    random = np.random.default_rng(0)
    starts = random.uniform(0, 500, (segments, 2))
    ends = starts + random.normal(0, 150 / segments**0.5, (segments, 2))
    site = {"area.walls": np.stack([starts, ends], axis=1).round(2).tolist(), "network.range": 150}
    site |= {"layout": {"kind": "random", "count": cameras, "depth": 400}}
    rate("ring8", 2)
    taken = seconds(rate, load("ring8", site | {"targets.boundary": "turn"}), 8)
    unit = {"µs per camera per segment": 1e6 * taken / (cameras * segments)}
    return {"cameras": cameras, "segments": segments, "seconds": taken} | unit


def planning(bench: Bench) -> Iterator[TextTable]:
    """Rate each search's layout on the same fresh seeds."""
    rows = []
    for label, search in SEARCHES.items():
        begun = perf_counter()
        scenario = optimize("shop", *search, runs=0).scenario if search else load("shop")
        row = {"layout": label, "seconds": perf_counter() - begun if search else ""}
        summary = rate(scenario, 40).summary
        kept = tracking_cells(summary)["identity kept"]
        rows.append(row | {"coverage": percent(summary["coverage"]), "identity kept": kept})
    yield table("shop, in 40 runs", rows)
