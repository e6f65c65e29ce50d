"""Sphinx's settings for the manual. Its source is the checkout, so that links are the same as on GitHub."""

import sys
from importlib.resources import files
from pathlib import Path

from limitscan import __version__

sys.path.insert(0, str(Path(__file__).parent))

project, release, copyright = "limitscan", __version__, "the limitscan developers"
extensions = ["myst_parser", "mathml"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs", "docs/**"]

myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 4
smartquotes = False

html_theme = "furo"
html_title = f"limitscan {release}"
html_math_renderer = "mathml"
html_static_path = ["manual.css", str(files("mplhep_data") / "fonts/latinmodernmath")]
html_css_files = ["manual.css"]
html_extra_path = ["index.html"]
html_copy_source = html_use_index = False

# The side bar: pages of docs/, by heading. Sphinx warns of a page that is missing here.
CONTENTS = {
    "Getting started": ["tutorial", "migrating", "glossary"],
    "Describe your search": ["config", "tables", "channels", "combinations", "blinding", "parameters"],
    "Import a model": ["histfactory", "datacards", "workspaces", "published-likelihoods"],
    "Outside colliders": ["dark-matter", "half-lives"],
    "Get results": ["methods", "running", "clusters", "workflows", "python"],
    "Check and publish": ["diagnostics", "exclusions", "figures", "citing"],
    "Understand": ["statistics", "validation", "performance", "limitations"],
    "Reference": ["reference/config", "reference/python", "reference/commands", "../CHANGELOG"],
    "Develop": ["../CONTRIBUTING", "architecture"],
}


def add_contents(app: object, page: str, source: list[str]) -> None:
    """Give the README its table of contents here, since GitHub would show that as code."""
    for heading, pages in CONTENTS.items() if page == root_doc else ():
        entries = "".join(f"docs/{name}\n" for name in pages)
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {heading}\n\n{entries}```\n"


def setup(app):
    app.connect("source-read", add_contents)
