"""compat's answers on generated projects, against the truth as a user would find it.

ORACLE_PROJECTS says how many there are, and ORACLE_SEED which.
"""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pytest
from support import generated, minifw, wheels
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
    layers: dict
    """Whether each release of that dependency which the project admits imports on the declared floor."""

    def broken_at(self, end):
        """Returns the finding on `layers`, if the newest (-1) or the lowest (0) release fails."""
        releases = list(self.layers)[:: -1 if end else 1]
        if not releases or self.layers[releases[0]]:
            return []
        works = next(at for at, release in enumerate(releases) if self.layers[release])
        return [{"name": "layers", "works": releases[works], "fails": releases[works - 1]}]


def uv(folder, env, *arguments):
    subprocess.run([find_uv_bin(), "--quiet", *arguments], cwd=folder, env=env, check=True)


def what_works(made, project, folder, release):
    """Returns the uses and tests that succeed after a plain install, each in a process of its own."""
    source, python = folder / "source", folder / "env" / "bin" / "python"
    shutil.copytree(project.root, source, ignore=shutil.ignore_patterns("build"))
    (folder / "home").mkdir()
    env = {**project.env, "HOME": str(folder / "home"), "UV_CACHE_DIR": str(folder.parent / "uv")}
    beside = [*made.settings["requires"], *made.working]
    if RELEASES.index(release) < made.outgrown:
        beside.append("base<3")
    uv(folder, env, "venv", "--python", sys.executable, "env")
    uv(folder, env, "pip", "install", "--python", python, f"minifw=={release}", source, *beside)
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


def which_layers_work(made, project, folder):
    env, python = {**project.env, "UV_CACHE_DIR": str(folder.parent / "uv")}, folder / "env" / "bin" / "python"
    bound = next((int(one[-1]) for one in made.dependencies if one.startswith("layers")), 1)
    found = {}
    for release in range(bound, len(made.packages.get("layers", ())) + 1):
        uv(folder, env, "pip", "install", "--python", python, f"layers=={release}")
        found[str(release)] = not subprocess.run([python, "-B", "-c", "import layers"], capture_output=True).returncode
    return found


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
        layers=which_layers_work(made, project, folder / RELEASES[made.floor]),
    )


def right_answers(command, made, truth, findings):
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
            passing = (1, "conditional", declared) if findings else (0, "holds", declared)
            answers.append(passing if truth.users_get_the_bound else (1, "undeclared", declared))
            answers += no_answer * made.has_flaky_tests
    return answers


@pytest.mark.parametrize("number", range(len(PROJECTS)))
def test_compat_agrees_with_the_truth(project, published, own_cache, index, tmp_path, number):
    made = PROJECTS[number]
    index.has_dates = made.is_dated
    minifw.publish(published, made.outgrown)
    for name, codes in made.packages.items():
        for release, code in enumerate(codes, 1):
            wheels.wheel(published, name, str(release), {f"{name}.py": code})
            index.dates[f"{name}-{release}"] = f"{2019 + release}-01-01"
    project.write(made.files)
    truth = find_truth(made, project, tmp_path / "truth")
    second = "verify" if made.has_flaky_tests else "find"
    # The first has an empty cache, and the second all that the first has left.
    commands = [[second], ["verify"]] if made.searches_first else [["verify"], [second]]
    if truth.layers:
        commands.append(["verify", "--lowest"])
    for command, *flags in commands:
        run = project.compat(command, "minifw", "--json", *flags)
        findings = truth.broken_at(0 if flags else -1)
        answer = run.code, run.framework["drift"], run.framework["verified"]
        where = f"{command} {flags} in {project.root}: {truth}"
        assert answer in right_answers(command, made, truth, findings), where
        if run.framework["verified"] == RELEASES[made.floor]:
            needed = [{"name": "base", "works": "2", "fails": "3"}] * (made.floor < made.outgrown)
            assert run.framework["dependencies"] == needed + findings, where
    shutil.rmtree(tmp_path)
