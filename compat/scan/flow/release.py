"""What the evaluator asks about the release that it works for."""

from typing import Protocol

from packaging.version import Version

from compat.frameworks import Framework


class Release(Protocol):
    @property
    def number(self) -> Version: ...

    @property
    def guesses(self) -> bool:
        """Whether a likely reading counts. That keeps false alarms away, and is no ground for deleting code."""

    def framework(self, name: str) -> Framework | None:
        """Returns the framework or partner that a module, a distribution or a word stands for."""

    def version_of(self, framework: Framework) -> Version | None:
        """Returns that of the framework, or of the partner that goes with it, if that is known."""

    def has(self, query: str) -> bool | None:
        """Returns None if the release's files do not settle it."""

    def is_definition(self, name: str) -> bool:
        """Returns whether a name from outside the project is a module, a class or a function."""

    def refuses(self, function: str, keyword: str) -> bool:
        """Returns whether it plainly has a function, and that plainly lacks a keyword, written as `(name=)`."""

    def lacks_member(self, name: str) -> bool:
        """Returns whether the framework's usual classes get this member only in a later release."""

    def lacks_device(self, name: str) -> bool:
        """Returns whether only a plug-in gives this release a device, and with it the names for that."""

    def rules_out_extra(self, name: str) -> bool:
        """Returns whether the project has an extra of this name that asks for a later release."""

    def rules_out(self, package: str) -> bool:
        """Returns whether an optional package, as the project asks for it, needs a later release."""
