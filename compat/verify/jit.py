"""Kernels that a wheel ships as source, and compiles at run time."""

import contextlib
import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from compat.binary import BuiltWheel
from compat.judge.logs import packages
from compat.matrix.cells import Cell
from compat.results.model import Blame, Cause, Diagnosis
from compat.scan import loaders
from compat.scan.loaders import LoaderCall
from compat.system import jsonfile
from compat.system.errors import UsageError
from compat.system.textfile import TextFile, parse_python
from compat.toolchain.wrappers import Call
from compat.verify import failure, imports, probe
from compat.verify.workspace import INSIDE, Workspace

_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".hip")
_MOST_NAMED = 5


def calls_of(wheel: BuiltWheel, cell: Cell) -> list[LoaderCall]:
    """Returns the calls of the framework's loaders in the wheel's checked modules."""
    known = cell.framework.jit_loaders
    found: list[LoaderCall] = []
    helpers = {loader.split(".")[-2].encode() for loader in known}
    with zipfile.ZipFile(wheel.path) as archive:
        for member, name in zip((m for m in archive.infolist() if not m.is_dir()), wheel.files, strict=True):
            module = name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            if not (known and name.endswith(".py")) or not _is_checked(module, cell):
                continue
            content = archive.read(member)
            if any(helper in content for helper in helpers):
                with contextlib.suppress(UsageError):
                    tree = parse_python(TextFile.of(Path(name), content))
                    found += loaders.calls_in(tree, module, known)
    return found


def _is_checked(module: str, cell: Cell) -> bool:
    return not imports.is_excluded(module, cell) and not imports.is_test_or_script(module.partition(".")[2])


def sources_of(wheel: BuiltWheel, cell: Cell) -> list[str]:
    return [name for name in wheel.files if name.endswith(_SOURCES) and _is_checked(name.replace("/", "."), cell)]


def compile_all(
    workspace: Workspace, wheel: BuiltWheel, calls: Sequence[LoaderCall], env: Mapping[str, str]
) -> list[LoaderCall]:
    """Runs the matrix's entry points and the calls that can be read. Returns the calls that came to no compile."""
    cell, readable = workspace.cell, [call for call in calls if call.program]
    if not (readable or cell.settings.jit):
        return list(calls)
    spec = {
        "loaders": cell.framework.jit_loaders,
        "gpu_question": cell.framework.gpu_question,
        "has_toolkit": bool(cell.target.archs),
        "entries": cell.settings.jit,
        "calls": [(call.module, call.line, call.program) for call in readable],
    }
    given, outcome = workspace.scratch / "jit.json", workspace.scratch / "jitted.json"
    given.write_text(json.dumps(spec))
    argv = [workspace.python, INSIDE / "jit.py", given, outcome]
    done = workspace.runner.run(argv, cwd=probe.outside(workspace), env=env, name="a run-time compile")
    if done.code:
        raise failure.Failed(_as_shipped(workspace.diagnose(done.start, wheel.top_levels)))
    reached = [readable[number] for number in jsonfile.recall(outcome, list[int]) or ()]
    return [call for call in calls if call not in reached]


def _as_shipped(found: Diagnosis) -> Diagnosis:
    """Returns an unheard-of header as the project's fault, since its users have only the wheel to compile from."""
    if found.cause != Cause.MISSING_SYSTEM_HEADER or packages.is_known(found.subject or ""):
        return found
    remedy = "Ship the header in the wheel, or mend the include. If users must install it, name it in `system`."
    return replace(found, blame=Blame.PROJECT, remedy=remedy)


def not_compiled(wheel: BuiltWheel, cell: Cell, left: Sequence[LoaderCall], compiles: Sequence[Call]) -> str | None:
    """Returns a note on the shipped sources and the inline ones that no compile of this cell came to."""
    done = [source for call in compiles if not call.code for source in call.sources]
    names = [name for name in sources_of(wheel, cell) if not any(source.endswith(f"/{name}") for source in done)]
    names += [f"the code in {call.module}, line {call.line}" for call in left if "inline" in call.loader]
    if not names:
        return None
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    has_gpu_code = any(name.endswith((".cu", ".hip")) for name in names) or any(call.has_gpu_code for call in left)
    needs_gpu = has_gpu_code and not cell.target.archs
    how = "GPU code needs a GPU arch in `archs`" if needs_gpu else "name the function that compiles them in `jit`"
    return f"shipped as source and not compiled: {', '.join(names[:_MOST_NAMED])}{more}; {how}"
