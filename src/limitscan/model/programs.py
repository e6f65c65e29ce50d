"""The value of a `Program` for given numbers, in plain and reproducible NumPy. `expressions` builds programs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from limitscan.model.formula_library import OPERATIONS
from limitscan.model.spec import Array, Integers, Program, Step


def numbers_of(step: Step) -> Array:
    return np.frombuffer(step.numbers, "<f8")


def matrix_of(step: Step) -> tuple[Integers, Integers, Array]:
    """Return the rows, the columns and the values of the entries of a `linear` step's matrix."""
    indices = np.frombuffer(step.indices, "<u4").astype(np.intp)
    return np.arange(step.size).repeat(np.diff(indices[: step.size + 1])), indices[step.size + 1 :], numbers_of(step)


def _piecewise(x: Array, knots: Array, coefficients: Array) -> Array:
    piece = np.maximum(knots.searchsorted(x, side="right") - 1, 0)
    total = np.zeros(len(x))
    for column in coefficients.reshape(len(knots), -1).T[::-1]:
        total = total * (x - knots[piece]) + column[piece]
    return total


def _convolution(long: Array, short: Array) -> Array:
    size = len(long) - len(short) + 1
    return sum((value * long[k : k + size] for k, value in enumerate(short[::-1].tolist())), np.zeros(size))


@np.errstate(all="ignore")
def apply(step: Step, arguments: Sequence[Array]) -> Array:
    """Return the result of one step, given the values of its arguments."""
    match step.operation:
        case "constant":
            return numbers_of(step)
        case "dot":
            return np.where((arguments[0] == 0) | (arguments[1] == 0), 0.0, np.multiply(*arguments)).sum(keepdims=True)
        case "linear":
            rows, columns, weights = matrix_of(step)
            return np.bincount(rows, weights * arguments[0][columns], step.size).astype(float)
        case "stack":
            return np.concatenate(arguments)
        case "convolve":
            return _convolution(*arguments)
        case "choose":
            return np.broadcast_to(arguments[1 + int(arguments[0].item())], step.size)
        case "piecewise":
            return _piecewise(*arguments)
    result = OPERATIONS[step.operation](*arguments)
    return result if result.shape == (step.size,) else np.broadcast_to(result, step.size)


def run_steps(steps: Sequence[Step], inputs: Sequence[float]) -> Array:
    results = [np.array([value], float) for value in inputs]
    for step in steps:
        results.append(apply(step, [results[index] for index in step.arguments]))
    return results[-1]


def run(program: Program, values: Mapping[str, Any]) -> Array:
    """Return a program's result, given a number for each of its names. Where undefined, it is NaN or infinite."""
    return run_steps(program.steps, [values[name] for name in program.names])
