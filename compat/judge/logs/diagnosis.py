"""Finds the failure that matters in a log, and asks the rules about it."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from compat.binary import names
from compat.judge.logs import calls, packages
from compat.judge.logs.origin import Context, Origin
from compat.judge.logs.rules import Rules
from compat.results.model import Blame, Cause, Diagnosis, Place

_EXCEPTION = re.compile(r"[\s|\u2502]*(?:E\s+)?((?:\w+\.)*(?:[A-Z]\w*)?(?:Error|Exception))(?::\s*(.*)|$)")
_FRAME = re.compile(r'[\s|\u2502]*(?:E\s+)?File "(.+)", line (\d+)(?:, in (\S+))?|(\S+\.py):(\d+):(?: in (\S+)| \w*|)$')
_GOES_ON = re.compile(r"expected one of:$")
_CHAINED = re.compile(r"direct cause of the following|During handling of the above")
_WRAPPER = re.compile(
    r"Error compiling objects|Error building extension|CalledProcessError|CompileError|LinkError|BackendException"
    r"|non-?zero exit|(failed|exited) with (exit |return |error )?(code|status)|(build|configuration) (failed|stopped)"
)
_COMPILE_ERROR = re.compile(
    r"\s*(?P<file>[^\s:(][^:(]*(?:\([^\d][^:(]*)?)(?::(?P<line>\d+)(?::\d+)?|\((?P<edg>\d+)(?:,\d+)?\))\s?: "
    r"(?:fatal |catastrophic )?error(?: C\d+| #[\w-]+)?: (?P<message>.*)"
)
_PROBE = re.compile(r"CMakeScratch|CMakeTmp|meson-private|conftest\.c|/tmp\w{6,8}\.\w+$|flagcheck")
_INCLUDED = re.compile(r"\s*(?:In file included )?(?:from )?([^\s:][^:]*):(\d+)(?::\d+)?[:,]")
_COMPILE_BEGINS = re.compile(r"(?:^|[ /])(nvcc|c\+\+|g\+\+|g?cc|clang\S*) +-|Building (CUDA|CXX|C) object")
_SOURCE_ECHO = re.compile(r"(?:\s*\d+)?\s+\|( |$)")
_ANY_ERROR = re.compile(r"(?i)\b(error|fatal|failed)\b")
_CAPTURED = re.compile(r"-+ Captured \w+ \w+ -+$")
_SECTION = re.compile(r"(_{3,} .* _{3,}|={3,} .* ={3,})$")
_ENDS_A_RUN = (Cause.NETWORK, Cause.NO_WHEEL, Cause.MISSING_TOOL)
_UNKNOWN = Diagnosis(
    Blame.UNKNOWN,
    Cause.UNRECOGNISED,
    remedy="Read the log. Only a pass on another release would show that the bound is the cause.",
    wants_control=True,
)


@dataclass(frozen=True)
class _Raised:
    at: int
    text: str
    frames: tuple[tuple[Place, str], ...]
    sources: tuple[str, ...]
    """The code that is shown for each frame, or else the lines before the exception."""


def diagnose(lines: list[str], context: Context | None = None) -> Diagnosis:
    lines = _of_last_failure(lines) or [""]
    chain = _last_chain(lines)
    is_caught = bool(chain) and context is not None and not _ended_a_process(chain, context)
    if is_caught and any(map(_is_output, lines[chain[-1].at + 1 :])):
        lines, chain, is_caught = _without_tracebacks(lines), [], False
    chain = [raised for raised in chain if not _WRAPPER.search(raised.text)]
    paths = [place.file for raised in reversed(chain) for place, _ in raised.frames]
    context = (context or Context()).guessing_from(paths)
    rules = Rules(context, lines)
    text = _without_source(lines)
    raised = [_from_exception(one, rules, context, text) for one in reversed(chain)]
    compiled = list(filter(None, [_from_compiler(lines, rules, context)]))
    # A build that went on compiling after an exception had survived it.
    went_on = compiled and chain and _line_of(compiled[0], lines) > chain[-1].at
    candidates = compiled if went_on else [*raised, *compiled]
    found = (
        rules.first("decisive", text)
        or next((one for one in candidates if one.cause != _UNKNOWN.cause), None)
        or rules.first("line", text)
        or next(iter(compiled or raised), None)
        or replace(_UNKNOWN, error=_telling_line(lines))
    )
    found = _by_symbol(found, context)
    if found.cause == Cause.UNSUPPORTED_GPU_ARCH and _was_not_asked_for(found.subject or "", text):
        found = _instead(rules, found, "hard-coded-arch")
    if found.blame is Blame.RELEASE:
        after = lines[_line_of(found, lines) + 1 :]
        later = Rules(context, after).first("line", _without_source(after))
        found = later if later and later.cause in _ENDS_A_RUN else found
    if is_caught and found.blame is Blame.RELEASE and not (compiled and found.error == compiled[0].error):
        found = replace(found, blame=Blame.UNKNOWN, wants_control=True)
    at = _line_of(found, lines)
    excerpt = "\n".join(line[:400] for line in lines[max(at - 8, 0) : at + 5] if " -o " not in line).strip("\n")
    return packages.with_line_to_add(replace(found, error=found.error[:1000], excerpt=excerpt))


def diagnose_repeated(found: Diagnosis, context: Context) -> Diagnosis | None:
    """Returns what an error means once it is known that another release has it too."""
    meant = Rules(context, [found.error]).first("repeated", found.error)
    if not meant:
        return None
    return packages.with_line_to_add(replace(meant, error=found.error, place=found.place, excerpt=found.excerpt))


def _of_last_failure(lines: list[str]) -> list[str]:
    """Returns the lines that can hold the cause: of compat's own log one command, and none that pytest captured."""
    ends = [at for at, line in enumerate(lines) if re.match(r"compat: .+ ended with exit status", line)]
    starts = [at for at in range(ends[-1]) if lines[at].startswith(("$ /", "$ uv ", "compat: jobs="))] if ends else []
    is_whole_log = any(lines[at].startswith("$ uv pip compile") for at in starts)
    last_resolve = max(at for at in starts if lines[at].startswith("$ uv pip compile")) if is_whole_log else 0
    start = next((at for at in starts if at > last_resolve), 0) if is_whole_log else 0
    kept, is_captured = [], False
    for line in lines[start:]:
        if line.startswith(("-", "_", "=")):
            is_captured = bool(_CAPTURED.match(line)) or (is_captured and not _SECTION.match(line))
        if not is_captured:
            kept.append(line)
    return kept


