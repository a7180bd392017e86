"""What a release's native code defines, from the tables and headers that it was generated from."""

import re
import threading
from dataclasses import dataclass, field
from functools import cached_property

from compat.frameworks import Framework
from compat.history.api import signatures
from compat.history.api.signatures import Signature
from compat.history.queries import Presence, parse
from compat.index import Wheel
from compat.index.wheel import MAX_TEXT

IMPLIED_KEYWORDS = frozenset(
    ("out", "requires_grad", "dtype", "layout", "device", "pin_memory", "axis", "keepdims", "x", "a", "x1", "x2")
)
"""The Python bindings add these to a native function, or accept them as NumPy's spelling."""
_DECLARATION = re.compile(r"(\w+)(?:\.(\w+))?\((.*)\) -> (.*)")
_PROPERTY = re.compile(r"(?m)^  (variants|python_module|autogen): (.*)")


@dataclass
class _Table:
    schemas: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    """The arguments and results of each function and method, by its dotted name."""
    overloads: dict[str, set[str]] = field(default_factory=dict)


class NativeApi:
    def __init__(self, framework: Framework, package: Wheel) -> None:
        self.module = framework.module
        self.where = framework.natives
        self.package = package
        self._lock = threading.Lock()
        self._read: _Table | None = None

    def _text(self, member: str) -> str:
        return self.package.read(member).decode(errors="replace") if member in self.package.members else ""

    @property
    def _table(self) -> _Table:
        with self._lock:
            self._read = self._read or self._read_table()
        return self._read

    def _read_table(self) -> _Table:
        table = _Table()
        for entry in self._text(self.where.table).split("\n- func: ")[1:]:
            if not (declared := _DECLARATION.match(entry)):
                continue
            name, overload, arguments, results = declared.groups()
            about = dict(_PROPERTY.findall(entry))
            generated = re.findall(r"(\w+)(?:\.(\w+))?", about.get("autogen", ""))
            for operator, variant in [(name, overload), *generated]:
                table.overloads.setdefault(operator, set()).add(variant or "default")
            variants, home = about.get("variants", "function"), about.get("python_module", "").strip()
            owners = [self.where.array] if "method" in variants else []
            if "function" in variants:
                owners += [f"{self.module}._C._{home}"] if home else [self.module, *self.where.generated_stubs]
            for owner in owners:
                table.schemas.setdefault(f"{owner}.{name}", []).append((arguments, results))
        return table

    @property
    def has_table(self) -> bool:
        return self.where.table in self.package.members

    def declares(self, dotted: str) -> bool:
        return self.has_table and dotted in self._table.schemas

    def signatures(self, dotted: str) -> list[Signature]:
        is_method = dotted.rpartition(".")[0] == self.where.array
        return [
            signatures.of_schema(
                arguments,
                self.where.array if re.fullmatch(r"Tensor(\([^()]*\))?", results.strip()) else "",
                is_method=is_method,
            )
            for arguments, results in self._table.schemas[dotted]
        ]

    def operator(self, name: str, overload: str | None = None) -> Presence:
        overloads = self._table.overloads.get(name)
        if overloads and (not overload or overload in overloads):
            return Presence.PRESENT
        # Operators that describe a tensor, as `dim` does, were registered by hand before the table had them.
        is_by_hand = name.startswith(("sym_", "__")) or (not overloads and name in self._array_words)
        return Presence.ABSENT if self.has_table and not is_by_hand else Presence.PERHAPS

    @cached_property
    def dtypes(self) -> set[str]:
        headers = "".join(map(self._text, self.where.dtypes))
        return {name.lower() for name in re.findall(r"\b_\([^,()]+, (\w+)\)", headers)}

    @cached_property
    def _array_words(self) -> set[str]:
        text = "".join(map(self._text, self.where.array_files))
        return set(re.findall(rf"""(?:["']|def |\b(?:[A-Z]\w*|self|cls|{self.module})\.)(\w+)""", text))

    def array_may_have(self, member: str) -> bool:
        is_listed = any(name in self.package.members for name in self.where.array_files[:1])
        return not is_listed or member in self._array_words

    def stubs_may_omit(self, function: str) -> bool:
        return not self.has_table and function in self._array_words

    @property
    def has_binary(self) -> bool:
        return self.where.binary in self.package.members

    @cached_property
    def _binary(self) -> bytes:
        with self._lock:
            return self.package.read(self.where.binary)

    def in_binary(self, stubbed: str) -> Presence:
        """Returns what the library's strings say of a name or a call. A string may be the end of a longer one."""
        if not self.has_binary or self.package.size(self.where.binary) > MAX_TEXT:
            return Presence.PRESENT
        (name,), call = parse(stubbed)
        parsed = re.findall(rb"%b(?<!\w%b)\(([ -~]*)\)" % (name.encode(), name.encode()), self._binary) if call else []
        if call and parsed:
            return signatures.best([signatures.of_schema(arguments.decode()).takes(call) for arguments in parsed])
        if call and call.positional is not None:
            return Presence.PERHAPS
        word = call.keywords[0] if call else name
        return Presence.PRESENT if f"{word}\0".encode() in self._binary else Presence.ABSENT
