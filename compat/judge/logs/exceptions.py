"""What an exception means, by its words and by whose code raised it."""

import re
from dataclasses import replace

from compat.judge.logs import calls
from compat.judge.logs.origin import Context, Origin
from compat.judge.logs.rules import UNKNOWN, Rules
from compat.judge.logs.tracebacks import Raised
from compat.results.model import Blame, Cause, Diagnosis

_IN_THE_FRAMEWORK_ITSELF = (Cause.MISSING_NAME, Cause.MISSING_MODULE, Cause.SYNTAX_ERROR)
_GOES_BY_ITS_USER = (
    *_IN_THE_FRAMEWORK_ITSELF,
    *(Cause.MISSING_ATTRIBUTE, Cause.REMOVED_API, Cause.VERSION_ASSERT, Cause.COMPANION_MISMATCH),
)
"""Each of these is the project's affair only if the project's own code ran into it."""


def diagnose(raised: Raised, rules: Rules, context: Context, log: str) -> Diagnosis:
    own = [frame.place for frame in raised.frames if context.origin(frame.place.file) is Origin.PROJECT]
    found = _by_its_words(raised, rules, context, log)
    found = replace(found, place=own[-1] if own else None)
    has_only_tools = context.own and not own and _began_in_a_tool(raised, context)
    if (has_only_tools and found.blame is not Blame.MACHINE) or _ended_in_a_tool(raised, context):
        return rules.overruled(found, "test-tool")
    if found.cause not in _GOES_BY_ITS_USER:
        return found
    user = _last_user(raised, context)
    if user is Origin.COMPANION or (user is Origin.FRAMEWORK and found.cause == Cause.COMPANION_MISMATCH):
        return rules.overruled(found, "companion")
    if user is Origin.FRAMEWORK and found.cause in _IN_THE_FRAMEWORK_ITSELF:
        return rules.overruled(found, "framework")
    return found


def _by_its_words(raised: Raised, rules: Rules, context: Context, log: str) -> Diagnosis:
    found, said = rules.first_with_groups("exception", raised.text)
    if found and found.cause == Cause.MISSING_ARGUMENT:
        return _of_a_call(found, said, raised, rules, context)
    if found:
        return found
    if raised.frames and raised.frames[-1].function == "_execute_child":
        found = rules.first("ruling", f"program {raised.text}")
        if found:
            return replace(found, error=raised.text)
    # The import that should have bound a name may have failed, and only been logged.
    name = re.match(r"NameError: name '(\w+)'", raised.text)
    swallowed = name and re.search(rf"cannot import name '{name[1]}' from .*", log)
    if swallowed:
        found = rules.first("exception", f"ImportError: {swallowed[0]}")
    return found or replace(UNKNOWN, error=raised.text)


def _began_in_a_tool(raised: Raised, context: Context) -> bool:
    for frame in raised.frames:
        origin = context.origin(frame.place.file)
        if origin is not Origin.SYSTEM or frame.place.file == "<string>":
            return origin is Origin.COMPANION
    return any("pytest" in frame.place.file for frame in raised.frames)


def _ended_in_a_tool(raised: Raised, context: Context) -> bool:
    """Returns whether a package that only the checks need has failed by itself, and not found the project wrong."""
    files = [frame.place.file for frame in raised.frames]
    of_project = [at for at, file in enumerate(files) if context.origin(file) is Origin.PROJECT]
    if raised.text.startswith("AssertionError") or any(context.is_installed(files[at]) for at in of_project):
        return False
    return any(map(context.is_of_a_tool, files[max(of_project, default=0) :]))


def _last_user(raised: Raised, context: Context) -> Origin:
    for frame in reversed(raised.frames):
        origin = context.origin(frame.place.file)
        # A module's own `__getattr__` raises on behalf of whoever asked.
        if origin is not Origin.SYSTEM and "getattr" not in frame.function.lower():
            return origin
    return Origin.PROJECT


def _of_a_call(found: Diagnosis, said: dict[str, str], raised: Raised, rules: Rules, context: Context) -> Diagnosis:
    origins = [context.origin(frame.place.file) for frame in raised.frames] or [Origin.PROJECT]
    caller = max((at for at, origin in enumerate(origins) if origin in (Origin.PROJECT, Origin.COMPANION)), default=0)
    has_entered = Origin.FRAMEWORK in origins[caller + 1 :]
    found = calls.judged(found, said, raised.sources[caller], has_entered, context.frameworks)
    if origins[caller] is Origin.COMPANION and found.blame is Blame.RELEASE:
        return rules.overruled(found, "companion")
    return found
