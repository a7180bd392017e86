"""Cells that run side by side."""

import signal

import pytest
from support import wheels
from support.project import COMPAT, wait_for

CELLS = ["fakefw-min-linux-x86_64-cpu", "fakefw-latest-linux-x86_64-cpu"]
HEAD = """\
import os, pathlib, sys, time
import fakefw
shared = pathlib.Path(os.environ["SHARED"])
(shared / f"began-{fakefw.__version__}").touch()
"""
MEETS_THE_OTHER_BUILD = """
import os, pathlib, time
shared = pathlib.Path(os.environ["SHARED"])
(shared / f"building-{os.getpid()}").touch()
deadline = time.monotonic() + 60
while len(list(shared.glob("building-*"))) < 2:
    assert time.monotonic() < deadline
    time.sleep(0.02)
"""
READS_BACK_WHAT_IT_WROTE = """\
(shared / "result").write_text("wrong" if fakefw.__version__ == "1.0.0" else "right")
if fakefw.__version__ == "1.0.0" and not (shared / "waited").exists():
    (shared / "waited").touch()
    time.sleep(3)
else:
    time.sleep(1)
    (shared / "result").write_text("wrong" if fakefw.__version__ == "1.0.0" else "right")
assert (shared / "result").read_text() == "right"
"""
TAKES_THE_PORT = """\
(shared / "port").mkdir()
time.sleep(1)
(shared / "port").rmdir()
"""


@pytest.fixture
def checking(project, tmp_path):
    (tmp_path / "shared").mkdir()
    project.env["SHARED"] = str(tmp_path / "shared")

    def write(code, jobs=2):
        project.pure(before=f"exec({MEETS_THE_OTHER_BUILD!r})" if jobs > 1 else "")
        project.matrix(f'jobs = {jobs}\nchecks = [{{ run = ["python", "{{project}}/check.py"] }}]')
        return project.write({"check.py": HEAD + code})

    return write


def verdicts(run):
    return [(cell["id"], cell["verdict"]) for cell in run.json["cells"]]


def test_cells_overlap_and_keep_their_order(checking):
    project = checking("if fakefw.__version__ == '1.0.0': time.sleep(1)")
    run = project.verify(*CELLS)
    assert (run.code, verdicts(run)) == (0, [(cell, "pass") for cell in CELLS]), run
    assert sorted(run.err.splitlines()) == sorted(f"compat: {cell}: {s}" for cell in CELLS for s in ("started", "pass"))
    assert len(project.compat("report", "--json").json["cells"]) == 2


def test_one_job_is_one_cell_at_a_time(checking):
    run = checking("", jobs=1).verify(*CELLS)
    assert [line.rpartition(" ")[2] for line in run.err.splitlines()] == ["started", "pass", "started", "pass"]


def test_checks_that_want_one_port_do_not_fail(checking):
    run = checking(TAKES_THE_PORT).verify(*CELLS, "--no-control")
    assert (run.code, verdicts(run)) == (0, [(cell, "pass") for cell in CELLS]), run


def test_a_check_does_not_pass_on_what_the_other_cell_wrote(checking):
    run = checking(READS_BACK_WHAT_IT_WROTE).verify(*CELLS, "--no-control")
    assert verdicts(run) == list(zip(CELLS, ["fail", "pass"], strict=True)), run


def test_a_check_that_fails_once_is_chance(checking):
    code = """
if fakefw.__version__ == "1.0.0" and not (shared / "failed").exists():
    (shared / "failed").touch()
    raise AssertionError
"""
    run = checking(code).verify(*CELLS)
    assert (run.code, run.cell["cause"]) == (3, "flaky"), run


def test_a_module_that_takes_a_port_when_it_is_imported_does_not_fail(checking):
    run = checking("").write({"demo/server.py": HEAD + TAKES_THE_PORT}).verify(*CELLS, "--no-control")
    assert (run.code, [cell["failed_imports"] for cell in run.json["cells"]]) == (0, [[], []]), run


def test_a_cell_that_was_short_of_memory_runs_again_by_itself(checking):
    code = """
if fakefw.__version__ == "1.0.0" and os.getppid() != int((shared / "main").read_text()):
    raise MemoryError
"""
    project = checking(code)
    with project.start(COMPAT, "verify", *CELLS) as child:
        project.write({"../shared/main": str(child.pid)})
        out, err = child.communicate(timeout=200)
    assert (child.returncode, "with the machine to itself" in err) == (0, True), out + err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_stops_them_all(checking, tmp_path, number):
    project = checking("time.sleep(600)")
    with project.start(COMPAT, "verify", *CELLS) as child:
        wait_for(lambda: len(list(tmp_path.glob("shared/began-*"))) == 1)
        child.send_signal(number)
        _, err = child.communicate(timeout=60)
    assert (child.returncode in (128 + number, -number), "Traceback" in err) == (True, False), err
    wait_for(lambda: not project.survivors())


def test_a_secret_of_the_matrix_is_masked_in_what_a_worker_says(project):
    check = '{ run = ["python", "-c", "import os; raise KeyError(os.environ[\'MY_TOKEN\'])"] }'
    project.pure().matrix(f'jobs = 2\nenv = {{ MY_TOKEN = "hunter2-hunter2" }}\nchecks = [{check}]')
    run = project.call(COMPAT, "verify", *CELLS, "-v", "--no-control")
    assert (f"[{CELLS[1]}] KeyError" in run.err, "hunter2" in run.out + run.err) == (True, False)


def test_two_cells_download_a_wheel_once(project, published, index, own_cache):
    wheels.wheel(published, "large", "1", {"large/__init__.py": "", "large/data": bytes(range(256)) * 20000})
    index.seconds_per_download = 2
    run = project.pure(dependencies=["fakefw>=1.0", "large"]).matrix("jobs = 2").verify(*CELLS)
    assert (run.code, sum("large-1" in path for path in index.whole)) == (0, 1), run
