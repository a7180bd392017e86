import ast

import pytest
from support import api_torch, wheels

from compat.system.generics import without_type_parameters
from compat.system.textfile import syntax_tree

NEW = {
    "torch.load('f', mmap=True)": "torch.load(mmap=)",
    "torch.nn.Linear(1).load_state_dict({}, assign=True)": "torch.nn.Module.load_state_dict(assign=)",
    "torch.save(1, 'f', 4)": "torch.save(_, _, _)",
    "import triton, triton.language as tl\n@triton.jit\ndef kernel(x):\n    tl.erf(x)": "triton.language.erf",
    "torch.ones([1], pinned=True)": "torch.ones(pinned=)",
    "torch.uint16": "torch.uint16",
    "torch.ones([1]).any(dim=(0, 1))": "torch.Tensor.any(dim=[])",
    "torch.any(1, [0, 1])": "torch.any(_, [])",
    "torch.Generator().clone_state()": "torch.Generator.clone_state",
    "for name in ['load', 'newer']:\n    globals()[name] = getattr(torch, name)": "torch.newer",
    "torch._soften": "torch._soften",
    "torch._C._hook": "torch._C._hook",
    "torch.distributed.gather": "torch.distributed.gather",
    "torch.storage.Storage().untyped": "torch.storage.Storage.untyped",
    "torch.ops.aten._soften.default": "torch.ops.aten._soften",
    "x = torch.ones([1])\nx.fold()": "torch.Tensor.fold",
    "from triton.language import erf": "triton.language.erf",
    "if torch.__version__ >= '3.0':\n    torch.newer": "torch.newer",
    "if hasattr(torch, 'nn'):\n    torch.newer": "torch.newer",
    "try:\n    torch.newer\nexcept ImportError:\n    pass": "torch.newer",
    "try:\n    from torch import newer\nexcept ImportError:\n    pass\nnewer()": "torch.newer",
    "class Box[T](torch.nn.Module):\n    make = torch.newer": "torch.newer",
}
GUARDED_CALLS = "def _inner():\n    torch.newer()\ndef _outer():\n    _inner()\ndef f():\n    try:\n        _outer()\n    except Exception:\n        pass"
IN_FUNCTION = {
    "def f(x: torch.Tensor):\n    x.fold()": "torch.Tensor.fold",
    "class A(torch.nn.Module):\n    def f(self):\n        self.load_state_dict({}, assign=True)": (
        "torch.nn.Module.load_state_dict(assign=)"
    ),
    "def f(folder, newer_weight):\n    if folder and newer_weight:\n        torch.newer()": "torch.newer",
    "def f(names):\n    for name in names:\n        if is_supported(name):\n            continue\n    torch.newer()": "torch.newer",
    "def f(names):\n    while names:\n        if torch.__version__ < '3.1':\n            return\n    torch.newer()": "torch.newer",
    f"{GUARDED_CALLS}\ndef g():\n    _outer()": "torch.newer",
}
NO_ALARM = [
    GUARDED_CALLS,
    "def f(names):\n    for name in names:\n        if torch.__version__ < '3.1':\n            continue\n        torch.newer()",
    "for name in ['load', 'newer']:\n    globals()[name] = getattr(torch, name, None)",
    "for name in ['load', 'newer']:\n    if name not in dir(torch):\n        continue\n    getattr(torch, name)",
    "for name in ['newer']:\n    name = renamed(name)\n    getattr(torch, name)",
    "torch.config.anything",
    "torch.any(1, dim=0)",
    "torch.ones([1, 2])",
    "from torch import config",
    "try:\n    from torch.config import config\nexcept ImportError:\n    from torch import config",
    "torch._C._stubbed_late",
    "import torch._C._distributed_c10d",
    "torch.distributed.Store",
    "torch.distributed.group.WORLD",
    "torch.storage.Storage.from_buffer",
    "torch.BFloat16Tensor",
    "torch.load('f', encoding='ascii')",
    "torch.newer  # compat: ignore",
    "if torch.__version__ >= '3.1':\n    torch.load('f', mmap=True)",
    "if torch_is_newer('3.1'):\n    torch.newer",
    "try:\n    torch.load('f', mmap=True)\nexcept TypeError:\n    pass",
    "if torch.__version__ < '3.2':\n    torch.older",
    "torch.ops.mine.fold",
    "torch.ops.aten.dim.default",
]


@pytest.fixture
def scan(project, published):
    api_torch.publish(published)

    def run(code="", files=(), *arguments, matrix="", dependencies=("torch>=3.0",), **env):
        project.pure(f"import torch\n{code}", dependencies, "torch").matrix(matrix, "torch").write(dict(files))
        return project.compat("scan", *(arguments or ["--json"]), **env)

    return run


