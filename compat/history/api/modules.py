"""The modules of one release, and what each exports."""

import threading
from collections.abc import Callable
from functools import cached_property

from compat.history.api.exports import Exports
from compat.index import Wheel

READER = 18
"""Part of the name of what is kept. Raise it when a change in this package or in `source` changes an answer."""
_RANK = {"": 0, "so": 1, "pyd": 1, "pyi": 2, "py": 3}
_READ: dict[str, Exports] = {}
"""By content, since most files are the same in the next release."""
_LOCKS: dict[str, threading.Lock] = {}


class _Listing:
    def __init__(self, package: Wheel) -> None:
        self.package = package
        self._modules: dict[str, str] | None = None
        self._lock = threading.Lock()

    @property
    def modules(self) -> dict[str, str]:
        """The member behind each module; "" for a namespace package, and a stub only where there is no source."""
        # Before Python 3.12, a cached_property would make every release wait while one list is downloaded.
        with self._lock:
            if self._modules is None:
                self._modules = self._list()
        return self._modules

    def _list(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for name in self.package.members:
            if name.endswith((".py", ".pyi", ".so", ".pyd")):
                folder, _, base = name.rpartition("/")
                stem = base.partition(".")[0]
                dotted = (folder if stem == "__init__" else f"{folder}/{stem}").strip("/").replace("/", ".")
                if _RANK[base.rpartition(".")[2]] > _RANK[found.get(dotted, "").rpartition(".")[2]]:
                    found[dotted] = name
                while (dotted := dotted.rpartition(".")[0]) and dotted not in found:
                    found[dotted] = ""
        return found


class Modules:
    def __init__(self, own: Wheel, twin_name: str | None, twin: Callable[[], Wheel | None]) -> None:
        self.own = own
        self._own = _Listing(own)
        self._twin_name = twin_name
        self._twin_package = twin
        self._exports: dict[str, Exports] = {}

    @cached_property
    def _twin(self) -> _Listing | None:
        return _Listing(package) if self._twin_name and (package := self._twin_package()) else None

    @property
    def packages(self) -> list[Wheel] | None:
        """None if the release has a twin that cannot be read."""
        return [self.own, self._twin.package] if self._twin else None if self._twin_name else [self.own]

    def _listing(self, module: str) -> _Listing | None:
        return self._twin if module.partition(".")[0] == self._twin_name else self._own

    def _member(self, module: str) -> str | None:
        listing = self._listing(module)
        return listing.modules.get(module) if listing else None

    def has(self, module: str) -> bool:
        return self._member(module) is not None

    def is_stub(self, module: str) -> bool:
        return (self._member(module) or "").endswith(".pyi")

    def has_only_files(self, package: str) -> bool:
        """Returns whether it is plain that the package makes no submodule at run time."""
        return (self._member(package) or "").endswith(".py") and not self.read(package).may_add_modules

    def read(self, module: str) -> Exports:
        if module not in self._exports:
            self._exports[module] = self._parsed(module, self._member(module))
        return self._exports[module]

    def stub_beside(self, module: str) -> Exports:
        stub = f"{self._member(module)}i"
        return self._parsed(module, stub if stub in self.own.members else None)

    def _parsed(self, module: str, member: str | None) -> Exports:
        listing = self._listing(module)
        if not listing or not member or not member.endswith((".py", ".pyi")):
            return Exports(b"" if member == "" else None)
        key = listing.package.content_key(member)
        with _LOCKS.setdefault(key, threading.Lock()):
            if key not in _READ:
                package = module if "/__init__." in member else module.rpartition(".")[0]
                _READ[key] = Exports(listing.package.read(member), module, package)
        return _READ[key]
