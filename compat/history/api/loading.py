"""What it takes to have one of a framework's names at hand, beyond a release that has it."""

import sys

from compat.frameworks import Framework
from compat.history import queries
from compat.history.api.modules import Modules
from compat.history.api.names import Kind, Names

ATTRIBUTE, STANDS_ALONE, DEFINITION = "attribute ", "alone ", "definition "
"""Each starts a query about a name that the release has. The answer is `present` for yes, and else `perhaps`."""
_DEFINED = (Kind.MODULE, Kind.CLASS, Kind.FUNCTION, Kind.NATIVE)
_MAX_MODULES = 60


class Loading:
    def __init__(self, framework: Framework, modules: Modules, names: Names) -> None:
        self._modules = modules
        self._names = names
        self._at_hand = {*sys.stdlib_module_names, *framework.modules, *framework.always_with}
        self.questions = {ATTRIBUTE: self.is_attribute, STANDS_ALONE: self.stands_alone, DEFINITION: self.is_definition}

    def is_attribute(self, name: str) -> bool:
        """Returns False for a submodule that somebody has to import first, and for what only instances may have."""
        holder, _, last = name.rpartition(".")
        if not self._modules.has(holder):
            return self.is_definition(name)
        if self._modules.read(holder).deletes(last):
            return False
        if not self._modules.has(name):
            return True
        imported = (one for package in _above(name) for one in self._modules.read(package).always_imports or ())
        return any(f"{one}.".startswith(f"{name}.") for one in imported)

    def stands_alone(self, name: str) -> bool:
        """Returns whether importing a name needs no package that the framework comes without."""
        pending = [module for module in (*_above(name)[1:], name) if self._modules.has(module)]
        inside = f"{pending[-1]}." if pending else ""
        for module in pending:
            if (needed := self._modules.read(module).always_imports) is None:
                return False
            for imported in needed:
                if imported.partition(".")[0] not in self._at_hand or len(pending) > _MAX_MODULES:
                    return False
                own = (one for one in (*_above(imported), imported) if one.startswith(inside))
                pending += [one for one in own if self._modules.has(one) and one not in pending]
        return True

    def is_definition(self, name: str) -> bool:
        """Returns whether it is a module, a class or a function, and so no setting that may be off."""
        step, _ = self._names.walk(queries.steps(name))
        return self._names.settled(step).thing.kind in _DEFINED


def _above(name: str) -> list[str]:
    """Returns the packages that a name is in, the outermost first."""
    return [name[:at] for at, letter in enumerate(name) if letter == "."]
