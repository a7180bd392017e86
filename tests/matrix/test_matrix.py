"""matrix.toml, archs and cells."""

import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from compat.matrix import config, plan
from compat.matrix.config import schema
from compat.results.archs import Target
from compat.system.errors import UsageError
from compat.system.tomlfile import tomllib

ROOT = Path(__file__).parents[2]
ROUTED = """\
[build]
env = { A = "build", B = "build" }
[framework.torch]
archs = ["cpu", "7.0", ["sm_80", "9.0a+PTX"], "gfx1100"]
platforms = ["linux-x86_64", "windows-x86_64"]
floor = 2.10
[[override]]
when = { arch = "gfx11*" }
runner = "first"
tiers = ["nightly"]
env = { B = "override" }
[[override]]
when = { arch = "gfx11*", platform = "windows-*" }
runner = ["second", "big"]
[[override]]
when = { tier = "nightly", arch = "sm_80" }
cuda = 12.10
"""


def load(folder, text):
    (folder / "matrix.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return config.load(folder / "matrix.toml")


def test_list_applies_every_override_offline(project, index):
    cells = {cell["id"]: cell for cell in project.write({"matrix.toml": ROUTED}).compat("list", "--json").json["cells"]}
    assert (len(cells), index.requests) == (8, [])
    assert cells["torch-min-linux-x86_64-sm_70"].items() >= {"version": "2.10", "runner": "ubuntu-latest"}.items()
    assert (
        cells["torch-min-linux-x86_64-gfx1100"].items()
        >= {"runner": "first", "env": {"A": "build", "B": "override"}}.items()
    )
    assert cells["torch-min-windows-x86_64-gfx1100"]["runner"] == ["second", "big"]
    assert len(project.compat("list", "--tier", "pr", "--json").json["cells"]) == 6
    nightly = project.compat("list", "--tier", "nightly", "--json").json["cells"]
    assert [cell["cuda"] for cell in nightly[:4]] == [None, None, "12.10", None]


def test_every_id_selects_its_own_cell(tmp_path):
    matrix = load(tmp_path, ROUTED)
    for cell in plan.select(matrix, plan.Selection()):
        assert plan.select(matrix, plan.Selection(["torch", cell.id])) == [cell]
    with pytest.raises(UsageError, match='did you mean "torch"'):
        plan.select(matrix, plan.Selection(["troch"]))


def test_all_errors_come_at_once(project):
    text = '[build]\njbos = 2\narchs = ["cpu"]\n[framework.torch]\narchs = ["sm80x"]\ntimeout = 5\nenv = { A = "{cuda_arch}" }\nchecks = [{ run = "pytest -q" }]'
    run = project.write({"matrix.toml": text}).compat("list")
    assert run.code == 2
    assert [line.split(":")[2] for line in run.err.splitlines()] == ["2", "3", "5", "6", "7", "8"]
    assert all(said in run.err for said in ('did you mean "jobs"', 'did you mean "cuda_archs"', "never a shell line"))
    assert len(project.compat("verify", "--json").json["errors"]) == 6


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_a_matrix_as_windows_saves_it(tmp_path, encoding):
    assert load(tmp_path, ROUTED.replace("\n", "\r\n").encode(encoding)) == load(tmp_path, ROUTED)


def test_too_many_cells_are_refused(tmp_path):
    archs = [[f"sm_{a}", f"sm_{b}"] for a in range(10, 120) for b in range(120, 220)]
    with pytest.raises(UsageError, match="the limit is 10000"):
        load(tmp_path, f"[framework.torch]\narchs = {json.dumps(archs)}")


@pytest.mark.parametrize(
    ("typed", "name", "torch", "cmake"),
    [
        *((word, "sm_70", "7.0", "70-real") for word in ("7.0", "70", "sm70", "SM_70")),
        ("sm_90a", "sm_90a", "9.0a", "90a-real"),
        ("8.0+PTX", "sm_80+compute_80", "8.0+PTX", "80"),
        ("compute_90", "compute_90", "9.0+PTX", "90-virtual"),
        ("10.0", "sm_100", "10.0", "100-real"),
        ("gfx90a:xnack+", "gfx90a:xnack+", "", ""),
    ],
)
def test_arch_spellings(typed, name, torch, cmake):
    target = Target.parse([typed])
    assert (str(target), target.torch_archs, target.cmake_archs) == (name, torch, cmake)
    assert Target.parse([name]) == target


@pytest.mark.parametrize(
    ("built", "gpu", "runs"),
    [
        ("sm_80", "sm_86", True),
        ("sm_80", "sm_90", False),
        ("compute_80", "sm_90", True),
        ("sm_90a", "sm_90", True),
        ("sm_86", "sm_80", False),
        ("gfx90a:xnack+", "gfx90a", True),
        ("cpu", "sm_90", False),
    ],
)
def test_which_gpu_runs_a_build(built, gpu, runs):
    assert Target.parse([built]).runs_on(gpu) is runs


SCALARS = st.sampled_from(
    ['"cpu"', '"sm_80"', "2", "2.10", "-1", "true", '""', '"{x"', "2027-04-30", '"pr"', '"60m"', "nan", '"a b"']
)
KEYS = st.sampled_from([*schema.SETTINGS, "archs", "platforms", "when", "arch", "run", "until", "files", "nonsense"])
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(KEYS, inner, max_size=2).map(
            lambda table: "{" + ", ".join(f"{k} = {v}" for k, v in table.items()) + "}"
        )
    ),
    max_leaves=4,
)
HEADS = st.sampled_from(["[build]", "[framework.jax]", "[[override]]", "[pin.X]", "[[framework.jax.checks]]", "[ci]"])


@given(st.lists(st.tuples(HEADS, st.dictionaries(KEYS, VALUES, max_size=3)), max_size=3))
def test_any_matrix_is_planned_or_refused_with_a_line(tmp_path, tables):
    text = "[framework.torch]\n" + "".join(
        head + "\n" + "".join(f"{k} = {v}\n" for k, v in keys.items()) for head, keys in tables
    )
    try:
        cells = plan.select(load(tmp_path, text), plan.Selection())
    except UsageError as error:
        assert all(problem.split(":")[1].isdigit() for problem in error.problems)
    else:
        assert len({cell.id for cell in cells}) == len(cells) >= 1


def test_the_published_schema_is_current_and_accepts_real_files():
    published = json.loads((ROOT / "docs/matrix.schema.json").read_text())
    assert published == schema.json_schema(), "run `nox -s generate`"
    for text in (ROUTED, (ROOT / "matrix.toml").read_text()):
        jsonschema.validate(tomllib.loads(text), published)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"framework": {"torch": {"jbos": 2}}}, published)
