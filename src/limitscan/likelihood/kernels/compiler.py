"""How kernels are compiled, and where their machine code is kept."""

import atexit
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp
from typing import Any, TypeVar, cast

import numba
from numba.core.registry import cpu_target
from platformdirs import user_cache_dir

from limitscan.likelihood.arrays import OPERATIONS

Function = TypeVar("Function", bound=Callable[..., Any])

# Differences of unsigned indices need this: numba turns a mix of signed and unsigned 64-bit integers into floats.
signed = cast(Callable[[Any], int], numba.intp)

_PACKAGE = Path(__file__).parents[2]
_SOURCES = ("likelihood/arrays.py", "likelihood/kernels/*.py", "fitting/kernels/*.py")
_SEAL = ".sha256"
_OPTIONS = {
    # Sums may be reordered and fused, but NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Kernels allocate nothing. Counting references to their dozens of arrays would cost more than the arithmetic.
    "_nrt": False,
}


@cache
def cache_folder() -> Path:
    """Return the folder for this source on this processor: numba alone misses an edit to a callee in another file."""
    sources = [path.read_bytes() for pattern in _SOURCES for path in sorted(_PACKAGE.glob(pattern))]
    processor = cpu_target.target_context.codegen().magic_tuple()  # with NUMBA_CPU_NAME and the like applied
    compiler = (sys.version, numba.__version__, numba.config.DISABLE_JIT, numba.config.BOUNDSCHECK)
    name = sha256(repr((sources, OPERATIONS, processor, compiler, str(_PACKAGE))).encode()).hexdigest()[:20]
    for parent in filter(None, (os.environ.get("LIMITSCAN_CACHE"), user_cache_dir("limitscan"))):
        folder = Path(parent, f"kernels-{name}").absolute()
        with suppress(OSError):  # numba does not even read a cache that it cannot write to
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            _drop_damaged(folder)
            return folder
    folder = Path(mkdtemp(prefix="limitscan-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _checksum(path: Path) -> bytes:
    return sha256(path.read_bytes()).digest()


def _seal(function: Callable[..., Any]) -> None:
    """Write a checksum beside each file that numba has saved for this function."""
    for path in cache_folder().glob(f"*/*.{function.__name__}-*.nb[ic]"):
        path.with_name(path.name + _SEAL).write_bytes(_checksum(path))


def _drop_damaged(folder: Path) -> None:
    """Have damaged kernels compiled again. numba checks nothing: it would fail for good, or run wrong machine code."""
    for seal in folder.glob(f"*/*{_SEAL}"):
        with suppress(FileNotFoundError):  # another process is dropping it
            if _checksum(seal.with_suffix("")) != seal.read_bytes():
                for path in (folder / "complete", seal.with_suffix(""), seal):
                    path.unlink(missing_ok=True)


def kernel(function: Function) -> Function:
    """Compile a function that only other kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline(function: Function) -> Function:
    """Compile a small function into each of its callers."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def merged(function: Function) -> Function:
    """Compile a function as part of its only caller. Each level of calls has the compiler optimise all below again."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls, and keep its machine code in `cache_folder`.

    It has one signature, that of its first call, and later calls are NOT checked against it: every array must be
    contiguous and of the same type. Checking a hundred arrays would take as long as a small fit.
    """
    others = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder())
    try:
        dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = others
    compiled = dispatcher

    def call(*arguments: Any) -> None:
        nonlocal compiled
        compiled(*arguments)
        if compiled is dispatcher and not numba.config.DISABLE_JIT:
            compiled = dispatcher.get_overload(dispatcher.signatures[0])
            if dispatcher.stats.cache_misses:
                _seal(function)

    return cast(Function, call)
