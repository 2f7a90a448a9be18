"""One camera's node as a live tracker. All nodes step at the multiples of `time.step`.

A node plays a step once its own camera is `window` seconds further, or a neighbour has begun it.
"""

import math
import time as wall
from collections.abc import Callable
from typing import Any

import numpy as np

from camnet.experiments.apps.serve.links import BrokerChannel
from camnet.experiments.arrivals import JUMP
from camnet.experiments.live import LONGEST_WINDOW, checked_window
from camnet.experiments.live_run import NOBODY, Backlog, FinalStep, Frame, rehearse
from camnet.experiments.loop import Loop
from camnet.experiments.sources import Feed
from camnet.scenarios.build import with_births, with_source_of
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io.live_input import LiveReader
from camnet.scenarios.load import load
from camnet.scenarios.schema.scenario import Scenario
from camnet.scenarios.tracking import tracking_config
from camnet.sim.errors import InputError, blame, suggest
from camnet.sim.protocols import LoneNode
from camnet.sim.types import LONGEST_INTERVAL, NO_TRACKS, Tracks
from camnet.trackers import registry
from camnet.trackers.health.faults import Fault
from camnet.trackers.regional.lone import MOST_DETECTIONS

LARGEST_NUMBER = 2**53 - 111
"""A prime. Names are reduced by it, so that any reader of JSON keeps them whole."""


def for_nodes(scenario: Scenario) -> Scenario:
    """The scenario on real links. Its tracker is `regional` unless it names one."""
    keys: dict[str, Any] = {"health.watch": False, "network.outages": []}
    if scenario.sensing.source == "silhouettes":
        keys["sensing.source"] = "points"
    if "kind" not in scenario.tracker.model_fields_set:
        keys["tracker.kind"] = "regional"
    return with_births(load(scenario, keys))


def _with_source(scenario: Scenario, site: Deployment) -> Scenario:
    """Nodes must agree on boxes or points before any have come. Calibrated cameras send boxes."""
    if scenario.sensing.source == "boxes":
        return scenario
    lenses = (each.is_calibrated and site.lens_of(each) for each in scenario.cameras)
    is_stated = "source" in scenario.sensing.model_fields_set
    if not is_stated and all(lens and lens.has_heights for lens in lenses):
        return load(scenario, {"sensing.source": "boxes"})
    return with_source_of(scenario, site, NOBODY, np.empty(0, np.int64))


