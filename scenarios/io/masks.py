"""Folders of foreground masks: DIR/<camera name>/<frame>.png."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from camnet.scenarios.io.alignment import MISSING, Pacing, Timeline, align
from camnet.scenarios.io.foreground import foreground
from camnet.scenarios.io.frames import files_by_frame
from camnet.scenarios.io.names import Entries, entries_named, listed, only_entry, safe_name
from camnet.sim.cameras.rig import Mask, Masks, Rig
from camnet.sim.cameras.timing import Timing
from camnet.sim.errors import InputError, blame

IMAGES = re.compile(r"(?i)[^.].*\.(png|bmp|p[bgp]m|tiff?|gif|jpe?g|webp)")
FORMATS = ("PNG", "JPEG", "BMP", "PPM", "TIFF", "GIF", "WEBP")

Sizes = Sequence[tuple[int, int] | None]
"""Each camera's width and height, or None for one that is not to be read."""


def entries_by_view(
    folder: Path, cameras: Sequence[str], sizes: Sizes, entries: Entries, kind: str
) -> tuple[dict[int, Path], list[str]]:
    """The entry of each camera that is to be read, by its index, and a note of unused files."""
    named, paths, unused = entries_named(cameras, entries), {}, set(entries)
    for view, camera in enumerate(cameras):
        if sizes[view]:
            paths[view] = only_entry(folder, camera, named[camera], kind)
        unused.difference_update([paths[view]] if sizes[view] else named[camera])
    for path in filter(Path.is_dir, paths.values()):
        unused.update(file for file in path.iterdir() if not IMAGES.fullmatch(file.name))
    names = sorted(str(path.relative_to(folder)) for path in unused if path.name[0] != ".")
    note = f"{folder}: passed over, as no camera's pictures: {listed(names)}."
    return paths, [note] if names else []


class MaskFolder:
    """A folder of masks in which cameras of one timing all have every frame.

    Iterating gives each frame's number and its masks, which are read one frame at a time.
    """

    def __init__(self, folder: Path, cameras: Sequence[str], sizes: Sizes, pacing: Pacing) -> None:
        entries = {path: path.name for path in folder.glob("*") if path.is_dir()}
        places, self.notes = entries_by_view(folder, cameras, sizes, entries, "folder of masks")
        found = {view: images_by_frame(place, "masks") for view, place in places.items()}
        taken: dict[Timing, set[int]] = defaultdict(set)
        for view, files in found.items():
            taken[pacing.timings[view]].update(files)
        for view, files in found.items():
            if missing := taken[pacing.timings[view]].difference(files):
                raise InputError(
                    f"{places[view] / f'{min(missing)}.png'}: is missing, but another camera has "
                    f"frame {min(missing)}; every camera needs every frame"
                )
        self._sizes, self.frame_rate = sizes, pacing.frame_rate
        self._files = {view: list(files.values()) for view, files in found.items()}
        step, timings = 1 / pacing.frame_rate if pacing.frame_rate else pacing.step, pacing.timings
        self.timelines = {
            view: Timeline(np.array([*files]), timings[view].period(step), timings[view].phase)
            for view, files in found.items()
        }
        with blame(folder):
            self.aligned = align(self.timelines, pacing)
        self.frames = self.aligned.moments

    def __iter__(self) -> Iterator[tuple[int, Masks]]:
        for index, moment in enumerate(self.frames):
            masks: list[Mask | None] = [None] * len(self._sizes)
            for view, frames in self.aligned.frames.items():
                if (size := self._sizes[view]) and frames[index] != MISSING:
                    masks[view] = read_mask(self._files[view][frames[index]], size)
            yield moment, masks

    def pictures(self) -> Iterator[tuple[int, Masks]]:
        """Each moment's number, and its masks in grey and black, with three channels."""
        for moment, masks in self:
            yield moment, [None if each is None else np.dstack([160 * each] * 3) for each in masks]


def images_by_frame(folder: Path, kind: str) -> dict[int, Path]:
    """The image files in a folder, in the order of their frames."""
    if not (files := [file for file in sorted(folder.iterdir()) if IMAGES.fullmatch(file.name)]):
        raise InputError(f"{folder}: holds no {kind}, which are images with names like 12.png")
    return files_by_frame(files)


def read_image(file: Path) -> Image.Image:
    """The image in a file, turned as its EXIF orientation says. One cut short is refused."""
    try:
        with Image.open(file, formats=FORMATS) as image:
            ImageOps.exif_transpose(image, in_place=True)  # which also loads it
            return image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{file}: cannot be read as an image: {error}") from None


def check_size(file: Path, found: Sequence[int], size: tuple[int, int] | None) -> None:
    """Refuse a picture whose width and height are not its camera's `size`."""
    if size and tuple(found) != size:
        raise InputError(
            f"{file}: is {found[0]} x {found[1]} pixels as a viewer shows it, but its camera's "
            f"image_size is {size[0]} x {size[1]}; set that to the size of the pictures"
        )


def read_mask(file: Path, size: tuple[int, int]) -> Mask:
    """The mask in an image file, which must be of `size` (width, height)."""
    image = read_image(file)
    check_size(file, image.size, size)
    with blame(file):
        return np.ascontiguousarray(foreground(image)).view(np.uint8)


def write_masks(folder: Path, cameras: Sequence[str], rig: Rig, frame: int, masks: Masks) -> None:
    """Save one frame's masks as 1-bit PNG files of the cameras' sizes, as `MaskFolder` reads."""
    for camera, lens, mask in zip(cameras, rig.lenses, masks, strict=True):
        if mask is not None:
            (place := folder / safe_name(camera)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(mask.view(bool)).resize(lens.size).save(place / f"{frame}.png")
