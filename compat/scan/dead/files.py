"""All of a project's own Python files, tests and examples too, and the places where a word stands in them."""

import ast
import posixpath
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from compat import frameworks
from compat.project import folders, names
from compat.project.layout.modules import dotted
from compat.scan.dead.guard import Span
from compat.scan.flow import Project
from compat.scan.flow.syntax import Syntax
from compat.scan.source import Source

Path = list[ast.AST]
"""The nodes that hold a place, from the module down."""
_TAKEN = {*sys.stdlib_module_names, *frameworks.KNOWN, "packaging", "pytest"}
_LAST_NAME_IN_TEXT = re.compile(rb"(?<=[\"'.])\w+(?=[\"'])")


class Files:
    def __init__(self, shipped: Source) -> None:
        self.shipped = shipped
        self.source = shipped.with_more(_unshipped(shipped))
        self.contents = {file: folders.content(shipped.folder / file) for file in self.source.files}

    def ships(self, file: str) -> bool:
        return file in self.shipped.modules

    def taking(self, word: str) -> set[str]:
        """Returns the files that may take a name from another: by import, as an attribute, or to patch it."""
        spaced = f" {word} "
        found = {*self._by_imported_name.get(word, ()), *self._by_patched_name.get(word.encode(), ())}
        for file, uses in self.source.files.items():
            if (
                spaced in uses.attributes
                or word in uses.set_on_others
                or (uses.stars and word.encode() in self.contents[file])
            ):
                found.add(file)
        return found

    @cached_property
    def deleted(self) -> dict[str, str]:
        """The attributes that some file takes away, as a test does to reach a fallback, each with that file."""
        pattern = re.compile(rb"delattr\([^()]*?(\w+)[\"']|del(?<!\wdel) [\w.]+\.(\w+)")
        found = ((one, file) for file, text in self.contents.items() if b"del" in text for one in pattern.findall(text))
        return {b"".join(name).decode(): file for name, file in found}

    @cached_property
    def _by_imported_name(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for file, uses in self.source.files.items():
            for mention in uses.imports:
                found.setdefault(mention.name.rpartition(".")[2], set()).add(file)
        return found

    @cached_property
    def _by_patched_name(self) -> dict[bytes, set[str]]:
        found: dict[bytes, set[str]] = {}
        for file, content in self.contents.items():
            if b"patch" in content or b"setattr" in content:
                for name in set(_LAST_NAME_IN_TEXT.findall(content)):
                    found.setdefault(name, set()).add(file)
        return found


def paths_at(project: Project, file: str, offsets: Iterable[int], lines: range | None = None) -> Iterator[Path]:
    """Yields the nodes around each byte of a file's text in UTF-8, or around those on some lines."""
    syntax = project.syntax(file)
    content = utf8(syntax)
    line, counted = 1, 0
    for offset in sorted(offsets):
        start = content.rfind(b"\n", 0, offset) + 1
        line += content.count(b"\n", counted, start)
        counted = start
        if lines is None or line in lines:
            yield syntax.path_to((line, offset - start))


def word_in(content: bytes, word: str) -> Iterator[re.Match[bytes]]:
    # A pattern that starts with its text, not with a boundary, is sought many times faster.
    spelt = re.escape(word.encode())
    return re.finditer(rb"%s(?!\w)(?<!\w%s)" % (spelt, spelt), content)


def utf8(syntax: Syntax) -> bytes:
    return syntax.text.text.encode(errors="replace")


def span_of(syntax: Syntax, node: ast.AST) -> Span:
    """Returns where a node stands. Python's parser counts bytes."""

    def column(line: int, offset: int) -> int:
        start = syntax.text.line_starts[line - 1]
        before = syntax.text.text[start : start + offset].encode(errors="replace")[:offset]
        return len(before.decode(errors="replace"))

    place = vars(node)
    line, end_line = place["lineno"], place["end_lineno"]
    return Span(line, column(line, place["col_offset"]), end_line, column(end_line, place["end_col_offset"]))


def code_of(syntax: Syntax, span: Span) -> str:
    """Returns the text in a span, on one line."""
    starts = syntax.text.line_starts
    text = syntax.text.text[starts[span.line - 1] + span.column : starts[span.end_line - 1] + span.end_column]
    return " ".join(text.split())


def _unshipped(shipped: Source) -> dict[str, str]:
    """Returns the name under which each of the other Python files is imported."""

    def is_own(folder: str, inside: Collection[str]) -> bool:
        name = posixpath.basename(folder)
        is_another = ".git" in inside or folders.is_a_project(shipped.folder / folder, inside)
        return not is_another and not names.is_foreign(name) and folder not in ("build", "dist")

    files = [file for file in folders.walk(shipped.folder, enter=is_own) if file.endswith(".py")]
    packages = {posixpath.dirname(file) for file in files if posixpath.basename(file) == "__init__.py"}
    others = [file for file in files if file not in shipped.modules and not (shipped.folder / file).is_symlink()]
    found = {file: _as_pytest_names_it(file, packages) for file in others}
    counts = Counter([*found.values(), *shipped.modules.values()])
    text = b"\n".join(folders.content(shipped.folder / file) for file in others)
    imported = {name.decode() for name in re.findall(rb"(?:from|import) ([\w.]+)", text)}
    tops = {name.partition(".")[0] for name in imported}
    for file, name in found.items():
        # A folder with no __init__.py can be imported too. A name that two files share stands for neither.
        if counts[name] > 1 or file.partition("/")[0] in tops or name.partition(".")[0] in _TAKEN:
            found[file] = dotted(file)
    return found


def _as_pytest_names_it(file: str, packages: Collection[str]) -> str:
    folder = posixpath.dirname(file)
    while folder and folder in packages:
        folder = posixpath.dirname(folder)
    return dotted(posixpath.relpath(file, folder or "."))
