"""Reading tables as people and spreadsheets really save them, and text that survives them."""

import csv
import math
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from camnet.scenarios.readers.text import open_text
from camnet.sim.arrays import Bools, Floats, Ints
from camnet.sim.errors import InputError

MAX_TABLE_BYTES = 2_000_000_000
MAX_MAGNITUDE = 1e12
LINES_ABOVE_HEADER = 100
SEPARATORS = ",;\t| "

TEXT_COLUMNS = {"camera", "target", "node"}
_SECONDS, _METRES = ("s", "sec", "seconds"), ("m", "metres", "meters")
UNITS: dict[str, tuple[str, ...]] = {"time": _SECONDS, "end": _SECONDS, "x": _METRES, "y": _METRES}
UNITS |= {"vx": ("m/s",), "vy": ("m/s",)}

Layout = tuple[int, str, list[str]]
"""The number of lines above the first row, the separator, and the columns' headings."""

_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_HEADING = re.compile(r"[#\s]*(.*?)\s*(?:[(\[]\s*(.*?)\s*[)\]])?\s*", re.DOTALL)


def guard(text: str) -> str:
    """Put a ' before text that a spreadsheet would run as a formula. `unguard` undoes it."""
    return "'" + text if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


@dataclass(frozen=True)
class Table:
    """The wanted columns of a file, with the line that each row came from."""

    path: Path
    lines: Ints
    numbers: dict[str, Floats]
    """An optional column that is absent is not here. Its empty cells are NaN."""
    texts: dict[str, tuple[Ints, list[str]]]
    """For each row an index into the column's distinct values, and those values."""

    def only(self, rows: Bools | Ints) -> "Table":
        numbers = {name: values[rows] for name, values in self.numbers.items()}
        texts = {name: (codes[rows], known) for name, (codes, known) in self.texts.items()}
        return Table(self.path, self.lines[rows], numbers, texts)

    def error(self, row: int | np.integer, problem: str) -> InputError:
        return InputError(f"{self.path}: line {self.lines[row]}: {problem}")


def read_table(
    path: str | Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    layout: Layout | None = None,
) -> Table:
    """Read named columns, in any order, letter case and separator, below any title lines.

    `layout` describes a file that has no header.
    """
    with open_text(path, MAX_TABLE_BYTES, newline="") as file:
        above, separator, header = layout or _find_header(file, required)
        for _ in range(above if layout else 0):
            next(file)
        columns = _Columns(header, required, optional)
        lines = array("q")
        rows = csv.reader(file, delimiter=separator, skipinitialspace=True)
        try:
            for cells in rows:
                if columns.take(cells, may_be_units=not lines):
                    lines.append(above + rows.line_num)
        except (InputError, csv.Error) as error:
            raise InputError(f"line {above + rows.line_num}: {error}") from None
    numbers = {name: np.array(values) for name, _, values in columns.numbers}
    texts = {
        name: (np.array(codes), [unguard(text) for text in distinct])
        for name, _, codes, distinct in columns.texts
    }
    return Table(Path(path), np.array(lines), numbers, texts)


def _find_header(file: TextIO, required: Sequence[str]) -> Layout:
    """The header's line number, its separator and its cells. The file is left just below it."""
    best: tuple[int, int, set[str]] = (0, 0, set())
    for number, line in enumerate(islice(file, LINES_ABOVE_HEADER), start=1):
        for separator in SEPARATORS:
            cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
            names = {_heading(cell)[0] for cell in cells}
            if names.issuperset(required):
                return number, separator, cells
            best = max(best, (len(names.intersection(required)), -number, names))
    wanted = f"the header must name {', '.join(required)}"
    if best[0] < min(2, len(required) - 1):
        raise InputError(f"has no header row; {wanted}")
    missing = ", ".join(name for name in required if name not in best[2])
    raise InputError(f"line {-best[1]}: no column {missing}; {wanted}")


