"""Imports every module of the wheel. Those that the matrix or the defaults name must import; others are noted."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from packaging.version import Version

from compat.binary import BuiltWheel
from compat.judge.logs import Context, diagnose
from compat.matrix.cells import Cell
from compat.results.model import Blame, Diagnosis, FailedImport
from compat.system.errors import Unavailable
from compat.verify import probe
from compat.verify.probe import Probed, Request, Swept
from compat.verify.workspace import Workspace

_TEST_OR_SCRIPT = re.compile(
    r"_?tests?|test_\w+|\w+_tests?|conftest|__main__|setup|noxfile|_?scripts?|bin|examples?|demos?|benchmarks?|docs?"
)


@dataclass(frozen=True)
class Imported:
    notes: tuple[str, ...]
    lacking: Mapping[str, str | None]
    """For each of the framework's names that was looked up, the start of it that is absent."""
    passed: frozenset[str]
    failed: tuple[FailedImport, ...]
    suspects: Mapping[str, Diagnosis]
    """The modules whose failure may be the release's doing."""


def modules_of(wheel: BuiltWheel) -> list[str]:
    paths = [name.removesuffix(".py").removesuffix("/__init__") for name in wheel.files if name.endswith(".py")]
    return sorted(path.replace("/", ".") for path in paths if all(map(str.isidentifier, path.split("/"))))


def is_test_or_script(module: str) -> bool:
    return any(map(_TEST_OR_SCRIPT.fullmatch, module.split(".")))


def is_excluded(module: str, cell: Cell) -> bool:
    return any(fnmatchcase(module, glob) or fnmatchcase(module, f"{glob}.*") for glob in cell.settings.imports_exclude)


def run(
    workspace: Workspace, wheel: BuiltWheel, env: Mapping[str, str], names: Sequence[str], guarded: Sequence[str]
) -> Imported:
    """`names` are the framework's to look up, and `guarded` the modules whose failure the project allows for."""
    cell, own = workspace.cell, wheel.top_levels
    others = _for_other_releases([binary.name for binary in wheel.binaries], workspace.choice.release)
    loadable = [b for b in wheel.binaries if b.is_library and ".data/" not in b.name and b.name not in others]
    named = [f"{package}.{name}" for package in wheel.packages for name in cell.framework.spellings]
    defaults = [name for name in (*wheel.packages, *filter(wheel.has_module, named)) if not is_excluded(name, cell)]
    checked = defaults if cell.settings.imports is None else cell.settings.imports
    request = Request(
        [
            *((name, cell.settings.imports is None, None) for name in checked),
            *((binary.module, True, str(workspace.site / binary.name)) for binary in loadable if binary.module),
        ],
        [str(workspace.site / binary.name) for binary in loadable if not binary.module],
        names,
        list(_beneath(checked, wheel, cell)),
    )
    probed = probe.run(workspace, env, own, request)
    _require_something(probed, request, cell)
    swept = _to_the_end(workspace, env, own, request, probed)
    beneath_absent = tuple(f"{name}." for name in probed.absent)
    found = {
        one.module: _diagnosis(one, workspace, own)
        for one in swept.values()
        if one.state != "imported" and not one.module.startswith(beneath_absent)
    }
    open_to_blame = {name: one for name, one in found.items() if one.blame is not Blame.MACHINE and name not in guarded}
    alone = _alone(workspace, env, own, open_to_blame)
    cleared = open_to_blame.keys() - alone.keys()
    return Imported(
        tuple(
            f"not imported: {name} needs {package}, which is not installed" for name, package in probed.absent.items()
        ),
        probed.lacking,
        frozenset({*(name for name, one in swept.items() if one.state == "imported"), *cleared}),
        tuple(FailedImport(name, one.error) for name, one in {**found, **alone}.items() if name not in cleared),
        {name: one for name, one in alone.items() if one.blame is not Blame.MACHINE},
    )


def _for_other_releases(paths: Sequence[str], release: Version) -> set[str]:
    """Returns those whose path differs from that of this release's own binary only in the version that it spells."""
    own = re.compile(rf"(?<![\d.]){release.major}[._]?{release.minor}(?:[._]{release.micro})?(?!\d)")
    ours = {path: parts for path in paths if len(parts := own.split(path)) > 1}
    patterns = [r"\d[._]?\d+(?:[._]\d+)?".join(map(re.escape, parts)) for parts in ours.values()]
    return {path for path in paths if path not in ours and any(re.fullmatch(one, path) for one in patterns)}


def _beneath(packages: Sequence[str], wheel: BuiltWheel, cell: Cell) -> Iterator[str]:
    for module in modules_of(wheel):
        tails = [module.removeprefix(f"{package}.") for package in packages if module.startswith(f"{package}.")]
        is_shipped = any(not is_test_or_script(tail) for tail in tails)
        if is_shipped and module not in packages and not is_excluded(module, cell):
            yield module


def _require_something(probed: Probed, request: Request, cell: Cell) -> None:
    if not (probed.imported or probed.absent or request.libraries or cell.settings.checks):
        raise Unavailable("nothing-to-check", "the wheel has nothing to import", "Set `imports`, or add a check.")
    if probed.absent and not probed.imported:
        name, package = next(iter(probed.absent.items()))
        message = f"nothing could be imported: {name} needs {package}, which is not installed"
        raise Unavailable("missing-package", message, "Declare it, or name it in `requires` or `extras`.", package)


def _to_the_end(
    workspace: Workspace, env: Mapping[str, str], own: Sequence[str], request: Request, probed: Probed
) -> dict[str, Swept]:
    """Returns what became of each module, with a new process after each that hangs or ends its own."""
    swept = dict(probed.swept)
    if probed.code and not any(one.ended_the_process for one in swept.values()):
        # It failed on its way out. That counts only if it does so without these modules too.
        probe.run(workspace, env, own, replace(request, modules=()))
    while last := next((one for one in probed.swept.values() if one.ended_the_process), None):
        later = request.modules[request.modules.index(last.module) + 1 :]
        if not (rest := [name for name in later if not name.startswith(f"{last.module}.")]):
            break
        probed = probe.run(workspace, env, own, Request(modules=rest, computes=False))
        swept |= probed.swept
    return swept


def _diagnosis(swept: Swept, workspace: Workspace, own: Sequence[str]) -> Diagnosis:
    if swept.state == "failed":
        return diagnose(swept.text.splitlines(), Context((workspace.cell.framework,), frozenset(own)))
    if swept.state == "crashed":
        return Diagnosis(Blame.UNKNOWN, "crash", error="it crashes the process", wants_control=True)
    said = {
        "absent": f"{swept.text} is not installed",
        "exited": "it exits",
        "started": "it hangs, or ends the process",
    }
    return Diagnosis(Blame.MACHINE, swept.state, error=said[swept.state])


def _alone(
    workspace: Workspace, env: Mapping[str, str], own: Sequence[str], failed: Mapping[str, Diagnosis]
) -> dict[str, Diagnosis]:
    """Returns those that also fail in a process of their own, since an earlier module may have been the cause."""
    confirmed: dict[str, Diagnosis] = {}
    found = {}
    for name, first in failed.items():
        if first.error not in confirmed:
            again = probe.run(workspace, env, own, Request(modules=[name], computes=False)).swept[name]
            if again.state == "imported":
                continue
            confirmed[first.error] = _diagnosis(again, workspace, own)
        found[name] = first if confirmed[first.error].error == first.error else confirmed[first.error]
    return found
