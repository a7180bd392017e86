"""python steps.py ARGUMENT ...: runs compat, and then prints the seconds that each kind of step took."""

import json
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from compat.cell import rehearsal
from compat.cell.build import build
from compat.cell.check import unproved
from compat.cell.check.user_checks import Checker
from compat.cell.environment import probe
from compat.cell.environment.packages import Packages
from compat.cell.resolve.resolver import Resolver
from compat.cli import main
from compat.commands.find.screener import Screener
from compat.engine import lookups

STEPS: list[tuple[str, object, str]] = [
    ("screens", Screener, "rules_out"),
    ("screens", rehearsal, "attempt"),
    ("locks", Resolver, "_lock"),
    ("environments", Packages, "sync"),
    ("environments", Packages, "install"),
    ("builds", build, "build"),
    ("imports", probe, "run"),
    ("checks", Checker, "run"),
    ("dating", unproved, "read"),
    ("dating", lookups, "answer"),
]
_seconds: dict[str, float] = defaultdict(float)
_in_a_step = threading.Lock()


def _timed(step: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """What one step does inside another, or beside it on a thread, counts as the other's."""

    def run(*args: Any, **keywords: Any) -> Any:
        if not _in_a_step.acquire(blocking=False):
            return function(*args, **keywords)
        began = time.perf_counter()
        try:
            return function(*args, **keywords)
        finally:
            is_repeated = step == "checks" and step in _seconds
            _seconds["further checks" if is_repeated else step] += time.perf_counter() - began
            _in_a_step.release()

    return run


if __name__ == "__main__":
    for name, owner, attribute in STEPS:
        setattr(owner, attribute, _timed(name, getattr(owner, attribute)))
    code = main(sys.argv[1:])
    print("steps:", json.dumps(_seconds), file=sys.stderr)
    sys.exit(code)
