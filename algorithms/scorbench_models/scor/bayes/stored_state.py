"""The mapping between a `BayesianRatingModel` and the flat learned attributes of a model file."""

import numpy as np

from scorbench_models.scor.bayes.fold_in import FoldInPrior
from scorbench_models.scor.bayes.layout import StateLayout
from scorbench_models.scor.bayes.levels import RatingLevels
from scorbench_models.scor.bayes.posterior import Posterior
from scorbench_models.scor.bayes.rating_model import BayesianRatingModel


class RatingModelStateMixin:
    """Storage for a rating model, as the attributes that `stored_names.toml` lists.

    The model file format has one top-level name per array, so the attributes are the only state,
    and `_get_rating_model` assembles a view of them without copying.
    """

    def _get_rating_model(self) -> BayesianRatingModel:
        levels = RatingLevels(
            edges=self.level_edges_,
            means=self.level_means_,
            grid_values=self.level_grid_values_,
            grid_probabilities=self.level_grid_probabilities_,
        )
        user_layout = StateLayout(
            dimension_count=self.layout_dimensions_,
            base_state=self.layout_base_state_,
            anchor_cutpoint=self.layout_anchor_cutpoint_,
        )
        posterior = Posterior(
            levels=levels,
            user_layout=user_layout,
            user_rows=self.user_rows_,
            added_user_rows=self.added_user_rows_,
            item_rows=self.item_rows_,
            window_weights=self.window_weights_,
        )
        fold_in_prior = FoldInPrior(
            projection=self.fold_in_projection_,
            degree_range=self.fold_in_degree_range_,
            weights=self.fold_in_weights_,
            precision_cholesky=self.fold_in_precision_cholesky_,
            curvature=self.fold_in_curvature_,
            variance_gain=self.fold_in_variance_gain_,
        )
        return BayesianRatingModel(
            posterior, self.unknown_user_exceedance_, self.interval_tails_, fold_in_prior
        )

    def _store_rating_model(self, rating_model: BayesianRatingModel) -> None:
        posterior = rating_model.posterior
        fold_in_prior = rating_model.fold_in_prior
        self.level_edges_: np.ndarray = posterior.levels.edges
        self.level_means_: np.ndarray = posterior.levels.means
        self.level_grid_values_: np.ndarray = posterior.levels.grid_values
        self.level_grid_probabilities_: np.ndarray = posterior.levels.grid_probabilities
        self.layout_dimensions_: int = posterior.user_layout.dimension_count
        self.layout_base_state_: np.ndarray = posterior.user_layout.base_state
        self.layout_anchor_cutpoint_: int = posterior.user_layout.anchor_cutpoint
        self.user_rows_: np.ndarray = posterior.user_rows
        self.added_user_rows_: np.ndarray = posterior.added_user_rows
        self.item_rows_: np.ndarray = posterior.item_rows
        self.window_weights_: np.ndarray = posterior.window_weights
        self.fold_in_projection_: np.ndarray = fold_in_prior.projection
        self.fold_in_degree_range_: np.ndarray = fold_in_prior.degree_range
        self.fold_in_weights_: np.ndarray = fold_in_prior.weights
        self.fold_in_precision_cholesky_: np.ndarray = fold_in_prior.precision_cholesky
        self.fold_in_curvature_: np.ndarray = fold_in_prior.curvature
        self.fold_in_variance_gain_: float = fold_in_prior.variance_gain
        self.unknown_user_exceedance_: np.ndarray = rating_model.unknown_user_exceedance
        self.interval_tails_: np.ndarray = rating_model.interval_tails
