"""Which device a requirement is for, where setup.py has a branch or a requirements file for each."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from compat.project.declared.declaration import Declaration, Kind
from compat.project.declared.flow import Flow
from compat.project.declared.scope import Scope

_DEVICES = {
    "rocm": "rocm|hip|amd",
    "cuda": "cuda|nvidia|gpu",
    "cpu": "cpu",
    **{name: name for name in ("xpu", "tpu", "npu", "hpu", "mps", "musa", "mlu", "neuron")},
}


def marked(found: Sequence[Declaration], flow: Flow, script: Scope) -> list[Declaration]:
    """Returns the declarations with their devices, if the script's runtime floors differ."""
    runtime = [d for d in found if d.kind is Kind.RUNTIME and d.floor]
    if len({(d.package, d.version) for d in runtime}) == len({d.package for d in runtime}):
        return list(found)
    devices = {}
    for declaration in runtime:
        scope = script if declaration.path == script.file.path else flow.modules.get(declaration.path)
        names = list(_branches(scope.node, declaration.line)) if scope else [_device(declaration.path.stem)]
        devices[declaration] = next(filter(None, reversed(names)), None)
    return [replace(d, device=devices.get(d)) for d in found]


def _device(text: str) -> str | None:
    words = " ".join(re.findall(r"[a-z]+", text.lower()))
    named = [device for device, pattern in _DEVICES.items() if re.search(rf"\b({pattern})\b", words)]
    return named[0] if len(named) == 1 and not re.search(r"\b(not|no|disable\w*|skip|without)\b", words) else None


def _branches(root: ast.AST, line: int) -> Iterator[str | None]:
    """Yields the device of each `if` whose own body holds the line, the outermost first."""
    for node in ast.walk(root):
        if isinstance(node, ast.If | ast.IfExp):
            body = node.body if isinstance(node.body, list) else [node.body]
            is_one_line = isinstance(node, ast.IfExp) and node.orelse.lineno == line
            if body[0].lineno <= line <= (body[-1].end_lineno or line) and not is_one_line:
                test = re.sub(r"is not None", "", ast.unparse(node.test))
                yield None if re.search(r"is None|!=", test) else _device(test)
