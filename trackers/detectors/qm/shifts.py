"""Learning each view's shift: the small turn by which its calibration is off. Not in the paper.

For each person who is found, every view looks nearby for the box that fits best. The turns, and
corrections to the people's places, are then fitted to those boxes by robust least squares.
"""

import math
from collections.abc import Callable

import numpy as np

from camnet.sim.arrays import Bools, Floats
from camnet.sim.cameras.optics import CameraRecords, project, turned_poses
from camnet.sim.jit import inline, kernel
from camnet.trackers.detectors.boxes import Box, Pixels, box_at, pixels_of
from camnet.trackers.detectors.grid import Grid, boxes_at
from camnet.trackers.detectors.integrals import count_in
from camnet.trackers.detectors.qm.likelihoods import end_likelihoods, template_response

WIDTHS, DEGREES, STEPS = 2.0, 3.0, 12
"""A view looks aside by so many box widths or so many degrees, whichever is less, in STEPS."""
LEAST_FIT = 0.45
"""The likelihood that a box needs to count."""
MARGIN, CLEAR = 0.5, 0.25
"""Nor does it count in a crowd, where it could slide: within MARGIN widths around it, under the
share CLEAR may be foreground."""
NOISE, PLACE = 0.1, 2.0
"""Deviations: of a best box, in box widths across and twice that down; and of a place, in m."""
PRIORS = np.geomspace(0.002, 2, 21)
"""The deviations, in degrees, that the turns of a site's cameras may have."""
SCALES = 4.0, 2.0, 1.0, 1.0
"""Each round of the fit halves the weight of an error of so many deviations."""
MEMORY = 100
"""The latest people who are fitted."""
SETTLED, ROUNDS, LONGEST_PAUSE = 0.5, 4, 32
"""A frame is searched again, up to ROUNDS times, while boxes move by over SETTLED deviations.
Each time that they do not, one more frame is passed over before the next, up to LONGEST_PAUSE."""


class Shifts:
    """The turn of each view, which is applied to the lenses of a grid as it is learnt."""

    def __init__(self, grid: Grid, spreads: tuple[float, float]) -> None:
        self._grid, self._spreads, self._stated = grid, spreads, grid.lenses.copy()
        self.turns = np.zeros((len(grid.lenses), 2))
        """(views, 2): degrees of pan and tilt, as `CameraModel.turned` takes them."""
        self._sightings = np.zeros((0, len(grid.lenses), 2, 5))
        self._pause, self._waited = 0, 0

    def learn(self, find_people: Callable[[], Floats]) -> None:
        """Learn from the grid's latest frame, if it is time to. The function gives places."""
        self._waited += 1
        if self._waited <= self._pause:
            return
        self._waited, earlier = 0, self._sightings
        for _ in range(ROUNDS):
            if not len(places := find_people()):
                return
            new = self._sighted(places)
            self._sightings = np.concatenate([earlier, new])[-max(MEMORY, len(new)) :]
            before, self.turns = self.turns, fitted(self._sightings, self.turns)
            self._grid.lenses[:] = _turned(self._stated, self.turns)
            moves = np.einsum("pvai,vi->pva", new[..., 3:], self.turns - before)
            if abs(moves).max(initial=0) < SETTLED:
                self._pause = min(self._pause + 1, LONGEST_PAUSE)
                return
            self._pause = -1

    def _sighted(self, places: Floats) -> Floats:
        """The sightings of people who are found near these places in at least two views."""
        stated, whole = self._stated, boxes_at(self._grid, places).whole
        turned = _turned(stated, np.array([1.0, 0])), _turned(stated, np.array([0, 1.0]))
        seen = _sightings(self._grid, places, whole, self._spreads, stated, *turned)
        seen[~np.isfinite(seen).all(axis=(2, 3))] = 0
        return seen[seen.any(axis=(2, 3)).sum(axis=1) > 1]


