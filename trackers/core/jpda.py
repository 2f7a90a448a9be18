"""Joint probabilistic data association (JPDA): tracks compete for the detections of a scan.

A joint event gives each track at most one detection, and each detection to at most one track. It
weighs the product of its pairs' odds ψ. Tracks and detections that gates join make a *cluster*, and
clusters are independent. A small one is summed over all its events. A large one is approximated by
loopy belief propagation, which is too sure of itself where two tracks are close.
"""

import numpy as np

from camnet.sim.arrays import Floats, Ints
from camnet.sim.jit import borrowed, inline, kernel
from camnet.sim.searching import count_below
from camnet.trackers.core.gating import Pairs

MAX_STATES = 2048
"""A cluster is small if its larger side times 2 to the power of its smaller side is at most this:
8 tracks and 8 detections, say, or 4 and 128. It bounds the exact sum's time for each pair."""
MAX_ITERATIONS, TOLERANCE = 100, 1e-4
MAX_ODDS = 1e12
"""Beyond this, a sum of odds would lose the 1 that stands for "none"."""
LEAST_MISS = 1e-6
"""No detection is taken to be certain, so that a track always has something to fall back on."""


@kernel
def joint_odds(densities: Pairs, clutter: float, count: int) -> tuple[Pairs, Floats]:
    """Each pair's odds βₘ / β₀ once the rivals are allowed for, in a scan of `count` detections.

    A pair's own odds, against its track's having made no detection and its detection's being false,
    are ψ = its density / `clutter`, with which `densities` is overwritten. Also returns, for each
    detection, the probability that no track made it.
    """
    offsets, detections, _ = densities
    size, members = offsets[-1], len(offsets) - 1 + count
    work = np.ones(2 * size + count)
    _fill_odds(densities, clutter, work, np.full((4, members), -1))
    return (offsets, detections[:size], work[:size]), work[2 * size :]


@inline
def _fill_odds(densities: Pairs, clutter: float, work: Floats, lists: Ints) -> None:
    """Turn `work` from ones into the odds, some messages, and each detection's probability."""
    densities, work, lists = borrowed(densities), borrowed(work), borrowed(lists)
    offsets, detections, psi = densities
    size, clutter = offsets[-1], max(clutter, 1e-300)
    for pair in range(size):
        clutter = max(clutter, psi[pair] / MAX_ODDS)
    odds, mu, sums = work[:size], work[size : 2 * size], work[2 * size :]
    for pair in range(size):
        odds[pair] = psi[pair] = psi[pair] / clutter

    parent, first, following, members = lists[0], lists[1], lists[2], lists[3]
    _list_clusters(offsets, detections, parent, first, following)
    track_count = len(offsets) - 1
    for member in first[:track_count]:
        height, total = 0, 0
        while member >= 0:
            is_track = member < track_count
            members[total] = member if is_track else member - track_count
            height, total, member = height + is_track, total + 1, following[member]
        smaller = min(height, total - height)
        # With one track or one detection there is no loop, so propagation is exact, and quicker.
        if smaller > 1 and (total - smaller) * 2.0**smaller <= MAX_STATES:
            _sum_exactly(densities, members[:height], members[height:total], odds, sums)
        elif smaller:
            _propagate_beliefs(densities, members[:height], members[height:total], mu, odds, sums)
    for detection in range(len(sums)):
        sums[detection] = 1 / sums[detection]


@inline
def _list_clusters(
    offsets: Ints, detections: Ints, parent: Ints, first: Ints, following: Ints
) -> None:
    """Find the clusters by union-find, as linked lists of their members in ascending order.

    The tracks are numbered first, and then the detections. One track of each cluster gets its
    `first` member, and each member the one `following`. The others keep their −1.
    """
    tracks = len(offsets) - 1
    for member in range(len(parent)):
        parent[member] = member
    for track in range(tracks):
        for pair in range(offsets[track], offsets[track + 1]):
            parent[_root(parent, tracks + detections[pair])] = track
    for member in range(len(parent) - 1, -1, -1):
        root = _root(parent, member)
        following[member], first[root] = first[root], member


