"""The parts of a task that follow from the command line, and from the conditions that the judge asks for."""

import contextlib
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from compat.cell.build.wheels import Ready, Reuse
from compat.cell.observer import Observed
from compat.cell.resolve import providers
from compat.cell.subject import Subject
from compat.judge.attempt import Conditions, Repeat, WheelOrigin
from compat.matrix.cells import Cell
from compat.project.base import Base
from compat.results.model import CellResult, GivenWheel, Role
from compat.system.errors import Unavailable
from compat.system.paths import relative

_RELEASE_FLAGS = {"min": [], "latest": ["--latest"], "installed": ["--installed"]}


@dataclass(frozen=True)
class Options:
    control: bool = True
    read_wheels: bool = True
    write_wheels: bool = True
    resume: bool = True
    """Whether a search goes on from where an interrupted one stopped."""
    handover: Path | None = None
    """The folder in which a cell leaves its wheel for a GPU job."""
    flags: tuple[str, ...] = ()
    """What a command needs, beside the cell's id, to run it again."""
    base: Base | None = None
    echo: Callable[[str, str], None] | None = None
    """What is given a cell's id, and lines of its log as they are written."""
    source: str | None = None
    """The digest that results carry, if it is not that of the files as they are."""
    checks_lock: Path | None = None
    """What the cells that run side by side take their turns by."""

    def reuse(self, conditions: Conditions, at_hand: Path | None) -> Reuse:
        if conditions.repeat is not Repeat.NOT and not conditions.trial:  # chance may have been in the build
            at_hand = None
        return Reuse(self.read_wheels and not conditions.is_rebuilt, self.write_wheels, self.handover, at_hand)


def control_of(observed: Observed, release: str) -> Cell:
    """Returns the attempt's cell on another release. It keeps its Python, or a pass could be that Python's doing."""
    cell = observed.cell
    lane = replace(cell.key.lane, python=cell.settings.python or observed.attempt.record.python)
    return cell.planner.cell(replace(cell.key, release=release, lane=lane), Role.CONTROL)


def as_chosen(cell: Cell, subject: Subject, python: str | None) -> Cell:
    """Returns the cell under the overrides of the release and Python that it will get."""
    if python:
        cell = cell.planner.cell(cell.key, cell.role, python=python)
    if cell.planner.depends_on_choice and not cell.left_out():
        with contextlib.suppress(Unavailable, OSError):  # the attempt meets the same trouble, and reports it
            choice = providers.of(cell).choose(cell, subject)
            return cell.planner.cell(cell.key, cell.role, choice.release, choice.python.minor)
    return cell


def given_wheel(subject: Subject) -> Ready | None:
    return Ready(subject.given.wheel, WheelOrigin.ELSEWHERE) if subject.given else None


def blank(cell: Cell, subject: Subject, options: Options) -> CellResult:
    """Returns the cell's result before anything is known, with the command that runs it again."""
    if subject.given:
        release = _RELEASE_FLAGS.get(cell.key.release, ["--version", cell.key.release])
        words = [cell.framework.name, *release, "--arch", str(cell.target), *options.flags]
        rerun = shlex.join(["compat", "verify", *words, "--wheel", relative(subject.given.path, Path.cwd())])
        return replace(cell.blank(), rerun=rerun, wheel=GivenWheel(subject.given.path.name, subject.given.digest))
    words = [cell.id, *options.flags]
    python = cell.key.lane.python
    # A control keeps the Python that was chosen for its cell, which neither its id nor a flag says.
    if python and not cell.key.lists_python and "--python" not in options.flags:
        words += ["--python", python]
    return replace(cell.blank(), rerun=shlex.join(["compat", "verify", *words]))
