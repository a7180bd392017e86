"""Kernels that a wheel ships as source, and compiles at run time."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from compat.binary import Binary
from compat.cell.build import archs
from compat.cell.build.contents import Contents
from compat.cell.build.prepare import Prepared
from compat.cell.environment.workspace import INSIDE, Workspace
from compat.cell.failure import Failed
from compat.judge.attempt import Step
from compat.matrix.cells import Cell
from compat.scan.loaders import LoaderCall
from compat.system import jsonfile
from compat.toolchain.wrappers import GPU_COMPILERS, Call

_MOST_NAMED = 5


def compile_all(workspace: Workspace, contents: Contents, env: Mapping[str, str]) -> list[LoaderCall]:
    """Runs the matrix's entry points and the calls that can be read. Returns the calls that came to no compile."""
    cell, calls = workspace.cell, contents.loader_calls
    readable = [call for call in calls if call.program]
    if not (readable or cell.settings.jit):
        return calls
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
    done = workspace.runner.run(argv, cwd=workspace.outside, env=env, name="a run-time compile")
    if done.code:
        raise Failed(workspace.output(Step.RUN_TIME_COMPILE, done.start, contents.wheel.top_levels))
    reached = [readable[number] for number in jsonfile.recall(outcome, list[int]) or ()]
    return [call for call in calls if call not in reached]


def proved_archs(prepared: Prepared, compiles: Sequence[Call], linked: Sequence[Path]) -> tuple[str, ...]:
    """Returns the archs of the GPU code that the package compiled at run time, and raises if one is missing.

    What a test compiles from a file of its own may be for any arch.
    """
    workspace = prepared.workspace
    shipped = (workspace.site, workspace.scratch)
    own = [c for c in compiles if c.name in GPU_COMPILERS and any(map(Path(c.sources[0]).is_relative_to, shipped))]
    if not own:
        return ()
    binaries = []
    for path in linked:
        with contextlib.suppress(ValueError):
            binaries.append(Binary.read(path, "a library compiled at run time"))
    if not binaries:
        return ()
    shortfall = archs.shortfall(workspace.cell, binaries, own, prepared.tools)
    if shortfall:
        raise Failed(shortfall)
    return archs.held_by(binaries)


def not_compiled(contents: Contents, cell: Cell, left: Sequence[LoaderCall], compiles: Sequence[Call]) -> str | None:
    """Returns a note on the shipped sources and the inline ones that no compile of this cell came to."""
    done = [source for call in compiles for source in call.sources]
    names = [name for name in contents.sources if not any(source.endswith(f"/{name}") for source in done)]
    names += [f"the code in {call.module}, line {call.line}" for call in left if "inline" in call.loader]
    if not names:
        return None
    listed = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        listed += f" and {len(names) - _MOST_NAMED} more"
    has_gpu_code = any(name.endswith((".cu", ".hip")) for name in names) or any(call.has_gpu_code for call in left)
    how = "name the function that compiles them in `jit`"
    if has_gpu_code and not cell.target.archs:
        how = "GPU code needs a GPU arch in `archs`"
    return f"shipped as source and not compiled: {listed}; {how}"