class LiveNode:
    """It has as much of `LiveTracker`'s interface as a service needs.

    It tells of each step one step late, with the tracks that its neighbours reported in it too.
    """

    def __init__(
        self,
        scenario: Scenario,
        name: str,
        window: float,
        send: Callable[[bytes], None],
        complain: Callable[[str, str], None],
    ) -> None:
        site = Deployment(scenario := for_nodes(scenario))
        if name not in site.names:
            raise InputError(f"`node`: there is no camera {name!r}; {suggest(name, site.names)}")
        scenario = _with_source(scenario, site)
        self.scenario, self.name, self.late_scans = scenario, name, 0
        self._config, self._camera = tracking_config(scenario, site), site.names.index(name)
        self._window, self._reader = checked_window(window, scenario), LiveReader(site, None)
        self._backlog, self._step = Backlog(self._config, 0.0), scenario.time.step
        self._stamp, self._filmed = math.nan, -math.inf
        """The time of its camera's last frame, on the site's clock and when it came."""
        self._loop: Loop | None = None
        self._next = 0
        """The step that its loop plays next."""
        self._untold: tuple[int, Tracks] | None = None
        self.on_final_step: Callable[[FinalStep], None] | None = None
        self.owned, self.may_count = set[int](), True
        """For the step that is being told: its own tracks, and whether it is sure of them."""
        self.channel = BrokerChannel(self._config.network, self._camera, send, complain)
        self.neighbours = {site.names[sender]: sender for sender in self.channel.links}
        middle = site.shapes[self._camera].representative_point()
        made_up: Any = [[middle.x, middle.y]]
        if self._config.lenses:
            width, height = self._config.lenses[self._camera].size
            made_up = {"left": [width / 2], "top": [height / 2], "width": [30], "height": [90]}
        seen, _ = LiveReader(site, None).read(made_up, self._camera)
        rehearse(self._config, self._camera, seen, False, self._new_node())

    def _new_node(self) -> LoneNode:
        config = self._config
        with blame(f"{self.scenario.source}: tracker.kind"):
            kind, context = config.tracker_class, config.context
            return registry.lone_node(kind, context, config.params, self._camera)

    def update(self, time: float, camera: str, points: Any, pose: Any = None) -> None:
        """Take a frame of its camera. One wrong timestamp does not move its clock."""
        keys, waiting = self.scenario.cameras[self._camera], self._backlog.waiting
        if pose is not None:
            raise InputError("a node takes no pose, since its neighbours would not learn of it")
        if not abs(time := time - (keys.clock_offset or 0.0)) < 1e11:
            raise InputError(f"`time` must be a number of seconds, not {time}")
        seen, _ = self._reader.read(points, self._camera, self.scenario.cameras_move)
        if self._config.lenses and seen.box is None and len(seen.position):
            raise InputError("the nodes track boxes; for points, set sensing.source = points")
        step, lag = self._backlog.place_of(frame := Frame(time, self._camera, seen))
        if (step, lag) in map(self._backlog.place_of, others := waiting.get(step, [])):
            raise InputError(f"camera {camera!r}: its frame at {time} was given before")
        count = sum(len(each.detections.position) for each in (frame, *others))
        if count > MOST_DETECTIONS or len(waiting) > LONGEST_WINDOW:
            raise InputError(f"a node takes at most {MOST_DETECTIONS:,} detections in a step")
        pair, self._stamp, self._filmed = np.array([self._stamp, time]), time, wall.monotonic()
        if self._loop and pair.max() < self._loop.next_time - JUMP:
            self._end_run()
        if self._loop and step < self._next:
            self.late_scans += 1
            return
        waiting[step].append(frame)
        if (last := (pair.min() - self._window) / self._step + 1e-6) >= min(waiting):
            self._play_until(math.floor(last))

    def follow(self, step: int) -> None:
        """Play a step that a neighbour has begun, unless its own camera says that it is early."""
        is_silent = wall.monotonic() > self._filmed + LONGEST_INTERVAL
        if is_silent or step * self._step <= self._stamp + LONGEST_INTERVAL:
            self._play_until(step)

    def flush(self) -> None:
        """Play the steps of its latest frames, and tell of the last."""
        until = (self._stamp + self._window) / self._step + 1
        if steps := [step for step in self._backlog.waiting if step <= until]:
            self._play_until(max(steps))
        self._tell(NO_TRACKS)

    def final_faults(self) -> list[Fault]:
        return []

    def _play_until(self, last: int) -> None:
        """After a long gap, it begins a new run."""
        while True:
            due = min([last, *self._backlog.waiting])
            if self._loop and (due - self._next) * self._step > JUMP:
                self._end_run()
            self._loop = self._loop or self._new_run(due)
            if self._next > last:
                return
            frames = self._backlog.waiting.pop(self._next, [])
            tracks = self._backlog.play(self._loop, frames, self._reader.has_scores)
            self._tell(self._node.told_tracks() or NO_TRACKS)
            self._untold, self._next = (self._next, tracks), self._next + 1

    def _new_run(self, step: int) -> Loop:
        config, self._node, self._next = self._config, self._new_node(), step
        self._node.first_step, cameras = step, len(config.poses)
        self.channel.begin(self._node)
        feed = Feed(step * self._step, self._step, cameras)
        loop = Loop(config, feed, self.scenario.seed, self._node, self.channel)
        loop.engine.take_down(np.delete(np.arange(cameras), self._camera))
        return loop

    def _end_run(self) -> None:
        self._tell(NO_TRACKS)
        self._loop = None

    def _tell(self, others: tuple[Any, Any]) -> None:
        """Tell of the last step. Of nodes that report one track, the first in order owns it."""
        untold, self._untold = self._untold, None
        if untold and self.on_final_step:
            step, own = untold
            keys, values = np.vstack([own.keys, others[0]]), np.vstack([own.values, others[1]])
            table = own._replace(keys=keys, values=values, offsets=np.array([0, len(keys)]))
            keys, values, *_ = self._config.reported(table)
            order = keys[:, 0].argsort(kind="stable")
            ids, rows = np.unique(keys[order, 1] % LARGEST_NUMBER, return_index=True)
            self.owned = set(ids[keys[order[rows], 0] == self._camera].tolist())
            self.may_count = not (
                self._config.divides_tracks and step <= self.channel.unheard_until
            )
            time = round(step * self._step, 6)
            self.on_final_step(FinalStep(time, [], ids, values[order[rows]]))
