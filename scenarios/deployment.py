"""The cameras as installed: what each sees, where it stands, and the links between them."""

import copy
import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import networkx as nx
import numpy as np
import shapely

from camnet.scenarios.io.calibrations.ground import calibrated_lens
from camnet.scenarios.limits import MAX_PIXELS, refuse_many_walls, refuse_over
from camnet.scenarios.references import network_in_use
from camnet.scenarios.schema.cameras import Camera
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.arrays import Floats
from camnet.sim.cameras.motors import Pose
from camnet.sim.cameras.mounting import default_height, mounted
from camnet.sim.cameras.optics import CameraModel
from camnet.sim.cameras.person import HEIGHT, SHOULDERS, TALLEST, TRUNK_LEVEL
from camnet.sim.cameras.rig import ANKLES, Rig, check_upright, clear_of_the_border
from camnet.sim.errors import InputError, blame
from camnet.sim.network.outages import Outage, Outages
from camnet.sim.network.topology import connect, graph_of
from camnet.sim.world.geometry import disc, ground_only, pack
from camnet.trackers.detectors.reporting import Reporting

MARGIN = 2.5
"""Metres around the area in which boxes are still used. People there hide others, and come in."""


class Deployment:
    """A scenario's cameras, placed among its walls.

    `names`, `positions`, `shapes` (the fields of view), `areas` and `views` (the shapes, packed for
    kernels) are in the order of the scenario's cameras. Walls cut the fields of view, but obstacles
    do not, since they may hide only part of a person.
    """

    def __init__(self, scenario: Scenario) -> None:
        self._cameras, self._source = scenario.cameras, scenario.source
        self._bounds = scenario.area.bounds
        self._calibrations: dict[str, CameraModel] = {}
        self._is_installed = True
        self._reportings: dict[int, Reporting] = {}
        self.names = tuple(camera.name for camera in scenario.cameras)
        self._simulates_images = scenario.sensing.source != "points"
        self.disabled_names = scenario.disabled_names
        for camera in (each for each in scenario.cameras if each.lacking):
            raise InputError(f"{scenario.source}: cameras.{camera.name}: {camera.lacking}")
        with blame(f"{scenario.source}: area.{'plan' if scenario.area.plan else 'walls'}"):
            self.walls = scenario.area.built()
            refuse_many_walls(scenario, self.walls)
        self.obstacles = self.walls.obstacles
        self.shapes, positions, eyes = [], [], []
        for camera in scenario.cameras:
            with blame(f"{scenario.source}: cameras.{camera.name}"):
                if camera.is_calibrated:
                    self._calibrations[camera.name] = calibrated_lens(camera, self._bounds)
                eyes.append(self.eye_of(camera))
                positions.append(self._position(camera))
                self.shapes.append(self._field_of_view(camera))
        self.positions = np.array(positions)
        self.eyes: Floats = np.array(eyes)
        """(cameras, 3): the x, y and z that each looks from. NaN for a bare polygon."""
        self.areas: Floats = shapely.area(self.shapes)
        self.views = pack(self.shapes)

    @cached_property
    def poses(self) -> Floats:
        """(cameras, 6): each camera's `Pose`. A bare polygon has only a place."""
        rows = []
        for camera, (x, y) in zip(self._cameras, self.positions.tolist(), strict=True):
            aim = [math.nan] * 3
            if (lens := self._calibrations.get(camera.name)) and lens.has_heights:
                aim = [*lens.mount[3:5], lens.opening]
            elif camera.is_posed:
                tilt = mounting.tilt if (mounting := camera.mounting) else math.nan
                aim = [camera.heading or 0, tilt, camera.opening or 0]
            rows.append([x, y, *aim, 1])
        return np.array(rows, float)

    def posed(self, poses: Mapping[int, Pose]) -> "Deployment":
        """A copy with some cameras at other poses. Such a camera may see nothing."""
        twin = self._with_keys(poses)
        twin.shapes, twin.positions, twin.eyes = [*self.shapes], self.positions + 0, self.eyes + 0
        for index, pose in poses.items():
            twin.shapes[index] = twin.view_of(twin._cameras[index])
            twin.positions[index], twin.eyes[index] = pose[:2], twin.eye_of(twin._cameras[index])
        twin.areas, twin.views = shapely.area(twin.shapes), pack(twin.shapes)
        for name, view in ("box_views", twin._box_view), ("open_views", twin._open_view):
            if known := vars(self).get(name):
                vars(twin)[name] = [view(n) if n in poses else v for n, v in enumerate(known)]
        return twin

    def view_at(self, index: int, pose: Pose, height: float = 0) -> shapely.Geometry:
        """The `view_of` one camera at a pose."""
        twin = self._with_keys({index: pose})
        return twin.view_of(twin._cameras[index], height)

    def _with_keys(self, poses: Mapping[int, Pose]) -> "Deployment":
        """A copy whose cameras have these poses, though its tables have yet to follow."""
        twin, cameras = copy.copy(self), list(self._cameras)
        for name in ("poses", "box_views", "open_views"):
            vars(twin).pop(name, None)
        twin._calibrations, twin._is_installed = dict(self._calibrations), False
        for index, (x, y, heading, tilt, angle, _) in poses.items():
            camera, keys = cameras[index], {"position": (x, y), "heading": heading, "angle": angle}
            if (lens := self._calibrations.get(camera.name)) and lens.has_heights:
                _, _, z, _, _, roll = lens.mount
                lens = lens.mounted_at(np.array([x, y, z, heading, tilt, roll]))
                twin._calibrations[camera.name] = lens.zoomed_to(angle)
            elif camera.is_posed:
                keys |= {"tilt": tilt, "focal_length": None} if camera.has_optics else {}
                cameras[index] = camera.model_copy(update=keys)
        twin._cameras = tuple(cameras)
        return twin

    def centre_of(self, camera: Camera) -> list[float]:
        """The x, y and z at which a camera is mounted. They are NaN for a bare polygon."""
        if camera.is_calibrated:
            return list(self._calibrations[camera.name].centre)
        if camera.position is None:
            return [math.nan] * 3
        if mounting := camera.mounting:
            return [*camera.position, mounting.height]
        depth = camera.depth or max(math.dist(camera.position, at) for at in camera.polygon or ())
        return [*camera.position, default_height(depth)]

    def _position(self, camera: Camera) -> list[float]:
        x, y, _ = self.centre_of(camera)
        return list(camera.outline().centroid.coords[0]) if math.isnan(x) else [x, y]

    def _field_of_view(self, camera: Camera) -> shapely.Geometry:
        if (view := self.in_image(camera, 0, self._bounds)).is_empty:
            raise InputError(self._why_blind(camera))
        if (shape := self._before_walls(camera, view)).is_empty:
            raise InputError("sees no ground, because walls block its view; turn or move it")
        return shape

    def _why_blind(self, camera: Camera) -> str:
        if mounting := camera.mounting:
            where = f"within its depth of {camera.depth:g} m" if camera.depth else "in the area"
            keys = "tilt, height or depth" if camera.depth else "tilt, heading or position"
            return (
                f"sees no ground {where}, from a height of {mounting.height:.3g} m at a tilt of "
                f"{mounting.tilt:.3g}° down; change its {keys}"
            )
        x, y, z = self._calibrations[camera.name].centre
        kind = "points" if camera.points else "homography" if camera.homography else "calibration"
        source = (*camera.calibration_files, kind)[0]
        return (
            f"{source}: the camera, at ({x:.4g}, {y:.4g}, {z:.4g}) m, sees none of the area; "
            "check unit, image_size and area.bounds"
        )

    def _reach(self, camera: Camera, bounds: Sequence[float]) -> shapely.Geometry:
        """The ground within a camera's depth or polygon, whatever its image and the walls."""
        if not camera.is_calibrated:
            return camera.reach(bounds)
        reach = camera.outline() if camera.polygon else shapely.box(*bounds)
        if camera.depth:
            return ground_only(reach & disc(self.centre_of(camera)[:2], camera.depth))
        return reach

    def in_image(self, camera: Camera, height: float, bounds: Sequence[float]) -> shapely.Geometry:
        """The ground above which a point at this height is in view, if no wall is in the way."""
        if camera.is_calibrated:
            footprint = self._calibrations[camera.name].footprint(bounds, height)
            return ground_only(self._reach(camera, bounds) & footprint)
        if camera.position and (mounting := camera.mounting):
            return mounting.footprint(camera.position, camera.heading or 0, bounds, height)
        return camera.outline()

    def _before_walls(self, camera: Camera, view: shapely.Geometry) -> shapely.Geometry:
        """The part of a view that is not behind walls."""
        heading = camera.heading
        if camera.is_calibrated:  # on a wall, it is on the side that its axis points to
            east, north = self._calibrations[camera.name].pose[2, :2]
            heading = math.degrees(math.atan2(north, east))
        try:
            return self.walls.cut(view, self._position(camera), heading)
        except InputError:  # it is inside a building, which a path may lead through
            if self._is_installed:
                raise
            return shapely.Polygon()

    def eye_of(self, camera: Camera) -> tuple[float, float, float]:
        """The point that a camera, or a copy at another pose, looks from: clear of obstacles."""
        return self.obstacles.viewpoint(self.centre_of(camera))

    def view_of(self, camera: Camera, height: float = 0) -> shapely.Geometry:
        """The ground where a point at this height is in view. The camera may have another pose."""
        return self._before_walls(camera, self.in_image(camera, height, self._bounds))

    def has_optics(self, index: int) -> bool:
        """Whether a camera's view is that of a real image, which `lens` then models."""
        return self._cameras[index].has_optics

    def ground_seen(
        self, index: int, height: float, bounds: Sequence[float] | None = None
    ) -> shapely.Geometry:
        """The ground where a point at this height is in a camera's view. It may be empty.

        The point is in the image, within the depth or polygon, and not behind a wall. Obstacles
        are ignored. `bounds` stand in for the area's, which limit a calibrated camera and one with
        no depth. A camera without optics sees its field of view at every height.
        """
        camera = self._cameras[index]
        if not camera.has_optics or (not height and bounds is None):
            return self.shapes[index]
        view = self.in_image(camera, height, self._bounds if bounds is None else bounds)
        return self._before_walls(camera, view)

    @cached_property
    def box_views(self) -> list[shapely.Geometry]:
        """For each camera, the ground in and around the area where it sees a trunk or shoulders."""
        return list(map(self._box_view, range(len(self.shapes))))

    def _box_view(self, index: int) -> shapely.Geometry:
        around = (np.array(self._bounds) + MARGIN * np.array([-1, -1, 1, 1])).tolist()
        parts = [self.ground_seen(index, k * HEIGHT, around) for k in (TRUNK_LEVEL, SHOULDERS)]
        return ground_only(shapely.union_all(parts)) or self.shapes[index]

    @cached_property
    def open_views(self) -> list[shapely.Geometry]:
        """The fields of view, continued for a metre where optics see up to the area's edge.

        P_D is integrated over these. The part of a track's Gaussian that spills over that edge
        is no place to go unseen, and would halve the P_D of someone who walks along it.
        """
        return list(map(self._open_view, range(len(self.shapes))))

    def _open_view(self, index: int) -> shapely.Geometry:
        view = self.shapes[index]
        return _opened(view, shapely.box(*self._bounds)) if self.has_optics(index) else view

    def blind_cameras(self) -> list[str]:
        """The names of the cameras that see none of the floor, as when one faces the wrong way."""
        areas = shapely.area(shapely.intersection(self.shapes, self.walls.floor))
        return [self.names[camera] for camera in np.flatnonzero(areas <= 1e-9 * self.areas)]

    def lens(self, index: int) -> CameraModel | None:
        """A camera's projection model, or None if it is only a polygon on the ground."""
        return self.lens_of(self._cameras[index])

    def lens_of(self, camera: Camera) -> CameraModel | None:
        """The projection model of a camera, or of a copy at another pose; None for a polygon."""
        if camera.position and (mounting := camera.mounting):
            return mounting.lens(camera.position, camera.heading or 0)
        if camera.position and camera.heading is not None and camera.angle and camera.depth:
            triangle = camera.position, camera.heading, camera.angle, camera.depth
            return mounted(*triangle, camera.image_size)
        return self._calibrations.get(camera.name)

    def known_lens(self, index: int) -> CameraModel | None:
        """A camera's lens, or None for a plain triangle whose images are not simulated."""
        return self.lens(index) if self.has_optics(index) or self._simulates_images else None

    @cached_property
    def rig(self) -> Rig:
        """The cameras as image sensors."""
        lenses, reach, ground = [], [], []
        for index, (camera, shape) in enumerate(zip(self._cameras, self.shapes, strict=True)):
            with blame(f"{self._source}: cameras.{camera.name}"):
                if (lens := self.lens(index)) is None:
                    raise InputError(
                        "a polygon alone has no image; for masks, give it a calibration, or make "
                        "it a triangle"
                    )
                whole = shape
                if camera.mounting:
                    whole = shape & clear_of_the_border(lens, self._bounds)
                elif camera.is_posed:
                    whole = shape & lens.footprint(self._bounds)
                whole = self.obstacles.cut(ground_only(whole), self.eyes[index], ANKLES)
                if camera.has_optics:
                    check_upright(lens, whole)
            within = self._before_walls(camera, self._reach(camera, self._bounds))
            reach.append(self.obstacles.cut(within, self.eyes[index], TALLEST))
            lenses.append(lens)
            ground.append(whole)
        with blame(self._source):
            pixels = sum(lens.size[0] * lens.size[1] for lens in lenses)
            refuse_over(pixels, MAX_PIXELS, "pixels per frame", "use a smaller image_size")
        return Rig(lenses, reach, ground, self._bounds, self.eyes, self.obstacles)

    def reporting(self, min_views: int) -> Reporting:
        """The rule for which camera reports each of QM's detections."""
        if min_views not in self._reportings:
            self._reportings[min_views] = Reporting(self.rig, min_views)
        if self._reportings[min_views].watched.is_empty:
            raise InputError(
                f"{self._source}: detector.min_views: no ground is in the images of {min_views} "
                "cameras, so nobody could be detected; lower it, or make the views overlap"
            )
        return self._reportings[min_views]

    def graph(self, scenario: Scenario) -> nx.Graph:
        """The communication graph, whose nodes are the cameras' indices."""
        return network_graph(scenario, self.positions, self.shapes)

    def outages(self, scenario: Scenario, graph: nx.Graph | None = None) -> Outages:
        """The scenario's outages, with cameras given by index."""
        index = {name: number for number, name in enumerate(self.names)}
        listed, outages = [], network_in_use(scenario).outages
        if not graph and any(each.link for each in outages):
            graph = self.graph(scenario)
        for outage in outages:
            cameras, others = [index[name] for name in outage.names], None
            if outage.cut:
                others = sorted(set(index.values()).difference(cameras))
            elif graph and outage.link:
                if not graph.has_edge(*cameras):
                    raise InputError(
                        "{}: network.outages: the network has no link from {!r} to {!r}; name two "
                        "neighbours".format(self._source, *outage.link)
                    )
                cameras, others = cameras[:1], cameras[1:]
            start = -math.inf if outage.start is None else outage.start
            end = math.inf if outage.end is None else outage.end
            listed.append(Outage(start, end, cameras, others))
        return Outages(listed, len(index))


def network_graph(
    scenario: Scenario, positions: Floats, shapes: Sequence[shapely.Geometry]
) -> nx.Graph:
    """The communication graph of a scenario's cameras, given their positions and fields of view."""
    network = network_in_use(scenario)
    if network.topology:
        return connect(network.topology, positions, shapes, network.range or 0)
    index = {camera.name: number for number, camera in enumerate(scenario.cameras)}
    return graph_of(len(index), [(index[a], index[b]) for a, b in network.links or ()])


def _opened(view: shapely.Geometry, area: shapely.Geometry) -> shapely.Geometry:
    """A view that ends at the area's edge, continued outwards. Any other is left as it is."""
    parts = shapely.get_parts(area.boundary & view.buffer(1e-6, join_style="mitre"))
    ends = parts[shapely.length(parts) > 0.01]
    if not len(ends) or (view - area).area > 1e-6 * view.area:
        return view
    line = shapely.line_merge(shapely.multilinestrings(ends))
    beyond = line.buffer(1.0, cap_style="flat", join_style="mitre") - area
    return ground_only((view | beyond).buffer(1e-5, join_style="mitre").simplify(1e-4))
