import json
import os
import re
import shutil
from pathlib import Path

import pytest
import yaml
from support import changes
from support.project import COMPAT, COULD_NOT_TELL, HOLDS, Project

SOURCE = '[ci]\ninstall = "git+https://git.example.invalid/compat@v1"\n'
FLEET = f"""{SOURCE}
[framework.torch]
archs = ["cpu", "sm_90", "gfx1100"]
platforms = ["linux-x86_64", "windows-x86_64"]
requires = ["pkg>=1.0"]
checks = [{{ run = ["true"], needs-gpu = true }}]
[[override]]
when = {{ arch = "gfx11*" }}
runner = ["amd", "$(evil); x"]
tiers = ["nightly"]
[[override]]
when = {{ arch = "sm_*", platform = "linux-*" }}
gpu-runner = "h100"
container = "registry.example.invalid/cuda:12"
[[override]]
when = {{ platform = "windows-*", arch = "sm_90" }}
skip = "no runner"
"""


def planned(project, **env):
    outputs = project.root.parent / "outputs"
    outputs.write_text("")
    groups = list(yaml.safe_load(project.compat("ci", "github").out)["jobs"]["plan"]["outputs"])
    run = project.compat("ci", "plan", "--outputs", *groups, GITHUB_OUTPUT=str(outputs), **env)
    assert run.code == 0, run
    return {
        name: json.loads(text) for name, _, text in (line.partition("=") for line in outputs.read_text().splitlines())
    }


def test_tiers_routing_and_manual_runs(project):
    project.write({"matrix.toml": FLEET})
    pr, nightly = planned(project), planned(project, COMPAT_TIER="nightly")
    assert [(job["runner"], job["container"][:8]) for job in pr["cells"]] == [
        ("ubuntu-latest", ""),
        ("ubuntu-latest", "registry"),
        ("windows-latest", ""),
    ]
    assert [(job["id"], job["runner"]) for job in pr["gpu"]] == [("torch-min-linux-x86_64-sm_90-gpu", "h100")]
    assert (len(nightly["cells"]), nightly["cells"][2]["runner"]) == (10, ["amd", "$(evil); x"])
    manual = planned(project, COMPAT_TIER="manual", COMPAT_VERSION="2.5.1", COMPAT_TOOLKIT="12.4", COMPAT_ARCHS="8.0")
    assert manual["cells"][0]["label"] == "torch-2.5.1-12.4-linux-x86_64-sm_80"
    assert project.compat("ci", "plan", COMPAT_VERSION="2; rm -rf /").code == 2


def test_a_workflow_without_the_second_stage_is_told_to_be_written_again(project):
    project.write({"matrix.toml": f'{SOURCE}[framework.torch]\nbuild-with = "latest"'})
    assert [len(jobs) for jobs in planned(project, COMPAT_TIER="nightly").values()] == [1, 1]
    run = project.compat("ci", "plan", "--outputs", "cells", COMPAT_TIER="nightly")
    assert (run.code, "compat ci github --write" in run.err) == (2, True), run


def test_the_workflow_is_pinned_and_pastes_nothing_into_a_shell(project):
    text = project.write({"matrix.toml": FLEET}).compat("ci", "github").out
    workflow = yaml.safe_load(text)
    steps = [step for job in workflow["jobs"].values() for step in job["steps"]]
    assert all(re.search(r"@[0-9a-f]{40}$", step["uses"]) for step in steps if "uses" in step)
    assert not any("${{" in step.get("run", "") for step in steps)
    assert (workflow["permissions"], workflow["jobs"]["compat"]["if"]) == ({"contents": "read"}, "always()")
    assert "continue-on-error" not in text
    gitlab = yaml.safe_load(project.compat("ci", "gitlab").out)
    assert gitlab["torch-min-linux-x86_64-gfx1100"]["tags"] == ["amd", "$$(evil); x"]
    assert project.compat("ci", "github", "--install", "${{ secrets.X }}").code == 2


def test_more_than_256_cells_and_none(project):
    archs = json.dumps([f"sm_{n}" for n in range(100, 400)])
    project.write({"matrix.toml": f'{SOURCE}[framework.torch]\narchs = {archs}\ntiers = ["nightly"]'})
    assert [len(jobs) for jobs in planned(project, COMPAT_TIER="nightly").values()] == [256, 256, 88]
    assert not any(planned(project).values())
    assert project.compat("ci", "merge").code == 3


@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_write_and_check(project, service):
    project.write({"matrix.toml": FLEET})
    assert [project.compat("ci", service, flag).code for flag in ("--check", "--write", "--check")] == [1, 0, 0]
    assert project.write({"matrix.toml": FLEET.replace("@v1", "@v2")}).compat("ci", service, "--check").code == 1
    assert project.write({"mine.yml": "mine"}).compat("ci", service, "--write", "--output", "mine.yml").code == 2


