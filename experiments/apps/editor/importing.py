"""Importing a DXF or GeoJSON floor plan: a preview of its layers, and the draft that uses it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from camnet.experiments.apps.editor.draft import LISTS, DraftCamera, LayoutDraft, keys_of
from camnet.experiments.apps.editor.picture import plan_walls, rings
from camnet.scenarios.io.plans import plan_layers, read_plan
from camnet.scenarios.limits import MAX_NODES
from camnet.scenarios.patterns import generate
from camnet.scenarios.schema.cameras import Layout
from camnet.scenarios.schema.scenario import Scenario
from camnet.scenarios.schema.shared_keys import SharedKeys
from camnet.sim.errors import InputError
from camnet.sim.world.walls import Walls

CEILING_CAMERA = {"height": 3, "tilt": 35, "angle": 90, "depth": 14}
"""A new site's camera, if the scenario has no camera with optics to copy."""
IN_THE_PAGE = {
    'set area.plan_unit, such as "mm", "m", "in" or "ft"': "choose the unit that it is drawn in",
    'set area.plan_unit, such as "m"': "choose the unit that it is drawn in",
    "set area.plan_unit to": "choose",
    "stray lines with area.plan_layers": "the layers with stray lines",
    "on the layers of area.plan_layers": "on the chosen layers; tick those that are walls",
    "others with area.plan_layers": "other layers",
    " with area.plan_layers": "",
    " of area.plan_layers": "",
}
"""The dialog's words for a scenario's keys."""


@contextmanager
def _in_plain_words(file: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        message = str(error).replace(f"{file}: ", f"{Path(file).name} ", 1)
        message = message.replace(" a plan is a", ": a plan is a").replace(file, Path(file).name)
        for key, words in IN_THE_PAGE.items():
            message = message.replace(key, words)
        raise InputError(f"{message}.") from None


def preview(file: str, layers: list[str] | None, unit: float | None) -> dict[str, Any]:
    """Return a plan's layers, and either the floor that the chosen ones give or the problem.

    With `layers` None, those with "wall" in their names are chosen, or else all.
    """
    found: dict[str, Any] = {"layers": [], "chosen": layers}
    try:
        with _in_plain_words(file):
            counts = plan_layers(file, unit)
            if layers is None:
                layers = [name for name in counts if "wall" in name.lower()] or list(counts)
            found = {"layers": list(counts.items()), "chosen": layers}
            plan = read_plan(file, tuple(layers), unit)
            floor = Walls((), plan.bounds, (), plan).floor
    except InputError as error:
        return found | {"problem": str(error)}
    shapes = {"bounds": plan.bounds, "floor": rings(floor), "walls": plan_walls(plan)}
    return found | shapes | {"area": floor.area, "doors": len(plan.doors), "leftOut": plan.left_out}


def with_plan(
    draft: LayoutDraft,
    scenario: Scenario,
    file: str,
    layers: list[str],
    unit: float | None,
    cameras: int | None = None,
) -> LayoutDraft:
    """Return the draft with this plan and its bounds.

    With a number of `cameras` it is a new site: those are spread over its floor, and the old
    cameras, walls, obstacles, zones, lines, routes and image go.
    """
    with _in_plain_words(file):
        plan = read_plan(file, tuple(layers), unit)
    fields = {"plan": file, "plan_layers": layers, "plan_unit": unit, "bounds": list(plan.bounds)}
    draft = LayoutDraft.model_validate(draft.model_dump() | fields)
    if cameras is None:
        return draft
    if not (isinstance(cameras, int) and 1 <= cameras <= MAX_NODES):
        raise InputError(f"The number of cameras must be a whole number from 1 to {MAX_NODES}.")
    cleared: dict[str, Any] = {name: [] for name in LISTS}
    if not scenario.targets.paths:  # until there is a route, only a door lets anyone arrive
        cleared |= {"behaviour": "visitors", "arrivals": draft.arrivals if plan.doors else 0.0}
    draft = draft.replace(**cleared, backdrop=None)

    like = next((camera for camera in scenario.cameras if camera.mounting), None)
    optics = like.model_dump(include=set(SharedKeys.model_fields)) if like else CEILING_CAMERA
    layout = Layout.model_validate({"kind": "grid", "count": cameras, **optics})
    placed = [DraftCamera.new(keys_of(camera)) for camera in generate(layout, draft.area)]
    return draft.replace(cameras=placed).linking_new(draft)
