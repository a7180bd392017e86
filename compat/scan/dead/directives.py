"""The `#if`s of a C++ or CUDA file that test the framework's version macros, and the file without the dead ones."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from packaging.version import Version

from compat.frameworks import Framework
from compat.scan.dead.guard import Guard, Kind, Removal, Span
from compat.scan.dead.releases import Releases
from compat.scan.dead.removal import FLOOR_CHECK
from compat.scan.flow import operations
from compat.scan.flow.values import UNKNOWN, Value
from compat.scan.source.cxx import DIRECTIVE, CxxFile

_DEFINITION = re.compile(r"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)(\([^()]*\))?(.*)")


@dataclass(frozen=True)
class _Branch:
    word: str
    condition: str
    first: int
    last: int
    """These two are the lines of its directive."""


class Directives:
    def __init__(self, file: str, text: str, framework: Framework) -> None:
        self._file = file
        self._lines = re.split(r"(?<=\n)", text)
        self._framework = framework
        self._cxx = CxxFile(text)
        self._chains = list(_chains(self._cxx.without_comments))
        defined = _DEFINITION.findall(re.sub(r"\\\r?\n", " ", self._cxx.without_comments))
        counts = Counter(name for name, _, _ in defined)
        self._shorthands = [one for one in defined if counts[one[0]] == 1 and f"{framework.version_macro}_" in one[2]]

    def guards(self, releases: Releases) -> Iterator[Guard]:
        """Yields each condition that is dead as a whole, and each of its parts that is."""
        for branch in (branch for chain in self._chains for branch in chain):
            for part in (
                _parts(branch.condition) if self._framework.version_macro in self._expanded(branch.condition) else ()
            ):
                if settled := releases.settled(partial(self._truth, part)):
                    yield Guard(self._file, Kind.DIRECTIVE, (Span(branch.first, 0, branch.last, 0),), part, *settled)

    def _expanded(self, condition: str) -> str:
        """Returns a condition without the file's own macros for the version."""
        for name, parameters, body in self._shorthands:
            given = r"\s*\(([^()]*)\)" if parameters else "()"
            for use in reversed(list(re.finditer(rf"(?<!defined[ (])\b{name}\b{given}", condition))):
                values: dict[str, str] = dict(zip(re.findall(r"\w+", parameters), use[1].split(","), strict=False))
                filled = "".join(values.get(word, word) for word in re.split(r"(\w+)", body))
                condition = condition[: use.start()] + filled.strip() + condition[use.end() :]
        return condition

    def _truth(self, condition: str, release: Version) -> bool | None:
        condition = self._expanded(condition)
        macro = self._framework.version_macro
        numbers = {"MAJOR": release.major, "MINOR": release.minor, "PATCH": release.micro}
        text = re.sub(rf"defined\s*\(\s*{macro}_M\w+OR\s*\)|defined\s+{macro}_M\w+OR\b", "1", condition)
        text = re.sub(rf"\b{macro}_(MAJOR|MINOR|PATCH)\b", lambda found: str(numbers[found[1]]), text)
        return _fold(text, _computed)[0]

    def removals(self, dead: Sequence[Guard]) -> Iterator[Removal]:
        for chain in self._chains:
            for branch in chain:
                own = [guard for guard in dead if guard.spans[0].line == branch.first]
                outermost = [one for one in own if not any(one.code in other.code for other in own if other is not one)]
                stays = self._why_it_stays(chain, branch) if own else None
                lines = frozenset(() if stays or not own else _edits(chain, own).keys())
                yield from (Removal(guard, stays, lines) for guard in outermost)

    def _why_it_stays(self, chain: Sequence[_Branch], branch: _Branch) -> str | None:
        if branch.first in self._cxx.silenced:
            return "a comment silences it"
        if re.search(r"#\s*(error|warning)\b", "".join(self._lines[chain[0].first : chain[-1].first])):
            return FLOOR_CHECK
        if any(self._lines[one.last - 1].count("/*") > self._lines[one.last - 1].count("*/") for one in chain):
            return "a comment goes on beyond one of its directives"
        headers = self._framework.version_headers
        if not any(
            one in headers and line < branch.first and not is_guarded for one, line, is_guarded in self._cxx.includes
        ):
            return f"this file does not include {headers[0]} before it, so the macro may be undefined"
        return None

    def without(self, dead: Sequence[Guard]) -> str:
        edits: dict[int, str] = {}
        for chain in reversed(self._chains):  # an inner one comes before the one around it
            edits = _edits(chain, dead) | edits
        ending = "\r\n" if self._lines and self._lines[0].endswith("\r\n") else "\n"
        branches = [pair for chain in self._chains for pair in pairwise(chain)]
        opening_live_code = {
            one.first for one, after in branches if one.last + 1 < after.first and one.last + 1 not in edits
        }
        kept = []
        for number, line in enumerate(self._lines, 1):
            if number not in edits:
                kept.append(line)
            elif edits[number]:
                comment = re.search(r"\s*(//|/\*).*", line.rstrip())
                kept.append(line[: line.index("#") + 1] + edits[number] + (comment[0] if comment else "") + ending)
            elif number in opening_live_code and (comment := re.search(r"(//|/\*).*", line.rstrip())):
                kept.append(comment[0] + ending)
        return "".join(kept)