def test_jobs_merge_to_a_one_machine_run_and_a_missing_result_cannot_tell(project):
    project.pure().write({"matrix.toml": f"{SOURCE}[framework.fakefw]"})
    (job,) = planned(project)["cells"]
    assert project.compat("ci", "run", COMPAT_CELL=job["id"]).code == 0
    merged = project.compat("ci", "merge", "--json")
    assert (merged.summary, merged.json["frameworks"]) == (HOLDS, project.verify().json["frameworks"])
    shutil.rmtree(project.root / ".compat/ci/results")
    withheld = project.compat("ci", "merge", "--json")
    assert (withheld.summary, withheld.cell["cause"]) == (COULD_NOT_TELL, "missing-result")


def test_a_cell_routed_to_the_wrong_platform_cannot_tell(project):
    project.pure().matrix('platforms = ["windows-x86_64"]').compat("ci", "plan")
    project.compat("ci", "run", COMPAT_CELL="fakefw-min-windows-x86_64-cpu")
    assert project.compat("ci", "merge", "--json").cell["cause"] == "wrong-runner"


def test_a_change_outside_the_paths_runs_no_cell_and_the_check_passes(project):
    project.pure().matrix(f'{SOURCE}paths = ["demo", "*.toml", "!**/*.md"]').write({"docs/a.txt": ""}).commit()
    for name, cells in (("docs/a.txt", 0), ("demo/notes.md", 0), ("demo/sub/a.py", 1)):
        project.write({name: "changed"}).commit()
        assert len(planned(project, COMPAT_BASE="HEAD^1")["cells"]) == cells
        assert project.compat("ci", "merge").code == (3 if cells else 0)
    project.write({"docs/a.txt": "again"}).commit()
    for env in ({"COMPAT_BASE": "0" * 40}, {"COMPAT_BASE": "HEAD^1", "COMPAT_TIER": "nightly"}):
        assert planned(project, **env)["cells"]


def test_a_fork_reaches_no_self_hosted_runner_unless_allowed(project):
    jobs = planned(project.write({"matrix.toml": FLEET}), COMPAT_FORK="true")
    assert (len(jobs["cells"]), jobs["gpu"]) == (3, [])
    allowed = FLEET.replace("[ci]", "[ci]\nforks-on-self-hosted = true")
    assert len(planned(project.write({"matrix.toml": allowed}), COMPAT_FORK="true")["gpu"]) == 1
    project.write({"matrix.toml": f'{FLEET}[build]\nrunner = ["own", "it\'s: # }}}}"]'})
    where = yaml.safe_load(project.compat("ci", "github").out)["jobs"]["plan"]["runs-on"]
    assert json.loads(re.fullmatch(r".*&& 'ubuntu-latest' \|\| fromJSON\('([^'}]*}?[^'}]*)'\) }}", where)[1]) == [
        "own",
        "it's: # }}",
    ]


def test_jobs_fetch_only_the_history_and_submodules_that_they_use(project, tmp_path):
    def checkouts():
        jobs = yaml.safe_load(project.compat("ci", "github").out)["jobs"]
        return {name: next(s for s in job["steps"] if "checkout@" in s.get("uses", "")) for name, job in jobs.items()}

    library = Project(tmp_path / "library", project.env).write({"a.h": ""}).commit()
    project.pure().matrix(f'{SOURCE}submodules = ["third/used"]').commit()
    for name in ("used", "unused"):
        project.git("submodule", "add", str(library.root), f"third/{name}")
    found = checkouts()
    assert [(one["with"]["fetch-depth"], "submodules" in one["with"]) for one in found.values()] == [
        (100, False),
        (100, True),
        (1, False),
    ]

    project.commit().git("clone", "-q", ".", str(tmp_path / "runner"))
    runner = Project(tmp_path / "runner", project.env)
    (job,) = planned(runner)["cells"]
    runner.env = {**runner.env, **{name: str(value) for name, value in found["cells"]["env"].items()}}
    runner.git("submodule", "update", "--init", "--recursive")
    assert [(runner.root / "third" / name / "a.h").exists() for name in ("used", "unused")] == [True, False]
    runner.compat("ci", "run", COMPAT_CELL=job["id"])
    assert runner.compat("ci", "merge", "--json").summary == HOLDS

    project.manifest(["fakefw>=1.0"], ["setuptools", "setuptools-scm"])
    assert checkouts()["cells"]["with"]["fetch-depth"] == 0
    assert project.matrix(f'{SOURCE}submodules = ["third/usde"]').compat("ci", "github").code == 2


