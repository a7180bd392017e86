"""Puts a project's names and guards in one framework's terms."""

import sys
from collections.abc import Collection

from compat.scan.source.guards import ALWAYS, FREE, OPAQUE, Op, Test, all_of, any_of, negated
from compat.scan.source.mentions import FileUses, split_call
from compat.scan.source.origins import Origins


class Resolver:
    def __init__(self, origins: Origins, roots: Collection[str], installed: Collection[str]) -> None:
        """`roots` are the top-level modules that releases are asked about, and `installed` their spellings."""
        self.origins = origins
        self.name = origins.of
        self.roots = roots
        self.installed = installed
        self._tests: dict[Test, Test] = {}

    def test(self, test: Test, found: FileUses) -> Test:
        """Returns the guard with the project's flags filled in, and its names as the framework has them."""
        if test.op < Op.NOT:
            return test
        if found.stars:
            return self._settled(test, found)
        if test not in self._tests:
            self._tests[test] = OPAQUE  # for a flag that is defined by itself
            self._tests[test] = self._settled(test, found)
        return self._tests[test]

    def _settled(self, test: Test, found: FileUses) -> Test:
        if test.op is Op.FLAG:
            return self._flag(test, found)
        if test.op is Op.HAS:
            callee, call = split_call(test.text)
            name = self.name(callee, found)[0]
            root = name.partition(".")[0]
            if name in self.installed or root in sys.stdlib_module_names:
                return ALWAYS
            return Test(Op.HAS, name + call) if root in self.roots and "*" not in call else OPAQUE
        parts = [self.test(part, found) for part in test.parts]
        if test.op is Op.NOT:
            return negated(parts[0])
        return all_of(*parts) if test.op is Op.AND else any_of(*parts) if test.op is Op.OR else test

    def _flag(self, test: Test, found: FileUses) -> Test:
        name = self.name(test.text, found)[0]
        if name.partition(".")[0] in self.roots and name.endswith((".cuda.is_available", ".distributed.is_available")):
            return FREE
        # A flag can be defined in a module that only passes it on, as `try: import x` does.
        for spelling in (test.text, name):
            module, rest = self.origins.place(spelling)
            if module and len(rest) == 1 and (defined := self.origins.modules[module].flags.get(rest[0])):
                return self.test(defined, FileUses())
        return self.test(test.parts[0], found)
