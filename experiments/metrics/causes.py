"""Why each target was lost. docs/metrics.md lists the causes.

The diagnosis uses only the truth, the detections and the views, so it serves recordings too.
"""

import math
from collections import defaultdict

import numpy as np

from camnet.experiments.metrics.catalogue import CAUSES, SHARES
from camnet.experiments.metrics.errors import row_of
from camnet.experiments.metrics.exposure import DOWN, FILMED, OUT_OF_VIEW
from camnet.experiments.metrics.losses import Excerpt, LossTable
from camnet.experiments.metrics.nearby import ANY_LABEL, Grid, chained, grid_of, nearest
from camnet.experiments.metrics.storage import Stored
from camnet.sim.arrays import Ints
from camnet.sim.jit import inline, kernel
from camnet.sim.world.geometry import Bounds, norm

UNSEEN, HIDDEN, CLUTTER, SWAP, NETWORK, OTHER = range(len(CAUSES))
OWN_REACH = 1.6
"""In gates: a detection is of the nearest target within this, or 4 deviations of the noise."""
VOTES, AFTERWARDS = 8, 2
"""The most steps at which to ask what a track follows, and how many come after the loss's `end`."""


def diagnosed(losses: LossTable, parts: Stored[Excerpt], gate: float, area: Bounds) -> LossTable:
    """The losses with their causes. Nodes that lose a target together share the first one's row.

    A target counts as detected if a detection is within `gate` of it.
    """
    if not len(losses):
        return losses
    for part in parts:
        _examine(losses, part, gate, area)
    count = _decide(losses, len(part.truth.first))  # the last part lists every target
    losses, tallies = losses[:count], defaultdict(list)
    for part in parts if losses["needs_votes"].any() else ():
        for loss, origin in _votes(losses, part, part.truth.labels(), gate, area):
            tallies[loss].append(origin)
    causes = losses["cause"]
    for loss, tally in tallies.items():
        if len(rivals := [origin for origin in tally if origin >= 0]) >= len(tally) / 2:
            causes[loss], losses["rival"][loss] = SWAP, max(rivals, key=rivals.count)
        elif causes[loss] != SWAP:
            causes[loss] = CLUTTER
    return losses


def loss_metrics(losses: LossTable) -> dict[str, float]:
    """The number of losses, and each cause's share of them."""
    causes, count = losses["cause"].tolist(), len(losses) or math.nan
    shares = {name: causes.count(cause) / count for cause, name in enumerate(SHARES)}
    return {"losses": len(causes), **shares}


@kernel
def _examine(losses: LossTable, part: Excerpt, gate: float, area: Bounds) -> None:
    """Count how each lost target was seen, in those of its steps to examine that this part has."""
    truth, detections = part.truth, _detections(part, area)
    seen = np.full(len(truth.states), -1)  # whether each row was detected, once that is asked
    for index in range(len(losses)):
        loss, target = losses[index], losses[index]["target"]
        if target >= len(truth.first) or truth.offsets[target] == truth.offsets[target + 1]:
            continue
        life = truth.offsets[target + 1] - truth.offsets[target]
        last = min(truth.first[target] + life, len(part.first_scans) - 1) - 1
        loss["last"] = part.start + last
        begin = max(loss["begin"] - part.start, truth.first[target], 0)
        for step in range(begin, min(loss["end"] - part.start, last) + 1):
            row = row_of(truth, target, step)
            x, y = truth.states[row, 0], truth.states[row, 1]
            loss["unseen"] += part.status[row] == OUT_OF_VIEW and not math.isnan(x)
            loss["down"] += part.status[row] == DOWN
            if part.status[row] == FILMED:
                if seen[row] < 0:
                    seen[row] = nearest(detections, step, ANY_LABEL, x, y, gate) >= 0
                loss["detected"] += seen[row]
                loss["hidden"] += 1 - seen[row]
                if loss["is_disputed"]:
                    loss["own"] += nearest(detections, step, loss["node"], x, y, gate) >= 0


