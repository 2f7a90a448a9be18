"""The commands that study a recording: `calibrate`, `fit`, `detect`, `score` and `pd`."""

import json
from dataclasses import dataclass
from pathlib import Path

import camnet
from camnet.experiments.apps.cli import options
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


def calibrate(
    *,
    detections: Path = option("PATH", "A detector's boxes of people.", default=...),
    camera: str | None = options.CAMERA,
    formats: options.DetectionFormat,
    given: options.GivenScenario,
    output: options.Output,
) -> None:
    """Find each camera's optics, pose and clock from the boxes of people who walk past."""
    from camnet.experiments.plots.calibration import save_calibration_plots

    loaded = given.load()
    with output.writing(loaded) as (folder, place), progress_of("cameras") as tell:
        result = camnet.calibrate(loaded, detections, camera=camera, **vars(formats), progress=tell)
        result.write_into(place)
        save_calibration_plots(result, place)
    show_table(*result.table(["x", "y", "height", "heading", "focal_length", "clock_offset"]))
    for remark in result.summary["remarks"]:
        say(remark)
    say(f"Results are in {folder}; see report.html.")
    say(f"Give {folder / 'scenario.toml'} to camnet track, with the same detections and options.")
    if problem := result.summary["problem"]:
        raise InputError(f"{detections}: {problem}. The other cameras were written")


def fit(
    *,
    detections: Path = option("PATH", options.DETECTIONS_HELP, default=...),
    truth: Path | None = option(
        "FILE", "People's paths: time,target,x,y. By default they are tracked."
    ),
    camera: str | None = options.CAMERA,
    formats: options.TableFormats,
    given: options.GivenScenario,
    output: options.Output,
) -> None:
    """Fit the simulator to a recording, and write a scenario that simulates that site."""
    from camnet.experiments.plots.fit import save_fit_plots

    loaded = given.load()
    with output.writing(loaded) as (folder, place), progress_of("simulations") as tell:
        result = camnet.fit(
            loaded, detections, truth, camera=camera, **vars(formats), progress=tell
        )
        result.write_into(place)
        save_fit_plots(result, place)
    for table in result.brief_tables():
        show_table(*table)
    for remark in result.remarks():
        say(remark)
    say(f"Results are in {folder}; see report.html.")
    say(f"To simulate the site: camnet run {folder / 'scenario.toml'}")
    given.warn_of_unread(options.ANY_WORK, [loaded])


def detect(
    *,
    masks: Path | None = options.MASKS,
    videos: Path | None = options.VIDEOS,
    segment: str | None = options.SEGMENT,
    truth: Path | None = option("FILE", "Ground truth to score against: frame,x,y."),
    formats: options.TruthFormat,
    explain: list[int] | None = options.EXPLAIN,
    save_masks: bool = options.SAVE_MASKS,
    given: options.GivenScenario,
    output: options.Output,
    views: str | None = option("A,B,C", "The cameras to use; by default all."),
) -> None:
    """Find people in foreground masks, or in videos, with QM or another detector."""
    from camnet.experiments.plots.detector import save_detection_plots

    loaded = given.load()
    with output.writing(loaded) as (folder, place), progress_of("frames") as tell:
        result = camnet.detect(
            loaded,
            masks,
            truth,
            videos=videos,
            segment=segment,
            **vars(formats),
            views=[name.strip() for name in views.split(",")] if views else None,
            explain=explain or (),
            save_masks=place / "masks" if save_masks else None,
            progress=tell,
        )
        result.write_into(place)
        pictures = save_detection_plots(result, place)
    show_health(result.health)
    title = "{name}: {pedestrians:,} people in {frames:,} frames".format(**result.summary)
    show_metrics(title, result.summary)
    say(f"Results are in {folder}; see {', '.join(file.name for file in pictures)}.")
    if stopped := result.summary.get("stopped"):
        raise InputError(stopped)
    given.warn_of_unread(Work.DETECT | Work.SCORE if truth else Work.DETECT, [loaded])


