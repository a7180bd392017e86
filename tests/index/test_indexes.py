"""Whatever works with uv works here, and no package comes from a place that was not meant for it."""

import ssl
import subprocess
import sys
from pathlib import Path

import pytest
from support import wheels
from support.index import Index
from support.project import COULD_NOT_TELL, HOLDS, STALE

UV = str(Path(sys.executable).with_name("uv"))
TORCH = "class T(int):\n    __mul__ = lambda s, o: T(int(s) * o)\n    sum = item = lambda s: s\nones = T\n"


@pytest.fixture
def second(tmp_path):
    """Another index, which says no with a 403 as a bucket does."""
    server = Index(tmp_path / "second")
    server.absent = 403
    yield server
    server.stop()


def torch(folder, version, tag="py3-none-any", requires=()):
    """`torch.newer` comes with 3.2."""
    code = f"{TORCH}build = {version!r}\n" + ("newer = 1" if version >= "3.2" else "")
    wheels.wheel(folder, "torch", version, {"torch/__init__.py": code}, requires, tag)


@pytest.fixture
def public(published):
    wheels.wheel(published, "numpy", "1", {"numpy.py": ""})
    for version in ("3.0.0", "3.1.0", "3.2.0", "3.3.0", "3.4.0"):
        torch(published, version)


def on_torch(project, code, bound=">=3.3", more=(), matrix=""):
    return project.pure(f"import torch\n{code}", [f"torch{bound}", *more], "torch").matrix(matrix, "torch")


def with_tool(project, text):
    project.env["UV_NO_CONFIG"] = None
    return project.write({"pyproject.toml": f"{project.read('pyproject.toml')}\n{text}\n"})


def explicit(server):
    return f'[[tool.uv.index]]\nname = "own"\nurl = "{server.url}"\nexplicit = true\n'


def test_a_public_package_never_takes_a_private_ones_place(project, published, second, index):
    wheels.wheel(second.folders[0], "ours", "1", {"ours.py": "private = True"})
    wheels.wheel(published, "ours", "9", {"ours.py": ""})
    second.login = "me:s3cret-word"
    project.pure("from ours import private", ["fakefw>=1.0", "ours"])
    with_tool(project, explicit(second) + '[tool.uv.sources]\nours = { index = "own" }')
    assert project.verify(UV_INDEX_OWN_USERNAME="me", UV_INDEX_OWN_PASSWORD="s3cret-word").summary == HOLDS
    assert project.verify(UV_HTTP_RETRIES="0", COMPAT_CACHE_DIR=str(published.parent / "new")).summary == COULD_NOT_TELL
    assert not any("ours" in path for path, _ in index.requests)


def test_a_workspace_member_comes_from_its_folder(project, published):
    wheels.wheel(published, "sibling", "9", {"sibling.py": ""})
    made = wheels.wheel(project.root / "packages/sibling", "sibling", "1", {"sibling.py": "local = True"})
    backend = (
        f"import shutil\ndef build_wheel(out, *_, **__):\n    shutil.copy('{made.name}', out)\n    return '{made.name}'"
    )
    manifest = '[project]\nname = "sibling"\nversion = "1"\n[build-system]\nrequires = []\nbuild-backend = "b"\nbackend-path = ["."]'
    project.pure("from sibling import local", ["fakefw>=1.0", "sibling"])
    project.write({"packages/sibling/b.py": backend, "packages/sibling/pyproject.toml": manifest})
    with_tool(
        project, '[tool.uv.workspace]\nmembers = ["packages/*"]\n[tool.uv.sources]\nsibling = { workspace = true }'
    )
    assert project.verify().summary == HOLDS


def test_a_lone_project_is_a_member_of_its_own_workspace(project):
    assert with_tool(project.pure(), "[tool.uv.sources]\ndemo = { workspace = true }").verify().summary == HOLDS


