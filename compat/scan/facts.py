"""What the evaluator is told about each release."""

from dataclasses import dataclass
from typing import ClassVar

from packaging.version import Version

from compat import frameworks
from compat.frameworks import Framework
from compat.history.queries import CALLED, Presence
from compat.scan.dating import Dating
from compat.scan.extras import Extras


class Facts:
    def __init__(self, own: Framework, beside: Framework | None, dating: Dating, extras: Extras) -> None:
        """`beside` is the framework that `own` goes with, if that is a partner."""
        self.own = own
        self.dating = dating
        self.extras = extras
        family = [own, beside] if beside else [own, *map(frameworks.get, own.partners)]
        self.family = {name: one for one in family for name in (*one.spellings, *one.modules, *one.distributions)}


@dataclass(frozen=True)
class OneRelease:
    facts: Facts
    number: Version
    guesses: ClassVar[bool] = True

    def framework(self, name: str) -> Framework | None:
        return self.facts.family.get(name)

    def version_of(self, framework: Framework) -> Version | None:
        if framework == self.facts.own:
            return self.number
        return self.facts.dating.partner_for(framework.name, self.number)

    def has(self, query: str) -> bool | None:
        presence = self.facts.dating.presence(query, self.number)
        return None if presence is Presence.PERHAPS else presence is Presence.PRESENT

    def is_definition(self, name: str) -> bool:
        return True

    def refuses(self, function: str, keyword: str) -> bool:
        return bool(self.has(function)) and self.facts.dating.lacks(self.number, function + keyword)

    def lacks_member(self, name: str) -> bool:
        members = [f"{receiver}{CALLED}.{name}" for receiver in self.facts.own.receivers if name.isidentifier()]
        if any(self.has(member) for member in members):
            return False
        arrivals = (self.facts.dating.dates(member).came for member in members)
        return any(came and self.number < came.release for came in arrivals)

    def lacks_device(self, name: str) -> bool:
        own = self.facts.own
        return name in own.plug_ins and self.has(f"{own.module}.{name}") is False

    def rules_out_extra(self, name: str) -> bool:
        floor = self.facts.extras.floor_of(name)
        return floor is not None and self.number < floor

    def rules_out(self, package: str) -> bool:
        if any(self.lacks_device(device) for device, name in self.facts.own.plug_ins.items() if name == package):
            return True
        floor = None if package in self.facts.family else self.facts.extras.floor_with(package)
        return floor is not None and self.number < floor
