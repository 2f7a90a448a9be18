"""A site from above, on which every map is drawn: its walls, obstacles, cameras and links."""

from itertools import chain
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Rectangle
from shapely.plotting import patch_from_polygon

from camnet.experiments.plots.style import Style, add_key, keep_ticks_apart, literal
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.schema.scenario import Scenario
from camnet.sim.arrays import Bools, Floats

MAX_NAMES = 30
"""With more cameras than this they are not named, and more obstacles are not given heights."""
MAX_LINKS = 5000
"""With more links than this, a random sample of them is drawn."""
FAR = 0.5
"""A camera is off the map if it is this many times the area's longer side away from the area."""
VIEW, LINK = "#5B7C99", "#B0A080"
NAME: Style = {"size": 9, "zorder": 8, "bbox": {"fc": "w", "alpha": 0.7, "lw": 0, "pad": 0.5}}
"""How a camera's name is written, so that it can be read over walls and shading."""

Window = tuple[float, float, float, float]
"""A part of the ground: x0, y0, x1, y1."""


class SiteMap:
    """The map of a site, or of a `window` of it. Making one draws its walls and its cameras."""

    def __init__(
        self,
        axes: Axes,
        scenario: Scenario,
        deployment: Deployment | None = None,
        window: Window | None = None,
        awake: Bools | None = None,
    ) -> None:
        self.axes, self.scenario, self.window = axes, scenario, window
        self.deployment = deployment or Deployment(scenario)
        x0, y0, x1, y1 = self.frame = window or self._whole()
        axes.set(xlim=(x0, x1), ylim=(y0, y1), aspect="equal", xlabel="x (m)", ylabel="y (m)")
        axes.ticklabel_format(useOffset=False, style="plain")
        keep_ticks_apart(axes)
        self.draw_outline(scenario.area.bounds, linewidth=1)
        self.awake = np.ones(len(self.deployment.names), bool) if awake is None else awake
        before = set(axes.get_children())
        self.cameras = self.draw_cameras()
        self.camera_marks = set(axes.get_children()) - before
        self._draw_walls()
        self._draw_obstacles()

    def draw_views(self, is_shaded: bool = True) -> None:
        """Draw the cameras' fields of view."""
        views = self.shown(np.array(self.deployment.shapes, object)[self.awake])
        shade = min(0.08, 0.25 / max(len(views), 1)) if is_shaded else 0
        for view in views:
            self.draw_shape(view, fc=(VIEW, shade), ec=(VIEW, 0.5), lw=0.6, label="field of view")

    def draw_links(self) -> None:
        """Draw the network's links."""
        edges = self.deployment.graph(self.scenario).edges
        ends = np.fromiter(chain.from_iterable(edges), int).reshape(-1, 2)
        if len(ends) > MAX_LINKS:
            ends = np.random.default_rng(0).choice(ends, MAX_LINKS, replace=False)
        links, alpha = self.deployment.positions[ends], np.clip(40 / max(len(ends), 1), 0.05, 1)
        style: Style = {"color": LINK, "linewidth": 0.6, "linestyle": ":"}
        lines = LineCollection(list(links), alpha=alpha, rasterized=bool(alpha < 0.1), **style)
        self.axes.add_collection(lines)
        add_key(self.axes, "link", **style)

    def draw_field(self, values: Floats, bounds: Window | None = None, **style: Any) -> AxesImage:
        """Shade a grid of values, whose rows go up the y axis, over `bounds` or the area."""
        x0, y0, x1, y1 = bounds or self.scenario.area.bounds
        return self.axes.imshow(values, origin="lower", extent=(x0, x1, y0, y1), **style)

    def draw_shape(self, shape: shapely.Geometry, **style: Any) -> None:
        """Draw a polygon or several, unless the shape is empty."""
        if not shape.is_empty:
            self.axes.add_artist(patch_from_polygon(shape, **style))  # add_patch seeks limits

    def draw_outline(self, window: Window, **style: Any) -> None:
        """Draw the edge of a part of the ground."""
        x0, y0, x1, y1 = window
        self.axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, **style))

    def write_on(self, shape: shapely.Geometry, at: shapely.Point, text: str, **style: Any) -> None:
        """Write a small label on a shape, upwards if the shape is tall."""
        x0, y0, x1, y1 = shape.bounds
        style |= {"rotation": 90 * (y1 - y0 > 1.5 * (x1 - x0)), "rotation_mode": "anchor"}
        style |= {"ha": "center", "va": "center_baseline", "size": 7, "clip_on": True}
        self.axes.text(at.x, at.y, text, **style)

    def shown(self, shapes: Any) -> Any:
        """Return those of the shapes that are at least partly on the map."""
        shapes = np.array(shapes, object)
        return shapes[shapely.intersects(shapes, shapely.box(*self.frame))]

    def _whole(self) -> Window:
        """The area, and the cameras that are not far from it, with a margin."""
        x0, y0, x1, y1 = self.scenario.area.bounds
        side, cameras = max(x1 - x0, y1 - y0), shapely.points(self.deployment.positions)
        near = cameras[shapely.dwithin(cameras, area := shapely.box(x0, y0, x1, y1), FAR * side)]
        return tuple(shapely.total_bounds([area, *near]) + 0.05 * side * np.array([-1, -1, 1, 1]))

    def draw_cameras(self) -> Line2D:
        """Draw the cameras with their names. Those that are not awake are hollow."""
        names, positions = self.deployment.names, self.deployment.positions
        size = 5 if len(names) <= MAX_NAMES or self.window else min(3, 70 / len(names) ** 0.5)
        label = "camera" if len(self.shown(shapely.points(positions))) else ""
        (marks,) = self.axes.plot(*positions.T, "ks", markersize=size, zorder=5, label=label)
        if not self.awake.all():
            hollow: Style = {"zorder": 5.1, "mfc": "w", "label": "asleep or flat"}
            self.axes.plot(*positions[~self.awake].T, "ks", markersize=size, **hollow)
        sharing: dict[tuple[float, float], list[str]] = {}
        for name, (x, y) in zip(names, positions, strict=True) if len(names) <= MAX_NAMES else ():
            sharing.setdefault((x, y), []).append(name)
        for place, there in sharing.items():
            text = literal(", ".join(there))
            if len(self.shown([shapely.Point(place)])):
                self.axes.annotate(text, place, (5, 4), textcoords="offset points", **NAME)
            elif not self.window:
                self._point_to(text, np.array(place))
        return marks

    def _point_to(self, name: str, position: Floats) -> None:
        """Draw an arrow at the map's edge towards a camera beyond it."""
        low, high = np.reshape(self.frame, (2, 2))
        middle, half = (low + high) / 2, (high - low) / 2
        way = 0.96 * (position - middle) / np.abs((position - middle) / half).max()
        arrow = MarkerStyle(r"$\rightarrow$").rotated(rad=np.arctan2(way[1], way[0]))
        label = f"{name}, {np.linalg.norm(position - middle - way):,.0f} m further"
        self.axes.plot(*middle + way, "k", ls="", marker=arrow, ms=13, zorder=6, label=label)

    def _draw_walls(self) -> None:
        walls = self.deployment.walls
        self.draw_shape(walls.buildings, facecolor="#C9C9C9", linewidth=0, zorder=3)
        lines = list(segments := walls.segments.reshape(-1, 2, 2))
        if len(self.shown(shapely.linestrings(segments))):
            style: Style = {"color": "#222222", "linewidth": 2 if len(lines) < 100 else 0.8}
            self.axes.add_collection(LineCollection(lines, zorder=4, label="wall", **style))

    def _draw_obstacles(self) -> None:
        polygons, heights = self.deployment.obstacles.polygons, self.deployment.obstacles.heights
        if corners := list(map(shapely.get_coordinates, self.shown(polygons))):
            style: Style = {"facecolor": "#D9C7A3", "edgecolor": "#7A6642", "linewidth": 0.8}
            self.axes.add_collection(PolyCollection(corners, zorder=3, label="obstacle", **style))
        if len(heights) <= MAX_NAMES:
            for shape, height in zip(polygons, heights, strict=True):
                self.write_on(shape, shape.point_on_surface(), f"{height:g} m", zorder=4)


def map_size(scenario: Scenario, shrink: float = 1) -> tuple[float, float]:
    """Return the width and height in inches of a map's panel, to suit the area's shape."""
    x0, y0, x1, y1 = scenario.area.bounds
    return 7.4 * shrink, shrink * float(np.clip(6.5 * (y1 - y0) / (x1 - x0), 3, 9)) + 0.3
