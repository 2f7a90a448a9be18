"""Floor plans from DXF and GeoJSON files."""

import logging
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from pathlib import Path

import numpy as np
import shapely

from camnet.scenarios.io.plans.drawing import MAX_BYTES, Drawing, Shape
from camnet.scenarios.io.text import reading
from camnet.sim.errors import InputError, suggest
from camnet.sim.world.plan import Plan, plan_of

READERS = {".dxf": "dxf", ".geojson": "geojson", ".json": "geojson"}
MAX_SEGMENTS = 20_000
SMALLEST, LARGEST = 2.0, 5000.0
"""The least and the most metres along a plausible plan's longer side."""


def read_plan(file: str, layers: tuple[str, ...] | None, unit: float | None) -> Plan:
    """The plan that these layers draw, or all. `unit`, in metres, overrides the file's."""
    with reading(file, MAX_BYTES):
        return _plan(Path(file), Path(file).stat().st_mtime_ns, layers, unit)


def plan_layers(file: str, unit: float | None = None) -> dict[str, int]:
    """The number of lines on each layer that has any, and on each level if there are several."""
    with reading(file, MAX_BYTES):
        return _counts(_drawing(Path(file), Path(file).stat().st_mtime_ns, unit).shapes)


def _counts(shapes: list[Shape]) -> dict[str, int]:
    spelling = {shape.layer.casefold(): shape.layer for shape in reversed(shapes)}
    layers = Counter(spelling[shape.layer.casefold()] for shape in shapes)
    levels = Counter(level for shape in shapes for level in sorted(shape.levels))
    return dict(layers + levels if len(levels) > 1 else layers)


@lru_cache(maxsize=2)
def _drawing(path: Path, stamp: int, unit: float | None) -> Drawing:
    """A file's shapes. `stamp` is the time of its last change, so an edited one is read again."""
    if path.suffix.lower() not in READERS:
        raise InputError("a plan is a .dxf or a .geojson file; export it as one of those")
    try:
        reader = import_module(f"{__name__}.{READERS[path.suffix.lower()]}")
    except ImportError:
        raise InputError("plans need the extra: pip install 'camnet[plans]'") from None
    return reader.read(path, unit)


@lru_cache(maxsize=4)
def _plan(path: Path, stamp: int, layers: tuple[str, ...] | None, unit: float | None) -> Plan:
    drawing = _drawing(path, stamp, unit)
    left_out = ", ".join(f"{kind}: {count:,}" for kind, count in (+drawing.left_out).items())
    left_out = f"{''.join(filter(str.isprintable, left_out)):.1000}"
    if left_out:
        logging.getLogger("camnet").warning("%s: not taken for walls: %s.", path.name, left_out)
    shapes = _chosen(drawing.shapes, layers)
    corners = shapely.get_coordinates([shape.geometry for shape in shapes])
    width, height = np.ptp(corners, axis=0)
    if not (SMALLEST <= max(width, height) <= LARGEST and min(width, height) > SMALLEST / 4):
        raise InputError(
            f"is {width:,.4g} m by {height:,.4g} m, which is not plausible; set area.plan_unit to "
            "the unit that it is drawn in, or leave out stray lines with area.plan_layers"
        )
    walls = [shape.geometry for shape in shapes if not shape.is_open]
    plan = plan_of(walls, [shape.geometry for shape in shapes if shape.is_open])
    if len(plan.segments) > MAX_SEGMENTS:
        raise InputError(
            f"has {len(plan.segments):,} wall segments, and the limit is {MAX_SEGMENTS:,}; choose "
            f"only the walls with area.plan_layers, from {', '.join(_counts(shapes)):.300}"
        )
    return replace(plan, left_out=left_out)


def _chosen(shapes: list[Shape], layers: tuple[str, ...] | None) -> list[Shape]:
    """The shapes on these layers, or on all. A name such as "level 0" chooses a storey."""
    known = {shape.layer.casefold() for shape in shapes}
    storeys = {level for shape in shapes for level in shape.levels}
    asked = {layer.strip().casefold(): layer for layer in layers or ()}
    for name, layer in asked.items():
        if shapes and name not in known | storeys:
            hint = suggest(layer, _counts(shapes))
            raise InputError(f"has no lines on the layer {layer!r} of area.plan_layers; {hint}")
    names, levels = known.intersection(asked) or known, storeys.intersection(asked)
    chosen = [shape for shape in shapes if shape.layer.casefold() in names]
    chosen = [each for each in chosen if not (levels and each.levels) or levels & each.levels]
    if not chosen or layers == ():
        raise InputError("has no lines" + (" on the layers of area.plan_layers" if shapes else ""))
    stated = {shape.levels for shape in chosen if shape.levels}
    if stated and not frozenset.intersection(*stated):
        listed = ", ".join(map(repr, sorted(frozenset.union(*stated))))
        raise InputError(f"has several levels; choose one of {listed:.300} with area.plan_layers")
    return chosen
