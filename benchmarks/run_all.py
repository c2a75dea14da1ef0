"""Run every benchmark, or the named ones, each in its own process. Needs ML-100K and ML-1M."""

import subprocess
import sys
from pathlib import Path

BENCHMARK_NAMES = (
    "kernels",
    "sweeps",
    "library",
    "reading",
    "peers",
    "features",
    "uses",
    "models",
    "reporting",
    "significance",
    "bayes",
    "choice",
    "list_speed",
    "list_sweep",
    "release",
    "scale",
    "clicks",
    "backtest",
    "fold_in",
    "temporal_speed",
)

for name in sys.argv[1:] or BENCHMARK_NAMES:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
