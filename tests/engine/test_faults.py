"""Kills, races, damage and hostile surroundings, with real processes. The next run must recover by itself."""

import os
import shutil
import signal
import sys
from types import SimpleNamespace

import pytest
from support.project import COMPAT, COULD_NOT_TELL, HOLDS, STALE, Project, wait_for
from support.torch_project import extension, find, installed

from compat.toolchain import sccache


def in_namespace(project, setup, *argv):
    """Root may write anywhere, so a read-only or full folder has to be a real mount."""
    if project.call("unshare", "-rm", "mount", "-t", "tmpfs", "none", str(project.root)).code:
        pytest.skip("this machine does not allow private mounts")
    return project.call(
        "unshare", "-rm", "sh", "-c", f'{setup} && cd "$PWD" && exec "$@"', "sh", COMPAT, *argv, "--json"
    )


@pytest.mark.parametrize("stage", ["resolve", "environment", "toolchain", "build", "audit", "check"])
def test_sigkill_at_each_stage(project, stage):
    with project.native().start(COMPAT, "verify", "-v") as child:
        next(line for line in child.stderr if line == f"compat: stage {stage}\n")
        if stage in ("environment", "build"):
            wait_for(lambda: {"uv", "sccache"} & set(project.survivors()) or child.poll() is not None)
        child.kill()
    wait_for(lambda: not project.survivors())
    assert project.verify().summary == HOLDS


@pytest.mark.parametrize(
    ("how", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9), (None, 3)]
)
def test_stopping_leaves_no_compiler_and_no_server(project, tmp_path, how, code):
    compiler = project.script(
        "g++", f'case " $* " in *" -E "*) ;; *ext.cpp*) touch {tmp_path}/on; sleep 100;; esac\nexec g++ "$@"'
    )
    with project.native().start(COMPAT, "verify", *([] if how else ["--timeout", "6s"]), CXX=compiler) as child:
        if how:
            wait_for((tmp_path / "on").exists)
            assert "sccache" in project.survivors()
            child.send_signal(how)
        child.communicate()
    assert child.returncode == code
    wait_for(lambda: not project.survivors(), 5)


def test_ctrl_c_stops_nox_before_its_next_session(project, tmp_path):
    project.pure().matrix(f'checks = [{{ run = ["sh", "-c", "echo >> {tmp_path}/on; sleep 100"] }}]')
    project.write({"noxfile.py": "import compat\ncompat.register_sessions()"})
    with project.start(sys.executable, "-m", "nox", "-s", "min_fakefw", "latest_fakefw") as child:
        wait_for((tmp_path / "on").exists)
        child.send_signal(signal.SIGINT)
        child.communicate(timeout=20)
    assert (child.returncode, project.survivors()) == (130, [])


def test_two_runs_at_once(project):
    children = [project.native().start(COMPAT, "verify"), project.start(COMPAT, "verify")]
    assert [child.communicate() and child.returncode for child in children] == [0, 0]
    assert project.compat("report", "--json").summary == HOLDS


def test_every_truncated_file_is_made_again(project, own_cache):
    project.native().verify()
    project.compat("scan")
    kept = [*project.root.glob(".compat/**/*.json"), *own_cache.glob("work/*/*.*"), *own_cache.glob("locks/*")]
    for area in ("releases", "wheels", "sccache"):
        kept += own_cache.glob(f"{area}/**/*")
    for path in filter(os.path.isfile, kept):
        os.truncate(path, path.stat().st_size // 2)
    assert project.compat("report").code == 2
    assert project.compat("scan").code == 0
    assert project.verify().summary == HOLDS


def test_a_damaged_environment_is_made_again(project, own_cache):
    project.native().verify()
    shutil.rmtree(next(own_cache.glob("work/*/env/lib/*/site-packages/fakefw/include")))
    assert project.verify("--refresh").summary == HOLDS


FULL, ROOMY = (COULD_NOT_TELL, "disk-full"), (HOLDS, None)


@pytest.mark.parametrize(("size", "expected"), [("16k", FULL), ("2m", FULL), ("6m", FULL), ("200m", ROOMY)])
def test_a_full_disk(project, own_cache, size, expected):
    own_cache.mkdir(parents=True)
    run = in_namespace(project.native(), f"mount -t tmpfs -o size={size} none {own_cache}", "verify")
    assert (run.summary, run.cell["cause"]) == expected, run


def test_a_download_that_cannot_fit_is_not_started(project, index, monkeypatch, own_cache):
    from compat import cli

    for name, value in project.pure().env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(total=1000, used=0, free=1000))
    assert cli.main(["verify", "--matrix", str(project.root)]) == 3
    assert not list(own_cache.glob("work/*/env"))


