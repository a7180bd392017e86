"""What one function or class of a framework offers. Most are the same in the next release, and are read once."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from compat.history.api import signatures
from compat.history.api.outline import Definition, Function
from compat.history.api.signatures import Signature, written


@dataclass(frozen=True)
class Class:
    bases: list[str]
    """As written; "" for one that is computed."""
    members: set[str] = field(default_factory=set)
    methods: dict[str, list[Signature]] = field(default_factory=dict)
    """The overloads of each."""
    perhaps: set[str] = field(default_factory=set)
    open: bool = True
    """Whether it may have members that its source does not spell out."""
    has_metaclass: bool = False
    types: dict[str, str] = field(default_factory=dict)
    """The class of each annotated field and property, as written."""


@cache
def signature(definition: Definition) -> Signature | None:
    node, lines = definition.parse()
    return signatures.of_function(node, lines, is_method=False) if isinstance(node, Function) else None


@cache
def class_of(definition: Definition) -> Class:
    node, lines = definition.parse()
    if not isinstance(node, ast.ClassDef):
        return Class([""])
    text = "\n".join(lines[node.lineno - 1 : node.end_lineno])
    members = set(re.findall(r"self\.(\w+)(?::[^=\n]+| )=[^=]", text))
    methods: dict[str, list[Signature]] = {}
    pending: list[ast.AST] = list(node.body)
    is_open = "locals()" in text or _fills_itself(node, lines)
    types = {written(one.target): written(one.annotation) for one in node.body if isinstance(one, ast.AnnAssign)}
    for one in pending:
        members.update(name for name, _ in bindings(one, ""))
        if not isinstance(one, Function | ast.ClassDef):
            pending += [*getattr(one, "body", ()), *getattr(one, "orelse", ())]
        elif isinstance(one, Function) and any(name.endswith("property") for name in signatures.decorators_of(one)):
            types[one.name] = written(one.returns)
        elif isinstance(one, Function) and {"getter", "setter"}.isdisjoint(signatures.decorators_of(one)):
            methods.setdefault(one.name, []).append(signatures.of_function(one, lines, is_method=True))
    bases = [written(base.value if isinstance(base, ast.Subscript) else base) for base in node.bases]
    fields = tuple(written(one.target) for one in node.body if isinstance(one, ast.AnnAssign))
    decorators = signatures.decorators_of(node)
    if "__init__" not in members and ("dataclass" in decorators or "".join(bases).endswith("NamedTuple")):
        members.add("__init__")
        methods["__init__"] = [Signature(fields, fields, is_wrapped=bool(bases) and "dataclass" in decorators)]
    forwarding = re.search(r"def __getattr(?:ibute)?__\((?:(?!\n *def ).)*?\bgetattr\(", text, re.DOTALL)
    # jax replaces a class so decorated with a native one.
    is_open |= bool(forwarding) or any(name.startswith("use_cpp") for name in decorators)
    perhaps = {word for start in (r"self\.", r"cls\.", "'", '"') for word in re.findall(rf"{start}(\w+)", text)}
    has_metaclass = any(one.arg == "metaclass" and not written(one.value).endswith("ABCMeta") for one in node.keywords)
    return Class(bases, members, methods, perhaps - members, is_open, has_metaclass, types)


def _fills_itself(node: ast.ClassDef, lines: Sequence[str]) -> bool:
    """Returns whether members with computed names are set while the class or an instance is being made."""
    texts = {getattr(one, "name", ""): "\n".join(lines[one.lineno - 1 : one.end_lineno]) for one in node.body}
    making = "".join(texts.get(name, "") for name in ("__new__", "__init__", "__post_init__", "__init_subclass__"))
    for name, text in texts.items():
        if "setattr(cls" in text or (f"{name}(" in making and re.search(r"setattr\(self, *[^\s\"']", text)):
            return True
    return False


def absolute(node: ast.ImportFrom, package: str) -> str:
    parts = package.split(".")
    base = parts[: max(len(parts) - node.level + 1, 0)] if node.level else []
    return ".".join(filter(None, [*base, node.module]))


def bindings(node: ast.AST, package: str) -> Iterator[tuple[str, str]]:
    """Yields each name that a statement binds, with the dotted name that it imports, or ""."""
    if isinstance(node, Function | ast.ClassDef):
        yield node.name, ""
    elif isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            yield (alias.asname, alias.name) if alias.asname else (top, top)
    elif isinstance(node, ast.ImportFrom):
        source = absolute(node, package)
        for alias in node.names:
            yield alias.asname or alias.name, source if alias.name == "*" else f"{source}.{alias.name}"
    else:
        targets = [*getattr(node, "targets", ()), *(getattr(node, part, None) for part in ("target", "name"))]
        targets += [item.optional_vars for item in getattr(node, "items", ())]
        for target in targets:
            for inner in ast.walk(target) if isinstance(target, ast.AST) else ():
                if isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store):
                    yield inner.id, ""
