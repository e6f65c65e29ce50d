"""The end of a run: the tables from the store, the figures from the tables, and all of them moved into place."""

import multiprocessing
import traceback
from collections import Counter
from collections.abc import Container
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import msgspec

from limitscan.outputs.presentation import FORMAT_VERSION, SUMMARY_FILE, read_summary
from limitscan.pipeline.plan.jobs import Round
from limitscan.pipeline.plan.manifest import Manifest, Wanted
from limitscan.pipeline.plan.rounds import failures_after, manifest_of
from limitscan.pipeline.plan.status import listing
from limitscan.pipeline.processes import end_with_parent
from limitscan.pipeline.store.folder import Folder, write_atomically
from limitscan.pipeline.store.publish import RUN_FILE, Publisher
from limitscan.pipeline.store.store import Store

UNFINISHED = "not computed, because a job was stopped"


def publish(folder: Folder, last: Round, *, cores: int = 1, only_stage: bool = False) -> None:
    """Publish what the store holds after this round. A result that no job came to counts as failed.

    The files are first made in the staging folder. Another process may have done so already, with `only_stage`.
    """
    manifest, store, reasons = manifest_of(folder, last), Store(folder.store), failures_after(folder, last)
    wanted = manifest.results()
    with folder.staging_lock.acquire(poll_interval=0.01):
        store.results.compact()
        store.toys.compact()
        results, publisher = store.results.read(), Publisher(folder)
        failures = {one.key: reasons.get(one.key, UNFINISHED) for one in wanted if one.key not in results}
        stamp, lines, trouble = manifest.stamp(wanted, failures), [], []
        staged, is_due = folder.staging / stamp, last.cut_short or not publisher.is_current(stamp)
        if is_due and not staged.exists():
            from limitscan.pipeline.gather.tables import write_tables

            folder.discard(folder.staging)
            write_tables(manifest, results, failures, folder.staging)
            del results
            write_atomically(staged, msgspec.json.encode(make_figures(folder.staging, min(cores, 4))))
        if only_stage:
            return
        write_atomically(folder.manifest, manifest.encode())
        write_atomically(folder.failures, msgspec.json.encode(reasons))
        if is_due:
            trouble = msgspec.json.decode(staged.read_bytes())
            staged.unlink()
            for path in publisher.publish("" if trouble or last.cut_short else stamp):
                lines.append(f"A file that limitscan did not write was in the way. It is now {path}.")
    if failed := [(one, failures[one.key]) for one in wanted if one.key in failures]:
        trouble.append(f"{len(failed):,} of the results failed, and the next run will try them again:")
        trouble += listing(manifest, failed, limit=5)
    trouble += filter(None, [last.cut_short])
    write_run_file(folder, manifest, wanted, set(last.tried) - failures.keys(), failures)
    for path, text in ((folder.closing, [*lines, closing_lines(folder, manifest, trouble)]), (folder.trouble, trouble)):
        write_atomically(path, "\n".join(text).encode(errors="replace"))


def make_figures(folder: Path, cores: int) -> list[str]:
    """Write the figures and documents. Return what went wrong, if that should not hold back the tables."""
    from limitscan.outputs.write import write_outputs

    try:
        with ProcessPoolExecutor(max(cores - 1, 1), multiprocessing.get_context("fork"), end_with_parent) as pool:
            write_outputs(folder, pool, cores - 1)
    except OSError:
        raise
    except Exception:
        (folder / "report.html").write_text("<p>The figures could not be drawn.", encoding="utf-8")
        return ["The tables are written, but not the figures:", traceback.format_exc()]
    return []


def write_run_file(
    folder: Folder, manifest: Manifest, wanted: list[Wanted], new: Container[str] = (), failures: Container[str] = ()
) -> None:
    computed = [one for one in wanted if one.key in new]
    facts = {
        "format": FORMAT_VERSION,
        "name": manifest.presentation.name,
        "points": manifest.n_points,
        "computed": len({one.point for one in computed} - {None}),
        "failed": len({one.point for one in wanted if one.key in failures}),
        "results": len(wanted),
        "computed_by_method": dict.fromkeys(manifest.methods, 0) | Counter(one.label for one in computed),
        "versions": manifest.presentation.provenance.versions,
        "inputs": manifest.presentation.provenance.inputs,
        "files": Publisher(folder).written.files,
    }
    content = msgspec.json.format(msgspec.json.encode(facts)) + b"\n"
    write_atomically(folder.root / RUN_FILE, content, scratch=folder.private)


def closing_lines(folder: Folder, manifest: Manifest, trouble: list[str]) -> str:
    lines = [read_summary(folder.root).rstrip()] if (folder.root / SUMMARY_FILE).exists() else []
    if manifest.presentation.blind and (leftovers := Publisher(folder).leftovers()):
        lines.append("The scan is blind, but these files of earlier runs may hold observed results. Remove them:")
        lines += [f"  {path}" for path in leftovers]
    return "\n".join([*lines, *trouble, f"Results are in {folder.root}"])
