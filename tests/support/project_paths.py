"""Paths within the repository that tests refer to."""

from pathlib import Path

SUPPORT_DIRECTORY = Path(__file__).parent
PROJECT_ROOT = SUPPORT_DIRECTORY.parents[1]
# A config directory with a model that fails on request, and mock Slurm commands.
FAULTY_CONFIG_DIRECTORY = SUPPORT_DIRECTORY / "faulty_config"