def listed(run, framework="torch"):
    found = run.json["frameworks"][framework]
    return [
        (where, one["name"], one["since"] or one["removed"])
        for where in ("missing", "removed", "in_functions", "hints")
        for one in found[where]
    ]


def test_each_kind_of_use_and_of_guard(scan):
    """One scan for all, since each is a module of its own."""
    codes = [*NEW, *IN_FUNCTION, *NO_ALARM]
    run = scan(files={f"demo/m{at}.py": f"import torch\n{code}" for at, code in enumerate(codes)})
    found = {code: [] for code in codes}
    for where in ("missing", "removed", "in_functions", "hints"):
        for one in run.framework[where]:
            found[codes[int(one["file"][6:-3])]].append((where, one["name"], one["since"]))
    assert found == {
        **{code: [("missing", name, "3.1.0")] for code, name in NEW.items()},
        **{code: [("in_functions", name, "3.1.0")] for code, name in IN_FUNCTION.items()},
        **{code: [] for code in NO_ALARM},
    }
    assert (run.code, run.framework["at_least"]) == (1, "3.1.0")


def test_stubs_with_no_table_beside_them_may_leave_a_function_out(scan, published):
    files = {
        "torch/__init__.py": "",
        "torch/_overrides.py": "overrides = [torch.ones]",
        **dict.fromkeys(("torch/_C/__init__.pyi", "torch/_C/_VariableFunctions.pyi"), ""),
    }
    wheels.wheel(published, "torch", "2.9.0", files)
    assert listed(scan("torch.ones\ntorch.load", dependencies=["torch>=2.9"])) == [("missing", "torch.load", "3.0.0")]


def test_an_optional_framework_is_scanned_if_the_project_needs_no_other(project, published):
    api_torch.publish(published)
    code = "try:\n    import torch\nexcept ImportError:\n    raise SystemExit('Install torch.')\ntorch.newer"
    assert listed(project.write({"pkg/back.py": code}).compat("scan", "--json")) == [
        ("missing", "torch.newer", "3.1.0")
    ]
    assert "torch" not in project.write({"pkg/a.py": "import jax"}).compat("scan").err


def test_a_method_that_the_project_overrides_is_its_own(scan):
    code = "class A(torch.nn.Module):\n    def load_state_dict(self, state, assign): pass\n"
    assert listed(scan(code + "A().load_state_dict({}, assign=True)")) == []


def test_removals_of_a_keyword_and_of_a_partners_module(scan):
    assert listed(scan("torch.nn.Linear(1, verbose=True)\nimport torchvision.pil")) == [
        ("removed", "torch.nn.Linear(verbose=)", "3.2.0"),
        ("removed", "torchvision.pil", "3.2.0"),
    ]


def test_the_removal_of_a_name_that_the_floor_has_deprecated(scan):
    run = scan("torch.trees.flatten\ndef f(): torch.trees.flatten()", dependencies=["torch>=3.1"])
    assert listed(run) == [(where, "torch.trees.flatten", "3.2.0") for where in ("removed", "in_functions")]


def test_a_name_that_went_before_the_floor_is_not_dated_by_its_module(scan):
    run = scan("from torch.config import config", dependencies=["torch>=3.1"])
    assert ("removed", "torch.config.config", "3.1.0") in listed(run)


@pytest.mark.parametrize(
    ("code", "gone"),
    [
        ("import torch.config", ("torch.config (as a module)", "3.2.0")),
        ("from torch.config import level", ("torch.config (as a module)", "3.2.0")),
        (
            "try:\n    from torch.config import config\nexcept ModuleNotFoundError:\n    pass",
            ("torch.config.config", "3.1.0"),
        ),
    ],
)
def test_an_attribute_is_no_module_to_import_from(scan, code, gone):
    assert listed(scan(code)) == [("removed", *gone)]


@pytest.mark.parametrize(("test", "counts"), [("is_torch_available()", True), ("torch.__version__ >= '3.1'", False)])
def test_a_module_in_a_lazy_table_counts_though_its_import_is_behind_a_switch(scan, test, counts):
    code = f"""\
import sys
from .loader import SLOW, Lazy, is_torch_available
table = {{}}
if {test}:
    table["layers"] = ["Norm"]
if SLOW:
    if {test}:
        from .layers import Norm
else:
    sys.modules[__name__] = Lazy(table)
"""
    assert scan(code, {"demo/layers.py": "import torch\nNorm = torch.newer"}).code == counts


def test_a_partner_is_held_against_its_own_floor_too(scan):
    run = scan("from triton.language import erf", dependencies=["torch>=3.1", "triton>=7.0"])
    assert (listed(run), listed(run, "triton")) == ([], [("missing", "triton.language.erf", "7.1.0")])