@dataclass
class ScoreOptions:
    """The options of `score` that are arguments of `camnet.score`."""

    truth: Path = option("FILE", "A table of frame or time, x and y.", default=...)
    estimates: Path = option("FILE", "A table like --truth, or MOTChallenge text.", default=...)
    radius: float | None = option(
        "R", "The matching radius in metres; by default the scenario's, or 0.5."
    )
    scenario: str | None = option("SCENARIO", "For calibrations and time.step.", "--scenario")
    camera: str | None = options.CAMERA
    step: float | None = option("SECONDS", "The time between the frames of the estimates.")
    ospa_cutoff: float | None = option("C", "OSPA's cut-off in metres; by default the radius.")
    ospa_order: float | None = option("P", "OSPA's order; by default 2.")


def score(
    chosen: ScoreOptions,
    formats: options.TableFormats,
    region: str | None = option("X0,Y0,X1,Y1", "Count only what is in this box."),
    as_json: bool = flag("--json", "Print the metrics as JSON."),
) -> None:
    """Score detections or tracks against the truth."""
    try:
        box = None if region is None else tuple(map(float, region.strip("[]() ").split(",")))
    except ValueError:
        raise InputError(f"--region {region}: must be four numbers, x0,y0,x1,y1") from None
    metrics = camnet.score(**vars(chosen), **vars(formats), region=box)
    if as_json:
        print(json.dumps(metrics, indent=2))
    else:
        show_metrics(f"{chosen.estimates} against {chosen.truth}", metrics)


def pd(
    *,
    runs: int | None = option("N", "Runs to check P_D on: 10, or 0 for the maps alone."),
    detections: Path | None = option("PATH", "Check P_D on these, with --truth."),
    truth: Path | None = option("FILE", "Where the people were: time,target,x,y."),
    starts: options.StartsTable,
    formats: options.TableFormats,
    given: options.GivenScenario,
    output: options.Output,
    camera: list[str] | None = option(
        "NAME", "A camera to map; by default the first six. Repeatable."
    ),
    step: int | None = option("N", "Map among the simulated crowd at this step."),
) -> None:
    """Map cameras' P_D over the floor, and check the tracker's P_D against what is detected."""
    from camnet.experiments.pd.reliability import FEW, largest_gap
    from camnet.experiments.plots.figure import Plot
    from camnet.experiments.results.csv_files import write_csv

    mapped = loaded = given.load()
    table, recorded = None, {"truth": truth, **vars(starts), **vars(formats)}
    with output.writing(loaded) as (folder, place), progress_of("runs") as tell:
        if runs != 0 or detections or truth or starts.starts:
            table = camnet.pd_reliability(loaded, detections, **recorded, runs=runs, progress=tell)
            source = table.attrs["source"]  # a recording decides it
            mapped = camnet.load(loaded, {"sensing.source": source})
        pictures = [camnet.plot_pd(mapped, camera, step).save(place / "pd_map.png")]
        if table is not None:
            camnet.plot_reliability(table, (figure := Plot()).panel(4, 5.2))
            pictures.append(figure.save(place / "reliability.png"))
            write_csv(table, place / "reliability.csv")
    if table is not None:
        rows = [
            [f"{low:g} to {high:g}", f"{count:,.0f}", f"{predicted:.3f}", f"{detected:.3f}"]
            for low, high, count, predicted, detected in table.dropna().to_numpy()
        ]
        header = ["P_D", "predictions", "predicted", "detected"]
        show_table(f"{loaded.name}: {table.attrs['tracker']}", header, rows)
        if (gap := largest_gap(table)) >= 0:
            say(f"The largest gap, in a bin of at least {FEW} predictions, is {gap:.3f}.")
    say(f"Results are in {folder}; see {', '.join(file.name for file in pictures)}.")
    if detections:
        given.warn_after_tracking(loaded, recorded)
    else:
        given.warn_of_unread(Work.RUN, [loaded])
