"""The extensions that a project's build sets out to make, as far as its setup.py shows without being run."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from compat.project import folders
from compat.project.declared import Manifest
from compat.project.declared.conditions import GPU, TOOLKIT, Conditions, branched
from compat.project.declared.flow import Flow
from compat.project.declared.scope import Scope, called_name, own_nodes
from compat.system.textfile import TextFile

_CONSTRUCTOR = re.compile(r"\w*Extension|cythonize")
_FOR_GPU = re.compile(r"(?i)cuda|hip|rocm")
_NATIVE_BACKEND = re.compile(r"scikit_build|mesonpy|maturin|cmake")
_NATIVE_SETTING = re.compile(
    r"ext[-_]modules|build_ext|rust_extensions|skbuild|scikit-build|build-hook|\[tool\.poetry\.build\]"
)
_MAX_DEPTH = 12


@dataclass(frozen=True)
class Extension:
    name: str
    is_for_gpu: bool
    is_built: bool | None
    """None if that depends on more than the variables and the toolkit."""
    is_cmake: bool


def declared(project: Path, env: Mapping[str, str], *, has_toolkit: bool) -> list[Extension]:
    """Returns what setup.py constructs on a machine with no GPU, where only the variables in `env` are set."""
    flow = Flow(project, ())
    script = flow.module(project / "setup.py")
    return list(_Reader(flow, env, has_toolkit).block(script.node, script, True)) if script else []


def meant(project: Path, manifest: Manifest, env: Mapping[str, str], *, has_toolkit: bool) -> bool:
    """Returns whether a build with or without a GPU toolkit is to make an extension."""
    if found := declared(project, env, has_toolkit=has_toolkit):
        return any(one.is_built is not False and (has_toolkit or not one.is_for_gpu) for one in found)
    if not has_toolkit and _names_only_gpu_extensions(project):
        return False
    texts = [_as_it_runs(project, env, has_toolkit=has_toolkit)]
    if (project / "pyproject.toml").is_file():
        texts.append(TextFile.read(project / "pyproject.toml").text)
    return bool(_NATIVE_BACKEND.search(manifest.backend) or any(map(_NATIVE_SETTING.search, texts)))


def _names_only_gpu_extensions(project: Path) -> bool:
    """Returns whether setup.py constructs some, and only such, counting the methods that cannot be followed."""
    script = Flow(project, ()).module(project / "setup.py")
    calls = [node for node in ast.walk(script.node) if isinstance(node, ast.Call)] if script else []
    kinds = set(filter(_CONSTRUCTOR.fullmatch, map(called_name, calls))) - {"BuildExtension"}
    return bool(kinds) and all(map(_FOR_GPU.search, kinds))


def _as_it_runs(project: Path, env: Mapping[str, str], *, has_toolkit: bool) -> str:
    """Returns the text of setup.py, less the branches that this build does not take."""
    flow = Flow(project, ())
    script = flow.module(project / "setup.py")
    if not script:
        return folders.content(project / "setup.py").decode(errors="replace")
    reader = _Reader(flow, env, has_toolkit)
    lines = script.file.text.split("\n")
    for node in own_nodes(script.node):
        if isinstance(node, ast.If) and (holds := reader.truth(node.test, script)) is not None:
            for statement in node.orelse if holds else node.body:
                for number in range(statement.lineno - 1, statement.end_lineno or 0):
                    lines[number] = ""
    return "\n".join(lines)


def texts(project: Path, env: Mapping[str, str]) -> dict[str, bool]:
    """Returns setup.py's strings, each with whether it is reached without other variables or options, given a GPU."""
    flow = Flow(project, ())
    script = flow.module(project / "setup.py")
    reader = _Reader(flow, env, has_toolkit=True, has_gpu=True)
    if script:
        list(reader.block(script.node, script, True))
    return reader.texts


class _Reader:
    def __init__(self, flow: Flow, env: Mapping[str, str], has_toolkit: bool, has_gpu: bool = False) -> None:
        self.flow = flow
        self.truth = Conditions(flow, env, {TOOLKIT: "/toolkit" if has_toolkit else None, GPU: has_gpu}).truth
        self.texts: dict[str, bool] = {}
        """Whether each string that was passed may be reached."""
        self._entered: list[ast.AST] = []

    def block(self, node: ast.AST | Sequence[ast.AST], scope: Scope, runs: bool | None) -> Iterator[Extension]:
        for child in ast.iter_child_nodes(node) if isinstance(node, ast.AST) else node:
            if isinstance(child, ast.If | ast.IfExp):
                blocks, runs = branched(child, self.truth(child.test, scope), runs)
                for block, taken in blocks:
                    yield from self.block(block, scope, taken)
            elif isinstance(child, ast.Constant) and isinstance(child.value, str):
                self.texts[child.value] = self.texts.get(child.value, False) or runs is not False
            elif not isinstance(child, ast.FunctionDef):
                if isinstance(child, ast.Call):
                    yield from self._call(child, scope, runs)
                yield from self.block(child, scope, runs)

    def _call(self, call: ast.Call, scope: Scope, runs: bool | None) -> Iterator[Extension]:
        # The class may go by another name, as in `extension = CUDAExtension if use_cuda else CppExtension`.
        kinds = {ast.unparse(origin).rpartition(".")[2] for origin, _ in self.flow.origins(call.func, scope)}
        if kinds := set(filter(_CONSTRUCTOR.fullmatch, kinds)) - {"BuildExtension"}:
            given = [*call.args[:1], *(keyword.value for keyword in call.keywords if keyword.arg == "name")]
            name = str(given[0].value) if given and isinstance(given[0], ast.Constant) else ""
            yield Extension(
                name, all(map(_FOR_GPU.search, kinds)), runs, any("cmake" in kind.lower() for kind in kinds)
            )
        for inner in self.flow.bodies(call, scope):
            if inner.node not in self._entered and len(self._entered) < _MAX_DEPTH:
                self._entered.append(inner.node)
                yield from self.block(inner.node, inner, runs)
                self._entered.pop()
