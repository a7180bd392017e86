"""The project's own build on a release's headers, with the release not installed.

It can show that the release fails, for 1% of the download. It never shows a pass.
"""

import contextlib
import os
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compat.index import Wheel
from compat.index.routes import Routes
from compat.matrix.cells import Cell
from compat.results.model import Blame, Stage
from compat.system import cache
from compat.system.errors import Unavailable
from compat.verify.blame import releases
from compat.verify.inputs import Inputs
from compat.verify.lock import Lock
from compat.verify.providers import Provider
from compat.verify.replay import message_of
from compat.verify.requirements import Requirements
from compat.verify.resolver import Resolver
from compat.verify.stages import build, supply, toolchain
from compat.verify.stages.build import Built, Watcher
from compat.verify.stages.choose import Choice
from compat.verify.stages.learnt import Learnt
from compat.verify.stages.toolchain import Prepared
from compat.verify.trace import Attempt, Trace
from compat.verify.workspace import INSIDE, Workspace

PATIENCE = 30.0
"""Seconds of other work, such as building a vendored library, after which an install would have been quicker."""


class StandIn(Provider):
    """The release's headers and build helper, with no library behind them."""

    def name(self, choice: Choice) -> str:
        return f"{choice.release}-headers"

    def remaining(self, wanted: Requirements, cell: Cell) -> Requirements:
        assert cell.framework.stand_in
        beside = (*wanted.beside, *cell.framework.stand_in.requires)
        return replace(wanted, pins=(), beside=beside, excluded=cell.framework.distributions)

    def sites(self, workspace: Path) -> tuple[Path, ...]:
        return (workspace / "stand-in" / "site-packages",)


def can_rehearse(cell: Cell, inputs: Inputs) -> bool:
    """Returns False for a GPU build, which needs the toolkit headers that come with the release's dependencies."""
    is_built_here = not (cell.target.archs or cell.settings.build_with) and inputs.needs_extension(cell)
    return bool(cell.framework.stand_in) and is_built_here


def rehearse(cell: Cell, inputs: Inputs, watcher: Watcher | None = None, patience: float = PATIENCE) -> Attempt:
    trace = Trace(cell, inputs, title="rehearsal, ")

    def stages() -> None:
        provider = StandIn()
        choice = trace.learn(provider.choose(cell, inputs))
        tools = trace.learn(toolchain.select(cell, choice, provider, inputs, trace.say))
        with trace.workspace(choice, provider) as workspace:
            resolver = Resolver(workspace, inputs, tools.gpu)
            (lock,) = trace.stage(Stage.RESOLVE, lambda: Learnt(locks=(resolver.to_build(),))).locks
            tools = trace.learn(supply.supply(workspace, tools, lock))
            trace.stage(Stage.ENVIRONMENT, _install, workspace, lock, resolver.routes)
            prepared = trace.stage(Stage.TOOLCHAIN, toolchain.prepare, workspace, tools, inputs, workspace.borrowed[0])
            trace.stage(Stage.BUILD, _build, prepared, resolver, trace, watcher, patience)

    attempt = trace.run(stages)
    if attempt.diagnosis and attempt.workspace:
        attempt = attempt.diagnosed(releases.review(attempt.diagnosis, attempt.workspace, inputs, None))
    return replace(attempt, result=replace(attempt.result, rehearsed=True))


def rules_out(attempt: Attempt) -> bool:
    found = attempt.diagnosis
    return bool(found and found.blame is Blame.RELEASE and not found.wants_control and attempt.replay)


def _build(prepared: Prepared, resolver: Resolver, trace: Trace, watcher: Watcher | None, patience: float) -> Built:
    """Returns a build that stopped at a compile error, and raises for any other."""
    undecided = Unavailable("not-installed", "only the installed release can tell")
    last_compile = time.monotonic()

    def tick() -> None:
        nonlocal last_compile
        if build.watch(prepared, watcher):
            last_compile = time.monotonic()
        elif time.monotonic() - last_compile > patience:
            trace.say("given up, since the build is busy with other work")
            raise undecided

    built = build.build(prepared, resolver, trace.meter, cached=False, tick=tick)
    if (question := prepared.workspace.borrowed[0] / "unanswered").exists():
        trace.say(f"given up, since the build asks for {question.read_text()}")
    elif built.failure and message_of(built.failure) and _stopped_at_a_compile(prepared, built):
        return built
    raise undecided


def _stopped_at_a_compile(prepared: Prepared, built: Built) -> bool:
    """Returns False for a build that tried a compile, carried on, and failed on a library that was left empty."""
    calls = prepared.wrappers.calls()
    since_link = calls[max((at for at, call in enumerate(calls) if "-c" not in call.command), default=-1) + 1 :]
    failed = built.replay.calls if built.replay and built.replay.failed else ()
    return bool(failed) and all(call in since_link and Path(call.sources[0]).exists() for call in failed)


def _install(workspace: Workspace, lock: Lock, routes: Routes) -> Learnt:
    framework, choice, (site,) = workspace.cell.framework, workspace.choice, workspace.borrowed
    assert framework.stand_in
    assert choice.file
    index = routes.index
    workspace.sync(lock, routes)
    cache.remove(site)
    # Another Python's wheel has the same sources, and may have been read already.
    read = index.readable(framework.name, choice.release)
    wheel = Wheel(read if read and read.version == choice.file.version else choice.file, index.client)
    wanted = re.compile(rf"{framework.stand_in.members}|[^/]+\.dist-info/METADATA")
    wheel.unpack(list(filter(wanted.fullmatch, wheel.members)), site)
    package, facts = site / framework.module, {name: dict(own) for name, own in framework.stand_in.facts.items()}
    package.mkdir(exist_ok=True)
    (package / "_compat_stand_in.py").write_bytes((INSIDE / "stand_in.py").read_bytes())
    (package / "__init__.py").write_text(
        f"__import__('_compat_stand_in', globals(), level=1).stand_in(__name__, {facts!r})\n"
    )
    others = re.compile(rf"{framework.module}/(?!include/)")
    _name_only(list(filter(others.match, wheel.members)), site)
    (package / "include").symlink_to(wheel.headers() / framework.module / "include")
    return Learnt()


def _name_only(names: Sequence[str], site: Path) -> None:
    """Makes empty files, since a build may ask whether the release has one."""
    (blank := site / "blank").touch()
    for parent in {name.rpartition("/")[0] for name in names}:
        (site / parent).mkdir(parents=True, exist_ok=True)
    for name in names:
        with contextlib.suppress(FileExistsError):
            os.link(blank, f"{site}/{name}")
