"""The command `edit`."""

import sys
import threading
import webbrowser
from contextlib import suppress
from importlib.util import find_spec
from typing import Annotated

from camnet.experiments.cli import options
from camnet.experiments.cli.options import option
from camnet.experiments.cli.terminal import say
from camnet.sim.errors import InputError


def edit(
    scenario: options.ScenarioName,
    port: Annotated[int, option(metavar="N", help="By default any that is free.")] = 0,
    no_browser: Annotated[bool, option("--no-browser", help="Only print the address.")] = False,
    seed: options.Seed = None,
    settings: options.Settings = None,
    plugins: options.Plugins = None,
) -> None:
    """Edit a layout in the browser."""
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise InputError("the editor needs its extra: pip install 'camnet[editor]'")
    from camnet.experiments.editor.desk import Desk
    from camnet.experiments.editor.server import LOOPBACK, listen, server_of

    options.load_plugins(plugins)
    desk = Desk(scenario, options.scenario_from(scenario, seed, settings), plugins or [])
    with listen(port) as listening, suppress(KeyboardInterrupt):
        address = f"http://{LOOPBACK}:{listening.getsockname()[1]}/"
        say(f"Editing {scenario} at {address} (Ctrl-C stops).")
        sys.stdout.flush()
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server_of(desk, listening).run([listening])
    if not desk.is_saved:
        say("Stopped. The last changes were not saved.")
