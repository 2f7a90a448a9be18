"""Bundle adjustment: the cameras and people that best explain paired boxes, and their doubt.

Each pair has a person of its own, whose x, y and height are eliminated by the Schur complement.
The last unknown, after all the cameras' values, is by how much these people are taller than usual.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from camnet.experiments.calibrate.pairing import Pairs
from camnet.experiments.calibrate.parameters import BOTTOM, CLOCK, COUNT, TOP, Unknown, weight_of
from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.cameras.box_model import linearised, measured
from camnet.sim.cameras.optics import CameraRecords
from camnet.sim.cameras.person import HEIGHT, HEIGHT_DEVIATION
from camnet.sim.jit import kernel

NUDGES = 1e-5 * np.vstack([np.zeros(COUNT), np.eye(COUNT)[:TOP]])
LARGEST_STEPS = np.array([5, 5, 2, 15, 8, 5, 0.25, 0.05, 0.03, 0.03, 0.03, 0.02, 0.02, 0.5])
"""The most by which a value moves in an iteration. They also scale the damping."""
POPULATIONS = 0.06
"""Metres: the deviation of the mean height between sites, with shoes and detectors' margins."""
BLOCK = 4.0
"""Seconds. Errors within such a block of time may be alike."""


class Linear(NamedTuple):
    """Some pairs' weighted errors, as linear in the unknowns `columns`, without their people."""

    columns: Ints
    errors: Floats
    slopes: Floats
    """(pairs, errors, columns)"""
    people: Floats
    """(pairs, 3, 1 + columns): the best move of each person, and its slopes."""
    times: Floats


