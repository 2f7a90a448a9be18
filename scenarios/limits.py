"""How large a job camnet accepts, and the refusal of larger ones."""

from typing import SupportsFloat

from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.errors import InputError
from camnet.sim.world.walls import Walls

MAX_NODES = 2000
"""The most nodes of a tracker in which each knows of all the others."""
MAX_CLUTTER_PER_SCAN = 10_000
MAX_POSES = 2_000_000
"""Steps times cameras, in a run whose cameras change. Fewer than 8 cameras count as 8."""
MAX_ROWS = 30_000_000
"""The most rows in one table that is held in memory: scans, detections or true states."""
MAX_PIXELS = 250_000_000
"""The most pixels in one frame of all the cameras."""
MAX_PIXELS_IN_RUN = 2_000_000_000_000
"""The most pixels of simulated masks in a whole run."""
MAX_PAIRS_PER_FRAME = 25_000_000
"""The most pairs of a true box and an estimated one that scoring compares in a frame."""
MAX_WALLS_NEAR = 1_000_000
"""The most wall segments within a camera's reach, added up over the cameras."""

MAX_TRACK_STATES = 15_000_000
"""The most tracks × steps that are held in memory."""
MAX_ESTIMATES = 50_000_000
"""The most nodes × tracks × steps that are held in memory."""
MAX_ESTIMATES_IN_STEP = 1_000_000
"""The most nodes × tracks in one step."""
MAX_ESTIMATES_IN_STEP_IF_LATE = 150_000
"""The most nodes × tracks where news may come late, since nodes may then keep their past steps."""
MAX_PAIRS_IN_SCAN, MAX_PAIRS_IN_STEP = 50_000_000, 5_000_000_000
"""The most tracks × detections that a node weighs in a mean scan, and that all do in a step."""
MAX_MESSAGES = 10_000_000_000
"""The most links × rounds × steps, and links × rounds × tracks. A link counts once each way."""


def refuse_over(size: SupportsFloat, limit: int, what: str, advice: str) -> None:
    """Refuse a job that has more than `limit` of `what`. `advice` names the keys to lower."""
    if float(size) > limit:
        raise InputError(
            f"too large to run: {float(size):,.0f} {what}, and the limit is {limit:,}; {advice}"
        )


def refuse_many_walls(scenario: Scenario, walls: Walls) -> None:
    """Refuse a site before its views are cut, which takes time for each segment near a camera."""
    if len(walls.barriers) * len(scenario.cameras) <= MAX_WALLS_NEAR:
        return
    near = sum(
        walls.count_near(camera.reach(scenario.area.bounds), camera.position)
        if camera.position and not camera.is_calibrated
        else len(walls.barriers)
        for camera in scenario.cameras
    )
    advice = "use fewer segments, obstacles or cameras (layout.count), or a smaller cameras.*.depth"
    refuse_over(near, MAX_WALLS_NEAR, "pairs of a camera and a segment in its reach", advice)
