"""`calibrate`: from people's boxes to each camera's optics, pose and clock."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from camnet.experiments.calibrate import verdicts
from camnet.experiments.calibrate.group import Group
from camnet.experiments.calibrate.inputs import read_sightings, stated_lens, unknown_of
from camnet.experiments.calibrate.joining import Joiner
from camnet.experiments.calibrate.pairing import people_in
from camnet.experiments.calibrate.parameters import BEND, CLOCK, HEADING, ZOOM, Unknown
from camnet.experiments.calibrate.result import QUANTITIES, Calibration, numbers_of
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io.classes import Classes
from camnet.scenarios.io.columns import Naming
from camnet.scenarios.io.forms import TableLike, UserTable
from camnet.scenarios.limits import refuse_over
from camnet.scenarios.load import ScenarioLike, document_of, load
from camnet.scenarios.schema.area import NO_BOUNDS
from camnet.scenarios.schema.cameras import CALIBRATIONS, GEOMETRY, Camera
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.arrays import Floats
from camnet.sim.engine import Progress
from camnet.sim.errors import InputError, blame

MOST_CAMERAS = 256
REACH, ONE_PATH = 2.3, 3.0
"""Deviations to each side of a value in its 95% interval, which allows for few blocks of time;
and the factor on that if all walk one path, where noise passes for variety, as set in simulation.
"""
REPLACED = {*CALIBRATIONS, *GEOMETRY, "unit", "calibration_camera", "calibrated_size", "geo_origin"}
REPLACED = REPLACED - {"lens", "depth"} | {"offset", "box_bias", "clock_error"}
"""A camera's keys that describe an old calibration, or its errors."""
SHOWN = 1500
"""About how many boxes of each camera are kept for the pictures."""


def calibrate(
    scenario: ScenarioLike,
    detections: TableLike,
    *,
    camera: str | None = None,
    classes: Classes | None = None,
    columns: Naming | None = None,
    frame_rate: float | None = None,
    progress: Progress | None = None,
) -> Calibration:
    """Find each camera's focal length, distortion, pose and clock from boxes of people who walk.

    A camera needs only a name and an `image_size`. Whatever else it states is a first guess. The
    result's `scenario` tracks the same detections. The other arguments are those of `track`.
    """
    stated, done = load(scenario), itertools.count(1)
    with blame(stated.source):
        refuse_over(len(stated.cameras), MOST_CAMERAS, "cameras", "calibrate a part at a time")
        if any(camera.path for camera in stated.cameras):
            raise InputError("a camera with a path moves, but calibration needs fixed cameras")
    source = UserTable(detections, "detections", columns, camera, classes)
    lenses = [stated_lens(each, stated) for each in stated.cameras]
    seen = read_sightings(stated, lenses, source, frame_rate)
    cameras = list(map(unknown_of, stated.cameras, lenses, seen))
    names = [each.name for each in stated.cameras]

    usable = [index for index, own in enumerate(seen) if verdicts.is_enough(own)]
    joiner = Joiner(cameras, lambda: progress and progress(next(done), len(cameras)))
    groups = joiner.groups(usable)
    kept = [group for group in groups if group.is_anchored]
    if not kept and groups and (len(groups[0].members) > 1 or len(cameras) == 1):
        kept = [max(groups, key=lambda group: len(group.members))]
    problem = verdicts.problem(names, usable, [g for g in groups if g not in kept], bool(kept))
    if not kept:
        raise InputError(f"{source.path}: {problem}")

    values, margins = np.full((2, *joiner.doubts.shape), np.nan)
    remarks, unsettled = list[str](), set[int]()
    for group, deviations in map(Group.finished, kept):
        members = list(group.members)
        values[members] = group.values[members]
        reach = REACH * (ONE_PATH if group.has_one_path else 1)
        margins[members] = reach * deviations[members] + joiner.doubts[members].max(axis=0)
        for said, whose in verdicts.remarks(names, group, margins, joiner.doubts):
            remarks.append(said)
            unsettled.update(whose)
    remarks += verdicts.own_clocks(names, kept)
    solved = [index for group in kept for index in group.members]
    boxes = pd.concat(
        [_boxes(stated.cameras[n], cameras[n], values[n]) for n in sorted(solved)],
        ignore_index=True,
    )
    table = pd.DataFrame(list(map(_row, names, cameras, values, margins)))
    table.insert(1, "status", "unsolved")
    table.loc[solved, "status"] = ["unsettled" if n in unsettled else "settled" for n in solved]
    has_own_frame = not kept[0].is_anchored
    found = _scenario(stated, cameras, values, has_own_frame)
    if has_own_frame or stated.area.bounds == NO_BOUNDS:
        found = _where_walked(found, boxes)
    elif refusal := _refusal(found):
        remarks.append(f"The area is now where people walked. With the stated one, {refusal}.")
        found = _where_walked(found, boxes)
    summary = {"name": stated.name, "own_frame": has_own_frame, "remarks": remarks}
    return Calibration(found, summary | {"problem": problem}, table, boxes)


