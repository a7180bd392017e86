"""Each guard in equivalent spellings. `torch.newer` comes with 3.1.0, and `torch.older` goes in 3.2.0."""

import itertools
import subprocess
import sys

import pytest
from support import api_torch, wheels

HELPERS = """\
import functools, importlib, importlib.metadata, operator, re
import torch
from packaging import version
from packaging.version import Version

NOW = Version(torch.__version__)
MAJOR, MINOR = (int(part) for part in torch.__version__.split(".")[:2])
SIGNS = {">=": operator.ge, "<": operator.lt}
NUMBER_0, NUMBER_1 = "3.0", "3.1"
FROM_0, FROM_1 = NOW >= Version("3.0"), not NOW < Version("3.1")
_kept = None

def compare(package, sign, number):
    if sign not in SIGNS.keys():
        raise ValueError(sign)
    if isinstance(package, str):
        package = version.parse(importlib.metadata.version(package))
    return SIGNS[sign](package, version.parse(number))

def signed(sign, number):
    return compare(NOW, sign, number)

@functools.lru_cache(maxsize=None)
def within(low=None, high=None):
    if low and NOW < Version(str(low)):
        return False
    if high and NOW > Version(str(high)):
        return False
    return True

def numbers(text):
    found = []
    for part in re.findall(r"\\d+", text):
        found = found + [int(part)]
    while len(found) < 3:
        found = found + [0]
    return tuple(found)

def kept():
    global _kept
    if _kept is None:
        _kept = numbers(importlib.import_module("torch").__version__)
    return _kept

def installed(name):
    try:
        return Version((importlib.import_module(name) if isinstance(name, str) else name).__version__)
    except ImportError:
        return Version("0")

class Releases:
    NUMBER = NOW.release

    @classmethod
    def has(cls, *parts):
        return cls.NUMBER >= parts
"""
TESTS = [
    "torch.__version__ >= '3.#'",
    "torch.__version__ >= (3, #)",
    "'3.#' <= torch.__version__ < '9'",
    "not torch.__version__ < '3.#'",
    "h.Version(torch.__version__.split('+')[0]).release[:2] >= (3, #)",
    "[int(x) for x in torch.__version__.split('.')[:2]] >= [3, #]",
    "tuple(map(int, torch.__version__.split('.')[:2])) >= (3, #)",
    "float('.'.join(torch.__version__.split('.')[:2])) >= 3.#",
    "(h.MAJOR > 3 or (h.MAJOR == 3 and h.MINOR >= #))",
    "h.MAJOR * 100 + h.MINOR >= 30#",
    "h.FROM_#",
    "h.signed('>=', h.NUMBER_#)",
    "not h.compare('torch', '<', '3.#')",
    "h.within(low=3.#)",
    "h.kept() >= (3, #)",
    "h.installed('torch') >= h.Version('3.#')",
    "h.compare(h.installed(torch), '>=', '3.#')",
    "h.Releases.has(3, #)",
    "h.functools.partial(h.signed, '>=')('3.#')",
    "other.is_torch_version('>=', '3.#')",
    "other.compare_version('torch', h.operator.ge, '3.#.0')",
    "other.RequirementCache('torch>=3.#')",
    "other.required_torch_version(min_version=3.#)",
    "other.pytorch_after(3, #)",
    "other.TORCH_GREATER_EQUAL_3_#",
    "hasattr(torch, ('load', 'uint16')[#])",
    "getattr(torch, ('load', 'uint16')[#], None) is not None",
    "('load', 'uint16')[#] in dir(torch)",
    "('file', 'mmap')[#] in inspect.signature(torch.load).parameters",
]
"""With 1 for #, each is true from 3.1 on. With 0 it is true on every release."""
SHAPES = [
    "if TEST:\n    torch.newer()",
    "def f():\n    return torch.newer() if TEST else None",
    "def f(on):\n    return on and TEST and torch.newer()",
    "def f():\n    if not (TEST):\n        return\n    torch.newer()",
    "def f():\n    assert TEST\n    torch.newer()",
    "def f(items):\n    return [torch.newer() for _ in items if TEST]",
    "def f():\n    fine = False\n    if TEST:\n        fine = True\n    if fine:\n        torch.newer()",
    "def f(on):\n    if on and not (TEST):\n        on = False\n    if on:\n        torch.newer()",
    "def f(way):\n    if way == 'new':\n        if not (TEST):\n            raise ValueError\n"
    "    if way == 'new':\n        torch.newer()",
    "def _need():\n    if not (TEST):\n        raise RuntimeError\ndef f():\n    _need()\n    torch.newer()",
    "def _use():\n    torch.newer()\ndef f():\n    if TEST:\n        _use()",
    "def _use(on):\n    if on:\n        torch.newer()\ndef f():\n    _use(on=TEST)",
    "if TEST:\n    def f():\n        torch.newer()",
    "class A:\n    def __init__(self, on):\n        self.on = on and TEST\n"
    "    def f(self):\n        if self.on:\n            torch.newer()",
    "class A:\n    def __init__(self):\n        if not (TEST):\n            raise RuntimeError\n"
    "    def f(self):\n        torch.newer()",
    "def gate(function):\n    def wrapper(*given):\n        if not (TEST):\n            raise RuntimeError\n"
    "        return function(*given)\n    return wrapper\n@gate\ndef f():\n    torch.newer()",
    "class A:\n    def __init__(self):\n        assert TEST\nclass B(A):\n    def f(self):\n        torch.newer()",
    "class A:\n    on: bool = True\n    def __post_init__(self):\n        assert not self.on or TEST\n"
    "def f(a: A):\n    if a.on:\n        torch.newer()",
    "def need():\n    assert TEST\n    yield\ndef f():\n    with need():\n        torch.newer()",
    "ON = False\ndef _start():\n    global ON\n    ON = TEST\n_start()\ndef f():\n    if ON:\n        torch.newer()",
    "def f(parser):\n    if not (TEST):\n        parser.error('too old')\n    torch.newer()",
    "def f():\n    errors = []\n    if not (TEST):\n        errors.append(1)\n    if not errors:\n        torch.newer()",
    "def f():\n    given = {}\n    if TEST:\n        given['mmap'] = True\n    torch.load('f', **given)",
]
OPEN = [
    "def f(value):\n    if hasattr(value, 'dim'):\n        torch.newer()",
    "def f(config):\n    if getattr(config, 'norm', None) == 'rms':\n        torch.newer()",
    "STRICT = False\ndef f():\n    if STRICT:\n        torch.newer()",
    "def f():\n    if torch.cuda.is_available() and other.is_einops_available():\n        torch.newer()",
    "def f():\n    if other.__version__ >= '4.0' and torch.version.cuda >= '12':\n        torch.newer()",
    "def f():\n    if 'rocm' in torch.__version__:\n        torch.newer()",
    "def f():\n    try:\n        import einops\n    except ImportError:\n        raise ImportError('get einops')\n"
    "    torch.newer()",
    "try:\n    import einops\n    FAST = True\nexcept ImportError:\n    FAST = False\nif not FAST:\n    torch.newer()",
    "def f(on):\n    if on or h.FROM_1:\n        torch.newer()",
    "def f(on):\n    if other.suits(torch.__version__) or on:\n        torch.newer()",
    "def f():\n    if other.suits(torch.__version__):\n        pass\n    torch.newer()",
    "def f():\n    torch.newer()\n    assert h.FROM_1",
    "def _use():\n    torch.newer()\ndef f():\n    if h.FROM_1:\n        _use()\ndef g():\n    _use()",
    "__all__ = ['use']\ndef use():\n    torch.newer()\ndef f():\n    if h.FROM_1:\n        use()",
    "def _a():\n    _b()\ndef _b():\n    _a()\n    torch.newer()",
    "if h.FROM_1:\n    from torch import newer\ndef f():\n    newer()",
    "def f():\n    try:\n        torch.newer()\n    except AttributeError:\n        raise",
    "def f():\n    given = dict(mmap=True)\n    torch.load('f', **given)",
    "def f(model):\n    torch.load\n    model.load_state_dict({}, assign=True)",
    "import dataclasses\n@dataclasses.dataclass\nclass A:\n    x: torch.Tensor\n    def f(self):\n        self.x[0].fold()",
    "def f(x):\n    if x.device.type == 'cuda':\n        torch.xpu.empty_cache()",
    "import functools\nf = functools.partial(torch.load, mmap=True)",
    "try:\n    from torch import newer\nexcept ImportError:\n    newer = None\nclass A(newer): pass",
    "new = getattr(torch, 'newer', None)\ndef f():\n    new()",
    "try:\n    from torch import load\nexcept ImportError:\n    load = None\nif load:\n    load('f', mmap=True)",
    "read = torch.load if h.FROM_1 else torch.save\nread('f', mmap=True)",
    "def f():\n    read = torch.load\n    read('f', mmap=True)",
    "def swap():\n    before = torch._soften\n    torch._soften = print\n    torch._soften()",
    "import importlib.util\nif importlib.util.find_spec('torch.xpu.memory'):\n    pass",
    "def f(x: 'torch.Tensor | None'):\n    (x * 2 > 0).any(dim=tuple(range(2)))",
    "class A(torch.nn.Linear): pass\nA(1, verbose=True)",
    "def f(x):\n    try:\n        return int(x)\n    except ValueError:\n        pass\n    torch.newer()",
    "def f(x):\n    while True:\n        try:\n            next(x)\n        except StopIteration:\n            break\n"
    "    torch.newer()",
    "def f(x):\n    try:\n        torch.load(x)\n    except (RuntimeError, TypeError):\n        torch.newer()",
    "def make() -> torch.Tensor: ...\ndef f():\n    make().fold()",
    "from .names import NAMES\ndef f():\n    for name in NAMES:\n        getattr(torch, name)",
    "x = 0\nif x == 0: pass\n" + "".join(f"elif x == {n}: pass\n" for n in range(1, 300)) + "else: torch.newer()",
]
CLOSED = [
    "def f():\n    try:\n        from torch import newer\n    except ImportError:\n"
    "        raise ImportError('this needs torch 3.1')\n    newer()",
    "try:\n    from torch import newer\nexcept ImportError:\n    newer = None\nif newer is not None:\n    torch.uint16",
    "try:\n    from torch import older\nexcept ImportError:\n    from torch import newer as older",
    "try:\n    torch.newer()\nexcept AttributeError:\n    torch.older()",
    "use = getattr(torch, 'newer', None) or torch.older",
    "def f():\n    import modern\n    torch.newer()",
    "import importlib.util\nif importlib.util.find_spec('modern'):\n    torch.newer()",
    "def f():\n    other.require_version('torch>=3.1')\n    torch.newer()",
    "@other.requires('torch>=3.1')\ndef f():\n    torch.newer()",
    "def f(given):\n    if 'mmap' in given:\n        given['mmap'] = False\n    torch.load('f', **given)",
    "def f(on):\n    if on:\n        given = {'mmap': 1}\n    else:\n        given = {}\n        torch.load('f', **given)",
    "def f():\n    given = {'mmap': 1}\n    if not h.FROM_1:\n        del given['mmap']\n    torch.load('f', **given)",
    "def f(x):\n    if x.device.type == 'xpu':\n        torch.xpu.empty_cache()",
    "def f():\n    import intel_extension_for_pytorch\n    torch.xpu.empty_cache()",
    "from other import is_xpu_available\ndef f():\n    if is_xpu_available():\n        torch.xpu.empty_cache()",
    "read = torch.load if h.FROM_1 else torch.save\nif h.FROM_1:\n    read('f', mmap=True)",
    "def _one():\n    torch._C._hook = print\ndef patch():\n    _one()\npatch()\ntorch._C._hook()",
    "try:\n    from torch import newer\nexcept ImportError as e:\n    ERROR = e\nelse:\n    ERROR = None\n"
    "def f():\n    if ERROR is not None:\n        raise ERROR\n    newer()",
    "def f(x):\n    if isinstance(x, getattr(torch, 'uint16', ())):\n        torch.newer()",
    "match h.NOW.release[:2]:\n    case (3, 0):\n        pass\n    case _:\n        torch.newer()",
    "def f(x: 'torch.distributed.Newer'):\n    x.step()",
    "def f():\n    x = torch._soften()  # compat: ignore\n    x.dim()",
    "match h.MINOR:\n    case 0:\n        pass\n    case _:\n        torch.newer()",
    "if h.MINOR == 0:\n    raise ImportError('this module needs torch 3.1')\ntorch.newer()",
]
HEAD = "import inspect, torch, other\nfrom . import helpers as h\n"


