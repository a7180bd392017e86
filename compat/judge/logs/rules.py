"""Loads rules.toml and matches one group of its rules."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import resources

from packaging.version import Version

from compat import frameworks
from compat.judge.logs.origin import Context
from compat.results.model import Blame, Diagnosis

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_NVIDIA = r"(?:__nv_|cu[A-Z]|cuda[A-Z]|CU(?:DA)?_|CU[a-z]|(?i:cublas|cudnn|cufft|cusolver|cusparse|nccl|nvrtc))\w+"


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
    return {
        group: [
            Rule(
                **{
                    **rule,
                    "blame": Blame(rule["blame"]),
                    "match": tuple(rule["match"]),
                    "remedy": remedies[rule["cause"]],
                }
            )
            for rule in rules
        ]
        for group, rules in data.items()
    }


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
