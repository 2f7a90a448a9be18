"""Running a service, or a replay, on the standard streams or through a broker."""

import codecs
import math
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from camnet.experiments.apps.serve.broker import Broker, topic
from camnet.experiments.apps.serve.keeping import keeping
from camnet.experiments.apps.serve.links import DEADLINE
from camnet.experiments.apps.serve.messages import MAX_BYTES, messages_of
from camnet.experiments.apps.serve.node import LiveNode
from camnet.experiments.apps.serve.rehearsal import Rehearsal
from camnet.experiments.apps.serve.service import Complaints, NodeService, Service
from camnet.experiments.live import LiveTracker
from camnet.experiments.results.run import Result
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.errors import InputError

POLL, IDLE, PATIENCE = 0.2, 3.0, 30.0
"""Seconds: between looks for a request to stop; of silence from a broker, beyond the window, after
which the last steps are final; and for which a replay waits for its broker."""
IN_FLIGHT = 200
"""The most messages that a replay is ahead of its broker."""

Incoming = Iterator[tuple[str | None, bytes] | None]
"""Messages, each with its topic's camera if it has one, and None after each POLL without any."""


def serve(
    scenario: Scenario,
    url: str | None,
    node: str | None,
    window: float,
    out: Path | None,
    force: bool,
    tell: Callable[[str], None],
) -> None:
    """Track until the input ends, or until SIGINT or SIGTERM; then report the remaining steps."""
    complaints, name = Complaints(tell), scenario.name
    if node is not None and (out or not url):
        raise InputError("`node` needs `broker`, and takes no `out`: its tracks are only a part")
    broker = Broker(url, complaints.add, topic(name, "detections") + "/+") if url else None
    send = partial(broker.publish, topic(name, "tracks")) if broker else _print
    with ExitStack() as stack:
        if broker and node is not None:
            pass_on = partial(broker.publish, topic(name, "nodes", node))
            live = LiveNode(scenario, node, window, pass_on, complaints.add)
            own = NodeService(live, send, complaints)
            broker.admit, broker.topics = own.admit, [topic(name, "detections", node)]
            broker.topics += [topic(name, "nodes", other) for other in live.neighbours]
            service: Service = own
        if broker:  # now, so that frames wait while a whole site's kernels compile
            stack.enter_context(broker)
        if node is None:
            service = Service(tracker := LiveTracker(scenario, window), send, complaints)
            if out:
                service.kept = stack.enter_context(keeping(out, force, tracker, complaints.counts))
        stop, heard = stack.enter_context(_stopping()), time.monotonic()
        idle = IDLE + window + 2 * scenario.time.step if broker else math.inf
        if broker:
            broker.wait_until_sent(IDLE)
        tell(f"Tracking {broker.topics[0] if broker else 'standard input'}.")
        for message in _received(broker) if broker else _lines():
            if message:
                service.take(message[1], message[0])
            elif service.kept:
                service.kept.write()
            if message or (broker and not broker.is_connected):
                heard = time.monotonic()
            elif time.monotonic() > heard + idle:
                service.tracker.flush()
            if stop.is_set():
                break
        service.close()
    if counts := complaints.counts:
        tell("In all: " + ", ".join(f"{kind} {count:,}" for kind, count in counts.items()) + ".")


def replay(result: Result, url: str | None, speed: float, tell: Callable[[str], None]) -> None:
    """Send a result's frames at so many times their own pace, or with 0 as fast as they go."""
    if not speed >= 0:
        raise InputError("`speed` must be above 0, or 0 for no waiting")
    with ExitStack() as stack:
        broker = stack.enter_context(Broker(url, Complaints(tell).add)) if url else None

        def keep_up(leaving: int) -> None:
            if broker and not broker.wait_until_sent(PATIENCE, leaving):
                raise InputError(f"`broker` has taken no message for {PATIENCE:g} s")

        origin = None
        for when, camera, message in messages_of(result):
            keep_up(IN_FLIGHT)
            if speed:
                origin = origin or (time.monotonic(), when)
                time.sleep(max(origin[0] + (when - origin[1]) / speed - time.monotonic(), 0))
            if broker:
                broker.publish(topic(result.scenario.name, "detections", camera), message)
            else:
                _print(message)
        keep_up(0)


def rehearse(result: Result, speed: float, options: list[str], tell: Callable[[str], None]) -> None:
    """Replay a result to its own nodes, each a process, and print the messages of their tracks."""
    complain, tracks = Complaints(tell).add, topic(result.scenario.name, "tracks")
    with Rehearsal(result.scenario, tell, options) as site:
        heard, listener = time.monotonic(), Broker(site.url, complain, tracks)

        def admit(_: str, message: bytes) -> None:
            nonlocal heard
            heard = time.monotonic()
            _print(message)

        listener.admit = admit
        with listener:
            listener.wait_until_sent(PATIENCE)
            replay(result, site.url, speed, tell)
            heard = time.monotonic()
            while time.monotonic() < heard + 2 * DEADLINE:
                time.sleep(POLL)
            site.stop_nodes()
            time.sleep(POLL)


def _print(message: bytes) -> None:
    print(message.decode(), flush=True)


def _received(broker: Broker) -> Incoming:
    while True:
        yield broker.receive(POLL)


def _lines() -> Incoming:
    """Standard input's lines. It is read only as fast as they are taken, so none is dropped."""
    lines = queue.Queue[bytes](maxsize=64)

    def read(stream: BinaryIO) -> None:
        while line := stream.readline(MAX_BYTES + 1):
            lines.put(line)
            while line and not line.endswith(b"\n"):  # the rest of a line that is too long
                line = stream.readline(MAX_BYTES)
        lines.put(b"")

    # A stream of its own, since Python cannot exit while a thread is reading sys.stdin.
    stream = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
    threading.Thread(target=read, args=[stream], daemon=True).start()
    while True:
        try:
            if not (line := lines.get(timeout=POLL)):
                return
        except queue.Empty:
            yield None
        else:
            yield (None, line.removeprefix(codecs.BOM_UTF8)) if line.strip() else None


@contextmanager
def _stopping() -> Iterator[threading.Event]:
    """An event that SIGINT and SIGTERM set, so that they never interrupt a step."""
    stop, signals = threading.Event(), (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(each, lambda *_: stop.set()) for each in signals]
    try:
        yield stop
    finally:
        for each, handler in zip(signals, before, strict=True):
            signal.signal(each, handler)
