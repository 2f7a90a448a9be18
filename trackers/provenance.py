"""Hashes of the code that a plugin runs, so that a sweep never mixes two versions of it.

A plugin is a user's tracker, model or metric. Its imports are followed by their top-level names, so
a package counts as a whole. A module's *stamp* is the hash of its source.
"""

import ast
import dis
import hashlib
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

PLUGIN_MODULE = "camnet_plugin_"
LOADERS = ("import_module", "__import__", "spec_from_file_location", "run_path")
"""The functions that import by a computed name. A file that has one may import any beside it."""
BOOKKEEPING = ("__slotnames__", "__firstlineno__")
"""What Python adds to a class, and may change while its code does not."""

_providers = cache(metadata.packages_distributions)
registered_in: dict[Any, str] = {}
"""The name of the module that registered each plugin."""
_as_loaded: dict[str, tuple[object, str]] = {}
"""By module: its spec, which reloading replaces, and its stamp when it was first seen in memory."""


def note_registration(plugin: Any) -> None:
    """From a decorator, record the module that it is used in, and the state of its imports."""
    registered_in[plugin] = sys._getframe(2).f_globals.get("__name__", "builtins")
    for name in _dependencies(plugin)[0]:
        _stamp_in_memory(name)


def fingerprint(plugin: Any) -> str:
    """A hash of a plugin's code, of all that it imports, and of installed packages' versions."""
    files, installed, notebook = _dependencies(plugin)
    # If a module was edited but not reloaded, this process runs the old code and workers the new.
    stamps = {name: _stamp(name, file) for name, file in files.items()}
    running = sorted(stamp + (_stamp_in_memory(name) or stamp) for name, stamp in stamps.items())
    versions = _versions(_distributions(installed))
    parts = running, sorted(module_stamps(plugin).items()), sorted(versions.items()), notebook
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def module_stamps(plugin: Any) -> dict[str, str]:
    """The stamp of each module that a worker imports for itself to run this plugin.

    A script or a plugin file is sent to it. For camnet's own libraries, the version is enough.
    """
    (files, installed, _), libraries = _dependencies(plugin), _versions({"camnet"})
    names = [name for name in files if not name.startswith(("__main__", PLUGIN_MODULE))]
    names += [name for name in installed if _distributions([name]).isdisjoint(libraries)]
    return {name: _stamp(name, files.get(name)) for name in names}


def first_mismatch(stamps: Mapping[str, str]) -> str | None:
    """The first module that this process has imported in a version other than in `stamps`."""
    others = (name for name in stamps if _stamp_in_memory(name) not in (None, stamps[name]))
    return next(others, None)


def _dependencies(plugin: Any) -> tuple[dict[str, Path], set[str], list[str]]:
    """The files of the user's modules that a plugin may import; the installed packages that those
    import; and descriptions of its functions and constants that have no file, as in a notebook."""
    roots = getattr(plugin, "__mro__", [plugin])
    waiting = {registered_in.get(plugin, ""), *(each.__module__ or "" for each in roots)}
    notebook = [text for each in roots for text in _described(each, {}, waiting, set())]
    files, installed, seen = {}, set(), {"", "camnet", *sys.stdlib_module_names}
    while waiting:
        if (top := waiting.pop().partition(".")[0]) in seen:
            continue
        seen.add(top)
        if _is_installed(top) and top != (plugin.__module__ or "").partition(".")[0]:
            installed.add(top)
            continue
        waiting.add(getattr(sys.modules.get(top), "__package__", None) or "")  # under python -m
        for name, file in _files_of(top).items():
            files[name] = file
            waiting.update(_imported_by(file))
    return files, installed, notebook


def _places_of(top: str) -> list[Path]:
    """The folders of a top-level package, or the file of a module. It is not imported."""
    if module := sys.modules.get(top):
        file, folders = vars(module).get("__file__"), vars(module).get("__path__")
    else:
        spec = find_spec(top)
        file, folders = (spec.origin, spec.submodule_search_locations) if spec else (None, None)
    return [Path(each) for each in folders or [file] if each and Path(each).exists()]


