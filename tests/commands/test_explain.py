import base64
import io
import random
import time

import pytest
from support import api_torch

from compat.judge.logs import diagnose
from compat.system.logs import read_log


def failure(code, error):
    return (
        f'Traceback (most recent call last):\n  File "/e/site-packages/mine/a.py", line 3, in f\n    {code}\n{error}\n'
    )


def diagnosed(log):
    return diagnose(read_log(io.BytesIO(log.encode())))


UNEXPECTED = "TypeError: {}() got an unexpected keyword argument '{}'"


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (
            failure("net.load_state_dict(s, assign=True)", UNEXPECTED.format("Module.load_state_dict", "assign")),
            ("release", "assign", "3.1.0", None),
        ),
        (
            failure("nn.Linear(1, verbose=True)", UNEXPECTED.format("Linear.__init__", "verbose")),
            ("release", "verbose", None, "3.2.0"),
        ),
        (
            failure(
                "net.load_state_dict(s, True)",
                "TypeError: Module.load_state_dict() takes 2 positional arguments but 3 were given",
            ),
            ("release", "Module.load_state_dict", "3.1.0", None),
        ),
        (
            failure(
                "torch.ones([1], pinned=True)",
                "TypeError: ones() received an invalid combination of arguments - "
                "got unrecognized keyword arguments: pinned",
            ),
            ("release", "pinned", "3.1.0", None),
        ),
        (failure("mine(x, mmap=True)", UNEXPECTED.format("mine", "mmap")), ("unknown", "mmap", None, None)),
        (
            failure("import torchvision.pil", "ModuleNotFoundError: No module named 'torchvision.pil'"),
            ("machine", "torchvision.pil", None, "3.2.0"),
        ),
        (
            failure("tl.erf(x)", "AttributeError: module 'triton.language' has no attribute 'erf'"),
            ("release", "triton.language.erf", "3.1.0", None),
        ),
        ('a.cu(3): error: identifier "cudaNewer" is undefined', ("machine", "cudaNewer", None, None)),
    ],
)
def test_dates_come_from_the_releases(project, published, log, expected):
    api_torch.publish(published)
    found = project.write({"log": log}).compat("explain", "log", "--json").json
    assert tuple(found[key] for key in ("blame", "subject", "since", "removed")) == expected


def test_with_no_index_it_rests_on_the_log(project, index, own_cache):
    index.stop()
    log = failure("torch.newer", "AttributeError: module 'torch' has no attribute 'newer'")
    run = project.write({"log": log}).compat("explain", "log", "--json")
    assert (run.code, run.json["subject"], run.json["since"], "log alone" in run.err) == (0, "torch.newer", None, True)


@pytest.mark.parametrize(
    "log",
    [
        """\
╭───────────── Traceback (most recent call last) ─────────────╮
│ /e/site-packages/mine/a.py:3 in f                           │
│                                                             │
│   2 def f(path):                                            │
│ ❱ 3 │   return torch.load(path, mmap=True)                  │
╰─────────────────────────────────────────────────────────────╯
TypeError: load() got an unexpected keyword argument 'mmap'
""",
        """\
+------------------- Error -------------------+
| torch.load(path, mmap=True)                 |
|                                             |
| TypeError: load() got an unexpected keyword |
| argument 'mmap'                             |
+---------------------------------------------+
""",
    ],
)
def test_boxes(log):
    found = diagnosed(log)
    assert (found.blame, found.cause, found.subject) == ("release", "missing-argument", "mmap")


WORDS = {
    "hex": lambda data: data.hex(),
    "base64": lambda data: base64.b64encode(data * 2).decode(),
    "dotted": lambda data: data.hex(".", 2),
    "path": lambda data: data.hex("/", 2),
    "scoped": lambda data: data.hex(":", 2).replace(":", "::"),
    "spaced": lambda data: data.hex(" ", 2),
    "blank": lambda data: " " * len(data) * 2 + "x",
}


@pytest.mark.parametrize("start", ["", "RuntimeError: ", "a.cpp:1:2: error: "])
@pytest.mark.parametrize("kind", WORDS)
def test_time_is_linear_in_long_words(kind, start):
    def seconds(width):
        data = random.Random(0).randbytes
        log = "".join(start + WORDS[kind](data(width // 2))[-width:] + "\n" for _ in range(90_000 // width))
        began = time.process_time()
        diagnosed(log)
        return time.process_time() - began

    assert seconds(3000) < 2 * seconds(150) + 0.1


def test_an_exception_of_any_name_ends_its_traceback():
    error = "torch._dynamo.exc.Unsupported: call_function is_"
    hints = '\nfrom user code:\n   File "/e/mine/b.py", line 9, in g\n    if a is b:\nHint: set this\n    x = True\n'
    found = diagnosed(failure("g()", error) + hints)
    assert (found.error, found.place.line) == (error, 3)
