"""The part of a scenario that the page edits. It is kept as typed, whether or not it is valid."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, JsonValue, ValidationError

from camnet.scenarios.areas import Area, Backdrop
from camnet.scenarios.cameras import Camera
from camnet.scenarios.explain import problem_of
from camnet.scenarios.loading import document_of, load
from camnet.scenarios.schema import Scenario
from camnet.scenarios.site import Site
from camnet.sim.errors import InputError


class Problem(NamedTuple):
    place: str
    """The field that it belongs beside, as "camera.ID.angle", "wall.2" or "bounds"; else ""."""
    message: str


class Piece(BaseModel):
    """A camera, under a number that stays with it when it is renamed."""

    id: int
    keys: dict[str, JsonValue]
    locked: bool = False


class Sketch(BaseModel):
    bounds: list[JsonValue]
    cameras: list[Piece]
    walls: list[JsonValue]
    backdrop: dict[str, JsonValue] | None = None

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        """Its cameras are numbered in order."""
        document = document_of(scenario)
        cameras = [camera.model_dump(mode="json", exclude_none=True) for camera in scenario.cameras]
        return cls(
            bounds=document["area"]["bounds"],
            cameras=[Piece(id=number, keys=keys) for number, keys in enumerate(cameras)],
            walls=document["area"]["walls"],
            backdrop=document.get("backdrop"),
        )

    def problems(self) -> Iterator[Problem]:
        """What is wrong with single fields."""
        yield from _check(Area, {"bounds": self.bounds}, "")
        yield from _check(Backdrop, self.backdrop or {"width": 1}, "backdrop.")
        for number, wall in enumerate(self.walls):
            for _, message in _check(Area, {"bounds": [0, 0, 1, 1], "walls": [wall]}, ""):
                advice = "write each point as x, y on a line of its own"
                yield Problem(
                    f"wall.{number}",
                    advice if isinstance(wall, str) else message.replace("line 1", "the wall"),
                )
        if not self.cameras:
            yield Problem("", "There are no cameras. Add one.")
        names = Counter(str(piece.keys.get("name")) for piece in self.cameras)
        for piece in self.cameras:
            yield from _check(Camera, piece.keys, f"camera.{piece.id}.")
            if names[str(piece.keys.get("name"))] > 1:
                yield Problem(f"camera.{piece.id}.name", "another camera has this name")

    def built_on(self, original: Scenario) -> tuple[Scenario, Site] | Problem:
        """The scenario that it was made of, as edited. It must have no `problems`."""
        names = {piece.id: str(piece.keys["name"]) for piece in self.cameras}
        changes: dict[str, Any] = {"area.bounds": self.bounds, "area.walls": self.walls}
        changes |= {"cameras": [piece.keys for piece in self.cameras], "backdrop": self.backdrop}
        old = {camera.name: names[n] for n, camera in enumerate(original.cameras) if n in names}
        changes |= original.network.renamed(old)
        if original.network.topology is None:
            changes["network.links"] = changes.get("network.links", []) + self._new_links(
                len(original.cameras)
            )
        try:
            scenario = load(original, changes, original.source)
            site = Site(scenario)
            site.outages(scenario)  # refuses that of a link which is no longer there
            return scenario, site
        except InputError as error:
            message = str(error).removeprefix(f"{original.source}: ")
        for number, name in names.items():
            if message.startswith(start := f"cameras.{name}: "):
                return Problem(f"camera.{number}.position", message.removeprefix(start))
        return Problem("", message)

    def _new_links(self, originals: int) -> list[list[JsonValue]]:
        """Where links are listed, a new camera is linked to the nearest of those before it."""
        cameras = [Camera.model_validate(piece.keys) for piece in self.cameras]
        links: list[list[JsonValue]] = []
        for index, (piece, camera) in enumerate(zip(self.cameras, cameras, strict=True)):
            if piece.id >= originals and index and camera.position:
                far = [
                    math.dist(each.position or (math.inf, 0), camera.position)
                    for each in cameras[:index]
                ]
                links.append([cameras[far.index(min(far))].name, camera.name])
        return links


def _check(section: type[BaseModel], values: Any, prefix: str) -> Iterator[Problem]:
    try:
        section.model_validate(values)
    except ValidationError as report:
        for error in report.errors():
            yield Problem(prefix + str((*error["loc"], "position")[0]), problem_of(error))
