"""The options that several commands share, and loading a scenario with them.

A command's parameter may be a dataclass, each of whose fields is then an option of the command.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import typer

import camnet
from camnet.experiments.apps.cli.terminal import warn
from camnet.scenarios.schema.work import Work
from camnet.sim.errors import InputError, blame


def option(metavar: str, help: str, *names: str, default: Any = None) -> Any:
    """Declare an option, whose help states its own default. With `...` it is required."""
    return typer.Option(default, *names, metavar=metavar, help=help, show_default=False)


def flag(name: str, help: str) -> Any:
    """Declare an option that takes no value."""
    return typer.Option(False, name, help=help, show_default=False)


def argument(metavar: str, help: str, default: Any = ...) -> Any:
    """Declare a positional argument."""
    return typer.Argument(default, metavar=metavar, help=help, show_default=False)


PLUGINS = option("FILE.py", "Registers trackers, models or metrics. Repeatable.", "--plugin")
WORKERS = option("N", "Local processes; by default one per core.")
FORCE = flag("--force", "Replace the files that camnet wrote in --out.")
METRICS = option("NAME", "A metric to show. Repeatable.", "--metric")
LABELS = option("NAME=TEXT", "What to call a key, a metric or a value. Repeatable.", "--label")
ANIMATE = flag("--animate", "Also write animation.gif.")
MASKS = option("DIR", "A folder of <camera name>/<frame>.png.")
VIDEOS = option("DIR", "A folder of <camera name>.mp4, or of <camera name>/<frame>.jpg.")
CAMERA = option("NAME", "The camera that a MOTChallenge file is from.")
EXPLAIN = option("FRAME", "Plot how QM decided in this frame. Repeatable.")
SEGMENT = option(
    "MODEL", "A segmentation model that makes the videos' masks: its name on the hub, or a folder."
)
SAVE_MASKS = flag("--save-masks", "Write masks/<camera>/<frame>.png too.")
DETECTIONS_HELP = "A table of time,camera,x,y, or a detector's boxes."
ANY_WORK = ~Work(0)
"""The work of a command that saves a scenario, which any other may then read."""


@dataclass
class Changes:
    """The options that change a scenario, or add to what it may name."""

    seed: int | None = option("N", "Replaces the scenario's seed.")
    settings: list[str] | None = option(
        "KEY=VALUE", "Change a key, as in tracker.pd=0.9. Repeatable.", "--set"
    )
    plugins: list[Path] | None = PLUGINS

    @property
    def overrides(self) -> dict[str, Any]:
        """The values of --set, by dotted key."""
        from camnet.scenarios.load import parse_value

        return {key: parse_value(text) for key, text in pairs("--set", self.settings).items()}

    def applied_to(self, names: list[str]) -> list["camnet.Scenario"]:
        """Run the plug-ins, and load each scenario with --set and --seed applied."""
        load_plugins(self.plugins)
        loaded = [self.seeded(camnet.load(n, self.overrides, f"{n} with --set")) for n in names]
        for name, scenario in zip(names, loaded, strict=True):
            self.check([name], [scenario])
        return loaded

    def seeded(self, scenario: "camnet.Scenario") -> "camnet.Scenario":
        """Return the scenario with --seed applied, if it was given."""
        return camnet.load(scenario, None if self.seed is None else {"seed": self.seed}, "--seed")

    def check(self, names: list[str], used: list["camnet.Scenario"]) -> None:
        """Refuse a --set of a tracker's option that none of the scenarios in use has.

        An option that a named scenario holds or sweeps itself passes, so any row can be replayed.
        """
        from camnet.scenarios.layers import flatten
        from camnet.scenarios.load import draft_of
        from camnet.scenarios.schema.usage import OPTIONS, check_options

        given = [key for key in flatten(self.overrides) if key[:2] == OPTIONS]
        new = [key for key in given if not any(draft_of(name).holds(key) for name in names)]
        with blame("--set"):
            check_options(new, list(dict.fromkeys(each.tracker.kind for each in used)))
        invocation.get().scenarios += used

    def warn_of_unread(
        self, work: Work, used: Sequence["camnet.Scenario"], axes: Mapping[str, Any] | None = None
    ) -> None:
        """Print a line for each --set key that `axes` vary too, or that the work never reads."""
        from camnet.scenarios.layers import flatten, keys_varied
        from camnet.scenarios.schema.usage import Usage, reason_unread

        varied = [key for name, axis in (axes or {}).items() for key in keys_varied(name, axis)]
        replaced: dict[Any, str] = {} if self.seed is None else {("seed",): "--seed replaces it"}
        replaced |= dict.fromkeys(varied, "--vary replaces it")
        for key in flatten(self.overrides):
            if reason := replaced.get(key) or reason_unread(key, (Usage(s, work) for s in used)):
                warn(f"--set {'.'.join(key)} has no effect: {reason}.")


@dataclass
class GivenScenario(Changes):
    """A command's one scenario, with the options that change it."""

    scenario: str = argument("SCENARIO", "A preset's name or a TOML file.")

    def load(self) -> "camnet.Scenario":
        return self.applied_to([self.scenario])[0]

    def warn_after_tracking(self, scenario: "camnet.Scenario", given: Mapping[str, Any]) -> None:
        """As `warn_of_unread`, after tracking a recording with the arguments `given`."""
        from camnet.scenarios.build import with_births

        work = Work.TRACK | Work.TRACK_FILES
        work |= Work.DETECT if given.get("masks") or given.get("videos") else work
        work |= Work.SCORE if given["truth"] else work
        if self.settings:
            self.warn_of_unread(work, [scenario if given["starts"] else with_births(scenario)])


