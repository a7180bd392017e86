"""Which strings can reach an expression in a setup.py, worked out without running it.

A name stands for all that is ever assigned or added to it, but for what one build is known to skip or to replace.
"""

import ast
import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from compat import frameworks
from compat.project.declared import variables
from compat.project.declared.joins import Parts, literal, parts_of
from compat.project.declared.requirement import UNKNOWN, Piece, Traced, package_in, text_of
from compat.project.declared.scope import Bound, Scope, called_name, own_nodes, scope_of
from compat.system.errors import UsageError
from compat.system.textfile import TextFile

_BUDGET = 50_000
_MAX_DEPTH = 60
Runs = Mapping[ast.AST, bool | None]
"""Whether each node runs when its function or module does. None stands for perhaps."""


class Flow:
    def __init__(self, project: Path, wanted: tuple[str, ...], runs: Runs | None = None) -> None:
        self.runs = runs or {}
        self.project = project
        self.wanted = wanted
        self.modules: dict[Path, Scope | None] = {}
        self._active: list[ast.AST] = []
        self._steps = 0
        self._is_cut_short = False
        self._bodies: dict[tuple[ast.AST, ast.AST, Scope], Scope] = {}
        self._strings: dict[Bound, list[Traced]] = {}

    def module(self, path: Path) -> Scope | None:
        if path not in self.modules:
            try:
                self.modules[path] = scope_of(TextFile.read(path))
            except UsageError:
                self.modules[path] = None
        return self.modules[path]

    def imported(self, scope: Scope, dotted: str, level: int) -> Scope | None:
        here = scope.file.path
        for base in here.parents[level - 1 : level] if level else (here.parent, self.project, self.project / "src"):
            stem = base.joinpath(*dotted.split("."))
            for path in (Path(f"{stem}.py"), stem / "__init__.py"):
                if os.path.isfile(path):
                    return self.module(path)
        return None

    def owners(self, node: ast.AST, scope: Scope, hops: int = 0) -> list[tuple[str, Scope]]:
        """Returns each name and scope under which a name, or a module's attribute, is defined.

        There are several if branches import one name from different modules.
        """
        for outer in scope.outwards() if hops < 8 else ():
            targets = []
            if isinstance(node, ast.Attribute):
                imports = outer.imports.get(ast.unparse(node.value), [])
                targets = [
                    (".".join(filter(None, [dotted, name])), level, node.attr) for dotted, level, name in imports
                ]
            elif isinstance(node, ast.Name) and node.id in outer.assigned:
                return [(node.id, outer)]
            elif isinstance(node, ast.Name):
                imports = outer.imports.get(node.id) or outer.imports.get("*", [])
                targets = [(dotted, level, node.id if name == "*" else name) for dotted, level, name in imports if name]
            found = [
                owner
                for dotted, level, name in dict.fromkeys(targets)
                if (module := self.imported(scope, dotted, level))
                for owner in self.owners(ast.Name(name), module, hops + 1)
            ]
            if found:
                return found
        return []

    def sources(self, node: ast.AST, scope: Scope) -> list[Bound]:
        """One step back: what a name is assigned, what a call returns, what a subscript selects."""
        if isinstance(node, ast.IfExp):
            return [(node.body, scope), (node.orelse, scope)]
        if isinstance(node, ast.BoolOp):
            return [(value, scope) for value in node.values]
        if owners := self.owners(node, scope):
            assigned = [
                (value, home) for name, home in owners for value in self._reaching(home.assigned[name], node, scope)
            ]
            values = [(value, home.blocks.get(value[0])) for value, home in assigned]
            line = getattr(node, "lineno", 0)
            return [value for value, lines in values if lines is None or line in lines] or [v for v, _ in values]
        if isinstance(node, ast.Call):
            *_, module = scope.outwards()
            if given := variables.read_back(node, module):
                return [(value, module) for value in given]
            return [
                (returned.value, inner)
                for inner in self.bodies(node, scope)
                for returned in own_nodes(inner.node)
                if isinstance(returned, ast.Return | ast.Yield | ast.YieldFrom) and returned.value
            ]
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
            key = node.slice.value
            if isinstance(key, str):
                return [value for name, value in self.entries(node.value, scope) if name == key]
            return [
                (whole.elts[key], at)
                for whole, at in self.origins(node.value, scope)
                if isinstance(key, int) and isinstance(whole, ast.Tuple) and key < len(whole.elts)
            ]
        return []

    def _reaching(self, values: Sequence[Bound], read: ast.AST, scope: Scope) -> Sequence[Bound]:
        """Returns the values of a variable, without those that it only gets after a read."""
        is_repeated = any(isinstance(loop, ast.For | ast.While) for loop in scope.loops_around(read))
        if is_repeated or not hasattr(read, "lineno"):
            return self._lasting(values, read)
        late = {value for value, _ in values if value in scope.replacing and not _is_before(value, read)}
        return self._lasting([(value, home) for value, home in values if value not in late] or values, read)

    def _lasting(self, values: Sequence[Bound], read: ast.AST) -> Sequence[Bound]:
        """Returns the values of a variable or a row, without those that a later one surely replaces before a read."""
        sure = [(value, home) for value, home in values if self.runs.get(value) and value in home.replacing]
        earlier = [(value, home) for value, home in sure if _is_before(value, read)]
        if not earlier:
            return values
        last, scope = max(earlier, key=lambda one: _end(one[0]))
        return [(value, home) for value, home in values if home is not scope or _end(value) >= _end(last)]

    def bodies(self, call: ast.Call, scope: Scope) -> Iterator[Scope]:
        """The scopes of the project's own functions that `call` runs, with its arguments bound."""
        for function, home in [one for name, at in self.owners(call.func, scope) for one in at.assigned[name]]:
            if not isinstance(function, ast.FunctionDef):
                continue
            if known := self._bodies.get((call, function, scope)):
                yield known
                continue
            names = [argument.arg for argument in (*function.args.posonlyargs, *function.args.args)]
            given = {
                name: (value, home) for name, value in zip(names[::-1], function.args.defaults[::-1], strict=False)
            }
            given.update({name: (value, scope) for name, value in zip(names, call.args, strict=False)})
            given.update({keyword.arg: (keyword.value, scope) for keyword in call.keywords if keyword.arg})
            if function.args.vararg:
                given[function.args.vararg.arg] = (ast.Tuple(call.args[len(names) :], ast.Load()), scope)
            inner = self._bodies[call, function, scope] = Scope(home.file, function, home)
            for name, value in given.items():
                inner.assigned.setdefault(name, []).append(value)
            yield inner

    def _enter(self, node: ast.AST) -> bool:
        if self.runs.get(node) is False:
            return False
        if not self._active:
            self._steps = 0
        if not self._active and self._is_cut_short:  # such an answer holds only within one question
            self._strings.clear()
            self._is_cut_short = False
        self._steps += 1
        if self._steps > _BUDGET or len(self._active) > _MAX_DEPTH or node in self._active:
            self._is_cut_short = True
            return False
        self._active.append(node)
        return True

    def origins(self, node: ast.AST, scope: Scope) -> list[Bound]:
        """`sources`, followed to the end."""
        if not self._enter(node):
            return []
        found = [origin for source in self.sources(node, scope) for origin in self.origins(*source)]
        self._active.pop()
        return found or [(node, scope)]

    def entries(self, node: ast.AST, scope: Scope) -> list[tuple[str | None, Bound]]:
        """The keys and values of a mapping."""
        if not self._enter(node):
            return []
        pairs: list[tuple[ast.expr | None, ast.AST, Scope]] = []
        more = self.sources(node, scope)
        if isinstance(node, ast.Dict):
            pairs = [(key, value, scope) for key, value in zip(node.keys, node.values, strict=True)]
        elif isinstance(node, ast.DictComp):
            pairs = [(node.key, node.value, scope)]
        elif isinstance(node, ast.Call) and called_name(node) == "dict":
            pairs = [(ast.Constant(k.arg) if k.arg else None, k.value, scope) for k in node.keywords]
        for name, home in self.owners(node, scope):
            pairs += [(key, value, home) for key, value in home.items.get(name, [])]
            more = [*more, *home.added.get(name, [])]
        more = [*more, *((value, at) for key, value, at in pairs if key is None)]
        found = [(literal(key), (value, at)) for key, value, at in pairs if key is not None]
        result: list[tuple[str | None, Bound]] = [*found, *(e for source in more for e in self.entries(*source))]
        self._active.pop()
        return result

    def strings(self, node: ast.AST, scope: Scope) -> list[Traced]:
        """Every string that the value of `node` can be, or hold, or have been read by way of."""
        if self._active and (node, scope) in self._strings:
            return self._strings[node, scope]
        if not self._enter(node):
            return []
        found = self.built(node, scope)
        if found is None:
            found = self._gathered(node, scope)
        self._active.pop()
        self._strings[node, scope] = list({tuple(map(_identity, traced)): traced for traced in found}.values())
        return self._strings[node, scope]

    def _gathered(self, node: ast.AST, scope: Scope) -> list[Traced]:
        if (
            isinstance(node, ast.Name)
            and (turns := self._turns(node, scope)) != [scope]
            and node.id in turns[0].assigned
        ):
            return [traced for turn in turns for traced in self._gathered(node, turn)]
        table, key = _lookup(node)
        keys = self._keys(key, scope) if key else None
        if table and keys is not None:
            defaults = getattr(node, "args", [])[1:]
            return [*self._rows(table, keys, scope), *(one for at in defaults for one in self.strings(at, scope))]
        found = [traced for part in self._parts(node, scope) for traced in self.strings(*part)]
        for name, home in self.owners(node, scope):
            found += [traced for addition in home.added.get(name, []) for traced in self.strings(*addition)]
        return found

    def _keys(self, node: ast.AST, scope: Scope) -> set[str] | None:
        """Returns the texts that a key can be, or None if one of them is not written out."""
        if (text := literal(node)) is not None:
            return {text}
        if not self._enter(node):
            return None
        parts = self._parts_of_key(node, scope)
        found = [self._keys(*part) for part in parts or ()]
        self._active.pop()
        if parts is None or None in found:
            return None
        return {key for keys in found if keys for key in keys}

    def _parts_of_key(self, node: ast.AST, scope: Scope) -> list[Bound] | None:
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            return [(element, scope) for element in node.elts]
        if isinstance(node, ast.Starred):
            return [(node.value, scope)]
        sources = self.sources(node, scope)
        if not sources:
            return None
        return [*sources, *(one for name, home in self.owners(node, scope) for one in home.added.get(name, []))]

    def _rows(self, table: ast.expr, keys: set[str], scope: Scope) -> list[Traced]:
        """Returns what a table has under these keys. One whose keys are computed is taken to go by package name."""
        entries = self.entries(table, scope)
        rows = [self._lasting([value for key, value in entries if key == one], table) for one in sorted(keys)]
        found = [traced for values in rows for value in values for traced in self.strings(*value)]
        computed = [value for key, value in entries if key is None] if entries else [(table, scope)]
        named = {package for key in keys for package in frameworks.get(key).distributions}
        if named.isdisjoint(self.wanted):
            return found
        others = set(self.wanted) - named
        more = (traced for value in computed for traced in self.strings(*value))
        return [*found, *(traced for traced in more if not _requires_any(text_of(traced), others))]

    def _parts(self, node: ast.AST, scope: Scope) -> list[Bound]:
        sources = self.sources(node, scope)
        if owners := self.owners(node, scope):
            return [*sources, *((value, home) for name, home in owners for _, value in home.items.get(name, []))]
        if sources or isinstance(node, ast.Compare | ast.FunctionDef):
            return sources
        if isinstance(node, ast.Subscript):
            return [(node.value, scope)]
        if isinstance(node, ast.ListComp | ast.SetComp | ast.GeneratorExp):
            return [(node.elt, scope)]
        if isinstance(node, ast.comprehension):
            return [(node.iter, scope)]
        if isinstance(node, ast.Dict):
            return [(value, scope) for value in node.values]
        return [(child, scope) for child in ast.iter_child_nodes(node)]

    def built(self, node: ast.AST, scope: Scope) -> list[Traced] | None:
        """The values of a literal, or of an expression that assembles a string. None for other nodes."""
        if isinstance(node, ast.Constant):
            return [(scope.piece(node.value, node),)] if isinstance(node.value, str) and node.value else []
        parts = parts_of(node, scope)
        if not parts or not isinstance(node, ast.expr | ast.AugAssign):
            return None
        return [traced for turn in self._turns(node, scope) for traced in self._joined(parts, node, turn)]

    def _turns(self, node: ast.AST, scope: Scope) -> list[Scope]:
        """Returns a scope for each row of the table that a loop around the node goes through, or else this one."""
        for loop in scope.loops_around(node):
            names = [getattr(one, "id", "") for one in getattr(getattr(loop, "target", None), "elts", ())]
            rows = [] if isinstance(loop, ast.While) or not names else self._table(loop.iter, scope)
            if rows and all(len(row) == len(names) for row in rows):
                return [scope.with_names(dict(zip(names, row, strict=True))) for row in rows]
        return [scope]

    def _table(self, node: ast.expr, scope: Scope) -> list[list[Bound]]:
        """Returns the rows of `mapping.items()`, or of a list of tuples."""
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "items":
            entries = self.entries(node.func.value, scope)
            return [[(ast.Constant(key), scope), value] for key, value in entries]
        rows = [(row, at) for whole, at in self.origins(node, scope) for row in getattr(whole, "elts", ())]
        return [[(cell, at) for cell in getattr(row, "elts", ())] for row, at in rows]

    def _joined(self, parts: Parts, node: ast.expr | ast.stmt, scope: Scope) -> list[Traced]:
        choices = [
            [(scope.piece(part, node),)] if isinstance(part, str) else self._scalars(part, scope) for part in parts
        ]
        return [sum(choice, ()) for choice in itertools.islice(itertools.product(*choices), 32)]

    def _scalars(self, node: ast.expr, scope: Scope) -> list[Traced]:
        unknown = (scope.piece(UNKNOWN, node),)
        if any(name in home.added for name, home in self.owners(node, scope)):  # a number that is counted up or down
            return [unknown]
        found: list[Traced] = []
        for origin, at in self.origins(node, scope):
            if isinstance(origin, ast.Constant) and type(origin.value) is int:
                found.append((at.piece(str(origin.value), origin),))
            elif isinstance(origin, ast.List | ast.Tuple) and self._enter(origin):  # which a loop goes through
                found += [traced for element in origin.elts for traced in self._scalars(element, at)]
                self._active.pop()
            elif self._enter(origin):
                found += self.built(origin, at) or [unknown]
                self._active.pop()
        return found or [unknown]


def _end(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", None) or 0, getattr(node, "end_col_offset", None) or 0


def _is_before(value: ast.AST, read: ast.AST) -> bool:
    return _end(value) <= (getattr(read, "lineno", 0), getattr(read, "col_offset", 0))


def _identity(piece: Piece) -> tuple[str, int, int]:
    return piece.text, id(piece.file), piece.start


def _lookup(node: ast.AST) -> tuple[ast.expr, ast.expr] | tuple[None, None]:
    """Returns the table and the key of `table[key]` or `table.get(key)`."""
    if isinstance(node, ast.Subscript):
        return node.value, node.slice
    if (
        isinstance(node, ast.Call)
        and isinstance(node.func, ast.Attribute)
        and node.func.attr in ("get", "pop")
        and node.args
    ):
        return node.func.value, node.args[0]
    return None, None


def _is_name(text: str) -> bool:
    return bool(re.match(r"[\w.-]+", text) and not text.endswith((".txt", ".in")))


def _requires_any(text: str, packages: set[str]) -> bool:
    return _is_name(text) and package_in(text) in packages
