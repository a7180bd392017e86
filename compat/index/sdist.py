"""The Python files of an sdist on an index, which unlike a wheel has to be downloaded whole."""

import io
import tarfile
import zipfile

from compat.index import http
from compat.index.pages import File
from compat.index.wheel import Wheel
from compat.system import cache
from compat.system.errors import Unavailable
from compat.system.textfile import write_atomically

_MAX_SDIST = 2**27
_MAX_MEMBER = 2**22


def as_wheel(file: File, client: http.Client) -> Wheel:
    """Returns a wheel as it is, and for an sdist one that holds its Python files, named from the project's folder."""
    if file.is_wheel:
        return Wheel(file, client)
    kept = cache.area("releases") / file.name.partition("-")[0] / f"sdist-{file.key}.zip"
    with cache.locked(kept):
        if not zipfile.is_zipfile(kept):
            write_atomically(kept, _repacked(file, client))
    return Wheel(File(file.name, kept.as_uri()), client, file.key)


def _repacked(file: File, client: http.Client) -> bytes:
    data = (
        file.path.read_bytes() if file.path else client.get(file.url, {}, lambda _, body: http.gather(body, _MAX_SDIST))
    )
    out, room = io.BytesIO(), _MAX_SDIST
    try:
        with tarfile.open(fileobj=io.BytesIO(data)) as archive, zipfile.ZipFile(out, "w") as packed:
            for entry in archive:
                is_python = entry.isfile() and entry.name.endswith((".py", ".pyi")) and entry.size <= _MAX_MEMBER
                if is_python and (stream := archive.extractfile(entry)):
                    if (room := room - entry.size) < 0:
                        raise tarfile.TarError(f"its Python files are larger than the limit of {_MAX_SDIST >> 20} MB")
                    packed.writestr(entry.name.partition("/")[2], stream.read())
    except (tarfile.TarError, EOFError) as error:
        raise Unavailable("bad-wheel", f"{file.name} cannot be read: {error}", "Check the index.", file.name) from None
    return out.getvalue()