def test_a_source_that_names_no_index_is_bad_usage(project):
    run = with_tool(project.pure(), '[tool.uv.sources]\nours = { index = "gone" }').compat("verify")
    assert run.code == 2
    assert 'tool.uv.sources.ours: no [[tool.uv.index]] is called "gone"' in run.err


@pytest.mark.parametrize("how", ["sources", "extra", "backend", "variable", "setting", "auto"])
def test_each_way_to_choose_a_build_of_torch(project, public, second, how):
    torch(second.folders[0], "3.3.0+cpu")
    mirror = second.url.removesuffix("/simple")
    matrix = {"backend": f'backend = "cpu"\nbackend-mirror = "{mirror}"', "extra": 'extras = ["cpu"]'}.get(how, "")
    on_torch(project, "assert torch.build == '3.3.0+cpu'", matrix=matrix)
    tools = {
        "sources": explicit(second) + '[tool.uv.sources]\ntorch = { index = "own" }',
        "extra": explicit(second) + '[tool.uv.sources]\ntorch = [{ index = "own", extra = "cpu" }]',
        "setting": '[tool.uv.pip]\ntorch-backend = "cpu"',
    }
    with_tool(project, tools.get(how, ""))
    variable = {"variable": "cpu", "auto": "auto"}.get(how)
    assert project.verify(UV_TORCH_BACKEND=variable, COMPAT_BACKEND_MIRROR=mirror).summary == HOLDS


def test_an_index_that_nothing_chooses_is_not_asked(project, public, second):
    on_torch(project, "")
    with_tool(project, explicit(second) + '[tool.uv.sources]\ntorch = [{ index = "own", extra = "cpu" }]')
    assert project.verify(COMPAT_BACKEND_MIRROR=second.url.removesuffix("/simple")).summary == HOLDS
    assert second.requests == []


@pytest.mark.parametrize(
    "env",
    [{}, {"RUST_LOG": "info"}, {"RUST_LOG": "off"}, {"UV_OFFLINE": "1"}, {"UV_NO_INDEX": "1"}, {"FORCE_COLOR": "1"}],
    ids=str,
)
def test_uv_says_where_the_backends_are_whatever_its_settings(project, env):
    code = "from compat.index.sources import torch_backends; print(torch_backends())"
    run = project.call(sys.executable, "-c", code, **env)
    assert run.out.startswith("https://"), run


def test_a_cpu_build_is_refused_for_a_gpu_arch_before_any_download(project, public, second):
    torch(second.folders[0], "3.3.0+cpu")
    run = on_torch(project, "", matrix=f'index = "{second.url}"\narchs = ["sm_80"]').verify()
    assert (*run.summary, run.cell["cause"]) == (*COULD_NOT_TELL, "wrong-framework-build")
    assert run.cell["error"] == "torch 3.3.0+cpu has no support for sm_80"


def test_index_serves_the_framework_and_what_only_it_has(project, public, published, second, tmp_path):
    own, other = second.folders[0], Index(tmp_path / "other")
    torch(own, "3.3.0+cpu", requires=["kernels==2+abc", "shared"])
    for folder, name, version in (
        *((own, "kernels", "2+abc"), (published, "kernels", "0.1"), (own, "shared", "1"), (published, "shared", "2")),
        *((own, "torchvision", "1+cpu"), (published, "torchvision", "1"), (other.folders[0], "users", "1")),
    ):
        wheels.wheel(folder, name, version, {f"{name}.py": f"v = {version!r}"})
    code = "import kernels, shared, torchvision, users\nassert (kernels.v, shared.v, torchvision.v) == ('2+abc', '2', '1+cpu')"
    run = on_torch(project, code, more=["torchvision", "users"], matrix=f'index = "{second.url}"').verify(
        UV_INDEX=other.url
    )
    other.stop()
    assert run.summary == HOLDS


