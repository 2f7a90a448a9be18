"""The names that `tracker.kind` may take: built in, installed, or from a plugin file."""

import hashlib
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
from pydantic import ValidationError

from camnet import trackers
from camnet.sim.errors import InputError, suggest
from camnet.sim.protocols import DistributedTracker, LoneNode, Params, Tracker, TrackerContext
from camnet.trackers.core.params import PdaConsensusParams, PdaParams
from camnet.trackers.own_code import blamed, describe_failure, in_one_line, raised_at
from camnet.trackers.plugins.adapter import LoneAdapter, NodeAdapter
from camnet.trackers.plugins.checked import CheckedNodes, CheckedTracker
from camnet.trackers.plugins.context import PluginParams
from camnet.trackers.plugins.node import Node
from camnet.trackers.provenance import PLUGIN_MODULE, note_registration, registered_in

TrackerClass = type[Tracker] | type[Node]
UsersClass = TypeVar("UsersClass", bound=TrackerClass)

PLUGIN_KEYS = {*PdaConsensusParams.model_fields, "birth_rate", "calibrate", "confined"}
"""The keys of [tracker] that set a field of that name in a user's `Params`. The list never grows,
so that a built-in tracker's new key cannot take over a user's option."""

_registered: dict[str, TrackerClass] = {}


@cache
def built_in() -> dict[str, type[Tracker]]:
    """Every `Tracker` with a `kind` in a module of this package, by that name."""
    found = {}
    for module in pkgutil.iter_modules(trackers.__path__, f"{trackers.__name__}."):
        for _, each in inspect.getmembers(importlib.import_module(module.name), inspect.isclass):
            if issubclass(each, Tracker) and "kind" in vars(each):
                found[each.kind] = each
    return found


def is_built_in(tracker_class: TrackerClass) -> bool:
    return tracker_class in built_in().values()


@cache
def shared_params() -> dict[str, list[type[Tracker]]]:
    """The built-in trackers' parameters, which are keys of [tracker], and who has each."""
    owners: dict[str, list[type[Tracker]]] = {}
    for tracker_class in built_in().values():
        for name in tracker_class.Params.model_fields:
            owners.setdefault(name, []).append(tracker_class)
    return owners


def register(kind: str) -> Callable[[UsersClass], UsersClass]:
    """A class decorator that makes a `Node` or a `Tracker` available as `tracker.kind = kind`."""
    if not isinstance(kind, str):
        raise InputError('register needs a name, as in @camnet.register("mine")')
    if kind.lower() in built_in():
        raise InputError(f"{kind!r} is a built-in tracker; register yours under another name")

    def decorate(users_class: UsersClass) -> UsersClass:
        _check_is_tracker(kind, users_class)
        _registered[kind.lower()] = users_class
        note_registration(users_class)
        return users_class

    return decorate


def load_plugin(path: str | Path) -> None:
    """Run a Python file, so that the trackers, models and metrics which it registers can be used.

    It can import the modules that are beside it.
    """
    file = Path(path).resolve()
    name = PLUGIN_MODULE + hashlib.sha256(bytes(file)).hexdigest()[:8]
    spec = importlib.util.spec_from_file_location(name, file)
    if not file.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{path}: no such Python file; a plugin is a .py file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    before = len(registered_in)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # last, so that it hides no installed package
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        place = "" if raised_at(error) else f"{path}: "
        raise InputError(place + describe_failure(error)) from error
    if len(registered_in) == before:
        raise InputError(
            f'{path}: registers no tracker, model or metric; put @camnet.register("name") on a '
            "camnet.Node subclass, register_policy on a camnet.Policy subclass, or register_pd, "
            "register_motion or register_metric on a function"
        )
    cloudpickle.register_pickle_by_value(module)  # workers cannot import it, so it travels whole


def kinds() -> list[str]:
    """Every tracker's name."""
    return list(dict.fromkeys([*built_in(), *_registered, *_installed()]))


def find(kind: str) -> TrackerClass:
    """The class that a name stands for."""
    if found := built_in().get(kind) or _registered.get(kind):
        return found
    if kind not in _installed():
        raise InputError(
            f"{kind!r} is not a tracker (your own needs `load_plugin`); {suggest(kind, kinds())}"
        )
    try:
        installed: TrackerClass = _installed()[kind].load()
    except (Exception, SystemExit) as error:
        place = raised_at(error, [_installed()[kind].module.partition(".")[0]])
        raise InputError(f"{kind!r} failed to load: {place}{in_one_line(error)}") from error
    _check_is_tracker(kind, installed)
    return installed


def summary(kind: str) -> str:
    """The first line of a tracker's docstring."""
    return (find(kind).__doc__ or "").strip().partition("\n")[0]


def is_distributed(tracker_class: TrackerClass) -> bool:
    return issubclass(tracker_class, Node | DistributedTracker)


