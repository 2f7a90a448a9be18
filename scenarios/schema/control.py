"""The keys of cameras that act: their motors, their policy, and the energy that they use."""

from typing import Annotated

from pydantic import Field, JsonValue

from camnet.scenarios.schema.values import (
    Amount,
    AnyCase,
    Number,
    Pair,
    Section,
    Size,
    key,
    must_be,
)

Speed = Annotated[Number, Field(ge=0, le=1e6)]
PanRange = Annotated[Amount | Pair[Number], must_be("[from, to], or degrees in all")]


class MotorKeys(Section):
    """What a camera can do. It does none of it unless `[control]` has a policy."""

    pan_speed: Speed | None = key(None, "degrees per second", title="pan speed (°/s)")
    pan_range: PanRange | None = key(
        None,
        "the least and greatest heading, or degrees in all about its own; by default any",
        title="pan range (°)",
    )
    tilt_speed: Speed | None = key(None, "degrees per second", title="tilt speed (°/s)")
    tilt_range: Pair[Number] | None = key(None, "the least and greatest tilt; by default 0 and 90")
    zoom_speed: Speed | None = key(None, "degrees of angle per second", title="zoom speed (°/s)")
    zoom_range: Pair[Number] | None = key(
        None, "the least and greatest angle; by default a quarter of its own, and its own"
    )
    move_speed: Speed | None = key(
        None, "metres per second, within the area and its walls", title="camera's speed (m/s)"
    )
    battery: Size | None = key(None, "joules; by default it has mains power", title="battery (J)")


class Control(Section):
    """The `[control]` table."""

    policy: Annotated[str, AnyCase] = key("none", "none, scan, follow, sleep, or your own")
    price: Amount = key(
        0.55, "of sleep: the nats of information that a joule must buy", title="price (nats/J)"
    )
    options: dict[str, JsonValue] = key({}, "the arguments of your own policy")


class Energy(Section):
    """The `[energy]` table. docs/control.md has the sources of its defaults."""

    sensing: Amount = key(1.25, "watts while it is awake", title="sensing power (W)")
    processing: Amount = key(2.0, "watts while it detects people", title="processing power (W)")
    frame_time: Amount = key(
        0.014, "seconds of processing for each frame", title="time per frame (s)"
    )
    turning: Amount = key(0.72, "watts while any motor runs", title="turning power (W)")
    sending: Amount | None = key(
        None, "watts while it sends; by default the radio's", title="sending power (W)"
    )
    receiving: Amount | None = key(
        None, "watts while a neighbour sends; by default the radio's", title="receiving power (W)"
    )
    sleeping: Amount = key(0.1, "watts while it sleeps", title="sleeping power (W)")