@pytest.fixture
def scan(project, published):
    api_torch.publish(published)
    wheels.wheel(published, "modern", "2.0", {"modern.py": ""}, ["torch>=3.1"])
    manifest = '[project]\nname = "demo"\nversion = "1"\ndependencies = ["torch>=3.0"]\n'
    files = {"pyproject.toml": f'{manifest}optional-dependencies.modern = ["modern>=2"]', "demo/helpers.py": HELPERS}
    project.write({**files, "demo/__init__.py": "", "demo/names.py": "NAMES = ('load', 'newer')"}).matrix("", "torch")

    def run(codes, files=()):
        """Returns the lists that each piece of code is in. One scan does for all, since each is a module."""
        project.write({f"demo/m{at}.py": HEAD + code for at, code in enumerate(codes)}).write(dict(files))
        found = project.compat("scan", "--json").framework
        lists = {code: [] for code in codes}
        for kind in ("missing", "removed", "in_functions", "trusted"):
            for one in found[kind]:
                lists[codes[int(one["file"][6:-3])]].append("trusted" if kind == "trusted" else "found")
        return lists

    return run


@pytest.mark.parametrize(("minor", "expected"), [("0", ["found"]), ("1", [])])
def test_every_spelling_of_a_guard_gives_the_same(scan, minor, expected):
    codes = [shape.replace("TEST", test.replace("#", minor)) for shape, test in itertools.product(SHAPES, TESTS)]
    assert {code: found for code, found in scan(codes).items() if found != expected} == {}


