"""When a name came to the CUDA toolkit or one of its libraries, by the headers in NVIDIA's wheels."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache
from itertools import count, takewhile

from packaging.version import Version

from compat.index import File, Index, Wheel
from compat.project.nvidia import LIBRARIES

CUDA = "CUDA"


@dataclass(frozen=True)
class Lifetime:
    product: str
    since: Version | None = None
    removed: Version | None = None


def lifetime(name: str, index: Index) -> Lifetime:
    """Returns neither date for a name that the oldest and the newest wheel both have, or both lack."""
    library = next((one for one in LIBRARIES.values() if name.lower().startswith(one.name)), None)
    product = library.name if library else CUDA
    files = _by_version(library.wheel if library else "cuda-runtime", index)
    versions, word = sorted(files), re.compile(rb"\b%b\b" % re.escape(name.encode()))

    @cache
    def has(version: Version) -> bool:
        return any(map(word.search, Wheel(files[version], index.client).header_texts()))

    if not versions or has(versions[0]) == has(versions[-1]):
        return Lifetime(product)
    changed = versions[bisect_left(versions, True, key=lambda version: has(version) == has(versions[-1]))]
    return Lifetime(product, since=changed) if has(changed) else Lifetime(product, removed=changed)


def _by_version(stem: str, index: Index) -> dict[Version, File]:
    """Returns the first wheel of each X.Y. Up to CUDA 12, and for some libraries beyond, its major is in the name."""
    numbered = takewhile(index.files, (f"nvidia-{stem}-cu{major}" for major in count(12)))
    found: dict[Version, File] = {}
    for name in (f"nvidia-{stem}-cu11", *numbered, f"nvidia-{stem}"):
        for release in index.files(name):
            # Releases below 1 only reserve the name.
            if release.major and not release.is_prerelease and (file := index.readable(name, release)):
                found.setdefault(Version(f"{release.major}.{release.minor}"), file)
    return found
