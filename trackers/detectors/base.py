"""What every detector does with a frame: integrate its masks, and leave out those of no use."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.cameras.rig import Masks, Rig
from camnet.sim.errors import InputError
from camnet.sim.world.geometry import pack
from camnet.trackers.detectors.grid import LEAF, Boxes, Grid, TooMuchForeground, promising_tiles
from camnet.trackers.detectors.integrals import allocate, integrate

MAX_FOREGROUND = 0.9
"""A mask with a larger share of foreground than this is left out of its frame."""
NOISY_FOREGROUND = 0.2
"""If a frame exceeds the search's limits, its fullest mask is left out if it has this share."""


@dataclass(frozen=True)
class Parameters:
    """The detectors' parameters. The fields are the keys of `[detector]`."""

    kind: str
    grid: float
    height: float
    aspect: float
    threshold: float
    min_views: int
    foot_spread: float
    head_spread: float
    spacing: float
    chart: bool
    refine: bool
    tolerant: bool
    sigma: float
    prior: float
    layers: int


@dataclass(frozen=True)
class FrameResult:
    """The people detected in one frame, and the intermediate results that explain them."""

    candidates: Floats
    """(candidates, 3): x, y and the likelihood of each place where a person may be."""
    boxes: Boxes
    """The candidates' boxes."""
    chosen: list[int]
    """The candidates that are people. The rest are phantoms."""
    cells: Floats
    """(cells, 3): x, y and the score of each cell that is not ruled out."""
    left_out: list[int] = field(default_factory=list, kw_only=True)
    """The views whose masks had too much foreground to be used."""

    @property
    def people(self) -> Floats:
        """(people, 3): x, y and the likelihood."""
        return self.candidates[self.chosen]

    @property
    def places(self) -> Floats:
        """(people, 2): x and y."""
        return self.candidates[self.chosen, :2]


class MaskDetector(ABC):
    """A detector for one rig of cameras. It is given the frames of one recording, in order."""

    max_cells = 4_000_000
    """The most cells with foreground that a frame may have."""

    def __init__(self, rig: Rig, settings: Parameters) -> None:
        x0, y0, x1, y1 = rig.bounds
        self.settings, self._sizes = settings, [lens.size for lens in rig.lenses]
        self._tiles = np.empty((self.max_cells // LEAF**2, 2 + len(rig.lenses)), np.int64)
        self.grid = Grid(
            x0,
            y0,
            settings.grid,
            columns=math.ceil((x1 - x0) / settings.grid - 1e-9),
            rows=math.ceil((y1 - y0) / settings.grid - 1e-9),
            height=settings.height,
            aspect=settings.aspect,
            min_views=settings.min_views,
            lenses=np.concatenate([lens.record for lens in rig.lenses]),
            ground=pack(rig.ground),
            reach=pack(rig.reach),
            integrals=allocate(self._sizes),
            used=np.ones(len(rig.lenses), bool),
        )

    @property
    def shifts(self) -> Floats | None:
        """(views, 2): the degrees of pan and tilt by which views are off, if it learns them."""
        return None

    def detect(self, masks: Masks) -> FrameResult:
        """Find the people in one frame, from one mask per camera."""
        shares = np.full(len(masks), np.nan)
        for view, mask in enumerate(masks):
            if mask is not None:
                assert mask.shape[::-1] == self._sizes[view]
                shares[view] = integrate(self.grid.integrals, view, mask) / mask.size
        used = np.less_equal(shares, MAX_FOREGROUND, out=self.grid.used)
        while True:
            try:
                found = self._find()
            except TooMuchForeground as excess:
                if shares[fullest := np.where(used, shares, 0).argmax()] < NOISY_FOREGROUND:
                    advice = "use a coarser grid, or cleaner masks"
                    raise InputError(f"detector.grid: a frame has {excess}; {advice}") from None
                used[fullest] = False
            else:
                return replace(found, left_out=np.flatnonzero(~used & ~np.isnan(shares)).tolist())

    @abstractmethod
    def _find(self) -> FrameResult:
        """Find the people in the grid's integral images."""

    def _promising_tiles(self, majority: float) -> Ints:
        if (count := promising_tiles(self.grid, majority, self._tiles)) < 0:
            raise TooMuchForeground(f"over {self.max_cells:,} cells to examine")
        return self._tiles[:count]
