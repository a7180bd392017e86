"""A failure counts against a release only after experiments that change one thing each."""

import signal

import pytest
from support import wheels
from support.project import COMPAT, COULD_NOT_TELL, PROJECTS_FAULT, SOURCE, STALE, wait_for

NOT_THE_BOUND = (1, "fail", "unknown", "unknown")
SURVIVOR = """\
import logging
try:
    from fakefw import newer
except ImportError:
    logging.warning("using the fallback", exc_info=True)
"""


def checking(project, code, more=""):
    return project.write({"check.py": code}).matrix(
        f'checks = [{{ run = ["python", "{{project}}/check.py"] }}]\n{more}'
    )


def counted(tmp_path, passes):
    """A check that goes by how often it has run, whatever the release."""
    return f"f = open('{tmp_path}/runs', 'a')\nn = f.tell()\nf.write('x')\nf.close()\nassert {passes}"


@pytest.mark.parametrize("passes", ["n % 2", "n >= 2"])
def test_chance_is_not_the_releases_fault(project, tmp_path, passes):
    run = checking(project.pure(), counted(tmp_path, passes)).verify()
    assert (run.summary, run.cell["cause"]) == (COULD_NOT_TELL, "flaky"), run


def test_chance_settles_no_search(project, tmp_path):
    run = checking(project.pure(), counted(tmp_path, "n >= 2")).compat("find", "fakefw", "--json")
    assert (run.framework["search"]["settled"], run.framework["drift"], project.compat("fix").code) == (
        False,
        "unknown",
        2,
    ), run


def test_a_control_keeps_every_other_version(project, index, published):
    """Only the newest release allows the helper that works, but it does not need it."""
    for release, code in (("1", ""), ("2", "fresh = 1")):
        wheels.wheel(published, "helper", release, {"helper.py": code}, ["fakefw>=2"] if code else [])
    run = project.pure("import helper\nassert hasattr(helper, 'fresh')", ["fakefw>=1.0", "helper"]).verify()
    assert (run.summary, "the bound is not the cause" in run.cell["remedy"]) == (NOT_THE_BOUND, True), run


def test_a_project_that_is_too_old_for_the_newest_release_gets_a_nearer_control(project):
    run = project.pure("import fakefw\nassert fakefw.size == 2\nfakefw.older").verify()
    controls = [(cell["version"], cell["verdict"]) for cell in run.json["cells"][1:]]
    assert (run.summary, controls) == (STALE, [("2.0.0", "fail"), ("1.2.0", "pass")]), run


@pytest.mark.parametrize("end", ["print('wrong sum'); raise SystemExit(1)", "raise SystemExit(1)"])
def test_an_error_that_the_code_survived_is_not_the_cause(project, end):
    run = checking(project.pure(SURVIVOR), f"import demo\n{end}").verify()
    assert run.summary == NOT_THE_BOUND, run
    assert "wrong sum" not in end or run.cell["error"] == "wrong sum"


def test_the_error_that_ended_a_check_needs_no_control(project):
    run = checking(project.pure(), "from fakefw import newer").verify()
    assert (run.summary, len(run.json["cells"])) == (STALE, 1), run


def test_a_wrapper_is_not_the_cause(project):
    before = "import subprocess; subprocess.run(['sh', '-c', 'echo the widget is crooked; exit 4'], check=True)"
    run = project.pure(before=before).verify("--no-control")
    assert run.cell["error"] == "the widget is crooked"
    log = project.root / ".compat/logs/fakefw-min-linux-x86_64-cpu.log"
    assert project.compat("explain", str(log), "--json").json["error"] == "the widget is crooked"


def test_a_test_tool_that_fails_by_itself_is_the_machines(project, published):
    wheels.wheel(
        published,
        "runner",
        "1",
        {"runner/__init__.py": "", "runner/__main__.py": "import fakefw\nassert fakefw.size == 2"},
    )
    run = project.pure().matrix('requires = ["runner"]\nchecks = [{ run = ["python", "-m", "runner"] }]').verify()
    assert (run.summary, run.cell["cause"], len(run.json["cells"])) == (COULD_NOT_TELL, "broken-test-tool", 1), run


@pytest.mark.parametrize(
    ("before", "name", "cells"),
    [
        ("import subprocess; subprocess.run(['quuxc'])", "quuxc", 1),
        ("raise RuntimeError('Could not find the quuxc executable')", "quuxc", 1),
        ("import ctypes; ctypes.CDLL('libquux.so.3')", "libquux.so.3", 1),
        ("raise OSError('Please install libquux first')", "libquux", 2),
    ],
)
def test_what_the_machine_lacks_is_named(project, before, name, cells):
    run = project.pure(before=before).verify()
    assert (run.summary, run.cell["subject"], len(run.json["cells"])) == (COULD_NOT_TELL, name, cells), run


def test_a_name_that_no_release_has_needs_no_control(project):
    run = project.pure("import fakefw\nfakefw.misspelt").verify()
    assert (run.summary, len(run.json["cells"])) == (PROJECTS_FAULT, 1)


