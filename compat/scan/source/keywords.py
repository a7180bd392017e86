"""The keywords that a function collects in a dict, to pass them on with `**`."""

import ast

Written = ast.expr | ast.keyword
Keys = dict[str, Written]
"""Each with where it is written."""


class KeywordDicts:
    def __init__(self, keys: dict[str, Keys] | None = None) -> None:
        self._keys = dict(keys or {})
        """By variable. What it holds is replaced, and never changed."""

    def for_a_branch(self) -> "KeywordDicts":
        return KeywordDicts(self._keys)

    def join(self, one: "KeywordDicts", other: "KeywordDicts") -> None:
        """Takes what either of two branches added. What one of them took out may be just what a release lacks."""
        for variable in {*self._keys, *one._keys, *other._keys}:
            first, second = one._keys.get(variable, {}), other._keys.get(variable, {})
            removed = self._keys.get(variable, {}).keys() - (first.keys() & second.keys())
            self._keys[variable] = {name: where for name, where in (first | second).items() if name not in removed}

    def keys_of(self, node: ast.expr) -> Keys:
        """Returns the keys that an expression plainly has."""
        if isinstance(node, ast.Name):
            return self._keys.get(node.id, {})
        if isinstance(node, ast.IfExp):
            return self.keys_of(node.body) | self.keys_of(node.orelse)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "dict":
            return self._given_to(node)
        found: Keys = {}
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                found |= _key(key) if key else self.keys_of(value)
        return found

    def assign(self, variable: str, value: ast.expr | None) -> None:
        keys = self.keys_of(value) if value else {}
        if keys or variable in self._keys:
            self._keys[variable] = keys

    def subscript(self, node: ast.Subscript) -> None:
        """Notes `keywords["name"] = value`, and its `del`."""
        if isinstance(node.value, ast.Name) and isinstance(node.ctx, ast.Store):
            self._add(node.value.id, _key(node.slice))
        elif isinstance(node.value, ast.Name):
            self._remove(node.value.id, node.slice)

    def method(self, variable: str, name: str, call: ast.Call) -> None:
        if name == "update":
            self._add(variable, self._given_to(call))
        elif name == "setdefault" and call.args:
            self._add(variable, _key(call.args[0]))
        elif name == "pop" and call.args:
            self._remove(variable, call.args[0])

    def only_replaced(self, test: ast.expr) -> None:
        """Forgets a key that was set under `if "name" in keywords`, since it is then the caller's."""
        if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.In) and _key(test.left):
            self._remove(getattr(test.comparators[0], "id", ""), test.left)

    def _given_to(self, call: ast.Call) -> Keys:
        found = dict(self.keys_of(call.args[0])) if call.args else {}
        for keyword in call.keywords:
            found |= {keyword.arg: keyword} if keyword.arg else self.keys_of(keyword.value)
        return found

    def _add(self, variable: str, keys: Keys) -> None:
        if keys:
            self._keys[variable] = self._keys.get(variable, {}) | keys

    def _remove(self, variable: str, key: ast.expr) -> None:
        """A key that is not plain may be any."""
        if variable in self._keys:
            gone = _key(key) or self._keys[variable]
            self._keys[variable] = {name: where for name, where in self._keys[variable].items() if name not in gone}


def _key(node: ast.expr) -> Keys:
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.isidentifier():
        return {node.value: node}
    return {}