def _ended_a_process(chain: list[_Raised], context: Context) -> bool:
    if context.uncaught is None:
        return True
    # A traceback gives a type's module too, and a syntax error words its place in another way.
    texts = [re.sub(r"^(\w+\.)+", "", raised.text) for raised in chain]
    ends = [re.sub(r" \(.*line \d+\)$", "", text).strip() for text in context.uncaught]
    return any(text[:80].startswith(end[:80]) for text in texts for end in ends)


def _is_output(line: str) -> bool:
    return bool(line.strip()) and not line.startswith(("$ ", "compat: "))


def _without_tracebacks(lines: list[str]) -> list[str]:
    kept, is_inside = [], False
    for line in lines:
        is_inside = is_inside or line.lstrip().startswith("Traceback (most recent call last)")
        if not is_inside and not _CHAINED.search(line):
            kept.append(line)
        is_inside = is_inside and (line.startswith((" ", "Traceback")) and not _EXCEPTION.match(line))
    return kept


def _without_source(lines: list[str]) -> str:
    return "\n".join(line for line in lines if not _SOURCE_ECHO.match(line))


def _line_of(found: Diagnosis, lines: list[str]) -> int:
    starts = (found.error, found.error[:20]) if found.error else ()
    return next((at for start in starts for at, line in enumerate(lines) if start in line), len(lines) - 1)


def _was_not_asked_for(arch: str, log: str) -> bool:
    asked = re.findall(r"""(?:TORCH_CUDA_ARCH_LIST|CUDAARCHS|PYTORCH_ROCM_ARCH)[=:] ?["']?([\w.;+: -]+)""", log)
    return bool(asked) and arch.rpartition("_")[2] not in re.split(r"[;+ -]", ";".join(asked).replace(".", ""))


