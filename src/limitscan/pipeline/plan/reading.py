"""A config into a manifest and its models."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from math import isnan
from pathlib import Path
from platform import python_version
from typing import TYPE_CHECKING, Any

from limitscan import __version__
from limitscan.config.caps import MAX_CONFIG_BYTES
from limitscan.config.document import parse_yaml, spelling
from limitscan.config.figures import matching_points
from limitscan.config.methods import METHODS
from limitscan.errors import InputError, located
from limitscan.inputs.files.sources import Sources, matches, plain_stem
from limitscan.model import codec
from limitscan.model.spec import Model
from limitscan.outputs.presentation import PerPoint, Presentation, Provenance, Quantity, Theory
from limitscan.pipeline.plan.jobs import MethodSpec
from limitscan.pipeline.plan.manifest import Manifest, MethodEntry, code_digest, digest_of, library_versions
from limitscan.pipeline.store.folder import digest_of_file

if TYPE_CHECKING:
    from limitscan.inputs.scan import Scan


class ConfigReader:
    """Reads no more than it is asked for: a run with nothing to do needs the name and the files' digests at most."""

    def __init__(self, config: Path) -> None:
        self.path = config.absolute()
        self._sources = Sources(self.path.parent)
        self._place = os.fsencode(f"{self.path.parent}\0{os.path.expanduser('~')}")  # noqa: PTH111 (needs no home)

    @cached_property
    def document(self) -> Any:
        text = self._sources.text(self.path, MAX_CONFIG_BYTES)
        with located(self.path.name):
            return parse_yaml(text)

    def name(self) -> str:
        given = self.document.get("name") if isinstance(self.document, dict) else None
        return ("" if given is None else spelling(given).strip()) or plain_stem(self.path)

    def reads_as(self, manifest: Manifest) -> bool:
        """Whether unchanged files give that manifest again. From another place, a path may lead to another file."""
        return manifest.code == code_digest() and manifest.place == self._place and not manifest.volatile

    def changed_since(self, manifest: Manifest) -> list[str]:
        """Return the files and patterns that are no longer as they were when the manifest was made."""
        folder = self._sources.folder
        changed = [
            name for name, digest in manifest.files.items() if digest_of_file(folder / os.fsdecode(name)) != digest
        ]
        changed += [
            pattern
            for pattern, digest in manifest.patterns.items()
            if _matches_digest(matches(folder, os.fsdecode(pattern))) != digest
        ]
        if manifest.config_file != os.fsencode(self.path.name):
            changed = [os.fsencode(self.path.name)]
        return [name.decode(errors="replace") for name in changed]

    def read(self, added: Sequence[Mapping[str, str]] = ()) -> tuple[Manifest, dict[str, Model]]:
        """Build and check every model. Return the manifest, and the models by digest."""
        from limitscan.inputs.ingredients import ingredients
        from limitscan.inputs.scan import Scan

        sources, document = self._sources, self.document
        with located(self.path.name):
            scan = Scan(document, sources, self.path, added)
            methods = {label: _method_entry(scan, label) for label in scan.methods}
        models: dict[str, Model] = {}
        digests: dict[str, list[str | None]] = {name: [None] * len(scan.points) for name in scan.combinations}
        for position, point in enumerate(scan.points):
            for name in scan.combinations:
                if scan.has(name, point):
                    model = scan.model_at(point, name)
                    digests[name][position] = digest = codec.digest(model)
                    models[digest] = model
        manifest = Manifest(
            code=code_digest(),
            config_file=os.fsencode(self.path.name),
            files={os.fsencode(sources.label(path)): digest for path, digest in sources.files.items()},
            patterns={os.fsencode(pattern): _matches_digest(found) for (_, pattern), found in sources.patterns.items()},
            presentation=_presentation(scan, methods, ingredients(scan.config, models.values())),
            models=digests,
            best_expected={name: list(members) for name, members in scan.best_expected.items()},
            methods=methods,
            points_per_job=scan.config.cluster.points_per_job,
            minutes_per_job=scan.config.cluster.minutes_per_job,
            place=self._place,
            volatile=sources.is_volatile,
            added=[dict(point) for point in added],
        )
        sources.memo.clear()
        return manifest, models


def _matches_digest(names: list[str]) -> str:
    return digest_of([os.fsencode(name) for name in names])


def _method_entry(scan: "Scan", label: str) -> MethodEntry:
    name, settings = scan.methods[label]
    method, values = METHODS[name], settings.model_dump(mode="json")
    # `at` says where a method runs, not what it computes.
    digest = digest_of(name, method.version, {key: value for key, value in values.items() if key != "at"})
    chosen: set[int] = set()
    for choice in values.get("at") or ():
        if not (found := choice.keys() <= scan.columns.keys() and matching_points(choice, scan.columns)):
            where = ", ".join(f"{axis} {value}" for axis, value in choice.items())
            with located(f"methods.{label}.at"):
                raise InputError(f"the scan has no point with {where}. `limitscan check` lists its axes.")
        chosen.update(found)
    return MethodEntry(MethodSpec(name, values), digest, method.joint(settings), frozenset(chosen) or None)


def _per_point(values: Any) -> PerPoint:
    return [None if isnan(value) else value for value in values.tolist()]


def _presentation(scan: "Scan", methods: dict[str, MethodEntry], ingredients: list[str]) -> Presentation:
    config, quantity = scan.config, None
    if config.quantity and scan.reference is not None:
        unit, label = config.quantity.unit or "", config.quantity.label or ""
        quantity = Quantity(_per_point(scan.reference), unit, label, config.quantity.power)
    theories = {
        name: Theory(_per_point(curve.values), *(None if edge is None else _per_point(edge) for edge in curve[1:]))
        for name, curve in scan.theories.items()
    }
    versions = {"limitscan": __version__, "python": python_version()}
    versions |= {name: library_versions().get(name, "") for name in ("numpy", "scipy", "numba", "snakemake")}
    return Presentation(
        name=scan.name,
        axes=list(scan.axes),
        points=scan.columns,
        combinations=list(dict.fromkeys([*config.combinations, *scan.combinations])),
        methods={label: {"method": entry.spec.name, **entry.spec.settings} for label, entry in methods.items()},
        blind=scan.is_blind,
        quantity=quantity,
        theories=theories,
        figures=config.figures.model_dump(mode="json", exclude_unset=True),
        earlier={label: {name: list(values) for name, values in xy.items()} for label, xy in scan.earlier.items()},
        added=scan.added,
        notes=scan.notes,
        ingredients=ingredients,
        refine=config.refine.model_dump() if config.refine else None,
        provenance=Provenance(scan.public_config(), scan.public_digests(), versions),
    )
