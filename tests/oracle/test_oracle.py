"""compat's answers on generated projects, against the truth as a user would find it.

ORACLE_PROJECTS says how many there are, and ORACLE_SEED which.
"""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pytest
from support import generated, minifw
from support.minifw import RELEASES
from uv import find_uv_bin

PROJECTS = generated.draw_projects(int(os.environ.get("ORACLE_PROJECTS", "8")), int(os.environ.get("ORACLE_SEED", "1")))
HANGS_AFTER = 4


@dataclass
class Truth:
    floor: str
    """The lowest release on which all works that works on any."""
    lasting_floor: str
    """The lowest from which that stays so. It is higher where a guard is too low."""
    has_hopeless_test: bool
    users_get_the_bound: bool


def what_works(made, project, folder, release):
    """Returns the uses and tests that succeed after a plain install, each in a process of its own."""
    source, python = folder / "source", folder / "env" / "bin" / "python"
    shutil.copytree(project.root, source, ignore=shutil.ignore_patterns("build"))
    (folder / "home").mkdir()
    env = {**project.env, "HOME": str(folder / "home"), "UV_CACHE_DIR": str(folder.parent / "uv")}
    for arguments in (
        ["venv", "--python", sys.executable, "env"],
        ["pip", "install", "--python", python, f"minifw=={release}", source, *made.settings["requires"]],
    ):
        subprocess.run([find_uv_bin(), "--quiet", *arguments], cwd=folder, env=env, check=True)
    for name in (made.root, made.package.partition(".")[0]):
        if name != ".":
            shutil.rmtree(source / name, ignore_errors=True)

    def succeeds(arguments, says, seconds=None):
        try:
            done = subprocess.run([python, *arguments], cwd=source, env=env, capture_output=True, timeout=seconds)
        except subprocess.TimeoutExpired:
            return False
        finally:
            (folder / "home" / "mark").unlink(missing_ok=True)
        return not done.returncode and says in done.stdout

    works = {use for use in made.uses if succeeds(["-c", f"{use}; print('done')"], b"done", HANGS_AFTER)}
    return works | {test[-1] for test in made.tests if succeeds(test, b"1 passed" * ("pytest" in test))}


def find_truth(made, project, folder):
    works = {release: what_works(made, project, folder / release, release) for release in RELEASES[made.floor :]}
    anywhere = set().union(*works.values())
    metadata = next(folder.glob("*/env/lib/*/site-packages/demo-*/METADATA")).read_text()
    good = [release for release, own in works.items() if own == anywhere]
    return Truth(
        floor=good[0],
        lasting_floor=next(
            release for at, release in enumerate(good) if good[at:] == RELEASES[RELEASES.index(release) :]
        ),
        has_hopeless_test=any(test[-1] not in anywhere for test in made.tests),
        users_get_the_bound=f"Requires-Dist: minifw>={RELEASES[made.floor]}\n" in metadata,
    )


def right_answers(command, made, truth):
    """Returns each exit code, drift and verified release that would be right."""
    declared = RELEASES[made.floor]
    # A test that never passes is the project's fault or the machine's, as its error suggests.
    no_answer = [(1, "unknown", None), (3, "unknown", None)]
    if command == "find" and truth.has_hopeless_test:
        return [(1, "broken", None), (3, "unknown", None)] + [(1, "stale", None)] * (truth.lasting_floor != declared)
    answers = []
    # Passing is not monotonic, and a search starts above the last release that a scan rules out.
    for floor in {truth.floor, truth.lasting_floor} if command == "find" else {truth.floor}:
        if floor != declared:
            answers.append((1, "stale", floor if command == "find" else None))
        elif truth.has_hopeless_test:
            answers += no_answer
        else:
            answers.append((0, "holds", declared) if truth.users_get_the_bound else (1, "undeclared", declared))
            answers += no_answer * made.has_flaky_tests
    return answers


@pytest.mark.parametrize("number", range(len(PROJECTS)))
def test_compat_agrees_with_the_truth(project, published, own_cache, index, tmp_path, number):
    made = PROJECTS[number]
    index.has_dates = made.is_dated
    minifw.publish(published)
    project.write(made.files)
    truth = find_truth(made, project, tmp_path / "truth")
    second = "verify" if made.has_flaky_tests else "find"
    # The first has an empty cache, and the second all that the first has left.
    for command in (second, "verify") if made.searches_first else ("verify", second):
        run = project.compat(command, "minifw", "--json")
        answer = run.code, run.framework["drift"], run.framework["verified"]
        assert answer in right_answers(command, made, truth), f"{command} in {project.root}: {truth}"
    shutil.rmtree(tmp_path)
