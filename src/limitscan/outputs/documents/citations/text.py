"""A run's citations as the summary's last lines, and as BibTeX."""

import textwrap

from limitscan import __version__
from limitscan.outputs.documents.citations.papers import Paper

BIBTEX_FILE = "citations.bib"
_WIDTH = 116


def citation_lines(cited: dict[str, tuple[Paper, ...]]) -> str:
    """Return the first authors and years, with what each is cited for."""
    if not cited:
        return ""
    topics = (f"{', '.join(paper.short for paper in papers)} ({topic})" for topic, papers in cited.items())
    # No-break spaces keep each topic on one line.
    lines = textwrap.wrap("; ".join(topic.replace(" ", "\xa0") for topic in topics), _WIDTH, break_on_hyphens=False)
    return f"Papers to cite, which are in {BIBTEX_FILE}:\n" + "".join(f"  {line}\n" for line in lines).replace(
        "\xa0", " "
    )


def bibtex(cited: dict[str, tuple[Paper, ...]]) -> str:
    """Return an entry for limitscan itself, and one for each paper."""
    entries = [
        "@misc{limitscan,\n  author = {{The limitscan developers}},\n  title = {{limitscan}},\n"
        f"  howpublished = {{Software, version {__version__}}},\n}}\n"
    ]
    for paper in dict.fromkeys(paper for papers in cited.values() for paper in papers):
        entries.append(f"% For: {', '.join(topic for topic in cited if paper in cited[topic])}\n{paper.bibtex()}")
    return "\n".join(entries)
