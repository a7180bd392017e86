"""The uses that show in a part of a project, so that releases can be read while the rest is still being parsed."""

from collections.abc import Callable, Collection, Sequence

import msgspec

from compat.scan.source.guards import Test
from compat.scan.source.mentions import FileUses, Mention
from compat.scan.source.origins import Origins
from compat.scan.source.parsing import Parsed
from compat.scan.source.reach import Reach
from compat.scan.source.resolver import Resolver
from compat.scan.source.uses import PythonUses, Use


class Preview:
    """What it passes on is a guess, since other files may guard a use. It only decides what is read early."""

    def __init__(
        self, roots: Collection[str], spellings: Collection[str], on_uses: Callable[[Sequence[Use]], None]
    ) -> None:
        self._starts = tuple(f"{root}." for root in roots)
        self._python = PythonUses((), Resolver(Origins({}, roots), roots, spellings))
        self._on_uses = on_uses
        self._seen: set[tuple[str, Test]] = set()

    def add(self, batch: Parsed) -> None:
        for file, found in batch.items():
            if found:
                imports, mentions = self._fresh(found, found.imports), self._fresh(found, found.mentions)
                part = msgspec.structs.replace(found, imports=imports, mentions=mentions, untyped=[])
                self._on_uses(self._python.of(file, part, Reach())[0])

    def _fresh(self, found: FileUses, mentions: Sequence[Mention]) -> list[Mention]:
        named = (one for one in mentions if one.name.startswith(self._starts))
        direct = {(one.name, found.guards[one.guard]): one for one in named}
        fresh = [mention for key, mention in direct.items() if key not in self._seen]
        self._seen.update(direct)
        return fresh
