"""`compat run`."""

import os
import pty
import shlex
import subprocess

from support import wheels
from support.project import COMPAT, HOLDS

SHOW = ["--", "python", "-c", "import demo, fakefw; print(fakefw.__version__, 'site-packages' in demo.__file__)"]


def test_a_command_gets_the_installed_project_on_each_target(project):
    project.pure()
    assert project.compat("run", "fakefw", *SHOW).out == "1.0.0 True\n"
    several = project.compat("run", "fakefw==1.2.0", "fakefw-latest-linux-x86_64-cpu", *SHOW)
    assert several.out == "[fakefw==1.2.0] 1.2.0 True\n[fakefw-latest-linux-x86_64-cpu] 2.0.0 True\n"
    assert project.compat("run", "fakefw", "--arch", "cpu", "--", "sh", "-c", "exit 7", "--").code == 7
    assert project.compat("run", "fakefw", "--", "no-such-program").code == 127


def test_pip_installs_into_the_cell_until_the_next_one(project, published):
    wheels.wheel(published, "extra", "1", {"extra.py": "print(__file__)"})
    run = project.pure().compat("run", "fakefw", "--", "sh", "-c", "pip install -q extra && python -m extra")
    assert (run.code, "/work/fakefw-1.0.0" in run.out) == (0, True), run
    assert project.compat("run", "fakefw", "--", "python", "-m", "extra").code == 1


def test_a_failure_names_the_line_that_reproduces_it(project):
    cell = project.pure().write({"demo/late.py": "from fakefw import newer"}).verify().cell
    log = project.read(cell["log"])
    again = project.call(COMPAT, *shlex.split(cell["reproduce"])[1:])
    assert again.code == 1 and "cannot import name 'newer'" in again.err
    assert project.read(cell["log"]) == log


def test_it_works_after_a_failed_build(project):
    project.pure(build=["fakefw"], before="raise SystemExit('no good')")
    run = project.compat("run", "fakefw", "--", "python", "-c", "import fakefw; print(fakefw.__version__)")
    assert (run.code, run.out) == (0, "1.0.0\n") and "no good" in run.err


def test_it_has_the_versions_that_the_verdict_rests_on(project, published, own_cache):
    for version, code in (("1", ""), ("2", "from fakefw import newer")):
        wheels.wheel(published, "layers", version, {"layers.py": f"{code}\nversion = {version}"})
    project.pure("import layers", ["fakefw>=1.0", "layers"])
    assert project.verify().framework["drift"] == "conditional"
    assert project.compat("run", "fakefw", "--", "python", "-c", "import layers; print(layers.version)").out == "1\n"


def test_nothing_done_there_reaches_a_later_verdict(project):
    spoil = "import fakefw; open(fakefw.__file__, 'a').write('\\nraise SystemExit(1)')"
    assert project.pure("import fakefw").compat("run", "fakefw", "--", "python", "-c", spoil).code == 0
    assert project.verify().summary == HOLDS


def test_a_shell_has_the_terminal_so_that_a_debugger_works(project):
    ours, theirs = pty.openpty()
    env = {**project.pure().write({"stop.py": "import sys\nbreakpoint()\nsys.exit(n)"}).env, "SHELL": "/bin/sh"}
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([COMPAT, "run", "fakefw"], cwd=project.root, env=env, **terminal) as child:
        os.write(ours, b"python stop.py; exit\n")
        os.write(ours, b"!n = 40 + sys.stdin.isatty()\ncontinue\n")
    os.close(ours)
    os.close(theirs)
    assert child.returncode == 41


def test_a_flag_that_takes_one_value_is_refused_twice(project):
    run = project.pure().compat("verify", "--python", "3.11", "--python", "3.12")
    assert run.code == 2 and "--python is given twice" in run.err


def test_verbose_shows_the_log_with_its_secrets_masked(project):
    project.pure(before="import os; print('building with', os.environ['MY_TOKEN'])")
    run = project.compat("verify", "--latest", "-v", MY_TOKEN="s3cr3t-9x7")
    assert "building with ****" in run.err and "s3cr3t" not in run.err
    assert run.out.startswith("Nothing failed\n") and "floor not tested" in run.out and "unknown" not in run.out
