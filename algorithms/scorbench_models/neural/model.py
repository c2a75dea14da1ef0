"""The base class of the neural models: their shared hyperparameters and their training loop."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, override

import numpy as np

from scorbench_models.base.fitted_state import validate_array
from scorbench_models.base.hyperparameters import MAX_ITERATIONS, setting
from scorbench_models.base.option_validation import InvalidOptionError
from scorbench_models.baselines.positive_feedback import PositiveFeedbackModel
from scorbench_models.data.ratings import Ratings
from scorbench_models.neural.backends import NUMPY_BACKEND, Array, TorchBackend
from scorbench_models.runtime.errors import Diverged
from scorbench_models.runtime.optional_packages import isolate_torch, require_package

# The weights after step t enter their average with the factor POWER / (t + POWER - 1). The average
# then lags by about 1 / POWER of all steps, however many there are.
AVERAGING_POWER = 8
ADAM_BETAS = (0.9, 0.98)
BYTES_PER_WEIGHT = 32  # The weight, its gradients, two moments, its average and a NumPy copy.


@dataclass(kw_only=True, eq=False)
class NeuralModel(PositiveFeedbackModel):
    """A network that is trained by Adam, and scored with a running average of its weights.

    Only `fit` needs PyTorch. On the CPU it uses one thread, so that a seed determines the result.

    Args:
        iterations: The number of epochs.
        step: Adam's learning rate.
        dropout: The dropout probability.
        device: Where to train: "cpu", "cuda" or "cuda:INDEX".
    """

    iterations: int = setting(30, low=1, high=MAX_ITERATIONS)
    step: float = setting(0.001, above=0)
    dropout: float = setting(0.5, low=0, below=1)
    device: str = setting("cpu")

    libraries = ("torch",)
    thread_safe = True

    @override
    def learn(self, train: Ratings) -> None:
        with self.untimed():
            import torch

            backend = TorchBackend(self.device, self.dropout, self.seed)
        training_data = self._prepare_training_data(train)
        rng = np.random.default_rng(self.seed)
        initial_weights = self._initialize_weights(rng)
        weights_class = type(initial_weights)
        weights = weights_class(
            *(backend.convert(array).requires_grad_() for array in initial_weights)
        )
        averages = [tensor.detach().clone() for tensor in weights]
        with self.untimed():  # The first optimizer imports PyTorch's compiler.
            optimizer = torch.optim.Adam(weights, lr=self.step, betas=ADAM_BETAS, fused=True)
        step_count = 0
        with isolate_torch(self.seed), torch.enable_grad():
            for epoch in range(1, self.iterations + 1):
                for loss in self._generate_losses(backend, weights, training_data, rng):
                    optimizer.zero_grad()
                    loss.backward()
                    optimizer.step()
                    step_count += 1
                    factor = AVERAGING_POWER / (step_count + AVERAGING_POWER - 1)
                    for average, tensor in zip(averages, weights, strict=True):
                        average.lerp_(tensor.detach(), factor)
                if not all(average.isfinite().all() for average in averages):
                    raise Diverged(
                        f"{type(self).__name__}'s weights are not finite after epoch {epoch}. "
                        f"Decrease the hyperparameter step, which is {self.step:g}."
                    )
                if epoch == self.iterations or self.is_scored(epoch):
                    self.weights_ = weights_class(
                        *(average.cpu().numpy().copy() for average in averages)
                    )
                self.end_iteration(epoch)

    @override
    def score_similar_items(self, item: int) -> np.ndarray:
        item_vectors = NUMPY_BACKEND.normalize(self.weights_.item_embeddings)
        return item_vectors @ item_vectors[item]

    @override
    def _validate_configuration(self) -> None:
        super()._validate_configuration()
        if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", self.device):
            option_name = f"{type(self).__name__}: device"
            raise InvalidOptionError(option_name, "cpu, cuda or cuda:INDEX", self.device)
        require_package(type(self).__name__, "torch", extra="neural")

    @override
    def _validate_learned_state(self) -> None:
        super()._validate_learned_state()
        expected_weights = self._initialize_weights(np.random.default_rng(0))
        for name, expected in expected_weights._asdict().items():
            validate_array(name, getattr(self.weights_, name, None), np.float32, *expected.shape)

    @abstractmethod
    def _prepare_training_data(self, train: Ratings) -> Any:
        """Return the positive feedback of `train`, in the form that `_generate_losses` reads."""

    @abstractmethod
    def _initialize_weights(self, rng: np.random.Generator) -> Any:
        """Return a named tuple of float32 arrays, of which one is `item_embeddings`."""

    @abstractmethod
    def _generate_losses(
        self, backend: TorchBackend, weights: Any, training_data: Any, rng: np.random.Generator
    ) -> Iterator[Array]:
        """Yield the loss of each batch of one epoch. `weights` are updated after each."""


def draw_weights(rng: np.random.Generator, std: float, *shape: int) -> np.ndarray:
    """Return a float32 array of normal random numbers with mean 0.

    Args:
        rng: The random number generator.
        std: The standard deviation.
        *shape: The size of each dimension.
    """
    return float(std) * rng.standard_normal(shape, dtype=np.float32)
