"""Loading a scenario from a preset, a file or a dict, and overriding its settings."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from camnet.scenarios.io.text import open_text, parsing
from camnet.scenarios.layers import ScenarioDraft, displaces, flatten, plain
from camnet.scenarios.schema.scenario import Scenario
from camnet.scenarios.schema.usage import OPTIONS, check_options
from camnet.sim.errors import InputError, blame, suggest
from camnet.trackers import motion_models, registry
from camnet.trackers.control import policies
from camnet.trackers.pd import own_models

NAMED_MODELS = (
    ("tracker", "pd", own_models.find),
    ("tracker", "motion", motion_models.models.find),
    ("targets", "motion", motion_models.models.find),
    ("control", "policy", policies.find),
)

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.toml"))}
MAX_SCENARIO_BYTES = 20_000_000

ScenarioLike = Scenario | str | Path | Mapping[str, Any]


def load(
    scenario: ScenarioLike, overrides: Mapping[str, Any] | None = None, origin: str = "overrides"
) -> Scenario:
    """The validated scenario from a preset's name, a TOML file, a dict or a `Scenario`.

    A dict holds what a file would, with nested or dotted keys. Its paths, `base` included, are
    relative to the working directory.

    `overrides` are applied on top, with keys such as "tracker.pd" or "cameras.*.angle". Overriding
    a key removes any axis of the scenario's sweep that would undo it. `origin` is their name in
    error messages.
    """
    if isinstance(scenario, Scenario) and not overrides:
        return scenario
    draft = draft_of(scenario)
    with blame(origin):
        keys = flatten(overrides or {})
    new_options = [key for key in keys if key[:2] == OPTIONS and not draft.holds(key)]
    undoing = [v for v in draft.varied if any(displaces(v, k, draft.has_layout) for k in keys)]
    draft.stop_varying(keys | dict.fromkeys(undoing))
    draft.apply(overrides or {}, origin, Path())
    loaded = draft.finish()
    with blame(origin):  # another tracker's option passes, as a sweep may yet choose that tracker
        unknown = [key for key in new_options if key[2:] and not registry.is_an_option(key[2])]
        check_options([key for key in unknown if keys[key] is not None], [loaded.tracker.kind])
    for table, name, find in NAMED_MODELS:  # a file may name one that is not loaded, and still open
        if (table, name) in keys and (value := getattr(getattr(loaded, table), name)) is not None:
            with blame(f"{origin}: {table}.{name}"):
                find(value)
    return loaded


def draft_of(scenario: ScenarioLike) -> ScenarioDraft:
    """A scenario's settings as a draft, to which more layers can be applied."""
    if isinstance(scenario, Scenario):
        document = document_of(scenario, as_run=False)
        if "source" not in scenario.sensing.model_fields_set:  # so that a node can still choose it
            del document["sensing"]["source"]
        return ScenarioDraft(scenario.source, document)
    if isinstance(scenario, Mapping):
        draft = ScenarioDraft("scenario")
        with blame(draft.source):
            document = plain(scenario)
        _lay_document(draft, document, draft.source, Path(), ())
    else:
        draft = ScenarioDraft(str(scenario))
        _lay_file(draft, str(scenario), Path(), ())
    return draft


def document_of(scenario: Scenario, as_run: bool = True) -> dict[str, Any]:
    """The scenario as nested dicts and lists, as its complete TOML file would give them.

    With `as_run` false, a default `tracker.kind` is left out, so that `track` can still choose it.
    """
    derived = {"cameras"} if scenario.layout else set()
    document = scenario.model_dump(mode="json", exclude_none=True, exclude=derived)
    if not (as_run or "kind" in scenario.tracker.model_fields_set):
        del document["tracker"]["kind"]
    return document


def parse_value(text: str) -> Any:
    """The value that some text spells in TOML, or else the text itself."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()


def preset_summary(name: str) -> str:
    """A preset's description, which is the comment on its first line."""
    return PRESETS[name].read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")


def locate(name: str, folder: Path = Path()) -> tuple[Path, bool]:
    """The file that a preset's name or a path refers to, and whether it is a preset."""
    path = folder / Path(name).expanduser()
    if name in PRESETS or (name.lower() in PRESETS and not path.exists()):
        return PRESETS[name.lower()], True
    for meant in (path / "scenario.toml", Path(f"{path}.toml")):
        if not path.is_file() and meant.is_file():
            raise InputError(f"{name}: is no preset or file; did you mean {str(meant)!r}?")
    if not path.exists() and not path.suffix:
        raise InputError(f"{name}: no such preset or file; {suggest(name, PRESETS)}")
    return path, False


def load_text(text: str, path: Path) -> Scenario:
    """The scenario that a file would give if it held this text."""
    draft = ScenarioDraft(str(path))
    _lay_text(draft, text, path, str(path), ())
    return draft.finish()


def _lay_file(draft: ScenarioDraft, name: str, folder: Path, within: tuple[Path, ...]) -> None:
    """Apply a file or a preset. `within` holds the files that have it as a base, to find cycles."""
    path, is_preset = locate(name, folder)
    origin = name if is_preset else str(path)
    if path.resolve() in within:
        raise InputError(f"{origin}: is its own base; name a different preset or file")
    with open_text(path, MAX_SCENARIO_BYTES) as file:
        text = file.read()
    _lay_text(draft, text, path, origin, within)


def _lay_text(
    draft: ScenarioDraft, text: str, path: Path, origin: str, within: tuple[Path, ...]
) -> None:
    with blame(origin), parsing("valid TOML", RecursionError):
        document = tomllib.loads(text)
    if not any(key.lower() == "name" for key in document):
        document["name"] = path.stem
    _lay_document(draft, document, origin, path.parent, (*within, path.resolve()))


def _lay_document(
    draft: ScenarioDraft,
    document: dict[str, Any],
    origin: str,
    folder: Path,
    within: tuple[Path, ...],
) -> None:
    """Apply a document's `base`, which is removed from it, and then the document itself."""
    bases = [document.pop(key) for key in list(document) if str(key).lower() == "base"]
    with blame(f"{origin}: base"):
        if any(base != bases[0] for base in bases[1:]):
            raise InputError("is given twice, with different values; keep one")
        if bases and bases[0] is not None:
            if not isinstance(bases[0], str):
                raise InputError(f"must be a preset's name or a path, not {bases[0]!r:.60}")
            _lay_file(draft, bases[0], folder, within)
    with blame(origin):
        draft.stop_varying(flatten(document))
    draft.apply(document, origin, folder)
