"""EASE, a linear autoencoder with a closed-form solution."""

from dataclasses import dataclass
from typing import override

import numpy as np
from scipy import sparse

from scorbench_models.baselines.ease_solver import (
    EASESolverMixin,
    EASEWeights,
    compute_solver_bytes,
    subtract_diagonal,
)
from scorbench_models.baselines.linear import LinearModel
from scorbench_models.baselines.positive_feedback import BYTES_PER_RATING
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.threads import limit_blas_threads


@dataclass(kw_only=True, eq=False)
class EASE(EASESolverMixin, LinearModel):
    """EASE (Steck 2019), with its dropout variant (Steck 2020) and degree normalization.

    ```
    G = X' W X
    Q = (G + penalty I + dropout / (1 - dropout) diag(G))^-1
    B_ij = -Q_ij / Q_jj (popularity_i / popularity_j)^popularity_discount,  B_jj = 0
    scores = X B
    ```

    X is the positive feedback matrix, which `liked_from` and `weight_power` define. W weights each
    user by `degree^-activity_discount`, and is scaled to preserve the total weight of X's entries.

    With `dropout` and both discounts at 0, this is the original EASE. irspack implements that and
    the dropout variant, but always inverts an items x items matrix with a general solver. This
    class computes a Cholesky factorization over the users or the items, whichever are fewer.
    """

    fit_cost = 2
    _memory_hint = (
        "EASE allocates a dense square matrix of size min(users, items). "
        "Use algorithm=ials or algorithm=rp3beta."
    )

    @override
    def memory_needed(self, train: Ratings) -> int:
        return compute_solver_bytes(train.n_users, train.n_items) + BYTES_PER_RATING * len(train)

    @override
    def learn(self, train: Ratings) -> None:
        feedback = self.build_feedback_matrix(train)
        weights = self.solve_item_weights(feedback)
        self.store_operands(weights.project(feedback), weights.output_weights)
        self.projection_ = weights.projection
        self.diagonal_ = weights.diagonal

    @override
    def score_all(self, users: np.ndarray) -> np.ndarray:
        scores = super().score_all(users)
        if (diagonal := self._get_diagonal()) is not None:
            feedback = self.convert_to_feedback(self.train_.get_user_rows(users))
            subtract_diagonal(scores, feedback, diagonal)
        return scores

    @override
    def _multiply_by_item_weights(self, feedback: sparse.csr_matrix) -> np.ndarray:
        item_scales = self.compute_item_scales(self.popularity_)
        projection = self._get_projection()
        weights = EASEWeights(item_scales, projection, self.right_operand_, self._get_diagonal())
        return weights.multiply(feedback)

    def _get_diagonal(self) -> np.ndarray | None:
        """Return `diagonal_`. A file of format version 2 does not have it, so it is derived."""
        if not sparse.issparse(self.right_operand_):
            return None
        if not hasattr(self, "diagonal_"):
            feedback = self.convert_to_feedback(self.train_.matrix)
            self.diagonal_ = self.recover_diagonal(feedback, self.right_operand_)
        return self.diagonal_

    def _get_projection(self) -> np.ndarray | None:
        """Return `projection_`. A file of format version 2 does not have it, so it is refitted."""
        if not sparse.issparse(self.right_operand_):
            return None
        if not hasattr(self, "projection_"):
            feedback = self.convert_to_feedback(self.train_.matrix)
            with limit_blas_threads():
                self.projection_ = self.solve_item_weights(feedback).projection
        return self.projection_
