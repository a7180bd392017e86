"""Keeps what a function returned, for as long as every question that it asked still has the same answer.

The function gets stand-ins for the objects that it asks. Only plain data passes through those, so it cannot learn
anything from them that is not noted.
"""

import contextlib
import sys
from collections.abc import Callable, Sequence
from functools import cache as memoized
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import packaging
from packaging.version import Version

from compat.system import cache
from compat.system.textfile import write_atomically

T = TypeVar("T")
_VERSION = 1
"""The number of our one extension of msgpack."""


class _Question(msgspec.Struct, array_like=True, gc=False):
    subject: int
    name: str
    arguments: tuple[Any, ...] | None
    """None for an attribute."""
    answer: str = ""
    """A digest, or nothing if the question raised."""


class _Kept(msgspec.Struct):
    given: str
    questions: list[_Question]
    result: Any


class _StandIn:
    def __init__(self, subject: object, number: int, questions: list[_Question]) -> None:
        self._subject = subject
        self._number = number
        self._questions = questions

    def __getattr__(self, name: str) -> object:
        member = getattr(self._subject, name)

        def ask(*arguments: object) -> object:
            return self._noted(_Question(self._number, name, arguments), lambda: member(*arguments))

        found = memoized(ask) if callable(member) else self._noted(_Question(self._number, name, None), lambda: member)
        setattr(self, name, found)
        return found

    def _noted(self, question: _Question, ask: Callable[[], object]) -> object:
        self._questions.append(question)
        answer = ask()
        question.answer = _digest(answer)
        return answer


def result_of(function: Callable[..., T], given: object, subjects: Sequence[object], kind: type[T], path: Path) -> T:
    """Returns `function(given, *subjects)`, and keeps it at `path`.

    The function reads nothing else. Each subject gives the same answer whenever it is asked the same in one run.
    """
    asked: list[_Question] = []
    stand_ins = [_StandIn(subject, number, asked) for number, subject in enumerate(subjects)]
    key = cache.key(_own_code(), _digest(given))
    kept = _load(path)
    if kept and kept.given == key and _is_answered_alike(kept.questions, stand_ins, asked):
        return msgspec.convert(kept.result, kind)
    result = function(given, *stand_ins)
    with contextlib.suppress(UnicodeEncodeError):  # a text in the project's code may be half a character
        write_atomically(path, msgspec.msgpack.encode(_Kept(key, asked, result), enc_hook=_as_extension))
    return result


def _is_answered_alike(questions: Sequence[_Question], stand_ins: Sequence[_StandIn], asked: list[_Question]) -> bool:
    """Asks in the same order, and so only what the function is about to ask."""
    for question in questions:
        member = getattr(stand_ins[question.subject], question.name)
        if question.arguments is not None:
            member(*question.arguments)
        if asked[-1:] != [question]:
            return False
    return True


def _load(path: Path) -> _Kept | None:
    with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
        return msgspec.msgpack.decode(path.read_bytes(), type=_Kept, ext_hook=_from_extension)
    return None


def _digest(data: object) -> str:
    """Raises TypeError for what is not plain data."""
    return cache.key(msgspec.to_builtins(data, builtin_types=[bytes], enc_hook=_as_text, order="deterministic"))


def _as_text(value: object) -> str:
    if not isinstance(value, Version):
        raise TypeError(f"{type(value).__name__} is not plain data")
    return str(value)


def _as_extension(value: object) -> msgspec.msgpack.Ext:
    return msgspec.msgpack.Ext(_VERSION, _as_text(value).encode())


def _from_extension(code: int, data: memoryview) -> Version:
    return Version(str(data, "ascii"))


@memoized
def _own_code() -> str:
    """Returns what changes with compat's code. An install from git has the same version number at every commit."""
    files = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return cache.key(sys.version, packaging.__version__, *map(cache.file_digest, files))
