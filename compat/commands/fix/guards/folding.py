"""Gives each dead test its value, and simplifies the expression around it. Skips that never apply are left out."""

import re
from collections.abc import Collection, Sequence
from typing import TypeVar

import libcst as cst
from libcst import matchers as m
from libcst.helpers import get_full_name_for_node

from compat.commands.fix.guards.blocks import BlockEditor
from compat.scan.dead import Guard, Kind
from compat.scan.flow.calls import SKIPS_ON

Listed = TypeVar("Listed", bound=cst.CSTNode)
_ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.Dict, cst.List, cst.SimpleString)
_OWN_PARENTHESES = (cst.Tuple, cst.GeneratorExp, cst.NamedExpr, cst.Yield)
_TAKES_ANY_EXPRESSION = (cst.If, cst.While, cst.Assign, cst.AnnAssign, cst.Return, cst.Assert)
MARKS_THE_MODULE = m.Assign([m.AssignTarget(m.Name("pytestmark"))])
_CONDITION = m.Arg(keyword=m.Name("condition"))


class Folding(BlockEditor):
    def __init__(self, guards: Sequence[Guard], text: str) -> None:
        super().__init__([span.line for guard in guards for span in guard.spans])
        self._lines = re.split(r"\r\n?|\n", text)
        self._guards = {span: guard for guard in guards for span in guard.spans}
        self._keywords = {guard.spans[0][:2] for guard in guards if guard.kind is Kind.KEYWORD}
        self._settled: dict[cst.CSTNode, bool] = {}
        self._parents: list[cst.CSTNode] = []
        self.gone: set[cst.CSTNode] = set()
        """The marks and arguments that their holder is to leave out."""

    def value(self, node: cst.CSTNode | None) -> bool | None:
        return self._settled.get(node) if node else None

    def on_visit(self, node: cst.CSTNode) -> bool:
        self._parents.append(node)
        return super().on_visit(node)

    def on_leave(self, original_node, updated_node):  # type: ignore[no-untyped-def]
        self._parents.pop()
        guard = self._guards.get(self.span(original_node)) if isinstance(original_node, cst.BaseExpression) else None
        if guard and guard.kind is Kind.TEST:
            return self._constant(guard.value, original_node)
        if guard and guard.kind is Kind.SKIP:
            self.gone.add(updated_node)
            return updated_node
        return super().on_leave(original_node, updated_node)

    def _constant(self, value: bool, instead_of: cst.BaseExpression) -> cst.Name:
        node = cst.Name(str(value))
        if self._touches_a_word(instead_of):
            node = node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
        self._settled[node] = value
        return node

    def leave_UnaryOperation(
        self, original_node: cst.UnaryOperation, updated_node: cst.UnaryOperation
    ) -> cst.BaseExpression:
        value = self.value(updated_node.expression)
        if value is None or not isinstance(updated_node.operator, cst.Not):
            return updated_node
        return self._constant(not value, original_node)

    def leave_BooleanOperation(
        self, original_node: cst.BooleanOperation, updated_node: cst.BooleanOperation
    ) -> cst.BaseExpression:
        ends = isinstance(updated_node.operator, cst.Or)
        left, right = self.value(updated_node.left), self.value(updated_node.right)
        if ends in (left, right):
            return self._constant(ends, original_node)
        if left is not None:
            return self._in_place_of(original_node, updated_node.right)
        if right is not None:
            return self._in_place_of(original_node, updated_node.left)
        return updated_node

    def leave_IfExp(self, original_node: cst.IfExp, updated_node: cst.IfExp) -> cst.BaseExpression:
        value = self.value(updated_node.test)
        if value is None:
            return updated_node
        live = self._in_place_of(original_node, updated_node.body if value else updated_node.orelse)
        self._settled.pop(live, None)  # nothing has shown that what stands around it may be simplified
        return live

    def _in_place_of(self, whole: cst.BaseExpression, part: cst.BaseExpression) -> cst.BaseExpression:
        """Returns a part of an expression, in the parentheses that it needs where the whole stood."""
        if part in self._settled:
            return self._constant(self._settled[part], whole)
        if isinstance(part, _OWN_PARENTHESES) and part.lpar:
            return part
        around = whole if whole.lpar else part
        bare = part.with_changes(lpar=[], rpar=[])
        is_one_line = "\n" not in cst.Module([]).code_for_node(bare)
        has_brackets = isinstance(bare, cst.Dict | cst.List) or m.matches(bare, m.Call(func=m.Name()))
        fits = isinstance(bare, _ATOMS) or isinstance(self._parents[-1], _TAKES_ANY_EXPRESSION)
        has_comments = any(m.findall(one, m.Comment()) for one in (*around.lpar, *around.rpar))
        if fits and (is_one_line or has_brackets) and not has_comments and not self._touches_a_word(whole):
            return bare
        return part.with_changes(lpar=around.lpar, rpar=around.rpar)

    def _touches_a_word(self, node: cst.BaseExpression) -> bool:
        """Returns whether only a parenthesis parts it from a keyword, as in `if(a and b)`."""
        first, last = self.span([*node.lpar, node][0]), self.span([node, *node.rpar][-1])
        before = self._lines[first.line - 1][: first.column]
        after = self._lines[last.end_line - 1][last.end_column :]
        return before[-1:].isalpha() or after[:1].isalpha()

    def leave_CompFor(self, original_node: cst.CompFor, updated_node: cst.CompFor) -> cst.CompFor:
        return updated_node.with_changes(ifs=[one for one in updated_node.ifs if not self.value(one.test)])

    def leave_Arg(self, original_node: cst.Arg, updated_node: cst.Arg) -> cst.Arg:
        is_dead = updated_node.keyword and self.span(original_node)[:2] in self._keywords
        is_a_mark = m.matches(updated_node, m.Arg(keyword=m.Name("marks"))) and updated_node.value in self.gone
        spreads_nothing = m.Arg(m.Dict([]), star="**")
        was_emptied = m.matches(updated_node, spreads_nothing) and not m.matches(original_node, spreads_nothing)
        if is_dead or is_a_mark or was_emptied:
            self.gone.add(updated_node)
        return updated_node

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        call = updated_node.with_changes(args=without(updated_node.args, self.gone))
        name = (get_full_name_for_node(call.func) or "").rpartition(".")[2]
        if name not in SKIPS_ON:
            return call
        positional = [one for one in call.args if not one.keyword and one.star != "**"]
        conditions = [one for one in call.args if m.matches(one, _CONDITION)]
        conditions = conditions or (positional if name == "skipif" else positional[:1])  # pytest takes several
        idle = [one for one in conditions if self.value(one.value) is (not SKIPS_ON[name])]
        if idle and idle == conditions:
            self.gone.add(call)
            return call
        return call.with_changes(args=without(call.args, idle))

    def leave_List(self, original_node: cst.List, updated_node: cst.List) -> cst.BaseExpression:
        return self._marks(updated_node)

    def leave_Tuple(self, original_node: cst.Tuple, updated_node: cst.Tuple) -> cst.BaseExpression:
        return self._marks(updated_node)

    def _marks(self, node: cst.List | cst.Tuple) -> cst.BaseExpression:
        going = {element for element in node.elements if element.value in self.gone}
        holds_marks = m.Arg(keyword=m.Name("marks")) | MARKS_THE_MODULE
        if not going or not m.matches(self._parents[-1], holds_marks):
            return node
        if len(going) == len(node.elements):
            self.gone.add(node)
            return node
        return node.with_changes(elements=without(node.elements, going))


def without(items: Sequence[Listed], going: Collection[cst.CSTNode]) -> Sequence[Listed]:
    """Returns the rest of a list. It ends as it did, with a comma or with none."""
    kept = [item for item in items if item not in going]
    if not kept or kept[-1] is items[-1]:
        return kept
    ending = {name: getattr(items[-1], name) for name in ("comma", "whitespace_after_arg") if hasattr(items[-1], name)}
    return [*kept[:-1], kept[-1].with_changes(**ending)]
