"""What the digest of a source covers, and the copy of a folder."""

import subprocess

import pytest
from support.project import Project

from compat.project import tree
from compat.project.tree import Tree

DYNAMIC = '[tool.setuptools.dynamic]\ndependencies = {file = "deps.txt"}'
READERS = {
    "requirement.txt": {},
    "reqs.txt": {},
    "README.md": {},
    "CMakeLists.txt": {},
    "deps.txt": {"pyproject.toml": DYNAMIC},
    "base.txt": {"pyproject.toml": DYNAMIC, "deps.txt": "-r base.txt"},
    "pins.txt": {"requirements/cpu.txt": "-r ../pins.txt"},
    "needs.json": {"setup.py": "from tools import read", "tools/read.py": "open('needs.json')"},
    "table.json": {"pkg/__init__.py": "open(ROOT / 'table.json')"},
    "expected.out": {"matrix.toml": '[framework.torch]\nchecks = ["diff got {project}/expected.out"]'},
    "floor.txt": {"matrix.toml": '[framework.torch]\ndeclared-in = ["fl*.txt"]'},
}


def changes_the_digest(folder, files, name, before="one", after="two"):
    project = Project(folder, {}).write({**files, name: before})
    first = tree.digest_of(folder / "matrix.toml", [folder])
    project.write({name: after})
    return tree.digest_of(folder / "matrix.toml", [folder]) != first


@pytest.mark.parametrize("name", READERS)
def test_a_file_that_the_project_reads_is_source(tmp_path, name):
    assert changes_the_digest(tmp_path, READERS[name], name)


@pytest.mark.parametrize("name", [name for name, readers in READERS.items() if readers])
def test_the_same_file_is_saved_output_if_nothing_reads_it(tmp_path, name):
    others = {"README.md": f"Run `compat verify > {name}`", "tests/a.py": repr(name), "setup.py": repr(f"my-{name}")}
    assert not changes_the_digest(tmp_path, others, name)


def test_a_saved_result_is_no_source_whoever_names_it(tmp_path):
    files = {"pkg/__init__.py": "DEFAULT = 'results.json'"}
    assert not changes_the_digest(tmp_path, files, "results.json", "", '{\n  "format": 1}')


def test_a_folder_has_a_digest_and_a_copy_of_its_own(tmp_path):
    files = {".gitignore": "*.tmp", "lib/a.py": "", "lib/b.tmp": "", "app/c.py": ""}
    project = Project(tmp_path / "repository", {}).write(files)
    for command in (["init", "-q"], ["add", "-A"]):
        subprocess.run(["git", *command], cwd=project.root, check=True)
    folder = project.root / "lib"

    first = Tree.of_folder(folder)
    first.copy_to(tmp_path / "copy")
    assert [path.name for path in (tmp_path / "copy").iterdir()] == ["a.py"]

    key = first.build_key
    project.write({"app/c.py": "changed", "lib/b.tmp": "changed"})
    assert Tree.of_folder(folder).build_key == key
    project.write({"lib/a.py": "changed"})
    assert Tree.of_folder(folder).build_key != key
