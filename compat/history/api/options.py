"""Whether one release defines an option, such as `jax_enable_x64`."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from compat.frameworks import Framework
from compat.history import queries
from compat.history.queries import PERHAPS, Answer, Presence
from compat.index import Wheel


class OptionNames:
    def __init__(self, framework: Framework, wheel: Wheel) -> None:
        self.where = framework.options
        self.wheel = wheel

    def is_asked(self, steps: Sequence[str]) -> bool:
        return queries.join(steps[:-1]) in self.where.holders and steps[-1].startswith(self.where.prefix)

    def answer(self, steps: Sequence[str]) -> Answer:
        name = steps[-1]
        if not self._common:
            return PERHAPS
        if name in self._common or name in self._all:
            return Answer(Presence.PRESENT, f"{self.where.holders[0]}.{name}")
        return Answer(Presence.ABSENT, queries.join(steps))

    @cached_property
    def _common(self) -> set[str]:
        return self._quoted(self.wheel.read(name) for name in self.where.files if name in self.wheel.members)

    @cached_property
    def _all(self) -> set[str]:
        return self._quoted(self.wheel.texts([name for name in self.wheel.members if name.endswith(".py")]))

    def _quoted(self, texts: Iterable[bytes]) -> set[str]:
        pattern = re.compile(rf"""["']({self.where.prefix}\w+)["']""".encode())
        return {name.decode() for text in texts for name in pattern.findall(text)}
