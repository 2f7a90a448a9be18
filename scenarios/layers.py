"""A scenario in the making: layers of settings, each laid over those before it."""

import copy
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from camnet.scenarios.cameras import Optics
from camnet.scenarios.explain import Key, explain
from camnet.scenarios.layouts import generate
from camnet.scenarios.schema import DEFAULT_STEPS, Scenario
from camnet.sim.errors import InputError, blame, suggest

RIVALS = [
    (("network", "topology"), ("network", "links")),
    (("targets", "count"), ("targets", "paths")),
]
"""Either key of a pair displaces the other from earlier layers. One layer cannot hold both."""

FILES = [("targets", "paths"), ("backdrop", "image")]
OPTICS = set(Optics.model_fields)


class Draft:
    """The merged settings so far, and which layer gave each."""

    def __init__(self, source: str, document: dict[str, Any] | None = None) -> None:
        self._source = source
        self._document = copy.deepcopy(document or {})
        self._origins: dict[Key, str] = {}

    def lay(self, settings: Mapping[str, Any], origin: str, folder: Path) -> None:
        """Apply one layer, whose file names are relative to `folder`.

        Keys may be nested or dotted. Tables merge, and everything else replaces.
        """
        with blame(origin):
            leaves = dict(_leaves((), plain(settings)))
            self._displace(leaves)
            for key, value in leaves.items():
                self._origins[key] = origin
                self._set(key, _anchored(key, value, folder))

    def _displace(self, leaves: dict[Key, Any]) -> None:
        given = {key for key, value in leaves.items() if value is not None}
        for pair in RIVALS:
            if given.issuperset(pair):
                raise InputError(" and ".join(map(".".join, pair)) + " are both set; keep one")
            for key, rival in (pair, pair[::-1]):
                if key in given:
                    self._set(rival, None)
        if any(key[0] == "layout" for key in given):
            if ("cameras",) in given:
                raise InputError("cameras and layout are both set; keep one")
            self._set(("cameras",), None)
        elif ("cameras",) in given:
            self._set(("layout",), None)
        if ("targets", "paths") in given:
            self._set(("time", "steps"), None)  # an inherited length would cut the recording short
        if ("network", "range") in given and given.isdisjoint(RIVALS[0]):
            self._set(("network", "topology"), "range")  # or the range would be silently unused
            self._set(("network", "links"), None)

    def _set(self, key: Key, value: Any) -> None:
        """Set a key, or with None go back to its default."""
        tables = [self._document]
        if key[:2] == ("cameras", "*") and "layout" in self._document and key[-1] in OPTICS:
            key = "layout", key[-1]
        elif key[0] == "cameras" and len(key) > 1:
            tables, key = self._cameras(key), key[-1:]
        elif key == ("cameras",) and isinstance(value, list):
            value = [_camera(index, camera) for index, camera in enumerate(value)]
        for table in tables:
            for name in key[:-1]:
                table = table.setdefault(name, {})
                if not isinstance(table, dict):
                    raise InputError(f"{'.'.join(key)}: {name} is not a table, so it has no keys")
            if value is None:
                table.pop(key[-1], None)
            else:
                table[key[-1]] = value

    def _cameras(self, key: Key) -> list[dict[str, Any]]:
        if len(key) < 3:
            raise InputError(
                f"{'.'.join(key)}: write [[cameras]] above each camera in a file, and "
                "cameras.NAME.KEY or cameras.*.KEY to change one"
            )
        if "layout" in self._document:  # a camera that is changed no longer follows a pattern
            self._document["cameras"] = self._generated()
            del self._document["layout"]
        listed = self._document.get("cameras")
        cameras = [c for c in listed if isinstance(c, dict)] if isinstance(listed, list) else []
        names = [str(camera["name"]) for camera in cameras]
        if key[1] == "*":
            return cameras
        if key[1] not in names:
            raise InputError(f"{'.'.join(key)}: no camera {key[1]!r}; {suggest(key[1], names)}")
        return [cameras[names.index(key[1])]]

    def finish(self) -> Scenario:
        """The validated scenario, with every default that depends on another key filled in."""
        self._default(("network", "topology"), "full", unless=("network", "links"))
        self._default(("targets", "count"), 5, unless=("targets", "paths"))
        self._default(("time", "steps"), DEFAULT_STEPS, unless=("targets", "paths"))
        cameras = {"cameras": self._generated()} if "layout" in self._document else {}
        scenario = self._validated(self._document | cameras)
        scenario._source = self._source
        return scenario

    def _generated(self) -> list[dict[str, Any]]:
        """The cameras of the layout."""
        given = {
            name: self._document[name] for name in ("area", "layout") if name in self._document
        }
        stand_in = {"name": "c", "polygon": [[0, 0], [1, 0], [0, 1]]}
        plan = self._validated(given | {"cameras": [stand_in]})
        assert plan.layout is not None
        with blame(f"{self._source}: area.walls"):
            cameras = generate(plan.layout, plan.area)
        return [camera.model_dump(exclude_none=True) for camera in cameras]

    def _validated(self, document: dict[str, Any]) -> Scenario:
        try:
            return Scenario.model_validate(document)
        except ValidationError as report:
            key, problem = explain(report, document)
            place = [self._origin_of(key), ".".join(key)] if key else [self._source]
            raise InputError(": ".join([*place, problem])) from None

    def _default(self, key: Key, value: Any, unless: Key) -> None:
        table, other = (self._document.setdefault(name, {}) for name in (key[0], unless[0]))
        if isinstance(table, dict) and isinstance(other, dict) and unless[1] not in other:
            table.setdefault(key[1], value)

    def _origin_of(self, key: Key) -> str:
        """The last layer that set this key, a key inside it, or the list that holds it."""
        for given, origin in reversed(self._origins.items()):
            if all(mine in (theirs, "*") for mine, theirs in zip(given, key, strict=False)):
                return origin
        return self._source