def _files_of(top: str) -> dict[str, Path]:
    """The files of a top-level package or module, by their modules' names."""
    files = {}
    for place in _places_of(top):
        if place.is_file():
            files[top] = place
        for file in sorted(place.rglob("*.py")):
            name = ".".join([top, *file.relative_to(place).with_suffix("").parts])
            files[name.removesuffix(".__init__")] = file
    return files


def _is_installed(top: str) -> bool:
    return any({"site-packages", "dist-packages"} & set(place.parts) for place in _places_of(top))


def _imported_by(file: Path) -> Iterator[str]:
    """The modules that a file imports from outside its package, even inside functions."""
    with suppress(SyntaxError, ValueError):  # it is compiled, or importing it fails
        for node in ast.walk(ast.parse(file.read_bytes())):
            match node:
                case ast.Import():
                    yield from (alias.name for alias in node.names)
                case ast.ImportFrom(module=str(name), level=0):
                    yield name
                case ast.Call(ast.Attribute(attr="import_module"), [ast.Constant(str(name))]):
                    yield name
                case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name in LOADERS:
                    yield from (each.name for each in pkgutil.iter_modules([str(file.parent)]))


def _described(value: Any, known: Any, modules: set[str], seen: set[Any]) -> Iterator[str]:
    """Describe a notebook's value and all that it uses. Its imports are added to `modules`.

    `known` has the globals of the function that it is part of.
    """
    parts: Iterable[Any] = ()
    match value := getattr(value, "__func__", value.fget if isinstance(value, property) else value):
        case ModuleType():
            modules.add(value.__name__)
        case type() | FunctionType() if value in seen or _has_file(value.__module__ or ""):
            modules.add(value.__module__ or "")
            yield value.__qualname__
        case type():
            seen.add(value)
            parts = [member for name, member in vars(value).items() if name not in BOOKKEEPING]
        case FunctionType(__globals__=known):
            seen.add(value)
            parts = [value.__code__, value.__defaults__, value.__kwdefaults__]
            with suppress(ValueError):  # a cell may be empty
                parts += [cell.cell_contents for cell in value.__closure__ or ()]
        case CodeType(co_names=names):
            steps = dis.get_instructions(value)
            modules.update(step.argval for step in steps if step.opname == "IMPORT_NAME")
            parts = [(value.co_code, names), *value.co_consts, *map(known.get, names)]
        case set() | frozenset():
            parts = sorted(map(repr, value))
        case np.ndarray() | np.bool_():
            parts = [value.tolist()]
        case None | Number() | str() | bytes() | tuple() | list() | dict():
            yield re.sub(r" at 0x\w+", "", repr(value))
    for part in parts:
        yield from _described(part, known, modules, seen)


def _has_file(module: str) -> bool:
    return module in sys.stdlib_module_names or hasattr(sys.modules.get(module), "__file__")


def _stamp(name: str, file: Path | None = None) -> str:
    """A hash of a module's file; or of an installed package's Python files and its version."""
    if "." not in name and _is_installed(name):
        parts = [each.read_bytes() for each in _files_of(name).values()]
        parts += [metadata.version(each).encode() for each in sorted(_distributions([name]))]
    else:
        parts = [file.read_bytes()] if file and file.is_file() else []
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


def _stamp_in_memory(name: str) -> str | None:
    """A module's stamp when it was first seen imported, or None if it is not imported."""
    if name not in sys.modules:
        return None
    spec, file = sys.modules[name].__spec__, vars(sys.modules[name]).get("__file__")
    if name not in _as_loaded or _as_loaded[name][0] is not spec:
        _as_loaded[name] = spec, _stamp(name, Path(file) if file else None)
    return _as_loaded[name][1]


def _distributions(packages: Iterable[str]) -> set[str]:
    return {_normalised(each) for name in packages for each in _providers().get(name, ()) if each}


def _versions(distributions: set[str]) -> dict[str, str]:
    """The versions of these distributions, and of all that they require."""
    found, waiting = {}, list(distributions)
    while waiting:
        if (name := waiting.pop()) not in found:
            with suppress(metadata.PackageNotFoundError):
                installed = metadata.distribution(name)
                found[name] = installed.version
                needed = (line for line in installed.requires or () if "extra ==" not in line)
                waiting += [_normalised(re.split(r"[^\w.-]", line)[0]) for line in needed]
    return found


def _normalised(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()
