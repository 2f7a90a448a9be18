"""Tables of positions, whether they are camnet's own kind or MOTChallenge's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import shapely

from camnet.scenarios.readers.masks import entry_for
from camnet.scenarios.readers.mot import mot_layout, read_mot
from camnet.scenarios.readers.tables import Table, read_table
from camnet.scenarios.site import Site
from camnet.sim.errors import InputError, suggest
from camnet.sim.optics import Lens


@dataclass(frozen=True)
class Sources:
    """What it takes to put MOTChallenge rows on the ground and on the clock."""

    site: Site | None
    step: float | None
    """Frame 1 is at time 0."""
    camera: str | None = None
    """Whose boxes a file holds. By default the one that it is named after, or the only one."""

    def read(self, path: str | Path, required: Sequence[str], optional: Sequence[str]) -> Table:
        if (layout := mot_layout(path)) is None:
            return read_table(path, required, optional)
        table = read_mot(path, layout, lambda: self._lens(Path(path)))
        times = {"time": (table.numbers["frame"] - 1) * self.step} if self.step else {}
        return replace(table, numbers=table.numbers | times)

    def detections(self, path: str | Path) -> Table:
        """A table of time, camera, x, y; one camera's MOTChallenge file; or a folder of those."""
        assert self.site is not None
        path, names = Path(path), list(self.site.names)
        if path.is_dir():
            entries = {file: file.stem for file in path.glob("*") if file.is_file()}
            files = {name: entry_for(path, name, entries, "file of boxes") for name in names}
        elif mot_layout(path):
            files = {names[self._camera_of(path)]: path}
        else:
            return read_table(path, ("time", "camera", "x", "y"))

        parts = []
        for name, file in files.items():
            table = replace(self, camera=name).read(file, ("time", "x", "y"), ())
            view = self.site.shapes[names.index(name)]
            parts.append(
                table.only(shapely.intersects_xy(view, table.numbers["x"], table.numbers["y"]))
            )
        numbers = {
            column: np.concatenate([part.numbers[column] for part in parts])
            for column in ("time", "x", "y")
        }
        cameras = np.arange(len(parts)).repeat([len(part.lines) for part in parts])
        lines = np.concatenate([part.lines for part in parts])
        return Table(path, lines, numbers, {"camera": (cameras, list(files))})

    def _camera_of(self, file: Path) -> int:
        if self.site is None:
            raise InputError("holds image boxes; give --scenario, with the camera's calibration")
        names = self.site.names
        name = self.camera or (names[0] if len(names) == 1 else unquote(file.stem))
        if name in names:
            return names.index(name)
        if self.camera:
            raise InputError(f"--camera: no camera {name!r}; {suggest(name, names)}")
        raise InputError(f"say whose boxes {file.name} holds, with --camera NAME")

    def _lens(self, file: Path) -> Lens:
        camera = self._camera_of(file)
        assert self.site is not None
        if (lens := self.site.lens(camera)) is None:
            raise InputError(
                f"holds image boxes, but camera {self.site.names[camera]!r} has no calibration "
                "to map them to the ground; give it one"
            )
        return lens
