import io
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compat.judge.logs import diagnose, rules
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
