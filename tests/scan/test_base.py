"""`scan --base` fails on what a change adds, and on nothing else."""

import json
from pathlib import Path

import pytest
from support.changes import OWED, added, bound_to, started
from support.project import Project

from compat.results.model import Finding
from compat.scan import Change

F = "def f(x):\n    return fw.new(x)\n"
G = "def g(x):\n    return fw.new(x)\n"
PAD = "".join(f"a{n} = {n}\n" for n in range(9))
CHANGES = {
    "moved down": ({"a.py": F}, {"a.py": PAD + F}, []),
    "reordered": ({"a.py": F + PAD}, {"a.py": PAD + F}, []),
    "edited": ({"a.py": F}, {"a.py": "def f(y):\n    z = fw.new(\n        y)\n"}, []),
    "function renamed and edited": ({"a.py": PAD + F}, {"a.py": PAD + "def h(y):\n    return fw.new(y)\n"}, []),
    "file renamed and edited": ({"a.py": PAD + "b = fw.new(1)"}, {"b.py": PAD + "b = fw.new(2)"}, []),
    "moved to another file": ({"a.py": F + PAD, "b.py": PAD}, {"a.py": PAD, "b.py": PAD + F.replace("x", "y")}, []),
    "extracted": ({"a.py": F}, {"a.py": PAD, "b.py": "def helper(y):\n    return fw.new(y)\n"}, []),
    "other line ends": ({"a.py": F}, {"a.py": F.replace("\n", "\r\n")}, []),
    "copied above": ({"a.py": F}, {"a.py": G + F}, [("a.py", 2)]),
    "copied below": ({"a.py": F}, {"a.py": F + G}, [("a.py", 4)]),
    "file copied": ({"b.py": F}, {"a.py": F, "b.py": F}, [("a.py", 2)]),
    "again in its function": ({"a.py": F}, {"a.py": F.replace(":\n", ":\n    x = fw.new(1)\n")}, [("a.py", 2)]),
    "one goes and another comes": ({"a.py": F + PAD}, {"a.py": PAD + "def g():\n    fw.new(2)\n"}, [("a.py", 11)]),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_finding_is_paired_with_what_it_was(tmp_path, name):
    def findings(side, files):
        (tmp_path / side).mkdir()
        for file, text in files.items():
            (tmp_path / side / file).write_bytes(text.encode())
        lines = [(file, at, line) for file, text in files.items() for at, line in enumerate(text.splitlines(), 1)]
        return [Finding("fw.new", file, at) for file, at, line in lines if "fw.new" in line]

    before, after, expected = CHANGES[name]
    old, new = findings("old", before), findings("new", after)
    pairs = Change(tmp_path / "old", tmp_path / "new").pairs(old, new)
    assert [(one.file, one.line) for one in new if one not in pairs] == expected


def scan(project, *more, base="HEAD", **env):
    return project.compat("scan", "--json", "--base", base, *more, **env)


def test_only_what_is_new_since_the_merge_base_fails(project, published):
    started(project, published, {"demo/old.py": OWED}).git("branch", "trunk")
    project.git("switch", "-qc", "work")
    project.git("mv", "demo/ops.py", "demo/moved.py")
    project.write({"demo/moved.py": f"# more\n{OWED}", "demo/old.py": ""}).commit().git("switch", "-q", "trunk")
    project.write({"demo/ops.py": ""}).commit().git("switch", "-q", "work")
    run = scan(project, base="trunk")
    assert (run.code, len(run.framework["known"]), run.framework["mended"]) == (0, 1, 1), run

    project.write({"demo/untracked.py": "from minifw import new2\n"})
    run = project.compat("scan", "--base", "trunk", GITHUB_ACTIONS="true")
    assert run.code == 1
    assert run.out.splitlines()[:6] == [
        "This change raises the minifw that you need from 1.0.0 to 1.2.0.",
        "  demo/untracked.py:1  from minifw import new2",
        "    minifw.new2 exists since 1.2.0",
        '  Guard it:     if Version(minifw.__version__) >= Version("1.2.0"):',
        "  Or raise it:  compat fix --to minifw==1.2.0  (drops 2 releases)",
        "1 known, 1 mended",
    ]
    (annotation,) = [line for line in run.out.splitlines() if line.startswith("::")]
    assert annotation.startswith("::error file=demo/untracked.py,line=1,")
    assert project.git("status", "--porcelain") == "?? demo/untracked.py\n"


GUARDED = "import minifw\nif minifw.__version__ >= '{}':\n    minifw.new3()\n"


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        (OWED, "import minifw\nminifw.new2()\n\n\ndef owed():\n    return 1\n", 2),
        ("def f():\n    from minifw import new2\n", "from minifw import new2\n", 1),
        (GUARDED.format("1.2"), GUARDED.format("1.1"), 3),
        (OWED.replace("new2()", "new2()  # compat: ignore"), OWED, 5),
    ],
)
def test_an_old_use_that_fails_in_a_new_way_is_new(project, published, before, after, line):
    run = scan(started(project, published, {"demo/ops.py": before}).write({"demo/ops.py": after}))
    assert (run.code, added(run)) == (1, [("demo/ops.py", line)]), run


def test_a_known_use_that_the_package_comes_to_import_is_new(project, published):
    started(project, published, {"demo/ops.py": "from minifw import new2"})
    assert added(scan(project.write({"demo/__init__.py": "from demo import ops"}))) == [("demo/ops.py", 1)]


