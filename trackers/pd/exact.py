"""The mass and the moments of a Gaussian inside a polygon, in closed form.

The mass is the integral in equation 3 of the P_D paper, which the paper only approximates. The
polygon is first *whitened*: put in the coordinates in which the Gaussian is the standard one.
"""

import math

import numpy as np

from camnet.sim.arrays import Floats
from camnet.sim.jit import inline, kernel
from camnet.sim.world.geometry import encloses
from camnet.trackers.core.linalg import (
    IDENTITY,
    ZERO,
    ZERO_VEC,
    Mat,
    Vec,
    cross,
    determinant,
    dot,
    outer,
    padded,
)

FAR, NEAR = 7.0, 4.5
"""In standard deviations. A 2-D Gaussian has 2e-11 of its mass further than FAR from its mean, and
an edge further than NEAR cuts off under 4e-6 of it."""

# Owen's integrand is even, so half of a 20-node Gauss-Legendre rule is enough.
_NODES, _WEIGHTS = (half[10:].copy() for half in np.polynomial.legendre.leggauss(20))


@inline
def cholesky(S: Mat) -> Mat:
    """The Cholesky factor L of S = L Lᵀ, which undoes the whitening."""
    first = math.sqrt(S.xx)
    return Mat(first, 0.0, S.xy / first, math.sqrt(determinant(S) / S.xx))


@inline
def whitener(S: Mat) -> Mat:
    """The matrix L⁻¹, which whitens a Gaussian of covariance S and keeps polygons' orientation."""
    first, second = 1 / math.sqrt(S.xx), math.sqrt(S.xx / determinant(S))
    return Mat(first, 0.0, -S.xy / S.xx * second, second)


@inline
def whitened(white: Mat, mean: Vec, rows: Floats, row: int, corner: int) -> Vec:
    """A corner p of a row of edges or triangles, as L⁻¹ (p − mean), where `white` is L⁻¹."""
    return white @ (Vec(rows[row, 2 * corner], rows[row, 2 * corner + 1]) - mean)


@inline
def _owens_integral(h: float, a: float) -> float:
    """Owen's T(h, a) for |a| ≤ 1, where the integrand is smooth enough for one fixed rule."""
    total = 0.0
    if h < FAR + 1:
        for node in range(len(_NODES)):
            stretch = 1 + (a * _NODES[node]) ** 2
            total += _WEIGHTS[node] * math.exp(-0.5 * h * h * stretch) / stretch
    return a * total / (2 * math.pi)


@kernel
def owens_t(h: float, a: float) -> float:
    """Owen's function T(h, a) = 1/2π ∫₀ᵃ exp(−h² (1 + x²) / 2) / (1 + x²) dx, for h > 0.

    For a > 1, T(h, a) = (Q(h) + Q(ah)) / 2 − Q(h) Q(ah) − T(ah, 1/a), with Q the normal tail.
    """
    if abs(a) <= 1:
        return _owens_integral(h, a)
    near = math.erfc(h / math.sqrt(2)) / 2
    far = math.erfc(abs(a) * h / math.sqrt(2)) / 2 if abs(a) * h < FAR + 1 else 0.0
    t = (near + far) / 2 - near * far - _owens_integral(abs(a) * h, 1 / abs(a))
    return math.copysign(t, a)


@inline
def _is_near(start: Vec, end: Vec, far: float) -> bool:
    """Whether a segment comes within `far` of the origin."""
    edge = end - start
    nearest = start + min(max(-dot(start, edge) / max(dot(edge, edge), 1e-300), 0), 1) * edge
    return dot(nearest, nearest) < far**2


@inline
def _is_upper(point: Vec) -> bool:
    """Whether a point's angle is in [0, π)."""
    return (point.y > 0) | ((point.y == 0) & (point.x > 0))


@inline
def _angle_from_axis(point: Vec) -> float:
    """A point's angle, less any half turn."""
    return math.atan2(abs(point.y), point.x if point.y > 0 else -point.x) if point.y else 0.0


@inline
def _may_cut(edges: Floats, mean: Vec, S: Mat, far: float) -> bool:
    """Whether the line of any edge passes within `far` deviations. Most often none does."""
    is_near = False
    for row in range(len(edges)):
        normal = Vec(edges[row, 3] - edges[row, 1], edges[row, 0] - edges[row, 2])
        off = dot(normal, mean - Vec(edges[row, 0], edges[row, 1]))
        is_near |= off * off <= far * far * dot(normal, S @ normal)
    return is_near


