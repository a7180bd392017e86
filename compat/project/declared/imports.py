"""Whether a project imports a framework at all."""

import re

from compat.frameworks import Framework
from compat.project import folders
from compat.project.own import OwnFiles
from compat.results.model import Place


def first(framework: Framework, own: OwnFiles, *, indented: bool = False) -> Place | None:
    """Returns an import at the top level of a shipped file, or an indented one, which is optional or late."""
    module = framework.module.encode()
    start = rb"[ \t]+" if indented else rb"(?:\xef\xbb\xbf)?"
    statement = re.compile(rb"(?m)^%b(?:from|import(?: [\w.]+(?: as \w+)?,)*) %b\b(?!-)" % (start, re.escape(module)))
    for name in sorted(own.python, key=lambda name: (name.count("/"), name)):
        data = folders.content(own.project / name)
        if module not in data:
            continue
        for found in statement.finditer(data):
            is_in_a_docstring = data.count(b'"""', 0, found.start()) % 2
            if not is_in_a_docstring:
                return Place(name, data.count(b"\n", 0, found.start()) + 1)
    return None
