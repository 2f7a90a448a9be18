"""What `calibrate` starts from: each camera's boxes, and all that the scenario states of it."""

import math
from dataclasses import replace

import numpy as np

from camnet.experiments.calibrate.parameters import (
    ASPECT,
    BEND,
    CLOCK,
    COUNT,
    HEADING,
    TILT,
    TOP,
    VAGUE,
    ZOOM,
    Unknown,
    X,
    Y,
    Z,
)
from camnet.experiments.calibrate.sightings import TimedBoxes, in_busy_windows, sightings_of
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io import boxes as box_tables
from camnet.scenarios.io.calibrations.ground import calibrated_lens
from camnet.scenarios.io.calibrations.planes import ground_in_view
from camnet.scenarios.io.columns import BOX
from camnet.scenarios.io.forms import UserTable
from camnet.scenarios.io.frames import at_own_rates, with_times
from camnet.scenarios.io.sources import read_people
from camnet.scenarios.io.tables import Table, say_dropped
from camnet.scenarios.load import load
from camnet.scenarios.schema.cameras import Camera
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.cameras.mounting import FULL_HD, Mounting, mounted
from camnet.sim.cameras.optics import CameraModel
from camnet.sim.errors import InputError, blame

STATED = {X: 0.25, Y: 0.25, Z: 0.2, HEADING: 5.0, TILT: 5.0, ZOOM: 0.06}
"""The deviations of what a camera's own keys state: metres, degrees, and a share of the focal
length."""
SURVEYED = np.array([0.3, 0.3, 0.3, 2, 2, 2, 0.05, 0.03, 0.01, 0.01, 0.01])
"""Those of an old calibration's values."""
TELEVISION = {(width, height) for width in (704, 720) for height in (480, 576)}
TELEVISION |= {(width // 2, height // 2) for width, height in TELEVISION}
"""The sizes of PAL and NTSC frames. They usually hold a 4:3 picture, in oblong pixels."""
USUAL_ANGLE, USUAL_FISHEYE_ANGLE, USUAL_HEIGHT, USUAL_TILT = 53.0, 180.0, 4.0, 30.0


def stated_lens(camera: Camera, scenario: Scenario) -> CameraModel:
    """The camera as the scenario states it, with usual values for the rest."""
    if camera.is_calibrated:
        with blame(f"{scenario.source}: cameras.{camera.name}"):
            return calibrated_lens(camera, scenario.area.bounds)
    size, is_fisheye = camera.image_size, camera.lens == "fisheye"
    if not (size or camera.has_optics):
        if not (camera.angle and camera.depth):
            raise InputError(f"{scenario.source}: cameras.{camera.name}: needs an image_size")
        size = mounted((0, 0), 0, camera.angle, camera.depth, None).size
    angle = camera.opening or (USUAL_FISHEYE_ANGLE if is_fisheye else USUAL_ANGLE)
    tilt = (90 if is_fisheye else USUAL_TILT) if camera.tilt is None else camera.tilt
    mounting = Mounting(
        angle, math.inf, camera.height or USUAL_HEIGHT, tilt, size or FULL_HD, is_fisheye
    )
    return mounting.lens(camera.position or (0, 0), camera.heading or 0)


def unknown_of(camera: Camera, lens: CameraModel, seen: TimedBoxes) -> Unknown:
    """A camera with its priors. `lens` is its `stated_lens`."""
    mean, deviation, points = np.zeros(COUNT), VAGUE.copy(), np.empty((0, 4))
    mean[:6], mean[CLOCK] = lens.mount, camera.clock_offset or 0
    keys = camera.position, camera.position, camera.height, camera.heading, camera.tilt
    for value, key in zip(STATED, (*keys, camera.opening), strict=True):
        deviation[value] = VAGUE[value] if key is None else STATED[value]
    if camera.calibration and lens.has_heights:
        deviation[:TOP] = np.where((deviation < VAGUE)[:TOP], deviation[:TOP], SURVEYED)
    elif camera.is_calibrated:  # the ground alone is known, and as well as by four clicks
        clicked = np.array(camera.points or np.empty((0, 4)))[:, :2]
        pixels = clicked * np.divide(lens.size, camera.calibrated_size or lens.size)
        if not len(pixels):
            pixels = lens.project(ground_in_view(lens)[::11])
        points, mean[5] = np.hstack([pixels, lens.to_ground(pixels)]), 0
    elif lens.size in TELEVISION:
        mean[ASPECT], deviation[ASPECT] = math.log(0.75 * lens.size[0] / lens.size[1]), 0.03
    mean[BEND] = -lens.kappa * (lens.size[0] / 2 / lens.matrix[1, 1]) ** 2  # to first order
    return Unknown(seen, replace(lens, kappa=0.0), mean, deviation, points)


def read_sightings(
    scenario: Scenario, lenses: list[CameraModel], source: UserTable, frame_rate: float | None
) -> list[TimedBoxes]:
    """Each camera's boxes, read as `track` reads them."""
    table = _read_boxes(scenario, lenses, source)
    (table,) = with_times([table], scenario.time.step, frame_rate)
    table = at_own_rates(table, [camera.timing for camera in scenario.cameras])
    ahead = np.array([camera.clock_offset or 0 for camera in scenario.cameras])[table.cameras]
    table = table.only(in_busy_windows(table.numbers["time"] - ahead, table.cameras))
    rows_of, seen = table.by_camera(table.numbers["time"]), []
    for index, lens in enumerate(lenses):
        own = table.only(rows_of.get(index, np.empty(0, np.int64)))
        seen.append(
            sightings_of(own.column("time"), own.columns(BOX), own.column("conf"), lens.size)
        )
    return seen


def _read_boxes(scenario: Scenario, lenses: list[CameraModel], source: UserTable) -> Table:
    """The readers need only the cameras' names and sizes, so any pose will do for them."""
    sizes = {c.name: lens.size for c, lens in zip(scenario.cameras, lenses, strict=True)}
    pose = {"position": [0, 0], "height": 3, "tilt": 90, "angle": 90}
    cameras = [
        pose | {"name": c.name, "enabled": c.enabled, "image_size": sizes.get(c.name)}
        for c in scenario.listed_cameras
    ]
    table = read_people(
        source, Deployment(load({"area.bounds": [-1, -1, 1, 1], "cameras": cameras}))
    )
    has_box = np.isfinite(table.columns(BOX)).all(axis=1) & ~box_tables.has_no_size(table)
    if not has_box.any():
        names = [scenario.cameras[index].name for index in table.by_camera()] or list(sizes)
        has = "points on the ground" if np.isfinite(table.column("x")).any() else "no boxes"
        raise InputError(
            f"{source.path}: has {has} for {', '.join(names):.200}, and calibration needs people's "
            "boxes in the images: left, top, width and height"
        )
    table = table.only(has_box)
    for index, rows in table.by_camera().items():
        box_tables.check_in_image(table.only(rows), lenses[index].size, True, False)
    say_dropped(table.path, table.dropped)
    return table
