import io
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compat.judge.logs import Context, diagnose, rules
from compat.system.logs import read_log
from compat.system.tomlfile import tomllib

LOGS = Path(__file__).parents[1] / "logs"
EXPECTED = [
    (folder / name, expected)
    for folder in (LOGS, LOGS / "captured")
    for name, expected in tomllib.loads((folder / "expected.toml").read_text()).items()
]


def explain(data):
    return diagnose(read_log(io.BytesIO(data if isinstance(data, bytes) else data.encode())))


def traceback(error, *packages, function="<module>"):
    frames = [f'  File "/e/lib/python3.11/site-packages/{p}/__init__.py", line 3, in {function}' for p in packages]
    return "\n".join(["Traceback (most recent call last):", *frames, error, ""])


GARBLED = "/e/site-packages/torch/include/pybind11/cast.h:45:9: error: expected template-name before '<' token"
SAVED = {
    "plain": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "indented": lambda text: re.sub("(?m)^", "      ", text).encode(),
    "timestamps": lambda text: re.sub("(?m)^", "2026-01-02T03:04:05.1234567Z ", text).encode(),
    "buried": lambda text: (b"[1/9] c++ -Werror -c a.cpp \xff\n" * 50_000).join([b"", text.encode(), b""]),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(("path", "expected"), EXPECTED, ids=[path.stem for path, _ in EXPECTED])
def test_labelled_logs(path, expected, saved):
    found = explain(SAVED[saved](path.read_text()))
    if saved == "buried" and expected["blame"] != "release":
        assert found.blame != "release"
        return
    assert (found.blame, found.cause) == (expected["blame"], expected["cause"])
    assert expected.get("subject", "") in (found.subject or "")
    assert found.error
    assert found.remedy


MARGINS = [
    "> ",
    "> > ",
    ">>",
    "web-1  | ",
    "#12 {n}.45 ",
    "[rank{n}]: ",
    "[default0]:",
    "(Worker pid={n}) ",
    "{n}: ",
    "[2026-01-02 03:04:{n}] ",
    "2026-01-02 03:04:{n},123 ",
    "2026-01-02T03:04:{n}.123456Z 01O ",
    "build (3.11)\tRun tests\t2026-01-02T03:04:{n}.1234567Z ",
    "> web-1  | 03:04:{n} [rank0]: ",
]


def behind(margin, text):
    return "".join((margin.format(n=n) + line).rstrip() + "\n" for n, line in enumerate(text.splitlines()))


@pytest.mark.parametrize("margin", MARGINS)
@pytest.mark.parametrize("path", [path for path, _ in EXPECTED], ids=lambda path: path.stem)
def test_a_margin_changes_nothing(path, margin):
    assert explain(behind(margin, path.read_text())) == explain(path.read_text())


@pytest.mark.parametrize("path", [path for path, _ in EXPECTED], ids=lambda path: path.stem)
def test_no_break_spaces_change_nothing(path):
    assert explain(path.read_text().replace(" ", "\u00a0")) == explain(path.read_text())


NO_FFI = "ImportError: cannot import name 'ffi' from 'jax' (/e/lib/python3.11/site-packages/jax/__init__.py)"


@pytest.mark.parametrize("margin", ["remote: ", "Jan  2 03:04:{n} host app[7]: ", "ERROR 01-02 core.py:{n}] ", "  > "])
@pytest.mark.parametrize(
    "log", [traceback(NO_FFI, "mine"), "a.cpp:3:9: error: 'f' is not a member of 'at'\n    3 | at::f(\"bad_alloc\");"]
)
def test_a_margin_of_any_form_is_known_by_what_follows_it(margin, log):
    found = explain(f"It fails like this:\n\n{behind(margin, log)}\n\nAny idea?")
    plain = explain(log)
    assert (found.cause, found.error, found.place) == (plain.cause, plain.error, plain.place)


def test_the_margins_of_two_processes_may_alternate():
    log = "".join(f"web-1  | {line}\ndb-1   | ready\n" for line in traceback(NO_FFI, "mine").splitlines())
    assert explain(log).subject == "jax.ffi"


@pytest.mark.parametrize(
    "log",
    [
        "sccache: error: no server\nsccache: error: no port",
        "/my - work/a.cpp:3:9: error: one\n/my - work/a.cpp:4:9: error: two\n10000 | f();\n10001 | g();",
        '    def test():\n>       f()\nE         File "a.py", line 1\nE       SyntaxError: no',
        "WARNING: skipped\nWARNING: ImportError: no",
        "compiling\n[OOMKilled] worker\n2.1 is needed",
    ],
)
def test_what_is_no_margin_stays(log):
    assert read_log(io.BytesIO(log.encode())) == log.split("\n")


IN_CMAKE = """CMake Error at CMakeLists.txt:7 (message):
  No headers: Traceback (most recent call last):

    File "<string>", line 1, in <module>

  ImportError: cannot import name 'ffi' from 'jax'
  (/e/lib/python3.11/site-packages/jax/__init__.py)



-- Configuring incomplete, errors occurred!
"""


@pytest.mark.parametrize("margin", ["", "      ", "#12 {n}.45 "])
def test_a_traceback_that_cmake_wrapped_is_read_whole(margin):
    lines = read_log(io.BytesIO(behind(margin, IN_CMAKE).encode()))
    found = diagnose(lines, Context(uncaught=frozenset([NO_FFI])))
    assert (found.blame, found.subject, found.error) == ("release", "jax.ffi", NO_FFI)
    assert diagnose(lines, Context(uncaught=frozenset())).blame == "unknown"


@pytest.mark.parametrize(
    ("uncaught", "blame"), [(NO_FFI.replace(" from", "  from"), "release"), ("KeyError: 1", "unknown")]
)
def test_an_uncaught_exception_is_known_whatever_its_spacing(uncaught, blame):
    lines = read_log(io.BytesIO(IN_CMAKE.encode()))
    assert diagnose(lines, Context(uncaught=frozenset([uncaught]))).blame == blame


def test_indented_lines_outside_a_message_of_cmake_stay_apart():
    log = "CMake Error at a.txt:1 (message):\n  one\n  two\nCall Stack:\n  a.txt:1\n  b.txt:2"
    assert read_log(io.BytesIO(log.encode()))[1:] == ["one two", "Call Stack:", "  a.txt:1", "  b.txt:2"]


@pytest.mark.parametrize(
    ("log", "blame", "subject"),
    [
        ("a.cpp:3:9: error: no member named 'f' in namespace 'at'", "release", "at::f"),
        ('a.cu(3): error: namespace "c10::cuda" has no member "f"', "release", "c10::cuda::f"),
        ('a.cu(3): error: class "at::Tensor" has no member "f"', "release", "at::Tensor::f"),
        ("a.cpp:1:10: fatal error: 'torch/csrc/stable/ops.h' file not found", "release", "torch/csrc/stable/ops.h"),
        (f"/t/bin/nvcc -c a.cu\n{GARBLED}", "machine", None),
        (f"[ 9%] Building CUDA object a.cu.o\n{GARBLED}", "machine", None),
        (f"/t/bin/nvcc -c a.cu\n/t/bin/c++ -c b.cpp\n{GARBLED}", "unknown", None),
        ("a.cpp:3:9: error: 'AT_CHECK' was not declared in this scope", "release", "AT_CHECK"),
        ("a.cpp:3:9: error: 'mine' was not declared in this scope", "unknown", None),
        ("a.cpp:3:9: error: 'span' is not a member of 'std'", "unknown", None),
        ("a.cpp:3:9: error: expected ';' before '}' token", "project", None),
        ("a.cpp:1:10: fatal error: Python.h: No such file or directory", "machine", "Python.h"),
        ("a.cpp:1:10: fatal error: cusparse.h: No such file or directory", "machine", "cusparse.h"),
        ("a.cpp:3:9: error: 'f' is not a member of 'at'\nvirtual memory exhausted", "machine", None),
        (
            "a.cpp:3:9: error: 'f' is not a member of 'at'\n  3 | at::f(\"No space left on device\");",
            "release",
            "at::f",
        ),
        ("nvcc fatal   : Unsupported gpu architecture 'compute_90'", "machine", "compute_90"),
        ('sccache: Compiler killed by signal 2\na.cu(3): error: expected a ";"', "project", None),
        (traceback("AttributeError: 'Tensor' object has no attribute 'nbytes'", "mine"), "release", "Tensor.nbytes"),
        (traceback("AttributeError: module 'jax' has no attribute 'x'", "mine", "flax"), "machine", None),
        (traceback("ModuleNotFoundError: No module named 'torch._C'", "mine", "torch"), "machine", None),
        (traceback("ModuleNotFoundError: No module named 'torch'", "mine"), "machine", "torch"),
        (traceback("ModuleNotFoundError: No module named 'torchvision.ops'", "mine"), "machine", None),
        (traceback("ModuleNotFoundError: No module named 'mine._C'", "mine"), "project", "mine._C"),
        (traceback("AttributeError: module 'scipy.linalg' has no attribute 'tril'", "jax"), "machine", None),
        (
            traceback("AttributeError: partially initialized module 'torch' has no attribute 'x'", "mine"),
            "unknown",
            None,
        ),
        (traceback("RuntimeError: mine requires PyTorch 2.4 or later", "mine"), "release", None),
        (
            traceback("ImportError: /e/site-packages/mine/_C.so: undefined symbol: _ZN2at3fooEi", "mine"),
            "release",
            "at::foo(int)",
        ),
        (
            traceback("ImportError: /e/site-packages/other/_C.so: undefined symbol: _ZN2at3fooEi", "mine", "other"),
            "machine",
            None,
        ),
        (
            traceback("ModuleNotFoundError: No module named 'torch.x'", "mine") + traceback("ValueError: no", "mine"),
            "unknown",
            None,
        ),
        ("warning: cannot import name 'f' from 'torch'\n" + traceback("KeyError: 1", "mine"), "unknown", None),
        (
            "WARNING: Retrying: Connection reset\n"
            + traceback("ImportError: cannot import name 'f' from 'jax'", "mine"),
            "release",
            "jax.f",
        ),
        (
            "    x = torch.load(f, mmap=True)\nTypeError: load() got an unexpected keyword argument 'mmap'",
            "release",
            "mmap",
        ),
        (
            "    x = load(torch.ones(1), mmap=True)\nTypeError: load() got an unexpected keyword argument 'mmap'",
            "unknown",
            None,
        ),
        ("[rank0]: AttributeError: module 'torch' has no attribute 'f'", "release", "torch.f"),
        (
            traceback("ImportError: cannot import name 'f' from 'jax'", "mine")
            + "error: command 'gcc' failed: No such file",
            "machine",
            "gcc",
        ),
        (
            traceback("ImportError: cannot import name 'f' from 'jax'", "mine") + "a.cpp:3:9: error: expected ';'",
            "project",
            None,
        ),
        (
            traceback(
                "ImportError: cannot import name 'A' from partially initialized module 'mine.a' (most likely due to a circular import) (/e/mine/a.py)",
                "mine",
            ),
            "project",
            "mine.a",
        ),
        ("fatal error: THC/THC.h: No such file or directory", "release", "THC/THC.h"),
        ("fatal error: cusparse.h: No such file or directory", "machine", "cusparse.h"),
        ("error: torch/version.txt: No such file or directory", "unknown", None),
        ("fatal error: THC/THC.h: No such file or directory\na.cpp:3:9: error: expected ';'", "project", None),
        ("", "unknown", None),
    ],
)
def test_kinds_of_failure(log, blame, subject):
    found = explain(log)
    assert found.blame == blame
    assert subject is None or found.subject == subject


@pytest.mark.parametrize("home", ["/src", "/env/lib/python3.11/site-packages"])
def test_where_compat_is_installed_changes_no_blame(home):
    log = [
        "Traceback (most recent call last):",
        f'  File "{home}/compat/cell/inside/probe.py", line 54, in main',
        '  File "/cell/lib/python3.11/site-packages/demo/__init__.py", line 8, in <module>',
        "ImportError: cannot import name 'get_abstract_mesh' from 'jax.sharding' (jax/sharding.py)",
    ]
    found = diagnose(log)
    assert (found.blame, found.place.line) == ("release", 8)


def test_a_kill_is_found_among_endless_errors():
    noise = "".join(f"a.cpp:{n}:1: error: '{'fx'[n % 2] * (n % 900)}' is not a member of 'at'\n" for n in range(9000))
    assert explain(noise + "c++: fatal error: Killed signal terminated program cc1plus\n" + noise).blame == "machine"


FRAGMENTS = [line for path, _ in EXPECTED for line in path.read_bytes().splitlines(keepends=True)]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=40), max_size=30))
def test_any_bytes_give_a_diagnosis(pieces):
    found = explain(b"".join(pieces))
    causes = {rule.cause for group in rules.load().values() for rule in group}
    assert found.cause in {*causes, "unrecognised"}
