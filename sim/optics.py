"""Cameras in three dimensions: from the world to pixels, and from pixels to the ground."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from camnet.sim.arrays import Floats
from camnet.sim.compiled import inline, kernel

NEAR = 0.05
"""Metres. Whatever is less than this in front of a camera has no place in its image."""
WIDEST = 20.0
"""The tangent of the widest angle from the axis at which a lens's distortion is trusted."""

Lenses = NDArray[np.void]
"""One record a camera, for kernels."""
LensRecord = Any

RECORD = np.dtype(
    [
        ("pose", float, (3, 4)),
        ("matrix", float, (3, 3)),
        ("distortion", float, 8),
        ("kappa", float),
        ("trusted", float),
        ("width", np.int64),
        ("height", np.int64),
    ]
)


@dataclass(frozen=True)
class Lens:
    """A calibrated camera. Pixel (i, j) covers i ≤ u < i + 1 and j ≤ v < j + 1, with v down."""

    pose: Floats
    """(3, 4): from metres in the world to the camera's frame, in which z > 0 is in front."""
    matrix: Floats
    """(3, 3): the intrinsic matrix."""
    size: tuple[int, int]
    distortion: Floats = field(default_factory=lambda: np.zeros(8))
    """OpenCV's k1, k2, p1, p2, k3, k4, k5, k6."""
    kappa: float = 0.0
    """Tsai's kappa1, for an image plane at unit distance."""

    @property
    def centre(self) -> Floats:
        return np.asarray(np.linalg.solve(self.pose[:, :3], -self.pose[:, 3]))

    def homography(self, height: float = 0.0) -> Floats:
        """From the plane at this height to undistorted pixels: [m₁, m₂, h m₃ + m₄].

        Yan, Xu, Smith, Shen and Xi, equations 1 and 2.
        """
        m = self.matrix @ self.pose
        return np.column_stack([m[:, 0], m[:, 1], height * m[:, 2] + m[:, 3]])

    def project(self, points: ArrayLike) -> Floats:
        """The pixels (n, 2) of points (n, 3). NaN for a point that is not in front."""
        return project_many(self.record, np.array(points, float, order="C").reshape(-1, 3))

    def to_ground(self, pixels: ArrayLike) -> Floats:
        """Where the rays of pixels (n, 2) meet the ground. NaN at and above the horizon."""
        hits = _homogeneous(self._undistorted(pixels)) @ np.linalg.inv(self.homography()).T
        return hits[:, :2] / np.where(hits[:, 2:] > 0, hits[:, 2:], np.nan)

    def footprint(self, bounds: Sequence[float]) -> shapely.Geometry:
        """The ground within `bounds` that is in the image."""
        corner = np.array(bounds[:2])  # the origin here, or map coordinates would cost precision
        H = self.homography() @ [[1, 0, corner[0]], [0, 1, corner[1]], [0, 0, 1]]
        ahead = _in_front(shapely.box(0, 0, *(bounds[2:] - corner)), H[2])
        frame = shapely.segmentize(shapely.box(0, 0, *self.size), max(self.size) / 16)
        image = shapely.make_valid(shapely.transform(frame, self._undistorted))
        seen = _mapped(_mapped(ahead, H) & image, np.linalg.inv(H)).buffer(0)
        return shapely.transform(seen.simplify(0.005), lambda points: points + corner)

    def turned(self, pan: float, tilt: float) -> Self:
        """The camera after a small turn about its own axes, in degrees."""
        from scipy.spatial.transform import Rotation

        turn = Rotation.from_rotvec([tilt, pan, 0], degrees=True).as_matrix()
        return replace(self, pose=turn @ self.pose)

    def _undistorted(self, pixels: ArrayLike) -> Floats:
        seen = _homogeneous(np.reshape(pixels, (-1, 2))) @ np.linalg.inv(self.matrix).T
        rays = undistort_many(self.record, seen[:, :2].copy())
        return (_homogeneous(rays) @ self.matrix.T)[:, :2]

    @cached_property
    def record(self) -> Lenses:
        fields = self.pose, self.matrix, self.distortion, self.kappa, self._trusted(), *self.size
        return np.array([fields], RECORD)

    def _trusted(self) -> float:
        """The radius up to which the distortion keeps spreading rays; 0 if there is none."""
        if self.kappa < 0:
            return 0.95 * 2 / 3 / math.sqrt(-3 * self.kappa)
        if not self.distortion.any():
            return WIDEST if self.kappa else 0.0
        k1, k2, p1, p2, k3, k4, k5, k6 = self.distortion
        r = np.linspace(0, WIDEST, 4001)
        radial = np.polyval([k3, k2, k1, 1], r**2) / np.polyval([k6, k5, k4, 1], r**2)
        folds = np.diff(r * radial - 3 * math.hypot(p1, p2) * r**2) < 0.1 * r[1]
        return float(r[max(folds.argmax(), 1)]) if folds.any() else WIDEST


