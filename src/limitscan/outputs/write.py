"""Write everything that follows from a run's tables."""

from pathlib import Path

from limitscan.outputs.presentation import SUMMARY_FILE, read_presentation


def write_outputs(folder: Path) -> list[Path]:
    """Write the outputs of the run in `folder`, and return their paths relative to it."""
    (folder / SUMMARY_FILE).write_text(f"{read_presentation(folder).name}\n", encoding="utf-8")
    return [Path(SUMMARY_FILE)]
