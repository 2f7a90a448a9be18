"""Merging a scenario's layers of settings: its bases, the scenario itself, and overrides.

A later layer wins. A key is a tuple such as ("tracker", "pd").
"""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from camnet.scenarios.camera_edits import EVERY, RIVALS, apply_edits, is_edit, merge_edits
from camnet.scenarios.patterns import generate
from camnet.scenarios.schema.area import NO_BOUNDS
from camnet.scenarios.schema.explain import Key, explain
from camnet.scenarios.schema.scenario import DEFAULT_STEPS, Scenario
from camnet.scenarios.schema.shared_keys import SharedKeys
from camnet.sim.errors import InputError, blame

PATHS, COUNT, STEPS = ("targets", "paths"), ("targets", "count"), ("time", "steps")
TOPOLOGY, LINKS, RANGE = ("network", "topology"), ("network", "links"), ("network", "range")
PLAN, BOUNDS = ("area", "plan"), ("area", "bounds")
RADIO = ("network", "radio")
EXCLUSIVE = [(TOPOLOGY, LINKS), (COUNT, PATHS), (("layout", "angle"), ("layout", "focal_length"))]
"""Mutually exclusive keys. Either removes the other from earlier layers; no layer may set both."""
GROUND = [PLAN, BOUNDS, ("area", "walls"), ("area", "obstacles")]
"""The keys that decide where a layout puts its cameras."""
FILES = [PLAN, PATHS, ("backdrop", "image")]
IMPLIED = {
    (PLAN, BOUNDS): None,
    (PATHS, STEPS): None,
    (RANGE, TOPOLOGY): "range",
    (RANGE, LINKS): None,
}
"""A key, and another that it resets in earlier layers: bounds that were of another site, a length
that would cut the recording short, or a network in which the range would go unused."""
VARY, SERIES, LABELS = ("sweep", "vary"), ("sweep", "series"), ("sweep", "labels")
OPTICS = set(SharedKeys.model_fields)
MAX_DEPTH = 50


