"""What a module or a function of a build script assigns, adds and imports."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from compat.project.declared.requirement import Piece
from compat.system import recursion
from compat.system.textfile import TextFile, parse_python

_LEAVES = frozenset((ast.Constant, ast.Name, ast.alias))
_ADDERS = ("append", "extend", "insert", "add", "update", "setdefault")
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


@dataclass(eq=False)
class Scope:
    file: TextFile
    node: ast.AST
    parent: "Scope | None" = None
    assigned: dict[str, list["Bound"]] = field(default_factory=dict)
    added: dict[str, list["Bound"]] = field(default_factory=dict)
    items: dict[str, list[tuple[ast.expr, ast.AST]]] = field(default_factory=dict)
    """`name[key] = value` and `name[key].append(value)`."""
    imports: dict[str, list[tuple[str, int, str | None]]] = field(default_factory=dict)
    blocks: dict[ast.AST, range] = field(default_factory=dict)
    """The lines in which a value bound by `with` or `for` counts: names like `f` are used over and over."""
    replacing: set[ast.AST] = field(default_factory=set)
    """The values that take the place of what a name or a row held."""
    shrunk: set[str] = field(default_factory=set)
    """The names from which something is taken out."""
    joins: set[ast.AST] = field(default_factory=set)
    """Each `+` and `+=` that makes a text, and not a list."""
    loops: list[tuple[range, ast.For | ast.While | ast.comprehension]] = field(default_factory=list)
    """Each with its lines, the outermost first."""
    _holds_text: dict[str, bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for node in own_nodes(self.node):
            if type(node) in _LEAVES:
                continue
            self._note_block(node)
            if isinstance(node, ast.BinOp | ast.AugAssign) and self._is_text(node):
                self.joins.add(node)
            if isinstance(node, ast.Assign):
                for target in node.targets:
                    self._replace(target, node.value)
            elif isinstance(node, ast.AnnAssign) and node.value:
                self._replace(node.target, node.value)
            elif isinstance(node, ast.NamedExpr):
                self._bind(node.target, node.value, self.assigned)
            elif isinstance(node, ast.AugAssign) and node in self.joins:
                self._replace(node.target, node)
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
                self._take_shared(node)
            elif isinstance(node, ast.ImportFrom):
                for a in node.names:
                    self.imports.setdefault(a.asname or a.name, []).append((node.module or "", node.level, a.name))
            elif isinstance(node, ast.Import):
                for a in node.names:
                    self.imports.setdefault(a.asname or a.name, []).append((a.name, 0, None))

    def _note_block(self, node: ast.AST) -> None:
        if not isinstance(node, ast.With | ast.For | ast.While | _Comprehension):
            return
        lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
        if isinstance(node, ast.With):
            self.blocks |= {item.context_expr: lines for item in node.items}
            return
        for head in node.generators if isinstance(node, _Comprehension) else [node]:
            self.loops.append((lines, head))
            if not isinstance(head, ast.While):
                self.blocks[head.iter] = lines

    def _take_shared(self, function: ast.FunctionDef) -> None:
        """Adds what a function gives to this scope's names."""
        kind = ast.Nonlocal if self.parent else ast.Global
        names = {name for node in function.body if isinstance(node, kind) for name in node.names}
        if not names:
            return
        inner = Scope(self.file, function, self)
        for own, theirs in ((self.assigned, inner.assigned), (self.added, inner.added)):
            for name in names & theirs.keys():
                own.setdefault(name, []).extend(theirs[name])

    def _is_text(self, node: ast.AST) -> bool:
        """Goes by what the lines so far have put into each name."""
        if isinstance(node, ast.BinOp):
            return self._is_text(node.left) or (isinstance(node.op, ast.Add) and self._is_text(node.right))
        if isinstance(node, ast.AugAssign):
            return isinstance(node.op, ast.Add) and (self._is_text(node.value) or self._is_text(node.target))
        if isinstance(node, ast.IfExp):
            return self._is_text(node.body) and self._is_text(node.orelse)
        if isinstance(node, ast.Name):
            return next((one._holds_text[node.id] for one in self.outwards() if node.id in one._holds_text), False)
        return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))

    def _replace(self, target: ast.expr, value: ast.expr | ast.AugAssign) -> None:
        self.replacing.add(value)
        self._bind(target, value, self.assigned)
        if isinstance(target, ast.Name):
            self._holds_text[target.id] = self._is_text(value)

    def _bind(self, target: ast.expr, value: ast.expr | ast.AugAssign, table: dict[str, list["Bound"]]) -> None:
        if isinstance(target, ast.Name):
            table.setdefault(target.id, []).append((value, self))
        elif isinstance(target, ast.Subscript) and isinstance(target.value, ast.Name):
            self.items.setdefault(target.value.id, []).append((target.slice, value))
        elif isinstance(target, ast.Tuple | ast.List) and isinstance(value, ast.expr):
            for index, element in enumerate(target.elts):
                self._bind(element, ast.Subscript(value, ast.Constant(index), ast.Load()), table)

    def span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        def offset(line: int, column: int) -> int:  # columns count UTF-8 bytes
            start = self.file.line_starts[line - 1]
            return start + len(self.file.text[start : start + column].encode()[:column].decode(errors="ignore"))

        if not hasattr(node, "lineno"):
            return 0, 0
        return offset(node.lineno, node.col_offset), offset(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def loops_around(self, node: ast.AST) -> list[ast.For | ast.While | ast.comprehension]:
        return [loop for lines, loop in self.loops if getattr(node, "lineno", 0) in lines]

    def with_names(self, values: Mapping[str, "Bound"]) -> "Scope":
        """Returns a scope inside this one in which each of these names has one value."""
        return Scope(self.file, ast.Pass(), self, {name: [value] for name, value in values.items()})

    def outwards(self) -> Iterator["Scope"]:
        yield self
        if self.parent:
            yield from self.parent.outwards()

    def piece(self, text: str, node: ast.expr | ast.stmt) -> Piece:
        return Piece(text, self.file, *self.span(node))


Bound = tuple[ast.AST, Scope]


@lru_cache(maxsize=32)
def scope_of(file: TextFile) -> Scope:
    """Returns the same one for each framework that is looked for in the file."""
    with recursion.deep():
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
