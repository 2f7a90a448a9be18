"""How large a job camnet accepts. Past these it would need many gigabytes, or hours a run."""

from typing import SupportsFloat

from camnet.sim.errors import InputError

MAX_CLUTTER_A_SCAN = 10_000
MAX_ROWS = 30_000_000
"""Of any one table of a run: scans, detections, true states or estimates."""
MAX_PIXELS = 250_000_000
"""In one frame of all the cameras."""
MAX_PAIRS_A_FRAME = 25_000_000
"""Of a truth and an estimate, in scoring."""
MAX_PAIRINGS = 10**11
"""Comparisons of a track with a detection, or merges of a message about a track, in one run."""


def refuse_over(size: SupportsFloat, limit: int, what: str, advice: str) -> None:
    if float(size) > limit:
        raise InputError(
            f"too large to run: {float(size):,.0f} {what}, and the limit is {limit:,}; {advice}"
        )
