"""How a model's yields depend on its parameters, as far as the form of its formulas tells."""

from collections.abc import Iterator

from limitscan.model.formula import Expression
from limitscan.model.spec import Formula, Model, Sample

_MONOTONIC = ("add", "sub", "mul", "div", "exp", "log", "sqrt", "tanh", "atan", "erf", "erfc")


def _steps(model: Model, expression: Expression) -> Iterator[Expression]:
    """Yield every operation, parameter and number that an expression is made of."""
    if isinstance(expression, str):
        expression = model.formula(expression) or expression
    yield expression
    for argument in expression.arguments if isinstance(expression, Formula) else ():
        yield from _steps(model, argument)


def parameters_in(model: Model, expression: Expression) -> set[str]:
    return {step for step in _steps(model, expression) if isinstance(step, str)}


def degree(model: Model, expression: Expression) -> int:
    """Return 0 if an expression is free of the parameter of interest, 1 if it is linear in it, and else 2 or more."""
    if isinstance(expression, str):
        expression = model.formula(expression) or expression
    if not isinstance(expression, Formula):
        return int(expression == model.poi)
    degrees = [degree(model, argument) for argument in expression.arguments]
    if expression.operation in ("add", "sub"):
        return max(degrees)
    is_product = expression.operation == "mul" or (expression.operation == "div" and not degrees[1])
    return sum(degrees) * (1 if is_product else 2)


def degree_of_yield(model: Model, sample: Sample, others: set[str]) -> int:
    """Do the same for a sample's yield. `others` are the model's names that depend on the parameter of interest."""
    scales = sum(degree(model, name) for name in sample.scales if name in others)
    return scales if others.isdisjoint(sample.names[len(sample.scales) :]) else 2


def turning(model: Model) -> set[str]:
    """Return the parameters that move a peak, or in which a formula may rise and then fall."""
    peaks = [sample.peak for channel in model.channels for sample in channel.samples if sample.peak]
    found = set().union(*(parameters_in(model, name) for peak in peaks for name in (peak.position, peak.width)))
    for step in _operations(model):
        names = [parameters_in(model, argument) for argument in step.arguments]
        if step.operation == "pow":
            found |= names[0]
        elif step.operation not in _MONOTONIC:
            found.update(*names)
        elif len(names) == 2:
            found |= names[0] & names[1]
    return found


def denominators(model: Model) -> set[str]:
    divisors = (step.arguments[1] for step in _operations(model) if step.operation == "div")
    return set().union(*(parameters_in(model, divisor) for divisor in divisors))


def _operations(model: Model) -> Iterator[Formula]:
    return (step for name in model.formulas for step in _steps(model, name) if isinstance(step, Formula))
