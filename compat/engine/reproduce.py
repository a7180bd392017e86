"""The `compat run` line for a cell that did not pass."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from compat.cell.observer import Observed
from compat.judge import failures
from compat.judge.attempt import WHOLE, Command, Module, Output, Step, Test
from compat.results.model import CellResult
from compat.system.paths import relative


def line(result: CellResult, observed: Observed) -> str | None:
    """With no command it builds, shows how that ends, and opens a shell."""
    if not result.rerun or not observed.prepared or result.rehearsed:
        return None
    _, _, *target = shlex.split(result.rerun)
    if "--base" in target:
        del target[target.index("--base") : target.index("--base") + 2]
    command = _command(result, observed)
    return shlex.join(["compat", "run", *target, *(["--", *command] if command else [])])


def _command(result: CellResult, observed: Observed) -> Sequence[str]:
    assert observed.prepared
    failed = list(observed.attempt.failures)
    modules = [one.name for one in failed if isinstance(one, Module)]
    checks = [one for one in failed if isinstance(one, Command | Test)]
    named = [
        one for one in checks if failures.read(observed.attempt.failures[one], result.framework).error == result.error
    ]
    module = next((one for one in modules if one in result.regressions), None)
    if checks and not module:
        project = relative(observed.cell.settings.project, Path.cwd())
        values = {**observed.prepared.placeholders(observed.prepared.jobs), "project": project}
        return [word.format(**values) for word in (named or checks)[0].check]
    whole = observed.attempt.failures.get(WHOLE)
    if not modules and isinstance(whole, Output) and whole.step is Step.IMPORT:
        modules = [", ".join(observed.cell.settings.imports or sorted(filter(str.isidentifier, whole.own)))]
    if not any(modules):
        return []
    name, _, attribute = (module or modules[0]).partition(":")
    return ["python", "-c", f"from {name} import {attribute.partition('.')[0]}" if attribute else f"import {name}"]
