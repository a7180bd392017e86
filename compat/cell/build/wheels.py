"""The wheels that need no build: from the cache, the job that built one, another release, or the user."""

import contextlib
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from compat.binary import BuiltWheel
from compat.cell.build.kept import Entry, Proved
from compat.cell.build.reads import Reads, Requested
from compat.cell.build.tools import Tools
from compat.cell.environment import variables
from compat.cell.environment.workspace import Workspace
from compat.cell.failure import STOPS, Failed
from compat.cell.resolve.lock import Lock
from compat.cell.resolve.resolver import Resolver
from compat.cell.subject import Subject
from compat.judge.attempt import Defect, Flaw, WheelOrigin
from compat.project.tree import Tree
from compat.results.key import slug
from compat.results.model import Cause
from compat.system import cache
from compat.system.errors import Unavailable
from compat.toolchain import gpus

_OUTDATED = "a cached wheel, or something that it was built from, had changed, so it was thrown out and rebuilt"


@dataclass(frozen=True)
class Ready:
    wheel: BuiltWheel
    origin: WheelOrigin
    proved: Proved = field(default_factory=Proved)
    built_with: Version | None = None
    """The release that `build-with` built it on."""


@dataclass(frozen=True)
class Reuse:
    may_read: bool = True
    may_write: bool = True
    handover: Path | None = None
    """The folder in which a cell leaves its wheel for a GPU job."""
    at_hand: Path | None = None
    """The folder in which an attempt that does not pass leaves its wheel, for the cell's experiments."""


@contextlib.contextmanager
def folder_at_hand() -> Iterator[Path | None]:
    """Yields a folder that is still to be made, and removes it afterwards."""
    folder = None
    with contextlib.suppress(Unavailable):  # the attempt meets the same trouble with the cache, and reports it
        folder = cache.area("wheels") / f"at-hand-{uuid.uuid4().hex}"
    try:
        yield folder
    finally:
        if folder:
            cache.remove(folder)


def read(path: Path, tools: Tools) -> BuiltWheel:
    bundler = None
    if tools.built_with.get("hip") and tools.toolkit:
        bundler = next(map(str, tools.toolkit.root.glob("**/llvm/bin/clang-offload-bundler")), None)
    try:
        return BuiltWheel.read(path, bundler)
    except ValueError as error:
        flaw = Flaw(Defect.BAD_WHEEL, f"the built wheel is not sound: {error}", "Mend the packaging.", path.name)
        raise Failed(flaw) from None


class Store:
    """Where one attempt's wheel is looked for, and left."""

    def __init__(
        self, workspace: Workspace, tools: Tools, lock: Lock, resolver: Resolver, subject: Subject, reuse: Reuse
    ) -> None:
        """`lock` is the build's."""
        self._workspace = workspace
        self._tools = tools
        self._resolver = resolver
        self._subject = subject
        self._reuse = reuse
        self.notes: list[str] = []
        cell, choice, settings = workspace.cell, workspace.choice, workspace.cell.settings
        source = (subject.tree(settings.project).build_key, resolver.requirer.folders.key, str(workspace.path))
        packages = (lock.key, choice.file, choice.python)
        steering = (settings.env, settings.config_settings, subject.needs_extension(cell), variables.inherited())
        key = cache.key(source, packages, tools, cell.target, steering)
        self._cached = Entry(cache.area("wheels") / key, key)
        self._at_hand = Entry(reuse.at_hand / key, key) if reuse.at_hand else None

    def find(self) -> Ready | None:
        if self._workspace.cell.gpu_job and self._reuse.handover:
            return self._handed_over(self._reuse.handover)
        record = self._at_hand.read() if self._at_hand else None
        if record and self._at_hand:
            return Ready(read(self._at_hand.wheel(record), self._tools), WheelOrigin.EARLIER_ATTEMPT, record.proved)
        if not self._reuse.may_read or not self._workspace.provider.is_published:
            if self._reuse.may_write:
                self._cached.discard()
            return None
        existed = self._cached.folder.exists()
        record = self._cached.read()
        if record and self._resolves_as_before(record.reads.requested):
            return Ready(read(self._cached.wheel(record), self._tools), WheelOrigin.CACHE, record.proved)
        if existed:
            self.notes.append(_OUTDATED)
        return None

    def _resolves_as_before(self, requested: Requested | None) -> bool:
        if not requested:
            return True
        try:
            return self._resolver.key_of_build(requested.requirements) == requested.key
        except STOPS:  # the build meets the same trouble, and reports it
            return False

    def keep(self, wheel: Path, proved: Proved, reads: Reads | None) -> None:
        """Keeps a wheel that has passed, if all that it was built from is known."""
        project = self._workspace.cell.settings.project
        if not reads or not self._reuse.may_write or not self._workspace.provider.is_published:
            return
        # An edit made since the key was taken may be in this wheel.
        if Tree.of(project).build_key == self._subject.tree(project).build_key:
            with contextlib.suppress(OSError):
                self._cached.write(wheel, proved, reads)

    def keep_at_hand(self, wheel: Path, proved: Proved) -> None:
        if self._at_hand:
            with contextlib.suppress(OSError):
                self._at_hand.write(wheel, proved, Reads())

    @property
    def has_gpu_job(self) -> bool:
        """Whether a later job of this pipeline runs the wheel on a GPU."""
        cell = self._workspace.cell
        return self._reuse.handover is not None and cell.has_gpu_job and not cell.gpu_job

    def hand_over(self, wheel: Path, proved: Proved) -> None:
        folder = self._reuse.handover
        if folder and self.has_gpu_job and not self._workspace.cell.settings.build_with:
            self._for_gpu_job(folder).write(wheel, proved, Reads())

    def _for_gpu_job(self, folder: Path) -> Entry:
        key, choice = self._workspace.cell.key, self._workspace.choice
        built_by = replace(key, lane=replace(key.lane, gpu_job=False)).id
        return Entry(
            folder / slug(built_by), cache.key(self._subject.source, built_by, choice.release, choice.python.minor)
        )

    def _handed_over(self, folder: Path) -> Ready:
        entry, target = self._for_gpu_job(folder), self._workspace.cell.target
        record = entry.read()
        if not record:
            message = "the build job left no wheel for this source, release and Python"
            remedy = "Run the build job again; set `python` so that both agree."
            raise Unavailable(Cause.NO_HANDOVER, message, remedy)
        if not any(map(target.runs_on, gpus.present())):
            raise Unavailable("no-gpu", f"this runner has no GPU that runs {target}", "Correct `gpu-runner`.")
        return Ready(read(entry.wheel(record), self._tools), WheelOrigin.BUILD_JOB, record.proved)
