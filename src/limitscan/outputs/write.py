"""Write everything that follows from a run's tables."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import pyarrow.parquet as pq

from limitscan.outputs.exclusions import exclusion_table
from limitscan.outputs.figures.plot import all_plots, render
from limitscan.outputs.findings import Findings
from limitscan.outputs.hepdata import submission
from limitscan.outputs.latex import latex_tables, region_tables
from limitscan.outputs.presentation import SUMMARY_FILE
from limitscan.outputs.regions import read_regions
from limitscan.outputs.report import report
from limitscan.outputs.run import FinishedRun
from limitscan.outputs.summary import summary


def write_outputs(folder: Path) -> list[Path]:
    """Write the outputs of the run in `folder`, which no one else reads yet, and return their paths within it."""
    written = []
    for name, content in _files(Findings(FinishedRun(folder))):
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        written.append(Path(name))
    return written


def _files(findings: Findings) -> Iterator[tuple[str, str | bytes]]:
    settings = findings.run.settings
    exclusions = exclusion_table(findings.run, findings.exclusions)
    pq.write_table(exclusions, parquet := BytesIO())
    yield "exclusions.parquet", parquet.getvalue()
    yield SUMMARY_FILE, (words := summary(findings))
    pictures = []
    for plot in all_plots(findings):
        files = render(plot, settings, sorted({*settings.formats, "png"}))
        pictures.append((plot, files["png"]))
        yield from ((f"figures/{plot.name}.{suffix}", files[suffix]) for suffix in dict.fromkeys(settings.formats))
    yield from ((f"hepdata/{name}", text) for name, text in submission(findings).items())
    if regions := read_regions(findings.run):
        yield "model_independent.tex", region_tables(regions)
    if findings.limits:
        yield "limits.tex", latex_tables(findings)
    yield "report.html", report(findings, words, pictures, exclusions.to_pandas())
