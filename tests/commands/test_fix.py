import sys

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from packaging.version import Version

from compat.commands import fix
from compat.matrix import bounds

LINES = {
    "requirements.txt": "# caf\u00e9 torch>=1.0{end}numpy>={old}{end}{requirement}  # was {old}{end}",
    "pyproject.toml": "[project]{end}version = '{old}' # caf\u00e9{end}dependencies = [ 'x>={old}',{end}  {quote}{requirement}{quote} ]",
    "setup.py": "# caf\u00e9{end}setup(version='{old}', author='\u00e9', install_requires=[{quote}{requirement}{quote}]){end}",
    "setup.cfg": "[options]{end}install_requires ={end}  {requirement}{end}[x]{end}y = {old}",
}
VERSIONS = st.lists(st.integers(0, 12), min_size=1, max_size=3).map(lambda parts: ".".join(map(str, parts)))


@given(
    name=st.sampled_from(sorted(LINES)),
    head=st.sampled_from(["torch>=", "Torch >= ", "torch[opt]>=", "torch<99,>=", "torch!=0.0.0.1,>="]),
    tail=st.sampled_from(["", ",<99", " , != 98.1", "+cu118"]),
    old=VERSIONS,
    new=VERSIONS,
    end=st.sampled_from(["\n", "\r\n"]),
    quote=st.sampled_from("'\""),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1"]),
)
def test_only_the_version_changes_and_never_downwards(
    tmp_path_factory, name, head, tail, old, new, end, quote, encoding
):
    assume(name != "setup.py" or encoding.startswith("utf-8"))  # Python reads no other without a declaration

    def saved(version):
        return LINES[name].format(requirement=head + version + tail, old=old, end=end, quote=quote).encode(encoding)

    path = tmp_path_factory.mktemp("fix") / name
    path.write_bytes(saved(old))
    fix.apply(
        path.parent, fix.rewrite(bounds.bare_matrix(path.parent, ["torch"]), {"torch": fix.Floor(Version(new))}).files
    )
    assert path.read_bytes() == saved(new if Version(new) > Version(old) else old)


@pytest.mark.parametrize("bound", ["==2.1", ">=2.1,<2.3", "~=2.1.0", ">2.0", ">=2.6", ""])
def test_what_is_left_is_listed(project, bound):
    run = project.write({"requirements.txt": f"torch{bound}"}).compat("fix", "--to", "torch==2.4.0", "--json")
    assert (run.code, project.read("requirements.txt"), len(run.json["left"])) == (0, f"torch{bound}", 1)


def test_lowering_is_asked_for_and_dry_run_changes_nothing(project):
    run = project.write({"requirements.txt": "torch>=2.6\n"}).compat(
        "fix", "--to", "torch==2.4", "--lower", "--dry-run"
    )
    assert "-torch>=2.6\n+torch>=2.4\n" in run.out
    assert project.read("requirements.txt") == "torch>=2.6\n"


def test_a_result_that_the_source_has_outdated_is_refused(project):
    assert project.pure().compat("fix").code == 2
    project.verify("--version", "1.2")
    run = project.write({"demo/more.py": ""}).compat("fix")
    assert (run.code, "source has changed" in run.err) == (2, True)


@pytest.mark.parametrize(
    ("fault", "between"),
    [
        ("raise OSError(28, 'full')", 0),
        ("replace(self, target); os.kill(os.getpid(), 15)", 0),
        ("os.kill(os.getpid(), 9)", 1),
    ],
)
def test_all_files_change_or_none(project, fault, between):
    names = ["requirements.txt", "README.md", "requirements-gpu.txt"]
    project.write(dict.fromkeys(names, "torch>=2.1\n"))
    script = f"""\
import os, pathlib, compat.cli
replace, seen = pathlib.Path.replace, []
def faulty(self, target):
    seen.append(target.parent.name)
    if seen.count("project") == 2:
        {fault}
    return replace(self, target)
pathlib.Path.replace = faulty
raise SystemExit(compat.cli.main(["fix", "--to", "torch==2.4"]))
"""
    assert project.call(sys.executable, "-c", script).code != 0
    assert sum("2.4" in project.read(name) for name in names) == between
    project.compat("fix", "--to", "torch==2.0")
    assert {project.read(name) for name in names} == {"torch>=2.4\n" if between else "torch>=2.1\n"}
    assert not list(project.root.glob("*partial"))


