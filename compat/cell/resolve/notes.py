"""What a reader would not expect of a lock."""

from collections.abc import Iterable, Mapping

from packaging.requirements import Requirement
from packaging.version import Version

from compat.cell.resolve.available import Available
from compat.cell.resolve.lock import Lock
from compat.cell.resolve.requirements import Requirements, name_of
from compat.frameworks import Framework


def on_sdists(names: Iterable[str], lock: Lock, python: str) -> list[str]:
    built = f"has no wheel for Python {python}, and is built from its source"
    return [f"{name} {lock.versions[name]} {built}" for name in names]


def on_framework(framework: Framework, release: Version, lock: Lock) -> list[str]:
    found = []
    for known in map(Requirement, framework.needs(release)):
        if known.name in lock.versions and lock.versions[known.name] in known.specifier:
            found.append(f"{framework.name} {release} itself needs {known}")
    return found


def on_requires(needs: Requirements) -> list[str]:
    own = set(map(name_of, needs.project))
    narrowed = [one.name for one in map(Requirement, needs.beside) if one.specifier and one.name in own]
    return [f"not tested: the releases of {name} that only `requires` keeps out" for name in narrowed]


def on_lower_bounds(lowest: Mapping[str, Version], lock: Lock, available: Available, python: str) -> list[str]:
    found = []
    for name, release in lowest.items():
        got = lock.versions.get(name)
        if got and Version(got.public) > release:
            why = "installs beside the others"
            if release not in available.with_wheels(name):
                why = f"has a wheel for Python {python} and {why}"
            found.append(f"not tested: {name} {release}; {got} is the lowest that {why}")
    return found
