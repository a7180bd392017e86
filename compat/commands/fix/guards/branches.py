"""Keeps the live branch of each `if` and `try` that a dead guard settles, and drops what only held a dead one."""

import re
from collections.abc import Sequence

import libcst as cst
from libcst import matchers as m

from compat.commands.fix.guards.blocks import Item, Statement, comments_in
from compat.commands.fix.guards.folding import MARKS_THE_MODULE, Folding
from compat.scan.dead import Guard, Kind

_DOCUMENTED = m.IndentedBlock([m.SimpleStatementLine([m.Expr(m.SimpleString())]), m.ZeroOrMore()])


class Branches(Folding):
    def __init__(self, guards: Sequence[Guard], text: str, indent: str) -> None:
        super().__init__(guards, text)
        self._tries = {guard.spans[0].line: guard.value for guard in guards if guard.kind is Kind.TRY}
        self._indent = indent

    def instead_of(self, original: Statement, updated: Statement) -> Sequence[Item] | None:
        if isinstance(updated, cst.Try) and (line := self.span(original).line) in self._tries:
            return self._try(updated, gets_through=self._tries[line])
        if isinstance(original, cst.If) and isinstance(updated, cst.If):
            return self._if(original, updated)
        if isinstance(updated, cst.FunctionDef | cst.ClassDef):
            return self._undecorated(updated)
        if not isinstance(updated, cst.SimpleStatementLine):
            return None
        if all(map(self._says_nothing, updated.body)):
            return comments_in(updated.trailing_whitespace)
        lost = _lost_comments(original.with_changes(leading_lines=[]), updated)
        return [*lost, updated.with_changes(leading_lines=[])] if lost else None

    def _says_nothing(self, node: cst.BaseSmallStatement) -> bool:
        if isinstance(node, cst.Assert):
            return self.value(node.test) is True
        return isinstance(node, cst.Assign) and m.matches(node, MARKS_THE_MODULE) and node.value in self.gone

    def _undecorated(self, node: cst.FunctionDef | cst.ClassDef) -> Sequence[Item] | None:
        if not any(one.decorator in self.gone for one in node.decorators):
            return None
        kept, waiting = [], list[cst.EmptyLine]()
        for one in node.decorators:
            waiting += one.leading_lines
            if one.decorator in self.gone:
                waiting += comments_in(one.trailing_whitespace)
            else:
                kept.append(one.with_changes(leading_lines=waiting))
                waiting = []
        below = [*waiting, *node.lines_after_decorators]
        return [node.with_changes(decorators=kept, lines_after_decorators=below, leading_lines=[])]

    def _try(self, node: cst.Try, *, gets_through: bool) -> Sequence[Item]:
        if not gets_through:
            return self._lifted(node.handlers[0].body)
        return [*self._lifted(node.body), *(self._lifted(node.orelse.body) if node.orelse else ())]

    def _if(self, original: cst.If, node: cst.If) -> Sequence[Item] | None:
        lost = _lost_comments(original.test, node.test)
        rest = self._from(node)
        if rest is node and not lost:
            return None
        if not rest:
            return lost
        above = comments_in(*rest.leading_lines) if rest.leading_lines is not node.leading_lines else []
        if isinstance(rest, cst.Else):
            return [*lost, *above, *self._lifted(rest.body)]
        return [*lost, *above, rest.with_changes(leading_lines=[])]

    def _from(self, node: cst.If | cst.Else | None) -> cst.If | cst.Else | None:
        """Returns a chain of branches without the dead ones. One that always runs is its `else`."""
        if not isinstance(node, cst.If):
            return node
        value = self.value(node.test)
        if value:
            return cst.Else(node.body, leading_lines=node.leading_lines)
        rest = self._from(node.orelse)
        if value is False:
            return rest
        return node if rest is node.orelse else node.with_changes(orelse=rest)

    def _lifted(self, block: cst.BaseSuite) -> list[Item]:
        """Returns what a block holds, to stand one level further out."""
        if isinstance(block, cst.SimpleStatementSuite):
            block = cst.IndentedBlock(
                [cst.SimpleStatementLine(block.body, trailing_whitespace=block.trailing_whitespace)]
            )
        assert isinstance(block, cst.IndentedBlock)
        dedenting = _Docstrings(block.indent or self._indent)
        found: list[Item] = [*comments_in(block.header)]
        for statement in block.body:
            if m.matches(statement, m.SimpleStatementLine([m.Pass()])):
                found += comments_in(statement)
            elif isinstance(lifted := statement.visit(dedenting), Statement):
                found.append(lifted)
        return [*found, *block.footer]


def _lost_comments(original: cst.CSTNode, updated: cst.CSTNode) -> list[cst.EmptyLine]:
    """Returns those that stood between the operands of what was simplified."""
    before = comments_in(original)
    kept = {line.comment.value for line in comments_in(updated) if line.comment} if before else set()
    return [line for line in before if line.comment and line.comment.value not in kept]


class _Docstrings(cst.CSTTransformer):
    """Moves their later lines out by one level."""

    def __init__(self, indent: str) -> None:
        super().__init__()
        self._indent = re.compile(f"(?<=\n){indent}")

    def _dedented(self, block: cst.BaseSuite) -> cst.BaseSuite:
        if not m.matches(block, _DOCUMENTED):
            return block
        text = m.findall(block.body[0], m.SimpleString())[0]
        assert isinstance(text, cst.SimpleString)
        return block.with_deep_changes(text, value=self._indent.sub("", text.value))

    def leave_FunctionDef(self, original_node: cst.FunctionDef, updated_node: cst.FunctionDef) -> cst.FunctionDef:
        return updated_node.with_changes(body=self._dedented(updated_node.body))

    def leave_ClassDef(self, original_node: cst.ClassDef, updated_node: cst.ClassDef) -> cst.ClassDef:
        return updated_node.with_changes(body=self._dedented(updated_node.body))
