"""The keywords that a function collects in a dict, to pass them on with `**`."""

import ast
from typing import NamedTuple

Written = ast.expr | ast.keyword


class _Key(NamedTuple):
    node: Written
    depth: int
    """How many branches stand around it."""


class KeywordDicts:
    def __init__(self) -> None:
        self._keys: dict[str, dict[str, _Key]] = {}

    def keys_of(self, node: ast.expr) -> dict[str, Written]:
        """Returns the keys that an expression plainly has, each with where it is written."""
        if isinstance(node, ast.Name):
            return {name: key.node for name, key in self._keys.get(node.id, {}).items()}
        if isinstance(node, ast.IfExp):
            return self.keys_of(node.body) | self.keys_of(node.orelse)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "dict":
            return self._given_to(node)
        found: dict[str, Written] = {}
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                found |= _key(key) if key else self.keys_of(value)
        return found

    def assign(self, variable: str, value: ast.expr | None, depth: int) -> None:
        """What another branch put in stays. What was put in before the branch may be just what it leaves out."""
        fresh = self.keys_of(value) if value else {}
        before = self._keys.pop(variable, {})
        if depth and before:
            self._keys[variable] = {name: key for name, key in before.items() if key.depth >= depth}
        self._add(variable, fresh, depth)

    def subscript(self, node: ast.Subscript, depth: int) -> None:
        """Notes `keywords["name"] = value`, and its `del`."""
        if isinstance(node.value, ast.Name) and isinstance(node.ctx, ast.Store):
            self._add(node.value.id, _key(node.slice), depth)
        elif isinstance(node.value, ast.Name):
            self._remove(node.value.id, node.slice)

    def method(self, variable: str, name: str, call: ast.Call, depth: int) -> None:
        if name == "update":
            self._add(variable, self._given_to(call), depth)
        elif name == "setdefault" and call.args:
            self._add(variable, _key(call.args[0]), depth)
        elif name == "pop" and call.args:
            self._remove(variable, call.args[0])

    def only_replaced(self, test: ast.expr) -> None:
        """Forgets a key that was set under `if "name" in keywords`, since it is then the caller's."""
        if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.In) and _key(test.left):
            self._remove(getattr(test.comparators[0], "id", ""), test.left)

    def _given_to(self, call: ast.Call) -> dict[str, Written]:
        found = self.keys_of(call.args[0]) if call.args else {}
        for keyword in call.keywords:
            found |= {keyword.arg: keyword} if keyword.arg else self.keys_of(keyword.value)
        return found

    def _add(self, variable: str, keys: dict[str, Written], depth: int) -> None:
        for name, node in keys.items():
            self._keys.setdefault(variable, {})[name] = _Key(node, depth)

    def _remove(self, variable: str, key: ast.expr) -> None:
        named = _key(key)
        if not named:
            self._keys.pop(variable, None)
        for name in named:
            self._keys.get(variable, {}).pop(name, None)


def _key(node: ast.expr) -> dict[str, Written]:
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.isidentifier():
        return {node.value: node}
    return {}
