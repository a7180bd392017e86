"""A scan of a very large project after one file has changed."""

import statistics
from pathlib import Path

from benchmarks import sdists
from benchmarks.harness import WHERE_IT_WENT, Measure, measure, show

EDITS = 25
TARGET = 0.2


def large_scan(scratch: Path) -> None:
    """Each edit gives one more file the text that it has in the next release, so the edits are the project's own."""
    project = sdists.unpack("transformers", "4.50.3", scratch / "before")
    later = sdists.unpack("transformers", "4.51.0", scratch / "after")
    files = sorted(path.relative_to(project) for path in project.glob("src/**/*.py"))
    in_both = [file for file in files if (later / file).is_file()]
    changed = [file for file in in_both if (later / file).read_bytes() != (project / file).read_bytes()]

    def scan() -> Measure:
        return measure(["compat", "scan"], project, {"COMPAT_CACHE_DIR": scratch / "cache"}, (1,))

    cold = scan().seconds
    times = []
    for file in changed[:: len(changed) // EDITS][:EDITS]:
        (project / file).write_bytes((later / file).read_bytes())
        times.append(scan().seconds)
    show(
        "`scan` of transformers after an edit, against the first: median",
        statistics.median(times),
        cold,
        at_most=TARGET,
    )
    show("The same: slowest", max(times), cold, at_most=TARGET)
    WHERE_IT_WENT.append(f"Edits within the target: {sum(time <= cold * TARGET for time in times)} of {len(times)}")
