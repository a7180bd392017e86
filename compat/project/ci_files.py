"""The minimum versions that a repository's own CI files pin."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from compat.frameworks import Framework
from compat.system.errors import UsageError
from compat.system.textfile import TextFile

WORKFLOWS = (".github/workflows/*.y*ml", ".gitlab-ci.yml", ".gitlab/**/*.yml")
_OTHERS = (
    *(".circleci/*.yml", ".buildkite/*.y*ml", "azure-pipelines*.yml"),
    *("Jenkinsfile", "tox.ini", "ci/*.sh", ".ci/*.sh"),
)
LOWEST = r"(?<![a-z])(?:min|minimum|minimal|oldest|lowest)(?![a-z])"
_FILLER = r"(?:[_-](?:supported|required|ver|version))*"


@dataclass(frozen=True)
class Minimum:
    release: Version
    path: Path
    line: int

    def names(self, floor: Version) -> bool:
        """Returns True for 2.5 and a floor of 2.5.1 too."""
        return self.release == floor or floor.release[: len(self.release.release)] == self.release.release


def matching(root: Path, globs: tuple[str, ...]) -> list[Path]:
    return sorted({path for glob in globs for path in root.glob(glob)})


def minimums(root: Path, framework: Framework) -> Iterator[Minimum]:
    names = "|".join(map(re.escape, framework.spellings))
    variable = rf"{LOWEST}{_FILLER}[_-](?:{names}){_FILLER}|(?:{names}){_FILLER}[_-]{LOWEST}{_FILLER}"
    patterns = [
        rf"""(?<![\w-])(?:{variable})["']?\s*(?::-?|=)\s*["']?(\d+(?:\.\d+)+)""",
        rf"{LOWEST}.*(?<![\w-])(?:{names})\s*==\s*(\d+(?:\.\d+)+)",
    ]
    for path in matching(root, (*WORKFLOWS, *_OTHERS)):
        with contextlib.suppress(UsageError):
            for number, line in enumerate(TextFile.read(path).text.split("\n"), 1):
                code = re.split(r"(?:^|\s)#", line[:2000], maxsplit=1)[0]
                found = next(filter(None, (re.search(pattern, code, re.IGNORECASE) for pattern in patterns)), None)
                if found:
                    yield Minimum(Version(found[1]), path, number)
