"""Finds a Python for which the dependencies have wheels."""

import contextlib
from collections.abc import Sequence

from packaging.requirements import Requirement

from compat.cell.resolve.available import Available
from compat.cell.resolve.installable import Installable, admits
from compat.cell.resolve.requirements import Requirer
from compat.system.errors import Unavailable
from compat.system.progress import Progress
from compat.toolchain import pythons


def with_more_wheels(
    wanted: Sequence[Requirement], requirer: Requirer, available: Available, progress: Progress
) -> str | None:
    """Returns the minor version of the Python that suits the project and the release, and has most of these as wheels.

    None if none that can be had has more than the cell's own.
    """
    here = sum(map(available.has_wheel, wanted))
    if here == len(wanted):
        return None
    cell, choice, supported = requirer.cell, requirer.choice, requirer.manifest.requires_python
    installable = Installable(requirer.subject.index(cell), cell.framework, choice.bound, supported)
    wheels = {}
    for python in pythons.candidates(None):
        if admits(supported, python) and installable.here(choice.release, python):
            wheels[python] = sum(available.has_wheel(requirement, python) for requirement in wanted)
    for python in sorted(wheels, key=lambda python: -wheels[python]):
        if wheels[python] > here:
            with contextlib.suppress(Unavailable):
                return pythons.provide(python, progress).minor
    return None
