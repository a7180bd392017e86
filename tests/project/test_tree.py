"""What the digest of a source covers, and its copy."""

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


def test_no_link_in_a_copy_leads_back_to_the_users_files(tmp_path):
    project = Project(tmp_path / "project", {}).write({"a.py": "own", "../shared/b.py": "shared", "../c.py": "far"})
    (project.root / "shared").symlink_to("../shared")
    (tmp_path / "shared" / "c.py").symlink_to("../c.py")
    (tmp_path / "shared" / "back").symlink_to("../project")

    Tree.of(project.root).copy_to(tmp_path / "copy")
    for name, text in {"shared/b.py": "shared", "shared/c.py": "far", "shared/back/a.py": "own"}.items():
        assert (tmp_path / "copy" / name).read_text() == text
        (tmp_path / "copy" / name).write_text("written")
        assert project.read(name) == text
