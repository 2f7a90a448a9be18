"""What the PHD filter assumes, and how its mixtures are stored."""

from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.jit import inline, kernel
from camnet.sim.world.geometry import encloses
from camnet.trackers.core.gaussians import WEIGHT, copy_row

NAME, LAST_DETECTION, WIDTH = range(WEIGHT + 1, WEIGHT + 4)
"""A component is a Gaussian, its weight, its track's name, and its last detection's number."""
SURVIVAL = 0.99
"""The chance that a found target lasts a quarter of a second, or a step if that is longer."""
PRUNED = 1e-3
"""The weight under which a component is dropped."""


class PhdModel(NamedTuple):
    """What the filter assumes besides its `PdaModel`."""

    finds: bool
    """Whether it finds targets. If not, it keeps the tracks that it was given."""
    pruned: float
    """The weight under which a component is dropped."""
    birth_vx: float
    birth_vy: float
    """The variances of a new component's velocity."""
    edges: Floats
    first_edges: Ints
    """The outlines of the cameras' views, and the index at which each begins."""


@inline
def sees(node: int, row: Floats, model: PhdModel) -> bool:
    """Whether a component's mean is in a node's view."""
    outline = model.edges[model.first_edges[node] : model.first_edges[node + 1]]
    return encloses(outline, row[0], row[1])


@kernel
def joined(mixtures: list[Floats]) -> tuple[Floats, Ints]:
    """The nodes' mixtures in one array, and the offsets that divide it."""
    offsets = np.zeros(len(mixtures) + 1, np.int64)
    for node, mixture in enumerate(mixtures):
        offsets[node + 1] = offsets[node] + len(mixture)
    rows = np.empty((offsets[-1], WIDTH))
    for node, mixture in enumerate(mixtures):
        for row in range(len(mixture)):
            copy_row(mixture[row], rows[offsets[node] + row])
    return rows, offsets
