"""The command line: argument parsing and printing around `scorbench.api`, a module per command."""

from scorbench.cli.dispatch import main

__all__ = ["main"]
