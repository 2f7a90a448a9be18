"""MOTChallenge text files: frame, id, left, top, width, height, conf, x, y, z, with no header."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from camnet.scenarios.readers.tables import (
    LINES_ABOVE_HEADER,
    MAX_TABLE_BYTES,
    Layout,
    Table,
    read_table,
)
from camnet.scenarios.readers.text import open_text
from camnet.sim.errors import blame
from camnet.sim.optics import Lens

BOXES = ["frame", "target", "left", "top", "width", "height"]
_NUMBER = r"[-+−]?[0-9.,]+(?:[eE][-+]?[0-9]+)?"


def mot_layout(path: str | Path) -> Layout | None:
    """How a MOTChallenge file is laid out, or None if this is some other table."""
    fewest = 6 if Path(path).suffix.lower() == ".txt" else 9
    with open_text(path, MAX_TABLE_BYTES) as file:
        for above, line in enumerate(islice(file, LINES_ABOVE_HEADER)):
            words = set(re.findall("[a-z_]+", line.lower()))
            if {"x", "y"} <= words and words.isdisjoint(["left", "bb_left"]):
                return None
            separator = next((mark for mark in ";\t," if mark in line), " ")
            cells = line.strip().split(None if separator == " " else separator)
            numbers = sum(bool(re.fullmatch(_NUMBER, cell.strip(' "'))) for cell in cells)
            # Most, not all: a first row with a bad cell must be refused, not taken for a title.
            if len(cells) >= fewest and 2 * numbers > len(cells):
                more = ["conf", "x", "y"] if len(cells) >= 10 else ["conf"]  # then class and so on
                return above, separator, [*BOXES, *more, *["other"] * len(cells)][: len(cells)]
    return None


def read_mot(path: str | Path, layout: Layout, lens_of: Callable[[], Lens]) -> Table:
    """The rows that count, with x and y on the ground. Those with conf 0 do not.

    A row without world coordinates stands at the bottom centre of its box, if on the ground.
    """
    table = read_table(path, BOXES, ("conf", "x", "y"), layout)
    numbers, unknown = table.numbers, np.full(len(table.lines), -1.0)
    places = np.column_stack([numbers.get("x", unknown), numbers.get("y", unknown)])
    if (boxed := ((places == -1) | np.isnan(places)).all(axis=1)).any():
        if (flat := boxed & (np.minimum(numbers["width"], numbers["height"]) <= 0)).any():
            raise table.error(
                flat.argmax(),
                "with no header this is read as MOTChallenge text, but its box has no size; "
                "any other table needs a header",
            )
        feet = [numbers["left"] + numbers["width"] / 2, numbers["top"] + numbers["height"]]
        with blame(path):
            places[boxed] = lens_of().to_ground(np.column_stack(feet)[boxed])
    table = replace(table, numbers=numbers | {"x": places[:, 0], "y": places[:, 1]})
    return table.only((numbers.get("conf", unknown) != 0) & ~np.isnan(places).any(axis=1))
