import json
import re
import shutil

import pytest
import yaml
from support.project import COULD_NOT_TELL, HOLDS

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
