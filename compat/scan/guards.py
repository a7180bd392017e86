"""The test with which a project would keep old releases from a new use: in its own words, if it has such tests."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

from packaging.version import Version

from compat.frameworks import Framework
from compat.history import queries
from compat.project import folders
from compat.results.model import Finding
from compat.scan.facts import Facts, OneRelease
from compat.scan.flow import Catalog, Project
from compat.scan.flow.evaluator import Evaluator
from compat.scan.flow.program import Program
from compat.scan.flow.state import State
from compat.scan.source import Source

_WORDS = (b"version", b"_ge", b"greater", b"least")
_NUMBER = re.compile(r"(?<![\w.])\d+(?P<between>\.|, ?)\d+(?:(?P=between)\d+)?")
_MOST_LINES = 40


@dataclass(frozen=True)
class Guard:
    text: str
    file: str | None = None
    line: int = 0
    """These two say where the project has the like."""


class Guards:
    def __init__(self, source: Source, framework: Framework, facts: Facts) -> None:
        self._source = source
        self._framework = facts.own
        self._releases = facts.dating.all_releases
        self._floor = facts.dating.releases[0]
        self._project = Project(Catalog(source, framework), framework)
        self._program = cache(lambda release: Program(self._project, OneRelease(facts, release), is_sketch=False))
        self._own = cache(self._find_own)

    def around(self, use: Finding) -> Guard | None:
        """Returns None for a compiler's flag, and for C++ where the framework has no macro of its version."""
        release = use.since or use.removed
        if not release or use.name.startswith(queries.STANDARD):
            return None
        if not use.file.endswith(".py"):
            return self._in_cxx(release, is_from=bool(use.since))
        # The use's own file may give one of the names another meaning.
        fitting = (one for one in self._own(release) if self._starts_at(release, one.text, use.file, 1) is not False)
        found = next(fitting, Guard(self._framework.python_test(release, self._floor)))
        text = f"if {found.text}:" if use.since else f"if not {found.text}:"
        return Guard(text, found.file, found.line)

    def _in_cxx(self, release: Version, *, is_from: bool) -> Guard | None:
        macro = self._framework.version_macro
        if not macro:
            return None
        test = f"{macro}_MAJOR * 100 + {macro}_MINOR {'>=' if is_from else '<'} {release.major * 100 + release.minor}"
        return Guard(f"#if {test}")

    def _find_own(self, release: Version) -> list[Guard]:
        """Returns the constants that say just this, and then the tests with its number put in, the commonest first."""
        constants, tests = [], []
        for file, line, number in islice(self._numbers(), _MOST_LINES):
            path = self._project.syntax(file).path_to((line, number.start()))
            for node in reversed(path):
                if not isinstance(node, ast.Call | ast.Compare) or (node.lineno, node.end_lineno) != (line, line):
                    continue
                before, after = (
                    number.string[node.col_offset : number.start()],
                    number.string[number.end() : node.end_col_offset],
                )
                test = before + _spelt_like(number, release) + after
                if not self._starts_at(release, test, file, line):
                    continue
                for name in _assigned(path[1]):
                    if self._starts_at(release, name, file, line):
                        constants.append(Guard(name, file, line))
                tests.append(Guard(test, file, line))
                break
        counts = Counter(guard.text for guard in tests)
        return [*constants, *sorted(tests, key=lambda guard: -counts[guard.text])]

    def _numbers(self) -> Iterator[tuple[str, int, re.Match[str]]]:
        """Yields what looks like a release's number, on lines that seem to be about the framework's version."""
        names = [name.encode() for name in self._framework.spellings]
        # Shared helpers and constants lie near the top of a package.
        for file in sorted(self._source.files, key=lambda name: name.count("/")):
            content = folders.content(self._source.folder / file).lower()
            if not any(word in content for word in _WORDS):
                continue
            for index, line in enumerate(content.splitlines()):
                is_about_it = any(name in line for name in names) and any(word in line for word in _WORDS)
                if is_about_it and line.isascii() and _NUMBER.search(line.decode()):
                    written = self._project.syntax(file).text.text.split("\n")[index]
                    yield from ((file, index + 1, number) for number in _NUMBER.finditer(written))

    def _starts_at(self, release: Version, test: str, file: str, line: int) -> bool | None:
        """Returns whether the test is true from this release on and not before, or None if that file cannot tell."""
        try:
            node = ast.increment_lineno(ast.parse(test, mode="eval").body, line - 1)
        except SyntaxError:
            return False
        previous = max((one for one in self._releases if one < release), default=release)
        for one, wanted in ((previous, False), (release, True), (self._releases[-1], True)):
            program = self._program(one)
            scope = program.module(file)
            value = Evaluator(program, scope, State(scope.variables)).value_or_unknown(node)
            if value.truth is None:
                return None
            if not value.origin or value.truth is not wanted:
                return False
        return True


def _spelt_like(number: re.Match[str], release: Version) -> str:
    count = 3 if release.micro else len(number[0].split(number["between"]))
    return number["between"].join(map(str, (release.major, release.minor, release.micro)[:count]))


def _assigned(statement: ast.AST) -> list[str]:
    targets = [*getattr(statement, "targets", ()), getattr(statement, "target", None)]
    return [target.id for target in targets if isinstance(target, ast.Name)]
