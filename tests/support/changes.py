"""A project on minifw with one commit, for the tests of `--base`."""

from support import minifw

OWED = "import minifw\n\n\ndef owed():\n    return minifw.new2()\n"


def started(project, published, files=(), bound=">=1.0", matrix=""):
    minifw.publish(published)
    project.pure(dependencies=[f"minifw{bound}"], framework="minifw").matrix(matrix, "minifw")
    return project.write({"demo/ops.py": OWED, **dict(files)}).commit()


def bound_to(project, bound):
    text = project.read("pyproject.toml")
    start = text.index('"minifw')
    return project.write({"pyproject.toml": f'{text[:start]}"minifw{bound}"]\n'})


def added(run):
    return [(one["use"]["file"], one["use"]["line"]) for one in run.framework["added"]]
