"""Validation of an external program's output against the split that it was computed for."""

import numpy as np
import pandas as pd

from scorbench.data.export import escape_formula
from scorbench_models import InputError, Ratings
from scorbench_models.data.ids import IdVocabulary

_WRONG_SPLIT_HINT = "The file may have been computed for another split."


def align_predictions(
    submission: pd.DataFrame, file_name: str, train: Ratings, test: Ratings
) -> np.ndarray:
    """Return the prediction in `submission` for each pair of `test`, clipped to the scale.

    Args:
        submission: The columns user, item and prediction.
        file_name: The source of `submission`, for error messages.
        train: The train set, which defines the rating scale.
        test: The test set, which defines the order of the result.

    Raises:
        InputError: Unless each test pair, and no other, has exactly one finite prediction.
    """
    pair_keys = _get_pair_keys(submission, test)
    submitted_predictions = submission["prediction"].to_numpy(float)
    test_indices = pd.Index(test.get_pair_keys()).get_indexer(pair_keys)
    reject_rows(
        test_indices < 0,
        submission,
        f"{file_name} has pairs that are not in test.csv",
        _WRONG_SPLIT_HINT,
    )
    reject_rows(pd.Index(test_indices).duplicated(), submission, f"{file_name} has duplicate pairs")
    reject_rows(
        ~np.isfinite(submitted_predictions), submission, f"{file_name} has non-finite predictions"
    )
    predictions = np.full(len(test), np.nan)
    predictions[test_indices] = submitted_predictions
    reject_rows(
        np.isnan(predictions),
        test.to_frame(),
        f"{file_name} is missing pairs of test.csv",
        "Include predictions for cold-start users and items.",
    )
    return np.clip(predictions, *train.scale)


def _get_pair_keys(submission: pd.DataFrame, interactions: Ratings) -> np.ndarray:
    """Encode the pairs of `submission` like `interactions.get_pair_keys`; -1 for an unknown id."""
    user_indices = get_id_indices(interactions.user_ids, submission["user"])
    item_indices = get_id_indices(interactions.item_ids, submission["item"])
    pair_keys = user_indices.astype(np.int64) * interactions.n_items + item_indices
    return np.where((user_indices < 0) | (item_indices < 0), -1, pair_keys)


def get_id_indices(vocabulary: IdVocabulary, submitted_ids: pd.Series) -> np.ndarray:
    """Return the index in `vocabulary` of each of `submitted_ids`, or -1 if it is unknown.

    An id that a spreadsheet would run as a formula matches in its escaped form, as it is exported,
    and in its original form.

    Args:
        vocabulary: The ids of the data set.
        submitted_ids: A column of an external program's output.

    Raises:
        InputError: If two ids of `vocabulary` have the same escaped form.
    """
    exported_ids = vocabulary.text.map(escape_formula)
    if not exported_ids.is_unique:
        duplicate_id = exported_ids[exported_ids.duplicated()][0]
        raise InputError(
            f"Two ids differ only by a leading apostrophe, so both are exported as "
            f"{duplicate_id!r}. Rename one of them in the data."
        )
    indices = IdVocabulary(exported_ids).get_indices(submitted_ids)
    is_unmatched = indices < 0
    if is_unmatched.any() and not exported_ids.equals(vocabulary.text):
        indices[is_unmatched] = vocabulary.get_indices(submitted_ids[is_unmatched])
    return indices


def reject_rows(
    is_invalid: np.ndarray, table: pd.DataFrame, error_description: str, hint: str = ""
) -> None:
    """Raise `InputError` with the count and the ids of the first invalid row, if there is one.

    Args:
        is_invalid: A mask over the rows of `table`.
        table: Rows with the column user, and optionally item.
        error_description: The start of the message.
        hint: Sentences that name the fix.
    """
    if not is_invalid.any():
        return
    first_row = table.iloc[int(np.argmax(is_invalid))]
    id_columns = [column for column in ("user", "item") if column in first_row]
    first_row_ids = ", ".join(f"{column} {str(first_row[column])!r}" for column in id_columns)
    raise InputError(
        f"{error_description}: {is_invalid.sum():,}, such as {first_row_ids}. {hint}".strip()
    )
