import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import synthetic_ratings
from commands import PROCESS_TIMEOUT_SECONDS
from scorbench_models import BayesSCoR, ERSCoR, SCoR
from scorbench_models.numerics import jit, kernel_cache
from scorbench_models.runtime import file_hash

SAVE_SCORES_SCRIPT = """
import sys, numpy as np
from synthetic_ratings import make_ratings_frame
from scorbench_models import BayesSCoR, ERSCoR, SCoR
models = [
    ERSCoR(iterations=5, threads=2),
    SCoR(iterations=5, weighted_iterations=0),
    BayesSCoR(tolerance=1),
]
np.save(sys.argv[1], [model.fit(make_ratings_frame()).score_all(np.arange(9)) for model in models])
"""
CALLER_SOURCE = """
from scorbench_models.numerics.jit import kernel
from scorbench_models.helper import get_constant

@kernel
def call_helper():
    return get_constant()

print(call_helper(), sum(call_helper.stats.cache_hits.values()))
"""
HELPER_SOURCE = """
from scorbench_models.numerics.jit import inlined
from scorbench_models.constant import CONSTANT

@inlined
def get_constant():
    return CONSTANT
"""


def run_python(*arguments, **environment_variables):
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", **environment_variables}
    return subprocess.check_output(
        [sys.executable, *arguments], env=environment, text=True, timeout=PROCESS_TIMEOUT_SECONDS
    ).strip()


def fit_and_score(model):
    return model.fit(synthetic_ratings.make_ratings_frame()).score_all(np.arange(9))


def test_kernel_recompiles_after_a_change_in_a_transitive_import(tmp_path):
    package_directory = tmp_path / "scorbench_models"
    for module in (jit, kernel_cache, file_hash):
        subpackage_directory = tmp_path.joinpath(*module.__package__.split("."))
        subpackage_directory.mkdir(parents=True, exist_ok=True)
        shutil.copy(module.__file__, subpackage_directory)
    (package_directory / "__init__.py").touch()
    (package_directory / "caller.py").write_text(CALLER_SOURCE)
    (package_directory / "helper.py").write_text(HELPER_SOURCE)

    def get_result_and_hit_count(constant):
        (package_directory / "constant.py").write_text(f"CONSTANT = {constant}")
        return run_python(
            "-c", "import scorbench_models.caller", PYTHONPATH=str(tmp_path), PYTHONSAFEPATH="1"
        )

    assert [get_result_and_hit_count(constant) for constant in (1, 1, 2)] == ["1 0", "1 1", "2 0"]


@pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="requires an x86-64 processor"
)
def test_kernels_compiled_without_avx_match_native_scores(tmp_path):
    run_python(
        *("-c", SAVE_SCORES_SCRIPT, tmp_path / "scores.npy"),
        NUMBA_CPU_NAME="nehalem",
        NUMBA_CPU_FEATURES="",
        PYTHONPATH=str(Path(synthetic_ratings.__file__).parent),
    )
    er_scor_scores, scor_scores, bayes_scores = np.load(tmp_path / "scores.npy")

    np.testing.assert_allclose(er_scor_scores, fit_and_score(ERSCoR(iterations=5)), atol=2e-3)
    expected_scor_scores = fit_and_score(SCoR(iterations=5, weighted_iterations=0))
    np.testing.assert_allclose(scor_scores, expected_scor_scores, atol=2e-3)
    # MCMC amplifies rounding differences, until they are as large as those of another seed.
    native_scores = fit_and_score(BayesSCoR(tolerance=1))
    seed_difference = np.linalg.norm(fit_and_score(BayesSCoR(tolerance=1, seed=1)) - native_scores)
    assert np.linalg.norm(bayes_scores - native_scores) < 1.5 * seed_difference
