"""The part of a scenario that the editor changes. It is kept as typed, whether valid or not."""

import math
import secrets
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Annotated, Any, Self

from pydantic import BaseModel, JsonValue, ValidationError

from camnet.experiments.apps.editor.merging import merge, merge_lists
from camnet.scenarios.patterns import generate
from camnet.scenarios.references import (
    LINKS,
    Rename,
    link_to_nearest,
    network_overrides,
    network_references,
    renamed_axes,
    renamed_settings,
)
from camnet.scenarios.schema.area import Area
from camnet.scenarios.schema.cameras import Camera, Layout
from camnet.scenarios.schema.scenario import Scenario
from camnet.scenarios.schema.shared_keys import SharedKeys

LISTS = ("walls", "obstacles", "zones", "lines", "routes")
LENS = ("lens", "angle", "focal_length", "sensor_width", "image_size")
"""The keys of a camera that its model decides."""
ID_PREFIX = "\0"
"""Marks an id that stands in for a camera's name, so that settings follow a renamed camera."""

_generated = lru_cache(maxsize=1)(generate)


class DraftCamera(BaseModel):
    """A camera's keys, under an id that stays the same when it is renamed."""

    id: int
    keys: dict[str, JsonValue]
    locked: bool = False

    @classmethod
    def new(cls, keys: dict[str, Any]) -> Self:
        """Return a camera with an id that no other has."""
        return cls(id=secrets.randbits(48), keys=keys)

    @property
    def name(self) -> str:
        """The camera's name as typed, which may be blank."""
        return str(self.keys.get("name", ""))


class DraftSite(BaseModel):
    """The fields of a draft that are drawn on the map, each with its key in a scenario."""

    bounds: Annotated[list[JsonValue], "area.bounds"]
    plan: Annotated[str | None, "area.plan"] = None
    plan_layers: Annotated[list[str] | None, "area.plan_layers"] = None
    plan_unit: Annotated[float | None, "area.plan_unit"] = None
    walls: Annotated[list[JsonValue], "area.walls"]
    obstacles: Annotated[list[dict[str, JsonValue]], "area.obstacles"] = []
    zones: Annotated[list[dict[str, JsonValue]], "area.zones"] = []
    lines: Annotated[list[dict[str, JsonValue]], "area.lines"] = []
    covered: Annotated[str, "area.covered"] = "floor"
    routes: Annotated[list[dict[str, JsonValue]], "targets.routes"] = []


class DraftSettings(BaseModel):
    """The fields that are not drawn, each with its key. A --set of one of these is not saved."""

    heights: Annotated[JsonValue, "area.heights"] = None
    count: Annotated[JsonValue, "targets.count"] = None
    arrivals: Annotated[JsonValue, "targets.arrivals"] = 0.0
    behaviour: Annotated[str | None, "targets.behaviour"] = None
    steps: Annotated[JsonValue, "time.steps"] = None
    births: Annotated[bool, "tracker.births"] = False
    tracker: Annotated[str | None, "tracker.kind"] = None
    topology: Annotated[str | None, "network.topology"] = None
    """None if the links are listed."""
    range: Annotated[JsonValue, "network.range"] = None


SITE = {name: field.metadata[-1] for name, field in DraftSite.model_fields.items()}
SETTINGS = {name: field.metadata[-1] for name, field in DraftSettings.model_fields.items()}
EDITABLE = {"cameras", "backdrop", *SITE, *SETTINGS}
"""The fields of a draft that the page sees. The others follow from the file and from these."""


