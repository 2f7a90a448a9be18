"""The commands `serve` and `replay`."""

from pathlib import Path

import camnet
from camnet.experiments.apps.cli import options
from camnet.experiments.apps.cli.options import argument, flag, option
from camnet.experiments.apps.cli.terminal import warn
from camnet.sim.errors import InputError

BROKER = option("URL", "An MQTT broker, as mqtt://HOST:PORT or mqtts://HOST:PORT.")


def serve(
    given: options.GivenScenario,
    broker: str | None = BROKER,
    node: str | None = option("NAME", "With --broker: be only this camera's node."),
    window: float = option("SECONDS", "How late a frame may come; by default 1.", default=1.0),
    out: Path | None = option("DIR", "Keep the tables here. A restart carries them on."),
    force: bool = options.FORCE,
) -> None:
    """Track live: JSON lines from standard input to standard output, or messages over MQTT."""
    from camnet.experiments.apps.serve import transports

    transports.serve(given.load(), broker, node, window, out, force, warn)


def replay(
    folder: Path = argument("FOLDER", "The results of run, track or serve."),
    broker: str | None = BROKER,
    nodes: bool = flag("--nodes", "Start Mosquitto and a process for each node, and print tracks."),
    speed: float | None = option(
        "X", "Times the recording's pace, or 0 for no waiting; by default 1 over MQTT, or else 0."
    ),
    plugins: list[Path] | None = options.PLUGINS,
) -> None:
    """Send a result's detections as the messages that serve takes."""
    from camnet.experiments.apps.serve import transports

    if nodes and broker:
        raise InputError("`nodes` starts its own broker, so it takes no `broker`")
    options.load_plugins(plugins)
    result, speed = camnet.read_result(folder), bool(broker or nodes) if speed is None else speed
    if nodes:
        transports.rehearse(result, speed, [f"--plugin={file}" for file in plugins or []], warn)
    else:
        transports.replay(result, broker, speed, warn)
