"""An HS3 file as a graph, with one of its analyses as the ModelConfig."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from limitscan.errors import InputError
from limitscan.inputs.roofit.graph import Category, Dataset, Graph, Lazy, ModelConfig, Node, Rows, Variable
from limitscan.inputs.roofit.hs3 import types
from limitscan.inputs.roofit.hs3.entries import Entry, Joined, binned_axes, events, histogram
from limitscan.inputs.roofit.hs3.histfactory import Channel
from limitscan.inputs.roofit.hs3.names import Names, deferred
from limitscan.inputs.roofit.naming import observed_one
from limitscan.words import suggestion

_DEFAULT_VALUES, _DEFAULT_DOMAIN = "default_values", "default_domain"


def read_hs3(content: Any, where: str, analysis: str | None = None) -> Graph:
    """Return the graph of decoded JSON. It depends on the analysis, which may have its own ranges and values."""
    document = Entry(content, where)
    if "distributions" not in document:
        hint = " It looks like pyhf's JSON: give it as histfactory." if "channels" in document else ""
        raise InputError(f"{where} is not in the HS3 format: it has no distributions.{hint}")
    chosen = _analysis(document, analysis)
    definitions, data = document.by_name("distributions", "functions"), document.by_name("data")
    writers = [package.name for package in document.entry("metadata").entries("packages")]
    names = Names(_axes(document, chosen, definitions), _values(document, chosen), follows_root="ROOT" in writers)
    _add_nodes(names, definitions)
    makers: dict[str, Any] = {name: partial(_dataset, names, entry) for name, entry in data.items()}
    datasets: Lazy[Dataset] = Lazy(lambda: makers, lambda make: make())
    internal = document.entry("misc").entry("ROOT_internal")
    labels = _add_combined(names, internal, makers, datasets)
    joined = makers.keys() - data.keys()
    configs = {}
    if chosen:
        likelihood = _named(document, "likelihoods", chosen.get("likelihood", str, chosen.name))
        configs[chosen.name] = _model_config(names, chosen, likelihood, labels, data, makers, datasets)
    return Graph("", where, names.nodes, datasets, sorted(joined or data), model_configs=configs)


def _named(document: Entry, key: str, name: str) -> Entry:
    known = document.by_name(key)
    if name not in known:
        raise InputError(f"{document.where} has no {name} among its {key}. {suggestion(name, known)}")
    return known[name]


def _analysis(document: Entry, name: str | None) -> Entry | None:
    """Return the analysis. In a file without any, a likelihood stands for one."""
    key = "analyses" if document.entries("analyses") else "likelihoods"
    if name is None and not document.entries(key):
        return None
    return _named(document, key, name or observed_one(list(document.by_name(key)), document.where, "analysis"))


def _axes(document: Entry, analysis: Entry | None, definitions: dict[str, Entry]) -> list[Entry]:
    """Return all that gives variables their ranges and bins, the most binding last."""
    domains = document.by_name("domains")
    own = [*analysis.get("domains", list[str], []), analysis.get("domain", str, "")] if analysis else []
    order = sorted(domains, key=lambda name: (name in own, name == _DEFAULT_DOMAIN))
    templates = [entry.entry("data") for entry in definitions.values() if "data" in entry]
    channels = [entry for entry in definitions.values() if entry.get("type", str) == "histfactory_dist"]
    holders = (*templates, *document.entries("data"), *(domains[name] for name in order), *channels)
    return [axis for holder in holders for axis in holder.entries("axes")]


def _values(document: Entry, analysis: Entry | None) -> dict[str, Entry]:
    points = document.by_name("parameter_points")
    used = [points[_DEFAULT_VALUES]] if _DEFAULT_VALUES in points else []
    if analysis and "init" in analysis:
        used.append(_named(document, "parameter_points", analysis.get("init", str)))
    return {value.name: value for point in used or list(points.values())[:1] for value in point.entries("parameters")}


def _add_nodes(names: Names, definitions: dict[str, Entry]) -> None:
    channels: dict[str, dict[str, Any]] = {}
    for name, entry in definitions.items():
        if entry.get("type", str) == "histfactory_dist":
            names.nodes[name] = deferred(name, "RooProdPdf", partial(channels.__getitem__, name))
        else:
            names.nodes[name] = types.node(names, entry)
    for name, entry in definitions.items():
        if entry.get("type", str) == "histfactory_dist":
            channels[name] = Channel(names, entry).members()
    names.add_variables()


def _dataset(names: Names, entry: Entry) -> Dataset:
    kind = entry.get("type", str)
    if "uncertainty" in entry and kind == "binned":
        raise InputError(f"{entry.where} has an uncertainty, but limitscan takes binned data as counts.")
    if kind == "binned":
        return histogram(entry.name, entry, binned_axes(entry))
    if kind != "unbinned":
        raise InputError(f"{entry.where} is of the type {kind}. Give binned or unbinned data.")
    variables = [names.variable(axis.name) for axis in entry.entries("axes")]
    if not all(isinstance(variable, Variable) for variable in variables):
        raise InputError(f"{entry.where}: one of its axes is a function. Give variables.")
    return events(entry, tuple(variable for variable in variables if isinstance(variable, Variable)))


def _category(name: str, labels: list[str]) -> Category:
    return Category(name, {label: index for index, label in enumerate(labels)}, 0)


def _simultaneous(name: str, category: Category, pdfs: list[Node]) -> Node:
    return Node(name, "RooSimultaneous", {"_indexCat": category, "_pdfProxyList": dict(zip(category.states, pdfs))})  # noqa: B905


def _joined(name: str, category: Category, parts: Mapping[str, str], datasets: Mapping[str, Dataset]) -> Dataset:
    there = {label: part for label, part in parts.items() if part in datasets}
    return Joined(name, category, Lazy(lambda: there, datasets.__getitem__))


def _add_combined(names: Names, internal: Entry, makers: dict[str, Any], datasets: Lazy[Dataset]) -> dict[str, str]:
    """Add the simultaneous pdfs and their data that ROOT notes beside the standard. Return each channel's label."""
    labels: dict[str, str] = {}
    for name in (pdfs := internal.entry("combined_distributions")).given:
        entry = pdfs.entry(name)
        category = _category(entry.get("index_cat", str), entry.get("labels", list[str]))
        parts = names.links(entry, "distributions")
        names.nodes.setdefault(name, _simultaneous(name, category, list(parts)))
        labels |= zip((part.name for part in parts), category.states, strict=False)
    for name in (data := internal.entry("combined_datasets")).given:
        category = _category(data.entry(name).get("index_cat", str), data.entry(name).get("labels", list[str]))
        makers.setdefault(name, partial(_joined, name, category, {k: f"{name}_{k}" for k in category.states}, datasets))
    return labels