def _telling_line(lines: list[str]) -> str:
    said = [line.strip() for line in _without_tracebacks(lines) if _is_output(line)]
    said = [line for line in said if not _WRAPPER.search(line)] or said
    errors = [
        line for line in said if _ANY_ERROR.search(line) and " -c " not in line and not line.startswith("FAILED: ")
    ]
    if errors and errors[0].endswith(":"):  # as CMake does, with the message on the next line
        return " ".join(said[said.index(errors[0]) :][:2])
    return next(iter(errors or said[-1:] or [line for line in lines if line][-1:]), "")


def _last_chain(lines: list[str]) -> list[_Raised]:
    """Returns the exceptions of the last traceback and of those chained to it. An earlier one was survived."""
    chain: list[_Raised] = []
    frames: list[tuple[Place, str]] = []
    starts: list[int] = []
    linked = False
    for at, line in enumerate(lines):
        if frame := _FRAME.match(line):
            frames.append((Place(frame[1] or frame[4], int(frame[2] or frame[5])), frame[3] or frame[6] or ""))
            starts.append(at)
        elif _CHAINED.search(line):
            linked = True
        elif found := _EXCEPTION.match(line):
            more = lines[at + 1 : at + 4] if not found[2] else lines[at + 1 : at + 9] if _GOES_ON.search(line) else []
            text = " ".join([f"{found[1]}: {found[2] or ''}".strip(), *map(str.strip, more)]).strip()
            spans = pairwise([*(starts or [max(at - 3, -1)]), at])
            sources = tuple(" ".join(map(str.strip, lines[start + 1 : min(end, start + 9)])) for start, end in spans)
            raised = _Raised(at, text, tuple(frames), sources)
            # A parent that reports its child's exit says nothing new, and neither does a bare repeat.
            continues = linked or _WRAPPER.search(raised.text) or (chain and not frames)
            chain = [*chain[-20:], raised] if continues else [raised]
            frames, starts, linked = [], [], False
    return chain


def _from_exception(raised: _Raised, rules: Rules, context: Context, log: str) -> Diagnosis:
    origins = [(context.origin(place.file), place, function) for place, function in raised.frames]
    own = [place for origin, place, _ in origins if origin is Origin.PROJECT]
    found, said = rules.first_with_groups("exception", raised.text)
    if found and found.cause == Cause.MISSING_ARGUMENT:
        found = _from_call(found, said, raised, rules, context)
    if not found and raised.frames and raised.frames[-1][1] == "_execute_child":
        found = rules.first("ruling", f"program {raised.text}")
        found = found and replace(found, error=raised.text)
    if not found and (name := re.match(r"NameError: name '(\w+)'", raised.text)):
        # The import that should have bound it failed, and was only logged.
        swallowed = re.search(rf"cannot import name '{name[1]}' from .*", log)
        found = rules.first("exception", f"ImportError: {swallowed[0]}") if swallowed else None
    found = replace(found or replace(_UNKNOWN, error=raised.text), place=own[-1] if own else None)
    # A module's own `__getattr__` raises on behalf of whoever asked.
    users = [o for o, _, function in origins if o is not Origin.SYSTEM and "getattr" not in function.lower()]
    user = users[-1] if users else Origin.PROJECT
    entered = next((o for o, place, _ in origins if o is not Origin.SYSTEM or place.file == "<string>"), None)
    in_runner = entered is None and any("pytest" in place.file for _, place, _ in origins)
    if context.own and not own and (entered is Origin.COMPANION or in_runner) and found.blame is not Blame.MACHINE:
        return _instead(rules, found, "test-tool")
    if found.cause in (
        Cause.MISSING_NAME,
        Cause.MISSING_MODULE,
        Cause.MISSING_ATTRIBUTE,
        Cause.REMOVED_API,
        Cause.SYNTAX_ERROR,
        Cause.VERSION_ASSERT,
        Cause.COMPANION_MISMATCH,
    ):
        if user is Origin.COMPANION or (user is Origin.FRAMEWORK and found.cause == Cause.COMPANION_MISMATCH):
            return _instead(rules, found, "companion")
        if user is Origin.FRAMEWORK and found.cause in (Cause.MISSING_NAME, Cause.MISSING_MODULE, Cause.SYNTAX_ERROR):
            return _instead(rules, found, "framework")
    return found


