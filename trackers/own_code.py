"""Users' code: the functions that a scenario can name, and the file and line of a failure."""

import inspect
import site
import sysconfig
import traceback
from collections.abc import Callable, Collection
from contextlib import suppress
from types import FrameType
from typing import Any, TypeVar

from camnet.sim.errors import InputError, suggest
from camnet.trackers.provenance import PLUGIN_MODULE, note_registration

Function = TypeVar("Function", bound=Callable[..., Any])


class Registry:
    """Users' functions of one kind, such as motion models, by their names in lower case."""

    def __init__(self, noun: str, decorator: str, built_in: Collection[str]) -> None:
        self._noun, self._decorator, self._built_in = noun, decorator, built_in
        self.functions: dict[str, Callable[..., Any]] = {}

    def register(self, name: str) -> Callable[[Function], Function]:
        """The decorator that adds a function under this name."""
        if not (isinstance(name, str) and name.strip()[:1].isalpha()):
            raise InputError(
                f'{self._decorator} needs a name, as in @camnet.{self._decorator}("mine")'
            )
        if (key := name.strip().lower()) in self._built_in:
            raise InputError(
                f"{name!r} is a built-in {self._noun}; register yours under another name"
            )

        def decorate(function: Function) -> Function:
            if not callable(function):
                raise InputError(f"the {self._noun} {name!r} must be a function")
            self.functions[key] = function
            note_registration(function)
            return function

        return decorate

    def find(self, name: str) -> Callable[..., Any] | None:
        """The user's function of this name; None for a built-in."""
        if name not in self._built_in and name not in self.functions:
            hint = suggest(name, [*self._built_in, *self.functions])
            raise InputError(f"{name!r} is no {self._noun} (your own needs `load_plugin`); {hint}")
        return self.functions.get(name)


class PluginError(InputError):
    """A failure of a user's code. The message begins with its file and line."""


def defined_at(code: Any, method: str = "") -> str:
    """Where a user's function or class is, as "FILE: line N: "; empty if not known.

    For a class it is where the `method` is, unless that is camnet's own.
    """
    owner = next((each for each in getattr(code, "__mro__", ()) if method in vars(each)), object)
    code = code if _is_camnets(owner) else getattr(owner, method)
    if isinstance(code, type):
        with suppress(OSError, TypeError):
            return f"{inspect.getfile(code)}: line {inspect.getsourcelines(code)[1]}: "
        methods = filter(inspect.isfunction, vars(code).values())  # a worker has no source
        return next(map(defined_at, methods), "")
    function = inspect.unwrap(getattr(code, "__func__", getattr(code, "func", code)))
    if not inspect.isfunction(function):
        return "" if _is_camnets(type(function)) else defined_at(type(function))
    file = function.__globals__.get("__file__", function.__code__.co_filename)  # as workers see it
    return f"{file}: line {function.__code__.co_firstlineno}: "


def raised_at(error: BaseException, packages: Collection[str] | None = None) -> str:
    """The last line of a user's code that an exception passed through, as "FILE: line N: ".

    That code is in plugin files. With `packages`, it is also in those, and in any file that is not
    part of an installed library. The result is empty if there is no such line.
    """
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        module = frame.f_globals.get("__name__", "")
        if module.startswith(PLUGIN_MODULE) or (
            packages is not None and (_package(module) in packages or not _is_library(frame))
        ):
            return f"{_file_of(frame)}: line {line}: "
    return ""


def blamed(error: BaseException, code: Any, method: str = "") -> BaseException:
    """The error to raise for an exception in a call of a user's function, or of a class's method.

    An InputError that passed through none of the user's lines is about something else, and stays.
    """
    owners = getattr(code, "__mro__", [getattr(code, "func", code)])
    packages = {_package(each.__module__) for each in owners if not _is_camnets(each)}
    place = raised_at(error, packages)
    if isinstance(error, PluginError) or (isinstance(error, InputError) and not place):
        return error
    what = str(error) if isinstance(error, InputError) else in_one_line(error)
    failure = PluginError((place or defined_at(code, method)) + " ".join(what.split()))
    failure.__cause__ = error
    return failure


def called(code: Any, /, *arguments: Any, **named: Any) -> Any:
    """The result of a user's function or class. If that fails, it raises a `PluginError`."""
    try:
        return code(*arguments, **named)
    except (Exception, SystemExit) as error:
        raise blamed(error, code, "__init__")  # noqa: B904


def describe_failure(error: BaseException) -> str:
    """An exception in one line, with the last line of a plugin that it passed through."""
    return str(error) if isinstance(error, PluginError) else raised_at(error) + in_one_line(error)


def in_one_line(error: BaseException) -> str:
    """An exception's type and message."""
    if isinstance(error, SystemExit):
        return f"the plugin's code called sys.exit({error.code!r}); return or raise instead"
    return " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")


def _file_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__file__", frame.f_code.co_filename))  # as workers see it


def _is_library(frame: FrameType) -> bool:
    folders = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
    package = _package(frame.f_globals.get("__name__", ""))
    own = __file__.rpartition("trackers")[0]  # a kernel's frame has a file, but no module
    return package == "camnet" or _file_of(frame).startswith((*folders, own, "<frozen", "<string>"))


def _is_camnets(code: Any) -> bool:
    return _package(getattr(code, "__module__", None)) in ("camnet", "abc", "builtins", "")


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]
