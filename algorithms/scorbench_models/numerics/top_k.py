"""Top-k selection. The variants differ in their output order and in how they break ties.

| Function | Output order | Tie-breaking |
|---|---|---|
| `argsort_top_k` | Descending score | The lower index |
| `argpartition_top_k` | Unspecified | Unspecified |
| `select_top_unseen` | Descending score | The lower index |
| `quickselect_top_k` | Unspecified | The earlier candidate |
| `select_top_k_positive` | Ascending index | The lower index |
| `select_top_k_by_bisection` | Ascending index | The lower index, also for near-ties |
"""

import numpy as np

from scorbench_models.numerics.jit import inlined, kernel

SKIP_CHUNK_SIZE = 32  # Scores that `select_top_unseen` skips at once if none can enter the top N.
STRIDE_COUNT = 64  # Interleaved subsets of a row, whose maxima give a lower bound on its top N.
BISECTION_STEP_COUNT = 24
KEY_BUFFER_SIZE_FACTOR = 3  # `quickselect_top_k` prunes its buffer above this many times k keys.
SCAN_CHUNK_SIZE = 128  # Candidates that `quickselect_top_k` reads between buffer checks.
POSITION_MASK = 2**32 - 1


def argsort_top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """Return the indices of the `k` highest scores along the last axis, highest first.

    Args:
        scores: An array of floats or signed integers. Ties are broken by the lower index.
        k: The maximum number of indices per row.
    """
    return np.argsort(-scores, axis=-1, kind="stable")[..., :k]


def argpartition_top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """Return the int32 indices of the `k` highest scores along the last axis, unordered.

    Args:
        scores: An array of scores.
        k: The maximum number of indices per row. Must be positive.
    """
    k = min(k, scores.shape[-1])
    return np.argpartition(scores, -k, axis=-1)[..., -k:].astype(np.int32)


@kernel
def select_top_unseen(
    scores: np.ndarray,
    seen_indptr: np.ndarray,
    seen_items: np.ndarray,
    excluded_items: np.ndarray,
    top_items: np.ndarray,
    top_scores: np.ndarray,
) -> bool:
    """Write each user's top-N unseen items to `top_items`, by descending score, then by index.

    Args:
        scores: A users x items matrix from `to_score_matrix`.
        seen_indptr: The row pointers of a CSR matrix of the seen items, with the same shape.
        seen_items: The column indices of that matrix.
        excluded_items: The indices of the items that are excluded for all users.
        top_items: The users x N output for item indices, padded with -1.
        top_scores: The users x N output for their scores, padded with negative infinity.

    Returns:
        Whether all scores were finite. If not, the outputs are undefined.
    """
    top_items[:] = -1
    top_scores[:] = -np.inf
    last_rank = top_items.shape[1] - 1
    row_scores = np.empty(scores.shape[1], scores.dtype)
    stride_maxima = np.empty(STRIDE_COUNT, scores.dtype)
    for row in range(len(scores)):
        is_finite = True
        for item in range(len(row_scores)):
            raw_score = scores[row, item]
            row_scores[item] = raw_score
            is_finite &= raw_score - raw_score == 0
        if not is_finite:
            return False
        for entry in range(seen_indptr[row], seen_indptr[row + 1]):
            row_scores[np.uint64(seen_items[np.uint64(entry)])] = -np.inf
        for excluded_item in excluded_items:
            row_scores[np.uint64(excluded_item)] = -np.inf
        threshold = _compute_lower_bound(row_scores, last_rank + 1, stride_maxima)
        for start in range(0, len(row_scores), SKIP_CHUNK_SIZE):
            stop = min(start + SKIP_CHUNK_SIZE, len(row_scores))
            is_full_chunk = stop - start == SKIP_CHUNK_SIZE
            if is_full_chunk and not _has_score_above(row_scores, start, threshold):
                continue
            for item in range(start, stop):
                score = row_scores[np.uint64(item)]
                if score > threshold:
                    rank = last_rank
                    while rank > 0 and top_scores[row, rank - 1] < score:
                        top_items[row, rank] = top_items[row, rank - 1]
                        top_scores[row, rank] = top_scores[row, rank - 1]
                        rank -= 1
                    top_items[row, rank] = item
                    top_scores[row, rank] = score
                    threshold = max(threshold, scores.dtype.type(top_scores[row, last_rank]))
    return True


@inlined
def _compute_lower_bound(scores: np.ndarray, k: int, stride_maxima: np.ndarray) -> float:
    """Return a value that at least `k` of `scores` exceed, or negative infinity.

    As the initial threshold, it avoids most insertions. `stride_maxima` is scratch space.
    """
    negative_infinity = scores.dtype.type(-np.inf)
    stride_maxima[:] = negative_infinity
    for start in range(0, len(scores) - STRIDE_COUNT + 1, STRIDE_COUNT):
        for lane in range(len(stride_maxima)):
            score = scores[np.uint64(start + lane)]
            stride_maxima[lane] = score if score > stride_maxima[lane] else stride_maxima[lane]
    lower_bound = negative_infinity
    for stride_maximum in stride_maxima:
        rank = np.int32(0)
        for lane in range(len(stride_maxima)):
            rank = np.int32(rank + np.int32(stride_maxima[lane] >= stride_maximum))
        lower_bound = (
            stride_maximum if (rank >= k) & (stride_maximum > lower_bound) else lower_bound
        )
    return np.nextafter(lower_bound, negative_infinity)


@inlined
def _has_score_above(scores: np.ndarray, start: int, threshold: float) -> bool:
    """Return whether any of `scores[start : start + SKIP_CHUNK_SIZE]` exceeds `threshold`.

    Without an early exit, the loop compiles to a few SIMD comparisons.
    """
    has_match = False
    for offset in range(SKIP_CHUNK_SIZE):
        has_match |= scores[np.uint64(start + offset)] > threshold
    return has_match


