"""From the dead guards under the declared floors to the new text of each file."""

import os
import symtable
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import libcst as cst

from compat import frameworks
from compat.commands.fix.edits import Rewrite
from compat.commands.fix.guards.blocks import parsed
from compat.commands.fix.guards.branches import Branches
from compat.commands.fix.guards.imports import with_imports_together
from compat.commands.fix.guards.unused import Unused
from compat.commands.fix.guards.usage import Usage
from compat.commands.scan import guards as listing
from compat.history.releases import History
from compat.matrix import bounds, indexes
from compat.matrix.config import Matrix
from compat.project import folders
from compat.project.declared import Bound
from compat.scan import Source, dead
from compat.system import recursion, textfile
from compat.system.errors import UsageError
from compat.system.progress import Progress
from compat.system.textfile import TextFile

_CANNOT = "its file would lose its layout, or no longer compile"


def without_guards(matrix: Matrix, names: Sequence[str], raised: Rewrite, progress: Progress) -> Rewrite:
    """Returns the rewrite with the guards gone that are dead under the floors which it leaves declared."""
    with textfile.supposing({path: new for path, (_, new) in raised.files.items()}), recursion.deep():
        by_project: dict[Path, dict[str, Bound]] = {}
        for name in names:
            if (bound := bounds.bound(matrix, name)).floor:
                by_project.setdefault(matrix.settings(name).project, {})[name] = bound
        if not by_project:
            raise UsageError("no floor is declared, so no guard is dead. Declare one, as in `torch>=2.4`")
        files, guards = dict(raised.files), list(raised.guards)
        for project, declared in by_project.items():
            removals, texts = _of_project(matrix, dead.Files(Source.of(project)), declared, progress)
            guards += listing.shown((one.as_listed() for one in removals), project, matrix.root)
            for name, text in texts.items():
                file, path = TextFile.read(project / name), Path(os.path.realpath(project / name))
                old, _ = files.get(path, (file.data, b""))
                files[path] = old, file.encode(text)
    return replace(raised, files=files, guards=tuple(guards))


def _of_project(
    matrix: Matrix, files: dead.Files, declared: dict[str, Bound], progress: Progress
) -> tuple[list[dead.Removal], dict[str, str]]:
    removals: list[dead.Removal] = []
    texts: dict[str, str] = {}
    flags: list[dead.Flag] = []
    for name, bound in declared.items():
        progress(f"reading releases of {name}")
        framework = frameworks.get(name)
        history = History(indexes.of(framework, matrix.settings(name), matrix.root), framework)
        with dead.surveyed(history, files, bound) as survey:
            found = survey.under(survey.floor)
            flags += survey.flags
            for file, directives in survey.natives.items():
                if going := _going(found, file):
                    texts[file] = directives.without(going)
        removals += found
    progress("removing guards")
    modules = {module for name in declared for module in frameworks.get(name).modules}
    in_python, refused = _in_python(files, removals, flags, modules)
    removals = [replace(one, stays=_CANNOT) if one.guard in refused else one for one in removals]
    return removals, texts | in_python


def _going(removals: Sequence[dead.Removal], file: str) -> list[dead.Guard]:
    return [one.guard for one in removals if one.guard.file == file and not one.stays]


def _in_python(
    files: dead.Files, removals: Sequence[dead.Removal], flags: Sequence[dead.Flag], modules: set[str]
) -> tuple[dict[str, str], set[dead.Guard]]:
    """Returns the texts that change, and the guards that have to be left after all."""
    folder, readable = files.source.folder, files.source.files
    old = {file: folders.content(folder / file).decode(errors="replace") for file in files.source.modules}
    old |= {file: TextFile.read(folder / file).raw for file in readable}
    before, now = Usage(old, files.source.modules), Usage(new := dict(old), files.source.modules)
    refused: set[dead.Guard] = set()
    for file in dict.fromkeys(one.guard.file for one in removals if one.guard.file in old and not one.stays):
        going = _going(removals, file)
        text = _folded(old[file], going, modules)
        if text is None:
            refused |= {guard for guard in going if _folded(old[file], [guard], modules) is None}
            text = _folded(old[file], [guard for guard in going if guard not in refused], modules)
        if text is None:
            refused.update(going)
        else:
            new[file] = text
    unused = Unused(files, flags, modules, before, now)
    holders = {flag.file for flag in flags}
    while True:
        candidates = sorted(holders | {file for file in old if new[file] != old[file]})
        shorter = {file: text for file in candidates if (text := unused.dropped_from(file)) != new[file]}
        if not shorter:
            return {file: unused.with_kept_imports_marked(file) for file in old if new[file] != old[file]}, refused
        new |= shorter


def _folded(text: str, guards: Sequence[dead.Guard], modules: set[str]) -> str | None:
    if not (module := parsed(text)):
        return None
    try:
        edited = Branches(guards, text, module.default_indent).edited(module)
    except cst.CSTValidationError:
        return None
    code = with_imports_together(module, edited, modules).code
    return code if parsed(code) and _compiles(code) >= _compiles(text) else None


def _compiles(text: str) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            symtable.symtable(text, "", "exec")
    except (SyntaxError, ValueError):
        return False
    return True
