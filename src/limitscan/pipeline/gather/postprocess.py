"""The end of a run: the tables from the store, the figures from the tables, and all of them moved into place."""

import multiprocessing
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import msgspec

from limitscan.outputs.presentation import FORMAT_VERSION, SUMMARY_FILE, read_summary
from limitscan.pipeline.plan.jobs import Round
from limitscan.pipeline.plan.manifest import Manifest, Wanted
from limitscan.pipeline.plan.rounds import failures_after, manifest_of
from limitscan.pipeline.plan.status import listing
from limitscan.pipeline.processes import end_with_parent
from limitscan.pipeline.store.folder import Folder, write_atomically
from limitscan.pipeline.store.publish import Publisher
from limitscan.pipeline.store.store import Store

UNFINISHED = "not computed, because a job was stopped"


def publish(folder: Folder, last: Round, *, cores: int = 1) -> None:
    """Publish what the store holds after this round. A result that no job came to counts as failed."""
    manifest, store, publisher = manifest_of(folder, last), Store(folder.store), Publisher(folder)
    if last.tried:
        store.results.compact()
        store.toys.compact()
    results, wanted, reasons = store.results.read(), manifest.results(), failures_after(folder, last)
    failures = {one.key: reasons.get(one.key, UNFINISHED) for one in wanted if one.key not in results}
    write_atomically(folder.manifest, manifest.encode())
    write_atomically(folder.failures, msgspec.json.encode(reasons))
    stamp, lines, trouble = manifest.stamp(wanted, failures), [], []
    if last.cut_short or not publisher.is_current(stamp):
        from limitscan.pipeline.gather.tables import write_tables

        folder.discard(folder.staging)
        files = write_tables(manifest, results, failures, folder.staging)
        del results
        try:
            files += make_figures(folder.staging, cores)
        except OSError:
            raise
        except Exception:  # a figure's fault must not hold back the tables
            trouble = ["The tables are written, but not the figures:", traceback.format_exc()]
            (folder.staging / "report.html").write_text("<p>The figures could not be drawn.", encoding="utf-8")
            files.append(Path("report.html"))
        for path in publisher.publish(files, "" if trouble or last.cut_short else stamp):
            lines.append(f"A file that limitscan did not write was in the way. It is now {path}.")
        folder.discard(folder.staging)
    if failed := [(one, failures[one.key]) for one in wanted if one.key in failures]:
        trouble.append(f"{len(failed):,} of the results failed, and the next run will try them again:")
        trouble += listing(manifest, failed, limit=5)
    trouble += filter(None, [last.cut_short])
    tried = set(last.tried) - failures.keys()
    computed = [one for one in wanted if one.key in tried]
    publisher.write_run_file(facts(manifest, len(wanted), computed, [one for one, _ in failed]))
    write_atomically(folder.closing, _encoded([*lines, closing_lines(folder, manifest, trouble)]))
    write_atomically(folder.trouble, _encoded(trouble))


def make_figures(folder: Path, cores: int) -> list[Path]:
    from limitscan.outputs.write import write_outputs

    if cores == 1:
        return write_outputs(folder)
    with ProcessPoolExecutor(cores - 1, multiprocessing.get_context("fork"), end_with_parent) as pool:
        return write_outputs(folder, pool, cores - 1)


def _encoded(lines: list[str]) -> bytes:
    return "\n".join(lines).encode(errors="replace")


def facts(manifest: Manifest, results: int, computed: list[Wanted], failed: list[Wanted]) -> dict[str, Any]:
    """Return the content of run.json."""
    provenance = manifest.presentation.provenance
    return {
        "format": FORMAT_VERSION,
        "name": manifest.presentation.name,
        "points": manifest.n_points,
        "computed": len({wanted.point for wanted in computed} - {None}),
        "failed": len({wanted.point for wanted in failed}),
        "results": results,
        "computed_by_method": dict.fromkeys(manifest.methods, 0) | Counter(wanted.label for wanted in computed),
        "versions": provenance.versions,
        "inputs": provenance.inputs,
    }


def closing_lines(folder: Folder, manifest: Manifest, trouble: list[str]) -> str:
    lines = [read_summary(folder.root).rstrip()] if (folder.root / SUMMARY_FILE).exists() else []
    if manifest.presentation.blind and (leftovers := Publisher(folder).leftovers()):
        lines.append("The scan is blind, but these files of earlier runs may hold observed results. Remove them:")
        lines += [f"  {path}" for path in leftovers]
    return "\n".join([*lines, *trouble, f"Results are in {folder.root}"])
