"""Nodes that exchange real messages: in threads, and as processes with a Mosquitto."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close

import camnet
from camnet.experiments.apps.serve import links, transports
from camnet.experiments.apps.serve.messages import messages_of
from camnet.experiments.apps.serve.node import LiveNode
from camnet.experiments.apps.serve.rehearsal import MOSQUITTO
from camnet.experiments.apps.serve.service import Complaints, NodeService
from camnet.sim.network.channel import HEADER
from camnet.sim.network.messages import decode, encode

SITE = {"layout.count": 4, "area.bounds": [0, 0, 40, 40], "targets.count": 40, "time.steps": 40}
SITE |= {"area.lines": [{"name": f"{x}", "points": [[x, 0], [x, 40]]} for x in range(16, 25)]}
CASES = {
    "points": {},
    "relayed": {"network.topology": "line"},
    "boxes": {"sensing.source": "boxes"},
    "features": {"sensing.feature_quality": 0.8, "sensing.feature_length": 8},
}


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(links, "DEADLINE", 20)
    monkeypatch.setattr(transports, "DEADLINE", 0.5)


def simulated(keys=None):
    return camnet.run(camnet.load("city", SITE | (keys or {})))


def deployed(result, meddle=lambda sender, packed: [packed], frames=None):
    """The nodes' output, their complaints, and the bytes that they sent."""
    names, lines, sent = [camera.name for camera in result.scenario.cameras], [], []
    complaints, frames = Complaints(str), frames or list(messages_of(result))

    def node_of(name):
        def send(packed):
            sent.append(HEADER + len(packed))
            for each in meddle(name, packed):
                for other in nodes[name].neighbours:
                    nodes[other].channel.put(names.index(name), each)

        return LiveNode(result.scenario, name, 1.0, send, complaints.add)

    def work(name):
        service = NodeService(nodes[name], lines.append, complaints)
        for message in (message for _, camera, message in frames if camera == name):
            service.take(message, name)
        service.close()

    nodes = {name: node_of(name) for name in names}
    with ThreadPoolExecutor(len(names)) as threads:
        list(threads.map(work, names))
    return [json.loads(line) for line in lines], complaints.counts, sum(sent)


def tracks_in(lines):
    return pd.DataFrame([line | track for line in lines for track in line["tracks"]])


def assert_like(result, lines):
    found = tracks_in(lines)[["time", "target", "x", "y"]]
    scores = camnet.score(result.trajectories[found.columns], found, radius=0.05)
    assert min(scores["mota"], scores["idf1"]) > 0.98


def crossings_in(lines):
    events = Counter(event["event"] for line in lines for event in line["events"])
    return [events["forward"], events["backward"]]


@pytest.mark.parametrize("case", CASES)
def test_nodes_give_the_tracks_counts_and_bytes_of_the_simulator(case):
    lines, complaints, sent = deployed(result := simulated(CASES[case]))
    assert_like(result, lines)
    assert not complaints and not tracks_in(lines).duplicated(["time", "target"]).any()
    assert crossings_in(lines) == result.counts.iloc[:, 1:].sum().tolist() != [0, 0]
    assert sent == pytest.approx(result.summary["bytes_sent"], rel=0.2)


def test_no_two_people_share_a_name_in_real_boxes(data):
    scenario = camnet.load(data / "cmc/rig.toml", {"tracker.kind": "regional"})
    tracks = camnet.track(scenario, data / "cmc/cmc2/faster-rcnn").tracks
    assert tracks.duplicated(["time", "target"]).mean() < 0.002


@pytest.mark.parametrize(
    ("keys", "source"), [({}, "boxes"), ({"sensing.source": "points"}, "points")]
)
def test_calibrated_nodes_take_boxes_unless_told_otherwise(data, keys, source):
    reseeded = camnet.load(camnet.load(data / "cmc/rig.toml", keys), {"seed": 1})
    node = LiveNode(reseeded, "c1", 1.0, print, print)
    assert node.scenario.sensing.source == source


