"""A module's syntax tree, in which each function and class at the top is parsed only once it is looked into."""

import ast

from compat.history.api import outline
from compat.system import tables
from compat.system.textfile import syntax_tree


class Skeleton:
    def __init__(self, text: str) -> None:
        """The text is known to parse."""
        text = tables.without_data(text)
        self._waiting: dict[int, str] = {}
        """The text of each definition that is not parsed yet, by its first line."""
        try:
            self.tree = self._outline(text)
        except SyntaxError:
            self._waiting = {}
            self.tree = syntax_tree(text)
        self._stand_ins = {node for node in self.tree.body if node.lineno in self._waiting}
        for node in self._stand_ins:
            node.end_lineno = node.lineno + self._waiting[node.lineno].rstrip().count("\n")
            node.end_col_offset = len(self._waiting[node.lineno].encode(errors="replace"))

    def _outline(self, text: str) -> ast.Module:
        parts, done, line = [], 0, 1
        for span in outline.spans(text):
            between, own = text[done : span.start], text[span.start : span.end]
            line += between.count("\n")
            self._waiting[line] = own
            parts += [between, f"{'class' if span.is_class else 'def'} {span.name}(): pass", "\n" * own.count("\n")]
            line += own.count("\n")
            done = span.end
        return syntax_tree("".join([*parts, text[done:]]))

    def complete(self, node: ast.AST) -> None:
        """Fills in a node of the tree, if it only stands in for a definition."""
        if isinstance(node, ast.stmt) and node in self._stand_ins:
            self._stand_ins.remove(node)
            whole = syntax_tree("\n" * (node.lineno - 1) + self._waiting[node.lineno]).body[0]
            vars(node).update(vars(whole))
