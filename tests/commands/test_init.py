"""`init` starts from the job in which a project tests its oldest release."""

import pytest

GITHUB = """\
name: Oldest supported
env:
  MIN_TORCH: "2.6.0"
jobs:
  build:
    container: { image: "registry.example.invalid/cuda:12.4.1-devel" }
    steps:
      - run: |
          python3.10 -m pip install \\
            torch==${MIN_TORCH} ninja  # comment
          MAX_JOBS=3 python3.10 -m pip install . && python3.10 tests/smoke.py
        env: { DEMO_CUDA_ARCHS: "70;8.0" }
"""
MATRIX = """\
jobs:
  test:
    strategy:
      matrix:
        python: [3.12]
        torch: [2.9.0]
        include:
          - { python: 3.10, torch: 2.6.0, kind: oldest }
    env: { TORCH_CUDA_ARCH_LIST: 7.0 8.0, MAX_JOBS: 3 }
    steps:
      - { uses: actions/setup-python@v5, with: { python-version: "${{ matrix.python }}" } }
      - { uses: someone/cuda-toolkit@v1, with: { cuda: 12.4.1 } }
      - run: |
          export WANTED="${{ matrix.torch }}"
          uv pip install "torch==$WANTED"
      - run: uv run python tests/smoke.py
"""
GITLAB = """\
.base:
  image: python:3.10
  variables: { CUDA_VERSION: "12.4", CUDAARCHS: "70;80", CMAKE_BUILD_PARALLEL_LEVEL: 3 }
lowest:
  extends: .base
  parallel: { matrix: [{ TORCH: [2.6.0, 2.7.0] }] }
  script: [pip install torch==$TORCH, python tests/smoke.py]
"""


@pytest.fixture
def demo(project):
    files = {"demo/__init__.py": "import torch", "demo/k.cu": "", "tests/smoke.py": "", "tests/test_a.py": ""}
    return project.manifest(["torch>=2.4"], ["setuptools"]).write(files)


@pytest.mark.parametrize(
    ("file", "text"),
    [(".github/workflows/a.yml", GITHUB), (".github/workflows/a.yaml", MATRIX), (".gitlab-ci.yml", GITLAB)],
)
def test_the_release_tools_and_sanity_test_are_the_workflows(demo, file, text):
    said = demo.write({file: text.replace("\n", "\r\n").encode()}).compat("init")
    assert "Next: compat scan" in said.out
    cells = demo.compat("list", "--json").json["cells"]
    assert [(c["version"], c["python"], c["cuda"], c["arch"], c["jobs"]) for c in cells] == [
        ("2.6.0", "3.10", "12.4", arch, 3) for arch in ("sm_70", "sm_80")
    ]
    assert [check["run"] for check in cells[0]["checks"]] == [["python", "{project}/tests/smoke.py"]]
    assert (file in cells[0]["acknowledged"]["reason"], demo.compat("lint").code) == (True, 0)
    assert demo.compat("list", "--json", "--latest").json["cells"][0]["python"] is None


@pytest.mark.parametrize(
    "text",
    [
        "jobs: {docs: {steps: [run: pip install torch==2.6.0]}}",
        "jobs: {minimal: {steps: [run: pip install torch==2.6.0]}}",
        "jobs: {oldest: {steps: [run: pip install torch==2.4.1]}}",
        "jobs: {oldest: {steps: [run: pip install pytorch-helper==2.6.0]}}",
        "jobs: [: not yaml",
    ],
)
def test_no_other_pin_moves_the_floor(demo, text):
    demo.write({".github/workflows/a.yml": text}).compat("init")
    assert demo.compat("list", "--json").json["cells"][0]["version"] is None


def test_the_workflows_pytest_keeps_its_selection(demo):
    run = 'pip install torch==2.4.0; pytest -n 2 tests -m "not slow" --ignore tests/smoke.py --cov demo'
    demo.write({".github/workflows/a.yml": f"jobs:\n  oldest:\n    steps:\n    - run: {run}"}).compat("init")
    (cell,) = demo.compat("list", "--json").json["cells"]
    assert cell["checks"][0]["run"][3:] == ["{project}/tests", "-mnot slow", "--ignore={project}/tests/smoke.py"]


def test_a_check_is_found_from_its_folder_and_only_if_it_has_to_pass(demo):
    steps = """
    - run: pip install torch==2.4.0 && cd tests && python smoke.py
    - { run: pytest test_a.py --deselect=test_a.py::test_x, working-directory: tests }
    - { run: python tests/test_a.py, if: matrix.new }
    - run: |
        python -c "import demo" || true
        python -c "import torch"
        if true; then
          python -c "import demo"
        fi"""
    demo.write({".github/workflows/a.yml": f"jobs:\n  oldest:\n    steps:{steps}"}).compat("init")
    (cell,) = demo.compat("list", "--json").json["cells"]
    assert [check["run"][1:] for check in cell["checks"]] == [
        ["{project}/tests/smoke.py"],
        ["-m", "pytest", "{project}/tests/test_a.py", "--deselect=tests/test_a.py::test_x"],
    ]


def test_lint_says_which_lines_acknowledge_the_workflows_minimum(demo):
    run = demo.write({".github/workflows/a.yml": GITHUB}).matrix(framework="torch").compat("lint")
    assert (run.code, 'floor = "2.6.0"' in run.out) == (1, True), run


def test_a_framework_is_added_to_a_matrix_that_keeps_its_bytes(demo):
    before = b'\xef\xbb\xbf# mine\r\n[framework.torch]\r\n[[override]]\r\nwhen = { arch = "cpu" }\r\njobs = 1'
    demo.manifest(["torch>=2.4", "jax>=0.5"]).write({"matrix.toml": before})
    assert demo.compat("init", "--json", "jax", "torch").json["sessions"] == ["min_jax"]
    after = (demo.root / "matrix.toml").read_bytes()
    assert (after.startswith(before), after.count(b"\n")) == (True, after.count(b"\r\n"))
    assert [cell["framework"] for cell in demo.compat("list", "--json").json["cells"]] == ["torch", "jax"]
    assert demo.compat("init", "--json", "jax").json["written"] == []
