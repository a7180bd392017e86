"""A project's shipped source files, and all that they ask of a framework and its partners."""

import os
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from compat import frameworks
from compat.frameworks import Framework
from compat.matrix.config import Settings
from compat.project.own import OwnFiles
from compat.project.package import Package
from compat.results.scan import Skipped
from compat.scan.source import native, parsing, reach
from compat.scan.source.guards import Op, is_sure
from compat.scan.source.mentions import FileUses
from compat.scan.source.origins import Origins
from compat.scan.source.preview import Preview
from compat.scan.source.resolver import Resolver
from compat.scan.source.uses import PythonUses, Use, Uses, without_lines
from compat.system import collector


class Source:
    def __init__(
        self, folder: Path, modules: Mapping[str, str], natives: Sequence[str] = (), nested: Sequence[str] = ()
    ) -> None:
        """`modules` has the name of the module in each Python file, and `nested` the folders of other distributions."""
        self.folder = folder
        self.nested = nested
        self.modules = {name: module for name, module in modules.items() if _can_be_shown(folder, name)}
        self.natives = native.NativeSources(folder, [name for name in natives if _can_be_shown(folder, name)])
        self._previews: list[Preview] = []
        self._origins: dict[frozenset[str], Origins] = {}

    @classmethod
    def of(cls, project: Path) -> "Source":
        return cls.of_own(OwnFiles(project))

    @classmethod
    def of_own(cls, own: OwnFiles) -> "Source":
        return cls(own.project, own.python, own.natives, own.nested)

    @classmethod
    def installed(cls, site: Path, files: Sequence[str]) -> "Source":
        return cls(site, Package.installed(site, files).modules)

    @cached_property
    def _files(self) -> dict[str, FileUses]:
        """Those that can be parsed."""

        def on_batch(batch: parsing.Parsed) -> None:
            for preview in self._previews:
                preview.add(batch)

        parsed = parsing.parse(self.folder, self.modules, on_batch)
        return {name: found for name, found in parsed.items() if found}

    @cached_property
    def _imports(self) -> reach.Imports:
        return reach.Imports({self.modules[name]: parsed for name, parsed in self._files.items()})

    def preview(self, framework: Framework, settings: Settings, on_uses: Callable[[Sequence[Use]], None]) -> None:
        """Passes on the uses in C++ now, and the likely ones in Python while a large project is being parsed."""
        self._previews.append(Preview(_roots(framework), _spellings(framework), on_uses))
        on_uses(self.natives.uses(framework, settings.env).uses)

    def uses(self, framework: Framework, settings: Settings) -> Uses:
        """Returns the uses of the framework and of its partners."""
        found = Uses()
        with collector.paused():
            silenced = self._add_python(framework, settings.imports or (), found)
        in_natives = self.natives.uses(framework, settings.env)
        found.uses += in_natives.uses
        found.skipped += in_natives.skipped
        found.unreadable += in_natives.unreadable
        silenced |= self.natives.silenced
        found.skipped += [
            Skipped(f"{use.file}:{line}", "line silenced by a comment")
            for use in found.uses
            if silenced[use.file]
            for line in sorted(silenced[use.file].intersection(use.lines))
        ]
        found.uses = [kept for use in found.uses if (kept := without_lines(use, silenced[use.file])).lines]
        found.untyped = [without_lines(use, silenced[use.file]) for use in found.untyped]
        found.skipped = list(dict.fromkeys(found.skipped))
        return found

    def _add_python(self, framework: Framework, imports: Sequence[str], found: Uses) -> dict[str, set[int]]:
        """Returns the silenced lines of each file."""
        files = self._files
        found.unreadable += [name for name in self.modules if name not in files]
        modules = self._imports.modules
        # A name leads to the same place whichever framework is asked about, so it is followed once.
        every_root = frozenset(root for one in (framework, *frameworks.KNOWN.values()) for root in _roots(one))
        origins = self._origins.setdefault(every_root, Origins(modules, every_root))
        resolver = Resolver(origins, _roots(framework), _spellings(framework))
        named = [module for module in modules if module.rpartition(".")[2].strip("_") in framework.spellings]
        reached = reach.reached(self._imports, resolver, [*imports, *named])
        found.guarded = sorted(module for module, how in reached.items() if not is_sure(how.guard))
        python = PythonUses(files.values(), resolver)
        for name, parsed in files.items():
            how = reached[self.modules[name]]
            uses, untyped = python.of(name, parsed, how)
            found.uses += uses
            found.untyped += untyped
            is_judged = is_sure(how.guard) or (uses and not how.guard.contains(Op.UNCAUGHT))
            if not is_judged and python.of(name, parsed, reach.Reach())[0]:
                found.skipped.append(Skipped(name, "module only imported behind a guard"))
        return {name: parsed.silenced for name, parsed in files.items()}


def _family(framework: Framework) -> list[Framework]:
    return [framework, *map(frameworks.get, framework.partners)]


def _roots(framework: Framework) -> set[str]:
    return {module for one in _family(framework) for module in one.modules}


def _spellings(framework: Framework) -> set[str]:
    return {spelling for one in _family(framework) for spelling in one.spellings}


def is_ignored(name: str, settings: Settings) -> bool:
    """Returns whether the matrix silences a name, as `scan` shows it, or one that it starts with."""
    return any(fnmatchcase(name, f"{glob}{rest}") for glob in settings.ignore_names for rest in ("", "[.(: ]*"))


def _can_be_shown(folder: Path, name: str) -> bool:
    return name.isprintable() and os.path.isfile(f"{folder}/{name}")
