"""compat's list of a wheel's members, held against zipfile's."""

import zipfile

import pytest

from compat.index import File, Index, Wheel
from compat.system.errors import Unavailable

FILES = {"a/__init__.py": b"", "a/": b"", "a/caf\u00e9.py": b"x = 1\n" * 500, "a/data.bin": bytes(range(256))}


@pytest.fixture
def opened(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPAT_CACHE_DIR", str(tmp_path / "cache"))
    return lambda path: Wheel(File(path.name, path.as_uri()), Index(tmp_path).client)


def written(folder, files, comment=b""):
    with zipfile.ZipFile(path := folder / "a-1-py3-none-any.whl", "w") as archive:
        archive.comment = comment
        for number, (name, data) in enumerate(files.items()):
            info = zipfile.ZipInfo(name)
            info.comment, info.extra = b"note" * (number % 2), b"UT\1\0\0" * (number % 2)
            archive.writestr(info, data, zipfile.ZIP_DEFLATED if number % 2 else zipfile.ZIP_STORED)
        archive.filelist.reverse()
    return path


@pytest.mark.parametrize("form", ["plain", "commented", "long", "zip64"])
def test_members_are_those_that_zipfile_reads(tmp_path, opened, monkeypatch, form):
    files = FILES | {f"a/include/header_{n}.h": b"%d" % n for n in range(3000 * (form == "long"))}
    if form == "zip64":
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    path = written(tmp_path, files, b"c" * 65535 * (form == "commented"))
    assert (b"PK\6\6" in path.read_bytes()) is (form == "zip64")
    wheel = opened(path)
    with zipfile.ZipFile(path) as archive:
        expected = [(one.filename, archive.read(one)) for one in archive.infolist()[::-1] if not one.is_dir()]
    assert list(wheel.members) == [name for name, _ in expected]
    assert [(name, wheel.read(name)) for name, _ in expected[:20]] == expected[:20]


@pytest.mark.parametrize(("headers", "requests"), [(0, 1), (3000, 2)])
def test_the_list_takes_two_requests_at_most(tmp_path, opened, index, published, headers, requests):
    published.mkdir()
    path = written(published, FILES | {f"a/include/header_{n}.h": b"" for n in range(headers)})
    file = File(path.name, f"{index.url}/{path.name}", path.stat().st_size)
    assert len(Wheel(file, Index(tmp_path).client).members) == 3 + headers
    assert len(index.requests) == requests


def test_a_download_that_was_cut_short_is_not_kept(tmp_path, opened, index, published, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    published.mkdir()
    path = written(published, FILES)
    index.ranges, index.faults = False, ["cut"]
    wheel = Wheel(File(path.name, f"{index.url}/{path.name}"), Index(tmp_path).client)
    with pytest.raises(Unavailable):
        list(wheel.members)
    assert list(wheel.folder.iterdir()) == []
    assert len(wheel.members) == 3


DAMAGE = {
    "empty": lambda data: b"",
    "no zip": lambda data: b"<html>" * 100,
    "end cut": lambda data: data[:-5],
    "start cut": lambda data: data[10:],
    "entry": lambda data: data.replace(b"PK\1\2", b"PK\0\0", 1),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_list_is_refused(tmp_path, opened, damage):
    path = written(tmp_path, FILES)
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    with pytest.raises(Unavailable, match="cannot be read"):
        list(opened(path).members)
