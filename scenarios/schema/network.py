"""The keys that describe the network: its links, their quality, and outages."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from camnet.scenarios.schema.values import (
    Amount,
    AnyCase,
    Chance,
    Number,
    Pair,
    Positive,
    Section,
    key,
)
from camnet.sim.network.radio import Radio
from camnet.sim.network.topology import Topology

MAX_OUTAGES = 10_000


class RadioPreset(NamedTuple):
    """A kind of radio. docs/control.md has the sources."""

    power: float
    sensitivity: float
    bandwidth: float
    """Bytes per second, after the frames' own headers."""
    overhead: float
    """Seconds for each message: the mean wait for the air, and a preamble."""
    sending: float
    receiving: float
    """Watts."""


RADIOS = {
    "wifi": RadioPreset(16, -82, 750_000, 164e-6, 1.14, 0.94),
    "802.15.4": RadioPreset(0, -95, 27_250, 1.44e-3, 0.057, 0.062),
}
Decibels = Annotated[Number, Field(ge=-200, le=200)]
Loss = Annotated[Number, Field(ge=0, le=200)]


def _radio_named(name: Any) -> Any:
    return name.strip().lower().replace("wi-fi", "wifi") if isinstance(name, str) else name


class RadioKeys(Section):
    """The `[network.radio]` table."""

    preset: Annotated[Literal["wifi", "802.15.4"], BeforeValidator(_radio_named)] = key(
        "wifi", "wifi or 802.15.4", title="radio"
    )
    power: Decibels | None = key(None, "sent, in dBm; by default the preset's", title="power (dBm)")
    sensitivity: Decibels | None = key(
        None, "the least dBm that is received; by default the preset's", title="sensitivity (dBm)"
    )
    reference_loss: Loss = key(40.0, "dB at 1 m", title="loss at 1 m (dB)")
    exponent: Number = key(3.0, "of the distance; 2 in free space", ge=0, le=10)
    wall_loss: Loss = key(5.0, "dB for each wall in the way", title="loss per wall (dB)")
    shadowing: Loss = key(7.0, "the deviation of a link's own loss, in dB", title="shadowing (dB)")

    @model_validator(mode="before")
    @classmethod
    def _may_be_a_name(cls, value: Any) -> Any:
        return {"preset": value} if isinstance(value, str) else value

    def built(self) -> Radio:
        given = RADIOS[self.preset]._asdict() | self.model_dump(exclude_none=True)
        return Radio(*(given[name] for name in Radio._fields))


class OutageKeys(Section):
    """One entry of `network.outages`: a camera, link or cut that is down for a time."""

    camera: str | None = key(None, "a camera that is down")
    link: Pair[str] | None = key(None, "the two ends of a link that is down")
    cut: tuple[str, ...] | None = key(None, "cameras that are cut off from the rest", min_length=1)
    start: Number | None = key(None, "in seconds; by default from the beginning")
    end: Number | None = key(None, "when it is back; by default never")

    @property
    def names(self) -> tuple[str, ...]:
        return (self.camera,) if self.camera is not None else self.link or self.cut or ()

    @model_validator(mode="after")
    def _check_subject_and_times(self) -> Self:
        if [self.camera, self.link, self.cut].count(None) != 2:
            raise ValueError("each needs just one of camera, link and cut")
        if self.start is not None and self.end is not None and self.end <= self.start:
            raise ValueError(f"one ends at {self.end:g}, which must be after its start")
        return self


class NetworkSection(Section):
    """The `[network]` table: which cameras are linked, how well, and when they are down."""

    topology: Annotated[Topology, AnyCase] | None = key(
        None, "full (the default), range, ring, line or overlap"
    )
    range: Amount | None = key(
        None, "the longest link of the range topology, in metres", title="link range (m)"
    )
    links: tuple[Pair[str], ...] | None = key(None, "pairs of camera names, instead of a topology")
    loss: Chance = key(
        0.0, "chance that one receiver misses one message", title="chance of message loss"
    )
    burst: Amount = key(
        0.0,
        "seconds that a link stays bad, on average; 0 is independent loss",
        title="burst length (s)",
    )
    latency: Amount = key(0.0, "seconds that a message takes to arrive", title="latency (s)")
    jitter: Amount = key(0.0, "mean of a random extra delay, in seconds", title="jitter (s)")
    bandwidth: Positive | None = key(
        None,
        "bytes per second that a node can send; by default the radio's, or any",
        title="bandwidth (bytes/s)",
    )
    deadline: Positive | None = key(
        None,
        "seconds that a round waits; by default to suit the links",
        title="round's deadline (s)",
    )
    radio: RadioKeys | None = key(None, "a table, with which loss and delay follow from the site")
    outages: tuple[OutageKeys, ...] = key(
        (),
        'each is { camera = "c0", start = 10, end = 20 }, or a link or cut',
        max_length=MAX_OUTAGES,
    )

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.topology == "range" and self.range is None:
            raise ValueError('topology = "range" needs range = the longest link in metres')
        return self