def fitted(sightings: Floats, turns: Floats) -> Floats:
    """The turns θ that best explain z = A δ + B θ, where δ corrects each person's place.

    `sightings` (people, views, 2, 5) holds [z | A | B], in deviations, or zeros. Each round
    reweights them, and eliminates δ by the Schur complement. The first starts from `turns`.
    """
    z, A, B = sightings[..., 0], sightings[..., 1:3], sightings[..., 3:]
    (people, views), places = z.shape[:2], np.zeros((len(z), 2))
    for scale in SCALES:
        errors = z - np.einsum("pvai,pi->pva", A, places) - np.einsum("pvai,vi->pva", B, turns)
        weights = 1 / (1 + (errors**2).sum(axis=2) / scale**2)
        # The products of z, A and B with each other, for each person and view.
        N = sightings.swapaxes(2, 3) @ (weights[..., None, None] * sightings)
        AA, Az = N[..., 1:3, 1:3].sum(axis=1) + np.eye(2) / PLACE**2, N[..., 1:3, :1].sum(axis=1)
        AB = N[..., 1:3, 3:].swapaxes(1, 2).reshape(people, 2, 2 * views)
        BB = np.einsum("vij,vw->viwj", N[..., 3:, 3:].sum(axis=0), np.eye(views))
        gain = np.linalg.solve(AA, AB).reshape(-1, 2 * views).T
        S = BB.reshape(2 * views, -1) - gain @ AB.reshape(-1, 2 * views)
        Bz = N[..., 3:, 0].sum(axis=0).ravel() - gain @ Az.ravel()
        turns = _shrunk(S, Bz).reshape(views, 2)
        places = np.linalg.solve(AA, Az - AB @ turns.reshape(-1, 1))[..., 0]
    return turns


def _shrunk(information: Floats, evidence: Floats) -> Floats:
    """The posterior mean of the turns, under whichever of the PRIORS makes the data likeliest.

    So cameras that agree stay as they are, and don't drift together in ways that no view shows.
    """
    values, vectors = np.linalg.eigh(information)
    along, precisions = vectors.T @ evidence, values.clip(0) + 1 / PRIORS[:, None] ** 2
    fits = (along**2 / precisions - np.log(precisions * PRIORS[:, None] ** 2)).sum(axis=1)
    return np.asarray(vectors @ (along / precisions[fits.argmax()]))


def _turned(lenses: CameraRecords, turns: Floats) -> CameraRecords:
    turned = lenses.copy()
    turned["pose"] = turned_poses(lenses["pose"], turns)
    return turned


@kernel
def _sightings(
    grid: Grid,
    places: Floats,
    whole: Bools,
    spreads: tuple[float, float],
    stated: CameraRecords,
    panned: CameraRecords,
    tilted: CameraRecords,
) -> Floats:
    """The sightings that `fitted` takes, by the stated lenses and those turned by a degree."""
    sightings, z = np.zeros((len(places), len(whole), 2, 5)), grid.height / 2
    for index, (x, y) in enumerate(places):
        for view, lens in enumerate(grid.lenses):
            if not whole[view, index]:
                continue
            box = box_at(lens, x, y, grid.height, grid.aspect)
            shift = _best_shift(grid, view, box, spreads)
            now, origin = project(lens, x, y, z), project(stated[view], x, y, z)
            east = project(stated[view], x + 0.01, y, z)
            north = project(stated[view], x, y + 0.01, z)
            pan, tilt = project(panned[view], x, y, z), project(tilted[view], x, y, z)
            for axis in range(2):
                row, at = sightings[index, view, axis], origin[axis]
                row[0] = now[axis] + shift[axis] - at
                row[1], row[2] = (east[axis] - at) / 0.01, (north[axis] - at) / 0.01
                row[3], row[4] = pan[axis] - at, tilt[axis] - at
                row /= NOISE * box[1] * (1 + axis)
    return sightings


@inline
def _best_shift(
    grid: Grid, view: int, box: Box, spreads: tuple[float, float]
) -> tuple[float, float]:
    """The pixels across and down to the likeliest box nearby, or NaN if none counts."""
    lens, (centre, width, top, bottom) = grid.lenses[view], box
    step = min(WIDTHS * width, math.radians(DEGREES) * lens.matrix[0, 0]) / STEPS
    best, shift = LEAST_FIT, (math.nan, math.nan)
    for i in range(-STEPS, STEPS + 1):
        for j in range(-STEPS, STEPS + 1):
            moved = centre + i * step, width, top + j * step, bottom + j * step
            nearness = 1 - 0.1 * math.sqrt(i * i + j * j) / STEPS
            fit = nearness * template_response(grid.integrals, view, lens, moved)
            if fit > best:
                head, foot = end_likelihoods(grid.integrals, view, lens, moved, spreads)
                if fit * head * foot > best:
                    best, shift = fit * head * foot, (i * step, j * step)
    if best > LEAST_FIT:
        centre, top, bottom = centre + shift[0], top + shift[1], bottom + shift[1]
        margin = MARGIN * width
        inner = pixels_of(lens, (centre, width, top, bottom))
        outer = pixels_of(lens, (centre, width + 2 * margin, top - margin, bottom + margin))
        around = count_in(grid.integrals, view, *outer) - count_in(grid.integrals, view, *inner)
        if around < CLEAR * (_area(outer) - _area(inner)):
            return shift
    return math.nan, math.nan


@inline
def _area(pixels: Pixels) -> int:
    return (pixels[2] - pixels[0]) * (pixels[3] - pixels[1])
