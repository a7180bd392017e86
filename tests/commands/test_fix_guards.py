"""Dead guards: what `scan` lists, and the text that `fix --guards` leaves. The floor rises from 3.0 to 3.1."""

import subprocess
import textwrap

import pytest
from support import api_torch, wheels

MANIFEST = '[project]\nname = "demo"\nversion = "1"\ndependencies = ["torch>=3.0"]\n'
FLAGS = """\
import torch
from packaging.version import Version

NEW = Version(torch.__version__) >= Version("3.1")
NEWEST = Version(torch.__version__) >= Version("3.2")
"""
HELPERS = """\
import pytest
import torch
from packaging.version import Version


def needs(min_torch=None, gpus=0):
    reasons = []
    if gpus:
        print("counting")
        reasons.append("gpus")
    if min_torch and Version(torch.__version__) < Version(min_torch):
        reasons.append("torch")
    return pytest.mark.skipif(len(reasons) > 0, reason=str(reasons))


def RunIf(**given):
    return needs(**given)
"""
EDITS = {
    "demo/branches.py": (
        """\
        import warnings

        import torch

        from demo.flags import NEW, NEWEST


        def f(x):
            # above
            if NEW:  # beside
                # inside
                x = torch.newer()  # after
            else:
                warnings.warn("slow")  # goes with its branch
            if x and not NEW:
                x = 1
            elif NEWEST and NEW:
                x = 2
            if hasattr(torch, "newer"):
                return "é", x if NEW else None
            return x
        """,
        """\
        import torch

        from demo.flags import NEWEST


        def f(x):
            # above
            # beside
            # inside
            x = torch.newer()  # after
            if NEWEST:
                x = 2
            return "é", x
        """,
    ),
    "demo/lifted.py": (
        '''\
        import torch
        from packaging import version
        from torch.nn import Module

        _NEW = version.parse(torch.__version__) >= version.parse("3.1")
        LIMIT = 3

        try:
            from torch import newer
        except ImportError:
            newer = None

        if _NEW:

            def f():
                """One.

                Two.
                """
                return newer, Module

            size = 1
        ''',
        '''\
        from torch import newer
        from torch.nn import Module

        LIMIT = 3


        def f():
            """One.

            Two.
            """
            return newer, Module


        size = 1
        ''',
    ),
    "demo/short.py": (
        "from demo.flags import NEW\ndef f(): old = 1; return 2 if NEW else old\n",
        "def f(): old = 1; return 2\n",
    ),
    "demo/probing.py": (
        "try:\n    import torch.serialization\n    _HAS = True\nexcept ImportError:\n    _HAS = False\n",
        "import torch.serialization  # noqa: F401\n",
    ),
    "tests/test_it.py": (
        """\
        import pytest
        from helpers import RunIf

        from demo.flags import NEW

        pytestmark = pytest.mark.skipif(not NEW, reason="old")


        @RunIf(min_torch="3.1")
        @pytest.mark.parametrize("x", [pytest.param(1, marks=pytest.mark.skipif(not NEW, reason="old"))])
        def test_one(x):
            pass


        @pytest.mark.skipif(not NEW, pytest.version_tuple, reason="either")
        @RunIf(min_torch="3.1", gpus=2)
        @RunIf(min_torch="3.2")
        def test_two():
            pass
        """,
        """\
        import pytest
        from helpers import RunIf


        @pytest.mark.parametrize("x", [pytest.param(1)])
        def test_one(x):
            pass


        @pytest.mark.skipif(pytest.version_tuple, reason="either")
        @RunIf(gpus=2)
        @RunIf(min_torch="3.2")
        def test_two():
            pass
        """,
    ),
    "csrc/ops.cpp": (
        """\
        #include <torch/extension.h>
        #if TORCH_VERSION_MAJOR > 3 || (TORCH_VERSION_MAJOR == 3 && TORCH_VERSION_MINOR >= 1)
        int kept;  // stays
        #else
        int gone;
        #endif
        #define BEFORE(number) (TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR < number)
        #if TORCH_VERSION_MAJOR >= 3 /* a comment
                                        that goes on */
        #endif
        #if BEFORE(301)
        int gone;
        #elif defined(FAST) && TORCH_VERSION_MAJOR >= 3  // when asked
        int fast;
        #elif TORCH_VERSION_MINOR >= 1
        int live;
        #endif
        """,
        """\
        #include <torch/extension.h>
        int kept;  // stays
        #define BEFORE(number) (TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR < number)
        #if TORCH_VERSION_MAJOR >= 3 /* a comment
                                        that goes on */
        #endif
        #if defined(FAST)  // when asked
        int fast;
        #elif TORCH_VERSION_MINOR >= 1
        int live;
        #endif
        """,
    ),
}
HEAD = "import pytest, torch\nfrom demo.flags import NEW\n"
STAYS = {
    "demo/check.py": ("if not NEW:\n    raise ImportError('too old')", "own check of the floor"),
    "demo/effect.py": ("def f(log):\n    if log.write('x') and not NEW:\n        return 1", "side effect"),
    "demo/generator.py": ("def f():\n    if not NEW:\n        yield 1", "`yield`"),
    "demo/private.py": ("x = 1 if hasattr(torch, '_soften') else 2", "private name"),
    "demo/deleted.py": ("x = 1 if hasattr(torch, 'newer') else 2", "tests/test_never.py deletes newer"),
    "demo/nonlocal_.py": (
        "def f():\n    def g():\n        nonlocal n\n    if NEW:\n        return g\n    n = 0",
        "compile",
    ),
    "demo/silenced.py": ("x = 1 if NEW else 2  # compat: ignore", "comment"),
    "demo/value.py": ("def f(a):\n    return a and NEW", "value of the operand"),
    "tests/test_never.py": (
        "@pytest.mark.skipif(NEW, reason='')\ndef test_old(m): m.delattr(torch, 'newer')",
        "never run again",
    ),
}
LIVE = [
    "torch.__version__ >= '3.2'",
    "torch.__version__ >= '3.1.1'",
    "torch.__version__ < '4'",
    "torch.__version__.startswith('3.')",
    "hasattr(torch, 'older')",
    "hasattr(torch, 'never_was')",
    "torch.__version__ >= '3.2' or hasattr(torch, 'never_was')",
    "hasattr(torch.distributed, 'gather')",
    "hasattr(torch.nn.Linear, 'width')",
    "'2.0' in torch.__version__",
    "'+cpu' in torch.__version__",
    "other.__version__ >= '1.0'",
]


