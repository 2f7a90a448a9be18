"""Fitting how people move: their number, arrivals, speed, process noise, and the boundary.

Turning at the edge, a speed limit and a partial view all stand between these keys and what paths
show. So many sets of keys are simulated, and the keys are regressed on statistics of their paths,
as in approximate Bayesian computation. The regression's residuals give the intervals.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from camnet.experiments.fit.parameters import Estimate, Estimates, Values, rounded
from camnet.experiments.fit.site import Site
from camnet.scenarios.world import targets_motion
from camnet.sim.arrays import Bools, Floats
from camnet.sim.errors import InputError
from camnet.sim.random import Streams, seed_of_run
from camnet.sim.world.random_walk import RandomWalkers
from camnet.sim.world.targets import GroundTruth

DRAWS, MOST_STATES = 150, 20_000
"""The number of simulations, and the states at about which each is cut short."""
SPREAD = {"speed": 2.0, "position": 4.0, "velocity": 4.0, "arrivals": 3.0}
"""The factors around a first guess within which each key is drawn."""
LAG, EDGE, OPENING = 1.0, 1.0, 1.0
"""Seconds over which motion is measured; of walking, within which a path ends at the area's edge;
and at the start, in which those who were there already are found."""
TRACK_DOUBT = 0.3
"""Without truth, a further half width of the interval of the process noise's logarithm."""
LEAST_NOISE = 1e-4

PEOPLE, SPEED = "people in the area", "speed (m/s)"
ARRIVALS, EXITS = "arrivals per s", "exits per s"
BENDS = ("bend over one step (m)", "bend over 1 s (m)", "bend over 2 s (m)")
"""The root mean square of x(t + τ) − 2 x(t) + x(t − τ), along one axis."""


class MotionFit(NamedTuple):
    """The fitted keys of people's motion, with statistics of real and of simulated paths."""

    keys: dict[str, Any]
    """The fitted keys of `[targets]`."""
    estimates: Estimates
    real: Values
    simulated: Values


