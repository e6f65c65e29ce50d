"""The samples of a workspace's channels to one model."""

from collections import defaultdict
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from limitscan.errors import InputError
from limitscan.inputs.channels.counts.reader import relative_errors
from limitscan.inputs.channels.histfactory.parameters import Gammas, scalar, shapesys_counts
from limitscan.inputs.channels.histfactory.samples import ReadSample
from limitscan.inputs.channels.histfactory.workspace import ParameterConfig
from limitscan.model.rows import split_by_bin
from limitscan.model.spec import Array, Channel, Model, Parameter, PerBin, Sample


class ReadChannel(NamedTuple):
    name: str
    observed: Array | None
    samples: list[ReadSample]


def _gammas(channel: ReadChannel) -> list[Gammas]:
    users: dict[tuple[str, str], list[int]] = defaultdict(list)
    for position, read in enumerate(channel.samples):
        for key in read.per_bin:
            users[key].append(position)
    found = []
    for (kind, name), positions in users.items():
        yields = [channel.samples[position].sample.yields for position in positions]
        errors = [channel.samples[position].per_bin[kind, name] for position in positions]
        size = errors[0]
        if kind == "staterror":
            size = relative_errors(yields, errors)
        elif kind == "shapesys":
            size = shapesys_counts(yields[0], errors[0])
        found.append(Gammas(kind, name, tuple(positions), size))
    return found


def _check_sharing(name: str, uses: list[Gammas]) -> None:
    kinds = {gammas.kind for gammas in uses}
    if len(kinds) > 1:
        raise InputError(f"{name} is both a {' and a '.join(sorted(kinds))}. Rename one.")
    if kinds == {"shapesys"} and sum(len(gammas.samples) for gammas in uses) > 1:
        raise InputError(f"the shapesys {name} is on several samples. Give each its own name.")


def with_bin_scales(channel: Channel, scales: dict[int, list[list[str]]]) -> Channel:
    """Return the channel with each of these samples split by bin, and multiplied there by global parameters."""
    samples: list[Sample] = []
    positions = []
    for position, sample in enumerate(channel.samples):
        parts = [sample]
        if position in scales:
            by_bin = zip(split_by_bin(sample), *scales[position], strict=True)
            parts = [replace(part, scales=(*part.scales, *names)) for part, *names in by_bin]
        positions.append(range(len(samples), len(samples) + len(parts)))
        samples += parts
    per_bin = (replace(p, samples=tuple(new for old in p.samples for new in positions[old])) for p in channel.per_bin)
    return replace(channel, samples=tuple(samples), per_bin=tuple(per_bin))


def _scalars(channels: list[ReadChannel], configs: dict[str, ParameterConfig]) -> dict[str, Parameter]:
    kinds: dict[str, str] = {}
    every_kind = [read.kinds for channel in channels for read in channel.samples]
    for of_sample in every_kind:
        kinds |= of_sample
    for of_sample in every_kind:
        if not of_sample.items() <= kinds.items():
            name = next(name for name, kind in of_sample.items() if kinds[name] != kind)
            raise InputError(f"{name} names modifiers of types that cannot share a parameter. Rename one.")
    return {name: scalar(name, kind, configs.get(name)) for name, kind in kinds.items()}


def assemble(channels: list[ReadChannel], configs: dict[str, ParameterConfig], owner: str) -> Model:
    """Return the model. `owner` ends the names of global parameters that stand for per-bin ones: they are private."""
    parameters = _scalars(channels, configs)
    uses: dict[str, dict[str, Gammas]] = defaultdict(dict)
    for channel in sorted(channels, key=lambda channel: channel.name):  # pyhf's order, for the measurement's lists
        for gammas in _gammas(channel):
            _check_sharing(gammas.name, [*islice(uses[gammas.name].values(), 1), gammas])
            uses[gammas.name][channel.name] = gammas
    private: dict[str, list[PerBin]] = defaultdict(list)
    bin_scales: dict[str, dict[int, list[list[str]]]] = defaultdict(lambda: defaultdict(list))
    groups: dict[str, tuple[str, ...]] = {}
    for name, by_channel in uses.items():
        offset, total = 0, sum(len(gammas.size) for gammas in by_channel.values())
        longest = max(len(gammas.size) for gammas in by_channel.values())
        for channel_name, gammas in by_channel.items():
            is_shared = gammas.kind == "shapefactor" and len(by_channel) > 1
            if not is_shared and (per_bin := gammas.private(configs.get(name))):
                private[channel_name].append(per_bin)
            else:
                first, length = (0, longest) if is_shared else (offset, total)
                each = gammas.one_by_one(configs.get(name), first, length)
                names = [f"{name}_bin{position}@{owner}" for position in range(first + 1, first + len(each) + 1)]
                parameters |= zip(names, each, strict=True)
                groups[name] = tuple(dict.fromkeys((*groups.get(name, ()), *names)))
                for position in gammas.samples:
                    bin_scales[channel_name][position].append(names)
            offset += len(gammas.size)
    built = []
    for name, observed, samples in channels:
        whole = Channel(name, observed, tuple([read.sample for read in samples]), tuple(private[name]))
        built.append(with_bin_scales(whole, bin_scales[name]) if name in bin_scales else whole)
    return Model(tuple(built), parameters, groups=groups)


def with_only(model: Model, names: set[str]) -> Model:
    """Return the model with these channels alone, and the parameters that they use."""
    channels = tuple(channel for channel in model.channels if channel.name in names)
    used = {name for channel in channels for sample in channel.samples for name in sample.names}
    parameters = {name: parameter for name, parameter in model.parameters.items() if name in used}
    return replace(model, channels=channels, parameters=parameters)
