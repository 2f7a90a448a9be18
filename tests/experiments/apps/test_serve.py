"""`serve` and `replay`, on standard streams and through a Mosquitto on the loopback address."""

import json
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close

import camnet
from camnet.experiments.apps.serve import broker as mqtt
from camnet.experiments.apps.serve.benchmark import Restartable
from camnet.experiments.apps.serve.broker import Broker, topic
from camnet.experiments.apps.serve.keeping import keeping
from camnet.experiments.apps.serve.messages import MAX_BYTES, messages_of
from camnet.experiments.apps.serve.rehearsal import MOSQUITTO, Rehearsal
from camnet.experiments.apps.serve.service import Complaints, Service

PLACES = {
    "lines": [{"name": "middle", "points": [[15, 0], [15, 30]]}],
    "zones": [{"name": "west", "polygon": [[0, 0], [15, 0], [15, 30], [0, 30]]}],
}
KEYS = {"name": "a/b #1", "area": PLACES, "sensing.source": "points", "time.steps": 40}
KEYS |= {"targets.count": 25, "tracker": {"kind": "mixture", "births": True}}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The folder of a tracked recording, with names that are special to MQTT."""
    scenario = camnet.load("plaza", KEYS | {"cameras.c1.name": "door/+#"})
    detections = camnet.run(scenario).detections[["time", "camera", "x", "y"]]
    camnet.track(scenario, detections).save(folder := tmp_path_factory.mktemp("saved") / "o")
    return folder


def messages_in(result):
    return [message for _, _, message in messages_of(result)]


def served(result, messages=None, out=None):
    lines, told = [], []
    service = Service(
        camnet.LiveTracker(result.scenario), lines.append, complaints := Complaints(told.append)
    )
    with keeping(Path(out or "unused"), False, service.tracker, complaints.counts) as service.kept:
        for message in messages or messages_in(result):
            service.take(message)
        service.close()
    return [json.loads(line) for line in lines], complaints.counts, told


def assert_tracks_are_those_of(result, lines):
    found = pd.DataFrame([{"time": line["time"]} | t for line in lines for t in line["tracks"]])
    found["target"] -= found["target"].min()
    assert_close(found, result.trajectories[found.columns].to_numpy(float), 1e-3)


def test_real_boxes_give_the_trajectories_of_track(data):
    boxes = camnet.track(data / "cmc/rig.toml", data / "cmc/cmc1/faster-rcnn")
    lines, complaints, _ = served(boxes)
    assert [line["time"] for line in lines] == boxes.over_time["time"].tolist() and not complaints
    assert_tracks_are_those_of(boxes, lines)


def test_events_and_kept_tables_are_those_of_track(saved):
    lines, _, _ = served(result := camnet.read_result(saved), out="o")
    events, kept = Counter(e["event"] for x in lines for e in x["events"]), camnet.read_result("o")
    assert [events["forward"], events["backward"]] == result.counts.iloc[0, 1:].tolist() != [0, 0]
    assert events["enter"] == events["leave"] == len(result.visits) > 0
    assert (
        events["start"] == events["end"] >= result.summary["visitors"] == kept.summary["visitors"]
    )
    for name in "counts", "zones", "occupancy", "heat":
        pd.testing.assert_frame_equal(getattr(kept, name), getattr(result, name))
    assert len(kept.detections) == len(result.detections)


def test_a_restart_carries_the_tables_on_with_new_numbers(saved):
    messages = messages_in(result := camnet.read_result(saved))
    before, _, _ = served(result, messages[:160], out="o")
    with Path("o/trajectories.csv").open("a") as file:
        file.write("3.8,17")
    after, _, _ = served(result, messages[160:], out="o")
    ids = [[t["target"] for line in lines for t in line["tracks"]] for lines in (before, after)]
    assert max(ids[0]) < min(ids[1])
    assert pd.read_csv("o/trajectories.csv").target.tolist() == ids[0] + ids[1]
    assert (camnet.read_result("o").counts.iloc[0, 1:] <= result.counts.iloc[0, 1:]).all()


BAD = {
    b"{": "malformed",
    b"\xff[]": "malformed",
    b'{"time": NaN, "camera": "c0", "points": []}': "malformed",
    b'{"time": 99, "camera": "c0"}': "malformed",
    b'{"time": 99, "camera": "c0", "points": [[1]]}': "malformed",
    b'{"time": 99, "camera": "c0", "points": [[1, 2], [1, 2, 3]]}': "malformed",
    b'{"time": 99, "camera": "nobody", "points": []}': "refused",
    b'{"time": 99, "camera": "c0", "points": [[1e300, 2]]}': "malformed",
    b'{"time": 99, "camera": "c0", "points": [[1, 2]], "covariances": [[1, 5, 1]]}': "refused",
    b'{"time": 99, "camera": "c0", "boxes": [[1, 2, -3, 4]]}': "refused",
    b'{"time": 1e10, "camera": "c0", "points": []}': "refused",
    b" " * (MAX_BYTES + 1): "oversized",
}


def test_bad_and_repeated_messages_are_counted_and_change_nothing(saved):
    good = messages_in(result := camnet.read_result(saved))
    messages = [*good[:80], *BAD, *(each for message in good[80:] for each in (message, message))]
    lines, complaints, told = served(result, messages)
    assert_tracks_are_those_of(result, lines)
    expected = Counter(BAD.values()) + Counter(refused=len(good) - 80)
    assert complaints == {f"{kind} messages": count for kind, count in expected.items()}
    assert len(told) == 3


def test_frames_that_come_out_of_order_change_nothing(saved):
    frames = list(messages_of(result := camnet.read_result(saved)))
    delays = np.random.default_rng(0).uniform(0, 0.8, len(frames)) * (np.arange(len(frames)) > 8)
    order = np.argsort([when for when, _, _ in frames] + delays, kind="stable")
    lines, complaints, _ = served(result, [frames[n][2] for n in order])
    assert_tracks_are_those_of(result, lines)
    assert not complaints


def test_a_camera_that_falls_silent_has_a_fault_and_then_recovers(saved):
    frames = [(t / 2, c) for t in range(40) for c in ("c0", "c2") if c == "c0" or not 5 < t < 30]
    messages = [json.dumps({"time": t, "camera": c, "points": []}).encode() for t, c in frames]
    lines, _, _ = served(camnet.read_result(saved), messages)
    events = [(e["event"], e["camera"], e["fault"]) for line in lines for e in line["events"]]
    assert events == [("fault", "c2", "silent"), ("recovered", "c2", "silent")]


def test_replay_pipes_into_serve(saved, cli):
    text = "\ufeff" + cli("replay", saved) + "\n" + "x" * 3 * MAX_BYTES
    command = [sys.executable, "-m", "camnet", "serve", saved / "scenario.toml"]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=True)
    assert_tracks_are_those_of(
        camnet.read_result(saved), [*map(json.loads, done.stdout.splitlines())]
    )
    assert done.stderr.endswith(b"In all: oversized messages 1.\n")


@pytest.mark.parametrize("url", ["mqtt://me:secret@127.0.0.1", "http://127.0.0.1", "127.0.0.1:x"])
def test_a_bad_url_is_refused_and_not_repeated(refusal, url):
    assert "127.0.0.1" not in (said := refusal("serve", "plaza", "--broker", url))
    assert said.startswith("camnet: --broker")


@pytest.fixture
def port():
    if not MOSQUITTO:
        pytest.skip("Mosquitto is not installed")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@contextmanager
def mosquitto(port, *settings):
    lines = [f"listener {port} 127.0.0.1", "user root", *(settings or ["allow_anonymous true"])]
    Path("mosquitto.conf").write_text("\n".join(lines))
    with subprocess.Popen([MOSQUITTO, "-c", "mosquitto.conf"], stderr=subprocess.DEVNULL) as server:
        try:
            until(lambda: is_listening(port))
            yield f"mqtt://127.0.0.1:{port}"
        finally:
            server.kill()


def is_listening(port):
    with socket.socket() as client:
        return not client.connect_ex(("127.0.0.1", port))


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def ignore(*_):
    pass


def test_the_broker_gives_the_trajectories_of_track(saved, port, cli):
    result, lines = camnet.read_result(saved), []
    with (
        mosquitto(port) as url,
        Broker(url, ignore, topic(result.scenario.name, "tracks")) as listener,
    ):
        command = [
            sys.executable,
            "-m",
            "camnet",
            "serve",
            saved / "scenario.toml",
            "--broker",
            url,
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as service:
            try:
                assert any(b"camnet/a%2Fb %231/detections/+" in line for line in service.stderr)
                cli("replay", saved, "--broker", url, "--speed", "0")
                while len(lines) < 40:
                    lines.append(json.loads(listener.receive(60)[1]))
            finally:
                service.send_signal(signal.SIGTERM)
        assert service.returncode == 0
    assert_tracks_are_those_of(result, lines)


def test_it_reconnects_and_sends_what_waited(port):
    with Broker(f"127.0.0.1:{port}", ignore, "camnet/+") as client:
        for word in b"first", b"second":
            client.publish(topic("x/y"), word)
            with mosquitto(port):
                assert client.receive(60) == ("x/y", word) and client.wait_until_sent(60)
            until(lambda: not client.is_connected)


def test_what_is_sent_before_it_is_back_at_a_restarted_broker_is_kept(port, monkeypatch):
    monkeypatch.setattr(Rehearsal, "start_nodes", ignore)
    is_sent = threading.Event()  # its complaint of the lost connection holds it back until then
    with (
        Restartable(camnet.load("city", {"layout.count": 2}), ignore) as site,
        Broker(site.url, lambda *_: is_sent.wait(60), "camnet/kept") as late,
    ):
        until(lambda: any(b"camnet/kept" in db.read_bytes() for db in site._folder.glob("*.db")))
        site.broker.kill()
        site.broker.wait()
        site.start_broker()
        with Broker(site.url, ignore) as sender:
            sender.publish("camnet/kept", b"frame")
            assert sender.wait_until_sent(60)
        is_sent.set()
        assert late.receive(60) == ("kept", b"frame")


def test_a_flood_drops_the_oldest_and_says_so(port, monkeypatch):
    monkeypatch.setattr(mqtt, "MAX_WAITING_BYTES", 10)
    complaints = Complaints(ignore)
    with mosquitto(port) as url, Broker(url, complaints.add, "camnet/+") as client:
        assert client.wait_until_sent(60)
        for number in range(100):
            client.publish("camnet/a", b"%02d" % number)
        until(lambda: complaints.counts["dropped messages"] == 95)
        assert client.receive(1) == ("a", b"95")


@pytest.mark.parametrize(
    ("password", "trusts", "words"),
    [("secret", True, None), ("secrets", True, "refused"), ("secret", False, "trusted")],
)
def test_tls_and_credentials(port, monkeypatch, password, trusts, words):
    certify = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=here"
    subprocess.run([*certify.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    subprocess.run(["mosquitto_passwd", "-c", "-b", "users", "me", "secret"], check=True)
    for name, value in (mqtt.USERNAME, "me"), (mqtt.PASSWORD, password), (mqtt.CA, "cert" * trusts):
        monkeypatch.setenv(name, value)
    told, settings = [], ("certfile cert", "keyfile key", "password_file users")
    with mosquitto(port, *settings):
        with Broker(f"mqtts://127.0.0.1:{port}", Complaints(told.append).add) as client:
            until(lambda: client.is_connected or told)
            assert client.is_connected == (words is None) and np.all([words in x for x in told])
        assert "secret" not in "".join(told)
