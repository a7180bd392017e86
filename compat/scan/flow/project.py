"""What holds of a project on every release: its files, its imports, and the uses that some release lacks."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from packaging.version import Version

from compat.frameworks import Framework
from compat.scan.flow.errors import Catch, Error
from compat.scan.flow.syntax import Setting, Syntax
from compat.scan.source import Source
from compat.scan.source.mentions import FileUses, How, Mention, Point, Site, split_call

_MAX_HOPS = 4
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TREES: WeakKeyDictionary[Source, dict[str, Syntax]] = WeakKeyDictionary()
"""The frameworks of one source share them."""


@dataclass(frozen=True)
class Weak:
    """A use that fails on some releases, if they get to it."""

    file: str
    site: Site
    in_function: bool
    how: How
    error: Error
    since: Version | None = None
    removed: Version | None = None
    """One of these two is set."""
    arguments: str = ""
    """The keyword that a variable with fallbacks is called with, as `(name=)`."""

    @property
    def is_direct(self) -> bool:
        """Whether it names what it needs. Otherwise it depends on what a variable holds."""
        return self.how not in (How.UNBOUND, How.CHOSEN)

    def fails_on(self, release: Version) -> bool:
        return release < self.since if self.since else self.removed is not None and release >= self.removed


class Importer(NamedTuple):
    file: str
    mention: Mention


class Project:
    def __init__(self, source: Source, framework: Framework, weak: Sequence[Weak], asked_for: Collection[str]) -> None:
        """`asked_for` are the modules that users are known to import, beside those that no other module does."""
        self.source = source
        self.spellings = framework.spellings
        self.origins = source.origins(framework)
        self.modules = self.origins.modules
        self.file_of = {source.modules[file]: file for file in source.files}
        self.asked_for = {*asked_for, *(module for module in self.modules if self._is_named_for_framework(module))}
        self._trees = _TREES.setdefault(source, {})
        self.weak: dict[str, list[Weak]] = {}
        for one in weak:
            self.weak.setdefault(one.file, []).append(one)
        self.plain: set[ast.AST] = set()
        """The tests and calls that were found to ignore some release."""
        self.reading = cache(self._reading)
        self._next_to = cache(self._always_imported)
        self._packages_of = cache(self._always_imported_packages)
        self.modules_behind = cache(self._modules_behind)
        self.loaded_with = cache(self._loaded_with)
        self.packages_behind = cache(self._packages_behind)
        self.naming = cache(self._naming)
        self.namesake = cache(self._namesake)
        self.settings_of = cache(self._settings_of)

    def _is_named_for_framework(self, module: str) -> bool:
        return module.rpartition(".")[2].strip("_") in self.spellings

    def syntax(self, file: str) -> Syntax:
        if file not in self._trees:
            self._trees[file] = Syntax(self.source.folder / file, file, self.source.modules[file])
        return self._trees[file]

    def _modules_behind(self, dotted: str) -> tuple[str, ...]:
        """Returns the project's modules that run when a name is imported, the outermost first."""
        parents = self.modules_behind(dotted.rpartition(".")[0]) if "." in dotted else ()
        return (*parents, dotted) if dotted in self.modules else parents

    @cached_property
    def packages(self) -> set[str]:
        """The names above its modules, those of namespace packages too."""
        return {module[:at] for module in self.modules for at, letter in enumerate(module) if letter == "."}

    def _always_imported(self, module: str) -> set[str]:
        return {one for name in (module, *self.modules[module].always_imports) for one in self.modules_behind(name)}

    def _closure(self, starts: Collection[str], without: set[str]) -> set[str]:
        found: set[str] = set()
        fresh = set(starts) - without
        while fresh:
            found |= fresh
            fresh = set().union(*map(self._next_to, fresh)) - found - without
        return found

    @cached_property
    def _core(self) -> set[str]:
        tops = [module for module in self.modules if len(self.modules_behind(module)) == 1]
        fronts = [top for top in tops if top in self.packages or top not in self.importers]
        return self._closure([*fronts, *(self.asked_for & self.modules.keys())], set())

    def is_core(self, module: str) -> bool:
        """Returns whether importing an outermost package, or one that is asked for, always runs the module."""
        return module in self._core

    def _loaded_with(self, module: str) -> list[str]:
        """Returns the modules that importing this one always runs, beyond those that have run by then."""
        return sorted(self._closure([module], self._core))

    def _packages_behind(self, module: str) -> set[str]:
        """Returns the other packages that importing the module needs."""
        return set().union(*map(self._packages_of, self.loaded_with(module)))

    def _always_imported_packages(self, module: str) -> set[str]:
        names = self.modules[module].always_imports
        return {name.partition(".")[0] for name in names if not self.modules_behind(name)}

    def weak_at_import(self, module: str) -> Iterator[Weak]:
        for one in self.loaded_with(module):
            yield from (weak for weak in self.weak.get(self.file_of[one], ()) if not weak.in_function)

    def is_weak_at_import(self, module: str) -> bool:
        return any(self.weak_at_import(module))

    def weak_in(self, file: str, statements: Sequence[ast.stmt]) -> Iterator[Weak]:
        start: Point = statements[0].lineno, statements[0].col_offset
        end: Point = statements[-1].end_lineno or 0, statements[-1].end_col_offset or 0
        return (weak for weak in self.weak.get(file, ()) if start <= weak.site.start < end)

    def is_weak_within(self, file: str, statements: Sequence[ast.stmt], catch: Catch) -> bool:
        """Returns whether a handler is there for a use that some releases lack."""
        return any(catch.takes(weak.error) for weak in self.weak_in(file, statements))

    @cached_property
    def importers(self) -> dict[str, list[Importer]]:
        """Where each module is imported from, other than from inside itself."""
        found: dict[str, list[Importer]] = {}
        for file, uses in self.source.files.items():
            inside = self.modules_behind(self.source.modules[file])
            for mention in uses.imports:
                for module in self.modules_behind(mention.name):
                    if module not in inside:
                        found.setdefault(module, []).append(Importer(file, mention))
        return found

    def imports_by_name(self, module: str) -> Iterator[tuple[str, Point]]:
        """Yields each mention of `import_module` in the packages above a module, with its file."""
        for file in self.reading("import_module"):
            own = self.source.modules[file]
            package = own if file.endswith("__init__.py") else own.rpartition(".")[0]
            if module.startswith(f"{package}."):
                yield from ((file, point) for point, _ in self.syntax(file).naming("import_module"))

    @cached_property
    def _by_last_name(self) -> dict[str, set[tuple[str, str]]]:
        """The files that import a name of the project's or take it from a module, each with how it spells it."""
        found: dict[str, set[tuple[str, str]]] = {}
        starts = ("*", *{module.partition(".")[0] for module in self.modules})
        for file, uses in self.source.files.items():
            for mention in (*uses.imports, *uses.mentions):
                if "(" in mention.name or not mention.name.startswith(starts):
                    continue
                if mention.how is How.FROM or mention.written:
                    parts = mention.name.split(".")
                    for count in range(max(len(parts) - mention.written, 1), len(parts)):
                        found.setdefault(parts[count], set()).add((file, ".".join(parts[: count + 1])))
        return found

    def _naming(self, module: str, name: str) -> list[str]:
        """Returns the files that may name one of a module's functions or classes."""
        files, whole = {self.file_of[module]}, f"{module}.{name}"
        starring = [file for file in self._starring.get(module, ()) if not name.startswith("_")]
        for file, spelt in self._by_last_name.get(name, ()):
            followed = self.origins.of(split_call(spelt)[0], self.source.files[file]).name
            # An import in each of two branches leaves a name that cannot be followed.
            if followed == whole or (followed.endswith(f".{name}") and self._passes_on(followed, whole)):
                files.add(file)
        return sorted({*files, *starring})

    def _passes_on(self, name: str, whole: str) -> bool:
        module, rest = self.origins.place(name)
        if not module or len(rest) != 1:
            return False
        uses = self.modules[module]
        return any(one.name == whole for one in uses.imports) or self._stars(uses, *whole.rsplit(".", 1))

    @cached_property
    def _starring(self) -> dict[str, list[str]]:
        """The files that import all from each module."""
        found: dict[str, list[str]] = {}
        for file, uses in self.source.files.items():
            for module in uses.stars:
                found.setdefault(module, []).append(file)
        return found

    def _stars(self, uses: FileUses, module: str, name: str) -> bool:
        return module in uses.stars and not name.startswith("_")

    def may_define(self, module: str, name: str, hops: int = 0) -> bool:
        """Returns whether a module, or one from which it imports all, has the name at its top level."""
        uses = self.modules[module]
        if f" {name} " in uses.names:
            return True
        stars = [star for star in uses.stars if star in self.modules and hops < _MAX_HOPS]
        return any(self.may_define(star, name, hops + 1) for star in stars)

    def _namesake(self, variable: str, member: str) -> tuple[str, str] | None:
        """Returns the module and name of the only class that has a member, if it ends in the variable's last word."""
        having = self._classes_by_member.get(member, ())
        return having[0] if len(having) == 1 and _last_word(having[0][1]) == _last_word(variable) else None

    def is_defined_once(self, member: str) -> bool:
        return len(self._classes_by_member.get(member, ())) == 1

    @cached_property
    def _classes_by_member(self) -> dict[str, list[tuple[str, str]]]:
        found: dict[str, list[tuple[str, str]]] = {}
        for module, uses in self.modules.items():
            for name, own in uses.classes.items():
                for member in own.members:
                    found.setdefault(member, []).append((module, name))
        return found

    def _settings_of(self, attribute: str) -> list[Setting]:
        """Returns the places that set an attribute of this name from outside its class."""
        files = [file for file, uses in self.source.files.items() if attribute in uses.set_on_others]
        return [setting for file in files for setting in self.syntax(file).settings_of(attribute)]

    def _reading(self, attribute: str) -> list[str]:
        """Returns the files that read an attribute of this name from anything."""
        return [file for file, uses in self.source.files.items() if f" {attribute} " in uses.attributes]


def _last_word(name: str) -> str:
    return "".join(_WORD.findall(name)[-1:]).lower()