def _model_config(
    names: Names,
    analysis: Entry,
    likelihood: Entry,
    labels: dict[str, str],
    data: dict[str, Entry],
    makers: dict[str, Any],
    datasets: Lazy[Dataset],
) -> ModelConfig:
    """Add the likelihood as a simultaneous pdf and its data, under names that no file can hold."""
    pdfs, given = names.links(likelihood, "distributions"), likelihood.get("data", list[str | float])
    if len(given) != len(pdfs):
        raise InputError(f"{likelihood.where} has {len(pdfs)} distributions but {len(given)} data. Give one for each.")
    parts: dict[str, str] = {}
    for position, (pdf, part) in enumerate(zip(pdfs, given, strict=True)):
        label = labels.get(pdf.name, pdf.name.removeprefix("model_"))
        label = f"{label}_{position + 1}" if label in parts else label
        if isinstance(part, str) and part not in data:
            raise InputError(f"{likelihood.where} refers to the data {part}, which the file does not define.")
        if isinstance(part, str) and data[part].get("type", str) != "point":
            parts[label] = part
        else:
            parts[label] = f"<data of {label}>"
            makers[parts[label]] = partial(_point, pdf, data[part] if isinstance(part, str) else part)
    name, category = f"<{likelihood.name}>", _category("<channel>", list(parts))
    names.nodes[name] = _simultaneous(name, category, list(pdfs))
    makers[name] = partial(_joined, name, category, parts, datasets)
    terms = (*names.links(likelihood, "aux_distributions"), *names.links(analysis, "aux_likelihood_terms"))
    pois = [
        poi for key in ("parameters_of_interest", "parameter_of_interest") for poi in analysis.get(key, list[str], [])
    ]
    return ModelConfig(
        analysis.name, name, tuple(dict.fromkeys(pois)), external_constraints=tuple(t.name for t in terms), data=name
    )


def _point(pdf: Node, given: Entry | float) -> Dataset:
    """Return one measured value of a distribution's `x`."""
    x, value = pdf.get("x", Variable), given.get("value", float) if isinstance(given, Entry) else given
    return Rows(pdf.name, (x,), np.ones(1), {x.name: np.array([value])})
