"""Holding back the tracks of fixed false boxes, such as a poster's, that other cameras contradict.

Such a box comes in every frame, so its hits are no independent evidence. While a track stays where
it began, it is therefore believed only if most of the scans that should detect it do.
"""

from camnet.sim.arrays import Floats, Ints
from camnet.sim.jit import borrowed, kernel
from camnet.sim.world.geometry import encloses, norm
from camnet.trackers.core.gating import Pairs
from camnet.trackers.core.gaussians import WEIGHT
from camnet.trackers.mixture.hypotheses import (
    CONFIRMED,
    ESTABLISHED,
    HOME,
    ID,
    UNSEEN,
    existence,
    track_end,
)
from camnet.trackers.mixture.model import Sensor

AT_HOME = 0.6
"""Metres within which a track has stayed where it began."""
MOST_SCANS, MEMORY = 0.7, 8.0
"""The share of its expected detections that it needs, and the most that it is over or under."""


@kernel
def hold_back_fixtures(
    before: Floats,
    rows: Ints,
    sensor: Sensor,
    factors: Floats,
    pairs: Pairs,
    share: float,
    after: Floats,
) -> None:
    """Count a `share` of a scan in each track's UNSEEN, in its hypotheses `after` that scan."""
    (before, sensor, (offsets, _, chances), after) = borrowed((before, sensor, pairs, after))
    first = 0
    for track in range(len(rows) - 1):
        own = before[rows[track]]
        if first == len(after) or after[first, ID] != own[ID]:
            continue
        now, unseen = after[first : track_end(after, first)], own[UNSEEN]
        first += len(now)
        if encloses(sensor.edges, own[0], own[1]):
            made = chances[offsets[track] : offsets[track + 1]].sum()
            unseen += share * (MOST_SCANS * sensor.rate * factors[rows[track]] - made)
        is_held = unseen > 0 and norm(own[0] - own[HOME], own[1] - own[HOME + 1]) < AT_HOME
        scale = min(0.9 * CONFIRMED / existence(now), 1.0) if is_held else 1.0
        for row in now:
            row[UNSEEN], row[WEIGHT] = min(max(unseen, -MEMORY), MEMORY), scale * row[WEIGHT]
            row[ESTABLISHED] *= not is_held
