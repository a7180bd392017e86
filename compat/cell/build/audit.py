"""The audit stage: the wheel's binaries came from this build's compiles, and hold the archs asked for."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from compat.binary import Binary, BuiltWheel, names, symbols
from compat.cell.build import archs, isolation, metadata
from compat.cell.build.build import Built
from compat.cell.build.contents import Contents
from compat.cell.build.kept import Proved
from compat.cell.build.prepare import Prepared
from compat.cell.build.wheels import Ready, read
from compat.cell.failure import Failed
from compat.cell.subject import Subject
from compat.frameworks import Framework
from compat.judge.attempt import Defect, Failure, Flaw, Step, WheelOrigin
from compat.project.declared import Declaration
from compat.system.errors import Unavailable
from compat.toolchain.wrappers import Call

_ANOTHER_COMPILER = re.compile(rb"/(clang|icp?x|zig|nvc)\S* .*-shared|\brustc\b|Compiling \S+ v\d")


@dataclass(frozen=True)
class Audited:
    contents: Contents
    proved: Proved = field(default_factory=Proved)
    restated: tuple[Declaration, ...] | None = None
    """The declarations, if the wheel's metadata states another floor than the source seemed to."""
    failure: Failure | None = None


def of_built(prepared: Prepared, built: Built, subject: Subject) -> Audited:
    assert isinstance(built.outcome, Path)
    cell = prepared.workspace.cell
    contents = Contents(read(built.outcome, prepared.tools), cell)
    restated = metadata.restate(prepared.workspace, contents.wheel, subject)
    if restated:
        return Audited(contents, restated=restated)
    needs_extension = _needs_extension(prepared, contents, built, subject)
    own = _compiled_here(contents.wheel, prepared, built, needs_extension=needs_extension)
    calls = prepared.wrappers.calls()
    proved = Proved(
        archs.held_by(own), contents.compiled_by(calls), isolation.tie_of(contents, calls, prepared.workspace)
    )
    if not cell.target.archs or not (needs_extension or proved.archs):
        return Audited(contents, proved)
    return Audited(contents, proved, failure=archs.shortfall(cell, own, calls, prepared.tools))


def of_ready(prepared: Prepared, ready: Ready, subject: Subject) -> Audited:
    workspace, wheel = prepared.workspace, ready.wheel
    contents = Contents(wheel, workspace.cell)
    if ready.origin is WheelOrigin.ELSEWHERE:
        held = archs.held_by(wheel.binaries)
        missing = workspace.cell.target.missing_from(held)
        if held and missing:
            error = f"the wheel lacks {', '.join(missing)}; it has {', '.join(held)}"
            raise Failed(Flaw(Defect.ARCH_MISSING, error, "Build it for that arch.", missing[0]))
        return Audited(contents, Proved(held))
    if ready.origin is WheelOrigin.EARLIER_ATTEMPT:
        return Audited(contents, ready.proved)
    # An earlier run built it for this release, and proved its archs.
    lacking = _lacking_symbols(wheel, workspace.cell.framework, workspace.site)
    if lacking:
        raise Unavailable("bad-cached-wheel", f"the kept wheel needs {lacking[0]}, which this release lacks")
    return Audited(contents, ready.proved, metadata.restate(workspace, wheel, subject))


def _needs_extension(prepared: Prepared, contents: Contents, built: Built, subject: Subject) -> bool:
    cell = prepared.workspace.cell
    # A build that tried to compile against the framework, and failed, meant to.
    has_tried = cell.settings.native is None and built.replay is not None and built.replay.failed
    if has_tried and subject.is_native(cell.settings):
        return True
    if not subject.needs_extension(cell):
        return False
    if not contents.wheel.binaries and (cell.settings.jit or contents.loader_calls):
        return subject.builds_extension(cell)  # its sources may all be for run time
    return True


def _compiled_here(wheel: BuiltWheel, prepared: Prepared, built: Built, *, needs_extension: bool) -> list[Binary]:
    """Returns the binaries that this build made. Raises if one that matters is absent, or came from elsewhere."""
    workspace, calls = prepared.workspace, prepared.wrappers.calls()
    linked = set()
    if any((call.sources and not call.code) or ".rlib" in " ".join(call.command) for call in calls):
        for path in prepared.wrappers.linked():
            with contextlib.suppress(ValueError):
                linked.add(Binary.read(path, path.name).code)
    own = [binary for binary in wheel.binaries if binary.code in linked]
    foreign = [binary for binary in wheel.binaries if binary.is_library and binary not in own]
    if own or not needs_extension:
        # A third party's library may be bundled, but nothing that Python imports or that calls the framework.
        foreign = [binary for binary in foreign if binary.module or _calls(binary, workspace.cell.framework)]
    if foreign and _had_unwatched_compiler(workspace.runner.log, built.start):
        message = f"{foreign[0].name} was made by a compiler that compat could not watch"
        raise Unavailable("unwatched-compiler", message, "Let the build take its compiler from CC and CXX.")
    if foreign:
        remedy = "Make the build compile it: set the project's force-build variable in `env`, or remove the stale file."
        name = foreign[0].name
        raise Failed(Flaw(Defect.PREBUILT_BINARY, f"{name} was not compiled by this build", remedy, name))
    if needs_extension and (not own or _swallowed(calls)):
        if any(call.code for call in calls):
            raise Failed(workspace.output(Step.BUILD, built.start))
        remedy = "Check `env` and `archs`; for an optional extension, set `native = false`."
        raise Failed(Flaw(Defect.NO_EXTENSION, "the wheel has no compiled extension", remedy, wheel.path.name))
    return own


def _calls(binary: Binary, framework: Framework) -> bool:
    return any(names.belongs_to(symbol.name, framework) for symbol in binary.undefined)


def _swallowed(calls: Sequence[Call]) -> bool:
    """Returns whether an extension failed to compile while the build went on, as setuptools' `optional` allows."""
    last = {call.output: call for call in calls if re.search(r"build/temp\.|\.so$", call.output)}
    return any(call.code for call in last.values())


def _had_unwatched_compiler(path: Path, start: int) -> bool:
    with path.open("rb") as log:
        log.seek(start)
        return bool(_ANOTHER_COMPILER.search(log.read(2**24)))


def _lacking_symbols(wheel: BuiltWheel, framework: Framework, site: Path) -> list[str]:
    """Returns the framework's symbols that the wheel needs and the installed release does not define."""
    wanted = {s.name for _, s in symbols.unresolved(wheel.binaries) if names.belongs_to(s.name, framework)}
    needed = {name for binary in wheel.binaries for name in binary.needed}
    for path in sorted(_libraries(framework, site), key=lambda path: path.name not in needed):
        if not wanted:
            break
        with contextlib.suppress(ValueError):
            wanted -= Binary.read(path, path.name, symbols_only=True).defined
    return sorted(map(names.demangle, wanted))


def _libraries(framework: Framework, site: Path) -> Iterator[Path]:
    for module in framework.modules:
        for pattern in (f"{module}/*.so*", f"{module}/*/*.so*", f"{module}.libs/*.so*"):
            yield from site.glob(pattern)