def test_repeats_a_wrong_timestamp_and_epoch_times_change_nothing():
    frames = []
    for number, (_, camera, text) in enumerate(messages_of(result := simulated())):
        (message := json.loads(text))["time"] += 1.8e9
        frames += [(0, camera, json.dumps(message).encode())] * (1 + (number == 50))
        if number == 60:
            frames.append((0, camera, json.dumps(message | {"time": 1.9e9}).encode()))
    lines, complaints, _ = deployed(result, lambda _, packed: [packed, packed], frames)
    assert_like(result, [line | {"time": line["time"] - 1.8e9} for line in lines])
    assert complaints["refused messages"] == 1 and complaints["late messages"] > 0


def spoilt(value, random):
    """The same, with one part made wrong."""
    if isinstance(value, dict):
        return {key: spoilt(each, random) for key, each in value.items()}
    if isinstance(value, tuple) and value and random.random() < 0.9:
        at = random.integers(len(value))
        return (*value[:at], spoilt(value[at], random), *value[at + 1 :])
    wrong = [None, "x", -1, 2**62, (), np.ones((3, 2))]
    if isinstance(value, np.ndarray):
        wrong += [value[1:], value[..., 1:], value * np.nan, -value, value[::-1], value * 1e9] * 3
    return wrong[random.integers(len(wrong))]


@pytest.mark.parametrize("case", ["points", "boxes", "features"])
def test_malformed_messages_of_a_neighbour_are_counted(case):
    random = np.random.default_rng(0)

    def meddle(sender, packed):
        *envelope, message = decode(packed)
        return [encode((*envelope, spoilt(message, random))) if sender == "c0" else packed]

    lines, complaints, _ = deployed(simulated(CASES[case]), meddle)
    assert complaints["malformed messages"] > 30 and len(lines) == 4 * 40


def test_a_node_that_is_not_heard_leaves_the_counting_to_those_who_stand_in():
    def meddle(sender, packed):
        """Its neighbours find nothing for these steps, and don't wait."""
        step = decode(packed)[0]
        return [encode((step + 2, 9, (), {})) if sender == "c0" and 8 <= step < 30 else packed]

    lines, _, _ = deployed(simulated({"sensing.source": "boxes"}), meddle)
    assert not any(x["events"] for x in lines if x["node"] == "c0" and 3 < x["time"] < 7)
    events = pd.DataFrame([e for line in lines for e in line["events"] if "line" in e])
    turns = events.sort_values("time").groupby(["line", "target"])["event"]
    assert len(events) > 20 and (turns.shift() != events["event"].loc[turns.obj.index]).all()


class Averager(camnet.Node):
    finds_targets, counts_members = True, False

    def observe(self, scan):
        self.value = scan.sum(axis=0)

    def send(self):
        return self.value

    def receive(self, messages):
        self.value = np.mean([self.value, *messages.values()], axis=0)

    def estimate(self):
        return {0: (np.append(self.value / 20, [0, 0]), np.eye(4))}


def test_a_users_node_gives_what_it_gives_in_the_simulator():
    camnet.register("averager")(Averager)
    keys = {"tracker.kind": "averager", "tracker.rounds": 3, "network.topology": "line"}
    lines, complaints, _ = deployed(result := simulated(keys))
    found = tracks_in(lines).sort_values(["time", "node"])
    assert_close(found[["time", "x", "y"]], result.tracks[["time", "x", "y"]].to_numpy(), 1e-3)
    assert not complaints


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--node c0", "needs --broker"),
        ("--broker 127.0.0.1:1 --node c9", "no camera 'c9'"),
        ("--broker 127.0.0.1:1 --node c0 --set tracker.kind=mixture", "only regional"),
    ],
)
def test_what_cannot_be_a_node_is_refused(refusal, arguments, words):
    assert words in refusal("serve", "plaza", "--set", "sensing.source=points", *arguments.split())


@pytest.mark.skipif(not MOSQUITTO, reason="Mosquitto is not installed")
def test_one_command_replays_to_a_process_for_each_node(cli):
    (result := simulated({"layout.count": 2, "area.bounds": [0, 0, 40, 20]})).save("o")
    printed = cli("replay", "o", "--nodes", "--speed", "0")
    assert_like(result, [json.loads(line) for line in printed.splitlines()])
