"""Skip-gram with negative sampling (Mikolov et al. 2013). gensim has no build for Python 3.14."""

import numpy as np

from scorbench_models.numerics.jit import fastmath_kernel

MAX_LOGIT = 6.0  # A pair with a saturated sigmoid is skipped, which also bounds the vectors.


@fastmath_kernel("reassoc", "contract")
def run_skip_gram_epoch(
    tokens: np.ndarray,
    sentence_bounds: np.ndarray,
    input_vectors: np.ndarray,
    output_vectors: np.ndarray,
    max_window_size: int,
    negative_count: int,
    learning_rates: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Update `input_vectors` and `output_vectors` in place, with one SGD epoch over `tokens`.

    Negatives are sampled in proportion to token frequency. With the conventional exponent of 0.75,
    the embeddings would mostly encode popularity.

    Args:
        tokens: The concatenated sentences.
        sentence_bounds: One row per sentence, with its start and stop index in `tokens`.
        input_vectors: The vocabulary x dimensions matrix of input embeddings.
        output_vectors: The output embeddings, of the same shape.
        max_window_size: The maximum distance between a token and its context.
        negative_count: The number of negative samples per positive pair.
        learning_rates: The learning rate of each sentence.
        rng: The source of the window sizes and the negative samples.
    """
    input_update = np.empty(input_vectors.shape[1], input_vectors.dtype)
    for sentence in range(len(sentence_bounds)):
        start = sentence_bounds[sentence, 0]
        stop = sentence_bounds[sentence, 1]
        for center_index in range(start, stop):
            # A random window size gives closer tokens more weight.
            window_size = 1 + int(rng.random() * max_window_size)
            window_start = max(start, center_index - window_size)
            window_stop = min(stop, center_index + window_size + 1)
            for context_index in range(window_start, window_stop):
                if context_index == center_index:
                    continue
                context_token = tokens[context_index]
                input_update[:] = 0
                for sample in range(1 + negative_count):  # Sample 0 is the positive.
                    target_token = tokens[
                        int(rng.random() * len(tokens)) if sample else center_index
                    ]
                    logit = np.float32(0)
                    for column in range(len(input_update)):
                        logit += (
                            input_vectors[context_token, column]
                            * output_vectors[target_token, column]
                        )
                    if abs(logit) >= MAX_LOGIT or (sample and target_token == tokens[center_index]):
                        continue
                    update_scale = np.float32(
                        learning_rates[sentence] * ((sample == 0) - 1 / (1 + np.exp(-logit)))
                    )
                    for column in range(len(input_update)):
                        input_update[column] += update_scale * output_vectors[target_token, column]
                        output_vectors[target_token, column] += (
                            update_scale * input_vectors[context_token, column]
                        )
                for column in range(len(input_update)):
                    input_vectors[context_token, column] += input_update[column]
