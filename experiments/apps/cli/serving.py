"""The commands `serve` and `replay`."""

from pathlib import Path

import camnet
from camnet.experiments.apps.cli import options
from camnet.experiments.apps.cli.options import argument, option
from camnet.experiments.apps.cli.terminal import warn

BROKER = option("URL", "An MQTT broker, as mqtt://HOST:PORT or mqtts://HOST:PORT.")


def serve(
    given: options.GivenScenario,
    broker: str | None = BROKER,
    window: float = option("SECONDS", "How late a frame may come; by default 1.", default=1.0),
    out: Path | None = option("DIR", "Keep the tables here. A restart carries them on."),
    force: bool = options.FORCE,
) -> None:
    """Track live: JSON lines from standard input to standard output, or messages over MQTT."""
    from camnet.experiments.apps.serve import transports

    transports.serve(given.load(), broker, window, out, force, warn)


def replay(
    folder: Path = argument("FOLDER", "The results of run, track or serve."),
    broker: str | None = BROKER,
    speed: float | None = option(
        "X", "Times the recording's pace, or 0 for no waiting; by default 1 to a broker, or else 0."
    ),
) -> None:
    """Send a result's detections as the messages that serve takes."""
    from camnet.experiments.apps.serve import transports

    transports.replay(
        camnet.read_result(folder), broker, bool(broker) if speed is None else speed, warn
    )
