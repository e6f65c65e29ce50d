"""A method by its name: each is a module of `methods` with `compute(model, settings, bank)`."""

from collections.abc import Sequence
from importlib import import_module
from math import inf
from typing import Any, TypeAlias, TypeVar

from limitscan.config.methods import (
    METHODS,
    CalculatorSettings,
    CoverageSettings,
    LimitSettings,
    MethodSettings,
    ModelIndependentSettings,
    RegionSettings,
)
from limitscan.model.spec import Model
from limitscan.model.transforms.freeze import check_patterns
from limitscan.model.transforms.parameters import parameter_of_interest, prepared
from limitscan.results import Result
from limitscan.statistics.toys.bank import ToyBank

Share: TypeAlias = float | str  # a fraction, or a percentage such as "95%"
Patterns: TypeAlias = str | Sequence[str]
Settings = TypeVar("Settings", bound=MethodSettings)


def from_keywords(kind: type[Settings], models: Sequence[Model], keywords: dict[str, Any]) -> Settings:
    """Return the settings of a Python caller, which no config has checked."""
    settings = kind.from_keywords(keywords)
    check_patterns(settings, models)
    return settings


def as_fitted(model: Model, settings: MethodSettings) -> Model:
    """Return the model that a method works on. Its nodes are pooled if it may draw toys, and shows no spectrum."""
    model = prepared(model, settings)
    shows_spectrum = not isinstance(settings, CalculatorSettings | CoverageSettings | RegionSettings)
    if shows_spectrum or getattr(settings, "calculator", "") == "asymptotic":
        return model
    from limitscan.statistics.toys.pooling import pooled  # here, since `limitscan count` does without numba

    return pooled(model)


def compute(method: str, model: Model, settings: MethodSettings, bank: ToyBank | None = None) -> Result:
    """Return one method's answer for one model, or raise `FitError`."""
    model = as_fitted(model, settings)
    high, is_on_events = parameter_of_interest(model).high, isinstance(settings, ModelIndependentSettings)
    if isinstance(settings, LimitSettings) and high < (settings.mu_max or inf) and not is_on_events:
        settings = settings.model_copy(update={"mu_max": high})
    return import_module(f"limitscan.methods.{method}").compute(model, settings, bank or ToyBank())


def compute_with_keywords(method: str, /, model: Model, **keywords: Any) -> Result:
    return compute(method, model, from_keywords(METHODS[method].settings, [model], keywords))


def compute_joint(
    method: str, models: Sequence[Model], points: Sequence[dict[str, Any]], settings: MethodSettings, bank: ToyBank
) -> Result:
    """Return an answer that depends on every point of a combination, such as a global p-value.

    Its tables have a column `point`, a position in `models`. Cells of the method's own table join that point's row.
    """
    module = import_module(f"limitscan.methods.{method}")
    return module.compute_joint([prepared(model, settings) for model in models], points, settings, bank)