def _edits(chain: Sequence[_Branch], dead: Sequence[Guard]) -> dict[int, str]:
    """Returns the new directive for each line that changes, and "" for each that goes."""
    edits: dict[int, str] = {}
    kept, is_settled = 0, False
    for branch, following in pairwise(chain):
        known = {guard.code: guard.value for guard in dead if guard.spans[0].line == branch.first}
        value, rest = (True, "") if branch.word == "else" else _fold(branch.condition, known.get)
        if is_settled or value is False:
            edits |= dict.fromkeys(range(branch.first, following.first), "")
            continue
        is_settled = value is True
        word = "elif" if kept else "if"
        if is_settled:
            new = "else" if kept else ""
        elif known or branch.word.startswith("el") != bool(kept):
            new = f"{word}{branch.word.removeprefix('el').removeprefix('if')} {rest}"
        else:
            new = branch.word
        if new != branch.word:
            edits |= dict.fromkeys(range(branch.first, branch.last + 1), "") | {branch.first: new}
        kept += bool(new)
    if not kept:
        edits |= dict.fromkeys(range(chain[-1].first, chain[-1].last + 1), "")
    return edits


def _chains(code: str) -> Iterator[list[_Branch]]:
    """Yields the directives from each `#if` to its `#endif`."""
    opened: list[list[_Branch]] = []
    for found in DIRECTIVE.finditer(code):
        first = code.count("\n", 0, found.start()) + 1
        condition = " ".join(re.sub(r"\\\r?\n", " ", found[2]).split())
        branch = _Branch(found[1], condition, first, first + found[0].count("\n"))
        if branch.word in ("if", "ifdef", "ifndef"):
            opened.append([branch])
        elif opened and branch.word in ("elif", "elifdef", "elifndef", "else", "endif"):
            opened[-1].append(branch)
            if branch.word == "endif":
                yield opened.pop()


def _split(condition: str) -> tuple[str, list[str]]:
    """Returns the outermost of `||`, `&&`, `!` and `(`, with its operands; or "" for a comparison."""
    depths = [condition.count("(", 0, at) - condition.count(")", 0, at) for at in range(len(condition) + 1)]
    for sign in ("||", "&&"):
        cuts = [at for at in range(len(condition)) if condition.startswith(sign, at) and not depths[at]]
        if cuts and "?" not in condition:
            starts, ends = [0, *(at + 2 for at in cuts)], [*cuts, len(condition)]
            return sign, [condition[start:end].strip() for start, end in zip(starts, ends, strict=True)]
    start = len(condition) - len(condition.lstrip("! "))
    if condition[start:].startswith("(") and all(depths[start + 1 : -1]):
        return ("!", [condition[1:].strip()]) if start else ("(", [condition[1:-1].strip()])
    return "", []


def _parts(condition: str) -> Iterator[str]:
    yield condition
    for operand in _split(condition)[1]:
        yield from _parts(operand)


def _fold(condition: str, value_of: Callable[[str], bool | None]) -> tuple[bool | None, str]:
    """Returns a condition's value if it is settled, and else what is left of it."""
    if (value := value_of(condition)) is not None:
        return value, ""
    sign, operands = _split(condition)
    folded = [_fold(operand, value_of) for operand in operands]
    if not sign:
        return None, condition
    if sign in ("!", "("):
        value, rest = folded[0]
        if value is not None:
            return value != (sign == "!"), ""
        return None, f"!{rest}" if sign == "!" else f"({rest})"
    ends = sign == "||"
    if any(value is ends for value, _ in folded):
        return ends, ""
    left = [rest for value, rest in folded if value is None]
    return (None, f" {sign} ".join(left)) if left else (not ends, "")


def _computed(comparison: str) -> bool | None:
    """Returns the truth of sums, products and one comparison of whole numbers, which C and Python read alike."""
    if not re.fullmatch(r"[\d\s()+*<>=!-]+", comparison):
        return None
    try:
        return _value(ast.parse(comparison, mode="eval").body).truth
    except SyntaxError:
        return None


def _value(node: ast.expr) -> Value:
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        return operations.compare(node.ops[0], _value(node.left), _value(node.comparators[0]))
    if isinstance(node, ast.BinOp):
        return operations.binary(node.op, _value(node.left), _value(node.right))
    return Value(node.value) if isinstance(node, ast.Constant) else UNKNOWN
