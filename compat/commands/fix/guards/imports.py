"""Moves the framework's imports that no longer stand in a guard up to the others, where isort would have them."""

from collections.abc import Collection, Sequence
from itertools import takewhile

import libcst as cst
from libcst import matchers as m
from libcst.helpers import get_full_name_for_node

from compat.commands.fix.guards.blocks import DOCSTRING, IMPORT, BlockEditor, Item, Statement


def with_imports_together(old: cst.Module, new: cst.Module, frameworks: Collection[str]) -> cst.Module:
    """The framework is loaded there already, so nothing runs in another order."""
    were_outside = {_code(one) for one in old.body if m.matches(one, IMPORT)}
    lifted = [one for one in new.body if m.matches(one, IMPORT) and _code(one) not in were_outside]
    loaders = {_top(one): one for one in reversed(_head(new.body)) if m.matches(one, IMPORT)}
    own = [one for one in lifted if _top(one) in frameworks and loaders.get(_top(one), one) is not one]
    moving = [one for one in own if not _is_mentioned_above(one, new.body)]
    if not moving:
        return new
    body = list(_Taking(moving).edited(new).body)
    for line in moving:
        body = _with(body, line.with_changes(leading_lines=[]), len(_head(body)))
    return new.with_changes(body=body)


class _Taking(BlockEditor):
    def __init__(self, going: Collection[Statement]) -> None:
        super().__init__(())
        self._going = going

    def is_edited(self, node: Statement) -> bool:
        return node in self._going

    def instead_of(self, original: Statement, updated: Statement) -> Sequence[Item] | None:
        return []


def _head(body: Sequence[Statement]) -> list[Statement]:
    return list(takewhile(lambda one: m.matches(one, IMPORT | DOCSTRING), body))


def _with(body: list[Statement], line: Statement, size: int) -> list[Statement]:
    """Returns the module's statements with an import among the first `size`."""
    kin = [at for at, one in enumerate(body[:size]) if m.matches(one, IMPORT) and _top(one) == _top(line)]
    start, end = kin[0], kin[0] + 1
    while start and m.matches(body[start - 1], IMPORT) and not _opens_a_section(body[start]):
        start -= 1
    while end < size and not _opens_a_section(body[end]):
        end += 1
    for at in range(start, end):
        if merged := _merged(body[at], line):
            return [*body[:at], merged, *body[at + 1 :]]
    at = next((at for at in range(start, end) if _order(body[at]) > _order(line)), end)
    if at == start:  # the lines above the section stay above it
        line, body[at] = (
            line.with_changes(leading_lines=body[at].leading_lines),
            body[at].with_changes(leading_lines=[]),
        )
    return [*body[:at], line, *body[at:]]


def _merged(first: Statement, second: Statement) -> Statement | None:
    """Returns one line for two that take plain names from one module."""
    if _code(first) == _code(second):
        return first
    one, other = _node(first), _node(second)
    if not isinstance(one, cst.ImportFrom) or _order(first) != _order(second) or m.findall(second, m.Comment()):
        return None
    if isinstance(one.names, cst.ImportStar) or isinstance(other.names, cst.ImportStar):
        return None
    aliases = [*one.names, *other.names]
    if any(alias.asname for alias in aliases) or m.findall(one, m.Comment()):
        return None
    names = sorted({alias.evaluated_name for alias in aliases}, key=_name_order)
    between = one.names[0].comma if len(one.names) > 1 else cst.MaybeSentinel.DEFAULT
    listed = [cst.ImportAlias(cst.Name(name), comma=between) for name in names]
    listed[-1] = listed[-1].with_changes(comma=one.names[-1].comma)
    return first.with_changes(body=[one.with_changes(names=listed)])


def _name_order(name: str) -> tuple[bool, bool, str]:
    return not (name.isupper() and len(name) > 1), not name[0].isupper(), name.lower()


def _opens_a_section(line: Statement) -> bool:
    return any(not one.comment for one in line.leading_lines)


def _node(line: Statement) -> cst.Import | cst.ImportFrom:
    assert isinstance(line, cst.SimpleStatementLine) and isinstance(line.body[0], cst.Import | cst.ImportFrom)
    return line.body[0]


def _code(line: Statement) -> str:
    return cst.Module([]).code_for_node(_node(line))


def _order(line: Statement) -> tuple[bool, str]:
    node = _node(line)
    if isinstance(node, cst.Import):
        return False, node.names[0].evaluated_name.lower()
    module = get_full_name_for_node(node.module) if node.module else ""
    return True, f"{'.' * len(node.relative)}{module}".lower()


def _top(line: Statement) -> str:
    return _order(line)[1].partition(".")[0]


def _is_mentioned_above(line: Statement, body: Sequence[Statement]) -> bool:
    """Returns whether code above an import has one of its names, and so may give that another value."""
    node = _node(line)
    if isinstance(node.names, cst.ImportStar):
        return True
    names = {one.evaluated_alias or one.evaluated_name for one in node.names}
    named = m.Name(m.MatchIfTrue(names.__contains__))
    return any(m.findall(one, named) for one in body[: body.index(line)] if not one.deep_equals(line))
