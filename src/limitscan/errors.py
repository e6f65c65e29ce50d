"""The exceptions that limitscan raises on purpose."""


class LimitscanError(Exception):
    """The base of them all."""


class InputError(LimitscanError, ValueError):
    """Bad input. The message says where, what, and what to do."""


class FitError(LimitscanError):
    """A calculation that gave no trustworthy number. In a scan, its point gets `status: failed`."""
