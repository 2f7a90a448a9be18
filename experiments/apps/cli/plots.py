"""The command `plot`."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from camnet.experiments.apps.cli import options
from camnet.experiments.apps.cli.options import argument, option
from camnet.experiments.apps.cli.terminal import say
from camnet.sim.errors import InputError, suggest

if TYPE_CHECKING:
    from camnet.experiments.plots.gallery import PlotOptions


@dataclass
class ChartOptions:
    """The options of `plot` that choose charts, and their format."""

    kinds: list[str] | None = option(
        "KIND", "curves, heatmap, error_time, over_time, distribution, cost or losses.", "--kind"
    )
    metrics: list[str] | None = options.METRICS
    x: str | None = option("KEY", "On the x axis: a varied key, a metric, or time.", "--x")
    curves: str | None = option("KEY", "The varied key with a curve for each value.")
    facets: list[str] | None = option("KEY", "A key with one panel per value.", "--facet")
    labels: list[str] | None = options.LABELS
    suffix: str = option("FORMAT", "png, svg or pdf.", "--format", default="png")
    width: str | None = option(
        "INCHES", "For print: column, page or a number. A PDF fills a column."
    )

    def checked(self) -> "PlotOptions":
        """The same options, as the library takes them."""
        from camnet.experiments.plots.figure import FORMATS
        from camnet.experiments.plots.gallery import PlotOptions

        if (suffix := self.suffix.lower()) not in FORMATS:
            raise InputError(f"--format {suffix}: {suggest(suffix, FORMATS)}")
        metrics, keys = options.listed(self.metrics), (self.x, self.curves, self.facets or ())
        look = suffix, _inches(self.width), options.pairs("--label", self.labels)
        return PlotOptions(self.kinds or (), tuple(metrics), *keys, *look)


def plot(
    charts: ChartOptions,
    folder: Path = argument("DIR", "A folder that another command wrote."),
    time: float | None = option("SECONDS", "The moment that a run's map shows."),
    losses: list[int] | None = option(
        "N", "Draw this row of a run's losses.csv, from 0.", "--loss"
    ),
    animate: bool = options.ANIMATE,
    out: Path | None = option("DIR", "Where to write; by default DIR."),
    force: bool = options.FORCE,
) -> None:
    """Plot saved results again. Varied keys other than --x and --curves become panels."""
    from camnet.experiments.plots.gallery import PlotOptions, save_sweep_plots
    from camnet.experiments.results.folder import Folder, read_manifest
    from camnet.experiments.results.sweep import read_sweep

    chosen, manifest = charts.checked(), read_manifest(folder)
    suffix = chosen.suffix
    has_keys = chosen.curves or chosen.facets or chosen.labels or chosen.x not in (None, "time")
    is_run = manifest.kind in ("run", "track")
    if is_run and (has_keys or set(chosen.kinds) - {"over_time"}):
        raise InputError(
            f"{folder}: is not a sweep; one run has --kind over_time, and no keys or labels"
        )
    if not (is_run or manifest.kind == "sweep") and chosen != PlotOptions(suffix=suffix):
        raise InputError(f"{folder}: is not a sweep or a run, so only --format and --out apply")
    if not is_run and (animate or losses or time is not None):
        raise InputError(
            f"{folder}: is from {manifest.kind}; --animate, --time and --loss need one run"
        )

    target = Folder(folder, manifest.kind, True, manifest.identity)
    if out and out.resolve() != folder.resolve():
        target = Folder(out, "pictures", force)
    with target, target.writing(replace=False) as staging:
        if manifest.kind == "sweep":
            save_sweep_plots(read_sweep(folder), staging, chosen)
        elif manifest.kind in ("layout", "optimize"):
            from camnet.experiments.placement.saving import read_ratings
            from camnet.experiments.plots.layout import save_layout_plots

            save_layout_plots(read_ratings(folder), staging, suffix)
        elif manifest.kind == "fit":
            from camnet.experiments.fit.result import read_fit
            from camnet.experiments.plots.fit import save_fit_plots

            save_fit_plots(read_fit(folder), staging, suffix)
        elif manifest.kind == "calibrate":
            from camnet.experiments.calibrate.result import read_calibration
            from camnet.experiments.plots.calibration import save_calibration_plots

            save_calibration_plots(read_calibration(folder), staging, suffix)
        elif manifest.kind == "detect":
            from camnet.experiments.detect import read_detection
            from camnet.experiments.plots.detector import save_detection_plots

            save_detection_plots(read_detection(folder), staging, suffix)
        else:
            _draw_run(folder, staging, chosen, time, losses or [], animate)
        drawn = sorted(file.name for file in staging.iterdir())
    say(f"Drew {', '.join(drawn)} in {target.path}.")


def _draw_run(
    folder: Path,
    place: Path,
    chosen: "PlotOptions",
    time: float | None,
    losses: list[int],
    animate: bool,
) -> None:
    from camnet.experiments.plots import run as plots
    from camnet.experiments.plots.animation import save_animation
    from camnet.experiments.plots.figure import plotting
    from camnet.experiments.plots.report import losses_html, write_run_report
    from camnet.experiments.results.run import read_moment, read_result

    result, suffix = read_result(folder) if animate else read_moment(folder, time), chosen.suffix
    if over_time := bool(chosen.metrics or chosen.kinds or chosen.x):
        plots.save_over_time(result, place / f"over_time.{suffix}", chosen.metrics, chosen.width)
    for number in losses:
        with plotting(place / f"loss-{number}.{suffix}", chosen.width) as figure:
            plots.plot_loss(figure, result, number)
    if time is not None or not (over_time or losses):
        pictures = plots.save_run_plots(result, place, suffix, chosen.width, time)
        if suffix == "png" and not chosen.width and time is None:
            write_run_report(result, pictures, losses_html(result), place)
    if animate:
        save_animation(result, place / "animation.gif")


def _inches(width: str | None) -> float | None:
    from camnet.experiments.plots.figure import COLUMN, PAGE

    if width is None:
        return None
    with suppress(ValueError):
        inches = {"column": COLUMN, "page": PAGE}.get(width.lower()) or float(width)
        if 2 <= inches <= 20:
            return inches
    raise InputError(f"--width {width}: must be column, page, or from 2 to 20 inches")
