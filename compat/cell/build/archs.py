"""Whether binaries hold the GPU archs that the cell asked for, and if not, what went wrong."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from compat.binary import Binary
from compat.cell.build.tools import Tools
from compat.judge.attempt import Defect, Flaw, Obstacle
from compat.matrix.cells import Cell
from compat.toolchain.wrappers import Call

_ARCH_FLAG = re.compile(r"--?(gencode|generate-code|arch|gpu-architecture|options-file)\b")


def held_by(binaries: Iterable[Binary]) -> tuple[str, ...]:
    return tuple(sorted({arch for binary in binaries for arch in binary.archs}))


def shortfall(cell: Cell, own: Sequence[Binary], calls: Sequence[Call], tools: Tools) -> Flaw | Obstacle | None:
    """Returns what is wrong with the archs of the binaries that these compiles made, or None if nothing is."""
    for binary in own:
        if binary.archs_error:
            message = f"cannot read the archs of {binary.name}: {binary.archs_error}"
            return Obstacle("archs-unreadable", message, "Build without compressed bundles.", binary.name)
    built = held_by(own)
    missing = cell.target.missing_from(built)
    strays = [arch for arch in built if not {arch, arch.replace("compute", "sm")} & set(cell.target.archs)]
    unflagged = list(filter(_has_no_arch_flag, calls))
    if unflagged and (missing or strays):
        return _list_ignored(cell, unflagged[0], strays)
    if not missing:
        return None
    if built:
        remedy = "Pass {cuda_archs}, {torch_archs} or {rocm_archs} to the project's own arch variable in `env`."
        error = f"the wheel lacks {', '.join(missing)}; it has {', '.join(built)}"
        return Flaw(Defect.ARCH_MISSING, error, remedy, missing[0])
    if cell.framework.toolkit_file and not tools.built_with.get("hip" if cell.target.is_rocm else "cuda"):
        message = f"no GPU code was built, and this {cell.framework.name} is not a build for {cell.target}"
        return Obstacle("wrong-framework-build", message, "Point `index` at the framework's builds for this GPU.")
    remedy = "The build skipped its GPU code. Set the project's force-build variable in `env`."
    return Flaw(Defect.GPU_BUILD_SKIPPED, f"the wheel has no GPU code; {cell.target} was asked for", remedy, missing[0])


def _has_no_arch_flag(call: Call) -> bool:
    is_for_device = call.name == "nvcc" and any(source.endswith((".cu", ".hip")) for source in call.sources)
    return is_for_device and not any(map(_ARCH_FLAG.match, call.command))


def _list_ignored(cell: Cell, call: Call, strays: Sequence[str]) -> Flaw:
    source = Path(call.sources[0]).name
    error = f"{source} was compiled with no arch flag: {', '.join(strays)} built, {cell.target} asked"
    culprits = [word for word in call.command[1:] if "arch" in word and word.startswith("-")]
    remedy = "Pass the arch list on to nvcc."
    if culprits:
        remedy = f'torch drops the arch list when an nvcc flag holds "arch"; take {culprits[0]} out of them.'
    return Flaw(Defect.ARCH_LIST_IGNORED, error, remedy, str(cell.target))
