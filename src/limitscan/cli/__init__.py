"""The `limitscan` command."""

from limitscan.cli.commands import main

__all__ = ["main"]
