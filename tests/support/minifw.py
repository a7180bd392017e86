"""A made-up framework that gains one thing of each kind with each release, and code that needs those."""

from support import wheels

RELEASES = ["1.0.0", "1.1.0", "1.2.0", "2.0.0"]
NEVER = len(RELEASES)

_OLD = 'if minifw.__version__ < "{release}":\n    '
MISSING = {
    "name": "from minifw import new{n}",
    "attribute": "minifw.new{n}()",
    "submodule": "import minifw.sub{n}",
}
"""The ways to fail that a scan can see. Each fails below release number `n`."""
WAYS = {
    **MISSING,
    "behaviour": "assert minifw.size >= {n}",
    "raise": _OLD + "raise RuntimeError('no good')",
    "no gpu": _OLD + "raise RuntimeError('Found no NVIDIA driver on your system')",
    "exit": _OLD + "sys.exit('too old')",
    "exit 0": _OLD + "sys.exit(0)",
    "end": _OLD + "os._exit(0)",
    "abort": _OLD + "os.abort()",
    "misspelt": _OLD + "minifw.misspelt",
    "backport": _OLD + "import backport",
    "sibling": "import sibling{n}",
    "its requirement": "import needed{n}",
    "dependency": "import helper{n}",
    "not loaded": "minifw.lazy{n}.value",
    "remembers": "mark = os.path.expanduser('~/mark')\nassert minifw.size >= {n} or os.path.exists(mark)\nopen(mark, 'w')",
    "hang": _OLD + "time.sleep(600)",
}
HEAD = "import os, sys, time\nimport minifw\n"
COVER = "".join(
    f"import minifw.lazy{n}\nif not hasattr(minifw, 'new{n}'):\n    minifw.new{n} = int\n" for n in range(1, NEVER)
)
"""Once this has run, the code that needs a name or a loaded module works on any release."""


def failing(way, since):
    return WAYS[way].format(n=since, release=[*RELEASES, "9"][since])


def publish(folder, outgrown=0):
    """The first `outgrown` releases do not import beside the newest `base`, which they require."""
    for number in (1, 2, 3):
        wheels.wheel(folder, "base", str(number), {"base.py": "legacy = 1" * (number < 3)})
    for at, release in enumerate(RELEASES):
        have = range(1, at + 1)
        init = f"__version__ = '{release}'\nsize = {at}\n" + "from base import legacy\n" * (at < outgrown)
        init += "".join(f"from . import lazy{n}\ndef new{n}(): pass\n" for n in have)
        files = {"minifw/__init__.py": init}
        files |= {f"minifw/lazy{n}.py": "value = 1" for n in range(1, NEVER)}
        files |= {name: "" for n in have for name in (f"minifw/sub{n}.py", f"sibling{n}/__init__.py")}
        wheels.wheel(folder, "minifw", release, files, [f"between{n}" for n in have] + ["base"] * bool(outgrown))
    for n in range(1, NEVER + 1):
        wheels.wheel(folder, f"between{n}", "1", {f"between{n}.py": ""}, [f"some-library{n}"])
        wheels.wheel(folder, f"some-library{n}", "1", {f"needed{n}/__init__.py": ""})
        wheels.wheel(folder, f"helper{n}", "1", {f"helper{n}.py": f"from minifw import new{n}"}, ["minifw"])
