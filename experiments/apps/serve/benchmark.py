"""The benchmarks of deployment: real nodes beside the simulator's, their faults, and counts."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from camnet.experiments.apps.serve.broker import Broker, topic
from camnet.experiments.apps.serve.messages import messages_of
from camnet.experiments.apps.serve.rehearsal import SETTINGS, Rehearsal
from camnet.experiments.apps.serve.service import Complaints, Service
from camnet.experiments.benchmarks.harness import DATA, Bench, Keys, Row, seconds, skipped, table
from camnet.experiments.benchmarks.real_boxes import CROWDED
from camnet.experiments.formatting import TextTable
from camnet.experiments.live import LiveTracker
from camnet.experiments.results.run import Result
from camnet.experiments.run import run, track
from camnet.experiments.score import score
from camnet.scenarios.load import load
from camnet.sim.network.channel import HEADER

SIXTEEN = {"layout.count": 16, "area.bounds": [0, 0, 80, 80], "targets.count": 150}
STRIKE, OUTAGE = 20.0, 5.0
"""Seconds into a replay at which a fault begins, and for which it lasts."""


class Restartable(Rehearsal):
    """Its broker saves its sessions each second. Root stays root, or it could not write them."""

    settings = (
        SETTINGS + "persistence true\nautosave_interval 1\npersistence_location {2}/\nuser root\n"
    )


def nodes(bench: Bench) -> Iterator[TextTable]:
    """Replay to real processes, and compare with the simulator's prediction; then break them."""
    sites = {
        f"16 cameras' {source}": run(load("city", SIXTEEN | {"sensing.source": source}))
        for source in ("points", "boxes")
    }
    if DATA.is_dir():
        sites["CMC2"] = _tracked("CMC2", {"tracker.kind": "regional"})
    rows = []
    for name, result in sites.items():
        real = _played(result, 0)
        predicted = _scores(result, result.trajectories), result.summary["bytes_sent"]
        for by, (scores, sent) in {"simulator": predicted, "processes": real[:2]}.items():
            rows.append({"site": name, "by": by} | scores | {"kB sent": sent / 1000})
    yield table("regional, simulated and with a process for each camera", rows)
    if not DATA.is_dir():
        yield skipped("the faults")
        return

    def kill(site: Rehearsal) -> None:
        site.nodes["c1"].kill()
        time.sleep(OUTAGE)
        site.start_nodes(["c1"])

    def stop_broker(site: Rehearsal) -> None:
        site.broker.kill()
        time.sleep(OUTAGE)
        site.start_broker()

    cases: dict[str, Keys] = {
        "none": {},
        "kill -9 a node, and restart it 5 s later": {"fault": kill},
        "stop the broker for 5 s": {"fault": stop_broker},
        "repeat every message, and delay a fifth of the frames": {"jumbles": True},
    }
    played = {name: _played(sites["CMC2"], 1, **how) for name, how in cases.items()}
    rows = [{"fault": name} | scores | more for name, (scores, _, more) in played.items()]
    counts: Any = sites["CMC2"].counts
    rows.append({"fault": "none, simulated", "crossings": counts.sum(numeric_only=True).sum()})
    yield table("Faults in a replay of CMC2 to four nodes, with ten random lines", rows)


def serving(bench: Bench) -> Iterator[TextTable]:
    """Time the steps of one service for a whole site, and count over ten random lines."""
    rows = []
    for name in CROWDED if DATA.is_dir() else ():
        result = _tracked(name, {})
        service = Service(LiveTracker(result.scenario), _ignore, Complaints(_ignore))
        taken = [(when, seconds(service.take, text)) for when, _, text in messages_of(result)]
        steps = 1000 * pd.DataFrame(taken).groupby(0)[1].sum().iloc[10:]
        errors = {key: result.summary[key] for key in ("count_error", "dwell_error")}
        timing = {"ms a step": steps.median(), "99th percentile": steps.quantile(0.99)}
        rows.append({"recording": name} | timing | errors)
    yield table("One service for all the cameras", rows) if rows else skipped("serving")


