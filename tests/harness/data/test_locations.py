"""Import-time dependencies of `scorbench.data.locations`."""

import subprocess
import sys

from commands import PROCESS_TIMEOUT_SECONDS


def test_importing_locations_does_not_import_numpy():
    code = "import sys, scorbench.data.locations; sys.exit('numpy' in sys.modules)"
    process = subprocess.run(
        [sys.executable, "-c", code], check=False, timeout=PROCESS_TIMEOUT_SECONDS
    )
    assert process.returncode == 0