class ScenarioDraft:
    """A scenario that is not yet validated: the settings so far, and which layer gave each."""

    def __init__(self, source: str, document: dict[str, Any] | None = None) -> None:
        self.source = source
        self._document = copy.deepcopy(document or {})
        self._origins: dict[Key, str] = {}
        self.layout_edits: dict[Key, Any] = {}
        """Changes to a layout's cameras. They wait for `finish`, as the layout may still change."""

    @property
    def has_layout(self) -> bool:
        """Whether the cameras are generated from a `[layout]`."""
        return "layout" in self._document

    @property
    def axes(self) -> dict[str, Any]:
        """The table sweep.vary, not yet validated. Changing it changes the draft."""
        return self._table(VARY)

    @property
    def varied(self) -> list[Key]:
        """The keys that the axes and the series set."""
        return keys_set(self.axes, *self._series)

    @property
    def _series(self) -> list[dict[str, Any]]:
        return [each for each in self._table(SERIES).values() if isinstance(each, dict)]

    def _table(self, key: Key) -> dict[str, Any]:
        outer = self._document.get(key[0])
        table = outer.get(key[1]) if isinstance(outer, dict) else None
        return table if isinstance(table, dict) else {}

    def holds(self, key: Key) -> bool:
        """Whether the settings so far set or sweep a key."""
        found: Any = self._document
        for name in key:
            found = found.get(name) if isinstance(found, dict) else None
        return found is not None or key in self.varied

    def stop_varying(self, later: Mapping[Key, Any]) -> None:
        """Remove the axes that set a key which a later layer sets or varies, so that it wins.

        If a series fixes such a key, its name would no longer be true, and all the series go.
        """
        new = {key[2]: spec for key, spec in later.items() if key[:-1] == VARY}
        added = [own for key, own in later.items() if key[:-1] == SERIES and isinstance(own, dict)]
        taken = {key for key in [*later, *keys_set(new)] if key[0] != "sweep"}
        for name, spec in list(self.axes.items()):
            if name not in new and {*taken, *keys_set(*added)} & {*keys_varied(name, spec)}:
                del self.axes[name]
        for own in self._series:
            for name in [name for name in own if taken & {*keys_varied(name, own[name])}]:
                if not is_axis(own.pop(name)):
                    self._table(SERIES).clear()

    def apply(self, settings: Mapping[str, Any], origin: str, folder: Path) -> None:
        """Apply one layer, whose file names are relative to `folder`.

        Keys may be nested or dotted, and their order does not matter. Tables merge, and everything
        else replaces.
        """
        with blame(origin):
            leaves = flatten(settings)
            self._displace(leaves)
            edits = {}
            for key in sorted(leaves, key=len):  # a table comes before the keys inside it
                self._origins[key] = origin
                value = _with_absolute_paths(key, leaves[key], folder)
                if is_edit(key):
                    edits[key] = value
                else:
                    self._set(key, value)
            self._edit_cameras(edits)

    def _displace(self, leaves: dict[Key, Any]) -> None:
        """Remove from earlier layers the keys that this layer's keys contradict."""
        given = {key for key, value in leaves.items() if value is not None}
        for pair in EXCLUSIVE:
            if given.issuperset(pair):
                raise InputError(" and ".join(map(".".join, pair)) + " are both set; keep one")
            for key, other in (pair, pair[::-1]):
                if key in given:
                    self._set(other, None)
        if any(key[0] == "layout" for key in given):
            if ("cameras",) in given:
                raise InputError("cameras and layout are both set; keep one")
            self._set(("cameras",), None)
        elif ("cameras",) in given:
            self._set(("layout",), None)
        for (key, other), value in IMPLIED.items():
            if key in given and (key != RANGE or given.isdisjoint({TOPOLOGY, LINKS})):
                self._set(other, value)

    def _set(self, key: Key, value: Any) -> None:
        """Set a key. A value of None restores its default."""
        if key[0] == "cameras" and len(key) > 1:
            raise InputError(
                f"{'.'.join(key)}: write [[cameras]] above each camera in a file, and "
                "cameras.NAME.KEY or cameras.*.KEY to change one"
            )
        if key == ("cameras",) and isinstance(value, list):
            value = [_named_camera(index, camera) for index, camera in enumerate(value)]
        if key == ("layout",):
            self.layout_edits = {}
        table, path = self._document, key[:-1]
        if key[0] == "faults" and len(key) > 1:
            table, path = self._fault_at(key), key[2:-1]
        for name in path:
            table = table.get(name, {}) if value is None else table.setdefault(name, {})
            if not isinstance(table, dict):
                raise InputError(f"{'.'.join(key)}: {name} is not a table, so it has no keys")
        if value is None:
            table.pop(key[-1], None)
        elif key == RADIO and value == {}:  # its heading alone switches the radio on
            table.setdefault(key[-1], {})
        else:
            table[key[-1]] = value

    def _fault_at(self, key: Key) -> Any:
        """The table that faults.NUMBER.KEY changes. The next number begins another."""
        faults = self._document.setdefault("faults", [])
        numbers = map(str, range(len(faults) + 1)) if isinstance(faults, list) else ()
        if len(key) != 3 or key[1] not in numbers:
            raise InputError(
                f"{'.'.join(key)}: write [[faults]] above each fault in a file, and "
                "faults.NUMBER.KEY to change or add one, counting from 0"
            )
        faults += [{}] * (int(key[1]) == len(faults))
        if not isinstance(fault := faults[int(key[1])], dict):
            raise InputError(f"faults.{key[1]}: is not a table, so it has no keys")
        return fault

    def _edit_cameras(self, edits: dict[Key, Any]) -> None:
        if not self.has_layout:
            apply_edits(self._document.get("cameras"), edits)
            return
        self.layout_edits = merge_edits(self.layout_edits, edits)
        for field, rival in RIVALS.items():
            if edits.get(("cameras", EVERY, field)) is not None:
                self._set(("layout", rival), None)
        for field in OPTICS:  # the layout has these keys itself
            if (key := ("cameras", EVERY, field)) in self.layout_edits:
                self._set(("layout", field), self.layout_edits.pop(key))

    def finish(self) -> Scenario:
        """The validated scenario, with every default that depends on another key filled in."""
        self._default(TOPOLOGY, "full", unless=LINKS)
        self._default(COUNT, 5, unless=PATHS)
        self._default(STEPS, DEFAULT_STEPS, unless=PATHS)
        self._bound_by_plan()
        document = dict(self._document)
        if self.has_layout:
            document["cameras"] = self._generated()
            if self.layout_edits:  # cameras that are changed no longer follow a pattern
                del document["layout"]
                with blame(self._origin_of(("cameras",))):
                    apply_edits(document["cameras"], self.layout_edits)
        scenario = self._to_calibrate(document) or self._validated(document)
        scenario._source = self.source
        return scenario

    def _to_calibrate(self, document: dict[str, Any]) -> Scenario | None:
        """A scenario whose cameras are yet to be calibrated may have no area."""
        if "area" in document or "cameras" not in document:
            return None
        scenario = self._validated(document | {"area": {"bounds": NO_BOUNDS}})
        return scenario if any(camera.lacking for camera in scenario.cameras) else None

    def _bound_by_plan(self) -> None:
        area = self._document.get("area")
        if isinstance(area, dict) and "plan" in area and "bounds" not in area:
            given = self._partial({"area": area | {"bounds": NO_BOUNDS}}).area
            with blame(f"{self._origin_of(PLAN)}: area.plan"):
                if plan := given.read_plan():
                    area["bounds"] = list(plan.bounds)

    def _partial(self, tables: dict[str, Any]) -> Scenario:
        placeholder = {"name": "c", "polygon": [[0, 0], [1, 0], [0, 1]]}  # one camera is required
        return self._validated(tables | {"cameras": [placeholder]})

    def _generated(self) -> list[dict[str, Any]]:
        """The cameras that the layout generates."""
        partial = self._partial(
            {k: v for k, v in self._document.items() if k in ("area", "layout")}
        )
        assert partial.layout is not None
        with blame(f"{self.source}: area.{'plan' if partial.area.plan else 'walls'}"):
            cameras = generate(partial.layout, partial.area)
        return [camera.model_dump(exclude_none=True) for camera in cameras]

    def _validated(self, document: dict[str, Any]) -> Scenario:
        try:
            return Scenario.model_validate(document)
        except ValidationError as report:
            key, problem = explain(report, document)
            place = [self._origin_of(key), ".".join(key)] if key else [self.source]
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
        return self.source


