"""What lint reports. The field names are its JSON keys."""

from dataclasses import dataclass

from packaging.version import Version

from compat.matrix.config import Matrix
from compat.results.model import FrameworkResult


@dataclass(frozen=True)
class Finding:
    rule: str
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message} [{self.rule}]"


@dataclass(frozen=True)
class Lint:
    format: int
    frameworks: dict[str, FrameworkResult]
    findings: tuple[Finding, ...]
    notes: tuple[Finding, ...]
    """Worth knowing, and no failure."""


def how_to_acknowledge(name: str, floor: Version, matrix: Matrix) -> str:
    keys = f'when = {{ framework = "{name}" }}, floor = "{floor}" and a reason'
    return f"Run `compat fix --to {name}=={floor}`, or add an [[override]] to {matrix.path.name} with {keys}"
