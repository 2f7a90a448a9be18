"""The commands `run` and `track`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import camnet
from camnet.experiments.apps.cli import options
from camnet.experiments.apps.cli.forking import beside
from camnet.experiments.apps.cli.options import flag, option
from camnet.experiments.apps.cli.terminal import (
    progress_of,
    say,
    show_health,
    show_metrics,
    show_table,
)
from camnet.scenarios.schema.work import Work
from camnet.sim.errors import InputError

Extras = Callable[[Path], list[Path]]
"""Writes more into a result's folder, and returns the pictures among it."""
Tracking = Callable[[Path, Callable[[int, int], None]], "camnet.Result"]
"""Makes a result, telling of its progress. One that `is_part` it also writes into the folder."""

MAX_SENT = 200_000
"""Rows. Sending a larger result to another process to be drawn would save no time."""
LATEST_EXPLAINED = 50
"""The middle frame is explained by default, or this one, since those before are searched again."""


def run(
    *,
    given: options.GivenScenario,
    explain: list[int] | None = options.EXPLAIN,
    save_masks: bool = options.SAVE_MASKS,
    output: options.Output,
    animate: bool = options.ANIMATE,
) -> None:
    """Simulate a scenario once, track its targets, and score the tracks."""
    from camnet.experiments.streaming import stream_into

    loaded, extras = given.load(), None
    if explain or save_masks or loaded.sensing.source == "silhouettes":
        extras = _with_masks(loaded, explain, save_masks)
    _save_and_show(loaded, partial(stream_into, loaded, whole=animate), animate, output, extras)
    given.warn_of_unread(Work.RUN, [loaded])


def _with_masks(scenario: "camnet.Scenario", frames: list[int] | None, save: bool) -> Extras:
    """What explains the detector's frames, by default one, and may save the masks."""
    from camnet.experiments.detect import SimulatedMasks, check_frames
    from camnet.experiments.plots.detector import save_explanation

    replay = SimulatedMasks(scenario)
    check_frames(
        frames := frames or [min(len(replay.frames) // 2, LATEST_EXPLAINED)], replay.frames
    )

    def write(place: Path) -> list[Path]:
        if save:
            replay.save(place / "masks")
        return [save_explanation(scenario, each, place) for each in replay.explanations(frames)]

    return write


@dataclass
class TrackOptions:
    """The options of `track` that are arguments of `camnet.track`."""

    detections: Path | None = option("PATH", options.DETECTIONS_HELP)
    masks: Path | None = options.MASKS
    videos: Path | None = options.VIDEOS
    segment: str | None = options.SEGMENT
    truth: Path | None = option("FILE", "To score against: time,target,x,y.")
    poses: Path | None = option(
        "FILE", "Of cameras that turn, move or sleep: time,camera,x,y,heading,tilt,angle,awake."
    )
    offline: bool = flag("--offline", "Use the whole recording: correct identities, and smooth.")
    camera: str | None = options.CAMERA


def track(
    chosen: TrackOptions,
    starts: options.StartsTable,
    formats: options.TableFormats,
    given: options.GivenScenario,
    output: options.Output,
    overlay: bool = flag(
        "--overlay", "Write a video of the tracks in each camera's view, over any --videos."
    ),
    animate: bool = options.ANIMATE,
) -> None:
    """Track recorded detections, or the people in masks or videos."""
    loaded, arguments = given.load(), vars(chosen) | vars(starts) | vars(formats)
    masks, videos = chosen.masks, chosen.videos
    if overlay and chosen.detections:  # the pictures are then only drawn over
        arguments |= {"masks": None, "videos": None}

    def tracking(place: Path, tell: Callable[[int, int], None]) -> "camnet.Result":
        result = camnet.track(loaded, **arguments, progress=tell)
        if overlay:
            camnet.save_overlay(result, place / "overlay.mp4", masks=masks, videos=videos)
        return result

    _save_and_show(loaded, tracking, animate, output)
    given.warn_after_tracking(loaded, arguments)


def _save_and_show(
    scenario: "camnet.Scenario",
    tracking: Tracking,
    animate: bool,
    output: options.Output,
    extras: Extras | None = None,
) -> None:
    """Track, and save and show the result. A folder that cannot be used is refused first."""
    with (
        beside(_draw, _load_matplotlib) as draw,  # first, so as not to share the folder's lock
        output.writing(scenario) as (folder, place),
    ):
        with progress_of("steps") as tell:
            result = tracking(place, tell)
        is_small = len(result.tracks) + len(result.detections) <= MAX_SENT
        drawn = draw(result, place) if is_small else partial(_draw, result, place)
        if not result.is_part:
            result.write_into(place)
        remarks = list(_remarks(scenario, result))
        pictures = [*drawn(), *(extras(place) if extras else []), place / "report.html"]
        pictures += place.glob("overlay.mp4")
        if animate:
            from camnet.experiments.plots.animation import save_animation

            save_animation(result, place / "animation.gif")
            pictures.append(place / "animation.gif")
    from camnet.experiments.plots.counts import count_summaries

    show_health(result.health)
    mode = ", offline" if result.summary.get("offline") else ""
    show_metrics(f"{scenario.name}: {result.summary['tracker']}{mode}", result.summary)
    for table in islice(count_summaries(result), 2):
        show_table(*table)
    for remark in remarks:
        say(remark)
    say(f"Results are in {folder}; see {', '.join(file.name for file in pictures)}.")
    if stopped := result.summary.get("stopped"):
        raise InputError(stopped)


def _load_matplotlib() -> None:
    from camnet.experiments.plots import report  # noqa: F401
    from camnet.experiments.plots.figure import Plot

    (figure := Plot()).set(size_inches=(1, 1), layout_engine="none")
    figure.add_subplot(yscale="log", ylim=(1, 10), xticks=[0])
    figure.contents()  # which loads the fonts, so that the first real figure is quicker


def _draw(result: "camnet.Result", place: Path) -> list[Path]:
    """Write the pictures and the report, and return the pictures."""
    from camnet.experiments.plots.report import losses_html, write_run_report
    from camnet.experiments.plots.run import save_run_plots

    with beside(partial(losses_html, result)) as start:
        losses = start()
        pictures = save_run_plots(result, place)
        write_run_report(result, pictures, losses(), place)
    return pictures


def _remarks(asked: "camnet.Scenario", result: "camnet.Result") -> Iterator[str]:
    from camnet.scenarios.deployment import Deployment

    tracker = result.scenario.tracker
    if tracker.births and not asked.tracker.births:
        yield f"With no --starts, {tracker.kind} found the targets by itself (births)."
    yield from result.summary.get("remarks", ())
    if result.is_part:
        yield "This large run was written and scored in parts, as it went."
    elif tracker.births:
        found = result.tracks["target"].nunique()
        yield f"Tracks found: {found:,}, from {len(result.detections):,} detections."
    if tracker.kind == "mtic" and (result.summary["lost_rate"] or 0) > 0.5:
        yield "Most tracks were lost. To compare another tracker, add --set tracker.kind=mixture."
    metrics, sensing = result.scenario.metrics, result.scenario.sensing
    suited = type(metrics)().suited_to(result.scenario.stated_variance).radius
    if "mota" in result.summary and sensing.source == "points" and metrics.radius < suited / 2:
        yield f"metrics.radius is small for this noise. Without that key it is {suited:g} m."
    if (policy := asked.control.policy) in ("scan", "follow") and not asked.cameras_move:
        yield f"No camera turned. For {policy}, give them a pan_speed."
    if idle := Deployment(asked).blind_cameras():
        yield f"These cameras see none of the area: {', '.join(idle)}."
