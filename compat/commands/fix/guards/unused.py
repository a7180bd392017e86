"""Drops the flags, helpers and imports that have lost their last use with the guards."""

import ast
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from itertools import zip_longest

import libcst as cst

from compat.commands.fix.guards.blocks import BlockEditor, Item, Statement, parsed
from compat.commands.fix.guards.folding import without
from compat.commands.fix.guards.usage import Usage
from compat.scan.dead import Files, Flag
from compat.scan.dead.effects import only_looks
from compat.scan.flow.syntax import Function

_Import = ast.Import | ast.ImportFrom
_PLAIN_DECORATORS = ("cache", "dataclass", "contextmanager", "overload", "wraps", "no_grad", "total_ordering")


class Unused:
    def __init__(
        self, files: Files, flags: Sequence[Flag], frameworks: Collection[str], before: Usage, now: Usage
    ) -> None:
        """`frameworks` are their modules."""
        self._files = files
        self._flags = {flag.name for flag in flags if not flag.function}
        self._idle = {(flag.file, flag.function, flag.name) for flag in flags}
        self._idle -= {(flag.file, flag.function, flag.name) for flag in flags if not flag.is_idle}
        self._frameworks = frameworks
        self._before = before
        self._now = now

    def dropped_from(self, file: str) -> str:
        going = set(self._in(file, self._now.tree(file), self._now.tree(file).body))
        text = self._now.texts[file]
        module = parsed(text) if going else None
        return _Dropping(going).edited(module).code if module else text

    def with_kept_imports_marked(self, file: str) -> str:
        """Returns the text with a word to linters on each import that stays, though the file no longer reads it."""
        lines = re.split(r"(?<=\n)", self._now.texts[file])
        already = {name for _, name in _unread_imports(self._before, file)}
        for line in {line for line, name in _unread_imports(self._now, file) if name not in already}:
            code = lines[line - 1].rstrip("\r\n") if line <= len(lines) else "#"
            if "#" not in code and not code.endswith("\\"):
                lines[line - 1] = lines[line - 1].replace(code, f"{code}  # noqa: F401", 1)
        return "".join(lines)

    def _in(self, file: str, scope: ast.AST, block: Sequence[ast.stmt]) -> Iterator[tuple[int, str]]:
        """Yields the line and the name of each."""
        for node, following in zip_longest(block, block[1:]):
            line = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
            for name in self._droppable(file, scope, node):
                if self._has_lost_its_use(file, scope, node, name):
                    yield line, name
                    if isinstance(node, ast.Assign | ast.AnnAssign) and _is_a_docstring(following):
                        yield following.lineno, name
            if isinstance(node, Function):
                yield from self._in(file, node, node.body)
            elif isinstance(node, ast.ClassDef):
                for method in (one for one in node.body if isinstance(one, Function)):
                    yield from self._in(file, method, method.body)
            elif isinstance(node, ast.Try):
                yield from self._in(file, scope, [one for one in node.body if not self._may_be_tried(one)])
            elif isinstance(node, ast.If | ast.For | ast.While | ast.With):
                yield from self._in(file, scope, [*node.body, *getattr(node, "orelse", ())])

    def _may_be_tried(self, node: ast.stmt) -> bool:
        """Returns whether a statement in a `try` may be there to fail."""
        if isinstance(node, _Import):
            return not all(alias.name in self._flags for alias in node.names)
        return isinstance(node, ast.Assign | ast.AnnAssign)

    def _has_lost_its_use(self, file: str, scope: ast.AST, node: ast.stmt, name: str) -> bool:
        if isinstance(scope, Function):
            return name not in self._now.reads(scope) and name in self._before.reads_in(file, scope.name)
        if name in self._now.reads(scope):
            return False
        was_read = name in self._before.reads(self._before.tree(file))
        if not was_read and name not in self._flags:
            return False
        was_settled = isinstance(getattr(node, "value", None), ast.Constant)
        return not self._now.is_read(file, name) and (was_read or was_settled or self._before.is_read(file, name))

    def _droppable(self, file: str, scope: ast.AST, node: ast.stmt) -> Iterator[str]:
        is_local = isinstance(scope, Function)
        if isinstance(node, _Import):
            for alias in node.names:
                if alias.asname != alias.name and (is_local or self._is_only_for_its_name(file, node, alias)):
                    yield alias.asname or alias.name.partition(".")[0]
            return
        name = _defined_by(node)
        if not name or (self._files.ships(file) and not is_local and not name.startswith("_")) or name.endswith("__"):
            return
        runs_nothing = not isinstance(node, Function | ast.ClassDef) and only_looks(node)
        is_idle = (file, getattr(scope, "name", None), name) in self._idle
        if is_idle or (runs_nothing and (is_local or name in self._flags)):
            yield name

    def _is_only_for_its_name(self, file: str, node: _Import, alias: ast.alias) -> bool:
        """Returns False for an import that offers a name to users, or that may be there for what it loads."""
        modules = self._files.source.modules
        module = self._now.imported_from(file, node) if isinstance(node, ast.ImportFrom) else alias.name
        top = module.partition(".")[0]
        if top in sys.stdlib_module_names:
            return top != "__future__"
        if top in self._frameworks:
            return not self._loads_an_extension(file)
        own = [one for one, name in modules.items() if name in (module, f"{module}.{alias.name}")]
        is_offered = file.endswith("__init__.py") and self._files.ships(file) and not alias.name.startswith("_")
        if own and is_offered:
            return False
        if alias.name in self._flags or not self._files.ships(file):
            return True
        others = [one for one in own if not file.startswith(one.removesuffix("__init__.py"))]
        return not any(_acts_at_import(self._now.tree(one)) for one in others if one in self._files.source.files)

    def _loads_an_extension(self, file: str) -> bool:
        """Returns whether the file may import compiled code, for which the framework has to be loaded first."""
        source = self._files.shipped
        if not source.natives.names or file not in source.files:
            return False
        known = {*sys.stdlib_module_names, *self._frameworks, "packaging", "numpy"}
        own = set(source.modules.values())
        names = [mention.name for mention in source.files[file].imports if mention.name.partition(".")[0] not in known]
        is_python = [name in own or name.rpartition(".")[2] in self._flags for name in names]
        return not all(is_python)


