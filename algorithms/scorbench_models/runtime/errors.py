"""The exception types whose messages are displayed to the user."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Invalid data, or an invalid argument, option or hyperparameter."""


class Diverged(ArithmeticError):
    """A numerical failure of a model, such as scores that are NaN or infinite."""


class Unavailable(RuntimeError):
    """A missing prerequisite: data, a package or memory."""


class TooLarge(Unavailable):
    """A computation that needs more memory than is available."""


def create_unknown_name_error(category: str, name: str, valid_names: Iterable[str]) -> InputError:
    """Return the error for a misspelled name, which suggests the closest valid names.

    Args:
        category: What the name denotes, such as "metric".
        name: The unknown name.
        valid_names: The accepted names. All are listed if none is close to `name`.
    """
    sorted_names = sorted(valid_names)
    close_matches = get_close_matches(name, sorted_names)
    if close_matches:
        hint = f"Did you mean {' or '.join(close_matches)}?"
    else:
        hint = f"Known: {', '.join(sorted_names) or 'none'}."
    return InputError(f"Unknown {category} {name!r}. {hint}")
