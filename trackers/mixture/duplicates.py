"""Ending the younger of two tracks that follow one person.

Cameras that disagree about where someone stands can each keep a track of their own alive. Two
people would often be detected in the same scan, and one person never is.
"""

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.jit import borrowed, kernel
from camnet.sim.world.geometry import encloses, norm
from camnet.trackers.core.gating import Pairs
from camnet.trackers.core.gaussians import WEIGHT
from camnet.trackers.mixture.hypotheses import CONFIRMED, DOUBT, ID, existence

NEAR = 1.0
"""Metres within which two tracks may be of one person."""
MOST_DOUBT, KEPT_DOUBT = 6.0, 0.2
"""A track ends after so many scans that should have detected both it and an older one, and detected
only one. A scan that detects both leaves KEPT_DOUBT of that count."""


@kernel
def confirmed_in_view(hypotheses: Floats, rows: Ints, edges: Floats) -> Ints:
    """The tracks that are confirmed and within a view's `edges`, oldest first."""
    hypotheses, edges = borrowed((hypotheses, edges))
    tracks, count = np.empty(len(rows), np.int64), 0
    for track in range(len(rows) - 1):
        own, tracks[count] = hypotheses[rows[track] : rows[track + 1]], track
        if existence(own) > CONFIRMED and encloses(edges, own[0, 0], own[0, 1]):
            count += 1
    return tracks[:count]


@kernel
def end_duplicates(
    before: Floats,
    rows: Ints,
    tracks: Ints,
    factors: Floats,
    pairs: Pairs,
    share: float,
    after: Floats,
) -> None:
    """Count a scan in the DOUBT of these tracks, in their hypotheses `after` it.

    `share` is how much of a whole scan it counts for.
    """
    (before, (offsets, _, chances), after), row = borrowed((before, pairs, after)), 0
    for rank, track in enumerate(tracks):
        own, nearest, other = before[rows[track]], NEAR, -1
        for older in tracks[:rank]:
            distance = norm(own[0] - before[rows[older], 0], own[1] - before[rows[older], 1])
            if distance < nearest:
                nearest, other = distance, older
        doubt = KEPT_DOUBT * own[DOUBT]
        if other >= 0:
            a = chances[offsets[track] : offsets[track + 1]].sum()
            b = chances[offsets[other] : offsets[other + 1]].sum()
            both, expected = max(a + b - 1, 0.0), factors[rows[track]] * factors[rows[other]]
            doubt = own[DOUBT] * KEPT_DOUBT**both + share * expected * (min(a + b, 1.0) - both)
        while row < len(after) and after[row, ID] <= own[ID]:
            if after[row, ID] == own[ID]:
                after[row, DOUBT] = doubt
                if doubt >= MOST_DOUBT:
                    after[row, WEIGHT] = 0.0
            row += 1
