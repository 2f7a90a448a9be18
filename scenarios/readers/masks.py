"""Folders of foreground masks: DIR/<camera name>/<frame>.png."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np
from PIL import Image

from camnet.sim.errors import InputError
from camnet.sim.rig import Mask, Masks

SUFFIXES = {".png", ".bmp", ".pbm", ".pgm", ".ppm", ".tif", ".tiff", ".gif", ".jpg", ".jpeg"}

Sizes = Sequence[tuple[int, int] | None]
"""Each camera's width and height, or None for one that is not to be read."""


def folder_name(camera: str) -> str:
    return re.sub(r"^\.", "%2E", quote(camera, safe=""))


def entry_for(folder: Path, camera: str, entries: dict[Path, str], kind: str) -> Path:
    """Which of a folder's entries, given with their names, is a camera's."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; it must hold a {kind} for each camera")
    exact = [path for path, name in entries.items() if camera in (name, unquote(name))]
    loose = [
        path for path, name in entries.items() if unquote(name).casefold() == camera.casefold()
    ]
    if len(exact or loose) != 1:
        problem = "more than one" if exact or loose else "no"
        raise InputError(
            f"{folder / folder_name(camera)}: camera {camera!r} has {problem} {kind}; "
            "each camera needs one, of this name"
        )
    return (exact or loose)[0]


class MaskFolder:
    """Making one checks that every camera has every frame. Masks are read one frame at a time."""

    def __init__(self, folder: Path, cameras: Sequence[str], sizes: Sizes) -> None:
        entries = {path: path.name for path in folder.glob("*") if path.is_dir()}
        places = {
            view: entry_for(folder, camera, entries, "folder of masks")
            for view, camera in enumerate(cameras)
            if sizes[view]
        }
        self._sizes = sizes
        self._files = {view: _numbered(place) for view, place in places.items()}
        self.frames = sorted(set().union(*self._files.values()))
        for view, files in self._files.items():
            if missing := [frame for frame in self.frames if frame not in files]:
                raise InputError(
                    f"{places[view] / f'{missing[0]}.png'}: is missing, but another camera has "
                    f"frame {missing[0]}; every camera needs every frame"
                )

    def __iter__(self) -> Iterator[tuple[int, Masks]]:
        for frame in self.frames:
            sizes = enumerate(self._sizes)
            yield (
                frame,
                [size and read_mask(self._files[view][frame], size) for view, size in sizes],
            )


def _numbered(folder: Path) -> dict[int, Path]:
    files: dict[int, Path] = {}
    for file in sorted(folder.iterdir()):
        if file.suffix.lower() in SUFFIXES and not file.name.startswith("."):
            if not (numbers := re.findall(r"[0-9]{1,18}", file.stem)):
                raise InputError(f"{file}: has no frame number in its name, as 12.png has")
            if files.setdefault(frame := int(numbers[-1]), file) != file:
                raise InputError(f"{file}: is frame {frame}, and so is {files[frame].name}")
    if not files:
        raise InputError(f"{folder}: holds no masks, which are images named as 12.png is")
    return files


def read_mask(file: Path, size: tuple[int, int]) -> Mask:
    """Foreground is the brighter half of the range, or anything but 0 in a mask of small labels."""
    try:
        with Image.open(file) as image:
            if image.size != size:
                raise InputError(
                    f"{file}: is {image.width} x {image.height} pixels, but its camera's "
                    f"image_size is {size[0]} x {size[1]}; set that to the size of the masks"
                )
            if image.mode in ("1", "L", "I", "I;16", "F"):
                values = np.asarray(image)
            else:
                colours = np.asarray(image.convert("RGBA"))
                values = np.where(colours[..., 3] > 0, colours[..., :3].max(axis=2), 0)
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{file}: cannot be read as an image: {error}") from None
    brightest = float(values.max())
    half = 32767 if brightest > 255 else 127 if brightest > 100 else 0.5
    return np.ascontiguousarray(values > half).view(np.uint8)


def write_masks(folder: Path, cameras: Sequence[str], frame: int, masks: Masks) -> None:
    for camera, mask in zip(cameras, masks, strict=True):
        if mask is not None:
            (place := folder / folder_name(camera)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(mask.view(bool)).save(place / f"{frame}.png")
