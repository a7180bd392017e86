"""Generated code does the same before and after `fix --guards`, on every release that is left.

GUARDS_FUNCTIONS says how many functions there are, and GUARDS_SEED which.
"""

import json
import os
import sys
import textwrap
import zipfile

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

LEFT = ("1.2.0", "1.3.0", "2.0.0")
FLAGS = """\
import fakefw
NOW = tuple(int(part) for part in fakefw.__version__.split("."))
_FROM_1_1 = NOW >= (1, 1)
_FROM_1_3 = NOW >= (1, 3)
BEFORE_1_2 = NOW < (1, 2)
seen = []
def _since(*parts):
    return NOW >= parts
def loudly_since(*parts):
    seen.append("asked")
    return NOW >= parts
def note(value):
    seen.append(value)
    return value
"""
HEAD = "import fakefw\nfrom demo.flags import BEFORE_1_2, NOW, _FROM_1_1, _FROM_1_3, _since, loudly_since, note\n"
DEAD = ["_FROM_1_1", "BEFORE_1_2", "_since(1, 2)", "NOW < (1, 1, 1)", "hasattr(fakefw, 'newer')", "NOW[:2] == (1, 0)"]
LIVE = ["_FROM_1_3", "NOW < (2,)", "hasattr(fakefw, 'older')", "NOW[:2] == (1, 2)", "NOW[0] == 1", "NOW[1] < 2"]
OTHERS = ["a", "b", "x", "a == 2", "note(a)", "note(b)", "(x := b)", "loudly_since(1, 1)", "'é'"]
RUN = """\
import importlib, inspect, itertools, json, sys
from demo import flags
found = {}
for module in map(importlib.import_module, sys.argv[1:]):
    for name in (name for name in dir(module) if name[0] == "f" and name[1:].isdigit()):
        for given in itertools.product((0, 2), ("", "b")):
            flags.seen.clear()
            try:
                result = getattr(module, name)(*given)
                result = ["yields", *result] if inspect.isgenerator(result) else result
            except Exception as error:
                result = type(error).__name__
            found[f"{name}{given}"] = repr((result, flags.seen))
print(json.dumps(found))
"""


def filled(shapes, *parts):
    return st.builds(str.format, st.sampled_from(shapes), *parts)


atoms = st.sampled_from([*DEAD, *DEAD, *LIVE, *OTHERS])
SHAPES = [
    "{} and {}",
    "{} or {}",
    "({} or {})",
    "not ({} and {})",
    "(not {})",
    "({} if {} else {})",
    "({}  # why\n and {})",
]
tests = st.recursive(atoms, lambda inner: filled(SHAPES, inner, inner, inner), max_leaves=5)
PLAIN = ["note({})", "x = {}", "return {}", "assert {}", "x = [one for one in (1, 2) if {}]", "x = not {}", "yield {}"]
plain = filled([*PLAIN, *PLAIN[:3]], tests)
COMPOUND = [
    "if {0}:\n{2}",
    "if {0}:\n{2}\nelse:\n{3}",
    "# above\nif(not {0}):  # beside\n{2}\nelif {1}:\n{3}",
    "if {0}:\n{2}\nelif {1}:\n{3}\nelse:\n{4}",
    "if {0}: x = 1; note(x)\nelse: note(3)",
    "for x in (1, 2):\n    if {0}:\n        continue\n{2}\n    if {1}:\n        break\nelse:\n{3}",
    "while {0}:\n{2}\n    break",
    "try:\n    from fakefw import newer\nexcept ImportError:\n{2}\nelse:\n{3}",
    "try:\n    fakefw.older\nexcept AttributeError:\n{2}",
    "try:\n{2}\nexcept AssertionError:\n{3}\nfinally:\n    note({0})",
    "fine = {0}\nif fine:\n{2}",
]


def blocks(statements):
    return st.lists(statements, min_size=1, max_size=3).map(lambda lines: textwrap.indent("\n".join(lines), "    "))


statements = st.recursive(plain, lambda inner: filled(COMPOUND, tests, tests, *[blocks(inner)] * 3), max_leaves=8)


def draw_bodies(count):
    found = set()

    @seed(int(os.environ.get("GUARDS_SEED", "1")))
    @settings(max_examples=count, phases=[Phase.generate], derandomize=False, suppress_health_check=list(HealthCheck))
    @given(blocks(statements))
    def keep(body):
        found.add(body)

    keep()
    return sorted(found)


def test_generated_code_does_the_same_on_every_release_that_is_left(project, wheelhouse, tmp_path):
    bodies = draw_bodies(int(os.environ.get("GUARDS_FUNCTIONS", "150")))
    functions = {f"f{at}": f"def f{at}(a, b):\n    x = 0\n{body}\n    return x\n" for at, body in enumerate(bodies)}
    texts = list(functions.values())
    modules = {f"m{at}": HEAD + "".join(texts[at : at + 10]) for at in range(0, len(texts), 10)}
    project.pure().write({"demo/flags.py": FLAGS, **{f"demo/{name}.py": text for name, text in modules.items()}})
    for release in LEFT:
        with zipfile.ZipFile(next(wheelhouse.glob(f"fakefw-{release}-*"))) as wheel:
            wheel.extractall(tmp_path / release)

    def behaviour():
        found = {}
        for release in LEFT:
            names = [f"demo.{name}" for name in modules]
            run = project.call(sys.executable, "-B", "-c", RUN, *names, PYTHONPATH=str(tmp_path / release))
            assert run.code == 0, run
            found |= {(release, call): result for call, result in json.loads(run.out).items()}
        return found

    before = behaviour()
    done = project.compat("fix", "--guards", "--to", "fakefw==1.2.0", "--json").json
    after = behaviour()
    for (release, call), result in before.items():
        assert after[release, call] == result, f"{release} {call}\n{functions[call.partition('(')[0]]}"
    assert len(done["removed_guards"]) > len(functions)
    assert not [one for one in done["left_guards"] if "compile" in one["stays"]]
    assert project.compat("fix", "--guards", "--json").json["diff"] == ""
