"""A candidate layout in the optimiser's search: its cameras, their exact views, and their graph."""

import copy
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, Self

import networkx as nx
import numpy as np
import shapely

from camnet.experiments.placement.coverage import covered_view
from camnet.experiments.placement.freedom import Freedom
from camnet.experiments.placement.schedule import cameras_as_bought
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.load import load
from camnet.scenarios.references import (
    LINKS,
    OUTAGES,
    link_to_nearest,
    network_overrides,
    network_references,
    possible_outages,
    renamed_axes,
)
from camnet.scenarios.schema.cameras import Camera
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.arrays import Floats
from camnet.sim.errors import InputError
from camnet.sim.network.topology import Topology, connect, near_pairs
from camnet.sim.world.geometry import ground_only, seen_by


class CandidateLayout:
    """A scenario's cameras, some of which the optimiser has changed, added or removed."""

    def __init__(self, scenario: Scenario, free: Collection[str], locked: Collection[str]) -> None:
        self.scenario, self.deployment = scenario, (deployment := Deployment(scenario))
        self.freedom = Freedom(scenario, deployment, free, locked)
        self.cameras, self.floor = cameras_as_bought(scenario), deployment.walls.floor
        self._positions = dict(zip(deployment.names, deployment.positions.tolist(), strict=True))
        self._references = network_references(scenario)
        self._removed: frozenset[str] = frozenset()
        self._latest = nx.Graph()
        """The graph that any copy last asked for. Only cameras that differ are linked anew."""
        remembered = lru_cache(4 * len(self.cameras) + 400)
        self.shape_of = remembered(self._shape_of)
        """A camera's field of view, as in `Deployment.shapes`. Empty where it cannot work."""
        self.view_of = remembered(self._view_of)
        """The ground that a camera covers."""

    def _shape_of(self, camera: Camera) -> shapely.Geometry:
        try:
            self.deployment.eye_of(camera)
            return self.deployment.view_of(camera)
        except InputError:  # inside an obstacle, or where two buildings meet
            return shapely.Polygon()

    def _view_of(self, camera: Camera) -> shapely.Geometry:
        shape = self.shape_of(camera)
        return shape and covered_view(self.scenario, self.deployment, camera, shape)

    def copy(self) -> Self:
        """Return a layout whose cameras can be replaced without affecting this one."""
        changed = copy.copy(self)
        changed.cameras = list(self.cameras)
        return changed

    def free_cameras(self) -> list[int]:
        """Return the indices of the cameras that may be changed."""
        return [index for index, camera in enumerate(self.cameras) if self.freedom.allows(camera)]

    def is_allowed(self) -> bool:
        """Whether each free camera is on a mount, and of a height and a model that are listed."""
        cameras = (self.cameras[index] for index in self.free_cameras())
        return all(self.freedom.allowed(camera) == camera for camera in cameras)

    def blind_cameras(self) -> list[str]:
        return [camera.name for camera in self.cameras if self.shape_of(camera).is_empty]

    def seen(self, level: int) -> shapely.Geometry:
        """Return the floor that at least `level` cameras cover."""
        views = [self.view_of(camera) for camera in self.cameras]
        return ground_only(seen_by(views, level)[-1] & self.floor)

    def price(self) -> float:
        """Return what the free cameras cost; or their number, if any may have no price."""
        prices = [self.cameras[index].price for index in self.free_cameras()]
        are_known = all(prices) and not self.freedom.can_zoom
        return sum(filter(None, prices)) if are_known else len(prices)

    def components(self) -> int:
        """Return the number of connected components of the communication graph."""
        if self.scenario.network.topology in ("full", "ring", "line"):
            return 1
        return int(nx.number_connected_components(self._graph()))

    def _graph(self) -> nx.Graph:
        """Return the communication graph, whose nodes are the cameras' names."""
        network, names = self.scenario.network, [camera.name for camera in self.cameras]
        if network.topology is None:
            links = nx.Graph(self._network()[LINKS]).subgraph(names)
            return nx.compose(nx.empty_graph(names), links)
        places = np.array([self._place(camera) for camera in self.cameras])
        if network.topology in ("range", "overlap"):
            return self._relinked(network.topology, names, places)
        return nx.relabel_nodes(connect(network.topology, places, (), 0), dict(enumerate(names)))

    def _relinked(self, topology: Topology, names: list[str], places: Floats) -> nx.Graph:
        """Return the `_latest` graph, brought up to date. The next call changes it again."""
        graph, reach = self._latest, self.scenario.network.range or 0
        known = dict(graph.nodes(data="camera"))
        changed = [n for n, each in enumerate(self.cameras) if known.get(each.name) is not each]
        graph.remove_nodes_from(known.keys() - names | {names[n] for n in changed})
        shapes = {n: self.shape_of(self.cameras[n]) for n in changed}
        views = [
            shapes[n] if n in shapes else graph.nodes[name]["view"] for n, name in enumerate(names)
        ]
        pairs = near_pairs(topology, places, views, reach, np.array(changed, np.int64)).tolist()
        graph.add_edges_from((names[one], names[other]) for one, other in pairs)
        for n in changed:  # last, so that an interruption leaves them to be linked again
            graph.add_node(names[n], camera=self.cameras[n], view=views[n])
        return graph

    def _place(self, camera: Camera) -> Sequence[float]:
        return camera.position or self._positions[camera.name]

    def with_keys(self, cameras: Sequence[int], keys: dict[str, Any]) -> Self:
        """Return a copy in which some cameras have these keys."""
        changed = self.copy()
        for index in cameras:
            changed.cameras[index] = self.cameras[index].model_copy(update=keys)
        return changed

    def without(self, index: int) -> Self:
        """Return a copy that lacks one camera."""
        changed = self.copy()
        changed._removed = self._removed | {changed.cameras.pop(index).name}
        return changed

    def with_another(self) -> Self:
        """Return a copy in which the last free camera is duplicated under a new name."""
        changed, template = self.copy(), self.cameras[self.free_cameras()[-1]]
        positions = {each.name: self._place(each) for each in [template, *self.cameras]}
        taken = {*positions, *self._removed, *self.scenario.disabled_names}
        name = next(f"c{n}" for n in range(2 * len(taken) + 1) if f"c{n}" not in taken)
        changed.cameras.append(template.model_copy(update={"name": name}))
        link = link_to_nearest(name, self._place(template), positions)
        changed._references = self._references | self._network([link])
        return changed

    def to_scenario(self) -> Scenario:
        """Return the scenario with these cameras, less any setting for what no longer exists."""
        scenario, network, graph = self.scenario, self._network(), self._graph()
        network[OUTAGES] = possible_outages(network[OUTAGES], graph)  # a move can break a link
        if sweep := scenario.sweep:
            vary = renamed_axes(sweep.vary, self._rename)
            series = {name: renamed_axes(own, self._rename) for name, own in sweep.series.items()}
            sweep = sweep.model_copy(update={"vary": vary, "series": series})
        cameras = scenario.with_disabled(self.cameras)
        listed = [each.model_dump(mode="json", exclude_none=True) for each in cameras]
        return load(scenario.model_copy(update={"sweep": sweep}), network | {"cameras": listed})

    def _network(self, new_links: Sequence[list[str]] = ()) -> dict[str, Any]:
        return network_overrides(self._references, self._rename, new_links)

    def _rename(self, name: str) -> str | None:
        return None if name in self._removed else name
