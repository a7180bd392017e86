"""A project's shipped source files, and all that they ask of a framework and its partners."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from compat import frameworks
from compat.frameworks import Framework
from compat.matrix.config import Settings
from compat.project.own import OwnFiles
from compat.project.package import Package
from compat.scan.source import native, parsing
from compat.scan.source.mentions import FileUses
from compat.scan.source.origins import Origins
from compat.scan.source.preview import Preview
from compat.scan.source.uses import PythonUses, Use, Uses
from compat.system import cache, collector
from compat.system.textfile import TextFile


class Source:
    def __init__(
        self,
        folder: Path,
        modules: Mapping[str, str],
        entries: Sequence[str],
        natives: Sequence[str] = (),
        nested: Sequence[str] = (),
        original: Path | None = None,
    ) -> None:
        """`modules` has the name of the module in each Python file, and `nested` the folders of other distributions.

        `original` is the folder that this one is a passing copy of.
        """
        self._original = original or folder
        self.folder = folder
        self.entries = entries
        self.nested = nested
        self.modules = {name: module for name, module in modules.items() if _can_be_shown(folder, name)}
        self.natives = native.NativeSources(folder, [name for name in natives if _can_be_shown(folder, name)])
        self._previews: list[Preview] = []
        self._origins: dict[frozenset[str], Origins] = {}

    @classmethod
    def of(cls, project: Path, original: Path | None = None) -> "Source":
        return cls.of_own(OwnFiles(project), original)

    @classmethod
    def of_own(cls, own: OwnFiles, original: Path | None = None) -> "Source":
        return cls(own.project, own.python, own.package.entries, own.natives, own.nested, original)

    @classmethod
    def installed(cls, site: Path, files: Sequence[str]) -> "Source":
        package = Package.installed(site, files)
        return cls(site, package.modules, package.entries)

    def with_more(self, modules: Mapping[str, str]) -> "Source":
        """Returns the source with Python files that do not ship."""
        whole = Source(self.folder, {**modules, **self.modules}, self.entries, original=self._original)
        more = {name: module for name, module in whole.modules.items() if name not in self.modules}
        parsed = parsing.parse(self.folder, more, lambda _: None, self._original, "unshipped")
        whole.files = {**{name: found for name, found in parsed.items() if found}, **self.files}
        return whole

    @cached_property
    def files(self) -> dict[str, FileUses]:
        """The Python files that can be parsed."""

        def on_batch(batch: parsing.Parsed) -> None:
            for preview in self._previews:
                preview.add(batch)

        parsed = parsing.parse(self.folder, self.modules, on_batch, self._original)
        return {name: found for name, found in parsed.items() if found}

    def origins(self, framework: Framework) -> Origins:
        # A name leads to the same place whichever framework is asked about, so it is followed once.
        roots = frozenset(root for one in (framework, *frameworks.KNOWN.values()) for root in _roots(one))
        if roots not in self._origins:
            self._origins[roots] = Origins({self.modules[name]: found for name, found in self.files.items()}, roots)
        return self._origins[roots]

    def text(self, file: str) -> str:
        return TextFile.read(self.folder / file).text

    def kept_at(self, *name: str) -> Path:
        """Returns where to keep something that is worked out from this source."""
        return cache.area("releases") / "sources" / cache.key(str(self._original), self.folder == self._original, name)

    def silenced(self, file: str) -> set[int]:
        """Returns the lines that have the comment which silences them."""
        return self.files[file].silenced if file in self.files else self.natives.silenced(file)

    def preview(self, framework: Framework, settings: Settings, on_uses: Callable[[Sequence[Use]], None]) -> None:
        """Passes on the uses in C++ now, and the likely ones in Python while a large project is being parsed."""
        self._previews.append(Preview(_roots(framework), on_uses))
        on_uses(self.natives.uses(framework, settings.env).uses)

    def uses(self, framework: Framework, settings: Settings) -> Uses:
        """Returns the uses of the framework and of its partners, whether or not a guard stands around them."""
        in_natives = self.natives.uses(framework, settings.env)
        found = Uses(list(in_natives.uses), [], list(in_natives.skipped), list(in_natives.unreadable))
        with collector.paused():
            found.unreadable += [name for name in self.modules if name not in self.files]
            python = PythonUses(self.files.values(), self.origins(framework), _roots(framework))
            for name, parsed in self.files.items():
                if uses := python.of(name, parsed):
                    found.uses += uses
                    found.untyped += python.untyped(name, parsed)
            found.uses += python.keywords(found.untyped, framework.receivers)
        return found


def _roots(framework: Framework) -> set[str]:
    return {module for one in (framework, *map(frameworks.get, framework.partners)) for module in one.modules}


def _can_be_shown(folder: Path, name: str) -> bool:
    return name.isprintable() and os.path.isfile(f"{folder}/{name}")
