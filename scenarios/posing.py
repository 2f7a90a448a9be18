"""A scenario's cameras at other poses. Their views, pixels, clutter, P_D and links follow."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from camnet.scenarios.deployment import Deployment
from camnet.scenarios.motors import Paths
from camnet.scenarios.networks import network_at
from camnet.scenarios.sensors import sensors_of
from camnet.scenarios.tracking import TrackingConfig, seeing
from camnet.sim.arrays import Floats, Ints
from camnet.sim.cameras.motors import ANGLE, AWAKE, HEADING, Pose, X, Y
from camnet.sim.cameras.person import HEIGHT, TRUNK_LEVEL
from camnet.sim.world.geometry import FieldsOfView, carried, pack, shapes_of

VIEWS_KEPT = 4096


class Stage(NamedTuple):
    """Some steps of a run, in which the cameras stayed as they were."""

    steps: range
    config: TrackingConfig


class Posing:
    """Gives the configuration of a scenario for any poses of its cameras."""

    def __init__(self, installed: TrackingConfig) -> None:
        scenario = installed.scenario
        self.installed, self.deployment = installed, Deployment(scenario)
        are_triangles = all(each.is_posed and not each.has_optics for each in scenario.cameras)
        is_open = not (len(self.deployment.walls.barriers) or scenario.sensing.occlusion)
        is_plain = scenario.sensing.source == "points" and scenario.tracker.pd != "square"
        self._are_rigid = are_triangles and is_open and is_plain
        """Whether a view that is not zoomed just goes along with its camera."""
        stay = not (installed.motors.speeds[:, [X, ANGLE]].any() or Paths(scenario))
        self.only_pans = self._are_rigid and stay and scenario.network.topology != "overlap"
        """Whether all that can change is which way those views face."""
        self.level = TRUNK_LEVEL * HEIGHT * (scenario.sensing.source == "boxes")
        """The height of the part of a person that has to be in view."""
        self._view = lru_cache(VIEWS_KEPT)(partial(self.deployment.view_at, height=self.level))

    def config_at(self, poses: Floats, before: TrackingConfig) -> TrackingConfig:
        """The configuration at these poses. It shares what it can with the one `before`."""
        if not len(changes := differing(poses[:, :AWAKE], before.poses[:, :AWAKE])):
            return replace(before, poses=poses)
        installed = self.installed
        away = np.fmax.reduce(abs(poses - installed.poses)) > 0
        has_moved = away[X] or away[Y]
        if self._are_rigid and not away[ANGLE]:
            model, context, deployment = installed.sensors.model, installed.context, None
            views, assumed = carried(model.views, installed.poses, poses), context.detectors
            if has_moved:
                assumed = assumed._replace(cameras=assumed.cameras.copy())
                assumed.cameras["eye"][:, :HEADING] = poses[:, :HEADING]
            sensors = installed.sensors._replace(model=model._replace(views=views))
            sensor = context.sensor._replace(views=views)
            context = replace(context, sensor=sensor, detectors=assumed)
        else:
            if (deployment := before.deployment) is None:
                deployment, changes = self.deployment, differing(poses, installed.poses)
            deployment = deployment.posed({n: Pose(*poses[n].tolist()) for n in changes.tolist()})
            sensors = sensors_of(installed.scenario, deployment)
            context = replace(installed.context, **seeing(installed.scenario, deployment, sensors))
        network = installed.network
        if has_moved or installed.scenario.network.topology == "overlap":
            shapes = deployment.shapes if deployment else shapes_of(sensors.model.views)
            site = poses[:, :HEADING], shapes, self.deployment.walls
            network = network_at(installed.scenario, network, *site)
        return replace(
            installed,
            poses=poses,
            is_posed=True,
            deployment=deployment,
            context=context,
            sensors=sensors,
            network=network,
        )

    def views_at(self, cameras: Ints, poses: Floats) -> FieldsOfView:
        """The ground where each of these cameras would detect someone, at its own row of poses."""
        home = self.installed.poses[cameras]
        if self._are_rigid and (poses[:, ANGLE] == home[:, ANGLE]).all():
            return carried(self.installed.sensors.model.views.only(cameras), home, poses)
        rows = (Pose(*row) for row in np.nan_to_num(poses[:, :AWAKE]))
        return pack(list(map(self._view, cameras.tolist(), rows)))


@lru_cache(maxsize=4)
def posing_of(installed: TrackingConfig) -> Posing:
    """The `Posing` of a configuration, which its runs share."""
    return Posing(installed)


def differing(poses: Floats, others: Floats) -> Ints:
    """The rows in which two tables of poses differ. Both have NaN in the same places."""
    return np.nonzero((abs(poses - others) > 0).any(axis=1))[0]