def split_key(text: str) -> Key:
    """The parts of a dotted key. Only names that users choose keep their letter case and dots."""
    first, *rest = (part.strip() for part in str(text).split("."))
    if first.lower() == "cameras" and len(rest) > 1:
        return "cameras", ".".join(rest[:-1]), rest[-1].lower()
    return first.lower(), *(part.lower() for part in rest[:1]), *rest[1:]


def named_files(scenario: Scenario) -> list[Path]:
    """The files that a scenario's results depend on."""
    files = [file for camera in scenario.cameras for file in camera.calibration or ()]
    return [Path(file) for file in (scenario.targets.paths, *files) if file]


def plain(value: Any) -> Any:
    """A value from Python, such as an array, a range or a path, as TOML would have given it."""
    if isinstance(value, Mapping):
        return {name: plain(inner) for name, inner in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(inner) for inner in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _leaves(prefix: Key, table: Mapping[str, Any]) -> Iterator[tuple[Key, Any]]:
    key: Key
    for name, value in table.items():
        if prefix[:2] == ("sweep", "vary"):
            key = ("sweep", "vary", ".".join(split_key(".".join((*prefix[2:], name)))))
            is_leaf = not isinstance(value, Mapping) or not {"from", "to"}.isdisjoint(value)
        else:
            key = split_key(".".join((*prefix, str(name))))
            is_leaf = not isinstance(value, Mapping) or (not value and len(key) > 2)
        if is_leaf:
            yield key, value
        else:
            yield from _leaves(key, value)


def _camera(index: int, camera: Any) -> Any:
    if not isinstance(camera, dict):
        return camera
    return {"name": f"c{index}"} | {str(name).lower(): value for name, value in camera.items()}


def _anchored(key: Key, value: Any, folder: Path) -> Any:
    """The value, with a file's name made absolute so that it holds in any working directory."""
    is_file = key in FILES or (key[0] == "cameras" and key[-1] == "calibration")
    if is_file and isinstance(value, str):
        return str((folder / Path(value).expanduser()).resolve())
    if (is_file or key == ("cameras",)) and isinstance(value, list):
        return [_anchored(key, each, folder) for each in value]
    if key == ("cameras",) and isinstance(value, dict):
        return {name: _anchored((*key, str(name).lower()), v, folder) for name, v in value.items()}
    if key[:2] == ("sweep", "vary") and len(key) == 3 and isinstance(value, list):
        return [_anchored(split_key(key[2]), each, folder) for each in value]
    return value
