"""Finds the failure that matters in a log, and asks the rules about it."""

import re
from dataclasses import replace

from compat.judge.logs import exceptions, native, packages, tracebacks
from compat.judge.logs.origin import Context
from compat.judge.logs.rules import UNKNOWN, Rules
from compat.judge.logs.tracebacks import WRAPPER, Raised
from compat.results.model import Blame, Cause, Diagnosis

_SOURCE_ECHO = re.compile(r"(?:\s*\d+)?\s+\|( |$)")
_ANY_ERROR = re.compile(r"(?i)\b(error|fatal|failed)\b")
_CAPTURED = re.compile(r"-+ Captured \w+ \w+ -+$")
_SECTION = re.compile(r"(_{3,} .* _{3,}|={3,} .* ={3,})$")
_ENDS_A_RUN = (Cause.NETWORK, Cause.NO_WHEEL, Cause.MISSING_TOOL)


def diagnose(lines: list[str], context: Context | None = None) -> Diagnosis:
    context = context or Context()
    lines = _without_captured(lines[_start_of_project(lines) :]) or [""]
    chain = tracebacks.last_chain(lines)
    was_caught = False
    if chain and context.uncaught is not None:
        was_caught = not tracebacks.ended_a_process(chain, context.uncaught)
    if was_caught and any(map(_is_output, lines[chain[-1].at + 1 :])):  # the run went on, and failed later
        lines, chain, was_caught = tracebacks.without_tracebacks(lines), [], False
    chain = [raised for raised in chain if not WRAPPER.search(raised.text)]
    context = context.guessing_from([frame.place.file for raised in reversed(chain) for frame in raised.frames])
    rules = Rules(context, lines)
    compile_error = native.first_compile_error(lines, rules, context)
    found = _most_telling(lines, chain, compile_error, rules, context)

    if found.cause == Cause.UNDEFINED_SYMBOL and found.subject:
        found = native.by_symbol(found, found.subject, rules, context)
    if found.cause == Cause.UNSUPPORTED_GPU_ARCH and _was_not_asked_for(found.subject or "", _without_source(lines)):
        found = rules.overruled(found, "hard-coded-arch")
    if found.blame is Blame.RELEASE:
        after = lines[_line_of(found, lines) + 1 :]
        later = Rules(context, after).first("line", _without_source(after))
        if later and later.cause in _ENDS_A_RUN:
            found = later
    is_the_compile_error = compile_error and found.error == compile_error.error
    if was_caught and found.blame is Blame.RELEASE and not is_the_compile_error:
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


def _most_telling(
    lines: list[str], chain: list[Raised], compile_error: Diagnosis | None, rules: Rules, context: Context
) -> Diagnosis:
    text = _without_source(lines)
    decisive = rules.first("decisive", text)
    if decisive:
        return decisive
    candidates = [exceptions.diagnose(raised, rules, context, text) for raised in reversed(chain)]
    if compile_error and chain and _line_of(compile_error, lines) > chain[-1].at:
        candidates = []  # a build that went on compiling after an exception had survived it
    if compile_error:
        candidates.append(compile_error)
    for candidate in candidates:
        if candidate.cause != Cause.UNRECOGNISED:
            return candidate
    found = rules.first("line", text) or compile_error or next(iter(candidates), None)
    return found or replace(UNKNOWN, error=_telling_line(lines))


def _start_of_project(lines: list[str]) -> int:
    """Returns where the commands after the last resolve begin, in a whole log of compat's. Any other starts at 0."""
    ends = [at for at, line in enumerate(lines) if re.match(r"compat: .+ ended with exit status", line)]
    if not ends:
        return 0
    starts = [at for at in range(ends[-1]) if lines[at].startswith(("$ /", "$ uv ", "compat: jobs="))]
    resolves = [at for at in starts if lines[at].startswith("$ uv pip compile")]
    if not resolves:
        return 0
    return next((at for at in starts if at > resolves[-1]), 0)


def _without_captured(lines: list[str]) -> list[str]:
    """Returns the lines less what pytest shows of a test's own output."""
    kept = []
    is_captured = False
    for line in lines:
        if _CAPTURED.match(line):
            is_captured = True
        elif _SECTION.match(line):
            is_captured = False
        if not is_captured:
            kept.append(line)
    return kept


def _is_output(line: str) -> bool:
    return bool(line.strip()) and not line.startswith(("$ ", "compat: "))


def _without_source(lines: list[str]) -> str:
    return "\n".join(line for line in lines if not _SOURCE_ECHO.match(line))


def _line_of(found: Diagnosis, lines: list[str]) -> int:
    for start in filter(None, (found.error, found.error[:20])):
        for at, line in enumerate(lines):
            if start in line:
                return at
    return len(lines) - 1


def _was_not_asked_for(arch: str, log: str) -> bool:
    asked = re.findall(r"""(?:TORCH_CUDA_ARCH_LIST|CUDAARCHS|PYTORCH_ROCM_ARCH)[=:] ?["']?([\w.;+: -]+)""", log)
    return bool(asked) and arch.rpartition("_")[2] not in re.split(r"[;+ -]", ";".join(asked).replace(".", ""))


def _telling_line(lines: list[str]) -> str:
    said = [line.strip() for line in tracebacks.without_tracebacks(lines) if _is_output(line)]
    said = [line for line in said if not WRAPPER.search(line)] or said
    for at, line in enumerate(said):
        if not _ANY_ERROR.search(line) or " -c " in line or line.startswith("FAILED: "):
            continue
        if line.endswith(":"):  # as CMake does, with the message on the next line
            return " ".join(said[at : at + 2])
        return line
    return next((line for line in reversed(said or lines) if line), "")
