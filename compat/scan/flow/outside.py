"""Names that are not the project's: the framework's, the standard library's, and those of other packages."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compat.frameworks import Framework
from compat.scan.flow import errors, helpers, operations
from compat.scan.flow.operations import LenientVersion
from compat.scan.flow.release import Release
from compat.scan.flow.values import (
    UNKNOWN,
    UNREAD,
    Arguments,
    Origin,
    Outside,
    Symbol,
    Unknown,
    Value,
    decided,
    unknown_from,
)

_CLASSES: dict[str, type] = {
    **{f"builtins.{kind.__name__}": kind for kind in (str, int, float, bool, tuple, list, dict, set)},
    "packaging.version.Version": Version,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_CLASSES,
    **{f"builtins.{one.__name__}": one for one in (len, min, max, sum, abs, sorted, reversed, zip, enumerate, range)},
    **{f"re.{one}": getattr(re, one) for one in ("compile", "match", "fullmatch", "search", "findall", "split", "sub")},
    **{f"builtins.str.{one}": getattr(str, one) for one in ("isdigit", "isnumeric", "isdecimal", "strip")},
    "builtins.frozenset": set,
    "packaging.version.parse": Version,
    "packaging.specifiers.SpecifierSet": SpecifierSet,
    "packaging.specifiers.Specifier": SpecifierSet,
    "pkg_resources.parse_version": Version,
    "distutils.version.LooseVersion": LenientVersion,
    "distutils.version.StrictVersion": LenientVersion,
    "looseversion.LooseVersion": LenientVersion,
    "torch.torch_version.TorchVersion": LenientVersion,
    "torch.torch_version.Version": Version,
}
_COMPARISONS = {f"operator.{one.__name__}": kind for kind, one in operations.COMPARISONS.items()}
_ALSO_KNOWN_AS = re.compile(r"^.*\.(?=packaging\.|distutils\.)")
"""What stands before the name of a library that another one carries a copy of."""
_SETTINGS = re.compile(r"\.(version|backends|config)\.")
"""The framework's names that hold what a build or a user has chosen."""
_LISTS_PARAMETERS = ("inspect.signature", "inspect.getfullargspec", "inspect.getargspec", "dataclasses.fields")


@dataclass(frozen=True)
class Listing(Symbol):
    """The members or the parameters of one of the framework's names, however they are then unpacked."""

    template: str
    """The query about one of them."""


@dataclass(frozen=True)
class Distribution(Symbol):
    version: Value


