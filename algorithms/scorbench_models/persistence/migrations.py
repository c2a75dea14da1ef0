"""Migrations of model files from earlier format versions. They use only stored names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

# The stored names of Bayesian SCoR's fold-in state: from version 1 to version 2.
FOLD_IN_RENAMES = {
    "newcomers_imprints_": "fold_in_projection_",
    "newcomers_degrees_": "fold_in_degrees_",
    "newcomers_weights_": "fold_in_weights_",
    "newcomers_root_": "fold_in_root_",
    "newcomers_curvature_": "fold_in_curvature_",
    "newcomers_blur_": "fold_in_variance_gain_",
}
COLD_START_CASE_COUNT = 4  # A known or unknown user, with a known or unknown item.


@dataclass
class ModelContent:
    """The decoded content of a model file, keyed by stored names.

    Attributes:
        header: The model's header.
        settings: The constructor's arguments.
        state: The training data and the learned attributes.
    """

    header: dict[str, Any]
    settings: dict[str, Any]
    state: dict[str, Any]


def migrate_content(content: ModelContent, file_version: int) -> None:
    """Upgrade a model's content to the current format version.

    Args:
        content: The content, which is modified in place.
        file_version: The format version of the file that it was read from.
    """
    for source_version, migrate in MIGRATIONS.items():
        if source_version >= file_version:
            migrate(content)


def _migrate_from_version_1(content: ModelContent) -> None:
    content.header["rated"] = True  # Version 1 had no implicit feedback.
    if content.header["class"] == "SCoR":
        content.settings["error_unit"] = "rating"  # The only unit of version 1.
    elif content.header["class"] == "BayesSCoR":
        _migrate_bayes_scor_state(content.state)


def _migrate_bayes_scor_state(state: dict[str, Any]) -> None:
    for old_name, new_name in FOLD_IN_RENAMES.items():
        state[new_name] = state.pop(old_name)
    state["tails_"] = np.tile(state["tails_"], (COLD_START_CASE_COUNT, 1))
    # `BayesSCoR._validate_learned_state` computes it from the other state.
    state["unknown_user_"] = None


def _migrate_from_version_2(content: ModelContent) -> None:
    content.settings["relevant_from"] = None  # Every model used the default threshold.
    content.settings["exclude_seen"] = True
    if content.header["class"] == "TimedBayesSCoR":
        content.settings["prediction_horizon"] = "none"  # Its ranker ignored time.


MIGRATIONS: dict[int, Callable[[ModelContent], None]] = {
    1: _migrate_from_version_1,
    2: _migrate_from_version_2,
}
