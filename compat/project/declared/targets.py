"""The release that a build names in a macro such as TORCH_TARGET_VERSION."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.specifiers import SpecifierSet

from compat.frameworks import Framework
from compat.project.declared.declaration import Declaration, Kind
from compat.system.errors import UsageError
from compat.system.textfile import TextFile

_MAY_SET_IT = re.compile(
    r"(^|/)(setup\.(py|cfg)|pyproject\.toml|CMakeLists\.txt|meson\.build|Makefile|BUILD(\.bazel)?|[^/]*build[^/]*\.py)$"
    r"|(^|/)(build_tools|_?build\w*)/.*\.py$|\.(cmake|bzl|h|hpp|cuh|cc|cpp|cu)$"
)
_TO_VALUE = r"""["']?\s*[=,:]?\s*(?:f?["']\s*\+?\s*)?"""
_HEX = re.compile(r"\(*0[xX]([0-9a-fA-F_']{15,})")
_SHIFTED = re.compile(r"[^\n<]*?(\d+)(?:U?L*)\)*\s*<<\s*56[^\n<]*?(\d+)(?:U?L*)\)*\s*<<\s*48")
_NAMED = re.compile(r"[A-Z]+_VERSION_(\d+)_(\d+)_\d+")
_VARIABLE = re.compile(r"\$?\{?([A-Za-z_]\w*)")


def read(framework: Framework, project: Path, files: Sequence[str]) -> Iterator[Declaration]:
    macro = framework.target_macro
    for path in (project / name for name in files if macro and _MAY_SET_IT.search(name)):
        with contextlib.suppress(OSError, UsageError):
            if os.path.isfile(path) and macro.encode() in path.read_bytes():
                yield from _in_file(framework, TextFile.read(path))


def _in_file(framework: Framework, file: TextFile) -> Iterator[Declaration]:
    is_native = file.path.suffix in (".h", ".hpp", ".cuh", ".cc", ".cpp", ".cu")
    comment = r"//.*|(?s:/\*.*?\*/)" if is_native else r"(?m)(^|\s)#.*"
    text = re.sub(comment, lambda found: re.sub(r"[^\n]", " ", found[0]), file.text)
    before = r"#\s*define\s+" if is_native else r"(?:(?<!\w)|(?<=[-/]D))"
    seen = set()
    for use in re.finditer(rf"{before}{framework.target_macro}\b{_TO_VALUE}", text):
        places = [use.end()]
        if variable := _VARIABLE.match(text, use.end()):
            assigned = rf"(?:set\(\s*|#\s*define\s+|^\s*){variable[1]}\b(?:: *\w+)?{_TO_VALUE}"
            places += [found.end() for found in re.finditer(assigned, text, re.MULTILINE)]
        for at in places:
            if (release := _release(text, at)) and at not in seen:
                seen.add(at)
                place, bound = (file.path, file.line_at(at)), f">={release}"
                yield Declaration(*place, Kind.TARGET, framework.name, bound, release, ">=", SpecifierSet(bound))


def _release(text: str, at: int) -> str | None:
    """The major version is the top byte, and the minor the next."""
    if found := _HEX.match(text, at):
        number = int(re.sub("[_']", "", found[1]), 16)
        return f"{number >> 56}.{number >> 48 & 255}"
    found = _NAMED.match(text, at) or _SHIFTED.match(text, at)
    return f"{found[1]}.{found[2]}" if found else None
