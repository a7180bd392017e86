"""A setup.py that has several bounds for one requirement."""

import pytest
from packaging.version import Version

from compat import frameworks
from compat.matrix import bounds
from compat.project import declared
from compat.project.declared import Bound

HEAD = 'import os, platform, sys\nfrom setuptools import setup\nHIGH = "torch>=2.4"\nLOW = "torch>=2.1"\n'
TAIL = "\nsetup(install_requires=needs)\n"
USERS = [("3.11", "linux-x86_64"), ("3.12", "linux-x86_64"), ("3.11", "macos-aarch64"), ("3.11", "macos-x86_64")]
TESTS = {
    "sys.platform == 'darwin'": "LLHH",
    "sys.platform != 'darwin'": "HHLL",
    "sys.platform.startswith('win')": "LLLL",
    "sys.platform in ('win32', 'darwin')": "LLHH",
    "platform.system().lower() == 'darwin' and platform.machine() == 'arm64'": "LLHL",
    "not (platform.system() == 'Linux' and sys.version_info >= (3, 12))": "HLHH",
    "sys.version_info[:2] > (3, 11)": "LHLL",
    "sys.version_info > (3, 11)": "HHHH",
    "sys.version_info.minor < 12": "HLHH",
    "os.name == 'posix'": "HHHH",
    "os.getenv('NIGHTLY')": "LLLL",
    "os.environ.get('STABLE', '1') == '1'": "HHHH",
    "'--nightly' in sys.argv": "LLLL",
}
SHAPES = {
    "branches": "if {test}:\n    needs = [HIGH]\nelse:\n    needs = [LOW]",
    "expression": "needs = [HIGH if {test} else LOW]",
    "added": "needs = [LOW]\nif {test}:\n    needs.append(HIGH)",
    "replaced": "flag = {test}\nneeds = [HIGH]\nif not flag:\n    needs = [LOW]",
    "returned": "def pick():\n    if {test}:\n        return [HIGH]\n    return [LOW]\nneeds = pick()",
    "row": "deps = {{'torch': HIGH}}\nif not ({test}):\n    deps['torch'] = LOW\nneeds = [deps['torch']]",
    "files": "name = 'high.txt' if {test} else 'low.txt'\nneeds = open(name).readlines()",
}
STRAIGHT = {
    "replaced": ("one = HIGH\none = LOW\nneeds = [one]", "2.1"),
    "replaced too late": ("one = LOW\nneeds = [one]\none = HIGH", "2.1"),
    "raised": ("one = LOW\none = HIGH\nneeds = [one]", "2.4"),
    "perhaps replaced": ("one = HIGH\nif anything():\n    one = LOW\nneeds = [one]", "2.1"),
    "perhaps raised": ("one = LOW\ntry:\n    import x\nexcept ImportError:\n    one = HIGH\nneeds = [one]", "2.1"),
    "by an argument": ("def pick(dev=False):\n    return [HIGH] if dev else [LOW]\nneeds = pick()", "2.1"),
    "by a table": ("needs = [{'linux': LOW, 'darwin': HIGH}[sys.platform]]", "2.1"),
    "by a file's name": ("needs = open(f'for/{sys.platform}-reqs.txt').readlines()", "2.1"),
    "by its place": ("needs = [HIGH]\nif sys.platform == 'linux':\n    needs[0] = LOW", "2.1"),
    "taken out": ("needs = [HIGH]\nif os.name == 'posix':\n    needs.remove(HIGH)\n    needs.append(LOW)", "2.1"),
    "one file includes the other": ("needs = open('both.txt').readlines()", "2.4"),
    "in one list": ("needs = [LOW, HIGH]", "2.4"),
    "in two lists": ("needs = [LOW] + [HIGH]", "2.4"),
    "added": ("needs = [LOW]\nneeds.append(HIGH)", "2.4"),
    "in two files": ("needs = open('low.txt').readlines() + open('high.txt').readlines()", "2.4"),
    "by a helper that adds": ("needs = []\ndef add(to):\n    to.append(LOW if anything() else HIGH)\nadd(needs)", "2.1"),
    "filtered": ("old = [HIGH]\nneeds = [one for one in old if 'torch' not in one] + [LOW]", "2.1"),
    "built on": ("needs = [LOW]\nneeds = needs + [HIGH]", "2.4"),
    "built on the higher": ("needs = [HIGH]\nneeds = needs + [LOW]", "2.4"),
    "updated": ("deps = {'torch': HIGH}\ndeps.update(torch=LOW)\nneeds = [deps['torch']]", "2.1"),
    "popped": ("deps = {'torch': LOW, 'compile': HIGH}\nneeds = [deps.pop('torch')]", "2.1"),
    "with a marker": ("deps = {'torch': LOW, 'x': HIGH}\nneeds = [deps['torch'] + '; os_name != \"java\"']", "2.1"),
    "bare versions": ("at = {'torch': '2.1', 'jax': '9.0'}\nneeds = [f\"torch>={at['torch']}\"]", "2.1"),
    "imported name": ("from sys import platform\nneeds = [HIGH if platform == 'darwin' else LOW]", "2.1"),
    "a marker added": ("one = HIGH\none += '; python_version > \"3.12\"'\nneeds = [one, LOW]", "2.1"),
    "a marker added by name": ("mark = '; os_name == \"nt\"'\none = HIGH\none += mark\nneeds = [one, LOW]", "2.1"),
    "two names joined": ("mark = '; os_name == \"nt\"'\nneeds = [HIGH + mark, LOW]", "2.1"),
    "a marker perhaps added": ("one = HIGH\nif anything():\n    one += '; os_name == \"nt\"'\nneeds = [one, LOW]", "2.1"),
    "a marker added too late": ("one = HIGH\nneeds = [one, LOW]\none += '; os_name == \"nt\"'", "2.4"),
    "in steps": ("one = 'torch'\none += '>=2'\none += '.2'\nneeds = [one]", "2.2"),
    "a lower one has a marker": ("needs = [HIGH] if anything() else [LOW + '; os_name == \"posix\"']", "2.1"),
    "a lower one is for others": ("needs = [HIGH] if anything() else [LOW + '; os_name == \"nt\"']", "2.4"),
    "on one line": ("one = HIGH; one = LOW; needs = [one]; one = HIGH", "2.1"),
    "lowered as a global": ("one = HIGH\ndef f():\n    global one\n    one = LOW\nf()\nneeds = [one]", "2.1"),
    "made as a global": ("def f():\n    global needs\n    needs = [HIGH]\nf()", "2.4"),
    "a table of versions": ("at = {'torch': '2.2', 'jax': '9.0'}\nneeds = [f'{k}>={v}' for k, v in at.items()]", "2.2"),
    "a list of pairs": ("needs = []\nfor k, v in [('a', '9.0'), ('torch', '2.2')]:\n    needs += [k + '>=' + v]", "2.2"),
    "a folder's files": ("at = './'\nneeds = [open(at + name).read() for name in ['high.txt']]", "2.4"),
    "its own default": ("os.environ.setdefault('A', '1')\nneeds = [HIGH if os.getenv('A') == '1' else LOW]", "2.4"),
    "its own variable": ("os.environ['A'] = '1'\nneeds = [LOW if 'A' in os.environ else HIGH]", "2.1"),
    "perhaps its own": ("if anything():\n    os.environ.update(A='1')\nneeds = [LOW if os.getenv('A') else HIGH]", "2.1"),
    "set after the read": ("needs = [HIGH if os.getenv('A') else LOW]\nos.environ['A'] = '1'", "2.1"),
    "a marker in quotes": ("at = 'linux'\nneeds = [LOW, f'{HIGH}; sys_platform == {at!r}']", "2.4"),
    "another's marker in quotes": ("at = 'win32'\nneeds = [LOW, f'{HIGH}; sys_platform == {at!r}']", "2.1"),
    "a computed marker": ("needs = [LOW, f'{HIGH}; {anything()}']", "2.1"),
    "a marker that is misread": ("needs = [LOW, 'torch>=2.4; os_name == %r' % anything()]", "2.1"),
    "a variable by name": ("key = 'A'\nos.environ[key] = '1'\nneeds = [LOW if os.getenv(key) else HIGH]", "2.1"),
    "variables from a table": ("os.environ.update(table)\nneeds = [LOW if 'A' in os.environ else HIGH]", "2.1"),
    "under another name": ("env = os.environ\nenv['A'] = '1'\nneeds = [LOW if os.getenv('A') else HIGH]", "2.1"),
    "read back": ("os.environ.setdefault('A', '2.2')\nneeds = ['torch>=' + (os.getenv('A') or '2.4')]", "2.2"),
    "read back whole": ("os.environ.setdefault('A', LOW)\nneeds = [os.getenv('A', HIGH)]", "2.1"),
    "lowered by an inner function": (
        "def f():\n    one = HIGH\n    def g():\n        nonlocal one\n        one = LOW\n    g()\n    return [one]\n"
        "needs = f()", "2.1"
    ),
    "counted down": ("minor = 4\nminor -= 3\nneeds = [f'torch>=2.{minor}', LOW]", "2.1"),
    "bare elsewhere": ("needs = [HIGH] if sys.platform == 'darwin' else ['torch']\ndel LOW", None),
}  # fmt: skip


