"""Reads the test of an `if` as a guard, and the texts that a loop surely goes through."""

import ast
import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from packaging.version import InvalidVersion, Version

from compat.history.api.signatures import written
from compat.scan.source.guards import ALWAYS, FREE, NEVER, OPAQUE, Op, Test, all_of, any_of, negated

_SIGNS = re.compile(
    r"version|_ver\b|hasattr|getattr|availab|support|find_spec|ha(?:s|ve)_(?<![a-z]has_)|torch_?\d|jax_?\d|is_torch|is_jax"
    r"|_at_?least|(?:_or|is)_(?:newer|older)|(?:newer|older)(?<![a-z]older)(?:_than|_or|\()"
    r"|legacy|signature|co_varnames|argspec|dir\((?<!\wdir\()"
)
_CONSTANT = re.compile(r"[A-Z](?<![A-Za-z0-9].)[A-Z0-9_]{3,}\b")
_PRESENCE = re.compile(r"(?i)_*(?:(?:is_|has_)?([a-z]+)_(?:is_)?(?:available|installed)|ha(?:s|ve)_([a-z]+))")
_LOOKS_FOR = re.compile(r"(?i)find_spec|available|installed|exists")
_AT_LEAST = re.compile(
    r"(?i)_*(?:is_)?([a-z]+)_(?:version_)?(?:greater_(?:or_)?equal|at_?least|gte?_or_eq|gte|ge|min_version)"
    r"(?:_than)?((?:_\d+){2,3})?"
)
_VERSION_OF = re.compile(
    r"""(\w+)(?:\.version)?\.__version(?:_info)?__|version\(["'](\w+)["']\)"""
    r"|(?i:\b_*(?:(?:get|is|parsed|current|installed)_)?([a-z]+)_ver(?:sion)?(?:_(?:base|tuple|parsed|info))?\b)"
)
_OPERATORS = {ast.GtE: ">=", ast.Gt: ">", ast.LtE: "<=", ast.Lt: "<", ast.Eq: "==", ast.NotEq: "!="}
_MIRRORED = {">=": "<=", ">": "<", "<=": ">=", "<": ">"}
_MAX_DEPTH = 4
_MAY_SKIP = (ast.If, ast.IfExp, ast.BoolOp, ast.Try, ast.Match, ast.comprehension, ast.Break, ast.Return)


@lru_cache(maxsize=2**14)
def may_test_release(text: str) -> bool:
    """Returns whether a test or a decorator says what those that depend on the release tend to say."""
    return bool(_SIGNS.search(text.lower()) or _CONSTANT.search(text))


def texts_in(nodes: Sequence[ast.expr]) -> list[str]:
    """Returns the values of those that are string literals."""
    return [one.value for one in nodes if isinstance(one, ast.Constant) and isinstance(one.value, str)]


def looped_texts(loop: ast.For) -> dict[str, list[str]]:
    """Returns the variable of a loop over listed texts with those, unless the body may pass over or change one."""
    texts = texts_in(loop.iter.elts) if isinstance(loop.iter, ast.List | ast.Tuple) else []
    if not (texts and isinstance(loop.target, ast.Name)):
        return {}
    for node in (node for statement in loop.body for node in ast.walk(statement)):
        is_set = isinstance(node, ast.Name) and node.id == loop.target.id and not isinstance(node.ctx, ast.Load)
        if is_set or isinstance(node, _MAY_SKIP):
            return {}
    return {loop.target.id: texts}


