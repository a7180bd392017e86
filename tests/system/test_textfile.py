"""Text is read as it was saved, and written back with no other change."""

import io
from pathlib import Path

import pytest

from compat.system.errors import UsageError
from compat.system.logs import read_log
from compat.system.textfile import TextFile

TEXT = "# caf\u00e9 \u2265 \U0001f600\r\ntorch>=2.1\r\n"


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["bare", "marked"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_unicode_keeps_its_form(encoding, mark):
    file = TextFile.of(Path("requirements.txt"), (mark + TEXT).encode(encoding))
    assert file.raw == TEXT
    assert file.encode(TEXT + "more") == (mark + TEXT + "more").encode(encoding)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("x = '\u00e9'\r\n", "utf-8"), ("x = '\u00e9'\n", "utf-8-sig"), ("# coding: koi8-r\nx = '\u044f'\n", "koi8-r")],
)
def test_python_source_is_read_as_python_reads_it(text, encoding):
    file = TextFile.of(Path("setup.py"), text.encode(encoding))
    assert (file.raw, file.encode(file.raw)) == (text, text.encode(encoding))


def test_an_encoding_that_the_text_only_mentions_is_not_its_own():
    text = 'Call `load(encoding="latin-1")` for the caf\u00e9 data.\n'
    assert TextFile.of(Path("README.md"), text.encode()).raw == text


def test_ascii_takes_any_new_text():
    assert TextFile.of(Path("README.md"), b"Works with\n").encode("\u2713") == "\u2713".encode()


def test_stray_bytes_in_a_python_comment_are_read_past_and_never_rewritten():
    file = TextFile.of(Path("module.py"), b"x = 1\n\n# caf\xe9\n")
    assert file.raw.startswith("x = 1")
    with pytest.raises(UsageError, match="cannot be rewritten"):
        file.encode(file.raw)


@pytest.mark.parametrize(
    ("name", "data"),
    [("setup.py", "x = 1".encode("utf-16")), ("matrix.toml", bytes(range(256)) * 8)],
    ids=["py", "toml"],
)
def test_what_cannot_be_read_is_named_with_its_remedy(name, data):
    with pytest.raises(UsageError, match=f"^{name}.*save it as UTF-8"):
        TextFile.of(Path(name), data)


def test_a_log_is_read_whatever_else_it_holds():
    assert "error: the cause" in read_log(io.BytesIO(bytes(range(256)) * 8 + b"\nerror: the cause\n"))
