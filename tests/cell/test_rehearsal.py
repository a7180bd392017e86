"""`find` on a made-up torch, whose first release is rehearsed instead of installed."""

import pytest
from support.torch_project import extension, find, installed

from compat.cell import rehearsal
from compat.engine import Engine, Options
from compat.judge.evidence import Purpose
from compat.matrix import config, plan


def test_only_the_floor_is_installed(project, published, own_cache):
    run = find(extension(project, published))
    assert (run.code, run.framework["verified"], run.framework["drift"]) == (1, "3.3.0", "stale"), run
    assert [path.parts[-6].split("-")[1] for path in own_cache.glob("work/*/env/lib/*/*/heavy.py")] == ["3.3.0"]
    assert (installed(run), run.cell["version"], run.cell["blame"]) == (["3.3.0"], "3.0.0", "release")
    assert (run.cell["subject"], run.cell["place"]["file"]) == ("c10::newer", "csrc/ext.cpp")
    tried = {one["version"]: one["outcome"] for one in run.framework["search"]["releases"]}
    assert (tried["3.0.0"], tried["3.2.1"]) == ("screened", "screened")
    assert "on headers, not installed" in project.compat("report").out
    assert project.compat("fix").code == 0
    assert '"torch>=3.3.0"' in project.read("pyproject.toml")


def test_a_floor_in_a_patch_release(project, published):
    run = find(extension(project, published, newer_from="3.2.1"))
    assert (run.framework["verified"], installed(run)) == ("3.2.1", ["3.2.1", "3.3.0"]), run


@pytest.mark.parametrize(
    "before",
    [
        pytest.param("newer = torch.__version__ >= '3.3'", id="version"),
        pytest.param("newer = not hasattr(torch, 'older')", id="hasattr"),
        pytest.param("newer = not importlib.util.find_spec('torch.older')", id="find_spec"),
        pytest.param("try:\n    import torch.older\n    newer = False\nexcept BaseException:\n    pass", id="import"),
        pytest.param("newer = subprocess.call([sys.executable, '-c', 'import torch.older']) != 0", id="subprocess"),
        pytest.param(
            "newer = not os.path.exists(os.path.join(os.path.dirname(include), 'older.py'))", id="file of the release"
        ),
        pytest.param("newer = 'older' not in open(torch.__path__[0] + '/lib/notes.txt').read()", id="its content"),
        pytest.param("newer = os.system(f'grep older {torch.__path__[0]}/lib/notes.txt') != 0", id="a tool reads it"),
        pytest.param("newer = 'older' not in dir(torch)", id="dir"),
        pytest.param(
            """
            open("probe.cpp", "w").write("#include <c10/api.h>\\nint one = c10::newer();")
            newer = not subprocess.call(["c++", "-c", f"-I{include}", *extension.extra_compile_args, "probe.cpp"])
            """,
            id="trial compile",
        ),
        pytest.param("newer = not importlib.util.find_spec('heavy')", id="dependency of torch"),
    ],
)
def test_a_build_that_adapts_keeps_its_floor(project, published, before):
    run = find(extension(project, published, before))
    assert (run.code, run.framework["verified"], run.framework["drift"]) == (0, "3.0.0", "holds"), run
    assert not any(cell["rehearsed"] for cell in run.json["cells"])


def test_the_release_before_a_floor_from_the_scan_is_rehearsed(project, published):
    extension(project, published, newer_from="3.1.0")
    run = find(project.write({"demo/__init__.py": "import torch.utils.mesh"}))
    assert (run.framework["at_least"], run.framework["verified"], installed(run)) == ("3.1.0", "3.1.0", ["3.1.0"]), run
    assert (run.cell["version"], run.cell["rehearsed"]) == ("3.0.1", True)


def test_no_wheel_is_fetched_on_a_guess_where_there_are_no_ranges(project, published, index):
    index.ranges = False
    assert find(extension(project, published, newer_from="3.0.0")).framework["verified"] == "3.0.0"
    assert {path.split("-")[1] for path, _ in index.requests if "/files/torch-" in path} == {"3.0.0"}


@pytest.mark.parametrize("jobs", [1, 2])
def test_screens_share_the_job_cap(project, published, tmp_path, jobs):
    (running := tmp_path / "running").mkdir()
    # A compile that is stopped leaves its file behind, so only those of living processes count.
    living = f"for one in $(ls {running}); do grep -qs . /proc/$one/cmdline && echo; done | wc -l"
    # The first compile waits for company, which only a second job can give it. With one job it waits in vain.
    wait = f"for _ in $(seq {600 if jobs > 1 else 20}); do grep -qs 2 {tmp_path}/counts && break; sleep 0.05; done"
    count = f"touch {running}/$$; mkdir {tmp_path}/first 2>/dev/null && {wait}; {living} >> {tmp_path}/counts; rm {running}/$$"
    project.env["CXX"] = project.script("c++", f'case "$*" in *ext.cpp*) {count};; esac\nexec /usr/bin/g++ "$@"')
    assert find(extension(project, published, matrix=f"jobs = {jobs}")).framework["verified"] == "3.3.0"
    assert max(map(int, (tmp_path / "counts").read_text().split())) == jobs


def test_a_build_that_is_busy_with_other_work_is_not_rehearsed_to_its_end(project, published, monkeypatch):
    extension(project, published, "import time; time.sleep(600 * os.path.exists(f'{torch.__path__[0]}/../blank'))")
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    said = []
    monkeypatch.setattr(rehearsal, "PATIENCE", 1)
    matrix = config.load(project.root / "matrix.toml")
    (cell,) = plan.select(matrix, plan.Selection())
    result = Engine(matrix, Options(), said.append).settle(cell, Purpose.REHEARSAL).result
    assert (result.verdict, result.cause) == ("inconclusive", "not-installed")
    assert said[-2].endswith("given up, since the build is busy with other work")
    run = find(
        extension(project, published, "torch.something_else if os.path.exists(f'{torch.__path__[0]}/../blank') else 0")
    )
    assert (run.framework["verified"], installed(run)) == ("3.3.0", ["3.0.0", "3.3.0"]), run
