"""myFM's Bayesian factorization machine, configured as SVD++ for both users and items."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stderr
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple, override

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from scorbench_models.base.hyperparameters import MAX_DIMENSIONS, MAX_ITERATIONS, setting
from scorbench_models.base.recommender import Recommender
from scorbench_models.baselines.factors import compute_factor_bytes, compute_pair_products
from scorbench_models.baselines.fold_in import compute_cosines, get_entry_rows, subtract_offsets
from scorbench_models.baselines.levels import discretize_ratings, find_nearest_levels
from scorbench_models.baselines.myfm_fold_in import UserPrior, compute_expected_latent_scores
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.errors import Diverged, Unavailable

MAX_LEVEL_COUNT = 21  # The ordered probit bins ratings that have more distinct values.
SECONDS_PER_DAY = 86_400
PRIOR_SAMPLE_SIZE = 4000  # The number of users, and of ratings, that estimate the fold-in prior.


class PosteriorSample(NamedTuple):
    """One Gibbs sample, in which a latent score is the dot product of a user and an item vector.

    Attributes:
        user_vectors: For each user, the factors, the bias and 1. The last row is for cold users.
        item_vectors: For each item, the factors, 1 and the bias. The last row is for cold items.
        cutpoints: The thresholds of the ordered probit. Empty for regression.
        day_vectors: For each day, the factors and the linear weight. Empty except in `TimedMyFM`.
    """

    user_vectors: np.ndarray
    item_vectors: np.ndarray
    cutpoints: np.ndarray
    day_vectors: np.ndarray


@dataclass(kw_only=True, eq=False)
class MyFM(Recommender):
    """Bayesian SVD++ with implicit user and item features (Rendle et al. 2019), from myFM.

    ```
    r = mean over Gibbs samples of (w_0 + w . x + sum over j < k of (v_j . v_k) x_j x_k)
    ```

    The feature vector `x` contains the one-hot user and item, and their neighbors in the train
    set, weighted by `degree^-1/2`. The regularization weights are inferred. Each sample is stored
    as float32 user and item vectors, which take a quarter of the memory of myFM's representation.

    Args:
        dimensions: The number of latent factors per feature.
        iterations: The number of Gibbs sweeps.
        burn_in: The fraction of the sweeps to discard.
        samples: The maximum number of samples to retain, evenly spaced.
        ordered_probit: Whether to model ratings as ordinal classes, and predict the expectation.
    """

    dimensions: int = setting(16, low=1, high=MAX_DIMENSIONS)
    iterations: int = setting(200, low=1, high=MAX_ITERATIONS)
    burn_in: float = setting(0.025, low=0, below=1)
    samples: int = setting(200, low=1)
    ordered_probit: bool = setting(False)

    answers_cold = True
    libraries = ("myfm",)
    fit_cost = 200
    _memory_hint = "Decrease the hyperparameter samples or dimensions."
    _prior_cache = None  # It is not a learned attribute, so it is not saved.

    @override
    def _validate_learned_state(self) -> None:
        super()._validate_learned_state()
        if self.ordered_probit and not hasattr(self, "level_ratings_"):
            raise ValueError("ordered_probit is true, but level_ratings_ is missing.")

    @override
    def _validate_configuration(self) -> None:
        super()._validate_configuration()
        if find_spec("myfm") is None:
            raise Unavailable(
                f"{type(self).__name__} requires the package myfm, which is not installed. "
                'Install it with: pip install ".[myfm]"'
            )

    @override
    def memory_needed(self, train: Ratings) -> int:
        copy_count = min(self.samples, self.iterations) + 20
        return 300 * len(train) + copy_count * compute_factor_bytes(train, self.dimensions + 2)

    @override
    def learn(self, train: Ratings) -> None:
        with self.untimed():
            import myfm

            user_features = _build_features(train.matrix)
            item_features = _build_features(train.matrix.T)
            relation_blocks = [
                myfm.RelationBlock(train.users, user_features),
                myfm.RelationBlock(train.items, item_features),
            ]
            group_sizes = [train.n_users + 1, train.n_items, train.n_items + 1, train.n_users]
            if self.reads_time:
                assert train.timestamps is not None
                known_timestamps = train.timestamps[np.isfinite(train.timestamps)]
                self.days_ = np.unique(known_timestamps // SECONDS_PER_DAY)
                group_sizes.append(len(self.days_) + 1)
                day_features = sparse.identity(len(self.days_) + 1, format="csr")
                day_indices = self._get_day_indices(train.timestamps)
                relation_blocks.append(myfm.RelationBlock(day_indices, day_features))
        if self.ordered_probit:
            estimator_class = myfm.MyFMOrderedProbit
            targets, self.level_ratings_ = discretize_ratings(train.values, MAX_LEVEL_COUNT)
        else:
            estimator_class = myfm.MyFMRegressor
            targets = train.values.astype(np.float64)
        retained_sweeps = self._select_retained_sweeps()
        self.samples_: list[PosteriorSample] = []
        self._prior_cache = None

        def record_sample(sweep: int, myfm_sample: Any, *_: object) -> tuple[bool, None]:
            if sweep in retained_sweeps:
                self.samples_.append(_compress_sample(myfm_sample, user_features, item_features))
            return False, None  # Continue sampling, with no progress description.

        with redirect_stderr(io.StringIO()):  # myFM's progress bar cannot be disabled.
            estimator_class(rank=self.dimensions, random_seed=self.seed).fit(
                None,
                targets,
                X_rel=relation_blocks,
                n_iter=self.iterations,
                n_kept_samples=1,
                group_shapes=group_sizes,
                callback=record_sample,
            )
        self.iterations_ = self.iterations

    @override
    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self._average_samples(
            lambda sample: compute_pair_products(
                sample.user_vectors, sample.item_vectors, users, items
            )
        )

    @override
    def score_all(self, users: np.ndarray) -> np.ndarray:
        return self._average_samples(
            lambda sample: sample.user_vectors[users] @ sample.item_vectors[:-1].T
        )

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        return self._average_samples(
            lambda sample: sample.user_vectors @ sample.item_vectors[:-1].T,
            self._fold_in_samples(queries.histories.to_matrix()),
        )

    @override
    def score_similar_items(self, item: int) -> np.ndarray:
        """Compute the mean over the samples of the cosines of the centered item factors."""
        cosine_sums = np.zeros(self.train_.n_items)
        for sample in self.samples_:
            factors = sample.item_vectors[:-1, :-2]
            cosine_sums += compute_cosines(factors - factors.mean(axis=0), item)
        return cosine_sums / len(self.samples_)

    def _fold_in_samples(self, ratings: sparse.csr_array) -> Iterator[PosteriorSample]:
        """Yield each sample with one user per row of `ratings`, in place of the training users."""
        rows = get_entry_rows(ratings)
        items = ratings.indices
        latent_scores = ratings.copy()
        predictions = None
        for sample, prior in zip(self.samples_, self._get_user_priors(), strict=True):
            regressors = sample.item_vectors[:, :-1]
            item_biases = sample.item_vectors[items, -1]
            if self.ordered_probit:
                # One EM step per sample, which starts from the previous sample's predictions.
                if predictions is None:
                    predictions = regressors[items] @ prior.mean + item_biases
                levels = find_nearest_levels(ratings.data, self.level_ratings_)
                latent_scores.data = compute_expected_latent_scores(
                    predictions, levels, sample.cutpoints
                )
            targets = subtract_offsets(latent_scores, item_biases)
            user_vectors = np.ones((ratings.shape[0], self.dimensions + 2), np.float32)
            user_vectors[:, :-1] = prior.estimate_parameters(targets, regressors)
            if self.ordered_probit:
                predictions = compute_pair_products(user_vectors, sample.item_vectors, rows, items)
            yield sample._replace(user_vectors=user_vectors)

    def _get_user_priors(self) -> list[UserPrior]:
        """Return the fold-in prior of each sample. The first call estimates them."""
        if self._prior_cache is not None:
            return self._prior_cache
        train = self.train_
        _, first_rows = np.unique(train.users, return_index=True)
        user_pairs = train.take(first_rows[:: 1 + len(first_rows) // PRIOR_SAMPLE_SIZE])
        pairs = train.take(np.arange(0, len(train), 1 + len(train) // PRIOR_SAMPLE_SIZE))
        priors = []
        for sample in self.samples_:
            pair_vectors = self._get_user_vectors(sample, pairs)
            predictions = np.einsum("ij,ij->i", pair_vectors, sample.item_vectors[pairs.items])
            noise_variance = 1 if self.ordered_probit else np.var(pairs.values - predictions)
            user_parameters = self._get_user_vectors(sample, user_pairs)[:, :-1]
            priors.append(UserPrior.from_users(user_parameters, noise_variance))
        self._prior_cache = priors
        return priors

    def _get_user_vectors(self, sample: PosteriorSample, pairs: Ratings) -> np.ndarray:
        """Return for each of `pairs` the vector whose product with the item's is its score."""
        return sample.user_vectors[pairs.users]

    def _select_retained_sweeps(self) -> range:
        """Return at most `samples` evenly spaced sweep indices after `burn_in`, descending."""
        burn_in_count = int(self.burn_in * self.iterations)
        thinning_interval = -(-(self.iterations - burn_in_count) // self.samples)
        return range(self.iterations - 1, burn_in_count - 1, -thinning_interval)

    def _get_day_indices(self, timestamps: np.ndarray) -> np.ndarray:
        """Return the index into `days_` of each of `timestamps`, which are Unix seconds.

        An unseen day or NaN maps to `len(days_)`, whose parameters are sampled from the prior.
        """
        days = timestamps // SECONDS_PER_DAY
        is_known = np.isin(days, self.days_)
        return np.where(is_known, np.searchsorted(self.days_, days), len(self.days_))

    def _average_samples(
        self,
        compute_latent_scores: Callable[[PosteriorSample], np.ndarray],
        samples: Iterable[PosteriorSample] | None = None,
    ) -> np.ndarray:
        # Adding the first array to this scalar gives a float64 accumulator of the right shape.
        score_sum: Any = np.float64(0)
        for sample in self.samples_ if samples is None else samples:
            scores = compute_latent_scores(sample)
            if self.ordered_probit:
                scores = self._compute_expected_ratings(scores, sample.cutpoints)
            score_sum += scores
        return score_sum / len(self.samples_)

    def _compute_expected_ratings(
        self, latent_scores: np.ndarray, cutpoints: np.ndarray
    ) -> np.ndarray:
        increments = np.diff(self.level_ratings_)
        return self.level_ratings_[0] + sum(
            increment * ndtr(latent_scores - cutpoint)
            for increment, cutpoint in zip(increments, cutpoints, strict=True)
        )


@dataclass(kw_only=True, eq=False)
class TimedMyFM(MyFM):
    """`MyFM` with the day of the rating as an additional one-hot feature.

    Each user and item thus has a low-rank bias per day. Top-N recommendations are computed for a
    day without training ratings. The hyperparameters are inherited from `MyFM`.
    """

    reads_time = True

    @override
    def score(
        self, users: np.ndarray, items: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        timestamps = np.full(len(users), np.nan) if times is None else times
        day_indices = self._get_day_indices(timestamps)

        def compute_latent_scores(sample: PosteriorSample) -> np.ndarray:
            user_vectors, item_vectors, _, day_vectors = sample
            pair_factors = user_vectors[users, :-2] + item_vectors[items, :-2]
            day_interactions = np.einsum("ij,ij->i", pair_factors, day_vectors[day_indices, :-1])
            day_terms = day_interactions + day_vectors[day_indices, -1]
            return compute_pair_products(user_vectors, item_vectors, users, items) + day_terms

        return self._average_samples(compute_latent_scores)

    @override
    def score_all(self, users: np.ndarray) -> np.ndarray:
        def compute_latent_scores(sample: PosteriorSample) -> np.ndarray:
            user_vectors = sample.user_vectors[users]
            item_vectors = sample.item_vectors[:-1]
            day_factors = sample.day_vectors[-1, :-1]
            day_weight = sample.day_vectors[-1, -1]
            user_terms = user_vectors[:, :-2] @ day_factors
            item_terms = item_vectors[:, :-2] @ day_factors
            day_terms = user_terms[:, None] + item_terms + day_weight
            return user_vectors @ item_vectors.T + day_terms

        return self._average_samples(compute_latent_scores)

    @override
    def _get_user_vectors(self, sample: PosteriorSample, pairs: Ratings) -> np.ndarray:
        """Include the day's terms, so fold-in estimates a user and one day together."""
        assert pairs.timestamps is not None
        user_vectors = sample.user_vectors[pairs.users]
        day_vectors = sample.day_vectors[self._get_day_indices(pairs.timestamps)]
        user_vectors[:, -2] += np.einsum("ij,ij->i", user_vectors[:, :-2], day_vectors[:, :-1])
        user_vectors[:, :-1] += day_vectors
        return user_vectors


def _build_features(ratings: sparse.csr_array) -> sparse.csr_matrix:
    """Return the one-hot id and the normalized neighbors of each row of `ratings`.

    An extra last row has no neighbors, and serves the cold-start index -1. myFM samples its weights
    from the learned prior.
    """
    is_rated = sparse.csr_array(ratings, dtype=bool)
    row_count, column_count = is_rated.shape
    neighbor_features = sparse.diags_array(np.diff(is_rated.indptr) ** -0.5) @ is_rated
    neighbor_features.resize((row_count + 1, column_count))
    return sparse.csr_matrix(sparse.hstack([sparse.eye_array(row_count + 1), neighbor_features]))


def _compress_sample(
    myfm_sample: Any, user_features: sparse.csr_matrix, item_features: sparse.csr_matrix
) -> PosteriorSample:
    """Convert the per-feature parameters of `myfm_sample` to one vector per user, item and day."""
    weights = np.asarray(myfm_sample.w)
    factors = np.asarray(myfm_sample.V)
    user_slice = slice(user_features.shape[1])
    item_slice = slice(user_slice.stop, user_slice.stop + item_features.shape[1])
    day_slice = slice(item_slice.stop, None)
    user_factors, user_biases = _aggregate_features(
        user_features, weights[user_slice], factors[user_slice]
    )
    item_factors, item_biases = _aggregate_features(
        item_features, weights[item_slice], factors[item_slice]
    )
    if not (np.isfinite(user_biases).all() and np.isfinite(item_biases).all()):
        raise Diverged("MyFM diverged: a Gibbs sample contains NaN or infinite weights.")
    user_columns = [user_factors, myfm_sample.w0 + user_biases, np.ones(len(user_factors))]
    item_columns = [item_factors, np.ones(len(item_factors)), item_biases]
    return PosteriorSample(
        user_vectors=np.column_stack(user_columns).astype(np.float32, order="C"),
        item_vectors=np.column_stack(item_columns).astype(np.float32, order="C"),
        cutpoints=np.array(myfm_sample.cutpoints).ravel(),
        day_vectors=np.column_stack([factors[day_slice], weights[day_slice]]).astype(np.float32),
    )


def _aggregate_features(
    features: sparse.csr_matrix, weights: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `features @ factors`, and the bias of each row of `features`.

    A bias is the linear term `features @ weights` plus the pairwise interactions of the row's
    features.
    """
    summed_factors = features @ factors
    self_interactions = features.power(2) @ (factors**2).sum(axis=1)
    pairwise_interactions = ((summed_factors**2).sum(axis=1) - self_interactions) / 2
    return summed_factors, features @ weights + pairwise_interactions
