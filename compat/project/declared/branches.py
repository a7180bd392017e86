"""Who gets each of the bounds that a setup.py has for one requirement: a platform, a Python, or nobody by default."""

import ast
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, product

from compat.project.declared import variables
from compat.project.declared.conditions import Conditions, both, branched
from compat.project.declared.declaration import Declaration
from compat.project.declared.flow import Flow, Runs
from compat.project.declared.scope import Scope
from compat.project.declared.setup_py import Script
from compat.system.platforms import PLATFORMS, Platform

_PLATFORMS = tuple(map(Platform.named, PLATFORMS))
_MINORS = range(6, 21)
_User = tuple[Platform, int]
"""With the minor version of Python 3."""
_USERS = list(product(_PLATFORMS, _MINORS))
_LOOPS_OR_RECOVERS = (ast.For, ast.While, ast.Try, ast.Match)


def marked(found: Sequence[Declaration], flow: Flow, script: Script) -> list[Declaration]:
    """Returns the declarations with those who get them. They were found in `flow`, which takes every branch."""
    rivals = _rivals(found)
    if not rivals:
        return list(found)
    getting: dict[Declaration, set[_User]] = {one: set() for one in rivals}
    for runs, users in _by_way_through(flow):
        for one, own in _counting(rivals, script, Flow(flow.project, flow.wanted, runs), users):
            getting[one].update(own)
    return [_for(one, getting[one]) if one in getting else one for one in found]


def _rivals(found: Sequence[Declaration]) -> list[Declaration]:
    bounds: dict[object, list[Declaration]] = {}
    for one in found:
        bounds.setdefault((one.package, one.kind, one.extra), []).append(one)
    return [one for own in bounds.values() if len({(one.bound, one.marker) for one in own}) > 1 for one in own]


def _counting(
    rivals: Sequence[Declaration], script: Script, way: Flow, users: Sequence[_User]
) -> Iterator[tuple[Declaration, Sequence[_User]]]:
    """Yields those that a build surely gives, and the lowest of those that it may. No lower floor is then missed."""
    may, must = set(script.possible(way)), set(script.certain(way))
    possible = [one for one in rivals if replace(one, device=None) in may]
    for one in possible:
        if replace(one, device=None) in must:
            yield one, users
            continue
        alike = [other for other in possible if _purpose(other) == _purpose(one)]
        lower = [other for other in alike if other.floor and other.version < one.version]
        yield one, [user for user in users if not any(_competes(other, one, user) for other in lower)]


def _competes(lower: Declaration, higher: Declaration, user: _User) -> bool:
    """A higher bound with a marker of its own is as a rule given beside the lower one, not in its place."""
    if lower.marker == higher.marker:
        return True
    if higher.marker:
        return False
    platform, minor = user
    env = {**platform._asdict(), "python_version": f"3.{minor}", "python_full_version": f"3.{minor}.0"}
    return lower.applies(env)


def _purpose(one: Declaration) -> object:
    return one.package, one.kind, one.extra, one.device


def _by_way_through(flow: Flow) -> list[tuple[Runs, list[_User]]]:
    """Returns each way through the script and its modules, with the users whose plain build takes it."""
    modules = [module for module in flow.modules.values() if module]
    tests = [pair for module in modules for pair in _tests(module.node, module)]
    env = variables.set_by(modules)
    anywhere = Conditions(flow, env, {})
    on = {user: Conditions(flow, env, _machine(user)) for user in _USERS}
    for_all: dict[ast.AST, bool | None] = {test: anywhere.truth(test, scope) for test, scope in tests}
    varying = [(test, scope) for test, scope in tests if for_all[test] is None and _varies(on, test, scope)]
    ways: dict[tuple[bool | None, ...], list[_User]] = {}
    for user, conditions in on.items():
        ways.setdefault(tuple(conditions.truth(*pair) for pair in varying), []).append(user)
    found: list[tuple[Runs, list[_User]]] = []
    for truths, users in ways.items():
        outcomes = for_all | {test: truth for (test, _), truth in zip(varying, truths, strict=True)}
        found.append((dict(one for module in modules for one in _runs([module.node], True, outcomes)), users))
    return found


def _varies(on: Mapping[_User, Conditions], test: ast.expr, scope: Scope) -> bool:
    """Returns False for most tests, which are about something else, and need not be put to every user."""
    some = product(_PLATFORMS, (_MINORS[0], _MINORS[-1]))
    return any(on[user].truth(test, scope) is not None for user in some)


def _machine(user: _User) -> dict[str, object]:
    platform, minor = user
    return {
        "sys.platform": platform.sys_platform,
        "os.name": platform.os_name,
        "platform.system()": platform.platform_system,
        "platform.machine()": platform.platform_machine,
        "sys.version_info": (3, minor, 99),
        "sys.version_info.major": 3,
        "sys.version_info.minor": minor,
    }


def _tests(root: ast.AST, scope: Scope) -> Iterator[tuple[ast.expr, Scope]]:
    for node in ast.iter_child_nodes(root):
        if isinstance(node, ast.If | ast.IfExp):
            yield node.test, scope
        yield from _tests(node, Scope(scope.file, node, scope) if isinstance(node, ast.FunctionDef) else scope)


def _runs(nodes: Sequence[ast.AST], runs: bool | None, outcomes: Runs) -> Iterator[tuple[ast.AST, bool | None]]:
    for node in nodes:
        yield node, runs
        if isinstance(node, ast.If | ast.IfExp):
            blocks, runs = branched(node, outcomes[node.test], runs)
            for block, taken in blocks:
                yield from _runs(block, taken, outcomes)
        elif isinstance(node, _LOOPS_OR_RECOVERS):
            yield from _runs(list(ast.iter_child_nodes(node)), both(runs, None), outcomes)
        else:
            yield from _runs(list(ast.iter_child_nodes(node)), runs, outcomes)


def _for(declaration: Declaration, users: Collection[_User]) -> Declaration:
    if not users:
        return replace(declaration, is_passed_over=True)
    if len(users) == len(_USERS):
        return declaration
    marker = _marker(users)
    return replace(declaration, marker=f"({declaration.marker}) and ({marker})" if declaration.marker else marker)


def _marker(users: Collection[_User]) -> str:
    pythons = {platform: frozenset(minor for own, minor in users if own == platform) for platform in _PLATFORMS}
    choices = []
    for platform, minors in pythons.items():
        where = []
        if len(set(pythons.values())) > 1:
            where.append(f'sys_platform == "{platform.sys_platform}"')
        if any(other.sys_platform == platform.sys_platform and pythons[other] != minors for other in _PLATFORMS):
            where.append(f'platform_machine == "{platform.platform_machine}"')
        for is_taken, run in groupby(_MINORS, minors.__contains__):
            if is_taken:
                choices.append(" and ".join([*where, *_between(list(run))]))
    return " or ".join(dict.fromkeys(choices))


def _between(minors: Sequence[int]) -> Iterator[str]:
    if minors[0] > _MINORS[0]:
        yield f'python_version >= "3.{minors[0]}"'
    if minors[-1] < _MINORS[-1]:
        yield f'python_version < "3.{minors[-1] + 1}"'
