"""One column of a card to a `Sample`."""

from typing import NamedTuple

import numpy as np

from limitscan.errors import InputError
from limitscan.inputs.channels.datacard import templates
from limitscan.inputs.channels.datacard.card import Card, Effect
from limitscan.inputs.channels.datacard.edits import as_pair
from limitscan.inputs.channels.datacard.parameters import STRENGTH
from limitscan.inputs.channels.datacard.shapes import Source
from limitscan.inputs.channels.datacard.templates import FLOOR, Variations
from limitscan.inputs.files.root.th1 import Histogram
from limitscan.model.spec import MU, Array, Factors, Formula, Sample

FROM_HISTOGRAM = -1


class Entry(NamedTuple):
    """A log-normal or shape systematic's effect on one column."""

    parameter: str
    kind: str
    effect: Effect
    template: str


class Recipe(NamedTuple):
    """All that a card says of one column. `control` is the count N and the factor alpha of its gmN."""

    process: str
    is_signal: bool
    rate: float
    scales: tuple[str, ...]
    entries: tuple[Entry, ...]
    control: tuple[float, float] | None
    hist_mode: int | None


class Built(NamedTuple):
    """A sample, and its nominal histogram with the errors in the units of the sample's yields."""

    sample: Sample
    histogram: Histogram | None


def recipes(card: Card) -> tuple[list[Recipe], dict[str, Formula]]:
    """Return a recipe for each column, and the formulas that their linear effects need."""
    scales = [[MU] if column.is_signal else [] for column in card.columns]
    entries: list[list[Entry]] = [[] for _ in card.columns]
    controls: dict[int, tuple[float, float]] = {}
    formulas = {}
    for declaration in card.declarations:
        for index in declaration.columns:
            scales[index].append(MU if declaration.name == STRENGTH else declaration.name)
    for systematic in card.systematics:
        name, kind = systematic.name, systematic.kind
        for index, effect in systematic.effects.items():
            if isinstance(effect, tuple) or kind not in ("trG", "unif", "gmM", "gmN"):
                entries[index].append(Entry(name, kind, effect, systematic.template))
            elif kind in ("trG", "unif"):
                scales[index].append(f"(1 + {effect!r} {name})")
                formulas[scales[index][-1]] = Formula("add", (1.0, Formula("mul", (effect, name))))
            else:
                scales[index].append(name)
                if kind == "gmN":
                    if problem := _control_problem(card, index, systematic.arguments[0], effect, index in controls):
                        raise systematic.line.error(problem)
                    controls[index] = systematic.arguments[0], effect
    modes = {bin_: settings.hist_mode for bin_, settings in card.mc_stats.items()}
    return [
        Recipe(process, is_signal, rate, tuple(scales[i]), tuple(entries[i]), controls.get(i), modes.get(bin_))
        for i, (bin_, process, is_signal, rate) in enumerate(card.columns)
    ], formulas


def _control_problem(card: Card, index: int, count: float, alpha: float, is_second: bool) -> str | None:
    column = card.columns[index]
    if is_second:
        return f"{column.process} in {column.bin} has a second gmN. Keep one of them."
    if column.rate != FROM_HISTOGRAM and _differs_from_control(column.rate, count, alpha):
        return f"{count:g} events times {alpha:g} is not the rate {column.rate:g} of {column.process} in {column.bin}."
    return None


def _differs_from_control(rate: float, count: float, alpha: float) -> bool:
    return abs(alpha * count - rate) > max(0.05 * max(rate, 1), alpha)


def build(recipe: Recipe, source: Source | None) -> Built | None:
    """Return the column's sample, or None for an empty histogram. Without a source it is a counting sample."""
    if source is None:
        return Built(_counting_sample(recipe), None)
    histogram = source.nominal()
    total = float(histogram.values.sum())
    rate = total if recipe.rate == FROM_HISTOGRAM else recipe.rate
    if abs(total - rate) > 0.01 * max(1, abs(rate)):
        raise InputError(f"{source} sums to {total:g}, but the card's rate is {rate:g}. Correct the rate, or write -1.")
    if recipe.control and _differs_from_control(rate, *recipe.control):
        raise InputError(f"{source} sums to {total:g}, which is not the count of its gmN times the factor.")
    if rate == 0 and not recipe.control:
        return None
    if total == 0:
        raise InputError(f"{source} is empty, but its rate is not 0. Fill it, or set the rate to 0 or -1.")
    unit = _unit(recipe, rate, total)
    sample = _template_sample(recipe, source, histogram.values, unit)
    return Built(sample, histogram._replace(errors=histogram.errors * unit))


