"""Lists of Pythons and toolkits, a release's own overrides, and what `report` may vouch for."""

import itertools
import json
import resource
import shlex
import sys
from xml.etree import ElementTree

import pytest
import yaml
from support import wheels
from support.project import HOLDS, STALE

from compat.toolchain import pythons

HERE = f"3.{sys.version_info.minor}"
LISTS = """\
python = ["3.10", 3.13]
archs = ["cpu", "sm_80"]
cuda = ["12.4", "/opt/cuda-12.8"]
[[override]]
when = { python = "3.13" }
cuda = ["12.8"]
[[override]]
when = { cuda = "12.8" }
runner = "big"
[ci]
install = "."
"""
IDS = ["cpu-py3.10", "cpu-py3.13", "sm_80-py3.10-cuda12.4", "sm_80-py3.10-cuda12.8", "sm_80-py3.13-cuda12.8"]


@pytest.fixture
def other():
    """Another Python of this machine."""
    found = [one.minor for one in pythons.on_machine() if int(one.minor[2:]) >= 10 and one.minor != HERE]
    return found[0] if found else pytest.skip("this machine has one Python")


def listed(project, *arguments):
    cells = project.compat("list", "--json", *arguments).json["cells"]
    return {cell["id"].removeprefix("fakefw-min-linux-x86_64-"): cell for cell in cells}


def test_a_list_makes_a_cell_each_and_only_then_an_id_grows(project):
    cells = listed(project.pure().matrix(LISTS))
    assert list(cells) == IDS
    assert [(cell["python"], cell["cuda"], cell["runner"]) for cell in cells.values()] == [
        ("3.10", None, "ubuntu-latest"),
        ("3.13", None, "ubuntu-latest"),
        ("3.10", "12.4", "ubuntu-latest"),
        ("3.10", "/opt/cuda-12.8", "big"),
        ("3.13", "12.8", "big"),
    ]
    assert listed(project, *(cell["id"] for cell in cells.values())) == cells
    assert list(listed(project, "fakefw-min-linux-x86_64-cpu")) == IDS[:2]
    assert list(listed(project, "--python", "3.12", "--cuda", "12.6")) == ["cpu-py3.12", "sm_80-py3.12-cuda12.6"]
    assert list(listed(project.matrix('python = "3.10"\ncuda = "12.4"\narchs = ["sm_80"]'), "--python", "3.12")) == [
        "sm_80"
    ]


def test_pipelines_have_a_job_and_a_label_for_each(project, tmp_path):
    project.pure().matrix(LISTS).compat("ci", "plan", "--outputs", "cells", GITHUB_OUTPUT=str(tmp_path / "out"))
    jobs = json.loads((tmp_path / "out").read_text().partition("=")[2])
    ids = [f"fakefw-min-linux-x86_64-{tail}" for tail in IDS]
    assert ([job["id"] for job in jobs], len({job["label"] for job in jobs})) == (ids, len(ids))
    gitlab = yaml.safe_load(project.compat("ci", "gitlab").out)
    assert [gitlab[name]["variables"]["COMPAT_CELL"] for name in ids] == ids


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("python = []", "cannot be empty"),
        ('python = ["3.10", "new"]', "a Python version"),
        ('cuda = ["/a/cuda", "/b/cuda"]', "the same id"),
        ('[[override]]\nwhen = { python = "3.10" }\npython = "3.11"', "goes by `python`"),
    ],
)
def test_lists_that_make_no_sense_are_refused(project, text, said):
    run = project.matrix(text).compat("list")
    assert (run.code, said in run.err) == (2, True)


def by_python(project, other):
    bounds = [f'fakefw>=1.0; python_version == "{other}"', f'fakefw>=1.3; python_version != "{other}"']
    return project.pure("from fakefw import newer", bounds)