def test_a_package_that_only_the_frameworks_index_has_for_this_platform(project, public, published, second):
    torch(second.folders[0], "3.3.0+cpu", requires=["kernels==2"])
    wheels.wheel(second.folders[0], "kernels", "2", {"kernels.py": ""})
    wheels.wheel(published, "kernels", "2", {"kernels.py": ""}, tag="py3-none-win_amd64")
    run = on_torch(project, "import kernels", matrix=f'index = "{second.url}"').verify()
    assert run.summary == HOLDS, run


@pytest.mark.parametrize("oddity", ["base", "refused range", "no-proxy"])
def test_an_index_that_uv_can_read(project, own_cache, index, second, oddity):
    project.pure("import fakefw\nfakefw.older")
    if oddity == "base":
        index.json, index.base = False, index.url.replace("/simple", "/files/")
    elif oddity == "refused range":
        index.ranges, index.refuses_ranges = False, True
    else:
        project.env |= dict.fromkeys(("no_proxy", "NO_PROXY", "http_proxy", "HTTP_PROXY"))
        with_tool(project, f'[tool.uv]\nhttp-proxy = "http://127.0.0.1:{second.server_port}"\nno-proxy = ["127.0.0.1"]')
    run = project.verify()
    assert (run.summary, run.cell["version"], second.requests) == (HOLDS, "1.0.0", []), run


@pytest.mark.parametrize("stated", [">=3.6.*", ">=3.6,"])
def test_uv_has_the_last_word_on_a_malformed_requires_python(project, own_cache, index, stated):
    index.requires_python = stated
    project.pure().write({"wanted.in": "fakefw==1.0.0"})
    is_refused = project.call(UV, "pip", "compile", "--no-cache", "--python", sys.executable, "wanted.in").code
    run = project.verify()
    assert (run.summary, run.cell["version"]) == (COULD_NOT_TELL if is_refused else HOLDS, "1.0.0"), run


def test_a_refused_login_does_not_fall_through(project, public, second, index):
    torch(second.folders[0], "3.3.0")
    second.login = "me:right"
    run = on_torch(project, "", matrix=f'index = "{second.url.replace("//", "//me:expired@")}"').verify()
    assert run.summary == COULD_NOT_TELL
    assert "401" in run.cell["error"]
    assert not any("torch" in path for path, _ in index.requests)


@pytest.mark.parametrize("command", ["scan", "verify"])
@pytest.mark.parametrize("bound", [">=3.1", ">=3.3"])
@pytest.mark.parametrize("status", [401, 403])
def test_a_kept_page_does_not_hide_a_refusal(project, public, second, command, bound, status):
    matrix = f'index = "{second.url}"'
    torch(second.folders[0], "3.1.0")
    assert on_torch(project, "", ">=3.1", matrix=matrix).compat("scan").code == 0
    second.faults = [status] * 100
    run = on_torch(project, "", bound, matrix=matrix).compat(command)
    assert (run.code, f"HTTP {status}" in run.out + run.err) == (3, True), run


def test_a_kept_page_stands_in_for_an_index_that_is_down(project, public, second):
    torch(second.folders[0], "3.3.0")
    assert on_torch(project, "", matrix=f'index = "{second.url}"').compat("scan").code == 0
    second.faults = [503] * 100
    assert project.compat("scan").code == 0


@pytest.mark.parametrize("status", [401, 403])
def test_a_refused_package_is_not_taken_from_the_frameworks_index(project, second, index, status):
    torch(second.folders[0], "3.3.0")
    wheels.wheel(second.folders[0], "ours", "1", {"ours.py": ""})
    index.faults = [status] * 100
    run = on_torch(project, "", more=["ours"], matrix=f'index = "{second.url}"').verify()
    assert (run.summary, run.cell["cause"], str(status) in run.cell["error"]) == (COULD_NOT_TELL, "network", True), run


def test_an_indexs_own_code_for_no_hides_no_conflict(project, second, published):
    wheels.wheel(published, "ours", "1", {"ours.py": ""}, ["fakefw>=1.2"])
    project.pure("", ["fakefw>=1.0", "ours"])
    with_tool(project, f'[[tool.uv.index]]\nurl = "{second.url}"\nignore-error-codes = [403]')
    assert project.verify().summary == STALE


