"""The commands `run`, `track` and `plot`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from camnet.experiments.cli import options
from camnet.experiments.cli.options import argument, option
from camnet.experiments.cli.terminal import progress_of, say, show_metrics
from camnet.sim.errors import InputError, suggest

if TYPE_CHECKING:
    from camnet.experiments.results.run import Result
    from camnet.scenarios.schema import Scenario
    from camnet.sim.engine import Progress

SLOW_TO_WRITE = 200_000
"""Rows of tracks."""


def run(
    scenario: options.ScenarioName,
    seed: options.Seed = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
    animate: options.Animate = False,
    out: options.Out = None,
    force: options.Force = False,
) -> None:
    """Simulate a scenario once, track its targets, and score the tracks."""
    from camnet.experiments import running

    options.load_plugins(plugins)
    loaded = options.scenario_from(scenario, seed, settings)
    _finish("run", loaded, lambda tell: running.run(loaded, progress=tell), [], animate, out, force)


def track(
    scenario: options.ScenarioName,
    detections: Annotated[Path, option(metavar="FILE", help="A table of time,camera,x,y.")],
    starts: Annotated[
        Path | None, option(metavar="FILE", help="Where tracks begin: time,target,x,y.")
    ] = None,
    truth: Annotated[
        Path | None, option(metavar="FILE", help="To score against: time,target,x,y.")
    ] = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
    animate: options.Animate = False,
    out: options.Out = None,
    force: options.Force = False,
) -> None:
    """Track recorded detections."""
    from camnet.experiments import running

    def work(tell: "Progress") -> "Result":
        return running.track(loaded, detections, starts, truth, progress=tell)

    options.load_plugins(plugins)
    loaded = options.scenario_from(scenario, seed, settings)
    inputs = [file for file in (detections, starts, truth) if file]
    _finish("track", loaded, work, inputs, animate, out, force)


def _finish(
    kind: str,
    scenario: "Scenario",
    work: Callable[["Progress"], "Result"],
    inputs: list[Path],
    animate: bool,
    out: Path | None,
    force: bool,
) -> None:
    """Do the work, and save and show its result. A folder that cannot be used is refused first."""
    from camnet.experiments.results.folder import Folder, default_path
    from camnet.scenarios.layers import named_files

    with Folder(out or default_path(kind, scenario.name), kind, force) as folder:
        with progress_of("steps") as tell:
            result = work(tell)
        from camnet.experiments.plots import run as plots

        if len(result.tracks) > SLOW_TO_WRITE:
            print(f"Writing {len(result.tracks):,} estimates.", file=sys.stderr)
        with folder.writing(replace=True, keep=[*inputs, *named_files(scenario)]) as place:
            result.write_into(place)
            pictures = [file.name for file in plots.draw_run(result, place)]
            if animate:
                plots.animate(result, place / "animation.gif")
                pictures.append("animation.gif")
    show_metrics(f"{scenario.name}: {result.summary['tracker']}", result.summary)
    say(f"Results are in {folder.path}; see {', '.join(pictures)}.")


def plot(
    folder: Annotated[Path, argument("DIR", "A folder that run, track or sweep wrote.")],
    kinds: Annotated[
        list[str] | None,
        option("--kind", metavar="KIND", help="curves, heatmap, error_time or distribution."),
    ] = None,
    metrics: Annotated[
        list[str] | None, option("--metric", metavar="NAME", help="A metric to show. Repeatable.")
    ] = None,
    x: Annotated[str | None, option("--x", metavar="KEY", help="The varied key across.")] = None,
    curves: Annotated[
        str | None, option(metavar="KEY", help="The varied key with a curve for each value.")
    ] = None,
    facets: Annotated[
        list[str] | None, option("--facet", metavar="KEY", help="A key with a panel a value.")
    ] = None,
    suffix: Annotated[str, option("--format", metavar="FORMAT", help="png, svg or pdf.")] = "png",
    animate: options.Animate = False,
    out: Annotated[Path | None, option(metavar="DIR", help="By default DIR itself.")] = None,
    force: options.Force = False,
) -> None:
    """Draw saved results again. Every key that is not across or the curves becomes a facet."""
    from camnet.experiments.plots import run as plots
    from camnet.experiments.plots.gallery import Choice, draw_sweep
    from camnet.experiments.plots.style import FORMATS
    from camnet.experiments.results.folder import Folder, read_manifest
    from camnet.experiments.results.run import read_result
    from camnet.experiments.results.sweep import read_sweep

    if (suffix := suffix.lower()) not in FORMATS:
        raise InputError(f"--format {suffix}: {suggest(suffix, FORMATS)}")
    manifest = read_manifest(folder)
    choice = Choice(kinds or (), metrics or (), x, curves, facets or (), suffix)
    if manifest.kind != "sweep" and choice != Choice(suffix=suffix):
        raise InputError(f"{folder}: is no sweep, so only --format, --animate and --out apply")
    if manifest.kind == "sweep" and animate:
        raise InputError(f"{folder}: is a sweep; --animate needs one run")

    target = Folder(folder, manifest.kind, True, manifest.identity)
    if out and out.resolve() != folder.resolve():
        target = Folder(out, "pictures", force)
    with target, target.writing(replace=False) as place:
        if manifest.kind == "sweep":
            draw_sweep(read_sweep(folder), place, choice)
        else:
            result = read_result(folder)
            plots.draw_run(result, place, suffix)
            if animate:
                plots.animate(result, place / "animation.gif")
        names = sorted(file.name for file in place.iterdir())
    say(f"Drew {', '.join(names)} in {target.path}.")