class Outsiders:
    def __init__(self, release: Release) -> None:
        self.release = release

    def owner(self, name: str) -> Framework | None:
        return self.release.framework(name.partition(".")[0])

    def is_optional(self, module: str) -> bool:
        """Returns whether a user may lack it, whatever the release."""
        root = module.partition(".")[0]
        return root not in sys.stdlib_module_names and not self.owner(root)

    def only_computes(self, function: Value) -> bool:
        """Returns whether a function is the framework's or NumPy's, and has nothing to do with versions."""
        if not isinstance(function.content, Outside) or "version" in function.content.name:
            return False
        return bool(self.owner(function.content.name)) or function.content.name.startswith("numpy.")

    def require(self, module: str) -> None:
        if self.is_optional(module) and self.release.rules_out(module.partition(".")[0]):
            raise errors.Refusal(errors.NO_MODULE)

    def attribute(self, base: str, name: str) -> Value:
        whole = f"{base}.{name}"
        if name == "TYPE_CHECKING":
            return decided(False)
        if framework := self.owner(base):
            return self._of_framework(framework, base, name) or self._named(whole)
        is_constant = name.isupper() or (name.startswith(("is_", "has_")) and name[-1].isdigit())
        if is_constant and self.is_optional(base):
            return helpers.read(name, Arguments(), self.release) or self._named(whole)
        return self._named(whole)

    def _named(self, name: str) -> Value:
        return Value(Outside(name, None if self.release.guesses else self.release.is_definition))

    def _of_framework(self, framework: Framework, base: str, name: str) -> Value | None:
        if base.endswith(".lib") and "version" in name and not self.release.framework(framework.twin or ""):
            return UNREAD
        if name == "__version__":
            is_lenient = base == framework.module or base.endswith("torch_version")
            return self._version(framework, may_be_lenient=is_lenient)
        if name in ("__version_info__", "_version_info") or (name == "version" and base.endswith(".lib")):
            return operations.apply(lambda text: Version(text).release, Arguments((self._version(framework),)))
        if name.endswith("extension_version"):
            return UNREAD
        if name in ("__dict__", "__all__"):
            return Value(Listing(f"{base}.{{}}"))
        if name == "__code__":
            return Value(Listing(f"{base}({{}}=)"))
        return None

    def _version(self, framework: Framework, *, may_be_lenient: bool = False) -> Value:
        number = self.release.version_of(framework)
        if number is None:
            return UNREAD
        start = framework.lenient_version_from
        is_lenient = may_be_lenient and start is not None and number >= start
        return Value(LenientVersion(number) if is_lenient else str(number), Origin.VERSION)

    def has(self, base: str, name: str) -> Value:
        """Returns the value of `hasattr` on one of the framework's names."""
        if name.startswith("__"):
            return Value(True)
        return decided(self.release.has(f"{base}.{name}"))

    def member_or(self, base: str, name: str, default: Value | None) -> Value:
        """Returns the value of `getattr`."""
        found, has = self.attribute(base, name), self.has(base, name)
        if has.is_unread:
            return UNREAD
        if has.truth is False:
            if default is None:
                raise errors.Refusal(errors.named("AttributeError"))
            return default.at_least(Origin.DECIDED)
        return found if _SETTINGS.search(f"{base}.{name}") else found.at_least(has.origin)

    def listed(self, listing: Listing, item: Value) -> Value:
        if not isinstance(item.content, str) or not item.content.isidentifier():
            return UNREAD
        return decided(self.release.has(listing.template.format(item.content)))

    def module(self, name: str) -> Value:
        """Returns the value of `import_module`."""
        self.require(name)
        if self.owner(name) and "." in name and self.release.has(name) is False:
            raise errors.Refusal(errors.NO_MODULE)
        return Value(Outside(name))

    def call(self, name: str, arguments: Arguments) -> Value:
        name = _ALSO_KNOWN_AS.sub("", name).replace("importlib_metadata.", "importlib.metadata.")
        first = arguments.positional[0] if arguments.positional else UNKNOWN
        if isinstance(first.content, Listing):
            return first
        if name in _FUNCTIONS:
            return operations.apply(_FUNCTIONS[name], arguments)
        if name in _COMPARISONS and len(arguments.positional) == 2:
            return operations.compare(_COMPARISONS[name](), *arguments.positional)
        if name == "builtins.isinstance" and len(arguments.positional) == 2:
            return _is_instance(*arguments.positional)
        if name == "typing.cast" and arguments.positional:
            return arguments.positional[-1]
        if isinstance(first.content, str) and (found := self._about_a_package(name, first.content)):
            return found
        if isinstance(first.content, Outside) and self.owner(first.content.name):
            if name in _LISTS_PARAMETERS:
                return Value(Listing(f"{first.content.name}({{}}=)"))
            if name in ("builtins.dir", "builtins.vars"):
                return Value(Listing(f"{first.content.name}.{{}}"))
            if name == "builtins.callable":
                return Value(True, first.origin)
        return self._read(name, arguments) or unknown_from(arguments.values)

    def _read(self, name: str, arguments: Arguments) -> Value | None:
        """Returns what the name and the arguments of another package's helper show."""
        package, _, last = name.rpartition(".")
        if not self.is_optional(name) or package == "packaging.requirements":
            return None
        found = helpers.read(last, arguments, self.release)
        if found and isinstance(found.content, bool) and not self.release.guesses and not helpers.asks(last):
            return Value(Unknown(found.content), found.origin)  # it may be any object that has this truth
        return found

    def _about_a_package(self, function: str, package: str) -> Value | None:
        framework = self.owner(package)
        if function in ("importlib.util.find_spec", "importlib.find_loader", "pkgutil.find_loader"):
            return self._spec(package)
        if framework and function == "importlib.metadata.version":
            return self._version(framework)
        if framework and function in ("importlib.metadata.distribution", "pkg_resources.get_distribution"):
            return Value(Distribution(self._version(framework)))
        if framework and function == "importlib.metadata.metadata":
            return Value({"Version": self._version(framework), "version": self._version(framework)})
        return None

    def _spec(self, module: str) -> Value:
        if not self.owner(module):
            return Value(None, Origin.DECIDED) if self.release.rules_out(module.partition(".")[0]) else UNKNOWN
        if "." not in module:
            return Value(Symbol())
        has = self.release.has(module)
        if has is None:
            return UNREAD
        return Value(Symbol() if has else None, Origin.DECIDED)


def _is_instance(value: Value, classes: Value) -> Value:
    if classes.content == ():
        return Value(False, classes.origin)
    named = [getattr(one.content, "name", "") for one in operations.items(classes) or [classes]]
    is_a_module = isinstance(value.content, Outside) and "." not in value.content.name
    if not (value.is_data or is_a_module) or not all(name in _CLASSES for name in named):
        return UNKNOWN
    return Value(isinstance(value.content, tuple(_CLASSES[name] for name in named)))
