"""The places in a file's text where a test of the release may start. Most files have none, and are never opened."""

import re
from collections.abc import Iterator

from compat.frameworks import Framework
from compat.scan.source.mentions import FileUses

_VERSION = re.compile(rb"version(?:__|_info|(?<=lib\.version))")
_AFTER_ITS_NAME = (
    rb"\w*ver",  # torch_version
    rb"\w*\d_\d",  # is_torch_ge_2_0
    rb"\w*[(=][(\"'\[<>=, ]*\d+[.,]",  # pytorch_after(2, 0), min_torch="2.0"
    rb"[\"'](?:\)|, [^\n]*\d\.\d)",  # version("torch"), compare("torch", ge, "2.0")
    rb" ?[<>=~!]=? ?\d",  # "torch>=2.0"
    rb"\.[\w.]+[\"']\)",  # find_spec("torch.amp")
)
# One pattern for each, since one that starts with a choice is sought ten times slower.
_LOOKS = [re.compile(rb"%s\(\s*(\w+)" % name) for name in (b"attr", b"signature", b"argspec", b"dir")]
_TRIES = re.compile(rb"try:(?:\s|#[^\n]*)*(?:from |import |\w+ = )?(\w+)")


class Leads:
    def __init__(self, framework: Framework) -> None:
        self._framework = framework
        shortest = [one for one in framework.spellings if not any(one[1:].endswith(o) for o in framework.spellings)]
        self._named = [
            re.compile(b"%s(?:%s)" % (re.escape(one.encode()), b"|".join(_AFTER_ITS_NAME))) for one in shortest
        ]

    def tests(self, content: bytes, uses: FileUses) -> list[int]:
        """Returns offsets."""
        lower = content.lower()
        found = [match.start() for pattern in (_VERSION, *self._named) for match in pattern.finditer(lower)]
        for pattern in _LOOKS:
            found += (match.start(1) for match in self._about_it(pattern, content, uses))
        return [offset for offset in found if not _is_in_a_comment(content, offset)]

    def tries(self, content: bytes, uses: FileUses) -> list[int]:
        return [match.start() for match in self._about_it(_TRIES, content, uses)]

    def _about_it(self, pattern: re.Pattern[bytes], content: bytes, uses: FileUses) -> Iterator[re.Match[bytes]]:
        for match in pattern.finditer(content):
            name = match[1].decode()
            target = uses.aliases[name].target if name in uses.aliases else self._framework.short_names.get(name, name)
            if target.partition(".")[0] in self._framework.modules:
                yield match


def _is_in_a_comment(content: bytes, offset: int) -> bool:
    return content[content.rfind(b"\n", 0, offset) + 1 : offset].lstrip().startswith(b"#")
