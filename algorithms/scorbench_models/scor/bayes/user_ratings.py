"""The training ratings in CSR form, as the gradient kernel reads them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scorbench_models.data.ratings import Ratings
from scorbench_models.scor.bayes.levels import RatingLevels


class UserRatings(NamedTuple):
    """Rating levels, sorted by user and then by item.

    Attributes:
        indptr: int64. The ratings of user u are the entries `indptr[u] : indptr[u + 1]`.
        item_indices: uint32. The item of each entry.
        level_indices: uint8. The rating level of each entry.
    """

    indptr: np.ndarray
    item_indices: np.ndarray
    level_indices: np.ndarray

    @classmethod
    def from_ratings(cls, train: Ratings, levels: RatingLevels) -> UserRatings:
        """Encode and sort the train set.

        Args:
            train: The train set.
            levels: The quantization of its ratings.
        """
        # One column per rating, because SciPy would sum the levels of a duplicate pair.
        rating_indices = np.arange(len(train), dtype=_get_index_dtype(len(train)))
        levels_by_user = sparse.csr_array(
            (levels.encode_ratings(train.values), (train.users, rating_indices))
        )
        matrix = sparse.csr_array(
            (levels_by_user.data, train.items[levels_by_user.indices], levels_by_user.indptr)
        )
        matrix.sort_indices()
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data)

    def to_binary_matrix(self) -> sparse.csr_array:
        """Return the users x items matrix with a float32 1 for each rating."""
        rating_count = len(self.item_indices)
        indptr = self.indptr.astype(_get_index_dtype(rating_count))
        ones = np.ones(rating_count, np.float32)
        return sparse.csr_array((ones, self.item_indices.view(np.int32), indptr))

    def to_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the user and item index of each entry. This order has good memory locality."""
        user_indices = np.arange(len(self.indptr) - 1, dtype=np.int32)
        return np.repeat(user_indices, np.diff(self.indptr)), self.item_indices.view(np.int32)


def _get_index_dtype(entry_count: int) -> type[np.signedinteger]:
    """Return int32 if it can index `entry_count` entries, and int64 otherwise.

    The narrowest dtype matters, because SciPy casts all index arrays to the widest among them.
    """
    return np.int32 if entry_count < 2**31 else np.int64
