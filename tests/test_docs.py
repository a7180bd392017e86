"""The manual's examples run."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from compat.cli import arguments
from compat.matrix import config
from compat.matrix.config import schema

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(language, pages=PAGES):
    return [block for page in pages for block in re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())]


MATRICES = [text for text in blocks("toml") if not text.startswith("[tool.")]


@pytest.mark.parametrize("text", [*MATRICES, *map(Path.read_text, sorted(ROOT.glob("tests/formats/*.toml")))])
def test_matrices_load(tmp_path, text):
    (tmp_path / "matrix.toml").write_text(text)
    assert config.load(tmp_path / "matrix.toml").frameworks


@pytest.mark.parametrize(
    "line", [line for block in blocks("sh") for line in block.splitlines() if line.startswith("compat ")]
)
def test_commands_parse(line):
    assert arguments.parser().parse_args(shlex.split(line, comments=True)[1:]).command


def test_a_native_project_goes_from_stale_to_holds(project):
    project.native("fakefw::newer()", code="from fakefw import Norm")
    (project.root / "matrix.toml").unlink()
    session = "nox -s min_fakefw"
    steps = ["compat init fakefw", "compat scan", session, "compat find fakefw", "compat fix", session]
    commands = [[str(Path(sys.executable).with_name(words[0])), *words[1:]] for words in map(str.split, steps)]
    assert [project.call(*command, NOX_SCRIPT_MODE="none").code for command in commands] == [0, 1, 1, 1, 0, 0]


def test_the_json_example_is_a_result(project):
    (text,) = blocks("json")
    assert (
        project.write({"r.json": text}).compat("report", "r.json", "--json").cell.items()
        >= json.loads(text)["cells"][0].items()
    )


def test_every_link_to_a_heading_finds_it():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\(([^)#:]*)#([^)]+)\)", page.read_text())]
    assert [link for link in links if link[2] not in anchors(link[0].parent / (link[1] or link[0].name))] == []


def test_every_key_is_documented_and_every_link_leads_somewhere():
    reference = (ROOT / "docs/matrix.md").read_text()
    assert [key for key in schema.MATRIX.keys["framework"][0].item.keys if f"`{key}`" not in reference] == []
    for page in PAGES:
        assert [
            link for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()) if not (page.parent / link).exists()
        ] == []


def test_ci_runs_the_readmes_test_command():
    command = next(line for block in blocks("sh") for line in block.splitlines() if "-s tests" in line)
    command = command.partition("#")[0].strip()
    assert command in (ROOT / ".ci/run").read_text()
