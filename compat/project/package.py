"""What ships: a distribution's modules, and which of them are for its users."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from compat.project import folders, importing, names
from compat.project.layout import Layout, Modules
from compat.project.layout.modules import dotted, import_name

_ENTRY_POINT = re.compile(r"(?m)(?:^|=)[ \t]*([\w.]+)[ \t]*(?::|$)")
_ENTRY = re.compile(r"(?m)(?:^|=)([\w.]+(?::[\w.]+)?)$")


@dataclass(frozen=True)
class Package:
    name: str
    """The distribution's."""
    shipped: Modules
    entry_points: Sequence[str]
    read: Callable[[str], bytes]
    """Gives the content of a file in `shipped`."""

    @classmethod
    def of(cls, project: Path) -> "Package":
        """Returns what a build of this source is expected to ship."""
        layout = Layout.of(project)
        return cls(layout.name, layout.modules, layout.entry_points, lambda file: folders.content(project / file))

    @classmethod
    def installed(cls, site: Path, files: Collection[str]) -> "Package":
        """Returns that of a wheel's files, which are in `site`."""
        return cls._listed(files, lambda file: folders.content(site / file))

    @classmethod
    def of_wheel(cls, path: Path) -> "Package":
        import zipfile

        from compat.binary import built  # which is slow to import, and a scan does without

        with zipfile.ZipFile(path) as wheel:
            members = [member for member in wheel.namelist() if member.endswith((".py", "/entry_points.txt"))]
            contents = {built.installed_as(member): wheel.read(member) for member in members}
            files = list(map(built.installed_as, wheel.namelist()))
        return cls._listed(files, contents.__getitem__)

    @classmethod
    def _listed(cls, files: Collection[str], read: Callable[[str], bytes]) -> "Package":
        name = ""
        shipped = {}
        entry_points = []
        for file in files:
            top, _, rest = file.partition("/")
            if top.endswith(".dist-info"):
                name = top.partition("-")[0]
                if rest == "entry_points.txt":
                    entry_points += read(file).decode(errors="replace").splitlines()
            elif file.endswith(".py") and not top.endswith(".data"):
                shipped[file] = dotted(file)
        return cls(name, shipped, entry_points, read)

    @cached_property
    def modules(self) -> Modules:
        """Those for users: all but the tests, scripts and examples that no entry point or user's module leads to."""
        excused: dict[str, list[str]] = {}
        for file, module in self.shipped.items():
            if file not in self._plainly_for_users:
                excused.setdefault(module, []).append(file)
        if not excused:
            return self.shipped

        wanted: set[str] = set()
        for module in _ENTRY_POINT.findall("\n".join(self.entry_points)):
            wanted.update(importing.with_parents(module))
        words = self._words_that_lead_to(excused)
        for file, module in self._plainly_for_users.items():
            source = self.read(file)
            if importing.may_name(source, words):
                wanted |= importing.imported_by(file, module, source)
        while reached := wanted & excused.keys():
            for module in reached:
                for file in excused.pop(module):
                    wanted |= importing.imported_by(file, module, self.read(file))
        return {file: module for file, module in self.shipped.items() if module not in excused}

    @property
    def importable(self) -> list[str]:
        """The users' modules that a check can import. To import a `__main__` may be to run it."""
        found = set()
        for file, module in self.modules.items():
            parts = module.split(".")
            has_dotted_folder = file.count(".") > 1 and not file.startswith(".")
            would_run = parts[-1] == "__main__" and not re.search(rb"(?m)^if __name__ ==", self.read(file))
            if all(map(str.isidentifier, parts)) and not would_run and not has_dotted_folder:
                found.add(module)
        return sorted(found)

    @property
    def entries(self) -> list[str]:
        """What its entry points load, as `module:name`, but for those that ask for an extra."""
        found = _ENTRY.findall("\n".join(self.entry_points).replace(" ", ""))
        return sorted({entry for entry in found if entry.partition(":")[0] in self.shipped.values()})

    @property
    def outermost(self) -> list[str]:
        """The outermost of the importable packages and modules. A namespace package stands for those inside it."""
        return _outermost(self.importable)

    @cached_property
    def folders(self) -> dict[str, str]:
        """The folder of each outermost regular package that is for users, by its dotted name."""
        regular = _regular(self._plainly_for_users)
        return {package: regular[package] for package in _outermost(regular)}

    @cached_property
    def _plainly_for_users(self) -> Modules:
        """Those whose names do not suggest otherwise."""
        starts = {start for module in self.shipped.values() for start in importing.with_parents(module)}
        own = {start for start in starts if import_name(start) == import_name(self.name)}
        found = self._without_excuse(own)
        if own or _regular(found):
            return found
        # A distribution ships something, even if its only package is called `demo`.
        packages = _outermost(_regular(self.shipped))
        own = {package for package in packages if not names.is_test(package.rpartition(".")[2])}
        return self._without_excuse(own) or self._without_excuse(set(_outermost(self.shipped.values())) - {"setup"})

    def _without_excuse(self, own: Collection[str]) -> Modules:
        found = {}
        for file, module in self.shipped.items():
            package, _, stem = module.rpartition(".")
            goes_by_package = package and not file.endswith("/__init__.py") and names.is_a_common_word(stem)
            if not _has_developers_name(package if goes_by_package else module, own):
                found[file] = module
        return found

    def _words_that_lead_to(self, excused: Collection[str]) -> set[str]:
        """Returns words of which any import of an excused module, from a module that is not, must have one."""
        inhabited = {start for module in self._plainly_for_users.values() for start in importing.with_parents(module)}
        words = set()
        for module in excused:
            start = next((start for start in importing.with_parents(module) if start not in inhabited), module)
            words.add(start.rpartition(".")[2])
        return words


def _has_developers_name(module: str, own: Collection[str]) -> bool:
    """Returns whether it has. The names of the packages in `own` say nothing."""
    parts = module.split(".")
    for length in range(len(parts), 0, -1):
        if ".".join(parts[:length]) in own:
            return any(map(names.is_for_developers, parts[length:]))
    return names.is_stray(parts[0]) or any(map(names.is_for_developers, parts[1:]))


def _regular(modules: Mapping[str, str]) -> dict[str, str]:
    """Returns the folder of each package that has an `__init__.py`."""
    return {name: file.removesuffix("/__init__.py") for file, name in modules.items() if file.endswith("/__init__.py")}


def _outermost(modules: Collection[str]) -> list[str]:
    known = set(modules)
    return sorted(module for module in known if known.isdisjoint(importing.with_parents(module)[:-1]))