def test_an_option_is_followed_on_a_parameter_that_is_named_for_its_class(scan):
    plugins = """
import dataclasses
from . import helpers as h
@dataclasses.dataclass
class ShardPlugin:
    kind: int = 1
    shared: int = 1
    is_loud: bool = False
    def __post_init__(self):
        if (self.kind == 2 or self.shared == 2) and not h.FROM_1:
            raise ImportError("this needs torch 3.1")
class Settings:
    shared = 2
"""
    expected = {
        "if plugin.kind == 2:": [],
        "plugin = state.parse_args()\n    if plugin.kind == 2:": ["found"],
        "if plugin.kind != 2:\n        return\n    if state:": [],
        "if getattr(plugin, 'kind', 1) == 2:": [],
        "if getattr(plugin, 'is_loud', False):": ["found"],
        "if plugin.kind == 1:": ["found"],
        "if plugin.kind != 2:": ["found"],
        "if plugin.is_loud:": ["found"],
        "if plugin.shared == 2:": ["found"],
        "if state.kind == 2:": ["found"],
    }
    codes = {f"def f(plugin, state):\n    {test}\n        torch.newer()": found for test, found in expected.items()}
    codes["def f(plugin: dict):\n    if plugin.kind == 2:\n        torch.newer()"] = ["found"]
    assert scan(list(codes), {"demo/plugins.py": plugins}) == codes


