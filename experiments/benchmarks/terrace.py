"""EPFL's Terrace sequence, on which mask detectors are scored as in the QM paper."""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from camnet.experiments.benchmarks.harness import DATA, Keys, Row
from camnet.experiments.footage import FrameSearch
from camnet.experiments.metrics.detection import detection_counts, detection_metrics
from camnet.experiments.metrics.matching import Positions, match, match_boxes, overlaps, within
from camnet.scenarios.imaging import detector_of
from camnet.scenarios.load import load
from camnet.sim.arrays import Bools, Floats
from camnet.trackers.detectors.base import MaskDetector

TERRACE, REGION, RADIUS = DATA / "terrace", (1.05, 1.2, 6, 6.3), 0.5
"""Terrace's folder; and the region and the metres within which the paper scores it."""
PAPERS = "QM, the paper's"
METHODS: dict[str, Keys] = {
    "Khan": {"kind": "khan"},
    "POM": {"kind": "pom"},
    PAPERS: {"refine": False},
    "QM, camnet's": {},
}
"""The keys of `[detector]` for each method."""
RATES = "mdr", "fdr", "ter", "precision", "recall", "moda"


class Terrace:
    """Terrace's masks and labels, in memory: those of every so many frames of its video."""

    def __init__(self, every: int = 1) -> None:
        keys = {"metrics": {"region": REGION, "radius": RADIUS}}
        self.scenario = load(TERRACE / "scenario.toml", keys)
        search = FrameSearch(self.scenario, TERRACE / "masks", None)
        self._deployment, self.rig = search.deployment, search.deployment.rig
        self.masks = {n: [s.mask for s in shots] for n, shots in search.shots() if not n % every}
        truth = pd.read_csv(TERRACE / "truth.csv").query("frame in @self.masks.keys()")
        self._truth = Positions(np.array(truth["frame"]), truth[["x", "y"]].to_numpy().copy())

    def detector(self, keys: Keys) -> MaskDetector:
        return detector_of(load(self.scenario, {"detector": keys}), self._deployment)

    def detected(self, detect: Callable[..., Any], views: int) -> tuple[list[Any], float]:
        """Return what is found in each frame's first views, and the milliseconds of a frame."""
        frames = [[*masks[:views], *[None] * (4 - views)] for masks in self.masks.values()]
        begun, found = perf_counter(), [detect(masks) for masks in frames]
        return found, 1000 * (perf_counter() - begun) / len(frames)

    def people(self, keys: Keys, views: int = 4) -> Positions:
        found = self.detected(self.detector(keys).detect, views)[0]
        return self.joined([each.people[:, :2] for each in found])

    def joined(self, people: Sequence[Floats]) -> Positions:
        return Positions(np.repeat(list(self.masks), list(map(len, people))), np.vstack(people))

    def by_distance(self, people: Positions) -> Row:
        """The paper's metrics on the ground. Its MODP is the overlap of matched people's boxes."""
        counts = detection_counts(self._truth, people, self.scenario.metrics)
        truth = self._truth.only(np.flatnonzero(within(self._truth.points, REGION)))
        rows = match(truth, people, RADIUS)
        pairs = truth.points[rows[rows >= 0]], people.points[rows >= 0]
        shared = [overlaps(*(self.boxes(view, each) for each in pairs)) for view in range(4)]
        shown = [self._counts(view, pairs[0]) for view in range(4)]
        return _row(counts, np.concatenate(shared)[np.concatenate(shown)])

    def by_overlap(self, views: Sequence[Positions]) -> Row:
        """The paper's metrics for each view's boxes at an overlap of 0.5, pooled over the views.

        Only people count who stand in the region and in view, and only false boxes that do.
        """
        counts, shared = {"people": 0.0, "hits": 0.0, "false": 0.0}, []
        for view, found in enumerate(views):
            true = self._truth._replace(points=self.boxes(view, self._truth.points))
            counted, rows = self._counts(view, self._truth.points), match_boxes(true, found)
            hits = np.append(counted, False)[rows]
            feet = found.points[:, :2] + found.points[:, 2:] * [0.5, 1]
            is_false = (rows < 0) & within(self.rig.lenses[view].to_ground(feet), REGION)
            for name, each in zip(counts, (counted, hits, is_false), strict=True):
                counts[name] += each.sum()
            shared.append(overlaps(true.points[rows[hits]], found.points[hits]))
        return _row(counts | {"distance": 0}, np.concatenate(shared))

    def boxes(self, view: int, places: Floats) -> Floats:
        """The box (left, top, width, height) of the person model at each place, in the image."""
        keys, lens = self.scenario.detector, self.rig.lenses[view]
        feet, heads = (lens.project(np.insert(places, 2, z, axis=1)) for z in (0, keys.height))
        return self.shaped(view, feet, feet[:, 1] - heads[:, 1])

    def shaped(self, view: int, feet: Floats, heights: Floats) -> Floats:
        """Boxes of the person model's shape and these heights in pixels, in the image."""
        half = self.scenario.detector.aspect / 2
        sides = np.tile(feet, 2) + heights[:, None] * [-half, -1, half, 0]
        sides = np.nan_to_num(sides).clip(0, self.rig.lenses[view].size * 2)
        return np.column_stack([sides[:, :2], sides[:, 2:] - sides[:, :2]])

    def _counts(self, view: int, places: Floats) -> Bools:
        """Whether people at these places stand in the region, with their middle in a view."""
        lens = self.rig.lenses[view]
        middles = lens.project(np.insert(places, 2, self.scenario.detector.height / 2, axis=1))
        return within(places, REGION) & within(middles, (0, 0, *lens.size))


def _row(counts: dict[str, float], shared: Floats) -> Row:
    rates = detection_metrics(counts, RADIUS)
    return {name: f"{rates[name]:.3f}" for name in RATES} | {"modp": f"{shared.mean():.3f}"}
