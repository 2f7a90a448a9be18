"""The keys of `[tracker]`: those that every tracker has, and the built-in trackers' own."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import JsonValue, create_model

from camnet.scenarios.schema.sensing import Noise
from camnet.scenarios.schema.values import (
    Amount,
    AnyCase,
    Chance,
    FourVariances,
    NotBool,
    OneOrFour,
    Positive,
    Section,
    TurnRate,
    key,
)
from camnet.trackers import registry
from camnet.trackers.core.params import ConsensusParams, NegativeInformationParams, PdaParams


def _assumed(title: str) -> Any:
    return key(None, "what it assumes; by default the world's", title=f"assumed {title}")


class CommonKeys(Section):
    kind: Annotated[str, AnyCase] = key(
        "mtic",
        "a name from `camnet list`; by default mtic, or mixture to track with no starts",
        title="tracker",
    )
    births: bool = key(False, "whether the tracker finds targets by itself")
    initial_covariance: OneOrFour[Positive] = key(
        (0.1, 0.1, 0.5, 0.5), "variances of a track's start"
    )
    motion: Annotated[str | None, AnyCase] = _assumed("motion")
    turn_rate: TurnRate | None = _assumed("turn rate (°/s)")
    process_noise: FourVariances | None = _assumed("process noise")
    measurement_noise: Noise | None = _assumed("measurement noise (m²)")
    clutter_density: Amount | None = _assumed("clutter density (per m²)")
    detection_rate: Chance | None = _assumed("detection rate")
    options: dict[str, JsonValue] = key({}, "parameters of your own tracker")


def _own_keys() -> dict[str, Any]:
    """A field for each parameter of a built-in tracker, which says whose it is."""
    keys = {}
    for name, owners in registry.shared_params().items():
        field = owners[0].Params.model_fields[name]
        description = f"for {', '.join(owner.kind for owner in owners)}: {field.description}"
        leniency = NotBool if field.annotation in (int, float, float | None) else AnyCase
        keys[name] = (
            Annotated[field.annotation, *field.metadata, leniency],
            key(field.default, description, title=field.title),
        )
    return keys


if TYPE_CHECKING:

    class TrackerKeys(CommonKeys, ConsensusParams, NegativeInformationParams, PdaParams): ...

else:
    TrackerKeys = create_model(
        "TrackerKeys", __base__=CommonKeys, __module__=__name__, **_own_keys()
    )