def displaces(later: Key, earlier: Key, has_layout: bool) -> bool:
    """Whether setting `later` in a later layer than `earlier` can undo or change `earlier`.

    If so, applying the two keys in two layers differs from applying them in one.
    """
    if is_edit(earlier):
        moves_cameras = has_layout and later in GROUND
        covers = later == ("cameras", EVERY, earlier[2]) and later != earlier
        covers |= is_edit(later) and later[2] == RIVALS.get(earlier[2])
        renames = is_edit(later) and (later[2] == "name" or earlier[1:] == (later[1], "name"))
        return moves_cameras or covers or renames or later[0] == "layout" or later == ("cameras",)
    if later == ("faults",) != earlier:
        return earlier[0] == "faults"
    if ("cameras",) in (later, earlier):
        return "layout" in (later[0], earlier[0])
    if any({later, earlier} == set(pair) for pair in EXCLUSIVE):
        return True
    return (later, earlier) in IMPLIED


def flatten(settings: Mapping[str, Any]) -> dict[Key, Any]:
    """A layer's values by their keys, whether those are nested or dotted, and in any case."""
    return _unique_keys(_leaves((), plain(settings)))


def keys_varied(name: str, spec: Any) -> list[Key]:
    """The keys that an axis sets: its own, or those inside it if its values are tables."""
    values = spec if isinstance(spec, list) and spec else [None]
    return list(dict.fromkeys(key for value in values for key in flatten({name: value})))


def keys_set(*tables: Mapping[str, Any]) -> list[Key]:
    """The keys that some tables of axes set, such as sweep.vary or a series."""
    return [key for axes in tables for name in axes for key in keys_varied(name, axes[name])]


