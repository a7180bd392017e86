import zipfile

import pytest
from support import wheels

from compat import frameworks, scan
from compat.history.releases import History
from compat.index import Index, Place
from compat.matrix import bounds
from compat.matrix.config import Settings

USES = {
    "import fakefw\nfakefw.newer": "fakefw.newer",
    "import fakefw as f\nclass A(f.Norm): pass": "fakefw.Norm",
    "from fakefw import layers as L\nX = L\nY = X.Norm.forward": "fakefw.layers.Norm",
    "from fakefw.mesh import *": "fakefw.mesh",
    "import fakefw\ndef f(a: fakefw.Norm): pass": "fakefw.Norm",
    "import fakefw\ntry:\n    fakefw.newer\nfinally:\n    pass": "fakefw.newer",
    "from .names import fw\nfw.newer": "fakefw.newer",
    "from .names import *\nfw.newer": "fakefw.newer",
    "import importlib\nimportlib.import_module('fakefw.mesh')": "fakefw.mesh",
}
NO_ALARM = [
    "try:\n    from fakefw import newer\nexcept ImportError:\n    newer = None",
    "import fakefw\nif fakefw.__version__ >= '1.2':\n    fakefw.newer",
    "import fakefw\nx = hasattr(fakefw, 'newer') and fakefw.newer",
    "import fakefw\nx = getattr(fakefw, 'newer', None)",
    "import typing\nif typing.TYPE_CHECKING:\n    from fakefw import Norm",
    "from __future__ import annotations\nimport fakefw\ndef f(a: fakefw.Norm): pass",
    "import contextlib\nwith contextlib.suppress(ImportError):\n    import fakefw.mesh",
    "import fakefw\nfakefw.newer = print\nfakefw.newer()",
    "import fakefw\nfakefw = object()\nfakefw.newer",
    "import fakefw\nfakefw.never_in_any_release",
    "import fakefw\ndef f(fakefw): fakefw.newer",
    "import fakefw\ndef f():\n    if fakefw.__version__ < '1.2':\n        return\n    fakefw.newer()",
    "try:\n    from . import modern\nexcept ImportError:\n    pass",
]


@pytest.fixture
def scanned(project, index, monkeypatch):
    monkeypatch.setenv("COMPAT_CACHE_DIR", project.env["COMPAT_CACHE_DIR"])

    def run(files, name="fakefw"):
        project.pure(dependencies=[f"{name}>=1.0"]).write({"demo/names.py": "import fakefw as fw", **files})
        bound = bounds.bound(bounds.bare_matrix(project.root, [name]), name)
        request = scan.Request(scan.Source.of(project.root), Settings(project.root), project.root, bound, tuple)
        history = History(Index(project.root, Place(index.url)), frameworks.get(name))
        with scan.started(history, request) as analysis:
            return analysis.scan()

    return run


@pytest.mark.parametrize("code", USES)
def test_uses(scanned, code):
    found = scanned({"demo/__init__.py": code})
    assert (str(found.at_least), [finding.name for finding in found.missing]) == ("1.2.0", [USES[code]])


@pytest.mark.parametrize("code", NO_ALARM)
def test_no_alarm(scanned, code):
    elsewhere = dict.fromkeys(
        ["tests/a.py", "examples/a.py", *["demo/modern.py"] * ("modern" in code)], "import fakefw.mesh"
    )
    found = scanned({"demo/__init__.py": code, **elsewhere})
    assert (found.at_least, found.missing, found.removed, found.in_functions) == (None, (), (), ())


@pytest.mark.parametrize("name", ["neuron", "hip_joint", "xpu/ops", "example_inputs", "testing/a", "external/a"])
def test_a_modules_name_is_no_excuse(scanned, name):
    assert scanned({f"demo/{name}.py": "import fakefw.mesh"}).at_least


@pytest.mark.parametrize(("init", "counts"), [("from . import ab_test", True), ("", False)])
def test_a_module_named_like_a_test_counts_if_users_get_it(scanned, init, counts):
    assert bool(scanned({"demo/__init__.py": init, "demo/ab_test.py": "import fakefw.mesh"}).at_least) is counts


@pytest.mark.parametrize(("script", "counts"), [("from tools import flags", True), ("", False)])
def test_what_setup_py_imports_counts(scanned, script, counts):
    assert bool(scanned({"setup.py": script, "tools/flags.py": "import fakefw.mesh"}).at_least) is counts


def test_modules_that_only_import_each_other_count(scanned):
    assert scanned({"demo/a.py": "from . import b", "demo/b.py": "from . import a\nimport fakefw.mesh"}).at_least


def test_function_bodies_are_listed_apart_and_removals_too(scanned):
    found = scanned({"demo/__init__.py": "def f():\n    fakefw.newer()\nimport fakefw\nfakefw.older"})
    assert (str(found.at_least), found.imports_from, found.missing) == ("1.2.0", None, ())
    assert [(f.name, f.line, str(f.since)) for f in found.in_functions] == [("fakefw.newer", 2, "1.2.0")]
    assert [(f.name, f.line, str(f.removed)) for f in found.removed] == [("fakefw.older", 4, "2.0.0")]


