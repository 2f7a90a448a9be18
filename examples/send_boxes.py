"""Find the people in a video or a stream, and print the messages that `camnet serve` takes.

    pip install '.[video]' torch torchvision transformers timm
    python examples/send_boxes.py c0.mp4 c0 | camnet serve one-camera.toml
    python examples/send_boxes.py rtsp://... c0 | mosquitto_pub -l -q 1 -t camnet/site/detections/c0

A file's frames are stamped with its own times. A stream's are stamped with this computer's clock,
and only the latest is looked at, so that a slow detector does not fall behind.
"""

import argparse
import json
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import av

Frames = Iterator[tuple[float, av.VideoFrame]]


def file_frames(video: av.container.InputContainer, period: float) -> Frames:
    """A frame in each `period`, with its time since the first."""
    first, due = None, 0.0
    for frame in video.decode(video=0):
        first = frame.time if first is None else first
        if (seconds := round(frame.time - first, 6)) >= due - 1e-6:
            due = (round(seconds / period, 3) // 1 + 1) * period
            yield seconds, frame


def stream_frames(video: av.container.InputContainer, period: float) -> Frames:
    """The latest frame, at most once in each `period`, with the time at which it came."""
    latest: deque[tuple[float, av.VideoFrame]] = deque(maxlen=1)
    stamped = ((time.time(), frame) for frame in video.decode(video=0))
    (reader := threading.Thread(target=latest.extend, args=[stamped], daemon=True)).start()
    while reader.is_alive() or latest:
        due = time.monotonic() + period
        if latest:
            yield latest.pop()
        time.sleep(max(due - time.monotonic(), 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", help="a video file, or a stream's URL")
    parser.add_argument("camera", help="its name in the scenario")
    parser.add_argument("--model", default="facebook/detr-resnet-50", help="a hub name or a folder")
    parser.add_argument("--period", type=float, default=0.25, help="the seconds between frames")
    options = parser.parse_args()

    from transformers import pipeline

    detector = pipeline("object-detection", options.model, model_kwargs={"use_safetensors": True})
    frames = file_frames if Path(options.source).is_file() else stream_frames
    with av.open(options.source) as video:
        for seconds, frame in frames(video, options.period):
            boxes = []
            for each in detector(frame.to_image(), threshold=0.5):
                left, top, right, bottom = each["box"].values()
                if each["label"] == "person":
                    boxes.append([left, top, right - left, bottom - top, round(each["score"], 3)])
            print(
                json.dumps({"time": seconds, "camera": options.camera, "boxes": boxes}), flush=True
            )


if __name__ == "__main__":
    try:
        main()
    except (av.FFmpegError, OSError) as error:  # a URL may hold a password, so it is not repeated
        sys.exit(f"the video or the model cannot be read: {error.strerror or error}")
