"""The rules about bounds and overrides."""

import datetime
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from compat import frameworks
from compat.commands.lint import pins, policy
from compat.commands.lint.finding import Finding, Lint, how_to_acknowledge
from compat.frameworks import Framework
from compat.matrix import bounds, plan
from compat.matrix.config import Matrix, Settings
from compat.project import ci_files, folders
from compat.project.declared import Bound, Declaration, Kind, imports
from compat.project.declared.discover import MANIFESTS
from compat.project.own import OwnFiles
from compat.results import model
from compat.results.model import Acknowledged
from compat.system.paths import relative


def lint(matrix: Matrix, today: datetime.date) -> Lint:
    """A matrix that is not on disk stands for every known framework that the project uses."""
    summaries, findings, notes = {}, [], []
    for name, table in matrix.frameworks.items():
        bound, project = bounds.bound(matrix, name), matrix.settings(name).project
        own = OwnFiles(project)
        imported = None if bound.source else imports.first(frameworks.get(name), own)
        if not (table.line or bound.declarations or imported):
            continue
        summaries[name] = bounds.summary(bound, matrix.root)
        for computed in (d for d in bound.declarations if d.computed):
            message = f"this bound on {name} is computed and cannot be read; `verify` takes it from the built wheel"
            notes.append(_at(computed, matrix.root, "computed", message))
        notes += _open_build_requirements(bound, frameworks.get(name), matrix.settings(name), matrix.root)
        acknowledged = [one for one in dict.fromkeys(plan.acknowledged(matrix, name)) if one]
        summaries[name] = replace(summaries[name], acknowledged=tuple(acknowledged))
        if table.support and bound.source and bound.floor:
            said = policy.advice(matrix, name, table.support, bound.source.version, today)
            notes.append(_at(bound.source, matrix.root, "support", said))
        if bound.source:
            others = [project / folder for folder in own.nested]
            findings += [
                *_disagreements(bound, bound.source, matrix.root, others, matrix.settings(name).build_with),
                *_against_ci(matrix, name, bound.source, acknowledged),
                *_against_matrix(matrix, name, bound.source, acknowledged),
            ]
        elif not bound.is_computed and (imported or table.line) and not _is_bare_root(own):
            file, line = (project / imported.file, imported.line) if imported else (matrix.path, table.line)
            why = "is imported" if imported else "is in the matrix"
            findings.append(
                Finding("no-floor", relative(file, matrix.root), line, f"{name} {why}, but no floor is declared")
            )
    for override in matrix.overrides:
        if override.until and override.until < today:
            message = f"this override expired on {override.until}: {override.reason or 'no reason is given'}"
            findings.append(Finding("expired", matrix.path.name, override.line, message))
    findings += [finding for pin in matrix.pins for finding in pins.check(pin, matrix)]
    return Lint(model.FORMAT, summaries, tuple(dict.fromkeys(findings)), tuple(dict.fromkeys(notes)))


def _at(declaration: Declaration, root: Path, rule: str, message: str) -> Finding:
    return Finding(rule, relative(declaration.path, root), declaration.line, message)


def _disagreements(
    bound: Bound, source: Declaration, root: Path, others: Sequence[Path], build_with: str | None
) -> Iterator[Finding]:
    """`others` are the folders of other distributions, whose bounds are their own affair."""
    stated = f"{relative(source.path, root)}:{source.line} declares {source.package}{source.bound}"
    for other in bound.declarations:
        if not other.floor or other.version == source.version or _differs_on_purpose(other, source):
            continue
        if any(other.path.is_relative_to(folder) != source.path.is_relative_to(folder) for folder in others):
            continue
        said = f"{other.package}{other.bound}"
        if other.kind is Kind.BUILD and other.version > source.version:
            if build_with != "latest" and not (build_with and other.specifier.contains(build_with, True)):
                advice = f'if one wheel is to serve both, set build-with = "{other.floor if other.exact else "latest"}"'
                yield _at(other, root, "build-above-runtime", f"the build needs {said}, but {stated}; {advice}")
        elif other.kind is Kind.TARGET:
            wanted = f"0x{source.version.major:02x}{source.version.minor:02x}{'0' * 12}"
            message = f"the build's target is {other.package} {other.floor}, but {stated}, which is {wanted}"
            yield _at(other, root, "target-disagrees", message)
        else:
            yield _at(other, root, "disagree", f"{said} here ({other.kind}), but {stated}")


