"""The published results of both papers, and the criteria for runs that are comparable to them."""

from collections.abc import Iterable
from dataclasses import dataclass

from scorbench.analysis.headings import Heading
from scorbench.evaluation.record import Run

# The content hashes of the papers' data sets. SmallNetflix has none, and is matched by name only.
DATASET_FINGERPRINTS = {
    "ml_100k": "8dea225337721627",
    "ml_1m": "ab79d2d66eb47895",
    "jester": "cc86b653685f002d",
    "jester2": "8064d0f68b7a1d57",
    "small_netflix": None,
}
FEATURED_ALGORITHMS = ("er_scor", "scor")  # In order of priority.


@dataclass(frozen=True)
class Paper:
    """A paper's evaluation protocol and published RMSE values.

    Attributes:
        name: The identifier in file names.
        title: The display name.
        test_shares: The test fraction, keyed by data set name, or None for a predefined split.
        rmse: Each algorithm's published RMSE, in the order of `test_shares`.
        caveat: A sentence on why a replication may differ from the published values.
    """

    name: str
    title: str
    test_shares: dict[str, float | None]
    rmse: dict[str, tuple[float, ...]]
    caveat: str

    def is_relevant_run(self, run: Run) -> bool:
        """Return whether `run` uses one of the paper's data sets, with a non-temporal split.

        Args:
            run: The run to check. Its split must be a random or a predefined one.
        """
        has_comparable_split = run.protocol["split"] in ("Holdout", "KFold", "Given")
        return (
            run.dataset in self.test_shares and _has_paper_fingerprint(run) and has_comparable_split
        )

    def is_replication_run(self, run: Run) -> bool:
        """Return whether `run` uses one of the paper's data sets and its exact protocol.

        Args:
            run: The run to check.
        """
        if not self.is_relevant_run(run) or run.conditions:
            return False
        test_share = self.test_shares[run.dataset]
        split_name = "Given" if test_share is None else "Holdout"
        return run.protocol["split"] == split_name and run.protocol.get("test_share") == test_share

    def get_published_rmse(self, run: Run) -> float | None:
        """Return the published RMSE that `run` replicates, or None if there is none.

        Args:
            run: The run whose algorithm, data set and protocol are looked up.
        """
        if run.algorithm not in self.rmse or run.is_external or not self.is_replication_run(run):
            return None
        return self.rmse[run.algorithm][list(self.test_shares).index(run.dataset)]


def _has_paper_fingerprint(run: Run) -> bool:
    """Return whether `run.fingerprint` matches `DATASET_FINGERPRINTS`, where None matches any.

    The name is not sufficient, because overrides and user configs can change a named data set.
    """
    return DATASET_FINGERPRINTS.get(run.dataset, "") in (None, run.fingerprint)


def is_scor_variant(algorithm: str) -> bool:
    """Return whether `algorithm` is SCoR or is derived from it.

    Args:
        algorithm: The algorithm's config name, such as "er_scor".
    """
    return "scor" in algorithm.split("_")


def select_featured_row(rows: Iterable[Heading]) -> Heading:
    """Return the ER-SCoR row of `rows`, otherwise the SCoR row, otherwise the first.

    Args:
        rows: The candidates for a single-model figure. Default hyperparameters are preferred.
    """
    priorities = {algorithm: index for index, algorithm in enumerate(FEATURED_ALGORITHMS)}

    def get_sort_key(row: Heading) -> tuple[int, bool]:
        return priorities.get(row.run.algorithm, len(priorities)), bool(row.run.changed_settings)

    return min(rows, key=get_sort_key)


ER_SCOR = Paper(
    "er-scor",
    "ER-SCoR paper",
    dict.fromkeys(DATASET_FINGERPRINTS, 0.2),
    {
        "er_scor": (0.900, 0.848, 0.812, 0.878, 0.876),
        "er_scor_pu": (0.910, 0.853, 0.816, 0.885, 0.885),
        "scor": (0.933, 0.894, 0.843, 0.893, 0.921),
        "enriched_ae": (0.964, 0.921, 0.852, 0.918, 0.943),
        "ui2vec": (0.977, 0.924, 0.854, 0.940, 0.950),
    },
    "The paper's random splits are not public, so these runs use other splits of the same size.",
)
SCOR = Paper(
    "scor",
    "SCoR paper",
    {"small_netflix": None, "ml_1m": 0.13, "jester": 0.13, "jester2": 0.13},
    {
        "scor": (0.940, 0.875, 0.854, 0.894),
        "sgd": (0.961, 0.898, 0.872, 0.906),
        "bias_sgd": (0.958, 0.897, 0.872, 0.909),
        "bias_sgd2": (0.967, 0.888, 0.861, 0.923),
        "svdpp": (0.989, 0.944, 0.910, 0.953),
        "als": (1.16, 0.964, 0.943, 1.38),
        "als_coord": (1.14, 0.932, 0.917, 1.30),
        "rbm": (0.941, 0.900, 0.880, 0.912),
        "p_mean": (0.950, 0.913, 0.886, 1.025),
        "user_user": (0.96, 0.905, 0.869, 1.072),
    },
    "The paper used other implementations of the baselines, and selected their hyperparameters "
    "on the test set.",
)
PAPERS = (ER_SCOR, SCOR)

# The published shares of similar users, similar items, outlier users and outlier items.
ER_SCOR_DETECTION_RATES = {
    "ml_100k": (0.0276, 0.1486, 0.0032, 0.0125),
    "ml_1m": (0.0849, 0.1556, 0.0012, 0.0084),
    "jester": (0.0894, 0.0, 0.0063, 0.0),
    "jester2": (0.0708, 0.0, 0.0008, 0.01),
    "small_netflix": (0.3444, 0.0739, 0.0002, 0.0219),
}
# The published mean user and item beliefs, their standard deviations, and the global belief.
ER_SCOR_BELIEFS = {
    "ml_100k": (-0.14, 0.37, 1.98, 1.40, -1.10),
    "ml_1m": (0.02, 0.33, 1.50, 1.06, -0.84),
    "jester": (0.04, 0.09, 1.15, 0.81, -0.90),
    "jester2": (-0.04, 0.53, 1.44, 1.46, -1.02),
    "small_netflix": (-0.15, 0.53, 2.04, 1.21, -0.96),
}
