"""Write everything that follows from a run's tables."""

from collections.abc import Iterator
from concurrent.futures import Executor
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from limitscan.config.figures import Figures
from limitscan.outputs.documents.citations.text import BIBTEX_FILE, bibtex, citation_lines
from limitscan.outputs.documents.citations.used import cited
from limitscan.outputs.documents.hepdata import submission
from limitscan.outputs.documents.latex import latex_tables, region_tables, yield_tables
from limitscan.outputs.documents.report import report, template
from limitscan.outputs.documents.summary.whole import summary
from limitscan.outputs.exclusions.table import exclusion_table
from limitscan.outputs.figures.drawing.files import draw_sample, render
from limitscan.outputs.figures.kinds import all_plots
from limitscan.outputs.findings import Findings
from limitscan.outputs.presentation import SUMMARY_FILE, TABLE_METADATA
from limitscan.outputs.results import read_regions
from limitscan.outputs.run import FinishedRun

Drawn: TypeAlias = dict[str, dict[str, bytes]]  # by the figure's name, and then by format


def warm_up() -> None:
    """Load all that `write_outputs` loads on first use. No tables are needed yet.

    Matplotlib's style is global, so no other thread may draw meanwhile.
    """
    draw_sample(Figures())
    template()
    import_module("scipy.interpolate")


def write_outputs(folder: Path, pool: Executor | None = None, helpers: int = 0) -> list[Path]:
    """Write the outputs of the run in `folder`, which no one else reads yet, and return their paths within it.

    The figures are shared with as many `helpers` in a `pool` of processes. The files are the same without.
    """
    findings = Findings(FinishedRun(folder))
    plots, settings = all_plots(findings), findings.run.settings
    words, exclusions = summary(findings), exclusion_table(findings.run, findings.exclusions)
    # Only now, so that forked helpers start with the libraries that the exclusions have loaded.
    shared = [pool.submit(_draw_share, folder, share, helpers + 1) for share in range(helpers)] if pool else []
    files = dict(_documents(findings, words, exclusions))
    drawn = {plot.name: render(plot, settings) for plot in plots[len(shared) :: len(shared) + 1]}
    for share in shared:
        drawn |= share.result()
    for plot in plots:
        files |= {f"figures/{plot.name}.{suffix}": drawn[plot.name][suffix] for suffix in settings.formats}
    files["report.html"] = report(findings, words, exclusions, [(plot, drawn[plot.name]["png"]) for plot in plots])
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(map(Path, files))


def _draw_share(folder: Path, share: int, shares: int) -> Drawn:
    run = FinishedRun(folder)
    return {plot.name: render(plot, run.settings) for plot in all_plots(Findings(run))[share::shares]}


def _documents(findings: Findings, words: str, exclusions: pa.Table) -> Iterator[tuple[str, str | bytes]]:
    pq.write_table(exclusions.replace_schema_metadata(TABLE_METADATA), parquet := BytesIO())
    yield "exclusions.parquet", parquet.getvalue()
    papers = cited(findings.run)
    yield SUMMARY_FILE, words + citation_lines(papers)
    yield BIBTEX_FILE, bibtex(papers)
    yield from ((f"hepdata/{name}", text) for name, text in submission(findings).items())
    if regions := read_regions(findings.run):
        yield "model_independent.tex", region_tables(regions)
    if yields := yield_tables(findings):
        yield "yields.tex", yields
    if findings.limits:
        yield "limits.tex", latex_tables(findings)