def _from_call(found: Diagnosis, said: dict[str, str], raised: _Raised, rules: Rules, context: Context) -> Diagnosis:
    origins = [context.origin(place.file) for place, _ in raised.frames] or [Origin.PROJECT]
    callers = [at for at, origin in enumerate(origins) if origin in (Origin.PROJECT, Origin.COMPANION)] or [0]
    entered = Origin.FRAMEWORK in origins[callers[-1] + 1 :]
    found = calls.judged(found, said, raised.sources[callers[-1]], entered, context.frameworks)
    is_anothers = origins[callers[-1]] is Origin.COMPANION and found.blame is Blame.RELEASE
    return _instead(rules, found, "companion") if is_anothers else found


def _instead(rules: Rules, found: Diagnosis, ruling: str) -> Diagnosis:
    other = rules.first("ruling", ruling) or _UNKNOWN
    return replace(found, blame=other.blame, cause=other.cause, remedy=other.remedy, wants_control=other.wants_control)


def _from_compiler(lines: list[str], rules: Rules, context: Context) -> Diagnosis | None:
    """Returns the first error, since the rest follow from it."""
    for at, line in enumerate(lines):
        error = _COMPILE_ERROR.match(line) if "error" in line else None
        if not error or _PROBE.search(error["file"]):
            continue
        found = rules.first("compile", error["message"].replace('"', "'")) or _UNKNOWN
        origin = context.origin(error["file"])
        places = [Place(error["file"], int(error["line"] or error["edg"]))]
        for before in reversed(lines[max(at - 30, 0) : at]):
            if ("required from here" in before or " from " in before[:24]) and (outer := _INCLUDED.match(before)):
                places.append(Place(outer[1], int(outer[2])))
        own = [place for place in places if context.origin(place.file) is Origin.PROJECT]
        found = replace(found, error=line.strip(), place=own[0] if own else None)
        # nvcc had parsed the header, and what the host compiler cannot is nvcc's own rendering of it.
        is_hosts_syntax = error["line"] and error["message"].startswith("expected ") and origin is not Origin.PROJECT
        if is_hosts_syntax and _is_under_nvcc(lines[max(at - 100, 0) : at]):
            return _instead(rules, found, "host-compiler")
        if origin is Origin.COMPANION and found.blame in (Blame.RELEASE, Blame.PROJECT):
            return _instead(rules, found, "companion")
        if origin is Origin.SYSTEM and found.blame is Blame.PROJECT:
            return _instead(rules, found, "toolchain")
        is_its_own_affair = found.blame is Blame.PROJECT or found.cause == Cause.MISSING_HEADER
        return _instead(rules, found, "unsure") if origin is Origin.FRAMEWORK and is_its_own_affair else found
    return None


def _is_under_nvcc(before: list[str]) -> bool:
    begun = next(filter(None, map(_COMPILE_BEGINS.search, reversed(before))), None)
    return begun is not None and (begun[1] or begun[2]) in ("nvcc", "CUDA")


def _by_symbol(found: Diagnosis, context: Context) -> Diagnosis:
    if found.cause != Cause.UNDEFINED_SYMBOL or not found.subject:
        return found
    symbol, library = found.subject, found.error.partition(": undefined symbol")[0].rpartition(": ")[2]
    plain = names.demangle(symbol)
    theirs = any(names.belongs_to(symbol, f) or plain.partition("::")[0] in f.namespaces for f in context.frameworks)
    origin = context.guessing_from([library]).origin(library)
    if names.GPU_SYMBOL.match(symbol) or "nvJitLink" in symbol:
        ruling = "gpu-symbol"
    elif theirs and re.search(r"cxx11|\bstd::string\b", plain):
        # The mangled name is what shows which of the two string ABIs was asked for.
        return _instead(Rules(context, []), found, "string-abi")
    elif origin in (Origin.FRAMEWORK, Origin.COMPANION):
        ruling = "framework" if origin is Origin.FRAMEWORK else "companion"
    elif theirs:
        ruling = "framework-symbol"
    elif re.match(r"_?Py[A-Z_]|std::|__(cxa|gxx)|GOMP_|omp_|__kmpc|i?JIT_|o?(mpi|MPI)_", plain):
        ruling = "toolchain"
    else:
        ruling = "own-symbol"
    return _instead(Rules(context, []), replace(found, subject=plain), ruling)
