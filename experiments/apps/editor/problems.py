"""What is wrong with a draft, and beside which field of the page each problem belongs."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from camnet.experiments.apps.editor.draft import LayoutDraft
from camnet.experiments.placement.coverage import floor_and_places
from camnet.experiments.sweep.spec import SweepSpec
from camnet.scenarios.build import assemble
from camnet.scenarios.references import OUTAGES
from camnet.scenarios.schema.area import Area, Backdrop, Obstacle
from camnet.scenarios.schema.cameras import Camera
from camnet.scenarios.schema.explain import problem_of
from camnet.scenarios.schema.network import NetworkSection
from camnet.scenarios.schema.scenario import Scenario, Targets, Time
from camnet.scenarios.schema.zones import CountingLine, Route, Zone
from camnet.scenarios.visiting import zones_matching
from camnet.sim.errors import InputError
from camnet.sim.world.geometry import simple_polygon

NUMBERS = (
    *("position", "heading", "angle", "depth", "height", "tilt", "focal_length", "sensor_width"),
    *("bounds", "origin", "width", "heights", "price", "count", "arrivals", "steps"),
    *("views", "weight", "dwell", "share", "range"),
)
"""The keys whose fields take numbers. The page sends as text whatever it cannot read as one."""
ANY_POLYGON: Any = [[0, 0], [1, 0], [0, 1]]
POINTS = "write one point per line, as in 1200.5, 3, with no commas between thousands"


class Problem(NamedTuple):
    """An error in a draft, and the field of the page to show it beside."""

    field: str
    """Such as "camera.ID.angle", "wall.2" or "bounds"; or "" for the whole layout."""
    message: str


def field_problems(draft: LayoutDraft) -> Iterator[Problem]:
    """Yield the problems that can be found without building the scenario."""
    yield from _check(Area, {"bounds": draft.bounds, "heights": draft.heights}, "")
    yield from _check(Targets, {"count": draft.count, "arrivals": draft.arrivals}, "")
    yield from _check(Time, {"steps": draft.steps}, "")
    yield from _check(NetworkSection, {"range": draft.range}, "")
    if draft.topology == "range" and draft.range is None:
        yield Problem("range", "needs a number")
    yield from _check(Backdrop, draft.backdrop or {"width": 1}, "backdrop.")
    for number, wall in enumerate(draft.walls):
        for _, message in _check(Area, {"bounds": [0, 0, 1, 1], "walls": [wall]}, ""):
            message = POINTS if isinstance(wall, str) else message.replace("line 1", "the wall")
            yield Problem(f"wall.{number}", message)
    yield from _site_problems(draft)
    if not draft.cameras:
        yield Problem("", "There are no cameras. Add one.")
    yield from _name_problems("camera", draft.names)
    for camera in draft.cameras:
        if _normalised(camera.name) == "*":
            message = "* stands for all cameras in a sweep; choose another"
            yield Problem(f"camera.{camera.id}.name", message)
        yield from _check(Camera, camera.keys, f"camera.{camera.id}.")


def _name_problems(kind: str, names: Mapping[int, str]) -> Iterator[Problem]:
    counts = Counter(map(_normalised, names.values()))
    for number, name in names.items():
        if not (name := _normalised(name)) or counts[name] > 1:
            message = f"another {kind} has this name" if name else "must not be blank"
            yield Problem(f"{kind}.{number}.name", message)


def _site_problems(draft: LayoutDraft) -> Iterator[Problem]:
    names = [str(zone.get("name", "")) for zone in draft.zones]
    yield from _name_problems("zone", dict(enumerate(names)))
    for kind, section, entries in (
        ("obstacle", Obstacle, draft.obstacles),
        ("zone", Zone, draft.zones),
    ):
        for number, entry in enumerate(entries):
            corners: Any = entry.get("polygon")
            try:
                simple_polygon(corners)
            except (InputError, ValueError) as error:
                message = POINTS if isinstance(corners, str) else str(error)
                yield Problem(f"{kind}.{number}.polygon", message)
            yield from _check(section, entry | {"polygon": ANY_POLYGON}, f"{kind}.{number}.")
    yield from _name_problems(
        "line", {n: str(e.get("name", "")) for n, e in enumerate(draft.lines)}
    )
    for number, line in enumerate(draft.lines):
        if isinstance(line.get("points"), str):
            yield Problem(f"line.{number}.points", POINTS)
        else:
            yield from _check(CountingLine, line, f"line.{number}.")
    for number, route in enumerate(draft.routes):
        stops = route.get("zones")
        try:
            if not isinstance(stops, list) or len(stops) < 2:
                raise InputError("needs two zones or more: where visitors enter, and leave")
            for stop in stops:
                zones_matching(str(stop).strip(), names)
        except InputError as error:
            yield Problem(f"route.{number}.zones", str(error).replace("area.zones has", "there is"))
        yield from _check(Route, route, f"route.{number}.")


def run_problems(scenario: Scenario, draft: LayoutDraft) -> Iterator[Problem]:
    """Yield what would stop a valid draft's scenario from being run or rated. This takes longer."""
    floor = scenario.area.built().floor
    for number, zone in enumerate(scenario.area.zones):
        try:
            floor_and_places(zone, floor)
        except InputError as error:
            yield Problem(f"zone.{number}.polygon", str(error).removeprefix("area.zones: "))
    try:
        assemble(scenario, streams=True)
    except InputError as error:
        message = str(error).removeprefix(f"{scenario.source}: ")
        if message.startswith("targets.routes: zone "):
            yield _walking_problem(message.removeprefix("targets.routes: "), scenario)
        else:
            yield problem_from(message, draft)


