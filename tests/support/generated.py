"""Small projects on minifw, drawn by hypothesis. Each knows what its users may do with it, and not what works."""

import json
import textwrap
from dataclasses import dataclass, field

from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st

from support import minifw
from support.minifw import HEAD, NEVER, RELEASES

BACKEND = """\
import glob, json, os, zipfile
def build_wheel(out, *_, **__):
    root, top, about = json.load(open("about.json"))
    with zipfile.ZipFile(out + "/demo-1-py3-none-any.whl", "w") as wheel:
        for name in glob.glob(os.path.join(root, top, "**/*.py"), recursive=True):
            wheel.write(name, os.path.relpath(name, root))
        for name, text in about.items():
            wheel.writestr("demo-1.dist-info/" + name, text)
    return "demo-1-py3-none-any.whl"
"""
NAMES = ["core", "io", "ops", "zoo", "neuron", "cuda", "bench", "contrib", "legacy", "_impl", "minifw", "utils"]
FOLDERS = ["", "", "nn", "experimental", "backends.cpu", "_src", "tools"]
COMMANDS = {
    "plain": "python -m pytest {project}/tests/PART",
    "stops early": "pytest -x {project}/tests/PART",
    "piped": "python -m pytest {project}/tests/PART | tee log",
}
TEST_WAYS = ["attribute", "behaviour", "raise", "end", "abort", "backport", "sibling", "dependency"]
ROLES = ["public"] * 5 + ["in a function", "guarded", "tried", "chosen", "extra", "excluded", "entry point", "covered"]


@dataclass
class Generated:
    floor: int
    package: str
    root: str
    files: dict = field(default_factory=dict)
    uses: list = field(default_factory=list)
    """The programs that a user may run."""
    tests: list = field(default_factory=list)
    """The arguments with which Python runs each test alone, but for those that go by chance."""
    has_flaky_tests: bool = False
    dependencies: set = field(default_factory=set)
    extras: dict = field(default_factory=dict)
    scripts: dict = field(default_factory=dict)
    settings: dict = field(default_factory=lambda: {"imports-exclude": [], "requires": []})
    checks: list = field(default_factory=list)
    searches_first: bool = False
    is_dated: bool = False
    """Whether the index gives upload times."""
    outgrown: int = 0
    """How many of minifw's releases need an older `base`."""
    packages: dict = field(default_factory=dict)
    """The code of each release of the other packages that the index has."""
    working: list = field(default_factory=list)
    """Requirements with which those packages are no obstacle."""

    def add(self, module, code):
        parts = module.split(".")
        for length in range(self.package.count(".") + 1, len(parts)):
            self.files.setdefault("/".join([self.root, *parts[:length], "__init__.py"]), "")
        self.files["/".join([self.root, *parts]) + ".py"] = code + "\n"

    def offer(self, module, code):
        self.add(module, code)
        self.uses.append(f"import {module} as it; getattr(it, 'use', int)()")

    def failing(self, way, since):
        if way == "dependency":
            self.dependencies.add(f"helper{since}")
        if way == "hang":
            self.settings["timeout"] = "30s"
        return minifw.failing(way, since)


def _sometimes(draw, percent):
    return draw(st.randoms(use_true_random=True)).random() < percent / 100


def _since(draw, project, ever):
    """Returns the first release on which something works. Most things work on the floor."""
    if _sometimes(draw, 50):
        return draw(st.integers(1, max(project.floor, 1)))
    return draw(st.integers(1, NEVER - 1 if ever else NEVER))


