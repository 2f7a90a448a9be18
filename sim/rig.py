"""The cameras as image sensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from camnet.sim.optics import Lens

Mask = NDArray[np.uint8]
"""(height, width): 1 where there is foreground, else 0."""
Masks = Sequence[Mask | None]
"""One frame of every camera. A camera that is down gives None."""


@dataclass(frozen=True)
class Rig:
    lenses: Sequence[Lens]
    reach: Sequence[shapely.Geometry]
    """For each camera, where a person may show in its image, if only in part."""
    ground: Sequence[shapely.Geometry]
    """The part of `reach`, within the area, where a person's feet are in the image too."""
    bounds: tuple[float, float, float, float]