def is_axis(spec: Any) -> bool:
    """Whether a series varies a key, over a list or a range, rather than fixing its value."""
    return isinstance(spec, list | dict)


def _unique_keys(pairs: Iterable[tuple[Key, Any]]) -> dict[Key, Any]:
    """The pairs as a dict. A key with two different values is refused."""
    found: dict[Key, Any] = {}
    for key, value in pairs:
        if key in found and repr(found[key]) != repr(value):
            raise InputError(f"{'.'.join(key)}: is given twice, with different values; keep one")
        found[key] = value
    return found


def split_key(text: str) -> Key:
    """The parts of a dotted key. Only names that users choose keep their letter case and dots."""
    first, *rest = (part.strip() for part in str(text).split("."))
    if first.lower() == "cameras" and len(rest) > 1:
        return "cameras", ".".join(rest[:-1]), rest[-1].lower()
    return first.lower(), *(part.lower() for part in rest[:1]), *rest[1:]


def named_files(scenario: Scenario) -> list[Path]:
    """The input files that a scenario's results depend on."""
    files = [file for camera in scenario.cameras for file in camera.calibration_files]
    files += [each.homography for each in scenario.cameras if isinstance(each.homography, str)]
    return [Path(file) for file in (scenario.area.plan, scenario.targets.paths, *files) if file]


def plain(value: Any, depth: int = 0) -> Any:
    """A copy of a Python value in TOML's types: arrays and ranges become lists, and paths text."""
    if depth > MAX_DEPTH:
        raise InputError(f"has tables or lists nested more than {MAX_DEPTH} deep")
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars, and pandas' Series
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: plain(inner, depth + 1) for name, inner in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(inner, depth + 1) for inner in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _leaves(prefix: Key, table: Mapping[str, Any]) -> Iterator[tuple[Key, Any]]:
    """Every key in a table, with its value. The name of an axis, series or label is one part."""
    key: Key
    for name, value in table.items():
        if prefix == SERIES:
            key, is_leaf = (*SERIES, str(name)), True
            if isinstance(value, Mapping):
                own = _unique_keys(((*key, axis[2]), spec) for axis, spec in _leaves(VARY, value))
                value = {axis[-1]: spec for axis, spec in own.items()}
        elif prefix[:2] == VARY:
            key = (*VARY, ".".join(split_key(".".join((*prefix[2:], str(name))))))
            is_leaf = not isinstance(value, Mapping) or not {"from", "to"}.isdisjoint(value)
        else:
            key = split_key(".".join((*prefix, str(name))))
            key = (*LABELS, ".".join(key[2:])) if key[:2] == LABELS and key[2:] else key
            is_leaf = not isinstance(value, Mapping) or (
                not value and (len(key) > 2 or key == RADIO)
            )
        if is_leaf:
            yield key, value
        else:
            yield from _leaves(key, value)


def _named_camera(index: int, camera: Any) -> Any:
    """A camera's table with lower-case keys and a default name."""
    if not isinstance(camera, dict):
        return camera
    keys = _unique_keys((("cameras", str(name).lower()), value) for name, value in camera.items())
    return {"name": f"c{index}"} | {key[1]: value for key, value in keys.items()}


def _with_absolute_paths(key: Key, value: Any, folder: Path) -> Any:
    """The value, with file names made absolute so that any working directory will do."""
    is_file = key in FILES or (key[0] == "cameras" and key[-1] in ("calibration", "homography"))
    if is_file and isinstance(value, str):
        return str((folder / Path(value).expanduser()).resolve())
    if (is_file or key == ("cameras",)) and isinstance(value, list):
        return [_with_absolute_paths(key, each, folder) for each in value]
    if key == ("cameras",) and isinstance(value, dict):
        return {
            name: _with_absolute_paths((*key, str(name).lower()), v, folder)
            for name, v in value.items()
        }
    if key[:-1] == VARY:
        return _with_absolute_paths(split_key(key[2]), value, folder)
    if key[:-1] == SERIES and isinstance(value, dict):
        return {name: _with_absolute_paths((*VARY, name), v, folder) for name, v in value.items()}
    return value
