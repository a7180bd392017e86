"""Which compilers a cell gets, and the libraries and programs that it needs beside its Python packages."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from compat.cell.environment.workspace import Workspace
from compat.cell.resolve.choose import Choice
from compat.cell.resolve.lock import Lock
from compat.cell.resolve.providers import Provider
from compat.cell.resolve.requirements import ForGpu
from compat.cell.subject import Subject
from compat.judge.attempt import Needs
from compat.matrix.cells import Cell
from compat.project import nvidia
from compat.system.errors import Unavailable
from compat.system.progress import Progress
from compat.toolchain import conda, cuda, gpus, host, rocm
from compat.toolchain.host import Host
from compat.toolchain.toolkit import Toolkit


@dataclass(frozen=True)
class Tools:
    host: Host | None
    toolkit: Toolkit | None
    built_with: Mapping[str, str]
    """The release's own `cuda` and `hip` versions."""
    are_used: bool
    gpu: ForGpu
    system: Path | None = None
    """The prefix that holds the matrix's `system`."""
    fetched: tuple[str, ...] = ()
    """The packages in that prefix and in the toolkit's additions."""
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        parts = []
        if self.host:
            parts.append(self.host.version)
        if self.toolkit:
            parts.append(f"{self.toolkit.compiler.name} {self.toolkit.version}")
        return "; ".join(parts)


def select(cell: Cell, choice: Choice, provider: Provider, subject: Subject, needs: Needs, progress: Progress) -> Tools:
    built_with: dict[str, str] = {}
    if cell.target.archs and cell.framework.toolkit_file:
        about = provider.read(cell.framework.toolkit_file, cell, choice, subject)
        built_with = dict(re.findall(r"""(?m)^(cuda|hip)\b[^=\n]*=\s*["'](\d+\.\d+)""", about))
    _require_gpu_build(cell, choice)
    toolkit = newest_gcc = None
    gpu = ForGpu()
    if cell.target.is_cuda:
        release = f"{cell.framework.name} {choice.release}"
        plugins = _plugin_extras(cell, choice, provider, subject)
        toolkit = cuda.choose(cell.settings.cuda, built_with.get("cuda"), list(plugins), release, cell.target, progress)
        will_run = any(c.needs_gpu for c in cell.settings.checks) and any(map(cell.target.runs_on, gpus.present()))
        extra = plugins.get(toolkit.major) or next(iter(plugins.values()), None)
        gpu = ForGpu(toolkit.major, _cuda_libraries(cell, subject, needs), extra, will_run)
        newest_gcc = needs.gcc_for(toolkit.version) or cuda.newest_gcc(toolkit)
    elif cell.target.is_rocm:
        toolkit = rocm.choose(cell.settings.rocm, built_with.get("hip"), cell.target)
    env = {**os.environ, **{name: value for name, value in cell.settings.env.items() if name in ("CC", "CXX")}}
    if toolkit or subject.is_native(cell.settings):
        compilers: Host | None = host.choose(env, newest_gcc, progress)
    else:
        compilers = host.on_machine(env)
    return Tools(compilers, toolkit, built_with, subject.compiles(cell.settings), gpu)


def real_libraries(cell: Cell, choice: Choice, tools: Tools, needs: Needs) -> frozenset[str]:
    """Returns the NVIDIA libraries that no stub may stand for."""
    if not cell.settings.lean or not cell.framework.libraries:
        return nvidia.LARGE
    if cell.gpu_job or (cell.target.archs and gpus.present()):
        return nvidia.LARGE
    if needs.calls_libraries or choice.release in needs.full_installs:
        return nvidia.LARGE
    return needs.real.union(tools.gpu.libraries)


def supply(workspace: Workspace, tools: Tools, lock: Lock) -> Tools:
    """Returns the tools with all that neither the machine nor the lock has, from conda-forge."""
    cell, toolkit = workspace.cell, tools.toolkit
    wheels = [*lock.names, *workspace.provider.distributions]
    system = _system(workspace)
    additions, notes = [], []
    for library in (nvidia.LIBRARIES[name] for name in tools.gpu.libraries):
        assert toolkit
        if cuda.has(toolkit, library) or any(library.has_wheel(name, toolkit.major) for name in wheels):
            continue
        try:
            additions.append(cuda.fetch_library(toolkit, library, workspace.progress))
        except Unavailable as error:
            if library.name in cell.settings.cuda_libraries:
                raise
            notes.append(f"built without {library.name}: {error}")  # the build may never come to the file that names it
    if toolkit:
        toolkit = replace(toolkit, additions=tuple(additions))
    fetched = tuple(name for prefix in filter(None, [system, *additions]) for name in conda.packages_in(prefix))
    return replace(tools, toolkit=toolkit, system=system, fetched=fetched, notes=tuple(notes))


def _system(workspace: Workspace) -> Path | None:
    specs = sorted(workspace.cell.settings.system)
    if not specs:
        return None
    try:
        return conda.fetch("system", specs, 10**9, workspace.progress)
    except Unavailable as error:
        raise Unavailable(error.cause, str(error), "Check the names in `system`.", "system") from None


def _cuda_libraries(cell: Cell, subject: Subject, needs: Needs) -> tuple[str, ...]:
    """Returns those that the project's files or the matrix name, and those that a build has lacked."""
    named = {*subject.cuda_libraries(cell.settings.project), *cell.settings.cuda_libraries}
    named |= nvidia.LIBRARIES.keys() & needs.libraries
    included = {other for name in named for other in nvidia.LIBRARIES[name].includes}
    return tuple(sorted(named | included))


def _require_gpu_build(cell: Cell, choice: Choice) -> None:
    """Raises if the release's name says that it was built for other hardware than the cell's archs."""
    if not (choice.file and cell.target.archs and cell.framework.has_backends):
        return
    build = re.match(r"cpu|xpu|cu|rocm", choice.file.version.local or "")
    wanted = "cu" if cell.target.is_cuda else "rocm"
    if build and build[0] != wanted:
        message = f"{cell.framework.name} {choice.file.version} has no support for {cell.target}"
        remedy = f'Give this arch a `backend` that starts with "{wanted}", or "default", in an override.'
        raise Unavailable("wrong-framework-build", message, remedy)


def _plugin_extras(cell: Cell, choice: Choice, provider: Provider, subject: Subject) -> dict[str, str]:
    """Returns the extra that brings the release's CUDA plugin, by major version, the likeliest to run first."""
    if not cell.framework.plugin_extra:
        return {}
    about = provider.read(f"{cell.framework.name}-{choice.release}.dist-info/METADATA", cell, choice, subject)
    found = re.findall(rf"(?m)^Provides-Extra: ({cell.framework.plugin_extra})\s*$", about)
    runnable = [(extra, major) for extra, major in found if gpus.can_run_cuda(int(major))] or found
    # The job that builds cannot ask the GPU job's driver, and a newer driver runs an older CUDA.
    return {major: extra for extra, major in sorted(runnable, reverse=not cell.has_gpu_job)}
