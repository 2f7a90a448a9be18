"""Names for the kinds of array that camnet passes around. Docstrings state the shapes."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def offsets_of(counts: Ints | list[int]) -> Ints:
    """Where each of several runs begins when they are laid end to end, and where the last ends."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, out=offsets[1:], dtype=np.int64)
    return offsets
