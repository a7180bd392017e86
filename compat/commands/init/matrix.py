"""The text of a project's first matrix.toml. What is opt-in, or may not be meant, is a comment."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from compat import frameworks
from compat.commands.init import distributions, isolation, tests
from compat.commands.init.survey import Survey, survey
from compat.matrix import bounds
from compat.project.declared import Bound, Kind, Manifest, imports
from compat.project.own import OwnFiles
from compat.system.errors import UsageError
from compat.system.paths import relative


def first_matrix(root: Path, names: Sequence[str]) -> tuple[str, list[str]]:
    """Returns the text, and the frameworks that are live in it."""
    Manifest.read(root)
    if advice := distributions.advice_at_bare_root(root):
        raise UsageError(*advice)
    bare = bounds.bare_matrix(root, [frameworks.get(name).name for name in names or frameworks.KNOWN])
    found = {name: bounds.bound(bare, name) for name in bare.frameworks}
    claims = {name: 4 if names else _claim(name, bound, root) for name, bound in found.items()}
    if not any(claims.values()):
        raise UsageError(f"{root} neither declares nor imports torch or jax; name one: `compat init FRAMEWORK`")
    # Half of all extensions leave their framework out of their metadata, so the best claim is always enough.
    live = [name for name, claim in claims.items() if claim >= min(max(claims.values()), 3)]
    lines = ["# `compat list` shows the cells. The floors come from the bounds that the project declares.\n"]
    if own_name := distributions.name_among_others(root):
        lines.append(f'name = "{own_name}"  # sets its sessions and pipelines apart from the other distributions\'\n')
    surveys = {name: survey(root, frameworks.get(name), one_of_many=len(live) > 1) for name in found if claims[name]}
    for name, about in surveys.items():
        table = list(_framework(name, found[name], about, root))
        if name not in live:
            lines.append(f"# {name} is no dependency of this project, or only an extra with no bound.")
            table = [line if line.startswith("#") else f"# {line}" for line in table]
        lines += [*table, ""]
    with_cuda = [about for name, about in surveys.items() if name in live and about.has_cuda]
    if env := {name: value for about in with_cuda for name, value in about.gpu_env.items()}:
        lines += ["[[override]]", 'when = { arch = "sm_*" }', f"env = {_table(env)}", ""]
    if env := {name: value for about in with_cuda for name, value in about.opt_in_env.items()}:
        lines += [
            "# Opt-in parts of the build.",
            "# [[override]]",
            '# when = { arch = "sm_*" }',
            f"# env = {_table(env)}",
            "",
        ]
    return "\n".join(lines), live


def _claim(name: str, bound: Bound, root: Path) -> int:
    """Returns 3 for a dependency or an extra with a bound, less for what is merely imported or named, 0 for nothing."""
    framework = frameworks.get(name)
    own = [d for d in bound.declarations if not d.nested]
    is_imported = imports.first(framework, OwnFiles(root)) is not None
    is_named = any(d.kind is Kind.EXTRA and d.extra in framework.spellings for d in own)
    if any(d.kind in (Kind.RUNTIME, Kind.BUILD) for d in own):
        return 3
    if not (is_imported or is_named):
        return 0
    return 3 if bound.source and bound.source.is_for_users else 2 if bound.source else 1


def _table(values: Mapping[str, str]) -> str:
    return "{ " + ", ".join(f"{name} = {json.dumps(value)}" for name, value in values.items()) + " }"


def _framework(name: str, bound: Bound, about: Survey, root: Path) -> Iterator[str]:
    yield f"[framework.{json.dumps(name) if '.' in name else name}]"
    if bound.source:
        yield f"# Declared in {relative(bound.source.path, root)}."
    else:
        yield f"# No floor could be read. `compat find {name}` finds the one to declare."
    pins = [d for d in bound.declarations if d.kind is Kind.BUILD and d.exact and not d.nested and d.applies({})]
    is_open = bound.source and bound.source.is_for_users and not bound.source.exact
    if is_open and (pin := next((d for d in pins if "*" not in d.bound and d.floor), None)):
        yield f'build-with = "{pin.floor}"  # the build is pinned, so one wheel is checked at the floor and the newest'
    if said := isolation.waived_in(root, frameworks.get(name)):
        yield f"build-isolation = false  # as {said} says"
    if about.imports:
        yield f"imports = {json.dumps(about.imports)}"
    if about.only_cuda:
        yield 'archs = ["sm_80"]  # a cell each; no GPU is needed'
    elif about.has_cuda:
        yield '# archs = ["cpu", "sm_80"]  # a cell each; no GPU is needed'
    if frameworks.get(name).has_backends:
        build = "cu126" if about.only_cuda else "cpu"
        yield f'# backend = "{build}"  # takes {name} from PyTorch\'s own index of that build'
    if about.env:
        yield f"env = {_table(about.env)}"
    if own := tests.find(root):
        paths = ["{project}/" + path.replace("{", "{{").replace("}", "}}") for path in own.paths]
        yield "# These two lines run the project's own tests on the floor."
        yield f"# requires = {json.dumps(own.requires)}"
        yield f"# checks = [{{ run = {json.dumps(['python', '-m', 'pytest', *paths])} }}]"
    else:
        yield '# checks = [{ run = ["python", "{project}/tests/smoke.py"] }]'
