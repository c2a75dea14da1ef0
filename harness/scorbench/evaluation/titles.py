"""Display text for a run: its title and its protocol's conditions."""

from collections.abc import Mapping
from typing import Any

from scorbench.data.protocol import Protocol

DEFAULT_SPLIT_DESCRIPTION = Protocol().split.describe()
# The format string of each protocol setting other than the split.
CONDITION_FORMATS = {
    "min_rating": "ratings from {:g} as implicit feedback",
    "k_core": "{}-core",
    "density": "density {:g}",
    "noisy_users": "{} noisy users",
    "relevant_from": "relevant from {:g}",
    "exclude_seen": "with repeats",
}


def format_conditions(protocol_settings: Mapping[str, Any]) -> list[str]:
    """Return a phrase for each non-default protocol setting other than the split.

    Args:
        protocol_settings: The `protocol` of a run.
    """
    return [
        condition_format.format(protocol_settings[name])
        for name, condition_format in CONDITION_FORMATS.items()
        if protocol_settings.get(name) != getattr(Protocol, name, None)
    ]


def format_model(algorithm_name: str, changed_settings: Mapping[str, Any], is_tuned: bool) -> str:
    """Return a model's part of a run title, such as "er_scor dimensions=10 tuned".

    Args:
        algorithm_name: The algorithm's name.
        changed_settings: The hyperparameters that differ from the defaults.
        is_tuned: Whether the run searches for hyperparameters.
    """
    terms = [algorithm_name]
    terms += [f"{name}={value}" for name, value in changed_settings.items()]
    if is_tuned:
        terms.append("tuned")
    return " ".join(terms)


def format_protocol(
    split_description: str, protocol_settings: Mapping[str, Any], seed: int, fold: int
) -> str:
    """Return a protocol's part of a run title, such as "5-core, seed 0". Defaults are omitted.

    Args:
        split_description: The split's description, such as "80/20 hold-out".
        protocol_settings: The `protocol` of a run.
        seed: The run's random seed.
        fold: The fold index, which is included only for cross-validation and for a backtest.
    """
    phrases = []
    if split_description != DEFAULT_SPLIT_DESCRIPTION:
        phrases.append(split_description)
    phrases += format_conditions(protocol_settings)
    phrases.append(f"seed {seed}")
    if "folds" in protocol_settings:
        phrases.append(f"fold {fold}")
    elif "window_count" in protocol_settings:
        phrases.append(f"window {fold + 1}")
    return ", ".join(phrases)