def _differs_on_purpose(other: Declaration, source: Declaration) -> bool:
    higher = other.version > source.version
    if other.kind is Kind.TARGET:
        return other.version.release[:2] == (source.version.major, source.version.minor)
    if other.device != source.device:
        return True
    if other.package != source.package:
        return not higher or other.kind is not source.kind or other.extra != source.extra
    if (other.marker or source.marker) and other.marker != source.marker and (other.marker or not higher):
        return True
    if other.kind is source.kind and (
        other.kind is Kind.EXTRA or (other.path == source.path and other.path.suffix == ".py")
    ):
        return True  # a floor for each extra, or for each branch of a script
    if (
        other.kind in (Kind.ASSERT, Kind.DOCS)
        and source.version.release[: len(other.version.release)] == other.version.release
    ):
        return True  # "2.5" for 2.5.1
    # Developers, optional features and locked environments may well need more than users do.
    return higher and (
        other.kind in (Kind.EXTRA, Kind.GROUP) or other.nested or (other.exact and other.kind is not Kind.BUILD)
    )


def _open_build_requirements(bound: Bound, framework: Framework, settings: Settings, root: Path) -> Iterator[Finding]:
    """Yields a note if an isolated build takes the newest release, whose headers then tie the wheel to it."""
    own = [d for d in bound.declarations if d.kind is Kind.BUILD and not d.nested]
    if not settings.build_isolation:
        return
    if own and framework.handlers and all(d.specifier.contains("9999") and not d.computed for d in own):
        sources = (folders.content(settings.project / name) for name in OwnFiles(settings.project).natives)
        if any(re.search(framework.handlers.in_source, source) for source in sources):
            name = framework.name
            message = (
                f"an isolated build takes the newest {name}, and the shipped wheel's FFI handlers may then need that "
                f"{name} too; pin {name} here, and check the wheel with `build-with`"
            )
            yield _at(own[0], root, "open-build-requirement", message)


def _against_matrix(
    matrix: Matrix, name: str, source: Declaration, acknowledged: Sequence[Acknowledged]
) -> Iterator[Finding]:
    floor = matrix.settings(name).floor
    if not floor or floor == source.version:
        return
    message = f"the matrix tests {name} {floor}, but {name}{source.bound} is declared here"
    if floor < source.version:
        yield _at(source, matrix.root, "matrix-disagrees", f"{message}: users cannot install that")
    elif source.operator != ">" and all(one.floor != floor for one in acknowledged):
        message += f": the declared floor is never tested. {how_to_acknowledge(name, floor, matrix)}"
        yield _at(source, matrix.root, "matrix-disagrees", message)


def _against_ci(
    matrix: Matrix, name: str, source: Declaration, acknowledged: Sequence[Acknowledged]
) -> Iterator[Finding]:
    stated = f"{relative(source.path, matrix.root)}:{source.line} declares {source.package}{source.bound}"
    accepted = [source.version, *(one.floor for one in acknowledged)]
    ignored = matrix.frameworks[name].ignore_declared
    for pinned in ci_files.minimums(matrix.root, frameworks.get(name)):
        file = relative(pinned.path, matrix.root)
        is_ignored = any(fnmatchcase(at, glob) for glob in ignored for at in (file, f"{file}:{pinned.line}"))
        if is_ignored or any(map(pinned.names, accepted)):
            continue
        message = f"CI takes {name} {pinned.release} as the minimum, but {stated}"
        if pinned.release > source.version:
            message += f". {how_to_acknowledge(name, pinned.release, matrix)}"
        yield Finding("ci-disagrees", file, pinned.line, message)


def _is_bare_root(own: OwnFiles) -> bool:
    """Returns whether the folder only holds distributions, and so declares nothing itself."""
    return not folders.is_a_project(own.project, MANIFESTS) and bool(own.nested)
