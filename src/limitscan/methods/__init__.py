"""P-values or a posterior to an answer. Each method is a module with `compute(model, settings, bank)`."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

from limitscan.calculators.bank import ToyBank
from limitscan.config.methods import SETTINGS, MethodSettings
from limitscan.methods.results import Discovery, GlobalP, Region, Result, TwoHypotheses, column_types
from limitscan.model.freeze import check_patterns, freeze
from limitscan.model.spec import Model


class Method(NamedTuple):
    table: str  # the table in which each point has one row, with `status` and `message`
    version: int = 1  # part of every stored result's key: raise it when the method's numbers change
    columns: Mapping[str, type] = {}  # of that table, beyond `Limit`'s: they are written even if every point failed
    joint: Callable[[Any], bool] = lambda settings: False  # whether these settings ask for `compute_joint` as well


METHODS = {
    "cls": Method("limits"),
    "fc": Method("limits"),
    "classical": Method("limits"),
    "f_test": Method("f_test", columns={"order": int}),
    "bias": Method("bias", columns=dict.fromkeys(("injected", "spurious_mu", "median_pull", "pull_error"), float)),
    "diagnostics": Method(
        "diagnostics", columns=dict.fromkeys(("mu_hat", "mu_hat_error", "mu_hat_low", "mu_hat_high"), float)
    ),
    "bayes": Method("limits"),
    "discovery": Method(
        "discovery", columns=column_types(Discovery, GlobalP), joint=lambda settings: settings.look_elsewhere
    ),
    "two_hypotheses": Method("two_hypotheses", columns=column_types(TwoHypotheses)),
    "model_independent": Method("model_independent", columns=column_types(Region)),
}


def compute(method: str, model: Model, settings: MethodSettings, bank: ToyBank | None = None) -> Result:
    """Return one method's answer for one model, or raise `FitError`."""
    module = import_module(f"limitscan.methods.{method}")
    return module.compute(freeze(model, settings.freeze), settings, bank or ToyBank())


def compute_with_keywords(method: str, model: Model, keywords: dict[str, Any]) -> Result:
    """Do as `compute` for a Python caller, whose settings no config has checked."""
    settings = SETTINGS[method].from_keywords(keywords)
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
