"""Camera models: projection from the world to pixels, and from pixels to the ground."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from camnet.sim.arrays import Floats
from camnet.sim.jit import inline, kernel
from camnet.sim.world.geometry import cut_by_line

NEAR = 0.05
"""The near clipping distance, in metres. Closer points are not projected."""
MAX_TANGENT = 20.0
"""The tangent of the widest angle from the axis at which a distortion model is applied."""
MAX_FISHEYE_ANGLE = math.radians(110)
"""The widest angle from the axis at which a fisheye lens is taken to see."""

CameraRecords = NDArray[np.void]
"""Camera models as a structured array of dtype RECORD, which is the form that kernels take."""
CameraRecord = Any

RECORD = np.dtype(
    [
        ("pose", float, (3, 4)),
        ("matrix", float, (3, 3)),
        ("distortion", float, 8),
        ("kappa", float),
        ("valid_radius", float),
        ("fisheye", bool),
        ("width", np.int64),
        ("height", np.int64),
    ],
    align=True,
)


def opening(focal_length: float, width: float, fisheye: bool) -> float:
    """The horizontal field of view, in degrees, of a pinhole or an equidistant fisheye lens."""
    half = width / 2 / focal_length
    return 2 * math.degrees(half if fisheye else math.atan(half))


def focal_length_for(angle: float, width: float, fisheye: bool) -> float:
    """The focal length that gives this `opening`, in the unit of `width`."""
    half = math.radians(angle) / 2
    return width / 2 / (half if fisheye else math.tan(half))


@dataclass(frozen=True)
class CameraModel:
    """A calibrated camera. Pixel (i, j) covers i ≤ u < i + 1 and j ≤ v < j + 1, with v down."""

    pose: Floats
    """(3, 4): from metres in the world to the camera's frame, in which z > 0 is in front."""
    matrix: Floats
    """(3, 3): the intrinsic matrix."""
    size: tuple[int, int]
    distortion: Floats = field(default_factory=lambda: np.zeros(8))
    """OpenCV's k1, k2, p1, p2, k3, k4, k5, k6; for a fisheye, its k1 to k4 and then zeros."""
    kappa: float = 0.0
    """Tsai's kappa1, for an image plane at unit distance."""
    fisheye: bool = False
    """Whether it follows `cv2.fisheye`'s model, which here goes on past 90° from the axis."""
    has_heights: bool = True
    """False if only the ground plane was calibrated, so that the centre and heights are guesses."""

    @property
    def centre(self) -> Floats:
        """The camera's position (3,) in the world."""
        return np.asarray(np.linalg.solve(self.pose[:, :3], -self.pose[:, 3]))

    @property
    def is_mirrored(self) -> bool:
        """Whether its world is left-handed."""
        return bool(np.linalg.det(self.pose[:, :3]) < 0)

    @property
    def mount(self) -> Floats:
        """Its x, y, z, heading, tilt and roll, as `pose_of` takes them."""
        left, _, right = np.linalg.svd(self.pose[:, :3])
        _, down, axis = left @ right  # the nearest rotation
        tilt = math.atan2(-axis[2], -down[2])
        ahead = math.cos(tilt) * axis - math.sin(tilt) * down
        angles = math.atan2(ahead[1], ahead[0]), tilt, math.asin(np.cross(down, axis)[2])
        return np.append(self.centre, np.degrees(angles))

    def mounted_at(self, mount: Floats) -> Self:
        """The camera with the same optics, at another `mount`."""
        return replace(self, pose=pose_of(mount) * [[-1 if self.is_mirrored else 1], [1], [1]])

    @property
    def opening(self) -> float:
        """The degrees across its image, if it had no distortion."""
        return opening(self.matrix[0, 0], self.size[0], self.fisheye)

    def zoomed_to(self, angle: float) -> Self:
        """The camera with another focal length, and the same distortion and principal point."""
        scale = focal_length_for(angle, self.size[0], self.fisheye) / self.matrix[0, 0]
        return replace(self, matrix=self.matrix * [scale, scale, 1])

    def homography(self, height: float = 0.0) -> Floats:
        """The homography from the horizontal plane at `height` to undistorted pixels.

        It is [m₁, m₂, h m₃ + m₄]: equations 1 and 2 of the QM paper (Yan et al.).
        """
        m = self.matrix @ self.pose
        return np.column_stack([m[:, 0], m[:, 1], height * m[:, 2] + m[:, 3]])

    def project(self, points: ArrayLike) -> Floats:
        """The pixels (n, 2) of points (n, 3). NaN for a point that is not in front."""
        return _project_many(self.record, np.array(points, float, order="C").reshape(-1, 3))

    def to_ground(self, pixels: ArrayLike) -> Floats:
        """Where the rays of pixels (n, 2) meet the ground. NaN at and above the horizon."""
        hits = self.rays_through(pixels) @ np.linalg.inv(self.pose[:, [0, 1, 3]]).T
        return hits[:, :2] / np.where(hits[:, 2:] > 0, hits[:, 2:], np.nan)

    def footprint(self, bounds: Sequence[float], height: float = 0.0) -> shapely.Geometry:
        """The ground within `bounds` where a point at this height is in the image."""
        corner = np.array(bounds[:2])  # work relative to this, as map coordinates lose precision
        if height and abs(height - self.centre[2]) < 1e-3:  # edge on, a plane has no homography
            height = self.centre[2] - 1e-3
        to_camera = self.pose @ [[1, 0, corner[0]], [0, 1, corner[1]], [0, 0, height], [0, 0, 1]]
        area, parts = shapely.box(0, 0, *(bounds[2:] - corner)), []
        for rays, turn in self._pinhole_views():
            H = turn @ to_camera
            image = shapely.make_valid(shapely.Polygon(_perspective(rays @ turn.T)))
            shown = _mapped(cut_by_line(area, H[2], NEAR), H) & image
            parts.append(_mapped(shown, np.asarray(np.linalg.inv(H))))
        seen = shapely.union_all(shapely.buffer(parts, 0))
        return shapely.transform(seen.simplify(0.005), lambda points: points + corner)

    def _pinhole_views(self) -> Iterator[tuple[Floats, Floats]]:
        """The image as pinhole views: the rays along each one's outline, and its rotation.

        A fisheye's image may span more than a half space, so it is cut into overlapping tiles.
        """
        from scipy.spatial.transform import Rotation

        frame = shapely.box(0, 0, *self.size)
        if not self.fisheye:
            outline = shapely.segmentize(frame, max(self.size) / 16)
            yield self.rays_through(shapely.get_coordinates(outline)), np.eye(3)
            return
        radius = 0.9999 * self._fisheye_curve[1][-1]
        image = frame & _mapped(shapely.Point(0, 0).buffer(radius, quad_segs=64), self.matrix)
        if image.is_empty:
            return
        xs, ys = np.linspace(image.bounds[:2], image.bounds[2:], 5).T
        for i, j in np.ndindex(4, 4):
            tile = image & shapely.box(xs[i] - 1, ys[j] - 1, xs[i + 1] + 1, ys[j + 1] + 1)
            if tile.area:
                outline = tile.segmentize(tile.length / 128)
                rays = self.rays_through(shapely.get_coordinates(outline))
                yield rays, Rotation.align_vectors([0, 0, 1], rays.mean(axis=0))[0].as_matrix()

    def resized(self, size: tuple[int, int]) -> Self:
        """The camera with its image scaled to another size."""
        scale = np.diag([size[0] / self.size[0], size[1] / self.size[1], 1])
        return replace(self, matrix=scale @ self.matrix, size=size)

    def turned(self, pan: float, tilt: float) -> Self:
        """The camera after a small turn about its own axes, in degrees."""
        return replace(self, pose=turned_poses(self.pose, np.array([pan, tilt])))

    def rays_through(self, pixels: ArrayLike) -> Floats:
        """The directions (n, 3) of pixels in the camera's frame. NaN outside a fisheye's circle."""
        seen = _homogeneous(np.reshape(pixels, (-1, 2))) @ np.linalg.inv(self.matrix).T
        if not self.record["valid_radius"][0]:
            return _homogeneous(seen[:, :2])
        if not self.fisheye:
            return _homogeneous(_undistort_many(self.record, seen[:, :2].copy()))
        angles, radii = self._fisheye_curve
        radius = np.maximum(np.hypot(seen[:, 0], seen[:, 1]), 1e-12)
        angle = np.interp(radius, radii, angles, right=np.nan)
        return np.column_stack([seen[:, :2] * (np.sin(angle) / radius)[:, None], np.cos(angle)])

    @cached_property
    def _fisheye_curve(self) -> tuple[Floats, Floats]:
        """A table of angle from the axis against image-plane radius, while the radius increases."""
        angles = np.linspace(0, MAX_FISHEYE_ANGLE, 8001)
        radii = angles * np.polyval([*self.distortion[3::-1], 1], angles**2)
        folds = np.flatnonzero(np.diff(radii) < 0.1 * angles[1])
        end = max(folds[0], 1) + 1 if len(folds) else None
        return angles[:end], radii[:end]

    @cached_property
    def record(self) -> CameraRecords:
        """This camera as an array of one record, for kernels."""
        distortion = self.distortion, self.kappa, self._valid_radius(), self.fisheye
        return np.array([(self.pose, self.matrix, *distortion, *self.size)], RECORD)

    def _valid_radius(self) -> float:
        """The image-plane radius up to which the distortion is monotonic; 0 without distortion.

        For a fisheye it is the angle from the axis.
        """
        if self.fisheye:
            return float(self._fisheye_curve[0][-1])
        if self.kappa < 0:
            return 0.95 * 2 / 3 / math.sqrt(-3 * self.kappa)
        if not self.distortion.any():
            return MAX_TANGENT if self.kappa else 0.0
        k1, k2, p1, p2, k3, k4, k5, k6 = self.distortion
        r = np.linspace(0, MAX_TANGENT, 4001)
        radial = np.polyval([k3, k2, k1, 1], r**2) / np.polyval([k6, k5, k4, 1], r**2)
        folds = np.diff(r * radial - 3 * math.hypot(p1, p2) * r**2) < 0.1 * r[1]
        return float(r[max(folds.argmax(), 1)]) if folds.any() else MAX_TANGENT


