"""A single run, on a simulated world or on recorded detections."""

from dataclasses import replace
from pathlib import Path

from camnet.experiments.loop import Pilot
from camnet.experiments.metrics import own
from camnet.experiments.metrics.scoring import Detail
from camnet.experiments.piloting import recorded
from camnet.experiments.results.run import Result, shifted
from camnet.experiments.results.tabulating import result_of, with_own_metrics
from camnet.experiments.runner import Runner
from camnet.experiments.sources import Playback, Simulation
from camnet.scenarios.build import Assembly, assemble, refuse_acting, with_births, with_source_of
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io.classes import Classes
from camnet.scenarios.io.columns import Naming
from camnet.scenarios.io.forms import TableLike, UserTable
from camnet.scenarios.io.poses import NO_POSES, read_poses
from camnet.scenarios.io.recordings import Recording, read_recording
from camnet.scenarios.io.segmentation import check_segment
from camnet.scenarios.io.sources import read_positions
from camnet.scenarios.load import ScenarioLike, load
from camnet.scenarios.motors import Paths
from camnet.scenarios.schema.metrics import DISTANCES
from camnet.scenarios.schema.scenario import Scenario
from camnet.scenarios.schema.sensing import Sensing, largest_variance
from camnet.scenarios.tracking import TrackingConfig, tracking_config
from camnet.sim.cameras.timing import Timing
from camnet.sim.engine import Progress
from camnet.sim.errors import InputError

DETAIL = Detail(sets=True, curves=True)

UserTables = tuple[UserTable, UserTable | None, UserTable | None]
"""Detections, starts and truth."""


def run(
    scenario: ScenarioLike, seed: int | None = None, *, progress: Progress | None = None
) -> Result:
    """Simulate a scenario, track its targets, and score the tracks. `seed` replaces its own."""
    scenario = load(scenario, None if seed is None else {"seed": seed})
    return run_assembled(assemble(scenario), progress)


def run_assembled(assembly: Assembly, progress: Progress | None) -> Result:
    """Like `run`, for a scenario whose world and tracker are already built."""
    deployment, world, config = assembly
    runner, seed = Runner(config, DETAIL), config.scenario.seed
    outcome = runner.run(Simulation(world, seed, progress), seed, progress)
    return with_own_metrics(result_of(runner, outcome, deployment), own.metrics.functions)


