"""Whose fault a failure is, is decided in compat/judge and nowhere else."""

import ast
from pathlib import Path

import compat

ROOT = Path(compat.__file__).parent


def test_no_other_package_names_a_blame():
    naming = set()
    for path in ROOT.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "Blame":
                naming.add(path.relative_to(ROOT).as_posix())
    # The one marks a cell that never ran as "could not tell", and the other shows a blame.
    assert {name for name in naming if not name.startswith("judge/")} == {"results/model.py", "report/marks.py"}