def posed(
    centre: Sequence[float],
    heading: float,
    tilt: float,
    focal: float,
    size: tuple[int, int],
    fisheye: bool = False,
) -> CameraModel:
    """An ideal camera at x, y, z. `tilt` is in degrees down, and `focal` in pixels."""
    matrix = np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])
    return CameraModel(
        pose_of(np.array([*centre, heading, tilt, 0])), matrix, size, fisheye=fisheye
    )


def pose_of(mounts: Floats) -> Floats:
    """The poses (..., 3, 4) of cameras at (..., 6): x, y, z, heading, tilt and roll, in degrees.

    Roll is about the horizontal line of the heading, so a camera that looks straight down still
    has three distinct angles.
    """
    angles = np.radians(np.moveaxis(mounts[..., 3:6, None], -2, 0))
    (east, cos, level), (north, sin, lean) = np.cos(angles), np.sin(angles)
    ahead, across = east * (1, 0, 0) + north * (0, 1, 0), north * (1, 0, 0) - east * (0, 1, 0)
    right, up = level * across + lean * (0, 0, 1), level * (0, 0, 1) - lean * across
    rotation = np.stack([right, -sin * ahead - cos * up, cos * ahead - sin * up], axis=-2)
    return np.concatenate([rotation, -rotation @ mounts[..., :3, None]], axis=-1)


