"""Kernels that a package compiles at run time."""

import ast
import textwrap

import pytest
from support import wheels
from support.project import HOLDS, PROJECTS_FAULT, STALE

from compat.scan import loaders

LOAD = "torch.utils.cpp_extension.load"
HEAD = "import os\nfrom torch.utils.cpp_extension import load\nHERE = os.path.dirname(__file__)\n"
READABLE = """
class Op:
    def __init__(self, size, flags=("-O0",)):
        self.size = size
        try:
            self.kernel = load("k", [HERE + "/k.cpp"], extra_cflags=flags)
        except Exception:
            self.kernel = None
"""
UNREADABLE = 'def build(name):\n    load(name, [f"{HERE}/{name}.cpp"])\ndef everything():\n    build("k")'


def shipping(project, published, code, source="int f() { return c10::base(); }", matrix=""):
    wheels.torch(published)
    project.pure(HEAD + code, ["torch>=3.0"]).matrix(matrix, "torch")
    return project.write({"demo/k.cpp": f"#include <c10/api.h>\n{source}\n"})


@pytest.mark.parametrize(
    ("code", "loaded"),
    [
        ("def f(): return load('a', ['a.cu']).go()", ["a"]),
        ("def f(x, v=2):\n y = x.shape\n name = f'a{v}'\n if x.is_cuda:\n  return load(name, [])(y)", ["a2"]),
        ("def f():\n for name in 'ab':\n  load(name, [])\n raise SystemExit", ["a", "b"]),
        ("def f():\n if 1 + 1 == 2: return\n load('other platform', [])", []),
        ("def f():\n try:\n  import os\n except ImportError:\n  load('fallback', [])", []),
        ("if len('a') == 2:\n pass\nelse:\n _C = load('a', [])", ["a"]),
        ("def f(name): load(name, [])", None),
        ("def f(flag):\n flags = []\n flags.append(flag)\n load('a', [], flags)", None),
        ("class A:\n def f(self): load(self, [])", ["instance"]),
        ("class A:\n def f(self, name): load(name, self.sources)", None),
    ],
)
def test_a_call_is_cut_out_with_what_it_needs(code, loaded):
    tree = ast.parse(f"from torch.utils.cpp_extension import load\n{textwrap.dedent(code)}")
    (call,) = loaders.calls_in(tree, "m", [LOAD])
    names = []
    if call.program:
        exec(call.program, {"load": lambda name, *_: names.append(name), "_compat_self": "instance"})
    assert (names if call.program else None) == loaded


def test_only_the_frameworks_loader_counts():
    code = "import json, torch.utils.cpp_extension as e\nfrom torch.utils.cpp_extension import load as jit\njson.load(f)\ne.load('a')\njit('b')"
    assert [call.line for call in loaders.calls_in(ast.parse(code), "m", [LOAD])] == [4, 5]


def test_a_readable_call_is_compiled_through_sccache(project, published):
    first = shipping(project, published, READABLE).verify()
    assert (first.summary, first.cell["compiled"], first.cell["notes"]) == (HOLDS, 1, []), first
    assert project.verify().cell["sccache"] == {"hits": 1, "misses": 0, "bypassed": []}


def test_a_fallback_does_not_hide_that_the_floor_cannot_compile_it(project, published):
    run = shipping(project, published, READABLE, "int f() { return c10::newer(); }").verify()
    assert (run.summary, run.cell["place"]) == (STALE, {"file": "demo/k.cpp", "line": 2}), run


def test_a_header_that_nobody_has_is_the_projects_fault(project, published):
    run = shipping(project, published, READABLE, "#include <nobody/has_this.h>").verify()
    assert (run.summary, run.cell["subject"]) == (PROJECTS_FAULT, "nobody/has_this.h"), run


def test_the_source_of_an_unreadable_call_is_compiled_alone(project, published):
    run = shipping(project, published, UNREADABLE).verify()
    assert (run.summary, run.cell["compiled"], run.cell["notes"]) == (HOLDS, 1, []), run
    run = shipping(project, published, UNREADABLE, "int f() { return c10::newer(); }").verify()
    assert (run.summary, run.cell["place"]) == (STALE, {"file": "demo/k.cpp", "line": 2}), run


def test_a_source_is_compiled_alone_under_the_standard_that_the_project_names(project, published):
    code = UNREADABLE.replace('.cpp"])', '.cpp"], ["-std=c++20"])')
    run = shipping(
        project, published, code, "#if __cplusplus < 202002L\nint f() { return c10::newer(); }\n#endif"
    ).verify()
    assert (run.summary, run.cell["compiled"]) == (HOLDS, 1), run
    run = shipping(project, published, code, "int f() { return c10::newer(); }").verify()
    assert run.summary == STALE, run


def test_a_source_that_needs_the_projects_flags_is_reported_until_the_matrix_names_an_entry_point(project, published):
    code = UNREADABLE.replace('.cpp"])', '.cpp"], ["-DSIZE=1"])')
    run = shipping(project, published, code, "int f() { return SIZE; }").verify()
    assert (run.summary, any("not compiled: demo/k.cpp" in note for note in run.cell["notes"])) == (HOLDS, True), run
    run = project.matrix('jit = ["demo:everything"]', "torch").verify()
    assert (run.summary, run.cell["compiled"], run.cell["notes"]) == (HOLDS, 1, []), run


def test_a_method_is_run_for_each_instance_and_an_error_on_every_release_is_the_projects(project, published):
    code = (
        "class K:\n    def __init__(self, file): self.file = file\n    def ops(self): load('k', [HERE + self.file])\n"
    )
    code += "GPU, CPU = K('/g.cu'), K('/k.cpp')"
    run = shipping(project, published, code, "int f() { return c10::base(1, 2); }").write({"demo/g.cu": "?"}).verify()
    assert (run.summary, run.cell["place"], len(run.json["cells"])) == (
        PROJECTS_FAULT,
        {"file": "demo/k.cpp", "line": 2},
        1,
    )


def test_a_cpu_cell_leaves_gpu_sources_and_says_so(project, published):
    run = shipping(project, published, 'def f(): load("g", [HERE + "/g.cu"])').write({"demo/g.cu": "?"}).verify()
    assert (run.summary, "GPU code needs a GPU arch" in run.cell["notes"][-1]) == (HOLDS, True), run