def _tracked(name: str, keys: Keys) -> Result:
    """With ten random lines, and the area's quarters as zones."""
    file, detections, truth = CROWDED[name]
    low, high = np.reshape(load(file).area.bounds, (2, 2))
    ends = np.random.default_rng(0).uniform(low, high, (10, 2, 2)).tolist()
    square = np.array([[0, 0], [0, 1], [1, 1], [1, 0]])
    quarters = (low + (high - low) * (square[:, None] + square) / 2).tolist()
    lines = [{"name": f"line {n}", "points": each} for n, each in enumerate(ends)]
    zones = [{"name": f"zone {n}", "polygon": each} for n, each in enumerate(quarters)]
    scenario = load(file, keys | {"area.lines": lines, "area.zones": zones})
    return track(scenario, detections, truth=truth)


def _scores(result: Result, tracks: pd.DataFrame) -> Row:
    assert result.truth is not None
    found = score(result.truth, tracks[["time", "target", "x", "y"]], scenario=result.scenario)
    return {"MOTA": found["mota"], "IDF1": found["idf1"]}


def _played(
    result: Result,
    speed: float,
    fault: Callable[[Rehearsal], None] | None = None,
    jumbles: bool = False,
) -> tuple[Row, int, Row]:
    """The scores of a replay to real nodes, the bytes between them, and how they carried on."""
    name, frames = result.scenario.name, list(messages_of(result))
    outputs, sent = list[tuple[float, Any]](), set[tuple[str, bytes]]()
    if jumbles:  # a fifth of the frames are late by up to three steps
        late = np.random.default_rng(0).uniform(-12, 3, len(frames)).clip(0)
        delayed = zip(late * result.scenario.time.step, frames, strict=True)
        frames = 2 * [(when + delay, camera, text) for delay, (when, camera, text) in delayed]

    def admit(sender: str, message: bytes) -> None:
        if message.startswith(b"{"):
            outputs.append((time.monotonic(), json.loads(message)))
        elif (sender, message) not in sent:
            sent.add((sender, message))
            if jumbles:
                threading.Timer(0.3, own.publish, [topic(name, "nodes", sender), message]).start()

    topics = topic(name, "tracks"), topic(name, "nodes") + "/+"
    quiet = Complaints(_ignore).add
    with Restartable(result.scenario, _ignore) as site, Broker(site.url, quiet, *topics) as own:
        own.admit, begun = admit, time.monotonic()
        own.wait_until_sent(10)
        strike = threading.Timer(STRIKE, fault or _ignore, [site])
        strike.start()
        for when, camera, message in sorted(frames):
            time.sleep(max(begun + when - time.monotonic(), 0) if speed else 0)
            own.publish(topic(name, "detections", camera), message)
        while not outputs or time.monotonic() < outputs[-1][0] + 6:
            time.sleep(0.2)
        strike.cancel()
        site.stop_nodes()
        time.sleep(0.5)
    tracks = pd.DataFrame([m | track for _, m in outputs for track in m["tracks"]])
    tracks = tracks.drop_duplicates(["time", "target"])
    bytes_sent = sum(HEADER + len(message) for _, message in sent)
    return _scores(result, tracks), bytes_sent, _continuity(outputs, tracks) if speed else {}


def _continuity(outputs: list[tuple[float, Any]], tracks: pd.DataFrame) -> Row:
    """Two like crossings within 1 s are doubled, if their tracks were then within 0.2 m."""
    events = pd.DataFrame([e for _, m in outputs for e in m["events"] if "line" in e]).reset_index()
    pairs = events.merge(events, on=["line", "event"]).query("index_x < index_y")
    pairs = pairs[abs(pairs["time_x"] - pairs["time_y"]) <= 1]
    places = tracks.set_index(["time", "target"])[["x", "y"]]
    one, other = (
        places.reindex(pd.MultiIndex.from_frame(pairs[["time_x", each]]))
        for each in ("target_x", "target_y")
    )
    doubled = int((np.hypot(*(one.to_numpy() - other.to_numpy()).T) < 0.2).sum())
    end = tracks["time"].max() - 2  # the last steps wait until the feed is seen to have ended
    pause = np.diff([when for when, message in outputs if message["time"] < end]).max()
    return {"longest pause, s": pause, "crossings": len(events), "doubled": doubled}


def _ignore(_: object) -> None:
    pass
