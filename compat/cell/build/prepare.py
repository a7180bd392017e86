"""The toolchain stage: a clean copy of the project, and the wrappers in front of its compilers."""

from dataclasses import dataclass
from pathlib import Path

from compat.cell.build.tools import Tools
from compat.cell.environment import variables
from compat.cell.environment.workspace import Workspace
from compat.matrix.cells import Cell
from compat.project import nvidia
from compat.project.tree import Tree
from compat.system import cache, jsonfile
from compat.toolchain.limits import Limits
from compat.toolchain.wrappers import Wrappers, job_variables


@dataclass(frozen=True)
class Prepared:
    workspace: Workspace
    tools: Tools
    wrappers: Wrappers
    project: Path
    """Its folder in the copy."""
    jobs: int

    def placeholders(self, jobs: int) -> dict[str, object]:
        """Returns the value of each name that `env` and a check may have in braces."""
        target = self.workspace.cell.target
        return {
            "project": self.project,
            "version": self.workspace.choice.release,
            "jobs": jobs,
            "home": variables.users_home(),
            "cuda_home": self.wrappers.home if target.is_cuda else "",
            "cuda_archs": target.cuda_archs,
            "torch_archs": target.torch_archs,
            "rocm_archs": target.rocm_archs,
        }

    def variables(self, jobs: int) -> dict[str, str]:
        """Returns those of the environment, the compilers and the matrix, of which the later win."""
        env = self.wrappers.variables(variables.of(self.workspace, self.tools.system))
        env |= job_variables(jobs)
        values = self.placeholders(jobs)
        for name, text in self.workspace.cell.settings.env.items():
            if name not in ("CC", "CXX"):  # they chose the compilers behind the wrappers
                env[name] = text.format(**values)
        return env

    def absent_libraries(self) -> set[str]:
        """Returns the NVIDIA libraries that were not asked for, and whose headers the toolkit lacks."""
        headers = self.wrappers.home / "include"
        absent = {name for name, library in nvidia.LIBRARIES.items() if not (headers / library.header).exists()}
        return absent - set(self.tools.gpu.libraries)


def prepare(workspace: Workspace, tools: Tools, source: Tree, headers_only: Path | None = None) -> Prepared:
    """A compile that uses the folder `headers_only` will only have its syntax checked."""
    cell = workspace.cell
    project = workspace.copy(source)
    folder = cache.plain_alias(workspace.path) / "tools"
    wrappers = Wrappers(folder, tools.host, tools.toolkit, cell.target, headers_only)
    wrappers.install(variables.of(workspace, tools.system), workspace.sites)
    jobs = jobs_for(cell)
    wrappers.configure(jobs, None, project, ())
    return Prepared(workspace, tools, wrappers, project, jobs)


def jobs_for(cell: Cell) -> int:
    if cell.settings.jobs:
        return cell.settings.jobs
    peak = jsonfile.recall(_peak_file(cell), int)
    return Limits.here().jobs(peak, gpu=bool(cell.target.archs))


def remember_peak(cell: Cell, memory: int) -> None:
    """Keeps the most memory that one of the project's compiles has taken, for the default of `jobs`."""
    if memory > (jsonfile.recall(_peak_file(cell), int) or 0):
        jsonfile.save(_peak_file(cell), memory)


def _peak_file(cell: Cell) -> Path:
    key = cache.key(str(cell.users_project), cell.framework.name, bool(cell.target.archs))
    return cache.area("work") / f"peak-{key}.json"