def test_a_link_leads_to_the_file_as_it_was(project, published):
    started(project, published, {"real.py": ""})
    (project.root / "demo/linked.py").symlink_to(project.root / "real.py")
    assert ("demo/linked.py", 5) in added(scan(project.commit().write({"real.py": OWED})))


def test_a_merge_that_is_not_committed_adds_nothing_of_the_other_side(project, published):
    started(project, published).git("switch", "-qc", "trunk")
    project.write({"demo/theirs.py": OWED}).commit().git("switch", "-q", "-")
    project.write({"demo/mine.py": ""}).commit().git("merge", "-q", "--no-commit", "trunk")
    assert scan(project, base="trunk").code == 0


def test_a_lowered_bound_is_a_change_and_a_raised_one_is_none(project, published):
    started(project, published, {"demo/fine.py": "from minifw import new1"}, ">=1.1")
    lowered = scan(bound_to(project, ">=1.0"))
    assert (lowered.code, added(lowered)) == (1, [("demo/fine.py", 1), ("demo/ops.py", 5)])
    assert {one["admitted_by"]["file"] for one in lowered.framework["added"]} == {"pyproject.toml"}
    assert scan(bound_to(project.commit(), ">=1.1")).code == 0


@pytest.mark.parametrize(
    ("helpers", "guard"),
    [
        ("def newer(text): return Version(minifw.__version__) >= Version(text)\nis_minifw_version = newer\nx = lambda: is_minifw_version('1.1')", "is_minifw_version('1.2')"),
        ("MINIFW_1_2 = Version(minifw.__version__) >= Version('1.2.0')", "MINIFW_1_2"),
        ("def minifw_ge(*n): return Version(minifw.__version__).release >= n\nOLDER = not minifw_ge(1, 1)", "minifw_ge(1, 2)"),
        ("minifw_version = 1.1\nx = max(minifw_version, 1.2)", 'Version(minifw.__version__) >= Version("1.2.0")'),
    ],
)  # fmt: skip
def test_the_projects_own_way_of_guarding_is_offered(project, published, helpers, guard):
    started(project, published, {"demo/flags.py": f"import minifw\nfrom packaging.version import Version\n{helpers}"})
    (one,) = scan(project.write({"demo/new.py": OWED})).framework["added"]
    assert one["guard"] == f"if {guard}:"


def test_a_base_that_cannot_be_found_is_never_a_pass(project, published, tmp_path):
    started(project, published).git("branch", "trunk")
    project.write({"a": ""}).commit()
    project.git("clone", "-q", "--depth=1", "--no-single-branch", project.root.as_uri(), str(tmp_path / "shallow"))
    shallow = scan(Project(tmp_path / "shallow", project.env), base="origin/trunk")
    assert (shallow.code, "--unshallow" in shallow.err) == (2, True), shallow
    assert [project.compat(command, f"--base={ref}").code for command in ("scan", "verify") for ref in ("no", "", "-h")] == [2] * 6  # fmt: skip


def test_the_change_that_brings_the_matrix_inherits_generated_files_and_submodules(project, published, tmp_path):
    library = Project(tmp_path / "library", project.env).write({"__init__.py": OWED}).commit()
    started(project, published, {".gitignore": "_made.py\n", "demo/_made.py": OWED})
    project.git("submodule", "add", str(library.root), "demo/library")
    project.git("rm", "-q", "matrix.toml")
    project.commit().matrix("", "minifw").git("config", "submodule.recurse", "true")
    whole, run = project.compat("scan", "--json").framework["in_functions"], scan(project)
    assert (run.code, run.framework["known"], len(whole) > 1) == (0, whole, True), run


def test_a_clone_that_lacks_a_large_file_has_a_base_all_the_same(project, published):
    def lose(name):
        digest = project.git("rev-parse", f"HEAD:{name}").strip()
        (project.root / ".git/objects" / digest[:2] / digest[2:]).unlink()

    started(project, published, {"a.gif": "large"})
    lose("a.gif")
    assert scan(project).code == 0
    project.git("branch", "trunk")
    lose("demo/ops.py")
    project.write({"a.gif": "other", "demo/ops.py": f"\n{OWED}"}).commit()
    assert scan(project, base="trunk").code == 3


def test_sarif_and_code_quality_name_the_line_from_the_repositorys_root(project, published):
    inner = Project(project.root / "a b", project.env)
    project.write({"README": ""}).git("init", "-q")
    started(inner, published)
    (inner.root / ".git").rename(project.root.parent / "unused")
    project.commit()
    inner.write({"demo/new.py": OWED})
    assert scan(inner, "--sarif", "../out.sarif", "--code-quality", "../quality.json").code == 1
    (result,) = json.loads(project.read("out.sarif"))["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("a%20b/demo/new.py", 5)
    quality = json.loads(project.read("quality.json"))
    assert {one["location"]["path"]: one["severity"] for one in quality} == {
        "a b/demo/ops.py": "info",
        "a b/demo/new.py": "major",
    }


def test_the_hook_runs_under_gits_own_variables(project, published):
    import yaml

    hooks = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    (hook,) = [one for one in hooks if one["id"] == "compat-scan"]
    words = [*hook["entry"].split()[1:], *hook["args"]]
    started(project, published)
    assert project.compat(*words, GIT_INDEX_FILE=".git/index").code == 0
    project.write({"demo/new.py": OWED}).git("add", ".")
    assert project.compat(*words, GIT_INDEX_FILE=".git/index").code == 1
    assert project.git("status", "--porcelain") == "A  demo/new.py\n"
