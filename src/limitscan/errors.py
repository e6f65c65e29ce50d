"""The exceptions that limitscan raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class LimitscanError(Exception):
    """The base of all exceptions that limitscan raises on purpose."""


class InputError(LimitscanError, ValueError):
    """Bad input. The message says where, what, and what to do."""


class FitError(LimitscanError):
    """A calculation that gave no trustworthy number. In a scan, its point gets `status: failed`."""


@contextmanager
def located(where: str) -> Iterator[None]:
    """Put `where` before the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


@contextmanager
def refusing_damage(message: str) -> Iterator[None]:
    """Turn whatever a file's reader raises into an `InputError`: uproot, NumPy, zipfile and h5py raise many kinds."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(message) from error
