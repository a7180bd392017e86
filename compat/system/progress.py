"""How code that must not print says what it is doing."""

from collections.abc import Callable

Progress = Callable[[str], None]


class Detail(str):
    """How far the present step has come. It may change several times a second, so a log gets few of them."""
