"""What a config asks for, as digests. A run remembers it, so that the next one parses nothing if nothing changed."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, json, msgpack

import limitscan
from limitscan.outputs.presentation import Presentation
from limitscan.pipeline.plan.jobs import MethodSpec

_LIBRARIES = {
    *("numpy", "scipy", "numba", "snakemake", "pandas", "pyarrow", "uproot", "pyyaml", "pydantic", "jsonpatch"),
    *("matplotlib", "contourpy", "mplhep", "mplhep_data", "fonttools", "pypdfium2", "pillow", "jinja2"),
}
_encode_sorted = msgpack.Encoder(order="sorted").encode


def digest_of(*parts: Any) -> str:
    return sha256(_encode_sorted(parts)).hexdigest()[:32]


@cache
def library_versions() -> dict[str, str]:
    """Return the libraries' versions. The names of their folders of metadata hold them, and are quick to list."""
    names = (path.stem.lower().partition("-") for folder in sys.path for path in Path(folder).glob("*.dist-info"))
    return dict(reversed([(name, version) for name, _, version in names if name in _LIBRARIES]))


@cache
def code_digest() -> str:
    """Return a digest of limitscan and its libraries: another version may read the files or draw otherwise."""
    package = Path(limitscan.__file__).parent
    files = sorted(path for path in package.rglob("*.*") if "__pycache__" not in path.parts and path.is_file())
    return digest_of([path.read_bytes() for path in files], sys.version, library_versions())


class MethodEntry(Struct, frozen=True):
    spec: MethodSpec
    digest: str  # of the name, the version and the settings that a result depends on
    joint: bool
    points: frozenset[int] | None  # if it runs on chosen points only


class Wanted(NamedTuple):
    """A result that the config asks for. A joint result has no `point`."""

    point: int | None
    combination: str
    label: str
    key: str


class Manifest(Struct, frozen=True, kw_only=True):
    code: str
    config_file: bytes
    files: dict[bytes, str]  # every input's path from the config's folder, and its digest
    patterns: dict[bytes, str]  # every file pattern, and a digest of what it matched
    presentation: Presentation
    models: dict[str, list[str | None]]  # by combination and point: the model's digest, if it has that point
    best_expected: dict[str, list[str]]
    methods: dict[str, MethodEntry]  # by label
    points_per_job: int | None
    minutes_per_job: float
    place: bytes = b""  # what the paths in `files` were found from: the config's folder, and the home
    volatile: bool = False  # whether a user's function may give other values though no file has changed
    added: list[dict[str, str]] = []  # the points of `refine`
    read_by: str = ""  # the run that made it

    def encode(self) -> bytes:
        content = msgpack.encode(self)
        return sha256(content).digest() + content

    def stamp(self, wanted: list[Wanted], failures: Mapping[str, str]) -> str:
        """Return a digest of all that the published files are made from."""
        return digest_of(self.code, json.encode((self.presentation, self.best_expected)), wanted, failures)

    @property
    def n_points(self) -> int:
        return len(next(iter(self.models.values())))

    def coordinates(self, point: int) -> dict[str, Any]:
        return {axis: self.presentation.points[axis][point] for axis in self.presentation.axes}

    def describe(self, wanted: Wanted) -> str:
        """Return a result's name for people: `mass 750, combination ee, cls`."""
        where = self.coordinates(wanted.point).items() if wanted.point is not None else [("all", "points")]
        parts = [f"{axis} {value if isinstance(value, str) else format(value, '.10g')}" for axis, value in where]
        if len(self.models) > 1:
            parts.append(f"combination {wanted.combination}")
        return ", ".join([*parts, wanted.label])

    def points_of(self, combination: str, label: str) -> list[int]:
        chosen = self.methods[label].points
        digests = enumerate(self.models[combination])
        return [point for point, digest in digests if digest and (chosen is None or point in chosen)]

    def models_of(self, wanted: Wanted) -> list[str]:
        points = self.points_of(wanted.combination, wanted.label) if wanted.point is None else [wanted.point]
        return [self.models[wanted.combination][point] or "" for point in points]

    def point_results(self) -> Iterator[Wanted]:
        """Yield the results of single points, in order of point."""
        for point in range(self.n_points):
            for combination, digests in self.models.items():
                for label, entry in self.methods.items():
                    if (digest := digests[point]) and (entry.points is None or point in entry.points):
                        yield Wanted(point, combination, label, digest_of(digest, entry.digest))

    def joint_results(self) -> Iterator[Wanted]:
        for combination, digests in self.models.items():
            for label, entry in self.methods.items():
                if entry.joint and (points := self.points_of(combination, label)):
                    members = [(digests[point], self.coordinates(point)) for point in points]
                    yield Wanted(None, combination, label, digest_of(members, entry.digest))

    def results(self) -> list[Wanted]:
        return [*self.point_results(), *self.joint_results()]


def recall(path: Path, *, checked: bool = True) -> Manifest | None:
    """Return a stored manifest, unless it is damaged or this version cannot read it."""
    with suppress(OSError, ValueError):
        content = path.read_bytes()
        if not checked or sha256(content[32:]).digest() == content[:32]:
            return msgpack.decode(content[32:] if checked else content, type=Manifest)
    return None