@pytest.mark.parametrize("where", ["variable", "matrix"])
@pytest.mark.parametrize(("password", "is_valid"), [("a[s3cret]b", True), ("s3cret[", True), ("s3cret/word", False)])
def test_a_password_that_is_not_escaped_is_never_shown(project, second, index, where, password, is_valid):
    server = index if where == "variable" else second
    wheels.wheel(second.folders[0], "fakefw", "1.0.0", {"fakefw/__init__.py": ""})
    server.login = f"me:{password}"
    url = server.url.replace("//", f"//{server.login}@")
    if where == "variable":
        project.pure().env["UV_DEFAULT_INDEX"] = url
    else:
        project.pure().matrix(f'index = "{url}"')
    for run in (project.compat("scan"), project.verify()):
        assert (run.code == 0, "s3cret" in run.out + run.err) == (is_valid, False), run
    assert not [path for path in project.root.glob(".compat/*/*.*") if "s3cret" in path.read_text()]


def test_find_links_may_be_a_page_on_disk(project, tmp_path):
    path = wheels.wheel(tmp_path / "wheels", "fakefw", "9.0.0", {"fakefw/__init__.py": ""})
    page = tmp_path / "links.html"
    page.write_text(f"<a href='wheels/{path.name}'>{path.name}</a>")
    assert project.pure("import fakefw", ["fakefw>=9.0"]).verify(UV_FIND_LINKS=str(page)).summary == HOLDS


@pytest.fixture
def gap(second):
    torch(second.folders[0], "3.0.0", tag="py3-none-manylinux2014_s390x")
    for version in ("3.3.0+cu124", "3.4.0+cu124"):
        torch(second.folders[0], version)
    return second.url


@pytest.mark.parametrize("bound", [">=3.0", ">=3.1"])
@pytest.mark.parametrize("how", ["index", "first"])
def test_a_gap_in_an_index_is_no_floor(project, public, second, gap, how, bound):
    second.absent = 404
    on_torch(project, "torch.newer", bound, matrix=f'index = "{gap}"' if how == "index" else "")
    run = project.verify(UV_INDEX=gap if how == "first" else None)
    assert (run.cell["version"], run.framework["drift"], run.framework["floor_shown"]) == ("3.3.0", "untested", False)


def test_a_gap_is_seen_where_no_other_index_fills_it(project, published, gap):
    wheels.wheel(published, "numpy", "1", {"numpy.py": ""})
    run = on_torch(project, "torch.newer", ">=3.1", matrix=f'index = "{gap}"').verify()
    assert run.framework["drift"] == "untested"


def test_a_search_is_not_settled_across_a_gap(project, public, second, gap):
    torch(second.folders[0], "3.1.0+cu124")
    run = on_torch(project, "torch.newer", ">=3.1", matrix=f'index = "{gap}"').compat("find", "torch", "--json")
    search = run.framework["search"]
    assert (search["floor"], search["settled"], run.framework["floor_shown"]) == ("3.3.0", False, False)


def test_merged_indexes_give_the_true_floor(project, public, gap):
    on_torch(project, "from torch import newer", ">=3.1")
    assert project.verify(UV_INDEX=gap, UV_INDEX_STRATEGY="unsafe-best-match").summary == STALE


@pytest.mark.parametrize("versions", [["3.5.0.dev1+cpu", "3.5.0.dev2+cpu"], ["3.4.0+cpu", "3.5.0rc1+cpu"]])
def test_latest_takes_a_nightly_or_a_candidate(project, public, second, versions):
    for version in versions:
        torch(second.folders[0], version)
    run = on_torch(project, "", matrix=f'index = "{second.url}"').verify("--latest")
    assert [(c["version"], c["verdict"]) for c in run.json["cells"]][-1] == (versions[-1].partition("+")[0], "pass")


