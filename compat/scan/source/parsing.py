"""Parses a project's Python files, on every core if there are many, and keeps the result for those that stay the same.

Run as a program, it parses the files in each list that it is given, and prints a line after each list.
"""

import contextlib
import hashlib
import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec

from compat.history.api import READER
from compat.project import folders
from compat.scan.source import statements
from compat.scan.source.mentions import FileUses
from compat.system import cache, collector, process, recursion
from compat.system.errors import UsageError
from compat.system.textfile import TextFile, parse_python, write_atomically

Parsed = dict[str, FileUses | None]
"""By file; None for one that cannot be parsed."""
_BYTES_PER_PROCESS = 2**21
_BYTES_PER_BATCH = 2**20
_MAX_PROCESSES = 8


def parse(
    folder: Path, modules: Mapping[str, str], on_batch: Callable[[Parsed], None], original: Path, part: str = ""
) -> Parsed:
    """`modules` has the name of the module in each file.

    `on_batch` gets what other processes have parsed, while they go on with the rest. A copy of a folder takes what is
    kept for the `original`, and keeps nothing. Each `part` of a folder is kept by itself.
    """
    path = cache.area("releases") / "sources" / f"{cache.key(str(original), part, READER)}.msgpack"
    keys = {name: f"{name} {module} {_digest(folder / name)}" for name, module in modules.items()}
    kept = _load(path)
    fresh = _on_every_core(folder, {name: modules[name] for name, key in keys.items() if key not in kept}, on_batch)
    found = {name: fresh[name] if name in fresh else kept[key] for name, key in keys.items()}
    if fresh and folder == original:
        write_atomically(path, msgspec.msgpack.encode({keys[name]: one for name, one in found.items()}))
    return found


def _digest(path: Path) -> str:
    return hashlib.sha256(folders.content(path)).hexdigest()


def _load(path: Path) -> Parsed:
    with contextlib.suppress(OSError, ValueError, msgspec.DecodeError, RecursionError):
        return msgspec.msgpack.decode(path.read_bytes(), type=Parsed)
    return {}


def _on_every_core(folder: Path, modules: Mapping[str, str], on_batch: Callable[[Parsed], None]) -> Parsed:
    sizes = {name: (folder / name).stat().st_size for name in modules}
    count = min(sum(sizes.values()) // _BYTES_PER_PROCESS, os.cpu_count() or 1, _MAX_PROCESSES)
    if count < 2:
        return _each(folder, modules)
    largest_first = sorted(modules, key=sizes.__getitem__, reverse=True)
    batches = count * max(sum(sizes.values()) // _BYTES_PER_BATCH // count, 1)
    found: Parsed = {}
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as running:
        lists = [Path(scratch, str(number)) for number in range(batches)]
        for number, path in enumerate(lists):
            path.write_bytes(msgspec.msgpack.encode({name: modules[name] for name in largest_first[number::batches]}))
        program: process.Argv = [sys.executable, "-m", __name__, folder]
        commands = [[*program, *lists[number::count]] for number in range(count)]
        children = [
            running.enter_context(process.started(argv, cwd=Path(scratch), stderr=subprocess.DEVNULL))
            for argv in commands
        ]
        for path, child in zip(lists, itertools.cycle(children)):
            if child.stdout and child.stdout.readline():
                on_batch(batch := _load(path.with_suffix(".parsed")))
                found |= batch
    return found | _each(folder, {name: module for name, module in modules.items() if name not in found})


def _each(folder: Path, modules: Mapping[str, str]) -> Parsed:
    found: Parsed = dict.fromkeys(modules)
    for name, module in modules.items():
        package = module if name.endswith("__init__.py") else module.rpartition(".")[0]
        with contextlib.suppress(UsageError, RecursionError), recursion.deep():
            file = TextFile.read(folder / name)
            found[name] = statements.read(parse_python(file), file.text, module, package)
    return found


if __name__ == "__main__":
    with collector.paused():
        for listed in map(Path, sys.argv[2:]):
            parsed = _each(Path(sys.argv[1]), msgspec.msgpack.decode(listed.read_bytes()))
            listed.with_suffix(".parsed").write_bytes(msgspec.msgpack.encode(parsed))
            os.write(sys.stdout.fileno(), b"\n")