@pytest.mark.parametrize("where", ["ignored", "outside"])
def test_a_header_that_the_copy_lacks_is_said_to_be_left_out(project, where):
    header = "config.h" if where == "ignored" else "../../common/config.h"
    project.native().write({f"csrc/{header}": "", ".gitignore": "config.h"})
    project.write({"csrc/ext.cpp": f'#include "{header}"\n' + project.read("csrc/ext.cpp")})
    run = (project.commit() if where == "ignored" else project).verify()
    said = "git ignores it" if where == "ignored" else "lies outside"
    assert (run.summary, said in run.cell["remedy"], len(run.json["cells"])) == (COULD_NOT_TELL, True, 1), run


@pytest.mark.parametrize("mended", ["by a variable", "on the machine"])
def test_a_resumed_search_drops_failures_that_no_longer_hold(project, tmp_path, mended):
    wait = f"os.path.exists('{tmp_path}/data') or fakefw.size == 1 or (open('{tmp_path}/on', 'w'), time.sleep(60))"
    code = f"import fakefw, os, time\nif 'DATA' not in os.environ:\n    {wait}\n    assert os.path.exists('{tmp_path}/data')"
    with checking(project.pure(), code).start(COMPAT, "find", "fakefw") as child:
        wait_for((tmp_path / "on").exists)
        child.send_signal(signal.SIGKILL)
    if mended == "on the machine":
        (tmp_path / "data").touch()
    run = project.compat("find", "fakefw", "--json", DATA="1" if mended == "by a variable" else None)
    assert (run.framework["verified"], run.framework["drift"]) == ("1.0.0", "holds"), run


BY_PATH = """\
import contextlib, glob, importlib.util, sys
spec = importlib.util.spec_from_file_location("{name}", glob.glob(__path__[0] + "/*_C.*")[0])
with contextlib.suppress(Exception):
    module = importlib.util.module_from_spec(spec)
    {kept} = module
    spec.loader.exec_module(module)
"""
IN_TWO_STEPS = """\
#include <Python.h>
static int starts;
static int start(PyObject*) {{
  if ({fails}) PyErr_SetString(PyExc_RuntimeError, "cannot start");
  return PyErr_Occurred() ? -1 : 0;
}}
static PyModuleDef_Slot slots[] = {{{{Py_mod_exec, (void*)start}}, {{0, NULL}}}};
static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "_C", NULL, 0, NULL, slots}};
PyMODINIT_FUNC PyInit__C() {{ return PyModuleDef_Init(&definition); }}
"""


@pytest.mark.parametrize("kept", ["sys.modules[spec.name]", "native"])
def test_an_extension_that_its_package_loads_by_path_is_not_started_again(project, kept):
    project.native(code=BY_PATH.format(name="_C", kept=kept))
    run = project.write({"csrc/ext.cpp": IN_TWO_STEPS.format(fails="starts++")}).verify()
    assert (run.code, run.framework["drift"]) == (0, "holds"), run


def test_an_extension_that_starts_in_one_step_is_not_started_again(project):
    by_path = """\
import glob, importlib.util, sys
spec = importlib.util.spec_from_file_location("_C", glob.glob(__path__[0] + "/_C.*")[0])
sys.modules["_C"] = importlib.util.module_from_spec(spec)
"""
    once = (
        'static int starts;\n  if (starts++) return PyErr_Format(PyExc_ImportError, "registered twice");\n  PyObject*'
    )
    source = SOURCE.format(value="1").replace("PyObject*", once)
    run = project.native(code=by_path).write({"csrc/ext.cpp": source}).verify()
    assert (run.code, run.framework["drift"]) == (0, "holds"), run


@pytest.mark.parametrize(("name", "file"), [("_C", "_C"), ("demo._C", "_C"), ("_C", "lib_C")])
def test_an_extension_whose_failed_start_its_package_hides_is_no_pass(project, name, file):
    project.native(code=BY_PATH.format(name=name, kept="sys.modules[spec.name]"))
    project.write({"setup.py": project.read("setup.py").replace("._C", f".{file}")})
    run = project.write({"csrc/ext.cpp": IN_TWO_STEPS.format(fails="true")}).verify()
    assert (run.code, run.cell["verdict"]) == (1, "fail"), run
    assert "cannot start" in str(run.cell)


BY_RELEASE = 'env = { MODE = "new" }\n[[override]]\nwhen = { release = "min" }\nenv = { MODE = "old" }'


def test_a_variable_that_only_the_floor_gets_is_not_the_releases_fault(project):
    run = checking(project.pure(), "import os\nassert os.environ['MODE'] == 'new'", BY_RELEASE).verify()
    assert run.summary == NOT_THE_BOUND, run


def test_a_control_that_needs_its_own_variables_gets_them(project):
    before = "import fakefw, os; assert (os.environ['MODE'] == 'old') == (fakefw.__version__ == '1.0.0')"
    run = checking(project.pure(before=before), "import fakefw\nassert fakefw.__version__ > '1.1'", BY_RELEASE).verify()
    assert run.summary == STALE, run
