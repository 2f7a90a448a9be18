"""Image boxes, placed on the ground at the middle of their bottom edge."""

from pathlib import Path

import numpy as np
import shapely

from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io.columns import BOX
from camnet.scenarios.io.tables import Table, note
from camnet.sim.arrays import Bools, Floats
from camnet.sim.cameras.box_model import MOST_CUT
from camnet.sim.cameras.optics import CameraModel
from camnet.sim.errors import InputError

SMALLEST_BOX = 4
"""Boxes whose heights are mostly less than this are not in pixels."""
MOST_OUTSIDE = 0.25
"""If more than this share of a camera's boxes lie mostly outside its image, its size is wrong."""
FAR_OUTSIDE = 0.25
"""A detection is refused if it lies outside the image by this share of the image's size."""
PERCENT = 100
AT_FIRST = 30
"""So many of a camera's boxes show whether they fit its image at first."""


def lens_for(deployment: Deployment, camera: int, path: Path) -> CameraModel:
    """The lens of a camera whose boxes are in this file."""
    if camera >= len(deployment.names):
        name = deployment.disabled_names[camera - len(deployment.names)]
        raise InputError(
            f"{path}: holds boxes in the image of camera {name!r}, which is not enabled; enable "
            "it, or give positions on the ground"
        )
    if (lens := deployment.known_lens(camera)) is None:
        raise InputError(
            f"{path}: holds image boxes, but camera {deployment.names[camera]!r} has no "
            "calibration to map them to the ground; give it one, or its height and tilt"
        )
    return lens


def to_be_placed(table: Table) -> Bools:
    """Which rows have a box, and no position on the ground."""
    return np.isnan(table.column("x")) & ~np.isnan(table.column("left"))


def has_no_size(table: Table) -> Bools:
    return (table.column("width") <= 0) | (table.column("height") <= 0)


def check_boxes(table: Table, how: str, is_output: bool) -> None:
    """Refuse numbers that cannot be boxes. `how` is the option that names the columns.

    In a detector's or a tracker's output, some boxes may have been clipped to nothing.
    """
    if not (boxed := to_be_placed(table)).any():
        return
    table = table.only(boxed)
    flat = has_no_size(table)
    is_flat = flat.mean() > 0.5 if is_output else flat.any()
    if not (is_flat or table.image_size) and abs(table.columns(BOX)).max() < 1.5:
        raise InputError(
            f"{table.path}: its boxes are fractions of the image (normalised); give left, top, "
            "width and height in pixels"
        )
    if table.is_mot and (is_flat or np.median(table.column("height")) < SMALLEST_BOX):
        raise table.error(
            flat.argmax(),
            "this is read as a box in pixels, as in MOTChallenge text, but it has no size; if the "
            f"columns are something else, name them in order, as in {how} frame,id,x,z,y",
        )
    table.refuse(flat & is_flat, "this box has no size; it needs a width and height above 0")


def in_pixels(table: Table, deployment: Deployment) -> Table:
    """The table with its boxes in pixels of their cameras' images, if it has another unit."""
    boxes, stated, boxed = table.columns(BOX), table.image_size, to_be_placed(table)
    for camera, rows in table.by_camera().items():
        if stated or boxed[rows].any():
            size = lens_for(deployment, camera, table.path).size
            across, down = np.divide(size, stated or size)
            boxes[rows] *= across, down, across, down
            if stated and max(stated) > PERCENT and stated != tuple(size):
                sizes = "its images are {:g} x {:g}, and the camera's image_size is {} x {}"
                sizes = f"{table.path}: {sizes.format(*stated, *size)}"
                if abs(across / down - 1) > 0.01:
                    raise InputError(f"{sizes}; correct that, or export the images unresized")
                note(f"{sizes}, so the boxes are scaled.")
    return table.with_numbers(**dict(zip(BOX, boxes.T, strict=True))) if stated else table


def feet_of(boxes: Floats, lens: CameraModel) -> Floats:
    """The ground points of boxes (n, 4). NaN for one with no size, or above the horizon."""
    feet = lens.to_ground(boxes[:, :2] + boxes[:, 2:] * (0.5, 1))
    return np.where(boxes[:, 2:].min(axis=1, keepdims=True) > 0, feet, np.nan)


