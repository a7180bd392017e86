"""The two ways in which compat gives up."""

from collections.abc import Iterable

UNREADABLE = "Run compat on a Python that has its syntax, mend it, or name it in `imports-exclude`."
"""The remedy for a module that cannot be parsed."""


class UsageError(Exception):
    """Bad arguments or a bad input file: exit 2. Holds every problem that was found."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), self.problems


class Unavailable(Exception):
    """This machine cannot tell: exit 3. Never evidence against a release."""

    def __init__(self, cause: str, message: str, remedy: str = "", subject: str | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        self.remedy = remedy
        self.subject = subject

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Unavailable, (self.cause, str(self), self.remedy, self.subject)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Returns the end of a sentence that says `word` is unknown."""
    import difflib

    choices = sorted(known)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    if close:
        return f'; did you mean "{close[0]}"?'
    return f"; expected one of {', '.join(choices)}" if choices else ""