def test_a_member_of_an_unknown_value_is_only_a_hint(scan):
    run = scan("def f(x):\n    x.detach_all(torch.load(x))")
    assert (run.code, listed(run)) == (0, [("hints", "torch.Tensor.detach_all", "3.1.0")])


def test_cxx_names(scan):
    source = "int f(const at::Tensor& t) { t.const_data(); return t.size() + c10::base() + c10::newer(); }"
    guarded = "#if NEW\nint g() { return c10::newer(); }\n#endif\n// c10::newer()"
    assert sorted(listed(scan(files={"a.cpp": f"#include <c10/api.h>\n{source}", "b.cpp": guarded}))) == [
        ("missing", "at::Tensor::const_data", "3.1.0"),
        ("missing", "c10::newer", "3.1.0"),
    ]


@pytest.mark.parametrize(
    ("flags", "found"),
    [
        ("['-std=c++14']", [("removed", "-std=c++14", "3.2.0")]),
        ("['-std=c++17']", []),
        ("['-std=c++14'] if torch.__version__ < '3.2' else []", []),
        ("['-std=c++17' if new_compiler() else '-std=c++14']", []),
    ],
)
def test_a_fixed_standard_is_held_against_the_headers(scan, flags, found):
    files = {"setup.py": f"import torch\nflags = {flags}", "a.cpp": "#include <ATen/ATen.h>"}
    assert listed(scan(files=files)) == found


@pytest.mark.parametrize(("macro", "counts"), [("TORCH_LIBRARY", True), ("PYBIND11_MODULE", False)])
def test_std_optional_counts_in_an_operator(scan, macro, counts):
    source = f'#include <c10/api.h>\nint f(std::optional<int> by);\n{macro}(a, m) {{\n  m.def("f", &f);\n}}'
    assert listed(scan(files={"a.cpp": source})) == [("missing", "std::optional", "3.1.0")] * counts


def test_options_decorators_and_members_of_jax(project, published):
    for version, new in (("0.1.0", False), ("0.2.0", True)):
        files = {
            "jax/__init__.py": "from ._src.basearray import Array\nfrom ._src.config import config\n"
            f"def register(kind, fields{'=None' * new}): pass\nclass Spec(tuple):\n    a = 1\n"
            + "    def update(self): pass"
            * new,
            "jax/_src/basearray.py": "class Array: pass\n" + "Array = use_cpp_class(x)(Array)" * new,
            "jax/_src/array.py": "class ArrayImpl:\n    said = text.format()\n" + "    format = 1" * new,
            "jax/_src/numpy/array_methods.py": f"class _IndexUpdateRef:\n    def get(self{', wrap=True' * new}): pass",
            "jax/_src/config.py": "config = 'jax_kept'\n" + "'jax_gone', 'jax_moved'" * (not new),
            "jax/_src/other.py": "'jax_moved'" * new,
        }
        wheels.wheel(published, "jax", version, files)
    code = "import jax\n@jax.register\ndef f(x: jax.Array):\n    x.format\n    y.at[0].get(wrap=False)\n"
    code += "jax.Spec().update()\njax.Spec().count(1)\n"
    code += "".join(f"jax.config.update('jax_{name}', 1)\n" for name in ("kept", "gone", "moved"))
    found = listed(project.pure(code, ["jax>=0.1"], "jax").compat("scan", "--json"), "jax")
    names = ["jax.register(_)", "jax.Spec.update", "jax.config.jax_gone", "jax.Array.format"]
    assert [name for _, name, _ in found] == [*names, "jax.Array.at[...].get(wrap=)"]
    project.write({"log": "AttributeError: Unrecognized config option: jax_gone"})
    assert project.compat("explain", "log", "--json").json["removed"] == "0.2.0"


@pytest.mark.parametrize(
    ("error", "dates"),
    [
        ("a.cpp:1:2: error: #error C++17 or later compatible compiler is required to use PyTorch.", (None, "3.2.0")),
        ("a.cpp:1:2: error: 'optional' is not a member of 'std'", ("3.1.0", None)),
        ("RuntimeError: Failed to import a.b:\nmodule 'torch' has no attribute 'newer'", ("3.1.0", None)),
        (
            "  x.any(dim=(0, 1))\nTypeError: any() received an invalid combination of arguments - got (dim=tuple, )",
            ("3.1.0", None),
        ),
    ],
)
def test_explain_dates_standards_types_and_quoted_errors(scan, project, error, dates):
    scan(files={"log": error})
    found = project.compat("explain", "log", "--json").json
    assert (found["blame"], found["since"], found["removed"]) == ("release", *dates)


def test_a_cxx_name_counts_whichever_header_has_it(scan):
    source = "#include <c10/api.h>\nint f() { return at::always() + at::moved() + at::kRare + at::late(); }"
    assert listed(scan(files={"a.cpp": source})) == [("missing", "at::late", "3.1.0")]


