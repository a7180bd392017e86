"""Reads a version helper whose code cannot be followed, such as another package's, from its name and arguments."""

import contextlib
import operator
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion, Version

from compat.frameworks import Framework
from compat.scan.flow.operations import LenientVersion
from compat.scan.flow.release import Release
from compat.scan.flow.values import UNREAD, Arguments, Origin, Outside, Value, decided

_Comparison = Callable[[Any, Any], bool]
_SIGNS: dict[str, _Comparison] = {
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
    "==": operator.eq,
    "!=": operator.ne,
}
_PHRASES = {
    ">=": "at least|atleast|ge|gte|geq|min|minimum|after|since|(greater|gt|newer) (than )?(or )?eq(ual)?"
    "|or (newer|later|higher|greater|above)",
    "<=": "at most|le|lte|leq|max|maximum|(less|lesser|lt|older) (than )?(or )?eq(ual)?|or (older|earlier|lower|less)",
    ">": "gt|greater|newer|above",
    "<": "lt|less|older|before|below",
}
_OF_ANOTHER_PART = {
    *("cuda", "cudnn", "hip", "rocm", "nccl", "xla", "tpu", "npu", "xpu", "hpu", "mlu", "mps", "musa", "neuron"),
    *("neuroncore", "gpu", "cpu", "tensorrt", "onnx", "dist", "distributed", "geometric", "lightning", "scatter"),
    *("sparse", "cluster", "vision", "audio"),
}
"""With one of these in its name, a helper is about a device or another package."""
_ONLY_THE_VERSION = {"get", "parsed", "installed", "current", "version", "ver", "base", "tuple", "info", "str"}
_ASKS = {"available", "installed", "has", "have", "is"}
_INSISTS = {"require", "requires", "required", "assert", "ensure", "check", "need", "needs"}


@cache
def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name.replace("PyTorch", "torch"))]


def insists(name: str) -> bool:
    """Returns whether a helper of this name, called for no result, raises if its test fails."""
    return not _INSISTS.isdisjoint(_words(name))


def asks(name: str) -> bool:
    """Returns whether a helper of this name answers with True or False."""
    words = _words(name)
    return not insists(name) and (not {*_ASKS, "compare"}.isdisjoint(words) or bool(_sign_in(words)))


def read(name: str, arguments: Arguments, release: Release) -> Value | None:
    """Returns None unless the name or the arguments show a test of the release."""
    words = _words(name)
    texts = [value.content for value in arguments.values if isinstance(value.content, str) and not value.origin]
    for text in texts:
        if (found := _requirement(text, release)) is not None:
            return found
    if "available" in words and any(map(release.lacks_device, words)):
        return decided(False)  # or else a plug-in has supplied the device, and its module too
    if not _OF_ANOTHER_PART.isdisjoint(words):
        return None
    framework = _subject([*words, *texts], arguments, release)
    own = release.version_of(framework) if framework else _given_version(arguments)
    if not framework and not own:
        return _presence(words, texts, release)
    tests = _tests(words, texts, arguments)
    if not tests:
        return _without_a_number(words, own, release) if framework else None
    if own is None or not all(sign for sign, _ in tests):
        return UNREAD
    return decided(all(_SIGNS[sign](own, number) for sign, number in tests))


def _requirement(text: str, release: Release) -> Value | None:
    """Returns the outcome of a text such as `torch>=2.4`."""
    if not re.match(r"[\w-]+ *[<>=~!]=?\s*\d", text):
        return None
    with contextlib.suppress(InvalidRequirement):
        wanted = Requirement(text)
        if framework := release.framework(wanted.name):
            own = release.version_of(framework)
            return decided(wanted.specifier.contains(own, prereleases=True)) if own else UNREAD
        if release.rules_out(wanted.name):
            return decided(False)
    return None


def _subject(names: Sequence[str], arguments: Arguments, release: Release) -> Framework | None:
    modules = [value.content.name for value in arguments.values if isinstance(value.content, Outside)]
    return next(filter(None, map(release.framework, [*names, *modules])), None)


def _given_version(arguments: Arguments) -> Version | None:
    """Returns the version that comes first. One that comes later may be on the other side of the comparison."""
    if arguments.positional and arguments.positional[0].origin is Origin.VERSION:
        return _number(arguments.positional[:1])
    return None


def _presence(words: Sequence[str], texts: Sequence[str], release: Release) -> Value | None:
    """Returns False for a question such as `is_x_available()` about a package that the release rules out."""
    if _ASKS.isdisjoint(words):
        return None
    package = texts[0] if texts else "_".join(word for word in words if word not in _ASKS)
    return decided(False) if release.rules_out(package.partition(".")[0]) else None


def _without_a_number(words: Sequence[str], own: Version | None, release: Release) -> Value | None:
    rest = {word for word in words if not release.framework(word)}
    if not rest.isdisjoint(("version", "ver")):
        return Value(LenientVersion(own), Origin.VERSION) if own and rest <= _ONLY_THE_VERSION else UNREAD
    is_named = len(rest) < len(set(words))
    asks_for_a_feature = is_named and bool(rest - _ASKS) and not rest.isdisjoint(("available", "supported", "supports"))
    return UNREAD if asks_for_a_feature else None


def _tests(words: Sequence[str], texts: Sequence[str], arguments: Arguments) -> list[tuple[str, Version]]:
    """Returns each number with its sign, which is empty if nothing says it."""
    operators = [value.content.name for value in arguments.values if isinstance(value.content, Outside)]
    signs = [text for text in texts if text in _SIGNS]
    signs += [sign for sign, function in _SIGNS.items() if f"operator.{function.__name__}" in operators]
    sign = signs[0] if signs else _sign_in(words)
    found = []
    digits = [Value(int(word)) for word in words if word.isdigit()]
    plain = [value for value in arguments.positional if value.origin is not Origin.VERSION]
    if number := _number(plain) or _number(digits):
        found.append((sign, number))
    for keyword, value in arguments.named.items():
        if value.origin is not Origin.VERSION and (number := _number([value])):
            found.append((_sign_in(_words(keyword)) or sign, number))
    for text in texts:
        if (bound := re.fullmatch(r"([<>=!]=|[<>]) *(\S+)", text)) and (number := _number([Value(bound[2])])):
            found.append((bound[1], number))
    return found


def _sign_in(words: Sequence[str]) -> str:
    text = " ".join(words)
    return next((sign for sign, phrases in _PHRASES.items() if re.search(rf"\b({phrases})\b", text)), "")


def _number(values: Sequence[Value]) -> Version | None:
    """Returns the version in `"2.4"`, `2.4`, `(2, 4)` or the two arguments `2, 4`."""
    contents = [value.content for value in values]
    spelt = [".".join(str(one) for one in contents if type(one) is int)]
    for content in contents:
        if type(content) in (tuple, list):
            spelt.append(".".join(str(part.content) for part in content))
        elif isinstance(content, str | float | Version):
            spelt.append(str(content))
    for text in spelt:
        with contextlib.suppress(InvalidVersion):
            if "." in text:
                return Version(text)
    return None
