"""Takes text out of CMake's messages, which indent it, wrap it and put an empty line after each paragraph."""

import re
from collections.abc import Iterable, Iterator

_HEADING = re.compile(r"( *)CMake (?:Error|(?:Deprecation )?Warning)\b.*:$")


def unwrapped(lines: Iterable[str]) -> Iterator[str]:
    """Yields the lines, with those of each message as CMake was given them."""
    indent = None
    paragraph: list[str] = []
    for line in lines:
        is_in_message = indent is not None and (not line or line.startswith(indent))
        text = line.removeprefix(indent or "")
        # CMake wraps only the lines that start with no space.
        if is_in_message and text and not text.startswith(" "):
            paragraph += text.split()
            continue
        if paragraph:
            yield " ".join(paragraph)
            paragraph = []
        if not is_in_message:
            heading = _HEADING.match(line)
            indent = f"{heading[1]}  " if heading else None
            yield line
        elif text:
            yield text
    if paragraph:
        yield " ".join(paragraph)