def _add_module(draw, project, module, earlier):
    role = draw(st.sampled_from(ROLES))
    since = _since(draw, project, ever=role != "public")
    ways = minifw.WAYS if _sometimes(draw, 10) else [way for way in minifw.WAYS if way != "hang"]
    choices = {"in a function": minifw.MISSING, "covered": ["name", "attribute", "not loaded"]}
    failing = project.failing(draw(st.sampled_from(list(choices.get(role, ways)))), since)
    parent, _, name = module.rpartition(".")
    inner, guard = f"_{name}_new", RELEASES[min(draw(st.integers(max(since - 1, 1), since)), NEVER - 1)]
    if role == "public":
        imported = draw(st.lists(st.sampled_from(earlier), max_size=2)) if earlier else []
        project.offer(module, "".join(f"import {one}\n" for one in imported) + HEAD + failing)
        earlier += [module] * (since < NEVER)
    elif role == "in a function":
        project.offer(module, f"{HEAD}def use():\n    {failing}")
    elif role == "covered":
        project.offer(f"{parent}.a_{name}", HEAD + minifw.COVER)
        project.offer(module, HEAD + failing)
    elif role == "entry point":
        module = draw(st.sampled_from([f"{project.package}.scripts.{name}", f"{parent}.{name}.__main__"]))
        project.add(module, f"{HEAD}{failing}\ndef main(): pass")
        project.scripts[name] = f"{module}:main"
        project.uses.append(f"from {module} import main")
    elif role == "excluded":
        project.add(module, HEAD + failing)
        project.settings["imports-exclude"].append(module)
    elif role == "extra":
        project.add(f"{parent}.fancy{name.strip('_')}", HEAD + failing)
        project.extras[f"fancy{name.strip('_')}"] = [f"minifw>={RELEASES[since]}"]
    else:
        importing = {
            "guarded": f"if minifw.__version__ >= '{guard}':\n    from . import {inner}",
            "tried": f"try:\n    from . import {inner}\nexcept ImportError:\n    pass",
            "chosen": f"import importlib\nkind = 'new' if minifw.__version__ >= '{guard}' else 'old'\n"
            f"importlib.import_module(f'._{name}_{{kind}}', __package__)",
        }
        project.add(f"{parent}.{inner}", HEAD + failing)
        project.add(f"{parent}._{name}_old", "")
        project.offer(module, HEAD + importing[role])


def _add_check(draw, project, part):
    head = f"{HEAD}import {project.package}\n"
    ways = draw(st.lists(st.sampled_from(TEST_WAYS), min_size=1, max_size=3))
    bodies = [project.failing(way, _since(draw, project, ever=False)) for way in ways]
    kind = draw(st.sampled_from([*COMMANDS, "script"]))
    if kind == "script":  # which has only its status to speak with
        project.files[f"tests/{part}"] = head + bodies[0].replace("_exit(0)", "_exit(1)")
        project.checks.append(["python", f"{{project}}/tests/{part}"])
        project.tests.append([f"tests/{part}"])
        return
    project.tests += [["-m", "pytest", "-q", f"tests/{part}::test_{at}"] for at in range(len(bodies))]
    if _sometimes(draw, 15):
        project.has_flaky_tests = True
        bodies += ["assert os.urandom(1)[0] % 2"] * 10
    tests = (f"def test_{at}():\n{textwrap.indent(body, '    ')}\n" for at, body in enumerate(bodies))
    project.files[f"tests/{part}"] = head + "".join(tests)
    project.checks.append(["sh", "-c", COMMANDS[kind].replace("PART", part)])
    project.settings["requires"] = ["pytest"]


def _add_layers(draw, project, at_import):
    """A dependency whose first releases and last ones may fail."""
    since = draw(st.integers(1, NEVER))
    too_old = draw(st.sampled_from(["raise RuntimeError('too old')", "import undeclared", "from base import gone"]))
    too_new = HEAD + minifw.failing(draw(st.sampled_from(["name", "behaviour", "raise", "abort"])), since)
    old, good, new = draw(st.integers(0, 2)), draw(st.integers(1, 3)), draw(st.integers(0, 2))
    project.packages["layers"] = [too_old] * old + [""] * good + [too_new] * new
    project.working.append(f"layers=={old + 1}")
    project.dependencies.add(f"layers>={draw(st.integers(1, old + 1))}")
    if not at_import and draw(st.booleans()):
        project.files[f"{project.root}/{project.package.replace('.', '/')}/__init__.py"] += "import layers"
    else:
        project.offer(f"{project.package}.layered", "import layers")


