"""Estimating a detector from its boxes: rates, noise, bias, cut legs, false boxes and scores."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from camnet.experiments.fit.evidence import (
    FEWEST,
    WHOLE,
    CameraFrames,
    Curve,
    Evidence,
    Resample,
    densest,
)
from camnet.experiments.fit.parameters import BIAS, BOX_NOISE, LOGITS, Values
from camnet.experiments.fit.rates import RateCurve, blind_spots
from camnet.experiments.metrics.matching import ClosePairs, Positions, within
from camnet.scenarios.sensors import TrueSensors
from camnet.sim.arrays import Floats, Ints
from camnet.sim.cameras.box_model import BORDER, MOST_CUT, located
from camnet.sim.cameras.boxes import HIDDEN_NOISE, in_blind_spots, measurements_of
from camnet.sim.cameras.person import HEIGHT, HEIGHT_DEVIATION, boxes_of
from camnet.sim.cameras.visibility import LEGS, SHARE
from camnet.sim.jit import kernel
from camnet.sim.world.geometry import view_areas

PRIOR = np.array([0.3, 0.3, 0.15, 0.15, 0.15, 0.15])
"""The priors' deviations for BIAS."""
PASSES, FIRST_DEVIATION, LEAST_DEVIATION = 4, 0.12, 0.04
"""Boxes are paired with people so many times, allowing errors from and down to these shares."""
GATE, CUT_COST, FREEDOM = 8.0, 2.5, 4
"""A pair's largest cost (−log likelihood), that of cut legs, and Student's degrees of freedom."""
INLIER, LEAST_CUT = 3.0, 0.12
"""An error within so many deviations is noise. A cut takes at least this share of the height."""
MEMORY_LAG = 0.3
"""Seconds across which the correlation of errors is measured."""
TOP_LOGIT, SURE_LOGIT = 7.0, 4.0
"""Files round scores, so logits are held within the first. The second is always a person's."""
STILL = 0.15
"""The share of its size within which a false box stays, if it lasts."""
NO_SCORES = {"score_logits": [2.0, 2.0, 2.0], "score_noise": 0.0}
"""The keys of a detector that gives no scores, with which scores tell the tracker nothing."""


