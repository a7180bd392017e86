"""The headers that a C++ or CUDA file always includes."""

import re
from collections.abc import Iterator

_NOT_CODE = re.compile(
    r'//(?:\\\r?\n|[^\n])*|/\*.*?(?:\*/|\Z)|R"(\w{0,16})\(.*?(?:\)\1"|\Z)|("(?:\\.|[^"\\\n])*")', re.DOTALL
)
_DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(\w+)[ \t]*(.*)")


def includes(text: str) -> Iterator[tuple[str, int, bool]]:
    """Each header, its line, and whether an `#if` stands around it."""
    code = _NOT_CODE.sub(lambda found: found[2] or "\n" * found[0].count("\n"), text)
    directives = list(_DIRECTIVE.finditer(code))
    conditions: list[bool] = []
    line, counted = 1, 0
    for index, directive in enumerate(directives):
        word, rest = directive[1], directive[2].strip()
        if word in ("if", "ifdef", "ifndef"):
            following = directives[index + 1 : index + 2]
            defines = [d[2].split()[:1] for d in following if d[1] == "define"]
            is_include_guard = word == "ifndef" and defines == [[rest]] and not conditions and index <= 1
            conditions.append(not is_include_guard)
        elif word in ("else", "elif", "endif") and conditions:
            conditions[-1:] = [] if word == "endif" else [True]
        elif word == "include" and (header := re.match(r'[<"]([^>"]+)', rest)):
            line, counted = line + code.count("\n", counted, directive.start()), directive.start()
            yield header[1], line, any(conditions)