class Conditions:
    def __init__(self, source: str, dotted: Callable[[ast.AST], str]) -> None:
        self._lines = source.encode(errors="replace").split(b"\n")
        self._dotted = dotted
        self._held: dict[ast.expr, Test] = {}
        self.values: dict[str, list[ast.expr]] = {}
        """What the current function's variables were set to."""
        self.attributes: dict[str, list[ast.expr]] = {}
        """What `self.name` was set to, anywhere in the file."""

    def text(self, node: ast.expr | ast.stmt) -> str:
        lines = self._lines[node.lineno - 1 : node.end_lineno]
        lines[-1] = lines[-1][: node.end_col_offset]
        return b" ".join(lines)[node.col_offset :].decode(errors="replace")

    def of(self, node: ast.expr, default: Test, depth: int = 0) -> Test:
        """`default` stands for a test that shows no sign of depending on the release."""
        if isinstance(node, ast.Constant):
            return ALWAYS if node.value else NEVER
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return negated(self.of(node.operand, default, depth))
        if isinstance(node, ast.BoolOp):
            joined = all_of if isinstance(node.op, ast.And) else any_of
            return joined(*(self.of(value, default, depth) for value in node.values))
        if isinstance(node, ast.Compare) and (compared := self._comparison(node, default, depth)):
            return compared
        if isinstance(node, ast.Call) and (asked := self._question(node)):
            return asked
        named = node.func if isinstance(node, ast.Call) and not (node.args or node.keywords) else node
        spelt = written(named)
        if spelt.endswith("TYPE_CHECKING"):
            return NEVER
        plain = OPAQUE if may_test_release(self.text(node)) else default
        if not spelt:
            return OPAQUE if self._derived(node, depth) else plain
        if derived := self._derived(named, depth):
            return derived
        fallback, dotted = _by_name(spelt.rpartition(".")[2]) or plain, self._dotted(named)
        return Test(Op.FLAG, dotted, (fallback,)) if dotted and "(" not in dotted else fallback

    def _derived(self, node: ast.expr, depth: int) -> Test | None:
        """Returns the test that a variable holds, if one of its values may depend on the release."""
        values = self._behind(node, depth)
        for value in values:
            if value not in self._held:
                self._held[value] = FREE  # for `x = not x`
                self._held[value] = self.of(value, FREE, depth + 1)
            if self._held[value] not in (FREE, ALWAYS, NEVER):
                return self._held[value] if len(values) == 1 else OPAQUE
        return None

    def _behind(self, node: ast.expr, depth: int) -> Sequence[ast.expr]:
        """Returns the values of a variable, or of the one on the left of a comparison."""
        node = node.left if isinstance(node, ast.Compare) else node
        if depth >= _MAX_DEPTH:
            return ()
        if isinstance(node, ast.Attribute):
            return self.attributes.get(node.attr, ())
        return self.values.get(node.id, ()) if isinstance(node, ast.Name) else ()

    def _comparison(self, node: ast.Compare, default: Test, depth: int) -> Test | None:
        first = node.comparators[0]
        if isinstance(node.ops[0], ast.Is | ast.IsNot) and isinstance(first, ast.Constant) and first.value is None:
            exists = self.of(node.left, default, depth)
            return exists if isinstance(node.ops[0], ast.IsNot) else negated(exists)
        tests = []
        for left, op, right in zip([node.left, *node.comparators], node.ops, node.comparators, strict=False):
            comparison = _OPERATORS.get(type(op), "")
            if (number := _number(left)) and comparison:
                left, comparison = right, _MIRRORED.get(comparison, comparison)
            else:
                number = _number(right)
            if not (number and comparison and (subject := self._subject(left))):
                return None
            tests.append(Test(Op.VERSION, f"{subject} {comparison} {number}"))
        return all_of(*tests)

    def _subject(self, node: ast.expr) -> str | None:
        """Returns the package whose version an expression holds."""
        for text in map(self.text, [*self._behind(node, 0)[-1:], node]):
            found = {"".join(groups) for groups in _VERSION_OF.findall(text)}
            if len(found) == 1 and not re.search(r"(?i)cuda|hip|\[[1-9]", text):
                name = found.pop()
                return (self._dotted(ast.Name(name)) or name).partition(".")[0].lower()
        return None

    def _question(self, call: ast.Call) -> Test | None:
        function = written(call.func).rpartition(".")[2]
        texts = texts_in(call.args)
        if function == "hasattr" and texts and (base := self._dotted(call.args[0])):
            return Test(Op.HAS, f"{base}.{texts[0]}")
        if len(call.args) == len(texts) == 1 and _LOOKS_FOR.search(function) and re.fullmatch(r"[a-z][\w.]*", texts[0]):
            return None if call.keywords else Test(Op.HAS, texts[0])
        number = _number(call.args[-1]) if call.args else None
        if number and len(call.args) == 1 and (found := _AT_LEAST.fullmatch(function)) and not found[2]:
            return Test(Op.VERSION, f"{found[1].lower()} >= {number}")
        if (
            number
            and len(texts) == 2
            and texts[0] in _OPERATORS.values()
            and (named := _VERSION_OF.fullmatch(function))
        ):
            return Test(Op.VERSION, f"{named[3].lower()} {texts[0]} {number}")
        return None


@lru_cache(maxsize=2**14)
def _by_name(name: str) -> Test | None:
    if (found := _AT_LEAST.fullmatch(name)) and found[2]:
        return Test(Op.VERSION, f"{found[1].lower()} >= {found[2][1:].replace('_', '.')}")
    return Test(Op.HAS, (found[1] or found[2]).lower()) if (found := _PRESENCE.fullmatch(name)) else None


def _number(node: ast.expr) -> Version | None:
    """Returns the version in `"2.4"`, `(2, 4)` or `parse("2.4")`."""
    if isinstance(node, ast.Call) and len(node.args) == 1:
        return _number(node.args[0])
    if isinstance(node, ast.Tuple | ast.List):
        text = ".".join(str(getattr(part, "value", "?")) for part in node.elts)
    else:
        text = node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
    try:
        return Version(text) if "." in text else None
    except InvalidVersion:
        return None
