import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from packaging.version import Version

from compat.judge import drift
from compat.report import github, marks
from compat.results.model import RULES, Blame, CellResult, DeclaredAt, Diagnosis, FrameworkResult, Place, Verdict
from compat.system import jsonfile

HOSTILE = '<script>alert("x")</script> | ``` \x1b[31m & 100%\n::error::y'
FORMATS = Path(__file__).parents[1] / "formats"


def result(arch, version="2.1.0", failure=None, source="sha256:a"):
    cell = CellResult(
        f"torch-min-linux-x86_64-{arch}",
        "torch",
        Version(version),
        "3.11",
        "linux-x86_64",
        arch,
        "r",
        Verdict.PASS,
        floor=Version("2.1.0"),
        rules=RULES,
    )
    cell = (
        cell.diagnosed(Diagnosis(Blame.RELEASE, "missing-member", failure, failure, "", Place("a.cpp", 7), failure))
        if failure
        else cell
    )
    framework = FrameworkResult("2.1", declarations=(DeclaredAt("pyproject.toml", 6, ">=2.1", "runtime"),))
    return drift.conclude(source, {"torch": framework}, [cell], "fail")


@pytest.fixture
def saved(project):
    def save(*reports):
        for number, report in enumerate(reports):
            jsonfile.save(project.root / "in" / f"{number}.json", report)
        return [f"in/{number}.json" for number in range(len(reports))]

    return save


def test_merging_concludes_again_and_refuses_other_sources(project, saved):
    assert project.compat("report", *saved(result("cpu"), result("sm_80")), "--json").summary == (
        0,
        "pass",
        None,
        "holds",
    )
    merged = project.compat("report", *saved(result("cpu"), result("sm_80", failure="x")), "--json")
    assert (merged.code, merged.framework["drift"], merged.framework["verified"]) == (1, "stale", None)
    mixed = project.compat("report", *saved(result("cpu"), result("sm_80", source="sha256:b")))
    assert (mixed.code, "different sources" in mixed.err) == (2, True)


@pytest.mark.parametrize("content", ["", "[]", '{"format": 99}', '{"format": 1, "cells": 3}'])
def test_what_is_no_result_is_refused(project, content):
    run = project.write({"r.json": content}).compat("report", "r.json")
    assert (run.code, "r.json" in run.err) == (2, True)


def test_every_format_escapes(project, saved):
    files = saved(result("cpu"), result("sm_80", failure=HOSTILE))
    html, markdown, junit = (
        project.compat("report", *files, "--format", name).out for name in ("html", "markdown", "junit")
    )
    assert ("<script" in html, "&lt;script&gt;" in html, "http" in html.replace("http-equiv", "")) == (
        False,
        True,
        False,
    )
    assert "<script" not in markdown.partition("````text")[0]
    assert "| 2.1.0 | \u2713 pass | \u2717 fail |" in markdown
    suite = ElementTree.fromstring(junit)[0]
    assert (suite.get("tests"), suite.get("failures"), len(suite.findall("*/failure"))) == ("3", "2", 2)
    assert "<script>" in suite.find("*/failure").get("message")


def test_a_readme_table_is_kept_up_to_date(project, saved):
    project.write({"README.md": b"top\r\n<!-- compat:start -->\r\nold\r\n<!-- compat:end -->\r\nend"})
    command = ["report", *saved(result("cpu")), "--update", "README.md"]
    assert [project.compat(*command, *more).code for more in (["--check"], [], ["--check"])] == [1, 0, 0]
    text = (project.root / "README.md").read_bytes()
    assert text.startswith(b"top\r\n") and text.endswith(b"-->\r\nend") and b"| 2.1.0 |\r\n" in text


def test_github_gets_annotations_on_both_lines_and_a_summary(project, saved, tmp_path):
    env = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_WORKSPACE": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
    }
    run = project.compat("report", *saved(result("cpu", failure=HOSTILE)), "--json", **env)
    assert [line.partition(",title")[0] for line in run.err.splitlines()] == [
        "::error file=project/pyproject.toml,line=6",
        "::error file=project/a.cpp,line=7",
    ]
    assert run.framework["drift"] in (tmp_path / "summary").read_text()


def test_a_huge_summary_is_cut_to_the_limit():
    one = result("cpu", failure="x" * 900)
    report = replace(one, cells=tuple(replace(one.cells[0], id=f"c{n}") for n in range(1500)))
    assert 0.9 * github.SUMMARY_LIMIT < len(github.summary(report).encode()) <= github.SUMMARY_LIMIT
    assert len(github.commands(marks.of_report(report), ".")) <= 10


def contains(whole, part):
    if isinstance(part, dict):
        return all(contains(whole[key], value) for key, value in part.items())
    return all(contains(*pair) for pair in zip(whole, part, strict=True)) if isinstance(part, list) else whole == part


@pytest.mark.parametrize("path", sorted(FORMATS.glob("*.json")), ids=lambda path: path.name)
def test_results_of_every_released_format_open_whole(project, path):
    assert contains(project.compat("report", str(path), "--json").json, json.loads(path.read_text()))
