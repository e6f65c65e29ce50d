"""A bank that keeps its toys in the store, and stops a method whose toys are better shared among jobs."""

from collections.abc import Callable, Iterable
from time import perf_counter

from limitscan.model.spec import Array
from limitscan.pipeline.plan.jobs import Deferral, Task
from limitscan.pipeline.store.store import Store
from limitscan.statistics.toys.bank import ToyBank

SAVE_EVERY = 1.0  # seconds of work
WORTH_SAVING = 0.05  # seconds: a result's toys that took less are made again about as fast as they would be stored


class Deferred(BaseException):
    """Stops a method whose toys would take too long. It is no `Exception`, so that no method takes it for a failure."""

    def __init__(self, deferral: Deferral) -> None:
        self.deferral = deferral


class ShareMade(BaseException):
    """Stops a method that was run only for a share of its toys."""


class StoredBank(ToyBank):
    """The toys of one result. A chunk is the same whoever made it, so the result does not depend on what is stored."""

    def __init__(self, store: Store, task: Task, after_chunk: Callable[[], None]) -> None:
        self._store = store
        self._task = task
        self._after_chunk = after_chunk
        self.series: dict[str, dict[int, Array]] = {}
        self.chunks_made = 0
        self._times: dict[str, list[float]] = {}
        self._unsaved: dict[str, dict[int, Array]] = {}
        self._seconds = self._seconds_saved = 0.0  # spent on toys
        self._started = perf_counter()
        self._handed: dict[str, tuple[float, int]] = {}  # when the method last got a series, and how many chunks

    def chunks(self, key: str, make: Callable[[int], Array], count: int, *, forecast: int) -> list[Array]:
        if key not in self.series:
            self.series[key] = self._store.chunks(key)
        held = self.series[key]
        if (share := self._task.share) and share.series == key:
            for index in self._missing(key, share.missing):
                self._make(key, make, index)
            raise ShareMade
        since, used = self._handed.get(key, (perf_counter(), 1))
        seconds_to_use = (perf_counter() - since) / used
        for index in self._missing(key, range(count)):
            self._defer_if_costly(key, count, forecast, seconds_to_use)
            self._make(key, make, index)
        self._handed[key] = perf_counter(), count
        return [held[index] for index in range(count)]

    def _missing(self, key: str, indices: Iterable[int]) -> list[int]:
        return [index for index in indices if index not in self.series[key]]

    def _make(self, key: str, make: Callable[[int], Array], index: int) -> None:
        start = perf_counter()
        chunk = make(index)
        seconds = perf_counter() - start
        chunk.flags.writeable = False  # as it is when it comes from the store
        self.series[key][index] = self._unsaved.setdefault(key, {})[index] = chunk
        self._times.setdefault(key, []).append(seconds)
        self._seconds += seconds
        self.chunks_made += 1
        if self._seconds - self._seconds_saved >= SAVE_EVERY:
            self.save()
        self._after_chunk()

    def _defer_if_costly(self, key: str, count: int, forecast: int, seconds_to_use: float) -> None:
        """`seconds_to_use` is what a chunk costs the method once it is made: for a small model, as much again."""
        held, times = self.series[key], self._times.get(key)
        # A first chunk may include loading the kernels, so it takes two to tell the pace.
        if not times or len(times) < 2:
            return
        seconds_each = (sum(times) - times[0]) / (len(times) - 1)
        replay = perf_counter() - self._started - self._seconds
        if (count - len(held)) * seconds_each > self._task.timeout + replay:
            megabytes = count * next(iter(held.values())).nbytes / 1e6
            later = max(forecast - count, 0) * seconds_each + max(forecast, count) * seconds_to_use
            raise Deferred(Deferral(key, self._missing(key, range(count)), seconds_each, replay, megabytes, later))

    def save(self, *, finished: bool = False) -> None:
        unsaved, self._unsaved, self._seconds_saved = self._unsaved, {}, self._seconds
        if unsaved and (not finished or self._seconds >= WORTH_SAVING):
            self._store.add_chunks(self._task.models[0], unsaved)