@pytest.mark.parametrize(
    ("package", "matrix", "counts"),
    [("pytorch", "", True), ("fast", 'imports = ["demo.fast"]', True), ("fast", "", False)],
)
def test_a_guarded_subpackage_counts_if_it_is_pointed_at(scan, package, matrix, counts):
    code = f"try:\n    from . import {package}\nexcept ImportError:\n    pass"
    run = scan(code, {f"demo/{package}/__init__.py": "from torch import newer"}, matrix=matrix)
    assert run.code == counts


def test_another_distribution_and_the_sources_of_an_opt_in_back_end_are_skipped_with_the_reason(scan):
    files = {"other/pyproject.toml": '[project]\nname = "other"', "other/a.py": "from torch import newer"}
    run = scan(files={**files, "csrc/xpu/a.cpp": "#include <c10/newer.h>"})
    assert (run.code, listed(run)) == (0, [])
    assert {one["path"] for one in run.framework["skipped"] if one["why"]} == {"other/", "csrc/xpu/a.cpp"}


def test_what_the_default_build_takes_by_glob_counts(scan):
    script = (
        "sources = glob('csrc/*.cpp')\nif os.getenv('MORE'):\n    sources += glob('csrc/*.cu') + glob('csrc/more/*')"
    )
    names = ["csrc/a.cpp", "csrc/hip_joint.cpp", "csrc/b.cu", "csrc/more/c.cpp"]
    run = scan(files={"setup.py": script, **dict.fromkeys(names, "#include <c10/api.h>\nint x = c10::newer();")})
    assert [one["file"] for one in run.framework["missing"]] == names[:2]


def test_the_matrix_silences_names(scan):
    run = scan(
        "torch.newer\ntorch.load('f', mmap=True)\ntorch.uint16", matrix='ignore-names = ["torch.load", "*.uint*"]'
    )
    assert listed(run) == [("missing", "torch.newer", "3.1.0")]


def test_the_text_leads_with_the_answer_and_ci_gets_annotations(scan):
    run = scan("torch.newer\ntorch.older\ntorch.newer", (), "torch", GITHUB_ACTIONS="true")
    assert run.out.splitlines()[:5] == [
        "torch: needs at least 3.1.0, and breaks from 3.2.0; declared 3.0 at pyproject.toml:9",
        "Missing from 3.0.0:",
        "  demo/__init__.py:2:1: torch.newer (exists since 3.1.0), 2 uses",
        "Removed later:",
        "  demo/__init__.py:3:1: torch.older (removed in 3.2.0)",
    ]
    assert [line.partition(",title")[0] for line in (run.out + run.err).splitlines() if line.startswith("::")] == [
        "::error file=demo/__init__.py,line=2,col=1",
        "::error file=demo/__init__.py,line=3,col=1",
    ]


def test_an_unreadable_framework_leaves_the_others_findings(project, published):
    api_torch.publish(published)
    project.pure("import jax\nfrom torch import newer", ["torch>=3.0", "jax>=0.4"])
    (project.root / "matrix.toml").unlink()
    run = project.compat("scan", "--json")
    assert (run.code, listed(run), len(run.json["errors"])) == (1, [("missing", "torch.newer", "3.1.0")], 1)


def test_jax_is_dated_by_its_sdists_and_a_function_that_wraps_itself_keeps_its_signature(project, published):
    wrapped = "def jit[F](fun: F = None, *, static=()): return fun\njit = api_boundary(jit)\nArray = 1"
    wheels.sdist(published, "jax", "0.1.0", {"jax/__init__.py": "def jit(fun, *, static=()): return fun"})
    wheels.sdist(published, "jax", "0.2.0", {"jax/__init__.py": "def jit(fun, *, static=()): return fun\nArray = 1"})
    wheels.wheel(published, "jax", "0.3.0", {"jax/__init__.py": wrapped})
    run = project.pure("import jax\njax.Array\njax.jit(static=())", ["jax>=0.1"], "jax").compat("scan", "--json")
    assert listed(run, "jax") == [("missing", "jax.Array", "0.2.0"), ("missing", "jax.jit(static=_)", "0.3.0")]


@pytest.mark.parametrize(
    "source",
    [
        "def f[T: list[int], **P](x=LAST): pass",
        "class A[\n    T,  # é\n](LAST): pass",
        "if 1:\n    type X[T] = LAST",
        "type X = LAST",
        "class A:\n    async def f[*T](self): LAST",
    ],
)
def test_type_parameters_are_blanked_in_place(source):
    (name,) = (node for node in ast.walk(syntax_tree(source)) if getattr(node, "id", "") == "LAST")
    assert source.split("\n")[name.lineno - 1][name.col_offset :].startswith("LAST")
    assert without_type_parameters("type = a[0]\ntype(b)[0] = 1") == "type = a[0]\ntype(b)[0] = 1"