def read(folder, code, head=HEAD, tail=TAIL):
    (folder / "setup.py").write_text(head + code + tail)
    (folder / "high.txt").write_text("torch>=2.4\n")
    (folder / "low.txt").write_text("torch>=2.1\n")
    (folder / "both.txt").write_text("-r low.txt\n-r high.txt\n")
    (folder / "for").mkdir()
    if "for/" in code:
        (folder / "for/darwin-reqs.txt").write_text("torch>=2.4\n")
        (folder / "for/linux-reqs.txt").write_text("torch>=2.1\n")
    return declared.read(frameworks.get("torch"), folder, folder)


def bound(found, user=USERS[0]):
    return Bound.choose(frameworks.get("torch"), found, bounds.markers(*user, "cpu"))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("test", TESTS)
def test_each_user_gets_the_bound_of_their_branch(tmp_path, test, shape):
    found = read(tmp_path, SHAPES[shape].format(test=test))
    assert "".join({"2.1": "L", "2.4": "H"}[bound(found, user).floor] for user in USERS) == TESTS[test]


@pytest.mark.parametrize("case", STRAIGHT)
def test_a_bound_that_a_lower_one_may_replace_does_not_count(tmp_path, case):
    code, floor = STRAIGHT[case]
    assert bound(read(tmp_path, code, HEAD if floor else HEAD.replace("torch>=2.1", ""))).floor == floor