def _unread_imports(usage: Usage, file: str) -> Iterator[tuple[int, str]]:
    tree = usage.tree(file)
    for node in tree.body:
        if isinstance(node, _Import) and getattr(node, "module", "") != "__future__":
            names = [alias.asname or alias.name.partition(".")[0] for alias in node.names if alias.name != "*"]
            yield from ((node.lineno, name) for name in names if name not in usage.reads(tree))


def _is_a_docstring(node: ast.stmt | None) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def _defined_by(node: ast.stmt) -> str | None:
    if isinstance(node, Function | ast.ClassDef):
        return node.name
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    return targets[0].id if len(targets) == 1 and isinstance(targets[0], ast.Name) else None


def _acts_at_import(module: ast.Module) -> bool:
    """Returns whether a module registers something, as far as its top level shows."""
    for node in module.body:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            return True
        if isinstance(node, ast.Assign) and any(isinstance(one, ast.Attribute | ast.Subscript) for one in node.targets):
            return True
        decorators = [ast.unparse(getattr(one, "func", one)) for one in getattr(node, "decorator_list", ())]
        if not all(name.endswith(_PLAIN_DECORATORS) for name in decorators):
            return True
    return False


class _Dropping(BlockEditor):
    def __init__(self, going: Collection[tuple[int, str]]) -> None:
        super().__init__([line for line, _ in going])
        self._going = going

    def instead_of(self, original: Statement, updated: Statement) -> Sequence[Item] | None:
        line = self.first_line(original)
        names = {name for at, name in self._going if at == line}
        if isinstance(updated, cst.FunctionDef | cst.ClassDef):
            return [] if updated.name.value in names else None
        if not names or not isinstance(updated, cst.SimpleStatementLine) or len(updated.body) > 1:
            return None
        node = updated.body[0]
        if not isinstance(node, cst.Import | cst.ImportFrom) or isinstance(node.names, cst.ImportStar):
            return []
        if "noqa" in cst.Module([]).code_for_node(updated.with_changes(leading_lines=[])).replace("noqa: E402", ""):
            return None
        going = {one for one in node.names if (one.evaluated_alias or one.evaluated_name.partition(".")[0]) in names}
        rest = without(node.names, going)
        return [updated.with_changes(body=[node.with_changes(names=rest)], leading_lines=[])] if rest else []
