"""Changing a scenario file's layout, and leaving its comments and other settings as they are."""

import os
from collections.abc import Mapping, MutableMapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT, Array, Whitespace

from camnet.scenarios.loading import document_of, load_text
from camnet.scenarios.networks import Network
from camnet.scenarios.schema import Scenario
from camnet.scenarios.writing import in_rows, toml_item
from camnet.sim.errors import InputError

EDITED = {
    "area": ("bounds", "walls"),
    "network": ("links", "outages"),
    "backdrop": ("image", "origin", "width"),
}

Table = MutableMapping[str, Any]


def rewritten(
    text: str, path: Path, wanted: Scenario, old_names: Mapping[str, str], old_network: Network
) -> str:
    """The file's text with the layout of `wanted`. `old_names` are its cameras' in the file.

    Links and outages are written only if the editing changed them, as renaming a camera does.
    """
    current, document = load_text(text, path), tomlkit.parse(text)
    have, want = document_of(current), document_of(wanted)
    if wanted.network == old_network and {c.name for c in current.cameras} <= {
        c.name for c in wanted.cameras
    }:
        want["network"] = have["network"]
    elif wanted.network.links is None or current.network.links is None:  # its topology stands
        want["network"]["links"] = have["network"].get("links")
    for name, keys in EDITED.items():
        if name not in want:
            document.pop(_spelt(document, name), None)
        for key in keys if name in want else ():
            if (value := want[name].get(key)) != have.get(name, {}).get(key):
                table = document.setdefault(_spelt(document, name), tomlkit.table())
                _set(table, key, _relative(value, path) if key == "image" else value)
    if wanted.cameras != current.cameras:
        _write_cameras(document, path, current, wanted, old_names)

    text = tomlkit.dumps(document)
    written = load_text(text, path)
    if (written.cameras, written.area.walls) != (wanted.cameras, wanted.area.walls):
        raise InputError(
            f"{path}: its cameras or walls are written in a form that cannot be edited"
        )
    return text


def _write_cameras(
    document: Table, path: Path, current: Scenario, wanted: Scenario, old_names: Mapping[str, str]
) -> None:
    listed = document.get(_spelt(document, "cameras"))
    if not isinstance(listed, AoT | Array):  # they were inherited, or came from a pattern
        for name in [
            name for name in document if name.lower().split(".")[0] in ("cameras", "layout")
        ]:
            del document[name]
        listed = tomlkit.aot()
    tail = _lift_comments(listed) if isinstance(listed, AoT) else []
    known = current.cameras[: len(listed)]
    old = {
        camera.name: (table, camera.model_dump(mode="json"))
        for table, camera in zip(listed, known, strict=True)
    }
    tables = []
    for index, camera in enumerate(wanted.cameras):
        new = tomlkit.table() if isinstance(listed, AoT) else tomlkit.inline_table()
        table, had = old.get(old_names.get(camera.name, ""), (new, {}))
        if _spelt(table, "name") not in table:  # it was named by its place in the list
            had["name"] = f"c{index}" if had else None
        for key, value in camera.model_dump(mode="json").items():
            if value != had.get(key):
                _set(
                    table,
                    key,
                    [_relative(v, path) for v in value] if key == "calibration" else value,
                )
        tables.append(table)

    for index in reversed(range(len(listed))):
        if not any(listed[index] is table for table in tables):
            if isinstance(listed, AoT) and (comments := listed[index].trivia.indent).strip():
                if index + 1 < len(listed):
                    listed[index + 1].trivia.indent = comments + listed[index + 1].trivia.indent
                else:
                    tail.insert(0, (None, Whitespace(comments, fixed=True)))
            del listed[index]
    for index, table in enumerate(tables):
        if index >= len(listed) or listed[index] is not table:
            listed.insert(index, table)
    del listed[len(tables) :]
    if tail:
        listed[-1].value.body.extend(tail)
    document.setdefault(_spelt(document, "cameras"), listed)


def _lift_comments(listed: AoT) -> list[Any]:
    """tomlkit gives a table the comments above the next. Move them there, and return the last's."""
    trailing: list[Any] = []
    for table in listed:
        above = "".join(item.as_string() for _, item in trailing)
        table.trivia.indent = above + table.trivia.indent
        body = table.value.body
        end = 1 + max((place for place, (key, _) in enumerate(body) if key), default=-1)
        trailing, body[end:] = body[end:], []
    return trailing


def _set(table: Table, key: str, value: Any) -> None:
    key, value = _spelt(table, key), _tidy(value)
    if value is None:
        table.pop(key, None)
    elif isinstance(rows := table.get(key), Array) and any(isinstance(row, list) for row in rows):
        _edit_rows(rows, value)
    else:
        table[key] = in_rows(value)


def _edit_rows(rows: Array, wanted: list[Any]) -> None:
    """Change only the entries that differ, so that the others keep their comments."""
    changes = SequenceMatcher(
        None, [repr(_tidy(r)) for r in rows.unwrap()], list(map(repr, wanted)), False
    )
    for kind, start, stop, first, end in reversed(changes.get_opcodes()):
        both = min(stop - start, end - first)
        for offset in range(both if kind == "replace" else 0):
            rows[start + offset] = toml_item(wanted[first + offset])
        for index in reversed(range(start + both, stop)):
            del rows[index]
        for offset in range(both, end - first):
            rows.insert(start + offset, toml_item(wanted[first + offset]))


def _spelt(table: Table, key: str) -> str:
    """A key in the letter case that the file has it in."""
    return next((given for given in table if given.lower() == key), key)


def _tidy(value: Any) -> Any:
    if isinstance(value, list):
        return [_tidy(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _relative(file: str | None, scenario: Path) -> str | None:
    return file and Path(os.path.relpath(file, scenario.absolute().parent)).as_posix()
