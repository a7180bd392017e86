"""Each guide's commands run as the page has them, on real jax, and print what it shows."""

import doctest
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
GUIDES = [ROOT / "README.md", *sorted(ROOT.glob("docs/guides/*.md"))]
BLOCK = re.compile(r'(?ms)^```(?:console|\w+ title="(?P<file>.+?)")\n(?P<text>.*?)^```$')
VARYING = {
    r"\b\d+ s\b": "time",
    r"\b\d+y \d+m\b": "age",
    r"\b3\.1\d\b(?![.-])": "python",
    r"\b[0-9a-f]{8,12}\b": "digest",
    r"cp3\d+": "tag",
    r"x86_64|aarch64": "machine",
    r"Read \d+ releases?, [\d.]+ \w+": "read",
    r"\b0\.(1\d|[2-9]\d)\.\d+\b": "newest",
    r"sccache \d+/\d+|wheel reused": "cache",
}
"""What differs with the day, the machine or the cache."""


def steps(page):
    """Yields each file that the page shows, and each command with what it prints."""
    for block in BLOCK.finditer(page):
        if block["file"]:
            yield block["file"], None, block["text"]
            continue
        for step in re.split(r"(?m)^\$ ", block["text"])[1:]:
            command, _, shown = step.partition("\n")
            yield None, command, shown


def plain(text):
    for pattern, word in VARYING.items():
        text = re.sub(pattern, word, text)
    return text


def start(online, page):
    shutil.copytree(ROOT / re.search(r"examples/\w+", page)[0], online.root, dirs_exist_ok=True)
    online.commit().git("branch", "-M", "main")
    outside = re.compile(r"(GITHUB|GITLAB|CI|NOX)(_|$)")
    online.env = {name: value for name, value in online.env.items() if not outside.match(name)}
    online.env |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "NOX_SCRIPT_MODE": "none"}
    online.env |= {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def printed(online, page):
    """Yields each command, what the page shows, and what it prints. Progress is on standard error, and left out."""
    code = 0
    for file, command, text in steps(page):
        if file:
            online.write({file: text})
            continue
        run = online.call("bash", "-c", f"(exit {code}); {command}")
        code = run.code
        yield command, text, run


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
def test_a_guide_shows_what_its_commands_print(online, guide):
    page = guide.read_text()
    start(online, page)
    checker, flags = doctest.OutputChecker(), doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    runs = list(printed(online, page))
    assert runs
    for command, shown, run in runs:
        assert checker.check_output(plain(shown), plain(run.out), flags), f"$ {command}\n{run}"
        assert shown or not run.code, f"$ {command}\n{run}"
