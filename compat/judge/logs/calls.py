"""Whose function refused its arguments, and what to ask other releases about it."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from compat.frameworks import Framework
from compat.results.model import Blame, Diagnosis

_HEAD = re.compile(r"(?<![\w.])(\.?[A-Za-z_][\w.]*)\(")
_IS_NUMPY = re.compile(r"o?np\.|numpy\.")
"""Its functions share their names with the methods of arrays."""
_MOST_CALLS = 20


@dataclass(frozen=True)
class _Call:
    head: str
    node: ast.Call | None
    """None if it goes on in lines that the log does not show."""

    def may_pass(self, keyword: str) -> bool:
        return not self.node or any(one.arg in (keyword, None) for one in self.node.keywords)

    def shape(self) -> str | None:
        if not self.node or any(isinstance(one, ast.Starred) for one in self.node.args):
            return None
        keywords = [f"{one.arg}=_" for one in self.node.keywords if one.arg]
        return ", ".join(["_"] * len(self.node.args) + keywords)


def judged(
    found: Diagnosis, said: dict[str, str], source: str, entered: bool, frameworks: Sequence[Framework]
) -> Diagnosis:
    """Returns the diagnosis with its queries, and with the release blamed if the call is plainly the framework's.

    `said` holds the groups of the rule, `source` is the caller's line, and `entered` whether it got into a framework.
    """
    spelt, keyword = said.get("callee", ""), said.get("keyword", "")
    callee = [part for part in spelt.split(".") if part not in ("__init__", "__new__", "")]
    call = _refused(list(_calls(source)), callee, keyword, entered)
    if said.get("sequence"):
        arguments = f"{keyword}=[]"
    elif keyword:
        arguments = f"{keyword}="
    else:
        is_method = "." in spelt or spelt.startswith("__")  # Python counts `self` among those given
        arguments = call.shape() or ", ".join(["_"] * (int(said.get("given") or 0) - is_method))
    heads = [head for framework in frameworks for head in _heads(call.head, callee, framework)]
    is_theirs = "::" in spelt or any(_is_plainly_of(framework, call, callee) for framework in frameworks)
    return replace(
        found,
        blame=Blame.RELEASE if is_theirs else Blame.UNKNOWN,
        wants_control=not is_theirs,
        subject=keyword or said.get("callee") or None,
        queries=tuple(f"{head}({arguments})" for head in dict.fromkeys(heads) if arguments),
    )


def _refused(calls: list[_Call], callee: Sequence[str], keyword: str, entered: bool) -> _Call:
    """Returns the call on a line that the error is most likely about."""
    unknown = _Call("", None)
    for call in calls:
        if callee and call.head.rpartition(".")[2] == callee[-1]:
            return call
    if callee and not (entered and keyword):
        return unknown
    likely = [call for call in calls if call.may_pass(keyword)] if keyword else calls[:1]
    if not entered:
        # What a wrapper of the framework hands on to a function of the project is not the framework's affair.
        likely = [call for call in likely if call.head.rpartition(".")[2][:1].isupper()]
    return next(iter(likely), unknown)


def _is_plainly_of(framework: Framework, call: _Call, callee: Sequence[str]) -> bool:
    if call.head.partition(".")[0] in framework.modules:
        return True
    return len(callee) == 2 and any(name.endswith(f".{callee[0]}") for name in framework.receivers)


def _calls(source: str) -> Iterator[_Call]:
    for head in list(_HEAD.finditer(source))[:_MOST_CALLS]:
        rest = source[head.end() - 1 :]
        depth, node = 0, None
        for bracket in re.finditer(r"[()]", rest):
            depth += 1 if bracket[0] == "(" else -1
            if not depth:
                node = _parsed(f"f{rest[: bracket.end()]}")
                break
        yield _Call(head[1], node)


def _parsed(text: str) -> ast.Call | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # bad escapes in other people's code are not ours to report
            node = ast.parse(text).body[0]
    except (SyntaxError, ValueError, RecursionError):
        return None
    return node.value if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) else None


def _heads(written: str, callee: Sequence[str], framework: Framework) -> list[str]:
    """Returns the framework's functions that the call may be of, the likeliest first."""
    root, dot, rest = written.partition(".")
    if root in framework.modules:
        return [written]
    if dot and root in framework.short_names:
        return [f"{framework.short_names[root]}.{rest}"]
    homes = [framework.module, *framework.short_names.values()]
    if len(callee) == 2:
        return [f"{home}.{callee[0]}().{callee[1]}" for home in homes]
    if callee and (callee[0][:1].isupper() or written == callee[0]):
        return [f"{home}.{callee[0]}" for home in homes]
    if callee and dot and not _IS_NUMPY.match(written):
        return [f"{receiver}().{callee[0]}" for receiver in framework.receivers]
    return []
