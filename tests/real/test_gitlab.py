"""Runs a generated pipeline under gitlab-ci-local. Needs Node 20, npm and rsync."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import changes, wheels

from compat.system import uv

ROOT = Path(__file__).parents[2]
SAME = ("id", "version", "python", "verdict", "blame", "cause", "subject", "error", "reached", "place")


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tools")
    subprocess.run(["npm", "install", "--silent", "--prefix", folder, "gitlab-ci-local@4.63.0"], check=True)
    subprocess.run([uv.program(), "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True)
    return folder


def run_pipeline(project, tools, *arguments):
    for left in (".gitlab-ci-local", ".compat"):  # it copies artifacts back into the project
        shutil.rmtree(project.root / left, ignore_errors=True)
    # The jobs install compat itself with pip, from the machine's own index.
    pip = {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
    run = project.commit().call(
        str(tools / "node_modules/.bin/gitlab-ci-local"), "--shell-isolation", *arguments, **pip
    )
    return run, json.loads(project.read(".gitlab-ci-local/artifacts/compat/.compat/ci/report.json"))


def test_the_merged_report_equals_one_machines_and_a_withheld_result_fails(project, tools, published):
    wheels.wheel(published, "otherfw", "3.0", {"otherfw.py": ""})
    project.native().manifest(["fakefw>=1.0", "otherfw>=3"])
    project.matrix(f'[framework.otherfw]\n[ci]\ninstall = "{next(tools.glob("*.whl"))}"').compat(
        "ci", "gitlab", "--write"
    )
    project.write({".gitignore": ".gitlab-ci-local\n"})
    run, merged = run_pipeline(project, tools)
    alone = project.verify().json
    assert run.code == 0, run
    assert (merged["source"], merged["frameworks"]) == (alone["source"], alone["frameworks"])
    assert [[cell[key] for key in SAME] for cell in merged["cells"]] == [
        [cell[key] for key in SAME] for cell in alone["cells"]
    ]

    job = '"otherfw-min-linux-x86_64-cpu":\n'
    project.write(
        {".gitlab-ci.yml": project.read(".gitlab-ci.yml").replace(job, job + "  artifacts: { paths: [nothing] }\n")}
    )
    run, merged = run_pipeline(project, tools)
    assert run.code != 0
    assert [cell["cause"] for cell in merged["cells"]] == [None, "missing-result"]


def test_an_included_file_hands_a_wheel_on_and_fails_only_on_what_is_new(project, tools, published):
    main = "include: [.gitlab/compat.yml]\nstages: [make]\nplan: {stage: make, script: [echo own]}\n"
    settings = f'build-with = "latest"\n[ci]\ninstall = "{next(tools.glob("*.whl"))}"\nsetup = ["touch installer.deb"]'
    changes.started(project, published, {".gitlab-ci.yml": main, ".gitignore": ".gitlab-ci-local\n"}, matrix=settings)
    project.compat("ci", "gitlab", "--write", "--output", ".gitlab/compat.yml")
    base = f"CI_MERGE_REQUEST_DIFF_BASE_SHA={project.git('rev-parse', 'HEAD').strip()}"
    variables = ["--variable", base, "--variable", "CI_COMMIT_BRANCH="]
    run, merged = run_pipeline(project, tools, *variables)
    assert (run.code, [cell["since_base"] for cell in merged["cells"]]) == (0, ["known", None]), run
    assert list(project.root.glob(".gitlab-ci-local/artifacts/*/.compat/ci/wheels/*/*.whl"))

    run, merged = run_pipeline(project.write({"demo/new.py": changes.OWED}), tools, *variables)
    assert (run.code != 0, {cell["cause"] for cell in merged["cells"]}) == (True, {"scan-failed"}), run