def gives_pd(tracker_class: TrackerClass) -> bool:
    """Whether a tracker says what P_D it expects, for `camnet pd` to check."""
    return issubclass(tracker_class, Node) or tracker_class.next_pd is not Tracker.next_pd


def divides_tracks(kind: str) -> bool:
    """Whether `kind` is a built-in tracker whose nodes each report only their own tracks."""
    return bool(getattr(built_in().get(kind), "divides_tracks", False))


def reads_features(tracker_class: TrackerClass) -> bool:
    return issubclass(tracker_class, Tracker) and tracker_class.reads_features


def parameters_of(tracker_class: TrackerClass) -> set[str]:
    """The keys of [tracker] that a tracker has, or that a user's one reaches by its context."""
    if issubclass(tracker_class, Node):
        return set(PdaConsensusParams.model_fields)
    shared = PdaConsensusParams if is_distributed(tracker_class) else PdaParams
    reached = set() if is_built_in(tracker_class) else set(shared.model_fields) - {"rounds"}
    return reached | (tracker_class.Params.model_fields.keys() & _keys_for(tracker_class))


def _keys_for(tracker_class: TrackerClass) -> set[str]:
    return set(shared_params()) if is_built_in(tracker_class) else PLUGIN_KEYS


def options_of(tracker_class: TrackerClass) -> list[str]:
    """The keys of [tracker.options] that a tracker names, and "**" if it takes any others."""
    if issubclass(tracker_class, Tracker):
        keys = _keys_for(tracker_class)
        return [name for name in tracker_class.Params.model_fields if name not in keys]
    after_setup = list(inspect.signature(tracker_class).parameters.values())[1:]
    return [
        "**" if each.kind == each.VAR_KEYWORD else each.name
        for each in after_setup
        if each.kind != each.VAR_POSITIONAL
    ]


def takes(tracker_class: TrackerClass, option: str) -> bool:
    """Whether a tracker has this option, by name or through `**options`."""
    return not {option, "**"}.isdisjoint(options_of(tracker_class))


def is_an_option(option: str) -> bool:
    """Whether any tracker that is registered or installed has this option."""
    for kind in kinds():
        with suppress(InputError):
            if takes(find(kind), option):
                return True
    return False


def params_of(tracker_class: TrackerClass, keys: Mapping[str, Any]) -> Params:
    """A tracker's parameters, from the keys of [tracker].

    Options that a user's tracker lacks are refused, unless they are for another tracker.
    """
    own = {name: value for name, value in keys["options"].items() if takes(tracker_class, name)}
    for option in () if is_built_in(tracker_class) else keys["options"]:
        if not (option in own or is_an_option(option)):
            hint = suggest(option, options_of(tracker_class))
            raise InputError(f"{tracker_class.__name__} has no option {option!r}; {hint}")
    read = {name: keys[name] for name in parameters_of(tracker_class)}
    try:
        if issubclass(tracker_class, Node):
            inspect.signature(tracker_class).bind(None, **own)
            return PluginParams(own=own, **read)
        params = _with_keys(tracker_class.Params, read | own)
    except TypeError as error:
        raise InputError(f"{tracker_class.__name__} {error}") from None
    except ValidationError as report:
        first = report.errors()[0]
        raise InputError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (Exception, SystemExit) as error:  # in a validator of the user's
        raise blamed(error, tracker_class)  # noqa: B904
    if is_built_in(tracker_class):
        return params
    return _with_keys(PluginParams, read | {"own": params})


def _with_keys(model: type[Params], values: Mapping[str, Any]) -> Params:
    return model(**{name: value for name, value in values.items() if name in model.model_fields})


def build(tracker_class: TrackerClass, context: TrackerContext, params: Any) -> Tracker:
    """A tracker for the engine. It can be used for any number of runs, one at a time."""
    if issubclass(tracker_class, Node):
        return NodeAdapter(context, params, tracker_class)
    if is_built_in(tracker_class):
        return tracker_class(context, params)
    wrapper = CheckedNodes if is_distributed(tracker_class) else CheckedTracker
    return wrapper(context, params, tracker_class)


def lone_node(
    tracker_class: TrackerClass, context: TrackerContext, params: Any, camera: int
) -> LoneNode:
    """One camera's node, for a process of its own."""
    from camnet.trackers.regional.lone import LoneRegional

    if issubclass(tracker_class, Node):
        return LoneAdapter(context, params, tracker_class, camera)
    if tracker_class is not built_in()["regional"]:
        raise InputError("only regional, or a camnet.Node, can run as separate nodes")
    return LoneRegional(context, params, camera)


@cache
def _installed() -> dict[str, EntryPoint]:
    return {entry.name.lower(): entry for entry in entry_points(group="camnet.trackers")}


def _check_is_tracker(kind: str, candidate: object) -> None:
    if not (isinstance(candidate, type) and issubclass(candidate, Node | Tracker)):
        raise InputError(
            f"the tracker {kind!r} must be a subclass of camnet.Node or camnet.Tracker"
        )