@inline
def _root(parent: Ints, member: int) -> int:
    while parent[member] != member:
        parent[member] = parent[parent[member]]
        member = parent[member]
    return member


@kernel
def _sum_exactly(ratios: Pairs, tracks: Ints, own: Ints, odds: Floats, sums: Floats) -> None:
    """Write the `odds` of a cluster of these `tracks` and its `own` detections.

    `sums` gets, for each detection, 1 over the probability that no track made it.
    """
    (offsets, detections, psi), dense = ratios, np.zeros((len(tracks), len(own)))
    for row, track in enumerate(tracks):
        for pair in range(offsets[track], offsets[track + 1]):
            dense[row, count_below(own, detections[pair])] = psi[pair]
    is_wide = len(own) > len(tracks)
    beta = matching_marginals(dense.T.copy() if is_wide else dense)
    beta = beta.T.copy() if is_wide else beta
    for row, track in enumerate(tracks):
        for pair in range(offsets[track], offsets[track + 1]):
            column = count_below(own, detections[pair])
            odds[pair] = beta[row, column] / beta[row, -1]
            sums[detections[pair]] = 1 / beta[-1, column]


@kernel
def matching_marginals(psi: Floats) -> Floats:
    """The probability that each row is matched with each column, where a matching weighs Π ψ.

    A further column has the probability that a row is unmatched, and a further row that a column
    is. The sum is a forward and a backward pass over the rows. Its state is the set of columns
    taken, as the bits of a number, so the columns should be the smaller side.
    """
    (rows, columns), sets = psi.shape, 1 << psi.shape[1]
    before = np.zeros((rows + 1, sets))  # the weight with which the earlier rows take just this set
    before[0, 0] = 1.0
    for row in range(rows):
        for taken in range(sets):
            weight = before[row, taken]
            if weight > 0:
                before[row + 1, taken] += weight
                for column in range(columns):
                    if psi[row, column] > 0 and not taken >> column & 1:
                        before[row + 1, taken | 1 << column] += weight * psi[row, column]

    beta = np.zeros((rows + 1, columns + 1))
    after = np.full(sets, 1 / before[rows].sum())  # that with which the later rows avoid it
    for taken in range(sets):
        for column in range(columns):
            if not taken >> column & 1:
                beta[rows, column] += before[rows, taken] * after[taken]
    for row in range(rows - 1, -1, -1):
        for taken in range(sets):
            weight = before[row, taken]
            if weight > 0:
                beta[row, columns] += weight * after[taken]
                for column in range(columns):
                    if psi[row, column] > 0 and not taken >> column & 1:
                        rest = psi[row, column] * after[taken | 1 << column]
                        beta[row, column] += weight * rest
                        after[taken] += rest
    return beta


@inline
def _propagate_beliefs(
    ratios: Pairs, tracks: Ints, own: Ints, mu: Floats, odds: Floats, sums: Floats
) -> None:
    """Like `_sum_exactly`, by passing messages until they settle.

    From Williams and Lau, "Approximate evaluation of marginal association probabilities with belief
    propagation", IEEE Transactions on Aerospace and Electronic Systems 50(4), 2014. The odds are
    ψ ν, and the messages between track t and detection m are

        μ_tm = ψ_tm / (1 + Σ_{n≠m} ψ_tn ν_nt)   and   ν_mt = 1 / (1 + Σ_{s≠t} μ_sm).
    """
    offsets, detections, psi = ratios
    for _ in range(MAX_ITERATIONS):
        for detection in own:
            sums[detection] = 1.0
        for track in tracks:
            total = 1.0
            for pair in range(offsets[track], offsets[track + 1]):
                total += odds[pair]
            for pair in range(offsets[track], offsets[track + 1]):
                mu[pair] = psi[pair] / max(total - odds[pair], 1.0)
                sums[detections[pair]] += mu[pair]
        settled = True
        for track in tracks:
            for pair in range(offsets[track], offsets[track + 1]):
                new = psi[pair] / max(sums[detections[pair]] - mu[pair], 1.0)
                settled &= abs(new - odds[pair]) <= TOLERANCE * new
                odds[pair] = new
        if settled:
            break
