"""Masks from a folder with each camera's video, or each camera's folder of pictures."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain, pairwise, repeat
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from camnet.scenarios.io.alignment import MISSING, Pacing, Timeline, align
from camnet.scenarios.io.background import Background, Picture
from camnet.scenarios.io.decoding import Size, Stills, Video
from camnet.scenarios.io.masks import Sizes, entries_by_view
from camnet.scenarios.io.steadiness import Scene
from camnet.sim.cameras.rig import Mask, Shot
from camnet.sim.errors import InputError, blame

VIDEOS = re.compile(
    r"(?i)[^.].*\.(mp4|m4v|mov|3gp|mkv|webm|avi|m?ts|m2ts|mpe?g|wmv|asf|flv|ogv|mxf|dav|"
    r"h?26[45]|hevc|mjpe?g)"
)
SAMPLES, STRETCH = 48, 7500
"""Each stretch of up to so many frames has its own background, from so many samples of it."""
FEWEST_KEYS = 16
"""A stretch with so many key frames is sampled at those, since they can be decoded alone."""
HELD_BYTES = 600_000_000
"""A recording whose pictures take less than this, in all, is held in memory."""

CHANGED, BLANK, STILL = 0.08, 0.1, 12
"""A camera may have moved if this share of its mask is foreground. It is covered or dark if its
picture has under BLANK times the contrast of its background. Two samples are the same if no pixel
differs by more than STILL."""

Stream = Iterator[Picture | None]
"""One camera's pictures, with None for each damaged frame."""
Item = TypeVar("Item")


def entries_in(folder: Path) -> dict[Path, str]:
    """The videos and the folders of pictures in a folder, each with the name of its camera."""
    paths = sorted(folder.glob("*"))
    videos = {path: path.stem for path in paths if VIDEOS.fullmatch(path.name)}
    others = (path for path in paths if path.name not in videos.values())
    return videos | {path: path.name for path in others if path.is_dir()}


def open_pictures(path: Path, size: tuple[int, int] | None = None) -> Video | Stills:
    """One camera's video or folder of images. Its pictures must be of `size`, if that is given."""
    return Stills(path, size) if path.is_dir() else Video(path, size)


