"""The one error that camnet raises for a user's mistake."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message names the place, the cause, and what would be right."""


@contextmanager
def blame(place: object) -> Iterator[None]:
    """Put `place`, such as a file's name, in front of any InputError raised in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def suggest(word: str, known: Iterable[str]) -> str:
    """End a message about an unknown `word` with the nearest known one, or else with the list."""
    choices = list(known)
    if nearest := difflib.get_close_matches(word, choices, n=1):
        return f"did you mean {nearest[0]!r}?"
    if not choices:
        return "there are none"
    return "use one of " + ", ".join(choices[:16]) + (", ..." if len(choices) > 16 else "")
