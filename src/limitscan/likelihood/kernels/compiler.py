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
from numba import types
from numba.core import cgutils, codegen, compiler
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from platformdirs import user_cache_dir

from limitscan.likelihood.arrays import OPERATIONS
from limitscan.likelihood.kernels.views import View

Function = TypeVar("Function", bound=Callable[..., Any])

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
    compiler = (sys.version, numba.__version__, numba.config.BOUNDSCHECK)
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


class _Part(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A function's code, left for its entry points to optimise.

    numba would optimise it, and make machine code of it, again at each level of calls above it: two thirds of its time.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _as_argument(kind: Any) -> Any:
    """Return the one type for all integers, and for all vectors: each other type would cost a compilation."""
    if isinstance(kind, types.Array):
        return View(kind.dtype, kind.ndim)
    return types.intp if isinstance(kind, types.Integer) else types.unliteral(kind)


def _callable_by_kernels(function: Function, **options: object) -> Function:
    @cache
    def compiled(kinds: tuple[Any, ...]) -> Any:
        flags, target = compiler.Flags(), cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, _OPTIONS | {"no_cpython_wrapper": True, **options})
        flags.no_compile = True
        part = _Part(target.codegen(), function.__name__)
        return compiler.compile_extra(cpu_target.typing_context, target, function, kinds, None, flags, {}, part)

    def call(_: Any, *given: Any) -> Any:
        result = compiled(kinds := tuple(map(_as_argument, given)))

        def build(context: Any, builder: Any, _: Any, packed: Any) -> Any:
            context.add_linking_libs([result.library])
            arguments = cgutils.unpack_tuple(builder, packed[0], len(kinds))
            return context.call_internal(builder, result.fndesc, result.signature, arguments)

        return result.signature.return_type(types.StarArgTuple.from_types(kinds)), build

    call.__name__ = function.__name__
    return cast(Function, intrinsic(call))


def kernel(function: Function) -> Function:
    """Compile a function that only other kernels call."""
    return _callable_by_kernels(function)


def inline(function: Function) -> Function:
    """Compile a small function into each of its callers."""
    return _callable_by_kernels(function, forceinline=True)


def in_order(function: Function) -> Function:
    """Do as `inline`, for a difference that would lose its digits if the compiler reordered it."""
    return _callable_by_kernels(function, forceinline=True, fastmath=False)


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls, and keep its machine code in `cache_folder`.

    It has one signature, that of its first call, and later calls are NOT checked against it: every array must be
    contiguous and of the same type. Named tuples must be `pinned`.
    """
    others = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder())
    try:
        dispatcher = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = others
    compiled = dispatcher

    def call(*arguments: Any) -> None:
        nonlocal compiled
        compiled(*arguments)
        if compiled is dispatcher:
            compiled = dispatcher.get_overload(dispatcher.signatures[0])
            if dispatcher.stats.cache_misses:
                _seal(function)

    return cast(Function, call)
