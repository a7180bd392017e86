"""What a project's files show about how it is imported and built."""

import contextlib
import re
from dataclasses import dataclass, field
from pathlib import Path

from compat.frameworks import Framework
from compat.project import extensions
from compat.project.declared import Manifest
from compat.project.layout.modules import import_name
from compat.project.own import OwnFiles
from compat.project.package import Package
from compat.system.errors import UsageError
from compat.system.textfile import TextFile

_BUILD_FILE = re.compile(
    r"setup\.py|(build_tools|builder|op_builder|cmake|_?build\w*)/.*\.(py|cmake)|(.*/)?CMakeLists\.txt"
)
_READ = re.compile(r"""(?:getenv\(|environ\.get\(|environ\[)\s*["'](\w+)["']([^\n]*)|ENV\{(\w+)\}([^\n]*)""")
CUDA_ARCHS = r"(CUDA|GPU|NVCC|SM)_?ARCH|COMPUTE_CAP"
ROCM_ARCHS = r"(ROCM|HIP|AMDGPU)_?(ARCH|TARGETS)"
"""These two are found in the names of variables that list archs."""
_SET_BY_COMPAT = ("TORCH_CUDA_ARCH_LIST", "PYTORCH_ROCM_ARCH", "CUDAARCHS", "GPU_ARCHS", "FORCE_CUDA")


@dataclass
class Survey:
    imports: list[str]
    env: dict[str, str] = field(default_factory=dict)
    gpu_env: dict[str, str] = field(default_factory=dict)
    opt_in_env: dict[str, str] = field(default_factory=dict)
    """Switches for further CUDA code, which the default build leaves out."""
    has_cuda: bool = False
    only_cuda: bool = False


def survey(project: Path, framework: Framework, *, one_of_many: bool) -> Survey:
    own = OwnFiles(project)
    files = own.files
    scripts = ""
    for name in filter(_BUILD_FILE.fullmatch, files):
        with contextlib.suppress(UsageError):
            scripts += TextFile.read(project / name).text + "\n"
    found = Survey(_imports(own.package, framework), has_cuda=any(name.endswith(".cu") for name in files))
    found.only_cuda = found.has_cuda and _needs_a_toolkit(project, files)
    for read in _READ.finditer(scripts):
        name, rest = read[1] or read[3], read[2] or read[4] or ""
        compared = re.search(r"""(?:==|STREQUAL|in [(\[{])\s*["'](\w+)""", rest)
        on = compared[1] if compared and compared[1].lower() in ("1", "true", "on", "yes") else "1"
        if name in _SET_BY_COMPAT:
            continue
        if re.search(ROCM_ARCHS, name):
            found.env[name] = "{rocm_archs}"
        elif re.search(CUDA_ARCHS, name):
            found.env[name] = (
                "{torch_archs}" if re.search(r"\d\.\d", rest) or name.endswith("ARCH_LIST") else "{cuda_archs}"
            )
        elif re.search(r"FORCE_(BUILD|COMPILE|SOURCE)|FROM_SOURCE|(NO|SKIP)_PREBUILT", name):
            found.env[name] = on
        elif name.endswith("_FRAMEWORK") and one_of_many:
            found.env[name] = next(
                (s for s in framework.aliases if re.search(f"[\"']{s}[\"']", scripts)), framework.name
            )
        elif name.endswith("_CUDA") and not re.search(r"NO_|SKIP|DISABLE|WITHOUT", name):
            is_main_switch = re.search(r"(^|_)(USE|WITH|BUILD|ENABLE|FORCE)_CUDA$", name)
            (found.gpu_env if is_main_switch else found.opt_in_env)[name] = on
    return found


def _needs_a_toolkit(project: Path, files: list[str]) -> bool:
    """Returns whether no `cpu` cell can pass: the build insists on a GPU extension, or the package on importing one."""
    found = extensions.declared(project, {}, has_toolkit=False)
    uses_cmake = any(one.is_built and one.is_cmake for one in found) or "scikit_build" in Manifest.read(project).backend
    if uses_cmake and _cmake_insists_on_cuda(project, files):
        return True
    if not found or any(not one.is_for_gpu and one.is_built is not False for one in found):
        return False
    if any(one.is_built is not False for one in found):
        return True
    names = "|".join(re.escape(one.name.rpartition(".")[2]) for one in found if one.name) or "(?!)"
    statement = re.compile(rf"(?m)^(from|import) .*\b({names})\b".encode())
    return any(statement.search((project / name).read_bytes()) for name in files if name.endswith("/__init__.py"))


def _cmake_insists_on_cuda(project: Path, files: list[str]) -> bool:
    """Returns whether the outermost CMakeLists.txt asks for CUDA outside any `if`."""
    lists = [name for name in files if name.rpartition("/")[2] == "CMakeLists.txt"]
    if not lists:
        return False
    text = re.sub(r"#.*", "", TextFile.read(project / min(lists, key=lambda name: name.count("/"))).text)
    depth = 0
    for command, arguments in re.findall(r"(?m)^\s*(\w+)\s*\(([^)]*)", text):
        depth += {"if": 1, "function": 1, "macro": 1, "endif": -1, "endfunction": -1, "endmacro": -1}.get(
            command.lower(), 0
        )
        words = arguments.split()
        enables = command.lower() in ("project", "enable_language") and "CUDA" in words and "OPTIONAL" not in words
        requires = (
            command.lower() == "find_package" and words[:1] in (["CUDA"], ["CUDAToolkit"]) and "REQUIRED" in words
        )
        if not depth and (enables or requires):
            return True
    return False


def _imports(package: Package, framework: Framework) -> list[str]:
    """Returns nothing, unless the layout is plain; the wheel then tells."""
    plain = [name for name, folder in package.folders.items() if folder in (name, f"src/{name}", f"python/{name}")]
    named = [name for name in plain if name.lower() == import_name(package.name)]
    found = named or [name for name in plain if not _BUILD_FILE.match(f"{name}/x.py")]
    if len(found) != 1:
        return []
    inner = [f"{found[0]}.{spelling}" for spelling in framework.spellings]
    return [*found, *(name for name in inner if name in package.modules.values())]
