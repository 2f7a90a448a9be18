"""The benchmark of `regional`: its growth, its accuracy beside `mixture` and under faults; city."""

import time
from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from camnet.experiments.benchmarks.harness import (
    Bench,
    Keys,
    Row,
    in_fresh_process,
    seconds,
    table,
    tracking_alone,
)
from camnet.experiments.formatting import TextTable
from camnet.experiments.results.run import Result
from camnet.experiments.run import run
from camnet.experiments.streaming import stream
from camnet.scenarios.load import load
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.network.channel import SIZE

SPACING, VIEW, PEOPLE_PER_CAMERA, STEPS, SEEDS = 20, 28, 4, 80, 5
CITIES = ("points", 32, 30), ("boxes", 32, 30), ("points", 32, 10), ("points", 100, 10)


def grid(side: int, keys: Keys | None = None) -> Scenario:
    """Return `side`² cameras with square views that overlap, each linked to the eight around it."""
    places = SPACING * (np.argwhere(np.ones((side, side))) + 0.5)
    corners = VIEW / 2 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    site = {
        "area.bounds": [0, 0, SPACING * side, SPACING * side],
        "cameras": [{"position": at.tolist(), "polygon": (at + corners).tolist()} for at in places],
        "network.topology": "overlap",
        "targets.count": PEOPLE_PER_CAMERA * side**2,
        "time.steps": STEPS,
        "tracker": {"kind": "regional", "births": True},
    }
    return load(site, keys)


def regional(bench: Bench) -> Iterator[TextTable]:
    """Measure the cost per camera as a grid grows, and the accuracy on 64 cameras."""
    yield table("regional on a 20 m grid, per camera and step", _growth())
    yield table(f"64 cameras and 256 people for 20 s, over {SEEDS} seeds", _accuracy())


def city(bench: Bench) -> Iterator[TextTable]:
    """Measure `city` beside real time, and its cost per camera at ten times its size."""
    rows = (in_fresh_process(_city, *each) for each in CITIES)
    yield table("city, from world to metrics, with no tracks kept", rows)


def _growth() -> Iterator[Row]:
    sides, steps = (8, 16, 32), 40
    trackers = [tracking_alone(grid(side, {"time.steps": steps}), 1) for side in sides]
    sent = [track()[0][:, SIZE].sum() for track in trackers]
    taken = np.median([[1e6 * seconds(track) for track in trackers] for _ in range(3)], axis=0)
    for side, microseconds, size in zip(sides, taken, sent, strict=True):
        scans = side**2 * steps
        yield {"cameras": side**2, "µs": microseconds / scans, "bytes": size / scans}


def _accuracy() -> Iterator[Row]:
    down = [{"camera": f"c{n}", "start": 5, "end": 15} for n in range(3, 64, 10)]
    cases: dict[str, Keys] = {
        "mixture": {"tracker.kind": "mixture"},
        "regional": {},
        "20% loss": {"network.loss": 0.2},
        "20% loss, one round": {"network.loss": 0.2, "tracker.rounds": 1},
        "a tenth down for 10 s": {"network.outages": down},
        "no links": {"tracker.rounds": 0},
    }
    for name, keys in cases.items():
        results = [run(grid(8, keys), seed) for seed in range(SEEDS)]
        means = {
            metric: np.mean([each.summary[metric] for each in results])
            for metric in ("mota", "idf1", "id_switches")
        }
        yield {"": name} | means | {"duplicates": f"{np.mean([*map(_duplicates, results)]):.2%}"}


def _duplicates(result: Result) -> float:
    """The share of the answer's rows whose nearest person has a nearer row, within the radius."""
    assert result.truth is not None
    answer, truth = (
        each[["x", "y", "time"]] * [1, 1, 1e3] for each in (result.trajectories, result.truth)
    )
    distances, nearest = KDTree(truth).query(answer)
    nearest = nearest[distances < result.summary["radius"]]
    return (len(nearest) - len(set(nearest))) / len(answer)


def _city(source: str, side: int, duration: int) -> Row:
    """Time `city` with `side`² cameras and ten people for each, for so many seconds."""

    def sized(side: int, duration: int) -> Scenario:
        site = {"layout.count": side**2, "area.bounds": [0, 0, SPACING * side, SPACING * side]}
        keys = {"targets.count": 10 * side**2, "time.steps": 4 * duration, "sensing.source": source}
        return load("city", site | keys)

    stream(sized(4, 2))
    begun = time.perf_counter()
    mota = stream(sized(side, duration))["mota"]
    taken = time.perf_counter() - begun
    size = {"of": source, "cameras": side**2, "simulated seconds": duration}
    cost = {"µs per camera and step": 1e6 * taken / (4 * duration * side**2)}
    return size | cost | {"times real time": duration / taken, "MOTA": mota}
