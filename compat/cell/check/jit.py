"""Kernels that a wheel ships as source, and compiles at run time."""

import contextlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from compat.binary import Binary
from compat.cell.build import archs
from compat.cell.build.contents import Contents
from compat.cell.build.prepare import Prepared
from compat.cell.environment.workspace import INSIDE, Workspace
from compat.cell.failure import Failed
from compat.judge.attempt import Failure, Step
from compat.matrix.cells import Cell
from compat.scan.loaders import LoaderCall
from compat.system import jsonfile, process
from compat.toolchain.wrappers import GPU_COMPILERS, Call

_MOST_NAMED = 5
_CXX = (".cc", ".cpp", ".cxx")
_INCLUDE = re.compile(r'(?m)^#\s*include\s*[<"](.+)[>"]')
_STANDARD = re.compile(rb"-std=(?:c|gnu)\+\+\w\w")
_OF_A_GPU = re.compile(r"(?i)cuda|hip[/_]|\.cuh$")


@dataclass(frozen=True)
class Left:
    """The calls that came to no compile."""

    for_gpu: Sequence[LoaderCall] = ()
    unknown: Sequence[LoaderCall] = ()
    """What these would compile is not known."""


def compile_all(workspace: Workspace, contents: Contents, env: Mapping[str, str]) -> Left:
    """Runs the matrix's entry points, and the calls that can be read."""
    cell, calls = workspace.cell, contents.loader_calls
    readable = [call for call in calls if call.program]
    if not (readable or cell.settings.jit):
        return Left(unknown=calls)
    spec = {
        "loaders": cell.framework.jit_loaders,
        "gpu_question": cell.framework.gpu_question,
        "has_toolkit": bool(cell.target.archs),
        "entries": cell.settings.jit,
        "calls": [(call.module, call.line, call.program, call.owner) for call in readable],
    }
    given, outcome = workspace.scratch / "jit.json", workspace.scratch / "jitted.json"
    given.write_text(json.dumps(spec))
    argv = [workspace.python, INSIDE / "jit.py", given, outcome]
    done = workspace.runner.run(argv, cwd=workspace.outside, env=env, name="a run-time compile")
    if done.code:
        raise Failed(workspace.output(Step.RUN_TIME_COMPILE, done.start, contents.wheel.top_levels))
    numbers = jsonfile.recall(outcome, dict[str, list[int]]) or {}
    reached, for_gpu = ([readable[number] for number in numbers.get(key, ())] for key in ("reached", "for_gpu"))
    return Left(for_gpu, [call for call in calls if call not in (*reached, *for_gpu)])


def compile_alone(
    prepared: Prepared, contents: Contents, names: Collection[str], env: Mapping[str, str]
) -> dict[str, Failure | None]:
    """Compiles each of these shipped sources that is for the CPU, with no flag of the project's but its C++ standard.

    Returns how each failed under every standard that may be meant, or None if it did not.
    """
    workspace, framework = prepared.workspace, prepared.workspace.cell.framework
    module, _, function = framework.jit_loaders[0].rpartition(".")
    program = f"import sys, {module} as it; it.{function}(sys.argv[1], sys.argv[2:3], extra_cflags=sys.argv[3:])"
    standards = _standards(contents)
    found: dict[str, Failure | None] = {}
    for number, name in enumerate(names):
        path = workspace.site / name
        headers = _INCLUDE.findall(path.read_bytes().decode(errors="replace"))
        if not name.endswith(_CXX) or not headers or any(map(_OF_A_GPU.search, headers)):
            continue
        above = [workspace.site / parent for parent in Path(name).parents][:-1]
        flags = ["-O0", *(f"-I{folder}" for parent in above for folder in (parent, *parent.glob("include*")))]
        argv: process.Argv = [workspace.python, "-c", program, f"compat_{number}", path, *flags]
        for standard in standards:
            before = len(prepared.wrappers.calls())
            done = workspace.runner.run([*argv, *standard], cwd=workspace.outside, env=env, name="a run-time compile")
            # Only the compile counts: what is made of one source need not link or load.
            compiles = [call for call in prepared.wrappers.calls()[before:] if call.sources]
            if any(call.code for call in compiles):
                found[name] = workspace.output(Step.RUN_TIME_COMPILE, done.start, contents.wheel.top_levels)
            elif compiles:
                found[name] = None
                break
    return found


def _standards(contents: Contents) -> list[list[str]]:
    """Returns the flag of each C++ standard that a module which calls a loader names, and last no flag."""
    callers = {call.module for call in contents.loader_calls}
    texts = [contents.package.read(file) for file, module in contents.modules.items() if module in callers]
    named = {flag.decode() for text in texts for flag in _STANDARD.findall(text)}
    return [*([flag] for flag in sorted(named)), []]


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


def not_compiled(sources: Sequence[str], left: Left, cell: Cell) -> str | None:
    """Returns a note on the shipped sources and the inline ones that no compile of this cell came to."""
    inline = [call for call in (*left.for_gpu, *left.unknown) if "inline" in call.loader]
    names = [*sources, *(f"the code in {call.module}, line {call.line}" for call in inline)]
    if not names:
        return None
    listed = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        listed += f" and {len(names) - _MOST_NAMED} more"
    has_gpu_code = any(name.endswith((".cu", ".hip")) for name in names) or any(call.has_gpu_code for call in inline)
    how = "name the function that compiles them in `jit`"
    if has_gpu_code and not cell.target.archs:
        how = "GPU code needs a GPU arch in `archs`"
    return f"shipped as source and not compiled: {listed}; {how}"