@dataclass
class FrameRate:
    frame_rate: float | None = option(
        "FPS", "For files that count frames; by default 1 / time.step."
    )


@dataclass
class TruthFormat(FrameRate):
    """The options that say how to read a table of truth, named as the library names them."""

    truth_columns: str | None = option(
        "NAMES", "Names the columns of --truth, in order or as NAME=HEADING."
    )


@dataclass
class DetectionFormat(FrameRate):
    """Those that say how to read detections or estimates."""

    classes: str | None = option("A,B", "The classes of boxes to use; by default people.")
    columns: str | None = option(
        "NAMES", "The input's columns in order (frame,id,x,y) or by heading (time=stamp)."
    )


@dataclass
class TableFormats(DetectionFormat, TruthFormat):
    """Those of both."""


@dataclass
class StartsTable:
    """The options that give a table of starts, named as the library names them."""

    starts: Path | None = option(
        "FILE", "Where tracks begin: time,target,x,y. By default they are found."
    )
    starts_columns: str | None = option("NAMES", "Names the columns of --starts.")


@dataclass
class Output:
    """The options that say where results go."""

    out: Path | None = option("DIR", "The results folder; by default a new one in results/.")
    force: bool = FORCE

    @contextmanager
    def writing(self, *scenarios: "camnet.Scenario") -> Iterator[tuple[Path, Path]]:
        """Lock the results folder, and yield its path and a place to write the results in.

        If the block succeeds, they replace the earlier results, but for any that the command read.
        """
        from camnet.experiments.results.folder import Folder, default_path
        from camnet.scenarios.layers import named_files

        kind, inputs = invocation.get().command, list(invocation.get().inputs())
        inputs += [file for each in scenarios for file in named_files(each)]
        folder = Folder(self.out or default_path(kind, scenarios[0].name), kind, self.force)
        with folder, folder.writing(replace=True, keep=inputs) as place:
            yield folder.path, place


@dataclass
class Invocation:
    """The running command, its arguments, and the scenarios that it has loaded."""

    command: str
    arguments: dict[str, Any]
    scenarios: list["camnet.Scenario"] = field(default_factory=list)

    def user_texts(self) -> Iterator[str]:
        """Yield what the user typed or named, which a message must repeat unchanged."""
        for value in self.arguments.values():
            for text in map(str, value if isinstance(value, list | tuple) else [value]):
                yield from (text, *text.split("=", 1))
        for scenario in self.scenarios:
            yield from (scenario.name, *(camera.name for camera in scenario.cameras))

    def inputs(self) -> Iterator[Path]:
        """Yield the files and folders that the command was given to read."""
        given = self.arguments | {"out": None}
        yield from (value for value in given.values() if isinstance(value, Path))
        yield from filter(Path.is_file, map(Path, given.get("scenarios") or [given["scenario"]]))


invocation: ContextVar[Invocation] = ContextVar("invocation")


def pairs(flag: str, given: list[str] | None) -> dict[str, str]:
    """Parse a repeated KEY=VALUE option into a dict of unparsed values."""
    found: dict[str, str] = {}
    for text in given or []:
        key, equals, value = text.partition("=")
        if key.lower().startswith("cameras.") and key.count(".") < 2 and "=" in value:
            name, _, rest = text.partition(".")[2].partition(".")  # the camera's name holds a =
            part, equals, value = rest.partition("=")
            key = f"cameras.{name}.{part}"
        if not (key.strip() and equals):
            raise InputError(f"{flag} {text}: write KEY=VALUE, as in {flag} tracker.pd=0.9")
        if found.setdefault(key.strip(), value).strip() != value.strip():
            raise InputError(f"{flag} {key}: is given twice, with different values; keep one")
    return found


def listed(given: list[str] | None) -> list[str]:
    """Return the names in an option that may be repeated, or hold several between commas."""
    return [name.strip().lower() for text in given or () for name in text.split(",")]


def load_plugins(plugins: list[Path] | None) -> None:
    """Run each --plugin file once."""
    for plugin in dict.fromkeys(plugins or []):
        camnet.load_plugin(plugin)
