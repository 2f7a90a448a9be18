"""camnet: a fast simulator for distributed multi-camera tracking.

The names here are the public API. Each is imported on first use, so `camnet --help` is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from camnet.experiments.calibrate.calibrating import calibrate as calibrate
    from camnet.experiments.detect import detect as detect
    from camnet.experiments.fit.fitting import fit as fit
    from camnet.experiments.learning.environment import gym_env as gym_env
    from camnet.experiments.learning.environment import parallel_env as parallel_env
    from camnet.experiments.learning.environment import vector_env as vector_env
    from camnet.experiments.live import LiveTracker as LiveTracker
    from camnet.experiments.metrics.own import register_metric as register_metric
    from camnet.experiments.pd.maps import pd_map as pd_map
    from camnet.experiments.pd.reliability import pd_reliability as pd_reliability
    from camnet.experiments.placement.optimizing import optimize as optimize
    from camnet.experiments.placement.rating import rate as rate
    from camnet.experiments.plots.api import plot as plot
    from camnet.experiments.plots.overlay import save_overlay as save_overlay
    from camnet.experiments.plots.pd import plot_pd as plot_pd
    from camnet.experiments.plots.pd import plot_reliability as plot_reliability
    from camnet.experiments.results.run import Result as Result
    from camnet.experiments.results.run import read_result as read_result
    from camnet.experiments.run import run as run
    from camnet.experiments.run import track as track
    from camnet.experiments.run_sweep import sweep as sweep
    from camnet.experiments.score import score as score
    from camnet.experiments.streaming import stream as stream
    from camnet.experiments.sweep.latex import to_latex as to_latex
    from camnet.experiments.sweep.statistics import differences as differences
    from camnet.experiments.sweep.statistics import summarise as summarise
    from camnet.scenarios.load import load as load
    from camnet.scenarios.schema.scenario import Scenario as Scenario
    from camnet.sim.cameras.motors import Pose as Pose
    from camnet.sim.errors import InputError as InputError
    from camnet.sim.protocols import DistributedTracker as DistributedTracker
    from camnet.sim.protocols import Params as Params
    from camnet.sim.protocols import Tracker as Tracker
    from camnet.sim.types import TrackTable as TrackTable
    from camnet.trackers.control.policies import register_policy as register_policy
    from camnet.trackers.control.policy import Command as Command
    from camnet.trackers.control.policy import Policy as Policy
    from camnet.trackers.motion_models import register_motion as register_motion
    from camnet.trackers.pd.model import detection_probability as detection_probability
    from camnet.trackers.pd.own_models import PdQuery as PdQuery
    from camnet.trackers.pd.own_models import register_pd as register_pd
    from camnet.trackers.plugins.node import Node as Node
    from camnet.trackers.plugins.node import NodeSetup as NodeSetup
    from camnet.trackers.registry import load_plugin as load_plugin
    from camnet.trackers.registry import register as register

_MODULES = {
    "experiments.results.run": ["Result", "read_result"],
    "experiments.metrics.own": ["register_metric"],
    "experiments.plots.api": ["plot"],
    "experiments.sweep.latex": ["to_latex"],
    "experiments.live": ["LiveTracker"],
    "sim.protocols": ["DistributedTracker", "Params", "Tracker"],
    "sim.types": ["TrackTable"],
    "experiments.run": ["run", "track"],
    "experiments.streaming": ["stream"],
    "experiments.run_sweep": ["sweep"],
    "experiments.sweep.statistics": ["differences", "summarise"],
    "experiments.detect": ["detect"],
    "experiments.fit.fitting": ["fit"],
    "experiments.calibrate.calibrating": ["calibrate"],
    "experiments.score": ["score"],
    "experiments.placement.optimizing": ["optimize"],
    "experiments.placement.rating": ["rate"],
    "experiments.pd.maps": ["pd_map"],
    "experiments.pd.reliability": ["pd_reliability"],
    "experiments.plots.overlay": ["save_overlay"],
    "experiments.plots.pd": ["plot_pd", "plot_reliability"],
    "scenarios.load": ["load"],
    "scenarios.schema.scenario": ["Scenario"],
    "sim.errors": ["InputError"],
    "experiments.learning.environment": ["gym_env", "parallel_env", "vector_env"],
    "sim.cameras.motors": ["Pose"],
    "trackers.control.policies": ["register_policy"],
    "trackers.control.policy": ["Command", "Policy"],
    "trackers.motion_models": ["register_motion"],
    "trackers.plugins.node": ["Node", "NodeSetup"],
    "trackers.pd.model": ["detection_probability"],
    "trackers.pd.own_models": ["PdQuery", "register_pd"],
    "trackers.registry": ["load_plugin", "register"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("camnet")
    if name not in _HOMES:
        raise AttributeError(f"module 'camnet' has no attribute {name!r}")
    return getattr(import_module(f"camnet.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
