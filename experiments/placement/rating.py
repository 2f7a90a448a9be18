"""`camnet.rate`: a layout's coverage, resolution, connectivity and tracking error."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import shapely

from camnet.experiments.placement.coverage import (
    CRITERIA,
    Coverage,
    covered_views,
    floor_and_places,
)
from camnet.experiments.placement.fields import FloorFields, pixels_at
from camnet.experiments.placement.schedule import schedule
from camnet.experiments.placement.tracking_error import (
    default_runs,
    simulate_runs,
    tracking_summary,
)
from camnet.experiments.results.run import with_nulls
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.load import ScenarioLike, load
from camnet.scenarios.schema.area import Area
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.engine import Progress
from camnet.sim.errors import blame
from camnet.trackers.core.consensus import RATE

ZONES = ["zone", "area", "coverage", "double_coverage", "least_pixels", "views", "pixels", "met"]
"""The columns of `Rating.zones`. `met` is the share of a zone that gets what it requires."""
RESIDUAL = 0.01
"""Consensus is reached when this share of the worst disagreement is left."""


@dataclass(frozen=True)
class Rating:
    """The result of `rate`: a layout's summary, its tables, and the geometry for its maps."""

    scenario: Scenario = field(repr=False)
    summary: dict[str, Any]
    """Each figure is None where undefined."""
    cameras: pd.DataFrame = field(repr=False)
    """One row per camera: its schedule, the floor that it sees, and the cost of its failure."""
    blind_spots: pd.DataFrame = field(repr=False)
    zones: pd.DataFrame = field(repr=False)
    losses: pd.DataFrame | None = field(repr=False)
    """Where tracks were lost in all the runs, with a tracker that finds targets itself."""
    deployment: Deployment = field(repr=False)
    coverage: Coverage = field(repr=False)
    fields: FloorFields = field(repr=False)
    runs: pd.DataFrame | None = field(default=None, repr=False)
    """One row of metrics for each run, if there were any."""


def rate(
    scenario: ScenarioLike,
    runs: int | None = None,
    *,
    workers: int = 1,
    progress: Progress | None = None,
) -> Rating:
    """Rate a layout by what it covers, by its graph, and by tracking in `runs` runs.

    By default there are as many runs as take a few seconds, up to 100. With 0 there are none.
    """
    scenario = load(scenario)
    deployment = Deployment(scenario)
    views, floor = covered_views(scenario, deployment), deployment.walls.floor
    fields = FloorFields(scenario, deployment, views)
    coverage, graph = Coverage(views, floor), deployment.graph(scenario)
    with blame(scenario.source):
        zones = pd.DataFrame(_zones(scenario.area, deployment, views, coverage), columns=ZONES)
    lost, installed = _lost_with(graph), schedule(scenario, deployment)
    cameras = pd.DataFrame(
        {
            "camera": installed.pop("camera"),
            "coverage": shapely.area(shapely.intersection(views, floor)) / floor.area,
            "links": [graph.degree[camera] for camera in range(len(lost))],
            "cuts_off": [len(cut_off) - 1 for cut_off in lost],
            "coverage_lost": coverage.losses(lost),
        }
    ).join(installed)
    ranks = cameras[["coverage_lost", "cuts_off", "coverage"]].round(9).to_numpy().tolist()
    worst = cameras.iloc[ranks.index(max(ranks))]

    figures = {"cameras": len(cameras), **coverage.summary(), **fields.figures()}
    figures |= graph_summary(graph) | {"critical_loss": float(worst["coverage_lost"])}
    figures["price"] = float(cameras["price"].sum(skipna=False))
    table = losses = None
    if runs != 0:
        runs = runs or default_runs(scenario, deployment)
        table, losses = simulate_runs(
            scenario, runs, progress, workers, bool(scenario.tracker.births)
        )
        figures |= tracking_summary(table)
    about = {"name": scenario.name, "seed": scenario.seed, "tracker": scenario.tracker.kind}
    summary = about | {"covered": scenario.area.covered} | with_nulls(figures)
    summary |= {"critical_camera": worst["camera"], "idle_cameras": deployment.blind_cameras()}
    summary["zones"] = zones.to_dict("records")
    tables = cameras, coverage.blind_spots(), zones, losses
    return Rating(scenario, summary, *tables, deployment, coverage, fields, table)


def _zones(
    area: Area, deployment: Deployment, views: Sequence[shapely.Geometry], coverage: Coverage
) -> Iterator[list[Any]]:
    height, tree = CRITERIA[area.covered].low, shapely.STRtree(views)
    for zone in area.zones:
        ground, places = floor_and_places(zone, deployment.walls.floor)
        each = [pixels_at(views[n], deployment.lens(n), places, height) for n in tree.query(ground)]
        pixels = np.reshape(each, (-1, len(places)))
        shares = [min((ground & seen).area / ground.area, 1.0) for seen in coverage.seen[:2]]
        least = pixels.max(axis=0, initial=0).min()
        met = np.mean((pixels >= zone.pixels).sum(axis=0) >= zone.views)
        yield [zone.name, ground.area, *shares, least, zone.views, zone.pixels, met]


def graph_summary(graph: nx.Graph) -> dict[str, float]:
    """Return the graph's statistics. Those that need a connected graph are otherwise NaN."""
    components = nx.number_connected_components(graph)
    return {
        "connected": components == 1,
        "groups": components,
        "links": graph.number_of_edges(),
        "diameter": nx.diameter(graph, usebounds=True) if components == 1 else math.nan,
        "consensus_rounds": _consensus_rounds(graph) if components == 1 else math.nan,
    }


def _consensus_rounds(graph: nx.Graph) -> int:
    """Return the number of rounds that shrink any disagreement to RESIDUAL of its size.

    Each round multiplies it by at most the second largest |eigenvalue| of I − ε L, where L is the
    graph's Laplacian.
    """
    if len(graph) == 1:
        return 0
    from scipy.sparse.linalg import eigsh

    laplacian, start = nx.laplacian_matrix(graph).astype(float), np.sqrt(np.arange(len(graph)))
    least = nx.algebraic_connectivity(graph, method="tracemin_lu", seed=0)
    most = eigsh(laplacian, 1, v0=start, tol=1e-6, return_eigenvectors=False)
    slowest = abs(1 - RATE / laplacian.max() * np.append(least, most)).max()
    return math.ceil(math.log(RESIDUAL) / math.log(slowest))


def _lost_with(graph: nx.Graph) -> list[list[int]]:
    """Return, for each camera, itself and the cameras that its failure would disconnect."""
    lost = [[camera] for camera in range(len(graph))]
    for camera in nx.articulation_points(graph):
        rest = nx.Graph(graph.subgraph(nx.node_connected_component(graph, camera) - {camera}))
        lost[camera] += sorted(set(rest) - max(nx.connected_components(rest), key=len))
    return lost
