"""Sums of coefficients times basis functions, for a strip of cells or of samples at once (see `arrays.Terms`)."""

from limitscan.likelihood.arrays import LANES, Indices, Terms
from limitscan.likelihood.kernels.compiler import kernel
from limitscan.likelihood.kernels.lanes import in_lanes, repeated
from limitscan.model.spec import Array


@kernel
def pack(
    item_start: Indices,
    term_start: Indices,
    functions: Indices,
    given: Array,
    scratch: Indices,
    start: Indices,
    basis: Indices,
    packed: Array,
) -> None:
    """Fill the arrays of `Terms` from each sample's functions and coefficients, without terms that are 0 in a strip."""
    end_of, sample_of = scratch[0], scratch[1]  # by function: the term after its latest, and who used that last
    count, offset, depth = 0, 0, len(given)
    for sample in range(len(item_start) - 1):
        first, end = item_start[sample], item_start[sample + 1]
        own = functions[term_start[sample] : term_start[sample + 1]]
        for strip in range(first // LANES, (end + LANES - 1) // LANES):
            low, high = max(first, strip * LANES), min(end, (strip + 1) * LANES)
            for k in range(len(own)):
                function, source, size = own[k], offset + k * (end - first) - first, 0.0
                for layer in range(depth):
                    for item in range(low, high):
                        size += abs(given[layer, source + item])
                if size == 0:
                    continue
                if end_of[function] <= start[strip] or sample_of[function] == sample:
                    basis[count], count = function, count + 1
                    end_of[function] = count
                sample_of[function] = sample
                for layer in range(depth):
                    target = ((end_of[function] - 1) * depth + layer - strip) * LANES
                    for item in range(low, high):
                        packed[target + item] = given[layer, source + item]
            start[strip + 1] = count
        offset += len(own) * (end - first)


@kernel
def sum_terms(terms: Terms, basis: Array, sums: Array) -> None:
    coefficient, function = in_lanes(terms.coefficient), terms.basis
    for strip in range(len(terms.start) - 1):
        k, end = terms.start[strip], terms.start[strip + 1]
        a = b = c = d = repeated(0.0)  # so that no addition waits for the one before
        while k + 3 < end:
            a, b = a + coefficient[k] * basis[function[k]], b + coefficient[k + 1] * basis[function[k + 1]]
            c, d = c + coefficient[k + 2] * basis[function[k + 2]], d + coefficient[k + 3] * basis[function[k + 3]]
            k += 4
        while k < end:
            a, k = a + coefficient[k] * basis[function[k]], k + 1
        in_lanes(sums)[strip] = (a + b) + (c + d)


@kernel
def add_adjoints(terms: Terms, slopes: Array, adjoints: Array, by_function: Array) -> None:
    """Hand the items' adjoints back to the basis functions, lane by lane, through each term's `slopes`."""
    target, source, function = in_lanes(by_function), in_lanes(slopes), terms.basis
    for strip in range(len(terms.start) - 1):
        adjoint = in_lanes(adjoints)[strip]
        for k in range(terms.start[strip], terms.start[strip + 1]):
            target[function[k]] += adjoint * source[k]