def test_set_up_secrets_and_the_cache_after_a_failure(project):
    line = 'echo "$HOME: #1"'
    project.write(
        {"matrix.toml": FLEET.replace("[ci]", f'[ci]\nsetup = [{json.dumps(line)}]\nsecrets = ["INDEX_TOKEN"]')}
    )
    steps = {
        step.get("name", "")[:6]: step
        for step in yaml.safe_load(project.compat("ci", "github").out)["jobs"]["cells"]["steps"]
    }
    assert (steps["Set up"]["run"], steps["Verify"]["env"]["INDEX_TOKEN"]) == (line, "${{ secrets.INDEX_TOKEN }}")
    assert "always()" in steps["Save w"]["if"]
    gitlab = yaml.safe_load(project.compat("ci", "gitlab").out)
    job = gitlab["torch-min-linux-x86_64-sm_90-gpu"]
    assert gitlab[".compat-cell"]["script"][0] == line
    assert (job["needs"], job["timeout"]) == (
        ["compat-plan", {"job": "torch-min-linux-x86_64-sm_90 wheel", "optional": True}],
        "195 minutes",
    )


@pytest.mark.parametrize(
    ("install", "warns"), [("/opt/compat", True), ("../compat", True), ("tools/absent", True), ("./tools", False)]
)
def test_an_install_path_that_no_runner_has_is_warned_of(project, install, warns):
    assert ("no runner has" in project.pure().compat("ci", "github", "--install", install).err) == warns


def test_a_pull_request_is_scanned_before_any_build_and_held_against_its_base(project, published):
    def plan(*base, **env):
        outputs = project.root.parent / "outputs"
        outputs.write_text("")
        run = project.compat("ci", "plan", "--scan", *base, "--outputs", "cells", GITHUB_OUTPUT=str(outputs), **env)
        assert run.code == 0, run
        shutil.rmtree(project.root / ".compat/ci/results", ignore_errors=True)
        return json.loads(outputs.read_text().partition("=")[2]), run.err

    def merged(job):
        project.compat("ci", "run", COMPAT_CELL=job["id"])
        return project.compat("ci", "merge", "--json")

    changes.started(project, published, {".gitignore": ".compat"}).write({"README": ""}).commit()
    (job,), _ = plan("--base", "HEAD^1")
    green = merged(job)
    assert (green.code, len(green.framework["known"]), green.framework["drift"]) == (0, 1, "stale"), green
    (job, _), said = plan("--base", "HEAD^1", COMPAT_TIER="nightly")
    assert ("demo/ops.py:5" in said, merged(job).code) == (True, 1)
    (job,), said = plan("--base", "0" * 40)
    assert ("old failures count too" in said, merged(job).code) == (True, 1)

    project.write({"demo/new.py": changes.OWED}).commit()
    assert plan("--base", "HEAD^1")[0] == []
    red = project.compat("ci", "merge", GITHUB_ACTIONS="true")
    assert (red.code, "::error file=demo/new.py,line=5," in red.out) == (1, True), red
    assert len(json.loads(project.read(".compat/ci/code-quality.json"))) == 2


def test_what_setup_does_to_the_checkout_keeps_no_result_from_the_merge(project):
    project.pure().write({"notes": ""}).commit().compat("ci", "plan")
    project.write({"installer.deb": "", "notes": "patched"})
    assert project.compat("ci", "run", COMPAT_CELL="fakefw-min-linux-x86_64-cpu").code == 0
    assert project.compat("ci", "merge", "--json").summary == HOLDS
    project.commit().compat("ci", "run", COMPAT_CELL="fakefw-min-linux-x86_64-cpu")
    assert project.compat("ci", "merge").code == 2


@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_a_licence_header_stays(project, service):
    name = project.write({"matrix.toml": FLEET}).compat("ci", service, "--write", "--json").json["file"]
    header = "# Copyright \u00a9 someone\n#\n# SPDX-License-Identifier: MIT\n\n"
    project.write({name: (header + project.read(name)).replace("\n", "\r\n").encode()})
    assert project.compat("ci", service, "--check").code == 0
    project.write({"matrix.toml": FLEET.replace("@v1", "@v2")})
    assert [project.compat("ci", service, flag).code for flag in ("--check", "--write", "--check")] == [1, 0, 0]
    assert project.read(name).startswith(f"{header}# Written by")


