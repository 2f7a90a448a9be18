"""What a calibration could not settle, in words, with what to record or state next."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from camnet.experiments.calibrate.group import Group
from camnet.experiments.calibrate.parameters import CLOCK, HEADING, PLACE, ROLL, TILT, ZOOM, X, Z
from camnet.experiments.calibrate.sightings import TimedBoxes
from camnet.sim.arrays import Floats

LEAST_BOXES, LEAST_SECONDS = 20, 8.0
"""A camera needs so many boxes of people on the move, and so many seconds of their walks."""
WIDEST = {
    "focal length": ([ZOOM], 0.25),
    "aim": ([HEADING, TILT, ROLL], 10),
    "clock": ([CLOCK], 0.25),
}
"""The margins past which a value is unsettled: a share, degrees and seconds."""
FURTHEST, FURTHEST_SHARE = 1.0, 0.15
"""That of a position: metres, and a share of the distance to the camera's people."""
CONFLICT = 4.0
"""Deviations by which a value may differ from what is stated, before that is remarked on."""
STATED = {"position": PLACE, "height": [Z], "aim": [HEADING, TILT], "focal length": [ZOOM]}
RECORD = (
    "Record a minute in which people walk in several directions, stop and turn, near and far, "
    "where the views overlap"
)
TOO_FEW = (
    f"too few people walk past {{}}: a camera needs {LEAST_SECONDS:g} s of boxes that move, and "
    "people who stand still say nothing; record for longer"
)
APART = (
    "nothing joins these {}: {}. They share no people that could be matched within 10 s, so check "
    "their clocks and lenses, record people who cross between the views, or state the position and "
    "heading of a camera in each"
)
OWN_FRAME = (
    "Too few positions are stated to fix the plan, so the frame is camnet's own, set by {}. Its "
    "scale is that of people 1.7 m tall, and its area is where they walked. For the plan's frame, "
    "state the positions of two cameras."
)
LONE = "{} shares no people with another camera, so its place and its clock are as stated."
OWN_CLOCK = "{} share no people with the rest, so their clocks are set by {}'s, which is as stated."
ONE_PATH = f"The people who pass {{}} keep to one line or circle, which settles little. {RECORD}."
RIVALS = (
    "Several answers fit {} about equally well, as when people walk in circles or in step. "
    f"{RECORD}, or state the cameras' positions."
)


def is_enough(seen: TimedBoxes) -> bool:
    return len(seen.boxes) >= max(LEAST_BOXES, LEAST_SECONDS / seen.period)


def _listed(names: Sequence[str], indices: Iterable[int]) -> str:
    return ", ".join(names[index] for index in sorted(indices))


def problem(
    names: Sequence[str], usable: Sequence[int], loose: Sequence[Group], has_others: bool
) -> str | None:
    """Why some cameras are unsolved: they are not `usable`, or nothing places their groups."""
    causes = []
    if idle := set(range(len(names))).difference(usable):
        causes.append(TOO_FEW.format(_listed(names, idle)))
    if loose:
        groups = "; ".join(_listed(names, group.members) for group in loose)
        causes.append(APART.format("to the other cameras" if has_others else "cameras", groups))
    return ". Also, ".join(causes) or None


def remarks(
    names: Sequence[str], group: Group, margins: Floats, doubts: Floats
) -> Iterator[tuple[str, Sequence[int]]]:
    """What to say of a solved group, each with the cameras that it leaves unsettled."""
    members = group.members
    if not group.is_anchored:
        yield OWN_FRAME.format(names[group.origin]), ()
    if len(members) == 1:
        yield LONE.format(names[members[0]]), ()
    if group.has_one_path:
        yield ONE_PATH.format(_listed(names, members)), members
    elif rivalled := [index for index in members if doubts[index].any()]:
        yield RIVALS.format(_listed(names, rivalled)), members
    else:
        for what, (values, widest) in WIDEST.items():
            if wide := [m for m in members if not margins[m, values].max() < widest]:
                yield f"The data leave the {what} of {_listed(names, wide)} open. {RECORD}.", wide
        if far := [m for m in members if not _is_placed(group, m, margins[m])]:
            yield f"The data leave the position of {_listed(names, far)} open. State it.", far
    yield from _conflicts(names, group)


def own_clocks(names: Sequence[str], groups: Sequence[Group]) -> list[str]:
    """What to say of the groups whose clocks nothing ties to the first group's."""
    others = sorted(sorted(group.members) for group in groups)[1:]
    return [OWN_CLOCK.format(_listed(names, own), names[own[0]]) for own in others if own[1:]]


def _is_placed(group: Group, index: int, margins: Floats) -> bool:
    distances = np.hypot(*(group.people(index).states[:, :2] - group.values[index, PLACE]).T)
    return bool(margins[: Z + 1].max() < FURTHEST + FURTHEST_SHARE * np.median(distances))


def _conflicts(names: Sequence[str], group: Group) -> Iterator[tuple[str, Sequence[int]]]:
    """Where the people overrule what is stated. Any two positions fit, so three must agree."""
    cameras, members = group.cameras, group.members
    surprises = {m: abs(cameras[m].surprise(group.values[m])) for m in members}
    for what, values in STATED.items():
        stated = [m for m in members if cameras[m].states(values[0])]
        if not (odd := [m for m in stated if surprises[m][values].max() > CONFLICT]):
            continue
        said = f"The people put the {what} of {_listed(names, odd)} far from what is stated"
        if values[0] == X and len(stated) - len(odd) < max(len(odd) + 1, 3):
            yield f"{said}. Check that it is in metres, with y to the left of x.", members
        else:
            yield f"{said}, which is overruled.", ()
