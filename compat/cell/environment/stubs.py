"""Wheels that stand for NVIDIA's: the same headers, and a stub for each library."""

import os
import re
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compat.binary import Binary, Symbol
from compat.cell.resolve.lock import Lock
from compat.frameworks import Framework
from compat.index import Index, Wheel, http
from compat.results.model import Cause
from compat.system import background, cache, process
from compat.system.errors import Unavailable
from compat.toolchain import host

CALLED = ".called"
"""Ends the name of the file that a stub leaves beside itself."""
_VERSION = 1
_LIBRARY = re.compile(r"\.so(\.\d+)*$")
_CODE = re.compile(r"\.(so(\.\d+)*|a|bc)$|\.dist-info/RECORD$")
_SOURCE = f"""\
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static void stub(void) {{
  Dl_info own;
  char mark[8192];
  dladdr((void *)stub, &own);
  snprintf(mark, sizeof mark, "%s{CALLED}", realpath(own.dli_fname, 0));
  open(mark, O_CREAT | O_WRONLY, 0666);
  fprintf(stderr, "compat: the stub for %s was called\\n", own.dli_fname);
  _exit(70);
}}
"""


class Stubs:
    """Those of one lock. Their headers start to download at once, if they are not kept."""

    def __init__(self, framework: Framework, lock: Lock, index: Index) -> None:
        self._framework = framework
        self._client = index.client
        files = lock.downloads
        self._wheels = {name: Wheel(files[name], index.client) for name in lock.stubbed}
        askers = [n for n in files if n == framework.name or (n.startswith("nvidia-") and n not in lock.stubbed)]
        key = cache.key(_VERSION, lock.versions.get(framework.name), [files[name].key for name in sorted(askers)])
        self.paths = {name: w.folder / f"stub-{w.key}-{key}" / w.file.name for name, w in self._wheels.items()}
        self._lacking = [wheel for name, wheel in self._wheels.items() if not zipfile.is_zipfile(self.paths[name])]
        self._headers = background.start(self._fetch) if self._lacking else None

    @property
    def are_made(self) -> bool:
        return not self._lacking

    def _fetch(self) -> list[Path]:
        try:
            self._client.size(self._lacking[0].file.url)
            if not self._client.ignores_ranges:
                with ThreadPoolExecutor(http.CONNECTIONS) as pool:
                    return list(pool.map(_all_but_code, self._lacking))
        except Unavailable as error:  # uv may have the whole wheels in its cache
            raise Unavailable(Cause.NO_STUBS, str(error)) from None
        raise Unavailable(Cause.NO_STUBS, "the index serves no ranges, so no header can be had without its library")

    def make(self, site: Path, env: Mapping[str, str]) -> None:
        """Takes the symbols from the libraries in `site`, where all else is installed."""
        compilers = host.on_machine(env)
        if not compilers:
            raise Unavailable(Cause.NO_STUBS, "this machine has no compiler")
        asking = list(_libraries(site, [self._framework.libraries, "nvidia/*/lib/*.so*"]))

        def make_one(wheel: Wheel, headers: Path) -> None:
            path = next(path for path in self.paths.values() if path.name == wheel.file.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                _assemble(wheel, headers, asking, compilers.cc, Path(scratch)).replace(path)

        assert self._headers
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(make_one, self._lacking, self._headers.result()))
        self._lacking = []


def _assemble(wheel: Wheel, headers: Path, asking: Sequence[Binary], compiler: Sequence[str], scratch: Path) -> Path:
    """Returns the wheel with its own headers, and a stub for each library."""
    path = scratch / "wheel"
    with zipfile.ZipFile(path, "w") as made:
        for member in wheel.members:
            if _LIBRARY.search(member):
                name = member.rpartition("/")[2]
                made.write(_stub(name, _asked_of(name, asking), compiler, scratch), member)
            elif (headers / member).is_file():
                made.write(headers / member, member)
        record = next(member for member in wheel.members if member.endswith(".dist-info/RECORD"))
        made.writestr(record, "".join(f"{name},,\n" for name in [*made.namelist(), record]))
    return path


def _all_but_code(wheel: Wheel) -> Path:
    folder = wheel.folder / f"texts-{wheel.key}"
    with cache.locked(folder):
        wheel.unpack([name for name in wheel.members if not _CODE.search(name)], folder)
    return folder


def _libraries(site: Path, globs: Sequence[str]) -> Iterator[Binary]:
    for path in (path for pattern in globs for path in sorted(site.glob(pattern))):
        try:
            yield Binary.read(path, path.name, symbols_only=True)
        except ValueError:
            continue


def _asked_of(library: str, asking: Sequence[Binary]) -> set[Symbol]:
    """Returns the symbols that these need of a library. Those without a version, as NCCL's are, go by their names."""
    stem = re.split(r"[._-]", library.removeprefix("lib"))[0].lower()
    asked = set()
    for symbol in (symbol for binary in asking if library in binary.needed for symbol in binary.undefined):
        if symbol.library:
            is_its = symbol.library == library
        else:
            is_its = stem in symbol.name.lower() and not any(symbol.name in other.defined for other in asking)
        if is_its:
            asked.add(symbol)
    return asked


def _stub(name: str, symbols: set[Symbol], compiler: Sequence[str], folder: Path) -> Path:
    versions = {symbol.name: symbol.version for symbol in symbols if re.fullmatch(r"\w+", symbol.name, re.ASCII)}
    aliases = (f'void s{n}(void) __asm__("{s}") __attribute__((alias("stub")));\n' for n, s in enumerate(versions))
    source = folder / "stub.c"
    source.write_text(_SOURCE + "".join(aliases))
    argv = [*compiler, "-shared", "-fPIC", "-w", str(source), "-ldl", f"-Wl,-soname,{name}", "-o", str(folder / name)]
    named = sorted(set(filter(None, versions.values())))
    if named:
        blocks = (f"{one} {{ {' '.join(f'{s};' for s in versions if versions[s] == one)} }};\n" for one in named)
        script = folder / "versions"
        script.write_text("".join(blocks))
        argv += ["-Xlinker", f"--version-script={script}"]
    done = process.capture(argv, cwd=folder)
    if done.code:
        raise Unavailable(Cause.NO_STUBS, f"the stub for {name} does not compile: {done.err.strip()[-300:]}")
    return folder / name
