"""What the outputs need to know beyond a run's tables. Cheap to import."""

from pathlib import Path
from typing import Any, TypeAlias

import msgspec

# Raise this when the store, the tables' columns or run.json change in a way that an older reader would misread.
FORMAT_VERSION = 1
TABLE_METADATA = {"limitscan_format": str(FORMAT_VERSION)}
PRESENTATION_FILE = "presentation.json"
SUMMARY_FILE = "summary.txt"

PerPoint: TypeAlias = list[float | None]  # in the order of `Presentation.points`; None where there is no value


class Quantity(msgspec.Struct, frozen=True):
    """What μ = 1 stands for: a limit on μ becomes reference × μ^(1/power)."""

    reference: PerPoint
    unit: str = ""
    label: str = ""
    power: float = 1.0


class Theory(msgspec.Struct, frozen=True):
    """A prediction and its ±1σ band, in the unit of the quantity, or of μ if there is none."""

    values: PerPoint
    low: PerPoint | None = None
    high: PerPoint | None = None


class Provenance(msgspec.Struct, frozen=True):
    """Where the results came from. It is published, so nothing in it may depend on blinded data."""

    config: dict[str, Any] = {}
    inputs: dict[str, str] = {}  # a file's path relative to the config, and its digest
    versions: dict[str, str] = {}


class Presentation(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    axes: list[str]
    points: dict[str, list[Any]]  # a column for each axis, then one for each derived coordinate
    combinations: list[str]
    methods: dict[str, dict[str, Any]]  # by label: `method`, and its settings
    added: list[int] = []  # the positions of the points that refinement has added
    refine: dict[str, Any] | None = None  # the config's `refine`
    blind: bool = False
    quantity: Quantity | None = None
    theories: dict[str, Theory] = {}
    figures: dict[str, Any] = {}  # the config's `figures`
    earlier: dict[str, dict[str, PerPoint]] = {}  # the columns of each curve under `figures.earlier`
    notes: list[str] = []  # on input that is valid, but may be a slip
    ingredients: list[str] = []  # the formats and techniques in the models that have papers to cite
    provenance: Provenance = Provenance()

    def encode(self) -> bytes:
        return msgspec.json.encode(self)


def read_presentation(folder: Path) -> Presentation:
    return msgspec.json.decode((folder / PRESENTATION_FILE).read_bytes(), type=Presentation)


def read_summary(folder: Path) -> str:
    """Return the few lines that close a run: its limits and what they exclude."""
    return (folder / SUMMARY_FILE).read_text(encoding="utf-8")
