"""Many steps of the mixture filter in one kernel, where all cameras report bare points.

In a small run, Python's cost per step is more than the filter's arithmetic. This loop calls the
same kernels as `Filter.after` does.
"""

from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.jit import borrowed, inline, kernel
from camnet.sim.world.geometry import FieldsOfView
from camnet.trackers.core.reporting import write_rows
from camnet.trackers.mixture.model import MixtureModel, Sensors
from camnet.trackers.mixture.points import PointScans, updated_in_turn
from camnet.trackers.mixture.step import predict, reported, settled

Tables = tuple[Ints, Floats, Ints]
"""The keys, values and offsets of `Tracks`."""


class PlainModel(NamedTuple):
    """What the steps share. They update the calibration in place."""

    constants: MixtureModel
    sensors: Sensors
    views: FieldsOfView
    transition: Floats
    frames: float
    calibration: Floats


@kernel
def plain_steps(
    hypotheses: Floats, plain: PlainModel, scans: PointScans, stops: Ints, nodes: int
) -> tuple[Floats, Tables]:
    """The hypotheses after the last step, and every step's estimates at each of the nodes.

    Step i's scans end before `stops[i]`.
    """
    reports, offsets, first = [], np.zeros(len(stops) + 1, np.int64), 0
    for step, stop in enumerate(stops):
        hypotheses, report = _step(hypotheses, plain, scans, first, stop)
        reports.append(report)
        offsets[step + 1], first = offsets[step] + nodes * len(report[0]), stop
    keys, values = np.empty((offsets[-1], 2), np.int64), np.empty((offsets[-1], 7))
    for step, (ids, estimates) in enumerate(reports):
        table = slice(offsets[step], offsets[step + 1])
        write_rows(ids, estimates.reshape((1, *estimates.shape)), keys[table], values[table])
    return hypotheses, (keys, values, offsets)


@inline
def _step(
    hypotheses: Floats, plain: PlainModel, scans: PointScans, first: int, stop: int
) -> tuple[Floats, tuple[Ints, Floats]]:
    """One step. It is inlined with all that it calls, which saves a fifth of the time."""
    model, sensors, views, transition, frames, calibration = borrowed(plain)
    rows, base = scans.offsets[first : stop + 1], scans.offsets[0]
    names, cameras = scans.ids[rows[0] - base : rows[-1] - base], scans.camera[first:stop]
    own = PointScans(cameras, scans.interval[first:stop], rows, names, *scans[4:])
    predict(hypotheses, transition, frames, model)
    hypotheses = updated_in_turn(hypotheses, model, sensors, calibration, own)
    hypotheses = settled(hypotheses, calibration, model)
    return hypotheses, reported(hypotheses, model, views)
