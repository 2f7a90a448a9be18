"""Three-way merging of plain data: two versions that were each changed from one original."""

import json
from difflib import SequenceMatcher
from typing import Any

import numpy as np

_ABSENT = object()


def merge(original: Any, ours: Any, theirs: Any) -> Any:
    """Return the original with both sides' changes. Dicts merge by key, and ours wins a conflict.

    A value that one side removed and the other changed is kept, unless ours removed it.
    """
    if ours == original:
        return theirs
    if theirs == original or not all(isinstance(each, dict) for each in (original, ours, theirs)):
        return ours
    merged = {
        key: merge(*(each.get(key, _ABSENT) for each in (original, ours, theirs)))
        for key in theirs | ours
    }
    return {key: value for key, value in merged.items() if value is not _ABSENT}


def merge_lists(original: Any, ours: Any, theirs: Any) -> Any:
    """Like `merge`, for lists whose entries may be added, changed and removed, such as walls."""
    sides = original, ours, theirs
    if original in (ours, theirs) or not all(isinstance(side, list) for side in sides):
        return merge(*sides)

    def by_source(entries: list[Any]) -> dict[int | str, Any]:
        pairs = zip(sources_of(original, entries), entries, strict=True)
        return {repr(entry) if source is None else source: entry for source, entry in pairs}

    return list(merge(*map(by_source, sides)).values())


def sources_of(old: list[Any], new: list[Any]) -> list[int | None]:
    """Return, for each new entry, the index of the old one that it came from, or None."""
    old, new = (json.loads(json.dumps([*map(_marks, s)]), parse_int=float) for s in (old, new))
    sources: list[int | None] = []
    changes = SequenceMatcher(None, list(map(repr, old)), list(map(repr, new)), autojunk=False)
    for _, start, stop, first, end in changes.get_opcodes():
        are_as_many = stop - start == end - first
        for wanted in new[first:end]:
            similar = (n for n in range(start, stop) if are_as_many or _are_similar(old[n], wanted))
            sources.append(source := next(similar, None))
            start = start if source is None else source + 1
    return sources


def _marks(entry: Any) -> Any:
    """What tells an entry from its neighbours after an edit, such as a zone's name and corners."""
    if not isinstance(entry, dict):
        return entry
    if "name" in entry:
        return [entry["name"], entry.get("polygon") or entry.get("points")]
    return entry.get("polygon") or entry.get("zones") or [str(item) for item in entry.items()]


def _are_similar(old: Any, new: Any) -> bool:
    """Whether two lists have an item in common, or are the same line in two places."""
    if not (isinstance(old, list) and isinstance(new, list)):
        return False
    if any(part in new for part in old):
        return True
    are_lines = len(old) == len(new) and all(isinstance(part, list) for part in old + new)
    return are_lines and np.allclose(np.diff(old, axis=0), np.diff(new, axis=0), atol=2e-3)
