"""Videos and images of each kind, whose pictures show their own frame numbers."""

from pathlib import Path
from unittest.mock import Mock

import av
import cv2
import numpy as np
import pytest
from helpers import ROOT, assert_close, write
from PIL import Image

from camnet import InputError
from camnet.scenarios.io import videos
from camnet.scenarios.io.alignment import Pacing
from camnet.scenarios.io.decoding import Stills, Video
from camnet.sim.cameras.timing import Timing

SIZE = 64, 32
GROUND = np.random.default_rng(0).integers(0, 255, (8, 16, 3), np.uint8).repeat(4, 0).repeat(4, 1)
WITH_A_GAP = [*range(12), *range(20, 30), *range(30, 40, 2)]


def picture_of(number):
    picture = np.roll(GROUND, number, axis=1)
    picture[:8] = 255 * (number >> np.arange(64) // 8 & 1)[:, None]
    return picture


def number_in(picture):
    return int((picture[4, 4::8, 1] > 128) @ 2 ** np.arange(8))


def encode(name, codec="libx264", frames=range(40), start=0, key_every=10):
    """A video of 10 frames per second, with B-frames where the codec has them."""
    Path(name).parent.mkdir(exist_ok=True)
    options = {"g": str(key_every), "bf": "2", "b_strategy": "0", "sc_threshold": "0"}
    with av.open(name, "w") as file:
        stream = file.add_stream(codec, 10, options=options if codec == "libx264" else {"bf": "0"})
        stream.codec_context.width, stream.codec_context.height = SIZE
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for number in frames:
            frame = av.VideoFrame.from_ndarray(picture_of(number), "bgr24")
            frame.pts = start + number
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return Path(name)


def shown(video):
    """The time in tenths of a second of each sound frame, and the number that it shows."""
    read = zip(video.numbers, video.read(range(len(video.numbers))), strict=True)
    return {round(10 * n / video.rate): number_in(each) for n, each in read if each is not None}


def zero_the_middle(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2 : len(data) // 2 + len(data) // 10] = bytes(len(data) // 10)
    file.write_bytes(data)
    return file


def folder_of(timings=(), frame_rate=None):
    pacing = Pacing(timings or [Timing()] * 2, 0.1, 2, True, frame_rate)
    return videos.VideoFolder(Path("v"), ["a", "b"], [SIZE] * 2, pacing)


def numbers_by_step(folder):
    return {step: [number_in(each) for each in pictures] for step, pictures in folder.pictures()}


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.ts", "v.flv"])
def test_a_frames_time_is_its_timestamp(name):
    video = Video(encode(name, frames=WITH_A_GAP, start=500))
    assert shown(video) == {number: number for number in WITH_A_GAP} and not video.fault


@pytest.mark.parametrize("name", ["v.avi", "v.h264"])
def test_frames_that_are_stamped_in_decoding_order_are_shown_in_theirs(name):
    assert shown(Video(encode(name))) == {number: number for number in range(40)}


@pytest.mark.parametrize(("name", "codec"), [("v.avi", "mjpeg"), ("v.mp4", "libx264")])
def test_damage_loses_frames_but_no_time(name, codec):
    found = shown(Video(zero_the_middle(encode(name, codec))))
    assert 20 <= len(found) < 38 and 39 in found and [*found] == [*found.values()]


def test_damage_ends_a_stream_without_timestamps():
    (file := encode("v.mjpeg", "mjpeg")).write_bytes(file.read_bytes()[:-300])
    with pytest.raises(InputError, match="no timestamps to tell how many frames are lost"):
        list(Video(file).read(range(40)))


def test_timestamps_that_start_again_end_the_video():
    (file := encode("v.ts")).write_bytes(2 * file.read_bytes())
    assert Video(file).fault == "its timestamps go back after frame 39"


@pytest.mark.parametrize(("name", "count"), [("trimmed.mp4", 50), ("longer-sound.mkv", 60)])
def test_a_trimmed_video_and_one_with_longer_sound_are_whole(name, count):
    video = Video(ROOT / "tests/cases/video-sound-but-cut-short" / name)
    assert not video.fault and len(video.numbers) == count
    assert all(picture is not None for picture in video.read(range(count)))


@pytest.mark.parametrize(
    ("matrix", "turn"),
    [
        ([0, 1, -1, 0], lambda picture: np.rot90(picture, -1)),
        ([0, -1, 1, 0], np.rot90),
        ([-1, 0, 0, -1], lambda picture: np.rot90(picture, 2)),
        ([-1, 0, 0, 1], np.fliplr),
    ],
)
def test_a_video_is_turned_as_a_player_shows_it(matrix, turn):
    file = encode("v.mp4", frames=range(2))
    stored, data = next(Video(file).read([0])), bytearray(file.read_bytes())
    at = data.index(b"tkhd") + 44
    data[at : at + 20] = (np.insert(matrix, 2, 0) << 16).astype(">i4").tobytes()
    file.write_bytes(data)
    assert np.array_equal(next(Video(file).read([0])), turn(stored))


def test_a_playlist_is_not_followed():
    encode("other.mp4")
    with pytest.raises(InputError, match="cannot be read as a video"):
        Video(Path(write("v.mp4", "ffconcat version 1.0\nfile other.mp4\n")))


@pytest.mark.parametrize(("frames", "start"), [(range(15, 40), 0), (range(40), 70)])
def test_videos_share_a_clock_only_if_they_end_together(frames, start):
    encode("v/a.mp4")
    encode("v/b.mp4", frames=frames, start=start)
    assert numbers_by_step(folder_of()) == {number: [number] * 2 for number in frames}


def test_videos_that_are_mostly_at_half_rate_lose_no_frame():
    frames = [*range(8), *range(8, 60, 2)]
    for name in "ab":
        encode(f"v/{name}.mkv", frames=frames)
    assert numbers_by_step(folder_of()) == {number: [number] * 2 for number in frames}


def test_rates_that_override_timestamps_and_rates_that_do_not():
    encode("v/a.mp4")
    Path("v/b").mkdir()
    for number in range(4):
        cv2.imwrite(f"v/b/{number}.png", picture_of(number))
    assert numbers_by_step(folder_of(frame_rate=2)) == {5 * n: [5 * n, n] for n in range(4)}
    assert numbers_by_step(folder_of([Timing(2)] * 2)) == {5 * n: [n, n] for n in range(4)}


@pytest.mark.parametrize(("held", "decoded"), [(10**9, 100), (0, 100 + 20)])
def test_a_video_is_decoded_once_but_for_the_key_frames_of_a_long_one(monkeypatch, held, decoded):
    for name in "ab":
        encode(f"v/{name}.mp4", frames=range(100), key_every=5)
    frames, decode = [], Video._decoded
    monkeypatch.setattr(videos, "HELD_BYTES", held)
    monkeypatch.setattr(videos, "Background", Mock(return_value=None))
    monkeypatch.setattr(
        Video, "_decoded", lambda *given: (frames.append(0) or f for f in decode(*given))
    )
    assert len(list(folder_of().shots([SIZE] * 2))) == 100 and len(frames) == 2 * decoded


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_an_image_is_turned_as_its_exif_says(orientation):
    Path("c").mkdir()
    (exif := Image.Exif())[0x0112] = orientation
    stored = np.rot90(picture_of(77), {3: 2, 6: 1, 8: 3}[orientation])
    Image.fromarray(stored).save("c/0.jpg", exif=exif)
    assert number_in(next(Stills(Path("c"), SIZE).read([0]))) == 77


@pytest.mark.parametrize("name", ["0.png", "0.tif"])
@pytest.mark.parametrize("channels", [[0], [0, 1, 2]])
@pytest.mark.parametrize("gain", [257, 16, 4])
def test_images_of_16_bits_keep_their_contrast(name, channels, gain):
    Path("c").mkdir()
    cv2.imwrite(f"c/{name}", gain * picture_of(77)[..., channels].astype(np.uint16))
    found = next(Stills(Path("c"), SIZE).read([0]))
    assert_close(found[..., channels].astype(int), picture_of(77)[..., channels], 1.5)


def test_a_video_whose_tags_are_not_utf8_is_read():
    file = encode("v.mp4")
    data = file.read_bytes()
    assert b"VideoHandler" in data
    file.write_bytes(data.replace(b"VideoHandler", "VidéoHandler".encode("latin-1")))
    assert shown(Video(file)) == {number: number for number in range(40)}
