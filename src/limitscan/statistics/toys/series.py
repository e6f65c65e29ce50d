"""A series of toys: its key in the store, its seeds, its rule for failed fits, and how long it has to be."""

from collections.abc import Callable
from hashlib import sha256
from math import ceil, sqrt
from typing import TypeVar

import numpy as np

from limitscan.errors import FitError
from limitscan.model.spec import Array
from limitscan.statistics.toys.bank import ToyBank

Answer = TypeVar("Answer")

_VERSION = 5  # part of every chunk's key: raise it when chunks change
MOST_FAILED = 0.02  # of the toys: leaving out more could bias a result
FIRST_TOYS = 1000  # fewer would leave the outer bands, and the errors themselves, too rough
FIRST_ERROR = 0.02  # about what they give
_TRUSTED_TOYS = 2500  # a larger error from fewer rests on a handful of large weights, and is often too small


def most_toys(precision: float) -> int:
    """Return the cap: 62,500 toys at 2%, and never more than a million."""
    return int(min(max(25 / precision**2, 20_000), 1_000_000))


def share_of(found: int, toys: int) -> tuple[float, float]:
    """Return a probability and its error, from the number of toys that show something. Neither is ever 0 or 1.

    They are the mean (k + 1) / (n + 2) and the standard deviation of the posterior under a flat prior.
    """
    share = (found + 1) / (toys + 2)
    return share, sqrt(share * (1 - share) / (toys + 3))


class Toys:
    """Toys in chunks of `size`. `measure` draws one chunk and returns a row for each toy, with NaN where a fit failed.

    The random numbers follow from `seed`, `purpose` and the chunk's index alone, so that no last digit of a model
    changes them. `inputs` name all else that a chunk depends on.
    """

    def __init__(
        self,
        measure: Callable[..., Array],
        bank: ToyBank,
        *,
        size: int,
        seed: int,
        purpose: str,
        inputs: object,
    ) -> None:
        self._measure, self._bank, self.size, self._seed = measure, bank, size, [seed, *purpose.encode()]
        self._key = sha256(repr((_VERSION, size, seed, purpose, inputs)).encode()).hexdigest()
        self.fitted = self.failed = 0
        self.notes: list[str] = []

    def rng(self, index: int) -> np.random.Generator:
        return np.random.default_rng([*self._seed, index])

    def first(self, count: int, *, forecast: int = 0) -> Array:
        """Return the rows of the first toys, or raise `FitError` if too many failed."""
        needed, foreseen = ceil(count / self.size), ceil(max(count, forecast) / self.size)
        chunks = self._bank.chunks(self._key, lambda index: self._measure(self.rng(index)), needed, forecast=foreseen)
        rows = np.vstack(chunks)[:count]
        self._count(count, int(np.isnan(rows).any(axis=1).sum()))
        return rows

    def tallies(self, count: int) -> list[Array]:
        """Return chunks that hold only sums. `measure` also gets the index, and counts failures in a last column."""
        chunks = self._bank.chunks(
            self._key, lambda index: self._measure(self.rng(index), index), count, forecast=count
        )
        self._count(count * self.size, int(sum(chunk[:, -1].max() for chunk in chunks)))
        return chunks

    def _count(self, fitted: int, failed: int) -> None:
        self.fitted, self.failed = fitted, failed
        if failed > max(MOST_FAILED * fitted, 2):
            raise FitError(f"{failed} of {fitted} toys could not be fitted")

    def good(self, count: int) -> Array:
        """Do as `first`, without the failed toys."""
        rows = self.first(count)
        return rows[~np.isnan(rows).any(axis=1)]

    def until_precise(self, precision: float, estimate: Callable[[Array], tuple[Answer, float]]) -> Answer:
        """Return the first estimate whose relative error meets `precision`, or the one at the cap with a note.

        Each round's size follows from the round before, so the answer does not depend on what the bank holds.
        """
        chunks, cap = ceil(FIRST_TOYS / self.size), ceil(most_toys(precision) / self.size)
        forecast = min(cap, ceil(chunks * max(1, (FIRST_ERROR / precision) ** 2)))
        growth = 4  # the first round's error is too rough to base many times its cost on
        while True:
            answer, error = estimate(self.first(chunks * self.size, forecast=forecast * self.size))
            if error <= precision and (error <= FIRST_ERROR or self.fitted >= _TRUSTED_TOYS):
                return answer
            if chunks >= cap:
                self.notes.append(f"stopped at the cap of {self.fitted} toys, with a precision of {error:.2%}")
                return answer
            # A margin, so that the next round is usually the last. A median on a step can settle suddenly: hence 16.
            needed = 1.15 * chunks * (error / precision) ** 2 if error > precision else _TRUSTED_TOYS / self.size
            forecast = ceil(min(cap, needed))
            chunks, growth = min(forecast, growth * chunks), 16
