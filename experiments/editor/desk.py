"""All that is being edited. It lives in the server, so reloading the page loses nothing."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from camnet.experiments.editor import tasks
from camnet.experiments.editor.backdrop import as_png
from camnet.experiments.editor.picture import picture_of
from camnet.experiments.editor.sketch import Problem, Sketch
from camnet.experiments.editor.storage import Storage
from camnet.experiments.editor.worker import Task, Worker
from camnet.scenarios.loading import load
from camnet.scenarios.schema import Scenario
from camnet.scenarios.site import Site
from camnet.sim.errors import InputError
from camnet.trackers import registry

MOST_UNDOS = 500


class Desk:
    """Hold `lock` to use it."""

    def __init__(self, name: str, scenario: Scenario, plugins: Sequence[Path] = ()) -> None:
        Site(scenario)  # a layout that cannot be drawn is refused before the page opens
        self.lock, self.worker = threading.RLock(), Worker(plugins)
        self._storage, self._original = Storage(name), scenario
        self._past: deque[Sketch] = deque(maxlen=MOST_UNDOS)
        self._future: list[Sketch] = []
        self._gesture, self._next_id = "", len(scenario.cameras)
        self._work, self._notice, self._replays = "", "", 0
        self._results: dict[str, Any] | None = None
        self.replay: dict[str, Any] = {}
        self.image: bytes | None = None
        self._show(Sketch.of(scenario))
        self._saved, self._tested = self._sketch, [self._scenario]
        if scenario.backdrop and scenario.backdrop.image:
            try:
                self.image = as_png(Path(scenario.backdrop.image))
            except InputError as error:
                self._notice = str(error)

    @property
    def is_saved(self) -> bool:
        return self._sketch == self._saved

    def state(self) -> dict[str, Any]:
        """All that the page shows. While there are problems, the picture is the last good one."""
        path, results = self._storage.path, self._results
        return {
            "name": path.name if path else self._original.name,
            "isPreset": path is None,
            "isSaved": self.is_saved,
            "canUndo": bool(self._past),
            "canRedo": bool(self._future),
            "nextId": self._next_id,
            "sketch": self._sketch.model_dump(),
            "problems": dict(reversed(self._problems)),
            "picture": self._picture,
            "imageVersion": self.image and hash(self.image) % 10**9,
            "results": results and results["shown"] | {"isStale": results["of"] != self._scenario},
            "trackers": list(dict.fromkeys([self._original.tracker.kind, *registry.kinds()])),
            "replays": self._replays,
            "notice": self._notice,
        } | self.work()

    def work(self) -> dict[str, Any]:
        return {"work": self._work if self.worker.is_busy else "", "progress": self.worker.progress}

    def edit(self, sketch: Sketch, gesture: str = "") -> None:
        """Edits of one gesture, such as a drag, are undone together."""
        if sketch != self._sketch:
            if not gesture or gesture != self._gesture:
                self._past.append(self._sketch)
            self._gesture, self._future, self._notice = gesture, [], ""
            self._show(sketch)

    def undo(self) -> None:
        if self._past:
            self._future.append(self._sketch)
            self._gesture = ""
            self._show(self._past.pop())

    def redo(self) -> None:
        if self._future:
            self._past.append(self._sketch)
            self._show(self._future.pop())

    def _show(self, sketch: Sketch) -> None:
        problems, ids = list(sketch.problems()), [piece.id for piece in sketch.cameras]
        if not problems:
            built = sketch.built_on(self._original)
            if isinstance(built, Problem):
                problems = [built]
            else:
                self._scenario, self._picture = built[0], picture_of(*built, ids)
        self._sketch, self._problems = sketch, problems
        self._next_id = max([self._next_id, *(number + 1 for number in ids)])

    def _valid(self) -> Scenario:
        if self._problems:
            raise InputError("mend what is marked in red first, or undo it")
        return self._scenario

    def save(self, name: str, despite_changes: bool) -> None:
        ids = [piece.id for piece in self._sketch.cameras]
        self._storage.save(self._valid(), ids, name, despite_changes)
        self._saved, self._notice = self._sketch, ""

    def set_image(self, data: bytes, name: str) -> None:
        """A browser does not say where a file is, so it is remembered only beside the scenario."""
        self.image, (x0, y0, x1, _) = as_png(data), self._scenario.area.bounds
        beside = (self._storage.folder / Path(name).name).absolute()
        is_beside = (
            beside.is_file() and beside.stat().st_size == len(data) and beside.read_bytes() == data
        )
        backdrop = self._sketch.backdrop or {"origin": [x0, y0], "width": x1 - x0}
        backdrop = backdrop | {"image": str(beside.resolve()) if is_beside else None}
        self.edit(self._sketch.model_copy(update={"backdrop": backdrop}))
        if not is_beside:
            self._notice = (
                "To have this image open with the scenario, choose it from the same folder."
            )

    def run_batch(self, tracker: str) -> None:
        scenario = self._valid()
        previous = next((old for old in reversed(self._tested) if old != scenario), None)
        previous = previous and _with_tracker(previous, tracker)
        task = partial(tasks.compare, _with_tracker(scenario, tracker), previous)
        self._start("Running", task, partial(self._take_figures, scenario))

    def run_replay(self, tracker: str) -> None:
        scenario = _with_tracker(self._valid(), tracker)
        seed = (scenario.seed + self._replays) % 2**63
        self._start("Simulating", partial(tasks.replay, scenario, seed), self._take_replay)

    def optimize(self, tracker: str, free: str, objective: str) -> None:
        lock = [str(piece.keys["name"]) for piece in self._sketch.cameras if piece.locked]
        choices: dict[str, Any] = {"free": free, "objective": objective, "lock": lock}
        task = partial(tasks.improve, _with_tracker(self._valid(), tracker), **choices)
        self._start("Optimising", task, partial(self._take_layout, self._sketch, self._scenario))

    def _start(self, work: str, task: Task, take: Callable[[dict[str, Any]], None]) -> None:
        def finish(result: dict[str, Any]) -> None:
            with self.lock:
                if "error" in result:
                    self._notice = result["error"].removeprefix(f"{self._original.source}: ")
                else:
                    take(result)

        self.worker.start(task, finish)
        self._work, self._notice = work, ""

    def _take_figures(self, scenario: Scenario, figures: dict[str, Any]) -> None:
        self._results = {"of": scenario, "shown": figures}
        self._tested = [*[old for old in self._tested if old != scenario][-1:], scenario]

    def _take_replay(self, frames: dict[str, Any]) -> None:
        self.replay, self._replays = frames, self._replays + 1

    def _take_layout(self, sketch: Sketch, before: Scenario, result: dict[str, Any]) -> None:
        self._adopt(sketch, result.pop("scenario"))
        self._tested = [before]
        self._take_figures(self._scenario, result)

    def _adopt(self, optimised: Sketch, better: Scenario) -> None:
        """Take the new poses, and keep whatever else has been edited in the meantime."""
        poses = {
            piece.id: camera.model_dump(mode="json", include={"position", "heading"})
            for piece, camera in zip(optimised.cameras, better.cameras, strict=True)
            if camera.is_triangle and not piece.locked
        }
        sketch = self._sketch.model_copy(deep=True)
        for piece in sketch.cameras:
            piece.keys |= poses.get(piece.id, {})
        self.edit(sketch)


def _with_tracker(scenario: Scenario, kind: str) -> Scenario:
    """For the page's runs alone: the choice is not saved."""
    return load(scenario, {"tracker.kind": kind})
