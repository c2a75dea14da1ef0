from dataclasses import replace

import pytest

from commands import plan_specs
from scorbench.report.papers.published import DATASET_FINGERPRINTS, ER_SCOR, SCOR
from synthetic_runs import make_run_record


@pytest.mark.parametrize(
    ("dataset", "content_dataset", "protocol", "expected_er_scor", "expected_scor"),
    [
        ("ml_1m", "ml_1m", {}, 0.894, None),
        ("ml_1m", "ml_1m", {"test_share": 0.13}, None, 0.875),
        ("ml_1m", "ml_1m", {"test_share": 0.1}, None, None),
        ("ml_1m", "ml_1m", {"split": "Temporal"}, None, None),
        ("ml_1m", "ml_1m", {"density": 0.5}, None, None),
        ("ml_1m", "ml_1m", {"k_core": 5}, None, None),
        ("ml_1m", "ml_1m", {"noisy_users": 100}, None, None),
        ("ml_1m", "ml_100k", {}, None, None),
        ("small_netflix", "ml_1m", {}, 0.921, None),
        ("small_netflix", "ml_1m", {"test_share": 0.13}, None, None),
        ("small_netflix", "ml_1m", {"split": "Given", "test_share": None}, None, 0.94),
    ],
)
def test_get_published_rmse_returns_none_unless_data_and_protocol_match_paper(
    dataset, content_dataset, protocol, expected_er_scor, expected_scor
):
    run = make_run_record("scor", dataset, fingerprint=DATASET_FINGERPRINTS[content_dataset])
    run = replace(run, protocol=run.protocol | {"test_share": 0.2} | protocol)
    assert ER_SCOR.get_published_rmse(run) == expected_er_scor
    assert SCOR.get_published_rmse(run) == expected_scor


@pytest.mark.real_data
@pytest.mark.parametrize(
    "dataset", [dataset for dataset, fingerprint in DATASET_FINGERPRINTS.items() if fingerprint]
)
def test_dataset_fingerprints_match_real_data(dataset):
    (spec,) = plan_specs(f"dataset={dataset}", "algorithm=p_mean")
    assert spec.source.load().fingerprint == DATASET_FINGERPRINTS[dataset]
