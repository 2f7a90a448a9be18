"""The decorators that compile camnet's arithmetic with numba.

A *kernel* is a compiled function that Python can call. Its machine code is kept on disk.
"""

import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, update_wrapper
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core import event
from numba.extending import overload, register_jitable

from camnet.sim.kernel_cache import KernelFolder, folder_for

Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")

NOTICE_SECONDS = 2.0
"""The least time between two lines about compiling."""
OPTIONS: dict[str, Any] = {"error_model": "numpy"}

_setting_folder = threading.Lock()


def kernel(function: Function) -> Function:
    """Compile a function on its first call, and keep the machine code on disk."""
    return function if numba.config.DISABLE_JIT else cast(Function, Kernel(function))


def inline(function: Function) -> Function:
    """Compile a function into the kernels that call it. Called from Python, it is not compiled."""
    return cast(Function, register_jitable(forceinline=True, **OPTIONS)(function))


def borrowed(arguments: Value) -> Value:
    """An array, or a tuple that holds some, without numba's counting of references to it.

    numba counts each view of an array and each call that is given one, which can take half the time
    of a loop over small rows. Give this only a function's own arguments, which its caller keeps
    alive, and neither return nor store the result or a view of it.
    """
    return arguments


@overload(borrowed, jit_options={"forceinline": True})
def _borrowed(arguments):  # type: ignore[no-untyped-def]
    if isinstance(arguments, types.Array) and arguments.layout == "C":
        return lambda arguments: _uncounted(arguments)
    if not (isinstance(arguments, types.BaseTuple) and _holds_arrays(arguments)):
        return lambda arguments: arguments
    if isinstance(arguments, types.BaseNamedTuple):
        record = arguments.instance_class
        return lambda arguments: record(*borrowed(arguments[:]))
    half = len(arguments) // 2
    if not half:
        return lambda arguments: (borrowed(arguments[0]),)
    return lambda arguments: borrowed(arguments[:half]) + borrowed(arguments[half:])


vars(borrowed)["function"] = _borrowed  # so that the hash of a kernel follows it


def _holds_arrays(kind: Any) -> bool:
    is_tuple = isinstance(kind, types.BaseTuple)
    return any(map(_holds_arrays, kind)) if is_tuple else isinstance(kind, types.Array)


@register_jitable(forceinline=True, locals={"pointer": types.voidptr})  # type: ignore[untyped-decorator]
def _uncounted(array: Any) -> Any:
    owner = array.ctypes  # a variable of its own, or its reference would never be released
    pointer = owner
    return numba.carray(pointer, array.shape, array.dtype)


class Kernel:
    """A function that numba compiles for each set of argument types, once among all processes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self.function = function
        # A kernel that calls this one gets a copy of it, which is cached as a part of the caller.
        overload(self, jit_options=OPTIONS, strict=False)(lambda *_, **__: function)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        try:
            return self.dispatcher(*arguments, **named)
        except _NotCached as missing:
            folder = missing.folder
        except SystemError as error:  # which numba makes of a Ctrl-C as the kernel returns
            raise _first_cause(error) from None
        # Under the lock, numba loads what another process has just compiled, or else compiles.
        with suppress(OSError), folder.writing((*arguments, *named.values())):
            return self.dispatcher(*arguments, **named)
        # The disk is full, so this process does without it.
        self.dispatcher = self._uncached()
        return self.dispatcher(*arguments, **named)

    def __reduce__(self) -> str:
        return self.function.__qualname__

    @cached_property
    def dispatcher(self) -> Any:
        """numba's form of the function. It is made late, when all that it names is defined."""
        with suppress(OSError, RuntimeError):  # the disk is full, or the function has no file
            if folder := folder_for(self.function, OPTIONS):
                folder.clear_if_invalid()
                cached = self._cached_in(folder.path)
                # numba turns to a folder of its own choice if it cannot write to this one.
                if Path(cached.stats.cache_path).is_relative_to(folder.path):
                    watcher.folders[cached] = folder
                    return cached
        return self._uncached()

    def _uncached(self) -> Any:
        dispatcher = numba.njit(**OPTIONS)(self.function)
        watcher.folders[dispatcher] = None
        return dispatcher

    def _cached_in(self, path: Path) -> Any:
        with _setting_folder:
            usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(path)
            try:
                return numba.njit(cache=True, **OPTIONS)(self.function)
            finally:
                numba.config.CACHE_DIR = usual


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.__cause__) if error.__cause__ else error


class _NotCached(Exception):
    """numba was about to compile a kernel whose folder this process has not locked."""

    def __init__(self, folder: KernelFolder) -> None:
        self.folder = folder


class _CompileWatcher(event.Listener):  # type: ignore[misc]
    """Hears when numba is about to compile a kernel, which it does only if that is not cached.

    It has the kernel take its lock first, and tells the user how compiling is going. What a job
    needs shows only as it runs, so there is a count but no total.
    """

    def __init__(self) -> None:
        self.folders: dict[Any, KernelFolder | None] = {}
        """The folder of each kernel that has been called, by its dispatcher."""
        self.is_quiet = False
        self._count, self._due = 0, 0.0

    def on_start(self, compiling: event.Event) -> None:
        if (dispatcher := compiling.data["dispatcher"]) not in self.folders:
            return
        if (folder := self.folders[dispatcher]) and not folder.is_writing:
            raise _NotCached(folder)
        self._count += 1
        if self.is_quiet or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + NOTICE_SECONDS
        if self._count == 1:
            later = "Later runs reuse them."
            if not folder:
                later = "To keep them, set NUMBA_CACHE_DIR to a folder that only you can write to."
            print(f"Compiling the kernels that this job needs. {later}", file=sys.stderr)
        else:
            name = f"{dispatcher.__module__.removeprefix('camnet.')}.{dispatcher.__name__}"
            print(f"Compiling kernel {self._count}: {name}", file=sys.stderr)

    def on_end(self, compiling: event.Event) -> None:
        pass


watcher = _CompileWatcher()
event.register("numba:compile", watcher)
