"""The `camnet` command. Its commands import the library only when run, so that help is quick."""

import io
import sys
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from inspect import Parameter, Signature, signature
from typing import Any

import typer

import camnet
from camnet.experiments.apps.cli import (
    benchmarks,
    forking,
    layouts,
    options,
    plots,
    presets,
    recordings,
    runs,
    serving,
    sweeps,
)
from camnet.experiments.apps.cli.errors import explain, with_flags
from camnet.experiments.apps.cli.terminal import warn
from camnet.experiments.processes import spare_imports_from_collection

COMMANDS: dict[str, Callable[..., None]] = {
    "run": runs.run,
    "track": runs.track,
    "serve": serving.serve,
    "replay": serving.replay,
    "calibrate": recordings.calibrate,
    "fit": recordings.fit,
    "sweep": sweeps.sweep,
    "detect": recordings.detect,
    "score": recordings.score,
    "pd": recordings.pd,
    "layout": layouts.layout,
    "optimize": layouts.optimize,
    "edit": layouts.edit,
    "plot": plots.plot,
    "table": sweeps.table,
    "list": presets.list_names,
    "init": presets.init,
    "benchmark": benchmarks.benchmark,
}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"camnet {camnet.__version__}")
        raise typer.Exit


@app.callback()
def _camnet(
    _: bool = typer.Option(
        False, "--version", callback=_show_version, help="Show the version and exit."
    ),
) -> None:
    """Simulate distributed multi-camera tracking. Try: camnet run ring8"""


def _flags_of(command: str) -> dict[str, str]:
    """The flags of a command, by the names of its parameters."""
    group: Any = typer.main.get_command(app)
    names = {each.name: each.opts[0] for each in group.commands[command].params}
    return {name: flag for name, flag in names.items() if flag.startswith("--")}


def _options_of(function: Any) -> Iterator[Parameter]:
    """A command's parameters, with the fields of each dataclass among them in its place."""
    for each in signature(function).parameters.values():
        if is_dataclass(each.annotation):
            yield from _options_of(each.annotation)
        else:
            yield each.replace(kind=Parameter.KEYWORD_ONLY)


def _call(function: Any, arguments: dict[str, Any]) -> Any:
    """Call a command with the values of its `_options_of`, gathered into their dataclasses."""
    values = {
        name: _call(each.annotation, arguments)
        if is_dataclass(each.annotation)
        else arguments[name]
        for name, each in signature(function).parameters.items()
    }
    return function(**values)


def _register(name: str, command: Callable[..., None]) -> None:
    """Add a command to the app. Its expected errors print one line instead of a traceback."""

    def guarded(**arguments: Any) -> None:
        options.invocation.set(invocation := options.Invocation(name, arguments))
        try:
            _call(command, arguments)
        except (Exception, KeyboardInterrupt) as error:
            message, status = explain(error)
            if isinstance(error, camnet.InputError):
                message = with_flags(message, _flags_of(name), invocation.user_texts())
            warn(". ".join([message, *getattr(error, "__notes__", [])]))
            raise typer.Exit(status) from None

    guarded.__signature__ = Signature(list(_options_of(command)))  # type: ignore[attr-defined]
    app.command(name, help=command.__doc__)(guarded)


for _name, _command in COMMANDS.items():
    _register(_name, _command)


def main() -> None:
    """Run the command line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the terminal's codec
    spare_imports_from_collection()
    forking.may_fork = True
    app(prog_name="camnet")
