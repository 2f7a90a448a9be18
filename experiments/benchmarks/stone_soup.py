"""Stone Soup's centralised PDA: the baseline for speed, and the tests' reference for `central`."""

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np

from camnet.experiments.benchmarks.harness import Bench, command_seconds, seconds, table
from camnet.experiments.formatting import TextTable
from camnet.experiments.sources import Simulation
from camnet.scenarios.build import assemble
from camnet.scenarios.io.recordings import Recording
from camnet.scenarios.load import load
from camnet.sim.arrays import Floats
from camnet.sim.errors import InputError
from camnet.sim.protocols import TrackerContext
from camnet.sim.random import seed_of_run

try:
    from stonesoup.hypothesiser.probability import PDAHypothesiser
    from stonesoup.models.measurement.linear import LinearGaussian
    from stonesoup.models.transition.linear import LinearGaussianTimeInvariantTransitionModel
    from stonesoup.predictor.kalman import KalmanPredictor
    from stonesoup.types.detection import Detection
    from stonesoup.types.prediction import GaussianStatePrediction
    from stonesoup.types.track import Track
    from stonesoup.updater.probability import PDAUpdater
except ModuleNotFoundError:
    raise InputError("the benchmark needs Stone Soup: pip install 'camnet[benchmark]'") from None


class StoneSoupPda:
    """One prediction per step, then a PDA update per camera, with a fixed P_D.

    All of its input is built here, so that `track` does nothing but track. Every track must live
    for the whole recording.
    """

    def __init__(
        self, context: TrackerContext, pd: float, gate: float, recording: Recording
    ) -> None:
        F, Q = context.motion.transition(context.step)
        sensor = LinearGaussian(4, (0, 1), context.sensor.noise[0])
        self._predictor = KalmanPredictor(
            LinearGaussianTimeInvariantTransitionModel(transition_matrix=F, covariance_matrix=Q)
        )
        self._updater = PDAUpdater(sensor)
        # Its model is time-invariant, so a hypothesiser with the same one would predict again for
        # each camera. This one is given a model that stands still.
        still = LinearGaussianTimeInvariantTransitionModel(
            transition_matrix=np.eye(4), covariance_matrix=np.zeros((4, 4))
        )
        self._hypothesiser = PDAHypothesiser(
            KalmanPredictor(still),
            self._updater,
            clutter_spatial_density=float(context.sensor.clutter_density[0]),
            prob_detect=pd,
            prob_gate=gate,
        )
        begin, points = datetime(2000, 1, 1), recording.scans.detections.position
        cameras, offsets = len(context.cameras), recording.scans.offsets
        self._steps = []
        for step in range(recording.clock.steps):
            row = offsets[step * cameras : (step + 1) * cameras + 1]
            time = begin + timedelta(seconds=step * context.step)
            scans = [
                {Detection(z, timestamp=time, measurement_model=sensor) for z in points[first:stop]}
                for first, stop in pairwise(row)
            ]
            self._steps.append((time, scans))
        self._priors = [
            GaussianStatePrediction(mean, np.diag(context.initial_covariance), timestamp=begin)
            for mean in recording.starts.states
        ]

    def track(self) -> Floats:
        """Return each step's estimate of each target, as rows of `Tracks.values`."""
        states, rows = list(self._priors), []
        for step, (time, scans) in enumerate(self._steps):
            for target, state in enumerate(states):
                if step > 0:
                    state = self._predictor.predict(state, timestamp=time)
                for scan in filter(None, scans):
                    hypotheses = self._hypothesiser.hypothesise(Track([state]), scan, time)
                    if any(hypotheses):
                        state = self._updater.update(hypotheses)
                states[target], P = state, state.covar
                rows.append([*state.state_vector.ravel(), P[0, 0], P[0, 1], P[1, 1]])
        return np.array(rows, float)


def stone_soup_ms(seed: int, runs: int) -> float:
    """Return the mean time to track, warm, the worlds of the first runs of a `ring8` sweep."""
    _, world, config = assemble(load("ring8"))
    recordings = [
        Simulation(world, seed_of_run(seed, n)).recording_for(config) for n in range(runs)
    ]
    models = config.context, 0.9, config.scenario.tracker.gate
    StoneSoupPda(*models, replace(recordings[0], clock=replace(world.clock, steps=3))).track()
    return 1000 * sum(seconds(StoneSoupPda(*models, each).track) for each in recordings) / runs


def beside_stone_soup(bench: Bench, command: str) -> TextTable:
    """Time a whole camnet command, and count the runs that Stone Soup tracks in that time."""
    taken = command_seconds(command, "--out", bench.new_folder())
    row = {"seconds": taken, "Stone Soup's runs in that time": 1000 * taken / stone_soup_ms(0, 40)}
    return table(f"camnet {command}", [row])
