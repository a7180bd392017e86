"""Limits, GPUs and device code, as the machine and binaries describe them."""

import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import wheels

from compat.binary import Binary, fatbin
from compat.toolchain import gpus
from compat.toolchain.limits import Limits


@pytest.mark.parametrize(
    ("membership", "mount", "files"),
    [
        ("0::/a/b", "/ {} rw - cgroup2 cgroup2 rw", {"a/b/memory.max": "max", "a/memory.max": "5000000", "a/b/cpu.max": "50000 100000"}),
        ("4:cpu,memory:/docker/x", "/docker/x {} rw - cgroup cgroup rw,cpu,memory", {"memory.limit_in_bytes": "5000000", "cpu.cfs_quota_us": "100000", "cpu.cfs_period_us": "100000"}),
    ],
)  # fmt: skip
def test_limits_come_from_the_cgroup_and_its_ancestors(project, membership, mount, files):
    project.write({"cgroup": membership, "mountinfo": "1 0 0:1 " + mount.format(project.root), **files})
    assert Limits.here(project.root) == Limits(1, 5_000_000)


def test_jobs_follow_cores_memory_and_the_peak_seen_before():
    limits = Limits(16, 8 * 10**9)
    assert [limits.jobs(peak, gpu=False) for peak in (None, 10**8, 3 * 10**9, 10**11)] == [4, 16, 2, 1]


def test_gpus_are_read_from_nvidia_smi_and_the_kernel(project, monkeypatch):
    project.script("nvidia-smi", "echo 9.0; echo 12.0")
    project.write({"0/properties": "gfx_target_version 0", "1/properties": "gfx_target_version 90010"})
    monkeypatch.setenv("PATH", project.path_with_scripts)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert gpus.present(project.root) == ["sm_90", "sm_120", "gfx90a"]


ENTRIES = b"".join(
    struct.pack("<H2xIQ12xI8xQ", kind, 48, 8, 90, flags) + bytes(8) for kind, flags in ((2, 1 << 20), (1, 0))
)
CUDA = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(ENTRIES)) + ENTRIES
TARGET = b"hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+"
HIP = (b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<QQQQ", 1, 128, 4, len(TARGET)) + TARGET).ljust(128, b"\0") + b"code"
READERS = [(fatbin.cuda_archs, CUDA, ["sm_90a", "compute_90"]), (fatbin.rocm_archs, HIP, ["gfx90a:xnack+"])]
DAMAGE = st.lists(st.tuples(st.integers(0, 20_000), st.integers(0, 255)), max_size=6)


def damaged(data, changes):
    data = bytearray(data)
    for at, value in changes:
        data[at % len(data)] = value
    return bytes(data)


@pytest.mark.parametrize(("read", "data", "archs"), READERS, ids=["cuda", "hip"])
@settings(max_examples=500)
@given(changes=DAMAGE, cut=st.integers(0, 40))
def test_damaged_device_code_is_read_or_refused(read, data, archs, changes, cut):
    twice = damaged(data + bytes(8) + data, changes)
    try:
        found = list(read(twice, 0, len(twice) - cut))
    except ValueError:
        assert changes or cut
    else:
        assert changes or cut or found == archs * 2


@pytest.fixture(scope="module")
def elf():
    return wheels.library("int f() { return 1; }")


@given(changes=DAMAGE)
def test_a_damaged_library_is_read_or_refused(tmp_path, elf, changes):
    (tmp_path / "x.so").write_bytes(damaged(elf, [(-at % 2000 + len(elf) - 2000, value) for at, value in changes]))
    try:
        assert changes or "_Z1fv" in Binary.read(tmp_path / "x.so", "x.so").defined
        Binary.read(tmp_path / "x.so", "x.so")
    except ValueError:
        assert changes


def test_audit_names_what_the_wheel_and_the_release_lack(project):
    uses = "namespace fakefw { int exported(); int exported_later(); } int core(); int left_out(int);"
    files = {
        "demo/libext.so": wheels.library(
            uses + "int f() { return fakefw::exported() + fakefw::exported_later() + core() + left_out(1); }"
        ),
        "demo/libcore.so": wheels.library("#include <string>\nint core() { return std::string(99, 'x').size(); }"),
    }
    path = str(wheels.wheel(project.root, "demo", "1", files))
    old, new = (
        project.compat("audit", path, "--against", f"fakefw=={release}", "--json") for release in ("1.0.0", "1.2.0")
    )
    assert (old.code, [one["symbol"] for one in old.json["undefined"]]) == (1, ["left_out(int)"])
    assert ([one["symbol"] for one in old.json["missing"]], new.json["missing"]) == (["fakefw::exported_later()"], [])


@pytest.mark.parametrize(("driver", "majors"), [("550.54.15", [12]), ("580.65.06", [12, 13]), ("", [12, 13])])
def test_a_driver_runs_the_cuda_versions_up_to_its_own(project, monkeypatch, driver, majors):
    project.script("nvidia-smi", f"echo {driver}")
    monkeypatch.setenv("PATH", project.path_with_scripts)
    assert [major for major in (12, 13) if gpus.can_run_cuda(major)] == majors
