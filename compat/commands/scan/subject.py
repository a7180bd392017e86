"""What one scan is of, and the index that its releases come from."""

from dataclasses import dataclass, replace

from compat import frameworks
from compat.index import Index
from compat.matrix import indexes
from compat.matrix.config import Matrix, Settings


@dataclass(frozen=True)
class Subject:
    name: str
    partner_of: str | None = None
    """The framework whose scan led to this one of a partner, which takes its settings."""

    def settings(self, matrix: Matrix) -> Settings:
        return replace(matrix.settings(self.partner_of), index=None) if self.partner_of else matrix.settings(self.name)


class Indexes:
    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self.opened: dict[Subject, Index] = {}

    def of(self, subject: Subject) -> Index:
        if subject not in self.opened:
            framework, settings = frameworks.get(subject.name), subject.settings(self._matrix)
            self.opened[subject] = indexes.of(framework, settings, self._matrix.root)
        return self.opened[subject]
