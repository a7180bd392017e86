"""The modules that come with a release: those in its wheel, and in the wheels of all that it requires."""

from collections.abc import Collection, Sequence

from packaging.utils import canonicalize_name
from packaging.version import Version

from compat.history.partners import requirements
from compat.history.releases import History
from compat.index import Index, Wheel
from compat.project import nvidia


def has_module(history: History, releases: Sequence[Version], module: str, installed: Collection[str]) -> bool:
    """Returns whether one of these releases brings a module. What is `installed` is known not to have it."""
    path = module.replace(".", "/")
    seen = {*installed, *history.framework.distributions}
    pending = [wheel for release in releases for wheel in history.wheels(release)]
    while pending:
        wheel = pending.pop()
        if any(member.startswith((f"{path}/", f"{path}.")) for member in wheel.members):
            return True
        for name in {canonicalize_name(one.name) for one in requirements(wheel)} - seen:
            seen.add(name)
            # Their only package is `nvidia`, and an index that serves no ranges would send gigabytes.
            if module.partition(".")[0] == "nvidia" or not nvidia.in_wheel(name):
                pending += _newest(history.index.general, name) or _newest(history.index, name)
    return False


def _newest(index: Index, name: str) -> list[Wheel]:
    files = (index.readable(name, release) for release in reversed(index.files(name)))
    file = next(filter(None, files), None)
    return [Wheel(file, index.client)] if file else []
