"""Cards that form one likelihood, and each one's share of it at a point."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from limitscan.errors import InputError, located
from limitscan.inputs.channels.datacard.card import Card
from limitscan.inputs.channels.datacard.edits import edited
from limitscan.inputs.channels.datacard.mc_stats import per_bin_parameters
from limitscan.inputs.channels.datacard.parameters import CardParameters
from limitscan.inputs.channels.datacard.samples import FROM_HISTOGRAM, Built, Recipe, build, recipes
from limitscan.inputs.channels.datacard.shapes import Finder, Source, shapes_of
from limitscan.model.formula import names_in
from limitscan.model.spec import MU, Array, Channel, Formula, Model, PerBin, Sample

_DATA = "data_obs"


class CardShare:
    """One card of a combination, with all that does not depend on the point worked out."""

    def __init__(self, card: Card, parameters: CardParameters) -> None:
        self.card, self.parameters = card, parameters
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
    """Builds a card's model at one point. Points and cards share their samples through `built`."""

    share: CardShare
    finder: Finder
    mass: float | None
    built: dict[tuple[Recipe, Source | None], Built | None]

    def __post_init__(self) -> None:
        self.card = card = self.share.card
        self._observations = card.observations or (card.rate_line, [str(FROM_HISTOGRAM)] * len(card.bins))

    def model(
        self, bins: Container[str], is_blind: Callable[[str], bool], keeps_signal: Callable[[str], bool]
    ) -> Model:
        start = self.share.parameters.starting_values(self.mass, self.share.linear_effects)
        channels = []
        for bin_, columns in self.share.recipes.items():
            if bin_ not in bins:
                continue
            kept = [recipe for recipe in columns if not recipe.is_signal or keeps_signal(recipe.process)]
            parts = self._samples(bin_, kept)
            samples = tuple(part.sample for part in parts)
            observed = None if is_blind(bin_) else self._observed(bin_)
            self._check_bins(bin_, samples, observed)
            edges = parts[0].histogram.edges if parts[0].histogram else None
            channels.append(Channel(bin_, observed, samples, self._per_bin(bin_, parts, start), edges=edges))
        return self._with_parameters(channels)

    def _samples(self, bin_: str, columns: Sequence[Recipe]) -> list[Built]:
        parts = [part for recipe in columns if (part := self._sample(bin_, recipe))]
        if not parts:
            raise self.card.rate_line.error(f"no process contributes to bin {bin_}. Remove the bin.")
        signals = [recipe.process for recipe in columns if recipe.is_signal]
        if signals and not any(part.sample.is_signal for part in parts):
            # A signal of 0 is a point without sensitivity, and not a mistake.
            parts.append(Built(Sample(signals[0], np.zeros_like(parts[0].sample.yields), (MU,)), None))
        return parts

    def _source(self, bin_: str, process: str) -> tuple[Source | None, str]:
        """Return a process's histograms, and the line that a message about them names."""
        shapes = shapes_of(self.card, bin_, process)
        if shapes is None:
            return None, str(self.card.rate_line)
        with located(str(shapes.line)):
            return self.finder.source(shapes, bin_, process), str(shapes.line)

    def _sample(self, bin_: str, recipe: Recipe) -> Built | None:
        if not (recipe.rate or recipe.control):
            return None
        source, line = self._source(bin_, recipe.process)
        if (recipe, source) not in self.built:
            with located(line), np.errstate(all="ignore"):
                self.built[recipe, source] = build(recipe, source)
        return self.built[recipe, source]

    def _observed(self, bin_: str) -> Array:
        card = self.card
        source, where = self._source(bin_, _DATA)
        line, words = self._observations
        if len(words) != len(card.bins):
            raise line.error(f"{len(words)} observations for {len(card.bins)} bins. Write - for a blinded one.")
        total = line.number(words[card.positions[bin_]], f"the observation of bin {bin_}, which is not in `blind`,")
        if source is None:
            if total == FROM_HISTOGRAM:
                raise line.error(
                    f"bin {bin_} has no data. Give its count in an `observation` line, or add it to blind."
                )
            return np.array([total])
        with located(where):
            observed = source.nominal().values
        if total != FROM_HISTOGRAM and abs(observed.sum() - total) > (0.005 * total or 0.01):
            raise line.error(
                f"bin {bin_} has {total:g} events, but {source} has {observed.sum():g}. Write -1 for that."
            )
        return observed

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
        errors = np.array([part.histogram.errors if part.histogram else 0 * part.sample.yields for part in parts])
        for sample, row in zip(samples, errors, strict=True):
            if not np.isfinite(row).all():
                raise InputError(f"{self.card.file}: autoMCStats needs finite errors of {sample.name} in {bin_}.")
        norms = np.array([prod(start[name] for name in sample.scales) for sample in samples], dtype=float)
        return per_bin_parameters(bin_, samples, errors, norms, self.card.mc_stats[bin_])

    def _with_parameters(self, channels: list[Channel]) -> Model:
        """Return the model with the parameters that its channels use: another card's are not part of it."""
        share = self.share
        used = _with_arguments((name for c in channels for s in c.samples for name in s.names), share.formulas)
        groups = dict(share.parameters.groups)
        if per_bin := tuple(parameters.name for channel in channels for parameters in channel.per_bin):
            groups["autoMCStats"] = per_bin
        return Model(
            tuple(channels),
            {name: parameter for name, parameter in share.parameters.at(self.mass).items() if name in used},
            {name: formula for name, formula in share.formulas.items() if name in used},
            groups,
        )


def _with_arguments(names: Iterable[str], formulas: Mapping[str, Formula]) -> set[str]:
    used = latest = set(names)
    while latest:
        latest = {argument for name in latest & formulas.keys() for argument in names_in(formulas[name])} - used
        used = used | latest
    return used
