"""A model as an HS3 file with one analysis."""

from limitscan import __version__
from limitscan.errors import located
from limitscan.model import expressions as ex
from limitscan.model.graph import graph_of
from limitscan.model.spec import MU, STRENGTH, Model
from limitscan.model.transforms.parameters import used_parameters
from limitscan.outputs.documents.histfactory.workspace import Json
from limitscan.outputs.documents.hs3.channels import ChannelWriter
from limitscan.outputs.documents.hs3.functions import Functions
from limitscan.outputs.documents.hs3.parameters import Parameters

_DATA, _PDF, _CATEGORY = "obsData", "simPdf", "channelCat"


def to_hs3(model: Model) -> Json:
    """Return the file's content, or raise an `InputError` that says which part of the model it cannot hold."""
    functions = Functions(model)
    parameters = Parameters(functions)
    labels, pdfs, data = [], [], []
    with located("HS3 cannot hold this model exactly"):
        for channel in model.channels:
            with located(f"channel {channel.name}"):
                writer = ChannelWriter(channel, functions, parameters)
                pdf, dataset = writer.written()
            labels.append(writer.name)
            pdfs.append(pdf)
            data.append({"name": f"{_DATA}_{writer.name}", **dataset})
        penalties = [
            parameters.distribution(
                name, "generic_dist", expression=f"exp(-{functions.function(name, ex.named(name))})"
            )
            for name in model.penalties
        ]
    pois = [functions.scalar(name) for name in _of_interest(model)]
    parameters.finish()
    analysis = {"name": "limitscan", "likelihood": "likelihood", "parameters_of_interest": pois}
    likelihood = {"name": "likelihood", "distributions": pdfs, "data": [dataset["name"] for dataset in data]}
    return {
        "metadata": {"hs3_version": "0.2", "packages": [{"name": "limitscan", "version": __version__}]},
        "analyses": [analysis | {"domains": ["default_domain"]}],
        "likelihoods": [likelihood | {"aux_distributions": [*parameters.unattached, *penalties]}],
        "distributions": parameters.distributions,
        "functions": functions.written,
        "data": data,
        "domains": [{"name": "default_domain", "type": "product_domain", "axes": parameters.ranges}],
        "parameter_points": [{"name": "default_values", "parameters": parameters.values}],
        "misc": {"ROOT_internal": _for_root(labels, pdfs)},
    }


def _of_interest(model: Model) -> list[str]:
    """Return μ or, where it is fixed or `factors` have replaced it, the free parameters of the signals."""
    if MU in used_parameters(model) and not model.parameters.get(MU, STRENGTH).fixed:
        return [MU]
    signals = (sample for channel in model.channels for sample in channel.samples if sample.is_signal)
    names = {name for sample in signals for scale in sample.scales for name in graph_of(model).parameters_in(scale)}
    return [name for name, p in model.parameters.items() if name in names and not (p.fixed or p.constraint)]


def _for_root(labels: list[str], pdfs: list[str]) -> Json:
    """Return what makes ROOT join the channels, and sum over bins where it would integrate."""
    states = {"index_cat": _CATEGORY, "labels": labels, "indices": list(range(len(labels)))}
    sums = [name for pdf in pdfs for name in (pdf, f"{pdf}_model")]  # the second, if it has constraints
    return {
        "ModelConfigs": {"limitscan": {"mcName": "ModelConfig", "pdfName": _PDF, "combined_data_name": _DATA}},
        "combined_distributions": {_PDF: states | {"distributions": pdfs}},
        "combined_datasets": {_DATA: states},
        "attributes": {name: {"tags": ["BinnedLikelihood"]} for name in sums},
    }
