"""Puts other statements, or none, in the place of one. Comments stay, and blank lines come out as a formatter's."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile

import libcst as cst
from libcst import matchers as m
from libcst.metadata import MetadataWrapper, PositionProvider

from compat.scan.dead import Span

Statement = cst.SimpleStatementLine | cst.BaseCompoundStatement
Item = Statement | cst.EmptyLine
_FOR_A_TOOL = re.compile(r"#\s*(noqa|type:|pragma|pylint:|pyright:|ruff:|fmt:|isort:|nosec|ty:)", re.IGNORECASE)
_ENDS = m.SimpleStatementLine([m.ZeroOrMore(), m.Return() | m.Raise() | m.Continue() | m.Break()])
_SHAPES_ITS_FUNCTION = m.Yield() | m.Global() | m.Nonlocal()
_DEFINITION = m.FunctionDef() | m.ClassDef()
DOCSTRING = m.SimpleStatementLine([m.Expr(m.SimpleString() | m.ConcatenatedString())])
IMPORT = m.SimpleStatementLine([m.Import() | m.ImportFrom()])


class BlockEditor(cst.CSTTransformer):
    METADATA_DEPENDENCIES = (PositionProvider,)

    def __init__(self, lines: Collection[int]) -> None:
        """Only the statements on these lines, and those around them, are looked at."""
        super().__init__()
        self._lines_to_edit = lines
        self._emptied: set[cst.CSTNode] = set()

    def edited(self, module: cst.Module) -> cst.Module:
        return MetadataWrapper(module, unsafe_skip_copy=True).visit(self)

    def span(self, node: cst.CSTNode) -> Span:
        place = self.get_metadata(PositionProvider, node)
        return Span(place.start.line, place.start.column, place.end.line, place.end.column)

    def first_line(self, node: Statement) -> int:
        return self.span([*getattr(node, "decorators", ()), node][0]).line

    def is_edited(self, node: Statement) -> bool:
        first, last = self.first_line(node), self.span(node).end_line
        return any(first <= line <= last for line in self._lines_to_edit)

    def on_visit(self, node: cst.CSTNode) -> bool:
        return (not isinstance(node, Statement) or self.is_edited(node)) and super().on_visit(node)

    def instead_of(self, original: Statement, updated: Statement) -> Sequence[Item] | None:
        """Returns None to keep it. The lines above it are kept in any case."""
        raise NotImplementedError

    def leave_Module(self, original_node: cst.Module, updated_node: cst.Module) -> cst.Module:
        body, rest = self._edited(original_node.body, updated_node.body, is_top=True)
        return updated_node.with_changes(body=body, footer=[*rest, *updated_node.footer])

    def leave_IndentedBlock(self, original_node: cst.IndentedBlock, updated_node: cst.IndentedBlock) -> cst.BaseSuite:
        body, rest = self._edited(original_node.body, updated_node.body, is_top=False)
        if body:
            return updated_node.with_changes(body=body, footer=[*rest, *updated_node.footer])
        emptied = updated_node.with_changes(body=[cst.SimpleStatementLine([cst.Pass()], leading_lines=rest)])
        self._emptied.add(emptied)
        return emptied

    def _edited(
        self, originals: Sequence[cst.CSTNode], updates: Sequence[cst.CSTNode], *, is_top: bool
    ) -> tuple[list[Statement], list[cst.EmptyLine]]:
        """Returns the statements, and the comments that are left over after them."""
        body: list[Statement] = []
        waiting: list[cst.EmptyLine] = []
        is_seam = False
        for index, (original, updated) in enumerate(zip(originals, updates, strict=True)):
            assert isinstance(original, Statement) and isinstance(updated, Statement)
            items = self.instead_of(original, updated) if self.is_edited(original) else None
            if items is None:
                items = self._without_empty_parts(updated)
            if items is None:
                body.append(_after(body, waiting, updated, is_top=is_top) if is_seam else updated)
                waiting, is_seam = [], False
                continue
            waiting, is_seam = _joined(waiting, updated.leading_lines), True
            for item in items:
                if isinstance(item, cst.EmptyLine):
                    waiting.append(item)
                else:
                    body.append(_after(body, waiting, item, is_top=is_top))
                    waiting = []
            has_ended = not is_top and any(m.matches(item, _ENDS) for item in items)
            if has_ended and not any(m.findall(one, _SHAPES_ITS_FUNCTION) for one in updates[index + 1 :]):
                break
        while waiting and not waiting[-1].comment:
            waiting.pop()
        return body, waiting

    def _without_empty_parts(self, node: Statement) -> Sequence[Item] | None:
        """Returns an `if` without the branch that has lost all its statements."""
        if not isinstance(node, cst.If):
            return None
        if isinstance(node.orelse, cst.Else) and node.orelse.body in self._emptied:
            return [node.with_changes(orelse=None, leading_lines=[]), *comments_in(node.orelse)]
        if not node.orelse and node.body in self._emptied and not m.findall(node.test, m.Call() | m.NamedExpr()):
            return comments_in(node.body)
        return None


def parsed(text: str) -> cst.Module | None:
    """Returns None unless the tree gives the very text back."""
    try:
        module = cst.parse_module(text)
    except (cst.ParserSyntaxError, cst.CSTValidationError):
        return None
    return module if module.code == text else None


def comments_in(*nodes: cst.CSTNode) -> list[cst.EmptyLine]:
    """Returns each on a line of its own, but for those that only speak to a tool about their line."""
    found = [one for node in nodes for one in m.findall(node, m.Comment()) if isinstance(one, cst.Comment)]
    return [cst.EmptyLine(comment=one) for one in found if not _FOR_A_TOOL.match(one.value)]


def _blanks(lines: Sequence[cst.EmptyLine]) -> int:
    return len(list(takewhile(lambda line: not line.comment, lines)))


def _joined(first: Sequence[cst.EmptyLine], second: Sequence[cst.EmptyLine]) -> list[cst.EmptyLine]:
    return [*first, *second[min(_blanks(first[::-1]), _blanks(second)) :]]


def _after(body: Sequence[Statement], waiting: Sequence[cst.EmptyLine], node: Statement, *, is_top: bool) -> Statement:
    """Returns a statement with the lines above it, where it has a new neighbour."""
    lines = _joined(waiting, node.leading_lines)
    most = 2 if is_top else 1
    blanks = min(_blanks(lines), most)
    if not body:
        blanks = 0
    elif m.matches(node, _DEFINITION) or m.matches(body[-1], _DEFINITION):
        blanks = most
    elif m.matches(body[-1], DOCSTRING):
        blanks = _blanks(waiting)
    elif m.matches(body[-1], IMPORT) and not m.matches(node, IMPORT):
        blanks = 1
    elif m.matches(node, IMPORT):
        blanks = min(blanks, 1)
    return node.with_changes(leading_lines=[*[cst.EmptyLine(indent=False)] * blanks, *lines[_blanks(lines) :]])