def test_an_option_that_its_class_refuses_is_a_guard_only_while_nothing_gets_round_that(scan):
    own = "class A#:\n    on#: bool = False\n    def __post_init__(self):\n        assert not self.on# or h.FROM_1\n"
    use = "def f(a: A#):\n    if a.on#:\n        torch.newer()\n"
    child = "class B(A#):\n    def f(self):\n        if self.on#:\n            torch.newer()\n"
    expected = {
        use: [],
        use + "def g(a):\n    a.on# = True": ["found"],
        use + "def g(a: A#, on):\n    setattr(a, 'on#', on)": ["found"],
        use + "def g(a):\n    a.on#, a.other = True, 1": ["found"],
        use + "def g(a):\n    a.on# = False": [],
        use + "def g(a):\n    a.on# = h.FROM_1": [],
        use + "def g(a):\n    if h.FROM_1:\n        a.on# = True": [],
        use + "class B: pass\ndef g(b: B):\n    b.on# = True": [],
        use + "def g(a, b: A#):\n    a.on# = b.on#": [],
        child: [],
        child + "    def __post_init__(self):\n        pass": ["found"],
        child + "    def __post_init__(self):\n        super().__post_init__()": [],
    }
    codes = {(own + code).replace("#", str(at)): found for at, (code, found) in enumerate(expected.items())}
    assert scan(list(codes)) == codes


def test_an_option_that_a_step_of_the_constructor_refuses_or_switches_off(scan):
    refuses = "    def _check#(self):\n        assert not self.on# or h.FROM_1\n"
    switches = "    def _check#(self):\n        if not h.FROM_1:\n            self.on# = False\n"
    fields = "class A#:\n    on#: bool = False\n    def __post_init__(self):\n        self._check#()\n"
    plain = "class A#:\n    def __init__(self, on):\n        self.on# = on\n        self._check#()\n"
    expected = {
        fields + refuses: [],
        fields + switches: [],
        plain + refuses: [],
        plain + switches: [],
        plain + refuses.replace("h.FROM_1", "h.anything"): ["found"],
        plain + "        self.on# = on\n" + refuses: ["found"],
        plain.replace("self._check#()", "if on == 2: self._check#()") + refuses: ["found"],
        plain + refuses + "    def switch(self):\n        self.on# = True\n": ["found"],
        plain + refuses + "class B#(A#):\n    def _check#(self): pass\n": ["found"],
    }
    use = "def f(a: A#):\n    if a.on#:\n        torch.newer()\n"
    codes = {(code + use).replace("#", str(at)): found for at, (code, found) in enumerate(expected.items())}
    assert scan(list(codes)) == codes