def _homogeneous(points: NDArray[Any]) -> Floats:
    return np.column_stack([points, np.ones(len(points))])


def _perspective(points: Floats) -> Floats:
    return points[:, :2] / points[:, 2:]


def apply_homography(H: Floats, points: Floats) -> Floats:
    """Points (n, 2) mapped by a 3 × 3 homography, or points (n, 3) by a 3 × 4 projection."""
    return _perspective(_homogeneous(points) @ H.T)


def _mapped(shape: shapely.Geometry, H: Floats) -> shapely.Geometry:
    return shapely.transform(shape, lambda points: apply_homography(H, points))


@kernel
def _distort(lens: CameraRecord, x: float, y: float) -> tuple[float, float]:
    """Apply lens distortion to a point on the normalised image plane.

    Beyond the valid radius it is extrapolated linearly, because the polynomials would turn back
    there and fold points from far outside the view into the image.
    """
    r2, beyond = x * x + y * y, 1.0
    if r2 > lens.valid_radius**2:
        beyond = math.sqrt(r2) / lens.valid_radius
        x, y, r2 = x / beyond, y / beyond, lens.valid_radius**2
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
def _in_camera(lens: CameraRecord, x: float, y: float, z: float) -> tuple[float, float, float]:
    pose = lens.pose
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3],
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3],
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3],
    )


