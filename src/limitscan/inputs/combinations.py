"""Which channels go into each likelihood."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from limitscan.config.scan import Combination
from limitscan.errors import InputError
from limitscan.inputs.channels.reader import ChannelReader
from limitscan.words import suggestion


class Combinations(NamedTuple):
    likelihoods: dict[str, tuple[str, ...]]  # the channels of each
    best_expected: dict[str, tuple[str, ...]]  # the likelihoods that each chooses among


def _members(name: str, given: Mapping[str, Combination], trail: tuple[str, ...] = ()) -> list[str]:
    """Return the members of a `best_expected`, with any that is itself one replaced by its own."""
    if name in trail:
        raise InputError(f"combinations.{name} is among its own members.")
    if name not in given or not given[name].best_expected:
        return [name]
    return [leaf for member in given[name].best_expected for leaf in _members(member, given, (*trail, name))]


def read_combinations(given: Mapping[str, Combination], readers: Mapping[str, ChannelReader[Any]]) -> Combinations:
    if not given:
        imports = [name for name, reader in readers.items() if reader.is_import]
        if len(imports) > 1:
            raise InputError(
                f"combinations is missing. The imports {', '.join(imports)} may share events, so say which are "
                f"independent, as in {{all: [{', '.join(readers)}]}}, or use {{best: {{best_expected: [...]}}}}."
            )
        return Combinations({"all": tuple(readers)}, {})
    likelihoods = {name: entry.channels for name, entry in given.items() if entry.channels}
    for name, channels in likelihoods.items():
        for channel in channels:
            if channel not in readers:
                raise InputError(f"combinations.{name}: {channel} is not a channel. {suggestion(channel, readers)}")
            if channels.count(channel) > 1:
                raise InputError(f"combinations.{name} lists {channel} twice, which would count its events twice.")
    best = {name: tuple(dict.fromkeys(_members(name, given))) for name, entry in given.items() if entry.best_expected}
    for name, members in best.items():
        for member in members:
            if member not in likelihoods and member not in readers:
                raise InputError(
                    f"combinations.{name}: {member} is neither a channel nor a combination. "
                    f"{suggestion(member, [*readers, *likelihoods])}"
                )
            likelihoods.setdefault(member, (member,))
    return Combinations(likelihoods, best)