class Bundle:
    """Some cameras' paired boxes. Only the values that are `free` (cameras, COUNT) are adjusted."""

    def __init__(
        self, cameras: Sequence[Unknown], pairs: Sequence[Pairs], free: Bools, taller: float = 0.0
    ) -> None:
        self._cameras, self.pairs, self.taller = cameras, list(pairs), taller
        self._free = np.append(np.flatnonzero(free), free.size)
        self._moving = np.flatnonzero(free.any(axis=1)).tolist()
        crowd = max(np.diff(cameras[each].seen.offsets).max(initial=1) for each in self._moving)
        self._taller_variance = HEIGHT_DEVIATION**2 / crowd + POPULATIONS**2

    def adjusted(self, values: Floats, iterations: int) -> Floats:
        """Take Gauss-Newton steps, with weights for Student's t. The people move too."""
        limits = np.append(np.tile(LARGEST_STEPS, len(values)), HEIGHT_DEVIATION)
        for _ in range(iterations):
            parts = self._linearised(values)
            hessian, gradient = map(np.add, self._data(parts), self._prior(values))
            damping = np.diag(0.1 / limits[self._free] ** 2)
            step = np.zeros(len(limits))
            step[self._free] = -np.linalg.solve(hessian + damping, gradient)
            step /= max(abs(step / limits).max(), 1)
            values, self.taller = values + step[:-1].reshape(values.shape), self.taller + step[-1]
            for pairs, part in zip(self.pairs, parts, strict=True):
                pairs.people[:] += (part.people @ np.append(1, step[part.columns])).clip(-2, 2)
        return values

    def deviations(self, values: Floats) -> Floats:
        """The deviation of each free value: the larger of the model's and the sandwich estimate.

        The sandwich takes the scatter of the gradient over blocks of time, so it holds for errors
        that are larger, or last longer, than is assumed.
        """
        parts = self._linearised(values)
        prior = self._prior(values)[0]
        inverse = np.linalg.inv(self._data(parts)[0] + prior + 1e-9 * np.eye(len(prior)))
        blocks = np.unique(np.concatenate([[], *(part.times // BLOCK for part in parts)]))
        scores = np.zeros((len(blocks), values.size + 1))
        for part in parts:
            rows = blocks.searchsorted(part.times // BLOCK)[:, None]
            np.add.at(scores, (rows, part.columns), (part.errors[:, None] @ part.slopes)[:, 0])
        scores = scores[:, self._free]
        sandwich = (inverse @ (scores.T @ scores + prior) * inverse).sum(axis=1)
        variances = np.zeros(values.size + 1)
        variances[self._free] = np.maximum(sandwich, inverse.diagonal())
        return np.sqrt(variances[:-1]).reshape(values.shape)

    def _data(self, parts: Sequence[Linear]) -> tuple[Floats, Floats]:
        """The Hessian and the gradient of the pairs' cost."""
        hessian, gradient = np.zeros((len(self._free),) * 2), np.zeros(len(self._free))
        for part in parts:
            places = self._free.searchsorted(part.columns)
            slopes = part.slopes.reshape(-1, len(places))
            hessian[np.ix_(places, places)] += slopes.T @ slopes
            gradient[places] += part.errors.ravel() @ slopes
        return hessian, gradient

    def _prior(self, values: Floats) -> tuple[Floats, Floats]:
        """The Hessian and the gradient of the priors' cost."""
        hessian, gradient = np.zeros((len(self._free),) * 2), np.zeros(len(self._free))
        for index in self._moving:
            camera, places = self._cameras[index], np.flatnonzero(self._free // COUNT == index)
            errors = camera.surprise(values[index])
            nudges = np.eye(COUNT)[self._free[places] % COUNT]
            slopes = np.array([camera.surprise(values[index] + 1e-5 * n) for n in nudges])
            slopes = (slopes - errors) / 1e-5
            hessian[np.ix_(places, places)] = slopes * weight_of(errors) @ slopes.T
            gradient[places] = slopes * weight_of(errors) @ errors
        hessian[-1, -1] = 1 / self._taller_variance
        gradient[-1] = self.taller / self._taller_variance
        return hessian, gradient

    def _linearised(self, values: Floats) -> list[Linear]:
        used = {camera for pairs in self.pairs for camera in pairs.cameras}
        nudges = {index: NUDGES if index in self._moving else NUDGES[:1] for index in used}
        lenses = {n: self._cameras[n].records(values[n] + each) for n, each in nudges.items()}
        return [self._linear(pairs, values, lenses) for pairs in self.pairs]

    def _linear(self, pairs: Pairs, values: Floats, lenses: dict[int, CameraRecords]) -> Linear:
        """The errors are the edges of each box, and then the person's height."""
        sides, people = len(pairs.cameras), pairs.people
        # The columns are the error, the slopes in each camera's values and in `taller`, and those
        # in the person's x, y and height.
        system = np.zeros((len(people), 3 * sides + 1, 1 + sides * COUNT + 1 + 3))
        for side, (index, rows) in enumerate(zip(pairs.cameras, pairs.rows, strict=True)):
            seen, own = self._cameras[index].seen, system[:, 3 * side : 3 * side + 3]
            slopes = own[:, :, 1 + side * COUNT : 1 + (side + 1) * COUNT]
            usual = HEIGHT + self.taller
            _predict(lenses[index], people, usual, own[:, :, 0], slopes, own[:, :, -3:])
            times = seen.times_of(rows) - values[index, CLOCK]
            if side == 0:
                moments = times
            else:  # the second box is moved to the time of the first
                own[:, :, 0] -= seen.velocities[rows] * (moments - times)[:, None]
                slopes[:, :, CLOCK] = -seen.velocities[rows]
                own[:, :, 1 + CLOCK] = seen.velocities[rows]
            own[:, :, 0] += slopes[:, :, [TOP, BOTTOM]] @ values[index, [TOP, BOTTOM]]
            own[:, :, 0] -= seen.boxes[rows]
            own /= seen.deviations[rows, :, None]
        system[:, -1, 0] = (people[:, 2] - HEIGHT - self.taller) / HEIGHT_DEVIATION
        system[:, -1, [-4, -1]] = -1 / HEIGHT_DEVIATION, 1 / HEIGHT_DEVIATION
        system[np.isnan(system[:, :, -3:].sum(axis=(1, 2)) + system[:, :, 0].sum(axis=1))] = 0
        system *= np.sqrt(pairs.weight * weight_of(system[:, :, :1]))

        columns = np.append(
            np.add.outer(COUNT * np.array(pairs.cameras), range(COUNT)), values.size
        )
        is_free = np.isin(columns, self._free)
        own, rest = system[:, :, -3:], np.nan_to_num(system[:, :, np.flatnonzero([1, *is_free])])
        inverse = np.linalg.inv(own.transpose(0, 2, 1) @ own + 1e-6 * np.eye(3))
        moves = -inverse @ own.transpose(0, 2, 1) @ rest
        rest += own @ moves
        return Linear(columns[is_free], rest[:, :, 0], rest[:, :, 1:], moves, moments)


@kernel
def _predict(
    lenses: CameraRecords,
    people: Floats,
    usual: float,
    boxes: Floats,
    by_camera: Floats,
    by_person: Floats,
) -> None:
    """People's boxes in the first lens, and their slopes. The other lenses are its NUDGES.

    The slopes are those of someone of the `usual` height. With each person's own, the fit would
    favour cameras that make all heights look alike.
    """
    for row, (x, y, height) in enumerate(people):
        _, box, centre, top, bottom, size, _ = linearised(lenses[0], (x, y, usual))
        own, by_camera[row, 1, TOP] = measured(lenses[0], x, y, height)[0], size
        by_camera[row, 2, BOTTOM] = size
        for edge, slope in enumerate((centre, top, bottom)):
            boxes[row, edge] = own[edge]
            by_person[row, edge, 0], by_person[row, edge, 1], by_person[row, edge, 2] = slope
        for value in range(len(lenses) - 1):
            nudged = measured(lenses[value + 1], x, y, usual)[0]
            for edge in range(3):
                by_camera[row, edge, value] = (nudged[edge] - box[edge]) / 1e-5
