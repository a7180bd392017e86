"""How source is read, where the way is chosen for speed and must not change an answer."""

import ast
import weakref

import pytest
from support import api_torch

from compat.history.api.exports import Exports
from compat.scan.source import statements
from compat.system import collector

DECOYS = '''\
TEXT = """
def in_a_string(): pass
"""  # it's a comment
@decorated(
    "def no(): pass",
)
@again
def first(a,
          b='\\'', *, c=")"):
    """One.
class InADocstring: pass
    """
# a comment at the margin
    inner = 1
if TEXT:
    class Second(Base):
        def method(self, d): pass
else:
    async def third(e): pass
'''


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("more", ["", "def last(\nf,\n): pass"])
def test_a_release_has_only_the_definitions_that_python_sees(newline, more):
    found = Exports((DECOYS + more).replace("\n", newline).encode(), "m", "")
    assert set(found.bound) == {"TEXT", "first", "Second", "third", *(["last"] if more else [])}
    keywords = {name: found.signatures(name)[0].keywords for name in ("first", "Second.method", "third")}
    assert keywords == {"first": ("a", "b", "c"), "Second.method": ("d",), "third": ("e",)}
    assert (found.signatures("first")[0].is_decorated, found.open) == (True, False)


def test_a_definition_that_cannot_be_parsed_may_take_anything():
    found = Exports(b"def f(a):\n    a ? b\nclass C:\n    a ? b\ndef g(b): pass", "m", "")
    assert (found.signatures("f"), found.class_named("C").open) == ([], True)
    assert found.signatures("g")[0].keywords == ("b",)


def test_a_syntax_tree_is_freed_while_the_collector_is_paused():
    source = "import torch\ndef f(x):\n    if x:\n        torch.load(x)"
    with collector.paused():
        tree = ast.parse(source)
        function = weakref.ref(tree.body[1])
        statements.read(tree, source, "m", "")
        del tree
        assert function() is None


def test_what_is_read_ahead_in_a_large_project_decides_nothing(project, published):
    api_torch.publish(published)
    files = {
        "demo/plain.py": "import torch\ntorch.load('f', mmap=True)",
        "demo/flags.py": "import torch\nREADY = torch.__version__ >= '3.1'",
        "demo/guarded.py": "import torch\nfrom .flags import READY\nif READY:\n    torch.uint16\n    from . import inner",
        "demo/inner.py": "import torch\ntorch.newer",
        **{f"demo/filler{at}.py": f"TEXT = '{'x' * 2**20}'" for at in range(5)},
    }
    project.pure("import torch", ["torch>=3.0"], "torch").matrix("", "torch").write(files)
    found = project.compat("scan", "--json").framework["missing"]
    assert [(one["name"], one["file"]) for one in found] == [("torch.load(mmap=)", "demo/plain.py")]
