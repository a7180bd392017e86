"""Finds the files of a project that can state a bound, and reads each in its own way."""

import ast
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from compat import frameworks
from compat.frameworks import Framework
from compat.project import folders
from compat.project.declared import branches, devices, prose, pyproject, setup_py, targets
from compat.project.declared.asserts import Asserts
from compat.project.declared.declaration import Declaration, Kind
from compat.project.declared.flow import Flow
from compat.project.declared.listings import Listings
from compat.project.declared.scope import scope_of
from compat.project.own import OwnFiles
from compat.system import recursion
from compat.system.errors import UsageError
from compat.system.paths import relative
from compat.system.textfile import TextFile
from compat.system.tomlfile import TomlFile

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_DEPTH = 3
_MAIN_REQUIREMENTS = "requirements.txt"
_REQUIREMENTS = re.compile(r"(^|/)([^/]*(requirements?|reqs)[^/]*|requirements?/.*)\.(txt|in|pip)$", re.I)
_CONDA = re.compile(r"(^|/)((environment|conda|env)[^/]*|meta|recipe)\.ya?ml$")
_GUIDE = re.compile(r"(readme|install|getting.?started)[\w-]*(\.(md|rst|txt))?", re.I)
_FOR_DOCS = re.compile(r"(?<![a-z])(docs?|documentation|readthedocs|rtd)(?![a-z])", re.I)
_FOR_DEVELOPERS = re.compile(r"(?<![a-z])(dev|tests?|testing|ci|lint|bench|examples?|optional|lock)(?![a-z])", re.I)


def read(
    framework: Framework, project: Path, root: Path, added: Sequence[str] = (), ignored: Sequence[str] = ()
) -> tuple[Declaration, ...]:
    """Every declaration of `framework`. `added` and `ignored` are globs relative to `root`."""
    own = OwnFiles(project)
    files = [name for name in own.with_nested if name.count("/") <= _DEPTH]
    listings = Listings(framework)
    found = list(_manifests(project, files, listings))
    for folder in sorted({name.rpartition("/")[0] for name in files if name.rpartition("/")[2] in MANIFESTS} - {""}):
        inside = [name.removeprefix(f"{folder}/") for name in files if name.startswith(f"{folder}/")]
        try:
            found += [replace(d, nested=True) for d in _manifests(project / folder, inside, listings)]
        except UsageError:  # a template, or a module that happens to be called setup.py
            continue
    others = tuple(f"{folder}/" for folder in own.nested)
    found += _import_time(framework, project, files)
    found += targets.read(framework, project, [name for name in files if not name.startswith(others)])
    # A file that several others include counts as part of the first.
    for name in sorted(files, key=lambda name: (name != _MAIN_REQUIREMENTS, bool(_FOR_DEVELOPERS.search(name)))):
        path = project / name
        if _REQUIREMENTS.search(name) and not _FOR_DOCS.search(name) and os.path.realpath(path) not in listings.wired:
            kind = Kind.GROUP if _FOR_DEVELOPERS.search(name) else Kind.REQUIREMENTS
            elsewhere = "/" in name and not name.lower().startswith("req")
            secondary = kind is Kind.REQUIREMENTS and name != _MAIN_REQUIREMENTS
            found += [replace(d, nested=elsewhere, secondary=secondary) for d in listings.requirements(path, kind)]
        elif _CONDA.search(name) and not _FOR_DOCS.search(name) and os.path.isfile(path):
            found += listings.conda(path)
    for path in guides(project, files):
        found += prose.read(framework, TextFile.read(path))
    found = [
        replace(d, nested=True) if relative(d.path, project).startswith(others) and not d.is_for_users else d
        for d in found
    ]
    for glob in added:
        paths = matching(root, glob)
        if not paths:
            raise UsageError(f'declared-in: "{glob}" matches no file under {root}')
        found += [declaration for path in paths for declaration in _by_suffix(path, project, listings)]
    return tuple(
        d for d in _distinct(found) if not _FOR_DOCS.fullmatch(d.extra or "") and not _is_ignored(d, root, ignored)
    )


def every_requirement(project: Path) -> tuple[Declaration, ...]:
    """Returns what the project's own build requires of any package, in its extras too."""
    files = [name for name in folders.walk(project, depth=_DEPTH) if name in MANIFESTS or _REQUIREMENTS.search(name)]
    text = b" ".join(folders.content(project / name) for name in files).decode(errors="replace")
    return tuple(_distinct(list(_manifests(project, files, Listings(frameworks.named_in(text))))))


def may_declare(path: str) -> bool:
    """Returns whether a file is read for bounds because of its name."""
    name = path.rpartition("/")[2]
    return name in MANIFESTS or is_guide(name) or bool(_REQUIREMENTS.search(path) or _CONDA.search(path))


