"""All secrets here are made up."""

import json

import pytest

from compat.system import redact

SECRET = "made-up/<4711>&\"q'"


@pytest.mark.parametrize(
    "name", ["HF_TOKEN", "WANDB_KEY", "GH_PAT", "DB_PASS", "GITHUB_TOKEN_RO", "npm_authToken", "MYSQL_PWD"]
)
def test_common_names_are_secrets(monkeypatch, name):
    monkeypatch.setenv(name, SECRET)
    assert redact.mask(f"{SECRET} {SECRET!r} {json.dumps(SECRET)}").count("****") == 3


@pytest.mark.parametrize(
    "name", ["PATH", "OLDPWD", "TOKENIZERS_PARALLELISM", "CACHE_KEY", "KEYBOARD", "XAUTHORITY", "BYPASS"]
)
def test_other_names_are_not(monkeypatch, name):
    monkeypatch.setenv(name, "some-value")
    assert redact.mask("some-value") == "some-value"


def test_what_pytest_leaves_of_a_long_secret_is_masked(monkeypatch):
    monkeypatch.setenv("API_TOKENS", "made-up-first-half-and-then-the-second")
    assert redact.mask("assert 'made-up-fi...en-the-second' == 1") == "assert '****...****' == 1"


def test_a_password_that_is_a_word_changes_no_field_of_compats(monkeypatch):
    monkeypatch.setenv("DB_PASS", "ubuntu")
    assert (redact.mask("ubuntu-latest"), redact.mask_own("ubuntu-latest")) == ("****-latest", "ubuntu-latest")


def test_addresses_lose_their_credentials_and_keep_the_rest():
    said = '"https://me:pw@index.invalid/simple?page=2&access_token=abc" ssh://git@host.invalid'
    assert redact.mask(said) == '"https://****@index.invalid/simple?page=2&access_token=****" ssh://git@host.invalid'


def test_a_slash_in_a_password_is_told_from_one_after_a_port():
    assert redact.mask("'https://me:4b/c@index.invalid/simple'") == "'https://****@index.invalid/simple'"
    others = "http://host.invalid:80/repo@v1 http://[::1]:80/repo@v1 https://host.invalid/a:b@c file://C:/a@b"
    assert redact.mask(others) == others


def test_what_a_module_or_a_test_raises_reaches_no_file_and_no_report(project, own_cache, tmp_path):
    raises = "raise RuntimeError('x' * 990 + os.environ['OWN_KEY'] + os.environ['HF_TOKEN'])"
    matrix = 'env = { OWN_KEY = "made-up-of-the-matrix" }\nrequires = ["pytest"]\nchecks = [{ run = ["pytest", "{project}/test_a.py"] }]'
    files = {
        "demo/hub.py": f"import os\n{raises.replace('990', '1')}",
        "test_a.py": f"import os\ndef test_a():\n    {raises}",
    }
    env = {"HF_TOKEN": SECRET, "GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    run = project.pure().matrix(matrix).write(files).verify("--no-control", **env)
    assert run.cell["failed_imports"][0]["error"] == "RuntimeError: x********"
    said = [run.out, run.err, *(project.compat("report", "--format", one).out for one in ("html", "junit", "markdown"))]
    stored = [tmp_path / "summary", *project.root.glob(".compat/*/*"), *own_cache.glob("work/*/scratch/*")]
    said += [path.read_text(errors="replace") for path in stored if path.is_file()]
    assert [text[:200] for text in said if "made-up" in text] == []
