"""Published projects, downloaded when they are tried."""

import io
import tarfile
from pathlib import Path

from packaging.version import Version

from compat.index import File, Index, http


def unpack(name: str, version: str, into: Path) -> Path:
    """Returns the project's folder."""
    into.mkdir(parents=True, exist_ok=True)
    index = Index(into)
    file = next(file for file in index.files(name)[Version(version)] if file.name.endswith(".tar.gz"))
    with tarfile.open(fileobj=io.BytesIO(_bytes_of(file, index))) as archive:
        archive.extractall(into, filter="data")
        return into / Path(archive.getnames()[-1]).parts[0]


def wheel(name: str, version: str, into: Path) -> Path:
    """Returns the first by name of the published wheels for this machine, whichever Python it is for."""
    into.mkdir(parents=True, exist_ok=True)
    index = Index(into)
    file = min((one for one in index.files(name)[Version(version)] if one.is_for_this_machine), key=lambda f: f.name)
    (into / file.name).write_bytes(_bytes_of(file, index))
    return into / file.name


def _bytes_of(file: File, index: Index) -> bytes:
    return index.client.get(file.url, {}, lambda _, body: http.gather(body, 2**30))
