"""Decoding one camera's pictures: a video file, with its frames' times, or a folder of images."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from camnet.scenarios.io.background import Picture
from camnet.scenarios.io.masks import check_size, images_by_frame, read_image
from camnet.scenarios.limits import MAX_ROWS, refuse_over
from camnet.sim.arrays import Floats
from camnet.sim.errors import InputError

Size = tuple[int, int]

RAW = ("h264", "hevc", "m4v", "mpegvideo", "mjpeg", "mpjpeg", "jpeg_pipe")
"""FFmpeg's names for streams without a container, which have no timestamps."""
CONTAINERS = ("mov", "matroska", "avi", "mpegts", "mpeg", "asf", "flv", "ogg", "mxf", "dhav")
OPTIONS = {
    "format_whitelist": ",".join(RAW + CONTAINERS),  # no playlists, which open other files
    "protocol_whitelist": "file",
    "fflags": "+sortdts+genpts",  # an AVI is read by its index, which keeps time across damage
}
WHOLE = 0.95
"""A video that lasts less than this share of what its header states was cut short."""
LENIENT: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}
"""PyAV 18, the last for Python 3.11, otherwise refuses a video whose title is not UTF-8."""


class Video:
    """A video file. Opening it lists its packets, which takes no decoding."""

    def __init__(self, path: Path, size: Size | None = None) -> None:
        self.path, self._size = path, size
        self.fault: str | None = None
        """Why its frames end early, if they do."""
        with self._opened() as file:
            stream = _stream_of(file)
            self.is_stamped = file.format.name not in RAW
            stamps, is_key, is_shown = self._packets(file).T
            is_reordered, stated = stream.codec_context.has_b_frames, stream.codec_context.framerate
            self._is_counted = is_reordered and file.format.name in (*RAW, "avi", "asf")
            """Whether packets are stamped in decoding order, so that frames take stamps in turn."""
        times = np.unique(stamps[is_shown > 0])
        if not len(times):
            raise InputError(f"{path}: cannot be read as a video")
        self._frames = np.where(is_shown, times.searchsorted(stamps), -1)  # of each packet
        self._first = int(is_key.argmax())  # the packets before it cannot be decoded
        self.keys = np.unique(self._frames[is_key * is_shown > 0])
        """The frames that can be decoded alone."""
        period = _period(np.diff(times)) if len(times) > 1 else 1.0
        self.start, self.end = float(times[0]), float(times[-1])
        self.numbers = (times - self.start) / period
        """Each frame's time since the first, in units of the usual time between frames."""
        self.rate = 1 / period if self.is_stamped else float(stated or 0) or None

    def _opened(self) -> InputContainer:
        try:
            return av.open(str(self.path.resolve()), container_options=OPTIONS, **LENIENT)
        except av.FFmpegError:
            raise InputError(f"{self.path}: cannot be read as a video") from None

    def _packets(self, file: InputContainer) -> Floats:
        """For each video packet: its time, whether it is a key frame, and whether it is shown."""
        stream, rows, end, last = _stream_of(file), list[tuple[float, bool, bool]](), 0.0, -np.inf
        is_avi = file.format.name == "avi"  # which states only the order of decoding
        for packet in _demuxed(file):
            stamp = packet.dts if is_avi or packet.pts is None else packet.pts
            time = float((stamp or 0) * packet.time_base)
            end = max(end, time + float((packet.duration or 0) * packet.time_base))
            if packet.stream_index != stream.index:
                continue
            if not self.is_stamped:
                time = len(rows)
            elif stamp is None:
                time = last + 1 / float(stream.guessed_rate or 25) if rows else 0
            elif packet.is_keyframe and time < last:
                self.fault = f"its timestamps go back after frame {len(rows) - 1:,}"
                break
            last = max(last, time)
            rows.append((time, packet.is_keyframe, not packet.is_discard))
            refuse_over(len(rows), MAX_ROWS, "frames", f"split {self.path}")
        # Sound may outlast the pictures, so the header is compared with the end of all streams.
        stated = (file.duration or 0) / av.time_base
        if is_avi:
            stated = float(stream.frames * (stream.time_base or 0))
        if self.is_stamped and end < WHOLE * stated - 0.2 and not self.fault:
            self.fault = f"is cut short or damaged at {end:,.1f} s of {stated:,.1f} s"
        return np.array(rows, float).reshape(-1, 3)

    def read(self, frames: Sequence[int], reduced: Size | None = None) -> Iterator[Picture | None]:
        """The picture at each of these ascending indices of `numbers`, or None if it is damaged.

        Those of the right size are scaled to the `reduced` one.
        """
        decoded, converter = self._decoded(set(frames)), VideoReformatter()
        index, frame, turn = -1, None, None
        for wanted in frames:
            while index < wanted:
                index, frame = next(decoded, (len(self.numbers), None))
            if frame is None or index != wanted:
                yield None
                continue
            turn = _display_matrix(frame) if turn is None else turn
            order = -1 if _is_sideways(turn) else 1
            size = (frame.width, frame.height)[::order]
            check_size(self.path, size, self._size if wanted == frames[0] else None)
            width, height = (reduced if reduced and size == self._size else size)[::order]
            how = None if width == frame.width else "AREA"
            scaled = converter.reformat(frame, width, height, "bgr24", interpolation=how)
            yield _turned(scaled.to_ndarray(), turn)

    def _decoded(self, wanted: set[int]) -> Iterator[tuple[int, av.VideoFrame]]:
        """The sound frames, with their indices. Damage spoils all up to the next key frame."""
        are_keys, is_sound = wanted.issubset(self.keys.tolist()), True
        pending: list[int] = []
        with self._opened() as file:
            stream = _stream_of(file)
            decoder = stream.codec_context
            if decoder.name == "mjpeg":  # which otherwise hides damage
                decoder.options = {"err_detect": "explode"}
            packets = zip(self._frames.tolist(), _demuxed(file, stream), strict=False)
            for number, (index, packet) in enumerate(packets):
                if number < self._first or (are_keys and index not in wanted):
                    continue
                packet.pts = index  # which the decoder hands on to the packet's frame
                try:
                    frames = decoder.decode(packet)
                    if are_keys or number == len(self._frames) - 1:
                        frames += decoder.decode(None)
                        decoder.flush_buffers()
                except av.FFmpegError:
                    frames, is_sound = [], False
                if self._is_counted:
                    pending.append(index)
                for frame in frames:
                    if frame.key_frame:
                        is_sound, pending = True, [n for n in pending if n >= (frame.pts or 0)]
                    shown = pending.pop(0) if pending else frame.pts
                    is_sound &= not frame.is_corrupt
                    if is_sound and shown is not None:
                        yield shown, frame
                if not (is_sound or self.is_stamped):
                    raise InputError(
                        f"{self.path}: is damaged at frame {index:,}, and has no timestamps to "
                        "tell how many frames are lost"
                    )


