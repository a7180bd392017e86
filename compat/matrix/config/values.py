"""The kinds of value in matrix.toml. Each has a parser, which raises ValueError, and a JSON schema."""

import datetime
import re
import string
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from packaging.version import InvalidVersion, Version

from compat.results.archs import Target
from compat.results.policy import Policy
from compat.system.errors import did_you_mean
from compat.system.tomlfile import Decimal

PLACEHOLDERS = ("project", "version", "jobs", "cuda_archs", "torch_archs", "rocm_archs", "cuda_home", "home")
TIERS = ("pr", "nightly", "manual")
_TEXT = {"type": "string"}


@dataclass(frozen=True)
class Value:
    parse: Callable[[Any], Any]
    schema: Mapping[str, Any]


@dataclass(frozen=True)
class ListOf:
    item: "Kind"
    single: bool = False
    """Whether one item may stand without brackets."""
    at_least_one: bool = False


@dataclass(frozen=True)
class MapOf:
    item: "Kind"
    key: str = r".+"
    key_is: str = "a name"


@dataclass(frozen=True)
class Table:
    keys: Mapping[str, tuple["Kind", str]]
    """Each key's kind and description."""
    required: tuple[str, ...] = ()
    elsewhere: Mapping[str, str] | None = None
    """Keys that are right in another place, and where that is."""
    short: str | None = None
    """The key whose value may stand for the whole table."""


Kind = Value | ListOf | MapOf | Table


def expected(what: str, value: object) -> ValueError:
    names = {dict: "a table", list: "a list", bool: str(value).lower(), str: f'"{value}"'}
    return ValueError(f"expected {what}, got {names.get(type(value), value)}")


def _text(value: object) -> str:
    if type(value) is not str or not value.strip():
        raise expected("a string that is not empty", value)
    if re.search(r"[\x00-\x08\x0a-\x1f]", value):
        raise ValueError("holds a line break or a control character")
    return value


