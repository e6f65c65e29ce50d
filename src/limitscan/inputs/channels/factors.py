"""An entry's `factors` and `basis`, and the parameters that the config declares for them."""

from collections.abc import Mapping
from itertools import combinations_with_replacement
from math import inf
from typing import Any

from msgspec.structs import replace

from limitscan.config.channels import Basis
from limitscan.config.scan import ParameterSettings
from limitscan.errors import InputError, located
from limitscan.inputs.channels.reader import ChannelReader, Selection
from limitscan.inputs.points.grid import Point
from limitscan.model.formula import Expression, evaluate, names_in, parse, substitute
from limitscan.model.spec import MU, Formula, Model, Parameter
from limitscan.model.transforms.factors import basis_weights, with_factors
from limitscan.model.transforms.parameters import MU_NAME
from limitscan.words import suggestion


def _declared(given: ParameterSettings) -> Parameter:
    """Without a `value`, a parameter's reference is 1 or 0, whichever its range holds, or else the middle."""
    low, high = -inf if given.low is None else given.low, inf if given.to is None else given.to
    middle = (low + high) / 2 if high - low < inf else min(max(low, 0.0), high)
    step = min((high - low) / 8, 3.0 + abs(middle)) if 0 < high - low < inf else None
    return Parameter(next((value for value in (1.0, 0.0) if low <= value <= high), middle), step=step)


def _weights(basis: Basis) -> list[Expression]:
    points = list(basis.samples.values())
    names = {name: name for name in points[0]}
    if basis.terms:
        return basis_weights([parse(term, names) for term in basis.terms], points)
    factors: list[Expression] = [1.0, *names]
    return basis_weights([Formula("mul", pair) for pair in combinations_with_replacement(factors, 2)], points)


class Factors:
    """Formulas by the processes that they multiply. Of several patterns that match a process, the first counts."""

    def __init__(self, where: str, formulas: Mapping[str, Expression], *, replace_mu: bool) -> None:
        self._where, self._replace_mu = where, replace_mu
        self.formulas = {Selection(where, [pattern]): formula for pattern, formula in formulas.items()}

    @classmethod
    def of(cls, reader: ChannelReader[Any]) -> list["Factors"]:
        found, settings = [], reader.settings
        for index, basis in enumerate(settings.basis):
            with located(where := f"{reader.where}.basis[{index}]"):
                found.append(cls(where, dict(zip(basis.samples, _weights(basis), strict=True)), replace_mu=False))
        formulas = {}
        for pattern, text in settings.factors.items():
            with located(f"{reader.where}.factors.{pattern}"):
                formulas[pattern] = parse(text)
        return [*found, cls(f"{reader.where}.factors", formulas, replace_mu=True)] if formulas else found

    def applied(
        self,
        model: Model,
        point: Point,
        coordinates: Mapping[str, Expression],
        declared: Mapping[str, ParameterSettings],
    ) -> Model:
        """Return the model with its processes scaled. A name is a parameter or, failing that, a coordinate."""
        factors, new = {}, {}
        for process in dict.fromkeys(sample.name for channel in model.channels for sample in channel.samples):
            for selection in [selection for selection in self.formulas if selection.selects(process)][:1]:
                formula = self.formulas[selection]
                meanings: dict[str, Expression] = {}
                for name in sorted(names_in(formula) - model.parameters.keys() - model.formulas.keys()):
                    if name == MU_NAME:
                        meanings[name] = MU
                    elif name in declared:
                        new[name] = _declared(declared[name])
                    elif name in coordinates:
                        meanings[name] = float(evaluate(coordinates[name], point))
                    else:
                        hint = suggestion(name, [*declared, *coordinates, MU_NAME, *model.parameters])
                        raise InputError(f"{self._where}: {name} is not declared under `parameters`. {hint}")
                factors[process] = f"<{self._where}.{selection.patterns[0]}>", substitute(formula, meanings)
        return with_factors(replace(model, parameters=model.parameters | new), factors, replace_mu=self._replace_mu)