def test_a_marker_that_is_added_later_says_who_gets_the_bound(tmp_path):
    found = read(tmp_path, "one = HIGH\none += '; python_version > \"3.11\"'\nneeds = [one, LOW]")
    assert [bound(found, user).floor for user in USERS[:2]] == ["2.1", "2.4"]


def test_a_table_whose_versions_are_only_given_on_request(tmp_path):
    code = "needs = [f'{k}>={v}' if os.getenv('PIN') else k for k, v in {'torch': '2.4'}.items()]"
    assert bound(read(tmp_path, code, head="import os\n")).floor is None


def test_a_higher_bound_for_some_stays_in_a_list_that_is_filtered(tmp_path):
    found = read(tmp_path, "needs = [one for one in [LOW, HIGH + '; python_version > \"3.11\"'] if one]")
    assert [bound(found, user).floor for user in USERS[:2]] == ["2.1", "2.4"]


def test_a_long_text_and_a_long_table(tmp_path):
    rows = {**{f"p{number}": "1.0" for number in range(400)}, "torch": "2.2"}
    code = f"about = {' + '.join(['os.sep'] * 1200)}\nrows = {rows}\nneeds = [k + '>=' + v for k, v in rows.items()]"
    assert bound(read(tmp_path, code)).floor == "2.2"


def test_a_bare_requirement_is_not_bounded_by_the_developers_extra(tmp_path):
    code = 'setup(install_requires=["torch"], extras_require={"dev": ["torch>=2.4"]})'
    assert bound(read(tmp_path, code, head="", tail="")).floor is None


def test_guards_stay_for_a_lower_bound_that_is_given_on_request(tmp_path):
    chosen = bound(read(tmp_path, "needs = [LOW if os.getenv('LEGACY') else HIGH]"))
    releases = [Version(one) for one in ("2.0", "2.1", "2.4")]
    assert (chosen.floor, bounds.lowest_for_anyone(chosen, releases)) == ("2.4", Version("2.1"))


def test_a_long_chain_of_branches(tmp_path):
    chain = "".join(f"elif os.getenv('KIND') == '{number}':\n    needs = [HIGH]\n" for number in range(1200))
    assert (
        bound(read(tmp_path, f"if os.name == 'nt':\n    needs = [HIGH]\n{chain}else:\n    needs = [LOW]")).floor
        == "2.1"
    )