@kernel
def _decide(losses: LossTable, targets: int) -> int:
    """Count each loss with an earlier one of another node, or else give it a cause.

    Those with a cause are moved to the front, and their number is returned.
    """
    # Each target's last loss: among most losses, and among those of nodes that were cut off.
    usual, cut_off, count = np.full(targets, -1), np.full(targets, -1), 0
    for index in range(len(losses)):
        loss, target = losses[index], losses[index]["target"]
        if not loss["is_disputed"] and _joins(losses, usual[target], index):
            continue
        unseen, down, hidden = loss["unseen"], loss["down"], loss["hidden"]
        most, needs_votes = max(unseen, down, hidden), False
        if most and unseen + down + hidden >= loss["detected"]:
            cause = UNSEEN if unseen == most else NETWORK if down == most else HIDDEN
        elif loss["is_disputed"] and 2 * loss["own"] < loss["detected"]:
            cause = NETWORK
        else:
            cause = SWAP if loss["rival"] >= 0 else NETWORK if loss["is_disputed"] else OTHER
            needs_votes = True
        latest = cut_off if cause == NETWORK and loss["is_disputed"] and not needs_votes else usual
        if not _joins(losses, latest[target], index):
            loss["cause"], loss["nodes"], loss["needs_votes"] = cause, 1, needs_votes
            loss["rival"] = loss["rival"] if cause == SWAP else -1
            losses[count], latest[target] = loss, count
            count += 1
    return count


@inline
def _joins(losses: LossTable, earlier: int, later: int) -> bool:
    """Count a loss with another node's, if it was under way by then."""
    first, loss = losses[earlier], losses[later]
    if earlier < 0 or first["node"] == loss["node"] or loss["onset"] >= first["end"]:
        return False
    first["nodes"] += 1
    is_for_good = min(first["until"], loss["until"]) < 0
    first["until"] = -1 if is_for_good else max(first["until"], loss["until"])
    return True


@kernel
def _votes(
    losses: LossTable, part: Excerpt, labels: tuple[Ints, Ints], gate: float, area: Bounds
) -> list[tuple[int, int]]:
    """The votes on what lost tracks followed: each is a loss, and another target or −1 for clutter.

    A detection that is nearer to the track than its target is votes for whatever it came from.
    """
    truth, steps, votes = part.truth, len(part.first_scans) - 1, []
    detections, targets = _detections(part, area), grid_of(truth.states, *labels, steps, area)
    by_track = _by_track(part.keys, part.offsets)
    for index in range(len(losses)):
        loss = losses[index]
        if not loss["needs_votes"]:
            continue
        stop = min(loss["end"] + AFTERWARDS, loss["last"]) + 1
        begin = max(loss["onset"] + 1, stop - VOTES)
        for step in range(max(begin - part.start, 0), min(stop - part.start, steps)):
            row = row_of(truth, loss["target"], step)
            own = _estimate_of(part, by_track, step, loss["node"], loss["track"])
            if row < 0 or own < 0:
                continue
            x, y = part.values[own, 0], part.values[own, 1]
            reach = norm(x - truth.states[row, 0], y - truth.states[row, 1])
            found = nearest(detections, step, ANY_LABEL, x, y, reach)
            if found >= 0:
                x, y = part.points[found, 0], part.points[found, 1]
                found = nearest(targets, step, ANY_LABEL, x, y, OWN_REACH * gate)
                origin = targets.labels[found] if found >= 0 else -1
                if origin != loss["target"]:
                    votes.append((index, origin))
    return votes


@kernel
def _detections(part: Excerpt, area: Bounds) -> Grid:
    """A part's detections, labelled by camera."""
    when, cameras = np.full(len(part.points), -1), np.full(len(part.points), -1)
    for step in range(len(part.first_scans) - 1):
        for scan in range(part.first_scans[step], part.first_scans[step + 1]):
            for row in range(part.first_points[scan], part.first_points[scan + 1]):
                when[row], cameras[row] = step, part.cameras[scan]
    return grid_of(part.points, when, cameras, len(part.first_scans) - 1, area)


@inline
def _by_track(keys: Ints, offsets: Ints) -> tuple[Ints, Ints]:
    """The estimates, `chained` by their `_slot`."""
    slots = np.full(len(keys), -1)
    for step in range(len(offsets) - 1):
        for row in range(offsets[step], offsets[step + 1]):
            slots[row] = _slot(offsets, step, keys[row, 1])
    return chained(slots, len(keys) + len(offsets))


@inline
def _estimate_of(
    part: Excerpt, by_track: tuple[Ints, Ints], step: int, node: int, track: int
) -> int:
    """The row of a node's track at a step, or −1 if it has none."""
    firsts, nexts = by_track
    row = firsts[_slot(part.offsets, step, track)]
    while row >= 0 and (part.keys[row, 0], part.keys[row, 1]) != (node, track):
        row = nexts[row]
    return int(row)


@inline
def _slot(offsets: Ints, step: int, track: int) -> int:
    """Hash a track into its step's slots, of which there is one more than it has estimates."""
    return int(offsets[step] + step + track % (offsets[step + 1] - offsets[step] + 1))
