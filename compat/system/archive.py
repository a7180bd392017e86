"""The limits on any wheel that compat opens, far above real use."""

import re
from collections.abc import Sequence

MAX_MEMBERS = 200_000
MAX_DIRECTORY = 64 * 2**20
MAX_MEMBER = 16 * 2**30
MAX_TOTAL = 64 * 2**30
_OUTSIDE = re.compile(r"[/\\]|\w:")
_DEFLATE_RATIO = 1040
"""No deflate stream expands further, so a member that claims to is lying."""


def check(members: Sequence[tuple[str, int, int]]) -> None:
    """Raises ValueError for a wheel that must not be unpacked, given each member's name, size and packed size."""
    if len(members) > MAX_MEMBERS:
        raise ValueError(f"it has {len(members)} members; the limit is {MAX_MEMBERS}")
    for name, size, packed in members:
        if _OUTSIDE.match(name) or (".." in name and ".." in name.replace("\\", "/").split("/")):
            raise ValueError(f"the member {name!r} points outside the wheel")
        if size > MAX_MEMBER or size > (packed + 1024) * _DEFLATE_RATIO:
            raise ValueError(f"the member {name!r} claims an absurd size, {size} bytes")
    if sum(size for _, size, _ in members) > MAX_TOTAL:
        raise ValueError(f"unpacked, it is larger than the limit of {MAX_TOTAL >> 30} GB")
