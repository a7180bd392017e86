"""Which names a project's files read, of their own and of each other's. In doubt a name counts as read."""

import ast
import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cache

from compat.history.api.definitions import absolute
from compat.scan.dead.places import last_name
from compat.scan.flow.syntax import Function
from compat.system.textfile import syntax_tree


class Usage:
    def __init__(self, texts: Mapping[str, str], modules: Mapping[str, str]) -> None:
        self._modules = modules
        self.texts = texts
        self._tree = cache(syntax_tree)
        self._reads = cache(_reads)

    def tree(self, file: str) -> ast.Module:
        return self._tree(self.texts[file])

    def reads(self, scope: ast.AST) -> set[str]:
        return self._reads(scope)

    def reads_in(self, file: str, function: str) -> set[str]:
        """Returns what all of a file's functions with one name read."""
        functions = (node for node in ast.walk(self.tree(file)) if isinstance(node, Function))
        return {name for node in functions if node.name == function for name in self.reads(node)}

    def is_read(self, file: str, name: str) -> bool:
        """Returns whether any file reads one of this module's names."""
        if name in self.reads(self.tree(file)):
            return True
        stem = _stem(file)
        folder = posixpath.dirname(file)
        for other, text in self.texts.items():
            may_name_it = stem in text or (stem != _name(file) and other.startswith(folder))
            if other != file and name in text and may_name_it and self._takes(other, file, name):
                return True
        return False

    def imported_from(self, file: str, node: ast.ImportFrom) -> str:
        module = self._modules[file]
        return absolute(node, module if _name(file) == "__init__" else module.rpartition(".")[0])

    def _takes(self, file: str, home: str, name: str) -> bool:
        stem = _stem(home)
        holders = {stem}
        try:
            tree = self.tree(file)
        except (SyntaxError, ValueError, RecursionError):
            return True
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                holders |= {one.asname for one in node.names if one.asname and one.name.rpartition(".")[2] == stem}
            if isinstance(node, ast.ImportFrom) and _may_be_one(self.imported_from(file, node), self._modules[home]):
                imported = {one.name for one in node.names}
                if name in imported or ("*" in imported and name in self.reads(tree)):
                    return True
        if name.startswith("_") and re.search(rf"[\"']{name}[\"']", self.texts[file]):
            return True
        as_attribute_or_patch = rf"\b({'|'.join(map(re.escape, holders))})(\.|,\s*[\"']){name}\b"
        return bool(re.search(as_attribute_or_patch, self.texts[file]))


def _may_be_one(module: str, other: str) -> bool:
    """Tests are imported from several roots."""
    return f".{module}".endswith(f".{other}") or f".{other}".endswith(f".{module}")


def _name(file: str) -> str:
    return posixpath.splitext(posixpath.basename(file))[0]


def _stem(file: str) -> str:
    """Returns the last word of the module's name."""
    return posixpath.basename(posixpath.dirname(file)) if _name(file) == "__init__" else _name(file)


def _reads(scope: ast.AST) -> set[str]:
    found: set[str] = set()
    for node in ast.walk(scope):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
            found.add(node.id)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            found.add(node.target.id)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            found.update(node.names)
        found.update(_named_in_texts(node))
    if isinstance(scope, Function) and found & {"locals", "vars", "eval"}:
        found |= {node.id for node in ast.walk(scope) if isinstance(node, ast.Name)}
    return found


def _named_in_texts(node: ast.AST) -> Iterator[str]:
    """Yields the names in quoted types, in `__all__`, and in the examples that doctest runs."""
    holders = [getattr(node, "annotation", None), getattr(node, "returns", None)]
    if isinstance(node, ast.Subscript):
        holders.append(node.slice)
    if isinstance(node, ast.Call) and last_name(node) in ("cast", "TypeVar", "extend", "append", "skipif"):
        holders += [*node.args[:1], *(one.value for one in node.keywords if one.arg == "bound")]
    if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        holders += [node.value] if getattr(target, "id", "") == "__all__" else []
    for holder in filter(None, holders):
        for one in ast.walk(holder):
            if isinstance(one, ast.Constant) and isinstance(one.value, str):
                yield from re.findall(r"(?<![\w.])\w+", one.value)
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and ">>>" in node.value:
        for line in re.findall(r"(?m)^\s*(?:>>>|\.\.\.) (.*)", node.value):
            yield from re.findall(r"(?<![\w.])\w+", line)