def test_a_read_only_project_passes_and_a_read_only_cache_cannot_tell(project, own_cache):
    def read_only(folder):
        return f"mount --bind {folder} {folder} && mount -o remount,ro,bind {folder}"

    assert in_namespace(project.native(), read_only(project.root), "verify").summary == HOLDS
    run = in_namespace(project, read_only(own_cache), "verify")
    assert (run.summary, run.cell["cause"]) == (COULD_NOT_TELL, "read-only"), run


def test_a_cache_folder_that_cannot_be_made(project):
    assert project.pure().verify(COMPAT_CACHE_DIR=f"{os.devnull}/cache").summary == COULD_NOT_TELL


@pytest.mark.parametrize("fault", [429, 500, "cut", "stall"])
def test_an_index_that_fails_during_the_resolve(project, index, own_cache, fault):
    index.faults = [None, *[fault] * 200]
    project.pure().env["UV_HTTP_TIMEOUT"] = "1"
    assert project.verify().summary == COULD_NOT_TELL
    index.faults = []
    assert project.verify().summary == HOLDS


def test_output_that_is_not_utf8(project):
    run = project.native("fakefw::newer()", before=r"sys.stdout.buffer.write(b'\xff\xfe\x00\x80\n')").verify(LC_ALL="C")
    assert run.summary == STALE


@pytest.mark.parametrize(
    ("code", "verdict", "cause"),
    [
        ("import time; time.sleep(100)", "inconclusive", "timeout"),
        ("import ctypes; ctypes.string_at(0)", "fail", "crash"),
        ("import sys; assert sys.stdin.read() == ''", "pass", None),
        ("import subprocess; subprocess.Popen(['sleep', '100'], start_new_session=True)", "pass", None),
    ],
)
def test_unruly_checks(project, code, verdict, cause):
    limit = 'timeout = "5s"' if cause == "timeout" else ""
    run = project.pure().matrix(f'{limit}\nchecks = [{{ run = ["python", "-c", "{code}"] }}]').verify("--no-control")
    assert (run.cell["verdict"], run.cell["cause"], project.survivors()) == (verdict, cause, [])


def test_spaces_accents_symlink_loops_and_a_compat_module(project, tmp_path):
    odd = Project(
        tmp_path / "my pr\u00f6ject (1)", {**project.env, "COMPAT_CACHE_DIR": str(tmp_path / "c\u00e4che dir")}
    )
    odd.native("fakefw::newer()").write({"compat.py": "raise SystemExit(9)", "demo/compat.py": ""})
    (odd.root / "loop").symlink_to("loop")
    (odd.root / "csrc/up").symlink_to("..")
    run = odd.compat("find", "fakefw", "--json")
    assert (run.framework["verified"], run.cell["place"]["file"], len(run.json["cells"])) == (
        "1.2.0",
        "csrc/ext.cpp",
        2,
    ), run
    assert odd.compat("lint").code == 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_search_that_is_stopped_among_its_screens_leaves_nothing_running(project, published, tmp_path, how):
    hang = f"[ -e {tmp_path}/go ] || {{ touch {tmp_path}/screening; sleep 600; }}"
    project.env["CXX"] = project.script("c++", f'case "$*" in *headers-*) {hang};; esac\nexec /usr/bin/g++ "$@"')
    with extension(project, published).start(COMPAT, "find", "torch") as child:
        wait_for((tmp_path / "screening").exists)
        child.send_signal(how)
        child.wait(10)
    wait_for(lambda: not project.survivors(), 10)
    (tmp_path / "go").touch()
    run = find(project)
    assert (run.framework["verified"], installed(run)) == ("3.3.0", ["3.3.0"]), run


def test_a_server_that_a_compile_starts_after_a_kill_ends_by_itself(project, tmp_path, monkeypatch):
    program = sccache.provide(print)
    monkeypatch.setenv("COMPAT_CACHE_DIR", str(tmp_path / "cache"))
    with sccache.serve(program, tmp_path / "alias", {}) as server:
        for flag in ("--stop-server", "--start-server"):
            assert project.call(server.program, flag, **server.env).code == 0
        assert "sccache" in project.survivors()
        wait_for(lambda: not project.survivors())