@pytest.mark.parametrize(
    ("files", "lines"),
    [
        ({"a.cu": '#include "a.h"', "a.h": "#ifndef A_H\n#define A_H\n/*\n*/\n#include <fakefw/mesh.h>\n#endif"}, [5]),
        ({"a.cpp": "#if NEW\n#include <fakefw/mesh.h>\n#endif\n// #include <fakefw/mesh.h>"}, []),
        ({"a.cpp": '#ifdef NEW\n#include "a.h"\n#endif', "a.h": "#include <fakefw/mesh.h>"}, []),
        ({"a.cpp": "#include <fakefw/mesh.h>", "third_party/fakefw/mesh.h": ""}, []),
    ],
)
def test_headers(scanned, files, lines):
    assert [finding.line for finding in scanned(files).missing] == lines


@pytest.mark.parametrize(
    ("old", "alarm"),
    [
        ({"lazy/__init__.py": "def __getattr__(name):\n    if name in ('a', 'b'):\n        return 1\n    raise AttributeError"}, True),
        ({"lazy/__init__.py": "def __getattr__(name):\n    if name in ('a', 'thing'):\n        return 1\n    raise AttributeError"}, False),
        ({"lazy/__init__.py": "def __getattr__(name):\n    return getattr(other, name)"}, False),
        ({"lazy/__init__.py": "for name in names():\n    globals()[name] = 1"}, False),
        ({"lazy/__init__.py": "from ._C import *", "lazy/_C.so": "", "lazy/_C.pyi": "other: int"}, False),
        ({"lazy/__init__.py": "from .a import *", "lazy/a.py": "__all__ = ['b']\nb = thing = 1"}, True),
        ({"lazy/__init__.py": "from numpy import *"}, False),
    ],
)  # fmt: skip
def test_what_cannot_be_decided_is_not_missing(scanned, published, old, alarm):
    wheels.wheel(published, "lazy", "1.0", old)
    wheels.wheel(published, "lazy", "2.0", {"lazy/__init__.py": "thing = 1"})
    assert bool(scanned({"demo/__init__.py": "from lazy import thing"}, "lazy").missing) is alarm


def test_it_skips_yanked_and_pre_releases_and_then_works_offline(project, index, published):
    wheels.fakefw(published, "1.2.1rc1")
    index.yanked = {"fakefw-1.2.0"}
    project.pure("from fakefw import newer")
    run = project.compat("scan", "--json")
    assert (run.code, run.framework["at_least"]) == (1, "1.3.0")
    assert all(asked for path, asked in index.requests if path.endswith(".whl"))
    index.stop()
    assert "demo/__init__.py:1:20: fakefw.newer (exists since 1.3.0)" in project.compat("scan").out


@pytest.mark.parametrize(
    "trouble", ["no ranges", "html", 429, 500, "cut", "stall", "login in url", "named login", "folder"]
)
def test_awkward_indexes(project, index, wheelhouse, own_cache, trouble):
    project.pure("from fakefw import newer").env.update(UV_HTTP_TIMEOUT="1", UV_HTTP_RETRIES="3")
    index.ranges, index.json = trouble != "no ranges", trouble != "html"
    index.faults = [trouble, None, trouble, None, None, trouble] if trouble in (429, 500, "cut", "stall") else []
    index.login = "me:s3cret-word" if "login" in str(trouble) else None
    if trouble == "login in url":
        project.env["UV_DEFAULT_INDEX"] = index.url.replace("//", "//me:s3cret-word@")
    elif trouble == "named login":
        project.env.update(
            UV_DEFAULT_INDEX=f"my-own={index.url}",
            UV_INDEX_MY_OWN_USERNAME="me",
            UV_INDEX_MY_OWN_PASSWORD="s3cret-word",
        )
    elif trouble == "folder":
        project.matrix(f'index = "{wheelhouse}"')
    run = project.compat("scan", "--json")
    assert run.framework["at_least"] == "1.2.0", run
    if index.login:
        verified = project.verify()
        assert verified.cell["blame"] == "release", verified
        kept = [
            path
            for folder in (project.root / ".compat", own_cache / "releases")
            for path in folder.rglob("*")
            if path.is_file()
        ]
        assert not [path for path in kept if b"s3cret-word" in path.read_bytes()]


@pytest.mark.parametrize("trouble", [429, 500, 401, "cut", "stall"])
def test_an_index_that_never_recovers_cannot_tell(project, index, trouble):
    index.faults = [None, *[trouble] * 100]
    run = project.pure("from fakefw import newer").compat("scan", UV_HTTP_TIMEOUT="1")
    assert (run.code, "could not tell" in run.err, len(index.requests) < 20) == (3, True, True), run


@pytest.mark.parametrize("evil", ["path", "size"])
def test_an_unsound_wheel_is_refused(project, published, tmp_path, evil):
    path = wheels.wheel(published, "evil", "1.0", {"evil/__init__.py": ""})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("../../include/escaped.h" if evil == "path" else "evil/big.py", "x")
        archive.filelist[-1].file_size = 1 if evil == "path" else 2**40
    run = project.pure("import evil.big", ["evil>=1"], "evil").compat("scan")
    assert (run.code, "outside the wheel" in run.err or "absurd size" in run.err) == (3, True), run
    assert project.compat("audit", str(path)).code == 2
    assert not list(tmp_path.rglob("escaped.h"))
