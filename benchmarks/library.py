"""The overhead of `compare` beyond its dependencies' imports, and the time to plan a sweep."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from timing import create_process_task, plan_spec, time_interleaved

SCRIPTS = {
    "imports": "import pandas, scipy.sparse, numba",
    "compare": """
import sys, numpy, pandas, scorbench
frame = pandas.DataFrame(dict(numpy.load(sys.argv[1])))
print(scorbench.compare(frame, ["p_mean"]))
""",
    "plan": "from scorbench.config.sweep import plan_sweep; plan_sweep(['experiment=tuned'])",
}

with TemporaryDirectory() as directory:
    ratings = plan_spec().source.load().ratings
    path = Path(directory, "ratings.npz")
    np.savez(path, user=ratings.users, item=ratings.items, rating=ratings.values)
    tasks = {
        name: create_process_task(sys.executable, "-c", script, path)
        for name, script in SCRIPTS.items()
    }
    seconds = time_interleaved(tasks, 5)
print(f"Importing pandas, SciPy and numba: {seconds['imports']:.2f} s")
print(
    f"compare with p_mean on {len(ratings):,} ratings: {seconds['compare']:.2f} s, "
    f"{seconds['compare'] / seconds['imports']:.2f}x"
)
print(f"A process that plans experiment=tuned: {seconds['plan']:.2f} s")