class VideoFolder:
    """A folder of videos, DIR/<camera name>.mp4, or of images, DIR/<camera name>/<frame>.jpg."""

    def __init__(self, folder: Path, cameras: Sequence[str], sizes: Sizes, pacing: Pacing) -> None:
        kind = "video or folder of pictures"
        paths, self.notes = entries_by_view(folder, cameras, sizes, entries_in(folder), kind)
        self._sources = {view: open_pictures(path, sizes[view]) for view, path in paths.items()}
        self._sizes = sizes
        unstated = [each for v, each in self._sources.items() if not pacing.timings[v].frame_rate]
        rates = [each.rate for each in unstated if each.rate]
        is_shared = rates and _alike(*rates) and abs(rates[0] * pacing.step - 1) > 1e-4
        self.frame_rate = pacing.frame_rate or (round(rates[0], 4) if is_shared else None)
        """The rate at which the recording's frames are numbered, unless it is one per step."""
        self.timelines = {view: self._timeline(view, pacing) for view in paths}
        if not any(timing.phase for timing in pacing.timings):
            self._share_clock()
        with blame(folder):
            self.aligned = align(self.timelines, pacing)
        self.frames = self.aligned.moments

    def _timeline(self, view: int, pacing: Pacing) -> Timeline:
        """When a camera took its frames: by their timestamps, or else by their numbers."""
        source, own = self._sources[view], pacing.timings[view].frame_rate
        given = own or pacing.frame_rate
        rate = given or source.rate or self.frame_rate or 1 / pacing.step
        if source.is_stamped and source.rate:
            rate = own if own and not _alike(own, source.rate) else source.rate
            if given and not _alike(given, source.rate):
                self.notes.append(
                    f"{source.path}: states {source.rate:.4g} frames per second, and is read at "
                    f"{rate:.4g}. Only its camera's frame_rate overrides its timestamps."
                )
            if lost := (np.diff(source.numbers).round() - 1).clip(0).sum():
                self.notes.append(f"{source.path}: lacks {lost:,.0f} frames, by its timestamps.")
        return Timeline(source.numbers, 1 / rate, pacing.timings[view].phase)

    def _share_clock(self) -> None:
        """Delay videos whose timestamps start later, if their ends show that they share a clock."""
        videos = {v: s for v, s in self._sources.items() if isinstance(s, Video) and s.is_stamped}
        starts, ends = [s.start for s in videos.values()], [s.end for s in videos.values()]
        leeway = 1.5 * max(each.period for each in self.timelines.values())
        if not videos or np.ptp(starts) <= leeway:
            return
        said = f"The videos' first timestamps differ by {np.ptp(starts):,.2f} s"
        if np.ptp(ends) > leeway:
            self.notes.append(f"{said}. Each is read from 0; if one began later, give it a phase.")
            return
        self.notes.append(f"{said}, and their last agree, so they are read on one clock.")
        for view, start in zip(videos, starts, strict=True):
            self.timelines[view] = self.timelines[view]._replace(phase=start - min(starts))

    def shots(
        self, sizes: Sequence[Size], segmenter: Callable[[Picture], Mask] | None = None
    ) -> Iterator[tuple[int, list[Shot]]]:
        """Each moment's number and shots, reduced to these sizes.

        The masks are the segmenter's, or else are made by subtracting the background.
        """
        size = 3 * len(self.frames) * sum(sizes[v][0] * sizes[v][1] for v in self._sources)
        streams = {
            view: self._segmented(view, sizes[view], segmenter)
            if segmenter
            else self._subtracted(view, sizes[view], size <= HELD_BYTES)
            for view in self._sources
        }
        return self._together(streams, Shot(None))

    def pictures(self) -> Iterator[tuple[int, list[Picture | None]]]:
        """Each moment's number and pictures, of those that have their camera's size."""
        streams: dict[int, Stream] = {
            view: map(partial(_if_of_size, self._sizes[view]), each.read(self.aligned.wanted(view)))
            for view, each in self._sources.items()
        }
        return self._together(streams, None)

    def _together(
        self, streams: dict[int, Iterator[Item]], nothing: Item
    ) -> Iterator[tuple[int, list[Item]]]:
        """Each moment's number and the streams' items. They work in threads, one moment ahead."""

        def take(view: int, index: int) -> Item:
            is_there = view in streams and self.aligned.frames[view][index] != MISSING
            return next(streams[view]) if is_there else nothing

        faults = {
            int(self.aligned.frames[view].argmax()): f"{each.path}: {each.fault}"
            for view, each in self._sources.items()
            if each.fault
        }
        views = range(len(self._sizes))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            coming = pool.map(take, views, repeat(0))
            for index, moment in enumerate(self.frames):
                taken = list(coming)
                if index + 1 < len(self.frames):
                    coming = pool.map(take, views, repeat(index + 1))
                yield moment, taken
                if index in faults:
                    raise InputError(faults[index])

    def _segmented(
        self, view: int, size: Size, segmenter: Callable[[Picture], Mask]
    ) -> Iterator[Shot]:
        for picture in self._sources[view].read(self.aligned.wanted(view), size):
            if picture is None:
                yield Shot(None)
            else:
                yield self._if_resized(view, size, picture) or Shot(segmenter(picture), picture)

    def _subtracted(self, view: int, size: Size, is_held: bool) -> Iterator[Shot]:
        """One camera's shots, each by the background of its stretch of the recording."""
        source, wanted = self._sources[view], self.aligned.wanted(view)
        stretches = np.array_split(wanted, -(-len(wanted) // STRETCH))
        pools, held = stretches, {}
        if is_held:
            held = _until_fault(wanted, source.read(wanted, size))
        elif isinstance(source, Video):
            keys = [source.keys[(s[0] <= source.keys) & (source.keys <= s[-1])] for s in stretches]
            pools = keys if min(map(len, keys)) >= FEWEST_KEYS else stretches
        chosen = [np.unique(p[np.linspace(0, len(p) - 1, SAMPLES).astype(int)]) for p in pools]
        every = np.concatenate(chosen).tolist()
        sampled = map(held.get, every) if held else source.read(every, size)
        rest = source.read([frame for frame in wanted if frame not in held], size)
        pictures = chain((held[frame] for frame in wanted if frame in held), rest)
        scene = background = None
        scale = (self._sizes[view] or size)[0] / size[0]
        for stretch, frames in zip(stretches, chosen, strict=True):
            read = (_if_of_size(size, p) for p in _until_fault(frames.tolist(), sampled).values())
            if samples := _informative([each for each in read if each is not None]):
                if not (scene and any(scene.shift_in(each) for each in samples[:3])):
                    scene = Scene(samples)
                if samples := [each for each in samples if scene.is_in(each)]:
                    background = Background(samples, background)
            del read, samples
            for _ in stretch:
                if (picture := next(pictures)) is None or background is None or scene is None:
                    yield Shot(None)
                else:
                    resized = self._if_resized(view, size, picture)
                    yield resized or _shot(picture, background, scene, scale)

    def _if_resized(self, view: int, size: Size, picture: Picture) -> Shot | None:
        """The fault of a picture that could not be reduced to `size`, being of another camera's."""
        if (found := picture.shape[1::-1]) == size or not (stated := self._sizes[view]):
            return None
        words = "its pictures are {} x {} pixels, and not {} x {}".format(*found, *stated)
        return Shot(None, None, ("image_size", words))


def _if_of_size(size: Size | None, picture: Picture | None) -> Picture | None:
    return picture if picture is None or picture.shape[1::-1] == size else None


def _shot(picture: Picture, background: Background, scene: Scene, scale: float) -> Shot:
    """A picture's shot. Each of its pixels is `scale` of the camera's."""
    if _contrast(picture) < BLANK * _contrast(background.picture):
        return Shot(None, None, ("silent", "its picture is blank"))
    mask, levelled = background.separated(picture)
    if np.count_nonzero(mask) > CHANGED * mask.size and (shift := scene.shift_in(picture)):
        words = f"its picture has shifted by {scale * shift:.0f} pixels"
        return Shot(None, None, ("moved", words))
    return Shot(mask, levelled)


def _contrast(picture: Picture) -> float:
    stride = len(picture) // 32 + 1
    return float(picture[::stride, ::stride, 1].std())


def _informative(samples: list[Picture]) -> list[Picture]:
    """The samples less those that are blank, and those after the first few of a frozen picture."""
    least = BLANK * max(map(_contrast, samples), default=0)
    shown = [each for each in samples if _contrast(each) >= least]
    changes = [cv2.absdiff(a[::4, ::4], b[::4, ::4]).max() > STILL for a, b in pairwise(shown)]
    return [each for n, each in enumerate(shown) if n < 3 or any(changes[n - 3 : n])]


def _until_fault(frames: list[int], pictures: Stream) -> dict[int, Picture | None]:
    """The pictures by frame, up to any fault, which is told when the masks reach it."""
    read: dict[int, Picture | None] = {}
    with suppress(InputError):
        read.update(zip(frames, pictures, strict=False))
    return read


def _alike(*rates: float) -> bool:
    return max(rates) < 1.02 * min(rates)
