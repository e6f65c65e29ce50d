"""A method by its name: each is a module of `methods` with `compute(model, settings, bank)`."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from limitscan.config.methods import METHODS, MethodSettings
from limitscan.model.spec import Model
from limitscan.model.transforms.freeze import check_patterns, freeze
from limitscan.results import Result
from limitscan.statistics.toys.bank import ToyBank


def compute(method: str, model: Model, settings: MethodSettings, bank: ToyBank | None = None) -> Result:
    """Return one method's answer for one model, or raise `FitError`."""
    module = import_module(f"limitscan.methods.{method}")
    return module.compute(freeze(model, settings.freeze), settings, bank or ToyBank())


def compute_with_keywords(method: str, model: Model, keywords: dict[str, Any]) -> Result:
    """Do as `compute` for a Python caller, whose settings no config has checked."""
    settings = METHODS[method].settings.from_keywords(keywords)
    check_patterns(settings.freeze, [model])
    return compute(method, model, settings)


def compute_joint(
    method: str, models: Sequence[Model], points: Sequence[dict[str, Any]], settings: MethodSettings, bank: ToyBank
) -> Result:
    """Return an answer that depends on every point of a combination, such as a global p-value.

    Its tables have a column `point`, a position in `models`. Cells of the method's own table join that point's row.
    """
    module = import_module(f"limitscan.methods.{method}")
    return module.compute_joint([freeze(model, settings.freeze) for model in models], points, settings, bank)