def test_a_projects_uv_settings_stop_no_cell(project):
    settings = """
[tool.uv]
required-version = "==0.1.0"
link-mode = "symlink"
exclude-newer = "2001-01-01"
constraint-dependencies = ["fakefw==2.0.0"]
[tool.uv.pip]
require-hashes = true
all-extras = true
"""
    run = with_tool(project.pure(), settings).verify()
    assert (*run.summary, run.cell["version"]) == (*HOLDS, "1.0.0")


@pytest.mark.parametrize("how", ["keyring", "store"])
def test_credentials_that_uv_keeps_apply(project, index, tmp_path, how):
    index.login = "me:s3cret-word"
    project.pure().env["UV_CREDENTIALS_DIR"] = str(tmp_path / "store")
    if how == "keyring":
        project.script("keyring", "echo s3cret-word")
        project.env |= {"UV_KEYRING_PROVIDER": "subprocess", "PATH": project.path_with_scripts}
        project.env["UV_DEFAULT_INDEX"] = index.url.replace("//", "//me@")
    else:
        assert project.call(UV, "auth", "login", index.url, "--username", "me", "--password", "s3cret-word").code == 0
    assert project.verify().summary == HOLDS


def test_an_indexs_own_code_for_no_applies(project, second):
    with_tool(project.pure(), f'[[tool.uv.index]]\nurl = "{second.url}"\nignore-error-codes = [403]')
    assert project.verify().summary == HOLDS


def self_signed(folder):
    """Returns the files of a certificate for loopback, and of its key."""
    folder.mkdir()
    key, certificate = folder / "key.pem", folder / "any-name.pem"
    subject = ["-subj", f"/CN={folder.name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    flags = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", *subject]
    subprocess.run(["openssl", "req", *flags, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return certificate, key


@pytest.mark.parametrize(
    ("variables", "is_trusted"),
    [
        ({"SSL_CERT_FILE": "../own/any-name.pem"}, True),
        ({"SSL_CERT_DIR": "../other:../own"}, True),
        ({"SSL_CERT_FILE": "../other/any-name.pem", "SSL_CERT_DIR": "../own"}, True),
        ({"SSL_CERT_FILE": "../other/any-name.pem", "UV_INSECURE_HOST": "127.0.0.1"}, True),
        ({"UV_INSECURE_HOST": "127.0.0.1"}, True),
        ({"SSL_CERT_DIR": "../other"}, False),
        ({}, False),
    ],
    ids=str,
)
def test_uvs_certificates_apply(project, wheelhouse, tmp_path, variables, is_trusted):
    self_signed(tmp_path / "other")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*self_signed(tmp_path / "own"))
    server = Index(wheelhouse, context=context)
    env = {"SSL_CERT_FILE": None, "SSL_CERT_DIR": None, "UV_DEFAULT_INDEX": server.url, **variables}
    run = project.pure("from fakefw import newer").compat("scan", **env)
    server.stop()
    assert run.code == (1 if is_trusted else 3), run


def test_the_clients_certificate_is_shown(project, wheelhouse, tmp_path):
    own, client = self_signed(tmp_path / "own"), self_signed(tmp_path / "client")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*own)
    context.load_verify_locations(client[0])
    context.verify_mode = ssl.CERT_REQUIRED
    server = Index(wheelhouse, context=context)
    both = tmp_path / "both.pem"
    both.write_text("".join(path.read_text() for path in client))
    project.pure("from fakefw import newer").env |= {"SSL_CERT_FILE": str(own[0]), "UV_DEFAULT_INDEX": server.url}
    codes = [project.compat("scan", SSL_CLIENT_CERT=file).code for file in (None, str(both))]
    server.stop()
    assert codes == [3, 1]


def test_a_mirror_that_only_pip_has_is_named(project, own_cache, index):
    run = project.pure().verify(UV_DEFAULT_INDEX=None, UV_OFFLINE="1", PIP_INDEX_URL=index.url)
    assert run.summary == COULD_NOT_TELL
    assert f"pip is set to use {index.url}, and uv is not" in run.cell["remedy"]
