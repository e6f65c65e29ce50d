"""Models that ask another question of the same data: which of two signals, or how many events of any signal."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from limitscan.errors import InputError
from limitscan.model.formula import as_formula
from limitscan.model.spec import MU, SQRT_MU, STRENGTH, Channel, Formula, Model, PerBin, Sample
from limitscan.model.transforms.rename import with_uses_renamed
from limitscan.words import selects

_SHARE, _REST = "<share of the alternative>", "<share of the baseline>"
_ZERO = "<no signal>"
_MOST_REGIONS = 200


def _matching(patterns: Sequence[str], names: Sequence[str], setting: str, kind: str) -> set[str]:
    """Return the names that the patterns select."""
    selected: set[str] = set()
    for pattern in patterns:
        found = {name for name in names if selects(pattern, name)}
        if not found:
            raise InputError(f"{setting}: no {kind} is called {pattern}. There are: {', '.join(dict.fromkeys(names))}.")
        selected |= found
    return selected


def channel_groups(model: Model, groups: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Return the channels of each group. One that no group names is a group by itself."""
    names, owners = [channel.name for channel in model.channels], dict[str, str]()
    for group, patterns in groups.items():
        for name in sorted(_matching(patterns, names, f"channel_groups.{group}", "channel")):
            if owners.setdefault(name, group) != group:
                raise InputError(f"channel_groups: {name} is in both {owners[name]} and {group}. Name it in one.")
    found: dict[str, list[str]] = {}
    for name in names:
        found.setdefault(owners.get(name, name), []).append(name)
    return found


def between_signals(model: Model, baseline: Sequence[str], alternative: Sequence[str], *, is_free: bool) -> Model:
    """Return the model whose parameter of interest is 0 for the `baseline` signals and 1 for the `alternative` ones.

    Signals that are neither are present in both. μ has its reference value, or is a nuisance parameter if it `is_free`.
    """
    signals = [sample for channel in model.channels for sample in channel.samples if sample.is_signal]
    names = [sample.name for sample in signals]
    first, second = (
        _matching(baseline, names, "baseline", "signal"),
        _matching(alternative, names, "alternative", "signal"),
    )
    if both := first & second:
        raise InputError(f"the signal {min(both)} is in both baseline and alternative. Name it in one or in neither.")
    shares = dict.fromkeys(first, (_REST,)) | dict.fromkeys(second, (_SHARE,))

    def moved(sample: Sample) -> Sample:
        return replace(sample, scales=(*sample.scales, *shares.get(sample.name, ()))) if sample.is_signal else sample

    strength = replace(model.parameters.get(MU, STRENGTH), fixed=not is_free)
    return replace(
        model,
        channels=tuple(replace(channel, samples=tuple(map(moved, channel.samples))) for channel in model.channels),
        parameters=model.parameters | {MU: strength, _SHARE: STRENGTH},
        formulas=model.formulas | {_REST: Formula("sub", (1.0, _SHARE))},
        poi=_SHARE,
    )


def _without_signal(channel: Channel) -> Channel:
    """Return the channel with its signals at zero. They stay, since per-bin parameters know samples by position."""
    is_signal = np.array([sample.is_signal for sample in channel.samples])

    def without_errors(per_bin: PerBin) -> PerBin:
        if per_bin.errors is None:
            return per_bin
        return replace(per_bin, errors=per_bin.errors * ~is_signal[list(per_bin.samples), None])

    samples = tuple(Sample(s.name, np.zeros(channel.n_bins)) if s.is_signal else s for s in channel.samples)
    return replace(channel, samples=samples, per_bin=tuple(map(without_errors, channel.per_bin)))


def _background_only(model: Model) -> Model:
    """Return the model without μ. Where a background or a covariance follows the signal, it has that of μ = 0."""
    others = {name: parameter for name, parameter in model.parameters.items() if name != MU}
    model = replace(model, channels=tuple(map(_without_signal, model.channels)), parameters=others)
    model = with_uses_renamed(model, dict.fromkeys((MU, SQRT_MU), _ZERO))
    return replace(model, formulas=model.formulas | {_ZERO: as_formula(0.0)})


def _one_bin(channel: Channel, index: int) -> Channel:
    """Return the channel with a signal of one event in one bin. The other bins are switched off."""
    chosen = 1.0 * (np.arange(channel.n_bins) == index)
    return replace(
        channel,
        observed=None if channel.observed is None else channel.observed * chosen,
        samples=(*channel.samples, Sample("any signal", chosen, (MU,))),
        per_bin=tuple(replace(per_bin, size=per_bin.size * chosen) for per_bin in channel.per_bin),
        weights=chosen,
    )


def signal_regions(model: Model, patterns: Sequence[str]) -> list[Channel]:
    """Return the channels that the patterns select or, without any, the counting channels that have a signal."""
    counting = [channel for channel in model.channels if channel.weights is None and channel.sigmas is None]
    counting = [channel for channel in counting if not channel.gaps]
    names = _matching(patterns, [channel.name for channel in counting], "regions", "channel of counts")
    with_signal = [c for c in counting if any(sample.is_signal and sample.yields.any() for sample in c.samples)]
    regions = [channel for channel in counting if channel.name in names] if patterns else with_signal
    if not regions:
        raise InputError("no channel of counts has a signal. Name the signal regions under `regions`.")
    if (bins := sum(channel.n_bins for channel in regions)) > _MOST_REGIONS:
        raise InputError(f"each bin is a region, and {bins} are more than {_MOST_REGIONS}. Name fewer under `regions`.")
    return regions


def region_models(model: Model, patterns: Sequence[str]) -> Iterator[tuple[str, Model]]:
    """Yield for each bin of the signal regions a model whose μ counts events there, its channel first.

    It holds that bin and the control regions, which are all the other channels, without any other signal.
    """
    regions, model = {channel.name for channel in signal_regions(model, patterns)}, _background_only(model)
    controls = tuple(channel for channel in model.channels if channel.name not in regions)
    for channel in (channel for channel in model.channels if channel.name in regions):
        for index in range(channel.n_bins):
            name = channel.name if channel.n_bins == 1 else f"{channel.name}, bin {index + 1}"
            yield name, replace(model, channels=(_one_bin(channel, index), *controls))
