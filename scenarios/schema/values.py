"""The types of a scenario's values, each with its allowed range."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WrapValidator,
)

from camnet.sim.errors import suggest

T = TypeVar("T")


class Section(BaseModel):
    """The base class of a scenario's tables, which are immutable and refuse unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


def key(default: Any, description: str, **limits: Any) -> Any:
    """The pydantic field for one key of a table. A default of `...` makes it required.

    A `title` is what figures call the key, with its unit. Without one they use the key's own words.
    """
    return Field(default, description=description, **limits)


def _not_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}")
    return value


def list_of(length: int, repeat: bool = False) -> BeforeValidator:
    """A validator of a list's length. With `repeat`, a single number is repeated to fill it."""

    def check(value: Any) -> Any:
        if repeat and isinstance(value, int | float):
            return [value] * length
        if not isinstance(value, list | tuple) or len(value) != length:
            raise ValueError(f"must be a list of {length} values, not {value!r:.60}")
        return value

    return BeforeValidator(check)


def words_for(values: Mapping[str, Any], what: str) -> BeforeValidator:
    """A validator that takes a word, in any case and with -ise or -ize, for its value."""

    def look_up(given: Any) -> Any:
        if not isinstance(given, str):
            return given
        if (word := given.strip().lower().replace("ize", "ise")) not in values:
            raise ValueError(f"{given!r} is no {what}; {suggest(word, values)}")
        return values[word]

    return BeforeValidator(look_up)


def must_be(forms: str) -> WrapValidator:
    """A validator that names a value's forms, where pydantic would say how each of them fails."""

    def check(value: Any, validate: Any) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(f"must be {forms}, not {value!r:.60}") from None

    return WrapValidator(check)


def own_names(things: str) -> AfterValidator:
    """A validator that refuses a list of tables in which two have one name."""

    def check(tables: Any) -> Any:
        for name, count in Counter(each.name for each in tables).items():
            if count > 1:
                raise ValueError(f"{count} {things} are named {name!r}; give each its own name")
        return tables

    return AfterValidator(check)


def _ordered(box: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    if box[2] - box[0] < 1e-6 or box[3] - box[1] < 1e-6:
        raise ValueError(f"must have x0 < x1 and y0 < y1, not {list(box)}")
    return box


AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
NotBool = BeforeValidator(_not_bool)

Number = Annotated[float, NotBool]
Whole = Annotated[int, NotBool]
Chance = Annotated[Number, Field(ge=0, le=1)]
Amount = Annotated[Number, Field(ge=0, le=1e12)]
Size = Annotated[Number, Field(gt=0, le=1e9)]
Coordinate = Annotated[Number, Field(ge=-1e9, le=1e9)]
TurnRate = Annotated[Number, Field(ge=-3600, le=3600)]
Positive = Annotated[Number, Field(ge=1e-12, le=1e12)]

Pair = Annotated[tuple[T, T], list_of(2)]
Three = Annotated[tuple[T, T, T], list_of(3)]
Four = Annotated[tuple[T, T, T, T], list_of(4)]
OneOrThree = Annotated[Three[T], list_of(3, repeat=True)]
OneOrFour = Annotated[Four[T], list_of(4, repeat=True)]

Point = Pair[Coordinate]
Box = Annotated[Four[Coordinate], AfterValidator(_ordered)]
Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda v: v.split(",") if isinstance(v, str) else v)
]
FourVariances = OneOrFour[Amount]