class BoxEvidence(Evidence):
    """One camera's boxes, paired with people. It sees `ground` square metres of the `area`.

    A box's errors are taken as shares of the person's size, and are linear in BIAS and in the
    person's height. `pair` must be called before anything is estimated.
    """

    def __init__(
        self,
        recorded: CameraFrames,
        sensors: TrueSensors,
        camera: int,
        area: Sequence[float],
        ground: float,
    ) -> None:
        self._lens, self._area, self._ground = sensors.lenses[camera], area, ground
        self._detector = sensors.detectors.cameras[camera : camera + 1]
        self._view = float(view_areas(sensors.model.only(np.array([camera])).views)[0])
        self.people = 1.0
        """How many people's heights the recording amounts to."""

        nudges = np.vstack([np.zeros(3), 0.05 * np.eye(3)])
        boxes = [
            boxes_of(self._lens, recorded.states[:, :2] + n[:2], HEIGHT + n[2]) for n in nudges
        ]
        kept = np.isfinite(boxes).all(axis=(0, 2))
        people = {n: getattr(recorded, n)[kept] for n in ("frames", "targets", "states", "seen")}
        self.recorded = recorded = recorded._replace(**people)
        self._exact, self._size = boxes[0][kept], boxes[0][kept, 2:].max(axis=1)
        self._edges = measurements_of(self._exact)
        slopes = np.stack([measurements_of(each[kept]) - self._edges for each in boxes[1:]], axis=2)
        slopes /= 0.05 * self._size[:, None, None]
        self._design, self._by_height = np.zeros((len(slopes), 3, len(PRIOR))), slopes[:, :, 2]
        self._by_place = slopes[:, :, :2]
        for edge in range(3):
            self._design[:, edge, 2 * edge] = 1
            self._design[:, edge, 2 * edge + 1] = self._edges[:, 0] / self._lens.size[0] - 0.5
        self._growth = 1 + HIDDEN_NOISE * (1 - recorded.seen[:, SHARE, None])
        self._interval = float(np.median(np.diff(recorded.times))) if recorded.times[1:].size else 1

        self._boxes = np.empty((0, 4)) if (found := recorded.detections.box) is None else found
        self._detected = measurements_of(self._boxes)
        self._pairs = pairs = ClosePairs(
            Positions(recorded.frames, self._edges[:, :2]),
            Positions(recorded.detection_frames, self._detected[:, :2]),
            float(np.quantile(self._size, 0.9)) if len(self._size) else 1.0,
        )
        gaps = (self._detected[pairs.estimates] - self._edges[pairs.truths])[:, [0, 2]]
        self._shift, self._deviation = np.zeros(len(PRIOR)), np.full(3, FIRST_DEVIATION)
        self._shift[[0, 4]] = densest(gaps / self._size[pairs.truths, None], 1.0)
        self._shift[2] = self._shift[4]

    def pair(self, taller: Floats) -> Floats:
        """Pair boxes with people, who are this much `taller` than usual, and fit the errors anew.

        Returns each person's total weight, and weighted sum of the metres that their tops add.
        """
        pairs, (width, height) = self._pairs, self._lens.size
        of_height = self._by_height * taller[self.recorded.targets, None]
        expected = self._edges + self._size[:, None] * (
            np.einsum("...i,i", self._design, self._shift) + of_height
        )
        sides = (expected[:, :1] + self._exact[:, 2:3] * [-0.5, 0.5]).clip(0, width)
        expected = np.column_stack([sides.mean(axis=1), expected[:, 1:].clip(0, height)])
        scales, rows = self._deviation.clip(LEAST_DEVIATION) * self._growth, pairs.truths
        self._gains = _gains(self._detected, pairs.estimates, expected, self._size, scales, rows)
        self._match(pairs, self._gains)

        hits, found = self.hits, self.found
        boxes, size = self._boxes[found], self._size[hits, None]
        low, high = boxes[:, :2] < BORDER * size, boxes[:, :2] + boxes[:, 2:]
        high = high > self._lens.size - BORDER * size
        self._is_free = ~np.column_stack([low[:, 0] | high[:, 0], low[:, 1], high[:, 1]])
        self._gaps = (self._detected[found] - self._edges[hits]) / size - of_height[hits]
        is_plain = self._is_free.copy()
        is_plain[:, 2] &= self.recorded.seen[hits, LEGS] < 0.5
        self._own_design, self._own_growth = self._design[hits], self._growth[hits]
        """Those of the hits."""
        for _ in range(3):
            self._residuals = self._gaps - np.einsum("...i,i", self._own_design, self._shift)
            errors = self._residuals / self._own_growth
            for edge in np.flatnonzero(is_plain.sum(axis=0) >= FEWEST):
                typical = np.median(abs(errors[is_plain[:, edge], edge]))
                self._deviation[edge] = max(1.483 * typical, 0.003)
            self._is_inlier = self._is_free & (abs(errors) < INLIER * self._deviation)
            self._shift = self._regression(np.ones(len(hits)), WHOLE)
        slope = self._by_height[hits, 1]
        weights = self._is_free[:, 1] * (slope / self._deviation[1]) ** 2
        more = self._residuals[:, 1].clip(-0.2, 0.2) / np.where(slope == 0, np.inf, slope)
        whose = self.recorded.targets[hits]
        return np.array([np.bincount(whose, w, len(taller)) for w in (weights, weights * more)])

    def _regression(self, of_hits: Floats, resample: Resample) -> Floats:
        """Return BIAS. Errors are correlated, so each counts for a quarter."""
        precisions = self._is_inlier / (self._deviation * self._own_growth) ** 2 / 4
        weights = precisions * of_hits[:, None]
        return resample.regression(self._own_design, self._gaps, weights, PRIOR)

    def fixed_keys(self) -> dict[str, Any]:
        """Find the `spots`: where people in plain view are missed, as behind a tree."""
        recorded, worth = self.recorded, min(self._interval / 0.7, 1)
        plain = np.flatnonzero(recorded.seen[:, SHARE] > 0.7)
        middles, hits = self._exact[:, :2] + self._exact[:, 2:] / 2, np.isin(plain, self.hits)
        visits = 4 * recorded.targets + 4 * recorded.frames // max(len(recorded.times), 1)
        self.spots = blind_spots(middles[plain], hits, visits[plain], worth, self._lens.size)
        has_scores = recorded.detections.score is not None
        return {"blind_spots": self.spots} | ({} if has_scores else NO_SCORES)

    @cached_property
    def _rates(self) -> RateCurve | None:
        recorded, kept = self.recorded, np.flatnonzero(~in_blind_spots(self._exact, self.spots))
        if len(kept) < FEWEST:
            return None
        blocks, hits = recorded.blocks[recorded.frames[kept]], np.isin(kept, self.hits)
        return RateCurve(self._size[kept], recorded.seen[kept, SHARE], hits, blocks)

    @cached_property
    def _logits(self) -> Floats | None:
        if (scores := self.recorded.detections.score) is None or np.isnan(scores).any():
            return None
        scores = scores.clip(1e-9, 1 - 1e-9)
        return np.log(scores / (1 - scores)).clip(-TOP_LOGIT, TOP_LOGIT)

    def _places(self, rows: Ints) -> Floats:
        """Return where the people stand whom these boxes seem to show."""
        feet, cameras = self.recorded.detections.position[rows], np.zeros(len(rows), np.int64)
        return located(self._detector, cameras, self._boxes[rows], feet)[:, :2]

    @cached_property
    def _extras(self) -> tuple[Ints, Ints, Ints]:
        """The boxes left over: doubles of people, and in the area brief clutter and ghosts."""
        pairs, frames, extra = self._pairs, self.recorded.detection_frames, self._left_over()
        on_people = pairs.estimates[(self._gains > 0) & np.isin(pairs.truths, self.hits)]
        doubles, rest = np.intersect1d(extra, on_people), np.setdiff1d(extra, on_people)
        corners, size = self._detected[rest, :2], self._boxes[rest, 2:].max(axis=1)
        later, earlier = Positions(frames[rest], corners), Positions(frames[rest] + 1, corners)
        again = ClosePairs(later, earlier, STILL * size.max(initial=1))
        lasts = np.isin(rest, rest[again.truths[again.distances < STILL * size[again.truths]]])
        if (logits := self._logits) is not None and len(self.hits):
            is_plain = self.recorded.seen[self.hits, SHARE] > 0.9
            usual = logits[self.found[is_plain] if is_plain.any() else self.found]
            lasts &= logits[rest] >= min(np.quantile(usual, 0.05), SURE_LOGIT)
        inside = within(self._places(rest), self._area)
        return doubles, rest[inside & ~lasts], rest[inside & lasts]

    def estimate(self, resample: Resample = WHOLE) -> Values:
        recorded, values = self.recorded, self._rates.estimate(resample) if self._rates else {}
        of_frames = resample.weights[recorded.blocks]
        of_hits = of_frames[recorded.frames[self.hits]]
        of_boxes = of_frames[recorded.detection_frames]
        doubles, brief, lasting = self._extras
        if exposure := self._ground * of_frames.sum():
            values["clutter_density"] = resample.rate(of_boxes[brief].sum(), exposure)
            values["ghosts"] = resample.rate(of_boxes[lasting].sum(), exposure / self._view)
        if self._is_inlier.sum(axis=0).min() < FEWEST:
            return values
        shift = self._regression(of_hits, resample)
        if resample.random:  # these few people may be taller or shorter than most
            taller = HEIGHT_DEVIATION / math.sqrt(self.people) * resample.random.standard_normal()
            shift[2] += taller / HEIGHT
        values |= dict(zip(BIAS, shift, strict=True))
        values |= self._noise(of_hits)
        values["doubled"] = resample.rate(of_boxes[doubles].sum(), of_hits.sum())

        least = max(LEAST_CUT, INLIER * self._deviation[2])
        seen = recorded.seen[self.hits]
        would_show = self._is_free[:, 2] & (0.7 * MOST_CUT * (1 - seen[:, SHARE]) > 1.5 * least)
        if (covered := seen[:, LEGS] * would_show).sum() >= FEWEST / 2:
            cut = would_show & (self._residuals[:, 2] < -least)
            values["cut_legs"] = resample.rate(of_hits[cut].sum(), of_hits @ covered)
        if (logits := self._logits) is not None:  # people's are a line in their visible share
            own, shares = logits[self.found], np.column_stack([seen[:, SHARE], 1 - seen[:, SHARE]])
            ends = resample.regression(shares, own, of_hits, np.array([10.0, 2.0]))
            ones = np.ones(len(false := np.append(doubles, brief)))
            mean = resample.regression(ones, logits[false], of_boxes[false], np.ones(1))
            values |= dict(zip(LOGITS, [*ends, *mean], strict=True))
            values["score_noise"] = np.sqrt(of_hits @ (own - shares @ ends) ** 2 / of_hits.sum())
        return values

    def _noise(self, of_hits: Floats) -> Values:
        """The deviations of the three edges, and how long their errors last."""
        recorded, hits, weights = self.recorded, self.hits, self._is_inlier * of_hits[:, None]
        errors = self._residuals / self._own_growth
        squares = errors**2 - (self._detector["pixel_noise"] / self._size[hits, None]) ** 2
        variances = ((weights * squares).sum(axis=0) / weights.sum(axis=0)).clip(1e-6)
        values = dict(zip(BOX_NOISE, np.sqrt(variances), strict=True))

        lag = max(round(MEMORY_LAG / self._interval), 1)
        keys = (recorded.targets * (len(recorded.times) + lag) + recorded.frames)[hits]
        later = keys.searchsorted(keys + lag).clip(max=len(keys) - 1)
        weights = weights * self._is_inlier[later] * (keys[later] == keys + lag)[:, None]
        if np.count_nonzero(weights) >= 3 * FEWEST:
            a, b = errors / self._deviation, errors[later] / self._deviation
            kept = 2 * (weights * a * b).sum() / ((weights * (a * a + b * b)).sum() + 1e-12)
            values["noise_memory"] = -lag * self._interval / math.log(min(max(kept, 1e-9), 0.98))
        return values

    @cached_property
    def _to_ground(self) -> Floats:
        """For each hit, the move on the ground that errors of its centre and bottom amount to."""
        return np.asarray(np.linalg.pinv(self._by_place[self.hits][:, [0, 2]]), float)

    def calibration(self, values: Values) -> Values:
        errors = np.einsum("...i,i", self._own_design, [values[name] for name in BIAS])
        slopes = self._by_place[self.hits]
        moves = self._to_ground @ errors[:, [0, 2], None]
        unexplained = errors[:, 1] - (slopes[:, 1] * moves[..., 0]).sum(axis=1)
        return {
            "calibration_error": float(np.median(np.hypot(*moves[..., 0].T))),
            "height_error": -float(np.median(unexplained)),
        }

    def errors(self) -> Floats:
        gaps = self._places(self.found) - self.recorded.states[self.hits, :2]
        return np.asarray(np.hypot(*gaps[np.isfinite(gaps[:, 0])].T))

    def curves(self) -> Iterator[Curve]:
        yield from super().curves()
        yield self._rate_by("size", self._size, 8 * 2 ** np.arange(0, 10, 0.25))

    def statistics(self) -> Values:
        frames = len(self.recorded.times) or math.nan
        values = super().statistics()
        values["other detections per frame"] = sum(map(len, self._extras)) / frames
        is_cut = self._is_free[:, 2] & (self._residuals[:, 2] < -2 * LEAST_CUT)
        values["share cut"] = is_cut.sum() / (len(is_cut) or math.nan)
        if (scores := self.recorded.detections.score) is not None and len(self.hits):
            values["mean score"] = float(scores[self.found].mean())
        return values


