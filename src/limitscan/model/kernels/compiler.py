"""How kernels are compiled, and where their machine code is kept."""

import os
import sys
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

# Differences of unsigned indices need this: numba turns a mix of signed and unsigned 64-bit integers into floats.
signed = cast(Callable[[Any], int], numba.intp)

_PACKAGE = Path(__file__).parents[2]
_SOURCES = ("model/arrays.py", "model/kernels/*.py", "fitting/kernels/*.py")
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
    machine = (sys.version, numba.__version__, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
    name = sha256(repr((sources, machine, str(_PACKAGE))).encode()).hexdigest()[:20]
    folder = Path(os.environ.get("LIMITSCAN_CACHE") or user_cache_path("limitscan")) / f"kernels-{name}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return Path(mkdtemp(prefix="limitscan-"))
    return folder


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

    return cast(Function, call)
