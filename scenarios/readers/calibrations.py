"""Real cameras: Tsai XML files, OpenCV XML pairs, and 3 × 4 matrices as text."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np

from camnet.scenarios.readers.text import open_text
from camnet.sim.arrays import Floats
from camnet.sim.errors import InputError, blame
from camnet.sim.optics import Lens

MAX_BYTES = 5_000_000
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
LOWEST, HIGHEST = 0.2, 100.0
"""Metres above the ground. A camera outside these was almost surely read in the wrong unit."""

Size = tuple[int, int]
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def read_calibration(files: Sequence[str], unit: str | None, size: Size | None) -> Lens:
    """The lens, in metres, for frames of `size`, or by default of the size that the files state."""
    texts = []
    for path in files:
        with open_text(path, MAX_BYTES) as file:
            texts.append(file.read().strip())
    with blame(" and ".join(files)):
        if len(texts) == 1 and not texts[0].startswith("<"):
            lens = _from_matrix(texts[0])
        else:
            fields = _fields(texts)
            is_tsai = "kappa1" in fields or "focal" in fields
            lens = _from_tsai(fields) if is_tsai else _from_opencv(fields)
            unit = unit or ("mm" if is_tsai else None)
        if not (lens.matrix[0, 0] > 0 and lens.matrix[1, 1] > 0 and np.isfinite(lens.matrix).all()):
            raise InputError("its focal lengths must be above 0")
        lens = replace(lens, pose=lens.pose * [1, 1, 1, METRES[unit or "m"]])
        if not LOWEST <= lens.centre[2] <= HIGHEST:
            raise InputError(
                f'in "{unit or "m"}" the camera is at a height of {lens.centre[2]:,.4g} m; '
                'set unit to "m", "cm" or "mm", as the calibration has it, with z up'
            )
        return _facing_the_ground(_resized(lens, size))


def _resized(lens: Lens, size: Size | None) -> Lens:
    if min(lens.size) < 1:
        if size is None:
            raise InputError("states no image size; give the camera image_size = [width, height]")
        return replace(lens, size=size)
    size = size or lens.size
    scale = np.diag([size[0] / lens.size[0], size[1] / lens.size[1], 1])
    return replace(lens, matrix=scale @ lens.matrix, size=size)


def _facing_the_ground(lens: Lens) -> Lens:
    """Either sign projects alike. In front is the side on which the image's foot looks down."""
    ray = np.linalg.solve(lens.matrix @ lens.pose[:, :3], [lens.size[0] / 2, lens.size[1], 1])
    return lens if ray[2] < 0 else replace(lens, pose=-lens.pose)


def _fields(texts: Sequence[str]) -> dict[str, str]:
    """The text of every attribute and element, by a name that ignores case and underscores."""
    fields: dict[str, str] = {}
    for text in texts:
        try:
            root = ElementTree.fromstring(text)
        except ElementTree.ParseError as error:
            raise InputError(f"is not valid XML: {error}") from None
        for element in root.iter():
            fields |= element.attrib
            fields[element.tag] = element.findtext("data") or element.text or ""
    return {name.lower().replace("_", ""): text for name, text in fields.items()}


def _numbers(fields: dict[str, str], names: str, *counts: int) -> Floats:
    """The numbers of a field, which may go by any of `names`."""
    found = [fields[key] for name in names.split() if (key := name.replace("_", "")) in fields]
    if not found:
        raise InputError(
            f"has no {names.split()[0]}; give a Tsai file, OpenCV's intrinsic and extrinsic files "
            "as a list, or a 3 x 4 matrix"
        )
    words = found[0].split()
    if len(words) not in counts or not all(re.fullmatch(_NUMBER, word) for word in words):
        wanted = " or ".join(map(str, counts))
        raise InputError(
            f"{names.split()[0]} must be {wanted} number(s), not {found[0].strip()!r:.60}"
        )
    return np.array(words, float)


def _from_tsai(fields: dict[str, str]) -> Lens:
    from scipy.spatial.transform import Rotation

    def get(names: str) -> list[float]:
        return [float(_numbers(fields, name, 1)[0]) for name in names.split()]

    focal, kappa, cx, cy, sx, dpx, dpy = get("focal kappa1 cx cy sx dpx dpy")
    if min(dpx, dpy) <= 0:
        raise InputError("dpx and dpy must be above 0")
    pose = np.column_stack(
        [Rotation.from_euler("xyz", get("rx ry rz")).as_matrix(), get("tx ty tz")]
    )
    matrix = np.array([[focal * sx / dpx, 0, cx], [0, focal / dpy, cy], [0, 0, 1]])
    width, height = get("width height")
    return Lens(pose, matrix, (round(width), round(height)), kappa=kappa * focal**2)


def _from_opencv(fields: dict[str, str]) -> Lens:
    from scipy.spatial.transform import Rotation

    matrix = _numbers(fields, "camera_matrix k", 9).reshape(3, 3)
    given = _numbers(fields, "distortion_coefficients dist_coeffs d", 4, 5, 8, 12, 14)
    if given[8:].any():
        raise InputError("has thin-prism or tilt distortion; calibrate with at most 8 coefficients")
    rotation = Rotation.from_rotvec(_numbers(fields, "rvec", 3)).as_matrix()
    pose = np.column_stack([rotation, _numbers(fields, "tvec", 3)])
    width, height = (
        round(_numbers(fields, name, 1)[0]) if name in fields else 0
        for name in ("imagewidth", "imageheight")
    )
    return Lens(pose, matrix, (width, height), np.append(given, np.zeros(4))[:8])


def _from_matrix(text: str) -> Lens:
    from scipy.linalg import rq

    rows = []
    for line in text.replace("\N{MINUS SIGN}", "-").splitlines():
        line = line.partition("#")[0].strip()
        if "." not in line and re.search(r"\d,\d+[;\s]+[-+\d]", line):
            line = line.replace(",", ".")
        words = re.findall(r"[^\s,;\[\]\"]+", line)
        if all(re.fullmatch(_NUMBER, word) for word in words):  # or else it is a title
            rows += words
    if len(rows) != 12 or not all(math.isfinite(float(word)) for word in rows):
        raise InputError(f"has {len(rows)} numbers in rows of numbers; a 3 x 4 matrix has 12")
    projection = np.array(rows, float).reshape(3, 4)
    if np.linalg.matrix_rank(projection[:, :3]) < 3:
        raise InputError("is no camera: the first three columns of its matrix are singular")
    matrix = rq(projection[:, :3])[0]
    matrix = matrix * np.sign(np.diag(matrix))
    return Lens(np.asarray(np.linalg.solve(matrix, projection)), matrix / matrix[2, 2], (0, 0))
