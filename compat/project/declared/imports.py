"""Whether a project imports a framework at all."""

import re
from pathlib import Path

from compat.frameworks import Framework
from compat.project import tree
from compat.results.model import Place
from compat.system import watched


def first(framework: Framework, project: Path, *, indented: bool = False) -> Place | None:
    """Returns an import at the top level of a shipped file, or an indented one, which is optional or late."""
    module = framework.module.encode()
    start = rb"[ \t]+" if indented else rb"(?:\xef\xbb\xbf)?"
    statement = re.compile(rb"(?m)^%b(?:from|import(?: [\w.]+(?: as \w+)?,)*) %b\b(?!-)" % (start, re.escape(module)))
    for name in tree.walk(project, own_only=True):
        if (
            name.endswith(".py")
            and not re.search(r"(^|/)(test_|conftest|noxfile)", name)
            and watched.is_file(project / name)
        ):
            data = (project / name).read_bytes()
            for found in statement.finditer(data) if module in data else ():
                if not data.count(b'"""', 0, found.start()) % 2:
                    return Place(name, data.count(b"\n", 0, found.start()) + 1)
    return None