@kernel
def exact_mass(edges: Floats, mean: Vec, S: Mat, far: float) -> float:
    """The mass of N(mean, S) within an outline, as a sum over its whitened edges.

    With h the distance to an edge's line, and t the position along it from the foot of the
    perpendicular, the triangle of the origin and the edge holds g(t₂) − g(t₁), where
    g(t) = atan(t/h) / 2π − T(h, t/h). T is neglected beyond `far`. Round an outline the angles add
    up to whole turns, so they are counted instead, as half a turn at each crossing of the x axis.
    """
    if not _may_cut(edges, mean, S, far):
        return 1.0 if encloses(edges, mean.x, mean.y) else 0.0
    white, mass, is_cut = whitener(S), 0.0, False
    for row in range(len(edges)):
        start, end = whitened(white, mean, edges, row, 0), whitened(white, mean, edges, row, 1)
        edge, twice_area, is_near = end - start, cross(start, end), _is_near(start, end, far)
        is_cut |= is_near
        if abs(twice_area) < 1e-200:  # it holds nothing, but the other angles no longer close
            mass += (_angle_from_axis(start) - _angle_from_axis(end)) / (2 * math.pi)
            continue
        term = 0.5 * (_is_upper(start) != _is_upper(end))
        if is_near:
            h = abs(twice_area) / math.sqrt(dot(edge, edge))
            a1, a2 = dot(start, edge) / abs(twice_area), dot(end, edge) / abs(twice_area)
            term -= owens_t(h, a2) - owens_t(h, a1)
        mass += term if twice_area > 0 else -term
    if not is_cut:  # the Gaussian is wholly inside or wholly outside, even if S is singular
        return 1.0 if encloses(edges, mean.x, mean.y) else 0.0
    return min(max(mass, 0.0), 1.0)


@kernel
def moments(edges: Floats, mean: Vec, A: Mat) -> tuple[float, Vec, Mat]:
    """The moments m = ∫ φ, M₁ = ∫ z φ and M₂ = ∫ z zᵀ φ of a Gaussian over a polygon.

    z is N(mean, A) whitened, and φ is its density. As ∇φ = −z φ, the divergence theorem turns the
    integrals into sums over the edges:

        M₁ = −Σ E n   and   M₂ = m I − Σ (h E n + F u) nᵀ.

    An edge is z = h n + t u, with n its outward normal. E = ∫ φ dt and F = ∫ t φ dt.
    """
    mass, first, second = exact_mass(edges, mean, A, NEAR), ZERO_VEC, ZERO
    if 0 < mass < 1:
        white = whitener(A)
        for row in range(len(edges)):
            start, end = whitened(white, mean, edges, row, 0), whitened(white, mean, edges, row, 1)
            if _is_near(start, end, NEAR) and (start.x != end.x or start.y != end.y):
                u = (end - start) / math.sqrt(dot(end - start, end - start))
                n = Vec(u.y, -u.x)
                h, t1, t2 = dot(start, n), dot(start, u), dot(end, u)
                E = _density(h) * (math.erf(t2 / math.sqrt(2)) - math.erf(t1 / math.sqrt(2))) / 2
                F = _density(h) * (_density(t1) - _density(t2))
                first -= E * n
                second += outer(h * E * n + F * u, n)
    return mass, first, Mat(mass, 0.0, 0.0, mass) - (second + second.T) / 2


@inline
def reweighed(
    edges: Floats, mean: Vec, A: Mat, inside: float, outside: float
) -> tuple[float, Vec, Mat]:
    """N(mean, A) times one factor within a polygon and another without.

    Returns the product's mass, how far its mean has moved, and its covariance.
    """
    mass, M1, M2 = moments(edges, mean, A)
    total = outside + (inside - outside) * mass
    if 0 < mass < 1:
        move = (inside - outside) / total * M1
        spread = (outside * IDENTITY + (inside - outside) * M2) / total - outer(move, move)
        if spread.is_positive:  # in the far tail, all that is left may be rounding
            L = cholesky(A)
            after = L @ spread @ L.T
            return total, L @ move, padded(after, after)
    return total, ZERO_VEC, A


@inline
def _density(t: float) -> float:
    return math.exp(-t * t / 2) / math.sqrt(2 * math.pi) if abs(t) < FAR + 1 else 0.0
