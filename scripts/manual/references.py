"""Write the schema and the pages of docs/reference/ from the code."""

import json
from pathlib import Path
from typing import Any

import click
from config_reference import config_reference
from python_reference import python_reference

from limitscan.cli import main
from limitscan.inputs.schema import config_schema

ROOT = Path(__file__).parents[2]
_NOTE = "\n<!-- Written by scripts/manual/references.py. Edit the docstrings in src/, and run scripts/docs. -->\n"


def command_reference() -> str:
    top = click.Context(main, info_name="limitscan", terminal_width=100, **main.context_settings)
    contexts = [top, *(click.Context(one, top, name) for name, one in sorted(main.commands.items()))]
    sections = (f"## `{one.command_path}`\n\n```text\n{one.get_help()}\n```\n" for one in contexts)
    introduction = "What `--help` prints for each command. [Running a scan](../running.md) explains them.\n"
    return "\n".join(["# Command reference\n", introduction, *sections])


def pages(schema: dict[str, Any]) -> dict[Path, str]:
    written = {"config": config_reference(schema), "python": python_reference(), "commands": command_reference()}
    return {ROOT / f"docs/reference/{name}.md": text + _NOTE for name, text in written.items()}


if __name__ == "__main__":
    schema = config_schema()
    for path, text in {
        ROOT / "config/config.schema.json": json.dumps(schema, indent=1) + "\n",
        **pages(schema),
    }.items():
        path.write_text(text, encoding="utf-8")