def _add_tool(project):
    """A check whose tool no longer works."""
    project.packages["runner"] = ["", "raise RuntimeError('no longer')"]
    project.working.append("runner==1")
    project.settings["requires"] = [*project.settings["requires"], "runner"]
    project.checks.append(["python", "-m", "runner"])
    project.tests.append(["-m", "runner"])


def _add_manifests(draw, project):
    bound = f"minifw>={RELEASES[project.floor]}"
    requires = [bound, *sorted(project.dependencies)]
    table = f'[project]\nname = "demo"\nversion = "1"\ndependencies = {json.dumps(requires)}\n'
    table += "[project.optional-dependencies]\n" + _as_toml(project.extras)
    table += "[project.scripts]\n" + _as_toml(project.scripts)
    top = project.package.partition(".")[0]
    if _sometimes(draw, 15):
        build = 'requires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
        table += f'[tool.setuptools.packages.find]\nwhere = ["{project.root}"]\ninclude = ["{top}*"]\n'
        project.files[f"build/lib/{project.package.replace('.', '/')}/gone.py"] = "from minifw import new3"
    else:
        build = 'requires = []\nbuild-backend = "backend"\nbackend-path = ["building"]\n'
        if _sometimes(draw, 6):
            requires[0] = "minifw"
        requires += [f'{needs[0]}; extra == "{extra}"' for extra, needs in project.extras.items()]
        fields = [*(f"Provides-Extra: {one}" for one in project.extras), *(f"Requires-Dist: {r}" for r in requires)]
        about = {
            "METADATA": "\n".join(["Metadata-Version: 2.1", "Name: demo", "Version: 1", *fields, ""]),
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[console_scripts]\n" + _as_toml(project.scripts).replace('"', ""),
            "RECORD": "",
        }
        project.files |= {"building/backend.py": BACKEND, "about.json": json.dumps([project.root, top, about])}
    project.files["pyproject.toml"] = f"[build-system]\n{build}{table}"
    checks = ", ".join(f"{{ run = {json.dumps(check)} }}" for check in project.checks)
    project.files["matrix.toml"] = f"[framework.minifw]\n{_as_toml(project.settings)}checks = [{checks}]\n"


def _as_toml(table):
    return "".join(f'"{key}" = {json.dumps(value)}\n' for key, value in table.items())


@st.composite
def projects(draw):
    package = draw(st.sampled_from(["demo", "demo", "acme.demo"]))
    project = Generated(draw(st.integers(0, 2)), package, draw(st.sampled_from([".", "src"])))
    at_import = ""
    if _sometimes(draw, 15):
        way = draw(st.sampled_from([way for way in minifw.WAYS if way != "hang"]))
        at_import = project.failing(way, _since(draw, project, ever=True))
    project.files[f"{project.root}/{package.replace('.', '/')}/__init__.py"] = HEAD + at_import
    project.uses.append(f"import {package}")
    earlier = []
    for name in draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True)):
        folder = draw(st.sampled_from(FOLDERS))
        _add_module(draw, project, ".".join(filter(None, [package, folder, name])), earlier)
    for part in ("test_first.py", "test_second.py"):
        if _sometimes(draw, 18):
            _add_check(draw, project, part)
    project.searches_first = draw(st.booleans())
    project.is_dated = _sometimes(draw, 25)
    if _sometimes(draw, 20):
        _add_layers(draw, project, at_import)
    if _sometimes(draw, 8):
        project.outgrown = draw(st.integers(1, 3))
    if _sometimes(draw, 5):
        _add_tool(project)
    _add_manifests(draw, project)
    return project


def draw_projects(count, start):
    """Returns that many projects, the same ones for the same `start`."""
    return [_draw_project(start * 10**6 + number) for number in range(count)]


def _draw_project(number):
    found = []

    @seed(number)
    @settings(max_examples=2, phases=[Phase.generate], derandomize=False)
    @given(projects())
    def keep(project):
        found.append(project)

    keep()
    return found[-1]  # hypothesis starts with the simplest, and later varies the examples that it has
