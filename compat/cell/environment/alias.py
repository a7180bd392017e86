"""The one path by which sccache knows all of a project's workspaces, since its hits need the same paths."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

from compat.system import cache, jsonfile


@contextlib.contextmanager
def held(workspace: Path, owner: str) -> Iterator[Path]:
    """Yields a link to the workspace. Runs that overlap get a link each, and then the same one the next time."""
    memory = workspace / "alias.json"
    before = jsonfile.recall(memory, int) or 0
    for number in itertools.chain([before], itertools.count()):
        # Shorter than any workspace's name, or gcc would show a system header by its real path.
        link = cache.area("locks") / f"{owner}-{number}"
        with cache.if_free(link) as is_taken:
            if is_taken:
                link.unlink(missing_ok=True)
                link.symlink_to(workspace)
                if number != before:
                    jsonfile.save(memory, number)
                yield link
                return
