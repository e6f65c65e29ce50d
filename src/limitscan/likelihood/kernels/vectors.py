"""Vector arithmetic, as loops that allocate nothing and that the compiler vectorises."""

from limitscan.likelihood.arrays import LANES, QUEUE, Hessian, Indices
from limitscan.likelihood.kernels.compiler import inline, kernel
from limitscan.model.spec import Array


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
def _product(a: float, b: float) -> float:
    """0 times anything is 0: the branch of a condition that is not taken may be undefined."""
    return a * b if (a != 0) & (b != 0) else 0.0


@kernel
def _add_vector_product(target: Array, a: Array, b: Array) -> None:
    if len(a) < len(b):
        a, b = b, a
    total, scale = 0.0, b[0]
    if len(a) == 1:
        for i in range(len(target)):
            target[i] += _product(a[0], scale)
    elif len(target) == 1:
        if len(b) == 1:
            for i in range(len(a)):
                total += _product(a[i], scale)
        else:
            for i in range(len(a)):
                total += _product(a[i], b[i])
        target[0] += total
    elif len(b) == 1:
        for i in range(len(a)):
            target[i] += _product(a[i], scale)
    else:
        for i in range(len(a)):
            target[i] += _product(a[i], b[i])


@inline
def add_product(target: Array, a: Array, b: Array) -> None:
    """Add a * b. A factor of length 1 goes with every element, and a target of length 1 gets the sum."""
    if len(target) + len(a) + len(b) == 3:
        target[0] += _product(a[0], b[0])
    else:
        _add_vector_product(target, a, b)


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


@inline
def add_symmetric(lower: Array, i: int, j: int, value: float) -> None:
    """Add `value` at (i, j) and at (j, i) of a matrix that is held as its lower triangle."""
    lower[max(i, j), min(i, j)] += 2 * value if i == j else value


@kernel
def _add_outer_products(lower: Array, left: Array, right: Array) -> None:
    for i in range(len(lower)):
        size = 0.0
        for k in range(QUEUE):
            size += abs(left[k, i])
        if size == 0:  # most parameters touch few channels
            continue
        # Scalars, so that the compiler need not fear that `lower` overwrites them.
        a, b, c, d = left[0, i], left[1, i], left[2, i], left[3, i]
        e, f, g, h = left[4, i], left[5, i], left[6, i], left[7, i]
        for j in range((i // LANES + 1) * LANES):
            first = a * right[0, j] + b * right[1, j] + c * right[2, j] + d * right[3, j]
            lower[i, j] += first + e * right[4, j] + f * right[5, j] + g * right[6, j] + h * right[7, j]


@inline
def add_outer(hessian: Hessian, scale: float, left: Array, right: Array) -> None:
    """Queue scale * left * right^T for the dense block. Adding several at once reads that block less often."""
    if scale == 0:
        return
    position = hessian.queue_length[0]
    set_scaled(hessian.queue_left[position], scale, left)
    set_scaled(hessian.queue_right[position], 1.0, right)
    hessian.queue_length[0] = (position + 1) % QUEUE
    if position + 1 == QUEUE:
        _add_outer_products(hessian.dense, hessian.queue_left, hessian.queue_right)


@inline
def flush_outer(hessian: Hessian) -> None:
    """Add what is queued to the dense block."""
    if hessian.queue_length[0] > 0:
        for position in range(hessian.queue_length[0], QUEUE):
            fill(hessian.queue_left[position], 0.0)
            fill(hessian.queue_right[position], 0.0)
        _add_outer_products(hessian.dense, hessian.queue_left, hessian.queue_right)
        hessian.queue_length[0] = 0
