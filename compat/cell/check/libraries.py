"""Lends a wheel the toolkit's libraries, where it links one that this machine lacks."""

from pathlib import Path

from compat.binary import BuiltWheel
from compat.cell.build.prepare import Prepared
from compat.toolchain import gpus, home

DRIVER = "libcuda.so.1"


def lend(prepared: Prepared, wheel: BuiltWheel) -> Path | None:
    """Returns a folder for LD_LIBRARY_PATH, or None if the wheel needs none."""
    libraries = _wanted(prepared, wheel)
    if not libraries:
        return None
    folder = prepared.workspace.scratch / "libraries"
    folder.mkdir()
    for name, path in libraries.items():
        (folder / name).symlink_to(path)
    return folder


def _wanted(prepared: Prepared, wheel: BuiltWheel) -> dict[str, Path]:
    if not prepared.tools.toolkit:
        return {}
    needed = {name for binary in wheel.binaries for name in binary.needed} - {b.file_name for b in wheel.binaries}
    folder = prepared.wrappers.home
    offered = home.run_time_libraries(folder, prepared.workspace.sites)
    stubs = {name: folder / "lib64" / "stubs" / stub for name, stub in home.DRIVER_STUBS.items()}
    lacking = {name for name in needed & {*offered, *stubs} if not gpus.can_load(name)}
    wanted = {name: path for name, path in stubs.items() if name in lacking and path.exists()}
    if lacking - stubs.keys():  # one library may need the others
        return offered | wanted
    return wanted
