"""Stored results into the tables' rows, with those of failed points, of joint results and of `best_expected`."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from math import inf

from limitscan.config.methods import METHODS
from limitscan.pipeline.plan.manifest import Manifest, Wanted
from limitscan.pipeline.store.store import decode_result
from limitscan.results import Columns

Tables = dict[str, Columns]
_RANKED_BY = {"expected": 1, "sensitivity": 1, "cls_expected": 1, "expected_significance": -1}


class Gatherer:
    def __init__(self, manifest: Manifest, results: Mapping[str, bytes], failures: Mapping[str, str]) -> None:
        self._manifest, self._results, self._failures = manifest, results, failures
        self._joint_cells: dict[tuple[int | None, str, str], Columns] = {}

    def rows(self) -> Iterator[tuple[Wanted, Tables]]:
        """Yield what goes into the tables, in order of point, combination and method."""
        joint = [entry for wanted in self._manifest.joint_results() for entry in self._joint(wanted)]
        for _, at_point in groupby(self._manifest.point_results(), key=lambda wanted: wanted.point):
            found = {(wanted.combination, wanted.label): (wanted, self._tables(wanted)) for wanted in at_point}
            for combination in self._manifest.presentation.combinations:
                for label in self._manifest.methods:
                    members = self._manifest.best_expected.get(combination)
                    if members is None and (combination, label) in found:
                        yield self._with_joint_cells(*found[combination, label])
                    elif members and (rivals := [found[name, label] for name in members if (name, label) in found]):
                        yield from self._best(combination, rivals)
        yield from joint

    def _main_table(self, wanted: Wanted) -> str:
        return METHODS[self._manifest.methods[wanted.label].spec.name].table

    def _tables(self, wanted: Wanted) -> Tables:
        if wanted.key in self._results:
            return decode_result(self._results[wanted.key]).tables
        return self._failed(wanted, self._failures[wanted.key])

    def _failed(self, wanted: Wanted, message: str) -> Tables:
        settings = self._manifest.methods[wanted.label].spec.settings
        level = {"cl": [settings["cl"]]} if isinstance(settings.get("cl"), float) else {}
        return {self._main_table(wanted): {**level, "status": ["failed"], "message": [message]}}

    def _joint(self, wanted: Wanted) -> Iterator[tuple[Wanted, Tables]]:
        """Yield a joint result's own rows, and put by the cells that join its points' rows."""
        points = self._manifest.points_of(wanted.combination, wanted.label)
        if wanted.key not in self._results:
            # The points of a region over axes have no result but the joint one.
            for point in points if self._manifest.methods[wanted.label].spec.settings.get("axes") else ():
                (cells,) = self._failed(wanted, self._failures[wanted.key]).values()
                self._joint_cells[point, wanted.combination, wanted.label] = cells
            return
        for name, columns in decode_result(self._results[wanted.key]).tables.items():
            if "point" not in columns:
                yield wanted, {name: columns}
                continue
            for row, position in enumerate(columns.pop("point")):
                cells = {column: [values[row]] for column, values in columns.items()}
                if name == self._main_table(wanted):
                    self._joint_cells[points[position], wanted.combination, wanted.label] = cells
                else:
                    yield wanted._replace(point=points[position]), {name: cells}

    def _with_joint_cells(self, wanted: Wanted, tables: Tables) -> tuple[Wanted, Tables]:
        if cells := self._joint_cells.get(wanted[:3]):
            name = self._main_table(wanted)
            tables = tables | {name: tables[name] | cells}
        return wanted, tables

    def _best(self, combination: str, rivals: list[tuple[Wanted, Tables]]) -> Iterator[tuple[Wanted, Tables]]:
        """Yield the row of the most sensitive rival, if anything ranks them. If one has failed, nobody knows which."""
        name = self._main_table(rivals[0][0])
        for wanted, _ in rivals:
            if wanted.key not in self._results:
                message = f"{wanted.combination}: {self._failures[wanted.key]}"
                yield wanted._replace(combination=combination), self._failed(wanted, message)
                return
        wanted, tables = min(rivals, key=lambda rival: _insensitivity(rival[1][name]))
        if any(own[name].get(column, [None])[0] is not None for _, own in rivals for column in _RANKED_BY):
            yield wanted._replace(combination=combination), {name: tables[name] | {"chosen": [wanted.combination]}}


def _insensitivity(row: Columns) -> list[float]:
    """Return what ranks rivals. The data play no part in it."""
    ranks = [(row.get(name, [None])[0], sign) for name, sign in _RANKED_BY.items()]
    return [inf if value is None else sign * value for value, sign in ranks]