def _row(name: str, camera: Unknown, values: Floats, margins: Floats) -> dict[str, Any]:
    """A camera's quantities with their intervals, which are NaN if it is unsolved."""
    ends = values + np.array([[0], [-1], [1]]) * margins
    ends[:, HEADING] -= values[HEADING] // 360 * 360
    ends[:, ZOOM] = camera.base.matrix[1, 1] * np.exp(ends[:, ZOOM].clip(-9, 9))
    ends[:, BEND] *= (2 * ends[0, ZOOM] / camera.base.size[0]) ** 2
    ends[:, BEND] += camera.base.distortion[0]
    names = (f"{quantity}{end}" for quantity in QUANTITIES for end in ("", "_low", "_high"))
    return {"camera": name} | dict(zip(names, ends[:, [*range(8), CLOCK]].T.flat, strict=True))


def _boxes(stated: Camera, camera: Unknown, values: Floats) -> pd.DataFrame:
    """Some of a camera's boxes, with where their people are, and were by what was stated."""
    seen = camera.seen
    people = people_in(camera, values, seen.sample(SHOWN))
    before = np.full((len(seen.boxes), 2), np.nan)
    if not stated.lacking:
        earlier = people_in(camera, camera.mean, people.rows)
        before[earlier.rows] = earlier.states[:, :2]
    parts = people.times, seen.boxes[people.rows], people.states[:, :2], before[people.rows]
    names = ["time", "centre", "top", "bottom", "x", "y", "x_before", "y_before"]
    return pd.DataFrame(np.column_stack(parts).round(3), columns=names).assign(camera=stated.name)


def _scenario(
    stated: Scenario, cameras: Sequence[Unknown], values: Floats, has_own_frame: bool
) -> Scenario:
    """The scenario with what was found. A camera that is still unknown is no longer enabled."""
    found = {}
    for old, camera, own in zip(stated.cameras, cameras, values, strict=True):
        keys = old.model_dump(mode="json", exclude_none=True)
        if math.isnan(own[CLOCK]):
            found[old.name] = keys | {"enabled": not (old.lacking or has_own_frame)}
            continue
        lens, keys = camera.lens(own), {key: keys[key] for key in keys if key not in REPLACED}
        keys |= dict.fromkeys(("image_size", "calibrated_size"), lens.size)
        keys |= {"lens": "fisheye" if lens.fisheye else "pinhole"}
        keys |= {"calibration": numbers_of(lens), "clock_offset": round(own[CLOCK], 3)}
        found[old.name] = keys
    document = document_of(stated, as_run=False)
    document.pop("layout", None)
    listed = [each.model_dump(mode="json", exclude_none=True) for each in stated.listed_cameras]
    document["cameras"] = [found.get(each["name"], each) for each in listed]
    return load(document)


def _refusal(scenario: Scenario) -> str | None:
    """Why the cameras cannot stand in the scenario's area, as when one sees none of it."""
    try:
        Deployment(scenario)
    except InputError as error:
        return str(error).removeprefix(f"{scenario.source}: ")
    return None


def _where_walked(scenario: Scenario, boxes: pd.DataFrame) -> Scenario:
    """The scenario with a bare area around every camera's people, in place of its own."""
    places = boxes.groupby("camera")[["x", "y"]]
    low, high = places.quantile(0.02).min(), places.quantile(0.98).max()
    document = document_of(scenario, as_run=False)
    document["area"] = {"bounds": [*np.floor(low - 0.5), *np.ceil(high + 0.5)]}
    document["targets"].pop("routes", None)  # which go to the old area's zones
    document.pop("backdrop", None)
    return load(document)
