"""Vector arithmetic, as loops that allocate nothing and that the compiler vectorises."""

from limitscan.likelihood.arrays import Indices
from limitscan.likelihood.kernels.compiler import inline, kernel
from limitscan.model.spec import Array


@inline
def span(start: Indices, item: int) -> slice:
    return slice(start[item], start[item + 1])


@inline
def fill(target: Array, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@inline
def set_scaled(target: Array, scale: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] = scale * source[i]


@inline
def add_scaled(target: Array, scale: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] += scale * source[i]


@inline
def dot(first: Array, second: Array) -> float:
    """Return the scalar product over the length of `first`."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@inline
def product(a: float, b: float) -> float:
    """0 times anything is 0: the branch of a condition that is not taken may be undefined."""
    return a * b if (a != 0) & (b != 0) else 0.0


@kernel
def _add_vector_product(target: Array, a: Array, b: Array) -> None:
    if len(a) < len(b):
        a, b = b, a
    total, scale = 0.0, b[0]
    if len(a) == 1:
        for i in range(len(target)):
            target[i] += product(a[0], scale)
    elif len(target) == 1:
        if len(b) == 1:
            for i in range(len(a)):
                total += product(a[i], scale)
        else:
            for i in range(len(a)):
                total += product(a[i], b[i])
        target[0] += total
    elif len(b) == 1:
        for i in range(len(a)):
            target[i] += product(a[i], scale)
    else:
        for i in range(len(a)):
            target[i] += product(a[i], b[i])


@inline
def add_product(target: Array, a: Array, b: Array) -> None:
    """Add a * b. A factor of length 1 goes with every element, and a target of length 1 gets the sum."""
    if len(target) + len(a) + len(b) == 3:
        target[0] += product(a[0], b[0])
    else:
        _add_vector_product(target, a, b)


@kernel
def set_product(target: Array, a: Array, b: Array) -> None:
    """Fill in a * b, where `b` may have length 1."""
    if len(b) == 1:
        scale = b[0]
        for i in range(len(target)):
            target[i] = product(a[i], scale)
    else:
        for i in range(len(target)):
            target[i] = product(a[i], b[i])


@kernel
def add_sparse(target: Array, index: Indices, weights: Array, source: Array) -> None:
    """Add a matrix times `source`. `index` holds the starts of the matrix's rows, and then its entries' columns."""
    columns = index[len(target) + 1 :]
    for row in range(len(target)):
        total = 0.0
        for k in range(index[row], index[row + 1]):
            total += weights[k] * source[columns[k]]
        target[row] += total


@kernel
def add_sparse_transposed(target: Array, index: Indices, weights: Array, source: Array) -> None:
    columns = index[len(source) + 1 :]
    for row in range(len(source)):
        for k in range(index[row], index[row + 1]):
            target[columns[k]] += weights[k] * source[row]


@kernel
def add_convolution(target: Array, long: Array, short: Array) -> None:
    """Add to element i the sum over k of long[i + k] * short[-1 - k]."""
    for k in range(len(short)):
        scale = short[len(short) - 1 - k]
        if scale != 0:
            add_scaled(target, scale, long[k:])


@kernel
def add_spread(long: Array, adjoint: Array, short: Array) -> None:
    """Hand a convolution's adjoint back to its longer argument."""
    for k in range(len(short)):
        scale = short[len(short) - 1 - k]
        if scale != 0:
            add_scaled(long[k : k + len(adjoint)], scale, adjoint)


@kernel
def add_correlation(short: Array, adjoint: Array, long: Array) -> None:
    """Hand a convolution's adjoint back to its shorter argument."""
    for k in range(len(short)):
        short[len(short) - 1 - k] += dot(adjoint, long[k:])
