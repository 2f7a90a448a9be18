"""A candidate's likelihoods against the QM paper's equations, written plainly in NumPy."""

import numpy as np
from helpers import assert_close
from rendering import SMALL, first_masks
from scipy import stats

import camnet
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.imaging import detector_of

FINE = 50
"""Columns per pixel, since a box's sides and centre fall within pixels."""


def template_likelihood(rows, centre, width):
    u = (np.arange(rows.shape[1] * FINE) + 0.5) / FINE - centre
    template = np.where(abs(u) <= width / 2, 1 - 3 * abs(u) / width, 0)  # equation 8
    histogram = rows.sum(axis=0).repeat(FINE)  # 9
    response = (histogram - len(rows) / 2) @ template  # 10
    largest = len(rows) / 2 * abs(template).sum()  # 11
    return (response + largest) / (2 * largest)  # 13


def end_likelihood(box, height, beta):
    """Equation 17 for the head, or 16 for the foot if the box is upside down; doubled."""
    filled, run = box.sum(axis=1) > 0.1 * box.shape[1], max(1, int(height / 30 + 0.5))
    gap = np.flatnonzero(np.convolve(filled, np.ones(run), "valid") == run)[0]
    return 2 * stats.norm.sf(gap / (beta * height))


def test_likelihoods_equal_the_papers_equations():
    scenario = camnet.load("plaza", SMALL | {"targets.count": 14, "detector.refine": False})
    deployment, masks, keys = Deployment(scenario), first_masks(scenario), scenario.detector
    found = detector_of(scenario, deployment).detect(masks)
    expected = np.full_like(found.evidence, np.nan)
    for index, view in np.argwhere(~np.isnan(found.evidence[..., 0])):
        x, y = found.candidates[index, :2]
        foot, head = deployment.lens(view).project([[x, y, 0], [x, y, keys.height]])
        height, (left, top, right, bottom) = foot[1] - head[1], found.boxes.pixels[view, index]
        rows = masks[view][top:bottom]
        expected[index, view] = (
            template_likelihood(rows, (foot[0] + head[0]) / 2, keys.aspect * height),
            end_likelihood(rows[:, left:right], height, keys.head_spread),
            end_likelihood(rows[::-1, left:right], height, keys.foot_spread),
        )
    assert len(expected) > 5
    assert_close(found.evidence, expected, 0.003)
    per_view = expected.prod(axis=2)  # 7
    joint = np.nanprod(per_view, axis=1) ** (1 / np.isfinite(per_view).sum(axis=1))  # 18
    assert_close(found.candidates[:, 2], joint, 0.003)
