"""python -m benchmarks [NAME ...]"""

import sys
import tempfile
from pathlib import Path

from benchmarks import builds, cold, edits, scale, suite
from benchmarks.harness import WHERE_IT_WENT
from compat.system.errors import did_you_mean

ALL = [builds.torch_example, builds.jax_example, builds.torchlpc, builds.find, builds.scan, edits.large_scan]
ALL += [cold.two_releases, cold.root_matrix, cold.second_release, suite.torch_suite, suite.jax_suite]
ALL += [scale.listing, scale.cells, scale.sources, scale.modules, scale.log]
BY_NAME = {benchmark.__name__: benchmark for benchmark in ALL}

for name in sys.argv[1:]:
    if name not in BY_NAME:
        raise SystemExit(f'no benchmark "{name}"{did_you_mean(name, BY_NAME)}')
print("| Work | compat | Baseline | Ratio | Target |\n|---|---|---|---|---|")
for name in sys.argv[1:] or BY_NAME:
    # Each has its own caches, so that its torch installs are gone before the next begins.
    with tempfile.TemporaryDirectory(prefix="compat-benchmark-") as scratch:
        BY_NAME[name](Path(scratch))
print("", *WHERE_IT_WENT, sep="\n")
