"""The text of a project's first matrix.toml. What is opt-in, or may not be meant, is a comment."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from compat import frameworks
from compat.commands.init import distributions, isolation, tests, workflow
from compat.commands.init.survey import Survey, survey
from compat.commands.init.workflow import Oldest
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
    wanted = {name: bound for name, bound in found.items() if claims[name]}
    return "\n".join([*lines, *_tables(root, wanted, live, len(live) > 1)]), live


def more_tables(root: Path, names: Sequence[str]) -> str:
    """Returns the text that adds these frameworks to a matrix which has others."""
    bare = bounds.bare_matrix(root, names)
    return "\n".join(_tables(root, {name: bounds.bound(bare, name) for name in names}, names, one_of_many=True))


def _tables(root: Path, wanted: Mapping[str, Bound], live: Sequence[str], one_of_many: bool) -> Iterator[str]:
    overrides: list[str] = []
    for name, bound in wanted.items():
        framework = frameworks.get(name)
        about = survey(root, framework, one_of_many=one_of_many)
        oldest = workflow.oldest(root, framework, bound.source.version if bound.source else None)
        table = list(_framework(name, bound, about, oldest, root))
        if name in live:
            overrides += _overrides(name, bound, about, oldest, root)
        else:
            yield f"# {name} is no dependency of this project, or only an extra with no bound."
            table = [line if line.startswith("#") else f"# {line}" for line in table]
        yield from (*table, "")
    yield from overrides


def _overrides(name: str, bound: Bound, about: Survey, oldest: Oldest | None, root: Path) -> Iterator[str]:
    own = f"framework = {json.dumps(name)}"
    if oldest and bound.source and _is_above(oldest, bound):
        reason = f"{relative(oldest.path, root)} tests {name} {oldest.release} as the minimum"
        yield f"# Take this out to test the declared floor, {bound.floor}."
        yield from ("[[override]]", f"when = {{ {own} }}", f'floor = "{oldest.release}"')
        yield from (f"reason = {json.dumps(reason, ensure_ascii=False)}", "")
    tools = []
    if oldest and oldest.python:
        tools.append(f'python = "{oldest.python}"')
    if oldest and oldest.cuda and any(arch.startswith("sm_") for arch in _archs(about, oldest)):
        tools.append(f'cuda = "{oldest.cuda}"')
    if tools:  # the newest release may need newer ones
        yield from ("[[override]]", f'when = {{ {own}, release = "min" }}', *tools, "")
    on_a_gpu = f'when = {{ {own}, arch = "sm_*" }}'
    if about.has_cuda and about.gpu_env:
        yield from ("[[override]]", on_a_gpu, f"env = {_table(about.gpu_env)}", "")
    if about.has_cuda and about.opt_in_env:
        yield from ("# Opt-in parts of the build.", "# [[override]]", f"# {on_a_gpu}")
        yield from (f"# env = {_table(about.opt_in_env)}", "")


def _is_above(oldest: Oldest, bound: Bound) -> bool:
    """A job on 2.1.2 tests the floor 2.1 as people mean it, and the floor itself is then worth a cell."""
    assert bound.source
    stated = bound.source.version.release
    return oldest.release.release[: len(stated)] > stated and bound.admits(oldest.release)


def _archs(about: Survey, oldest: Oldest | None) -> list[str]:
    if oldest and oldest.archs and about.has_cuda:
        return list(oldest.archs)
    return ["sm_80"] if about.only_cuda else []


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


def _framework(name: str, bound: Bound, about: Survey, oldest: Oldest | None, root: Path) -> Iterator[str]:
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
    if oldest:
        yield f"# Tools and checks follow the job on {name} {oldest.release} in {relative(oldest.path, root)}."
    if oldest and oldest.jobs:
        yield f"jobs = {oldest.jobs}"
    archs = _archs(about, oldest)
    if archs:
        yield f"archs = {json.dumps(archs)}  # a cell each; no GPU is needed"
    elif about.has_cuda:
        yield '# archs = ["cpu", "sm_80"]  # a cell each; no GPU is needed'
    if frameworks.get(name).has_backends:
        build = "cu126" if about.only_cuda else "cpu"
        yield f'# backend = "{build}"  # takes {name} from PyTorch\'s own index of that build'
    if about.env:
        yield f"env = {_table(about.env)}"
    yield from _checks(oldest, root)


def _checks(oldest: Oldest | None, root: Path) -> Iterator[str]:
    own = tests.find(root)
    runs = [list(check) for check in oldest.checks] if oldest else []
    if oldest and any(word.startswith("{project}") for word in oldest.tests):
        runs.append(["python", "-m", "pytest", *oldest.tests])
        yield f"requires = {json.dumps(own.requires if own else ['pytest'])}"
    if runs:
        yield f"checks = [{', '.join(f'{{ run = {json.dumps(run, ensure_ascii=False)} }}' for run in runs)}]"
    elif own:
        paths = ["{project}/" + path.replace("{", "{{").replace("}", "}}") for path in own.paths]
        yield "# These two lines run the project's own tests on the floor."
        yield f"# requires = {json.dumps(own.requires)}"
        yield f"# checks = [{{ run = {json.dumps(['python', '-m', 'pytest', *paths])} }}]"
    else:
        yield '# checks = [{ run = ["python", "{project}/tests/smoke.py"] }]'
