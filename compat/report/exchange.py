"""Findings in the formats that other tools read: SARIF, and GitLab's code-quality report."""

import hashlib
import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from compat.report.marks import Level, Mark
from compat.results.model import Finding, Place

_RULES = {
    "missing": "The floor lacks a name that the source uses.",
    "removed": "A release that the bound admits has removed a name that the source uses.",
}
_SEVERITIES = {Level.ERROR: "major", Level.WARNING: "minor", Level.KNOWN: "info"}


def sarif(marks: Sequence[Mark], folder: str, problems: Sequence[str]) -> dict[str, object]:
    """`folder` is the matrix's, relative to the repository. `problems` say what could not be scanned."""
    results = []
    for mark, use, place, fingerprint in _placed(marks, folder):
        if mark.level is Level.KNOWN:
            continue
        location = {
            "artifactLocation": {"uri": quote(place.file, errors="surrogateescape"), "uriBaseId": "%SRCROOT%"},
            "region": {"startLine": place.line, "startColumn": mark.column or 1},
        }
        results.append(
            {
                "ruleId": _rule(use),
                "level": mark.level,
                "message": {"text": mark.message},
                "locations": [{"physicalLocation": location}],
                "partialFingerprints": {"compat/v1": fingerprint},
            }
        )
    rules = [{"id": name, "shortDescription": {"text": text}} for name, text in _RULES.items()]
    notifications = [{"level": "error", "message": {"text": problem}} for problem in problems]
    run = {
        "tool": {"driver": {"name": "compat", "rules": rules}},
        "invocations": [{"executionSuccessful": not problems, "toolExecutionNotifications": notifications}],
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def code_quality(marks: Sequence[Mark], folder: str) -> list[dict[str, object]]:
    """Known findings are in it too, since GitLab takes one that a merge request's report lacks for mended."""
    return [
        {
            "check_name": f"compat/{_rule(use)}",
            "description": " ".join(mark.message.splitlines()),
            "severity": _SEVERITIES[mark.level],
            "fingerprint": fingerprint,
            "location": {"path": place.file, "lines": {"begin": place.line}},
        }
        for mark, use, place, fingerprint in _placed(marks, folder)
    ]


def _rule(use: Finding) -> str:
    return "missing" if use.since else "removed"


def _placed(marks: Sequence[Mark], folder: str) -> Iterator[tuple[Mark, Finding, Place, str]]:
    """Yields each with its place in the repository, and a fingerprint that stays when lines move."""
    seen: Counter[tuple[str, str]] = Counter()
    # The known ones first, so that a new use of their name does not take the fingerprint of one.
    for mark in sorted(marks, key=lambda mark: mark.level is not Level.KNOWN):
        if mark.use and mark.place:
            file = posixpath.normpath(posixpath.join(folder, mark.place.file))
            seen[file, mark.use.name] += 1
            identity = ascii((file, mark.use.name, seen[file, mark.use.name]))
            yield mark, mark.use, Place(file, mark.place.line), hashlib.sha256(identity.encode()).hexdigest()
