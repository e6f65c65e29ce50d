"""The lines that end a run."""

from limitscan.outputs.presentation import SUMMARY_FILE, read_summary
from limitscan.pipeline.publish import Publisher
from limitscan.pipeline.run import Run
from limitscan.pipeline.status import listing


def closing_lines(run: Run) -> str:
    lines = [read_summary(run.folder.root).rstrip()] if (run.folder.root / SUMMARY_FILE).exists() else []
    if failed := run.failed():
        lines.append(f"{len(failed):,} of the results failed, and the next run will try them again:")
        lines += listing(run.state.catalogue, [(wanted, run.failures[wanted.key]) for wanted in failed], limit=5)
    if run.state.catalogue.presentation.blind and (leftovers := Publisher(run.folder).leftovers()):
        lines.append("The scan is blind, but these files of earlier runs may hold observed results. Remove them:")
        lines += [f"  {run.folder.show(path)}" for path in leftovers]
    return "\n".join([*lines, f"Results are in {run.folder.shown}"])
