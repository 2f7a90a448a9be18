"""The numbers that are sought for each camera, and what is known of them beforehand."""

import math
from dataclasses import dataclass, replace

import numpy as np

from camnet.experiments.calibrate.sightings import TimedBoxes
from camnet.sim.arrays import Floats
from camnet.sim.cameras.optics import MAX_TANGENT, CameraModel, CameraRecords, pose_of

X, Y, Z, HEADING, TILT, ROLL, ZOOM, BEND, CX, CY, ASPECT, TOP, BOTTOM, CLOCK = range(COUNT := 14)
"""A camera's values. The first six are its `mount`. ZOOM is the logarithm of a factor on its focal
length, and ASPECT of another on that across the image. BEND is radial distortion, as a share of
the radius at the image's side. CX and CY move its principal point, in widths of the image. TOP and
BOTTOM are its detector's bias, in sizes of a box, and CLOCK is its `clock_offset`."""
PLACE = [X, Y]
VAGUE = np.array([np.inf, np.inf, 30, np.inf, 60, 4, 0.7, 0.05, 0.015, 0.015, *[0.01] * 3, np.inf])
"""The deviations of the priors, where the user states nothing."""
CLICK_NOISE = 0.004
"""The deviation of a clicked point, in widths of the image."""
FREEDOM = 4
"""Errors and priors follow Student's t, so that the data can overrule a wrong statement."""


@dataclass(frozen=True)
class Unknown:
    """A camera to calibrate: what it saw, a lens to start from, and a prior on its values."""

    seen: TimedBoxes
    base: CameraModel
    mean: Floats
    deviation: Floats
    points: Floats
    """Clicked points: u, v, x and y."""

    def states(self, value: int) -> bool:
        return bool(self.deviation[value] < VAGUE[value])

    def lens(self, values: Floats) -> CameraModel:
        """The camera that these values make."""
        matrix, distortion = self._optics(values)
        return replace(self.base, matrix=matrix, distortion=distortion).mounted_at(values[:6])

    def records(self, values: Floats) -> CameraRecords:
        """`lens` for kernels, for each row of values. The rows must be close to one another."""
        records = self.lens(values[0]).record.repeat(len(values))
        records["matrix"], records["distortion"] = self._optics(values)
        records["valid_radius"] = records["valid_radius"][0] or MAX_TANGENT  # BEND may leave 0
        records["pose"] = pose_of(values[:, :6])
        records["pose"][:, 0] *= -1 if self.base.is_mirrored else 1
        return records

    def _optics(self, values: Floats) -> tuple[Floats, Floats]:
        matrix = np.tile(self.base.matrix, (*values.shape[:-1], 1, 1))
        matrix[..., :2, :2] *= np.exp(values[..., ZOOM, None, None])
        matrix[..., 0, 0] *= np.exp(values[..., ASPECT])
        matrix[..., :2, 2] += self.base.size[0] * values[..., [CX, CY]]
        k1 = values[..., BEND, None] * (2 * matrix[..., 1, 1:2] / self.base.size[0]) ** 2
        # With k2 = k1², as in the division model, a barrel's image never folds back.
        k2 = (self.base.distortion[0] + k1) ** 2 - self.base.distortion[0] ** 2
        return matrix, self.base.distortion + k1 * np.eye(8)[0] + k2 * np.eye(8)[1]

    def surprise(self, values: Floats) -> Floats:
        """The deviations by which values are from the prior, and the points from their pixels."""
        misses = np.empty(0)
        if len(self.points):
            misses = self.lens(values).project(np.insert(self.points[:, 2:], 2, 0, axis=1))
            misses = np.nan_to_num(misses - self.points[:, :2], nan=self.base.size[0])
        gaps = difference(values, self.mean) / self.deviation
        return np.append(gaps, misses / (CLICK_NOISE * self.base.size[0]))


def difference(values: Floats, others: Floats) -> Floats:
    """values − others, with headings the short way round."""
    gaps = values - others
    gaps[..., HEADING] = (gaps[..., HEADING] + 180) % 360 - 180
    return gaps


def cost_of(deviations: Floats) -> Floats:
    """The negative log likelihood of errors of so many deviations."""
    return (FREEDOM + 1) / 2 * np.log1p(deviations**2 / FREEDOM)


def weight_of(deviations: Floats) -> Floats:
    """The weights with which least squares lowers `cost_of`."""
    return (FREEDOM + 1) / (FREEDOM + deviations**2)


def moved(values: Floats, turn: float, shift: Floats) -> Floats:
    """Cameras' values in a world that is turned by so many degrees, and then shifted."""
    values, cos, sin = values.copy(), math.cos(math.radians(turn)), math.sin(math.radians(turn))
    values[..., PLACE] = values[..., PLACE] @ [[cos, sin], [-sin, cos]] + shift
    values[..., HEADING] += turn
    return values
