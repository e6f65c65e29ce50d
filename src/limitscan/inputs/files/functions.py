"""A user's own Python function, as the source of a value."""

import inspect
import sys
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any

from limitscan.config.caps import MAX_CONFIG_BYTES
from limitscan.errors import InputError
from limitscan.inputs.files.sources import Sources
from limitscan.words import suggestion

_IMPORTING = RLock()


class Script:
    """A Python file, run once. It can import the modules beside it, which then count as inputs of the scan too."""

    def __init__(self, path: Path, sources: Sources) -> None:
        self._path, self._sources, self.label = path, sources, sources.label(path)
        code = sources.read(path, MAX_CONFIG_BYTES)
        self._module = ModuleType(f"limitscan_script_{path.stem}")
        self._module.__file__ = str(path)
        self._own_modules = {self._module.__name__: self._module}
        with self._running(""):
            exec(compile(code, path, "exec", dont_inherit=True), vars(self._module))

    def function(
        self, name: str, coordinates: Collection[str]
    ) -> tuple[list[str], Callable[[Mapping[str, Any], str], Any]]:
        """Return which of the coordinates a function takes, and a way to call it with them at a described point."""
        function = getattr(self._module, name, None)
        if not callable(function):
            known = [key for key, value in vars(self._module).items() if inspect.isfunction(value)]
            raise InputError(f"{self.label} has no function {name}. {suggestion(name, known)}")
        parameters = inspect.signature(function).parameters
        takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        for key, parameter in parameters.items():
            is_needed = parameter.default is parameter.empty and parameter.kind not in (
                parameter.VAR_KEYWORD,
                parameter.VAR_POSITIONAL,
            )
            if is_needed and key not in coordinates:
                raise InputError(
                    f"{self.label}: {name} takes {key}, which is no coordinate. {suggestion(key, coordinates)}"
                )
        taken = [key for key in coordinates if takes_all or key in parameters]
        if coordinates and not taken and parameters:
            # With `def events(m=500)` beside the axis `mass`, every point would get the same yields.
            raise InputError(
                f"{self.label}: {name} takes none of the coordinates. Name an argument {next(iter(coordinates))}."
            )

        def call(arguments: Mapping[str, Any], point: str) -> Any:
            with self._running(f", at {point}"):
                return function(**arguments)

        return taken, call

    @contextmanager
    def _running(self, at: str) -> Iterator[None]:
        """Let the file's code run. Its modules are known only meanwhile, since another scan may use their names."""
        folder = str(self._path.parent)
        with _IMPORTING:
            sys.path.append(folder)  # last, so that a signal.py hides no library
            hidden = {name: sys.modules[name] for name in self._own_modules if name in sys.modules}
            sys.modules.update(self._own_modules)
            # Python takes cached byte code for current if an edit keeps the file's size and second.
            known, was_cached, sys.dont_write_bytecode = len(sys.modules), sys.dont_write_bytecode, True
            try:
                yield
            except (Exception, SystemExit) as error:
                raise InputError(f"{self._place(error)}{at}: {_described(error)}") from None
            finally:
                del sys.path[-1 - sys.path[::-1].index(folder)]
                sys.dont_write_bytecode = was_cached
                if len(sys.modules) > known:
                    self._adopt(list(sys.modules)[known:])
                for name in self._own_modules:
                    sys.modules.pop(name, None)
                sys.modules.update(hidden)

    def _adopt(self, imported: list[str]) -> None:
        for name in imported:
            file = getattr(sys.modules[name], "__file__", None)
            if file and self._is_beside(name, Path(file)):
                self._own_modules[name] = sys.modules[name]
                self._sources.note(Path(file))

    def _is_beside(self, module: str, file: Path) -> bool:
        """Return whether a module was found in the file's folder, and not in a library that is installed below it."""
        folder = self._path.parent
        return (
            file.is_relative_to(folder)
            and file.relative_to(folder).parts[0].partition(".")[0] == module.partition(".")[0]
        )

    def _place(self, error: BaseException) -> str:
        """Return the last line of the user's own code that an error passed."""
        lines = [(Path(frame.filename), frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and error.filename:
            lines.append((Path(error.filename), error.lineno))
        own = [(path, line) for path, line in lines if path.parent == self._path.parent]
        return f"{self._sources.label(own[-1][0])}, line {own[-1][1]}" if own else self.label


def _described(error: BaseException) -> str:
    message = error.msg if isinstance(error, SyntaxError) else str(error)
    return f"{type(error).__name__}: {message}".removesuffix(": ")


def open_script(path: Path, sources: Sources) -> Script:
    return sources.once(("script", path), lambda: Script(path, sources))