class _Observer:
    """Takes the same statistics of simulated paths as of the site's."""

    def __init__(self, site: Site) -> None:
        self._site, self.step = site, site.clock.step
        self.lags = (1, lag := max(round(LAG / self.step), 2), 2 * lag)
        self._seen = None if site.has_truth else shapely.union_all(site.views)
        shapely.prepare(self._seen)

    def statistics(self, paths: GroundTruth, labelled: Bools, seen: Bools | None = None) -> Values:
        (steps, targets), points = paths.labels(), paths.states[:, :2].copy()
        seen = np.ones(len(steps), bool) if seen is None else seen
        seconds = labelled.sum() * self.step

        def triples(lag: int) -> Floats:
            """Return (3, n, 2): a person's places at three steps that are `lag` apart."""
            is_whole = targets[: -2 * lag] == targets[2 * lag :]
            is_whole &= seen[: -2 * lag] & seen[lag:-lag] & seen[2 * lag :]
            return points.take(np.flatnonzero(is_whole) + np.array([[0], [lag], [2 * lag]]), 0)

        before, _, after = triples(half := max(self.lags[1] // 2, 1))
        speed = _mean(np.hypot(*(after - before).T)) / (2 * half * self.step)
        values = {PEOPLE: (seen & labelled[steps]).sum() / labelled.sum(), SPEED: speed}
        for name, lag in zip(BENDS, self.lags, strict=True):
            values[name] = math.sqrt(_mean(np.diff(triples(lag), 2, axis=0) ** 2))

        low, high = np.reshape(self._site.scenario.area.bounds, (2, 2))
        at_edge = seen & (np.minimum(points - low, high - points).min(axis=1) < EDGE * speed)
        known, opening = np.flatnonzero(labelled), OPENING / self.step
        begins, ends = paths.offsets[:-1], paths.offsets[1:] - 1
        values[ARRIVALS] = (at_edge[begins] & (steps[begins] > known[0] + opening)).sum() / seconds
        values[EXITS] = (at_edge[ends] & (steps[ends] < known[-1] - opening)).sum() / seconds
        return values

    def simulated(self, walkers: RandomWalkers, number: int) -> Values:
        """Return the statistics of one simulation. Without truth, only people in view count."""
        seed = seed_of_run(self._site.scenario.seed, number)
        paths, seen = walkers.draw(Streams(seed)), None
        if self._seen is not None:
            seen = shapely.contains_xy(self._seen, *paths.states[:, :2].T)
        return self.statistics(paths, np.ones(walkers.steps, bool), seen)

    def typical(self, walkers: RandomWalkers, first: int = 0) -> Values:
        """Return the mean statistics of eight simulations."""
        return dict(pd.DataFrame(self.simulated(walkers, first + n) for n in range(8)).mean())


def fit_motion(site: Site, retracked: GroundTruth) -> MotionFit:
    """Return the keys of `[targets]` with which people move as on the site's paths.

    Tracks bend more or less than people do. `retracked` shows by how much: it is what the tracker
    made of a simulation on the paths, or with truth the paths themselves.
    """
    observer, stated = _Observer(site), site.scenario.targets
    real, again = (observer.statistics(each, site.labelled) for each in (site.paths, retracked))
    for name in BENDS:
        if again[name] > 0 and real[name] > 0:
            real[name] = math.sqrt(max(2 * real[name] ** 2 - again[name] ** 2, real[name] ** 2 / 4))
    guess = {"speed": max(np.nan_to_num(real[SPEED], nan=stated.speed), 0.01)}
    guess |= _noise_guess(real, observer, site)
    known = np.flatnonzero(site.labelled)
    steps = min(int(np.ptp(known)) + 1, max(int(MOST_STATES / real[PEOPLE]), 10 * observer.lags[2]))
    count, motion = max(round(real[PEOPLE]), 1), targets_motion(site.scenario)
    place = site.scenario.area.bounds, site.deployment.walls
    walkers = RandomWalkers(count, 0.0, 0.0, motion, "turn", *place, observer.step, steps)
    walkers = _with_boundary(_moving(walkers, guess), real, observer)
    if walkers.boundary == "leave":
        guess["arrivals"] = walkers.arrivals

    free = [name for name in guess if site.has_truth or name != "position"]
    used = [SPEED, *(BENDS if site.has_truth else BENDS[1:])]
    used += [PEOPLE] if "arrivals" in free else []
    used = [name for name in used if real[name] > 0]
    reach = np.log([SPREAD[name] for name in free])
    drawn = np.random.default_rng(site.scenario.seed).uniform(-reach, reach, (DRAWS, len(free)))

    def keys_at(logs: Floats) -> Values:
        return guess | {n: guess[n] * math.exp(log) for n, log in zip(free, logs, strict=True)}

    runs = [observer.simulated(_moving(walkers, keys_at(row)), n) for n, row in enumerate(drawn)]
    gaps = np.array([[run[name] / real[name] for name in used] for run in runs])
    best, margin = _regressed(drawn, gaps, reach)
    if not site.has_truth:
        margin = np.hypot(margin, TRACK_DOUBT * (np.array(free) == "velocity"))
    values, lows, highs = (keys_at(best + side * margin) for side in (0, -1, 1))
    walkers = _moving(walkers, values)
    simulated = observer.typical(walkers, first=DRAWS)

    names = {"position": "process_noise.position", "velocity": "process_noise.velocity"}
    estimates = {names.get(n, n): Estimate(values[n], lows[n], highs[n]) for n in free}
    keys = {
        "count": walkers.count,
        "arrivals": rounded(walkers.arrivals),
        "boundary": walkers.boundary,
        "speed": rounded(walkers.speed),
        "process_noise": [rounded(each) for each in walkers.motion.process_noise],
    }
    return MotionFit(keys, {"count": Estimate(walkers.count)} | estimates, real, simulated)


def _mean(values: Floats) -> float:
    return float(values.mean()) if values.size else math.nan


def _moving(walkers: RandomWalkers, keys: Values) -> RandomWalkers:
    noise = (keys["position"], keys["position"], keys["velocity"], keys["velocity"])
    arrivals = keys.get("arrivals", walkers.arrivals)
    motion = replace(walkers.motion, process_noise=noise)
    return replace(walkers, speed=keys["speed"], motion=motion, arrivals=arrivals)


def _noise_guess(real: Values, observer: _Observer, site: Site) -> Values:
    """Solve bend² = 2 qₓ τ + qᵥ (2 τ³ + τ dt²) / 3, as in free motion, for the process noise q.

    A track is too smooth to show qₓ, so without truth that is the scenario's.
    """
    dt, lag, stated = observer.step, observer.lags[1] * observer.step, site.scenario.targets
    position, velocity = stated.process_noise[0], stated.process_noise[2]
    short, long = real[BENDS[0]] ** 2, real[BENDS[1]] ** 2
    if not math.isnan(long):
        of_velocity = (2 * lag**3 + lag * dt**2) / 3
        if site.has_truth:
            matrix = [[2 * dt, dt**3], [2 * lag, of_velocity]]
            position = max(np.linalg.solve(matrix, [short, long])[0], short / dt / 20)
        velocity = max(long - 2 * position * lag, long / 4) / of_velocity
    return {"position": max(position, LEAST_NOISE), "velocity": max(velocity, LEAST_NOISE)}


def _with_boundary(walkers: RandomWalkers, real: Values, observer: _Observer) -> RandomWalkers:
    """Return walkers who arrive and leave, if people leave a third as readily as those would.

    Otherwise they turn at the edge. Either way as many are in view as in the recording.
    """
    staying = observer.typical(walkers)[PEOPLE]
    count = max(round(walkers.count * real[PEOPLE] / max(staying, 0.1 * walkers.count)), 1)
    walkers = replace(walkers, count=count)
    arrivals = max(real[ARRIVALS], real[EXITS], 1 / (walkers.steps * walkers.step))
    try:
        leaving = observer.typical(replace(walkers, boundary="leave", arrivals=arrivals))
    except InputError:  # the walls leave no way in
        return walkers
    if not (leaving[EXITS] and 3 * real[EXITS] / real[PEOPLE] > leaving[EXITS] / leaving[PEOPLE]):
        return walkers
    return replace(walkers, boundary="leave", arrivals=arrivals * real[PEOPLE] / leaving[PEOPLE])


def _regressed(drawn: Floats, gaps: Floats, reach: Floats) -> tuple[Floats, Floats]:
    """Return the keys' logs at which all the `gaps` would be 1, and their intervals' margins."""
    is_known = (gaps > 0).all(axis=1)
    if is_known.sum() < DRAWS / 3 or not gaps.shape[1]:
        return 0 * reach, reach
    drawn, logs = drawn[is_known], np.log(gaps[is_known])
    distances = np.linalg.norm(logs / (logs.std(axis=0) + 1e-9), axis=1)
    near = distances.argsort()[: len(logs) // 2]
    design = np.column_stack([np.ones(len(near)), logs[near]])
    fitted = np.linalg.lstsq(design, drawn[near], rcond=None)[0]
    variance = ((drawn[near] - design @ fitted) ** 2).sum(axis=0) / (len(near) - design.shape[1])
    leverage = np.linalg.pinv(design.T @ design)[0, 0]
    margin = 2 * np.sqrt(variance * (1 + leverage))
    says_little = margin > reach  # and then the first guess stands
    return np.where(says_little, 0, fitted[0].clip(-reach, reach)), np.minimum(margin, reach)