def is_guide(name: str) -> bool:
    return bool(_GUIDE.fullmatch(name))


def matching(root: Path, glob: str) -> list[Path]:
    if os.path.isfile(root / glob):
        return [Path(os.path.normpath(root / glob))]
    try:
        return sorted(filter(os.path.isfile, root.glob(glob)))
    except (ValueError, NotImplementedError):
        return []


def _manifests(project: Path, files: Sequence[str], listings: Listings) -> Iterator[Declaration]:
    if os.path.isfile(project / "pyproject.toml"):
        yield from pyproject.read(TomlFile.read(project / "pyproject.toml"), listings)
    if os.path.isfile(project / "setup.cfg"):
        yield from listings.setup_cfg(project / "setup.cfg")
    if os.path.isfile(project / "setup.py"):
        yield from _script(project / "setup.py", project, [n for n in files if _REQUIREMENTS.search(n)], listings)


def _script(path: Path, project: Path, files: Sequence[str], listings: Listings) -> Iterator[Declaration]:
    module = scope_of(TextFile.read(path))
    flow = Flow(project, listings.framework.distributions)
    flow.modules[path] = module
    script = setup_py.Script(module, listings, files)
    with recursion.deep():
        found = branches.marked(devices.marked(script.possible(flow), flow, module), flow, script)
    # Beside a bound, a bare "torch" is a key or a part of a string, not a second requirement.
    for_some = {d.span for d in found if d.marker or d.is_passed_over or (d.kind is Kind.EXTRA and not d.is_for_users)}
    bounded = {d.package for d in found if d.floor and d.span not in for_some}
    yield from (d for d in found if d.bound or d.computed or d.package not in bounded)
    yield from Asserts(listings.framework, flow).read(module)


def _import_time(framework: Framework, project: Path, files: Sequence[str]) -> Iterator[Declaration]:
    """Asserts in each package's `__init__`, in its framework subpackage, and in the version modules they import."""
    names = "|".join(map(re.escape, framework.spellings))
    entry = re.compile(rf"((src|python|lib)/)?\w+/(({names})/)?__init__\.py")
    flow = Flow(project, framework.distributions)
    asserts = Asserts(framework, flow)
    for name in filter(entry.fullmatch, files):
        if not (module := flow.module(project / name)):
            continue
        yield from asserts.read(module)
        for statement in getattr(module.node, "body", ()):
            if isinstance(statement, ast.Import | ast.ImportFrom):
                base, level = getattr(statement, "module", None), getattr(statement, "level", 0)
                for dotted in {base, *(".".join(filter(None, [base, alias.name])) for alias in statement.names)}:
                    is_about_versions = dotted and re.search(r"version|compat|check|depend|requir", dotted)
                    if dotted and is_about_versions and (inner := flow.imported(module, dotted, level)):
                        yield from asserts.read(inner)


def guides(project: Path, files: Sequence[str]) -> Iterator[Path]:
    paths = [project / name for name in files if "/" not in name]
    for folder in (project / "docs", project / "doc"):
        paths += [folder / name for name in folders.walk(folder, depth=2) if "readme" not in name.lower()]
    return (path for path in paths if is_guide(path.name) and os.path.isfile(path))


def _by_suffix(path: Path, project: Path, listings: Listings) -> Iterator[Declaration]:
    if path.suffix == ".toml":
        yield from pyproject.read(TomlFile.read(path), listings)
    elif path.suffix == ".py":
        yield from _script(path, project, (), listings)
    elif path.suffix in (".txt", ".in"):
        yield from listings.requirements(path, Kind.REQUIREMENTS)
    elif path.suffix in (".yml", ".yaml"):
        yield from listings.conda(path)
    yield from (prose.read(listings.framework, TextFile.read(path)) if path.suffix not in (".toml", ".py") else ())


def _distinct(found: Sequence[Declaration]) -> Iterator[Declaration]:
    """One text can serve as runtime, extra and build requirement; as anything less it counts once."""
    seen: set[object] = set()
    real = {path: os.path.realpath(path) for path in {declaration.path for declaration in found}}
    for declaration in found:
        place = (real[declaration.path], declaration.line, declaration.span, declaration.package)
        use = (place, declaration.kind, declaration.extra, declaration.bound, declaration.marker)
        if use not in seen and (place not in seen or declaration.kind in (Kind.RUNTIME, Kind.EXTRA, Kind.BUILD)):
            yield declaration
        seen.update((place, use))


def _is_ignored(declaration: Declaration, root: Path, ignored: Sequence[str]) -> bool:
    name = Path(os.path.relpath(declaration.path, root)).as_posix()
    return any(fnmatchcase(text, glob) for glob in ignored for text in (name, f"{name}:{declaration.line}"))
