"""The search strategies, which propose hyperparameters in batches of independent trials."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING

from scorbench.evaluation.spec import Config
from scorbench.tuning.search_space import is_in_range

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

# TPE's random trials, which are one batch. Optuna's default of 10 would be half a typical budget.
STARTUP_TRIAL_COUNT = 6
# The size of each later batch. It is fixed, because results must not depend on the core count.
BATCH_SIZE = 4

# Takes the hyperparameters of each trial of a batch, and returns their losses in the same order.
BatchEvaluator = Callable[[Sequence[Config]], list[float]]


def run_grid_search(space: Config, evaluate_batch: BatchEvaluator) -> None:
    """Evaluate every combination of a grid's values, as one batch.

    Args:
        space: The list of values of each hyperparameter.
        evaluate_batch: Evaluates and records trials.
    """
    combinations = product(*space.values())
    evaluate_batch([dict(zip(space, values, strict=True)) for values in combinations])


def run_tpe_search(
    space: Config, trial_count: int, seed: int, defaults: Config, evaluate_batch: BatchEvaluator
) -> None:
    """Minimize the loss with Optuna's tree-structured Parzen estimator (TPE), by ask and tell.

    Args:
        space: The range of each hyperparameter.
        trial_count: The number of trials. A repeated proposal counts, but is not evaluated again.
        seed: The sampler's random seed.
        defaults: The model's hyperparameters. Those within their range form the first trial, so
            that the result is never worse than the defaults on the validation set.
        evaluate_batch: Evaluates and records trials.
    """
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions = {name: _to_distribution(search_range) for name, search_range in space.items()}
    # The constant liar treats pending trials as bad, which diversifies a batch's proposals.
    sampler = optuna.samplers.TPESampler(
        seed=seed, n_startup_trials=STARTUP_TRIAL_COUNT, constant_liar=True
    )
    study = optuna.create_study(sampler=sampler)
    study.enqueue_trial(
        {
            name: defaults[name]
            for name, search_range in space.items()
            if name in defaults and is_in_range(defaults[name], search_range)
        }
    )
    losses: dict[str, float] = {}  # Keyed by the `repr` of the hyperparameters.
    for batch_size in _generate_batch_sizes(trial_count):
        trials = [study.ask(distributions) for _ in range(batch_size)]
        new_proposals = {
            repr(trial.params): trial.params for trial in trials if repr(trial.params) not in losses
        }
        new_losses = evaluate_batch(list(new_proposals.values()))
        losses.update(zip(new_proposals, new_losses, strict=True))
        for trial in trials:
            study.tell(trial, losses[repr(trial.params)])


def _generate_batch_sizes(trial_count: int) -> Iterator[int]:
    yield min(STARTUP_TRIAL_COUNT, trial_count)
    for start_index in range(STARTUP_TRIAL_COUNT, trial_count, BATCH_SIZE):
        yield min(BATCH_SIZE, trial_count - start_index)


def _to_distribution(search_range: Config) -> BaseDistribution:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    if "choices" in search_range:
        return CategoricalDistribution(search_range["choices"])
    if isinstance(search_range["low"], int) and isinstance(search_range["high"], int):
        return IntDistribution(**search_range)
    return FloatDistribution(**search_range)