def on_the_ground(table: Table, deployment: Deployment, is_detector: bool) -> Table:
    """The table with an x and y for each box that stands somewhere. `boxed` marks the boxes."""
    places, boxed = table.columns("xy"), to_be_placed(table)
    for camera, rows in table.by_camera().items():
        if len(rows := rows[boxed[rows]]):
            lens = lens_for(deployment, camera, table.path)
            own = table.only(rows)
            check_in_image(own, lens.size, is_detector, is_detector and len(rows) < boxed.sum())
            places[rows] = feet_of(own.columns(BOX), lens)
    return table.with_numbers(x=places[:, 0], y=places[:, 1], boxed=boxed.astype(float))


def check_in_image(
    table: Table, size: tuple[int, int], is_detector: bool, has_others: bool
) -> None:
    """Refuse one camera's boxes if many are outside its image, or a detector's is far outside.

    If they fit at first, its stream has changed. That is a fault, which other cameras can show.
    """
    corners, sizes = np.hsplit(table.columns(BOX), 2)
    outside = np.asarray(((corners + sizes / 2 < 0) | (corners + sizes / 2 > size)).any(axis=1))
    far = (np.maximum(corners - size, -corners - sizes) / size > FAR_OUTSIDE).any(axis=1)
    fits_at_first = not outside[table.moments.argsort()[:AT_FIRST]].any()
    if has_others and outside.sum() > AT_FIRST and fits_at_first:
        return
    advice = "set image_size to the size that the boxes are for"
    problem = f"outside the camera's image of {size[0]} x {size[1]}; {advice}"
    for row in np.flatnonzero(far & is_detector):
        left, top = corners[row]
        raise table.error(row, f"this box, at ({left:.0f}, {top:.0f}), is far {problem}")
    if outside.sum() > 3 and (share := outside.mean()) > MOST_OUTSIDE:
        raise table.error(outside.argmax(), f"this box, and {share:.0%} of all, is {problem}")


def placed_later(table: Table, deployment: Deployment) -> Table:
    """The detections of cameras that move. A box's x and y are for the installed pose, for now."""
    x, y = np.where(np.isnan(table.columns(BOX)).any(axis=1), table.columns("xy").T, np.nan)
    table = on_the_ground(table.with_numbers(x=x, y=y), deployment, is_detector=True)
    return table.dropping(has_no_size(table), "boxes with no size")


def in_view(table: Table, deployment: Deployment) -> Table:
    """Detections on the ground. Boxes of people who cannot stand in their view get no x and y.

    Those are never tracked, but they can show what is wrong with a camera. A box that leaves out
    the legs ends further off than its person stands. Whether it did is decided later, if the camera
    knows people's heights.
    """
    table = on_the_ground(table, deployment, is_detector=True)
    if table.first_frame is None and not table.numbers["boxed"].any():
        return table
    table = table.dropping((table.numbers["boxed"] > 0) & has_no_size(table), "boxes with no size")
    table = table.counting({"boxes that end above the horizon": to_be_placed(table).sum()})
    feet, boxed = table.columns("xy"), table.numbers["boxed"] > 0
    seen = shapely.intersects_xy(np.array(deployment.shapes)[table.cameras], *feet.T)
    seen |= np.isnan(feet[:, 0])
    for camera in np.unique(table.cameras[boxed & ~seen]).tolist():
        rows = np.flatnonzero(boxed & ~seen & (table.cameras == camera))
        if (lens := deployment.lens(camera)) and lens.has_heights:
            nearest = feet[rows] + MOST_CUT * (deployment.positions[camera] - feet[rows])
            sights = shapely.linestrings(np.stack([feet[rows], nearest], axis=1))
            seen[rows] = shapely.intersects(deployment.box_views[camera], sights)
    table = table.counting({"boxes outside the area or their camera's view": (~seen).sum()})
    x, y = np.where(seen, feet.T, np.nan)
    return table.with_numbers(x=x, y=y).only(boxed | seen)
