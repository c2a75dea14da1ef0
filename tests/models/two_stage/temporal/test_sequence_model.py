import numpy as np
import pytest

from scorbench_models import Ratings
from scorbench_models.data.train_set import build_train_set
from scorbench_models.two_stage.temporal import sequence_training
from scorbench_models.two_stage.temporal.sequence_ensemble import SequenceEnsemble
from scorbench_models.two_stage.temporal.sequence_model import SequenceModel
from scorbench_models.two_stage.temporal.sequence_training import SequenceTrainer
from synthetic_events import make_cycle_frame

TRAIN = build_train_set(Ratings.from_frame(make_cycle_frame()), keeps_events=True)
HISTORIES = TRAIN.histories
ALL_EVENTS = np.ones(len(HISTORIES.items), dtype=bool)


def create_trainer(exclude_seen=True):
    return SequenceTrainer(TRAIN.n_items, len(ALL_EVENTS), exclude_seen, np.random.default_rng(0))


def compute_loss(model, histories, exclude_seen):
    """Return the cross-entropy of each event but the first, over all items."""
    loss = 0.0
    for position in range(1, len(histories.items)):
        context = histories.filter_events(np.arange(len(histories.items)) < position)
        weights = SequenceEnsemble.from_models([model]).compute_weights(context)[0][0].astype(float)
        if exclude_seen:
            weights[context.items] = 0
        loss -= np.log(weights[histories.items[position]] / weights.sum())
    return loss


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_update_follows_the_gradient_of_the_cross_entropy(monkeypatch, exclude_seen):
    monkeypatch.setattr(sequence_training, "DROPOUT_RATE", 0)
    monkeypatch.setattr(sequence_training, "MAX_EPOCHS", 1)
    monkeypatch.setattr(sequence_training, "MIN_STEPS_PER_EPOCH", 1)
    monkeypatch.setattr(sequence_training, "UNIFORM_SAMPLE_COUNT", 2000)  # All items are sampled.
    gradients = []

    def record_gradients(parameters, accumulators, row_gradients, rows, *rates):
        gradients.append(np.zeros_like(parameters))
        gradients[-1][rows] = row_gradients

    monkeypatch.setattr(sequence_training, "apply_adagrad", record_gradients)
    histories = HISTORIES.take(np.array([0]))
    is_event = ALL_EVENTS[: len(histories.items)]
    model = create_trainer(exclude_seen).update(histories, is_event, is_event)
    for name, gradient in zip(SequenceModel._fields, gradients, strict=True):
        step = 0.003 * gradient / np.linalg.norm(gradient)
        higher_loss, lower_loss = (
            compute_loss(
                model._replace(**{name: getattr(model, name) + sign * step}),
                histories,
                exclude_seen,
            )
            for sign in (1, -1)
        )
        assert (higher_loss - lower_loss) / 2 == pytest.approx(np.sum(gradient * step), rel=0.02)


def test_update_on_later_events_learns_their_transitions():
    trainer = create_trainer()
    is_early = HISTORIES.timestamps == HISTORIES.timestamps.min()
    last_item_ids = TRAIN.item_ids.values[HISTORIES.items[HISTORIES.indptr[1:] - 1]]
    expected_items = TRAIN.item_ids.get_indices((last_item_ids + 1) % TRAIN.n_items)

    def compute_accuracy(model):
        weights = SequenceEnsemble.from_models([model]).compute_weights(HISTORIES)[0]
        weights[HISTORIES.rows, HISTORIES.items] = 0
        return np.mean(weights.argmax(axis=1) == expected_items)

    early_model = trainer.update(
        HISTORIES.filter_events(is_early), ALL_EVENTS[is_early], ALL_EVENTS[is_early]
    )
    assert compute_accuracy(trainer.update(HISTORIES, ALL_EVENTS, ~is_early)) > 0.9
    assert compute_accuracy(early_model) < 0.3


def test_compute_contributions_sums_to_the_cosine_with_the_position():
    model = create_trainer().update(HISTORIES, ALL_EVENTS, ALL_EVENTS)
    ensemble = SequenceEnsemble.from_models([model])
    history = HISTORIES.take(np.array([3]))
    terms = ensemble.compute_contributions(history, np.arange(TRAIN.n_items))
    expected = ensemble.unit_vectors[0] @ model.compute_positions(history)[0]
    np.testing.assert_allclose(terms.sum(axis=1), expected, atol=1e-4)
