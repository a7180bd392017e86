"""The queries that show in a part of a project, so that releases can be read while the rest is still being parsed."""

from collections.abc import Callable, Collection, Sequence

import msgspec

from compat.scan.source.mentions import Mention
from compat.scan.source.origins import Origins
from compat.scan.source.parsing import Parsed
from compat.scan.source.uses import PythonUses, Use


class Preview:
    """What it passes on is a guess, since other files may define a name. It only decides what is read early."""

    def __init__(self, roots: Collection[str], on_uses: Callable[[Sequence[Use]], None]) -> None:
        self._starts = tuple(f"{root}." for root in roots)
        self._python = PythonUses((), Origins({}, roots), roots)
        self._on_uses = on_uses
        self._seen: set[str] = set()

    def add(self, batch: Parsed) -> None:
        for file, found in batch.items():
            if found:
                imports, mentions = self._fresh(found.imports), self._fresh(found.mentions)
                self._on_uses(self._python.of(file, msgspec.structs.replace(found, imports=imports, mentions=mentions)))

    def _fresh(self, mentions: Sequence[Mention]) -> list[Mention]:
        fresh = [one for one in mentions if one.name.startswith(self._starts) and one.name not in self._seen]
        self._seen.update(one.name for one in fresh)
        return fresh
