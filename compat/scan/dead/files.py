"""All that the search may ask about a project's own files, tests and examples too. Every answer is plain data."""

import posixpath
import re
import sys
from collections import Counter
from collections.abc import Callable, Collection
from functools import cache, cached_property

from compat import frameworks
from compat.project import folders, names
from compat.project.layout.modules import dotted
from compat.scan.dead.leads import Leads
from compat.scan.dead.text import word_in
from compat.scan.source import Source
from compat.scan.source.mentions import FileUses

Places = list[tuple[str, list[int]]]
"""Files, each with offsets in its text as UTF-8."""
_TAKEN = {*sys.stdlib_module_names, *frameworks.KNOWN, "packaging", "pytest"}
_LAST_NAME_IN_TEXT = re.compile(rb"(?<=[\"'.])\w+(?=[\"'])")
_PATCHING_CALLS = [re.compile(rb"%s[\w.]*\s*\(" % word) for word in (b"patch", b"setattr")]


class Files:
    def __init__(self, shipped: Source) -> None:
        self.shipped = shipped
        self.source = shipped.with_more(_unshipped(shipped))
        self._contents = {file: folders.content(shipped.folder / file) for file in self.source.files}
        self.taking = cache(self._taking)

    def ships(self, file: str) -> bool:
        return file in self.shipped.modules

    def tests(self, framework: str) -> Places:
        """Returns the places where a test of the release may start."""
        return self._leads(Leads(frameworks.get(framework)).tests)

    def tries(self, framework: str) -> Places:
        return self._leads(Leads(frameworks.get(framework)).tries)

    def _leads(self, seek: Callable[[bytes, FileUses], list[int]]) -> Places:
        having = {file: uses for file, uses in self.source.files.items() if seek(self._contents[file], uses)}
        return [(file, seek(self.source.text(file).encode(errors="replace"), uses)) for file, uses in having.items()]

    def natives_with(self, word: str) -> dict[str, str]:
        """Returns the text of each C++ or CUDA file that has it."""
        source = self.shipped
        having = [file for file in source.natives.names if word.encode() in folders.content(source.folder / file)]
        return {file: source.text(file) for file in having}

    def has_word(self, file: str, word: str) -> bool:
        return any(word_in(self._contents[file], word))

    def is_silenced(self, file: str, line: int) -> bool:
        return line in self.source.silenced(file)

    def always_imports(self, file: str) -> set[str]:
        return self.source.files[file].always_imports

    def meaning(self, file: str, name: str) -> str:
        """Returns what a name at the top of a file stands for, which is the name itself unless that is plain."""
        alias = self.source.files[file].aliases.get(name)
        return alias.target if alias else name

    def is_called_at_import(self, name: str) -> bool:
        return any(name in uses.called_at_import for uses in self.shipped.files.values())

    def supplies(self, attribute: str) -> bool:
        """Returns whether the project itself gives such an attribute to another module."""
        return attribute in self._supplied

    def deleting(self, attribute: str) -> str | None:
        """Returns a file that takes such an attribute away, as a test does to reach a fallback."""
        return self._deleted.get(attribute)

    def _taking(self, word: str) -> list[str]:
        """Returns the files that may take a name from another: by import, as an attribute, or to patch it."""
        spaced = f" {word} "
        found = {*self._by_imported_name.get(word, ()), *self._by_patched_name.get(word.encode(), ())}
        for file, uses in self.source.files.items():
            if (
                spaced in uses.attributes
                or word in uses.set_on_others
                or (uses.stars and word.encode() in self._contents[file])
            ):
                found.add(file)
        return sorted(found)

    @cached_property
    def _supplied(self) -> set[str]:
        return {name.rpartition(".")[2] for uses in self.source.files.values() for name in uses.set_on_others}

    @cached_property
    def _deleted(self) -> dict[str, str]:
        pattern = re.compile(rb"delattr\([^()]*?(\w+)[\"']|del(?<!\wdel) [\w.]+\.(\w+)")
        found = ((one, file) for file, text in self._contents.items() for one in pattern.findall(text))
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
        for file, content in self._contents.items():
            if any(pattern.search(content) for pattern in _PATCHING_CALLS):
                for name in set(_LAST_NAME_IN_TEXT.findall(content)):
                    found.setdefault(name, set()).add(file)
        return found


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
