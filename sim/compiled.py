"""The decorators that compile camnet's arithmetic with numba."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, allocates: bool = True) -> Function:
    """Compile a function on its first call, and keep the machine code on disk.

    numba notices a change to a kernel's own file but not to the files of the kernels that it
    calls, and would go on running their old code. So those files are hashed into the name under
    which the kernel is kept.
    """
    function.__qualname__ += "_" + _fingerprint(function.__module__)
    return cast(Function, numba.njit(cache=True, error_model="numpy", _nrt=allocates)(function))


def lean_kernel(function: Function) -> Function:
    """A kernel that makes no arrays and returns none, and so need not count references to them."""
    return kernel(function, allocates=False)


def inline(function: Function) -> Function:
    """Compile a lean function into the kernels that call it. Python code cannot call it."""
    hidden = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    compiler = numba.njit(error_model="numpy", forceinline=True, _nrt=False, **hidden)
    return cast(Function, compiler(function))


def bare(record: tuple[Any, ...]) -> tuple[Any, ...]:
    """A named tuple as a plain one, which numba takes from Python four times as quickly."""
    return tuple(bare(field) if isinstance(field, tuple) else field for field in record)


@cache
def _fingerprint(name: str) -> str:
    """A hash of a module's source, and of every module whose compiled functions it imports."""
    module = sys.modules[name]
    imported = {
        value.__module__
        for value in vars(module).values()
        if isinstance(value, numba.core.dispatcher.Dispatcher)
    }
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    for other in sorted(imported - {name}):
        digest.update(_fingerprint(other).encode())
    return digest.hexdigest()[:8]


class _Notice(event.Listener):  # type: ignore[misc]
    """Says once why camnet has gone quiet. numba sends no event for a kernel found on disk."""

    given = False

    def on_start(self, compiling: event.Event) -> None:
        if not self.given and str(compiling.data["dispatcher"].__module__).startswith("camnet."):
            self.given = True
            message = (
                "Compiling camnet's kernels, for about a minute. Only the first run does this."
            )
            print(message, file=sys.stderr)

    def on_end(self, compiling: event.Event) -> None:
        pass


notice = _Notice()
event.register("numba:compile", notice)