def test_each_python_gets_its_own_floor_search_and_fix(project, other):
    run = by_python(project, other).matrix(f'python = ["{HERE}", "{other}"]').verify()
    assert [(cell["python"], cell["version"], cell["verdict"]) for cell in run.json["cells"]] == [
        (HERE, "1.3.0", "pass"),
        (other, "1.0.0", "fail"),
    ]
    assert (run.framework["declared"], run.framework["drift"], run.framework["untested_floors"]) == ("1.0", "stale", [])
    assert f"cpu (Python {other})" in project.compat("report", "--format", "markdown").out
    found = project.compat("find", "fakefw", "--json").framework
    assert [search["floor"] for search in (found["search"], *found["other_searches"])] == ["1.3.0", "1.2.0"]
    assert [(one["old"], one["new"]) for one in project.compat("fix", "--lower", "--json").json["changes"]] == [
        ("1.0", "1.2.0")
    ]


def test_a_floor_that_no_cell_tested_is_named_left_by_fix_and_not_lost_in_a_merge(project, other):
    alone = by_python(project, other).verify()
    assert (alone.summary, [one["floor"] for one in alone.framework["untested_floors"]]) == (HOLDS, ["1.0"])
    for name in ("text", "markdown", "html", "junit"):
        page = project.compat("report", "--format", name).out
        assert ("Not tested: fakefw 1.0" in page, "The floors hold" in page) == (True, False)
    assert [one["bound"] for one in project.compat("fix", "--json").json["left"]] == [">=1.0"]
    project.write({"a.json": alone.out, "b.json": project.verify("--python", other).out})
    for files in ([], ["a.json", "b.json"], ["b.json", "a.json"]):
        merged = project.compat("report", "--json", *files)
        assert (merged.code, merged.framework["drift"], len(merged.json["cells"])) == (1, "stale", 2)
    names = [case.get("name") for case in ElementTree.fromstring(project.compat("report", "--format", "junit").out)[0]]
    assert f"fakefw-min-linux-x86_64-cpu (Python {other})" in names


def test_find_and_its_floor_get_the_overrides_of_each_release(project):
    project.pure(
        "import fakefw, os\nfakefw.__version__ == '1.2.0' and os.environ['SHIM']\ngetattr(fakefw, 'new' + 'er')"
    )
    project.matrix(
        """
        [[override]]
        when = { release = "1.2*" }
        env = { SHIM = "1" }
        [[override]]
        when = { release = ["1.1.*", "min"] }
        skip = "known to be bad"
        """
    )
    run = project.compat("find", "fakefw", "--json")
    tried = {one["version"]: one["evidence"] for one in run.framework["search"]["releases"]}
    assert (run.framework["verified"], tried["1.1.0"]) == ("1.2.0", "skipped: known to be bad"), run
    passed = run.json["cells"][-1]
    again = project.compat(*shlex.split(passed["rerun"])[1:], "--json").cell
    assert (again["verdict"], again["settings"]) == ("pass", passed["settings"])
    project.compat("fix")
    assert project.write({"matrix.toml": project.read("matrix.toml").replace(', "min"', "")}).verify().summary == HOLDS


@pytest.mark.parametrize("release", ["latest", "2.*"])
def test_a_control_gets_its_own_overrides(project, release):
    project.pure("import fakefw, os\nassert fakefw.size == 2 and os.environ['SHIM']")
    override = f'[[override]]\nwhen = {{ release = "{release}" }}\n'
    run = project.matrix(override + 'env = { SHIM = "1" }').verify()
    assert run.summary == STALE, run
    again = project.compat(*shlex.split(run.json["cells"][1]["rerun"])[1:], "--json").cell
    assert (again["version"], again["python"], again["verdict"]) == ("2.0.0", run.cell["python"], "pass")
    run = project.matrix(override + 'skip = "not yet"').verify()
    assert (run.cell["blame"], run.json["cells"][1]["verdict"]) == ("unknown", "skipped")