def track(
    scenario: ScenarioLike,
    detections: TableLike | None = None,
    starts: TableLike | None = None,
    truth: TableLike | None = None,
    *,
    poses: TableLike | None = None,
    masks: str | Path | None = None,
    videos: str | Path | None = None,
    segment: str | Path | None = None,
    camera: str | None = None,
    classes: Classes | None = None,
    columns: Naming | None = None,
    starts_columns: Naming | None = None,
    truth_columns: Naming | None = None,
    frame_rate: float | None = None,
    offline: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Track recorded detections. Each table is a file or a DataFrame. With `truth`, score them too.

    Without `starts` the tracker finds the targets, and is `mixture` unless the scenario names one.
    `camera` says whose image boxes the files among them hold, and `classes` which of a detector's
    classes to track in place of people. `columns` and its like name a file's columns, and
    `frame_rate` is that of the files that count frames. With `offline` the whole recording is
    used: identities are corrected with hindsight, and positions are smoothed.

    `poses` says how cameras turned, moved or slept, as a run's poses.csv does.

    In place of `detections`, people are found in a folder of `masks` or `videos`. `segment` is as
    for `detect`.
    """
    given = [each for each in (detections, masks, videos) if each is not None]
    if len(given) != 1:
        raise InputError("give one of `detections`, `masks` and `videos`")
    check_segment(segment, videos)
    tables = user_tables(
        given[0], starts, truth, camera, classes, columns, starts_columns, truth_columns
    )
    scenario = load(scenario)
    if poses is not None or (scenario.cameras_move and scenario.control.policy == "none"):
        if offline or detections is None:
            what = "`offline` needs" if offline else "masks and videos need"
            raise InputError(f"{what} cameras that stay as they are, with no `poses` and no path")
        return _tracked_with_poses(scenario, tables, poses, frame_rate, progress)
    if detections is not None:
        return _tracked(*read_job(scenario, tables, frame_rate), offline, progress)

    from camnet.experiments.footage import FrameSearch

    scenario = load(scenario, {"sensing.source": "silhouettes"})
    search = FrameSearch(scenario, masks, videos, None, True, progress, frame_rate, segment)
    for table in filter(None, tables[1:]):  # a mistake in one should not cost the wait for QM
        read_positions(table, lambda: search.deployment)
    found = search.detections()
    in_step = load(scenario, {f"cameras.*.{key}": None for key in Timing._fields})  # as QM's are
    tables = UserTable(shifted(found, scenario, +1), "detections"), *tables[1:]
    config, deployment, recording = read_job(in_step, tables, search.source.frame_rate)
    recording = replace(recording, frame_numbers=search.frame_numbers())
    result = _tracked(config, deployment, recording, offline, progress)
    about = {"last_frame": round(found["time"].max() / scenario.time.step)} | search.summary()
    about |= {"frame_rate": frame_rate} if frame_rate else {}
    timed = result.scenario.model_copy(update={"cameras": scenario.cameras})
    return replace(result, scenario=timed, summary=about | result.summary, health=search.health)


def user_tables(
    detections: TableLike,
    starts: TableLike | None = None,
    truth: TableLike | None = None,
    camera: str | None = None,
    classes: Classes | None = None,
    columns: Naming | None = None,
    starts_columns: Naming | None = None,
    truth_columns: Naming | None = None,
) -> UserTables:
    """Pair each of the tables that `track` takes with what its other arguments say of it."""
    return (
        UserTable(detections, "detections", columns, camera, classes),
        None if starts is None else UserTable(starts, "starts", starts_columns, camera),
        None if truth is None else UserTable(truth, "truth", truth_columns, camera),
    )


def read_job(
    scenario: Scenario, tables: UserTables, frame_rate: float | None = None
) -> tuple[TrackingConfig, Deployment, Recording]:
    """Read what `track` is given, and configure the tracker to suit it."""
    if tables[1] is None:
        scenario = with_births(scenario)
    elif scenario.tracker.births:
        raise InputError(
            f"{scenario.source}: tracker.births: a tracker that finds targets takes no starts; "
            "leave out `starts`, or set births = false"
        )
    scenario, deployment, recording = read_input(scenario, tables, frame_rate)
    return tracking_config(scenario, deployment), deployment, recording


def read_input(
    scenario: Scenario, tables: UserTables, frame_rate: float | None
) -> tuple[Scenario, Deployment, Recording]:
    """Read detections, starts and truth. The scenario comes back as it suits those detections."""
    if not tables[0].cameras_move and (scenario.cameras_move or scenario.control.policy != "none"):
        raise InputError(
            f"{scenario.source}: its cameras move or sleep, which only `track` with `poses` can "
            "follow; for fixed cameras set control.policy = none, and remove any path"
        )
    scenario = _scored_by_assumed_noise(scenario)
    deployment = Deployment(scenario)
    recording = read_recording(
        deployment, scenario.cameras, scenario.time.step, *tables, frame_rate
    )
    cameras = (scans := recording.scans).per_detection(scans.camera)
    return with_source_of(scenario, deployment, scans.detections, cameras), deployment, recording


def _tracked_with_poses(
    scenario: Scenario,
    tables: UserTables,
    poses: TableLike | None,
    frame_rate: float | None,
    progress: Progress | None,
) -> Result:
    tables = replace(tables[0], cameras_move=True), *tables[1:]
    config, deployment, recording = read_job(scenario, tables, frame_rate)
    refuse_acting(config, (clock := recording.clock).steps)
    config.check_may_move(recording.scans.detections)
    log = NO_POSES if poses is None else read_poses(poses, scenario, deployment, clock, frame_rate)
    return _tracked(config, deployment, recording, False, progress, recorded(log, Paths(scenario)))


def _tracked(
    config: TrackingConfig,
    deployment: Deployment,
    recording: Recording,
    offline: bool,
    progress: Progress | None,
    pilot: Pilot | None = None,
) -> Result:
    runner, seed = Runner(config, DETAIL), config.scenario.seed
    if offline:
        outcome = runner.run_offline(recording, seed, progress)
    else:
        outcome = runner.run(Playback(recording), seed, progress, pilot=pilot)
    return with_own_metrics(result_of(runner, outcome, deployment), own.metrics.functions)


def _scored_by_assumed_noise(scenario: Scenario) -> Scenario:
    """A recording's noise may be described in `[tracker]` alone. Then the distances suit that."""
    assumed = scenario.tracker.measurement_noise
    if assumed is None or scenario.sensing.measurement_noise != Sensing().measurement_noise:
        return scenario
    suited = scenario.metrics.suited_to(largest_variance(assumed))
    return load(scenario, {f"metrics.{name}": getattr(suited, name) for name in DISTANCES})
