"""Cards that form one likelihood, and each one's share of it at a point."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import prod

import numpy as np
from msgspec.structs import replace

from limitscan.errors import InputError, located
from limitscan.inputs.channels.datacard.card import Card, Declaration, Stored
from limitscan.inputs.channels.datacard.edits import edited
from limitscan.inputs.channels.datacard.mc_stats import per_bin_parameters
from limitscan.inputs.channels.datacard.parameters import CardParameters
from limitscan.inputs.channels.datacard.samples import FROM_HISTOGRAM, Built, Recipe, recipes
from limitscan.inputs.channels.datacard.shapes import Finder, Source, shapes_of
from limitscan.inputs.channels.datacard.workspaces.channels import Column, Template, WorkspaceChannel, shape_of
from limitscan.inputs.channels.datacard.workspaces.processes import Process
from limitscan.inputs.channels.datacard.workspaces.scope import Names, Scope
from limitscan.inputs.files.sources import Sources
from limitscan.inputs.roofit.graph import Node
from limitscan.model.formula import names_in
from limitscan.model.spec import MU, Array, Channel, Formula, Model, PerBin, Sample

_DATA = "data_obs"


class CardShare:
    """One card of a combination, with all that does not depend on the point worked out."""

    def __init__(self, card: Card, parameters: CardParameters) -> None:
        self.card, self.parameters = card, parameters
        self.has_workspaces = card.has_workspaces or bool(parameters.stored or parameters.undeclared)
        self.scope: Scope | None = None  # the latest point's
        columns, self.linear_effects = recipes(card)
        self.formulas = parameters.formulas | self.linear_effects
        self.recipes: dict[str, list[Recipe]] = {bin_: [] for bin_ in card.bins}
        for column, recipe in zip(card.columns, columns, strict=True):
            self.recipes[column.bin].append(recipe)


def combine(cards: Sequence[Card], renames: Sequence[Mapping[str, str]]) -> list[CardShare]:
    """Return each card's share of the likelihood that combineCards.py would describe."""
    cards = edited(cards, renames)
    parameters = CardParameters(cards)
    return [CardShare(card, parameters) for card in cards]