def test_report_vouches_only_for_what_it_knows(project):
    project.pure().write({"README.md": "top\n<!-- compat:start -->\n<!-- compat:end -->\n"}).commit()
    project.write({"out/r.json": project.verify().out})
    update = ["--update", "README.md"]
    assert [project.compat("report", "out", *flags).code for flags in (update, [*update, "--check"], [])] == [0, 0, 0]
    (project.root / "out/r.json").rename(project.root.parent / "r.json")
    assert project.compat("report", "--json").summary == HOLDS

    (damaged := project.root / ".compat/results/other.json").write_text("{")
    run = project.compat("report")
    assert (run.code, "other.json" in run.out, project.compat("fix").code) == (3, True, 2)
    damaged.unlink()

    table = project.write({"demo/more.py": ""}).read("README.md")
    for files in ([], ["../r.json"]):
        run = project.compat("report", *files)
        assert (run.code, "has changed" in run.out, "holds" in run.out) == (3, True, False)
        assert (project.compat("report", *files, *update).code, project.read("README.md")) == (3, table)


def test_a_cell_of_the_matrix_with_no_result_cannot_tell(project):
    project.pure().matrix('archs = ["cpu", "sm_80"]').verify("--arch", "cpu")
    run = project.compat("report", "--json")
    assert (run.code, run.framework["drift"], run.json["cells"][1]["cause"]) == (3, "unknown", "missing-result")


def test_a_later_pass_ends_a_broken_search(project):
    project.pure("import os\nos.environ['DATA']", ["fakefw>=2"])
    assert project.compat("find", "fakefw", "--json").framework["drift"] == "broken"
    project.verify(DATA="1")
    assert project.compat("report", "--json").summary == HOLDS


def test_a_matrix_at_the_limits_lists_in_seconds(project):
    archs = [list(pair) for pair in itertools.combinations([f"sm_{n}" for n in range(10, 99)], 2)][:2000]
    platforms = ["linux-x86_64", "linux-aarch64", "windows-x86_64", "macos-aarch64", "macos-x86_64"]
    overrides = "".join(
        f'[[override]]\nwhen = {{ arch = "*{n % 100}*{n // 100}*" }}\nenv = {{ A{n} = "1" }}\n' for n in range(1000)
    )
    project.matrix(f"archs = {json.dumps(archs)}\nplatforms = {json.dumps(platforms)}\n{overrides}")
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    assert project.compat("list").out.count("\n") == 10_001
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before < 10


def test_no_output_shows_a_password(project, index):
    url = index.url.replace("//", "//me:made-up-word@")
    project.pure().write({"requirements.txt": f"--extra-index-url {url}\nfakefw>=1.0\nfakefw @ {url}/f.whl"})
    check = f'checks = [{{ run = ["sh", "-c", "echo {url}; exit 1"] }}]'
    project.matrix(f'index = "{url}"\nenv = {{ MY_TOKEN = "made-up-word" }}\n{check}\n[ci]\ninstall = "git+{url}"')
    commands = [
        "list",
        "lint",
        "doctor",
        "verify --no-control",
        "report",
        "ci github",
        "ci plan",
        "fix --to fakefw==1.2 --dry-run",
    ]
    for command in [*(f"{one} --json" for one in commands), commands[-1], "report --format html"]:
        run = project.compat(*command.split())
        assert (run.code in (0, 1), "made-up-word" in run.out + run.err) == (True, False), run
    assert not [path for path in project.root.glob(".compat/**/*.*") if "made-up-word" in path.read_text()]


def test_a_wheel_for_any_python_runs_on_each_of_the_list(project, other):
    code = f"import sys, fakefw\nif sys.version.startswith('{other}.'): from fakefw import newer"
    path = str(wheels.wheel(project.root / "dist", "demo", "1", {"demo/__init__.py": code}, ["fakefw>=1.0"]))
    run = project.matrix(f'python = ["{HERE}", "{other}"]').verify("fakefw", "--wheel", path)
    assert [(cell["python"], cell["verdict"]) for cell in run.json["cells"][:2]][1] == (other, "fail"), run
    assert project.verify(run.cell["id"], "--wheel", path).code == 2
