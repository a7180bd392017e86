"""A script that stands in front of every compiler: launcher.py CONFIG NAME ARGUMENT...

It holds one of the machine's job slots while the compiler runs, sends compiles through sccache, and
records what was compiled and linked. It runs once for each compile, so it imports only the standard library.
"""

import contextlib
import itertools
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

_SOURCE = re.compile(r"[^-].*\.(c|cc|cpp|cxx|c\+\+|C|cu|hip|f|f90|F90|S)$")
_PROBE = re.compile(r"CMakeScratch|CMakeTmp|CompilerId|meson-private")
_SOURCE_ERROR = re.compile(rb"(:\d+|\(\d+\)): (fatal |catastrophic )?error")
_STARVED = re.compile(rb"Killed signal|signal:? 9\b|[Oo]ut of memory|memory exhausted|No space left")
_GCC_PARTS = ("cc1", "cc1plus", "collect2")
_HOST_FLAGS = ("-ccbin", "--compiler-bindir")
# torch passes the long forms, which sccache 0.11 takes for input files.
_SHORT = {"--generate-dependencies-with-compile": "-MD", "--dependency-output": "-MF"}
_HELD = "COMPAT_HOLDS_SLOT"


def _expanded(arguments: list[str]) -> list[str]:
    """Returns the arguments, with the response files that long link lines use read in."""
    found = []
    for argument in arguments:
        if argument.startswith("@") and os.path.isfile(argument[1:]):
            with open(argument[1:], errors="surrogateescape") as stream:
                found += [word.strip("\"'") for word in stream.read().split()]
        else:
            found.append(argument)
    return found


def _try_lock(descriptor: int) -> bool:
    import fcntl  # here, since compat imports this module on Windows too

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextlib.contextmanager
def slot(folder: str, jobs: int, waiting: Callable[[], object]) -> Iterator[None]:
    """Holds one of the machine's job slots, which children do not inherit. `waiting` is called until one is free."""
    import fcntl

    names = [f"queue-{jobs}", *(f"slot-{number}" for number in range(min(jobs, 512)))]
    queue, *slots = (os.open(os.path.join(folder, name), os.O_CREAT | os.O_RDWR, 0o666) for name in names)
    try:
        # Only the head of the queue may take one, or a build that starts its next compile at once would starve others.
        while not (_try_lock(queue) and any(map(_try_lock, slots))):
            waiting()
            time.sleep(0.04)
        fcntl.flock(queue, fcntl.LOCK_UN)
        yield
    finally:
        for descriptor in (queue, *slots):
            os.close(descriptor)


def _real_host(arguments: list[str], config: dict[str, Any]) -> list[str]:
    """nvcc must call a real compiler: a wrapped one would wait for the slot that nvcc holds."""
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith(_HOST_FLAGS) else [word])]
    at = next((index + 1 for index, word in enumerate(words[:-1]) if word in _HOST_FLAGS), None)
    if at is None:
        return ["-ccbin", config["tools"]["c++"][0], *words]
    if os.path.dirname(words[at]) == config["bin"]:
        words[at] = config["tools"][os.path.basename(words[at])][0]
    return words


def _replaced(text: str, paths: list[str], by: str) -> str:
    """Only where a path starts: a build puts the object of /a/b.cpp in temp/a/b.o."""
    start = r"""((?:^|[\s:=,;"'@])(?:-[\w-]+)?)"""
    return re.sub(rf"{start}(?:{'|'.join(map(re.escape, paths))})(?![\w.-])", lambda found: found[1] + by, text)


def _through_sccache(
    command: list[str], listing: str, config: dict[str, Any], env: dict[str, str]
) -> tuple[int, str | None]:
    """Returns the exit code, and why sccache had to be left out, if it had.

    sccache sees the workspace by its alias, and the build sees no alias in what comes back.
    """
    spellings, alias = config["spellings"], config["alias"]
    # gcc takes the folder that it writes into debug information from PWD.
    seen = {**env, "PWD": os.getcwd(), "COMPAT_TOOLKIT": config["toolkit"]}
    seen = {name: _replaced(value, spellings, alias) for name, value in seen.items()} | config["sccache_env"]
    argv = [config["sccache"], *(_replaced(word, spellings, alias) for word in command)]
    done = subprocess.run(argv, env=seen, capture_output=True)
    old, new = os.fsencode(f"{alias}/"), os.fsencode(f"{spellings[0]}/")
    done.stdout, done.stderr = done.stdout.replace(old, new), done.stderr.replace(old, new)
    with contextlib.suppress(OSError), open(listing, "r+b") as stream:
        listed = stream.read().replace(old, new.replace(b" ", b"\\ "))
        stream.seek(0)
        stream.write(listed)
        stream.truncate()
    said = done.stderr + done.stdout
    its_own_fault = b"sccache: error" in said or not _SOURCE_ERROR.search(said)
    if done.returncode and its_own_fault and not _STARVED.search(said):
        code = subprocess.call(command, env=env)
        why = " ".join(said.decode(errors="replace").split())[:200] or f"exit status {done.returncode}"
        return code, None if code else why
    sys.stdout.buffer.write(done.stdout)
    sys.stderr.buffer.write(done.stderr)
    return done.returncode, None