@dataclass
class Builder:
    """Builds a card's model at one point. Points and cards share their samples through `sources`.

    `settable` are the parameters that the config changes. With `averages`, pdfs are integrated over bins.
    """

    share: CardShare
    finders: Mapping[str, Finder]  # by the file of each card of the combination
    mass: float | None
    settable: dict[str, float | None]
    averages: bool
    sources: Sources
    hides_range: Callable[[str], object]

    def __post_init__(self) -> None:
        self.card = card = self.share.card
        self._observations = card.observations or (card.rate_line, [str(FROM_HISTOGRAM)] * len(card.bins))
        self.scope: Scope | None = None

    def model(
        self, bins: Container[str], is_blind: Callable[[str], bool], keeps_signal: Callable[[str], bool]
    ) -> Model:
        share = self.share
        kept = {
            bin_: [recipe for recipe in recipes if not recipe.is_signal or keeps_signal(recipe.process)]
            for bin_, recipes in share.recipes.items()
            if bin_ in bins
        }
        columns = {bin_: self._columns(bin_, recipes) for bin_, recipes in kept.items()}
        scope = self.scope = self._scope(columns.values()) if share.has_workspaces else None
        formulas = share.formulas | (scope.formulas if scope else {})
        start = share.parameters.starting_values(self.mass, share.linear_effects, scope.starts if scope else {})
        channels = []
        for bin_, own in columns.items():
            channel, parts, more = self._channel(bin_, own, is_blind(bin_))
            formulas |= more
            signals = [recipe.process for recipe in kept[bin_] if recipe.is_signal]
            if signals and not any(part.sample.is_signal for part in parts):
                # A signal of 0 is a point without sensitivity, and not a mistake.
                parts.append(Built(Sample(signals[0], np.zeros_like(parts[0].sample.yields), (MU,)), None))
            samples = tuple(part.sample for part in parts)
            self._check_bins(bin_, samples, channel.observed)
            channels.append(replace(channel, samples=samples, per_bin=self._per_bin(bin_, parts, start)))
        return self._with_parameters(channels, formulas)

    def _columns(self, bin_: str, recipes: Sequence[Recipe]) -> list[Column]:
        columns = [column for recipe in recipes if (column := self._column(bin_, recipe))]
        if not columns:
            raise self.card.rate_line.error(f"no process contributes to bin {bin_}. Remove the bin.")
        return columns

    def _scope(self, channels: Iterable[list[Column]]) -> Scope:
        """Return what the workspaces' names mean. The last point's answer serves while only histograms change."""
        shapes = [column.shape for columns in channels for column in columns]
        norms = [shape.norm for shape in shapes if shape.norm]
        pdfs = [pdf for shape in shapes if isinstance(shape, Process) for pdf in (shape.pdf, *shape.varied)]
        names = Names(self.share.parameters, self.mass, self.card.renamed, self.settable)
        last = self.share.scope
        if last is None or not last.serves(names, norms, pdfs, self._load):
            last = self.share.scope = Scope(names, norms, pdfs, self._load)
        return last

    def _load(self, declaration: Declaration) -> Node:
        stored = declaration.value
        assert isinstance(stored, Stored)
        with located(str(declaration.line)):
            if not isinstance(found := self.finders[declaration.line.file].stored(stored).found(), Node):
                raise InputError(f"{stored.name} holds data. Name a variable or a function.")
        return found

    def _channel(
        self, bin_: str, columns: list[Column], is_blind: bool
    ) -> tuple[Channel, list[Built], dict[str, Formula]]:
        """Return a channel without its samples, those, and the formulas that they need."""
        plain = [shape.built for _, shape in columns if isinstance(shape, Template) and not shape.axes]
        if self.scope is None or len(plain) == len(columns):
            edges = plain[0].histogram.edges if plain[0].histogram else None
            return Channel(bin_, None if is_blind else self._observed(bin_), (), edges=edges), plain, {}
        data = self._data_of_blind(bin_) if is_blind else self._source(bin_, _DATA)[0]
        if data is None and not is_blind:
            raise self.card.rate_line.error(f"bin {bin_} has shapes, so it needs a `shapes` line for {_DATA} too.")
        built = WorkspaceChannel(bin_, columns, data, is_blind, self.scope, self.averages, self.sources).built()
        if data and built[0].observed is not None:
            self._check_total(bin_, built[0].observed, data)
        return built

    def _data_of_blind(self, bin_: str) -> Source | None:
        """Return the data of a blind bin if there are any, since they say what the observables are."""
        with suppress(InputError):
            return self._source(bin_, _DATA)[0]
        return None

    def _source(self, bin_: str, process: str) -> tuple[Source | None, str]:
        """Return a process's histograms, and the line that a message about them names."""
        shapes = shapes_of(self.card, bin_, process)
        if shapes is None:
            return None, str(self.card.rate_line)
        with located(str(shapes.line)):
            return self.finders[self.card.file].source(shapes, bin_, process), str(shapes.line)

    def _column(self, bin_: str, recipe: Recipe) -> Column | None:
        if not (recipe.rate or recipe.control):
            return None
        source, line = self._source(bin_, recipe.process)

        def read() -> Template | Process | None:
            with located(line), np.errstate(all="ignore"):
                return shape_of(recipe, source)

        shape = self.sources.once((recipe, source), read)
        return shape and Column(f"{line}: process {recipe.process}", shape)

    def _total(self, bin_: str) -> float:
        line, words = self._observations
        if len(words) != len(self.card.bins):
            raise line.error(f"{len(words)} observations for {len(self.card.bins)} bins. Write - for a blinded one.")
        return line.number(words[self.card.positions[bin_]], f"the observation of bin {bin_}, which is not in `blind`,")

    def _observed(self, bin_: str) -> Array:
        (source, where), total = self._source(bin_, _DATA), self._total(bin_)
        if source is None:
            if total == FROM_HISTOGRAM:
                raise self._observations[0].error(
                    f"bin {bin_} has no data. Give its count in an `observation` line, or add it to blind."
                )
            return np.array([total])
        with located(where):
            observed = source.nominal().values
        self._check_total(bin_, observed, source)
        return observed

    def _check_total(self, bin_: str, observed: Array, source: Source) -> None:
        # A message would give a hidden count away.
        total = FROM_HISTOGRAM if self.hides_range(bin_) else self._total(bin_)
        if total != FROM_HISTOGRAM and abs(observed.sum() - total) > (0.005 * total or 0.01):
            raise self._observations[0].error(
                f"bin {bin_} has {total:g} events, but {source} has {observed.sum():g}. Write -1 for that."
            )

    def _check_bins(self, bin_: str, samples: Sequence[Sample], observed: Array | None) -> None:
        lengths = {len(sample.yields): sample.name for sample in samples}
        if observed is not None:
            lengths.setdefault(len(observed), _DATA)
        if len(lengths) > 1:
            found = ", ".join(f"{name} has {length}" for length, name in lengths.items())
            raise InputError(f"{self.card.file}: the shapes in {bin_} differ in their number of bins: {found}.")

    def _per_bin(self, bin_: str, parts: Sequence[Built], start: Mapping[str, float]) -> tuple[PerBin, ...]:
        if bin_ not in self.card.mc_stats:
            return ()
        samples = [part.sample for part in parts]
        if any(sample.shape or not start.keys() >= set(sample.scales) for sample in samples):
            raise InputError(f"{self.card.file}: autoMCStats needs histograms, but {bin_} has a pdf. Leave {bin_} out.")
        errors = np.array([part.histogram.errors if part.histogram else 0 * part.sample.yields for part in parts])
        for sample, row in zip(samples, errors, strict=True):
            if not np.isfinite(row).all():
                raise InputError(f"{self.card.file}: autoMCStats needs finite errors of {sample.name} in {bin_}.")
        norms = np.array([prod(start[name] for name in sample.scales) for sample in samples], dtype=float)
        return per_bin_parameters(bin_, samples, errors, norms, self.card.mc_stats[bin_])

    def _with_parameters(self, channels: list[Channel], formulas: dict[str, Formula]) -> Model:
        """Return the model with the parameters that its channels use: another card's are not part of it."""
        share = self.share
        used = _with_arguments((name for c in channels for s in c.samples for name in s.names), formulas)
        parameters = self.scope.parameters if self.scope else share.parameters.at(self.mass)
        groups = dict(share.parameters.groups)
        if per_bin := tuple(parameters.name for channel in channels for parameters in channel.per_bin):
            groups["autoMCStats"] = per_bin
        return Model(
            tuple(channels),
            {name: parameter for name, parameter in parameters.items() if name in used},
            {name: formula for name, formula in formulas.items() if name in used},
            groups,
        )


def _with_arguments(names: Iterable[str], formulas: Mapping[str, Formula]) -> set[str]:
    used = latest = set(names)
    while latest:
        latest = {argument for name in latest & formulas.keys() for argument in names_in(formulas[name])} - used
        used = used | latest
    return used
