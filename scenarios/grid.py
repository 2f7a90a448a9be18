"""The settings of a sweep: every combination of the values of its varied keys."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, ValidationError

from camnet.scenarios.layers import split_key
from camnet.scenarios.loading import load, parse_value
from camnet.scenarios.schema import Scenario
from camnet.scenarios.values import AnyCase, Number, Section, Whole
from camnet.scenarios.writing import toml_text
from camnet.sim.errors import InputError, blame

MAX_SETTINGS = 20_000
SCENARIO = "scenario"
"""The axis along which whole scenarios are compared."""

UNSWEEPABLE = {
    "seed": "every run already has a seed of its own; ask for more runs instead",
    "base": "to compare scenarios, name them all: camnet sweep A B",
    SCENARIO: "to compare scenarios, name them all: camnet sweep A B",
    "sweep": "it describes the sweep itself",
}


class Range(Section):
    start: Number = Field(alias="from")
    to: Number
    count: Annotated[Whole, Field(ge=2, le=MAX_SETTINGS)] | None = None
    scale: Annotated[Literal["linear", "log"], AnyCase] = "linear"


@dataclass(frozen=True)
class Setting:
    """One point of the grid."""

    values: dict[str, Any]
    """Each axis's value, as tables show it: a number or text."""
    scenario: Scenario


def with_sweep(
    scenario: Scenario, vary: Mapping[str, Any] | None, runs: int | None, origin: str
) -> Scenario:
    """The scenario with these axes and runs merged into its `[sweep]`, which it then has."""
    runs = runs if runs is not None else scenario.sweep.runs if scenario.sweep else 100
    return load(scenario, {"sweep": {"vary": vary or {}, "runs": runs}}, origin)


def settings_of(scenarios: Sequence[Scenario]) -> list[Setting]:
    """Every setting of the first scenario's sweep, for each scenario, validated."""
    first = scenarios[0]
    assert first.sweep is not None
    axes = {}
    for key, spec in first.sweep.vary.items():
        with blame(f"{first.source}: varying {key}"):
            axes[key] = _axis(key, spec)
    if (size := len(scenarios) * math.prod(map(len, axes.values()))) > MAX_SETTINGS:
        raise InputError(f"the sweep has {size:,} settings; the limit is {MAX_SETTINGS:,}")

    names = [scenario.name for scenario in scenarios]
    if len(set(names)) < len(names):
        raise InputError('the scenarios to compare share a name; give each its own name = "..."')
    settings = []
    for scenario in scenarios:
        fixed = scenario.model_copy(update={"sweep": None, "seed": first.seed})
        named = {SCENARIO: scenario.name} if len(scenarios) > 1 else {}
        for combination in itertools.product(*axes.values()):
            values = dict(zip(axes, combination, strict=True))
            shown = {key: _cell(value) for key, value in values.items()}
            origin = f"{scenario.source} with {describe(shown)}"
            settings.append(Setting(named | shown, load(fixed, values, origin)))
    return settings


def describe(values: Mapping[str, Any]) -> str:
    """A setting in words."""
    return ", ".join(f"{key}={value}" for key, value in values.items())


def parse_axis(text: str) -> Any:
    """The values after `--vary KEY=`. Commas inside brackets, braces or quotes do not split."""
    pieces, depth = [""], 0
    for token in re.findall(r""" "(?:\\.|[^"\\])*" | '[^']*' | . """, text, re.VERBOSE | re.DOTALL):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and depth == 0:
            pieces.append("")
        else:
            pieces[-1] += token
    values = [parse_value(piece) for piece in pieces if piece.strip()]
    is_range = len(values) == 1 and isinstance(values[0], dict) and "from" in values[0]
    return values[0] if is_range else values


def _axis(key: str, spec: Any) -> list[Any]:
    if reason := UNSWEEPABLE.get(split_key(key)[0]):
        raise InputError(reason)
    values = _spread(spec) if isinstance(spec, dict) else spec if isinstance(spec, list) else [spec]
    if not values:
        raise InputError("needs at least one value")
    cells = [_cell(value) for value in values]
    if len(set(cells)) < len(cells):
        raise InputError("lists a value twice; give each once")
    return values


def _spread(spec: dict[str, Any]) -> list[Any]:
    """The values of a range. Between whole numbers, the count may be left out for steps of 1."""
    form = 'a range is { from = 1, to = 100, count = 5, scale = "linear" or "log" }'
    try:
        span = Range.model_validate(spec)
    except ValidationError as report:
        error = report.errors()[0]
        raise InputError(f"{error['loc'][0]}: {error['msg'].lower()}; {form}") from None
    whole = span.start.is_integer() and span.to.is_integer()
    if span.count is None and not (whole and span.scale == "linear"):
        raise InputError(f"count is missing; {form}")
    count = span.count or int(abs(span.to - span.start)) + 1
    if count > MAX_SETTINGS:
        raise InputError(f"has {count:,} values; the limit is {MAX_SETTINGS:,}")
    if span.scale == "log" and min(span.start, span.to) <= 0:
        raise InputError("a logarithmic range needs both ends above 0")
    spaced = np.geomspace if span.scale == "log" else np.linspace
    values = [float(f"{value:.12g}") for value in spaced(span.start, span.to, count)]
    return list(map(int, values)) if all(value.is_integer() for value in values) else values


def _cell(value: Any) -> Any:
    if value is None:
        raise InputError("None cannot be swept; give the value itself")
    return value if type(value) in (int, float) else toml_text(value)
