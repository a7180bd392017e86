"""Loads rules.toml and matches one group of its rules."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib import resources

from packaging.version import Version

from compat import frameworks
from compat.judge.logs.origin import Context
from compat.results.model import Blame, Cause, Diagnosis

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_NVIDIA = r"(?:__nv_|cu[A-Z]|cuda[A-Z]|CU(?:DA)?_|CU[a-z]|(?i:cublas|cudnn|cufft|cusolver|cusparse|nccl|nvrtc))\w+"
UNKNOWN = Diagnosis(
    Blame.UNKNOWN,
    Cause.UNRECOGNISED,
    remedy="Read the log. Only a pass on another release would show that the bound is the cause.",
    wants_control=True,
)


@dataclass(frozen=True)
class Rule:
    cause: str
    blame: Blame
    match: tuple[str, ...]
    remedy: str
    subject: str = ""
    needs: str = ""
    control: bool = False
    since: str = ""


@cache
def load() -> dict[str, list[Rule]]:
    data = tomllib.loads(resources.files("compat.judge.logs").joinpath("rules.toml").read_text(encoding="utf-8"))
    remedies = data.pop("remedies")
    groups: dict[str, list[Rule]] = {}
    for group, tables in data.items():
        for table in tables:
            read = {"blame": Blame(table["blame"]), "match": tuple(table["match"]), "remedy": remedies[table["cause"]]}
            groups.setdefault(group, []).append(Rule(**{**table, **read}))
    return groups


class Rules:
    def __init__(self, context: Context, lines: list[str]) -> None:
        def any_of(words: Iterable[str]) -> str:
            return f"(?:{'|'.join(map(re.escape, words)) or '(?!)'})"

        known = context.frameworks
        self._log = "\n".join(lines)
        self._words = {
            "module": any_of(word for f in known for word in f.modules),
            "name": "(?i:" + any_of(word for f in known for word in f.spellings) + ")",
            "namespace": any_of(word for f in known for word in f.namespaces),
            "prefix": any_of(word for f in known for word in f.c_prefixes),
            "headers": any_of(word for f in known for word in f.header_roots),
            "partner": any_of(frameworks.get(name).module for f in known for name in f.partners),
            "class": any_of(word for f in known for word in f.classes),
            "nvidia": _NVIDIA,
            "own": any_of(filter(None, context.own or ())),
        }

    def _patterns(self, group: str) -> Iterator[tuple[Rule, str]]:
        for rule in load()[group]:
            for pattern in rule.match:
                yield rule, self._filled(pattern)

    def _filled(self, pattern: str) -> str:
        return re.sub(r"\{([a-z]+)\}", lambda found: self._words[found[1]], pattern)

    def first(self, group: str, text: str) -> Diagnosis | None:
        """Returns the first rule of the group, in the file's order, that matches anywhere in `text`."""
        return self.first_with_groups(group, text)[0]

    def overruled(self, found: Diagnosis, ruling: str) -> Diagnosis:
        """Returns the diagnosis with the cause, blame and remedy of one of the rules in the group `ruling`."""
        other = self.first("ruling", ruling) or UNKNOWN
        return replace(
            found, blame=other.blame, cause=other.cause, remedy=other.remedy, wants_control=other.wants_control
        )

    def first_with_groups(self, group: str, text: str) -> tuple[Diagnosis | None, dict[str, str]]:
        for rule, pattern in self._patterns(group):
            found = re.search(pattern, text, re.MULTILINE)
            if found and (not rule.needs or re.search(self._filled(rule.needs), self._log)):
                groups = {name: value or "" for name, value in found.groupdict().items()}
                start = text.rfind("\n", 0, found.start()) + 1
                diagnosis = Diagnosis(
                    rule.blame,
                    rule.cause,
                    (rule.subject or "{subject}").format(**{"subject": "", **groups}) or None,
                    error=text[start:].partition("\n")[0].strip(),
                    remedy=rule.remedy,
                    history=f"exists since {rule.since}" if rule.since else None,
                    since=Version(rule.since) if rule.since else None,
                    wants_control=rule.control or rule.blame is Blame.UNKNOWN,
                )
                return diagnosis, groups
        return None, {}
