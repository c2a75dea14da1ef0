"""Small seeded rating data with a low-rank structure."""

import numpy as np
import pandas as pd


def make_ratings_frame(n_users=120, n_items=60, ratings_per_user=25, seed=0):
    rng = np.random.default_rng(seed)
    user_indices = np.repeat(np.arange(n_users), ratings_per_user)
    item_indices = np.concatenate(
        [rng.choice(n_items, ratings_per_user, replace=False) for _ in range(n_users)]
    )
    # Column 0 is a bias, and the remaining columns are latent factors.
    user_factors = rng.normal(size=(n_users, 3))[user_indices]
    item_factors = rng.normal(size=(n_items, 3))[item_indices]
    noise = rng.normal(0, 0.4, len(user_indices))
    scores = 3.3 + 0.5 * (user_factors[:, 0] + item_factors[:, 0]) + noise
    scores += 0.5 * (user_factors[:, 1:] * item_factors[:, 1:]).sum(axis=1)
    frame = pd.DataFrame(
        {
            "user": [f"u{index}" for index in user_indices],
            "item": [f"i{index}" for index in item_indices],
            "rating": np.clip(np.round(scores), 1, 5),
        }
    )
    return frame.sample(frac=1, random_state=seed, ignore_index=True)
