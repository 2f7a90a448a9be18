"""A single run, on a simulated world or on recorded detections."""

from pathlib import Path

from camnet.experiments.results.run import Result, result_of
from camnet.experiments.trial import Simulation, Trial
from camnet.experiments.warmup import compile_kernels
from camnet.scenarios.loading import ScenarioLike, load
from camnet.scenarios.plan import make_plan
from camnet.scenarios.readers.recordings import read_recording
from camnet.scenarios.readers.sources import Sources
from camnet.scenarios.site import Site
from camnet.scenarios.world import World
from camnet.sim.engine import Progress
from camnet.sim.errors import InputError


def run(
    scenario: ScenarioLike, seed: int | None = None, *, progress: Progress | None = None
) -> Result:
    """Simulate a scenario, track its targets, and score the tracks. `seed` replaces its own."""
    scenario = load(scenario, None if seed is None else {"seed": seed})
    site = Site(scenario)
    world, plan = World(scenario, site), make_plan(scenario, site)
    plan.check_size(world.true_states, world.detections_a_step)
    compile_kernels()
    recording = Simulation(world, scenario.seed, progress).recording_for(plan)
    trial = Trial(plan)
    return result_of(trial, recording, trial.play(recording, scenario.seed, progress))


def track(
    scenario: ScenarioLike,
    detections: str | Path,
    starts: str | Path | None = None,
    truth: str | Path | None = None,
    *,
    camera: str | None = None,
    progress: Progress | None = None,
) -> Result:
    """Track the detections in a file, from the starts in another. With `truth`, score them too.

    `camera` says whose image boxes the MOTChallenge files among them hold.
    """
    scenario = load(scenario)
    compile_kernels()
    site = Site(scenario)
    plan = make_plan(scenario, site)
    if starts is None:
        raise InputError(
            f"{scenario.tracker.kind} follows the tracks that it is given and cannot find targets; "
            "give --starts FILE, a table with the columns time,target,x,y"
        )
    recording = read_recording(Sources(site, scenario.time.step, camera), detections, starts, truth)
    track_steps = int((recording.starts.last - recording.starts.first + 1).sum())
    plan.check_size(track_steps, len(recording.scans.points) / recording.clock.steps)
    trial = Trial(plan)
    return result_of(trial, recording, trial.play(recording, scenario.seed, progress))