@inline
def _fisheye_radius(lens: CameraRecord, angle: float) -> float:
    """OpenCV's fisheye model: θ (1 + k₁θ² + k₂θ⁴ + k₃θ⁶ + k₄θ⁸)."""
    k, t = lens.distortion, angle * angle
    return angle * (1 + t * (k[0] + t * (k[1] + t * (k[2] + t * k[3]))))


@inline
def project(lens: CameraRecord, x: float, y: float, z: float) -> tuple[float, float]:
    """A point's pixel, or NaN if the point is not in front, or is beyond a fisheye's view."""
    a, b, depth = _in_camera(lens, x, y, z)
    if lens.fisheye:
        aside = max(math.hypot(a, b), 1e-12)
        angle = math.atan2(aside, depth)
        if not (angle <= lens.valid_radius and math.hypot(aside, depth) >= NEAR):
            return math.nan, math.nan
        scale = _fisheye_radius(lens, angle) / aside
        a, b = scale * a, scale * b
    elif depth >= NEAR:
        a, b = _distort(lens, a / depth, b / depth) if lens.valid_radius else (a / depth, b / depth)
    else:
        return math.nan, math.nan
    K = lens.matrix
    return K[0, 0] * a + K[0, 1] * b + K[0, 2], K[1, 1] * b + K[1, 2]


@inline
def magnification(lens: CameraRecord, x: float, y: float, z: float) -> tuple[float, float]:
    """The image scale at a point: pixels per metre of a small sphere's width and height."""
    a, b, depth = _in_camera(lens, x, y, z)
    fx, fy = lens.matrix[0, 0], lens.matrix[1, 1]
    aside = math.hypot(a, b) if lens.fisheye else 0.0
    if aside < 1e-9:
        return fx / depth, fy / depth
    angle, tiny = math.atan2(aside, depth), 1e-6
    radius = _fisheye_radius(lens, angle)
    outwards = (_fisheye_radius(lens, angle + tiny) - radius) / tiny / math.hypot(aside, depth)
    around, cos, sin = radius / aside, a / aside, b / aside
    return (
        fx * math.hypot(outwards * cos, around * sin),
        fy * math.hypot(outwards * sin, around * cos),
    )


def turned_poses(poses: Floats, turns: Floats) -> Floats:
    """Poses after small `turns` (..., 2) about their own axes: pan and tilt, in degrees."""
    from scipy.spatial.transform import Rotation

    about = np.insert(turns[..., ::-1], 2, 0, axis=-1)
    return np.asarray(Rotation.from_rotvec(about, degrees=True).as_matrix() @ poses)


@kernel
def _project_many(lenses: CameraRecords, points: Floats) -> Floats:
    pixels = np.empty((len(points), 2))
    for row, (x, y, z) in enumerate(points):
        pixels[row, 0], pixels[row, 1] = project(lenses[0], x, y, z)
    return pixels


@kernel
def _undistort_many(lenses: CameraRecords, places: Floats) -> Floats:
    """The inverse of `_distort`, by Newton's method with a finite-difference Jacobian."""
    rays, tiny = np.empty_like(places), 1e-7
    for row, (a, b) in enumerate(places):
        x, y = a, b
        for _ in range(50):
            u, v = _distort(lenses[0], x, y)
            if abs(u - a) + abs(v - b) < 1e-10:
                break
            ux, vx = _distort(lenses[0], x + tiny, y)
            uy, vy = _distort(lenses[0], x, y + tiny)
            det = ((ux - u) * (vy - v) - (uy - u) * (vx - v)) / tiny
            x -= ((vy - v) * (u - a) - (uy - u) * (v - b)) / det
            y -= ((ux - u) * (v - b) - (vx - v) * (u - a)) / det
        rays[row, 0], rays[row, 1] = x, y
    return rays