def _walking_problem(message: str, scenario: Scenario) -> Problem:
    """Attach an error to the one zone that it names, or to a route through the two."""
    names = [zone.name for zone in scenario.area.zones]
    named = [name for name in names if f"zone {name!r}" in message]
    for number, route in enumerate(scenario.targets.routes if len(named) > 1 else ()):
        stops = {name for stop in route.zones for name in zones_matching(stop.strip(), names)}
        if stops.issuperset(named):
            return Problem(f"route.{number}.zones", message)
    return Problem(f"zone.{names.index(named[0])}.polygon", message)


def saving_doubts(
    draft: LayoutDraft, old: Scenario, new: Scenario, replaced: list[str], problems: list[Problem]
) -> list[str]:
    """Return a sentence for each thing that saving `new` would remove, or leave unable to run."""
    doubts = []
    if replaced:
        lost = " and ".join(k if k[0] == "[" else f"the sweep over {k}" for k in replaced)
        doubts.append(f"These cameras can be saved only as a list, which removes {lost}.")
    if len(draft.named_axes()) < len(draft.axes):
        doubts.append("The sweep loses its keys for the cameras that you removed.")
    if len(new.network.outages) < len(draft.overrides()[OUTAGES]):
        doubts.append("The outages of links that no longer exist are removed.")
    if problems:
        doubts.append(f"The layout cannot be run: {problems[0].message}.")
    elif (refusal := _sweep_problem(new)) and not _sweep_problem(old):
        doubts.append(f"camnet sweep would refuse it: {refusal}.")
    return doubts


def _sweep_problem(scenario: Scenario) -> str:
    """Why `camnet sweep` would refuse a scenario's `[sweep]`, or "" if it would not.

    Only a few values of an axis of numbers are tried, so that a large sweep is checked quickly.
    """
    if not (scenario.sweep and (scenario.sweep.vary or scenario.sweep.series)):
        return ""
    try:
        SweepSpec([scenario], {key: _few(axis) for key, axis in scenario.sweep.vary.items()}, None)
    except InputError as error:
        return str(error)
    return ""


def _few(axis: Any) -> Any:
    """An axis of numbers cut down to its ends and its second value. Any other stays whole."""
    if isinstance(axis, dict):
        return axis | {"count": 2}
    if isinstance(axis, list) and all(type(value) in (int, float) for value in axis):
        return axis[:2] + axis[2:][-1:]
    return axis


def problem_from(message: str, draft: LayoutDraft) -> Problem:
    """Attach an error from building the scenario to the camera that it names, if any."""
    for id, name in draft.names.items():
        if message.startswith(start := f"cameras.{name}: "):
            message = message.removeprefix(start).partition(". A line of area.walls")[0]
            return Problem(f"camera.{id}.{_key_at_fault(message)}", message)
    return Problem("", message)


def _key_at_fault(message: str) -> str:
    """The field beside which to show a problem of a camera as a whole."""
    found = re.search(
        "(?<=^has no )(heading|angle|depth)|focal_length|(?<=change its )tilt", message
    )
    return found[0] if found else "position"


def _normalised(name: str) -> str:
    """A name without the differences that a reader cannot see."""
    letters = unicodedata.normalize("NFC", name)
    return "".join(c for c in letters if unicodedata.category(c) not in ("Cc", "Cf")).strip()


def _check(section: type[BaseModel], values: Mapping[str, Any], prefix: str) -> Iterator[Problem]:
    """The problems of one table of a scenario, each at the field `prefix` + its key."""
    for key in NUMBERS:
        value = values.get(key)
        for entry in value if isinstance(value, list) else [value]:
            if isinstance(entry, str):
                yield Problem(prefix + key, _not_a_number(entry.strip()))
    try:
        section.model_validate(values)
    except ValidationError as report:
        for error in report.errors():
            message = problem_of(error)
            yield Problem(prefix + str((*error["loc"], _key_at_fault(message))[0]), message)


def _not_a_number(text: str) -> str:
    if re.fullmatch(r"[-+]?\d{1,3},\d{3}", text):
        large, small = text.replace(",", ""), text.replace(",", ".")
        return f"{text} could mean {large} or {small}; type the one that you mean"
    return f"must be a number such as 1200.5, not {text!r:.60}" if text else "needs a number"
