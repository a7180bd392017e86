"""What holds of a project on every release: its syntax trees, and the uses that some release lacks."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from weakref import WeakValueDictionary

from packaging.version import Version

from compat.frameworks import Framework
from compat.scan.flow.catalog import Catalog
from compat.scan.flow.errors import Catch, Error
from compat.scan.flow.syntax import Setting, Syntax
from compat.scan.source.mentions import How, Point, Site

_TREES: WeakValueDictionary[tuple[str, str, str], Syntax] = WeakValueDictionary()
"""By all that each is made from, so that the frameworks of one source share them."""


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


class Project:
    def __init__(self, catalog: Catalog, framework: Framework, weak: Sequence[Weak] = ()) -> None:
        self.catalog = catalog
        self.spellings = framework.spellings
        self.weak: dict[str, list[Weak]] = {}
        for one in weak:
            self.weak.setdefault(one.file, []).append(one)
        self.plain: set[ast.AST] = set()
        """The tests and calls that were found to ignore some release."""
        self.syntax = cache(self._syntax)
        self.settings_of = cache(self._settings_of)

    def _syntax(self, file: str) -> Syntax:
        made_from = file, self.catalog.module_of(file), self.catalog.text(file)
        found = _TREES[made_from] = _TREES.get(made_from) or Syntax(*made_from)
        return found

    def weak_at_import(self, module: str) -> Iterator[Weak]:
        for file in self.catalog.loaded_with(module):
            yield from (weak for weak in self.weak.get(file, ()) if not weak.in_function)

    def is_weak_at_import(self, module: str) -> bool:
        return any(self.weak_at_import(module))

    def weak_in(self, file: str, statements: Sequence[ast.stmt]) -> Iterator[Weak]:
        start: Point = statements[0].lineno, statements[0].col_offset
        end: Point = statements[-1].end_lineno or 0, statements[-1].end_col_offset or 0
        return (weak for weak in self.weak.get(file, ()) if start <= weak.site.start < end)

    def is_weak_within(self, file: str, statements: Sequence[ast.stmt], catch: Catch) -> bool:
        """Returns whether a handler is there for a use that some releases lack."""
        return any(catch.takes(weak.error) for weak in self.weak_in(file, statements))

    def imports_by_name(self, module: str) -> Iterator[tuple[str, Point]]:
        """Yields each mention of `import_module` in the packages above a module, with its file."""
        for file in self.catalog.reading("import_module"):
            own = self.catalog.module_of(file)
            package = own if file.endswith("__init__.py") else own.rpartition(".")[0]
            if module.startswith(f"{package}."):
                yield from ((file, point) for point, _ in self.syntax(file).naming("import_module"))

    def _settings_of(self, attribute: str) -> list[Setting]:
        """Returns the places that set an attribute of this name from outside its class."""
        files = self.catalog.setting(attribute)
        return [setting for file in files for setting in self.syntax(file).settings_of(attribute)]