def _template_sample(recipe: Recipe, source: Source, nominal: Array, unit: float) -> Sample:
    shapes = shape_entries(recipe, source)
    variations = variations_of(shapes, source, len(nominal))
    if shapes and min(nominal.sum(), unit) < 0:
        raise InputError(f"{source} has a negative sum, so its shape cannot be varied. Merge it with another process.")
    if shapes and recipe.hist_mode not in (None, 1, 2):
        raise InputError(f"autoMCStats has no mode {recipe.hist_mode} for the variations of {source}. Write 1 or 2.")
    logarithmic = _is_logarithmic(shapes, recipe.process)
    keep_totals = recipe.hist_mode == 2
    morphs = templates.morphs(nominal, variations, unit=unit, logarithmic=logarithmic, keep_totals=keep_totals)
    effects = plain_effects(recipe, source)
    if not keep_totals:
        effects += templates.effects_on_total(nominal, variations)
    # Without autoMCStats a template is a density, so whatever is cut off below zero is taken from the other bins.
    normalised = recipe.hist_mode is None or logarithmic
    yields = _yields(nominal, unit, normalised=normalised, keep_negative=morphs is not None and not logarithmic)
    return Sample(
        recipe.process,
        yields,
        recipe.scales,
        log_factors=log_factors(effects),
        morphs=morphs,
        link="linear" if morphs is None else "log" if logarithmic else "clipped",
        normalised=normalised and morphs is not None,
    )


def _counting_sample(recipe: Recipe) -> Sample:
    if recipe.rate == FROM_HISTOGRAM:
        raise InputError(f"the rate -1 of {recipe.process} means its histogram's sum, but no `shapes` line gives one.")
    effects = plain_effects(recipe, None)
    rate = recipe.control[1] if recipe.control else recipe.rate
    return Sample(recipe.process, np.array([rate]), recipe.scales, log_factors=log_factors(effects))


def shape_entries(recipe: Recipe, source: Source) -> list[Entry]:
    return [entry for entry in recipe.entries if _is_shape(entry, source)]


def plain_effects(recipe: Recipe, source: Source | None) -> list[tuple[str, tuple[float, float]]]:
    """Return each log-normal's parameter, and its factors down and up."""
    return [(entry.parameter, as_pair(entry.effect)) for entry in recipe.entries if _is_factor(entry, source)]


def _is_shape(entry: Entry, source: Source | None) -> bool:
    if source is None or not entry.kind.startswith("shape"):
        return False
    return not entry.kind.endswith("?") or source.has(entry.template)


def _is_factor(entry: Entry, source: Source | None) -> bool:
    """A `shape?` without histograms is a log-normal. A `shape` in a counting bin is nothing."""
    return entry.kind in ("lnN", "lnU") or (entry.kind.endswith("?") and not _is_shape(entry, source))


def _is_logarithmic(shapes: list[Entry], process: str) -> bool:
    examples = {entry.kind.startswith("shapeN"): entry.parameter for entry in shapes}
    if len(examples) > 1:
        raise InputError(f"{process} has both a shape ({examples[False]}) and a shapeN ({examples[True]}). Use one.")
    return True in examples


def scale_of(entry: Entry, source: Source) -> float:
    if isinstance(entry.effect, tuple):
        raise InputError(f"{entry.parameter} has histograms for {source}, so its entry must be one number, such as 1.")
    return entry.effect


def variations_of(entries: list[Entry], source: Source, n_bins: int) -> Variations:
    scales = [scale_of(entry, source) for entry in entries]
    rows = source.varied([entry.template + direction for entry in entries for direction in ("Down", "Up")], n_bins)
    return Variations([entry.parameter for entry in entries], scales, rows[::2], rows[1::2])


def _unit(recipe: Recipe, rate: float, total: float) -> float:
    """Return the factor from histogram to yields. With autoMCStats the histogram's sum counts, and not the rate."""
    if recipe.hist_mode is None:
        return (recipe.control[1] if recipe.control else rate) / total
    return 1 / recipe.control[0] if recipe.control and recipe.control[0] else 1.0


def _yields(nominal: Array, unit: float, *, normalised: bool, keep_negative: bool) -> Array:
    """Return the template. Negative bins stay where a linear morph acts first and the likelihood then clips them."""
    total = nominal.sum()
    size = total if normalised else 1.0
    kept = nominal != 0 if keep_negative else nominal / size > FLOOR
    floored = np.where(kept, nominal, FLOOR * size)
    return floored * (unit * total / floored.sum() if normalised else unit)


def log_factors(effects: list[tuple[str, tuple[float, float]]]) -> Factors | None:
    products: dict[str, tuple[float, float]] = {}
    for name, (down, up) in effects:
        earlier_down, earlier_up = products.get(name, (1.0, 1.0))
        products[name] = earlier_down * down, earlier_up * up
    products = {name: pair for name, pair in products.items() if pair != (1, 1)}
    for name, pair in products.items():
        if not 1e-100 < min(pair) <= max(pair) < 1e100:
            raise InputError(f"{name} changes a yield by more than 100 orders of magnitude. Check its entries.")
    if not products:
        return None
    downs, ups = zip(*products.values(), strict=True)
    return Factors(tuple(products), up=np.array(ups), down=np.array(downs))
