"""What a module or a function of a build script assigns, adds and imports."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from compat.project.declared.requirement import Piece
from compat.system.textfile import TextFile, parse_python

_LEAVES = frozenset((ast.Constant, ast.Name, ast.alias))
_ADDERS = ("append", "extend", "insert", "add", "update", "setdefault")


@dataclass(eq=False)
class Scope:
    file: TextFile
    node: ast.AST
    parent: "Scope | None" = None
    assigned: dict[str, list["Bound"]] = field(default_factory=dict)
    added: dict[str, list["Bound"]] = field(default_factory=dict)
    items: dict[str, list[tuple[ast.expr, ast.expr]]] = field(default_factory=dict)
    """`name[key] = value` and `name[key].append(value)`."""
    imports: dict[str, list[tuple[str, int, str | None]]] = field(default_factory=dict)
    blocks: dict[ast.AST, range] = field(default_factory=dict)
    """The lines in which a value bound by `with` or `for` counts: names like `f` are used over and over."""
    replacing: set[ast.AST] = field(default_factory=set)
    """The values that take the place of what a name or a row held."""
    shrunk: set[str] = field(default_factory=set)
    """The names from which something is taken out."""

    def __post_init__(self) -> None:
        for node in own_nodes(self.node):
            if type(node) in _LEAVES:
                continue
            if isinstance(node, ast.With | ast.For | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
                lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
                for head in getattr(node, "items", None) or getattr(node, "generators", [node]):
                    self.blocks[getattr(head, "context_expr", None) or head.iter] = lines
            if isinstance(node, ast.Assign):
                self.replacing.add(node.value)
                for target in node.targets:
                    self._bind(target, node.value, self.assigned)
            elif isinstance(node, ast.AnnAssign | ast.NamedExpr) and node.value:
                self._bind(node.target, node.value, self.assigned)
            elif isinstance(node, ast.AugAssign):
                self._bind(node.target, node.value, self.added)
            elif isinstance(node, ast.For | ast.comprehension):
                self._bind(node.target, node.iter, self.assigned)
            elif isinstance(node, ast.withitem) and node.optional_vars:
                self._bind(node.optional_vars, node.context_expr, self.assigned)
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _ADDERS:
                keywords = ast.Dict([ast.Constant(k.arg) for k in node.keywords], [k.value for k in node.keywords])
                for argument in (*node.args, keywords) if node.keywords else node.args:
                    self._bind(node.func.value, argument, self.added)
                    if node.func.attr == "update" and isinstance(argument, ast.Dict):
                        self.replacing.update(argument.values)
            elif isinstance(node, ast.Attribute | ast.Subscript) and _takes_out(node):
                self.shrunk.add(ast.unparse(node.value))
            elif isinstance(node, ast.FunctionDef):
                self.assigned.setdefault(node.name, []).append((node, self))
            elif isinstance(node, ast.ImportFrom):
                for a in node.names:
                    self.imports.setdefault(a.asname or a.name, []).append((node.module or "", node.level, a.name))
            elif isinstance(node, ast.Import):
                for a in node.names:
                    self.imports.setdefault(a.asname or a.name, []).append((a.name, 0, None))

    def _bind(self, target: ast.expr, value: ast.expr, table: dict[str, list["Bound"]]) -> None:
        if isinstance(target, ast.Name):
            table.setdefault(target.id, []).append((value, self))
        elif isinstance(target, ast.Subscript) and isinstance(target.value, ast.Name):
            self.items.setdefault(target.value.id, []).append((target.slice, value))
        elif isinstance(target, ast.Tuple | ast.List):
            for index, element in enumerate(target.elts):
                self._bind(element, ast.Subscript(value, ast.Constant(index), ast.Load()), table)

    def span(self, node: ast.expr) -> tuple[int, int]:
        def offset(line: int, column: int) -> int:  # columns count UTF-8 bytes
            start = self.file.line_starts[line - 1]
            return start + len(self.file.text[start : start + column].encode()[:column].decode(errors="ignore"))

        if not hasattr(node, "lineno"):
            return 0, 0
        return offset(node.lineno, node.col_offset), offset(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def outwards(self) -> Iterator["Scope"]:
        yield self
        if self.parent:
            yield from self.parent.outwards()

    def piece(self, text: str, node: ast.expr) -> Piece:
        return Piece(text, self.file, *self.span(node))


Bound = tuple[ast.AST, Scope]


@lru_cache(maxsize=32)
def scope_of(file: TextFile) -> Scope:
    """Returns the same one for each framework that is looked for in the file."""
    return Scope(file, parse_python(file))


def own_nodes(root: ast.AST) -> Iterator[ast.AST]:
    """The nodes under `root` in source order, without the insides of nested functions."""
    pending = list(ast.iter_child_nodes(root))[::-1]
    while pending:
        node = pending.pop()
        yield node
        if type(node) not in _LEAVES and not isinstance(node, ast.FunctionDef):
            pending.extend(list(ast.iter_child_nodes(node))[::-1])


def called_name(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "id", None) or getattr(function, "attr", "")


def _takes_out(node: ast.Attribute | ast.Subscript) -> bool:
    return isinstance(node.ctx, ast.Del) or getattr(node, "attr", None) in ("remove", "pop", "clear", "discard")