def test_only_a_test_of_the_release_is_a_guard(scan):
    assert scan([*OPEN, *CLOSED]) == {**{code: ["found"] for code in OPEN}, **{code: [] for code in CLOSED}}


def test_a_test_of_the_order_of_parameters_is_trusted(scan):
    code = "import inspect\nif list(inspect.signature(torch.older).parameters)[0] == 'a':\n    torch.newer()  "
    assert "trusted" in scan([code])[code]


def test_a_version_test_that_cannot_be_read_is_trusted_and_counted(scan):
    codes = [shape.replace("TEST", "other.suits(torch.__version__)") for shape in SHAPES]
    assert {code: found for code, found in scan(codes).items() if found != ["trusted"]} == {}


@pytest.mark.parametrize(
    ("init", "found"),
    [
        ("from .m0 import use\nfrom . import helpers\ndef f():\n    assert helpers.FROM_1\n    use()", []),
        ("from . import m0, helpers\ndef f():\n    assert helpers.FROM_1\n    m0.use()", []),
        ("from . import helpers\nif helpers.FROM_1:\n    from .m0 import use", []),
        (
            "from .m0 import use as run\nfrom . import helpers\ndef f():\n    assert helpers.FROM_0\n    run()",
            ["found"],
        ),
        (
            "from .m0 import use\nfrom . import m0, helpers\ndef f():\n    assert helpers.FROM_1\n    m0.use()",
            ["found"],
        ),
        ("from . import helpers\nassert helpers.FROM_1\nfrom .m0 import use", ["found"]),
        (
            "import typing\nif typing.TYPE_CHECKING:\n    from .m0 import *\ndef load():\n    from . import m0",
            ["found"],
        ),
    ],
)
def test_a_guard_in_another_file(scan, init, found):
    code = "def use():\n    torch.newer()"
    assert scan([code], {"demo/__init__.py": init}) == {code: found}


@pytest.mark.parametrize(("init", "found"), [("from . import shim", []), ("", ["found"])])
def test_a_patch_helps_other_modules_only_if_it_is_imported(scan, init, found):
    files = {"demo/__init__.py": init, "demo/shim.py": "import torch\ntorch.newer = print"}
    assert scan(["torch.newer()"], files) == {"torch.newer()": found}


def test_the_floor_is_the_release_after_the_last_that_fails(project, published):
    for version in ("1.0", "2.0", "3.0", "4.0"):
        wheels.wheel(published, "lib", version, {"lib/__init__.py": "def new(): pass" * (version == "4.0")})
    code = "import lib\nx = 'é'; lib.__version__ == '2.0' and lib.new()"
    found = project.pure(code, ["lib>=1"], "lib").compat("scan", "--json").framework
    (use,) = found["missing"]
    assert (found["at_least"], use["since"], use["fails_from"], use["column"]) == ("3.0", "4.0", "2.0", 39)


def test_a_check_that_refuses_only_a_release_in_between_is_a_guard_there(project, published):
    for version in ("1.0", "2.0", "3.0", "4.0"):
        wheels.wheel(published, "lib", version, {"lib/__init__.py": "def new(): pass" * (version == "4.0")})
    check = "import lib\ndef check():\n    if lib.__version__ == '2.0':\n        raise RuntimeError\n"
    use = "def use():\n    check()\n    if lib.__version__ not in ('1.0', '3.0'):\n        lib.new()"
    assert project.pure(check + use, ["lib>=1"], "lib").compat("scan", "--json").framework["in_functions"] == []


@pytest.mark.parametrize("row", ["({n}, 'row', [1.5, -2, None], {{'a': {n}}})", "Row({n}, 'some text', kind=Kind.A)"])
def test_a_generated_table_takes_little_memory_and_hides_no_use(project, row):
    rows = "".join(f"    {row.format(n=n)},\n" for n in range(50_000))
    project.pure(f"import fakefw\nTABLE = [\n{rows}    fakefw.newer,\n{rows}]")
    # The peak of a process counts that of its parent, so a small one starts it.
    measure = "import resource, subprocess, sys; subprocess.run(sys.argv[1:]); print(resource.getrusage(-1).ru_maxrss)"
    command = [sys.executable, "-c", measure, sys.executable, "-m", "compat", "scan"]
    done = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True)
    assert "demo/__init__.py:50003:5: fakefw.newer" in done.stdout, done.stderr
    assert int(done.stdout.split()[-1]) < 250_000
