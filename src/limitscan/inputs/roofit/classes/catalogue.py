"""Every class that is known. To add one, give it a line in the `CLASSES` of the module that fits."""

from limitscan.errors import InputError
from limitscan.inputs.roofit.classes import continua, convolutions, functions, histograms, peaks, splines, sums
from limitscan.inputs.roofit.classes.definition import Definition
from limitscan.inputs.roofit.graph import Node

CLASSES: dict[str, Definition] = {
    kind: definition
    for module in (peaks, continua, sums, functions, histograms, splines, convolutions)
    for kind, definition in module.CLASSES.items()
}


def definition_of(node: Node) -> Definition:
    kind = node.kind.partition("<")[0]  # RooBernsteinFast<3> is a RooBernsteinFast
    if kind not in CLASSES:
        raise InputError(
            f"{node} is of a class that limitscan does not know. Write it as a RooGenericPdf or RooFormulaVar, "
            "or as a histogram."
        )
    return CLASSES[kind]