@pytest.mark.parametrize(
    ("comment", "encoding"),
    [("\u65e5\u672c\u8a9e" * 9, "shift_jis"), ("\u041f\u0440\u0438\u0432\u0435\u0442", "cp1251"), ("\u201cx\u201d", "cp1252"), ("\U0001f600\u2014", "utf-8"), ("\u65e5\u672c", "utf-16-be")],
)  # fmt: skip
def test_any_code_page_and_byte_order_is_kept(tmp_path, comment, encoding):
    mark = "\ufeff" if encoding.startswith("utf") else ""
    (path := tmp_path / "requirements.txt").write_bytes(f"{mark}# {comment}\ntorch>=2.1\n".encode(encoding))
    fix.apply(
        tmp_path, fix.rewrite(bounds.bare_matrix(tmp_path, ["torch"]), {"torch": fix.Floor(Version("2.4"))}).files
    )
    assert path.read_bytes() == f"{mark}# {comment}\ntorch>=2.4\n".encode(encoding)


def test_a_mere_pass_on_a_higher_release_is_no_floor(project):
    project.pure("from fakefw import newer").verify("--version", "1.3")
    assert project.compat("fix").code == 2
    project.verify()
    run = project.compat("fix")
    assert (run.code, "nothing shows that the release before it fails" in run.err) == (2, True)
    assert [project.verify("--version", release).code for release in ("1.1.1", "1.2")] == [1, 1]
    assert project.compat("fix", "--json").json["floors"] == {"fakefw": "1.2.0"}


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        ('setup(install_requires=[f"torch>={V}", f"other>={V}"])', "the bound on other"),
        ('setup(install_requires=[f"torch>={V},!={V}.1"])', "torch!=2.1.1"),
        ('setup(install_requires=[f"torch>={V}", *(f"{n}>={V}" for n in "ab")])', "this text also gives"),
        ('setup(version=V, install_requires=["torch>=" + V])', "setup.py:2 reads"),
        ('__version__ = V\nsetup(install_requires=["torch>=" + V])', "setup.py:2 reads"),
        ('setup(install_requires=[f"torch>={V}", "other>=2.1"])', None),
        ('print(f"torch {V}")\nsetup(install_requires=[f"torch>={V}"])', None),
    ],
)
def test_a_constant_that_gives_anything_else_is_left(project, rest, reason):
    run = project.write({"setup.py": f'V = "2.1"\n{rest}'}).compat("fix", "--to", "torch==2.4.0", "--json")
    assert project.read("setup.py") == f'V = "{"2.1" if reason else "2.4.0"}"\n{rest}'
    assert [reason in left["reason"] for left in run.json["left"]] == [True] * bool(reason)


@pytest.mark.parametrize(
    "row",
    [
        "| 0.{n} | torch>=1.{n} |",
        "| torch>=1.{n} | `v0.{n}.x` |",
        "- demo 0.{n} needs torch>=1.{n}",
        "pip install demo==0.{n} 'torch>=1.{n}'",
        "0.{n}   torch>=1.{n}",
    ],
)
def test_what_each_release_of_the_project_needed_is_left(project, row):
    history = "".join(row.format(n=n) + "\n" for n in (9, 8, 7))
    project.write({"README.md": f"# Install\n\nIt needs Python 3.9 and torch>=2.1.\n\n{history}"})
    run = project.compat("fix", "--to", "torch==2.4.0", "--json")
    assert project.read("README.md") == f"# Install\n\nIt needs Python 3.9 and torch>=2.4.0.\n\n{history}"
    assert [left["line"] for left in run.json["left"]] == [5]


def test_a_readmes_range_is_not_emptied(project):
    run = project.write({"README.md": "Requires torch>=2.0,<2.2"}).compat("fix", "--to", "torch==2.4.0", "--json")
    assert (project.read("README.md"), "its cap" in run.json["left"][0]["reason"]) == ("Requires torch>=2.0,<2.2", True)
