"""`compat init`."""

import shlex
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from compat.cli import output, selection
from compat.commands import init as scaffold
from compat.commands import origin
from compat.results import model
from compat.results.model import Exit
from compat.system.paths import relative


def run(args: Namespace) -> int:
    done = scaffold.init(selection.matrix_path(args).absolute(), args.names)
    lines = [*(f"wrote {name}" for name in done.written), *(f"kept {name} as it is" for name in done.kept)]
    if "noxfile.py" in done.written and "file:" in (origin.source() or ""):
        lines.append("note: compat was installed from a path; for other machines, name a git URL in noxfile.py")
    lines += done.advice
    noxfile = relative(selection.matrix_path(args).absolute().with_name("noxfile.py"), Path.cwd())
    where = [] if noxfile == "noxfile.py" else ["-f", noxfile]
    matrix = relative(selection.matrix_path(args).absolute(), Path.cwd())
    named = [] if matrix == "matrix.toml" else ["--matrix", matrix]
    if done.sessions:
        lines.append(f"Next: {shlex.join(['compat', 'scan', *named])}  # seconds, and installs nothing")
        lines.append(f"Then: {shlex.join(['nox', *where, '-s', *done.sessions])}")
    output.result(args, {"format": model.FORMAT, **asdict(done)}, lambda: "\n".join(lines) + "\n")
    return Exit.OK