def _heading(cell: str) -> tuple[str, str]:
    """A column's name and its unit, from a cell such as "X (m)"."""
    match = _HEADING.fullmatch(cell.lower())
    assert match is not None
    return match[1], match[2] or ""


class _Columns:
    """Collects the wanted cells, row by row."""

    def __init__(self, header: list[str], required: Sequence[str], optional: Sequence[str]) -> None:
        self._header, self._optional = header, optional
        headings = [_heading(cell) for cell in header]
        self._width = max(index for index, (name, _) in enumerate(headings) if name) + 1
        self._decimal_marks: set[str] = set()
        self.numbers: list[tuple[str, int, array[float]]] = []
        self.texts: list[tuple[str, int, array[int], dict[str, int]]] = []
        for name in (*required, *optional):
            places = [index for index, heading in enumerate(headings) if heading[0] == name]
            if len(places) > 1:
                raise InputError(f"has {len(places)} columns named {name}; keep one")
            if places and name in TEXT_COLUMNS:
                self.texts.append((name, places[0], array("q"), {}))
            elif places:
                _check_unit(name, headings[places[0]][1])
                self.numbers.append((name, places[0], array("d")))

    def take(self, cells: list[str], may_be_units: bool) -> bool:
        """Add a row. Returns False for one that holds no data."""
        if self._is_filler(cells):
            return False
        if any(cell.strip() for cell in cells[self._width :]):
            raise InputError(
                f"has {len(cells)} cells but the header has {self._width}; "
                "with decimal commas, separate the cells with semicolons"
            )
        cells += [""] * (self._width - len(cells))
        if may_be_units and self._is_units(cells):
            return False
        for name, index, values in self.numbers:
            values.append(self._number(name, cells[index]))
        for name, index, codes, distinct in self.texts:
            if not cells[index]:
                raise InputError(f"{name} is empty; every row needs one")
            codes.append(distinct.setdefault(cells[index], len(distinct)))
        return True

    def _is_filler(self, cells: list[str]) -> bool:
        """An empty row, a comment, a rule, or the header again where files were joined."""
        text = "".join(cells).strip()
        if not text.strip("-=:` ") or cells == self._header:
            return True
        return text.startswith("#") and not any(
            cells[index].strip()[-1:].isdigit()
            for _, index, _ in self.numbers
            if 0 < index < len(cells)
        )

    def _is_units(self, cells: list[str]) -> bool:
        units = {name: cells[index].strip(" ()[]").lower() for name, index, _ in self.numbers}
        if not all(re.fullmatch(r"[a-z/]*", unit) for unit in units.values()):
            return False
        if {"", "nan", "inf"}.issuperset(units.values()):
            return False
        for name, unit in units.items():
            _check_unit(name, unit)
        return True

    def _number(self, name: str, cell: str) -> float:
        if "," in cell:
            self._decimal_marks.add(",")
        elif "." in cell:
            self._decimal_marks.add(".")
        try:
            value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            if not cell.strip() and name in self._optional:
                return math.nan
            value = math.nan
        if not abs(value) <= MAX_MAGNITUDE:
            unit = f" in {UNITS[name][0]}" if name in UNITS else ""
            found = f"{cell.strip()!r:.40}" if cell.strip() else "empty"
            raise InputError(f"{name} is {found}; it must be a number{unit}, within ±1e12")
        if len(self._decimal_marks) > 1:
            raise InputError(
                f"{name} is {cell.strip()!r}, but earlier numbers use the other decimal mark; "
                "use either points or commas, with no thousands separators"
            )
        return value


def _check_unit(name: str, unit: str) -> None:
    if unit and name in UNITS and unit not in UNITS[name]:
        raise InputError(f"{name} is in {unit!r}; convert it to {UNITS[name][0]}")


def rows_by(*keys: Ints | Floats) -> Iterator[Ints]:
    """The rows that share each value of the first key, sorted by the other keys."""
    order = np.lexsort(keys[::-1])
    if len(order):
        yield from np.split(order, np.flatnonzero(np.diff(keys[0][order])) + 1)