@pytest.fixture
def demo(project, published):
    api_torch.publish(published)
    files = {"pyproject.toml": MANIFEST, "demo/__init__.py": "", "demo/flags.py": FLAGS, "tests/helpers.py": HELPERS}
    return project.write(files).matrix("", "torch")


def fix(project, *more):
    run = project.compat("fix", "--guards", "--json", *more)
    assert run.code == 0, run
    return run.json


def test_the_live_branch_stays_with_its_comments_and_layout(demo):
    demo.write({name: old for name, (old, _) in EDITS.items()})
    planned = fix(demo, "--to", "torch==3.1", "--dry-run")
    assert "-    if NEW:  # beside" in planned["diff"] and "torch>=3.0" in demo.read("pyproject.toml")
    assert fix(demo, "--to", "torch==3.1")["diff"] == planned["diff"]
    assert {name: demo.read(name) for name in EDITS} == {name: textwrap.dedent(new) for name, (_, new) in EDITS.items()}
    assert (demo.read("demo/flags.py"), fix(demo)["diff"]) == (FLAGS, "")


def test_what_is_not_safe_is_left_and_listed(demo):
    demo.write({name: HEAD + code for name, (code, _) in STAYS.items()})
    done = fix(demo, "--to", "torch==3.1")
    left = {one["file"]: one["stays"] for one in done["left_guards"]}
    assert {name: why for name, (_, why) in STAYS.items() if why not in left[name]} == {}
    assert (done["removed_guards"], left["demo/flags.py"]) == ([], "it defines a public name")
    assert all(demo.read(name) == HEAD + code for name, (code, _) in STAYS.items())


def test_a_flag_that_a_test_patches_or_another_file_takes_is_kept(demo):
    flag = "import torch\n_NEW = torch.__version__ >= '3.1'\nx = 1 if _NEW else 2\n"
    patch = "from unittest import mock\n@mock.patch('demo.patched._NEW', False)\ndef test_old(): pass\n"
    demo.write({"demo/patched.py": f"{flag}def f():\n    return 1 if _NEW else 2\n", "tests/test_old.py": patch})
    demo.write({"demo/taken.py": flag.replace("_NEW", "_ON"), "demo/later.py": "from .taken import _ON\ndef ("})
    fix(demo, "--to", "torch==3.1")
    assert "return 1 if _NEW else 2" in demo.read("demo/patched.py")
    assert demo.read("demo/taken.py") == "_ON = True\nx = 1\n"


def test_a_large_project_gets_the_same_guards_from_another_process(demo):
    def listed():
        return demo.compat("scan", "--from", "3.1", "--json").framework["dead_guards"]

    few = listed()
    demo.write({f"demo/part_{number}.py": "" for number in range(250)})
    assert few and listed() == few


def test_a_mark_is_listed_however_the_release_has_a_say_in_it(demo):
    marks = """
        import unittest
        from demo.flags import NEW
        def insist():
            if not NEW:
                raise unittest.SkipTest
        def new_torch_only(min_torch):
            def decorate(test):
                def wrapper():
                    insist()
                    return test()
                return wrapper
            return decorate
        def named(min_torch):
            return lambda test: test
        @new_torch_only(min_torch="3.1")
        def test_a(): pass
        @named(min_torch="3.1")
        def test_b(): pass
        def plain(min_torch):
            return lambda test: unittest.skipUnless(NEW, "")(test)
        class Skip:
            def __init__(self, min_torch):
                self.is_old = not NEW
            def __call__(self, test):
                return unittest.skipIf(self.is_old, "")(test)
        @plain(min_torch="3.1")
        @Skip(min_torch="3.1")
        def test_c(): pass
        """
    found = demo.write({"tests/test_marks.py": marks}).compat("scan", "--from", "3.1", "--json").framework
    calls = [one["code"] for one in found["dead_guards"] if one["code"].endswith('="3.1")')]
    assert [code.partition("(")[0] for code in calls] == ["new_torch_only", "plain", "Skip"]


