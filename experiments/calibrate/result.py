"""The result of a calibration: its scenario and tables, saved, opened and shown."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from camnet.experiments.formatting import TextTable
from camnet.experiments.results.csv_files import read_csv, write_csv
from camnet.experiments.results.folder import Folder
from camnet.experiments.results.run import read_summary, write_summary
from camnet.scenarios.io.names import safe_name
from camnet.scenarios.load import load
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.cameras.optics import CameraModel

QUANTITIES = {
    "x": ("x (m)", 2),
    "y": ("y (m)", 2),
    "height": ("height (m)", 2),
    "heading": ("heading (°)", 1),
    "tilt": ("tilt (°)", 1),
    "roll": ("roll (°)", 1),
    "focal_length": ("focal length (px)", 0),
    "k1": ("k1", 2),
    "clock_offset": ("clock offset (s)", 2),
}
"""The columns of a camera's values, each with its heading and the decimals that are shown."""
ROWS = {"camera_matrix": 3, "distortion_coefficients": 1, "rvec": 3, "tvec": 3}
"""The matrices of a calibration file, and their numbers of rows."""


@dataclass(frozen=True)
class Calibration:
    """Calibrated cameras. The tables have the columns of the files of the same names."""

    scenario: Scenario = field(repr=False)
    summary: dict[str, Any]
    """`remarks` on what was found; and the `problem` that left cameras unsolved, or None."""
    cameras: pd.DataFrame = field(repr=False)
    """Each camera's status and values, with 95% intervals."""
    boxes: pd.DataFrame = field(repr=False)
    """A sample of the boxes, with their people's places."""

    def save(self, out: str | Path, force: bool = False) -> None:
        """Write the scenario, calibrations and tables into a folder, which `camnet plot` draws."""
        with Folder(Path(out), "calibrate", force) as folder, folder.writing(replace=True) as place:
            self.write_into(place)

    def write_into(self, place: Path) -> None:
        """The scenario names its calibrations relative to itself, so the folder can be moved."""
        (place / "calibrations").mkdir()
        cameras = []
        for camera in self.scenario.cameras:
            if isinstance(numbers := camera.calibration, dict) and numbers.keys() == ROWS.keys():
                file = f"calibrations/{safe_name(camera.name)}.yml"
                size, is_fisheye = camera.image_size or (), camera.lens == "fisheye"
                (place / file).write_text(_opencv_yaml(numbers, size, is_fisheye))
                camera = camera.model_copy(update={"calibration": (file,)})
            cameras.append(camera)
        write_csv(self.cameras, place / "cameras.csv")
        write_csv(self.boxes, place / "boxes.csv")
        scenario = self.scenario.model_copy(update={"cameras": cameras})
        write_summary(self.summary, scenario, place, as_run=False)

    def table(self, shown: Collection[str] = tuple(QUANTITIES)) -> TextTable:
        """Each camera's values, give or take half their intervals."""
        rows = []
        for row in self.cameras.to_dict("records"):
            cells = [row["camera"], row["status"]]
            for name in shown:
                digits, margin = QUANTITIES[name][1], (row[f"{name}_high"] - row[f"{name}_low"]) / 2
                cell = f"{row[name]:z.{digits}f}" + f" ±{margin:.{digits}f}" * bool(margin)
                cells.append("" if row["status"] == "unsolved" else cell)
            rows.append(cells)
        header = ["camera", "status", *(QUANTITIES[name][0] for name in shown)]
        return TextTable("Cameras, with 95% intervals", header, rows)


def numbers_of(lens: CameraModel) -> dict[str, list[float]]:
    """A lens as OpenCV describes it. In a left-handed world, what it sees has negative depth."""
    from scipy.spatial.transform import Rotation

    pose = -lens.pose if lens.is_mirrored else lens.pose
    count = 4 if lens.fisheye else 8 if lens.distortion[5:].any() else 5
    parts = lens.matrix, lens.distortion[:count], Rotation.from_matrix(pose[:, :3]).as_rotvec()
    return {
        name: np.ravel(each).tolist() for name, each in zip(ROWS, (*parts, pose[:, 3]), strict=True)
    }


def _opencv_yaml(
    numbers: dict[str, tuple[float, ...]], size: tuple[int, ...], is_fisheye: bool
) -> str:
    """The text that `cv2.FileStorage` reads."""
    lines = ["%YAML:1.0", "---", "image_width: {}\nimage_height: {}".format(*size)]
    lines.append(f"fisheye_model: {is_fisheye:d}")
    for name, data in numbers.items():
        shape = f"   rows: {ROWS[name]}\n   cols: {len(data) // ROWS[name]}\n   dt: d"
        cells = ", ".join(f"{each:.16e}" for each in data)
        lines += [f"{name}: !!opencv-matrix", shape, f"   data: [{cells}]"]
    return "\n".join([*lines, ""])


def read_calibration(folder: Path) -> Calibration:
    """Open a folder that `camnet calibrate` wrote."""
    text = "camera", "status"
    cameras = read_csv(folder / "cameras.csv", text, (*text, *QUANTITIES))
    boxes = read_csv(folder / "boxes.csv", ("camera",), ("camera", "x", "y"))
    return Calibration(load(folder / "scenario.toml"), read_summary(folder), cameras, boxes)
