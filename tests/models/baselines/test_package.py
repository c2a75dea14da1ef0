"""The exports and lazy imports of `scorbench_models.baselines`."""

import subprocess
import sys

import yaml

from commands import PROCESS_TIMEOUT_SECONDS
from scorbench.config.discovery import find_config_files
from scorbench_models import baselines


def test_package_exports_every_configured_baseline():
    targets = [
        yaml.safe_load(path.read_text())["_target_"]
        for path in find_config_files("algorithm").values()
    ]
    expected = {target.rpartition(".")[2] for target in targets if ".baselines." in target}
    assert set(baselines.__all__) == expected


def test_import_baselines_does_not_import_harness_or_wrapped_libraries():
    script = "from scorbench_models.baselines import *; import sys; print(*sys.modules)"
    stdout = subprocess.check_output(
        [sys.executable, "-c", script], text=True, timeout=PROCESS_TIMEOUT_SECONDS
    )
    module_names = set(stdout.split())
    assert "scorbench_models.baselines.ui2vec" in module_names
    assert not {"surprise", "implicit", "myfm", "irspack"} & module_names
    assert not {"scorbench", "hydra", "mlflow"} & module_names
