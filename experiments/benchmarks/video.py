"""The benchmark from pictures to tracks: its speed, and its scores on real and rendered video."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from camnet.experiments.benchmarks.harness import Bench, Keys, Row, seconds, table
from camnet.experiments.benchmarks.terrace import REGION, TERRACE
from camnet.experiments.detect import SimulatedMasks, detect
from camnet.experiments.formatting import TextTable
from camnet.experiments.run import run, track
from camnet.scenarios.io.background import Picture
from camnet.scenarios.load import load
from camnet.scenarios.schema.scenario import Scenario, Silhouettes

TIMES: dict[tuple[int, int], Keys] = {
    (360, 288): {"step": 0.04, "steps": 1500},
    (1920, 1080): {"steps": 100},
}
"""The `[time]` of the rendered videos of each size."""


def video(bench: Bench) -> Iterator[TextTable]:
    """Measure the MODA and the speed on rendered videos, and the scores on Terrace's images."""
    rows = (_rendered(size, time, Path(bench.new_folder())) for size, time in TIMES.items())
    yield table("Four videos of six people", rows)
    if TERRACE.is_dir():
        site = load(TERRACE / "scenario.toml", {"metrics.region": REGION})
        people = detect(site, videos=TERRACE / "frames", truth=TERRACE / "truth.csv").summary
        site = load(site, {"time.step": 0.04, "metrics.radius": 1})
        tracks = track(site, videos=TERRACE / "frames", truth=TERRACE / "identities.csv").summary
        row = {"total error rate": people["ter"], "MOTA": tracks["mota"], "IDF1": tracks["idf1"]}
        yield table("Terrace's images", [row])


def _rendered(size: tuple[int, int], time: Keys, folder: Path) -> Row:
    clean = render_videos(courtyard(size, {"time": time}), folder)
    true = run(clean)
    assert true.truth is not None
    truth = true.truth.assign(frame=(true.truth["time"] / clean.time.step).round())
    found = detect(clean, videos=folder, truth=truth.drop(columns="time"))
    taken = min(seconds(track, clean, videos=folder) for _ in range(2))
    return {
        "pixels": "{} × {}".format(*size),
        "MODA, true masks": true.summary["moda"],
        "MODA, videos": found.summary["moda"],
        "frames a second, to tracks": time["steps"] / taken,
    }


def courtyard(size: tuple[int, int], keys: Keys) -> Scenario:
    """Return a scenario of six people in a 10 m square, with a camera beyond each corner."""
    corners = (-2, -2), (12, -2), (12, 12), (-2, 12)
    optics = {"angle": 65, "height": 3, "tilt": 15, "image_size": size}
    cameras = [{"position": at, "heading": 45 + 90 * n} | optics for n, at in enumerate(corners)]
    site = {"area.bounds": [0, 0, 10, 10], "cameras": cameras, "targets.count": 6}
    return load(load("plaza", site | {"tracker.kind": "mixture"}), keys)


def render_videos(scenario: Scenario, folder: Path) -> Scenario:
    """Write each camera's video, with exposure steps, shadows and noise.

    Returns the scenario whose flawless masks they show.
    """
    clean = scenario.model_copy(update={"silhouettes": Silhouettes()})
    shaded = scenario.model_copy(update={"silhouettes": Silhouettes(shadows=0.7)})
    steps, random = range(scenario.time.steps or 0), np.random.default_rng(0)
    writers: dict[int, tuple[cv2.VideoWriter, Picture, Picture, Picture]] = {}
    frames = zip(*(SimulatedMasks(each).masks(steps) for each in (clean, shaded)), strict=True)
    for (step, masks), (_, shadows) in frames:
        for view, (mask, shadow) in enumerate(zip(masks, shadows, strict=True)):
            assert mask is not None and shadow is not None
            if view not in writers:
                file, size = folder / f"{scenario.cameras[view].name}.mp4", mask.shape[::-1]
                codec, rate = cv2.VideoWriter.fourcc(*"mp4v"), 1 / scenario.time.step
                ground, clothes = _texture(size, 110, 190, random), _texture(size, 10, 130, random)
                noise = random.normal(0, 4, (2 * size[1], size[0], 3)).astype(np.float32)
                writer = cv2.VideoWriter(str(file), codec, rate, size)
                writers[view] = writer, ground, clothes, noise
            writer, ground, clothes, noise = writers[view]
            lit = np.where(shadow[..., None], np.float32(0.7), np.float32(1)) * ground
            gain = (1.0, 0.7, 1.3, 0.85)[(view + 5 * step // len(steps)) % 4]
            picture = gain * np.where(mask[..., None], clothes, lit)
            picture += noise[random.integers(len(mask)) :][: len(mask)]
            writer.write(picture.clip(0, 255).astype(np.uint8))
    for writer, *_ in writers.values():
        writer.release()
    return clean


def _texture(size: tuple[int, ...], low: int, high: int, random: np.random.Generator) -> Picture:
    patches = random.uniform(low, high, (40, 60, 3)).astype(np.float32)
    return cv2.resize(patches, size, interpolation=cv2.INTER_NEAREST)
