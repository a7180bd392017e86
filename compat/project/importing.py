"""The names that a module may import, wherever in it and under whichever condition."""

import ast
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from compat.system.errors import UsageError
from compat.system.textfile import TextFile, parse_python

_FIRST_DEFINITION = re.compile(rb"(?m)^(?:@\w|def \w+\(|class \w+[(:])")
_AFTER_A_NAME = rb"""(?m)%b(?=[ \t]*(?:[,)"';#\\\r]|\.\w|as\b|import\b|$))"""


def may_name(source: bytes, words: Collection[str]) -> bool:
    """Returns False if no import in the source can have one of these words. It is much cheaper than parsing."""
    encoded = [word.encode(errors="replace") for word in words]
    return any(word in source and re.search(_AFTER_A_NAME % re.escape(word), source) for word in encoded)


def imported_by(file: str, module: str, source: bytes) -> set[str]:
    """Returns dotted names, each with the packages above it. Some are those of attributes, or of nothing."""
    try:
        script = parse_python(TextFile.of(Path(file), source))
    except UsageError:
        return set()
    is_a_package = file.endswith("__init__.py")
    package = module if is_a_package else module.rpartition(".")[0]
    names = list(_in_statements(script, package))
    if re.search(rb"(?i)lazy|import_module|__import__", source):
        names += _in_strings(script, package, is_a_package)
    found = {start for name in names for start in with_parents(name)}
    return {name for name in found if all(name.split("."))}


def first_imports(file: str, module: str, source: bytes) -> Iterator[tuple[str, list[str]]]:
    """Yields each module that is imported before anything else is done, with the names that are taken from it."""
    package = module if file.endswith("__init__.py") else module.rpartition(".")[0]
    try:
        script = parse_python(TextFile.of(Path(file), _FIRST_DEFINITION.split(source, maxsplit=1)[0]))
    except UsageError:
        return
    for node in script.body:
        if isinstance(node, ast.Import):
            yield from ((alias.name, []) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield _absolute("." * node.level + (node.module or ""), package), [alias.name for alias in node.names]
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            return


def with_parents(name: str) -> list[str]:
    """Returns the modules that run when one is imported, the outermost first."""
    parts = name.split(".")
    return [".".join(parts[: length + 1]) for length in range(len(parts))]


def _in_statements(script: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(script):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = _absolute("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}".lstrip(".") for alias in node.names)


def _in_strings(script: ast.Module, package: str, is_a_package: bool) -> Iterator[str]:
    """Yields what a module that imports by name may mean by its strings."""
    for node in ast.walk(script):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and re.fullmatch(r"[\w.]+", node.value):
            # It may be for `import_module`, or a key in the table of a package that imports lazily.
            if "." in node.value and not node.value.endswith(".py"):
                yield _absolute(node.value, package)
            if is_a_package:
                yield f"{package}.{node.value}"


def _absolute(name: str, package: str) -> str:
    tail = name.lstrip(".")
    level = len(name) - len(tail)
    if not level:
        return name
    parts = package.split(".")
    return ".".join([*parts[: len(parts) - level + 1], tail]).strip(".")
