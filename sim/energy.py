"""The energy that cameras use, by what it is for, and the batteries that it comes from."""

import math
from typing import NamedTuple

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.jit import kernel

USES = ("sensing", "processing", "turning", "sending", "receiving", "sleeping")
SENSING, PROCESSING, TURNING, SENDING, RECEIVING, SLEEPING = range(len(USES))


class PowerModel(NamedTuple):
    """What each use costs."""

    watts: Floats
    """For each of USES."""
    frame_time: float
    """The seconds of processing for one frame."""
    airtimes: Floats
    """The radio's seconds for each message, and for each byte."""
    batteries: Floats
    """Each camera's joules, or infinity."""

    @property
    def has_batteries(self) -> bool:
        return bool(self.batteries.min() < math.inf)


class Activity(NamedTuple):
    """What the cameras did over some steps."""

    up: Floats
    """The seconds for which each was up."""
    is_awake: Bools
    frames: Ints
    """The camera of each frame."""
    turning: Floats
    """The seconds for which each one's motors ran."""


class Meter:
    """Counts the joules of one run."""

    def __init__(self, model: PowerModel) -> None:
        self.model, self.has_batteries, self.elapsed = model, model.has_batteries, 0.0
        self.used = np.zeros((len(model.batteries), len(USES)))
        self._on_air = np.zeros((len(model.batteries), 2))
        self.empty_at = np.full(len(model.batteries), math.inf)
        """The seconds after which each battery was empty."""

    @property
    def left(self) -> Floats:
        """The joules in each battery."""
        return np.maximum(self.model.batteries - self.used.sum(axis=1), 0)

    @property
    def charges(self) -> Floats:
        """The share of each battery that is left; 1 on mains power."""
        return np.maximum(1 - self.used.sum(axis=1) / self.model.batteries, 0)

    def charge(self, activity: Activity, sent: Ints, heard: Ints, duration: float) -> Ints:
        """Add some time. `sent` and `heard` begin with the messages and bytes of the run so far.

        Returns the cameras whose batteries ran out. Power is taken to be even over that time.
        """
        up, is_awake, frames, turning = activity
        joules = _joules(*self.model[:3], up, is_awake, frames, turning, sent, heard, self._on_air)
        emptied = np.empty(0, np.int64)
        if self.has_batteries:
            joules[self.empty_at < math.inf] = 0
            needed, left = joules.sum(axis=1), self.left
            emptied = np.flatnonzero((needed > 0) & (needed >= left * (1 - 1e-12)))
            shares = left[emptied] / needed[emptied]
            joules[emptied] *= shares[:, None]
            self.empty_at[emptied] = self.elapsed + shares * duration
        self.used += joules
        self.elapsed += duration
        return emptied

    def split(self, model: PowerModel) -> list["Meter"]:
        """A meter for each copy of the cameras that `model` is of. They have no batteries."""
        meters = []
        for used in self.used.reshape(-1, len(model.batteries), len(USES)):
            meters.append(meter := Meter(model))
            meter.used, meter.elapsed = used, self.elapsed
        return meters

    def metrics(self) -> dict[str, float]:
        """If no battery ran out, the lifetime is that at each camera's mean power."""
        metrics = {"energy": float(self.used.sum())}
        if self.has_batteries:
            with np.errstate(divide="ignore"):
                projected = self.elapsed * self.model.batteries / self.used.sum(axis=1)
            lifetime = float(np.minimum(self.empty_at, projected).min())
            metrics["lifetime"] = lifetime if lifetime < math.inf else math.nan
        return metrics


@kernel
def _joules(
    watts: Floats,
    frame_time: float,
    airtimes: Floats,
    up: Floats,
    is_awake: Bools,
    frames: Ints,
    turning: Floats,
    sent: Ints,
    heard: Ints,
    on_air: Floats,
) -> Floats:
    """(cameras, uses). `on_air` keeps the seconds of sending and receiving that are paid for."""
    seconds = np.zeros((len(up), len(watts)))
    for camera, own in enumerate(seconds):
        own[SENSING if is_awake[camera] else SLEEPING], own[TURNING] = up[camera], turning[camera]
        for way, counts in enumerate((sent[camera], heard[camera])):
            total = counts[0] * airtimes[0] + counts[1] * airtimes[1]
            own[SENDING + way], on_air[camera, way] = total - on_air[camera, way], total
    seconds[:, PROCESSING] = frame_time * np.bincount(frames, minlength=len(up))
    return seconds * watts
