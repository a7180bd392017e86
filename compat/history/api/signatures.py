"""A function's parameters, and whether they take a call."""

import ast
import re
from collections.abc import Sequence

import msgspec

from compat.history.queries import Call, Presence

_REWRITES_ARGUMENTS = re.compile(r"(?i)legacy|rename|kwonly|_(kw)?args?\b|param(eter)?s?\b|out_wrapper|dispatch")
_KEEPS_ARGUMENTS = re.compile(
    r"overload|(static|class|abstract)method|_?(export|wraps|implements|set_module|exposed_in|deprecated)|api_boundary"
    r"|jit|builtin|_tensor_member_fn|_add_\w+_docstr|no_grad|contextmanager|(lru_)?cache|custom_[jv]{2}p|named_call"
)
_SCHEMA_ARGUMENT = re.compile(r"(\*)(?=,|$)|([^\s,]+) (\w+)(=(?:\[[^]]*\]|\"[^\"]*\"|[^,])*)?")


class Signature(msgspec.Struct, omit_defaults=True):
    positional: tuple[str, ...] = ()
    """Without the `self` of a method."""
    keywords: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    takes_more: bool = False
    """Whether it has `*args`."""
    needs_instance: bool = False
    is_wrapped: bool = False
    """Whether it may take what it does not name: it is abstract, ignores `**kwargs`, or has them rewritten."""
    is_decorated: bool = False
    """Whether an unknown decorator may supply some of its arguments."""
    mentions: tuple[str, ...] = ()
    """The words with which its decorators or its `**kwargs` may serve other keywords."""
    forwards: tuple[str, ...] = ()
    """The calls that get its `**kwargs`, as written."""
    returns: str = ""
    """The name of a class, as written."""
    scalars: tuple[str, ...] | None = None
    """The parameters that take no sequence. None if its types are not enforced."""

    def takes(self, call: Call) -> Presence:
        if call.is_about_sequence:
            return self._takes_sequence(call)
        if call.positional is None:
            if call.keywords[0] in self.keywords:
                return Presence.PRESENT
            return Presence.PERHAPS if self.is_wrapped or call.keywords[0] in self.mentions else Presence.ABSENT
        given = {*self.positional[: call.positional], *call.keywords}
        if (call.positional <= len(self.positional) or self.takes_more) and given.issuperset(self.required):
            return Presence.PRESENT
        # A keyword that it does not know may be a required one under another name, and has a query of its own.
        is_renamed = not set(call.keywords) <= set(self.keywords)
        return Presence.PERHAPS if self.is_wrapped or self.is_decorated or is_renamed else Presence.ABSENT

    def _takes_sequence(self, call: Call) -> Presence:
        if self.scalars is None:
            return Presence.PERHAPS
        names = call.keywords or self.positional[(call.positional or 0) - 1 :]
        is_taken = bool(names) and names[0] in self.keywords and names[0] not in self.scalars
        return Presence.PRESENT if is_taken else Presence.ABSENT


def best(presences: Sequence[Presence]) -> Presence:
    return min(presences, key=list(Presence).index, default=Presence.PERHAPS)


def written(node: ast.AST | None) -> str:
    """Returns a dotted name as it is written, or "" for any other expression."""
    if isinstance(node, ast.Attribute):
        is_super = isinstance(node.value, ast.Call) and written(node.value.func) == "super"
        return f"{base}.{node.attr}" if (base := "super" if is_super else written(node.value)) else ""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value if re.fullmatch(r"[\w.]+", node.value) else ""
    return node.id if isinstance(node, ast.Name) else ""


