"""What only the names in a RooFit model tell."""

import re

from limitscan.errors import InputError

_OBSERVED = ("obsData", "data_obs", "combData")  # of HistFactory, Combine, and ATLAS's workspace builders
_EXPECTED = re.compile("asimov|toy|pseudo", re.IGNORECASE)


def observed_one(names: list[str], where: str, key: str) -> str:
    """Return the name of the observed data, or of their analysis. `key` is the setting that would say which."""
    real = [name for name in names if not _EXPECTED.search(name)]
    usual = [name for name in real if name in _OBSERVED] or [name for name in real if name.endswith(_OBSERVED)]
    if len(usual or real) != 1:
        problem = "it is not clear which data are the observed ones" if real else "there are no observed data"
        raise InputError(f"{where}: {problem}. Give {key}: one of {', '.join(names[:15]) or 'none'}.")
    return (usual or real)[0]