def test_no_live_test_is_listed(demo):
    demo.write({"demo/live.py": "import other, torch\n" + "".join(f"x = 1 if {test} else 2\n" for test in LIVE)})
    found = demo.compat("scan", "--from", "3.1", "--json").framework["dead_guards"]
    assert [(one["file"], one["line"]) for one in found] == [("demo/flags.py", 4)]


@pytest.mark.parametrize(
    "source",
    [
        "try:\n    import board\nexcept ImportError:\n    raise ImportError",
        "import board\ndef f():\n    return f'{1 +}'",
    ],
)
def test_a_try_around_a_module_that_needs_another_package_is_live(project, published, own_cache, source):
    for release in ("1", "2"):
        wheels.wheel(published, "kit", release, {"kit/__init__.py": "", "kit/plain.py": "", "kit/needy.py": source})
    code = "".join(f"try:\n    import kit.{name}\nexcept ImportError:\n    pass\n" for name in ("plain", "needy"))
    found = project.pure(code, ["kit>=1"], "kit").compat("scan", "--json").framework["dead_guards"]
    assert [one["code"] for one in found] == ["try: import kit.plain"]


def test_the_lowest_floor_of_any_user_counts(demo):
    marked = """"torch>=3.1; sys_platform == 'linux'", "torch>=3.0; sys_platform != 'linux'\""""
    demo.write(
        {"pyproject.toml": MANIFEST.replace('"torch>=3.0"', marked), "demo/use.py": f"{HEAD}x = 1 if NEW else 2"}
    )
    assert fix(demo)["diff"] == ""


def test_a_bound_that_cannot_be_raised_keeps_its_guards(demo):
    demo.write({"pyproject.toml": MANIFEST.replace(">=3.0", ">=3.0,<3.1"), "demo/use.py": f"{HEAD}x = 1 if NEW else 2"})
    assert fix(demo, "--to", "torch==3.1")["diff"] == ""


@pytest.mark.parametrize(("encoding", "head"), [("utf-8-sig", ""), ("latin-1", "# coding: latin-1\r\n")])
def test_a_file_keeps_its_encoding_line_ends_and_tabs(demo, encoding, head):
    old = f"{head}from demo.flags import NEW\r\ndef f(é):\r\n\tif é and NEW:\r\n\t\tif NEW:\r\n\t\t\treturn 'é'"
    demo.write({"demo/saved.py": old.encode(encoding)})
    fix(demo, "--to", "torch==3.1")
    new = f"{head}def f(é):\r\n\tif é:\r\n\t\treturn 'é'"
    assert (demo.root / "demo/saved.py").read_bytes() == new.encode(encoding)


def test_the_compiler_sees_the_same_on_every_release_that_is_left(demo, tmp_path):
    old, _ = EDITS["csrc/ops.cpp"]
    demo.write({"csrc/ops.cpp": old, "include/torch/extension.h": ""})

    def preprocessed():
        found = []
        for major, minor, more in [(3, 1, []), (3, 2, ["-DFAST"]), (4, 0, [])]:
            macros = [f"-DTORCH_VERSION_MAJOR={major}", f"-DTORCH_VERSION_MINOR={minor}", *more]
            found.append(
                subprocess.check_output(["g++", "-E", "-P", "-Iinclude", *macros, "csrc/ops.cpp"], cwd=demo.root)
            )
        return found

    before = preprocessed()
    assert fix(demo, "--to", "torch==3.1")["removed_guards"]
    assert preprocessed() == before


def test_a_setting_makes_them_a_failure_and_with_a_base_only_new_ones(demo):
    demo.write({"pyproject.toml": MANIFEST.replace("3.0", "3.1"), "demo/use.py": f"{HEAD}x = 1 if NEW else 2\n"})
    listed = demo.compat("scan")
    assert listed.code == 0 and "demo/use.py:3:10: NEW\n" in listed.out
    demo.write({"matrix.toml": 'on-dead-guards = "fail"\n[framework.torch]'}).commit()
    assert [demo.compat("scan", *more).code for more in ([], ["--base", "HEAD"])] == [1, 0]
    demo.write({"demo/more.py": f"{HEAD}y = 1 if NEW else 2\n"})
    added = demo.compat("scan", "--base", "HEAD", "--json")
    assert (added.code, [one["file"] for one in added.framework["failing_guards"]]) == (1, ["demo/more.py"])
    demo.compat("ci", "plan", "--scan", "--base", "HEAD", COMPAT_TIER="pr")
    merged = demo.compat("ci", "merge")
    assert merged.code == 1 and "Dead guard: demo/more.py:3:10: NEW" in merged.out