def _scalar(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise expected("a string", value)
    return str(value)


def _boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise expected("true or false, without quotes", value)
    return value


def parse_version(value: object) -> Version:
    try:
        return Version(_scalar(value))
    except InvalidVersion:
        raise expected('a version such as "2.4"', value) from None


def parse_python(value: object) -> str:
    if not re.fullmatch(r"3\.\d+(\.\d+)?", _scalar(value)):
        raise expected('a Python version such as "3.11"', value)
    return str(value)


def parse_jobs(value: object) -> int:
    if type(value) is not int or not 1 <= value <= 4096:
        raise expected("a whole number from 1 to 4096", value)
    return value


def parse_duration(value: object) -> float:
    text = _scalar(value).replace(" ", "")
    if not re.fullmatch(r"(\d+(\.\d+)?[smh])+", text):
        raise expected('a duration with its unit, such as "90s", "60m" or "1h30m"', value)
    parts = re.findall(r"([\d.]+)(\w)", text)
    seconds = sum(float(number) * {"s": 1, "m": 60, "h": 3600}[unit] for number, unit in parts)
    if not 0 < seconds <= 7 * 86400:
        raise expected("a duration above zero and up to a week", value)
    return seconds


def _date(value: object) -> datetime.date:
    if isinstance(value, datetime.date):
        return datetime.date(value.year, value.month, value.day)
    try:
        return datetime.date.fromisoformat(_scalar(value))
    except ValueError:
        raise expected("a date such as 2027-04-30", value) from None


def _template(value: object) -> str:
    text = _scalar(value)
    if "\0" in text:
        raise ValueError("holds a NUL character")
    try:
        fields = [part[1:] for part in string.Formatter().parse(text) if part[1] is not None]
    except ValueError:
        raise ValueError("has a lone brace; write {{ or }} for a brace") from None
    for name, spec, conversion in fields:
        if name not in PLACEHOLDERS or spec or conversion:
            hint = did_you_mean(name or "", PLACEHOLDERS)
            raise ValueError(f"unknown placeholder {{{name}}} (write {{{{ for a brace){hint}")
    return text


def _requirement(value: object) -> str:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        return str(Requirement(_text(value)))
    except InvalidRequirement:
        raise expected('a requirement such as "numpy<2"', value) from None


def _target(value: object) -> Target:
    return Target.parse(map(_scalar, value if isinstance(value, list) else [value]))


def parse_toolkit(value: object) -> str:
    text = str(value) if isinstance(value, Decimal) or type(value) is int else _text(value)
    if text[0].isdigit() and not re.fullmatch(r"\d+(\.\d+){0,2}", text):
        raise expected('a version such as "12.8", or a folder', value)
    return text


def _setting(value: object) -> str | list[str]:
    if isinstance(value, list):
        return [_scalar(item) for item in value]
    return str(value).lower() if isinstance(value, bool) else _scalar(value)


def _runner(value: object) -> str | tuple[str, ...]:
    return tuple(map(_text, value)) if isinstance(value, list) and value else _text(value)


def _skip(value: object) -> str | None:
    if value is True:
        raise ValueError('give the reason, as in skip = "no runner yet"')
    return None if value is False or value == "" else _text(value)


def or_list(one: Value) -> Value:
    """Returns the kind that is `one`, or a list of them for a cell each."""

    def parse(value: object) -> object:
        if value == []:
            raise ValueError("cannot be empty")
        return tuple(dict.fromkeys(map(one.parse, value))) if isinstance(value, list) else one.parse(value)

    return Value(parse, {"anyOf": [one.schema, {"type": "array", "items": one.schema, "minItems": 1}]})


def _policy(value: object) -> Policy:
    if not (policy := Policy.parse(_scalar(value))):
        raise expected('"spec0", a time such as "2 years" or "18 months", or "4 minor releases"', value)
    return policy


def _depth(value: object) -> int:
    if type(value) is not int or value < 0:
        raise expected("a number of commits, or 0 for all", value)
    return value


def one_of(*choices: str) -> Value:
    def parse(value: object) -> str:
        if _text(value) not in choices:
            raise ValueError(f'unknown value "{value}"{did_you_mean(str(value), choices)}')
        return str(value)

    return Value(parse, {"enum": list(choices)})


def matching(pattern: str, what: str) -> Value:
    def parse(value: object) -> str:
        if not re.fullmatch(pattern, _text(value)):
            raise expected(what, value)
        return str(value)

    return Value(parse, _TEXT)


_LOOSE = {"type": ["string", "number"]}
TEXT = Value(_text, _TEXT)
BOOLEAN = Value(_boolean, {"type": "boolean"})
VERSION = Value(parse_version, _LOOSE)
BUILD_WITH = Value(lambda value: "latest" if value == "latest" else str(parse_version(value)), _LOOSE)
PYTHON = Value(parse_python, _LOOSE)
JOBS = Value(parse_jobs, {"type": "integer", "minimum": 1})
DEPTH = Value(_depth, {"type": "integer", "minimum": 0})
POLICY = Value(_policy, _TEXT)
DURATION = Value(parse_duration, _TEXT)
DATE = Value(_date, {"type": "string", "format": "date"})
TEMPLATE = Value(_template, _LOOSE)
GLOB = Value(_scalar, _LOOSE)
REQUIREMENT = Value(_requirement, _TEXT)
TARGET = Value(_target, {"anyOf": [_LOOSE, {"type": "array", "items": _LOOSE}]})
TOOLKIT = Value(parse_toolkit, _LOOSE)
CONFIG_SETTING = Value(_setting, {"type": ["string", "number", "boolean", "array"]})
RUNNER = Value(_runner, {"anyOf": [_TEXT, {"type": "array", "items": _TEXT}]})
SKIP = Value(_skip, {"anyOf": [_TEXT, {"const": False}]})
BACKEND = matching(
    r"default|auto|((nightly|test)/)?(cpu|xpu|cu\d+|rocm[\d.]+)", 'a build such as "cpu", "cu126" or "nightly/cpu"'
)
MODULE = matching(r"[^\W\d]\w*(\.\w+)*", 'a module name such as "mypkg.torch"')
ENTRY_POINT = matching(r"[^\W\d]\w*(\.\w+)*:[^\W\d]\w*(\.\w+)*", 'a function such as "mypkg.ops:load"')
CONDA_PACKAGE = matching(r"\w[\w.+-]*( ?[<>=!~][\w.*<>=!~,| ]+)?", 'a conda-forge package such as "fftw" or "mpich>=4"')
