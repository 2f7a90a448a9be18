"""A user's table: a `RawTable` as its file holds it, and a `Table` in metres and seconds."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from camnet.sim.arrays import Bools, Floats, Ints, offsets_of
from camnet.sim.errors import InputError

MAX_TABLE_BYTES = 2_000_000_000

Cells = NDArray[Any]
"""A column of texts, numbers, datetimes or timedeltas. An empty cell is "", NaN or NaT."""
Texts = tuple[Ints, list[str]]
"""For each row an index into a column's distinct values, and those values."""

_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")


def guard(text: str) -> str:
    """Put a ' before text that a spreadsheet would run as a formula. `unguard` undoes it."""
    return "'" + text if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


@dataclass(frozen=True)
class Table:
    """The wanted columns of a file, in metres and seconds, and where each row came from."""

    path: Path
    lines: Ints
    """For each row, its line in the file, or its number among the file's entries."""
    place: str | Callable[[int], str] = "line"
    """What `lines` count, or a function that names the file and the line for one of them."""
    numbers: dict[str, Floats] = field(default_factory=dict)
    """The columns of numbers that the table has, by their standard names. Empty cells are NaN."""
    texts: dict[str, Texts] = field(default_factory=dict)
    frame_rate: float | None = None
    """Frames per second, if the file states it."""
    first_frame: int | None = None
    """The number of the frame at time 0, where the file's format defines it."""
    first_class: int | None = None
    """The number of the first class, where the file's format defines it."""
    image_size: tuple[float, float] | None = None
    """The image's width and height in the boxes' unit, if known. It is (1, 1) for fractions."""
    is_mot: bool = False
    """Whether the file has MOTChallenge's columns."""
    dropped: Counter[str] = field(default_factory=Counter)
    """What has been left out of the file, and how many of each kind."""

    def only(self, rows: Bools | Ints) -> "Table":
        numbers = {name: values[rows] for name, values in self.numbers.items()}
        texts = {name: (codes[rows], known) for name, (codes, known) in self.texts.items()}
        return replace(self, lines=self.lines[rows], numbers=numbers, texts=texts)

    def counting(self, counts: Mapping[str, Any]) -> "Table":
        """The table with these numbers added to `dropped`."""
        added = Counter({what: int(count) for what, count in counts.items()})
        return replace(self, dropped=self.dropped + added)

    def dropping(self, rows: Bools, what: str) -> "Table":
        """The table without these rows, which are counted in `dropped` as `what`."""
        return self.only(~rows).counting({what: rows.sum()}) if rows.any() else self

    def with_numbers(self, **columns: Floats) -> "Table":
        return replace(self, numbers=self.numbers | columns)

    def with_texts(self, **columns: Texts) -> "Table":
        return replace(self, texts=self.texts | columns)

    def without(self, *names: str) -> "Table":
        """The table without these columns."""
        numbers = {name: values for name, values in self.numbers.items() if name not in names}
        texts = {name: values for name, values in self.texts.items() if name not in names}
        return replace(self, numbers=numbers, texts=texts)

    def has(self, *names: str) -> bool:
        """Whether the table has all these columns of numbers."""
        return self.numbers.keys() >= set(names)

    def column(self, name: str) -> Floats:
        """A column of numbers, which is all NaN if the table lacks it."""
        return self.numbers[name] if name in self.numbers else np.full(len(self.lines), np.nan)

    def columns(self, names: Iterable[str]) -> Floats:
        """Several columns of numbers, side by side."""
        return np.column_stack([self.column(name) for name in names])

    @property
    def moments(self) -> Floats:
        """Each row's time, or its frame if the table has no times."""
        return self.column("time" if "time" in self.numbers else "frame")

    @property
    def cameras(self) -> Ints:
        return self.texts["camera"][0]

    def by_camera(self, *keys: Floats) -> dict[int, Ints]:
        """The rows of each camera that has any, sorted by these keys."""
        return {int(self.cameras[rows[0]]): rows for rows in rows_by(self.cameras, *keys)}

    def place_of(self, row: int | np.integer) -> str:
        """The file and the line that a row came from, for a message."""
        line = int(self.lines[row])
        return self.place(line) if callable(self.place) else f"{self.path}: {self.place} {line}"

    def error(self, row: int | np.integer, problem: str) -> InputError:
        return InputError(f"{self.place_of(row)}: {problem}")

    def refuse(self, is_bad: Bools, problem: str) -> None:
        """Raise the error of the first bad row, if there is one."""
        if is_bad.any():
            raise self.error(is_bad.argmax(), problem)


