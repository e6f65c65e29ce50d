"""Where toys come from. A scan replaces the plain bank with one that stores chunks and shares them among jobs."""

from collections.abc import Callable

from limitscan.model.spec import Array


class ToyBank:
    """Makes each chunk of toys when it is first asked for, and keeps it in memory."""

    def __init__(self) -> None:
        self._made: dict[str, list[Array]] = {}

    def chunks(self, key: str, make: Callable[[int], Array], count: int, *, forecast: int) -> list[Array]:
        """Return chunks 0 to `count` - 1 of the series `key`.

        `make(index)` gives the same array whenever and wherever it is called, and `key` digests all that it depends on
        (the precision wanted is not part of that). `forecast` is how many chunks the caller expects to need in the
        end, for estimates of time. A method asks several times, for more chunks or for another series,
        and always in the same order.
        """
        made = self._made.setdefault(key, [])
        made.extend(make(index) for index in range(len(made), count))
        return made[:count]
