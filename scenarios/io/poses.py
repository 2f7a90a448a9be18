"""A recording's poses: where each camera stood and looked, and whether it was awake."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io import frames, plausibility
from camnet.scenarios.io.forms import POSE, TableLike, UserTable
from camnet.scenarios.io.interpretation import read_columns
from camnet.scenarios.io.sources import with_cameras
from camnet.scenarios.io.tables import Table
from camnet.scenarios.motors import possible
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.arrays import Floats, Ints
from camnet.sim.cameras.motors import ANGLE, AWAKE, HEADING, TILT
from camnet.sim.errors import InputError, suggest
from camnet.sim.types import IN_STEP, Clock

VAGUE = {
    "pan": ("heading", "degrees anticlockwise from +x"),
    "zoom": ("angle", "the degrees across the image"),
}
"""What cameras log, each in its maker's own terms; and what camnet needs in its place."""


class PoseLog(NamedTuple):
    """Changes of pose, in order of time. A NaN leaves a value as it is."""

    steps: Ints
    """The first step at which each holds."""
    cameras: Ints
    values: Floats


NO_POSES = PoseLog(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, len(POSE))))


def read_poses(
    given: TableLike, scenario: Scenario, deployment: Deployment, clock: Clock, rate: float | None
) -> PoseLog:
    """Each row holds from its time, on the common clock, until that camera's next row."""
    source = UserTable(given, "poses")
    table = with_cameras(read_columns(source), source, deployment)
    for name, (needed, meaning) in VAGUE.items():
        if table.has(name) and not table.has(needed):
            raise InputError(f"{table.path}: has {name}; give it as {needed}, which is {meaning}")
    if not (len(table.lines) and any(map(table.has, POSE))):
        raise InputError(f"{table.path}: has no poses; it needs rows with any of {', '.join(POSE)}")
    table = table.only(table.cameras < len(deployment.names))
    (table,) = frames.with_times([table], clock.step, rate)
    ends = np.array([clock.start, clock.start + clock.span])
    plausibility.check_clocks(table, ends, "detections", apart=86_400)
    table = table.only(table.numbers["time"].argsort(kind="stable"))
    _check(table, values := table.columns(POSE), scenario, deployment)
    steps = np.ceil((table.numbers["time"] - clock.start) / clock.step - IN_STEP)
    return PoseLog(steps.clip(0, clock.steps).astype(np.int64), table.cameras, values)


def pose_of(given: Any, camera: int, scenario: Scenario, deployment: Deployment) -> Floats:
    """One live frame's pose, from a mapping with any of the columns of a table of poses."""
    if not isinstance(given, Mapping | pd.Series):
        raise InputError(f"`pose` must be a dict with any of {', '.join(POSE)}, not {given!r:.60}")
    for name in {*given.keys()} - {*POSE, "time", "camera"}:
        raise InputError(f"`pose`: has the unknown key {name!r}; {suggest(str(name), POSE)}")
    try:
        values = np.array([[given.get(name) for name in POSE]], float)
    except (TypeError, ValueError):
        raise InputError(f"`pose` must hold numbers, not {given!r:.60}") from None
    table = Table(Path("`pose`"), np.zeros(1, np.int64), "row")
    _check(table.with_texts(camera=(np.array([camera]), [])), values, scenario, deployment)
    return values[0]


def _check(table: Table, values: Floats, scenario: Scenario, deployment: Deployment) -> None:
    """Refuse poses that no camera can have, and those of a camera that cannot be posed."""
    own, is_given = deployment.poses[table.cameras], ~np.isnan(values)
    table.refuse(np.fmax.reduce(abs(values), axis=1) > 1e9, "is too large; give metres and degrees")
    table.refuse(is_given[:, AWAKE] & ~np.isin(values[:, AWAKE], (0, 1)), "awake must be 1 or 0")
    changes = (is_given & ~(abs(values - own) <= 1e-6))[:, :AWAKE]
    advice = "give it a position and a heading, or a full calibration"
    table.refuse(changes.any(axis=1) & np.isnan(own[:, HEADING]), f"this camera is fixed; {advice}")
    table.refuse(changes[:, TILT] & np.isnan(own[:, TILT]), "this camera has no height to tilt at")
    for axis in (TILT, ANGLE):
        least, most = np.array([possible(each, axis) for each in scenario.cameras])[table.cameras].T
        for row in np.flatnonzero((values[:, axis] < least) | (values[:, axis] > most)):
            bounds = f"from {least[row]:g} to {most[row]:g} degrees"
            raise table.error(row, f"{POSE[axis]} must be {bounds}, not {values[row, axis]:g}")
    values[:, :AWAKE][np.isnan(own[:, HEADING])] = np.nan
