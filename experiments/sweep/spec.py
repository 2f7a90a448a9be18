"""A sweep, checked and made ready: its settings, grouped by the world that they share."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from camnet.experiments.metrics import catalogue
from camnet.experiments.metrics.catalogue import METRICS, SETS
from camnet.experiments.metrics.own import OwnMetrics
from camnet.experiments.metrics.own import metrics as own_metrics
from camnet.experiments.results.folder import sha256
from camnet.experiments.sweep.labels import check_labels
from camnet.experiments.sweep.statistics import check_known, settings_table
from camnet.experiments.version import code_hash, library_versions
from camnet.scenarios import grid
from camnet.scenarios.build import Assembly, assemble
from camnet.scenarios.layers import named_files
from camnet.scenarios.limits import refuse_over
from camnet.scenarios.schema.scenario import MAX_RUNS, Scenario
from camnet.scenarios.tracking import TrackingConfig
from camnet.scenarios.world import World, world_key
from camnet.sim.errors import InputError, blame
from camnet.sim.random import Streams, seed_of_run
from camnet.trackers import provenance, registry
from camnet.trackers.control import policies
from camnet.trackers.motion_models import OwnMotion

MAX_SHARED = 100
"""The most settings in a batch, so that few runs at many settings still spread over workers."""


@dataclass(frozen=True)
class SharedWorld:
    """Settings that differ only in how they track, so that each world is simulated once for all."""

    world: World
    plans: dict[int, TrackingConfig]
    """By the setting's index in the grid."""


@dataclass(frozen=True)
class Measures:
    """What a sweep keeps of each run."""

    sets: bool
    """Whether it has the metrics of SETS, which take longer than a small run does."""
    own: OwnMetrics
    streams: bool
    """Whether a large world may be scored in parts, which users' own metrics forbid."""
    lists_losses: bool = False
    """Whether each run also gives its table of losses, which is kept only in memory."""

    @cached_property
    def figures(self) -> list[str]:
        return [*METRICS, *self.own, *catalogue.FIGURES[len(METRICS) :]]

    @cached_property
    def curves(self) -> list[str]:
        return [*catalogue.CURVES, *(catalogue.IDENTITY | SETS if self.sets else []), *self.own]


class SweepSpec:
    """A sweep's settings and worlds. A bad value at any setting is refused before work starts."""

    def __init__(
        self,
        scenarios: Sequence[Scenario],
        vary: Mapping[str, Any] | None,
        runs: int | None,
        origin: str = "sweep",
    ) -> None:
        first = grid.with_sweep(scenarios[0], vary, runs, origin)
        assert first.sweep is not None
        self.runs, self.seed, given = first.sweep.runs, first.seed, [first, *scenarios[1:]]
        self.name = " vs ".join(scenario.name for scenario in scenarios)
        self.scenarios, self.settings = grid.with_shared_distances(given, grid.settings_of(given))
        cells = [setting.values for setting in self.settings]
        self.axes = {
            key: list(dict.fromkeys(values[key] for values in cells if key in values))
            for key in dict.fromkeys(key for values in cells for key in values)
        }
        self.table = settings_table([list(map(each.get, self.axes)) for each in cells], self.axes)
        """A row for each setting, with its value on each axis."""
        texts = [json.dumps(values, sort_keys=True) for values in cells]
        rank_of = {text: rank for rank, text in enumerate(sorted(texts))}
        self.ranks = [rank_of[text] for text in texts]
        """Each setting's place in an order that is the same however the axes were given."""
        self.show = first.sweep.show and [name.strip().lower() for name in first.sweep.show]
        each = [setting.scenario for setting in self.settings]
        with blame(f"{first.source}: sweep.show"):
            self.measures = _measures(each, self.show or [])
        self.files = sorted({file for scenario in each for file in named_files(scenario)})
        refuse_over(len(self.settings) * self.runs, MAX_RUNS, "runs", "ask for fewer `runs`")
        self.groups = self._grouped()
        grid.check_effects(first, self.settings)
        self.labels = check_labels(first.sweep.labels, self.axes, list(self.measures.own))

    def _grouped(self) -> list[SharedWorld]:
        """Build each setting's tracker, and each world once."""
        groups: dict[str, list[SharedWorld]] = {}
        worlds: dict[str, Assembly] = {}
        for index, setting in enumerate(self.settings):
            key = world_key(scenario := setting.scenario)
            try:
                assembly = assemble(scenario, worlds.get(key), self.measures.streams)
                if key not in worlds and scenario.targets.boundary == "redraw":
                    assembly.world.draw_paths(Streams(seed_of_run(self.seed, 0)))  # it may fail
            except InputError as error:
                where = f" (with {grid.describe(setting.values)})" if setting.values else ""
                raise InputError(f"{error}{where}") from None
            world, parts = worlds.setdefault(key, assembly).world, groups.setdefault(key, [])
            if not parts or len(parts[-1].plans) == MAX_SHARED:
                parts.append(SharedWorld(world, {}))
            parts[-1].plans[index] = assembly.config
        return [part for parts in groups.values() for part in parts]

    @property
    def plugins(self) -> set[Any]:
        """The users' trackers, models and metrics that it runs."""
        plans = [plan for group in self.groups for plan in group.plans.values()]
        classes = {each.tracker_class for each in plans}
        models: set[Any] = {each.context.own_pd for each in plans if each.context.own_pd}
        motions = [*(each.context.motion for each in plans), *(g.world.motion for g in self.groups)]
        models |= {each.function for each in motions if isinstance(each, OwnMotion)}
        models |= set(self.measures.own.values())
        models |= {each.policy for each in plans} - {*policies.BUILT_IN.values()}
        return {each for each in classes if not registry.is_built_in(each)} | models

    def identity(self) -> str:
        """A hash of all that decides each run's numbers. The number of runs is not part of it."""
        digest = hashlib.sha256((code_hash() + library_versions()).encode())
        digest.update(json.dumps(self.measures.curves).encode())
        for _, setting in sorted(zip(self.ranks, self.settings, strict=True)):
            described = setting.values, setting.scenario.model_dump(mode="json")
            digest.update(json.dumps(described, sort_keys=True).encode())
        for part in [*map(sha256, self.files), *sorted(map(provenance.fingerprint, self.plugins))]:
            digest.update(part.encode())
        return digest.hexdigest()


def _measures(scenarios: list[Scenario], show: list[str]) -> Measures:
    """What to keep of each run. SETS are computed if they are shown, or if settings need them."""
    own = dict(sorted(own_metrics.functions.items()))
    check_known("metric", show, [*own, *METRICS])
    keys = [scenario.metrics for scenario in scenarios]
    matching = {(each.radius, each.region, each.cutoff, each.ospa_order) for each in keys}
    shown = {name.removeprefix("node_") if name in catalogue.NODES else name for name in show}
    is_needed = any(each.tracker.births for each in scenarios) or len(matching) > 1
    return Measures(is_needed or not shown.isdisjoint(SETS | catalogue.NETWORK), own, not own)