def mounted(
    position: Sequence[float],
    heading: float,
    angle: float,
    depth: float,
    height: float | None,
    tilt: float | None,
    size: tuple[int, int] | None,
) -> Lens:
    """The lens of a triangular view, whose sides just fit in the image.

    By default it is mounted higher for a deeper view. Its image is large enough to show people at
    the far edge both whole and clearly, and is tilted to leave their heads just inside it.
    """
    spread = math.tan(math.radians(angle) / 2)
    height = height or max(2.5, math.sqrt(depth) / 2)
    if size is None:
        person = 480 / spread * 1.7 / depth
        size = (960, int(min(max(540, 2.5 * person), 1920))) if person >= 24 else (1920, 1080)
    if tilt is None:
        half = math.atan(size[1] / size[0] * spread)
        tilt = min(30, math.degrees(0.95 * half + math.atan2(height - 2.2, depth)))
    cos, sin = math.cos(math.radians(tilt)), math.sin(math.radians(tilt))
    east, north = math.cos(math.radians(heading)), math.sin(math.radians(heading))
    right, ahead = np.array([north, -east, 0]), np.array([cos * east, cos * north, -sin])
    rotation = np.array([right, np.cross(ahead, right), ahead])
    focal = size[0] / 2 * cos / spread
    matrix = np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])
    return Lens(np.column_stack([rotation, -rotation @ [*position, height]]), matrix, size)


def records(lenses: Sequence[Lens]) -> Lenses:
    return np.concatenate([lens.record for lens in lenses])


def _homogeneous(points: NDArray[Any]) -> Floats:
    return np.column_stack([points, np.ones(len(points))])


def _mapped(shape: shapely.Geometry, H: Floats) -> shapely.Geometry:
    def apply(points: Floats) -> Floats:
        mapped = _homogeneous(points) @ H.T
        return mapped[:, :2] / mapped[:, 2:]

    return shapely.transform(shape, apply)


def _in_front(box: shapely.Polygon, depth_row: Floats) -> shapely.Polygon:
    """The part of a convex polygon where depth_row · (x, y, 1) ≥ NEAR."""
    corners = shapely.get_coordinates(box)
    depths, kept = _homogeneous(corners) @ depth_row - NEAR, []
    for start, end, before, after in zip(corners, corners[1:], depths, depths[1:], strict=False):
        if (before > 0) != (after > 0):
            kept.append(start + before / (before - after) * (end - start))
        if after > 0:
            kept.append(end)
    return shapely.Polygon(kept)


@inline
def _distort(lens: LensRecord, x: float, y: float) -> tuple[float, float]:
    """A ray's place on the image plane. Past the trusted radius it carries on in a straight line.

    The polynomials would turn back there, and fold points far outside the view into the image.
    """
    if lens.trusted == 0:
        return x, y
    r2, beyond = x * x + y * y, 1.0
    if r2 > lens.trusted**2:
        beyond = math.sqrt(r2) / lens.trusted
        x, y, r2 = x / beyond, y / beyond, lens.trusted**2
    if lens.kappa != 0:  # Newton's method on s (1 + κ r² s²) = 1
        bend, s = lens.kappa * r2, 1.0
        for _ in range(50):
            change = (s + bend * s**3 - 1) / (1 + 3 * bend * s * s)
            s -= change
            if abs(change) < 1e-5:
                break
        return beyond * s * x, beyond * s * y
    k = lens.distortion
    s = (1 + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))) / (1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7])))
    return (
        beyond * (s * x + 2 * k[2] * x * y + k[3] * (r2 + 2 * x * x)),
        beyond * (s * y + 2 * k[3] * x * y + k[2] * (r2 + 2 * y * y)),
    )


@inline
def project(lens: LensRecord, x: float, y: float, z: float) -> tuple[float, float, float]:
    """A point's pixel and depth. The pixel is NaN if the point is not in front."""
    pose, K = lens.pose, lens.matrix
    depth = pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3]
    if not depth >= NEAR:
        return math.nan, math.nan, depth
    a = (pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3]) / depth
    b = (pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3]) / depth
    a, b = _distort(lens, a, b)
    return K[0, 0] * a + K[0, 1] * b + K[0, 2], K[1, 1] * b + K[1, 2], depth


@kernel
def project_many(lenses: Lenses, points: Floats) -> Floats:
    pixels = np.empty((len(points), 2))
    for row, (x, y, z) in enumerate(points):
        pixels[row, 0], pixels[row, 1], _ = project(lenses[0], x, y, z)
    return pixels


@kernel
def undistort_many(lenses: Lenses, places: Floats) -> Floats:
    """The inverse of `_distort`, by Newton's method with differences for slopes."""
    rays, tiny = np.empty_like(places), 1e-7
    for row, (a, b) in enumerate(places):
        x, y = a, b
        for _ in range(50):
            u, v = _distort(lenses[0], x, y)
            if abs(u - a) + abs(v - b) < 1e-10:
                break
            ux, vx = _distort(lenses[0], x + tiny, y)
            uy, vy = _distort(lenses[0], x, y + tiny)
            area = ((ux - u) * (vy - v) - (uy - u) * (vx - v)) / tiny
            x -= ((vy - v) * (u - a) - (uy - u) * (v - b)) / area
            y -= ((ux - u) * (v - b) - (vx - v) * (u - a)) / area
        rays[row, 0], rays[row, 1] = x, y
    return rays