@pytest.mark.parametrize(
    ("main", "stage", "is_for_branches"),
    [
        (None, ".post", False),
        ("include: [.gitlab/compat-core.yml]", "test", False),
        ("stages: [make, ship]\nplan: {stage: make, script: [!reference [.a, b]]}", "make", True),
        ("unit: {script: [x], rules: [if: $CI_MERGE_REQUEST_ID]}", "test", False),
    ],
)
def test_an_included_gitlab_file_takes_nothing_from_the_projects_own(project, main, stage, is_for_branches):
    project.write({"matrix.toml": f'name = "core"\n{FLEET}', **({".gitlab-ci.yml": main} if main else {})})
    pipeline = yaml.safe_load(project.compat("ci", "gitlab").out)
    assert not {"stages", "workflow", "plan"} & pipeline.keys()
    assert {job["stage"] for job in pipeline.values() if "stage" in job} == {stage}
    assert (pipeline["compat-core"]["rules"][0].get("when") == "never") == is_for_branches


def test_results_travel_apart_from_wheels_and_caches_are_capped(project):
    gitlab = yaml.safe_load(project.write({"matrix.toml": FLEET}).compat("ci", "gitlab").out)
    archives = [
        job["artifacts"]["paths"] for name, job in gitlab.items() if name.startswith(".") and "artifacts" in job
    ]
    assert archives == [[".compat/ci/results"], [".compat/ci/wheels"]]
    assert not any("wheel" in need["job"] for need in gitlab["compat"]["needs"])
    steps = yaml.safe_load(project.compat("ci", "github").out)["jobs"]["cells"]["steps"]
    (size,) = [step["env"]["SCCACHE_CACHE_SIZE"] for step in steps if step.get("id") == "verify"]
    assert int(size.removesuffix("M")) * len(planned(project, COMPAT_TIER="nightly")["cells"]) <= 2000


def test_a_container_has_its_options_and_a_gpu_jobs_has_the_gpu(project):
    image = '"registry.example.invalid/cuda:12"'
    assert planned(project.write({"matrix.toml": FLEET}))["gpu"][0]["container"]["options"] == "--gpus all"
    login = '{ username = "$token", password-secret = "KEY" }'
    table = f'{{ image = {image}, options = "--user root", env = {{ A = "$b" }}, credentials = {login} }}'
    jobs = planned(project.write({"matrix.toml": FLEET.replace(image, table)}))
    (build,), (gpu,) = jobs["cells-with-key"], jobs["gpu-with-key"]
    assert build["container"] == {"image": json.loads(image), "options": "--user root", "env": {"A": "$b"}}
    assert (gpu["container"]["options"], gpu["username"]) == ("--user root --gpus all", "$token")
    workflow = yaml.safe_load(project.compat("ci", "github").out)["jobs"]
    assert workflow["gpu-with-key"]["container"]["credentials"]["password"] == "${{ secrets.KEY }}"
    assert "cells-with-key" in workflow["gpu-with-key"]["needs"]
    assert planned(project, COMPAT_FORK="true")["cells-with-key"] == []
    variables = yaml.safe_load(project.compat("ci", "gitlab").out)["torch-min-linux-x86_64-sm_90-gpu"]["variables"]
    assert (variables["A"], variables["NVIDIA_VISIBLE_DEVICES"]) == ("$$b", "all")


@pytest.mark.parametrize("tier", ["pr", "nightly", "manual"])
def test_list_shows_the_cells_that_a_tier_runs(project, tier):
    jobs = planned(project.write({"matrix.toml": FLEET}), COMPAT_TIER=tier)
    listed = project.compat("list", "--json", "--tier", tier).json["cells"]
    assert [cell["id"] for cell in listed if not cell["skip"]] == [job["id"] for job in (*jobs["cells"], *jobs["gpu"])]


def test_the_action_scans_and_verifies_against_the_base_of_a_shallow_checkout(project, published, tmp_path):
    action = yaml.safe_load((Path(__file__).parents[2] / "ci/action.yml").read_text())
    (script,) = [step["run"] for step in action["runs"]["steps"] if "run" in step]
    project.script("uvx", f'shift 3; exec {COMPAT} "$@"')
    base = changes.started(project, published).git("rev-parse", "HEAD").strip()
    env = {"PATH": project.path_with_scripts, "GITHUB_OUTPUT": os.devnull, "TIER": "pr", "BASE": base}
    for name, text, code in (("fine", "", 0), ("new", changes.OWED, 1)):
        project.write({f"demo/{name}.py": text}).commit()
        project.git("clone", "-q", "--depth=1", project.root.as_uri(), str(tmp_path / name))
        runner = Project(tmp_path / name, project.env)
        run = runner.call("bash", "-eo", "pipefail", "-c", script, CELLS="minifw-min-linux-x86_64-cpu", **env)
        assert (run.code, (runner.root / ".compat").exists()) == (code, not code), run
