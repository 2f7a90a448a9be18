"""A fast estimate of how well a camera sees a sample of places, from any pose.

What is in its image is looked up in a polar table, made once for each kind of camera from its exact
footprint. What walls and obstacles hide is found by casting a ray to each place, as the simulator
does. People who hide each other are not simulated, but stood in for by CROWDED.
"""

import math
from functools import lru_cache

import numpy as np
import shapely

from camnet.experiments.placement.candidate import CandidateLayout
from camnet.experiments.placement.coverage import CRITERIA
from camnet.experiments.placement.demand import ENOUGH, VIEWS, X, Y
from camnet.experiments.placement.fields import pixels_at
from camnet.scenarios.schema.cameras import Camera
from camnet.sim.arrays import Floats, Ints
from camnet.sim.cameras.person import HEIGHT, TRUNK_LEVEL
from camnet.sim.cameras.visibility import size_factor
from camnet.sim.jit import borrowed, kernel
from camnet.sim.world.geometry import norm
from camnet.sim.world.sightlines import (
    ON_A_WALL,
    crossing,
    hidden_level,
    index_by_bearing,
    span_of_edge,
)

BEARINGS, RANGES, SECTORS = 720, 160, 90
"""A table's bins, whose ranges grow as squares; and the sectors by which edges are filed."""
COVERED, DETECTED = range(2)
"""A table's layers: the pixel density or −1; and the quality of a person's image."""
CROWDED = 10.0
"""A person's quality is halved at this many times the camera's height above them. Far off, others
hide them, and their distance is uncertain."""


