import json
import re
import shutil

import pytest
import yaml
from support.project import COULD_NOT_TELL, HOLDS, Project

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
        (1, False),
        (1, True),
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
        ["plan", {"job": "torch-min-linux-x86_64-sm_90", "optional": True}],
        "195 minutes",
    )


@pytest.mark.parametrize(
    ("install", "warns"), [("/opt/compat", True), ("../compat", True), ("tools/absent", True), ("./tools", False)]
)
def test_an_install_path_that_no_runner_has_is_warned_of(project, install, warns):
    assert ("no runner has" in project.pure().compat("ci", "github", "--install", install).err) == warns
