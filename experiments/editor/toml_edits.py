"""Changing values in a TOML document as little as possible, so that its comments stay in place."""

from collections.abc import Mapping, MutableMapping, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Any

import numpy as np
import tomlkit
from tomlkit.items import AoT, Array, Whitespace

from camnet.scenarios.writing import in_rows, toml_item

Table = MutableMapping[str, Any]


def spelt(table: Table, key: str) -> str:
    """A key in the letter case that the file has it in."""
    return next((given for given in table if given.lower() == key), key)


def put(table: Table, key: str, value: Any) -> None:
    """Set a key, or with None remove it."""
    key, value = spelt(table, key), _tidy(value)
    if value is None:
        table.pop(key, None)
    elif not _change(old := table.get(key), value):
        following = _lift_comments(old) if isinstance(old, AoT) else ""
        table[key] = in_rows(value)
        if following:
            table[key].trivia.trail += following


def drop(document: tomlkit.TOMLDocument, name: str) -> None:
    """Remove a table, but not the comments after its last key, which are about the next."""
    places = [(n, item) for n, (key, item) in enumerate(document.body) if key and key.key == name]
    document.pop(name, None)
    for place, item in places:
        lines = reversed(item.as_string().splitlines(keepends=True))
        kept = list(takewhile(lambda line: line.lstrip()[:1] in ("", "#"), lines))
        document.body[place] = None, Whitespace("".join(reversed(kept)), fixed=True)


def splice(listed: AoT | Array, entries: Sequence[Any]) -> None:
    """Make a list hold these entries. Those that it holds already keep their comments."""
    tail = _lift_comments(listed) if isinstance(listed, AoT) else ""
    for index in reversed(range(len(listed))):
        if not any(listed[index] is entry for entry in entries):
            above = listed[index].trivia.indent if isinstance(listed, AoT) else ""
            if above.strip() and index + 1 < len(listed):
                listed[index + 1].trivia.indent = above + listed[index + 1].trivia.indent
            elif above.strip():
                tail = above + tail
            del listed[index]
    for index, entry in enumerate(entries):
        if index >= len(listed) or listed[index] is not entry:
            listed.insert(index, entry)
    del listed[len(entries) :]
    if tail and len(listed):
        listed[-1].value.body.append((None, Whitespace(tail, fixed=True)))


def new_table(listed: AoT | Array) -> Table:
    return tomlkit.table() if isinstance(listed, AoT) else tomlkit.inline_table()


def _lift_comments(listed: AoT) -> str:
    """tomlkit gives a table the comments above the next. Move them there, and return the last's."""
    trailing = ""
    for table in listed:
        table.trivia.indent = trailing + table.trivia.indent
        body = table.value.body
        end = 1 + max((place for place, (key, _) in enumerate(body) if key), default=-1)
        trailing, body[end:] = "".join(item.as_string() for _, item in body[end:]), []
    return trailing


def _change(item: Any, value: Any) -> bool:
    """Make a table, or a list of lists or tables, equal to `value` in place, if it is one."""
    if isinstance(item, MutableMapping) and isinstance(value, dict):
        for key in dict.fromkeys([*map(str.lower, item), *value]):
            if item.get(spelt(item, key)) != value.get(key):
                put(item, key, value.get(key))
        return True
    if not (isinstance(item, AoT | Array) and isinstance(value, list) and value):
        return False
    if not any(isinstance(entry, list | Mapping) for entry in item):
        return False
    sources = _sources(_tidy(item.unwrap()), value)
    splice(item, [_entry(item, *pair) for pair in zip(sources, value, strict=True)])
    return True


def _entry(listed: AoT | Array, source: int | None, wanted: Any) -> Any:
    """The entry at `source`, changed to `wanted`; or with no source, a new one."""
    if source is None:
        return table if _change(table := new_table(listed), wanted) else toml_item(wanted)
    if listed[source] != wanted and not _change(listed[source], wanted):
        listed[source] = toml_item(wanted)
    return listed[source]


def _sources(old: list[Any], new: list[Any]) -> list[int | None]:
    """For each new entry, the old one that it is, or was changed from."""
    sources: list[int | None] = []
    changes = SequenceMatcher(None, list(map(repr, old)), list(map(repr, new)), autojunk=False)
    for _, start, stop, first, end in changes.get_opcodes():
        are_as_many = stop - start == end - first
        for wanted in new[first:end]:
            kin = (n for n in range(start, stop) if are_as_many or _are_kin(old[n], wanted))
            sources.append(source := next(kin, None))
            start = start if source is None else source + 1
    return sources


def _are_kin(old: Any, new: Any) -> bool:
    """Whether two entries have a part in common, or are one line in two places."""
    parts = [list(each.items() if isinstance(each, dict) else each) for each in (old, new)]
    if any(part in parts[1] for part in parts[0]):
        return True
    are_lines = all(isinstance(part, list) for part in parts[0] + parts[1]) and len(old) == len(new)
    return are_lines and np.allclose(np.diff(old, axis=0), np.diff(new, axis=0), atol=2e-3)


def _tidy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tidy(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_tidy(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