def _period(gaps: Floats) -> float:
    """The time between frames at a video's full rate, which it may keep for only a part of it."""
    short, usual = np.quantile(gaps, [0.1, 0.5], method="lower")
    if usual < 4.5 * short and np.quantile(abs(gaps / short - (gaps / short).round()), 0.9) < 0.1:
        usual = short
    return float(gaps[abs(gaps / usual - 1) < 0.5].mean())  # since timestamps are rounded


def _stream_of(file: InputContainer) -> av.VideoStream:
    stream = file.streams.best("video")
    if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
        raise InputError(f"{Path(file.name).name}: has no pictures that can be decoded")
    return stream


def _demuxed(file: InputContainer, *streams: av.VideoStream) -> "Iterator[av.Packet[Any]]":
    """The packets of these streams, or of all, as far as the file can be read."""
    with suppress(av.FFmpegError, IndexError):  # the latter is for a stream that appears midway
        yield from (packet for packet in file.demux(*streams) if packet.size)


def _display_matrix(frame: av.VideoFrame) -> Picture:
    """The 2 × 2 matrix that takes a stored pixel's (x, y), as a row, to where it is shown."""
    stated = frame.side_data.get("DISPLAYMATRIX")
    return np.frombuffer(bytes(stated), np.int32).reshape(3, 3)[:2, :2] if stated else np.eye(2)


def _is_sideways(matrix: Picture) -> bool:
    return bool(abs(matrix[0, 1]) > abs(matrix[0, 0]))


def _turned(picture: Picture, matrix: Picture) -> Picture:
    """A picture after the quarter turns and reflections of a display matrix."""
    if _is_sideways(matrix):
        picture, matrix = picture.swapaxes(0, 1), matrix[::-1]
    across, down = np.where(matrix.diagonal() < 0, -1, 1)
    return np.ascontiguousarray(picture[::down, ::across])


class Stills:
    """A folder of images that are named by their frames, which is read as a `Video` is."""

    is_stamped, rate, fault = False, None, None

    def __init__(self, path: Path, size: Size | None = None) -> None:
        files = images_by_frame(path, "pictures")
        self.path, self._size, self._files = path, size, list(files.values())
        self.numbers = np.array([*files])

    def read(self, frames: Sequence[int], reduced: Size | None = None) -> Iterator[Picture | None]:
        """The picture at each of these indices of `numbers`. The first must be of its size."""
        for index in frames:
            picture = _levels(file := self._files[index])
            check_size(file, picture.shape[1::-1], self._size if index == frames[0] else None)
            if picture.dtype != np.uint8:
                black, span = self._window
                picture = ((picture - black) * (255 / span)).round().clip(0, 255).astype(np.uint8)
            if reduced and picture.shape[1::-1] == self._size:
                picture = cv2.resize(picture, reduced, interpolation=cv2.INTER_AREA)
            yield picture

    @cached_property
    def _window(self) -> tuple[float, float]:
        """The lowest level and the span of levels to keep, of images with more than 8 bits.

        Sensors often fill only 10 to 14 of the bits, and thermal ones a narrow band of those.
        """
        few = self._files[:: len(self._files) // 3 + 1]
        low, high = np.percentile(np.concatenate([_levels(f).ravel() for f in few]), [0.1, 99.9])
        full = 2.0 ** np.ceil(np.log2(max(high, 1)))
        span = np.clip(4 * (high - low), full / 8, full)
        return float(np.clip((low + high - span) / 2, 0, full - span)), float(span)


def _levels(file: Path) -> Picture:
    """An image's blue, green and red, with as many bits as the file has."""
    image = read_image(file)
    if image.mode[0] in "IF":
        return np.dstack([np.nan_to_num(np.asarray(image, np.float32))] * 3)
    if image.format in ("PNG", "TIFF"):  # of whose colours Pillow keeps only the upper 8 bits
        deep = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        if deep is not None:
            return deep
    return cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2BGR)
