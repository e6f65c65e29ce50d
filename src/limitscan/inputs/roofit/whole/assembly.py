"""The channels and constraints of a pdf, put together as a model."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np
from msgspec.structs import replace

from limitscan.errors import InputError, located
from limitscan.inputs.roofit.classes.sums import choices
from limitscan.inputs.roofit.graph import Dataset, Graph, ModelConfig, Variable
from limitscan.inputs.roofit.pdfs.variables import parameter_of
from limitscan.inputs.roofit.whole.channels import ChannelBuilder, counted
from limitscan.inputs.roofit.whole.constraints import Constraints
from limitscan.inputs.roofit.whole.regions import Factorised, Region, factors_of
from limitscan.inputs.roofit.whole.templates import Built, with_gammas
from limitscan.inputs.roofit.whole.terms import Scope
from limitscan.model.formula import as_formula, names_in
from limitscan.model.spec import MU, SIGNAL, Channel, Formula, Model, Sample
from limitscan.words import suggestion

_GROUP = "group_"  # Combine's sets of nuisance parameters


class Choices(Protocol):
    """What the config says of a model's channels and signals."""

    @property
    def is_projected(self) -> bool: ...

    @property
    def integrates_bins(self) -> bool: ...

    def is_blind(self, channel: str) -> bool: ...

    def hidden(self, channel: str) -> Sequence[object]: ...

    def kept_channels(self, names: Sequence[str]) -> set[str]: ...

    def keeps_signal(self, process: str) -> bool: ...


def whole_model(
    graph: Graph, config: ModelConfig, data: Dataset, chosen: Choices, declared: Mapping[str, float | None]
) -> Model:
    """Return the likelihood of a pdf and data, whose parameter of interest becomes μ. Several keep their names."""
    pdf, pois = graph.node(config.pdf), [graph.node(name) for name in config.pois]
    external = [graph.node(name) for name in config.external_constraints]
    stored = (graph.nodes.get(name) for name in config.global_observables)
    measured = {x.name: x.value for x in stored if isinstance(x, Variable)} | data.global_observables
    groups = {name.removeprefix(_GROUP): graph.sets[name] for name in graph.sets if name.startswith(_GROUP)}
    with located(graph.where), np.errstate(all="ignore"):
        for poi in (poi for poi in pois if not isinstance(poi, Variable)):
            raise InputError(f"the parameter of interest is {poi}, but it must be a variable. Name one with poi.")
        for name in config.conditional_observables:
            raise InputError(f"{name} is a conditional observable, but Asimov data need its pdf. Multiply that in.")
        parts = Factorised(pdf, data, measured)
        if not parts.regions:
            raise InputError(f"{pdf} depends on none of the observables of {data.name}. Choose other data.")
        scope = Scope(graph.nodes, pois[0].name if len(pois) == 1 else None, parts.measured, declared)
        constraints = Constraints(scope, parts.measured)
        for node in dict.fromkeys((*parts.constraints, *(factor for term in external for factor in factors_of(term)))):
            constraints.add(node)
        model = _finished(_channels(parts.regions, constraints, chosen), constraints)
        if chosen.is_projected and (kept := [c.name for c in constraints.channels if c in model.channels]):
            raise InputError(f"scale would narrow the constraint {kept[0]}, which is not that of one parameter.")
        _check_finite(model)
        return _with_signals(replace(model, groups=groups), [poi for poi in pois if isinstance(poi, Variable)])


def _channels(regions: Sequence[Region], constraints: Constraints, chosen: Choices) -> list[Channel]:
    kept, scope, built = chosen.kept_channels([region.name for region in regions]), constraints.scope, []
    for region in (region for region in regions if region.name in kept):
        with located(f"channel {region.name}"):
            built.append(_without_other_signals(*_channel(region, scope, chosen), chosen))
    for name, discrete in choices(scope.pdfs).items():
        if name in scope.parameters:
            scope.parameters[name] = replace(scope.parameters[name], constraint=discrete)
    everything = [*(channel for channel, _ in built), *constraints.channels]
    return with_gammas(built, _used(everything, constraints.penalties, scope.formulas), scope)