def select_top_k_positive(scores: np.ndarray, k: int) -> np.ndarray:
    """Return the indices of the `k` highest positive scores, in ascending order.

    Args:
        scores: A C-contiguous float32 vector. Ties are broken by the lower index.
        k: The maximum number of indices.
    """
    candidates = np.flatnonzero(scores > 0)
    if len(candidates) <= k:
        return candidates
    return candidates[np.sort(_select_candidate_positions(scores, candidates, k))]


@kernel
def _select_candidate_positions(scores: np.ndarray, candidates: np.ndarray, k: int) -> np.ndarray:
    keys = allocate_key_buffer(k)
    selected_count = quickselect_top_k(scores, candidates, k, 0.0, keys)
    for index in range(selected_count):
        keys[index] = decode_position(keys[index])
    return keys[:selected_count]


@inlined
def allocate_key_buffer(k: int) -> np.ndarray:
    """Allocate the output buffer of `quickselect_top_k`.

    Args:
        k: The maximum number of candidates to select.
    """
    return np.empty(KEY_BUFFER_SIZE_FACTOR * k + SCAN_CHUNK_SIZE, dtype=np.int64)


@inlined
def quickselect_top_k(
    scores: np.ndarray, candidates: np.ndarray, k: int, threshold: float, keys: np.ndarray
) -> int:
    """Write the keys of the `k` highest-scoring candidates to the front of `keys`, unordered.

    A key's upper 32 bits are the score's, which sort as positive floats do. Its lower 32 bits are
    the complement of the position in `candidates`, so ties are broken by the earlier position.

    Args:
        scores: A C-contiguous float32 vector.
        candidates: The indices into `scores` to select from.
        k: The maximum number of candidates to select.
        threshold: A non-negative value that a selected score must exceed.
        keys: A buffer from `allocate_key_buffer`.

    Returns:
        The number of selected candidates. `decode_position` and `decode_score` read their keys.
    """
    score_bits = scores.view(np.int32)
    threshold_bits = int(np.float32(threshold).view(np.int32))
    key_count = 0
    for start in range(0, len(candidates), SCAN_CHUNK_SIZE):
        chunk = candidates[start : start + SCAN_CHUNK_SIZE]
        for offset in range(len(chunk)):
            candidate_bits = np.int64(score_bits[np.uint32(chunk[offset])])
            keys[np.uint32(key_count)] = (candidate_bits << 32) | (POSITION_MASK - start - offset)
            key_count += bool(candidate_bits > threshold_bits)
        if key_count > KEY_BUFFER_SIZE_FACTOR * k:
            threshold_bits = _partition_keys(keys, key_count, k) >> 32
            key_count = k
    if key_count > k:
        _partition_keys(keys, key_count, k)
    return min(key_count, k)


@inlined
def decode_position(key: np.int64) -> np.uint32:
    """Return the position in `candidates` that the lower 32 bits of `key` encode.

    Args:
        key: A key that `quickselect_top_k` wrote.
    """
    return np.uint32(POSITION_MASK - (key & POSITION_MASK))


@inlined
def decode_score(key: np.int64) -> np.float32:
    """Return the score that the upper 32 bits of `key` encode.

    Args:
        key: A key that `quickselect_top_k` wrote.
    """
    return np.int32(key >> 32).view(np.float32)


@kernel
def _partition_keys(keys: np.ndarray, key_count: int, k: int) -> int:
    """Move the `k` largest of `keys[:key_count]` to the front, and return the smallest of those.

    This quickselect never branches on a key. Branch mispredictions are most of a heap's cost.
    """
    low = 0
    high = key_count - 1
    while low < high:
        middle = (low + high) // 2
        pivot = keys[middle]
        keys[middle] = keys[high]
        boundary = np.uint64(low)
        for index in range(np.uint64(low), np.uint64(high)):
            key = keys[index]
            keys[index], keys[boundary] = keys[boundary], key
            boundary += np.uint64(key > pivot)
        keys[high] = keys[boundary]
        keys[boundary] = pivot
        pivot_index = int(np.int64(boundary))
        low = pivot_index + 1 if pivot_index < k else low
        high = pivot_index - 1 if pivot_index >= k - 1 else high
    return keys[k - 1]


@kernel
def select_top_k_by_bisection(scores: np.ndarray, k: int) -> np.ndarray:
    """Return the uint32 indices of the `k` highest positive scores, in ascending order.

    Bisection finds the threshold, and each step counts with only a few SIMD comparisons. Scores
    that differ by less than `max(scores) / 2**BISECTION_STEP_COUNT` may be treated as ties.

    Args:
        scores: A float32 vector. Ties are broken by the lower index.
        k: The maximum number of indices.
    """
    low = np.float32(0)
    high = np.float32(0)
    count_above_high = np.int32(0)
    for index in range(len(scores)):
        high = max(high, scores[index])
    for _ in range(BISECTION_STEP_COUNT):
        middle = np.float32(low + (high - low) / 2)
        count_above_middle = np.int32(0)
        for index in range(len(scores)):
            count_above_middle = np.int32(count_above_middle + np.int32(scores[index] > middle))
        if count_above_middle > k:
            low = middle
        else:
            high = middle
            count_above_high = count_above_middle
            if count_above_middle == k:
                break
    selected_indices = np.empty(k, np.uint32)
    selected_count = 0
    remaining_tie_count = k - count_above_high
    for index in range(len(scores)):
        if scores[index] > low and (scores[index] > high or remaining_tie_count > 0):
            remaining_tie_count -= scores[index] <= high
            selected_indices[selected_count] = index
            selected_count += 1
    return selected_indices[:selected_count]
