"""The headers and names of a framework that one C++ or CUDA file uses outside every `#if`."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from functools import cached_property

from compat.frameworks import Framework
from compat.scan.source.mentions import Site
from compat.scan.source.statements import SILENCED

_NOT_CODE = re.compile(
    r'//(?:\\\r?\n|[^\n])*|/\*.*?(?:\*/|\Z)|R"(\w{0,16})\(.*?(?:\)\1"|\Z)|("(?:\\.|[^"\\\n])*")', re.DOTALL
)
DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(\w+)[ \t]*((?:\\\r?\n|.)*)")
_STRING = re.compile(r'"(?:\\.|[^"\\\n])*"')


class CxxFile:
    def __init__(self, text: str) -> None:
        self.silenced = {n for n, line in enumerate(text.split("\n"), 1) if "compat:" in line and SILENCED.search(line)}
        self.includes: list[tuple[str, int, bool]] = []
        """Each header, its line, and whether an `#if` stands around it."""
        self.macros: set[str] = set()
        self.without_comments = code = _NOT_CODE.sub(lambda found: found[2] or _blank(found), text)
        self._always: list[str] = []
        directives = list(DIRECTIVE.finditer(code))
        conditions: list[bool] = []
        line, end = 1, 0
        for index, directive in enumerate(directives):
            between = code[end : directive.start()]
            self._always += [
                "\n" * between.count("\n") if any(conditions) else between,
                "\n" * directive[0].count("\n"),
            ]
            line, end = line + between.count("\n"), directive.end()
            word, rest = directive[1], directive[2].strip()
            if word in ("if", "ifdef", "ifndef"):
                defines = [d[2].split()[:1] for d in directives[index + 1 : index + 2] if d[1] == "define"]
                is_include_guard = word == "ifndef" and defines == [[rest]] and not conditions and index <= 1
                conditions.append(not is_include_guard)
            elif word in ("else", "elif", "endif") and conditions:
                conditions[-1:] = [] if word == "endif" else [True]
            elif word == "include" and (header := re.match(r'[<"]([^>"]+)', rest)):
                self.includes.append((header[1], line, any(conditions)))
            elif word == "define":
                self.macros.update(re.findall(r"^\w+", rest))
            line += directive[0].count("\n")
        self._always.append(code[end:])

    @cached_property
    def _code(self) -> str:
        return _STRING.sub(_blank, "".join(self._always))

    def may_define(self, framework: Framework) -> set[str]:
        """Returns its macros, and all its unqualified words if it adds to one of the framework's namespaces."""
        is_inside = re.search(rf"(?<!using )\bnamespace\s+({'|'.join(framework.namespaces)})\b", self.without_comments)
        own = re.findall(r"(?<![:.>\w])\w+" if is_inside else r"\bnamespace\s+(\w+)\s*[={]", self.without_comments)
        return {*self.macros, *own}

    def names(self, framework: Framework) -> Iterator[tuple[str, Site]]:
        """Yields each query about a C++ name, with its place."""
        code = self._code
        macros = "|".join(prefix for prefix in framework.c_prefixes if prefix.endswith("_")) or "(?!)"
        pattern = rf"(?<![\w.>])(?<!\w::)(?:(?:{'|'.join(framework.namespaces)})(?:::\w+)+|((?:{macros})\w+)(?=\s*\())"
        for found in re.finditer(pattern, code):
            yield f"::{found[1]}" if found[1] else found[0], self._site(found.start())
        for owner, (spellings, _) in framework.cxx_classes.items():
            for member, offset in _members(code, spellings):
                yield f"{owner}::{member}", self._site(offset)

    def registered(self, framework: Framework) -> set[str]:
        """Returns the functions that it registers as operators, among other words."""
        code = re.sub(r"(?ms)^PYBIND11_MODULE\b.*?^}", "", self._code)
        if not re.search(framework.cxx_registers, code):
            return set()
        return {word for call in re.findall(r"\.(?:def|impl|op)\(([^;]*);", code) for word in re.findall(r"\w+", call)}

    def parameters(self, kind: str, functions: Collection[str]) -> Iterator[Site]:
        """Yields the places where one of these functions takes a type."""
        for found in re.finditer(r"\b(\w+)\s*\(([^(){};]*)\)", self._code):
            if found[1] in functions and kind in found[2]:
                yield self._site(found.start(2) + found[2].index(kind))

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self._code))]

    def _site(self, offset: int) -> Site:
        line = bisect_right(self._starts, offset)
        column = offset - self._starts[line - 1]
        return Site(line, column, line, column)


def _blank(found: re.Match[str]) -> str:
    return "\n".join(" " * len(line) for line in found[0].split("\n"))


def _members(code: str, spellings: str) -> Iterator[tuple[str, int]]:
    """Yields the methods called on variables whose last declaration gave them this class."""
    variables = set(re.findall(rf"\b{spellings}(?:\s+const)?[\s&]+(\w+)\s*[,;=)]", code))
    if not variables:
        return
    names = "|".join(variables)
    is_of_class: dict[str, bool] = {}
    pattern = rf"(?<![\w.>:])({names})\.(?:template )?(\w+)\s*[(<]|([\w:]+|>)(?:\s+const)?[\s&*]+({names})\s*[,;=):({{]"
    for found in re.finditer(pattern, code):
        if found[4] and found[3] != "return":
            is_of_class[found[4]] = bool(re.fullmatch(spellings, found[3]))
        elif found[1] and is_of_class.get(found[1]):
            yield found[2], found.start()
