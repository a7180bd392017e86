"""Tells output that a user saved beside the project, as with `compat verify > log.txt`, from the project's files."""

import contextlib
import os
import re
from collections.abc import Collection
from pathlib import Path

from compat.project import folders
from compat.project.declared import discover
from compat.project.layout.modules import strings, table
from compat.project.own import OwnFiles
from compat.system.errors import UsageError
from compat.system.tomlfile import TomlFile

_LIKE_OUTPUT = re.compile(r"(?i)(?!.*(constraints|version)).+\.(json|log|txt|out|err|xml|html|md)")
_BUILD_FILE = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|MANIFEST\.in|CMakeLists\.txt|meson(\.build|_options\.txt)|Makefile|Cargo\.toml"
    r"|.*\.cmake"
)
_RESULT = re.compile(rb'\s*(\{\s*"format":\s*\d|\Z)')


def outputs(matrix: Path, files: Collection[Path], untracked: Collection[Path]) -> set[Path]:
    """Returns those of the `untracked` that look like output, and that nothing among the source's `files` reads."""
    found = {path for path in untracked if _LIKE_OUTPUT.fullmatch(path.name) and not _is_read_by_name(path)}
    # The shell makes the file before compat writes to it, and many a module has "results.json" among its strings.
    results = {path for path in found if path.suffix == ".json" and _RESULT.match(_start(path))}
    found -= results
    if not found:
        return results

    readers = {matrix, *filter(_is_read_by_name, files), *_declared_in(matrix)}
    tops = {path.parent for path in found}
    for folder in tops:
        # An ignored file, such as a generated module, is not on every machine.
        readers.update(path for file in OwnFiles(folder).python if (path := folder / file) in files)
    readers.update(path for path in files if path.parent.name == "requirements" and path.parent not in tops)
    found -= readers
    pending = [path for path in readers if not discover.is_guide(path.name)]
    while pending and found:
        text = folders.content(pending.pop())
        named = {path for path in found if _names(text, path)}
        found -= named
        pending += [path for path in named if path.suffix == ".txt"]  # which may include others, with `-r`
    return found | results


def _is_read_by_name(path: Path) -> bool:
    return bool(_BUILD_FILE.fullmatch(path.name)) or discover.may_declare(path.name)


def _start(path: Path) -> bytes:
    with contextlib.suppress(OSError), path.open("rb") as stream:
        return stream.read(64)
    return b""


def _names(text: bytes, path: Path) -> bool:
    name = os.fsencode(path.name)
    return name in text and bool(re.search(rb"(?:(?<![\w.-])|(?<=-[rc]))%b(?!\w)" % re.escape(name), text))


def _declared_in(matrix: Path) -> list[Path]:
    try:
        tables = table(TomlFile.read(matrix).data, "framework")
    except UsageError:
        return []
    globs = [glob for name in tables for glob in strings(table(tables, name).get("declared-in"))]
    return [path for glob in globs for path in discover.matching(matrix.parent, glob)]