def decorators_of(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> list[str]:
    """Returns the last name of each, and for `partial(jit, ...)` that of `jit`."""
    names = []
    for one in node.decorator_list:
        is_partial = isinstance(one, ast.Call) and one.args and written(one.func).endswith("partial")
        named = one.args[0] if isinstance(one, ast.Call) and is_partial else getattr(one, "func", one)
        names.append(written(named).rpartition(".")[2])
    return names


def wraps_itself(node: object, name: str) -> bool:
    """Returns whether a statement is `name = decorator(name)`, with a decorator that leaves the arguments alone."""
    call = node.value if isinstance(node, ast.Assign) else None
    if not isinstance(call, ast.Call) or list(map(written, call.args[:1])) != [name]:
        return False
    return bool(_KEEPS_ARGUMENTS.fullmatch(written(call.func).rpartition(".")[2]))


def is_decorated_again(node: object, name: str) -> bool:
    """Returns whether a statement is `name = decorator(...)(name)`."""
    call = node.value if isinstance(node, ast.Assign) else None
    return isinstance(call, ast.Call) and isinstance(call.func, ast.Call) and list(map(written, call.args)) == [name]


def of_function(node: ast.FunctionDef | ast.AsyncFunctionDef, lines: Sequence[str], *, is_method: bool) -> Signature:
    given = node.args
    decorators = decorators_of(node)
    skipped = int(is_method and "staticmethod" not in decorators)
    positional = [one.arg for one in (*given.posonlyargs, *given.args)]
    required = positional[skipped : len(positional) - len(given.defaults)]
    required += [one.arg for one, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if not default]
    start = node.decorator_list[0].lineno if decorators else node.lineno
    text = "\n".join(lines[start - 1 : node.end_lineno if given.kwarg else node.lineno - 1])
    rest = given.kwarg.arg if given.kwarg else None
    forwards = [
        written(call.func)
        for call in (ast.walk(node) if rest and text.count(f"**{rest}") > 1 else ())
        if isinstance(call, ast.Call) and any(not one.arg and written(one.value) == rest for one in call.keywords)
    ]
    ignores_rest = rest is not None and len(re.findall(rf"\b{rest}\b", text)) < 2
    last = node.body[-1]
    is_abstract = is_method and isinstance(last, ast.Raise) and "NotImplementedError" in ast.unparse(last)
    return Signature(
        tuple(positional[skipped:]),
        (*positional[max(skipped, len(given.posonlyargs)) :], *(one.arg for one in given.kwonlyargs)),
        tuple(required),
        takes_more=bool(given.vararg),
        needs_instance=bool(skipped) and "classmethod" not in decorators,
        is_wrapped=ignores_rest or is_abstract or any(map(_REWRITES_ARGUMENTS.search, decorators)),
        is_decorated=not all(map(_KEEPS_ARGUMENTS.fullmatch, decorators)),
        mentions=tuple(set(re.findall(r"\w+", text))),
        forwards=tuple(dict.fromkeys(forwards)),
        returns="" if "contextmanager" in decorators else written(node.returns),
    )


def of_schema(arguments: str, returns: str = "", *, is_method: bool = False) -> Signature:
    """Returns the signature of a native function, from arguments such as `Tensor self, *, int[] dims=[]`."""
    positional, keywords, required, kinds, scalars = [], [], [], [], []
    is_positional = True
    for star, kind, name, default in _SCHEMA_ARGUMENT.findall(re.sub(r"\([^()]*\)", "", arguments)):
        is_positional &= not star
        if star or (is_method and name == "self"):
            continue
        keywords.append(name := "input" if name == "self" else name)
        if "[" not in kind:
            scalars.append(name)
        if is_positional:
            positional.append(name)
            kinds.append(kind)
            required += [] if default or kind.endswith("?") else [name]
    # A lone list of sizes can be spread, as in `x.view(2, 3)`.
    is_spread = bool(kinds) and bool(re.match(r"(?i)(sym)?int(\[|array)", kinds[0]))
    return Signature(
        tuple(positional),
        tuple(keywords),
        tuple(required),
        is_spread,
        needs_instance=is_method,
        returns=returns,
        scalars=tuple(scalars),
    )