def _check_syntax(record: dict[str, Any], flags: list[str], env: dict[str, str]) -> int:
    """Checks the sources and leaves the output empty, for a framework that has headers and no libraries."""
    code = subprocess.call([*record["command"], *flags], env=env) if record["sources"] else 0
    if record["output"] and not code:
        open(record["output"], "w").close()
    return code


def _value_of(flag: str, words: list[str]) -> str:
    return next((after for word, after in itertools.pairwise(words) if word == flag), "")


@contextlib.contextmanager
def _headers_noted(words: list[str], output: str) -> Iterator[tuple[str, list[str]]]:
    """Yields the file in which the compiler will list what it includes, and the flags that ask it to.

    sccache starts its compilers without LD_PRELOAD, and so without the library that notes what a build reads. This
    process has that library, so it asks after each listed file itself.
    """
    listing, flags = _value_of("-MF", words), []
    if not listing and {"-MD", "-MMD"} & set(words):
        listing = f"{os.path.splitext(output)[0]}.d"
    if not listing:
        listing = f"{output}.compat.d"
        flags = ["-MD", "-MF", listing]
    yield listing, flags
    with contextlib.suppress(OSError):
        with open(listing, errors="surrogateescape") as stream:
            for word in re.findall(r"(?:\\ |[^\s\\])+", stream.read()):
                os.path.exists(word.replace("\\ ", " "))
        if flags:
            os.unlink(listing)


def _keep(output: str, copy: str) -> None:
    try:
        os.link(output, copy)
    except OSError:
        import shutil

        shutil.copyfile(output, copy)


def main(held: contextlib.ExitStack, config_path: str, name: str, *given: str) -> int:
    with open(config_path) as stream:
        config = json.load(stream)
    env = dict(os.environ)
    for variable in ("PATH", "COMPILER_PATH"):
        kept = [part for part in env.pop(variable, "").split(":") if part and part.rstrip("/") not in config["hidden"]]
        if kept:
            env[variable] = ":".join(kept)
    if name in _GCC_PARTS:
        # A build that names gcc by its full path goes round the wrappers; gcc still finds these by COMPILER_PATH.
        ask = [env.get("COLLECT_GCC", "gcc"), f"-print-prog-name={name}"]
        real = [subprocess.run(ask, env=env, capture_output=True, text=True).stdout.strip()]
    else:
        real = config["tools"][name]
    arguments = _real_host([_SHORT.get(word, word) for word in given], config) if name == "nvcc" else list(given)
    command, words = [*real, *arguments], _expanded(arguments)
    output = _value_of("-o", words)
    sources = [os.path.abspath(word) for word in words if _SOURCE.match(word) and os.path.isfile(word)]
    if not (sources or output) or _HELD in env:
        os.execvpe(command[0], command, env)
    stem = os.path.join(config["records"], f"{time.time_ns()}-{os.getpid()}")
    # Tools without a dependency file of their own would compile everything again after a retry.
    if [command, os.getcwd()] in config["done"] and os.path.isfile(output) and "-MF" not in words:
        return 0
    held.enter_context(slot(config["slots"], config["jobs"], lambda: open(f"{stem}.waiting", "w").close()))
    with contextlib.suppress(FileNotFoundError):
        os.unlink(f"{stem}.waiting")
    env[_HELD] = "1"
    is_probe = bool(_PROBE.search(" ".join([os.getcwd(), *sources])))
    is_one_compile = "-c" in words and len(sources) == 1 and output and not output.startswith("/dev/")
    is_fortran = name.endswith("gfortran") or any(source.lower().endswith((".f", ".f90")) for source in sources)
    lists_its_own_way = any(word.startswith("-Wp,-M") for word in words)
    cacheable = config["sccache"] and is_one_compile and not (name in _GCC_PARTS or is_fortran or lists_its_own_way)
    record = {"name": name, "command": command, "cwd": os.getcwd(), "sources": sources, "output": output}
    with open(f"{stem}.running", "w") as stream:
        json.dump(record, stream)
    lacks_libraries = config["headers_only"] and any(config["headers_only"] in word for word in words)
    if lacks_libraries and ("-c" in words or "-shared" in words) and name not in _GCC_PARTS:
        code, bypassed = _check_syntax(record, config["syntax_only"], env), None
    elif cacheable and not is_probe and not re.match(config["uncached"], sources[0]):
        with _headers_noted(words, output) as (listing, flags):
            code, bypassed = _through_sccache([*command, *flags], listing, config, env)
    else:
        code, bypassed = subprocess.call(command, env=env), None
    os.unlink(f"{stem}.running")
    if code < 0:
        sys.stderr.write(f"compat: {name} ended with signal {-code} (a compiler)\n")
    if not is_probe:
        if not code and ("-shared" in words or "--shared" in words) and os.path.isfile(output or "a.out"):
            _keep(output or "a.out", f"{stem}.so")
        with open(f"{stem}.json", "w") as stream:
            json.dump({**record, "code": code, "bypassed": bypassed}, stream)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    with contextlib.ExitStack() as until_exit:
        sys.exit(main(until_exit, *sys.argv[1:]))