@kernel
def _gains(
    detected: Floats, boxes: Ints, expected: Floats, sizes: Floats, scales: Floats, people: Ints
) -> Floats:
    """Return how far under GATE the cost is of each pair of one of `boxes` and of `people`."""
    gains = np.full(len(boxes), GATE)
    for pair, row in enumerate(people):
        for edge in range(3):
            if gains[pair] > 0:
                gap = (detected[boxes[pair], edge] - expected[row, edge]) / sizes[row]
                cost = (FREEDOM + 1) / 2 * math.log1p((gap / scales[row, edge]) ** 2 / FREEDOM)
                may_be_cut = edge == 2 and -MOST_CUT < gap < 0
                gains[pair] = max(gains[pair] - (min(cost, CUT_COST) if may_be_cut else cost), 0)
    return gains


def pair_boxes(cameras: Sequence[BoxEvidence], targets: int) -> None:
    """Pair every camera's boxes with the people, whose heights are found from them all.

    Their mean height cannot be told from a bias of the tops, so it is taken to be the usual one.
    """
    taller = np.zeros(targets)
    for _ in range(PASSES):
        total, more = np.sum([camera.pair(taller) for camera in cameras], axis=0)
        taller = (taller * total + more) / (total + HEIGHT_DEVIATION**-2)
        taller -= total @ taller / (total.sum() or 1)
    for camera in cameras:
        camera.people = max(total.sum() ** 2 / (total @ total or 1), 1)