class LayoutDraft(DraftSite, DraftSettings):
    """One state of the layout in the editor. A draft is replaced, never changed in place."""

    cameras: list[DraftCamera]
    backdrop: dict[str, JsonValue] | None = None
    network: dict[str, Any] = {}
    """The links and outages, by camera id. Those that no longer apply stay here, unused."""
    axes: dict[str, Any] = {}
    """The sweep's axes, likewise by camera id."""
    pattern: dict[str, Any] | None = None
    """The `[layout]` that the cameras came from."""
    generated: list[dict[str, JsonValue]] = []
    """The cameras as the pattern last placed them."""

    @classmethod
    def of(cls, scenario: Scenario, like: "LayoutDraft | None" = None) -> Self:
        """Return a scenario's draft. Cameras keep their ids in `like`, or are numbered from 0."""
        tables = scenario.model_dump(mode="json", include={"backdrop", "layout"}, exclude_none=True)
        cameras = [keys_of(each) for each in scenario.listed_cameras]
        ids = like._ids_for(cameras) if like else range(len(cameras))
        rename = to_ids({id: keys["name"] for id, keys in zip(ids, cameras, strict=True)})
        locked = set(scenario.area.locked or ())
        return cls(
            **{field: value_of(scenario, key) for field, key in (SITE | SETTINGS).items()},
            cameras=[
                DraftCamera(id=id, keys=keys, locked=keys["name"] in locked)
                for id, keys in zip(ids, cameras, strict=True)
            ],
            backdrop=tables.get("backdrop"),
            network=renamed_settings(network_references(scenario), rename),
            axes=renamed_axes(scenario.sweep.vary if scenario.sweep else {}, rename),
            pattern=tables.get("layout"),
            generated=cameras if scenario.layout else [],
        )

    def replace(self, **fields: Any) -> Self:
        """Return a copy with these fields changed."""
        return self.model_copy(update=fields)

    def _ids_for(self, cameras: list[dict[str, Any]]) -> list[int]:
        """Match each camera to one of this draft's, by name or else by its other keys."""
        names, by_name = {keys["name"] for keys in cameras}, {c.name: c.id for c in self.cameras}
        spare = [camera for camera in self.cameras if camera.name not in names]

        def id_of_renamed(keys: dict[str, Any]) -> int:
            for index, camera in enumerate(spare):
                if camera.keys | {"name": keys["name"]} == keys:
                    return spare.pop(index).id
            return secrets.randbits(48)

        return [by_name[c["name"]] if c["name"] in by_name else id_of_renamed(c) for c in cameras]

    @property
    def names(self) -> dict[int, str]:
        """The cameras' names, by id."""
        return {camera.id: camera.name for camera in self.cameras}

    @property
    def image(self) -> str | None:
        """The path of the floor plan."""
        image = (self.backdrop or {}).get("image")
        return image if isinstance(image, str) else None

    @property
    def area(self) -> Area:
        """The draft's bounds, walls, obstacles and plan as an `Area`. Each must be valid."""
        fields = {"bounds", "walls", "obstacles", "plan", "plan_layers", "plan_unit"}
        return Area.model_validate(self.model_dump(include=fields))

    @property
    def links(self) -> list[list[int]] | None:
        """The listed links as pairs of camera ids, or None if none were ever listed."""
        if (links := self.network[LINKS]) is None:
            return None
        return [[int(end.removeprefix(ID_PREFIX)) for end in link] for link in links]

    def with_links(self, links: Iterable[Sequence[int]]) -> Self:
        """Return a copy that lists these pairs of camera ids as its links."""
        listed = [[f"{ID_PREFIX}{id}" for id in link] for link in links]
        return self.replace(network=self.network | {LINKS: listed})

    def linking_new(self, earlier: "LayoutDraft") -> Self:
        """Return the draft with each camera that `earlier` lacks linked to the nearest before it.

        This applies only where links are listed, and to a camera that has no link yet.
        """
        if (links := self.links) is None:
            return self
        known = {*earlier.names, *(id for link in links for id in link)}
        places: dict[int, Any] = {}
        for camera in self.cameras:
            place: Any = camera.keys.get("position", (math.inf, 0))
            if isinstance(place, list) and not all(isinstance(n, int | float) for n in place):
                continue  # it is being typed
            if camera.id not in known and places:
                links.append(link_to_nearest(camera.id, place, places))
            if camera.keys.get("enabled", True):
                places[camera.id] = place
        return self.with_links(links)

    def with_keys(self, changes: Mapping[int, Mapping[str, Any]]) -> Self:
        """Return a copy with some cameras' keys changed. `changes` is by id; None removes."""
        cameras = []
        for camera in self.cameras:
            keys = {**camera.keys, **changes.get(camera.id, {})}
            keys = {key: value for key, value in keys.items() if value is not None}
            cameras.append(camera.model_copy(update={"keys": keys}))
        return self.replace(cameras=cameras)

    def with_true_models(self, earlier: "LayoutDraft", saved: Scenario) -> Self:
        """Return the draft with the model and price of each lens that was changed since `earlier`.

        They are those of a saved camera or model with that lens, or else none. A camera whose model
        was chosen with the lens is left alone, as is one that has a price and no model.
        """
        had, changes = {camera.id: camera.keys for camera in earlier.cameras}, {}
        for camera in self.cameras:
            keys, old = camera.keys, had.get(camera.id, camera.keys)
            is_own = keys.get("model") != old.get("model") or (
                "price" in keys and "model" not in keys
            )
            if is_own or all(keys.get(key) == old.get(key) for key in LENS):
                continue
            named = [each for each in saved.listed_cameras if each.model and each.is_posed]
            goods: list[SharedKeys] = [*sorted(named, key=lambda each: each.name != camera.name)]
            goods += [model.camera for model in saved.models or ()]
            try:
                bought: SharedKeys = Camera.model_validate(keys).as_one_of(goods)
            except ValidationError:  # the lens is being typed
                bought = SharedKeys()
            changes[camera.id] = {"model": bought.model, "price": bought.price}
        return self.with_keys(changes) if changes else self

    def with_change(self, before: "LayoutDraft", after: "LayoutDraft") -> "LayoutDraft":
        """Merge in the change from `before` to `after`, which wins any conflict."""
        if self == before:
            return after
        sides = [draft.model_dump() for draft in (before, after, self)]
        merged = merge(*sides) | {
            "bounds": list(merge(*(dict(enumerate(s["bounds"])) for s in sides)).values()),
            "cameras": list(merge(*({c["id"]: c for c in s["cameras"]} for s in sides)).values()),
            **{field: merge_lists(*(side[field] for side in sides)) for field in LISTS},
            "network": {
                key: merge_lists(*(side["network"].get(key) for side in sides))
                for key in self.network
            },
        }
        return LayoutDraft.model_validate(merged)

    def following_pattern(self) -> Self:
        """Return the draft with `[layout]` applied to its area, unless a camera was edited."""
        if self.pattern is None or [camera.keys for camera in self.cameras] != self.generated:
            return self
        cameras = [keys_of(c) for c in _generated(Layout.model_validate(self.pattern), self.area)]
        moved = self.with_keys(dict(zip(self.names, cameras, strict=False)))
        return moved.replace(generated=cameras)

    def overrides(self) -> dict[str, Any]:
        """Return the overrides that give a scenario this layout. Every field must be valid."""
        network = self.network | {LINKS: None} if self.topology else self.network
        return network_overrides(network, to_names(self.names)) | {
            **{key: getattr(self, field) for field, key in (SITE | SETTINGS).items()},
            "area.locked": [camera.name for camera in self.cameras if camera.locked] or None,
            "backdrop": self.backdrop and {"image": None, **self.backdrop},
            "cameras": [camera.keys for camera in self.cameras],
        }

    def named_axes(self) -> dict[str, Any]:
        """Return the sweep's axes, under the cameras' current names."""
        return renamed_axes(self.axes, to_names(self.names))


def to_ids(names: Mapping[int, str]) -> Rename:
    """Return a renaming that replaces these cameras' names by their ids, and keeps other names."""
    ids = {name: f"{ID_PREFIX}{id}" for id, name in names.items()}
    return lambda name: ids.get(name, name)


def to_names(names: Mapping[int, str]) -> Rename:
    """Return the inverse of `to_ids`. An id that is not in `names` belongs to a removed camera."""
    return lambda text: names.get(int(text[1:])) if text.startswith(ID_PREFIX) else text


def value_of(scenario: Scenario, key: str) -> Any:
    """Return a key such as "area.zones" as JSON data. Tables in a list are without defaults."""
    name, _, key = key.rpartition(".")
    table = getattr(scenario, name) if name else scenario
    if table is None or (key == "kind" and key not in table.model_fields_set):
        return None
    dump = partial(table.model_dump, mode="json", include={key})
    return (dump() | dump(exclude_defaults=True))[key]


def keys_of(camera: Camera) -> dict[str, Any]:
    """Return the keys that a camera has, as JSON data."""
    return camera.model_dump(mode="json", exclude_none=True)
