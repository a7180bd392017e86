"""All that the evaluator may ask about a project's files. Every answer is plain data, so that it can be noted."""

import re
from collections.abc import Collection
from functools import cache, cached_property

from compat.frameworks import Framework
from compat.scan.source import Source
from compat.scan.source.mentions import FileUses, How, Point, split_call

_MAX_HOPS = 4
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Catalog:
    def __init__(self, source: Source, framework: Framework, asked_for: Collection[str] = ()) -> None:
        """`asked_for` are the modules that users are known to import, beside those that no other module does."""
        self._source = source
        self._origins = source.origins(framework)
        self._modules = self._origins.modules
        self._files = {source.modules[file]: file for file in source.files}
        named_for_it = (one for one in self._modules if one.rpartition(".")[2].strip("_") in framework.spellings)
        self._asked_for = {*asked_for, *named_for_it}
        self._next_to = cache(self._always_imported)
        self._packages_of = cache(self._always_imported_packages)
        self._run_with = cache(self._always_run_with)
        self.modules_behind = cache(self._modules_behind)
        self.naming = cache(self._naming)
        self.reading = cache(self._reading)

    def text(self, file: str) -> str:
        return self._source.text(file)

    def has_file(self, file: str) -> bool:
        """Returns whether it is one of the Python files that can be parsed."""
        return file in self._source.files

    def has_module(self, name: str) -> bool:
        return name in self._modules

    def is_importable(self, name: str) -> bool:
        """Returns whether it is one of the modules, or a name above one, as that of a namespace package is."""
        return name in self._modules or name in self._packages

    def module_of(self, file: str) -> str:
        return self._source.modules[file]

    def file_of(self, module: str) -> str:
        """Returns "" for a name that is none of the modules."""
        return self._files.get(module, "")

    def alias(self, module: str, name: str) -> str:
        """Returns what a name at the top of a module stands for, or "" if that is not plain."""
        found = self._modules[module].aliases.get(name)
        return found.target if found else ""

    def always_imports(self, module: str, name: str) -> bool:
        return name in self._modules[module].always_imports

    def _modules_behind(self, dotted: str) -> tuple[str, ...]:
        """Returns the project's modules that run when a name is imported, the outermost first."""
        parents = self.modules_behind(dotted.rpartition(".")[0]) if "." in dotted else ()
        return (*parents, dotted) if dotted in self._modules else parents

    @cached_property
    def _packages(self) -> set[str]:
        return {module[:at] for module in self._modules for at, letter in enumerate(module) if letter == "."}

    def _always_imported(self, module: str) -> set[str]:
        return {one for name in (module, *self._modules[module].always_imports) for one in self.modules_behind(name)}

    def _closure(self, starts: Collection[str], without: set[str]) -> set[str]:
        found: set[str] = set()
        fresh = set(starts) - without
        while fresh:
            found |= fresh
            fresh = set().union(*map(self._next_to, fresh)) - found - without
        return found

    @cached_property
    def _core(self) -> set[str]:
        tops = [module for module in self._modules if len(self.modules_behind(module)) == 1]
        fronts = [top for top in tops if top in self._packages or top not in self._importers]
        return self._closure([*fronts, *(self._asked_for & self._modules.keys())], set())

    def is_core(self, module: str) -> bool:
        """Returns whether importing an outermost package, or one that is asked for, always runs the module."""
        return module in self._core

    def _always_run_with(self, module: str) -> list[str]:
        return sorted(self._closure([module], self._core))

    def loaded_with(self, module: str) -> list[str]:
        """Returns the files that importing a module always runs, beyond those that have run by then."""
        return [self._files[one] for one in self._run_with(module)]

    def packages_behind(self, module: str) -> list[str]:
        """Returns the other packages that importing the module needs."""
        return sorted(set().union(*map(self._packages_of, self._run_with(module))))

    def _always_imported_packages(self, module: str) -> set[str]:
        names = self._modules[module].always_imports
        return {name.partition(".")[0] for name in names if not self.modules_behind(name)}

    def imported_at(self, module: str) -> list[tuple[str, Point]]:
        """Returns where a module is imported, other than from inside itself."""
        return self._importers.get(module, [])

    @cached_property
    def _importers(self) -> dict[str, list[tuple[str, Point]]]:
        found: dict[str, list[tuple[str, Point]]] = {}
        for file, uses in self._source.files.items():
            inside = self.modules_behind(self._source.modules[file])
            for mention in uses.imports:
                for module in self.modules_behind(mention.name):
                    if module not in inside:
                        found.setdefault(module, []).extend((file, site.point) for site in mention.sites)
        return found

    @cached_property
    def _by_last_name(self) -> dict[str, set[tuple[str, str]]]:
        """The files that import a name of the project's or take it from a module, each with how it spells it."""
        found: dict[str, set[tuple[str, str]]] = {}
        starts = ("*", *{module.partition(".")[0] for module in self._modules})
        for file, uses in self._source.files.items():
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
        files, whole = {self._files[module]}, f"{module}.{name}"
        starring = [file for file in self._starring.get(module, ()) if not name.startswith("_")]
        for file, spelt in self._by_last_name.get(name, ()):
            followed = self._origins.of(split_call(spelt)[0], self._source.files[file]).name
            # An import in each of two branches leaves a name that cannot be followed.
            if followed == whole or (followed.endswith(f".{name}") and self._passes_on(followed, whole)):
                files.add(file)
        return sorted({*files, *starring})

    def _passes_on(self, name: str, whole: str) -> bool:
        module, rest = self._origins.place(name)
        if not module or len(rest) != 1:
            return False
        uses = self._modules[module]
        return any(one.name == whole for one in uses.imports) or self._stars(uses, *whole.rsplit(".", 1))

    @cached_property
    def _starring(self) -> dict[str, list[str]]:
        """The files that import all from each module."""
        found: dict[str, list[str]] = {}
        for file, uses in self._source.files.items():
            for module in uses.stars:
                found.setdefault(module, []).append(file)
        return found

    def _stars(self, uses: FileUses, module: str, name: str) -> bool:
        return module in uses.stars and not name.startswith("_")

    def may_define(self, module: str, name: str, hops: int = 0) -> bool:
        """Returns whether a module, or one from which it imports all, has the name at its top level."""
        uses = self._modules[module]
        if f" {name} " in uses.names:
            return True
        stars = [star for star in uses.stars if star in self._modules and hops < _MAX_HOPS]
        return any(self.may_define(star, name, hops + 1) for star in stars)

    def namesake(self, variable: str, member: str) -> tuple[str, str] | None:
        """Returns the module and name of the only class that has a member, if it ends in the variable's last word."""
        having = self._classes_by_member.get(member, ())
        return having[0] if len(having) == 1 and _last_word(having[0][1]) == _last_word(variable) else None

    def is_defined_once(self, member: str) -> bool:
        return len(self._classes_by_member.get(member, ())) == 1

    @cached_property
    def _classes_by_member(self) -> dict[str, list[tuple[str, str]]]:
        found: dict[str, list[tuple[str, str]]] = {}
        for module, uses in self._modules.items():
            for name, own in uses.classes.items():
                for member in own.members:
                    found.setdefault(member, []).append((module, name))
        return found

    def setting(self, attribute: str) -> list[str]:
        """Returns the files that set an attribute of this name on anything but `self`."""
        return [file for file, uses in self._source.files.items() if attribute in uses.set_on_others]

    def _reading(self, attribute: str) -> list[str]:
        """Returns the files that read an attribute of this name from anything."""
        return [file for file, uses in self._source.files.items() if f" {attribute} " in uses.attributes]


def _last_word(name: str) -> str:
    return "".join(_WORD.findall(name)[-1:]).lower()
