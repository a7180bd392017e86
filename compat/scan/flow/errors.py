"""Exceptions by the names of their classes, and the handlers that catch them."""

import ast
import builtins
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from compat.history.api.signatures import written

Error = frozenset[str]
"""The names of an exception's class and of its bases."""
_ASKS_FOR_NEWER = re.compile(r"\d\.\d|newer|later|recent|upgrad|updat|version|nightly")
_EXITS = (".exit", ".quit", "parser.error", ".pytest.skip", ".pytest.fail")
_IMPORTS_LENIENTLY = re.compile(r"(?i)import|optional|lazy")


def named(name: str) -> Error:
    kind = getattr(builtins, name, None)
    if isinstance(kind, type):
        return frozenset(base.__name__ for base in kind.__mro__)
    return frozenset((name, "Exception", "BaseException"))


NO_ERROR: Error = frozenset()
NO_MODULE = named("ModuleNotFoundError")


class Refusal(Exception):
    """The code that is being worked out raises, because of the release."""

    def __init__(self, error: Error) -> None:
        self.error = error


@dataclass(frozen=True)
class Catch:
    classes: frozenset[str]
    forgives: bool
    """Whether the user is spared the error, or is told by the project that the feature needs a newer release."""

    def takes(self, error: Error) -> bool:
        return not self.classes.isdisjoint(error)


def is_forgiven(error: Error, catches: Iterable[Catch]) -> bool:
    return any(catch.forgives and catch.takes(error) for catch in catches)


def raised_by(node: ast.Raise) -> Error:
    return named(_last_name(getattr(node.exc, "func", node.exc)) or "Exception")


def of_handler(handler: ast.ExceptHandler, spellings: Collection[str], *, may_refuse: bool) -> Catch:
    """`may_refuse` is False where an error of the project's own would keep the whole package from being imported."""
    classes = _classes(handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type])
    if not ends_in_error(handler.body[-1]):
        return Catch(classes, forgives=True)
    said = " ".join(str(one.value) for one in ast.walk(handler) if isinstance(one, ast.Constant)).lower()
    explains = bool(_ASKS_FOR_NEWER.search(said)) and any(spelling in said for spelling in spellings)
    return Catch(classes, forgives=may_refuse and explains)


def of_manager(manager: ast.expr) -> Catch | None:
    """Returns what a `with` swallows, as far as the name of its manager says."""
    name = _last_name(getattr(manager, "func", manager))
    if isinstance(manager, ast.Call) and name in ("suppress", "raises"):
        return Catch(_classes(manager.args), forgives=True)
    if _IMPORTS_LENIENTLY.search(name):
        return Catch(frozenset(["ImportError"]), forgives=True)
    return None


def ends_in_error(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return f".{written(node.value.func)}".endswith(_EXITS)
    return isinstance(node, ast.Raise)


def _classes(nodes: Sequence[ast.expr | None]) -> frozenset[str]:
    """Returns the classes that a handler names. A variable may hold any."""
    found = set()
    for name in map(_last_name, nodes):
        is_class = hasattr(builtins, name) or re.fullmatch(r"_?[A-Z]+[a-z]\w*", name)
        found.add(name if is_class else "BaseException")
    return frozenset(found)


def _last_name(node: ast.AST | None) -> str:
    return written(node).rpartition(".")[2]
