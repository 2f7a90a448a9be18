"""The service itself: it takes frames' messages, and gives a message for each final step."""

import json
import math
import time
from bisect import bisect
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from camnet.experiments.apps.serve.keeping import KeptTables
from camnet.experiments.apps.serve.messages import MAX_BYTES, FrameMessage
from camnet.experiments.apps.serve.node import LiveNode
from camnet.experiments.live import LiveTracker
from camnet.experiments.live_run import FinalStep
from camnet.experiments.metrics.events import ENTER, FORWARD, KINDS, EventFinder
from camnet.scenarios.io.recordings import STATE
from camnet.sim.errors import InputError
from camnet.trackers.own_code import PluginError

NUMBERS_PER_SECOND = 10_000
"""Tracks are numbered on from the time at which a service starts, so that it reuses no number."""
COMPLAINT_SECONDS = 10.0
"""The least time between two complaints of one kind."""
NO_STEP = FinalStep(math.nan, [], np.empty(0, np.int64), np.empty((0, 7)))


class Complaints:
    """Counts what goes wrong by kind, and tells of each kind at a limited rate."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self.counts, self._tell, self._due = Counter[str](), tell, dict[str, float]()

    def add(self, kind: str, detail: str) -> None:
        self.counts[kind] += 1
        if time.monotonic() >= self._due.get(kind, -math.inf):
            self._due[kind] = time.monotonic() + COMPLAINT_SECONDS
            self._tell(f"{kind} ({self.counts[kind]:,} so far): {detail:.300}")


class Service:
    """Tracks the messages that it is given. A bad one is complained of, and changes nothing."""

    def __init__(
        self, tracker: LiveTracker | LiveNode, send: Callable[[bytes], None], complaints: Complaints
    ) -> None:
        self.tracker, scenario = tracker, tracker.scenario
        self.tracker.on_final_step = self._report
        self.kept: KeptTables | None = None
        self._send, self._complaints = send, complaints
        self._first = int(time.time() * NUMBERS_PER_SECOND)
        self._finder, self._time = EventFinder(scenario.area, scenario.time.step), -math.inf
        self._events(-math.inf)  # which compiles it now
        self._faults: set[tuple[int, str]] = set()
        self._held: list[dict[str, Any]] | None = None
        """While it closes, the messages of the remaining steps."""

    def take(self, text: bytes, sender: str | None = None) -> None:
        """Take one message. If it came on a camera's topic, it must be that `sender`'s."""
        if len(text) > MAX_BYTES:
            self._complaints.add("oversized messages", f"the limit is {MAX_BYTES:,} bytes")
            return
        late, kind = self.tracker.late_scans, "malformed messages"
        try:
            frame = FrameMessage.read(text)
            detections, kind = frame.detections(), "refused messages"
            if sender not in (None, frame.camera):
                raise InputError(f"it is from {frame.camera!r}, but on the topic of {sender!r}")
            self.tracker.update(frame.time, frame.camera, detections, frame.pose)
        except PluginError:
            raise
        except InputError as error:
            self._complaints.add(kind, str(error).replace("`", ""))
        if self.tracker.late_scans > late:
            self._complaints.add(
                "late messages", "their steps were final; raise --window to wait longer"
            )

    def close(self) -> None:
        """Report the remaining steps. The last of them ends all tracks."""
        self._held = []
        self.tracker.flush()
        for message in self._held[-1:]:
            message["events"] += self._own(self._events(math.inf))
        for message in self._held:
            self._send(json.dumps(message).encode())

    def _report(self, step: FinalStep) -> None:
        step = step._replace(ids=step.ids + self._first)
        is_put_back, self._time = step.time < self._time, step.time
        events = self._events(math.inf) if is_put_back else []
        events += self._events(step.time, step) + self._health()
        states = zip(step.ids.tolist(), step.values[:, :4].round(4).tolist(), strict=True)
        tracks = [{"target": id, **dict(zip(STATE, state, strict=True))} for id, state in states]
        self._publish({"time": step.time, "tracks": tracks, "events": events})
        if self.kept:
            self.kept.add(step)

    def _publish(self, message: dict[str, Any]) -> None:
        if self._held is None:
            self._send(json.dumps(message).encode())
        else:
            self._held.append(message)

    def _own(self, events: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return events

    def _events(self, now: float, step: FinalStep = NO_STEP) -> list[dict[str, Any]]:
        """The events that count by `now`. At infinity, all tracks end."""
        area, events = self.tracker.scenario.area, []
        found = self._finder.add(np.full(len(step.ids), now), step.ids, step.values[:, :2], now)
        for when, kind, place, target in found.tolist():
            event = {"event": KINDS[kind], "time": when, "target": target}
            if kind >= ENTER:
                event["zone"] = area.zones[place].name
            elif kind >= FORWARD:
                event["line"] = area.lines[place].name
            events.append(event)
        return events

    def _health(self) -> list[dict[str, Any]]:
        """An event for each fault that has begun or ended since the last step."""
        cameras, events = self.tracker.scenario.cameras, []
        lasting = {(f.camera, f.fault): f for f in self.tracker.final_faults() if f.end == math.inf}
        for key in sorted(lasting.keys() ^ self._faults):
            event = {"event": "recovered", "time": self._time, "camera": cameras[key[0]].name}
            if fault := lasting.get(key):
                event |= {"event": "fault", "time": round(fault.start, 6), "detail": fault.detail}
            events.append(event | {"fault": key[1]})
        self._faults = set(lasting)
        return events


class NodeService(Service):
    """One camera's part of the service.

    It finds the events of its neighbours' tracks too, so that none is lost in a handover. It gives
    those of the times at which a track was its own, so that each is given by one node.
    """

    def __init__(
        self, node: LiveNode, send: Callable[[bytes], None], complaints: Complaints
    ) -> None:
        super().__init__(node, send, complaints)
        self._node, self._first, self._last = node, 0, set[int]()
        self._turns: dict[int, list[float]] = {}
        """For each track, the times at which it became its own and another's, in turn."""

    def admit(self, sender: str, message: bytes) -> bytes | None:
        """Give a neighbour's message to the channel at once. Only its step then waits its turn."""
        if sender == self._node.name:
            return message
        try:
            return b"%d" % self._node.channel.put(self._node.neighbours[sender], message)
        except InputError as error:
            self._complaints.add("malformed messages", str(error))
            return None

    def take(self, text: bytes, sender: str | None = None) -> None:
        """Take what `admit` gave: its camera's frame, or a step that a neighbour has begun."""
        if sender == self._node.name:
            super().take(text, sender)
        else:
            self._node.follow(int(text))

    def _publish(self, message: dict[str, Any]) -> None:
        node, turns = self._node, self._turns
        targets = {track["target"] for track in message["tracks"]}
        for target in targets:
            is_back = target in turns and target not in self._last  # others may have counted it
            if (node.may_count and target in node.owned) != len(turns.setdefault(target, [])) % 2:
                turns[target].append(message["time"] + 1e-5 * is_back)
        self._last = targets
        tracks = [track for track in message["tracks"] if track["target"] in node.owned]
        events = self._own(message["events"])
        self._turns = {target: turns[target] for target in self._finder.ids.tolist()}
        super()._publish(message | {"node": node.name, "tracks": tracks, "events": events})

    def _own(self, events: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [e for e in events if bisect(self._turns.get(e["target"], []), e["time"]) % 2]