class RawTable(NamedTuple):
    """What the reader of any format returns: headings and cells, with no meaning given to them."""

    rows: Table
    """Where each row came from, and what the format defines. It has no columns yet."""
    header: list[str]
    cells: list[Cells]
    title: str = ""
    """The text above the header, which may state a unit or a frame rate."""
    separator: str = ","
    class_names: Mapping[str, str] = {}
    """The name of each numbered class, if the file or one beside it lists them."""
    image_frames: Collection[int] | None = None
    """The frame of each image that the file lists, with boxes or without, if it lists images."""
    is_centred: bool = False
    """Whether the columns `left` and `top` hold a box's centre, as YOLO's do."""

    @classmethod
    def of(cls, rows: Table, frame: pd.DataFrame) -> "RawTable":
        """The raw table with a DataFrame's headings and cells."""
        return cls(rows, list(map(str, frame.columns)), [_cells(each) for _, each in frame.items()])

    @classmethod
    def empty(cls, path: Path) -> "RawTable":
        """A table with no rows, which suits files that count frames and files that have times."""
        header = ["time", "frame", "target", "x", "y"]
        return cls(Table(path, np.arange(0)), header, [np.empty(0)] * len(header))


def _cells(column: "pd.Series[Any]") -> Cells:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiumM":
        return column.to_numpy()
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return column.dt.tz_convert(None).to_numpy()
    if column.dtype.kind == "f":
        return column.to_numpy(float, na_value=np.nan)
    return np.where(column.isna(), "", np.array(list(map(str, column)), object))


def texts_of(cells: Cells) -> Texts:
    """A column as text, in which NaN is empty."""
    known: dict[str, int] = {}
    if cells.dtype.kind == "f":
        cells = np.where(np.isnan(cells), "", cells.astype(object))
    codes = np.fromiter((known.setdefault(str(cell), len(known)) for cell in cells), np.int64)
    return codes, list(map(unguard, known))


def joined(parts: Sequence[Table], path: Path) -> Table:
    """Several files' tables as one. They must have numbered their cameras alike."""
    dropped = sum((part.dropped for part in parts), Counter[str]())
    parts = [part for part in parts if len(part.lines)] or parts[:1]
    names = dict.fromkeys(name for part in parts for name in part.numbers)
    partial = [name for name in ("time", "frame") if any(name not in p.numbers for p in parts)]
    if len(partial) == 2:
        raise InputError(f"{path}: some of its files have times and some have frames; use one kind")
    offsets = offsets_of([len(part.lines) for part in parts])

    def place(row: int) -> str:
        index = int(offsets.searchsorted(row, "right")) - 1
        return parts[index].place_of(row - offsets[index])

    return replace(
        parts[0],
        path=path,
        lines=np.arange(offsets[-1]),
        place=place,
        numbers={name: np.concatenate([part.column(name) for part in parts]) for name in names},
        texts={"camera": (np.concatenate([p.cameras for p in parts]), parts[0].texts["camera"][1])},
        first_frame=min((p.first_frame for p in parts if p.first_frame is not None), default=None),
        dropped=dropped,
    ).without(*partial)


def in_words(dropped: Counter[str]) -> str:
    """The commonest kinds of row that were left out, with their counts, for a message."""
    shown = ", ".join(f"{what:.80} ({count:,})" for what, count in dropped.most_common(12))
    return f"{shown}, ..." if len(dropped) > 12 else shown


def say_dropped(path: Path, dropped: Counter[str]) -> None:
    """Tell the user what was left out of a file, if anything was."""
    if dropped:
        note(f"Left out of {path}: {in_words(dropped)}.")


def note(message: object) -> None:
    logging.getLogger("camnet").warning("%s", message)


def rows_by(*keys: Ints | Floats) -> Iterator[Ints]:
    """The rows that share each value of the first key, sorted by the other keys."""
    order = np.lexsort(keys[::-1])
    if len(order):
        yield from np.split(order, np.flatnonzero(np.diff(keys[0][order])) + 1)
