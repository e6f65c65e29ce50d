"""P-values or a posterior to an answer. Each method is a module with `compute(model, settings, bank)`."""

from importlib import import_module
from typing import NamedTuple

from limitscan.calculators.bank import ToyBank
from limitscan.config.methods import MethodSettings
from limitscan.methods.results import Result
from limitscan.model.freeze import freeze
from limitscan.model.spec import Model


class Method(NamedTuple):
    table: str  # the table in which each point has one row, with `status` and `message`
    version: int = 1  # part of every stored result's key: raise it when the method's numbers change


METHODS = {
    "cls": Method("limits"),
    "fc": Method("limits"),
}


def compute(method: str, model: Model, settings: MethodSettings, bank: ToyBank | None = None) -> Result:
    """Return one method's answer for one model, or raise `FitError`."""
    module = import_module(f"limitscan.methods.{method}")
    return module.compute(freeze(model, settings.freeze), settings, bank or ToyBank())
