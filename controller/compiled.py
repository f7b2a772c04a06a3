"""How Python functions become machine code, and where that code is kept between runs.

A `@kernel` is an ordinary function that other kernels may call. A `@generic` kernel picks its
implementation by the NamedTuple class of its first argument, at compile time. `compile_for` is the
one door from Python into them. Kernels allocate nothing: they write into arrays they are handed.
"""

import hashlib
import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, singledispatch
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import llvmlite.binding
import numba
import platformdirs
from numba.extending import overload, register_jitable

if TYPE_CHECKING:
    from functools import _SingleDispatchCallable

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

# Without numba's runtime, handing an array to a function costs no reference count.
# Inlining spares each call from copying the NamedTuples that it is handed.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "forceinline": True}
_log = logging.getLogger("qrig.compiling")


def kernel(function: Function) -> Function:
    """Let compiled code call `function`."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def generic(declaration: Callable[..., Result]) -> "_SingleDispatchCallable[Result]":
    """Declare a kernel that each class implements under `@declaration.register`."""
    dispatcher = singledispatch(declaration)

    def implementation(*types: Any) -> Callable[..., Result]:
        return dispatcher.dispatch(types[0].instance_class)

    overload(dispatcher, jit_options=_OPTIONS, strict=False)(implementation)
    return dispatcher


def compile_for(function: Function, *examples: Any) -> Function:
    """Return `function` as machine code for arguments of the same types as `examples`.

    The result skips numba's type checks, which cost more than most kernels do. Hand it only
    arrays that qrig made, never a user's.
    """
    return cast(Function, _machine_code(function, tuple(map(numba.typeof, examples))))


def run_compiled(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call `function` once as machine code."""
    return compile_for(function, *arguments)(*arguments)


@cache
def _machine_code(function: Callable[..., Any], types: tuple[Any, ...]) -> Any:
    dispatcher = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    # One folder for each signature, so that processes compiling at once never share an index.
    name = f"{function.__name__}-{_digest(repr(types).encode())}"
    folder = _cache_root() / name
    if not any(folder.glob("*/*.nbc")):
        _begin_compiling()
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        dispatcher.enable_caching()
        numba.config.CACHE_DIR = users_folder
    with _interrupts_deferred():
        return dispatcher.compile(types)


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """LLVM calls back into Python, where a KeyboardInterrupt is lost or spoils the code."""
    caught: list[int] = []
    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGINT, lambda number, frame: caught.append(number))
            undo.callback(signal.signal, signal.SIGINT, before)
        yield
    if caught:
        signal.raise_signal(signal.SIGINT)


@cache
def _begin_compiling() -> None:
    _log.info("Compiling for this computer. It takes some seconds, the first time only.")
    # Our loops are short, so unrolling those of unknown length only makes compiling slower.
    llvmlite.binding.set_option("qrig", "-unroll-runtime=false")


@cache
def _cache_root() -> Path:
    """A folder named after all kernel source: numba itself misses an edit to a callee."""
    home = Path(__file__).parents[1]
    packages = ("controller", "sim", "hil")
    paths = sorted(path for package in packages for path in (home / package).rglob("*.py"))
    version = _digest(b"".join(path.read_bytes() for path in paths))
    parent = os.environ.get("QRIG_CACHE_DIR") or platformdirs.user_cache_dir("qrig")
    return Path(parent, f"{version}-{numba.__version__}")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
