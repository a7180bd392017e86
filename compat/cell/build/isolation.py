"""Whether the cell's release could load what a plain install builds, in isolation and so on another release."""

import os
import re
from collections.abc import Iterator, Sequence
from enum import Enum
from pathlib import Path

from packaging.version import Version

from compat.binary import names, symbols
from compat.cell.build.contents import Contents
from compat.cell.environment.workspace import Workspace
from compat.cell.resolve.installable import Installable
from compat.cell.resolve.requirements import Requirer
from compat.history.releases import History
from compat.history.symbols import is_stable
from compat.project.folders import content
from compat.system.errors import Unavailable
from compat.toolchain.wrappers import Call


class Tie(Enum):
    """What binds a binary to the release that it was built on."""

    NONE = "none"
    UNSTABLE_ABI = "unstable-abi"
    HANDLERS = "handlers"


def tie_of(contents: Contents, calls: Sequence[Call], workspace: Workspace) -> Tie:
    framework, wheel = workspace.cell.framework, contents.wheel
    if framework.stable_prefixes:
        needed = (symbol.name for _, symbol in symbols.unresolved(wheel.binaries))
        if any(names.belongs_to(name, framework) and not is_stable(name, framework) for name in needed):
            return Tie.UNSTABLE_ABI
    handlers = framework.handlers
    if wheel.binaries and handlers and _took_its_headers(calls, workspace) and contents.has_text(handlers.in_binary):
        return Tie.HANDLERS
    return Tie.NONE


def refused_build(tie: Tie, requirer: Requirer, workspace: Workspace) -> Version | None:
    """Returns the release that an isolated build takes, if the cell's own cannot load the result."""
    cell, release = workspace.cell, workspace.choice.release
    if tie is Tie.NONE or not cell.settings.build_isolation or not workspace.provider.is_published:
        return None
    taken = _taken_by_isolated_build(requirer)
    if not taken or taken == release:
        return None
    if tie is Tie.UNSTABLE_ABI:
        is_refused = taken.release[:2] != release.release[:2]
    else:
        history = History(requirer.subject.index(cell), cell.framework)
        is_refused = _handlers_version(history, taken) > _handlers_version(history, release)
    return taken if is_refused else None


def _taken_by_isolated_build(requirer: Requirer) -> Version | None:
    """Returns None if the build does not require the framework: nobody can then build against it in isolation."""
    cell, choice = requirer.cell, requirer.choice
    framework, index = cell.framework, requirer.subject.index(cell)
    asked = [one for one in requirer.build_requirements() if one.name in framework.distributions]
    if not asked:
        return None
    installable = Installable(index, framework, choice.bound, requirer.manifest.requires_python)
    for release in reversed(index.releases(framework.name)):
        is_admitted = all(release in one.specifier for one in asked) and index.is_allowed(framework.name, release)
        if is_admitted and installable.here(release, choice.python):
            return release
    return None


def _handlers_version(history: History, release: Version) -> tuple[int, ...]:
    handlers = history.framework.handlers
    assert handlers
    for wheel in history.wheels(release):
        if handlers.header in wheel.members:
            return tuple(map(int, re.findall(handlers.version, wheel.read(handlers.header).decode(errors="replace"))))
    message = f"{history.framework.name} {release} has no {handlers.header}, so an isolated build cannot be judged"
    raise Unavailable("no-release", message, "Pin the build requirement, or set `build-isolation = false`.")


def _took_its_headers(calls: Sequence[Call], workspace: Workspace) -> bool:
    """Returns False for a project with its own copy of them, which builds the same on any release."""
    framework = workspace.cell.framework
    folders = [f"{workspace.framework_site}/{module}" for module in framework.modules]
    return any(folder in word for call in calls for word in _words(call) for folder in folders)


def _words(call: Call) -> Iterator[str]:
    yield from call.command
    for word in call.command:
        if word.endswith(".rsp"):  # CMake gives nvcc its include folders in such a file
            yield os.fsdecode(content(Path(call.cwd, word.removeprefix("@"))))