def _channel(region: Region, scope: Scope, chosen: Choices) -> tuple[Channel, list[Built]]:
    name, pdf, observables, data, is_one_number = region
    is_blind = chosen.is_blind(name)
    if not is_one_number:
        builder = ChannelBuilder(name, pdf, observables, data, scope)
        return builder.built(
            is_blind=is_blind, is_partly_blind=bool(chosen.hidden(name)), averages=chosen.integrates_bins
        )
    observed = None if is_blind else float(data.columns[observables[0].name][0])
    channel = counted(name, pdf, scope, observables, observed)
    return channel, list(map(Built, channel.samples))


def _without_other_signals(channel: Channel, built: list[Built], chosen: Choices) -> tuple[Channel, list[Built]]:
    """Return the channel with 0 for the signals that `only_signals` leaves out."""
    for position, (sample, *_) in enumerate(built):
        if sample.is_signal and not chosen.keeps_signal(sample.name):
            built[position] = Built(Sample(sample.name, np.zeros(channel.n_bins), (MU,)))
            per_bin = (
                p if p.errors is None else replace(p, errors=p.errors * (np.array(p.samples) != position)[:, None])
                for p in channel.per_bin
            )
            channel = replace(channel, per_bin=tuple(per_bin))
    return replace(channel, samples=tuple(part.sample for part in built)), built


def _used(channels: Iterable[Channel], names: Iterable[str], formulas: Mapping[str, Formula]) -> set[str]:
    """Return some names, and those in the channels, with all that their formulas use."""
    found = {name for channel in channels for sample in channel.samples for name in sample.names}.union(names)
    pending = list(found)
    for name in pending:
        more = set(names_in(formulas[name])) - found if name in formulas else ()
        pending += more
        found.update(more)
    return found


def _finished(channels: list[Channel], constraints: Constraints) -> Model:
    """Return the model with the constraints that bear on its channels, directly or through each other."""
    scope = constraints.scope
    used = _used(channels, (), scope.formulas)
    left: dict[Channel | str, set[str]] = {c: _used([c], (), scope.formulas) for c in constraints.channels}
    left |= {name: _used((), [name], scope.formulas) for name in constraints.penalties}
    while bearing := [term for term, names in left.items() if names & used]:
        used.update(*map(left.pop, bearing))
    channels += [channel for channel in constraints.channels if channel not in left]
    parameters = {name: parameter for name, parameter in scope.parameters.items() if name in used}
    formulas = {name: formula for name, formula in scope.formulas.items() if name in used}
    penalties = tuple(name for name in constraints.penalties if name not in left)
    return Model(tuple(channels), parameters, formulas, penalties=penalties)


def _check_finite(model: Model) -> None:
    for name in (name for name, parameter in model.parameters.items() if not np.isfinite(parameter.init)):
        raise InputError(f"the value of {name} is no finite number. Set it again.")
    for channel in model.channels:
        for sample in channel.samples:
            changes = (sample.morphs.slope, sample.morphs.bend) if sample.morphs else ()
            if not all(np.isfinite(numbers).all() for numbers in (sample.yields, *changes)):
                raise InputError(
                    f"channel {channel.name}: {sample.name} has a yield that is no finite number. Fill it again."
                )


def _with_signals(model: Model, pois: Sequence[Variable]) -> Model:
    """Where μ multiplies no sample, call those signals that a parameter of interest acts on in any way.

    Such a μ is no signal strength, which may be as large as it likes, and so it keeps its range.
    """
    if any(sample.is_signal for channel in model.channels for sample in channel.samples):
        return model
    interest = {MU, *(poi.name for poi in pois)}
    if interest.isdisjoint(_used(model.channels, (), model.formulas)):
        raise InputError(f"the pdf does not depend on {pois[0].name}. Give poi. {suggestion('', model.parameters)}")

    def marked(sample: Sample) -> Sample:
        is_signal = not interest.isdisjoint(_used((), sample.names, model.formulas))
        return replace(sample, scales=(*sample.scales, SIGNAL)) if is_signal else sample

    own = parameter_of(Variable("", pois[0].value, pois[0].binning))
    return replace(
        model,
        channels=tuple(replace(channel, samples=tuple(map(marked, channel.samples))) for channel in model.channels),
        parameters=model.parameters | ({MU: own} if len(pois) == 1 else {}),
        formulas=model.formulas | {SIGNAL: as_formula(1.0)},
    )
