"""The project's names that the release has a say in: where each is defined, what a guard reads, and who changes it."""

import ast
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from compat.history.api.signatures import written
from compat.scan.dead import places
from compat.scan.dead.files import Files
from compat.scan.dead.guard import Guard
from compat.scan.dead.text import Path
from compat.scan.dead.values import Values
from compat.scan.flow.syntax import Definition, Function

_PATCHES = ("patch", "setattr", "delattr")
_VERSIONS = ("__version__", "__version_info__")


class Code(NamedTuple):
    file: str
    node: ast.AST


class Patch(NamedTuple):
    file: str
    line: int
    only_in: str | None
    """The one file whose import of the name is replaced, if that is plain."""


class Names:
    def __init__(self, files: Files, values: Values) -> None:
        self._files = files
        self._project = values.project
        self.definitions: dict[str, set[Code]] = {}
        """By name, whichever module has it."""
        self.locals: dict[tuple[str, ast.AST], Code] = {}
        self._renamed: dict[tuple[str, str], str] = {}
        self._patches: dict[str, list[Patch]] = {}

    def note_definition(self, name: str, file: str, statement: ast.AST) -> None:
        self.definitions.setdefault(name, set()).add(Code(file, statement))

    def note_local(self, name: str, file: str, function: ast.AST | None, statement: ast.stmt) -> None:
        if function:
            self.locals[name, function] = Code(file, statement)

    def note_import(self, file: str, alias: ast.alias) -> None:
        if alias.asname:
            self._renamed[file, alias.asname] = alias.name

    def note_patch(self, file: str, path: Path) -> None:
        """Notes the place if it gives another module's name a new value, as `mock.patch` does."""
        node = path[-1]
        call = next((one for one in reversed(path) if isinstance(one, ast.Call)), None)
        if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
            target = written(node)
        elif isinstance(node, ast.Constant) and call and any(word in written(call.func) for word in _PATCHES):
            is_second = call.args[1:2] == [node]
            target = f"{written(call.args[0])}.{node.value!s}" if is_second else str(node.value)
        else:
            return
        holder, _, name = target.rpartition(".")
        if holder == "self" or (name in _VERSIONS and holder.rpartition(".")[2] not in self._project.spellings):
            return
        patch = Patch(file, getattr(node, "lineno", 0), self._project.catalog.file_of(holder) or None)
        self._patches.setdefault(name, []).append(patch)

    def is_a_helper(self, name: str) -> bool:
        return any(isinstance(code.node, Definition) for code in self.definitions.get(name, ()))

    def behind(self, guard: Guard, *, at_import_too: bool) -> list[Code]:
        """Returns a guard's own code, and the definitions that it reads, however indirectly."""
        found = [Code(guard.file, node) for node in guard.nodes]
        around = [node for node in guard.path if isinstance(node, Function)]
        for file, node in found:
            for name in self._read_in(file, node):
                local = [self.locals[name, one] for one in around if (name, one) in self.locals]
                defined = [
                    one for one in self._defining(name, file) if at_import_too or isinstance(one.node, Definition)
                ]
                found += [one for one in (*local, *defined) if one not in found]
        return found

    def _defining(self, name: str, file: str) -> Sequence[Code]:
        every = list(self.definitions.get(name, ()))
        if own := [one for one in every if one.file == file]:
            return own
        return [one for one in every if self._files.has_word(file, PurePath(one.file).stem)] or every

    def _read_in(self, file: str, node: ast.AST) -> Iterator[str]:
        for one in ast.walk(node):
            if isinstance(one, ast.Name | ast.Attribute):
                name = places.last_name(one)
                yield name
                yield self._renamed.get((file, name), name)

    def patches_of(self, guard: Guard, *, at_import_too: bool) -> Iterator[tuple[str, Patch]]:
        """Yields each name that a guard reads, or defines, and some place replaces."""
        codes = self.behind(guard, at_import_too=at_import_too)
        read = {(name, file) for file, node in codes for name in self._read_in(file, node)}
        if len(guard.path) > 1 and not isinstance(guard.path[1], Definition):
            read |= {(name, guard.file) for name in self._project.syntax(guard.file).stored(guard.path[1])}
        for name, file in sorted(read):
            homes = {code.file for code in self.definitions.get(name, ())}
            for patch in self._patches.get(name, ()):
                if patch.only_in in (None, file, *homes):
                    yield name, patch

    def can_change(self, guard: Guard) -> bool:
        """Returns whether the package itself sets what a guard reads, which makes that an option."""
        patches = self.patches_of(guard, at_import_too=True)
        return any(self._files.ships(patch.file) and name not in _VERSIONS for name, patch in patches)
