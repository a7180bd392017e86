"""What a compile error or an undefined symbol means, by its words and by whose file it is in."""

import re
from dataclasses import replace

from compat.binary import names
from compat.judge.logs.origin import Context, Origin
from compat.judge.logs.rules import UNKNOWN, Rules
from compat.results.model import Blame, Cause, Diagnosis, Place

_COMPILE_ERROR = re.compile(
    r"\s*(?P<file>[^\s:(][^:(]*(?:\([^\d][^:(]*)?)(?::(?P<line>\d+)(?::\d+)?|\((?P<edg>\d+)(?:,\d+)?\))\s?: "
    r"(?:fatal |catastrophic )?error(?: C\d+| #[\w-]+)?: (?P<message>.*)"
)
_WITHOUT_PLACE = re.compile(r"\s*fatal error: (?P<message>.*)")
_PROBE = re.compile(r"CMakeScratch|CMakeTmp|meson-private|conftest\.c|/tmp\w{6,8}\.\w+$|flagcheck")
_INCLUDED = re.compile(r"\s*(?:In file included )?(?:from )?([^\s:][^:]*):(\d+)(?::\d+)?[:,]")
_COMPILE_BEGINS = re.compile(r"(?:^|[ /])(nvcc|c\+\+|g\+\+|g?cc|clang\S*) +-|Building (CUDA|CXX|C) object")
_OF_A_RUNTIME = re.compile(r"_?Py[A-Z_]|std::|__(cxa|gxx)|GOMP_|omp_|__kmpc|i?JIT_|o?(mpi|MPI)_")


def first_compile_error(lines: list[str], rules: Rules, context: Context) -> Diagnosis | None:
    """Returns the first error, since the rest follow from it."""
    for at, line in enumerate(lines):
        if "error" not in line:  # far quicker than the pattern
            continue
        error = _COMPILE_ERROR.match(line)
        if error and not _PROBE.search(error["file"]):
            return _of_compile_error(error, lines[max(at - 100, 0) : at], rules, context)
    return _first_without_place(lines, rules)


def _first_without_place(lines: list[str], rules: Rules) -> Diagnosis | None:
    """Returns an error that was copied without its file. Only its words show that it is a compiler's."""
    for error in filter(None, map(_WITHOUT_PLACE.match, lines)):
        found = _by_its_words(error, rules)
        if found:
            return replace(found, error=error.string.strip())
    return None


def _by_its_words(error: re.Match[str], rules: Rules) -> Diagnosis | None:
    return rules.first("compile", error["message"].replace('"', "'"))


def _of_compile_error(error: re.Match[str], before: list[str], rules: Rules, context: Context) -> Diagnosis:
    found = _by_its_words(error, rules) or UNKNOWN
    places = [Place(error["file"], int(error["line"] or error["edg"])), *_includers(before[-30:])]
    own = next((place for place in places if context.origin(place.file) is Origin.PROJECT), None)
    found = replace(found, error=error.string.strip(), place=own)
    origin = context.origin(error["file"])
    # nvcc had parsed the header, and what the host compiler cannot is nvcc's own rendering of it.
    is_hosts_syntax = error["line"] and error["message"].startswith("expected ") and origin is not Origin.PROJECT
    if is_hosts_syntax and _is_under_nvcc(before):
        return rules.overruled(found, "host-compiler")
    if origin is Origin.COMPANION and found.blame in (Blame.RELEASE, Blame.PROJECT):
        return rules.overruled(found, "companion")
    if origin is Origin.SYSTEM and found.blame is Blame.PROJECT:
        return rules.overruled(found, "toolchain")
    if origin is Origin.FRAMEWORK and (found.blame is Blame.PROJECT or found.cause == Cause.MISSING_HEADER):
        return rules.overruled(found, "unsure")
    return found


def _includers(before: list[str]) -> list[Place]:
    """Returns the places that led the compiler to an error, the nearest first."""
    places = []
    for line in reversed(before):
        outer = _INCLUDED.match(line)
        if outer and ("required from here" in line or " from " in line[:24]):
            places.append(Place(outer[1], int(outer[2])))
    return places


def _is_under_nvcc(before: list[str]) -> bool:
    begun = next(filter(None, map(_COMPILE_BEGINS.search, reversed(before))), None)
    return begun is not None and (begun[1] or begun[2]) in ("nvcc", "CUDA")


def by_symbol(found: Diagnosis, symbol: str, rules: Rules, context: Context) -> Diagnosis:
    """Returns an undefined symbol's diagnosis, by whose symbol it is and whose library needs it."""
    plain = names.demangle(symbol)
    readable = replace(found, subject=plain)
    is_the_frameworks = any(
        names.belongs_to(symbol, framework) or plain.partition("::")[0] in framework.namespaces
        for framework in context.frameworks
    )
    library = found.error.partition(": undefined symbol")[0].rpartition(": ")[2]
    origin = context.guessing_from([library]).origin(library)
    if names.GPU_SYMBOL.match(symbol) or "nvJitLink" in symbol:
        return rules.overruled(readable, "gpu-symbol")
    if is_the_frameworks and re.search(r"cxx11|\bstd::string\b", plain):
        # The mangled name is what shows which of the two string ABIs was asked for.
        return rules.overruled(found, "string-abi")
    if origin is Origin.FRAMEWORK:
        return rules.overruled(readable, "framework")
    if origin is Origin.COMPANION:
        return rules.overruled(readable, "companion")
    if is_the_frameworks:
        return rules.overruled(readable, "framework-symbol")
    if _OF_A_RUNTIME.match(plain):
        return rules.overruled(readable, "toolchain")
    return rules.overruled(readable, "own-symbol")