class ViewEstimator:
    """Estimates how well cameras on one site would see `places`, which are rows of a `Demand`."""

    def __init__(self, layout: CandidateLayout) -> None:
        self._layout, walls = layout, layout.deployment.walls
        self._criterion = CRITERIA[layout.scenario.area.covered]
        endless = np.insert(walls.segments, 4, math.inf, axis=1)
        self._edges = np.vstack([endless, walls.obstacles.edges])
        self._table = lru_cache(300)(self._table_of)

    def quality(self, camera: Camera, places: Floats) -> Floats:
        """Return each place's quality, from 0 to 1. For a camera with no pose, it is 0 or 1."""
        if not camera.is_posed:
            view, lens = self._layout.view_of(camera), self._layout.deployment.lens_of(camera)
            pixels = pixels_at(view, lens, places[:, :2], self._criterion.low)
            return np.asarray(pixels >= places[:, ENOUGH] * (places[:, VIEWS] > 0), float)
        pose = np.array([camera.position]), np.array([camera.heading or 0.0])
        return self.look(camera, *pose, places, np.ones(len(places)))[1]

    def look(
        self, camera: Camera, positions: Floats, headings: Floats, places: Floats, need: Floats
    ) -> tuple[Floats, Floats]:
        """Return the kernel `look` of a camera of this kind, at each position and heading."""
        kind = camera.model_copy(update={"name": "", "position": (0.0, 0.0), "heading": 0.0})
        table, reach, height = self._table(kind)
        eyes = np.column_stack([positions, np.full(len(positions), height)])
        turns = np.round(headings * BEARINGS / 360).astype(np.int64) % BEARINGS
        return look(table, reach, self._criterion.low, self._edges, eyes, turns, places, need)

    def _table_of(self, camera: Camera) -> tuple[Floats, float, float]:
        """Return the table of the left half of a camera's view, and its reach and height."""
        layout, criterion = self._layout, self._criterion
        deployment, sensing = layout.deployment, layout.scenario.sensing
        x0, y0, x1, y1 = shapely.total_bounds(
            [layout.floor, layout.freedom.mounts, *shapely.points(deployment.positions)]
        )
        across = math.hypot(x1 - x0, y1 - y0)
        levels = criterion.low, criterion.high, 0, TRUNK_LEVEL * HEIGHT, HEIGHT
        around = -across, -across, across, across
        low, high, feet, trunk, head = (deployment.in_image(camera, z, around) for z in levels)
        corners = shapely.get_coordinates([low, trunk])
        reach = min(np.hypot(*corners.T).max(initial=1e-3), across)
        turn = np.arange(BEARINGS // 2 + 1) * 2 * np.pi / BEARINGS
        distance = reach * ((np.arange(RANGES)[:, None] + 0.5) / RANGES) ** 2
        x, y = distance * np.cos(turn), distance * np.sin(turn)
        points, lens = np.column_stack([x.ravel(), y.ravel()]), deployment.lens_of(camera)
        covered = pixels_at(low & high, lens, points, criterion.low).reshape(x.shape)
        size = HEIGHT * pixels_at(trunk, lens, points, TRUNK_LEVEL * HEIGHT).reshape(x.shape)
        height, detected = deployment.centre_of(camera)[2], 1.0 * (size >= 0)
        if camera.has_optics:
            halved = getattr(camera, "half_rate_size", None) or sensing.half_rate_size
            detected *= size_factor(np.maximum(size, 1e-3), halved)
            detected /= 1 + (distance / CROWDED / max(height - 1, 1)) ** 2
            for part in (feet, head):
                detected *= np.where(shapely.intersects_xy(part, x, y), 1, 0.6)
        return np.array([covered, detected], np.float32), float(reach), float(height)


@kernel
def look(
    table: Floats,
    reach: float,
    low: float,
    edges: Floats,
    eyes: Floats,
    turns: Ints,
    places: Floats,
    need: Floats,
) -> tuple[Floats, Floats]:
    """Return Σ need × quality for each eye and turn, and each place's quality at the last pose."""
    table, edges, eyes, places = borrowed((table, edges, eyes, places))
    gains, quality = np.zeros((len(eyes), len(turns))), np.zeros(len(places))
    spans = np.empty((len(edges), 2), np.int64)
    touching, sides = np.empty(len(edges), np.int64), np.empty(len(turns), np.int64)
    for number in range(len(eyes)):
        eye = eyes[number]
        mounts = touching[: _set_spans(edges, eye, reach, spans, touching)]
        starts, filed = index_by_bearing(spans, SECTORS)
        for index in range(len(turns)):
            angle = 2 * math.pi * turns[index] / BEARINGS
            sides[index] = _sides(edges, mounts, math.cos(angle), math.sin(angle))
        for row in range(len(places)):
            dx, dy = places[row, X] - eye[0], places[row, Y] - eye[1]
            distance = norm(dx, dy)
            if distance >= reach:
                continue
            bearing = math.atan2(dy, dx) / (2 * math.pi) % 1
            sector, is_path = int(bearing * SECTORS) % SECTORS, places[row, VIEWS] == 0
            hidden, most = 0.0, HEIGHT if is_path else low
            for index in range(starts[sector], starts[sector + 1]):
                edge = filed[index]
                share = crossing(edges[edge], eye, dx, dy)[0]
                if share:
                    hidden = max(hidden, hidden_level(eye[2], edges[edge, 4], share))
                if hidden > most:
                    break
            if hidden > most:
                continue
            ring = table[
                DETECTED if is_path else COVERED, int(RANGES * math.sqrt(distance / reach))
            ]
            side, direction = _sides(edges, mounts, dx, dy), round(bearing * BEARINGS)
            shown, enough, worth, seen = 1 - hidden / HEIGHT, places[row, ENOUGH], need[row], 0.0
            for index in range(len(turns)):
                aside = abs(direction - turns[index])
                image = ring[min(aside, BEARINGS - aside)]
                seen = min(image * shown / enough, 1.0) if is_path else 1.0 * (image >= enough)
                seen *= side == sides[index]  # or it is behind the wall that the camera is on
                gains[number, index] += worth * seen
            quality[row] = seen
    return gains, quality


@kernel
def _set_spans(edges: Floats, eye: Floats, reach: float, spans: Ints, touching: Ints) -> int:
    """Set each edge's span of sectors, but list and count those that the camera is mounted on."""
    spans[:], mounts = 0, 0
    for edge in range(len(edges)):
        ax, ay = edges[edge, 0] - eye[0], edges[edge, 1] - eye[1]
        ex, ey = edges[edge, 2] - edges[edge, 0], edges[edge, 3] - edges[edge, 1]
        along = min(max(-(ax * ex + ay * ey) / (ex * ex + ey * ey + 1e-300), 0.0), 1.0)
        distance = norm(ax + along * ex, ay + along * ey)
        if distance <= ON_A_WALL and edges[edge, 4] >= eye[2]:
            touching[mounts] = edge
            mounts += 1
        elif distance < reach:
            spans[edge, 0], spans[edge, 1] = span_of_edge(edges[edge], eye, SECTORS)
    return mounts


@kernel
def _sides(edges: Floats, mounts: Ints, dx: float, dy: float) -> int:
    """Return a bit for each edge that the camera is on: the side that a direction points to."""
    bits = 0
    for edge in mounts:
        ex, ey = edges[edge, 2] - edges[edge, 0], edges[edge, 3] - edges[edge, 1]
        bits = 2 * bits + (ex * dy > ey * dx)
    return bits
